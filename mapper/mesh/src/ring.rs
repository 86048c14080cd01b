//! The second part of a histogram: partial sums travel round each row of the array, and add one word of every table.

use ir::{Axis, Kind};
use kernel::graph::KernelBuilder;
use lir::{Arg, Builder, Val};

use crate::chain::Link;
use crate::counts::Counts;
use crate::fields::Fields;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// The most steps in a segment, which is always unrolled.
const LONGEST_SEGMENT: i32 = 32;
/// This many steps share an address. A table needs as many spare words at its end.
pub const STEPS_FOR_AN_ADDRESS: i32 = 4;

/// The totals of one word of the table over a row of the array.
#[derive(Clone, Copy)]
pub enum RowTotals {
    Together(Val),
    /// The even bins and the odd ones, in fields that are twice as wide.
    Split([Val; 2]),
}

impl Geometry {
    /// The shortest ring that divides a row and has a PE for each word, or else the whole row.
    pub fn ring_for(&self, words: i32) -> i32 {
        (words..self.array.x).find(|ring| self.array.x % ring == 0).unwrap_or(self.array.x)
    }

    /// In step `t` the PE in column `c` adds word `c + 1 + t` of the ring to what its eastern neighbour had for that
    /// word. So it ends with word `c`.
    ///
    /// The ring is cut into segments. Each is summed in the table's own packing, and then joins the totals, which have
    /// come the same way without waiting for additions.
    pub fn round_the_rows(
        &self,
        builder: &mut KernelBuilder,
        counts: Counts,
        own: Fields,
        (first, ring): (Val, i32),
    ) -> RowTotals {
        let (link, is_split) = (Link::ring(Axis::X), own.room() < self.array.x.into());
        // These lengths balance the links against the ALU, and against the latency of hop and addition.
        let best = if is_split { own.room().min(2) as i32 } else { (ring / 2).clamp(1, LONGEST_SEGMENT) };
        let length = (1..=best).rev().find(|length| ring % length == 0).unwrap_or(1);
        let length = if builder.style.compact { 1 } else { length };

        let segments = Repetition::new(ring / length, 6 * length).step(length);
        let (column, zero) = (self.index(&mut builder.lir, Axis::X), builder.lir.int(0));
        let mut words = Words { counts, first, length: ring, column, addresses: Vec::new() };
        if segments.is_unrolled(builder) {
            // Addresses come over the links, which are idle while pixels are counted.
            let start = words.own_address(&mut builder.lir, 0);
            let next = |&address: &Val| Some(link.hop(&mut builder.lir, address, 1));
            words.addresses = std::iter::successors(Some(start), next).take(ring as usize).collect();
        }

        // A split word travels as two: its even fields, and all but its lowest field.
        let row = own.sum_of(self.array.x);
        let (start, range) = (vec![zero; 1 + usize::from(is_split)], row.word_range());
        let totals = segments.fold(builder, start, range, |builder, step, totals| {
            let lir = &mut builder.lir;
            let sum = (0..length).fold(zero, |sum, further| {
                let step = lir.add(step, i64::from(further));
                let word = words.load(lir, step);
                let (word, arrived) = (lir.assume(word, own.word_range()), link.hop(lir, sum, 1));
                row.add(lir, arrived, word)
            });
            let parts = if is_split {
                vec![lir.and(sum, own.even_bits()), lir.shr(sum, i64::from(own.bits()))]
            } else {
                vec![sum]
            };
            for (total, part) in totals.iter_mut().zip(parts) {
                let arrived = link.hop(lir, *total, length);
                *total = row.add(lir, arrived, part);
            }
        });
        let rings = link.chain(self.array.x / ring - 1).every(ring);
        let elem = own.combine.elem(Kind::Int);
        let mut over_row = |total: Val| rings.fold(builder, elem, [total; 2], range, |_, total| total);
        let [even, upper] = match totals[..] {
            [even, upper] => [even, upper].map(over_row),
            _ => return RowTotals::Together(over_row(totals[0])),
        };
        let lir = &mut builder.lir;
        let higher_even = lir.shr(even, i64::from(2 * own.bits()));
        let excess = lir.mul(higher_even, -1 << own.bits());
        RowTotals::Split([even, row.add(lir, upper, excess)])
    }
}

/// Some words of the table. Each PE reads them in turn, starting after the word with its column's number.
struct Words {
    counts: Counts,
    first: Val,
    length: i32,
    column: Val,
    /// The address for each step, if the steps are unrolled.
    addresses: Vec<Val>,
}

impl Words {
    /// Steps must come in order. Later ones share addresses, and so read past the ring's end, where a copy of its
    /// first words is put. The first steps do not wait for that.
    fn load(&self, lir: &mut Builder, step: Val) -> Val {
        let Some(step) =
            lir.function().integer(step).filter(|_| !self.addresses.is_empty()).map(|step| step as i32)
        else {
            let address = self.own_address(lir, step);
            return self.counts.load_word(lir, address);
        };
        if step == STEPS_FOR_AN_ADDRESS {
            for word in 0..i64::from(STEPS_FOR_AN_ADDRESS) - 1 {
                let [from, to] = [word, word + i64::from(self.length)].map(|word| self.address(lir, word));
                let copied = self.counts.load_word(lir, from);
                self.counts.store_word(lir, to, copied);
            }
        }
        let further = if step < STEPS_FOR_AN_ADDRESS { 0 } else { step % STEPS_FOR_AN_ADDRESS };
        let address =
            lir.add(self.addresses[(step - further) as usize], i64::from(further * self.counts.word_bytes()));
        self.counts.load_word(lir, address)
    }

    fn own_address(&self, lir: &mut Builder, step: impl Into<Arg>) -> Val {
        let ahead = lir.add(step, 1);
        let ahead = lir.add(self.column, ahead);
        let word = lir.rem(ahead, i64::from(self.length));
        self.address(lir, word)
    }

    fn address(&self, lir: &mut Builder, word: impl Into<Arg>) -> Val {
        let word = lir.add(word, self.first);
        lir.mul(word, i64::from(self.counts.word_bytes()))
    }
}
