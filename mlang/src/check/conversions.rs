//! Changes of kind, shape and spread.

use super::{Checker, Operand};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, Op, UnaryOp};
use crate::{Kind, Span, Spread, Storage, StorageType, Type};

/// The kind that holds all of `operands`, and is at least `least`.
pub fn common_kind<'o>(operands: impl IntoIterator<Item = &'o Operand>, least: Kind) -> Kind {
    operands.into_iter().fold(least, |kind, operand| kind.max(operand.ty.kind))
}

pub fn common_spread<'o>(operands: impl IntoIterator<Item = &'o Operand>) -> Spread {
    operands.into_iter().fold(Spread::Scalar, |spread, operand| spread.max(operand.ty.spread))
}

pub fn shapes_differ(first: &Operand, second: &Operand, span: Span) -> Fault {
    Fault::new(span, format!("the shapes differ: `{}` and `{}`", first.ty, second.ty))
}

/// The type of an element-wise result.
pub fn combined_type(operands: &[&Operand], kind: Kind, span: Span) -> Checked<Type> {
    let mut arrays = operands.iter().filter(|operand| !operand.ty.shape.is_empty());
    let first = arrays.next();
    if let Some(first) = first
        && let Some(other) = arrays.find(|other| other.ty.shape != first.ty.shape)
    {
        return Err(shapes_differ(first, other, span));
    }
    Ok(Type::new(kind, first.map_or(&[], |first| &first.ty.shape), common_spread(operands.iter().copied())))
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Operand, kind: Kind) -> Checked<Operand> {
        self.apply(&[operand], Type { kind, ..operand.ty.clone() }, operand.span, |values| {
            Op::Unary(op, values[0])
        })
    }

    /// Raises the kind to at least `kind`.
    pub(super) fn widen(&mut self, mut operand: Operand, kind: Kind) -> Checked<Operand> {
        if operand.ty.kind == Kind::Bool && kind > Kind::Bool {
            operand = self.unary(UnaryOp::BoolToInt, &operand, Kind::Int)?;
        }
        if operand.ty.kind == Kind::Int && kind == Kind::F32 {
            operand = self.unary(UnaryOp::IntToF32, &operand, Kind::F32)?;
        }
        Ok(operand)
    }

    /// Gives two operands one kind, which is at least `least`.
    pub(super) fn unify(
        &mut self,
        left: Operand,
        right: Operand,
        least: Kind,
    ) -> Checked<(Operand, Operand)> {
        let kind = common_kind([&left, &right], least);
        Ok((self.widen(left, kind)?, self.widen(right, kind)?))
    }

    /// Integers of any shape and spread.
    pub(super) fn integers(&mut self, operand: Operand, role: &str) -> Checked<Operand> {
        if operand.ty.kind == Kind::F32 {
            return Err(operand.mismatch(role, "an integer").remedy("round it with `i32(v)`"));
        }
        self.widen(operand, Kind::Int)
    }

    /// One integer, or one per pixel.
    pub(super) fn one_integer(&mut self, operand: Operand, role: &str) -> Checked<Operand> {
        operand.require(operand.ty.shape.is_empty(), role, "one integer")?;
        self.integers(operand, role)
    }

    pub(super) fn scalar_integer(&mut self, operand: Operand, role: &str) -> Checked<Operand> {
        operand.require(!operand.ty.is_image(), role, "a scalar")?;
        self.one_integer(operand, role)
    }

    /// What `u8(operand)` and its like do.
    pub(super) fn convert(&mut self, operand: Operand, storage: Storage) -> Checked<Operand> {
        match (storage, operand.ty.kind) {
            (Storage::Bool, Kind::Int | Kind::F32) => {
                let span = operand.span;
                self.binary(BinaryOp::NotEqual, operand, Operand::constant(0, span), span)
            }
            (Storage::F32, _) | (_, Kind::Bool) | (Storage::I64, Kind::Int) => {
                self.widen(operand, storage.kind())
            }
            _ => self.unary(UnaryOp::Saturate(storage), &operand, Kind::Int),
        }
    }

    /// Gives `operand` exactly the type `ty` of `name`, or of a part of it.
    pub(super) fn convert_for_store(
        &mut self,
        operand: Operand,
        ty: &StorageType,
        name: &str,
    ) -> Checked<Operand> {
        let refusal =
            || Fault::new(operand.span, format!("cannot store `{}` into `{ty}`, in `{name}`", operand.ty));
        if operand.ty.spread > ty.spread {
            let image = StorageType { spread: Spread::Image, ..ty.clone() };
            return Err(refusal()
                .remedy(format!("declare it as `{image}`, or reduce the image, as with `sum` or `at`")));
        }
        if !operand.ty.shape.is_empty() && operand.ty.shape != ty.shape {
            return Err(refusal());
        }
        if ty.storage == Storage::Bool {
            operand.require_bool(&format!("what is stored into `{name}`"))?;
        }
        let converted = self.convert(operand, ty.storage)?;
        self.broadcast(converted, ty.value_type())
    }

    pub(super) fn broadcast(&mut self, operand: Operand, ty: Type) -> Checked<Operand> {
        if operand.ty == ty {
            return Ok(operand);
        }
        self.apply(&[&operand], ty, operand.span, |values| Op::Broadcast(values[0]))
    }

    /// Takes a scalar as the image that is constant.
    pub(super) fn spread_to_image(&mut self, operand: Operand) -> Checked<Operand> {
        let ty = Type { spread: Spread::Image, ..operand.ty.clone() };
        self.broadcast(operand, ty)
    }
}
