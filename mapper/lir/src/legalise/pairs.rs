//! 64-bit arithmetic on pairs of words. Where a word is constant, the builder folds away the unneeded steps.

use super::words::WordBuilder;
use crate::{Sign, Val, Word};

#[derive(Clone, Copy, Debug)]
pub(super) struct WordPair {
    pub low: Val,
    pub high: Val,
}

impl WordBuilder {
    pub fn constant_pair(&self, value: i64) -> WordPair {
        WordPair { low: self.int(value), high: self.int(value >> 32) }
    }

    pub fn unsigned_pair(&self, low: Val) -> WordPair {
        WordPair { low, high: self.int(0) }
    }

    pub fn add_pairs(&self, a: WordPair, b: WordPair) -> WordPair {
        let (low, carry) = (self.add(a.low, b.low), self.binary(Word::Carry, a.low, b.low));
        WordPair { low, high: self.add(self.add(a.high, b.high), self.word(carry)) }
    }

    pub fn sub_pairs(&self, a: WordPair, b: WordPair) -> WordPair {
        let (low, borrow) = (self.sub(a.low, b.low), self.binary(Word::Borrow, a.low, b.low));
        WordPair { low, high: self.sub(self.sub(a.high, b.high), self.word(borrow)) }
    }

    pub fn mul_pairs(&self, a: WordPair, b: WordPair) -> WordPair {
        let low = self.mul(a.low, b.low);
        let partial = self.add(self.mul_high(a.low, b.low), self.mul(a.low, b.high));
        WordPair { low, high: self.add(partial, self.mul(a.high, b.low)) }
    }

    /// The high 64 bits of the unsigned product.
    pub fn mul_high_pairs(&self, a: WordPair, b: WordPair) -> WordPair {
        // A product of two words has room for two more words without overflow.
        let product_plus = |x, y, addend| {
            let product = WordPair { low: self.mul(x, y), high: self.mul_high(x, y) };
            self.add_pairs(product, self.unsigned_pair(addend))
        };
        let first = product_plus(a.high, b.low, self.mul_high(a.low, b.low));
        let second = product_plus(a.low, b.high, first.low);
        self.add_pairs(product_plus(a.high, b.high, first.high), self.unsigned_pair(second.high))
    }

    pub fn select_pair(&self, flag: Val, a: WordPair, b: WordPair) -> WordPair {
        WordPair { low: self.select(flag, a.low, b.low), high: self.select(flag, a.high, b.high) }
    }

    pub fn negate_if(&self, flag: Val, a: WordPair) -> WordPair {
        self.select_pair(flag, self.sub_pairs(self.constant_pair(0), a), a)
    }

    pub fn equal_pairs(&self, a: WordPair, b: WordPair) -> Val {
        self.eq(self.or(self.xor(a.low, b.low), self.xor(a.high, b.high)), 0)
    }

    /// Unsigned `a < b`.
    pub fn below_pair(&self, a: WordPair, b: WordPair) -> Val {
        self.either(self.below(a.high, b.high), self.both(self.eq(a.high, b.high), self.below(a.low, b.low)))
    }

    /// `count` lies in `0..=most`, below 64. Each term whose own count is negative shifts to zero.
    pub fn shl_pair(&self, a: WordPair, count: Val, most: i64) -> WordPair {
        let low = self.shl(a.low, count);
        if let Some(count @ 32..) = self.constant(count) {
            return WordPair { low, high: self.shl(a.low, i64::from(count - 32)) };
        }
        let high = self.add(self.shr(a.low, self.sub(32, count)), self.shl(a.high, count));
        WordPair {
            low,
            high: if most <= 32 { high } else { self.or(high, self.shl(a.low, self.sub(count, 32))) },
        }
    }

    /// `count` lies in `0..=most`, below 64.
    pub fn shr_pair(&self, sign: Sign, a: WordPair, count: Val, most: i64) -> WordPair {
        let shift_high = |count| self.binary(Word::Shr(sign), a.high, count);
        let near = || self.add(self.shr(a.low, count), self.shl(a.high, self.sub(32, count)));
        let far = || shift_high(self.sub(count, 32));
        let low = match self.constant(count) {
            Some(32..) => far(),
            _ if most <= 32 => near(),
            _ => self.select(self.below(count, 32), near(), far()),
        };
        WordPair { low, high: shift_high(count) }
    }
}
