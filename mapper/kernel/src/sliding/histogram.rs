//! Huang's median filter: each lane keeps a histogram of its window, and updates it as the window moves.
//!
//! Huang walks from the last median to the next, but lanes in lock step would all wait for the longest walk. So the
//! histogram has coarse and fine levels, as Perreault and Hébert's does, and the search reads one digit from each.

use ir::{Range, Storage};
use lir::{Object, Place, Role, Unit, Val};
use plan::{Point, SlidingWindow};

use super::{Cursor, Slide, Table, bytes, each_column, scalar_variable, use_lanes};
use crate::CostModel;
use crate::graph::{Counted, KernelBuilder, OFFSETS, WORD_BYTES, confine, when};

/// A counter holds its count times this, plus 1. The low digit of a sum of counters then says how many they were.
const UNIT: i64 = 16;
/// The counters may take this part of the vector memory.
const MEMORY_SHARE: u64 = 4;

const DOWN: Point = Point::new(0, 1);
const UP: Point = Point::new(0, -1);
const RIGHT: Point = Point::new(1, 0);

/// For each move, pairs of a pixel that enters the window and one that leaves it.
pub(super) struct Exchanges {
    pub offsets: Table,
    /// Where the pairs of `DOWN`, `UP` and `RIGHT` start, and how many they are.
    starts: [i64; 3],
    pairs: [i64; 3],
}

/// The counters of one vector of windows: a table for each level, with the bits that choose its bin.
struct Histogram {
    levels: Vec<(Object, u32)>,
    /// The cell of its first lane.
    cell: Point,
}

/// How many vectors of windows move together. An update waits for the one before it, but not for another vector's.
pub(super) fn side_by_side(costs: &CostModel, window: &SlidingWindow) -> u32 {
    let each = window.counters().max(1) * u64::from(WORD_BYTES as u32 * costs.word_lanes());
    let most = (costs.lanes() / costs.word_lanes()).into();
    1 << (costs.memory / MEMORY_SHARE / each).clamp(1, most).ilog2()
}

impl Exchanges {
    pub fn new(builder: &mut KernelBuilder, window: &SlidingWindow, strides: Point) -> Self {
        let moves = [DOWN, UP, RIGHT].map(|step| {
            let (entering, leaving): (Vec<_>, Vec<_>) =
                window.edges(step).into_iter().partition(|edge| edge.1 > 0);
            let pixels = entering.into_iter().zip(leaving).flat_map(|(enters, leaves)| [enters.0, leaves.0]);
            Vec::from_iter(pixels.map(|offset| bytes(strides, offset - window.reach().low())))
        });
        let [down, _, right] = moves.each_ref().map(|offsets| offsets.len() as i64);
        let offsets = Table::new(builder, moves.concat());
        Self { offsets, starts: [0, down, 2 * down], pairs: [down / 2, down / 2, right / 2] }
    }
}

impl Slide {
    pub(super) fn medians(&self, builder: &mut KernelBuilder, cursors: [Cursor; 2], extent: Point) {
        let (lanes, vectors) = (use_lanes(builder, Storage::U32), side_by_side(&builder.costs, &self.window));
        let histogram = |vector: u32| {
            let table = |bits: u32| {
                (
                    builder.lir.object(
                        Unit::Vector,
                        u64::from(lanes * WORD_BYTES as u32) << bits,
                        Role::Scratch,
                    ),
                    bits,
                )
            };
            Histogram {
                levels: self.window.levels().map(table).collect(),
                cell: Point::new((vector * lanes) as i32, 0),
            }
        };
        let histograms: Vec<Histogram> = (0..vectors).map(histogram).collect();
        let walked = if builder.costs.vector_bytes.is_some() { 1 } else { extent.x };
        each_column(builder, cursors, (extent.x + 1 - walked, lanes * vectors), |builder, [from, to]| {
            clear(builder, &histograms);
            self.each_tap(builder, from, |builder, tap| self.count(builder, &histograms, tap, UNIT));
            self.walk(builder, &histograms, [from, to], Point::new(walked, extent.y));
        });
    }

    /// Goes down the first column, up the second and so on, and writes the median of each cell.
    fn walk(
        &self,
        builder: &mut KernelBuilder,
        histograms: &[Histogram],
        cursors: [Cursor; 2],
        extent: Point,
    ) {
        let exchanges = self.exchanges.as_ref().expect("a histogram has exchanges");
        let positions = cursors.map(|cursor| scalar_variable(builder, cursor.at, OFFSETS));
        let (columns, rows) = (builder.lir.int(extent.x.into()), builder.lir.int(extent.y.into()));
        Counted::new(columns).each(builder, |builder, column| {
            let lir = &mut builder.lir;
            let (parity, has_next) = (lir.and(column, 1), lir.lt(column, i64::from(extent.x - 1)));
            let goes_up = lir.eq(parity, 1);
            Counted::new(rows).each(builder, |builder, row| {
                let [from, to] =
                    [0, 1].map(|it| Cursor { at: builder.lir.get(positions[it]), ..cursors[it] });
                let turns = builder.lir.eq(row, i64::from(extent.y - 1));
                let of_move = |builder: &mut KernelBuilder, [down, up, right]: [i64; 3]| {
                    let straight = builder.lir.select(goes_up, up, down);
                    if extent.x == 1 { straight } else { builder.lir.select(turns, right, straight) }
                };
                let [start, pairs] = [exchanges.starts, exchanges.pairs].map(|it| of_move(builder, it));
                let goes_straight = builder.lir.not(turns);
                let goes_on = builder.lir.or(goes_straight, has_next);
                for (cursor, position) in [from, to].into_iter().zip(positions) {
                    let strides = builder.layout(cursor.view).strides;
                    let step = of_move(builder, [DOWN, UP, RIGHT].map(|step| bytes(strides, step)));
                    let next = cursor.moved(builder, step);
                    builder.lir.set(position, next.at);
                }
                for histogram in histograms {
                    let median = self.search(builder, histogram);
                    to.write(builder, histogram.cell, median);
                }
                when(builder, goes_on, |builder| {
                    builder.lir.begin_repeat(pairs, false);
                    let pair = builder.lir.induction(
                        start,
                        2,
                        Range::new(0, exchanges.starts[2] + 2 * exchanges.pairs[2]),
                    );
                    for (field, change) in [(0, UNIT), (1, -UNIT)] {
                        let offset = exchanges.offsets.get(builder, pair, field);
                        let pixel = from.moved(builder, offset);
                        self.count(builder, histograms, pixel, change);
                    }
                    builder.lir.end();
                });
            });
        });
    }

    /// Adds `change` to the bins of a pixel.
    fn count(&self, builder: &mut KernelBuilder, histograms: &[Histogram], pixels: Cursor, change: i64) {
        let (bits, range) = (self.window.bits(), self.window.range);
        for histogram in histograms {
            let (pixel, lir) = (pixels.read(builder, histogram.cell), &mut builder.lir);
            let mut value = lir.sub(pixel, range.min);
            // An undefined cell must not reach outside the tables.
            if !Range::new(0, (1 << bits) - 1).contains(lir.range(value)) {
                value = confine(lir, value, (1 << bits) - 1);
            }
            for &(table, top_bits) in &histogram.levels {
                let bin = builder.lir.shr(value, i64::from(bits - top_bits));
                let (place, lir) = (counter(builder, table, bin), &mut builder.lir);
                let before = lir.load(place, Storage::I32);
                let after = lir.add(before, change);
                lir.store(place, Storage::I32, after, None);
            }
        }
    }

    /// Subtracts one counter after another from the wanted rank. The last difference that is not negative is the least
    /// as an unsigned number. It holds the digit, and the rank within that digit's bin.
    fn search(&self, builder: &mut KernelBuilder, histogram: &Histogram) -> Val {
        let counter_bytes = WORD_BYTES * builder.costs.word_lanes() as i32;
        let mut left = builder.lir.int(self.window.taps.len() as i64 / 2 * UNIT + UNIT - 1);
        let (mut found, mut found_bits) = (builder.lir.int(0), 0);
        for &(table, top_bits) in &histogram.levels {
            let (bins, all) =
                (1 << (top_bits - found_bits), Range::new(0, self.window.taps.len() as i64 * UNIT));
            let first = builder.lir.mul(found, i64::from(bins));
            let (place, lir) = (counter(builder, table, first), &mut builder.lir);
            let mut least = left;
            for bin in 0..bins - 1 {
                let count = lir.load(Place { offset: bin * counter_bytes, ..place }, Storage::I32);
                let difference = lir.sub(left, count);
                left = lir.forget(difference);
                let unsigned = lir.and(left, i64::from(u32::MAX));
                least = lir.min(least, unsigned);
            }
            let (least, flipped) = (lir.assume(least, all), lir.not(least));
            let digit = lir.and(flipped, i64::from(bins - 1));
            (left, found, found_bits) = (lir.or(least, UNIT - 1), lir.add(first, digit), top_bits);
        }
        let median = builder.lir.add(found, self.window.range.min);
        builder.lir.assume(median, self.window.range)
    }
}

/// Each lane's counter for its bin. Where lanes share a memory, each has a bank to itself.
fn counter(builder: &mut KernelBuilder, table: Object, bin: Val) -> Place {
    let (word, lanes, lir) = (i64::from(WORD_BYTES), i64::from(builder.costs.word_lanes()), &mut builder.lir);
    let row = lir.mul(bin, word * lanes);
    if lir.lanes() == 0 || lir.unit(row) == Unit::Scalar {
        return Place { object: table, index: Some(row), offset: 0 };
    }
    let own = lir.each_lane(|lane| lane * word);
    Place { object: table, index: Some(lir.add(row, own)), offset: 0 }
}

fn clear(builder: &mut KernelBuilder, histograms: &[Histogram]) {
    for (level, &(_, bits)) in histograms[0].levels.iter().enumerate() {
        let (bins, empty) = (builder.lir.int(1 << bits), builder.lir.int(1));
        Counted::new(bins).independent(true).each(builder, |builder, bin| {
            for histogram in histograms {
                let place = counter(builder, histogram.levels[level].0, bin);
                builder.lir.store(place, Storage::I32, empty, None);
            }
        });
    }
}
