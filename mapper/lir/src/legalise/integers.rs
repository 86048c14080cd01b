//! M's integer arithmetic, in as few words as the ranges allow.

use ir::{Elem, Range};

use super::pairs::WordPair;
use super::{Halves, Legaliser};
use crate::{Sign, Val, Word};

impl Legaliser<'_> {
    /// `b` is `a` again for an operation with one operand.
    pub(super) fn arithmetic(&self, value: Val, elem: Elem, a: Val, b: Val) -> Halves<Val> {
        if let Some(word) = self.idiom(value, elem, a, b) {
            return word.into();
        }
        let (words, wide) = (&self.words, self.needs_high(value));
        let word_by_word = |word| self.each_word(value, |half| words.binary(word, half(a), half(b)));
        match elem {
            Elem::Add if wide => words.add_pairs(self.pair(a), self.pair(b)).into(),
            Elem::Sub if wide => words.sub_pairs(self.pair(a), self.pair(b)).into(),
            Elem::Mul if wide => self.wide_product(a, b).into(),
            Elem::Add => word_by_word(Word::Add),
            Elem::Sub => word_by_word(Word::Sub),
            Elem::Mul => word_by_word(Word::Mul),
            Elem::And => match self.source.integer(b) {
                Some(mask) if self.demand.mask_is_needless(value, a, mask) => {
                    self.each_word(value, |half| half(a))
                }
                _ => word_by_word(Word::And),
            },
            // A sum can become a multiply-add.
            Elem::Or if self.demand.are_disjoint(a, b) => word_by_word(Word::Add),
            Elem::Or => word_by_word(Word::Or),
            Elem::Xor => word_by_word(Word::Xor),
            Elem::Shl if wide => self.wide_shl(a, b).into(),
            Elem::Shl => words.shl(self.low(a), self.low(b)).into(),
            Elem::Shr => self.shr(value, a, b),
            Elem::Min | Elem::Max => self.extreme(value, elem, a, b),
            Elem::Abs => self.magnitude(a).into(),
            Elem::Div => self.quotient(a, b),
            _ => unreachable!("the builder spells {elem} with other operations"),
        }
    }

    /// `|value|`, unsigned.
    pub(super) fn magnitude(&self, value: Val) -> WordPair {
        let (words, range) = (&self.words, self.range(value));
        if range.min >= 0 {
            return self.pair(value);
        }
        if Sign::holding(range).is_some() {
            return words.unsigned_pair(words.apply(Word::Abs, &[self.low(value)]));
        }
        let magnitude = words.negate_if(self.is_negative(value), self.pair(value));
        let largest = range.min.unsigned_abs().max(range.max.unsigned_abs());
        if largest >> 32 == 0 { words.unsigned_pair(magnitude.low) } else { magnitude }
    }

    fn extreme(&self, value: Val, elem: Elem, a: Val, b: Val) -> Halves<Val> {
        if let Some(sign) = self.common_sign(a, b) {
            let word = if elem == Elem::Min { Word::Min(sign) } else { Word::Max(sign) };
            return self.words.binary(word, self.low(a), self.low(b)).into();
        }
        let less = self.wide_less(a, b);
        let (if_less, otherwise) = if elem == Elem::Min { (a, b) } else { (b, a) };
        self.each_word(value, |half| self.words.select(less, half(if_less), half(otherwise)))
    }

    fn wide_product(&self, a: Val, b: Val) -> WordPair {
        let (words, x, y) = (&self.words, self.low(a), self.low(b));
        match self.common_sign(a, b) {
            Some(sign) => WordPair { low: words.mul(x, y), high: words.binary(Word::MulHigh(sign), x, y) },
            None => words.mul_pairs(self.pair(a), self.pair(b)),
        }
    }

    /// A shift count in `0..=63`, and its greatest value. The builder has clamped it to a non-negative i32.
    fn shift_count(&self, count: Val) -> (Val, i64) {
        let (range, allowed) = (self.range(count), Range::new(0, 63));
        (self.clamp(self.low(count), Sign::Signed, range, allowed), range.max.min(63))
    }

    fn wide_shl(&self, a: Val, count: Val) -> WordPair {
        let (words, range) = (&self.words, self.range(a));
        let (count, most) = self.shift_count(count);
        if Sign::holding(range).is_some() && most <= 32 {
            let high = words.binary(Word::Shr(Sign::extending(range)), self.low(a), words.sub(32, count));
            return WordPair { low: words.shl(self.low(a), count), high };
        }
        words.shl_pair(self.pair(a), count, most)
    }

    fn shr(&self, value: Val, a: Val, count: Val) -> Halves<Val> {
        let (words, range) = (&self.words, self.range(a));
        let sign = Sign::extending(range);
        if Sign::holding(range).is_some() || i64::from(self.demand.bits(value)) + self.range(count).max <= 32
        {
            return words.binary(Word::Shr(sign), self.low(a), self.low(count)).into();
        }
        let (count, most) = self.shift_count(count);
        words.shr_pair(sign, self.pair(a), count, most).into()
    }
}
