//! The part of legalisation that serves only functions whose vectors will be packed into lanes.

use ir::{Elem, Kind, Range};

use super::words::WordBuilder;
use super::{Halves, Legaliser};
use crate::{Inst, Op, Sign, Unit, Val, Word, to_args};

/// The biased exponent of the f32 2³¹.
const TOP_EXPONENT: i64 = 158;

impl Legaliser<'_> {
    /// The lanes of the vectors that an instruction works on.
    pub(super) fn lanes_of(&self, inst: &Inst) -> u32 {
        if let Op::Get(variable) | Op::Set(variable) = inst.op {
            return self.source.variable_lanes[variable];
        }
        let mut operands = inst.operands().map(|operand| &self.source.insts[operand]);
        match operands.find(|operand| operand.ty.unit == Unit::Vector) {
            Some(operand) if inst.lanes == 0 || inst.ty.unit == Unit::Scalar => operand.lanes,
            _ => inst.lanes,
        }
    }

    /// Records the range of a word, if all its bits are defined and the range does not follow from its operands'.
    pub(super) fn with_range(&self, value: Val, parts: Halves<Val>) -> Halves<Val> {
        let inst = &self.source.insts[value];
        let is_news = || {
            matches!(inst.op, Op::Assume(_) | Op::Induction(_) | Op::Elem(Elem::Div))
                || inst.operands().any(|operand| !Sign::Signed.range().contains(self.range(operand)))
        };
        let is_marked =
            self.words.is_packed && inst.ty.kind == Kind::Int && self.demand.bits(value) >= 32 && is_news();
        if is_marked { Halves { low: self.words.within(parts.low, inst.ty.range), ..parts } } else { parts }
    }

    pub(super) fn across_lanes(&self, value: Val, inst: &Inst) -> Halves<Val> {
        let words = &self.words;
        let mask = |flag| words.flag_in(Unit::Vector, self.flag(flag));
        match inst.op {
            Op::EachLane(pattern) => {
                let values = &self.source.patterns[pattern];
                let word = |shift: u32| {
                    words.builder().each_lane(|lane| ((values[lane as usize] >> shift) as i32).into())
                };
                Halves { low: word(0), high: self.needs_high(value).then(|| word(32)) }
            }
            Op::Shuffle(pattern) => self.each_word(value, |half| {
                let operands = [half(inst.arg(0)), half(inst.arg(1))];
                words.builder().shuffle(operands, |lane| self.source.patterns[pattern][lane as usize])
            }),
            Op::Lane(_) => self.each_word(value, |half| match half(inst.arg(0)) {
                word if words.unit(word) == Unit::Scalar => word,
                word => words.pure(inst.op, to_args(&[word]), Kind::Int, Unit::Scalar),
            }),
            Op::CountLanes => words.push(inst.op, to_args(&[mask(inst.arg(0))]), Unit::Scalar).into(),
            Op::Compress | Op::Expand => self.each_word(value, |half| match half(inst.arg(0)) {
                word if words.unit(word) == Unit::Scalar => word,
                word => words.pure(inst.op, to_args(&[word, mask(inst.arg(1))]), Kind::Int, Unit::Vector),
            }),
            _ => unreachable!("a function is legalised once"),
        }
    }
}

impl WordBuilder {
    /// Tells packing the range of a word.
    pub fn within(&self, word: Val, range: Range) -> Val {
        if !self.is_packed || !Sign::Signed.range().contains(range) || self.constant(word).is_some() {
            return word;
        }
        self.pure(Op::Assume(range), to_args(&[word]), Kind::Int, self.unit(word))
    }

    /// Expands the operations that packed lanes lack.
    pub fn spell_for_lanes(&self, word: Word, operands: &[Val]) -> Option<Val> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        Some(match word {
            Word::Carry => self.below(self.add(a, b), b),
            Word::Borrow => self.below(a, b),
            // With the bit after the leading one cleared, rounding cannot raise the exponent.
            Word::LeadingZeros => {
                let thinned = self.and(a, self.xor(self.shr(a, 1), -1));
                let exponent = self.shr(self.apply(Word::ToFloat(Sign::Unsigned), &[thinned]), 23);
                self.binary(Word::Min(Sign::Unsigned), self.sub(TOP_EXPONENT, exponent), 32)
            }
            _ => return None,
        })
    }
}
