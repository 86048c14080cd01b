//! Adds statements to the typed program, or evaluates them at once when they are constant.

use super::sizes::Dependence;
use super::{Atom, Checker, Operand};
use crate::diagnostic::{Checked, Fault};
use crate::interpreter::{Grid, Tensor, evaluate};
use crate::program::{Block, Op, SizeId, Statement, StatementKind, Value, ValueId};
use crate::{Span, Type, limits};

/// Handling this many elements of a constant array costs about as much as one step of inlining.
pub const ELEMENTS_PER_STEP: usize = 4;

/// Refuses a type with too many elements or dimensions.
pub fn check_size(ty: &Type, span: Span) -> Checked<()> {
    if ty.shape.len() > limits::NESTING {
        return Err(Fault::too_deep(span));
    }
    let (limit, what) = match ty.is_image() {
        true => (limits::PIXEL_ELEMENTS, "elements per pixel"),
        false => (limits::ARRAY_ELEMENTS, "elements in an array"),
    };
    if ty.shape.iter().fold(1_usize, |count, &length| count.saturating_mul(length)) > limit {
        return Err(Fault::new(span, format!("`{ty}` is past the limit of {limit} {what}")));
    }
    Ok(())
}

/// The number of elements that evaluating `op` reads or writes.
fn elements_handled(op: &Op, ty: &Type, operands: &[&Operand]) -> usize {
    match op {
        Op::Dot(..) | Op::Matmul(..) => ty.elements() * operands[1].ty.shape[0],
        Op::Reduce(..) => operands[0].ty.elements(),
        _ => ty.elements(),
    }
}

impl Checker<'_> {
    pub(super) fn emit(&mut self, kind: StatementKind, span: Span) -> Checked<()> {
        self.operations += usize::from(!matches!(kind, StatementKind::Define { op: Op::Constant(_), .. }));
        if self.operations > limits::OPERATIONS {
            let message =
                format!("the program is past the limit of {} operations after inlining", limits::OPERATIONS);
            return Err(Fault::new(span, message).remedy("use a `for` loop, which is not unrolled"));
        }
        self.block.push(Statement { kind, span: self.user_span(span) });
        Ok(())
    }

    /// Runs `inner`, and gives the statements that it emitted as a block of their own.
    pub(super) fn capture<T>(&mut self, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<(Block, T)> {
        let outer = std::mem::take(&mut self.block);
        self.open_blocks += 1;
        let result = inner(self);
        self.open_blocks -= 1;
        let block = std::mem::replace(&mut self.block, outer);
        Ok((block, result?))
    }

    pub(super) fn new_value(&mut self, ty: Type, size: Option<SizeId>, dependence: Dependence) -> ValueId {
        self.sizes.dependences.push(dependence);
        self.program.values.push(Value { ty, size, name: None });
        ValueId(self.program.values.len() as u32 - 1)
    }

    /// Emits `op`, whose result is never a constant.
    pub(super) fn define(&mut self, op: Op, ty: Type, span: Span) -> Checked<Operand> {
        self.define_sized(op, ty, None, span)
    }

    /// The same for an `op` whose result may have a `size` other than its operands'.
    pub(super) fn define_sized(
        &mut self,
        op: Op,
        ty: Type,
        size: Option<SizeId>,
        span: Span,
    ) -> Checked<Operand> {
        check_size(&ty, span)?;
        self.check_element_wise(&op, span)?;
        let size = size.or(self.operand_size(&op, span)).or(self.step_size);
        let size = ty.is_image().then(|| size.unwrap_or_else(|| self.sizes.free()));
        let dependence = self.sizes.dependence(&op, &ty);
        let result = self.new_value(ty.clone(), size, dependence);
        self.emit(StatementKind::Define { result, op }, span)?;
        Ok(Operand { ty, atom: Atom::Value(result), span })
    }

    /// The value that holds `operand`. A constant is defined afresh wherever it is used.
    pub(super) fn value_of(&mut self, operand: &Operand) -> Checked<ValueId> {
        match &operand.atom {
            Atom::Value(value) => Ok(*value),
            Atom::Constant(data) => {
                let op = Op::Constant(Box::new(data.clone()));
                let result = self.new_value(operand.ty.clone(), None, Dependence::Sizes(op.clone()));
                self.emit(StatementKind::Define { result, op }, operand.span)?;
                Ok(result)
            }
        }
    }

    /// The operation that `build` makes from the values of `operands`. If they are all constants, the
    /// interpreter evaluates it now.
    pub(super) fn apply(
        &mut self,
        operands: &[&Operand],
        ty: Type,
        span: Span,
        build: impl FnOnce(&[ValueId]) -> Op,
    ) -> Checked<Operand> {
        let constants: Option<Vec<Tensor>> = operands.iter().map(|operand| operand.tensor()).collect();
        let Some(constants) = constants.filter(|_| !ty.is_image()) else {
            let values =
                operands.iter().map(|operand| self.value_of(operand)).collect::<Checked<Vec<_>>>()?;
            return self.define(build(&values), ty, span);
        };
        check_size(&ty, span)?;
        let op = build(&(0..operands.len() as u32).map(ValueId).collect::<Vec<_>>());
        self.spend(1 + elements_handled(&op, &ty, operands) / ELEMENTS_PER_STEP, span)?;
        let data = evaluate(&op, &ty, &|value| constants[value.index()], Grid::NONE)
            .map_err(|error| Fault::new(span, error.to_string()))?;
        Ok(Operand { ty, atom: Atom::Constant(data), span })
    }
}

impl Operand {
    fn tensor(&self) -> Option<Tensor<'_>> {
        match &self.atom {
            Atom::Constant(data) => Some(Tensor { data, ty: &self.ty }),
            Atom::Value(_) => None,
        }
    }
}
