//! The parts of variables that are stored to.

use mlang::Checked;
use mlang::program::BinaryOp;

use super::Lowering;
use crate::checked::{Expression, Node};
use crate::graph::Tensor;
use crate::value::Value;

/// Its indices have been evaluated, which is done once even where it is both read and written.
pub struct Place<'a> {
    slot: usize,
    steps: Vec<Step<'a>>,
}

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Field(usize),
    Index(Tensor),
    Swizzle(&'a [usize]),
}

impl<'a> Lowering<'a, '_> {
    /// What an expression takes a part of, if it does.
    pub(super) fn whole_of(expression: &'a Expression) -> Option<&'a Expression> {
        match &*expression.node {
            Node::Field(whole, _) | Node::Index(whole, _) | Node::Swizzle(whole, _) => Some(whole),
            _ => None,
        }
    }

    /// Which part that is.
    pub(super) fn step(&mut self, part: &'a Expression) -> Checked<Step<'a>> {
        Ok(match &*part.node {
            Node::Field(_, position) => Step::Field(*position),
            Node::Index(_, index) => Step::Index(self.tensor(index)?),
            Node::Swizzle(_, positions) => Step::Swizzle(positions),
            _ => unreachable!("only these have a whole"),
        })
    }

    pub(super) fn place(&mut self, target: &'a Expression) -> Checked<Place<'a>> {
        if let Node::Variable(slot) = *target.node {
            return Ok(Place { slot: self.position(slot), steps: Vec::new() });
        }
        let whole = Self::whole_of(target).expect("the checker allows stores only to variables");
        let mut place = self.nested(whole.span, |lowering| lowering.place(whole))?;
        place.steps.push(self.step(target)?);
        Ok(place)
    }

    pub(super) fn part(&mut self, whole: &Value, step: Step) -> Value {
        match (whole, step) {
            (_, Step::Field(position)) => whole.parts()[position].clone(),
            (Value::Parts(elements), Step::Index(index)) => Value::pick(self.graph, elements, index),
            (_, Step::Index(index)) => Value::Tensor(self.graph.index(whole.tensor(), index)),
            (_, Step::Swizzle(positions)) => Value::Tensor(self.graph.swizzle(whole.tensor(), positions)),
        }
    }

    pub(super) fn load(&mut self, place: &Place) -> Value {
        place.steps.iter().fold(self.variables[place.slot].clone(), |whole, &step| self.part(&whole, step))
    }

    pub(super) fn store(&mut self, place: &Place, value: &Value) -> Checked<()> {
        self.variables[place.slot] =
            self.replace(&self.variables[place.slot].clone(), &place.steps, value)?;
        Ok(())
    }

    /// A store to an index that is out of range does nothing.
    fn replace(&mut self, whole: &Value, steps: &[Step], value: &Value) -> Checked<Value> {
        let Some((&step, inner)) = steps.split_first() else { return Ok(value.clone()) };
        let mut parts = match whole {
            Value::Parts(parts) => parts.to_vec(),
            _ => self.graph.items(whole.tensor()).into_iter().map(Value::Tensor).collect(),
        };
        self.graph.spend(parts.len() / 16)?;
        match step {
            Step::Field(position) => parts[position] = self.replace(&parts[position], inner, value)?,
            Step::Index(index) if let Some(position) = self.graph.number(index) => {
                if let Some(part) = parts.get_mut(position as usize).filter(|_| position >= 0.0) {
                    *part = self.replace(part, inner, value)?;
                }
            }
            Step::Index(index) => {
                for (position, part) in parts.iter_mut().enumerate() {
                    let (position, changed) =
                        (self.graph.float(position as f32), self.replace(part, inner, value)?);
                    let is_here = self.graph.compare(BinaryOp::Equal, index, position);
                    *part = Value::select(self.graph, is_here, &changed, part);
                }
            }
            Step::Swizzle(positions) => {
                let old = self.part(whole, step);
                let new = self.replace(&old, inner, value)?.tensor();
                for (&position, component) in positions.iter().zip(self.graph.components(new)) {
                    parts[position] = Value::Tensor(component);
                }
            }
        }
        Ok(match whole {
            Value::Parts(_) => Value::Parts(parts.into()),
            _ => Value::Tensor(self.graph.array(&Vec::from_iter(parts.iter().map(Value::tensor)))),
        })
    }
}
