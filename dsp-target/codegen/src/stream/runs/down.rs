//! A run down the columns. A block is some rows, and the loop goes across a *group* of blocks. The delays are rows of a
//! small buffer. Simple operations on the results are done in the same loop.

use std::collections::VecDeque;
use std::ops::Range;

use ir::{Axis, Storage};
use kernel::graph::{Action, Counted, Derived, Grid, KernelBuilder, Region, View};
use kernel::loops::blocked::BlockStream;
use kernel::loops::tiling;
use lir::{Builder, Val};
use plan::{PerAxis, Point, Span};
use rustc_hash::FxHashMap;

use super::{Run, base};
use crate::stream::buffers::{Content, TileBuffer};
use crate::stream::shape::divide_up;
use crate::stream::{Tile, TilePass};

/// The most registers of results in a group. More would only lengthen the code.
const MOST_RESULTS: u32 = 32;

struct DownStage {
    run: Run,
    source: View,
    buffer: TileBuffer,
    delays: View,
    columns: Range<i32>,
}

impl TilePass<'_, '_, '_> {
    pub(super) fn run_down(
        &mut self,
        tile: Tile,
        run: Run,
        source: View,
        store: Action,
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
        self.in_tiles(tile, Span::at(first_tile), |pass| {
            pass.groups(tile, &stage, start.y - run.primed_rows()..start.y, run.grain, None);
        });
        let is_short = self.builder.style.compact || run.blocks.block == 1;
        let most = if is_short { 0 } else { (MOST_RESULTS / run.registers) as i32 };
        let group = (run.grain..=most).step_by(run.grain as usize).filter(|rows| extent.y % rows == 0).last();
        self.groups(tile, &stage, start.y..start.y + extent.y, group.unwrap_or(run.grain), Some(store));
    }

    /// Goes across each `group` of some rows. Without a store, that only fills the delays.
    fn groups(&mut self, tile: Tile, stage: &DownStage, rows: Range<i32>, group: i32, store: Option<Action>) {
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
            let (grid, builder) = (pass.shape.grid(), &mut *pass.builder);
            starts.push((delays, base(builder, delays)));
            let top = builder.lir.add(passed, i64::from(rows.start));
            let others = store.map_or_else(Vec::new, |store| views_of(builder, run, store));
            starts.extend(others.iter().map(|&view| {
                let strides = builder.layout(view).strides;
                let down = builder.lir.mul(top, i64::from(strides.y));
                let start = builder.lir.add(base(builder, view), down);
                (view, builder.lir.add(start, i64::from(first * strides.x)))
            }));
            let corner = PerAxis::new(
                builder.lir.add(tile.corner.x, i64::from(first)),
                builder.lir.add(tile.corner.y, top),
            );
            let vectors = builder.lir.int(divide_up(stage.columns.len() as i32, run.lanes as i32).into());

            builder.lir.begin_repeat(vectors, true);
            let (anywhere, mut known) = (ir::Range::of(Storage::I32), FxHashMap::default());
            let advancing = |&(view, start): &(View, Val)| {
                let step = builder.layout(view).strides.x * run.lanes as i32;
                *known.entry((start, step)).or_insert_with(|| builder.lir.induction(start, step, anywhere))
            };
            let pointers: Vec<Val> = starts.iter().map(advancing).collect();
            let columns = builder.lir.range(corner.x);
            let left = builder.lir.induction(
                corner.x,
                run.lanes as i32,
                ir::Range::new(columns.min, columns.max + stage.columns.len() as i64),
            );
            let (in_delays, in_others) = (pointers[pieces.len()], pointers[pieces.len() + 1..].to_vec());
            let (pieces, steps) = (pieces.into_iter().zip(pointers).collect(), group / run.blocks.block);
            let ((cells, kept), delays) = (Default::default(), Delay::all(run));
            let mut line =
                Down { builder, stage, pieces, in_delays, group, end, step: 0, cells, kept, delays };
            for step in 0..steps {
                line.step = step;
                let results = run.blocks.step(&mut line);
                line.end += run.blocks.block;
                if let Some(store) = store {
                    let others = Vec::from_iter(others.iter().copied().zip(in_others.iter().copied()));
                    let place = Place {
                        corner: corner.with(Axis::X, left),
                        views: &others,
                        row: step * run.blocks.block,
                    };
                    store_results(line.builder, grid, stage, store, results, place);
                }
            }
            builder.lir.end();
        });
    }
}

/// Where a loop is: the position of its group, its pointer into each view, and a row of the group.
#[derive(Clone, Copy)]
struct Place<'p> {
    corner: PerAxis<Val>,
    views: &'p [(View, Val)],
    row: i32,
}

/// Does a store for the rows of one block, with the run's results in registers.
fn store_results(
    builder: &mut KernelBuilder,
    grid: Grid,
    stage: &DownStage,
    store: Action,
    results: Vec<Val>,
    place: Place,
) {
    let (scope, node, rows) = (builder.enter_scope(), stage.run.node, results.len() as i32);
    let (column, storage) =
        (Grid { extent: Point::new(1, rows), ..grid }, builder.views[stage.delays].storage);
    let view = builder.view_of_values(column, storage, results.into_iter().map(Some).collect());
    let load = builder.load(grid, view, builder.graph[node].range);
    builder.remember(node, Derived::Stored, load);
    let moved = |&(view, pointer): &(View, Val)| {
        let pointer = builder.lir.add(pointer, i64::from(place.row * builder.layout(view).strides.y));
        (view, builder.views[view].base.replace(pointer))
    };
    let bases: Vec<(View, Option<Val>)> = place.views.iter().map(moved).collect();
    let top = builder.lir.add(place.corner.y, i64::from(place.row));
    let outer_corner = builder.corner.replace(place.corner.with(Axis::Y, top));
    tiling::run_rows(builder, grid, rows, vec![store]);
    builder.corner = outer_corner;
    bases.into_iter().for_each(|(view, base)| builder.views[view].base = base);
    builder.leave_scope(scope);
}

/// The buffers that a store reads and writes, besides the run.
fn views_of(builder: &KernelBuilder, run: Run, store: Action) -> Vec<View> {
    let nodes = builder.cone(store.reads().iter().map(|read| read.node), |node| node != run.node);
    let views = nodes.into_iter().filter_map(|node| builder.graph[node].expr.view()).chain(store.view());
    let mut views: Vec<View> = views.filter(|&view| builder.views[view].varies(Axis::X)).collect();
    views.sort_unstable();
    views.dedup();
    views
}

impl DownStage {
    /// The first of the rows around this one that share a pointer. They do not straddle the seam of a ring.
    fn piece(&self, row: i32, group: i32) -> i32 {
        let circular = self.buffer.ring().filter(|lines| lines.is_circular);
        circular.map_or(0, |lines| row - (row - lines.lead).rem_euclid(group))
    }
}

/// A queue in some rows of the buffer, with its oldest value first.
struct Delay {
    rows: Range<i32>,
    /// The values that the steps of this group have put in.
    entered: Vec<Val>,
}

impl Delay {
    fn all(run: Run) -> VecDeque<Self> {
        let next = |end: &mut i32, steps: i32| {
            *end += steps;
            Some(Self { rows: *end - steps..*end, entered: Vec::new() })
        };
        run.blocks.delays().into_iter().scan(0, next).collect()
    }
}

struct Down<'b, 'a> {
    builder: &'b mut KernelBuilder<'a>,
    stage: &'b DownStage,
    /// The pointers into each piece of the source, and into the delays.
    pieces: FxHashMap<i32, Val>,
    in_delays: Val,
    group: i32,
    /// The step within the group, and the row at which its first window ends.
    step: i32,
    end: i32,
    /// The rows of the source and of the delays that have been loaded.
    cells: FxHashMap<i32, Val>,
    kept: FxHashMap<i32, Val>,
    /// The one that is asked for next comes first.
    delays: VecDeque<Delay>,
}

impl Down<'_, '_> {
    /// What a row of the delays held before this group.
    fn kept(&mut self, row: i32) -> Val {
        let cell = Point::new(self.stage.columns.start, row);
        *self
            .kept
            .entry(row)
            .or_insert_with(|| self.builder.read_cell(self.stage.delays, cell, Some(self.in_delays)))
    }

    fn keep(&mut self, row: i32, value: Val) {
        self.kept(row);
        let cell = Point::new(self.stage.columns.start, row);
        self.builder.write_cell(self.stage.delays, cell, Some(self.in_delays), value, None);
    }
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

    /// Each value is loaded and stored as late and as early as it can be, so a long delay takes no registers.
    fn delayed(&mut self, value: Val, length: i32) -> Val {
        let (step, steps) = (self.step, self.group / self.stage.run.blocks.block);
        let mut delay = self.delays.pop_front().expect("the run has this delay");
        delay.entered.push(value);
        let oldest = if step < length {
            self.kept(delay.rows.start + step)
        } else {
            delay.entered[(step - length) as usize]
        };
        for row in delay.rows.clone().skip((step + steps) as usize).step_by(steps as usize) {
            let moved = self.kept(row);
            self.keep(row - steps, moved);
        }
        if steps - step <= length {
            self.keep(delay.rows.end - (steps - step), value);
        }
        self.delays.push_back(delay);
        self.builder.lir.assume(oldest, self.builder.lir.range(value))
    }
}
