//! Histograms. Each PE counts its own pixels. Sums then go round each row of the array, so that every column
//! ends with the row's total for one word of the table. Those go up the columns, and the controller reads them.
//!
//! Counts travel several to a word, in the narrowest fields that cannot overflow.

use crate::fields::{Fields, field, total_range};
use ir::{Axis, Combine, Elem, Range, Storage};
use kernel::graph::{KernelBuilder, Node, WORD_BYTES};
use kernel::lower::Histogram;
use lir::{Builder, Val};
use plan::{PerAxis, Point};

use crate::chain::Link;
use crate::counts::Counts;
use crate::geometry::Geometry;
use crate::repeat::Repetition;
use crate::ring::{RowTotals, STEPS_FOR_AN_ADDRESS};

impl Geometry {
    pub fn count_in_tables(&self, builder: &mut KernelBuilder, histogram: Histogram) {
        let Histogram { combine, weight, .. } = histogram;
        let (storage, range) = self.counter(builder, combine, weight);
        let own = Fields { combine, count: (WORD_BYTES / storage.bytes() as i32).max(1), range };
        let (row, words) = (own.sum_of(self.array.x), histogram.bins.div_ceil(own.count as u32) as i32);

        let streams = self.block == Point::ONE
            && (combine, weight) == (Combine::Sum, None)
            && self.array.x % 2 == 0
            && (i64::from(words)..=own.room()).contains(&self.array.x.into())
            && !builder.style.compact;
        let ring = if streams { self.array.x } else { self.ring_for(words) };
        let rounds = (words + ring - 1) / ring;
        let counts = Counts::new(builder, combine, storage, rounds * ring + STEPS_FOR_AN_ADDRESS);
        let bins = self.bins(builder, histogram, rounds * ring * own.count);
        if streams {
            let (sums, zero) = (self.count_row(builder, counts, bins), builder.lir.int(0));
            self.finish_words(builder, histogram, RowTotals::Together(sums), row, (zero, words));
            return builder
                .note("each row's pixels stream round it, and each column counts one word of bins");
        }
        self.count_block(builder, counts, rounds * ring, bins, weight);
        // The last round goes first, since each overwrites the start of the next.
        Repetition::new(rounds, 12 * ring + 3 * self.array.y).step(ring).in_order().each(
            builder,
            |builder, done| {
                let first = builder.lir.sub(i64::from((rounds - 1) * ring), done);
                let sums = self.round_the_rows(builder, counts, own, (first, ring));
                self.finish_words(builder, histogram, sums, row, (first, ring.min(words)));
            },
        );
        builder.note(format!("private counts, {} to a word, then sums round rings of {ring} PEs", own.count));
    }

    /// The narrowest counter for one PE, such that a row's total fits in one twice as wide, and its range. Only sums
    /// can share a word.
    pub fn counter(
        &self,
        builder: &KernelBuilder,
        combine: Combine,
        weight: Option<Node>,
    ) -> (Storage, Range) {
        let amount = weight.map_or(Range::exactly(1), |weight| builder.graph[weight].range);
        let range = total_range(combine, amount, self.block.area());
        let row = range.sum_of(0, self.array.x as u64);
        let narrow = [(Storage::U8, Storage::U16), (Storage::U16, Storage::U32)];
        let fitting = narrow
            .into_iter()
            .filter(|_| combine == Combine::Sum)
            .find(|&(own, wider)| Range::of(own).contains(range) && Range::of(wider).contains(row));
        let wide = [Storage::I32, Storage::U32].into_iter().find(|&own| Range::of(own).contains(range));
        (fitting.map(|(own, _)| own).or(wide).unwrap_or(Storage::I64), range)
    }

    /// Sums `count` words from `first` on over the rows, and moves their bins to the controller.
    fn finish_words(
        &self,
        builder: &mut KernelBuilder,
        histogram: Histogram,
        sums: RowTotals,
        fields: Fields,
        (first, count): (Val, i32),
    ) {
        let totals = self.up_the_columns(builder, sums, fields);
        let stride = i64::from(builder.layout(histogram.table).strides.x);
        Repetition::new(count, 3 * fields.count).each(builder, |builder, column| {
            for (&(total, row), index) in totals.iter().zip(0..) {
                let lir = &mut builder.lir;
                let (word, row) = (lir.add(first, column), lir.int(row.into()));
                let start = lir.mul(word, i64::from(fields.count));
                let exists = lir.lt(start, i64::from(histogram.bins) - i64::from(index));
                let (total, bytes) =
                    (self.read(lir, total, PerAxis::new(column, row)), lir.mul(start, stride));
                builder.write_cell(histogram.table, Point::new(index, 0), Some(bytes), total, Some(exists));
            }
        });
    }

    /// For each bin of a word, its total and a row that holds it. If different rows can work on different bins, one
    /// register carries them all.
    fn up_the_columns(
        &self,
        builder: &mut KernelBuilder,
        sums: RowTotals,
        fields: Fields,
    ) -> Vec<(Val, i32)> {
        let (bins, wider) = (0..fields.count, Fields { count: fields.count / 2, ..fields });
        if self.array.y % fields.count != 0 || matches!(sums, RowTotals::Split(_)) && wider.room() < 2 {
            let total = |bin: i32| {
                let (word, fields, index) = match sums {
                    RowTotals::Together(word) => (word, fields, bin),
                    RowTotals::Split(words) => (words[bin as usize % 2], wider, bin / 2),
                };
                let index = builder.lir.int(index.into());
                (self.field_total(builder, word, fields, index, 1), 0)
            };
            return bins.map(total).collect();
        }
        let lir = &mut builder.lir;
        let row = self.index(lir, Axis::Y);
        let bin = lir.rem(row, i64::from(fields.count));
        let total = match sums {
            RowTotals::Together(word) => self.field_total(builder, word, fields, bin, 1),
            RowTotals::Split([even, odd]) => {
                let (parity, index, pair) = (lir.rem(row, 2), lir.div(bin, 2), wider.sum_of(2));
                let is_odd = lir.eq(parity, 1);
                let (given, kept) = (lir.select(is_odd, even, odd), lir.select(is_odd, odd, even));
                let received = Link::ring(Axis::Y).hop(lir, given, 1);
                let word = pair.add(lir, kept, received);
                self.field_total(builder, word, pair, index, 2)
            }
        };
        bins.map(|bin| (total, bin)).collect()
    }

    /// The sum of one field of `word` over every `stride`th row.
    fn field_total(
        &self,
        builder: &mut KernelBuilder,
        word: Val,
        fields: Fields,
        index: Val,
        stride: i32,
    ) -> Val {
        /// Shift, mask and add.
        const OPERATIONS_TO_TAKE_A_FIELD: i32 = 3;
        let (link, rows) = (Link::ring(Axis::Y), self.array.y / stride);
        if fields.count == 1 {
            let word = builder.lir.assume(word, fields.range);
            return link.chain(rows - 1).every(stride).combine(builder, fields.combine, word);
        }
        // Whole words are added first, so that extracting the field does not delay the hops.
        let wanted = (OPERATIONS_TO_TAKE_A_FIELD + stride - 1) / stride;
        let group = fields.room().min(wanted.min(rows).into()) as i32;
        let lir = &mut builder.lir;
        let (mut sums, mut moving) = (vec![word], word);
        for size in 1..group as usize {
            moving = link.hop(lir, moving, stride);
            sums.push(fields.add(lir, sums[size - 1], moving));
        }
        let shift = lir.mul(index, i64::from(fields.bits()));
        let take = |lir: &mut Builder, word: Val| field(lir, word, shift, fields.bits());
        let nearest = (rows - 1) % group + 1;
        let mut total = take(lir, sums[nearest as usize - 1]);
        if nearest < rows {
            let next = link.hop(lir, sums[group as usize - 1], nearest * stride);
            let taken = take(lir, next);
            let start = lir.add(total, taken);
            let groups = link.chain((rows - nearest) / group - 1).every(group * stride);
            total = groups.fold(builder, Elem::Add, [start, next], fields.word_range(), take);
        }
        builder.lir.assume(total, fields.sum_of(rows).range)
    }
}
