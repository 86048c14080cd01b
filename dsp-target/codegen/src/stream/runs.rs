//! The stages of long sums, minima and maxima, which go [by blocks](kernel::loops::blocked).
//!
//! Along the rows, modulo accesses put the cells of a block into different registers, and a lane has a block. A delay
//! is then a slide. One loop goes through all the rows of a tile as if they were one.
//!
//! Down the columns a block is some rows, and the loop goes across them. The delays are rows of a small buffer.

use std::collections::VecDeque;
use std::ops::Range;

use ir::{Axis, Combine, Literal, Storage};
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, NodeExpr, OFFSETS, Region, View, Window};
use kernel::loops::blocked::{BlockStream, BlockedWindow};
use lir::{Builder, Unit, Val, Var};
use plan::{Point, Span};
use rustc_hash::FxHashMap;

use super::buffers::{Content, TileBuffer};
use super::shape::divide_up;
use super::{Tile, TilePass};

/// The longest stride of a modulo access.
pub(super) const BLOCK_ACROSS: i32 = 4;
/// A loop along the rows ends less than this many rows late, since each row has room for a vector.
pub(super) const OVERSHOOT_ROWS: i32 = BLOCK_ACROSS;
const BLOCKS_DOWN: [i32; 4] = [2, 4, 8, 16];
/// The most registers of results in an iteration across the columns. More would only lengthen the code.
const MOST_RESULTS: u32 = 32;

/// The length from which a stage of its own is faster than computing a window in the loop that reads it. Only one
/// slot compares, so minima and maxima gain sooner. The lengths are measured.
pub fn shortest(combine: Combine, axis: Axis) -> i32 {
    match (combine, axis) {
        (Combine::Min | Combine::Max, Axis::X) => 2 * BLOCK_ACROSS - 1,
        _ => 9,
    }
}

/// A run, and how its loop computes it.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub node: Node,
    pub window: Window,
    pub source: Node,
    pub blocks: BlockedWindow,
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
            Axis::X => in_blocks(BLOCK_ACROSS),
            Axis::Y => {
                let choices = BLOCKS_DOWN.into_iter().filter(fits).map(in_blocks);
                choices.min_by(|a, b| a.operations().total_cmp(&b.operations())).expect("pairs fit")
            }
        };
        Some(Self { node, window, source, blocks, lanes, registers })
    }

    /// The cell of the source at which the window of a result ends.
    fn end(self, cell: Point) -> Point {
        cell + Point::along(self.window.axis, self.window.centred().high)
    }
}

impl TilePass<'_, '_, '_> {
    /// Computes a region of a run into `target`. `first_tile` is the first in which that happens.
    pub(super) fn run_stage(&mut self, tile: Tile, run: Run, target: View, region: Region, first_tile: i32) {
        let (outer_origin, outer_lanes) = (self.builder.lir.origin(), self.builder.lir.set_lanes(run.lanes));
        self.builder.lir.set_origin(self.builder.graph[run.node].origin);
        let source = self.builder.graph[run.source].expr.view().expect("the source is in a buffer");
        let (BlockedWindow { length, block, .. }, axis) = (run.blocks, run.window.axis);
        let operations = run.blocks.operations();
        self.builder.note(format!(
            "a run of {length} along {axis} in blocks of {block}, in {} lanes: {operations:.1} operations a pixel",
            run.lanes
        ));
        match axis {
            Axis::X => self.run_across(run, [source, target], region),
            Axis::Y => self.run_down(tile, run, [source, target], region, first_tile),
        }
        self.builder.lir.set_origin(outer_origin);
        self.builder.lir.set_lanes(outer_lanes);
    }

    fn run_across(&mut self, run: Run, [source, target]: [View; 2], region: Region) {
        let (builder, span) = (&mut *self.builder, BLOCK_ACROSS * run.lanes as i32);
        // The results of the first steps are wrong. They fall between the rows, as do those that straddle two.
        let warm_up = run.blocks.whole_blocks() * BLOCK_ACROSS;
        let first = region.start - Point::along(Axis::X, warm_up);
        let count = divide_up(warm_up + (region.extent.y - 1) * self.shape.pitch + region.extent.x, span);
        let (info, lir) = (&builder.graph[run.node], &mut builder.lir);
        let (range, zero) =
            (info.range.union(builder.graph[run.source].range), lir.constant(Literal::zero(info.kind)));
        let slides = run.blocks.delays().map(|steps| divide_up(steps, run.lanes as i32)).sum();
        let variable = |_| {
            let variable = lir.variable(info.kind, Unit::Vector, range.union(ir::Range::exactly(0)));
            lir.set(variable, zero);
            variable
        };
        let (previous, count) = ((0..slides).map(variable).collect(), lir.int(count.into()));
        lir.begin_repeat(count, true);
        let [source, target] = [(source, run.end(first)), (target, first)].map(|(view, start)| {
            let step = span * builder.layout(view).strides.x;
            let pointer = builder.lir.induction(base(builder, view), step, OFFSETS);
            Phases { view, start, pointer }
        });
        let results = run.blocks.step(&mut Across { builder, run, source, previous });
        for (phase, value) in (0..).zip(results) {
            let view = target.view(builder, phase);
            builder.write_cell(view, Point::ZERO, Some(target.pointer), value, None);
        }
        builder.lir.end();
    }

    fn run_down(
        &mut self,
        tile: Tile,
        run: Run,
        [source, target]: [View; 2],
        region: Region,
        first_tile: i32,
    ) {
        let find = |is_it: &dyn Fn(&TileBuffer) -> bool| {
            self.buffers.all.iter().find(|it| is_it(it)).expect("it has a buffer").clone()
        };
        let buffer = find(&|it| it.object == Some(self.builder.layout(source).object));
        let delays = find(&|it| matches!(it.content, Content::Delays(node, _) if node == run.node));
        let Region { start, extent } = region;
        let stage = DownStage {
            run,
            source,
            buffer,
            delays: self.view(&delays, tile, 0),
            columns: start.x..start.x + extent.x,
        };
        let (block, whole) = (run.blocks.block, run.blocks.whole_blocks());
        self.in_tiles(tile, Span::at(first_tile), |pass| {
            pass.groups(tile, &stage, start.y - whole * block..start.y, block, None);
        });
        let most = if self.builder.style.compact { 0 } else { (MOST_RESULTS / run.registers) as i32 };
        let group = (block..=most).step_by(block as usize).filter(|rows| extent.y % rows == 0).last();
        self.groups(tile, &stage, start.y..start.y + extent.y, group.unwrap_or(block), Some(target));
    }

    /// Goes across each `group` of some rows. Without a target, that only fills the delays.
    fn groups(&mut self, tile: Tile, stage: &DownStage, rows: Range<i32>, group: i32, target: Option<View>) {
        let (&DownStage { run, source, delays, .. }, first) = (stage, stage.columns.start);
        let count = self.builder.lir.int((rows.len() as i32 / group).into());
        Counted::new(count).from(0, group).each(self, |pass, passed| {
            let end = run.end(Point::new(0, rows.start)).y;
            let mut pieces =
                Vec::from_iter((end + 1 - run.window.length..end + group).map(|row| stage.piece(row, group)));
            pieces.dedup();
            let start = |&piece: &i32| {
                let row = pass.builder.lir.add(passed, i64::from(piece));
                (source, pass.row_start(&stage.buffer, tile, row))
            };
            let mut starts: Vec<(View, Val)> = pieces.iter().map(start).collect();
            let builder = &mut *pass.builder;
            starts.push((delays, base(builder, delays)));
            starts.extend(target.map(|view| {
                let down = builder.lir.mul(passed, i64::from(builder.layout(view).strides.y));
                (view, builder.lir.add(base(builder, view), down))
            }));
            let vectors = builder.lir.int(divide_up(stage.columns.len() as i32, run.lanes as i32).into());
            builder.lir.begin_repeat(vectors, true);
            let advancing = |&(view, start): &(View, Val)| {
                let step = builder.layout(view).strides.x * run.lanes as i32;
                builder.lir.induction(start, step, ir::Range::of(Storage::I32))
            };
            let pointers: Vec<Val> = starts.iter().map(advancing).collect();
            let (in_delays, in_target) = (Some(pointers[pieces.len()]), pointers.last().copied());
            let mut kept = (0..).map(|row| builder.read_cell(delays, Point::new(first, row), in_delays));
            let queues =
                run.blocks.delays().map(|steps| kept.by_ref().take(steps as usize).collect()).collect();
            let pieces = pieces.into_iter().zip(pointers).collect();
            let mut line = Down { builder, stage, group, pieces, end, cells: FxHashMap::default(), queues };
            for top in (rows.start..rows.start + group).step_by(run.blocks.block as usize) {
                for (row, value) in (top..).zip(run.blocks.step(&mut line)) {
                    if let Some(target) = target {
                        line.builder.write_cell(target, Point::new(first, row), in_target, value, None);
                    }
                }
                line.end += run.blocks.block;
            }
            for (row, value) in (0..).zip(line.queues.into_iter().flatten()) {
                builder.write_cell(delays, Point::new(first, row), in_delays, value, None);
            }
            builder.lir.end();
        });
    }
}

fn base(builder: &KernelBuilder, view: View) -> Val {
    builder.views[view].base.expect("a buffer has a base")
}

/// A buffer as a loop along its rows sees it, from the cell `start` on.
#[derive(Clone, Copy)]
struct Phases {
    view: View,
    start: Point,
    pointer: Val,
}

impl Phases {
    /// One cell of every block.
    fn view(self, builder: &mut KernelBuilder, phase: i32) -> View {
        let layout = builder.layout(self.view);
        let offset = layout.place(self.start + Point::new(phase, 0), None).offset;
        let strides = layout.strides.with(Axis::X, BLOCK_ACROSS * layout.strides.x);
        builder.view_of(Addressing { offset, strides, ..layout }, builder.views[self.view].storage)
    }
}

struct Across<'b, 'a> {
    builder: &'b mut KernelBuilder<'a>,
    run: Run,
    source: Phases,
    /// The vector that each slide had in the iteration before.
    previous: Vec<Var>,
}

impl BlockStream for Across<'_, '_> {
    fn lir(&mut self) -> &mut Builder {
        &mut self.builder.lir
    }

    fn cell(&mut self, position: i32) -> Val {
        let view = self.source.view(self.builder, position);
        let value = self.builder.read_cell(view, Point::ZERO, Some(self.source.pointer));
        self.builder.lir.assume(value, self.builder.graph[self.run.source].range)
    }

    fn delayed(&mut self, value: Val, steps: i32) -> Val {
        let (lanes, lir) = (self.run.lanes as i32, &mut self.builder.lir);
        let variable = self.previous.pop().expect("each slide has a variable");
        let before = lir.get(variable);
        let before = lir.assume(before, lir.range(value));
        let slid = lir.shuffle([before, value], |lane| lane + i64::from(lanes - steps.min(lanes)));
        lir.set(variable, value);
        if steps > lanes { self.delayed(slid, steps - lanes) } else { slid }
    }
}

struct DownStage {
    run: Run,
    source: View,
    buffer: TileBuffer,
    delays: View,
    columns: Range<i32>,
}

impl DownStage {
    /// The first of the rows around this one that share a pointer. They do not straddle the seam of a ring.
    fn piece(&self, row: i32, group: i32) -> i32 {
        let circular = self.buffer.ring().filter(|lines| lines.is_circular);
        circular.map_or(0, |lines| row - (row - lines.lead).rem_euclid(group))
    }
}

struct Down<'b, 'a> {
    builder: &'b mut KernelBuilder<'a>,
    stage: &'b DownStage,
    group: i32,
    /// The pointer into each piece of the source.
    pieces: FxHashMap<i32, Val>,
    /// The row at which the step's first window ends.
    end: i32,
    /// The rows that have been loaded.
    cells: FxHashMap<i32, Val>,
    /// The values in each delay, with the next delay first.
    queues: VecDeque<VecDeque<Val>>,
}

impl BlockStream for Down<'_, '_> {
    fn lir(&mut self) -> &mut Builder {
        &mut self.builder.lir
    }

    fn cell(&mut self, position: i32) -> Val {
        let (DownStage { run, source, columns, .. }, row) = (self.stage, self.end + position);
        let stays_in_registers = 3 * run.window.length as u32 <= self.builder.costs.registers;
        if let Some(&value) = self.cells.get(&row).filter(|_| stays_in_registers) {
            return value;
        }
        let piece = self.stage.piece(row, self.group);
        let value = self.builder.read_cell(
            *source,
            Point::new(columns.start, row - piece),
            Some(self.pieces[&piece]),
        );
        let value = self.builder.lir.assume(value, self.builder.graph[run.source].range);
        self.cells.insert(row, value);
        value
    }

    fn delayed(&mut self, value: Val, _: i32) -> Val {
        let (queue, lir) = (&mut self.queues[0], &mut self.builder.lir);
        queue.push_back(value);
        let oldest = queue.pop_front().expect("a delay holds a value");
        self.queues.rotate_left(1);
        lir.assume(oldest, lir.range(value))
    }
}
