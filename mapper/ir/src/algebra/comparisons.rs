//! Rules for comparing integers. An order with a constant is always written with `Lt`.

use crate::Elem::{self, *};
use crate::build::Builder;
use crate::graph::Term::{Binary, Int, Unary};
use crate::{Combine, Filter, Op, Tap, Value};

impl Builder {
    pub(super) fn comparison_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            _ if a == b => self.bool(matches!(elem, Eq | Le)),
            (Le, _, Int(k)) => self.with_int(Lt, a, k.checked_add(1)?),
            (Le, Int(k), _) => self.above(k.checked_sub(1)?, b),
            (_, Unary(BoolToInt, x), Unary(BoolToInt, y)) => self.binary(elem, x, y),
            (Ne, _, Int(0)) | (Eq, Unary(BoolToInt, _), Int(1)) => return self.non_zero(a),
            (Lt, Int(0), _) if self.known(b).min >= 0 => return self.non_zero(b),
            (Eq, _, Int(0)) | (Ne, Unary(BoolToInt, _), Int(1)) => {
                let non_zero = self.non_zero(a)?;
                self.not(non_zero)
            }
            (Lt, _, Int(1)) if self.known(a).min >= 0 => {
                let non_zero = self.non_zero(a)?;
                self.not(non_zero)
            }
            (_, Binary(Add, x, j), Int(k)) if self.is_exact(Add, x, j) => {
                self.with_int(elem, x, k.checked_sub(self.graph.integer(j)?)?)
            }
            // `x ^ k < k` tests the top bit of `x`, if that is the only bit of `k`.
            (Lt, Binary(Xor, x, j), Int(k))
                if j == b && self.known(x).min >= 0 && k as u64 == 1 << (self.known(x).bits() - 1) =>
            {
                self.above(k - 1, x)
            }
            (Lt, Int(k), Binary(Add, x, j)) if self.is_exact(Add, x, j) => {
                self.above(k.checked_sub(self.graph.integer(j)?)?, x)
            }
            _ => return None,
        })
    }

    fn above(&mut self, limit: i64, value: Value) -> Value {
        let limit = self.int(limit);
        self.binary(Lt, limit, value)
    }

    /// `value != 0`, where that can be said without computing `value`.
    fn non_zero(&mut self, value: Value) -> Option<Value> {
        let counted = |source| match self.graph.term(source) {
            Unary(BoolToInt, condition) => Some(condition),
            _ => None,
        };
        Some(match (self.graph.term(value), self.graph.op(value)?) {
            (Unary(BoolToInt, condition), _) => condition,
            (Binary(Sub | Xor, x, y), _) => self.binary(Ne, x, y),
            (_, &Op::Reduce { combine: Combine::Sum | Combine::Max, source }) => {
                self.op(Op::Reduce { combine: Combine::Max, source: counted(source)? })
            }
            (_, &Op::Template { filter: Filter::Linear, source, ref taps, border }) => {
                let is_count = taps.iter().all(|tap| matches!(tap.weight.integer(), Some(1..0x1_0000_0000)));
                let outside = border.constant().map_or(Some(0), |value| self.graph.integer(value));
                let source = counted(source).filter(|_| is_count && matches!(outside, Some(0 | 1)))?;
                let taps = taps.iter().map(|tap| Tap::unit(tap.dx, tap.dy)).collect();
                let border = border.map(|_| self.bool(outside == Some(1)));
                self.template(Filter::Max, source, taps, border)
            }
            _ => return None,
        })
    }
}
