//! Operations on f32 lanes, with M's rules for NaN, -0 and conversions.

use iced_x86::Mnemonic::{self, *};
use iced_x86::Register;
use ir::Elem;
use lir::{Relation, Sign, Word};

use super::assembler::AsmOperand::{self, Byte};
use super::{Emitter, MASK};

const SIGN: u32 = 1 << 31;

/// The predicates of `vcmpps`.
const UNORDERED: u8 = 3;
const ORDERED: u8 = 7;
const AT_LEAST: u8 = 13;

impl Emitter {
    pub fn floats(&mut self, word: Word, dest: AsmOperand, a: AsmOperand, b: AsmOperand) {
        // Bit 3 suppresses the precision exception.
        let rounding = |mode: u8| [dest, a, Byte(8 | mode)];
        match word {
            Word::Float(Elem::Neg) => self.with_words(Vxorps, dest, a, SIGN),
            Word::Float(Elem::Abs) => self.with_words(Vandps, dest, a, !SIGN),
            Word::Float(Elem::Sqrt) => self.asm.op(Vsqrtps, &[dest, a]),
            Word::Float(Elem::Round) => self.asm.op(Vroundps, &rounding(0)),
            Word::Float(Elem::Floor) => self.asm.op(Vroundps, &rounding(1)),
            Word::Float(Elem::Ceil) => self.asm.op(Vroundps, &rounding(2)),
            Word::Float(Elem::Add) => self.asm.op(Vaddps, &[dest, a, b]),
            Word::Float(Elem::Sub) => self.asm.op(Vsubps, &[dest, a, b]),
            Word::Float(Elem::Mul) => self.asm.op(Vmulps, &[dest, a, b]),
            Word::Float(Elem::Div) => self.asm.op(Vdivps, &[dest, a, b]),
            Word::Float(Elem::Min) => self.extreme([Vminps, Vorps], dest, a, b),
            Word::Float(Elem::Max) => self.extreme([Vmaxps, Vandps], dest, a, b),
            Word::Compare(relation, _) => self.compare_floats(dest, a, b, predicate(relation)),
            Word::ToFloat(Sign::Signed) => self.asm.op(Vcvtdq2ps, &[dest, a]),
            Word::ToFloat(Sign::Unsigned) => self.unsigned_to_float(dest, a),
            Word::FromBoundedFloat => self.asm.op(Vcvtps2dq, &[dest, a]),
            Word::FromFloat(Sign::Signed) => self.float_to_signed(dest, a),
            Word::FromFloat(Sign::Unsigned) => self.float_to_unsigned(dest, a),
            _ => unreachable!("{word:?} is no instruction"),
        }
    }

    fn compare_floats(&mut self, dest: AsmOperand, a: AsmOperand, b: AsmOperand, predicate: u8) {
        let is_avx512 = self.asm.is_avx512();
        self.asm.op(Vcmpps, &[if is_avx512 { MASK } else { dest }, a, b, Byte(predicate)]);
        if is_avx512 {
            self.asm.op(Vpmovm2d, &[dest, MASK]);
        }
    }

    /// x86 returns the second operand for a NaN and for two zeros. So the bits of equal operands are combined,
    /// and NaNs are tested for. A constant operand needs neither.
    fn extreme(&mut self, [pick, join]: [Mnemonic; 2], dest: AsmOperand, a: AsmOperand, b: AsmOperand) {
        if let AsmOperand::Word(bound) = b {
            return self.with_words(pick, dest, a, bound as u32);
        }
        let [result, other, is_nan] = self.temporaries;
        self.asm.op(pick, &[result, a, b]);
        if self.asm.is_avx512() {
            self.asm.op(Vcmpps, &[MASK, a, b, Byte(predicate(Relation::Eq))]);
            self.asm.masked(join, Register::K1, &[result, a, b]);
            self.asm.op(Vcmpps, &[MASK, b, b, Byte(UNORDERED)]);
            return self.asm.masked(Vblendmps, Register::K1, &[dest, result, a]);
        }
        self.asm.op(pick, &[other, b, a]);
        self.asm.op(join, &[result, result, other]);
        for (into, tested, instead) in [(result, a, b), (dest, b, a)] {
            self.compare_floats(is_nan, tested, tested, UNORDERED);
            self.select(into, is_nan, instead, result);
        }
    }

    /// Without AVX-512, both halves of a word convert exactly, and only their sum is rounded.
    fn unsigned_to_float(&mut self, dest: AsmOperand, a: AsmOperand) {
        if self.asm.is_avx512() {
            return self.asm.op(Vcvtudq2ps, &[dest, a]);
        }
        let [high, low, _] = self.temporaries;
        self.asm.op(Vpsrld, &[high, a, Byte(16)]);
        self.with_words(Vpand, low, a, 0xFFFF);
        [high, low].into_iter().for_each(|half| self.asm.op(Vcvtdq2ps, &[half, half]));
        self.with_words(Vmulps, high, high, 65536f32.to_bits());
        self.asm.op(Vaddps, &[dest, high, low]);
    }

    /// x86 returns the least integer for anything out of range, which is right only for values that are too low.
    fn float_to_signed(&mut self, dest: AsmOperand, a: AsmOperand) {
        let ([is_high, is_number, _], limit) = (self.temporaries, self.asm.words(2f32.powi(31).to_bits()));
        if self.asm.is_avx512() {
            let (word, greatest) = (is_number, self.asm.words(i32::MAX as u32));
            self.copy(word, AsmOperand::Word(0));
            self.asm.op(Vcmpps, &[MASK, a, a, Byte(ORDERED)]);
            self.asm.masked(Vcvtps2dq, Register::K1, &[word, a]);
            self.asm.op(Vcmpps, &[MASK, a, limit, Byte(AT_LEAST)]);
            return self.asm.masked(Vpblendmd, Register::K1, &[dest, word, greatest]);
        }
        self.compare_floats(is_high, a, limit, AT_LEAST);
        self.compare_floats(is_number, a, a, ORDERED);
        self.asm.op(Vcvtps2dq, &[dest, a]);
        self.asm.op(Vpxor, &[dest, dest, is_high]);
        self.asm.op(Vpand, &[dest, dest, is_number]);
    }

    fn float_to_unsigned(&mut self, dest: AsmOperand, a: AsmOperand) {
        self.with_words(Vmaxps, dest, a, 0);
        if self.asm.is_avx512() {
            return self.asm.op(Vcvtps2udq, &[dest, dest]);
        }
        // A value too high for a signed word converts to 2³¹, and its excess is converted separately.
        let ([rest, is_too_high, is_high], limit) =
            (self.temporaries, self.asm.words(2f32.powi(32).to_bits()));
        self.compare_floats(is_too_high, dest, limit, AT_LEAST);
        self.with_words(Vsubps, rest, dest, 2f32.powi(31).to_bits());
        [dest, rest].into_iter().for_each(|part| self.asm.op(Vcvtps2dq, &[part, part]));
        self.asm.op(Vpsrad, &[is_high, dest, Byte(31)]);
        self.asm.op(Vpand, &[rest, rest, is_high]);
        [rest, is_too_high].into_iter().for_each(|part| self.asm.op(Vpor, &[dest, dest, part]));
    }
}

fn predicate(relation: Relation) -> u8 {
    match relation {
        Relation::Eq => 0,
        Relation::Lt => 1,
        Relation::Le => 2,
        Relation::Ne => 4,
    }
}
