//! Line buffers: each stage runs ahead of those that read it and keeps its last rows, so no row is computed twice.
//!
//! ```text
//!   rows →    tile -1    tile 0     tile 1
//!   input          ##### ########## ##########
//!   stage 1          ### ########## ##########
//!   output               ########## ##########
//! ```
//!
//! Tiles above the image let the leading stages start. A buffer is a ring of several tiles. Loops that read across the
//! ring's seam need the last rows copied in front of its first, once a turn.

use ir::Axis;
use kernel::graph::{BorderRule, KernelBuilder, Node, when};
use lir::Val;
use plan::{Reach, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::buffers::{Content, TileBuffer, TileBuffers};
use super::runs::Run;
use super::shape::{TileShape, divide_up};
use super::{Tile, TilePass, runs};

/// Which rows a line buffer holds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lines {
    /// How far its newest rows lie below the tile's.
    pub lead: i32,
    /// The rows before those that it keeps.
    pub history: i32,
    /// Whether its readers can follow the ring round, so that nothing is copied.
    pub is_circular: bool,
    /// How far above and below the image its border rule is read.
    pub border: Span,
}

/// What the readers of a buffer need.
#[derive(Clone, Copy)]
struct Demand {
    /// The rows, as offsets from the tile's.
    rows: Span,
    /// How far outside the image, for the node itself and for its border rule.
    outside: Reach,
    border: Span,
    /// The furthest that the first row of a reader lies above the rows that the tile takes it to.
    earliest: i32,
    only_runs_down: bool,
    runs_across: bool,
}

/// Finds how far outside the image each buffer is read and, if the pass `has_lines`, the rows that it must hold.
pub(super) fn plan(builder: &KernelBuilder, buffers: &mut TileBuffers, has_lines: bool) {
    if has_lines {
        buffers.share_stages(builder);
    }
    let mut demands: Vec<Option<Demand>> = vec![None; buffers.all.len()];
    for &root in &buffers.roots {
        add_reader(builder, &buffers.all, root, 0, Reach::default(), &mut demands);
    }
    for place in (0..buffers.all.len()).rev() {
        let (earlier, [buffer, ..]) = buffers.all.split_at_mut(place) else { unreachable!("it is a place") };
        let lines = demands[place].map_or_else(Lines::default, |demand| lines_for(builder, buffer, demand));
        buffer.outside = demands[place].map_or_else(Reach::default, |demand| demand.outside);
        buffer.lines = has_lines.then_some(lines);
        if let Content::Computed(node) | Content::Slid(node) = buffer.content {
            add_reader(builder, earlier, node, lines.lead, buffer.outside, &mut demands);
        }
    }
}

/// Adds the demands of a stage that computes `root`, so far ahead of the tile and so far outside the image.
fn add_reader(
    builder: &KernelBuilder,
    buffers: &[TileBuffer],
    root: Node,
    lead: i32,
    domain: Reach,
    demands: &mut [Option<Demand>],
) {
    let holder = |node: Node| buffers.iter().rposition(|buffer| buffer.holds(node));
    let mut reaches = FxHashMap::from_iter([(builder.resolve(root), Reach::default())]);
    // The sources of the stage's run, and the nodes that anything else reads.
    let (mut runs, mut others) =
        (FxHashMap::<Node, Run>::default(), FxHashSet::from_iter([builder.resolve(root)]));
    for node in builder.cone([root], |node| holder(node).is_none()) {
        let (reach, expr) = (reaches[&node], &builder.graph[node].expr);
        let Some(place) = holder(node) else {
            let run = Run::of(builder, node).filter(|run| run.node == node);
            runs.extend(run.map(|run| (run.source, run)));
            for (operand, offsets) in expr.operands() {
                others.extend(run.is_none().then(|| builder.resolve(operand)));
                let read = reach.then(offsets);
                reaches
                    .entry(builder.resolve(operand))
                    .and_modify(|known| *known = known.union(read))
                    .or_insert(read);
            }
            continue;
        };
        let (outside, none) = (domain.then(reach).union(Reach::default()), Reach::default());
        let is_padded = buffers[place].padded == Some(node);
        let along = |axis: Axis| runs.get(&node).filter(|run| run.window.axis == axis);
        let primed = along(Axis::Y).map_or(reach.y.low, |run| reach.y.high - run.primed_rows());
        let new = Demand {
            rows: Span { low: lead + reach.y.low.min(primed), high: lead + reach.y.high },
            outside: if is_padded { none } else { outside },
            border: if is_padded { outside.y } else { none.y },
            earliest: lead - domain.y.low,
            only_runs_down: along(Axis::Y).is_some() && !others.contains(&node),
            runs_across: along(Axis::X).is_some(),
        };
        demands[place] = Some(demands[place].map_or(new, |old| old.and(new)));
    }
}

impl Demand {
    fn and(self, other: Self) -> Self {
        Self {
            rows: self.rows.union(other.rows),
            outside: self.outside.union(other.outside),
            border: self.border.union(other.border),
            earliest: self.earliest.max(other.earliest),
            only_runs_down: self.only_runs_down && other.only_runs_down,
            runs_across: self.runs_across || other.runs_across,
        }
    }
}

fn lines_for(builder: &KernelBuilder, buffer: &TileBuffer, demand: Demand) -> Lines {
    let Demand { rows, border, .. } = demand;
    // An input that led by less would come in after the output in its place had gone out.
    let (mut lead, mut history) = (rows.high.max(0), 0);
    if let Some(padded) = buffer.padded {
        let rule = builder.graph.unpadded(padded).1;
        let [above, below] = [-border.low, border.high].map(|rows| (rows, reflected(rule, rows)));
        lead = lead.max(if above.0 > 0 { demand.earliest + above.1 } else { 0 });
        history = (above.0 + above.1).max(if rule.constant().is_some() { 0 } else { below.0 + below.1 });
    }
    history = history.max(lead - rows.low);
    // A load of few lanes reads a whole register, and a run along the rows overshoots at both ends. Neither must meet a
    // transfer there.
    if history > 0 && buffer.comes_in() {
        let (before, after) = if demand.runs_across { (1, runs::OVERSHOOT_ROWS) } else { (0, 1) };
        (lead, history) = (lead + after, history + after + before);
    }
    Lines { lead, history, is_circular: demand.only_runs_down, border }
}

/// How far from an edge a border rule reads, to fill so many rows beyond it.
pub(super) fn reflected(rule: BorderRule, rows: i32) -> i32 {
    if matches!(rule, BorderRule::Mirror | BorderRule::Reflect) { rows } else { 0 }
}

impl TileBuffer {
    /// Its lines, if it keeps any from one tile to the next.
    pub fn ring(&self) -> Option<Lines> {
        self.lines.filter(|lines| lines.history > 0)
    }

    /// How many rows above the image the tiles must start for its sake.
    pub fn head_start(&self) -> i32 {
        self.lines.map_or(0, |lines| lines.lead - self.outside.y.low)
    }
}

impl Lines {
    /// The rows in front of the ring, which are copies of its last.
    pub fn copied(self) -> i32 {
        if self.is_circular { 0 } else { self.history }
    }
}

impl TileShape {
    /// The tiles in the ring of a buffer.
    pub fn ring_tiles(self, buffer: &TileBuffer, lines: Lines) -> i32 {
        let kept = match lines.is_circular {
            true => divide_up(lines.history + runs::OVERSHOOT_ROWS, self.tile.y) + 1,
            false => divide_up(lines.history * self.histories, self.tile.y) + i32::from(buffer.comes_in()),
        };
        let coming = if buffer.comes_in() { self.ahead } else { 0 };
        // A run looks back from the first tile too, and must meet no transfer there.
        if lines.is_circular { kept + coming } else { (kept + coming).min(self.steps().max(1)) }
    }

    /// The number of the tile in which a buffer gets a row.
    pub fn arrival(self, lines: Lines, row: i32) -> i32 {
        self.early_tiles() + (row - lines.lead).div_euclid(self.tile.y)
    }
}

impl TilePass<'_, '_, '_> {
    /// Runs `body` in the tiles with these numbers.
    pub(super) fn in_tiles(&mut self, tile: Tile, numbers: Span, body: impl FnOnce(&mut Self)) {
        let lir = &mut self.builder.lir;
        let has_begun = lir.le(i64::from(numbers.low), tile.number);
        let goes_on = lir.le(tile.number, i64::from(numbers.high));
        let is_wanted = lir.and(has_begun, goes_on);
        when(self, is_wanted, body);
    }

    /// The tiles in which a line buffer gets rows that are read.
    pub(super) fn active_tiles(&self, lines: Lines, outside: Span) -> Span {
        let [low, high] =
            [outside.low, self.shape.image.y - 1 + outside.high].map(|row| self.shape.arrival(lines, row));
        Span { low, high }
    }

    /// The index at which a buffer's layout has its row 0, for a row that is counted from the tile's first.
    pub(super) fn row_start(&mut self, buffer: &TileBuffer, tile: Tile, row: Val) -> Val {
        let stride = i64::from(self.shape.layout(buffer).strides.y);
        let (start, lir) = (self.slot_start(buffer, tile), &mut self.builder.lir);
        let down = lir.mul(row, stride);
        let straight = lir.add(start, down);
        let Some(lines) = buffer.ring().filter(|lines| lines.is_circular) else { return straight };
        let turn = i64::from(self.shape.ring_tiles(buffer, lines) * self.shape.tile.y) * stride;
        let (is_before, round) = (lir.lt(straight, i64::from(lines.lead) * stride), lir.add(straight, turn));
        lir.select(is_before, round, straight)
    }

    /// After the last tile of a ring, copies its last rows in front of its first.
    pub(super) fn turn_rings(&mut self, tile: Tile) {
        for buffer in self.buffers.all.clone() {
            let Some(lines) = buffer.ring().filter(|lines| !lines.is_circular) else { continue };
            let tiles = self.shape.ring_tiles(&buffer, lines);
            if tiles >= self.shape.steps() {
                continue;
            }
            let (row, lir) = (i64::from(self.shape.layout(&buffer).strides.y), &mut self.builder.lir);
            let first = i64::from(self.shape.lead_in(&buffer));
            let ends =
                [first + i64::from(tiles * self.shape.tile.y) * row, first].map(|start| lir.int(start));
            let place = lir.rem(tile.number, i64::from(tiles));
            let is_last = lir.eq(place, i64::from(tiles - 1));
            when(self, is_last, |pass| {
                pass.copy_within(buffer.object(), ends, i64::from(lines.history) * row)
            });
        }
    }
}
