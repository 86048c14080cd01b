//! Runs a large template as loops over a padded image in memory. The code is short whatever the template's area.
//!
//! | The window keeps | Work for a pixel | Module |
//! |---|---|---|
//! | Its sum | The taps of two edges | `sum` |
//! | A histogram, for its median | The same, and a search | `histogram` |
//! | Nothing | All the taps, for several pixels at a time | `afresh` |
//!
//! Where lanes share a memory they are neighbouring columns, and slide down together. A lane with a memory of its own
//! slides across its block too, so that it fills only one window.

mod afresh;
mod histogram;
mod sum;

use std::rc::Rc;

use ir::{Axis, Filter, Kind, Literal, Range, Storage};
use lir::{Object, Role, Unit, Val, Var};
use plan::{Point, SlidingWindow, Summary};

use crate::graph::{Addressing, Counted, KernelBuilder, OFFSETS, Region, View, WORD_BYTES};
use crate::{CostModel, Work};

/// A template, and the tables in the scalar unit's memory that its loops read.
pub struct Slide {
    window: Rc<SlidingWindow>,
    /// The bytes between neighbouring cells of the padded image.
    strides: Point,
    /// The byte offset and the length of each run of taps.
    runs: Table,
    weights: Table,
    /// For a histogram, the byte offsets of the pixels that enter and leave at each move.
    exchanges: Option<histogram::Exchanges>,
}

/// Lets the sums at the bottom of one region go on at the top of the next.
#[derive(Clone, Copy)]
pub struct Carry {
    /// One row of cells, in the [`carried_storage`].
    pub row: View,
    pub is_first: Val,
}

/// Constant integers. If all are equal, they take no memory.
enum Table {
    Equal(i64),
    Listed(View, Range),
}

/// A view, and a byte offset into it that is known at run time.
#[derive(Clone, Copy)]
struct Cursor {
    view: View,
    at: Val,
}

/// Taps that lie side by side in a row.
#[derive(Clone, Copy)]
struct Run {
    start: Cursor,
    length: Val,
    first_tap: Val,
}

impl Slide {
    pub fn new(builder: &mut KernelBuilder, window: Rc<SlidingWindow>, strides: Point) -> Self {
        let low = window.reach().low();
        let runs = window
            .runs()
            .into_iter()
            .flat_map(|(start, length)| [bytes(strides, start - low), length.into()]);
        Self {
            runs: Table::new(builder, runs.collect()),
            weights: Table::new(builder, window.taps.iter().map(|tap| window.weight(tap)).collect()),
            exchanges: (window.summary == Summary::Histogram)
                .then(|| histogram::Exchanges::new(builder, &window, strides)),
            window,
            strides,
        }
    }

    /// The objects that hold its tables.
    pub fn tables(&self, builder: &KernelBuilder) -> Vec<Object> {
        let tables =
            [&self.runs, &self.weights].into_iter().chain(self.exchanges.as_ref().map(|it| &it.offsets));
        let object = |table: &Table| match *table {
            Table::Equal(_) => None,
            Table::Listed(view, _) => Some(builder.layout(view).object),
        };
        tables.filter_map(object).collect()
    }

    /// Fills a region of `to`, whose width is rounded up to whole vectors.
    pub fn run(
        &self,
        builder: &mut KernelBuilder,
        from: View,
        to: View,
        region: Region,
        carry: Option<Carry>,
    ) {
        debug_assert_eq!(builder.layout(from).strides, self.strides);
        let from = Cursor::on(builder, from, region.start + self.window.reach().low());
        let to = Cursor::on(builder, to, region.start);
        let carry = carry.map(|it| (Cursor::on(builder, it.row, region.start.with(Axis::Y, 0)), it.is_first));
        let outer_lanes = builder.lir.lanes();
        match self.window.summary {
            Summary::Sum => self.sums(builder, [from, to], region.extent, carry),
            Summary::Histogram => self.medians(builder, [from, to], region.extent),
            Summary::Nothing => self.afresh(builder, [from, to], region.extent),
        }
        builder.lir.set_lanes(outer_lanes);
    }

    /// Runs `body` for each run of taps in reading order, but for the first `skipped` taps.
    fn each_run(
        &self,
        builder: &mut KernelBuilder,
        from: Cursor,
        skipped: usize,
        body: impl FnOnce(&mut KernelBuilder, Run),
    ) {
        let (runs, taps) = (self.window.runs(), Range::new(0, self.window.taps.len() as i64));
        let first = &self.window.taps[skipped];
        let first = runs.partition_point(|run| run.0 < Point::new(first.dx, first.dy));
        let lengths = runs.iter().map(|run| Range::exactly(run.1.into())).reduce(Range::union);
        let [count, skipped] = [runs.len() - first, skipped].map(|count| builder.lir.int(count as i64));
        let done = scalar_variable(builder, skipped, taps);
        Counted::new(count).from(2 * first as i32, 2).each(builder, |builder, run| {
            let [start, length] = [0, 1].map(|field| self.runs.get(builder, run, field));
            let length = builder.lir.assume(length, lengths.expect("a template has a tap"));
            let (start, first_tap) = (from.moved(builder, start), builder.lir.get(done));
            body(builder, Run { start, length, first_tap });
            let next = builder.lir.add(first_tap, length);
            builder.lir.set(done, next);
        });
    }

    fn each_tap(
        &self,
        builder: &mut KernelBuilder,
        from: Cursor,
        body: impl FnOnce(&mut KernelBuilder, Cursor),
    ) {
        self.each_run(builder, from, 0, |builder, run| {
            run.each_tap(builder, |builder, tap, _| body(builder, tap))
        });
    }
}

impl Run {
    /// Runs `body` for each tap, with the cursor on its pixel and its number in the template.
    fn each_tap(self, builder: &mut KernelBuilder, body: impl FnOnce(&mut KernelBuilder, Cursor, Val)) {
        let (step, lir) = (builder.layout(self.start.view).strides.x, &mut builder.lir);
        lir.begin_repeat(self.length, false);
        let at = lir.induction(self.start.at, step, OFFSETS);
        let number = lir.induction(self.first_tap, 1, lir.range(self.first_tap));
        body(builder, Cursor { at, ..self.start }, number);
        builder.lir.end();
    }
}

/// The method, for `--explain`.
pub fn describe(window: &SlidingWindow) -> String {
    let edges = || window.edges(Point::along(Axis::Y, 1)).len();
    let how = match (window.summary, window.filter) {
        (Summary::Sum, _) => format!("a sum that slides, by the {} taps of its edges", edges()),
        (Summary::Histogram, _) => format!("Huang's sliding histogram, by the {} taps of its edges", edges()),
        (Summary::Nothing, Filter::Median) => "a loop over the taps for each bit of the result".to_string(),
        (Summary::Nothing, _) => "a loop over the taps".to_string(),
    };
    format!("{} template of {} taps: {how}", format!("{:?}", window.filter).to_lowercase(), window.taps.len())
}

/// The bytes of vector memory that the summaries take.
pub fn summary_bytes(costs: &CostModel, window: &SlidingWindow) -> u64 {
    window.counters()
        * u64::from(WORD_BYTES as u32 * costs.word_lanes() * histogram::side_by_side(costs, window))
}

/// How a [`Carry`] is stored, if the window has one.
pub fn carried_storage(window: &SlidingWindow) -> Option<Storage> {
    let storage = if window.results().storage().bytes() <= 4 { Storage::I32 } else { Storage::I64 };
    (window.summary == Summary::Sum).then_some(storage)
}

/// The most bytes that the tables take.
pub fn table_bytes(window: &SlidingWindow) -> u64 {
    let weights = window.taps.iter().map(|tap| Range::exactly(window.weight(tap))).reduce(Range::union);
    let weight_bytes = weights.filter(|it| it.single().is_none()).map_or(0, |it| it.storage().bytes());
    let edges = if window.summary == Summary::Histogram { 3 * window.edges(Point::ONE).len() } else { 0 };
    ((2 * window.runs().len() + edges) * WORD_BYTES as usize + window.taps.len() * weight_bytes as usize)
        as u64
}

/// Estimates the work of one lane of words, for a line of `length` cells.
pub fn work(window: &SlidingWindow, length: f64, carries: bool) -> Work {
    let (taps, edges) = (window.taps.len() as f64, window.edges(Point::along(Axis::Y, 1)).len() as f64);
    let narrow_tap = Work::memory(f64::from(window.storage().bytes()) / f64::from(WORD_BYTES));
    match (window.summary, window.filter) {
        (Summary::Sum, _) => narrow_tap * (if carries { 0.0 } else { 1.5 * taps } + edges * length),
        (Summary::Histogram, _) => {
            let levels = window.levels().count() as f64;
            let search = (Work::memory(1.0) + Work::arithmetic(1.0)) * (15.0 * levels);
            Work::memory(1.0 + 2.0 * levels) * (taps + edges * length) + search * length
        }
        (Summary::Nothing, Filter::Median) => narrow_tap * (2.0 * f64::from(window.bits()) * taps * length),
        (Summary::Nothing, _) => narrow_tap * (2.0 * taps * length),
    }
}

impl Table {
    fn new(builder: &mut KernelBuilder, entries: Vec<i64>) -> Self {
        let range =
            entries.iter().copied().map(Range::exactly).reduce(Range::union).expect("it has an entry");
        if let Some(only) = range.single() {
            return Self::Equal(only);
        }
        let storage: Storage = range.storage();
        let data = storage.encoded(&Vec::from_iter(entries.iter().copied().map(Literal::Int)));
        let object = builder.lir.object(Unit::Scalar, data.len() as u64, Role::Data(data));
        let layout = Addressing::dense(object, entries.len() as i32, storage.bytes() as i32);
        Self::Listed(builder.view_of(layout, storage), range)
    }

    /// The entry at `index + further`.
    fn get(&self, builder: &mut KernelBuilder, index: Val, further: i32) -> Val {
        match *self {
            Self::Equal(only) => builder.lir.int(only),
            Self::Listed(view, range) => {
                let at = builder.bytes_into(view, index);
                let place = builder.layout(view).place(Point::new(further, 0), Some(at));
                let entry = builder.lir.load(place, builder.views[view].storage);
                builder.lir.assume(entry, range)
            }
        }
    }
}

impl Cursor {
    fn on(builder: &mut KernelBuilder, view: View, cell: Point) -> Self {
        let at = builder.views[view].base.unwrap_or_else(|| builder.lir.int(0));
        Self { view, at }.shifted(builder, cell)
    }

    fn shifted(self, builder: &mut KernelBuilder, cells: Point) -> Self {
        let (layout, storage) = (builder.layout(self.view), builder.views[self.view].storage);
        Self {
            view: builder.view_of(Addressing { offset: layout.place(cells, None).offset, ..layout }, storage),
            ..self
        }
    }

    fn moved(self, builder: &mut KernelBuilder, bytes: Val) -> Self {
        let at = builder.lir.add(self.at, bytes);
        Self { at: builder.lir.assume(at, OFFSETS), ..self }
    }

    fn read(self, builder: &mut KernelBuilder, cell: Point) -> Val {
        builder.read_cell(self.view, cell, Some(self.at))
    }

    fn write(self, builder: &mut KernelBuilder, cell: Point, value: Val) {
        builder.write_cell(self.view, cell, Some(self.at), value, None);
    }
}

/// Runs `body` `count` times, and moves the cursors by `step` cells after each.
fn each_step<const N: usize>(
    builder: &mut KernelBuilder,
    cursors: [Cursor; N],
    (count, step): (i32, Point),
    body: impl FnOnce(&mut KernelBuilder, [Cursor; N]),
) {
    if count <= 1 {
        return if count == 1 {
            body(builder, cursors)
        };
    }
    let count = builder.lir.int(count.into());
    builder.lir.begin_repeat(count, false);
    let cursors = cursors.map(|Cursor { view, at }| {
        let step = bytes(builder.layout(view).strides, step) as i32;
        Cursor { view, at: builder.lir.induction(at, step, OFFSETS) }
    });
    body(builder, cursors);
    builder.lir.end();
}

/// Runs `body` for each column of vectors that are `lanes` wide.
fn each_column<const N: usize>(
    builder: &mut KernelBuilder,
    cursors: [Cursor; N],
    (width, lanes): (i32, u32),
    body: impl FnOnce(&mut KernelBuilder, [Cursor; N]),
) {
    let columns = (width as u32).div_ceil(lanes) as i32;
    each_step(builder, cursors, (columns, Point::new(lanes as i32, 0)), body);
}

fn bytes(strides: Point, cells: Point) -> i64 {
    Axis::BOTH.into_iter().map(|axis| i64::from(strides[axis]) * i64::from(cells[axis])).sum()
}

fn scalar_variable(builder: &mut KernelBuilder, first: Val, range: Range) -> Var {
    let variable = builder.lir.variable(Kind::Int, Unit::Scalar, range);
    builder.lir.set(variable, first);
    variable
}

fn vector_variable(builder: &mut KernelBuilder, first: Val, range: Range) -> Var {
    let variable = builder.lir.variable(builder.lir.kind(first), Unit::Vector, range);
    builder.lir.set(variable, first);
    variable
}

/// Sets the lanes to as many as a vector has of such values, and returns how many cells it then holds.
fn use_lanes(builder: &mut KernelBuilder, storage: Storage) -> u32 {
    let lanes = builder.costs.vector_bytes.map(|bytes| bytes / storage.bytes().min(WORD_BYTES as u32));
    builder.lir.set_lanes(lanes.unwrap_or(0));
    lanes.unwrap_or(1)
}
