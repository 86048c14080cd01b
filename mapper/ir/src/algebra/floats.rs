//! Rules for f32. Few hold for every value: `x + 0` is not `x` for -0, nor `x * 0` zero for NaN.

use crate::Elem::{self, *};
use crate::angles::NEAR;
use crate::build::Builder;
use crate::graph::Term::{Float, Unary};
use crate::{Range, Value};

/// The integers that an f32 holds exactly.
const EXACT: Range = Range::new(-(1 << 24), 1 << 24);
const FRACTION_BITS: u32 = 0x7F_FFFF;

impl Builder {
    pub(super) fn unary_float_rules(&mut self, elem: Elem, a: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a)) {
            (Neg, Unary(Neg, x)) => x,
            (Abs, Unary(Neg | Abs, x)) => self.unary(Abs, x),
            (Abs, Unary(IntToFloat, x)) if self.known(x).min >= 0 => a,
            (ReduceAngle, _) if self.ranges.interval(a).magnitude() <= NEAR => a,
            (Floor | Ceil | Round, Unary(Floor | Ceil | Round | IntToFloat, _)) => a,
            (FloatToInt(_), Unary(Round, x)) => self.unary(elem, x),
            (FloatToInt(storage), Unary(IntToFloat, x)) if EXACT.contains(self.known(x)) => {
                self.clamp(x, Range::of(storage))
            }
            _ => return None,
        })
    }

    pub(super) fn float_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            (Mul | Div, _, Float(1.0)) => a,
            (Mul | Div, _, Float(-1.0)) => self.unary(Neg, a),
            (Add | Sub, _, Float(zero)) if zero == 0.0 && zero.is_sign_negative() == (elem == Add) => a,
            (Add, _, Unary(Neg, y)) => self.binary(Sub, a, y),
            (Add, Unary(Neg, x), _) => self.binary(Sub, b, x),
            (Sub, _, Unary(Neg, y)) => self.binary(Add, a, y),
            // A power of two has an exact reciprocal.
            (Div, _, Float(k)) if k.is_normal() && k.to_bits() & FRACTION_BITS == 0 => {
                let reciprocal = self.float(1.0 / k);
                self.binary(Mul, a, reciprocal)
            }
            (Min | Max, ..) if a == b => a,
            (Min | Max, ..) if self.ranges.interval(a).is_below(self.ranges.interval(b)) => {
                if elem == Min {
                    a
                } else {
                    b
                }
            }
            (Min | Max, ..) if self.ranges.interval(b).is_below(self.ranges.interval(a)) => {
                if elem == Min {
                    b
                } else {
                    a
                }
            }
            (Eq | Ne | Lt | Le, Unary(IntToFloat, x), Unary(IntToFloat, y))
                if EXACT.contains(self.known(x).union(self.known(y))) =>
            {
                self.binary(elem, x, y)
            }
            _ => return None,
        })
    }
}
