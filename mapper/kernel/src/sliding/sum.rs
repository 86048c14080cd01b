//! An integer sum that slides: it adds what enters the window and subtracts what leaves.

use std::collections::BTreeMap;

use ir::{Range, Storage};
use lir::{Val, Var};
use plan::Point;

use super::{Cursor, Slide, Table, each_column, each_step, use_lanes, vector_variable};
use crate::graph::{KernelBuilder, either};

impl Slide {
    /// Between two rows, a sum lacks the top row of the one window and the new edge of the next. So neither row
    /// reads outside its own window, and the sums can be carried to another region.
    pub(super) fn sums(
        &self,
        builder: &mut KernelBuilder,
        [from, to]: [Cursor; 2],
        extent: Point,
        carry: Option<(Cursor, Val)>,
    ) {
        let (lanes, range) =
            (use_lanes(builder, builder.views[from.view].storage), self.running_range(builder, from));
        let slid = if builder.costs.vector_bytes.is_some() { extent.x } else { 1 };
        let (down, low) = (Point::new(0, 1), self.window.reach().low());
        let (top, mut edge): (Vec<_>, Vec<_>) =
            self.window.edges(down).into_iter().partition(|it| it.0.y == low.y);
        edge.iter_mut().for_each(|(offset, _)| offset.y -= 1);
        let (kept, is_first) = carry.unwrap_or_else(|| (to, builder.lir.bool(true)));
        each_column(builder, [from, to, kept], (slid, lanes), |builder, [from, to, kept]| {
            let zero = builder.lir.int(0);
            let sum = vector_variable(builder, zero, range);
            either(builder, is_first, |builder, is_first| {
                let first = if is_first {
                    let above = from.shifted(builder, -down);
                    let fresh = self.fresh_sums(builder, above, top.len(), 1)[0];
                    builder.lir.get(fresh)
                } else {
                    kept.read(builder, Point::ZERO)
                };
                accumulate(builder, sum, first, range);
            });
            each_step(builder, [from, to], (extent.y, down), |builder, [from, to]| {
                let whole = self.add_taps(builder, from, sum, &edge);
                self.put(builder, to, Point::ZERO, whole);
                self.add_taps(builder, from, sum, &top);
            });
            if carry.is_some() {
                let last = builder.lir.get(sum);
                kept.write(builder, Point::ZERO, last);
            }
        });
        if slid < extent.x {
            let (right, edges) = (Point::new(1, 0), self.window.edges(Point::new(1, 0)));
            each_step(builder, [from, to], (extent.y, down), |builder, [from, to]| {
                let first = to.read(builder, Point::ZERO);
                let first = wrapped(builder, first, range);
                let sum = vector_variable(builder, first, range);
                each_step(builder, [from, to], (extent.x - 1, right), |builder, [from, to]| {
                    let next = self.add_taps(builder, from, sum, &edges);
                    self.put(builder, to, right, next);
                });
            });
        }
    }

    /// The sums of `rows` windows, one below the other, without their first `skipped` taps.
    pub(super) fn fresh_sums(
        &self,
        builder: &mut KernelBuilder,
        from: Cursor,
        skipped: usize,
        rows: i32,
    ) -> Vec<Var> {
        let (zero, range) = (builder.lir.int(0), self.running_range(builder, from));
        let sums: Vec<Var> = (0..rows).map(|_| vector_variable(builder, zero, range)).collect();
        self.each_run(builder, from, skipped, |builder, run| {
            let add_run = |builder: &mut KernelBuilder, sums: &[Var], range: Range, weights: &Table| {
                run.each_tap(builder, |builder, tap, number| {
                    let weight = weights.get(builder, number, 0);
                    for (&sum, row) in sums.iter().zip(0..) {
                        let pixel = tap.read(builder, Point::new(0, row));
                        let term = builder.lir.mul(pixel, weight);
                        accumulate(builder, sum, term, range);
                    }
                });
            };
            let longest = builder.lir.range(run.length).max as u64;
            let partial = builder.views[from.view].certain_range().sum_of(0, longest);
            match self.weights {
                // The sum of one run may fit narrower lanes than the whole.
                Table::Equal(weight) if builder.lir.lanes() > 0 && partial.bits() <= 16 => {
                    let parts: Vec<Var> =
                        sums.iter().map(|_| vector_variable(builder, zero, partial)).collect();
                    add_run(builder, &parts, partial, &Table::Equal(1));
                    for (&sum, part) in sums.iter().zip(parts) {
                        let part = builder.lir.get(part);
                        let term = builder.lir.mul(part, weight);
                        accumulate(builder, sum, term, range);
                    }
                }
                _ => add_run(builder, &sums, range, &self.weights),
            }
        });
        sums
    }

    /// Writes a result. Only here does a sum get the range of the pixels that are defined.
    pub(super) fn put(&self, builder: &mut KernelBuilder, to: Cursor, cell: Point, sum: Val) {
        let results = self.window.results();
        let sum =
            if builder.lir.range(sum).contains(results) { builder.lir.assume(sum, results) } else { sum };
        to.write(builder, cell, sum);
    }

    /// A sum may pass over undefined cells, which must cancel when they leave it. So it has room for whatever their
    /// storage can hold, or else it wraps round in a word.
    fn running_range(&self, builder: &KernelBuilder, from: Cursor) -> Range {
        let (any, word) =
            (self.window.sums_of(builder.views[from.view].certain_range()), Range::of(Storage::I32));
        if self.window.results().storage().bytes() <= 4 && !word.contains(any) { word } else { any }
    }

    /// Adds weighted pixels to a sum, and returns it. Those whose weights differ only in sign share one product.
    fn add_taps(&self, builder: &mut KernelBuilder, from: Cursor, sum: Var, taps: &[(Point, i64)]) -> Val {
        let (mut by_size, low) = (BTreeMap::<i64, [Vec<Point>; 2]>::new(), self.window.reach().low());
        for &(offset, weight) in taps {
            let is_negative = weight < 0 && weight != i64::MIN;
            by_size.entry(weight.wrapping_abs()).or_default()[usize::from(is_negative)].push(offset - low);
        }
        let mut change = builder.lir.int(0);
        for (&weight, [added, subtracted]) in &by_size {
            let mut total = builder.lir.int(0);
            for place in 0..added.len().max(subtracted.len()) {
                let [more, less] = [added, subtracted].map(|cells| match cells.get(place) {
                    Some(&cell) => from.read(builder, cell),
                    None => builder.lir.int(0),
                });
                let difference = builder.lir.sub(more, less);
                total = builder.lir.add(total, difference);
            }
            let term = builder.lir.mul(total, weight);
            change = builder.lir.add(change, term);
        }
        accumulate(builder, sum, change, self.running_range(builder, from))
    }
}

fn accumulate(builder: &mut KernelBuilder, sum: Var, term: Val, range: Range) -> Val {
    let before = builder.lir.get(sum);
    let after = builder.lir.add(before, term);
    let after = wrapped(builder, after, range);
    builder.lir.set(sum, after);
    after
}

fn wrapped(builder: &mut KernelBuilder, sum: Val, range: Range) -> Val {
    if range == Range::of(Storage::I32) { builder.lir.forget(sum) } else { builder.lir.assume(sum, range) }
}
