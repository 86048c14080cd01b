//! Expands the operations that no mapper takes whole: sums of f32, extremes in bins, medians of bools, and templates
//! that would not fit an instruction memory.

use std::sync::Arc;

use super::scatter::Bins;
use super::sums::exact_sum;
use super::weighted_sums::is_taken_apart;
use crate::build::{Builder, Rebuild, Rewrite, rebuild};
use crate::ranges::Intervals;
use crate::taps::{has_row_runs, is_rank_one};
use crate::{Border, Combine, Elem, Filter, Kind, Literal, Module, Op, Passes, Range, Tap, Type, Value};

/// Templates with more taps become loops, unless they have a structure that makes their code short.
pub(super) const MOST_TAPS: usize = 400;
const MOST_MEDIAN_TAPS: usize = 49;

pub(crate) fn expand_operations(module: &mut Module, passes: &Passes) -> bool {
    let mut needed = false;
    module.body.walk_ops(|dest, op| needed |= must_expand(op, module.values[dest].ty.kind));
    needed && rebuild(module, passes, &mut ExpandOperations(Intervals::of(module, passes)))
}

fn must_expand(op: &Op, kind: Kind) -> bool {
    match op {
        Op::Reduce { combine: Combine::Sum, .. } | Op::Scan { combine: Combine::Sum, .. } => {
            kind == Kind::Float
        }
        Op::Scatter { combine, .. } | Op::Histogram { combine, .. } => {
            *combine != Combine::Sum || kind == Kind::Float
        }
        Op::Template { filter: Filter::Linear, taps, .. } if kind == Kind::Float => is_taken_apart(taps),
        Op::Template { filter, taps, .. } => is_too_large(*filter, taps, kind),
        _ => false,
    }
}

/// Whether a template has to become a loop.
pub(crate) fn is_too_large(filter: Filter, taps: &[Tap], kind: Kind) -> bool {
    match filter {
        Filter::Median => kind == Kind::Bool || taps.len() > MOST_MEDIAN_TAPS,
        Filter::Linear => taps.len() > MOST_TAPS && !is_rank_one(taps),
        Filter::Min | Filter::Max => taps.len() > MOST_TAPS && !has_row_runs(taps),
    }
}

struct ExpandOperations(Intervals);

impl Rewrite for ExpandOperations {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let result @ &Type { kind, .. } = &rebuild.old.values[dest].ty;
        if !must_expand(op, kind) {
            return None;
        }
        let interval = self.0[terms_of(op)];
        let (op, builder) = (rebuild.copy_of(op), &mut rebuild.new);
        Some(match op {
            Op::Template { filter, source, taps, border } => {
                let window = TemplateRead { source, taps, border };
                match (filter, kind) {
                    (Filter::Median, Kind::Bool) => window.majority(builder),
                    (Filter::Median, _) => window.median(builder),
                    (Filter::Linear, Kind::Float) => window.weighted_sum(builder, rebuild.old.costs),
                    _ => window.filter(builder, filter),
                }
            }
            Op::Scatter { combine, .. } | Op::Histogram { combine, .. } if combine != Combine::Sum => {
                Bins { op: &op, result }.extreme(builder, combine, terms_of(&op))
            }
            _ => exact_sum(builder, &op, terms_of(&op), interval, result),
        })
    }
}

/// What an operation combines.
fn terms_of(op: &Op) -> Value {
    if let Op::Histogram { weight: Some(weight), .. } = *op { weight } else { op.operands()[0] }
}

pub(super) struct TemplateRead {
    pub source: Value,
    pub taps: Arc<[Tap]>,
    pub border: Border,
}

impl TemplateRead {
    /// The entry at a run-time `index` in a table with one for each tap.
    pub fn look_up(&self, builder: &mut Builder, index: Value, entry: impl Fn(&Tap) -> Literal) -> Value {
        let table = builder.literals(self.taps.iter().map(entry).collect());
        builder.index(table, index)
    }

    pub fn under_tap(&self, builder: &mut Builder, index: Value) -> Value {
        let dx = self.look_up(builder, index, |tap| Literal::Int(tap.dx.into()));
        let dy = self.look_up(builder, index, |tap| Literal::Int(tap.dy.into()));
        builder.op(Op::Shift { source: self.source, dx, dy, border: self.border })
    }

    fn range(&self, builder: &Builder) -> Range {
        builder.ranges[self.source].union(builder.ranges[self.border.constant().unwrap_or(self.source)])
    }

    /// An integer sum, or a least or greatest filter, as a loop over the taps.
    fn filter(&self, builder: &mut Builder, filter: Filter) -> Value {
        let kind = builder.graph.kind(self.source);
        let (combine, range) = match filter {
            Filter::Linear => (Combine::Sum, Range::FULL),
            Filter::Min => (Combine::Min, self.range(builder)),
            _ => (Combine::Max, self.range(builder)),
        };
        let mut first = builder.shift(self.source, self.taps[0], self.border);
        if filter == Filter::Linear {
            let weight = builder.literal(self.taps[0].weight);
            first = builder.binary(Elem::Mul, first, weight);
        }
        let first = builder.like(first, self.source);
        builder.fold(1..self.taps.len(), (first, range), |builder, so_far, index| {
            let mut term = self.under_tap(builder, index);
            if filter == Filter::Linear {
                let weight = self.look_up(builder, index, |tap| tap.weight);
                term = builder.binary(Elem::Mul, term, weight);
            }
            builder.binary(combine.elem(kind), so_far, term)
        })
    }

    /// The median is the greatest number that has at most half of the values below it: found bit by bit.
    fn median(&self, builder: &mut Builder) -> Value {
        let (range, count) = (self.range(builder), self.taps.len());
        let (least, bits) = match range.bits() {
            ..62 => (range.min, Range::exactly(range.max - range.min).bits()),
            _ => (i64::MIN, 64),
        };
        let (start, zero) = (builder.int(least), builder.int(0));
        let (start, zero) = (builder.like(start, self.source), builder.like(zero, self.source));
        builder.fold(0..bits as usize, (start, Range::new(least, range.max)), |builder, median, round| {
            let (top, one) = (builder.int(i64::from(bits) - 1), builder.int(1));
            let bit = builder.binary(Elem::Sub, top, round);
            let step = builder.binary(Elem::Shl, one, bit);
            let candidate = builder.binary(Elem::Add, median, step);
            let below =
                builder.fold(0..count, (zero, Range::new(0, count as i64)), |builder, below, index| {
                    let pixel = self.under_tap(builder, index);
                    let is_below = builder.binary(Elem::Lt, pixel, candidate);
                    let one_more = builder.unary(Elem::BoolToInt, is_below);
                    builder.binary(Elem::Add, below, one_more)
                });
            let fits = builder.with_int(Elem::Le, below, count as i64 / 2);
            builder.select(fits, candidate, median)
        })
    }

    /// The median of bools.
    fn majority(&self, builder: &mut Builder) -> Value {
        let ones = builder.unary(Elem::BoolToInt, self.source);
        let counting = Self {
            source: builder.image(ones, builder.size(self.source)),
            taps: self.taps.iter().map(|tap| Tap::unit(tap.dx, tap.dy)).collect(),
            border: self.border.map(|outside| builder.unary(Elem::BoolToInt, outside)),
        };
        let count = if is_too_large(Filter::Linear, &counting.taps, Kind::Int) {
            counting.filter(builder, Filter::Linear)
        } else {
            builder.template(Filter::Linear, counting.source, counting.taps, counting.border)
        };
        let needed = builder.int(self.taps.len().div_ceil(2) as i64);
        builder.binary(Elem::Le, needed, count)
    }
}
