//! Recognises expressions that fit in one word although an intermediate value may not.
//!
//! They are matched before that value is split, while its range is still known.

use ir::{Elem, Pass, Range};

use super::Legaliser;
use super::pairs::WordPair;
use crate::{Sign, Val, Word};

impl Legaliser<'_> {
    pub(super) fn idiom(&self, value: Val, elem: Elem, a: Val, b: Val) -> Option<Val> {
        if !self.passes.enabled(Pass::Select) {
            return None;
        }
        match elem {
            Elem::Abs => self.absolute_difference(a),
            Elem::Shr => self.scaled(a, self.source.integer(b)?),
            Elem::Min | Elem::Max => {
                self.source.literal(b)?;
                let bounded = |elem| self.source.with_constant(elem, a);
                let inner = bounded(Elem::Min).or_else(|| bounded(Elem::Max)).map_or(a, |(inner, _)| inner);
                let clamped = self.range(value);
                self.saturating_sum(inner, clamped).or_else(|| self.saturated_pair(inner, clamped))
            }
            _ => None,
        }
    }

    fn absolute_difference(&self, difference: Val) -> Option<Val> {
        let (a, b) = self.source.operands_of(Elem::Sub, difference)?;
        let word = Word::AbsDiff(self.common_sign(a, b)?);
        (self.is_available)(word).then(|| self.words.binary(word, self.low(a), self.low(b)))
    }

    /// `x * factor >> count` as the high half of one product, where the factor is a fixed-point fraction.
    fn scaled(&self, product: Val, count: i64) -> Option<Val> {
        let (x, factor) = self.source.with_constant(Elem::Mul, product)?;
        let factor = factor.checked_mul((1..=32).contains(&count).then(|| 1 << (32 - count))?)?;
        let sign = Sign::holding(self.range(x).union(Range::exactly(factor)))?;
        Some(self.words.binary(Word::MulHigh(sign), self.low(x), factor))
    }

    /// A sum or a difference that leaves the range of a word, and is clamped back into it.
    fn saturating_sum(&self, sum: Val, clamped: Range) -> Option<Val> {
        let (mut is_sum, (a, b)) = match self.source.operands_of(Elem::Add, sum) {
            Some(operands) => (true, operands),
            None => (false, self.source.operands_of(Elem::Sub, sum)?),
        };
        let (exact, mut right) = (self.range(sum), self.range(b));
        if is_sum && matches!(right.single(), Some(..0)) {
            (is_sum, right) = (false, Elem::Neg.range(&[right]));
        }
        let operands = self.range(a).union(right).union(clamped);
        let sign = Sign::BOTH
            .into_iter()
            .find(|sign| sign.range().contains(operands) && !sign.range().contains(exact))?;
        let word = if is_sum { Word::SaturatingAdd(sign) } else { Word::SaturatingSub(sign) };
        let saturated = exact.intersect(sign.range());
        let saves_work = Sign::holding(exact).is_none() || clamped.min == saturated.min;
        if !saves_work || !(self.is_available)(word) {
            return None;
        }
        let right = right.single().map_or_else(|| self.low(b), |constant| self.words.int(constant));
        Some(self.clamp(self.words.binary(word, self.low(a), right), sign, saturated, clamped))
    }

    /// A pair fits a word if its high word only extends the low one. Otherwise its sign picks a limit.
    fn saturated_pair(&self, value: Val, clamped: Range) -> Option<Val> {
        let (words, range, sign) = (&self.words, self.range(value), Sign::extending(clamped));
        if Sign::holding(range).is_some() || !sign.range().contains(clamped) {
            return None;
        }
        let WordPair { low, high } = self.pair(value);
        let extension = if sign == Sign::Signed { words.sar(low, 31) } else { words.int(0) };
        let negative = if range.min < 0 { words.sar(high, 31) } else { words.int(0) };
        let word = words.select(words.eq(high, extension), low, words.xor(negative, sign.range().max));
        Some(self.clamp(word, sign, range.intersect(sign.range()), clamped))
    }

    /// Clamps a word whose range is `from` to the range `to`.
    pub(super) fn clamp(&self, mut word: Val, sign: Sign, from: Range, to: Range) -> Val {
        if from.min < to.min {
            word = self.words.binary(Word::Max(sign), word, to.min);
        }
        if from.max > to.max {
            word = self.words.binary(Word::Min(sign), word, to.max);
        }
        word
    }
}
