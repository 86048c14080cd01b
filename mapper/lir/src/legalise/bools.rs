//! Comparisons, and logic on bools in whichever form needs the fewest conversions.

use ir::{Elem, Kind, Range};

use super::Legaliser;
use crate::{Compared, Relation, Sign, Unit, Val, Word};

impl Legaliser<'_> {
    pub(super) fn logic(&self, value: Val, elem: Elem, a: Val, b: Val) -> Val {
        let words = &self.words;
        let (a, b) = (self.low(a), self.low(b));
        if elem == Elem::Not {
            return if words.is_flag(a) { words.not(a) } else { words.xor(a, 1) };
        }
        let unit = words.unit(a).max(words.unit(b));
        // A comparison yields a flag or a word at equal cost, so an operand that is a word decides the form.
        let has_word =
            [a, b].into_iter().any(|operand| !words.is_flag(operand) && words.unit(operand) == unit);
        let (on_words, on_flags) = match elem {
            Elem::And => (Word::And, Word::FlagAnd),
            Elem::Or => (Word::Or, Word::FlagOr),
            _ => (Word::Xor, Word::FlagXor),
        };
        if !has_word && (words.is_packed || !self.demand.is_only_used_as_word(value)) {
            return words.binary(on_flags, words.flag(a), words.flag(b));
        }
        // A flag that is no comparison's result would need converting, but it can drive a select as it is.
        let chooses =
            |flag| words.is_flag(flag) && words.unit(flag) == Unit::Vector && !words.is_comparison(flag);
        match (elem, [(a, b), (b, a)].into_iter().find(|&(flag, word)| chooses(flag) && !words.is_flag(word)))
        {
            (Elem::And, Some((flag, word))) => return words.select(flag, word, 0),
            (Elem::Or, Some((flag, word))) => return words.select(flag, 1, word),
            _ => {}
        }
        // Packed lanes turn a flag into a word by a selection, which can do the logic too.
        let (flag, other) = if words.is_flag(a) { (a, b) } else { (b, a) };
        if words.is_packed && unit == Unit::Vector && words.is_flag(flag) && elem != Elem::Xor {
            return if elem == Elem::And {
                words.select(flag, other, 0)
            } else {
                words.select(flag, 1, other)
            };
        }
        let (a, b) = (words.word(a), words.word(b));
        // If one operand of an `and` is 0 or 1, the other may be inverted in all its bits, which is often free.
        match (elem, words.with_constant(Word::Xor, a), words.with_constant(Word::Xor, b)) {
            (Elem::And, _, Some((inverted, 1))) => words.and(a, words.xor(inverted, -1)),
            (Elem::And, Some((inverted, 1)), _) => words.and(b, words.xor(inverted, -1)),
            _ => words.binary(on_words, a, b),
        }
    }

    pub(super) fn comparison(&self, elem: Elem, a: Val, b: Val) -> Val {
        let words = &self.words;
        let relation = match elem {
            Elem::Eq => Relation::Eq,
            Elem::Ne => Relation::Ne,
            Elem::Lt => Relation::Lt,
            _ => Relation::Le,
        };
        let compare = |domain| words.binary(Word::Compare(relation, domain), self.low(a), self.low(b));
        if self.source.insts[a].ty.kind == Kind::Float {
            return compare(Compared::Float);
        }
        match (relation, self.common_sign(a, b)) {
            (Relation::Ne, _) if self.range(a) == Range::BOOL && self.range(b) == Range::exactly(0) => {
                self.low(a)
            }
            (Relation::Eq | Relation::Ne, Some(_)) => compare(Compared::Int(Sign::Signed)),
            (_, Some(sign)) => compare(Compared::Int(sign)),
            (Relation::Eq, None) => words.equal_pairs(self.pair(a), self.pair(b)),
            (Relation::Ne, None) => words.not(words.equal_pairs(self.pair(a), self.pair(b))),
            (Relation::Lt, None) => self.wide_less(a, b),
            (Relation::Le, None) => words.not(self.wide_less(b, a)),
        }
    }

    pub(super) fn wide_less(&self, a: Val, b: Val) -> Val {
        let (words, x, y) = (&self.words, self.pair(a), self.pair(b));
        let borrow = words.below(x.low, y.low);
        // The borrow is folded into a high word that it cannot overflow, preferably not a constant one.
        let can_lower = self.range(a).min >> 32 > i32::MIN.into();
        let can_raise = self.range(b).max >> 32 < i32::MAX.into();
        if can_lower && (!can_raise || words.constant(y.high).is_some()) {
            words.less(words.sub(x.high, words.word(borrow)), y.high)
        } else if can_raise {
            words.less(x.high, words.add(y.high, words.word(borrow)))
        } else {
            words.either(words.less(x.high, y.high), words.both(words.eq(x.high, y.high), borrow))
        }
    }

    /// Whether an integer is below zero, as a flag.
    pub(super) fn is_negative(&self, value: Val) -> Val {
        let range = self.range(value);
        if range.min >= 0 || range.max < 0 {
            return self.words.bool(range.max < 0);
        }
        let is_narrow = Sign::holding(range).is_some();
        self.words.less(if is_narrow { self.low(value) } else { self.high(value) }, 0)
    }
}
