//! The selection rules. Those that need a second component, such as dot products, are `shader::pack`'s.

use codegen::mir::{File, Opcode, Operand, Unit};
use codegen::select::Term::Int;
use codegen::select::{A, Apply, B, C, Instructions, Rule, Term, not};
use ir::{Axis, Elem, Storage};
use lir::Relation::{Eq, Le, Lt, Ne};
use lir::Sign::{Signed, Unsigned};
use lir::{Compared, Op, Relation, Word};

use super::{Isa, UNUSED, WORDS};

const UNARY: [(Word, &str); 18] = [
    (Word::Abs, "abs"),
    (Word::LeadingZeros, "clz"),
    (Word::FromFlag, "mov"),
    (Word::Float(Elem::Neg), "fneg"),
    (Word::Float(Elem::Abs), "fabs"),
    (Word::Float(Elem::Floor), "ffloor"),
    (Word::Float(Elem::Ceil), "fceil"),
    (Word::Float(Elem::Round), "fround"),
    (Word::Float(Elem::Sqrt), "fsqrt"),
    (Word::Float(Elem::InverseSqrt), "frsq"),
    (Word::Float(Elem::Exp2), "fexp2"),
    (Word::Float(Elem::Log2), "flog2"),
    (Word::Float(Elem::Sin), "fsin"),
    (Word::Float(Elem::Cos), "fcos"),
    (Word::ToFloat(Signed), "itof"),
    (Word::ToFloat(Unsigned), "utof"),
    (Word::FromFloat(Signed), "ftoi"),
    (Word::FromFloat(Unsigned), "ftou"),
];

const BINARY: [(Word, &str); 34] = [
    (Word::Add, "add"),
    (Word::Sub, "sub"),
    (Word::Mul, "mul"),
    (Word::MulHigh(Signed), "mulh"),
    (Word::MulHigh(Unsigned), "mulhu"),
    (Word::Div, "divu"),
    (Word::Carry, "carry"),
    (Word::Borrow, "ltu"),
    (Word::Min(Signed), "min"),
    (Word::Min(Unsigned), "minu"),
    (Word::Max(Signed), "max"),
    (Word::Max(Unsigned), "maxu"),
    (Word::And, "and"),
    (Word::Or, "or"),
    (Word::Xor, "xor"),
    (Word::Shl, "shl"),
    (Word::Shr(Signed), "sar"),
    (Word::Shr(Unsigned), "shr"),
    (Word::FlagAnd, "and"),
    (Word::FlagOr, "or"),
    (Word::FlagXor, "xor"),
    (Word::Compare(Eq, Compared::Int(Signed)), "eq"),
    (Word::Compare(Ne, Compared::Int(Signed)), "ne"),
    (Word::Compare(Lt, Compared::Int(Signed)), "lt"),
    (Word::Compare(Le, Compared::Int(Signed)), "le"),
    (Word::Compare(Lt, Compared::Int(Unsigned)), "ltu"),
    (Word::Compare(Le, Compared::Int(Unsigned)), "leu"),
    (Word::Float(Elem::Add), "fadd"),
    (Word::Float(Elem::Sub), "fsub"),
    (Word::Float(Elem::Mul), "fmul"),
    (Word::Float(Elem::Div), "fdiv"),
    (Word::Float(Elem::Min), "fmin"),
    (Word::Float(Elem::Max), "fmax"),
    (Word::Float(Elem::Pow), "fpow"),
];

/// With the instruction that gives a bool, and the one that gives 0.0 or 1.0.
const FLOAT_COMPARISONS: [(Relation, &str, &str); 4] =
    [(Eq, "feq", "fseq"), (Ne, "fne", "fsne"), (Lt, "flt", "fslt"), (Le, "fle", "fsle")];

const ONE: Term = Int(1.0_f32.to_bits() as i32);

fn float<const N: usize>(elem: Elem, operands: [Term; N]) -> Term {
    Word::Float(elem).of(operands)
}

/// `fsat`, `fmsub` and `fnmad` become modifiers of other instructions.
fn combinations_in_shaders() -> Vec<Rule> {
    use Elem::*;
    let mut rules = vec![
        Rule::new(float(Add, [A, float(Mul, [float(Sub, [B, A]), C])]), "fmix", [A, B, C]),
        Rule::new(float(Add, [C, float(Mul, [A, B])]), "fmad", [A, B, C]),
        Rule::new(float(Sub, [A, float(Floor, [A])]), "ffract", [A]),
        Rule::new(float(Sub, [C, float(Mul, [A, B])]), "fnmad", [A, B, C]),
        Rule::new(float(Sub, [float(Mul, [A, B]), C]), "fmsub", [A, B, C]),
        Rule::new(float(Min, [float(Max, [A, Int(0)]), ONE]), "fsat", [A]),
    ];
    for (relation, _, mnemonic) in FLOAT_COMPARISONS {
        let holds = || Word::Compare(relation, Compared::Float).of([A, B]);
        rules.push(Rule::new(Word::Select.of([holds(), ONE, Int(0)]), mnemonic, [A, B]));
        rules.push(Rule::new(Word::ToFloat(Signed).of([Word::FromFlag.of([holds()])]), mnemonic, [A, B]));
    }
    rules
}

impl Instructions for Isa {
    fn rules(&self) -> Vec<Rule> {
        let mut rules = if self.is_shader { combinations_in_shaders() } else { Vec::new() };
        let opposites = [
            (Eq, Signed, "ne"),
            (Ne, Signed, "eq"),
            (Lt, Signed, "le"),
            (Le, Signed, "lt"),
            (Lt, Unsigned, "leu"),
            (Le, Unsigned, "ltu"),
        ];
        for (relation, sign, opposite) in opposites {
            rules.push(Rule::new(
                not(Word::Compare(relation, Compared::Int(sign)).of([A, B])),
                opposite,
                [B, A],
            ));
        }
        let comparisons = FLOAT_COMPARISONS
            .map(|(relation, mnemonic, _)| (Word::Compare(relation, Compared::Float), mnemonic));
        rules.extend(UNARY.map(|(word, mnemonic)| Rule::new(word.of([A]), mnemonic, [A])));
        rules.extend(
            BINARY
                .into_iter()
                .chain(comparisons)
                .map(|(word, mnemonic)| Rule::new(word.of([A, B]), mnemonic, [A, B])),
        );
        rules.extend([
            Rule::new(Word::Select.of([C, A, B]), "sel", [C, A, B]),
            Rule::new(not(A), "eq", [A, Int(0)]),
        ]);
        rules.into_iter().map(|rule| rule.only_on(Unit::Scalar)).collect()
    }

    fn transfer(&self, op: Op) -> &'static str {
        match op {
            Op::Load(access) => match access.storage {
                Storage::Bool | Storage::U8 => "ld.u8",
                Storage::I8 => "ld.i8",
                Storage::U16 => "ld.u16",
                Storage::I16 => "ld.i16",
                _ => "ld.32",
            },
            Op::Store(access) => ["st.8", "st.16", "st.32"][access.storage.bytes().ilog2() as usize],
            Op::Intrinsic(_) => "intrinsic",
            Op::Effect(_) => "effect",
            _ => unreachable!("the GPU's code has no `{op}`"),
        }
    }

    fn instruction(&self, mnemonic: &'static str, _: Unit) -> Opcode {
        self.opcode(mnemonic)
    }

    fn word_file(&self, _: Unit) -> File {
        WORDS
    }

    fn vector_flag_file(&self) -> File {
        UNUSED
    }

    fn lane_index(&self, _: Axis) -> Operand {
        unreachable!("a pixel's position is an intrinsic")
    }

    fn has_guards(&self) -> bool {
        !self.is_shader
    }
}
