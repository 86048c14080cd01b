//! Conversions between integers and f32, with M's rounding and saturation.

use ir::{Elem, Range, Storage};

use super::pairs::WordPair;
use super::{Halves, Legaliser};
use crate::{Compared, Relation, Sign, Val, Word};

const SIGNIFICAND_BITS: i64 = 24;
const EXPONENT_BIAS: i64 = 127;
const WORD_SCALE: f32 = (1u64 << 32) as f32;

impl Legaliser<'_> {
    pub(super) fn int_to_float(&self, value: Val) -> Val {
        let (words, range) = (&self.words, self.range(value));
        let to_float = |sign, word| words.apply(Word::ToFloat(sign), &[word]);
        let times = |a, b| words.binary(Word::Float(Elem::Mul), a, b);
        if let Some(sign) = Sign::holding(range) {
            return to_float(sign, self.low(value));
        }
        if i64::from(range.bits()) <= 2 * SIGNIFICAND_BITS {
            // Both halves convert exactly, so only their sum is rounded.
            let upper = words.shr_pair(Sign::Signed, self.pair(value), words.int(SIGNIFICAND_BITS), 32).low;
            let upper = times(to_float(Sign::Signed, upper), words.float((1 << SIGNIFICAND_BITS) as f32));
            let lower = to_float(Sign::Signed, words.and(self.low(value), (1 << SIGNIFICAND_BITS) - 1));
            return words.binary(Word::Float(Elem::Add), upper, lower);
        }
        // The top 32 bits round as the whole does, if their last bit also records whether any others are set.
        let magnitude = self.magnitude(value);
        let zeros = words.apply(Word::LeadingZeros, &[magnitude.high]);
        let WordPair { low: lost, high: top } = words.shl_pair(magnitude, zeros, 32);
        let rounded = to_float(Sign::Unsigned, words.or(top, words.word(words.ne(lost, 0))));
        let scale = words.shl(words.sub(EXPONENT_BIAS + 32, zeros), SIGNIFICAND_BITS - 1);
        let sign = if range.min < 0 { words.and(self.high(value), 1 << 31) } else { words.int(0) };
        times(rounded, words.add(scale, sign))
    }

    pub(super) fn float_to_int(&self, value: Val, storage: Storage) -> Halves<Val> {
        if storage == Storage::I64 {
            return self.float_to_pair(self.low(value)).into();
        }
        let range = Range::of(storage);
        let (sign, words) = (Sign::extending(range), &self.words);
        if range.min == 0 && storage.bytes() < 4 && (self.is_available)(Word::FromBoundedFloat) {
            // The first bound also turns a NaN into 0.
            let raised = words.binary(Word::Float(Elem::Max), self.low(value), words.float(0.0));
            let bounded = words.binary(Word::Float(Elem::Min), raised, words.float(range.max as f32));
            return words.apply(Word::FromBoundedFloat, &[bounded]).into();
        }
        let word = self.words.apply(Word::FromFloat(sign), &[self.low(value)]);
        self.clamp(word, sign, sign.range(), range).into()
    }

    /// Only the low word has a fraction to round. A NaN, also the one that infinity leaves there, gives 0.
    fn float_to_pair(&self, x: Val) -> WordPair {
        let words = &self.words;
        let float = |elem, operands: &[Val]| words.apply(Word::Float(elem), operands);
        let to_word = |x| words.apply(Word::FromFloat(Sign::Unsigned), &[x]);
        let compare = |relation, a, b| words.binary(Word::Compare(relation, Compared::Float), a, b);
        let size = float(Elem::Abs, &[x]);
        let upper = float(Elem::Floor, &[float(Elem::Mul, &[size, words.float(WORD_SCALE.recip())])]);
        let lower = float(Elem::Sub, &[size, float(Elem::Mul, &[upper, words.float(WORD_SCALE)])]);
        let high = words.binary(Word::Min(Sign::Unsigned), to_word(upper), 1 << 31);
        let signed = words
            .negate_if(compare(Relation::Lt, x, words.float(0.0)), WordPair { low: to_word(lower), high });
        let overflows = compare(Relation::Le, words.float(i64::MAX as f32), x);
        words.select_pair(overflows, words.constant_pair(i64::MAX), signed)
    }
}
