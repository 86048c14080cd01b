//! Floor division. Division by a constant becomes a multiplication by its reciprocal (Granlund and Montgomery). Long
//! division follows Knuth's algorithm D.
//!
//! ```text
//! x / 3  (x unsigned)    =>    high_word(x * 0xAAAAAAAB) >> 1
//! ```

use ir::Range;

use super::pairs::WordPair;
use super::words::WordBuilder;
use super::{Halves, Legaliser};
use crate::{Sign, Val, Word};

/// A quotient is the high half of the product with `factor`, shifted right by `shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Reciprocal {
    factor: u64,
    shift: u32,
}

impl Reciprocal {
    /// The reciprocal with the least shift that is exact for `0..=largest` in words of `width` bits. There is always
    /// one if `largest` is at most half their range. `divisor` is at least 2.
    fn unsigned(divisor: u64, largest: u64, width: u32) -> Option<Self> {
        (0..=(divisor - 1).ilog2()).find_map(|shift| {
            let scale = 1u128 << (width + shift);
            let factor = scale.div_ceil(divisor.into());
            let excess = factor * u128::from(divisor) - scale;
            (excess * u128::from(largest) < scale).then_some(Self { factor: factor as u64, shift })
        })
    }

    /// One that gives the floor of `a / divisor` from a signed product with `2a + 1`. That stands for
    /// `a + ½`, which is never a multiple, so the factor may err on either side.
    fn signed(divisor: u64, dividends: Range, width: u32) -> Option<Self> {
        let (min, max) = dividends.wide();
        let largest = (2 * min + 1).unsigned_abs().max((2 * max + 1).unsigned_abs());
        let (doubled, limit) = (2 * u128::from(divisor), 1u128 << (width - 1));
        (0..width).take_while(|_| largest < limit).find_map(|shift| {
            let scale = 1u128 << (width + shift);
            let factor = (scale + doubled / 2) / doubled;
            let is_exact = factor < limit && (factor * doubled).abs_diff(scale) * largest < scale;
            is_exact.then_some(Self { factor: factor as u64, shift })
        })
    }
}

impl Legaliser<'_> {
    /// A negative quotient is the complement of `(|a| - 1) / |b|`.
    pub(super) fn quotient(&self, a: Val, b: Val) -> Halves<Val> {
        let (words, dividends, divisors) = (&self.words, self.range(a), self.range(b));
        if let (..0, Some(divisor @ 2..)) = (dividends.min, divisors.single())
            && let Some(Reciprocal { factor, shift }) = Reciprocal::signed(divisor as u64, dividends, 32)
        {
            let odd = words.add(words.mul(self.low(a), 2), 1);
            let product = words.binary(Word::MulHigh(Sign::Signed), odd, factor as i64);
            return words.sar(product, i64::from(shift)).into();
        }
        let xor = |pair: WordPair, mask| WordPair {
            low: words.xor(pair.low, mask),
            high: words.xor(pair.high, mask),
        };
        let (mut dividend, mask) = if divisors.min > 0 {
            let mask = if dividends.min < 0 { words.sar(self.high(a), 31) } else { words.int(0) };
            (xor(self.pair(a), mask), mask)
        } else {
            let opposite = |x, y| words.both(self.is_negative(x), self.is_positive(y));
            let negative = words.either(opposite(a, b), opposite(b, a));
            let lowered = words.sub_pairs(self.magnitude(a), words.unsigned_pair(words.word(negative)));
            (lowered, words.sub(0, words.word(negative)))
        };
        let most_negative = dividends.min.min(0).unsigned_abs().saturating_sub((divisors.min >= 0).into());
        let largest = most_negative.max(dividends.max.max(0) as u64);
        // With a zero divisor the dividend may pass this bound, but then the quotient is 0 anyway.
        if largest >> 32 == 0 {
            dividend = words.unsigned_pair(words.within(dividend.low, Range::new(0, largest as i64)));
        }
        let quotient = match divisors.single() {
            Some(divisor) => words.divide_by_constant(dividend, largest, divisor.unsigned_abs()),
            None => words.divide_pairs(dividend, self.magnitude(b)),
        };
        xor(quotient, mask).into()
    }

    fn is_positive(&self, value: Val) -> Val {
        let (words, range) = (&self.words, self.range(value));
        match Sign::holding(range) {
            _ if range.min > 0 || range.max <= 0 => words.bool(range.min > 0),
            Some(Sign::Signed) => words.less(0, self.low(value)),
            Some(Sign::Unsigned) => words.ne(self.low(value), 0),
            None => {
                let is_zero = words.equal_pairs(self.pair(value), words.constant_pair(0));
                words.not(words.either(is_zero, self.is_negative(value)))
            }
        }
    }
}

impl WordBuilder {
    fn divide_by_constant(&self, a: WordPair, largest: u64, divisor: u64) -> WordPair {
        if divisor == 1 {
            return a;
        }
        if divisor == 0 || divisor > largest {
            return self.constant_pair(0);
        }
        if largest >> 32 != 0 {
            let Reciprocal { factor, shift } =
                Reciprocal::unsigned(divisor, largest, 64).expect("a magnitude is at most 2⁶³");
            let product = self.mul_high_pairs(a, self.constant_pair(factor as i64));
            return self.shr_pair(Sign::Unsigned, product, self.int(shift.into()), shift.into());
        }
        self.unsigned_pair(match Reciprocal::unsigned(divisor, largest, 32) {
            Some(Reciprocal { factor, shift }) => {
                self.shr(self.mul_high(a.low, factor as i64), i64::from(shift))
            }
            None => {
                // The factor has 33 bits. Its top one adds `a` to the product, halved so as not to overflow.
                let shift = (divisor - 1).ilog2();
                let factor = (1u128 << (33 + shift)).div_ceil(divisor.into());
                let product = self.mul_high(a.low, factor as i64);
                self.shr(self.add(self.shr(self.sub(a.low, product), 1), product), i64::from(shift))
            }
        })
    }

    /// Unsigned division without a loop, so that it can be scheduled with its surroundings. 0 if `b` is 0.
    fn divide_pairs(&self, a: WordPair, b: WordPair) -> WordPair {
        let is_long = self.ne(b.high, 0);
        let high = self.div(a.high, b.low);
        if self.constant(a.high) == Some(0) {
            return self.unsigned_pair(self.select(is_long, 0, self.div(a.low, b.low)));
        }
        let rest = WordPair { low: a.low, high: self.sub(a.high, self.mul(high, b.low)) };
        if self.constant(b.high) == Some(0) {
            return WordPair { low: self.divide_into_word(rest, b.low), high };
        }
        // A long divisor is cut to its top 32 bits, which makes the quotient at most 1 too large.
        let zeros = self.apply(Word::LeadingZeros, &[b.high]);
        let top = self.shl_pair(b, zeros, 32).high;
        let half = self.shr_pair(Sign::Unsigned, a, self.int(1), 1);
        let low = self.divide_into_word(self.select_pair(is_long, half, rest), top);
        let estimate = self.binary(Word::Max(Sign::Unsigned), self.shr(low, self.sub(31, zeros)), 1);
        let too_small = self.unsigned_pair(self.sub(estimate, 1));
        let remainder = self.sub_pairs(a, self.mul_pairs(too_small, b));
        let long = self.sub(estimate, self.word(self.below_pair(remainder, b)));
        self.select_pair(is_long, self.unsigned_pair(long), WordPair { low, high })
    }

    /// Long division in two digits of 16 bits, for a dividend whose high word is below the divisor.
    fn divide_into_word(&self, a: WordPair, divisor: Val) -> Val {
        let zeros = self.apply(Word::LeadingZeros, &[divisor]);
        let (a, divisor) = (self.shl_pair(a, zeros, 32), self.shl(divisor, zeros));
        let (leading, trailing) = (self.shr(divisor, 16), self.and(divisor, 0xFFFF));
        let append = |word, digit| self.add(self.shl(word, 16), digit);
        let next_digit = |remainder, brought_down| {
            // The divisor's top bit is set, so its leading digit gives a guess that is at most 2 too big.
            let guess = self.div(remainder, leading);
            let left = append(self.sub(remainder, self.mul(guess, leading)), brought_down);
            let owed = self.mul(guess, trailing);
            let twice_over = self.below(divisor, self.sub(owed, left));
            self.select(self.below(left, owed), self.sub(self.sub(guess, 1), self.word(twice_over)), guess)
        };
        let upper = self.shr(a.low, 16);
        let first = next_digit(a.high, upper);
        let remainder = self.sub(append(a.high, upper), self.mul(first, divisor));
        append(first, next_digit(remainder, self.and(a.low, 0xFFFF)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDTH: u32 = 8;

    #[test]
    fn unsigned_reciprocals_are_exact_for_every_8_bit_case() {
        for (divisor, largest) in (2..256).flat_map(|divisor| (0..256).map(move |largest| (divisor, largest)))
        {
            let Some(Reciprocal { factor, shift }) = Reciprocal::unsigned(divisor, largest, WIDTH) else {
                assert!(largest > 128, "none for {largest} / {divisor}");
                continue;
            };
            assert!(factor < 256);
            assert!(
                (0..=largest).all(|a| (a * factor) >> (WIDTH + shift) == a / divisor),
                "{largest} / {divisor}"
            );
        }
    }

    #[test]
    fn signed_reciprocals_are_exact_for_every_8_bit_case() {
        let mut found = 0;
        for (divisor, bound) in (2..256).flat_map(|divisor| (1..128).map(move |bound| (divisor, bound))) {
            let Some(Reciprocal { factor, shift }) =
                Reciprocal::signed(divisor as u64, Range::new(-bound, bound - 1), WIDTH)
            else {
                continue;
            };
            found += 1;
            let quotient = |a: i64| ((2 * a + 1) * factor as i64) >> (WIDTH + shift);
            assert!(factor < 128 && bound <= 64);
            assert!((-bound..bound).all(|a| quotient(a) == a.div_euclid(divisor)), "{bound} / {divisor}");
        }
        assert!(found > 10_000);
    }
}
