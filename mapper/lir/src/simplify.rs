//! Algebraic simplification, which the builder applies to each new operation. It puts the constant operand of a
//! commutative operation on the right.
//!
//! ```text
//! (x + 1) + 2    =>    x + 3
//! ```

use ir::{Elem, Kind, Pass, Range};

use super::{Builder, Op, Sign, Val};

/// How many operations deep an index is searched for constant terms.
const INDEX_DEPTH: u32 = 4;
/// Larger constants stay in the index, so that offsets cannot overflow.
const LARGEST_OFFSET: i64 = 1 << 28;

impl Builder {
    /// A cheaper or more regular value with the same bits.
    pub(super) fn simplify(&mut self, elem: Elem, operands: &[Val]) -> Option<Val> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        if let Some(spelled) = self.respell(elem, a, b) {
            return Some(spelled);
        }
        if self.passes.enabled(Pass::ModuloAccess)
            && let Some(known) = self.fold_periodic(elem, operands)
        {
            return Some(known);
        }
        if !self.passes.enabled(Pass::Algebra) {
            return None;
        }
        match (elem, self.kind(a)) {
            (Elem::Select, _) => self.simplify_select(a, operands[1], b),
            (_, Kind::Bool) => self.simplify_logic(elem, a, b),
            (Elem::ToBits, _) => {
                let (bits, _) = self.function.operands_of(Elem::FromBits, a)?;
                Some(self.and(bits, i64::from(u32::MAX)))
            }
            (_, Kind::Float) => None,
            _ => self.simplify_integers(elem, a, b).or_else(|| {
                let constant = self.function.integer(b)?;
                self.simplify_with_constant(elem, a, constant)
                    .or_else(|| self.merge_constants(elem, a, constant))
            }),
        }
    }

    /// Expands the operations that others can express, so that legalisation has fewer cases.
    fn respell(&mut self, elem: Elem, a: Val, b: Val) -> Option<Val> {
        Some(match (elem, self.kind(a)) {
            (Elem::Neg, Kind::Int) => self.sub(0, a),
            (Elem::Not, Kind::Int) => self.xor(a, -1),
            (Elem::Rem, _) => self.remainder(a, b),
            (Elem::Shl | Elem::Shr, _) => {
                let count = self.shift_count(b)?;
                self.elem(elem, &[a, count])
            }
            (Elem::Min, Kind::Bool) => self.and(a, b),
            (Elem::Max, Kind::Bool) => self.or(a, b),
            (Elem::Ne, Kind::Bool) => self.xor(a, b),
            (Elem::Eq | Elem::Lt | Elem::Le, Kind::Bool) => {
                let not_a = self.not(a);
                let logic = match elem {
                    Elem::Eq => Elem::Xor,
                    Elem::Lt => Elem::And,
                    _ => Elem::Or,
                };
                self.elem(logic, &[not_a, b])
            }
            _ => return None,
        })
    }

    fn remainder(&mut self, a: Val, b: Val) -> Val {
        if let Some(modulus @ 1..) = self.function.integer(b)
            && modulus.count_ones() == 1
        {
            return self.and(a, modulus - 1);
        }
        let quotient = self.div(a, b);
        let product = self.mul(quotient, b);
        let (rest, is_undefined) = (self.sub(a, product), self.eq(b, 0));
        self.select(is_undefined, 0, rest)
    }

    /// Clamps a shift count to the range that a machine's shift takes, if it may lie outside.
    fn shift_count(&mut self, count: Val) -> Option<Val> {
        let range = self.range(count);
        if range.min < 0 {
            Some(self.max(count, 0))
        } else {
            (range.max > i32::MAX.into() || range.min > 63).then(|| self.min(count, 63))
        }
    }

    fn simplify_select(&mut self, condition: Val, a: Val, b: Val) -> Option<Val> {
        if let Some(holds) = self.function.integer(condition) {
            return Some(if holds != 0 { a } else { b });
        }
        if self.same(a, b) {
            return Some(self.function.unassumed(a));
        }
        if let Some((opposite, _)) = self.function.operands_of(Elem::Not, condition) {
            return Some(self.select(opposite, b, a));
        }
        let is_bool = self.kind(a) == Kind::Bool;
        Some(match (self.function.integer(a), self.function.integer(b)) {
            (Some(1), _) if is_bool => self.or(condition, b),
            (_, Some(0)) if is_bool => self.and(condition, a),
            (Some(_), _) if is_bool => self.lt(condition, b),
            (_, Some(_)) if is_bool => self.le(condition, a),
            (Some(1), Some(0)) => self.elem(Elem::BoolToInt, &[condition]),
            (Some(0), Some(1)) => {
                let opposite = self.not(condition);
                self.elem(Elem::BoolToInt, &[opposite])
            }
            _ => return None,
        })
    }

    fn simplify_logic(&mut self, elem: Elem, a: Val, b: Val) -> Option<Val> {
        match (elem, self.function.integer(b)) {
            (Elem::Not, _) => Some(self.function.operands_of(Elem::Not, a)?.0),
            (Elem::And, Some(1)) | (Elem::Or | Elem::Xor, Some(0)) => Some(a),
            (Elem::Xor, Some(1)) => Some(self.not(a)),
            (Elem::And | Elem::Or, _) if a == b => Some(a),
            (Elem::Xor, _) if a == b => Some(self.bool(false)),
            _ => None,
        }
    }

    fn simplify_integers(&mut self, elem: Elem, a: Val, b: Val) -> Option<Val> {
        use Elem::*;
        let (left, right, same) = (self.range(a), self.range(b), self.same(a, b));
        Some(match elem {
            And | Or | Min | Max if same => a,
            Sub | Xor if same => self.int(0),
            Eq | Le | Ne | Lt if same => self.bool(matches!(elem, Eq | Le)),
            Min if left.max <= right.min => a,
            Min if right.max <= left.min => b,
            Max if left.min >= right.max => a,
            Max if right.min >= left.max => b,
            Abs if left.min >= 0 => a,
            Abs if left.max <= 0 => self.sub(0, a),
            FromBits => self.function.operands_of(ToBits, a)?.0,
            Sub if let Some((x, y)) = self.extremes_of_one_pair(a, b) => {
                let difference = self.sub(x, y);
                self.elem(Abs, &[difference])
            }
            Add | Sub => match (self.negated(a), self.negated(b)) {
                (_, Some(b)) => self.elem(if elem == Add { Sub } else { Add }, &[a, b]),
                (Some(a), _) if elem == Add => self.sub(b, a),
                _ if elem == Sub => {
                    let (minuend, (x, addend)) =
                        (self.function.integer(a)?, self.function.with_constant(Add, b)?);
                    self.sub(minuend.wrapping_sub(addend), x)
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    fn simplify_with_constant(&mut self, elem: Elem, a: Val, constant: i64) -> Option<Val> {
        use Elem::*;
        let range = self.range(a);
        let log = (constant > 0 && constant.count_ones() == 1).then(|| i64::from(constant.ilog2()));
        Some(match (elem, constant) {
            (Add | Or | Xor, 0) | (Mul | Div, 1) | (Shl | Shr, ..=0) | (And, -1) => a,
            (Sub, _) => self.add(a, constant.wrapping_neg()),
            (Mul | Div, -1) => self.sub(0, a),
            (Mul, _) => self.shl(a, log?),
            (And, _) if range.min >= 0 && constant.trailing_ones() >= range.bits() => a,
            (Div, 2..) => self.shr(a, log?),
            (Div, ..=-2) if range.min > i64::MIN && constant > i64::MIN => {
                let negated = self.sub(0, a);
                self.div(negated, -constant)
            }
            (Eq | Ne, 0 | 1) => {
                let (truth, _) = self.function.operands_of(BoolToInt, a)?;
                if (elem == Eq) == (constant == 1) { truth } else { self.not(truth) }
            }
            _ => return None,
        })
    }

    /// `(x op c) op d` as one operation.
    fn merge_constants(&mut self, elem: Elem, a: Val, outer: i64) -> Option<Val> {
        use Elem::*;
        let (x, inner) = self.function.with_constant(elem, a)?;
        // Starting from a wider value would bring back the 64-bit code that the inner operation made unnecessary.
        if !Range::of(self.range(a).storage()).contains(self.range(x)) && self.range(x).bits() > 32 {
            return None;
        }
        let merged = match elem {
            Add => inner.wrapping_add(outer),
            Mul => inner.wrapping_mul(outer),
            And => inner & outer,
            Or => inner | outer,
            Xor => inner ^ outer,
            Min => inner.min(outer),
            Max => inner.max(outer),
            Shl | Shr => Some(inner.clamp(0, 63) + outer.clamp(0, 63)).filter(|&count| count < 64)?,
            _ => return None,
        };
        let merged = self.int(merged);
        Some(self.elem(elem, &[x, merged]))
    }

    /// `x` and `y` of the values `max(x, y)` and `min(x, y)`, if one word holds them.
    fn extremes_of_one_pair(&self, greater: Val, lesser: Val) -> Option<(Val, Val)> {
        let (x, y) = self.function.operands_of(Elem::Max, greater)?;
        Sign::holding(self.range(x).union(self.range(y)))?;
        (self.function.operands_of(Elem::Min, lesser)? == (x, y)).then_some((x, y))
    }

    fn same(&self, a: Val, b: Val) -> bool {
        self.function.unassumed(a) == self.function.unassumed(b)
    }

    fn negated(&self, value: Val) -> Option<Val> {
        let (zero, negated) = self.function.operands_of(Elem::Sub, value)?;
        (self.function.integer(zero) == Some(0)).then_some(negated)
    }

    /// An index as a variable part and a constant one, so that nearby accesses share one base.
    pub(super) fn split_index(&mut self, index: Val) -> (Option<Val>, i32) {
        if let Some(constant) = self.function.integer(index) {
            return (None, constant as i32);
        }
        let split = self.passes.enabled(Pass::Select).then(|| self.constant_term(index, 1, INDEX_DEPTH));
        let (base, constant) = split.flatten().unwrap_or((index, 0));
        (Some(base), constant as i32)
    }

    /// `rest` and `c * scale` such that `value = rest + c`, if `value` has a constant term.
    fn constant_term(&mut self, value: Val, scale: i64, depth: u32) -> Option<(Val, i64)> {
        let inst = self.function.insts[self.function.unassumed(value)];
        let (Op::Elem(elem), [Some(a), Some(b), None], 1..) = (inst.op, inst.args, depth) else {
            return None;
        };
        let scaled = |factor: i64| {
            factor.checked_mul(scale).filter(|product| (-LARGEST_OFFSET..LARGEST_OFFSET).contains(product))
        };
        match (elem, self.function.integer(b)) {
            (Elem::Add, Some(addend)) => {
                let outer = scaled(addend)?;
                let (rest, inner) = self.constant_term(a, scale, depth - 1).unwrap_or((a, 0));
                Some((rest, outer + inner))
            }
            (Elem::Mul, Some(factor)) | (Elem::Shl, Some(factor @ 0..32)) => {
                let factor = if elem == Elem::Shl { 1 << factor } else { factor };
                let (rest, constant) = self.constant_term(a, scaled(factor)?, depth - 1)?;
                Some((self.elem(elem, &[rest, b]), constant))
            }
            (Elem::Add, None) => match [a, b].map(|term| self.constant_term(term, scale, depth - 1)) {
                [None, None] => None,
                [left, right] => {
                    let ((a, left), (b, right)) = (left.unwrap_or((a, 0)), right.unwrap_or((b, 0)));
                    Some((self.add(a, b), left + right))
                }
            },
            _ => None,
        }
    }
}
