//! The loops of one stage of a pass: what they cover of the tile, and the totals of a fold.

use ir::{Axis, Combine, Elem, Literal};
use kernel::Work;
use kernel::graph::{Action, Grid, Kernel, KernelBuilder, Node, NodeExpr, Region, View};
use kernel::loops::work;
use lir::{Unit, Val, Var};
use plan::{PerAxis, Point, Span};

use super::buffers::{Content, TileBuffer};
use super::runs::Run;
use super::shape::TileShape;
use super::vectors::Lanes;
use super::{Tile, TilePass, vectors};

/// A fold's results so far, one for each lane.
pub(super) struct FoldTotal {
    combine: Combine,
    variable: Var,
    lanes: Lanes,
    /// The range of the fold over the whole image.
    range: ir::Range,
}

impl FoldTotal {
    pub fn start(builder: &mut KernelBuilder, kernel: &Kernel, shape: TileShape) -> Option<Self> {
        let (combine, value) = kernel.fold()?;
        let (kind, each) = (builder.graph[value].kind, builder.graph[value].range);
        let of = |pixels: i64| if combine == Combine::Sum { each.sum_of(0, pixels as u64) } else { each };
        let lanes = vectors::choose_lanes(
            builder,
            &Kernel { domain: Region::of(shape.tile), ..kernel.clone() },
            None,
        );
        let outer_lanes = builder.lir.set_lanes(lanes.count);
        let vectors =
            (shape.image.x as u32).div_ceil(lanes.count) as i64 + i64::from(shape.image.x / shape.tile.x);
        let variable = builder.lir.variable(kind, Unit::Vector, of(vectors * i64::from(shape.image.y)));
        let start = builder.lir.constant(combine.identity(kind, each));
        builder.lir.set(variable, start);
        builder.lir.set_lanes(outer_lanes);
        Some(Self { combine, variable, lanes, range: of(shape.image.area()) })
    }

    pub fn add(&self, builder: &mut KernelBuilder, part: Val) {
        let lir = &mut builder.lir;
        let so_far = lir.get(self.variable);
        let combined = lir.elem(self.combine.elem(lir.kind(so_far)), &[so_far, part]);
        lir.set(self.variable, combined);
    }

    pub fn across_lanes(self, builder: &mut KernelBuilder) -> Val {
        let lir = &mut builder.lir;
        let outer_lanes = lir.set_lanes(self.lanes.count);
        let totals = lir.get(self.variable);
        let result = lir.across_lanes(self.combine, totals, self.range);
        lir.set_lanes(outer_lanes);
        result
    }
}

impl TilePass<'_, '_, '_> {
    /// Computes the new rows of a buffer.
    pub(super) fn earlier_stage(&mut self, tile: Tile, buffer: &TileBuffer, node: Node, view: View) {
        let columns = self.shape.columns(tile.band, buffer.halo.x, buffer.outside.x);
        let rows = buffer.fresh_rows(self.shape.tile.y);
        let extent = Point::new(columns.len() as i32, rows.len() as i32);
        let region = Region { start: Point::new(columns.start, rows.start), extent };
        let all = Span { low: 0, high: i32::MAX };
        let tiles = buffer.lines.map_or(all, |lines| self.active_tiles(lines, buffer.outside.y));
        self.in_tiles(tile, tiles, |pass| match pass.unbuffered_run(node) {
            Some(run) => pass.run_stage(tile, run, Action::store(view, node), region, tiles.low),
            None if matches!(buffer.content, Content::Slid(_)) => {
                pass.slide(tile, node, view, region, buffer.lines.map(|_| tiles.low))
            }
            None => pass.stage(region, vec![Action::store(view, node)]),
        });
    }

    /// The run that a stage must compute on its way to `node`.
    fn unbuffered_run(&self, node: Node) -> Option<Run> {
        let is_run = |node: Node| matches!(self.builder.graph[node].expr, NodeExpr::Run(..));
        let nodes = self.builder.cone([node], |node| !is_run(node));
        Run::of(self.builder, nodes.into_iter().find(|&node| is_run(node))?)
    }

    fn stage(&mut self, region: Region, actions: Vec<Action>) {
        let kernel = self.over(region, actions);
        for part in vectors::distributed(self.builder, kernel, self.shape.down) {
            self.stage_in_vectors(part);
        }
    }

    fn stage_in_vectors(&mut self, mut kernel: Kernel) {
        let lanes = vectors::choose_lanes(self.builder, &kernel, self.shape.down);
        // Vectors are counted from zero, so their start moves into the actions' offsets.
        let first = Point::along(lanes.direction.axis, kernel.domain.start[lanes.direction.axis]);
        for action in &mut kernel.actions {
            if let Action::Store { offset, value, .. } = action {
                (*offset, *value) = (first, value.moved(first));
            }
        }
        vectors::run_in_vectors(self.builder, &kernel, lanes, lanes.vectors(&kernel), None);
    }

    /// Runs the kernel's own actions. Only a fold must exclude the lanes and rows outside the image.
    pub(super) fn last_stage(&mut self, tile: Tile, mut actions: Vec<Action>) {
        let region = Region::of(Point::new(tile.band.width, self.shape.tile.y));
        actions.retain(|action| {
            let Action::Store { value, .. } = *action else { return true };
            let Some(run) = self.unbuffered_run(value.node) else { return true };
            self.run_stage(tile, run, *action, region, self.shape.early_tiles());
            false
        });
        if actions.is_empty() {
            return;
        }
        let Some(total) = self.total.take() else { return self.stage(region, actions) };
        let kernel = self.over(region, actions);
        let (whole, all) =
            (kernel.domain.extent.x as u32 / total.lanes.count, total.lanes.vectors(&kernel).end);
        for (vectors, is_ragged) in [(0..whole, false), (whole..all, true)] {
            if !vectors.is_empty() {
                let inside =
                    self.inside(Point::new(is_ragged.into(), self.shape.image.y % self.shape.tile.y));
                let actions =
                    kernel.actions.iter().map(|&action| only_where(self.builder, action, inside)).collect();
                vectors::run_in_vectors(
                    self.builder,
                    &Kernel { actions, ..kernel },
                    total.lanes,
                    vectors,
                    Some(&total),
                );
            }
        }
        self.total = Some(total);
    }

    /// Which cells lie inside the image, along the axes on which `ragged` is not zero.
    fn inside(&mut self, ragged: Point) -> Option<Node> {
        let (builder, image) = (&mut *self.builder, self.shape.image);
        let beyond = Point::new(builder.costs.lanes() as i32, self.shape.tile.y);
        let everywhere = Grid { extent: image + beyond, ..self.kernel.grid };
        Axis::BOTH.into_iter().filter(|&axis| ragged[axis] != 0).fold(None, |so_far, axis| {
            let position = builder.position(everywhere, axis);
            let inside = builder.lt(position, i64::from(image[axis]));
            Some(so_far.map_or(inside, |so_far| builder.and(so_far, inside)))
        })
    }

    fn over(&self, region: Region, actions: Vec<Action>) -> Kernel {
        let extent = self.shape.joined(region.extent);
        Kernel { grid: self.shape.grid(), domain: Region { extent, ..region }, actions }
    }
}

/// Estimates the cycles for one pixel of a node.
pub(super) fn cycles_per_pixel(builder: &KernelBuilder, node: Node) -> f64 {
    let Work { arithmetic, sums, .. } = work_per_pixel(builder, node);
    arithmetic / builder.costs.slots.arithmetic
        + sums / (builder.costs.slots.arithmetic + builder.costs.slots.sums)
}

pub(super) fn work_per_pixel(builder: &KernelBuilder, node: Node) -> Work {
    let (info, lanes) = (&builder.graph[node], builder.costs.lanes());
    let registers = |node: Node| {
        builder.costs.registers_per_word(builder.graph[node].kind, builder.graph[node].range, lanes)
    };
    let widest =
        info.expr.operands().iter().map(|&(operand, _)| registers(operand)).fold(registers(node), f64::max);
    work::of_node(builder, node, PerAxis::new(1.0, 1.0)) * (widest / f64::from(lanes))
}

fn only_where(builder: &mut KernelBuilder, action: Action, inside: Option<Node>) -> Action {
    let (Action::Fold { combine, value }, Some(inside)) = (action, inside) else { return action };
    let neutral: Literal = combine.identity(builder.graph[value].kind, builder.graph[value].range);
    let neutral = builder.constant(neutral);
    Action::Fold { combine, value: builder.elem(Elem::Select, &[inside, value, neutral]) }
}
