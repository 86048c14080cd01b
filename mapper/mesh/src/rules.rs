//! The mesh's selection rules. The controller and the PEs share them, except for those on predicates.

use codegen::mir::{File, Opcode, Operand, Unit};
use codegen::select::Term::{Int, OfConstant};
use codegen::select::{A, Apply, B, C, Instructions, K, Rule, Term, not};
use ir::{Axis, Elem, Storage};
use lir::{Compared, Op, Relation, Sign, Word};

use crate::isa::{Isa, PREDICATES, REGISTERS, SCALARS};

const SIGNED: Sign = Sign::Signed;
const UNSIGNED: Sign = Sign::Unsigned;

const UNARY: [(Word, &str); 13] = [
    (Word::Abs, "abs"),
    (Word::LeadingZeros, "clz"),
    (Word::FromFlag, "mov"),
    (Word::Float(Elem::Neg), "fneg"),
    (Word::Float(Elem::Abs), "fabs"),
    (Word::Float(Elem::Sqrt), "fsqrt"),
    (Word::Float(Elem::Floor), "ffloor"),
    (Word::Float(Elem::Ceil), "fceil"),
    (Word::Float(Elem::Round), "fround"),
    (Word::ToFloat(SIGNED), "itof"),
    (Word::ToFloat(UNSIGNED), "utof"),
    (Word::FromFloat(SIGNED), "ftoi"),
    (Word::FromFloat(UNSIGNED), "ftou"),
];

const BINARY: [(Word, &str); 31] = [
    (Word::Add, "add"),
    (Word::Sub, "sub"),
    (Word::Mul, "mul"),
    (Word::MulHigh(SIGNED), "mulh"),
    (Word::MulHigh(UNSIGNED), "mulhu"),
    (Word::Div, "divu"),
    (Word::SaturatingAdd(SIGNED), "adds"),
    (Word::SaturatingAdd(UNSIGNED), "addus"),
    (Word::SaturatingSub(SIGNED), "subs"),
    (Word::SaturatingSub(UNSIGNED), "subus"),
    (Word::AbsDiff(SIGNED), "absdiff"),
    (Word::AbsDiff(UNSIGNED), "absdiffu"),
    (Word::Min(SIGNED), "min"),
    (Word::Min(UNSIGNED), "minu"),
    (Word::Max(SIGNED), "max"),
    (Word::Max(UNSIGNED), "maxu"),
    (Word::And, "and"),
    (Word::Or, "or"),
    (Word::Xor, "xor"),
    (Word::Shl, "shl"),
    (Word::Shr(SIGNED), "sar"),
    (Word::Shr(UNSIGNED), "shr"),
    (Word::FlagAnd, "and"),
    (Word::FlagOr, "or"),
    (Word::FlagXor, "xor"),
    (Word::Float(Elem::Add), "fadd"),
    (Word::Float(Elem::Sub), "fsub"),
    (Word::Float(Elem::Mul), "fmul"),
    (Word::Float(Elem::Div), "fdiv"),
    (Word::Float(Elem::Min), "fmin"),
    (Word::Float(Elem::Max), "fmax"),
];

/// Each comparison's instruction, the one for swapped operands, and the one for the opposite result.
const COMPARISONS: [(Relation, Compared, &str, &str, Option<&str>); 10] = [
    (Relation::Eq, Compared::Int(SIGNED), "eq", "eq", Some("ne")),
    (Relation::Ne, Compared::Int(SIGNED), "ne", "ne", Some("eq")),
    (Relation::Lt, Compared::Int(SIGNED), "lt", "gt", Some("ge")),
    (Relation::Le, Compared::Int(SIGNED), "le", "ge", Some("gt")),
    (Relation::Lt, Compared::Int(UNSIGNED), "ltu", "gtu", Some("geu")),
    (Relation::Le, Compared::Int(UNSIGNED), "leu", "geu", Some("gtu")),
    (Relation::Eq, Compared::Float, "feq", "feq", Some("fne")),
    (Relation::Ne, Compared::Float, "fne", "fne", Some("feq")),
    (Relation::Lt, Compared::Float, "flt", "fgt", None),
    (Relation::Le, Compared::Float, "fle", "fge", None),
];

fn bit(flag: Term) -> Term {
    Word::FromFlag.of([flag])
}

fn log2(constant: i32) -> Option<i32> {
    (constant.count_ones() == 1).then_some(constant.trailing_zeros() as i32)
}

fn combinations() -> Vec<Rule> {
    let masked = || Word::Select.of([C, B, Int(0)]);
    vec![
        Rule::new(A * Int(2) + bit(C), "addci", [A, A, C]),
        Rule::new(A + B + bit(C), "addci", [A, B, C]),
        Rule::new(A + B * bit(C), "add", [A, B]).guarded(),
        Rule::new(C + A * B, "mad", [A, B, C]),
        Rule::new(A + bit(C), "addci", [A, Int(0), C]),
        Rule::new(A + masked(), "add", [A, B]).guarded(),
        Rule::new(A - B - bit(C), "subbi", [A, B, C]),
        Rule::new(Int(0) - bit(C), "sel", [C, Int(-1), Int(0)]),
        Rule::new(A - bit(C), "subbi", [A, Int(0), C]),
        Rule::new(C - A * K, "mad", [A, OfConstant(|k| Some(k.wrapping_neg())), C]),
        Rule::new(A - masked(), "sub", [A, B]).guarded(),
        Rule::new(A * bit(C), "sel", [C, A, Int(0)]),
        Rule::new(A * Int(2), "add", [A, A]),
        Rule::new(A * K, "shl", [A, OfConstant(log2)]),
        Rule::new(A & !B, "andn", [A, B]),
        Rule::new(A | !B, "orn", [A, B]),
        Rule::new(A | masked(), "or", [A, B]).guarded(),
        Rule::new(!A, "not", [A]),
        Rule::new(Word::FlagAnd.of([A, not(B)]), "andn", [A, B]),
        Rule::new(Word::FlagOr.of([A, not(B)]), "orn", [A, B]).only_on(Unit::Vector),
    ]
}

/// A comparison writes a predicate or a register alike.
fn comparisons() -> Vec<Rule> {
    let mut rules = Vec::new();
    for (relation, domain, direct, swapped, opposite) in COMPARISONS {
        let comparison = || Word::Compare(relation, domain).of([A, B]);
        for result in [|flag| flag, bit] {
            rules.push(Rule::new(result(comparison()), swapped, [B, A]).if_scalar_first());
            rules.push(Rule::new(result(comparison()), direct, [A, B]));
            rules.extend(opposite.map(|opposite| Rule::new(result(not(comparison())), opposite, [A, B])));
        }
    }
    rules
}

fn single_operations() -> impl Iterator<Item = Rule> {
    let unary = UNARY.map(|(word, mnemonic)| Rule::new(word.of([A]), mnemonic, [A]));
    let binary = BINARY.map(|(word, mnemonic)| Rule::new(word.of([A, B]), mnemonic, [A, B]));
    let others = [
        Rule::new(Word::Select.of([C, A, B]), "sel", [C, A, B]),
        Rule::new(Word::Carry.of([A, B]), "addco", [A, B]).after(Word::Add),
        Rule::new(Word::Borrow.of([A, B]), "subbo", [A, B]).after(Word::Sub),
        Rule::new(not(A), "not", [A]).only_on(Unit::Vector),
        Rule::new(not(A), "eq", [A, Int(0)]).only_on(Unit::Scalar),
    ];
    unary.into_iter().chain(binary).chain(others)
}

impl Instructions for Isa {
    fn rules(&self) -> Vec<Rule> {
        combinations().into_iter().chain(comparisons()).chain(single_operations()).collect()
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
            Op::Store(access) => match access.storage.bytes() {
                1 => "st.8",
                2 => "st.16",
                _ => "st.32",
            },
            Op::Neighbour { axis: Axis::X, higher: true } => "get.east",
            Op::Neighbour { axis: Axis::X, higher: false } => "get.west",
            Op::Neighbour { axis: Axis::Y, higher: true } => "get.south",
            Op::Neighbour { axis: Axis::Y, higher: false } => "get.north",
            _ => "gor",
        }
    }

    fn instruction(&self, mnemonic: &'static str, unit: Unit) -> Opcode {
        self.opcode(mnemonic, unit)
    }

    fn word_file(&self, unit: Unit) -> File {
        if unit == Unit::Vector { REGISTERS } else { SCALARS }
    }

    fn vector_flag_file(&self) -> File {
        PREDICATES
    }

    fn lane_index(&self, axis: Axis) -> Operand {
        Operand::Fixed(if axis == Axis::X { "col" } else { "row" })
    }
}
