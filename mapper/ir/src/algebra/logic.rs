//! Rules for bools and for `Select`.

use crate::Elem::{self, *};
use crate::build::Builder;
use crate::graph::Term::{Binary, Bool, Choice, Int, Unary};
use crate::{Kind, Pass, Value};

impl Builder {
    pub(super) fn unary_logic_rules(&mut self, elem: Elem, a: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a)) {
            (Not, Unary(Not, x)) => x,
            (Not, Binary(Eq, x, y)) => self.binary(Ne, x, y),
            (Not, Binary(Ne, x, y)) => self.binary(Eq, x, y),
            // With a NaN, both orders are false.
            (Not, Binary(Lt, x, y)) if self.graph.kind(x) == Kind::Int => self.binary(Le, y, x),
            (Not, Binary(Le, x, y)) if self.graph.kind(x) == Kind::Int => self.binary(Lt, y, x),
            _ => return None,
        })
    }

    pub(super) fn logic_rules(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        Some(match (elem, self.graph.term(a), self.graph.term(b)) {
            (Min, ..) => self.binary(And, a, b),
            (Max, ..) => self.binary(Or, a, b),
            (Ne, ..) => self.binary(Xor, a, b),
            (Eq, ..) => {
                let differ = self.binary(Xor, a, b);
                self.not(differ)
            }
            (Lt | Le, ..) => {
                let not_a = self.not(a);
                self.binary(if elem == Lt { And } else { Or }, not_a, b)
            }
            (And, _, Bool(true)) | (Or | Xor, _, Bool(false)) => a,
            (And, _, Bool(false)) | (Or, _, Bool(true)) => b,
            (Xor, _, Bool(true)) => self.not(a),
            (Xor, ..) if a == b => self.bool(false),
            (Xor, Unary(Not, x), Unary(Not, y)) => self.binary(Xor, x, y),
            (And | Or, Unary(Not, x), Unary(Not, y)) => {
                let opposite = self.binary(if elem == And { Or } else { And }, x, y);
                self.not(opposite)
            }
            (And | Or, ..) => return self.absorb(elem, a, b).or_else(|| self.absorb(elem, b, a)),
            _ => return None,
        })
    }

    /// `b` matters to `a && b` only where `a` holds, and to `a || b` only where it does not.
    fn absorb(&mut self, elem: Elem, a: Value, b: Value) -> Option<Value> {
        let neutral = elem == And;
        let truth = self.graph.decide_given(b, a, neutral)?;
        Some(if truth == neutral { a } else { self.bool(truth) })
    }

    pub(super) fn select_rules(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        Some(match (self.graph.term(condition), self.graph.term(a), self.graph.term(b)) {
            (Bool(true), ..) => a,
            (Bool(false), ..) => b,
            _ if a == b => a,
            (Unary(Not, opposite), ..) => self.select(opposite, b, a),
            (_, Int(1), Int(0)) => self.unary(BoolToInt, condition),
            (_, Bool(true), _) => self.binary(Or, condition, b),
            (_, _, Bool(false)) => self.binary(And, condition, a),
            (_, Bool(false), _) => {
                let opposite = self.not(condition);
                self.binary(And, opposite, b)
            }
            (_, _, Bool(true)) => {
                let opposite = self.not(condition);
                self.binary(Or, opposite, a)
            }
            _ => {
                let arms = (self.arm(a, condition, true), self.arm(b, condition, false));
                if arms == (a, b) {
                    return self
                        .choice_as_arithmetic(condition, a, b)
                        .or_else(|| self.join_choices(condition, a, b));
                }
                self.select(condition, arms.0, arms.1)
            }
        })
    }

    /// What `value` comes to where `condition` is `truth`: without a choice that this decides, or a saturation
    /// that it makes needless.
    fn arm(&mut self, value: Value, condition: Value, truth: bool) -> Value {
        match self.graph.term(value) {
            _ if value == condition => self.bool(truth),
            Choice(inner, a, b) if self.passes.enabled(Pass::CopyPropagation) => self
                .graph
                .decide_given(inner, condition, truth)
                .map_or(value, |truth| if truth { a } else { b }),
            Binary(elem @ (Min | Max), x, limit) if self.passes.enabled(Pass::Ranges) => {
                let (range, limit) =
                    (self.ranges.given(&self.graph, x, condition, truth), self.ranges[limit]);
                let within = if elem == Min { range.max <= limit.min } else { range.min >= limit.max };
                if within { x } else { value }
            }
            _ => value,
        }
    }

    fn choice_as_arithmetic(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let Binary(comparison, x, y) = self.graph.term(condition) else { return None };
        if self.graph.kind(a) != Kind::Int || self.graph.kind(x) != Kind::Int {
            return None;
        }
        let negates = |negative, positive| match (self.graph.term(negative), self.graph.term(positive)) {
            (Unary(Neg, inner), _) => inner == positive,
            (Binary(Sub, p, q), Binary(Sub, r, s)) => (p, q) == (s, r),
            _ => false,
        };
        // Where `x` is `y`, or next to a constant `y`, either arm is right.
        let near = |value, bound, step: i64| {
            let (value_is, bound_is) = (self.graph.integer(value), self.graph.integer(bound));
            value == bound
                || (comparison == Lt
                    && value_is.is_some()
                    && value_is == bound_is.and_then(|it| it.checked_add(step)))
        };
        let sign_test = |value, step| {
            self.graph.integer(value).is_some_and(|it| it == 0 || (comparison == Lt && it == step))
        };
        let difference =
            |value, p, q| self.graph.term(value) == Binary(Sub, p, q) && self.is_exact(Sub, p, q);
        Some(match comparison {
            Eq if (a, b) == (x, y) || (a, b) == (y, x) => b,
            Ne if (a, b) == (x, y) || (a, b) == (y, x) => a,
            Lt | Le if (a == x && near(b, y, -1)) || (b == y && near(a, x, 1)) => self.binary(Min, a, b),
            Lt | Le if (b == x && near(a, y, -1)) || (a == y && near(b, x, 1)) => self.binary(Max, a, b),
            Lt | Le if negates(a, b) && ((b == x && sign_test(y, 1)) || difference(b, x, y)) => {
                self.unary(Abs, b)
            }
            Lt | Le if negates(b, a) && a == y && sign_test(x, -1) => self.unary(Abs, a),
            _ => return None,
        })
    }

    /// Two choices that share an arm are one choice.
    fn join_choices(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (elem, inner, a, b) = match (self.graph.term(a), self.graph.term(b)) {
            (Choice(inner, x, y), _) if y == b => (And, inner, x, b),
            (_, Choice(inner, x, y)) if x == a => (Or, inner, a, y),
            (_, Choice(inner, _, y))
                if y == a && self.graph.decide_given(inner, condition, true) == Some(false) =>
            {
                return Some(b);
            }
            _ => return None,
        };
        let both = self.binary(elem, condition, inner);
        Some(self.select(both, a, b))
    }
}
