//! Histograms. Each PE counts its own pixels. Then the counts go once round each row of the array, so that
//! every column ends with the row's total for a few bins, and the columns add theirs.

use backend::lir::Val;
use backend::lower::Histogram;
use backend::mir::Unit;
use backend::nest::{Grid, Nest, Nests, PerAxis, Plane, Point, Region, Sink, WORD_BYTES};
use ir::{Axis, Combine, Kind, Range};

use crate::geometry::Geometry;
use crate::reduce::Chain;

/// How many bins travel together. Their hops and additions hide one another's latency.
const BINS_IN_FLIGHT: i32 = 4;
const OFFSETS: Range = Range::new(0, i32::MAX as i64);

impl Geometry {
    pub fn histogram(&self, nests: &mut Nests, histogram: Histogram) {
        let bins = histogram.bins as i32;
        let share = (bins + self.array.x - 1) / self.array.x;
        let in_flight = share.min(BINS_IN_FLIGHT);
        let rounds = (share + in_flight - 1) / in_flight;
        let padded = rounds * in_flight * self.array.x;
        let (counts, range) = self.count_block(nests, histogram, padded);
        let storage = nests.planes[histogram.table].storage;
        let table =
            if padded == bins { histogram.table } else { nests.plane(Grid::table(padded as usize), storage) };

        let (count, zero) = (nests.lir.int(rounds.into()), nests.lir.int(0));
        nests.lir.begin_repeat(count, true);
        let [from, to] = [counts, table].map(|plane| {
            let step = nests.layout(plane).strides.x * in_flight * self.array.x;
            nests.lir.induction(zero, step, OFFSETS)
        });
        let totals = self.scatter_along_rows(nests, counts, from, in_flight, range);
        let down = Chain {
            combine: Combine::Sum,
            axis: Axis::Y,
            higher: true,
            hops: self.used(Axis::Y) - 1,
            edge: None,
        };
        let totals: Vec<Val> = totals.into_iter().map(|total| down.run(nests, total, total)).collect();
        self.read_top_row(nests, &totals, table, to);
        nests.lir.end();

        if table != histogram.table {
            let grid = Grid::table(bins as usize);
            let kept = nests.load(grid, table, Range::FULL);
            nests.overwrite(grid, &[Sink::store(histogram.table, kept)]);
        }
        nests.note(format!("private counts, then a ring that leaves each column {share} of the {bins} bins"));
    }

    /// Each PE's own table of `length` counts, and their range. One more entry takes what is left out.
    fn count_block(&self, nests: &mut Nests, histogram: Histogram, length: i32) -> (Plane, Range) {
        let (grid, amount) = (self.pixels(), histogram.weight.unwrap_or_else(|| nests.term(1)));
        let range = nests.graph[amount].range.sum_of(0, self.block.area() as u64);
        let bytes = range.storage().bytes() as i32;
        let entries = Grid::pixels(Point::new((length + WORD_BYTES) / WORD_BYTES * WORD_BYTES, 1));
        let counts = nests.plane_in_memory(entries, range.storage(), Default::default());
        let cleared = nests.as_words(counts).unwrap_or(counts);
        let zero = nests.term(0);
        let domain = Region::of(Point::new(entries.extent.x * bytes / bytes.max(WORD_BYTES), 1));
        nests.flush();
        nests.run(Nest { grid: entries, domain, sinks: vec![Sink::store(cleared, zero)] });

        let (mut bin, last) = (histogram.source, i64::from(histogram.bins) - 1);
        if nests.has_junk() || !Range::new(0, last).contains(nests.graph[bin].range) {
            let (from_first, to_last, inside) =
                (nests.le(0, bin), nests.le(bin, last), self.inside(nests, grid));
            let listed = nests.and(from_first, to_last);
            let counted = nests.and(listed, inside);
            let chosen = nests.select(counted, bin, i64::from(length));
            bin = nests.crop(chosen, Range::new(0, length.into()));
        }
        let bytes = nests.mul(bin, i64::from(bytes));
        nests.run_with_batch(grid, Sink::Tally { table: counts, bytes, amount });
        (counts, range)
    }

    /// In step `t` the PE in column `c` adds its counts of share `c + 1 + t` to what its eastern neighbour had
    /// for that share. So it ends with its own share, summed over the whole row.
    fn scatter_along_rows(
        &self,
        nests: &mut Nests,
        counts: Plane,
        start: Val,
        share: i32,
        range: Range,
    ) -> Vec<Val> {
        let (step, lir) = (i64::from(nests.layout(counts).strides.x * share), &mut nests.lir);
        let columns = i64::from(self.array.x);
        let sums: Vec<_> = (0..share)
            .map(|_| lir.variable(Kind::Int, Unit::Vector, range.sum_of(0, columns as u64)))
            .collect();
        let (pointer, zero) = (lir.variable(Kind::Int, Unit::Vector, OFFSETS), lir.int(0));
        sums.iter().for_each(|&sum| lir.set(sum, zero));
        let column = self.index(lir, Axis::X);
        let own = lir.mul(column, step);
        let own = lir.add(own, start);
        lir.set(pointer, own);
        let count = lir.int(columns);
        lir.begin_repeat(count, true);
        let previous = lir.get(pointer);
        let at = lir.neighbour(previous, Axis::X, true, None);
        lir.set(pointer, at);
        for (&sum, bin) in sums.iter().zip(0..) {
            let count = nests.read_cell(counts, Point::new(bin, 0), Some(at));
            let lir = &mut nests.lir;
            let (count, sent) = (lir.assume(count, range), lir.get(sum));
            let arrived = lir.neighbour(sent, Axis::X, true, None);
            let total = lir.add(arrived, count);
            lir.set(sum, total);
        }
        nests.lir.end();
        sums.into_iter().map(|sum| nests.lir.get(sum)).collect()
    }

    fn read_top_row(&self, nests: &mut Nests, totals: &[Val], table: Plane, start: Val) {
        let (step, lir) = (nests.layout(table).strides.x * totals.len() as i32, &mut nests.lir);
        let (count, zero) = (lir.int(self.array.x.into()), lir.int(0));
        lir.begin_repeat(count, true);
        let column = lir.induction(zero, 1, Range::new(0, (self.array.x - 1).into()));
        let at = lir.induction(start, step, OFFSETS);
        for (&total, bin) in totals.iter().zip(0..) {
            let total = self.read(&mut nests.lir, total, PerAxis::new(column, zero));
            nests.write_cell(table, Point::new(bin, 0), Some(at), total, None);
        }
        nests.lir.end();
    }
}
