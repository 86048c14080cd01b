//! The mnemonics of the mesh, and what each one is.

use std::sync::LazyLock;

use machine::assembly::unknown_operation;
use machine::mesh::Latency;
use rustc_hash::FxHashMap;

use crate::access::Access;
use crate::code::Direction;
use crate::function::Function::{self, *};

#[derive(Clone, Copy)]
pub enum Instruction {
    Arithmetic(Function, PredicateUse, Unit),
    Memory(Access),
    Get(Direction),
    GlobalOr,
    Jump,
    Loop,
}

/// Where an arithmetic instruction takes or gives predicates.
#[derive(Clone, Copy)]
pub enum PredicateUse {
    Plain,
    /// Also works on predicates alone, as this function.
    Logic(Function),
    /// The destination may be a predicate.
    Compare,
    /// The source at this position is a condition.
    Conditional(usize),
    /// A second destination gets this function of the same sources.
    CarryOut(Function),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Integer,
    Multiplier,
    Float,
    Divider,
}

impl Unit {
    pub fn latency(self, latency: &Latency) -> u32 {
        match self {
            Unit::Integer => latency.integer,
            Unit::Multiplier => latency.multiply,
            Unit::Float => latency.f32,
            Unit::Divider => latency.divide,
        }
    }
}

const fn plain(function: Function, unit: Unit) -> Instruction {
    Instruction::Arithmetic(function, PredicateUse::Plain, unit)
}

const fn integer(function: Function, form: PredicateUse) -> Instruction {
    Instruction::Arithmetic(function, form, Unit::Integer)
}

const fn float_compare(function: Function) -> Instruction {
    Instruction::Arithmetic(function, PredicateUse::Compare, Unit::Float)
}

const INSTRUCTIONS: &[(&str, Instruction)] = &[
    ("mov", integer(Move, PredicateUse::Logic(Move))),
    ("add", plain(Add, Unit::Integer)),
    ("sub", plain(Subtract, Unit::Integer)),
    ("adds", plain(AddSaturating, Unit::Integer)),
    ("subs", plain(SubtractSaturating, Unit::Integer)),
    ("addus", plain(AddSaturatingUnsigned, Unit::Integer)),
    ("subus", plain(SubtractSaturatingUnsigned, Unit::Integer)),
    ("addco", integer(Add, PredicateUse::CarryOut(Carry))),
    ("subbo", integer(Subtract, PredicateUse::CarryOut(LessUnsigned))),
    ("addci", integer(AddWithCarry, PredicateUse::Conditional(2))),
    ("subbi", integer(SubtractWithBorrow, PredicateUse::Conditional(2))),
    ("abs", plain(Abs, Unit::Integer)),
    ("absdiff", plain(AbsDifference, Unit::Integer)),
    ("absdiffu", plain(AbsDifferenceUnsigned, Unit::Integer)),
    ("min", plain(Min, Unit::Integer)),
    ("max", plain(Max, Unit::Integer)),
    ("minu", plain(MinUnsigned, Unit::Integer)),
    ("maxu", plain(MaxUnsigned, Unit::Integer)),
    ("and", integer(And, PredicateUse::Logic(And))),
    ("or", integer(Or, PredicateUse::Logic(Or))),
    ("xor", integer(Xor, PredicateUse::Logic(Xor))),
    ("andn", integer(AndNot, PredicateUse::Logic(AndNot))),
    ("orn", integer(OrNot, PredicateUse::Logic(PredicateOrNot))),
    ("not", integer(Not, PredicateUse::Logic(PredicateNot))),
    ("shl", plain(ShiftLeft, Unit::Integer)),
    ("shr", plain(ShiftRight, Unit::Integer)),
    ("sar", plain(ShiftRightSigned, Unit::Integer)),
    ("clz", plain(LeadingZeros, Unit::Integer)),
    ("sel", integer(Select, PredicateUse::Conditional(0))),
    ("eq", integer(Equal, PredicateUse::Compare)),
    ("ne", integer(NotEqual, PredicateUse::Compare)),
    ("lt", integer(Less, PredicateUse::Compare)),
    ("le", integer(LessOrEqual, PredicateUse::Compare)),
    ("gt", integer(Greater, PredicateUse::Compare)),
    ("ge", integer(GreaterOrEqual, PredicateUse::Compare)),
    ("ltu", integer(LessUnsigned, PredicateUse::Compare)),
    ("leu", integer(LessOrEqualUnsigned, PredicateUse::Compare)),
    ("gtu", integer(GreaterUnsigned, PredicateUse::Compare)),
    ("geu", integer(GreaterOrEqualUnsigned, PredicateUse::Compare)),
    ("mul", plain(Multiply, Unit::Multiplier)),
    ("mulh", plain(MultiplyHigh, Unit::Multiplier)),
    ("mulhu", plain(MultiplyHighUnsigned, Unit::Multiplier)),
    ("mad", plain(MultiplyAdd, Unit::Multiplier)),
    ("div", plain(Divide, Unit::Divider)),
    ("divu", plain(DivideUnsigned, Unit::Divider)),
    ("fadd", plain(FloatAdd, Unit::Float)),
    ("fsub", plain(FloatSubtract, Unit::Float)),
    ("fmul", plain(FloatMultiply, Unit::Float)),
    ("fdiv", plain(FloatDivide, Unit::Divider)),
    ("fsqrt", plain(SquareRoot, Unit::Divider)),
    ("fmin", plain(FloatMin, Unit::Float)),
    ("fmax", plain(FloatMax, Unit::Float)),
    ("fabs", plain(FloatAbs, Unit::Float)),
    ("fneg", plain(FloatNegate, Unit::Float)),
    ("ffloor", plain(Floor, Unit::Float)),
    ("fceil", plain(Ceiling, Unit::Float)),
    ("fround", plain(Round, Unit::Float)),
    ("feq", float_compare(FloatEqual)),
    ("fne", float_compare(FloatNotEqual)),
    ("flt", float_compare(FloatLess)),
    ("fle", float_compare(FloatLessOrEqual)),
    ("fgt", float_compare(FloatGreater)),
    ("fge", float_compare(FloatGreaterOrEqual)),
    ("itof", plain(SignedToFloat, Unit::Float)),
    ("utof", plain(UnsignedToFloat, Unit::Float)),
    ("ftoi", plain(FloatToSigned, Unit::Float)),
    ("ftou", plain(FloatToUnsigned, Unit::Float)),
    ("ld.u8", Instruction::Memory(Access::load(1, ExtractU8))),
    ("ld.i8", Instruction::Memory(Access::load(1, ExtractI8))),
    ("ld.u16", Instruction::Memory(Access::load(2, ExtractU16))),
    ("ld.i16", Instruction::Memory(Access::load(2, ExtractI16))),
    ("ld.32", Instruction::Memory(Access::load(4, Move))),
    ("st.8", Instruction::Memory(Access::store(1, Insert8))),
    ("st.16", Instruction::Memory(Access::store(2, Insert16))),
    ("st.32", Instruction::Memory(Access::store(4, Insert32))),
    ("get.north", Instruction::Get(Direction::North)),
    ("get.south", Instruction::Get(Direction::South)),
    ("get.east", Instruction::Get(Direction::East)),
    ("get.west", Instruction::Get(Direction::West)),
    ("gor", Instruction::GlobalOr),
    ("jump", Instruction::Jump),
    ("loop", Instruction::Loop),
];

pub fn look_up(mnemonic: &str) -> Result<Instruction, String> {
    static BY_NAME: LazyLock<FxHashMap<&str, Instruction>> =
        LazyLock::new(|| INSTRUCTIONS.iter().copied().collect());
    BY_NAME
        .get(mnemonic)
        .copied()
        .ok_or_else(|| unknown_operation(mnemonic, INSTRUCTIONS.iter().map(|(name, _)| *name)))
}
