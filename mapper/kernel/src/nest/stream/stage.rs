//! The loops of one stage of a pass: what they cover of the tile, and the totals of a fold.

use ir::{Axis, Combine, Elem, Literal};

use super::shape::Shape;
use super::vectors::Lanes;
use super::{Pass, Tile};
use crate::Work;
use crate::lir::Unit;
use crate::lir::{Val, Var};
use crate::nest::{Grid, Nest, Nests, Node, PerAxis, Point, Region, Sink, Span, identity};

/// A fold's results so far, one for each lane.
pub(super) struct Total {
    combine: Combine,
    variable: Var,
    lanes: Lanes,
    /// Of the whole image.
    range: ir::Range,
}

impl Total {
    pub fn start(nests: &mut Nests, nest: &Nest, shape: Shape) -> Option<Self> {
        let (combine, value) = nest.fold()?;
        let (kind, each) = (nests.graph[value].kind, nests.graph[value].range);
        let of = |pixels: i64| if combine == Combine::Sum { each.sum_of(0, pixels as u64) } else { each };
        let lanes = nests.choose_lanes(&Nest { domain: Region::of(shape.tile), ..nest.clone() }, None);
        let outer_lanes = nests.lir.set_lanes(lanes.count);
        let vectors =
            (shape.image.x as u32).div_ceil(lanes.count) as i64 + i64::from(shape.image.x / shape.tile.x);
        let variable = nests.lir.variable(kind, Unit::Vector, of(vectors * i64::from(shape.image.y)));
        let start = nests.lir.constant(identity(combine, kind, each));
        nests.lir.set(variable, start);
        nests.lir.set_lanes(outer_lanes);
        Some(Self { combine, variable, lanes, range: of(shape.image.area()) })
    }

    pub fn add(&self, nests: &mut Nests, part: Val) {
        let lir = &mut nests.lir;
        let so_far = lir.get(self.variable);
        let combined = lir.elem(self.combine.elem(lir.kind(so_far)), &[so_far, part]);
        lir.set(self.variable, combined);
    }

    pub fn across_lanes(self, nests: &mut Nests) -> Val {
        let lir = &mut nests.lir;
        let outer_lanes = lir.set_lanes(self.lanes.count);
        let totals = lir.get(self.variable);
        let result = lir.across_lanes(self.combine, totals, self.range);
        lir.set_lanes(outer_lanes);
        result
    }
}

impl Pass<'_, '_, '_> {
    /// Runs stores over the tile and a halo, as far as the image's sides.
    pub(super) fn stage(&mut self, tile: Tile, halo: Point, sinks: Vec<Sink>) {
        let columns = self.shape.columns(tile.band, halo.x, Span::default());
        let extent = Point::new(columns.len() as i32, self.shape.tile.y + 2 * halo.y);
        let mut nest = self.over(Region { start: Point::new(columns.start, -halo.y), extent }, sinks);
        let lanes = self.nests.choose_lanes(&nest, self.shape.down);
        // Vectors are counted from zero, so the sinks take over where they start.
        let first = Point::along(lanes.direction.axis, nest.domain.start[lanes.direction.axis]);
        for sink in &mut nest.sinks {
            if let Sink::Store { offset, value, .. } = sink {
                (*offset, *value) = (first, value.moved(first));
            }
        }
        self.nests.run_in_vectors(&nest, lanes, lanes.vectors(&nest), None);
    }

    /// Runs the nest's own sinks. Only a fold minds the lanes and rows that lie outside the image.
    pub(super) fn last_stage(&mut self, tile: Tile, sinks: Vec<Sink>) {
        if sinks.is_empty() {
            return;
        }
        let Some(total) = self.total.take() else { return self.stage(tile, Point::ZERO, sinks) };
        let nest = self.over(Region::of(Point::new(tile.band.width, self.shape.tile.y)), sinks);
        let (whole, all) = (nest.domain.extent.x as u32 / total.lanes.count, total.lanes.vectors(&nest).end);
        for (vectors, is_ragged) in [(0..whole, false), (whole..all, true)] {
            if !vectors.is_empty() {
                let inside =
                    self.inside(Point::new(is_ragged.into(), self.shape.image.y % self.shape.tile.y));
                let sinks = nest.sinks.iter().map(|&sink| self.nests.only_where(sink, inside)).collect();
                self.nests.run_in_vectors(&Nest { sinks, ..nest }, total.lanes, vectors, Some(&total));
            }
        }
        self.total = Some(total);
    }

    /// Which cells lie inside the image, along the axes on which `ragged` is not zero.
    fn inside(&mut self, ragged: Point) -> Option<Node> {
        let (nests, image) = (&mut *self.nests, self.shape.image);
        let beyond = Point::new(nests.streaming().lanes as i32, self.shape.tile.y);
        let everywhere = Grid { extent: image + beyond, ..self.nest.grid };
        Axis::BOTH.into_iter().filter(|&axis| ragged[axis] != 0).fold(None, |so_far, axis| {
            let position = nests.position(everywhere, axis);
            let inside = nests.lt(position, i64::from(image[axis]));
            Some(so_far.map_or(inside, |so_far| nests.and(so_far, inside)))
        })
    }

    fn over(&self, region: Region, sinks: Vec<Sink>) -> Nest {
        let extent = self.shape.joined(region.extent);
        Nest { grid: self.shape.grid(), domain: Region { extent, ..region }, sinks }
    }
}

impl Nests<'_> {
    /// About how long one pixel of a node takes.
    pub(super) fn cycles_per_pixel(&self, node: Node) -> f64 {
        let Work { arithmetic, sums, .. } = self.work_per_pixel(node);
        arithmetic / self.costs.slots.arithmetic
            + sums / (self.costs.slots.arithmetic + self.costs.slots.sums)
    }

    pub(super) fn work_per_pixel(&self, node: Node) -> Work {
        let (info, lanes) = (&self.graph[node], self.streaming().lanes);
        let registers =
            |node: Node| self.costs.registers_per_word(self.graph[node].kind, self.graph[node].range, lanes);
        let widest = info
            .expr
            .operands()
            .iter()
            .map(|&(operand, _)| registers(operand))
            .fold(registers(node), f64::max);
        self.work(node, PerAxis::new(1.0, 1.0)) * (widest / f64::from(lanes))
    }

    fn only_where(&mut self, sink: Sink, inside: Option<Node>) -> Sink {
        let (Sink::Fold { combine, value }, Some(inside)) = (sink, inside) else { return sink };
        let neutral: Literal = identity(combine, self.graph[value].kind, self.graph[value].range);
        let neutral = self.constant(neutral);
        Sink::Fold { combine, value: self.elem(Elem::Select, &[inside, value, neutral]) }
    }
}
