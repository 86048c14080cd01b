//! Each value's definition, for looking from a use back to what it uses.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::{Elem, Kind, Literal, Module, Op, Size, Storage, Type, Value, ValueInfo};

pub struct Graph {
    pub inputs: Vec<Storage>,
    pub params: Vec<Storage>,
    pub values: PrimaryMap<Value, ValueInfo>,
    /// None for what a loop or a branch defines.
    pub ops: SecondaryMap<Value, Option<Op>>,
}

/// A definition in the form that rules match.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Term {
    Bool(bool),
    Int(i64),
    Float(f32),
    Unary(Elem, Value),
    Binary(Elem, Value, Value),
    Choice(Value, Value, Value),
    Other,
}

/// How deep questions about conditions look into `and`, `or` and `not`.
const LOGIC_DEPTH: u32 = 5;

impl Graph {
    /// A graph with the ports of `module` and no values.
    pub fn empty(module: &Module) -> Self {
        Self {
            inputs: module.inputs.iter().map(|port| port.storage).collect(),
            params: module.params.iter().map(|port| port.storage).collect(),
            values: PrimaryMap::with_capacity(module.values.len()),
            ops: SecondaryMap::with_capacity(module.values.len()),
        }
    }

    pub fn of(module: &Module) -> Self {
        let mut graph = Self::empty(module);
        graph.values.clone_from(&module.values);
        module.body.walk_ops(|dest, op| graph.ops[dest] = Some(op.clone()));
        graph
    }

    /// The size of a value that is an image.
    pub fn size(&self, image: Value) -> Size {
        self.ty(image).size().expect("it is an image")
    }

    pub fn ty(&self, value: Value) -> &Type {
        &self.values[value].ty
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.ty(value).kind
    }

    pub fn op(&self, value: Value) -> Option<&Op> {
        self.ops[value].as_ref()
    }

    /// The value before any `Splat`.
    pub fn unspread(&self, value: Value) -> Value {
        match self.op(value) {
            Some(&Op::Splat(inner)) => inner,
            _ => value,
        }
    }

    /// The constant that every element of every pixel holds, if that is plain to see.
    pub fn literal(&self, value: Value) -> Option<Literal> {
        match self.op(self.unspread(value))? {
            Op::Const(literals) if literals.iter().all(|literal| *literal == literals[0]) => {
                Some(literals[0])
            }
            _ => None,
        }
    }

    pub fn integer(&self, value: Value) -> Option<i64> {
        self.literal(value)?.integer()
    }

    pub(crate) fn term(&self, value: Value) -> Term {
        match self.op(value) {
            Some(Op::Const(literals)) if literals.len() == 1 => match literals[0] {
                Literal::Bool(value) => Term::Bool(value),
                Literal::Int(value) => Term::Int(value),
                Literal::Float(bits) => Term::Float(f32::from_bits(bits)),
            },
            Some(Op::Elem(elem, operands)) => match operands[..] {
                [a] => Term::Unary(*elem, a),
                [a, b] => Term::Binary(*elem, a, b),
                [condition, a, b] => Term::Choice(condition, a, b),
                _ => Term::Other,
            },
            _ => Term::Other,
        }
    }

    /// Reports the conditions that must hold, or fail, wherever the bool `condition` is `truth`; itself first.
    pub fn consequences(&self, condition: Value, truth: bool, report: &mut impl FnMut(Value, bool)) {
        self.consequences_within(LOGIC_DEPTH, condition, truth, report);
    }

    fn consequences_within(
        &self,
        depth: u32,
        condition: Value,
        truth: bool,
        report: &mut impl FnMut(Value, bool),
    ) {
        let condition = self.unspread(condition);
        report(condition, truth);
        match (self.term(condition), truth) {
            _ if depth == 0 => {}
            (Term::Unary(Elem::Not, inner), _) => self.consequences_within(depth - 1, inner, !truth, report),
            (Term::Binary(Elem::And, a, b), true) | (Term::Binary(Elem::Or, a, b), false) => {
                self.consequences_within(depth - 1, b, truth, report);
                self.consequences_within(depth - 1, a, truth, report);
            }
            _ => {}
        }
    }

    /// The value of the bool `condition` wherever all of `facts` hold, if they decide it.
    pub fn decide(&self, condition: Value, facts: &[(Value, bool)]) -> Option<bool> {
        self.decide_within(LOGIC_DEPTH, condition, facts)
    }

    fn decide_within(&self, depth: u32, condition: Value, facts: &[(Value, bool)]) -> Option<bool> {
        let condition = self.unspread(condition);
        if let Some(&(_, truth)) = facts.iter().find(|fact| fact.0 == condition) {
            return Some(truth);
        }
        let operand = |value| self.decide_within(depth.checked_sub(1)?, value, facts);
        match self.term(condition) {
            Term::Unary(Elem::Not, inner) => operand(inner).map(|truth| !truth),
            Term::Binary(elem @ (Elem::And | Elem::Or), a, b) => {
                let (a, b, dominant) = (operand(a), operand(b), Some(elem == Elem::Or));
                if a == dominant || b == dominant { dominant } else { a.and(b) }
            }
            Term::Binary(..) => {
                facts.iter().find(|fact| self.are_opposite(fact.0, condition)).map(|fact| !fact.1)
            }
            _ => None,
        }
    }

    /// The value of `question` wherever `condition` is `truth`, if that decides it.
    pub fn decide_given(&self, question: Value, condition: Value, truth: bool) -> Option<bool> {
        let mut facts = smallvec::SmallVec::<[_; 8]>::new();
        self.consequences(condition, truth, &mut |value, truth| facts.push((value, truth)));
        self.decide(question, &facts)
    }

    /// Whether two comparisons always disagree.
    pub fn are_opposite(&self, first: Value, second: Value) -> bool {
        use Elem::*;
        let (Term::Binary(p, a, b), Term::Binary(q, c, d)) = (self.term(first), self.term(second)) else {
            return false;
        };
        // `x < k` against `k - 1 < x`, which is how `k <= x` is written.
        let follows = |high, low| {
            self.integer(low).is_some_and(|low| low < i64::MAX && self.integer(high) == Some(low + 1))
        };
        match (p, q) {
            (Eq, Ne) | (Ne, Eq) => (a, b) == (c, d),
            (Lt, Le) | (Le, Lt) => (a, b) == (d, c) && self.kind(a) != Kind::Float,
            (Lt, Lt) => (a == d && follows(b, c)) || (b == c && follows(d, a)),
            _ => false,
        }
    }
}
