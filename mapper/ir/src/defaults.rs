//! What the scalars of a program are if its parameters have their defaults.

use cranelift_entity::SecondaryMap;

use crate::{Block, InstKind, Literal, Module, Op, Value};

/// Known for each single scalar that follows from constants and parameters alone.
pub type Defaults = SecondaryMap<Value, Option<Literal>>;

impl Module {
    pub fn defaults(&self) -> Defaults {
        self.evaluate(true)
    }

    /// Those that no branch decides, so that they can be computed before anything else.
    pub fn settings(&self) -> Defaults {
        self.evaluate(false)
    }

    fn evaluate(&self, follows_branches: bool) -> Defaults {
        let (defaults, tables) = Default::default();
        let mut evaluator = Evaluator { module: self, follows_branches, defaults, tables };
        evaluator.block(&self.body);
        evaluator.defaults
    }
}

struct Evaluator<'m> {
    module: &'m Module,
    follows_branches: bool,
    defaults: Defaults,
    tables: SecondaryMap<Value, &'m [Literal]>,
}

impl<'m> Evaluator<'m> {
    fn block(&mut self, block: &'m Block) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    self.defaults[*dest] =
                        self.op(*dest, op).filter(|_| self.module.values[*dest].ty.is_single())
                }
                InstKind::If { condition, then, otherwise, results } => {
                    [then, otherwise].into_iter().for_each(|arm| self.block(arm));
                    let known = self.defaults[*condition].filter(|_| self.follows_branches);
                    let Some(Literal::Bool(holds)) = known else { continue };
                    for (&result, &value) in results.iter().zip(&if holds { then } else { otherwise }.yields)
                    {
                        self.defaults[result] = self.defaults[value];
                    }
                }
                InstKind::Where { body, .. } => self.block(body),
                InstKind::Loop(looped) => self.block(&looped.body),
                InstKind::Break { .. } => {}
            }
        }
    }

    fn op(&mut self, dest: Value, op: &'m Op) -> Option<Literal> {
        self.tables[dest] = match *op {
            Op::Const(ref literals) => literals,
            Op::Param { index } => &self.module.params[index].default,
            Op::Index { array, index } => {
                let (index, last) =
                    (self.defaults[index]?.integer()?, self.tables[array].len().checked_sub(1)?);
                return Some(self.tables[array][index.clamp(0, last as i64) as usize]);
            }
            Op::Elem(elem, ref operands) => {
                let operands = operands.iter().map(|&operand| self.defaults[operand]);
                return operands
                    .collect::<Option<smallvec::SmallVec<[_; 3]>>>()
                    .map(|known| elem.fold(&known));
            }
            _ => return None,
        };
        self.tables[dest].first().copied()
    }
}
