//! The first part of a histogram: each PE counts pixels in a table of its own.

use crate::fields::field;
use crate::reduce;
use codegen::mir::{Object, Role, Unit};
use ir::{Axis, Combine, Kind, Range, Storage};
use kernel::graph::{Grid, KernelBuilder, Node, View, WORD_BYTES};
use kernel::lower::Histogram;
use lir::{Builder, Place, Val};
use plan::Point;

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// The registers that are reserved, and so cannot hold pixels while the table is cleared.
const WORKING_REGISTERS: i32 = 8;

/// A table of counters in each PE.
#[derive(Clone, Copy)]
pub struct Counts {
    object: Object,
    combine: Combine,
    storage: Storage,
}

/// The byte offset of a pixel's counter in the table, and the amount to add to it.
type Vote = (Val, Val);

impl Counts {
    pub fn new(builder: &mut KernelBuilder, combine: Combine, storage: Storage, words: i32) -> Self {
        let bytes = words as u64 * u64::from(Self::word_of(storage).bytes());
        Self { object: builder.lir.object(Unit::Vector, bytes, Role::Scratch), combine, storage }
    }

    /// The unit in which counters of this storage are sent. Narrow ones go several to a word.
    fn word_of(storage: Storage) -> Storage {
        if storage.bytes() < WORD_BYTES as u32 { Storage::U32 } else { storage }
    }

    pub fn word_bytes(self) -> i32 {
        Self::word_of(self.storage).bytes() as i32
    }

    pub fn load_word(self, lir: &mut Builder, bytes: Val) -> Val {
        lir.load(self.place(bytes), Self::word_of(self.storage))
    }

    pub fn store_word(self, lir: &mut Builder, bytes: Val, word: Val) {
        lir.store(self.place(bytes), Self::word_of(self.storage), word, None);
    }

    fn place(self, bytes: Val) -> Place {
        Place { object: self.object, index: Some(bytes), offset: 0 }
    }

    /// Counts votes without waiting for loads. Each counter is loaded before the previous one is stored, and gets both
    /// amounts if the two are the same. If the table `is_clear`, the first two need no load.
    fn tally(
        self,
        lir: &mut Builder,
        votes: usize,
        is_clear: bool,
        mut next: impl FnMut(&mut Builder, usize) -> Vote,
    ) {
        let (elem, mut pending) = (self.combine.elem(Kind::Int), None::<(Vote, Val)>);
        for index in 0..votes {
            let (counter, amount) = next(lir, index);
            let old =
                if is_clear && index < 2 { lir.int(0) } else { lir.load(self.place(counter), self.storage) };
            let mut new = lir.elem(elem, &[old, amount]);
            if let Some(((earlier, earlier_amount), earlier_count)) = pending {
                lir.store(self.place(earlier), self.storage, earlier_count, None);
                let is_same = lir.eq(counter, earlier);
                let missed = lir.select(is_same, earlier_amount, 0);
                new = lir.elem(elem, &[new, missed]);
            }
            pending = Some(((counter, amount), new));
        }
        if let Some(((counter, _), count)) = pending {
            lir.store(self.place(counter), self.storage, count, None);
        }
    }
}

impl Geometry {
    /// Each pixel's bin, or `spare` for one that is left out.
    pub fn bins(&self, builder: &mut KernelBuilder, histogram: Histogram, spare: i32) -> Node {
        let (bin, last) = (histogram.source, i64::from(histogram.bins) - 1);
        if !builder.has_undefined_cells(self.pixels())
            && Range::new(0, last).contains(builder.graph[bin].range)
        {
            return bin;
        }
        let (from_first, to_last, inside) =
            (builder.le(0, bin), builder.le(bin, last), self.inside(builder, self.pixels()));
        let listed = builder.and(from_first, to_last);
        let counted = builder.and(listed, inside);
        let chosen = builder.select(counted, bin, i64::from(spare));
        builder.crop(chosen, Range::new(0, spare.into()))
    }

    /// Clears the first words of the table, and counts the block's pixels in it.
    pub fn count_block(
        &self,
        builder: &mut KernelBuilder,
        counts: Counts,
        words: i32,
        bins: Node,
        weight: Option<Node>,
    ) {
        let (grid, pixels) = (self.pixels(), self.block.area() as i32);
        let weights = weight.map(|weight| in_one_run(builder, grid, weight));
        let (bins, bytes) = (in_one_run(builder, grid, bins), reduce::run_of_bytes(builder, grid, bins));
        let (zero, one) = (builder.lir.int(0), builder.lir.int(1));
        // The votes of `count` pixels from `first + index` on. Bytes come in one load.
        let fetch = |builder: &mut KernelBuilder, first: i32, index: Val, count: i32| -> Vec<Vote> {
            let cell = |builder: &mut KernelBuilder, view: View, pixel: i32| {
                let index = builder.lir.mul(index, i64::from(builder.layout(view).strides.x));
                builder.read_cell(view, Point::new(first + pixel, 0), Some(index))
            };
            let storage = Range::new(0, (1 << (8 * count)) - 1).storage();
            let packed =
                bytes.map(|bytes| builder.lir.load(bytes.place(Point::new(first, 0), Some(index)), storage));
            let vote = |pixel: i32| {
                let bin = match packed {
                    Some(packed) => field(&mut builder.lir, packed, i64::from(8 * pixel), 8),
                    None => cell(builder, bins, pixel),
                };
                let counter = builder.lir.mul(bin, i64::from(counts.storage.bytes()));
                (counter, weights.map_or(one, |weights| cell(builder, weights, pixel)))
            };
            (0..count).map(vote).collect()
        };

        // Clearing leaves the ALU free to unpack the first words of pixels.
        let clear = Repetition::new(words, 1).step(counts.word_bytes());
        let has_time = bytes.is_some() && weights.is_none() && clear.is_unrolled(builder);
        let room =
            if has_time { (builder.costs.registers as i32 - WORKING_REGISTERS).min(words / 2) } else { 0 };
        let early: Vec<Vote> = (0..room.min(pixels) / WORD_BYTES)
            .flat_map(|word| fetch(builder, word * WORD_BYTES, zero, WORD_BYTES))
            .collect();
        clear.each(builder, |builder, word| counts.store_word(&mut builder.lir, word, zero));
        counts.tally(&mut builder.lir, early.len(), true, |_, index| early[index]);

        let count = |builder: &mut KernelBuilder, first: i32, index: Val, count: i32| {
            let votes = fetch(builder, first, index, count);
            counts.tally(&mut builder.lir, votes.len(), false, |_, index| votes[index]);
        };
        let first = early.len() as i32;
        Repetition::new((pixels - first) / 2, 10)
            .step(2)
            .in_order()
            .each(builder, |builder, pair| count(builder, first, pair, 2));
        if pixels % 2 == 1 {
            count(builder, pixels - 1, zero, 1);
        }
    }

    /// For blocks of one pixel: in the PE of column `c`, word `c` of the counts of its whole row.
    ///
    /// Pixels travel faster than sums, which wait for an addition at each PE. So the row's pixels stream round it and
    /// each PE counts every second one. It then reads two words, for itself and for the neighbour that counted the
    /// others, and only those need to be cleared.
    pub fn count_row(&self, builder: &mut KernelBuilder, counts: Counts, bins: Node) -> Val {
        let mut bin = builder.fold(self.pixels(), Combine::Max, bins);
        let (lir, link) = (&mut builder.lir, Link::ring(Axis::X));
        let (column, zero, one) = (self.index(lir, Axis::X), lir.int(0), lir.int(1));
        let own = lir.mul(column, i64::from(WORD_BYTES));
        let words = [Link { higher: false, ..link }.hop(lir, own, 1), own];
        words.iter().rev().for_each(|&word| counts.store_word(lir, word, zero));
        counts.tally(lir, self.array.x as usize / 2, true, |lir, index| {
            bin = link.hop(lir, bin, if index == 0 { 0 } else { 2 });
            (bin, one)
        });
        let [given, kept] = words.map(|word| counts.load_word(lir, word));
        let received = link.hop(lir, given, 1);
        let sum = lir.add(kept, received);
        lir.assume(sum, Range::of(Storage::U32))
    }
}

/// A view in memory that holds `node`, with no gaps between its rows.
pub fn in_one_run(builder: &mut KernelBuilder, grid: Grid, node: Node) -> View {
    let view = builder.in_memory(grid, node);
    let strides = builder.layout(view).strides;
    if strides.y == strides.x * grid.extent.x {
        return view;
    }
    let copy = builder.allocate_in_memory(grid, builder.views[view].storage, Default::default());
    builder.copy(grid, node, copy);
    builder.flush();
    copy
}
