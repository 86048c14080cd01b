//! The generic form of a template that is too large for a kernel: a loop that takes one tap of every pixel at a time.

use ir::build::{Builder, TemplateRead};
use ir::{Combine, Elem, Filter, Range, Value};

pub(super) fn by_loops(builder: &mut Builder, filter: Filter, read: &TemplateRead) -> Value {
    let pixels =
        builder.ranges[read.source].union(builder.ranges[read.border.constant().unwrap_or(read.source)]);
    match filter {
        Filter::Linear => combined(builder, read, Combine::Sum, Range::FULL),
        Filter::Min => combined(builder, read, Combine::Min, pixels),
        Filter::Max => combined(builder, read, Combine::Max, pixels),
        Filter::Median => median(builder, read, pixels),
    }
}

fn combined(builder: &mut Builder, read: &TemplateRead, combine: Combine, range: Range) -> Value {
    let mut first = builder.shift(read.source, read.taps[0], read.border);
    if combine == Combine::Sum {
        let weight = builder.literal(read.taps[0].weight);
        first = builder.binary(Elem::Mul, first, weight);
    }
    let (first, elem) = (builder.like(first, read.source), combine.elem(builder.graph.kind(read.source)));
    builder.fold(1..read.taps.len(), (first, range), |builder, so_far, index| {
        let mut term = read.under_tap(builder, index);
        if combine == Combine::Sum {
            let weight = read.look_up(builder, index, |tap| tap.weight);
            term = builder.binary(Elem::Mul, term, weight);
        }
        builder.binary(elem, so_far, term)
    })
}

/// The median is the greatest number that has at most half of the values below it: found bit by bit.
fn median(builder: &mut Builder, read: &TemplateRead, range: Range) -> Value {
    let count = read.taps.len();
    let (least, bits) = match range.bits() {
        ..62 => (range.min, Range::exactly(range.max - range.min).bits()),
        _ => (i64::MIN, 64),
    };
    let (start, zero) = (builder.int(least), builder.int(0));
    let (start, zero) = (builder.like(start, read.source), builder.like(zero, read.source));
    builder.fold(0..bits as usize, (start, Range::new(least, range.max)), |builder, median, round| {
        let (top, one) = (builder.int(i64::from(bits) - 1), builder.int(1));
        let bit = builder.binary(Elem::Sub, top, round);
        let step = builder.binary(Elem::Shl, one, bit);
        let candidate = builder.binary(Elem::Add, median, step);
        let below = builder.fold(0..count, (zero, Range::new(0, count as i64)), |builder, below, index| {
            let pixel = read.under_tap(builder, index);
            let is_below = builder.binary(Elem::Lt, pixel, candidate);
            let one_more = builder.unary(Elem::BoolToInt, is_below);
            builder.binary(Elem::Add, below, one_more)
        });
        let fits = builder.with_int(Elem::Le, below, count as i64 / 2);
        builder.select(fits, candidate, median)
    })
}
