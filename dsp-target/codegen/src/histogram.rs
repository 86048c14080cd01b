//! Histograms. Each lane counts in a private table, which lies in one bank, so that no accesses conflict. Several sets
//! of tables are used in turn, because a count must be stored before it can be loaded again.

use codegen::mir::{Role, Unit};
use ir::{Kind, Range, Storage};
use kernel::graph::{Addressing, Counted, KernelBuilder, Node, View, confine};
use kernel::lower::Histogram;
use lir::{Arg, Val};
use plan::Point;

use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork, copies};
use crate::walk::{Order, for_each_column};

/// The most sets of tables: enough to hide a load's latency.
const MOST_SETS: u64 = 8;
/// The tables take at most `1 / MEMORY_SHARE` of the vector memory.
const MEMORY_SHARE: u64 = 3;

struct Counters {
    sets: Vec<View>,
    /// The bins of one pass. One extra bin takes the pixels that are left out.
    bins: i64,
    lanes: i64,
    bytes: i64,
    range: Range,
}

impl Dsp {
    pub fn count(self, builder: &mut KernelBuilder, histogram: Histogram) {
        let Histogram { source, weight, bins, table, .. } = histogram;
        let range = weight
            .map_or(Range::exactly(1), |weight| builder.graph[weight].range)
            .sum_of(0, self.size.area() as u64);
        let resident = builder.resident_bytes;
        let counters = Counters::new(builder, bins.into(), range, self.size.x);
        let passes = u64::from(bins).div_ceil(counters.bins as u64) as i64;
        let storage = builder.views[table].storage;
        let object =
            copies::resident_object(builder, (passes * counters.bins) as u64 * u64::from(storage.bytes()));
        let totals = builder.view_of(Addressing::dense(object, 0, storage.bytes() as i32), storage);
        builder.note(format!(
            "{} sets of tables, with one for each lane, in {passes} passes",
            counters.sets.len()
        ));

        let mut sources: Vec<Node> = std::iter::once(source).chain(weight).collect();
        let scope = (passes > 1).then(|| {
            sources.iter_mut().for_each(|node| *node = builder.store(self.grid(), *node));
            builder.flush();
            builder.lir.keep(object);
            builder.enter_scope()
        });
        let count = builder.lir.int(passes);
        Counted::new(count).each(builder, |builder, pass| {
            let first = builder.lir.mul(pass, counters.bins);
            counters.clear(builder);
            let mut body = |builder: &mut KernelBuilder, strip: &Strip| {
                counters.count(builder, strip, first, self.size.x)
            };
            let cycles_per_pixel = 2.0 / counters.lanes as f64;
            let work = StripWork {
                sources: &sources,
                targets: &[],
                backward: false,
                by_columns: false,
                cycles_per_pixel,
                body: &mut body,
            };
            self.for_each_strip(builder, self.grid(), work);
            counters.merge(builder, totals, first);
        });
        scope.into_iter().for_each(|scope| builder.leave_scope(scope));
        let table = builder.layout(table).object;
        let between =
            builder.lir.object(Unit::External, builder.lir.function().objects[table].bytes, Role::Scratch);
        copies::copy_objects(builder, [[object, between], [between, table]]);
        builder.resident_bytes = resident;
    }
}

impl Counters {
    fn new(builder: &mut KernelBuilder, bins: u64, range: Range, width: i32) -> Self {
        let storage = if range.storage().bytes() > 4 {
            Storage::I64
        } else if range.min < 0 {
            Storage::I32
        } else {
            Storage::U32
        };
        let (lanes, bytes) = (u64::from(builder.costs.word_lanes()), u64::from(storage.bytes()));
        let entries = builder.costs.memory / MEMORY_SHARE / (lanes * bytes);
        let bins = bins.next_multiple_of(lanes).min((entries / lanes).max(1) * lanes);
        let sets = (entries / (bins + 1)).min(MOST_SETS).min((width as u64).div_ceil(lanes)).max(1);
        let set = |_| {
            let object = copies::resident_object(builder, (bins + 1) * lanes * bytes);
            builder.view_of(Addressing::dense(object, lanes as i32, bytes as i32), storage)
        };
        Self {
            sets: (0..sets).map(set).collect(),
            bins: bins as i64,
            lanes: lanes as i64,
            bytes: bytes as i64,
            range,
        }
    }

    fn clear(&self, builder: &mut KernelBuilder) {
        builder.lir.set_lanes(self.lanes as u32);
        let (count, zero) = (builder.lir.int(self.bins), builder.lir.int(0));
        Counted::new(count).independent(true).each(builder, |builder, bin| {
            let at = builder.lir.mul(bin, self.lanes * self.bytes);
            self.sets.iter().for_each(|&set| builder.write_cell(set, Point::ZERO, Some(at), zero, None));
        });
        builder.lir.set_lanes(0);
    }

    /// Counts the pixels of a strip that fall in the bins from `first` on.
    fn count(&self, builder: &mut KernelBuilder, strip: &Strip, first: Val, width: i32) {
        let (source, weights) = (strip.sources[0], strip.sources.get(1).copied());
        builder.lir.set_lanes(self.lanes as u32);
        for_each_column(builder, width, self.sets.len() as i32, false, |builder, column| {
            let views = [source, weights.unwrap_or(source)];
            column.for_each_row(
                builder,
                strip,
                views,
                Order::Dependent,
                |builder, [at_source, at_weights]| {
                    for (vector, &set) in column.vectors.iter().zip(&self.sets) {
                        let bin = builder.read_cell(source, vector.cell, at_source);
                        let amount =
                            weights.map(|weights| builder.read_cell(weights, vector.cell, at_weights));
                        let at = Some(self.counter(builder, bin, first, vector.inside));
                        let count = builder.read_cell(set, Point::ZERO, at);
                        let count = builder.lir.add(count, amount.map_or(Arg::Int(1), Arg::Val));
                        builder.write_cell(set, Point::ZERO, at, count, None);
                    }
                },
            );
        });
        builder.lir.set_lanes(0);
    }

    /// Where each lane's counter for its bin lies.
    fn counter(&self, builder: &mut KernelBuilder, bin: Val, first: Val, inside: Option<Val>) -> Val {
        let lir = &mut builder.lir;
        let mut bin = bin;
        if lir.range(bin).bits() > 31 {
            bin = lir.max(bin, -1);
            bin = lir.min(bin, i64::from(i32::MAX));
        }
        bin = lir.sub(bin, first);
        if !Range::new(0, self.bins).contains(lir.range(bin)) {
            bin = confine(lir, bin, self.bins);
        }
        let bin = inside.map_or(bin, |inside| lir.select(inside, bin, self.bins));
        let (row, own) = (lir.mul(bin, self.lanes * self.bytes), lir.each_lane(|lane| lane * self.bytes));
        lir.add(row, own)
    }

    /// Adds up the tables. Each lane takes a bin, and starts at a different table to avoid bank conflicts.
    fn merge(&self, builder: &mut KernelBuilder, totals: View, first: Val) {
        builder.lir.set_lanes(self.lanes as u32);
        let (groups, tables) = (builder.lir.int(self.bins / self.lanes), builder.lir.int(self.lanes));
        Counted::new(groups).each(builder, |builder, group| {
            let lir = &mut builder.lir;
            let (lowest, lane, zero) = (lir.mul(group, self.lanes), lir.each_lane(|lane| lane), lir.int(0));
            let bin = lir.add(lane, lowest);
            let row = lir.mul(bin, self.lanes * self.bytes);
            let total = lir.variable(Kind::Int, Unit::Vector, self.range);
            lir.set(total, zero);
            Counted::new(tables).independent(true).each(builder, |builder, turn| {
                let lir = &mut builder.lir;
                let table = lir.add(lane, turn);
                let table = lir.rem(table, self.lanes);
                let own = lir.mul(table, self.bytes);
                let (at, so_far) = (lir.add(row, own), lir.get(total));
                let sum = self.sets.iter().fold(zero, |sum, &set| {
                    let count = builder.read_cell(set, Point::ZERO, Some(at));
                    builder.lir.add(sum, count)
                });
                let sum = builder.lir.add(so_far, sum);
                builder.lir.set(total, sum);
            });
            let (bin, total) = (builder.lir.add(first, lowest), builder.lir.get(total));
            let at = builder.lir.mul(bin, i64::from(builder.layout(totals).strides.x));
            builder.write_cell(totals, Point::ZERO, Some(at), total, None);
        });
        builder.lir.set_lanes(0);
    }
}
