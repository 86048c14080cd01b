//! Templates that keep nothing from one pixel to the next. Several rows share each turn of the loop over the taps.

use ir::{Combine, Filter, Range};
use lir::{Val, Var};
use plan::Point;

use super::{Cursor, Slide, bytes, each_column, use_lanes, vector_variable};
use crate::graph::{Counted, KernelBuilder, WORD_BYTES};

/// Enough to hide the loop's own work and the latency of a product.
const MOST_ROWS: u32 = 8;

impl Slide {
    pub(super) fn afresh(&self, builder: &mut KernelBuilder, cursors: [Cursor; 2], extent: Point) {
        let lanes = use_lanes(builder, builder.views[cursors[0].view].storage);
        // A third of the registers hold results, and the rest the pixels on their way.
        let result_bytes = lanes * self.window.results().storage().bytes();
        let registers = result_bytes.div_ceil(builder.costs.vector_bytes.unwrap_or(WORD_BYTES as u32));
        let held = if self.window.filter == Filter::Median { 2 * registers } else { registers };
        let groups = (extent.y as u32).div_ceil((builder.costs.registers / 3 / held).clamp(1, MOST_ROWS));
        let (rows, groups) = ((extent.y as u32).div_ceil(groups) as i32, builder.lir.int(groups.into()));
        each_column(builder, cursors, (extent.x, lanes), |builder, cursors| {
            Counted::new(groups).from(0, rows).each(builder, |builder, top| {
                // The last group may overlap the one before.
                let top = builder.lir.min(top, i64::from(extent.y - rows));
                let [from, to] = cursors.map(|cursor| {
                    let row_bytes = bytes(builder.layout(cursor.view).strides, Point::new(0, 1));
                    let down = builder.lir.mul(top, row_bytes);
                    cursor.moved(builder, down)
                });
                let results = match self.window.filter {
                    Filter::Linear => self.fresh_sums(builder, from, 0, rows),
                    Filter::Min => self.fresh_extremes(builder, from, rows, Combine::Min),
                    Filter::Max => self.fresh_extremes(builder, from, rows, Combine::Max),
                    Filter::Median => self.fresh_medians(builder, from, rows),
                };
                for (result, row) in results.into_iter().zip(0..) {
                    let result = builder.lir.get(result);
                    self.put(builder, to, Point::new(0, row), result);
                }
            });
        });
    }

    fn pixel(&self, builder: &mut KernelBuilder, tap: Cursor, row: i32) -> Val {
        let pixel = tap.read(builder, Point::new(0, row));
        builder.lir.assume(pixel, self.window.range)
    }

    fn fresh_extremes(
        &self,
        builder: &mut KernelBuilder,
        from: Cursor,
        rows: i32,
        combine: Combine,
    ) -> Vec<Var> {
        let (kind, range) = (self.window.kind, self.window.range);
        let worst = builder.lir.constant(combine.identity(kind, range));
        let bests: Vec<Var> = (0..rows).map(|_| vector_variable(builder, worst, range)).collect();
        self.each_tap(builder, from, |builder, tap| {
            for (&best, row) in bests.iter().zip(0..) {
                let operands = [builder.lir.get(best), self.pixel(builder, tap, row)];
                let better = builder.lir.elem(combine.elem(kind), &operands);
                builder.lir.set(best, better);
            }
        });
        bests
    }

    /// The median is the greatest number that has at most half of the values below it: found bit by bit.
    fn fresh_medians(&self, builder: &mut KernelBuilder, from: Cursor, rows: i32) -> Vec<Var> {
        let (range, bits, taps) = (self.window.range, self.window.bits(), self.window.taps.len() as i64);
        let lir = &mut builder.lir;
        let (least, zero, one, rounds) = (lir.int(range.min), lir.int(0), lir.int(1), lir.int(bits.into()));
        let medians: Vec<Var> = (0..rows).map(|_| vector_variable(builder, least, range)).collect();
        Counted::new(rounds).from(bits as i32 - 1, -1).each(builder, |builder, bit| {
            let step = builder.lir.shl(one, bit);
            // A candidate stops at the greatest value, which passes the test only if it is the median.
            let candidate = |builder: &mut KernelBuilder, median: Var| {
                let (median, lir) = (builder.lir.get(median), &mut builder.lir);
                let highest = lir.sub(range.max, step);
                let (has_room, higher) = (lir.le(median, highest), lir.add(median, step));
                let candidate = lir.select(has_room, higher, range.max);
                lir.assume(candidate, range)
            };
            let candidates: Vec<Val> = medians.iter().map(|&median| candidate(builder, median)).collect();
            let counts: Vec<Var> =
                (0..rows).map(|_| vector_variable(builder, zero, Range::new(0, taps))).collect();
            self.each_tap(builder, from, |builder, tap| {
                for ((&count, &candidate), row) in counts.iter().zip(&candidates).zip(0..) {
                    let (pixel, lir) = (self.pixel(builder, tap, row), &mut builder.lir);
                    let (is_below, below) = (lir.lt(pixel, candidate), lir.get(count));
                    let more = lir.add(below, 1);
                    let more = lir.assume(more, Range::new(0, taps));
                    let below = lir.select(is_below, more, below);
                    lir.set(count, below);
                }
            });
            for ((&median, candidate), count) in medians.iter().zip(candidates).zip(counts) {
                let (below, before) = (builder.lir.get(count), builder.lir.get(median));
                let fits = builder.lir.le(below, taps / 2);
                let after = builder.lir.select(fits, candidate, before);
                builder.lir.set(median, after);
            }
        });
        medians
    }
}
