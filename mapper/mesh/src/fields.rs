//! Counts packed as bit fields of one word, so that one hop moves them all and one addition adds them.

use ir::{Combine, Kind, Range, Storage};
use kernel::graph::WORD_BYTES;
use lir::{Arg, Builder, Val};

/// Sums side by side in a word, or one sum or maximum in as many bits as it needs.
#[derive(Clone, Copy)]
pub struct Fields {
    pub combine: Combine,
    pub count: i32,
    /// The range of each sum.
    pub range: Range,
}

impl Fields {
    pub fn bits(self) -> i32 {
        8 * WORD_BYTES / self.count
    }

    /// How many such words can be added before a field may overflow.
    pub fn room(self) -> i64 {
        if self.count == 1 { i64::MAX } else { ((1 << self.bits()) - 1) / self.range.max.max(1) }
    }

    /// The bits of fields 0, 2 and so on.
    pub fn even_bits(self) -> i64 {
        (0..self.count).step_by(2).map(|index| ((1 << self.bits()) - 1) << (index * self.bits())).sum()
    }

    pub fn sum_of(self, words: i32) -> Self {
        Self { range: total_range(self.combine, self.range, words.into()), ..self }
    }

    pub fn word_range(self) -> Range {
        if self.count == 1 { self.range } else { Range::of(Storage::U32) }
    }

    pub fn add(self, lir: &mut Builder, a: Val, b: Val) -> Val {
        let sum = lir.elem(self.combine.elem(Kind::Int), &[a, b]);
        lir.assume(sum, self.word_range())
    }
}

/// Extracts `bits` bits of a word, from `shift` up.
pub fn field(lir: &mut Builder, word: Val, shift: impl Into<Arg>, bits: i32) -> Val {
    let shifted = lir.shr(word, shift);
    lir.and(shifted, (1i64 << bits) - 1)
}

/// The range of up to `count` terms, and 0, when they are combined.
pub fn total_range(combine: Combine, terms: Range, count: i64) -> Range {
    terms.sum_of(0, if combine == Combine::Sum { count as u64 } else { 1 })
}
