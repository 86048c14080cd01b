//! Leaves the mappers two kinds of scatter and histogram: a sum of integers, and a maximum of integers that are not
//! negative. Both start from 0, and a 0 changes neither. A scatter's coordinates come to lie inside its result.
//!
//! ```text
//! scatter(v, x, y, min)  →  k = scatter(256 - v, x, y, max); select(k == 0, 0, 256 - k)
//! ```
//!
//! A scatter by affine coordinates is not left at all: `pooling` turns it into reads.

use super::pooling::pool;
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::{Border, Combine, Elem, InstKind, Kind, Module, Op, Passes, Type, Value};

const LOW_WORD: i64 = 0xFFFF_FFFF;
const SIGN_BIT: i64 = 1 << 31;

/// A scatter or a histogram, as a way to sort any terms into bins.
pub(super) struct Bins<'a> {
    pub op: &'a Op,
    pub result: &'a Type,
}

impl Bins<'_> {
    /// Combines integers in each bin.
    pub fn fill(&self, builder: &mut Builder, combine: Combine, terms: Value) -> Value {
        let op = match *self.op {
            Op::Scatter { x, y, .. } => Op::Scatter { combine, value: terms, x, y },
            Op::Histogram { source, bins, .. } => {
                Op::Histogram { combine, source, bins, weight: Some(terms) }
            }
            _ => unreachable!("`{}` has no bins", self.op),
        };
        builder.typed(op, &self.result.with_kind(Kind::Int))
    }

    /// The least or the greatest term in each bin, or 0 if it has none.
    pub fn extreme(&self, builder: &mut Builder, combine: Combine, terms: Value) -> Value {
        let range = builder.ranges[terms];
        match builder.graph.kind(terms) {
            Kind::Bool => {
                let integers = builder.unary(Elem::BoolToInt, terms);
                let extreme = self.extreme(builder, combine, integers);
                builder.with_int(Elem::Ne, extreme, 0)
            }
            Kind::Float => self.extreme_float(builder, combine, terms),
            Kind::Int if combine == Combine::Max && range.min >= 0 => self.fill(builder, combine, terms),
            Kind::Int if range.bits() > 62 => self.extreme_by_words(builder, combine, terms),
            // A key is the distance from just past the worst term.
            Kind::Int => {
                let (origin, sign) =
                    if combine == Combine::Max { (range.min - 1, 1) } else { (range.max + 1, -1) };
                let distance = builder.with_int(Elem::Sub, terms, origin);
                let keys = builder.with_int(Elem::Mul, distance, sign);
                let best = self.fill(builder, Combine::Max, keys);
                let distance = builder.with_int(Elem::Mul, best, sign);
                let term = builder.with_int(Elem::Add, distance, origin);
                unless_empty(builder, best, term)
            }
        }
    }

    /// The keys are the bits, flipped so that they are in the order of the numbers. A NaN gets 1, which is below them
    /// all and gives a NaN back.
    fn extreme_float(&self, builder: &mut Builder, combine: Combine, terms: Value) -> Value {
        let reversal = if combine == Combine::Max { 0 } else { LOW_WORD };
        let [if_positive, if_negative] = [SIGN_BIT, LOW_WORD].map(|flips| builder.int(flips ^ reversal));
        let bits = builder.unary(Elem::ToBits, terms);
        let is_positive = builder.with_int(Elem::Lt, bits, SIGN_BIT);
        let flips = builder.select(is_positive, if_positive, if_negative);
        let (keys, one) = (builder.binary(Elem::Xor, bits, flips), builder.int(1));
        let is_number = builder.binary(Elem::Eq, terms, terms);
        let keys = builder.select(is_number, keys, one);

        let best = self.fill(builder, Combine::Max, keys);
        let in_order = builder.with_int(Elem::Xor, best, reversal);
        let is_negative = builder.with_int(Elem::Lt, in_order, SIGN_BIT);
        let flips = builder.select(is_negative, if_negative, if_positive);
        let bits = builder.binary(Elem::Xor, best, flips);
        let term = builder.unary(Elem::FromBits, bits);
        unless_empty(builder, best, term)
    }

    /// The high words first, and then the low words of the terms that have their bin's best high word.
    fn extreme_by_words(&self, builder: &mut Builder, combine: Combine, terms: Value) -> Value {
        let (high, low) =
            (builder.with_int(Elem::Shr, terms, 32), builder.with_int(Elem::And, terms, LOW_WORD));
        let best_high = self.extreme(builder, combine, high);
        let best_high = builder.spread(best_high, self.result);
        let of_own_bin = builder.op(match *self.op {
            Op::Scatter { x, y, .. } => Op::At { source: best_high, x, y, border: Border::Nearest },
            _ => Op::Index { array: best_high, index: self.op.operands()[0] },
        });
        let is_best = builder.binary(Elem::Eq, high, of_own_bin);
        let worst = builder.int(if combine == Combine::Max { 0 } else { LOW_WORD });
        let low = builder.select(is_best, low, worst);
        let best_low = self.extreme(builder, combine, low);
        let raised = builder.with_int(Elem::Shl, best_high, 32);
        builder.binary(Elem::Or, raised, best_low)
    }
}

fn unless_empty(builder: &mut Builder, key: Value, term: Value) -> Value {
    let is_empty = builder.with_int(Elem::Eq, key, 0);
    let zero = builder.literal(crate::Literal::zero(builder.graph.kind(term)));
    builder.select(is_empty, zero, term)
}

pub(crate) fn confine_scatters(module: &mut Module, passes: &Passes) -> bool {
    module.body.any(&|inst| matches!(inst, InstKind::Eval { op: Op::Scatter { .. }, .. }))
        && rebuild(module, passes, &mut ConfineScatters)
}

struct ConfineScatters;

impl Rewrite for ConfineScatters {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let Op::Scatter { combine, value, x, y } = rebuild.copy_of(op) else { return None };
        let (ty, builder) = (&rebuild.old.values[dest].ty, &mut rebuild.new);
        let (from, size) = (builder.size(value), ty.size()?);
        let map = builder.graph.coordinates(&builder.ranges).pair([x, y], from);
        map.and_then(|map| pool(builder, combine, value, map, size)).or_else(|| {
            let (([x, y], is_inside), zero) = (builder.confined([x, y], size), builder.int(0));
            let value = builder.select(is_inside, value, zero);
            let value = builder.image(value, from);
            Some(builder.typed(Op::Scatter { combine, value, x, y }, ty))
        })
    }
}
