//! Folding and algebraic rules. Each gives exactly the same bits, with integers that wrap at 64 bits.
//!
//! The builder has already simplified the operands, and has put a constant on the right of a commutative
//! operation. A rule that needs a range fact asks for it, and gets none when range analysis is off.

mod comparisons;
mod floats;
mod images;
mod integers;
mod logic;

use smallvec::SmallVec;

use crate::build::Builder;
use crate::graph::Term;
use crate::{Elem, Kind, Literal, Op, Pass, Range, Value};

impl Builder {
    /// Something simpler that spreads to the value of `op`.
    pub(crate) fn simplify(&mut self, op: &Op) -> Option<Value> {
        if self.passes.enabled(Pass::Fold)
            && let Some(constant) = self.fold_constants(op)
        {
            return Some(constant);
        }
        if !self.passes.enabled(Pass::Algebra) {
            return None;
        }
        let Op::Elem(elem, ref operands) = *op else {
            return self.array_rules(op).or_else(|| self.image_rules(op));
        };
        let kind = self.graph.kind(operands[0]);
        match (&operands[..], kind) {
            (&[condition, a, b], _) => self.select_rules(condition, a, b),
            (&[a], Kind::Bool) => self.unary_logic_rules(elem, a),
            (&[a], Kind::Int) => self.unary_integer_rules(elem, a),
            (&[a], Kind::Float) => self.unary_float_rules(elem, a),
            (&[a, b], Kind::Bool) => self.logic_rules(elem, a, b).or_else(|| self.regroup(elem, a, b)),
            (&[a, b], Kind::Float) => self.float_rules(elem, a, b),
            (&[a, b], Kind::Int) => {
                let direct = if elem.is_comparison() {
                    self.comparison_rules(elem, a, b)
                } else {
                    self.integer_rules(elem, a, b)
                };
                direct.or_else(|| self.regroup(elem, a, b)).or_else(|| self.fold_in_choice(elem, a, b))
            }
            _ => None,
        }
    }

    fn known(&self, value: Value) -> Range {
        if self.passes.enabled(Pass::Ranges) {
            self.ranges[value]
        } else {
            Range::of_kind(self.graph.kind(value))
        }
    }

    /// Whether an integer operation is known not to wrap.
    fn is_exact(&self, elem: Elem, a: Value, b: Value) -> bool {
        elem.range(&[self.known(a), self.known(b)]) != Range::FULL
    }

    fn constant(&self, value: Value) -> Option<&[Literal]> {
        match self.graph.op(value)? {
            Op::Const(literals) => Some(literals),
            _ => None,
        }
    }

    fn fold_constants(&mut self, op: &Op) -> Option<Value> {
        let literals: Vec<Literal> = match *op {
            Op::Elem(elem, ref operands) => {
                let operands: SmallVec<[_; 3]> =
                    operands.iter().map(|&it| self.constant(it)).collect::<Option<_>>()?;
                let length = operands.iter().map(|literals| literals.len()).max()?;
                let at = |position: usize| {
                    operands.iter().map(move |literals| literals[position % literals.len()])
                };
                (0..length).map(|position| elem.fold(&at(position).collect::<SmallVec<[_; 3]>>())).collect()
            }
            Op::Array(ref items) => {
                items.iter().map(|&it| self.constant(it)).collect::<Option<Vec<_>>>()?.concat()
            }
            Op::Index { array, index } => {
                let (literals, length) = (self.constant(array)?, self.ty(array).shape[0] as usize);
                let position = self.graph.integer(index)?.clamp(0, length as i64 - 1) as usize;
                literals.chunks(literals.len() / length).nth(position)?.to_vec()
            }
            _ => return None,
        };
        let ty = op.result_type(&self.graph.values)?;
        Some(self.typed(Op::Const(literals.into()), &ty))
    }

    /// `(x · s) · t = x · (s · t)` for an associative `·`, where `s` and `t` vary less than `x`.
    fn regroup(&mut self, elem: Elem, a: Value, t: Value) -> Option<Value> {
        use Elem::*;
        let Term::Binary(inner @ (Add | Mul | And | Or | Xor | Min | Max), x, s) = self.graph.term(a) else {
            return None;
        };
        let constants = self.constant(s).is_some() && self.constant(t).is_some();
        let scalars = self.ty(x).is_image() && !self.ty(s).is_image() && !self.ty(t).is_image();
        (inner == elem && (constants || scalars)).then(|| {
            let both = self.binary(elem, s, t);
            self.binary(elem, x, both)
        })
    }

    /// `select(c, j, k) · n = select(c, j · n, k · n)` for constants `j`, `k` and `n`.
    fn fold_in_choice(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        let (condition, [then, otherwise]) = match (self.graph.term(a), self.graph.term(b)) {
            (Term::Choice(condition, j, k), Term::Int(_)) => (condition, [[j, b], [k, b]]),
            (Term::Int(_), Term::Choice(condition, j, k)) => (condition, [[a, j], [a, k]]),
            _ => return None,
        };
        then.iter().chain(&otherwise).all(|&value| self.constant(value).is_some()).then(|| {
            let (then, otherwise) = (self.elem(elem, &then), self.elem(elem, &otherwise));
            self.select(condition, then, otherwise)
        })
    }
}
