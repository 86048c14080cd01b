//! Expands the operations that no mapper takes whole: sums of f32, extremes in bins, and medians of bools.

use super::scatter::Bins;
use super::sums::exact_sum;
use super::weighted_sums::is_taken_apart;
use crate::build::{Builder, Rebuild, Rewrite, TemplateRead, rebuild};
use crate::{Combine, Elem, Filter, Kind, Module, Op, Passes, Tap, Type, Value};

pub(crate) fn expand_operations(module: &mut Module, passes: &Passes) -> bool {
    let mut needed = false;
    module.body.walk_ops(|dest, op| needed |= must_expand(module, op, module.values[dest].ty.kind));
    needed && rebuild(module, passes, &mut ExpandOperations)
}

fn must_expand(module: &Module, op: &Op, kind: Kind) -> bool {
    match op {
        &Op::Reduce { source, .. } if module.costs.sums_floats && module.values[source].ty.is_image() => {
            false
        }
        Op::Reduce { combine: Combine::Sum, .. } | Op::Scan { combine: Combine::Sum, .. } => {
            kind == Kind::Float
        }
        Op::Scatter { combine, .. } | Op::Histogram { combine, .. } => {
            *combine != Combine::Sum || kind == Kind::Float
        }
        Op::Template { filter: Filter::Linear, taps, .. } if kind == Kind::Float => is_taken_apart(taps),
        Op::Template { filter: Filter::Median, .. } => kind == Kind::Bool,
        _ => false,
    }
}

struct ExpandOperations;

impl Rewrite for ExpandOperations {
    fn op(&mut self, rebuild: &mut Rebuild, dest: Value, op: &Op) -> Option<Value> {
        let result @ &Type { kind, .. } = &rebuild.old.values[dest].ty;
        if !must_expand(rebuild.old, op, kind) {
            return None;
        }
        let (op, builder) = (rebuild.copy_of(op), &mut rebuild.new);
        let interval = builder.ranges.interval(terms_of(&op));
        Some(match op {
            Op::Template { filter: Filter::Median, source, taps, border } => {
                majority(builder, TemplateRead { source, taps, border })
            }
            Op::Template { source, taps, border, .. } => {
                TemplateRead { source, taps, border }.weighted_sum(builder, rebuild.old.costs)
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

/// The median of bools.
fn majority(builder: &mut Builder, TemplateRead { source, taps, border }: TemplateRead) -> Value {
    let ones = builder.unary(Elem::BoolToInt, source);
    let (ones, border) =
        (builder.image(ones, builder.size(source)), border.map(|it| builder.unary(Elem::BoolToInt, it)));
    let count = builder.template(
        Filter::Linear,
        ones,
        taps.iter().map(|tap| Tap::unit(tap.dx, tap.dy)).collect(),
        border,
    );
    let needed = builder.int(taps.len().div_ceil(2) as i64);
    builder.binary(Elem::Le, needed, count)
}
