//! The scalar unit's arithmetic, and that of the vector unit's address registers.

use super::float::{self, bits, float};
use super::{Delay, Effect, Field, Instruction, Meaning, SCALAR, SCALAR_OUT, Table};
use crate::slots::Slot;

type Function = fn(u32, u32, u32) -> u32;

/// A mnemonic, its number of sources, and its result.
type ScalarOp = (&'static str, usize, Function);

const MOVE: Function = |a, _, _| a;
const ADD: Function = |a, b, _| a.wrapping_add(b);
const SUBTRACT: Function = |a, b, _| a.wrapping_sub(b);

const ANYWHERE: &[ScalarOp] = &[("mov", 1, MOVE), ("add", 2, ADD), ("sub", 2, SUBTRACT)];

const INTEGER: &[ScalarOp] = &[
    ("adds", 2, |a, b, _| (a as i32).saturating_add(b as i32) as u32),
    ("subs", 2, |a, b, _| (a as i32).saturating_sub(b as i32) as u32),
    ("addus", 2, |a, b, _| a.saturating_add(b)),
    ("subus", 2, |a, b, _| a.saturating_sub(b)),
    ("addci", 3, |a, b, carry| a.wrapping_add(b).wrapping_add((carry != 0).into())),
    ("subbi", 3, |a, b, borrow| a.wrapping_sub(b).wrapping_sub((borrow != 0).into())),
    ("abs", 1, |a, _, _| (a as i32).unsigned_abs()),
    ("absdiff", 2, |a, b, _| (a as i32).abs_diff(b as i32)),
    ("absdiffu", 2, |a, b, _| a.abs_diff(b)),
    ("min", 2, |a, b, _| (a as i32).min(b as i32) as u32),
    ("max", 2, |a, b, _| (a as i32).max(b as i32) as u32),
    ("minu", 2, |a, b, _| a.min(b)),
    ("maxu", 2, |a, b, _| a.max(b)),
    ("and", 2, |a, b, _| a & b),
    ("or", 2, |a, b, _| a | b),
    ("xor", 2, |a, b, _| a ^ b),
    ("andn", 2, |a, b, _| a & !b),
    ("orn", 2, |a, b, _| a | !b),
    ("not", 1, |a, _, _| !a),
    ("shl", 2, |a, b, _| a.unbounded_shl(b)),
    ("shr", 2, |a, b, _| a.unbounded_shr(b)),
    ("sar", 2, |a, b, _| (a as i32).unbounded_shr(b) as u32),
    ("clz", 1, |a, _, _| a.leading_zeros()),
    ("sel", 3, |condition, a, b| if condition != 0 { a } else { b }),
    ("eq", 2, |a, b, _| (a == b).into()),
    ("ne", 2, |a, b, _| (a != b).into()),
    ("lt", 2, |a, b, _| ((a as i32) < b as i32).into()),
    ("le", 2, |a, b, _| (a as i32 <= b as i32).into()),
    ("gt", 2, |a, b, _| (a as i32 > b as i32).into()),
    ("ge", 2, |a, b, _| (a as i32 >= b as i32).into()),
    ("ltu", 2, |a, b, _| (a < b).into()),
    ("leu", 2, |a, b, _| (a <= b).into()),
    ("gtu", 2, |a, b, _| (a > b).into()),
    ("geu", 2, |a, b, _| (a >= b).into()),
];

const MULTIPLY: &[ScalarOp] = &[
    ("mul", 2, |a, b, _| a.wrapping_mul(b)),
    ("mulh", 2, |a, b, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
    ("mulhu", 2, |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
    ("mad", 3, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
    ("fmul", 2, |a, b, _| bits(float(a) * float(b))),
];

const FLOAT: &[ScalarOp] = &[
    ("fadd", 2, |a, b, _| bits(float(a) + float(b))),
    ("fsub", 2, |a, b, _| bits(float(a) - float(b))),
    ("fmin", 2, |a, b, _| float::min(a, b)),
    ("fmax", 2, |a, b, _| float::max(a, b)),
    ("fabs", 1, |a, _, _| float::abs(a)),
    ("fneg", 1, |a, _, _| float::negate(a)),
    ("feq", 2, |a, b, _| (float(a) == float(b)).into()),
    ("fne", 2, |a, b, _| (float(a) != float(b)).into()),
    ("flt", 2, |a, b, _| (float(a) < float(b)).into()),
    ("fle", 2, |a, b, _| (float(a) <= float(b)).into()),
    ("fgt", 2, |a, b, _| (float(a) > float(b)).into()),
    ("fge", 2, |a, b, _| (float(a) >= float(b)).into()),
];

const CONVERT: &[ScalarOp] = &[
    ("itof", 1, |a, _, _| bits(a as i32 as f32)),
    ("utof", 1, |a, _, _| bits(a as f32)),
    ("ftoi", 1, |a, _, _| float::to_signed(a)),
    ("ftou", 1, |a, _, _| float::to_unsigned(a)),
    ("ffloor", 1, |a, _, _| bits(float(a).floor())),
    ("fceil", 1, |a, _, _| bits(float(a).ceil())),
    ("fround", 1, |a, _, _| bits(float(a).round_ties_even())),
];

const DIVIDE: &[ScalarOp] = &[
    ("div", 2, |a, b, _| if b == 0 { 0 } else { (a as i32).wrapping_div(b as i32) as u32 }),
    ("divu", 2, |a, b, _| a.checked_div(b).unwrap_or(0)),
    ("fdiv", 2, |a, b, _| bits(float(a) / float(b))),
    ("fsqrt", 1, |a, _, _| bits(float(a).sqrt())),
];

/// A mnemonic, its result and its carry.
const WITH_CARRY: [(&str, Function, Function); 2] =
    [("addco", ADD, |a, b, _| a.overflowing_add(b).1.into()), ("subbo", SUBTRACT, |a, b, _| (a < b).into())];

pub(super) fn define(table: &mut Table) {
    for (rows, slot, delay) in [
        (ANYWHERE, Slot::ScalarEither, Delay::Integer),
        (INTEGER, Slot::ScalarAlu, Delay::Integer),
        (MULTIPLY, Slot::ScalarMac, Delay::Multiply),
        (FLOAT, Slot::ScalarMac, Delay::Float),
        (CONVERT, Slot::ScalarAlu, Delay::Float),
        (DIVIDE, Slot::ScalarAlu, Delay::Divide),
    ] {
        for &(name, sources, function) in rows {
            let fields = &[SCALAR_OUT, SCALAR, SCALAR, SCALAR][..=sources];
            table.add(name, Instruction::new(fields, slot, delay, Effect::Scalar(function)));
        }
    }
    for (name, result, carry) in WITH_CARRY {
        let effects = Meaning::Effects(vec![Effect::Scalar(result), Effect::Scalar(carry)]);
        let fields = [SCALAR_OUT, SCALAR_OUT, SCALAR, SCALAR];
        table.add(name, Instruction::meaning(&fields, Slot::ScalarAlu, effects));
    }
    for &(name, sources, function) in ANYWHERE {
        let fields = &[Field::Out("a"), Field::Value("a"), Field::Value("a")][..=sources];
        let effect = Effect::Scalar(function);
        table.add(format!("a{name}"), Instruction::new(fields, Slot::VectorEither, Delay::Integer, effect));
    }
    let from_scalar = [Field::Out("a"), Field::In("s")];
    table
        .add("amov", Instruction::new(&from_scalar, Slot::ScalarAlu, Delay::Broadcast, Effect::Scalar(MOVE)));
}
