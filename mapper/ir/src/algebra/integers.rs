//! Rules for integer arithmetic.

use crate::Elem::{self, *};
use crate::build::Builder;
use crate::graph::Term::{self, Binary, Int, Unary};
use crate::{Range, Value};

fn is_power_of_two(value: i64) -> bool {
    value > 0 && value.count_ones() == 1
}

impl Builder {
    pub(super) fn unary_integer_rules(&mut self, elem: Elem, a: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a)) {
            (Neg, Unary(Neg, x)) | (Not, Unary(Not, x)) => x,
            (Neg, Binary(Sub, x, y)) => self.binary(Sub, y, x),
            (Abs, Unary(Neg | Abs, x)) => self.unary(Abs, x),
            (Abs, _) if self.known(a).min >= 0 => a,
            (Abs, _) if self.known(a).max <= 0 => self.unary(Neg, a),
            (FromBits, Unary(ToBits, x)) => x,
            (FromBits, Binary(And, x, mask)) if self.graph.integer(mask).is_some_and(|mask| mask < 0) => {
                let low = self.with_int(And, x, self.graph.integer(mask)? & 0xFFFF_FFFF);
                self.unary(FromBits, low)
            }
            (FromBits, _) => {
                let low = self.low_bits_of(a, 32)?;
                self.unary(FromBits, low)
            }
            _ => return None,
        })
    }

    pub(super) fn integer_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        match elem {
            Add | Sub => self.sum_rules(elem, a, b),
            Mul | Div | Rem => self.product_rules(elem, a, b),
            Min | Max => self.limit_rules(elem, a, b),
            _ => self.bit_rules(elem, a, b),
        }
    }

    fn sum_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            (_, _, Int(0)) => a,
            (Sub, _, _) if a == b => self.int(0),
            (Sub, Int(0), _) => self.unary(Neg, b),
            (Sub, _, Int(k)) => self.with_int(Add, a, k.wrapping_neg()),
            (Sub, _, Unary(Neg, y)) => self.binary(Add, a, y),
            (Add, _, Unary(Neg, y)) => self.binary(Sub, a, y),
            (Add, Unary(Neg, x), _) => self.binary(Sub, b, x),
            (Add, Binary(Sub, x, y), _) if y == b => x,
            (Add, _, Binary(Sub, x, y)) if y == a => x,
            (Sub, Binary(Add, x, y), _) if y == b => x,
            (Sub, Binary(Add, x, y), _) if x == b => y,
            (Sub, _, Binary(Sub, x, y)) if x == a => y,
            // (j - y) + k = (j + k) - y
            (Add, Binary(Sub, j, y), Int(_)) if self.constant(j).is_some() => {
                let sum = self.binary(Add, j, b);
                self.binary(Sub, sum, y)
            }
            // j - (x + k) = (j - k) - x
            (Sub, Int(_), Binary(Add, x, k)) if self.constant(k).is_some() => {
                let difference = self.binary(Sub, a, k);
                self.binary(Sub, difference, x)
            }
            (Sub, Binary(Max, x, y), Binary(Min, p, q)) if (x, y) == (p, q) && self.is_exact(Sub, x, y) => {
                let difference = self.binary(Sub, x, y);
                self.unary(Abs, difference)
            }
            _ => return None,
        })
    }

    fn product_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            (_, _, Int(0)) | (_, Int(0), _) | (Rem, _, Int(1 | -1)) => self.int(0),
            (Mul | Div, _, Int(1)) => a,
            (Mul | Div, _, Int(-1)) => self.unary(Neg, a),
            (Mul, Unary(Neg, x), Int(k)) => self.with_int(Mul, x, k.wrapping_neg()),
            (Mul, _, Int(_)) => return None,
            (Mul, Unary(BoolToInt, condition), _) => self.or_zero(condition, b),
            (Mul, _, Unary(BoolToInt, condition)) => self.or_zero(condition, a),
            // Division rounds down, so these hold for negative numbers too.
            (Div, _, Int(k)) if is_power_of_two(k) => self.with_int(Shr, a, k.trailing_zeros().into()),
            (Rem, _, Int(k)) if is_power_of_two(k) => self.with_int(And, a, k - 1),
            (Div, Binary(Div, x, j), Int(k @ 1..)) => {
                let both = self.graph.integer(j).filter(|&j| j > 0)?.checked_mul(k)?;
                self.with_int(Div, x, both)
            }
            (Div, Binary(Mul, x, j), Int(k @ 1..)) if self.is_exact(Mul, x, j) => {
                let factor = self.graph.integer(j).filter(|j| j % k == 0)?;
                self.with_int(Mul, x, factor / k)
            }
            (Rem, _, _) if self.known(a).min >= 0 && self.known(a).max < self.known(b).min => a,
            (Rem, _, _) if a == b => self.int(0),
            _ => return None,
        })
    }

    fn or_zero(&mut self, condition: Value, value: Value) -> Value {
        let zero = self.int(0);
        self.select(condition, value, zero)
    }

    fn limit_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        let (left, right) = (self.known(a), self.known(b));
        let pick = |least, greatest| if elem == Min { least } else { greatest };
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            _ if a == b || left.max <= right.min => pick(a, b),
            _ if right.max <= left.min => pick(b, a),
            (_, Binary(inner @ (Min | Max), x, y), _) if x == b || y == b => {
                if inner == elem {
                    a
                } else {
                    b
                }
            }
            (_, _, Binary(inner @ (Min | Max), x, y)) if x == a || y == a => {
                if inner == elem {
                    b
                } else {
                    a
                }
            }
            (Max, _, Unary(Neg, x)) if x == a => self.unary(Abs, a),
            (Max, Binary(Sub, x, y), Binary(Sub, p, q)) if (x, y) == (q, p) => self.unary(Abs, a),
            _ => return None,
        })
    }

    fn bit_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            (Shl | Shr, _, Int(..=0))
            | (Shl | Shr, Int(0), _)
            | (Or | Xor, _, Int(0))
            | (And, _, Int(-1)) => a,
            (And, _, Int(0)) | (Or, _, Int(-1)) => b,
            (And | Or, _, _) if a == b => a,
            (Xor, _, _) if a == b => self.int(0),
            (Xor, _, Int(-1)) => self.not(a),
            (Shl | Shr, _, Int(64..)) => self.with_int(elem, a, 63),
            (Shl, Binary(Shl, x, j), Int(k)) | (Shr, Binary(Shr, x, j), Int(k)) => {
                let both = self.graph.integer(j)?.clamp(0, 63) + k;
                if elem == Shl && both > 63 { self.int(0) } else { self.with_int(elem, x, both) }
            }
            (Shr, Binary(Shl, x, j), _) if j == b && self.is_exact(Shl, x, j) => x,
            (Shr, Binary(Mul, x, j), Int(k @ ..=62)) if self.is_exact(Mul, x, j) => {
                let factor = self.graph.integer(j).filter(|j| j % (1 << k) == 0)?;
                self.with_int(Mul, x, factor >> k)
            }
            (And | Or | Xor, Unary(BoolToInt, x), Unary(BoolToInt, y)) => {
                let both = self.binary(elem, x, y);
                self.unary(BoolToInt, both)
            }
            (And, _, Int(mask)) if self.known(a).min >= 0 && mask.trailing_ones() >= self.known(a).bits() => {
                a
            }
            (And, _, Int(mask @ 0..)) => {
                let low = self.low_bits_of(a, Range::exactly(mask).bits())?;
                self.binary(And, low, b)
            }
            _ => return None,
        })
    }

    /// A simpler value that has the same low `bits` bits, where `bits` is below 64.
    fn low_bits_of(&self, value: Value, bits: u32) -> Option<Value> {
        let with_constant = |term: Term| match term {
            Binary(elem, x, k) => Some((elem, x, self.graph.integer(k)?)),
            _ => None,
        };
        let ignored = |k: i64| k.trailing_zeros() >= bits;
        match with_constant(self.graph.term(value))? {
            (Add | Or | Xor, x, k) if ignored(k) => Some(x),
            (And, x, k) if ignored(!k) => Some(x),
            // `(x ^ 2ⁿ) - 2ⁿ` extends the sign of bit n, and changes only the bits above it.
            (Add, flipped, k) => match with_constant(self.graph.term(flipped))? {
                (Xor, x, bit) if is_power_of_two(bit) && k == -bit && ignored(bit << 1) => Some(x),
                _ => None,
            },
            _ => None,
        }
    }
}
