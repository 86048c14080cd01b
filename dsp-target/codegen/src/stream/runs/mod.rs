//! The stages of long sums, minima and maxima, which go [by blocks](kernel::loops::blocked).

mod across;
mod down;

use ir::{Axis, Combine, Kind, Storage};
use kernel::graph::{Action, KernelBuilder, Node, NodeExpr, Pick, Region, View, Window};
use kernel::loops::blocked::BlockedWindow;
use lir::Val;
use plan::Point;

use super::shape::divide_up;
use super::{Tile, TilePass};

/// The longest stride of a modulo access.
pub(super) const BLOCK_ACROSS: i32 = 4;
/// A loop along the rows ends less than this many rows late, since each row has room for a vector.
pub(super) const OVERSHOOT_ROWS: i32 = BLOCK_ACROSS;
const BLOCKS_DOWN: [i32; 4] = [2, 4, 8, 16];
/// The most nodes that a loop down the columns computes from its results. More would crowd its registers.
const MOST_FUSED: usize = 16;

/// The length from which a stage of its own is faster than computing a window in the loop that reads it. Only one
/// slot compares, so minima and maxima gain sooner. The lengths are measured.
pub fn shortest(combine: Combine) -> i32 {
    if combine == Combine::Sum { 7 } else { 5 }
}

/// A run, and how its loop computes it.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub node: Node,
    pub window: Window,
    pub source: Node,
    pub blocks: BlockedWindow,
    /// The rows of a tile must be a multiple of this.
    pub grain: i32,
    lanes: u32,
    /// How many registers a vector of its results takes.
    registers: u32,
}

impl Run {
    /// The run that `node` is, but for crops.
    pub fn of(builder: &KernelBuilder, node: Node) -> Option<Self> {
        let (node, costs) = (builder.resolve(node), builder.costs);
        let (window, source) = match builder.graph[node].expr {
            NodeExpr::Crop(inner, _) if inner.offset == Point::ZERO => return Self::of(builder, inner.node),
            NodeExpr::Run(window, source) => (window, builder.resolve(source)),
            _ => return None,
        };
        let [narrow, wide] = [source, node]
            .map(|it| Storage::holding(builder.graph[it].kind, builder.graph[it].range).bytes());
        let lanes = (costs.lanes() / narrow).min(2 * costs.lanes() / wide).max(costs.word_lanes());
        let registers = (lanes * wide).div_ceil(costs.lanes());
        let elem = builder.combiner(window.combine().expect("a run has no inner rank"), source);
        let in_blocks = |block: i32| BlockedWindow { elem, length: window.length, block };
        let fits = |&block: &i32| {
            block == 2 || 2 * block - 1 <= window.length && 4 * block as u32 * registers <= costs.registers
        };
        let blocks = match window.axis {
            _ if window.pick == Pick::Sum && builder.graph[node].kind == Kind::Float => in_blocks(1),
            Axis::X => in_blocks(if 2 * BLOCK_ACROSS - 1 <= window.length { BLOCK_ACROSS } else { 2 }),
            Axis::Y => {
                let choices = BLOCKS_DOWN.into_iter().filter(fits).map(in_blocks);
                choices.min_by(|a, b| a.operations().total_cmp(&b.operations())).expect("pairs fit")
            }
        };
        let grain = match (window.axis, blocks.block) {
            (Axis::X, _) => 1,
            // Each group moves all that the delays hold.
            (Axis::Y, 1) => {
                BLOCKS_DOWN.into_iter().rfind(|&rows| 4 * rows as u32 <= costs.registers).unwrap_or(1)
            }
            (Axis::Y, block) => block,
        };
        Some(Self { node, window, source, blocks, grain, lanes, registers })
    }

    /// The run whose loop can compute `node`: because that is the run itself, or follows from it in a few operations on
    /// single pixels. The run must have no buffer.
    pub fn behind(builder: &KernelBuilder, node: Node, has_buffer: impl Fn(Node) -> bool) -> Option<Self> {
        let is_plain = |node: Node| match builder.graph[node].expr {
            NodeExpr::Crop(read, _) => read.offset == Point::ZERO,
            NodeExpr::Elem(..) | NodeExpr::Confine(..) | NodeExpr::Lookup { .. } => {
                !builder.graph[node].padded
            }
            NodeExpr::Sum(ref terms) => terms.iter().all(|(_, read)| read.offset == Point::ZERO),
            _ => false,
        };
        let nodes = builder.cone([node], |node| !has_buffer(node) && is_plain(node));
        let is_ready = |node: Node| {
            has_buffer(node)
                || is_plain(node)
                || builder.graph[node].depth == 0 && !builder.graph[node].padded
        };
        let [only] = Vec::from_iter(nodes.iter().copied().filter(|&node| !is_ready(node)))[..] else {
            return None;
        };
        let fuses = |run: &Self| {
            run.window.axis == Axis::Y && nodes.len() <= MOST_FUSED || Self::of(builder, node).is_some()
        };
        Self::of(builder, only).filter(|run| run.node == only && fuses(run))
    }

    /// The rows that go by to fill the delays, before the first result.
    pub fn primed_rows(self) -> i32 {
        divide_up(self.blocks.held() * self.blocks.block, self.grain) * self.grain
    }

    /// The cell of the source at which the window of a result ends.
    fn end(self, cell: Point) -> Point {
        cell + Point::along(self.window.axis, self.window.centred().high)
    }
}

impl TilePass<'_, '_, '_> {
    /// Does a store of a run, or of what its loop can compute from it, over a region. `first_tile` is the first in which that happens.
    pub(super) fn run_stage(&mut self, tile: Tile, run: Run, store: Action, region: Region, first_tile: i32) {
        let (outer_origin, outer_lanes) = (self.builder.lir.origin(), self.builder.lir.set_lanes(run.lanes));
        self.builder.lir.set_origin(self.builder.graph[run.node].origin);
        let source = self.builder.graph[run.source].expr.view().expect("the source is in a buffer");
        let (BlockedWindow { length, block, .. }, axis) = (run.blocks, run.window.axis);
        let operations = run.blocks.operations();
        let method = if block == 1 { "by halves".to_string() } else { format!("in blocks of {block}") };
        let lanes = run.lanes;
        self.builder.note(format!(
            "a run of {length} along {axis} {method}, in {lanes} lanes: {operations:.1} operations a pixel"
        ));
        match axis {
            Axis::X => self.run_across(run, [source, store.view().expect("it is a store")], region),
            Axis::Y => self.run_down(tile, run, source, store, region, first_tile),
        }
        self.builder.lir.set_origin(outer_origin);
        self.builder.lir.set_lanes(outer_lanes);
    }
}

fn base(builder: &KernelBuilder, view: View) -> Val {
    builder.views[view].base.expect("a buffer has a base")
}
