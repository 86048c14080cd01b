//! `argmin` and `argmax`, spelt with reductions and comparisons.

use super::builtins::Arguments;
use super::{Checker, Operand, Term};
use crate::diagnostic::Checked;
use crate::program::{BinaryOp, Reduction};
use crate::{Array, Data, Span};

impl Checker<'_> {
    pub(super) fn first_extreme(&mut self, op: Reduction, call: &mut Arguments) -> Checked<Operand> {
        let (operand, span) = (call.value()?, call.span);
        match (operand.ty.is_image(), &operand.ty.shape[..]) {
            (true, []) => {
                let best = self.reduce(op, operand.clone(), call)?;
                self.call_prelude("first_pixel", [operand, best].map(Term::Operand).into(), span)
            }
            (true, &[length]) => self.first_in_each_pixel(op, &operand, length, span),
            (false, &[length]) => {
                let best = self.reduce(op, operand.clone(), call)?;
                let is_best = self.binary(BinaryOp::Equal, operand, best.clone(), span)?;
                let is_all_nan = self.binary(BinaryOp::NotEqual, best.clone(), best, span)?;
                let counts = self.binary(BinaryOp::Or, is_best, is_all_nan, span)?;
                let indices = Data::Int(Array::from_shape_fn(vec![length], |at| at[0] as i64));
                let last = Operand::constant(length as i64 - 1, span);
                let candidates = self.select(counts, Operand::constant(indices, span), last, span)?;
                self.reduce(Reduction::Min, candidates, call)
            }
            _ => Err(operand
                .mismatch(&call.role("argument"), "an image of single elements or a one-dimensional array")),
        }
    }

    fn first_in_each_pixel(
        &mut self,
        op: Reduction,
        array: &Operand,
        length: usize,
        span: Span,
    ) -> Checked<Operand> {
        let op = if op == Reduction::Min { BinaryOp::Min } else { BinaryOp::Max };
        let items = (0..length).map(|position| self.item_at(array, position)).collect::<Checked<Vec<_>>>()?;
        let best = items[1..]
            .iter()
            .try_fold(items[0].clone(), |best, item| self.binary(op, best, item.clone(), span))?;
        // Nothing equals a NaN, so a pixel that has only those keeps the 0.
        items.into_iter().enumerate().rev().try_fold(Operand::constant(0, span), |later, (position, item)| {
            let is_best = self.binary(BinaryOp::Equal, item, best.clone(), span)?;
            self.select(is_best, Operand::constant(position as i64, span), later, span)
        })
    }
}
