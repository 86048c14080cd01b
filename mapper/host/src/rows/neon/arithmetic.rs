//! Operations on lanes, with M's rules for division, shifts, NaN and -0.

use ir::Elem;
use lir::{Half, Packed, Relation, Sign, Widening, Width, Word};

use super::forms::*;
use super::instruction::{Inst, Size, V};
use super::{Emitter, TEMPORARIES, vector};
use crate::rows::code::{Op, RowSource};
use crate::rows::fused::Fused;
use crate::rows::isa::Instruction;

const BYTES: Size = 0;
const WORDS: Size = 2;
const DOUBLES: Size = 3;

/// The destination and the sources. A constant or absent source is a register that no instruction will name.
fn registers(op: &Op) -> [V; 4] {
    let [a, b, c] = op.sources.map(|source| match source {
        RowSource::Register(number) => vector(number),
        RowSource::Word(_) => V(u8::MAX),
    });
    [vector(op.dest), a, b, c]
}

impl Emitter {
    pub fn lanes(&mut self, word: Word, op: &Op) {
        let [dest, a, b, _] = registers(op);
        let form = match word {
            Word::Packed(packed, width) => return self.integers(packed, width, op),
            Word::Compare(relation, _) => return self.compare(relation, [FCMEQ, FCMGT, FCMGE], WORDS, op),
            Word::Float(Elem::Min) => return self.extreme(FMINNM, op),
            Word::Float(Elem::Max) => return self.extreme(FMAXNM, op),
            Word::Float(Elem::Neg) => FNEG,
            Word::Float(Elem::Abs) => FABS,
            Word::Float(Elem::Sqrt) => FSQRT,
            Word::Float(Elem::Round) => FRINTN,
            Word::Float(Elem::Floor) => FRINTM,
            Word::Float(Elem::Ceil) => FRINTP,
            Word::Float(Elem::Add) => FADD,
            Word::Float(Elem::Sub) => FSUB,
            Word::Float(Elem::Mul) => FMUL,
            Word::Float(Elem::Div) => FDIV,
            Word::ToFloat(sign) => CVTF.of(sign),
            Word::FromFloat(sign) => FCVTN.of(sign),
            Word::FromBoundedFloat => FCVTN.of(Sign::Signed),
            _ => unreachable!("{word:?} is no instruction"),
        };
        match form.operands.len() {
            2 => self.asm.op(form, WORDS, [dest, a]),
            _ => self.asm.op(form, WORDS, [dest, a, b]),
        }
    }

    /// These instructions follow M's rules, except that a signalling NaN wins. Taken with itself, it turns quiet.
    fn extreme(&mut self, form: Form, op: &Op) {
        let [a, b] = [0, 1].map(|at| {
            let source = vector(op.register(at));
            if self.is_quiet[usize::from(op.register(at))] {
                return source;
            }
            self.asm.op(form, WORDS, [TEMPORARIES[at], source, source]);
            TEMPORARIES[at]
        });
        self.asm.op(form, WORDS, [vector(op.dest), a, b]);
    }

    /// Arithmetic never gives a signalling NaN, but a load or an operation on bits may.
    pub fn note_quietness(&mut self, op: &Op) {
        if !op.instruction.gives_vector() {
            return;
        }
        let is_quiet = |at: usize| match op.sources[at] {
            RowSource::Register(number) => self.is_quiet[usize::from(number)],
            RowSource::Word(word) => !f32::from_bits(word.cast_unsigned()).is_nan(),
        };
        self.is_quiet[usize::from(op.dest)] = match op.instruction {
            Instruction::Copy | Instruction::Lanes(Word::Float(Elem::Neg | Elem::Abs)) => is_quiet(0),
            Instruction::Lanes(Word::Float(_) | Word::ToFloat(_)) => true,
            _ => false,
        };
    }

    fn integers(&mut self, packed: Packed, width: Width, op: &Op) {
        let ([dest, a, b, c], size, [first, second, ..]) = (registers(op), width as Size, TEMPORARIES);
        let (form, size) = match packed {
            Packed::Add => (ADD, size),
            Packed::Sub => (SUB, size),
            Packed::Mul => (MUL, size),
            Packed::Min(sign) => (MIN.of(sign), size),
            Packed::Max(sign) => (MAX.of(sign), size),
            Packed::Even => (UZP1, size),
            Packed::Odd => (UZP2, size),
            Packed::And => (AND, BYTES),
            Packed::Or => (ORR, BYTES),
            Packed::Xor => (EOR, BYTES),
            Packed::Abs => return self.asm.op(ABS, size, [dest, a]),
            Packed::MulHigh(sign) => {
                self.asm.on_half(MULL.of(sign), size, false, [first, a, b], 0);
                self.asm.on_half(MULL.of(sign), size, true, [second, a, b], 0);
                return self.asm.op(UZP2, size, [dest, first, second]);
            }
            Packed::Div => return self.quotient(dest, a, b),
            Packed::Shl => return self.shift(None, width, op),
            Packed::Shr(sign) => return self.shift(Some(sign), width, op),
            Packed::Compare(relation, sign) => {
                return self.compare(relation, [CMEQ, GREATER.of(sign), AT_LEAST.of(sign)], size, op);
            }
            Packed::Select if dest == b => return self.asm.op(BIF, BYTES, [dest, c, a]),
            Packed::Select if dest == c => return self.asm.op(BIT, BYTES, [dest, b, a]),
            Packed::Select => {
                self.asm.copy(dest, a);
                return self.asm.op(BSL, BYTES, [dest, b, c]);
            }
            Packed::Widen(how) => return self.widening(SHLL, how, size, [dest, a], 0),
            Packed::WideAdd(how) => return self.widening(ADDL, how, size, [dest, a, b], 0),
            Packed::WideSub(how) => return self.widening(SUBL, how, size, [dest, a, b], 0),
            Packed::WideMul(how) => return self.widening(MULL, how, size, [dest, a, b], 0),
            Packed::AddNarrow(how) => return self.widening(ADDW, how, size, [dest, a, b], 0),
            Packed::SubNarrow(how) => return self.widening(SUBW, how, size, [dest, a, b], 0),
            Packed::Saturate { from, to } => {
                return self.narrowing(if from == to { QXTN.of(to) } else { SQXTUN }, size, op, 0);
            }
            _ => unreachable!("NEON has no {packed:?} of {width:?}"),
        };
        self.asm.op(form, size, [dest, a, b]);
    }

    pub fn fused(&mut self, fused: Fused, width: Width, op: &Op) {
        let ([dest, a, b, c], size, temporary) = (registers(op), width as Size, TEMPORARIES[0]);
        let count = fused.registers().map_or(0, |at| op.word(at) as u8);
        // A sum is made in place, unless the destination holds one of the other operands.
        let sum = if dest != a && (dest == b || dest == c) { temporary } else { dest };
        let mut accumulate = |add: &dyn Fn(&mut Self)| {
            self.asm.copy(sum, a);
            add(self);
            self.asm.copy(dest, sum);
        };
        match fused {
            Fused::MulAdd => accumulate(&|it| it.asm.op(MLA, size, [sum, b, c])),
            Fused::MulSub => accumulate(&|it| it.asm.op(MLS, size, [sum, b, c])),
            Fused::WideMulAdd(how) => accumulate(&|it| it.widening(MLAL, how, size, [sum, b, c], 0)),
            Fused::WideMulSub(how) => accumulate(&|it| it.widening(MLSL, how, size, [sum, b, c], 0)),
            Fused::ShrAdd(sign) => accumulate(&|it| it.asm.shift(SRA.of(sign), size, [sum, b], count)),
            Fused::ShlAdd => {
                match count {
                    1 => self.asm.op(ADD, size, [temporary, b, b]),
                    _ => self.asm.shift(SHL, size, [temporary, b], count),
                }
                self.asm.op(ADD, size, [dest, a, temporary]);
            }
            Fused::WideShl(how) => self.widening(SHLL, how, size, [dest, a], count),
            Fused::WideMul(how) => self.widening(MULL, how, size, [dest, a, b], 0),
            Fused::MulNarrow(how) => {
                self.widening(SHLL, how, size, [temporary, a], 0);
                self.asm.op(MUL, size + 1, [dest, temporary, b]);
            }
            Fused::Distance(sign) => self.asm.op(ABD.of(sign), size, [dest, a, b]),
            Fused::WideDistance(how) => self.widening(ABDL, how, size, [dest, a, b], 0),
            Fused::Mean(sign) => self.asm.op(HADD.of(sign), size, [dest, a, b]),
            Fused::RoundedMean(sign) => self.asm.op(RHADD.of(sign), size, [dest, a, b]),
            Fused::SaturatedAdd(sign) => self.asm.op(QADD.of(sign), size, [dest, a, b]),
            Fused::SaturatedSub(sign) => self.asm.op(QSUB.of(sign), size, [dest, a, b]),
            Fused::NarrowShr => self.narrowing(SHRN, size, op, count),
            Fused::RoundedNarrowShr => self.narrowing(RSHRN, size, op, count),
            Fused::SaturatedShr(from, to) => {
                self.narrowing(if from == to { QSHRN.of(to) } else { SQSHRUN }, size, op, count);
            }
            Fused::OrNot => self.asm.op(ORN, BYTES, [dest, a, b]),
            Fused::Overlap => self.asm.op(CMTST, size, [dest, a, b]),
        }
    }

    fn widening<const N: usize>(
        &mut self,
        form: Signed,
        how: Widening,
        size: Size,
        registers: [V; N],
        count: u8,
    ) {
        self.asm.on_half(form.of(how.sign), size, how.half == Half::High, registers, count);
    }

    /// Fills the lower half from the first source, and then the upper half from the second.
    fn narrowing(&mut self, form: Form, size: Size, op: &Op, count: u8) {
        let [dest, a, b, _] = registers(op);
        let result = if dest == b { TEMPORARIES[0] } else { dest };
        self.asm.on_half(form, size, false, [result, a], count);
        self.asm.on_half(form, size, true, [result, b], count);
        self.asm.copy(dest, result);
    }

    fn compare(&mut self, relation: Relation, [equal, greater, at_least]: [Form; 3], size: Size, op: &Op) {
        let [dest, a, b, _] = registers(op);
        let form = match relation {
            Relation::Eq | Relation::Ne => equal,
            Relation::Lt => greater,
            Relation::Le => at_least,
        };
        self.asm.op(form, size, [dest, b, a]);
        if relation == Relation::Ne {
            self.asm.op(MVN, BYTES, [dest, dest]);
        }
    }

    /// A shift to the right has a sign. A count past the width leaves only the sign.
    fn shift(&mut self, right: Option<Sign>, width: Width, op: &Op) {
        let ([dest, a, b, _], size, bits) = (registers(op), width as Size, width.bits());
        let RowSource::Word(word) = op.sources[1] else {
            // The instruction reads only the lowest byte of a count.
            let counts = TEMPORARIES[0];
            self.asm.fill(counts, width.repeated(bits as i32).cast_unsigned());
            self.asm.op(MIN.of(Sign::Unsigned), size, [counts, counts, b]);
            if right.is_some() {
                self.asm.op(NEG, size, [counts, counts]);
            }
            return self.asm.op(SHIFT.of(right.unwrap_or(Sign::Unsigned)), size, [dest, a, counts]);
        };
        match (right, (word.cast_unsigned() >> (32 - bits)).min(bits)) {
            (_, 0) => self.asm.copy(dest, a),
            (Some(sign), count) => self.asm.shift(SHR.of(sign), size, [dest, a], count as u8),
            (None, count) if count == bits => self.asm.push(Inst::Fill(dest, 0)),
            (None, count) => self.asm.shift(SHL, size, [dest, a], count as u8),
        }
    }

    /// Divides in f64, which holds every word exactly and never rounds such a quotient up to a whole number. A zero
    /// divisor gives 0.
    fn quotient(&mut self, dest: V, a: V, b: V) {
        let ([low, high, divisor, _], sign) = (TEMPORARIES, Sign::Unsigned);
        for (half, result) in [(Half::Low, low), (Half::High, high)] {
            for (real, words) in [(result, a), (divisor, b)] {
                self.widening(SHLL, Widening { half, sign }, WORDS, [real, words], 0);
                self.asm.op(CVTF.of(sign), DOUBLES, [real, real]);
            }
            self.asm.op(FDIV, DOUBLES, [result, result, divisor]);
            self.asm.op(FCVTZU, DOUBLES, [result, result]);
        }
        self.asm.op(UZP1, WORDS, [low, low, high]);
        self.asm.op(CMTST, WORDS, [divisor, b, b]);
        self.asm.op(AND, BYTES, [dest, low, divisor]);
    }
}
