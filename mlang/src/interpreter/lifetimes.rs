//! Finds the statement after which each value and variable can be freed.

use std::collections::HashMap;

use crate::program::{Block, Op, Program, Statement, StatementKind, ValueId, VariableId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Value(ValueId),
    Variable(VariableId),
}

/// Statements are told apart by their addresses.
type Address = *const Statement;

pub struct Lifetimes {
    ending: HashMap<Address, Vec<Slot>>,
}

impl Lifetimes {
    pub fn of(program: &Program) -> Self {
        let mut walk = Walk::default();
        walk.block(&program.body);
        let outputs = program.outputs.iter().map(|output| output.variable);
        for variable in outputs.chain(program.states.iter().map(|state| state.variable)) {
            walk.lives.remove(&Slot::Variable(variable));
        }
        let mut ending: HashMap<Address, Vec<Slot>> = HashMap::new();
        for (slot, life) in walk.lives {
            for statement in [life.last_use].into_iter().chain(life.enclosing) {
                ending.entry(statement).or_default().push(slot);
            }
        }
        Self { ending }
    }

    pub fn ending_at(&self, statement: &Statement) -> &[Slot] {
        self.ending.get(&Address::from(statement)).map_or(&[], Vec::as_slice)
    }
}

struct Life {
    /// How many loops and `if`s were open at the definition.
    depth: usize,
    /// The innermost of those. It frees the slot too, as a `break` can skip the last use.
    enclosing: Option<Address>,
    last_use: Address,
}

#[derive(Default)]
struct Walk {
    /// The open loops and `if`s. What they use from outside lives until they end, since their blocks
    /// may run again or not at all. The blocks of `where` and of a call run exactly once.
    open: Vec<Address>,
    lives: HashMap<Slot, Life>,
}

impl Walk {
    /// Notes a definition or a use.
    fn touch(&mut self, slot: Slot, statement: Address) {
        let fresh =
            Life { depth: self.open.len(), enclosing: self.open.last().copied(), last_use: statement };
        let life = self.lives.entry(slot).or_insert(fresh);
        life.last_use = self.open.get(life.depth).copied().unwrap_or(statement);
    }

    fn touch_values(&mut self, values: &[ValueId], statement: Address) {
        for &value in values {
            self.touch(Slot::Value(value), statement);
        }
    }

    fn inside(&mut self, statement: Address, walk: impl FnOnce(&mut Self)) {
        self.open.push(statement);
        walk(self);
        self.open.pop();
    }

    fn block(&mut self, block: &Block) {
        for statement in block {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        let here = Address::from(statement);
        match &statement.kind {
            StatementKind::Define { result, op } => {
                self.touch_values(&op.operands(), here);
                self.touch_values(&[*result], here);
                if let Op::Read(variable) = op {
                    self.touch(Slot::Variable(*variable), here);
                }
            }
            StatementKind::Declare { variable, value } => {
                self.touch_values(&[*value], here);
                self.touch(Slot::Variable(*variable), here);
            }
            StatementKind::Store { variable, indices, value } => {
                self.touch_values(indices, here);
                self.touch_values(&[*value], here);
                self.touch(Slot::Variable(*variable), here);
            }
            StatementKind::If { condition, then, otherwise } => self.inside(here, |walk| {
                walk.touch_values(&[*condition], here);
                walk.block(then);
                walk.block(otherwise);
            }),
            StatementKind::Where { condition, then, otherwise } => {
                self.touch_values(&[*condition], here);
                self.block(then);
                self.block(otherwise);
            }
            StatementKind::While { head, condition, body } => self.inside(here, |walk| {
                walk.block(head);
                walk.touch_values(&[*condition], here);
                walk.block(body);
            }),
            StatementKind::For { index, start, end, body, .. } => self.inside(here, |walk| {
                walk.touch_values(&[*start, *end, *index], here);
                walk.block(body);
            }),
            StatementKind::Recurrence(recurrence) => {
                self.inside(here, |walk| {
                    walk.touch_values(&[recurrence.source, recurrence.previous], here);
                    walk.block(&recurrence.body);
                    walk.touch_values(&[recurrence.next], here);
                });
                self.touch_values(&[recurrence.result], here);
            }
            StatementKind::Break => {}
            StatementKind::Call { body, .. } => self.block(body),
        }
    }
}
