//! Evaluates scalar instructions on constants, by reading their selection rules backwards. The predictor uses it.

use cranelift_entity::SecondaryMap;
use ir::Storage;
use lir::{self, Access, Word};

use super::{Instructions, Rule, Term};
use crate::mir::{Object, Opcode, Unit};

pub struct Meanings {
    rules: SecondaryMap<Opcode, Option<Rule>>,
    signed_loads: [Opcode; 2],
}

impl Meanings {
    pub fn new(target: &dyn Instructions) -> Self {
        let mut rules = SecondaryMap::<_, Option<Rule>>::new();
        for rule in target.rules().into_iter().filter(Rule::defines_scalar_instruction) {
            let known = &mut rules[target.instruction(rule.mnemonic, Unit::Scalar)];
            // The rule for flags says the same as the one for words, but only of 0 and 1.
            if known.as_ref().is_none_or(|known| !known.is_one_to_one()) {
                *known = Some(rule);
            }
        }
        let signed_loads = [Storage::I8, Storage::I16].map(|storage| {
            let access = Access { object: Object::from_u32(0), offset: 0, storage, stride: 1 };
            target.instruction(target.transfer(lir::Op::Load(access)), Unit::Scalar)
        });
        Self { rules, signed_loads }
    }

    pub fn is_signed_load(&self, opcode: Opcode) -> bool {
        self.signed_loads.contains(&opcode)
    }

    /// An instruction's result, counted from its last.
    pub fn result(&self, opcode: Opcode, from_last: usize, sources: &[i32]) -> Option<i32> {
        let rule = self.rules[opcode].as_ref()?;
        let named = |name| {
            let is_named = |term: &Term| matches!(*term, Term::Value(other) if other == name);
            sources.get(rule.sources.iter().position(is_named)?).copied()
        };
        match (from_last, &rule.pattern) {
            (0, pattern) => evaluate(pattern, &named),
            (_, Term::Apply(_, operands)) => apply(rule.twin?, operands, &named),
            _ => None,
        }
    }
}

fn evaluate(term: &Term, named: &dyn Fn(usize) -> Option<i32>) -> Option<i32> {
    match term {
        Term::Value(name) => named(*name),
        Term::Int(value) => Some(*value),
        Term::Apply(word, operands) => apply(*word, operands, named),
        Term::Constant(_) | Term::OfConstant(_) => None,
    }
}

fn apply(word: Word, operands: &[Term], named: &dyn Fn(usize) -> Option<i32>) -> Option<i32> {
    let operand = |position: usize| operands.get(position).map_or(Some(0), |term| evaluate(term, named));
    match word {
        Word::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
        _ => word.fold(operand(0)?, operand(1)?),
    }
}
