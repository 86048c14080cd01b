//! The loops of one stage of a pass: how many lanes its vectors have, and how they run through the tile.

use ir::{Axis, Combine, Elem, Literal};

use super::shape::Shape;
use super::{Pass, Tile};
use crate::Work;
use crate::lir::{Val, Var};
use crate::mir::Unit;
use crate::nest::survey::{Outside, Survey};
use crate::nest::tiling::Tiling;
use crate::nest::{Grid, Nest, Nests, Node, PerAxis, Point, Region, Sink, Span, identity};

/// More lanes take more registers and masks than the cost model sees, so they must gain this much.
const GAIN_FOR_MORE_LANES: f64 = 1.1;

/// A fold's results so far, one for each lane.
pub(super) struct Total {
    combine: Combine,
    variable: Var,
    lanes: u32,
    /// Of the whole image.
    range: ir::Range,
}

impl Total {
    pub fn start(nests: &mut Nests, nest: &Nest, shape: Shape) -> Option<Self> {
        let (combine, value) = nest.fold()?;
        let (kind, each) = (nests.graph[value].kind, nests.graph[value].range);
        let of = |pixels: i64| if combine == Combine::Sum { each.sum_of(0, pixels as u64) } else { each };
        let lanes = nests.lanes_for(&Nest { domain: Region::of(shape.tile), ..nest.clone() });
        let outer_lanes = nests.lir.set_lanes(lanes);
        let vectors = (shape.image.x as u32).div_ceil(lanes) as i64 + i64::from(shape.image.x / shape.tile.x);
        let variable = nests.lir.variable(kind, Unit::Vector, of(vectors * i64::from(shape.image.y)));
        let start = nests.lir.constant(identity(combine, kind, each));
        nests.lir.set(variable, start);
        nests.lir.set_lanes(outer_lanes);
        Some(Self { combine, variable, lanes, range: of(shape.image.area()) })
    }

    fn add(&self, nests: &mut Nests, part: Val) {
        let lir = &mut nests.lir;
        let so_far = lir.get(self.variable);
        let combined = lir.elem(self.combine.elem(lir.kind(so_far)), &[so_far, part]);
        lir.set(self.variable, combined);
    }

    pub fn across_lanes(self, nests: &mut Nests) -> Val {
        let lir = &mut nests.lir;
        let outer_lanes = lir.set_lanes(self.lanes);
        let totals = lir.get(self.variable);
        let result = lir.across_lanes(self.combine, totals, self.range);
        lir.set_lanes(outer_lanes);
        result
    }
}

impl Pass<'_, '_, '_> {
    /// Runs stores over the tile and a halo, as far as the image's sides.
    pub(super) fn stage(&mut self, tile: Tile, halo: Point, mut sinks: Vec<Sink>) {
        let columns = self.shape.columns(tile.band, halo.x, Span::default());
        for sink in &mut sinks {
            if let Sink::Store { offset, value, .. } = sink {
                (*offset, *value) = (Point::new(columns.start, 0), value.moved(Point::new(columns.start, 0)));
            }
        }
        let extent = Point::new(columns.len() as i32, self.shape.tile.y + 2 * halo.y);
        let nest = self.over(Region { start: Point::new(0, -halo.y), extent }, sinks);
        let lanes = self.nests.lanes_for(&nest);
        self.nests.run_in_vectors(&nest, lanes, 0..(nest.domain.extent.x as u32).div_ceil(lanes), None);
    }

    /// Runs the nest's own sinks. Only a fold minds the lanes and rows that lie outside the image.
    pub(super) fn last_stage(&mut self, tile: Tile, sinks: Vec<Sink>) {
        if sinks.is_empty() {
            return;
        }
        let Some(total) = self.total.take() else { return self.stage(tile, Point::ZERO, sinks) };
        let nest = self.over(Region::of(Point::new(tile.band.width, self.shape.tile.y)), sinks);
        let (whole, all) =
            (nest.domain.extent.x as u32 / total.lanes, (nest.domain.extent.x as u32).div_ceil(total.lanes));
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

    /// The cycles of a stage, with the lanes that it would get.
    pub(super) fn stage_cycles(&mut self, nest: &Nest) -> f64 {
        let lanes = self.lanes_for(nest);
        self.cycles_with(nest, lanes)
    }

    fn cycles_with(&mut self, nest: &Nest, lanes: u32) -> f64 {
        let outer_lanes = self.lir.set_lanes(lanes);
        let cycles = self.vector_loops(nest, 0..(nest.domain.extent.x as u32).div_ceil(lanes)).3;
        self.lir.set_lanes(outer_lanes);
        cycles
    }

    pub(super) fn lanes_for(&mut self, nest: &Nest) -> u32 {
        self.fastest_lanes(nest).max(self.fewest_lanes(nest))
    }

    fn fastest_lanes(&mut self, nest: &Nest) -> u32 {
        let streaming = self.streaming();
        if let Some(bytes) = self.style.lane_bytes {
            return streaming.lanes / bytes;
        }
        let choices = [4, 2, 1]
            .map(|bytes| streaming.lanes / bytes)
            .map(|lanes| (lanes, self.cycles_with(nest, lanes)));
        let better = |best: (u32, f64), more: (u32, f64)| {
            if more.1 * GAIN_FOR_MORE_LANES < best.1 { more } else { best }
        };
        choices.into_iter().reduce(better).expect("there are choices").0
    }

    /// The nest over some of its columns of vectors, and its best loops with their cycles.
    fn vector_loops(&self, nest: &Nest, vectors: std::ops::Range<u32>) -> (Nest, Survey, Tiling, f64) {
        let Region { start, extent } = nest.domain;
        let domain = Region {
            start: start.with(Axis::X, vectors.start as i32),
            extent: extent.with(Axis::X, vectors.len() as i32),
        };
        let nest = Nest { domain, ..nest.clone() };
        let survey = self.survey(&nest, Outside::Loaded(&[]));
        let (tiling, cycles) = self.best_strips(&nest, &survey).expect("a strip can be one cell wide");
        (nest, survey, tiling, cycles)
    }

    pub(super) fn run_in_vectors(
        &mut self,
        nest: &Nest,
        lanes: u32,
        vectors: std::ops::Range<u32>,
        total: Option<&Total>,
    ) {
        let outer_lanes = self.lir.set_lanes(lanes);
        let (nest, survey, tiling, _) = self.vector_loops(nest, vectors);
        if let (Some(part), Some(total)) = (self.emit(&nest, &survey, tiling), total) {
            total.add(self, part);
        }
        self.lir.set_lanes(outer_lanes);
    }

    fn only_where(&mut self, sink: Sink, inside: Option<Node>) -> Sink {
        let (Sink::Fold { combine, value }, Some(inside)) = (sink, inside) else { return sink };
        let neutral: Literal = identity(combine, self.graph[value].kind, self.graph[value].range);
        let neutral = self.constant(neutral);
        Sink::Fold { combine, value: self.elem(Elem::Select, &[inside, value, neutral]) }
    }
}
