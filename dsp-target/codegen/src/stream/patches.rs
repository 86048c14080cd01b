//! Runs a pointwise loop as a stage of a pass: for one patch of the tile at a time, until its pixels are done.
//!
//! A patch is one vector in each of a few rows, so that their latencies overlap. The last patches are moved back into
//! the image and repeat some pixels, so that no lane is undefined unless the tile is narrower than a vector.

use std::rc::Rc;

use ir::{Kind, Pass, Range, Storage, Value};
use kernel::graph::{KernelBuilder, Node, NodeExpr, TypedLoop, View};
use kernel::loops::pointwise;
use kernel::loops::pointwise::{LoopEmitter, Vals};
use lir::{Type, Val};
use plan::{PerAxis, Point, Span};

use super::buffers::Content;
use super::rounds::Rounds;
use super::{Tile, TilePass, rounds};

/// The most registers that one value of a patch takes. This limit and the three below are estimates, not derived.
const MOST_REGISTERS: f64 = 4.0;
/// Each vector of a per-pixel loop takes several masks, and there are few.
const MOST_MASKED_ROWS: u32 = 2;
/// A body of more operations than this hides its own latencies.
const LONGEST_BODY: f64 = 300.0;
/// The share of the registers that the carried values and the inputs may take.
const REGISTER_SHARE: f64 = 0.5;

/// The pixels that go through a loop together.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub lanes: u32,
    pub rows: i32,
}

/// Where a patch lies in the tile.
pub(super) struct Spot {
    /// The start of each vector.
    pub places: Vec<PerAxis<Val>>,
    /// The lanes that hold pixels, if not all do.
    pub occupied: Option<Val>,
    /// How many of the first lanes repeat pixels of the previous patch.
    pub repeated: Val,
}

/// A loop in one tile.
pub(super) struct LoopStage {
    pub looped: Rc<TypedLoop>,
    pub operands: Vec<Node>,
    pub results: Vec<(Value, View)>,
    pub halo: Point,
}

/// Notes how each loop of a pass runs.
pub(super) fn explain_loops(builder: &mut KernelBuilder, nodes: &[(Node, Point)], width: i32) {
    for &(node, _) in nodes {
        if !matches!(builder.graph[node].expr, NodeExpr::Loop(..)) {
            continue;
        }
        let (origin, rounds) = (builder.graph[node].origin, rounds::of(builder, node));
        if !rounds.as_ref().is_some_and(Rounds::pays) {
            let Patch { lanes, rows } = patch_for(builder, node, width);
            builder.note_at(
                origin,
                format!("a loop keeps its state in registers, for {lanes} x {rows} pixels at a time"),
            );
        }
        rounds.iter().for_each(|rounds| builder.note_at(origin, rounds.describe()));
    }
}

/// The byte offset of a cell in a buffer.
pub(super) fn pointer_to(builder: &mut KernelBuilder, view: View, at: PerAxis<Val>) -> Val {
    let (strides, base, lir) = (builder.layout(view).strides, builder.views[view].base, &mut builder.lir);
    let (across, down) = (lir.mul(at.x, i64::from(strides.x)), lir.mul(at.y, i64::from(strides.y)));
    let row = base.map_or(down, |base| lir.add(base, down));
    lir.add(row, across)
}

/// The inputs of a loop, for the vectors that start at some places of the tile.
pub(super) fn loop_inputs(
    builder: &mut KernelBuilder,
    operands: &[Node],
    places: &[PerAxis<Val>],
) -> Vec<Vals> {
    let mut input = |node: Node, at: PerAxis<Val>| {
        builder.as_uniform(node).unwrap_or_else(|| {
            let view = builder.graph[builder.resolve(node)].expr.view().expect("an input is in a buffer");
            let pointer = pointer_to(builder, view, at);
            let value = builder.read_cell(view, Point::ZERO, Some(pointer));
            builder.lir.assume(value, builder.graph[node].range)
        })
    };
    operands.iter().map(|&node| places.iter().map(|&at| input(node, at)).collect()).collect()
}

/// Takes as many pixels as the registers hold, in as many rows as the masks allow. Near pixels tend to exit together.
pub(super) fn patch_for(builder: &KernelBuilder, node: Node, width: i32) -> Patch {
    let ((looped, operands), costs) = (builder.graph.looped(node), builder.costs);
    let images = looped.types.keys().filter_map(|&value| looped.image(value));
    let bytes = images.map(|ty| Storage::holding(ty.kind, ty.range).bytes().min(4)).max().unwrap_or(1);
    let mut lanes = costs.lanes() / bytes;

    let varying = operands.iter().filter(|&&operand| builder.as_uniform(operand).is_none());
    let inputs = varying.map(|&node| (builder.graph[node].kind, builder.graph[node].range));
    let state = looped.state().into_iter().map(|Type { kind, range, .. }| (kind, range));
    let words = |(kind, range): (Kind, Range)| builder.costs.words(kind, range);
    let by_registers =
        REGISTER_SHARE * f64::from(builder.costs.registers) / inputs.chain(state).map(words).sum::<f64>();
    let by_length = LONGEST_BODY / pointwise::iteration_work(builder, &looped, lanes).operations();
    let most =
        if builder.passes.enabled(Pass::Unroll) && !builder.style.compact { MOST_REGISTERS } else { 1.0 };
    let mut rows = by_registers.min(by_length).clamp(1.0, most) as u32;
    if looped.has_masks() && rows > MOST_MASKED_ROWS {
        lanes = (lanes * (rows / MOST_MASKED_ROWS)).min(costs.lanes());
        rows = MOST_MASKED_ROWS;
    }
    while lanes > costs.word_lanes() && lanes as i32 > width {
        lanes /= 2;
    }
    Patch { lanes, rows: rows as i32 }
}

impl TilePass<'_, '_, '_> {
    /// Fills the buffers of all a loop's outcomes, when the first of them is due.
    pub(super) fn run_loop(&mut self, tile: Tile, outcome: Node) {
        let NodeExpr::Outcome(whole, _) = self.builder.graph[self.builder.resolve(outcome)].expr else {
            return;
        };
        let (looped, operands) = self.builder.graph.looped(whole);
        let mut stage = LoopStage { looped, operands, results: Vec::new(), halo: Point::ZERO };
        let mut queues = Vec::new();
        for buffer in self.buffers.all.clone() {
            match buffer.content {
                Content::Outcome(node)
                    if let NodeExpr::Outcome(of, result) = self.builder.graph[node].expr
                        && of == whole =>
                {
                    let view = self.view(&buffer, tile, 0);
                    stage.results.push((result, view));
                    stage.halo = buffer.halo;
                    self.stand_for(node, view);
                }
                Content::Waiting(of) if of == whole => {
                    let start = -self.shape.layout(&buffer).offset;
                    queues.push(self.view(&buffer, tile, start));
                }
                _ => {}
            }
        }
        let outer_origin = self.builder.lir.origin();
        self.builder.lir.set_origin(self.builder.graph[whole].origin);
        let patch = patch_for(self.builder, whole, self.shape.tile.x);
        match rounds::of(self.builder, whole).filter(Rounds::pays) {
            Some(rounds) => self.run_in_rounds(tile, &stage, &rounds, &queues, patch),
            None => self.run_in_patches(tile, &stage, patch),
        }
        self.builder.lir.set_origin(outer_origin);
    }

    /// Visits the part of the tile and its halo that lies in the image.
    pub(super) fn for_each_patch(
        &mut self,
        tile: Tile,
        halo: Point,
        Patch { lanes, rows }: Patch,
        visit: impl FnOnce(&mut KernelBuilder, Spot),
    ) {
        let (columns, lir) = (self.shape.columns(tile.band, halo.x, Span::default()), &mut self.builder.lir);
        let (above, below) = (
            lir.min(tile.corner.y, i64::from(halo.y)),
            lir.sub(i64::from(self.shape.image.y), tile.corner.y),
        );
        let (top, end) = (lir.sub(0, above), lir.min(below, i64::from(self.shape.tile.y + halo.y)));
        let (height, last_row) = (lir.sub(end, top), lir.sub(end, 1));
        let rounded_up = lir.add(height, i64::from(rows - 1));
        let patches = lir.div(rounded_up, i64::from(rows));
        let occupied = (columns.len() < lanes as usize).then(|| {
            let lane = lir.each_lane(|lane| lane);
            lir.lt(lane, columns.len() as i64)
        });

        lir.begin_repeat(patches, false);
        let first_row =
            lir.induction(top, rows, Range::new((-halo.y).into(), (self.shape.tile.y + halo.y).into()));
        let row = |place: i32| {
            let row = lir.add(first_row, i64::from(place));
            if place == 0 { row } else { lir.min(row, last_row) }
        };
        let rows: Vec<Val> = (0..rows).map(row).collect();
        let count = columns.len().div_ceil(lanes as usize) as i32;
        let (times, left) = (lir.int(count.into()), lir.int(columns.start.into()));
        lir.begin_repeat(times, false);
        let starts = Range::new(columns.start.into(), (columns.start + (count - 1) * lanes as i32).into());
        let start = lir.induction(left, lanes as i32, starts);
        let column = lir.min(start, i64::from((columns.end - lanes as i32).max(columns.start)));
        let places = rows.into_iter().map(|row| PerAxis::new(column, row)).collect();
        let repeated = lir.sub(start, column);
        visit(self.builder, Spot { places, occupied, repeated });
        self.builder.lir.end();
        self.builder.lir.end();
    }

    fn run_in_patches(&mut self, tile: Tile, stage: &LoopStage, patch: Patch) {
        let outer_lanes = self.builder.lir.set_lanes(patch.lanes);
        self.for_each_patch(tile, stage.halo, patch, |builder, Spot { places, occupied, .. }| {
            let inputs = loop_inputs(builder, &stage.operands, &places);
            let mut run = LoopEmitter::new(builder, &stage.looped, places.len(), inputs, occupied);
            run.whole_loop();
            for &(result, view) in &stage.results {
                for (vector, &at) in places.iter().enumerate() {
                    let (value, pointer) = (run.value(result, vector), pointer_to(run.builder, view, at));
                    run.builder.write_cell(view, Point::ZERO, Some(pointer), value, occupied);
                }
            }
        });
        self.builder.lir.set_lanes(outer_lanes);
    }
}
