//! Arithmetic on floats, with the freedom that GLSL gives and M does not.
//!
//! Factors and terms that vary less than the rest are gathered, so that any chain of them ends as one multiply-add.
//!
//! ```text
//! (c - 0.5) * contrast + 0.5  →  c * contrast + (0.5 - 0.5 * contrast)
//! c / 40.0                    →  c * 0.025
//! ```

use mlang::Kind;
use mlang::program::BinaryOp::{self, Add, Divide, Less, Multiply, Subtract};
use mlang::program::{Op, UnaryOp};

use super::{Form, Graph, Tensor};

impl Graph<'_> {
    fn regroupable(&mut self, op: BinaryOp, a: Tensor, b: Tensor) -> Tensor {
        let ty = self.widest(Kind::F32, &[a, b]);
        self.apply(&[a, b], ty, Form::Binary(op, a, b), |ids| Op::Binary(op, ids[0], ids[1]))
    }

    fn varies_less(&self, a: Tensor, than: Tensor) -> bool {
        self.level(a) < self.level(than)
    }

    /// The one that varies more comes first.
    fn ordered(&self, a: Tensor, b: Tensor) -> (Tensor, Tensor) {
        if self.varies_less(a, b) { (b, a) } else { (a, b) }
    }

    /// `result`, with the shape that an operation on `operands` has.
    fn shaped_as(&mut self, result: Tensor, operands: [Tensor; 2]) -> Tensor {
        self.splat(result, &self.widest(Kind::F32, &operands).shape)
    }

    pub fn negate(&mut self, a: Tensor) -> Tensor {
        self.unary(UnaryOp::Negate, a)
    }

    pub fn add(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let (a, b) = self.ordered(a, b);
        match *self.form(a) {
            _ if self.number(b) == Some(0.0) => self.shaped_as(a, [a, b]),
            _ if self.number(a) == Some(0.0) => self.shaped_as(b, [a, b]),
            Form::Binary(Add, x, term) if self.varies_less(term, a) && self.varies_less(b, a) => {
                let terms = self.add(term, b);
                self.add(x, terms)
            }
            Form::Binary(Subtract, term, x) if self.varies_less(term, a) && self.varies_less(b, a) => {
                let terms = self.add(term, b);
                self.subtract(terms, x)
            }
            _ => self.regroupable(Add, a, b),
        }
    }

    pub fn subtract(&mut self, a: Tensor, b: Tensor) -> Tensor {
        match *self.form(b) {
            _ if self.varies_less(b, a) => {
                let negated = self.negate(b);
                self.add(a, negated)
            }
            Form::Binary(Add, x, term) if self.varies_less(term, b) && self.varies_less(a, b) => {
                let terms = self.subtract(a, term);
                self.subtract(terms, x)
            }
            Form::Binary(Subtract, term, x) if self.varies_less(term, b) && self.varies_less(a, b) => {
                let terms = self.subtract(a, term);
                self.add(x, terms)
            }
            _ => self.regroupable(Subtract, a, b),
        }
    }

    pub fn multiply(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let (a, b) = self.ordered(a, b);
        let (x, factor, term) = match *self.form(a) {
            _ if !self.varies_less(b, a) || self.number(b).is_some_and(|it| it == 0.0 || it == 1.0) => {
                return self.scale(a, b);
            }
            Form::Binary(Add, x, term) if self.varies_less(term, a) => (x, b, term),
            Form::Binary(Subtract, term, x) if self.varies_less(term, a) => (x, self.negate(b), term),
            _ => return self.scale(a, b),
        };
        let (scaled, term) = (self.scale(x, factor), self.multiply(term, b));
        self.add(scaled, term)
    }

    /// A product that is not distributed over a sum.
    fn scale(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let (a, b) = self.ordered(a, b);
        match (self.number(b), self.form(a)) {
            (Some(1.0), _) => self.shaped_as(a, [a, b]),
            (Some(0.0), _) if self.varies_less(b, a) => self.shaped_as(b, [a, b]),
            (_, &Form::Binary(Multiply, x, factor))
                if self.varies_less(factor, a) && self.varies_less(b, a) =>
            {
                let factors = self.scale(factor, b);
                self.scale(x, factors)
            }
            _ => self.regroupable(Multiply, a, b),
        }
    }

    pub fn divide(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let one = self.float(1.0);
        if self.varies_less(b, a) {
            // A reciprocal that is too small takes one step up, so that `floor(k * b / b)` is still `k`.
            let (near, half_step) = (self.exact(Divide, one, b), self.float(f32::EPSILON / 2.0));
            let (product, step) = (self.exact(Multiply, near, b), self.exact(Multiply, near, half_step));
            let (is_short, larger) = (self.exact(Less, product, one), self.exact(Add, near, step));
            let reciprocal = self.select(is_short, larger, near);
            self.scale(a, reciprocal)
        } else if self.is_image(b) && self.ty(b).elements() == 1 && self.ty(a).elements() > 2 {
            let reciprocal = self.exact(Divide, one, b);
            self.scale(a, reciprocal)
        } else {
            self.exact(Divide, a, b)
        }
    }

    /// Rounds toward zero.
    pub fn truncate(&mut self, a: Tensor) -> Tensor {
        let zero = self.float(0.0);
        let is_negative = self.exact(Less, a, zero);
        let (up, down) = (self.unary(UnaryOp::Ceil, a), self.unary(UnaryOp::Floor, a));
        self.select(is_negative, up, down)
    }

    /// A dot product, or a matrix product in which a matrix is an array of rows.
    pub fn product(&mut self, a: Tensor, b: Tensor) -> Tensor {
        let (Some((_, rows)), Some((_, columns))) =
            (self.ty(a).shape.split_last(), self.ty(b).shape.split_first())
        else {
            return self.multiply(a, b);
        };
        let ty = mlang::Type { shape: [rows, columns].concat(), ..self.widest(Kind::F32, &[a, b]) };
        let op = if ty.shape.is_empty() { Op::Dot } else { Op::Matmul };
        self.opaque(&[a, b], ty, |ids| op(ids[0], ids[1]))
    }
}
