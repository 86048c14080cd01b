//! Statements, and how pixels leave them.
//!
//! A pixel that meets a `break`, a `continue` or a `return` is set aside with its variables as they are. The code that
//! follows runs as if it had not, and where the jump lands a selection brings it back. So no store is masked.

use mlang::Checked;
use mlang::program::{Block, StatementKind};

use super::{Lowering, Variables};
use crate::checked::{Expression, Shader, Statement};
use crate::graph::Tensor;
use crate::value::Value;

/// Under a uniform condition, arms of this size are worth a true branch, though it ends the fusion of pixel operations.
const LEAST_BRANCHED_SIZE: usize = 100;
/// Keeps the typed program's blocks shallow.
const DEEPEST_BRANCH: usize = 100;

#[derive(Clone, Copy)]
pub enum Exit {
    Break,
    Continue,
    Return,
}

/// The pixels that have taken one kind of exit.
pub struct Path {
    pub when: Tensor,
    pub variables: Variables,
}

/// How a statement ends. Each condition is relative to the statement's start.
pub struct Outcome {
    /// Where the next statement is reached. The lowering's own variables are for those pixels.
    pub goes_on: Tensor,
    /// By [`Exit`].
    pub exits: [Option<Path>; 3],
}

/// One side of a choice, after it has run.
pub struct Arm<T> {
    pub result: T,
    variables: Variables,
    block: Block,
}

impl<'a> Lowering<'a, '_> {
    pub(super) fn straight(&mut self) -> Outcome {
        Outcome { goes_on: self.graph.truth(true), exits: [None, None, None] }
    }

    pub(super) fn has_ended(&self, outcome: &Outcome) -> bool {
        self.graph.known(outcome.goes_on) == Some(false)
    }

    pub(super) fn block(&mut self, statements: &'a [Statement]) -> Checked<Outcome> {
        let mut outcome = self.straight();
        for statement in statements {
            self.then(&mut outcome, |lowering| lowering.statement(statement))?;
        }
        Ok(outcome)
    }

    /// Extends `so_far` by what comes next, unless no pixel gets there.
    pub(super) fn then(
        &mut self,
        so_far: &mut Outcome,
        next: impl FnOnce(&mut Self) -> Checked<Outcome>,
    ) -> Checked<()> {
        if !self.has_ended(so_far) {
            let next = self.masked(so_far.goes_on, next)?;
            self.add_exits(so_far, so_far.goes_on, next.exits);
            so_far.goes_on = self.graph.and(so_far.goes_on, next.goes_on);
        }
        Ok(())
    }

    /// Adds the exits of code that runs under `condition`.
    fn add_exits(&mut self, outcome: &mut Outcome, condition: Tensor, exits: [Option<Path>; 3]) {
        for (known, later) in outcome.exits.iter_mut().zip(exits) {
            let Some(Path { when, variables }) = later else { continue };
            let when = self.graph.and(condition, when);
            *known = Some(match known.take() {
                None => Path { when, variables },
                Some(earlier) => Path {
                    when: self.graph.or(earlier.when, when),
                    variables: self.choose(earlier.when, &earlier.variables, &variables),
                },
            });
        }
    }

    /// Here one kind of exit lands.
    pub(super) fn resume(&mut self, outcome: &mut Outcome, exit: Exit) {
        let Some(Path { when, variables }) = outcome.exits[exit as usize].take() else { return };
        let staying = std::mem::take(&mut self.variables);
        self.variables =
            if self.has_ended(outcome) { variables } else { self.choose(when, &variables, &staying) };
        outcome.goes_on = match outcome.exits.iter().any(Option::is_some) {
            true => self.graph.or(when, outcome.goes_on),
            false => self.graph.truth(true),
        };
    }

    fn choose(&mut self, condition: Tensor, then: &Variables, otherwise: &Variables) -> Variables {
        then.iter()
            .zip(otherwise)
            .map(|(then, otherwise)| Value::select(self.graph, condition, then, otherwise))
            .collect()
    }

    fn statement(&mut self, statement: &'a Statement) -> Checked<Outcome> {
        match statement {
            Statement::Declare { slot, name, ty, value, span } => {
                let value = match value {
                    Some(value) => self.expression(value)?,
                    None => Value::zero(self.graph, ty),
                };
                self.graph.builder.span = *span;
                self.graph.spend(ty.contents().members / 16)?;
                if let Value::Tensor(tensor) = value {
                    self.graph.builder.name(name, &self.graph.operand(tensor));
                }
                self.variables[self.frame.0 + slot] = value;
            }
            Statement::Evaluate(expression) => _ = self.expression(expression)?,
            Statement::If(test, then, otherwise) => {
                return self.nested(test.span, |it| it.conditional(test, then, otherwise));
            }
            Statement::Loop(looped) => return self.nested(looped.span, |it| it.repeat(looped)),
            Statement::Break => return self.leave(Exit::Break),
            Statement::Continue => return self.leave(Exit::Continue),
            Statement::Return(value) => {
                if let Some(value) = value {
                    self.variables[self.frame.0] = self.expression(value)?;
                }
                return self.leave(Exit::Return);
            }
            // The callers go on, which nothing can observe.
            Statement::Discard => {
                self.variables[Shader::DISCARDED] = Value::Tensor(self.graph.truth(true));
                return self.leave(Exit::Return);
            }
        }
        Ok(self.straight())
    }

    fn leave(&mut self, exit: Exit) -> Checked<Outcome> {
        let mut outcome = Outcome { goes_on: self.graph.truth(false), exits: [None, None, None] };
        outcome.exits[exit as usize] =
            Some(Path { when: self.graph.truth(true), variables: self.snapshot()? });
        Ok(outcome)
    }

    /// Runs both sides of a choice from the same variables, and leaves those as they were.
    pub(super) fn arms<T>(
        &mut self,
        test: Tensor,
        side: impl Fn(&mut Self, bool) -> Checked<T>,
    ) -> Checked<[Arm<T>; 2]> {
        let mut run = |truth: bool| {
            let (before, outer) = (self.snapshot()?, self.graph.open());
            let condition = if truth { test } else { self.graph.not(test) };
            let result = self.masked(condition, |lowering| side(lowering, truth))?;
            Ok(Arm {
                result,
                variables: std::mem::replace(&mut self.variables, before),
                block: self.graph.close(outer),
            })
        };
        Ok([run(true)?, run(false)?])
    }

    /// Places both arms, and takes each pixel's variables from the first where `chooser` holds.
    pub(super) fn flatten<T>(&mut self, chooser: Tensor, [then, otherwise]: [Arm<T>; 2]) -> [T; 2] {
        self.graph.builder.append(then.block);
        self.graph.builder.append(otherwise.block);
        self.variables = self.choose(chooser, &then.variables, &otherwise.variables);
        [then.result, otherwise.result]
    }

    fn conditional(
        &mut self,
        test: &'a Expression,
        then: &'a [Statement],
        otherwise: &'a [Statement],
    ) -> Checked<Outcome> {
        let (test, size) = (self.tensor(test)?, self.graph.size);
        let side = |lowering: &mut Self, truth| lowering.block(if truth { then } else { otherwise });
        if let Some(truth) = self.graph.known(test) {
            return side(self, truth);
        }
        let (arms, mut outcome) = (self.arms(test, side)?, self.straight());
        let has_exits = arms.iter().any(|arm| arm.result.exits.iter().any(Option::is_some));
        let is_long = self.graph.size - size >= LEAST_BRANCHED_SIZE && self.nesting < DEEPEST_BRANCH;
        if is_long && !has_exits && !self.graph.is_image(test) {
            return self.branch(test, arms).map(|()| outcome);
        }
        let chooser = match arms.each_ref().map(|arm| self.has_ended(&arm.result)) {
            [false, false] => test,
            [_, has_second_ended] => self.graph.truth(has_second_ended),
        };
        let [then, otherwise] = self.flatten(chooser, arms);
        let opposite = self.graph.not(test);
        self.add_exits(&mut outcome, test, then.exits);
        self.add_exits(&mut outcome, opposite, otherwise.exits);
        outcome.goes_on = self.graph.select(test, then.goes_on, otherwise.goes_on);
        Ok(outcome)
    }

    /// An `If` of the typed program. What its arms leave different goes through variables.
    fn branch(&mut self, test: Tensor, [then, otherwise]: [Arm<Outcome>; 2]) -> Checked<()> {
        // What an arm declares is not visible after it.
        let outliving =
            Vec::from_iter((0..self.variables.len()).filter(|&slot| self.variables[slot] != Value::Void));
        let mut pairs = Vec::new();
        for &slot in &outliving {
            then.variables[slot].merge(&otherwise.variables[slot], &mut |first, second| {
                pairs.push([first, second]);
                first
            });
        }
        let (zero, mut carriers) = (self.graph.truth(false), Vec::new());
        for pair in &pairs {
            carriers.push(self.graph.declare(
                "chosen",
                &self.graph.widest(self.graph.ty(pair[0]).kind, pair),
                zero,
            )?);
        }
        let [first, second] = [(then.block, 0), (otherwise.block, 1)].map(|(block, side)| {
            let outer = self.graph.builder.switch_block(block);
            carriers.iter().zip(&pairs).for_each(|(&carrier, pair)| self.graph.store(carrier, pair[side]));
            self.graph.close(outer)
        });
        let condition = self.graph.value(test);
        self.graph.builder.emit(StatementKind::If { condition, then: first, otherwise: second });
        let mut carriers = carriers.into_iter();
        for slot in outliving {
            let read = &mut |_, _| self.graph.read(carriers.next().expect("the same members differ"));
            self.variables[slot] = then.variables[slot].merge(&otherwise.variables[slot], read);
        }
        Ok(())
    }
}
