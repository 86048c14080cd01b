//! Blocks, choices and loops.

use super::names::{Binding, Role};
use super::sizes::Dependence;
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
        for statement in statements {
            self.statement(statement)?;
            if self.frame.returned.is_some() {
                break;
            }
        }
        Ok(())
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
            Statement::Conditional(choice) => self.chain(choice, 0),
            Statement::While(arm) => self.while_loop(arm),
            Statement::For(range, body) => {
                self.fill_table(range, body).map_or_else(|| self.for_loop(range, body), Ok)
            }
            Statement::Break(span) => self.leave_loop(*span),
            Statement::Return(result, span) => self.leave_function(result, *span),
            Statement::Require(require) => self.require(require),
        }
    }

    /// Captures a block that may not run, or may run again. A `condition` that is an image masks it.
    fn uncertain<T>(
        &mut self,
        condition: Option<&Operand>,
        inner: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<Block> {
        let outer = (self.frame.masks, self.frame.mask_size);
        if let Some(condition) = condition
            && let Some(size) = self.size_of(condition)
        {
            self.meet(outer.1.unwrap_or(size), size, "the masks", condition.span);
            (self.frame.masks, self.frame.mask_size) = (outer.0 + 1, Some(size));
        }
        self.frame.uncertain_blocks += 1;
        let result = self.capture(inner);
        self.frame.uncertain_blocks -= 1;
        (self.frame.masks, self.frame.mask_size) = outer;
        Ok(result?.0)
    }

    /// A block of the source, whose statements join the current block. `span` is its statement's.
    fn scope(&mut self, statements: &'a [Statement], span: Span) -> Checked<()> {
        self.nested(span, |checker| checker.scoped(|checker| checker.statements(statements)))
    }

    fn body(&mut self, statements: &'a [Statement], condition: &Operand) -> Checked<Block> {
        self.uncertain(Some(condition), |checker| checker.scope(statements, condition.span))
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
    pub(super) fn branch(&mut self, test: &Operand, then: Block, otherwise: Block) -> Checked<()> {
        let condition = self.value_of(test)?;
        let kind = match test.ty.spread {
            Spread::Image => StatementKind::Where { condition, then, otherwise },
            Spread::Scalar => StatementKind::If { condition, then, otherwise },
        };
        self.emit(kind, test.span)
    }

    /// The arms of `choice` from `first` on. Those that a constant condition rules out are not checked.
    fn chain(&mut self, choice: &'a Conditional, first: usize) -> Checked<()> {
        for (position, arm) in choice.arms.iter().enumerate().skip(first) {
            let condition = self.arm_condition(arm, choice.is_where)?;
            let arms = &choice.arms[position..];
            match condition.truth() {
                Some(false) => {}
                Some(true) => return self.scope(&arm.body, condition.span),
                None if arms.len() == 1 || self.open_blocks + arms.len() <= DEEPEST_CHAIN => {
                    let then = self.body(&arm.body, &condition)?;
                    let otherwise =
                        self.uncertain(Some(&condition), |checker| checker.chain(choice, position + 1))?;
                    return self.branch(&condition, then, otherwise);
                }
                None if choice.is_where => return self.flat_where_chain(condition, arms, &choice.otherwise),
                None => return self.flat_if_chain(condition, arms, &choice.otherwise),
            }
        }
        self.scope(&choice.otherwise, choice.arms[choice.arms.len() - 1].condition.span)
    }

    /// One `where` after another, each for the pixels that no earlier arm took. `first` is the first condition.
    fn flat_where_chain(
        &mut self,
        first: Operand,
        arms: &'a [Arm],
        otherwise: &'a [Statement],
    ) -> Checked<()> {
        let (mut remaining, mut first) = (Operand::constant(true, first.span), Some(first));
        for arm in arms {
            let condition = first.take().map_or_else(|| self.arm_condition(arm, true), Ok)?;
            let (span, declined) = (condition.span, self.unary(UnaryOp::Not, &condition, Kind::Bool)?);
            let taken = self.binary(BinaryOp::And, remaining.clone(), condition, span)?;
            let body = self.body(&arm.body, &taken)?;
            self.branch(&taken, body, Block::new())?;
            remaining = self.binary(BinaryOp::And, remaining, declined, span)?;
        }
        let otherwise = self.body(otherwise, &remaining)?;
        self.branch(&remaining, otherwise, Block::new())
    }

    /// One `if` after another, each tried while a flag says that no earlier arm was taken.
    fn flat_if_chain(&mut self, first: Operand, arms: &'a [Arm], otherwise: &'a [Statement]) -> Checked<()> {
        let (span, mut first) = (first.span, Some(first));
        let flag = StorageType { storage: Storage::Bool, shape: Vec::new(), spread: Spread::Scalar };
        let undecided = self.declare("undecided", flag, Operand::constant(true, span), span)?;
        for arm in arms {
            let (attempt, truth) = self.capture(|checker| {
                let condition = first.take().map_or_else(|| checker.arm_condition(arm, false), Ok)?;
                if condition.truth() != Some(false) {
                    let declined = checker.unary(UnaryOp::Not, &condition, Kind::Bool)?;
                    checker.store(undecided, &[], &declined, condition.span)?;
                    let body = checker.body(&arm.body, &condition)?;
                    checker.branch(&condition, body, Block::new())?;
                }
                Ok(condition.truth())
            })?;
            self.if_set(undecided, attempt, arm.condition.span)?;
            if truth == Some(true) {
                return Ok(());
            }
        }
        let otherwise = self.uncertain(None, |checker| checker.scope(otherwise, span))?;
        self.if_set(undecided, otherwise, span)
    }

    fn if_set(&mut self, flag: VariableId, then: Block, span: Span) -> Checked<()> {
        let is_set = self.read(flag, span)?;
        self.branch(&is_set, then, Block::new())
    }

    fn loop_body(
        &mut self,
        statements: &'a [Statement],
        condition: Option<&Operand>,
        span: Span,
    ) -> Checked<Block> {
        let outer = self.frame.masks_outside_loop.replace(self.frame.masks);
        let body = self.uncertain(condition, |checker| checker.scope(statements, span));
        self.frame.masks_outside_loop = outer;
        body
    }

    fn while_loop(&mut self, arm: &'a Arm) -> Checked<()> {
        let (head, (condition, test)) = self.capture(|checker| {
            let test = checker.condition(&arm.condition)?;
            Ok((checker.value_of(&test)?, test))
        })?;
        let body = self.loop_body(&arm.body, Some(&test), arm.condition.span)?;
        self.emit(StatementKind::While { head, condition, body }, arm.condition.span)
    }

    fn for_loop(&mut self, range: &'a IndexRange, statements: &'a [Statement]) -> Checked<()> {
        let mut bound = |expression| {
            let bound = self.operand(expression)?;
            let bound = self.scalar_integer(bound, "a bound of a loop")?;
            self.value_of(&bound)
        };
        let (start, end, span) = (bound(&range.start)?, bound(&range.end)?, range.index.span);
        let index = self.new_value(Type::scalar(Kind::Int), None, Dependence::Run("a loop's index"));
        let body = self.scoped(|checker| {
            let counter = Operand { ty: Type::scalar(Kind::Int), atom: Atom::Value(index), span };
            checker.bind(&range.index, Binding::Fixed(Term::Operand(counter), Role::LoopIndex));
            checker.loop_body(statements, None, span)
        })?;
        self.emit(StatementKind::For { index, start, end, inclusive: range.inclusive, body }, span)
    }

    fn leave_function(&mut self, result: &'a Expression, span: Span) -> Checked<()> {
        if self.open_functions.is_empty() {
            return Err(Fault::new(span, "`return` is not inside a function")
                .remedy("store the result to an `output`"));
        }
        if self.frame.uncertain_blocks > 0 {
            return Err(Fault::new(span, "`return` may only end a function, or a branch of an `if` whose condition is a constant")
                .remedy("keep the result in a `var`, and return that at the end; a `param`, a `var` and an image's size are no constants"));
        }
        self.frame.returned = Some(self.term(result)?);
        Ok(())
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
