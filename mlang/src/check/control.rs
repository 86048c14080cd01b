//! Blocks, choices and loops.

use super::names::{Binding, Role};
use super::{Atom, Checker, Operand, Term};
use crate::diagnostic::{Checked, Fault};
use crate::program::{BinaryOp, Block, StatementKind, UnaryOp, VariableId};
use crate::syntax::tree::{Arm, Conditional, Expression, IndexRange, Statement};
use crate::{Kind, Span, Spread, Storage, StorageType, Type};

/// An `else` chain nests while it stays within this many blocks, and is flat otherwise, so that no
/// later pass has to recurse deeply.
const DEEPEST_CHAIN: usize = 24;

impl<'a> Checker<'a> {
    pub(super) fn statements(&mut self, statements: &'a [Statement]) -> Checked<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    pub(super) fn statement(&mut self, statement: &'a Statement) -> Checked<()> {
        match statement {
            Statement::Let(definition) => {
                let value = self.defined_value(definition)?;
                self.bind(&definition.name, Binding::Fixed(value, Role::Let));
                Ok(())
            }
            Statement::Var(definition) => self.var(definition),
            Statement::Assign(assignment) => self.assign(assignment),
            Statement::Conditional(choice) => match choice.arms.len() {
                arms if arms == 1 || self.open_blocks + arms <= DEEPEST_CHAIN => self.nested_chain(choice, 0),
                _ if choice.is_where => self.flat_where_chain(choice),
                _ => self.flat_if_chain(choice),
            },
            Statement::While(arm) => self.while_loop(arm),
            Statement::For(range, body) => self.for_loop(range, body),
            Statement::Break(span) => self.leave_loop(*span),
        }
    }

    /// Runs `inner` with one more mask open, if `is_masked`.
    fn masked<T>(&mut self, is_masked: bool, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.frame.masks += usize::from(is_masked);
        let result = inner(self);
        self.frame.masks -= usize::from(is_masked);
        result
    }

    /// A block of the source. `span` is its statement's.
    fn body(&mut self, statements: &'a [Statement], is_masked: bool, span: Span) -> Checked<Block> {
        let inner = |checker: &mut Self| {
            checker.scoped(|checker| checker.capture(|checker| checker.statements(statements)))
        };
        Ok(self.nested(span, |checker| checker.masked(is_masked, inner))?.0)
    }

    fn condition(&mut self, expression: &'a Expression) -> Checked<Operand> {
        let condition = self.operand(expression)?;
        condition.require_bool("a condition")?;
        condition.require(condition.ty.shape.is_empty(), "a condition", "one bool")?;
        Ok(condition)
    }

    fn arm_condition(&mut self, arm: &'a Arm, is_where: bool) -> Checked<Operand> {
        let condition = self.condition(&arm.condition)?;
        match (is_where, condition.ty.is_image()) {
            (false, true) => Err(condition
                .mismatch("the condition of `if`", "a scalar")
                .remedy("choose per pixel with `where`, or reduce the condition with `any` or `all`")),
            (true, false) => {
                Err(condition.mismatch("the condition of `where`", "an image").remedy("use `if`"))
            }
            _ => Ok(condition),
        }
    }

    /// Emits a `where` for an image condition, and an `if` for a scalar one.
    fn branch(&mut self, test: &Operand, then: Block, otherwise: Block) -> Checked<()> {
        let condition = self.value_of(test)?;
        let kind = match test.ty.spread {
            Spread::Image => StatementKind::Where { condition, then, otherwise },
            Spread::Scalar => StatementKind::If { condition, then, otherwise },
        };
        self.emit(kind, test.span)
    }

    fn nested_chain(&mut self, choice: &'a Conditional, position: usize) -> Checked<()> {
        let (arm, is_where) = (&choice.arms[position], choice.is_where);
        let condition = self.arm_condition(arm, is_where)?;
        let then = self.body(&arm.body, is_where, condition.span)?;
        let otherwise = if position + 1 < choice.arms.len() {
            self.masked(is_where, |checker| {
                checker.capture(|checker| checker.nested_chain(choice, position + 1))
            })?
            .0
        } else {
            self.body(&choice.otherwise, is_where, condition.span)?
        };
        self.branch(&condition, then, otherwise)
    }

    /// One `where` after another, each for the pixels that no earlier arm took.
    fn flat_where_chain(&mut self, choice: &'a Conditional) -> Checked<()> {
        let mut remaining = Operand::constant(true, choice.arms[0].condition.span);
        for arm in &choice.arms {
            let condition = self.arm_condition(arm, true)?;
            let (span, declined) = (condition.span, self.unary(UnaryOp::Not, &condition, Kind::Bool)?);
            let taken = self.binary(BinaryOp::And, remaining.clone(), condition, span)?;
            let body = self.body(&arm.body, true, span)?;
            self.branch(&taken, body, Block::new())?;
            remaining = self.binary(BinaryOp::And, remaining, declined, span)?;
        }
        let otherwise = self.body(&choice.otherwise, true, remaining.span)?;
        self.branch(&remaining, otherwise, Block::new())
    }

    /// One `if` after another, each tried while a flag says that no earlier arm was taken.
    fn flat_if_chain(&mut self, choice: &'a Conditional) -> Checked<()> {
        let span = choice.arms[0].condition.span;
        let flag = StorageType { storage: Storage::Bool, shape: Vec::new(), spread: Spread::Scalar };
        let undecided = self.declare("undecided", flag, Operand::constant(true, span), span)?;
        for arm in &choice.arms {
            let (attempt, ()) = self.capture(|checker| {
                let condition = checker.arm_condition(arm, false)?;
                let declined = checker.unary(UnaryOp::Not, &condition, Kind::Bool)?;
                checker.store(undecided, &[], &declined, condition.span)?;
                let body = checker.body(&arm.body, false, condition.span)?;
                checker.branch(&condition, body, Block::new())
            })?;
            self.if_set(undecided, attempt, arm.condition.span)?;
        }
        let otherwise = self.body(&choice.otherwise, false, span)?;
        self.if_set(undecided, otherwise, span)
    }

    fn if_set(&mut self, flag: VariableId, then: Block, span: Span) -> Checked<()> {
        let is_set = self.read(flag, span)?;
        self.branch(&is_set, then, Block::new())
    }

    fn loop_body(&mut self, statements: &'a [Statement], is_masked: bool, span: Span) -> Checked<Block> {
        let outer = self.frame.masks_outside_loop.replace(self.frame.masks);
        let body = self.body(statements, is_masked, span);
        self.frame.masks_outside_loop = outer;
        body
    }

    fn while_loop(&mut self, arm: &'a Arm) -> Checked<()> {
        let (head, (condition, is_image)) = self.capture(|checker| {
            let condition = checker.condition(&arm.condition)?;
            Ok((checker.value_of(&condition)?, condition.ty.is_image()))
        })?;
        let body = self.loop_body(&arm.body, is_image, arm.condition.span)?;
        self.emit(StatementKind::While { head, condition, body }, arm.condition.span)
    }

    fn for_loop(&mut self, range: &'a IndexRange, statements: &'a [Statement]) -> Checked<()> {
        let mut bound = |expression| {
            let bound = self.operand(expression)?;
            let bound = self.scalar_integer(bound, "a bound of a loop")?;
            self.value_of(&bound)
        };
        let (start, end, span) = (bound(&range.start)?, bound(&range.end)?, range.index.span);
        let index = self.new_value(Type::scalar(Kind::Int));
        let body = self.scoped(|checker| {
            let counter = Operand { ty: Type::scalar(Kind::Int), atom: Atom::Value(index), span };
            checker.bind(&range.index, Binding::Fixed(Term::Operand(counter), Role::LoopIndex));
            checker.loop_body(statements, false, span)
        })?;
        self.emit(StatementKind::For { index, start, end, inclusive: range.inclusive, body }, span)
    }

    fn leave_loop(&mut self, span: Span) -> Checked<()> {
        match self.frame.masks_outside_loop {
            None => Err(Fault::new(span, "`break` is not inside a loop")),
            Some(masks) if masks < self.frame.masks => {
                Err(Fault::new(span, "`break` cannot leave a `where` or a per-pixel `while`")
                    .remedy("let pixels drop out through a `while` condition, or break under `if any(...)`"))
            }
            Some(_) => self.emit(StatementKind::Break, span),
        }
    }
}
