//! Operators and the other element-wise operations.

use super::conversions::{combined_type, common_kind};
use super::{Checker, Operand};
use crate::diagnostic::Checked;
use crate::program::{BinaryOp, Op, UnaryOp};
use crate::syntax::tree::Prefix;
use crate::{Kind, Span};

impl Checker<'_> {
    pub(super) fn prefix(&mut self, prefix: Prefix, operand: Operand) -> Checked<Operand> {
        match prefix {
            Prefix::Negate => return self.numeric(UnaryOp::Negate, operand, Kind::Int),
            Prefix::Not => operand.require_bool("the operand of `!`")?,
            Prefix::Complement => operand
                .require(operand.ty.kind == Kind::Int, "the operand of `~`", "an integer")
                .map_err(|fault| fault.remedy("`~` flips an integer's bits, and `!` negates a bool"))?,
        }
        self.unary(UnaryOp::Not, &operand, operand.ty.kind)
    }

    /// An operation that keeps its operand's kind, once that is at least `least`.
    pub(super) fn numeric(&mut self, op: UnaryOp, operand: Operand, least: Kind) -> Checked<Operand> {
        let operand = self.widen(operand, least)?;
        self.unary(op, &operand, operand.ty.kind)
    }

    pub(super) fn logical(
        &mut self,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Checked<Operand> {
        let role = if op == BinaryOp::And { "an operand of `&&`" } else { "an operand of `||`" };
        left.require_bool(role)?;
        right.require_bool(role)?;
        self.binary(op, left, right, span)
    }

    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Checked<Operand> {
        use BinaryOp::*;
        if let Some(role) = integer_role(op) {
            for operand in [&left, &right] {
                operand
                    .require(operand.ty.kind != Kind::F32, role, "an integer")
                    .map_err(|fault| fault.prefer(f32_remedy(op)))?;
            }
        }
        let (op, least) = match (common_kind([&left, &right], Kind::Bool), op) {
            (Kind::Bool, Equal) => {
                let differs = self.binary(Xor, left, right, span)?;
                return self.unary(UnaryOp::Not, &differs, Kind::Bool);
            }
            (Kind::Bool, And | Min) => (And, Kind::Bool),
            (Kind::Bool, Or | Max) => (Or, Kind::Bool),
            (Kind::Bool, Xor | NotEqual) => (Xor, Kind::Bool),
            _ => (op, Kind::Int),
        };
        let (left, right) = self.unify(left, right, least)?;
        let ty = combined_type(
            &[&left, &right],
            if op.is_comparison() { Kind::Bool } else { left.ty.kind },
            span,
        )?;
        self.apply(&[&left, &right], ty, span, |values| Op::Binary(op, values[0], values[1]))
    }

    pub(super) fn select(
        &mut self,
        condition: Operand,
        then: Operand,
        otherwise: Operand,
        span: Span,
    ) -> Checked<Operand> {
        condition.require_bool("the condition of `select`")?;
        let (then, otherwise) = self.unify(then, otherwise, Kind::Bool)?;
        let operands = [&condition, &then, &otherwise];
        let ty = combined_type(&operands, then.ty.kind, span)?;
        self.apply(&operands, ty, span, |values| Op::Select {
            condition: values[0],
            then: values[1],
            otherwise: values[2],
        })
    }
}

fn f32_remedy(op: BinaryOp) -> Option<&'static str> {
    match op {
        BinaryOp::Remainder => Some("for f32, write `a - floor(a / b) * b`"),
        BinaryOp::Xor => Some("`^` is exclusive or; write a power as `a * a` or `pow(a, b)`"),
        _ => None,
    }
}

/// What to call an operand of `op`, if `op` takes no f32.
fn integer_role(op: BinaryOp) -> Option<&'static str> {
    match op {
        BinaryOp::Remainder => Some("an operand of `%`"),
        BinaryOp::ShiftLeft | BinaryOp::ShiftRight => Some("an operand of a shift"),
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => Some("an operand of `&`, `|` or `^`"),
        _ => None,
    }
}
