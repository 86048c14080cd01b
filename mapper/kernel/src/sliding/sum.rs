//! An integer sum that slides: it adds what enters the window and subtracts what leaves.

use std::collections::BTreeMap;

use ir::{Axis, Range, Storage};
use lir::{Val, Var};
use plan::Point;

use super::{Cursor, Slide, Table, each_column, each_step, use_lanes, vector_variable};
use crate::graph::KernelBuilder;

impl Slide {
    pub(super) fn sums(&self, builder: &mut KernelBuilder, cursors: [Cursor; 2], extent: Point) {
        let lanes = use_lanes(builder, builder.views[cursors[0].view].storage);
        let slid = if builder.costs.vector_bytes.is_some() { extent.x } else { 1 };
        each_column(builder, cursors, (slid, lanes), |builder, [from, to]| {
            let sum = self.fresh_sums(builder, from, 1)[0];
            let first = builder.lir.get(sum);
            self.put(builder, to, Point::ZERO, first);
            self.slide_sum(builder, [from, to], sum, Axis::Y, extent.y);
        });
        if slid < extent.x {
            each_step(builder, cursors, (extent.y, Point::new(0, 1)), |builder, [from, to]| {
                let (first, range) = (to.read(builder, Point::ZERO), self.running_range(builder, from));
                let first = wrapped(builder, first, range);
                let sum = vector_variable(builder, first, range);
                self.slide_sum(builder, [from, to], sum, Axis::X, extent.x);
            });
        }
    }

    /// The sums of `rows` windows, one below the other.
    pub(super) fn fresh_sums(&self, builder: &mut KernelBuilder, from: Cursor, rows: i32) -> Vec<Var> {
        let (zero, range) = (builder.lir.int(0), self.running_range(builder, from));
        let sums: Vec<Var> = (0..rows).map(|_| vector_variable(builder, zero, range)).collect();
        self.each_run(builder, from, |builder, run| {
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

    /// Takes a sum from the first cell of a line to each of the others.
    fn slide_sum(
        &self,
        builder: &mut KernelBuilder,
        cursors: [Cursor; 2],
        sum: Var,
        axis: Axis,
        length: i32,
    ) {
        let (step, low) = (Point::along(axis, 1), self.window.reach().low());
        // Taps whose weights differ only in sign share one product.
        let mut by_size = BTreeMap::<i64, [Vec<Point>; 2]>::new();
        for (offset, weight) in self.window.edges(step) {
            let is_negative = weight < 0 && weight != i64::MIN;
            by_size.entry(weight.wrapping_abs()).or_default()[usize::from(is_negative)].push(offset - low);
        }
        each_step(builder, cursors, (length - 1, step), |builder, [from, to]| {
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
            let next = accumulate(builder, sum, change, self.running_range(builder, from));
            self.put(builder, to, step, next);
        });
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
