//! The number rules: operations on one element at a time.

use super::angles::reduce_angle;
use super::tensor::{Element, Ranked};
use super::{Grid, Tensor};
use crate::program::{BinaryOp, UnaryOp};
use crate::{Data, Kind, Type};

fn map<T: Element, R: Element>(operand: Tensor, function: impl Fn(T) -> R) -> Data {
    R::wrap(T::array(operand.data).mapv(function).into_shared())
}

pub fn unary(op: UnaryOp, operand: Tensor) -> Data {
    match (op, operand.ty.kind) {
        (UnaryOp::Negate, Kind::F32) => map(operand, |number: f32| -number),
        (UnaryOp::Negate, _) => map(operand, i64::wrapping_neg),
        (UnaryOp::Abs, Kind::F32) => map(operand, f32::abs),
        (UnaryOp::Abs, _) => map(operand, i64::wrapping_abs),
        (UnaryOp::Not, Kind::Bool) => map(operand, |truth: bool| !truth),
        (UnaryOp::Not, _) => map(operand, |bits: i64| !bits),
        (UnaryOp::Sqrt, _) => map(operand, f32::sqrt),
        (UnaryOp::Floor, _) => map(operand, f32::floor),
        (UnaryOp::Ceil, _) => map(operand, f32::ceil),
        (UnaryOp::Round, _) => map(operand, f32::round_ties_even),
        (UnaryOp::BoolToInt, _) => map::<bool, _>(operand, i64::from),
        (UnaryOp::IntToF32, _) => map(operand, |number: i64| number as f32),
        (UnaryOp::Saturate(storage), kind) => {
            let (low, high) = storage.range().expect("only integer types saturate");
            match kind {
                Kind::F32 => map(operand, |number| to_integer(number).clamp(low, high)),
                _ => map(operand, |number: i64| number.clamp(low, high)),
            }
        }
        (UnaryOp::ReduceAngle, _) => map(operand, reduce_angle),
        (UnaryOp::F32ToBits, _) => map(operand, |number: f32| i64::from(number.to_bits() as i32)),
        (UnaryOp::BitsToF32, _) => map(operand, |bits: i64| f32::from_bits(bits as u32)),
    }
}

/// M's `i64(number)`. Rust's cast saturates and takes NaN to 0, as M does.
pub fn to_integer(number: f32) -> i64 {
    number.round_ties_even() as i64
}

fn floor_divide(dividend: i64, divisor: i64) -> i64 {
    if divisor == 0 {
        return 0;
    }
    let rounded_up = dividend.wrapping_rem(divisor) != 0 && (dividend < 0) != (divisor < 0);
    dividend.wrapping_div(divisor) - i64::from(rounded_up)
}

fn floor_remainder(dividend: i64, divisor: i64) -> i64 {
    if divisor == 0 {
        0
    } else {
        dividend.wrapping_sub(floor_divide(dividend, divisor).wrapping_mul(divisor))
    }
}

/// Two operands and the type of their result.
struct Pair<'a> {
    left: Tensor<'a>,
    right: Tensor<'a>,
    ty: &'a Type,
    grid: Grid<'a>,
}

impl Pair<'_> {
    fn map<T: Element, R: Element>(&self, function: impl Fn(T, T) -> R) -> Data {
        let (left, right) = (self.left.reader(), self.right.reader());
        self.grid.tabulate(self.ty, |pixel, position| function(left(pixel, position), right(pixel, position)))
    }

    /// The operations that need only an order.
    fn ordered<T: Element>(&self, op: BinaryOp) -> Data {
        match op {
            BinaryOp::Min => self.map(<T as Ranked>::least),
            BinaryOp::Max => self.map(<T as Ranked>::greatest),
            BinaryOp::Equal => self.map(|a: T, b| a == b),
            BinaryOp::NotEqual => self.map(|a: T, b| a != b),
            BinaryOp::Less => self.map(|a: T, b| a < b),
            BinaryOp::LessEqual => self.map(|a: T, b| a <= b),
            BinaryOp::Greater => self.map(|a: T, b| a > b),
            BinaryOp::GreaterEqual => self.map(|a: T, b| a >= b),
            _ => unreachable!("the checker does not allow {op:?} on {}", self.left.ty),
        }
    }
}

pub fn binary(op: BinaryOp, left: Tensor, right: Tensor, ty: &Type, grid: Grid) -> Data {
    let pair = Pair { left, right, ty, grid };
    match (left.ty.kind, op) {
        (Kind::Bool, BinaryOp::And) => pair.map(|a: bool, b| a & b),
        (Kind::Bool, BinaryOp::Or) => pair.map(|a: bool, b| a | b),
        (Kind::Bool, BinaryOp::Xor) => pair.map(|a: bool, b| a ^ b),
        (Kind::Bool, _) => pair.ordered::<bool>(op),
        (Kind::Int, BinaryOp::Add) => pair.map(i64::wrapping_add),
        (Kind::Int, BinaryOp::Subtract) => pair.map(i64::wrapping_sub),
        (Kind::Int, BinaryOp::Multiply) => pair.map(i64::wrapping_mul),
        (Kind::Int, BinaryOp::Divide) => pair.map(floor_divide),
        (Kind::Int, BinaryOp::Remainder) => pair.map(floor_remainder),
        (Kind::Int, BinaryOp::ShiftLeft) => pair.map(|a: i64, count| a << count.clamp(0, 63)),
        (Kind::Int, BinaryOp::ShiftRight) => pair.map(|a: i64, count| a >> count.clamp(0, 63)),
        (Kind::Int, BinaryOp::And) => pair.map(|a: i64, b| a & b),
        (Kind::Int, BinaryOp::Or) => pair.map(|a: i64, b| a | b),
        (Kind::Int, BinaryOp::Xor) => pair.map(|a: i64, b| a ^ b),
        (Kind::Int, _) => pair.ordered::<i64>(op),
        (Kind::F32, BinaryOp::Add) => pair.map(|a: f32, b| a + b),
        (Kind::F32, BinaryOp::Subtract) => pair.map(|a: f32, b| a - b),
        (Kind::F32, BinaryOp::Multiply) => pair.map(|a: f32, b| a * b),
        (Kind::F32, BinaryOp::Divide) => pair.map(|a: f32, b| a / b),
        (Kind::F32, _) => pair.ordered::<f32>(op),
    }
}

pub fn select<T: Element>(condition: Tensor, then: Tensor, otherwise: Tensor, ty: &Type, grid: Grid) -> Data {
    let (condition, then, otherwise) =
        (condition.reader::<bool>(), then.reader::<T>(), otherwise.reader::<T>());
    grid.tabulate(ty, |pixel, position| {
        if condition(pixel, position) { then(pixel, position) } else { otherwise(pixel, position) }
    })
}
