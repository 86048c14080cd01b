//! Bools and selections. Whether a condition is constant decides what is lowered at all, so they fold eagerly.

use mlang::Kind;
use mlang::program::{BinaryOp, Op, UnaryOp};

use super::{Form, Graph, Tensor};

impl Graph<'_> {
    /// The value of a constant bool.
    pub fn known(&self, condition: Tensor) -> Option<bool> {
        self.number(condition).map(|number| number != 0.0)
    }

    pub fn not(&mut self, a: Tensor) -> Tensor {
        match *self.form(a) {
            Form::Not(inner) => inner,
            _ => self.apply(&[a], self.ty(a).clone(), Form::Not(a), |ids| Op::Unary(UnaryOp::Not, ids[0])),
        }
    }

    /// Of single bools.
    pub fn and(&mut self, a: Tensor, b: Tensor) -> Tensor {
        match (self.known(a), self.known(b)) {
            (Some(true), _) | (_, Some(false)) => b,
            (Some(false), _) | (_, Some(true)) => a,
            _ => self.exact(BinaryOp::And, a, b),
        }
    }

    /// Of single bools.
    pub fn or(&mut self, a: Tensor, b: Tensor) -> Tensor {
        match (self.known(a), self.known(b)) {
            (Some(false), _) | (_, Some(true)) => b,
            (Some(true), _) | (_, Some(false)) => a,
            _ => self.exact(BinaryOp::Or, a, b),
        }
    }

    /// Component by component.
    pub fn compare(&mut self, op: BinaryOp, a: Tensor, b: Tensor) -> Tensor {
        if self.ty(a).kind != Kind::Bool {
            return self.exact(op, a, b);
        }
        let differs = self.exact(BinaryOp::Xor, a, b);
        if op == BinaryOp::Equal { self.not(differs) } else { differs }
    }

    /// Whether all the components hold, or with `is_all` false, any.
    pub fn quantify(&mut self, bools: Tensor, is_all: bool) -> Tensor {
        let (start, components) = (self.truth(is_all), self.components(bools));
        components.into_iter().fold(start, |a, b| if is_all { self.and(a, b) } else { self.or(a, b) })
    }

    pub fn select(&mut self, condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor {
        let operands = [condition, then, otherwise];
        let ty = self.widest(self.ty(then).kind, &operands);
        let is_logic = ty.kind == Kind::Bool && ty.shape.is_empty();
        match (self.known(condition).or((then == otherwise).then_some(true)), self.form(condition)) {
            (Some(truth), _) => self.splat(if truth { then } else { otherwise }, &ty.shape),
            _ if is_logic && self.known(then) == Some(true) => self.or(condition, otherwise),
            _ if is_logic && self.known(otherwise) == Some(false) => self.and(condition, then),
            (_, &Form::Not(opposite)) if !is_logic => self.select(opposite, otherwise, then),
            _ if is_logic && (self.is_constant(then) || self.is_constant(otherwise)) => {
                let opposite = self.not(condition);
                self.select(opposite, otherwise, then)
            }
            _ => self.opaque(&operands, ty, |ids| Op::Select {
                condition: ids[0],
                then: ids[1],
                otherwise: ids[2],
            }),
        }
    }

    /// 1 where `bools` holds, and 0 elsewhere.
    pub fn indicator(&mut self, bools: Tensor) -> Tensor {
        let (one, zero) = (self.float(1.0), self.float(0.0));
        self.select(bools, one, zero)
    }
}
