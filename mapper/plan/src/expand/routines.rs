//! The generic form of each routine. They are simple and slow: they let a new target run every program at once, and
//! it can then replace them one by one.

use ir::build::{Builder, Header, Rebuild};
use ir::taps::NEAR;
use ir::{
    Axis, Border, Combine, Elem, Filter, Kind, Literal, Loop, LoopKind, Op, Range, Size, Tap, Type, Value,
};

use super::Expander;
use crate::nest::{Direction, Routine};
use crate::space::{PerAxis, Point};

impl Expander<'_> {
    /// Hillis and Steele's scan: each step combines every pixel with the one twice as far back as in the step before.
    pub(super) fn scan(
        &self,
        builder: &mut Builder,
        combine: Combine,
        way: Direction,
        source: Value,
    ) -> Value {
        let (Direction { axis, backward }, size) = (way, builder.size(source));
        if self.has(Routine::Scan(combine, way, None)) {
            return builder.op(Op::Scan { combine, source, axis, backward });
        }
        let kind = builder.ty(source).kind;
        let border = Border::Constant(builder.literal(combine.identity(kind, builder.ranges[source])));
        let distances = (0..).map(|step| 1 << step).take_while(|&distance| distance < size[axis].greatest());
        distances.fold(source, |so_far, distance| {
            let offset = if backward { distance } else { -distance };
            let offsets = PerAxis::oriented(axis, builder.int(offset), builder.int(0));
            let earlier = match NEAR.contains(Range::exactly(offset)) {
                true => builder.op(Op::Shift { source: so_far, dx: offsets.x, dy: offsets.y, border }),
                false => self.far_shift(builder, so_far, offsets, border),
            };
            let combined = builder.binary(combine.elem(kind), so_far, earlier);
            builder.image(combined, size)
        })
    }

    /// Applies the step to all pixels at once, as often as a line is long. Each time, one more pixel is right.
    pub(super) fn recurrence(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Vec<Value> {
        let LoopKind::Recurrence { axis, backward } = looped.kind else { unreachable!("it is a recurrence") };
        let (facts, firsts, builder) = (self.facts, rebuild.initial_state(looped), &mut rebuild.new);
        let ranges = Vec::from_iter(looped.carried.iter().map(|carried| facts.ranges[carried.result]));
        let size = builder.size(firsts[0]);
        let (start, end, own) =
            (builder.int(1), builder.side(size[axis], 1, 0), builder.coordinate(axis, size));
        let edge = if backward { builder.side(size[axis], 1, -1) } else { builder.int(0) };
        let is_first = builder.binary(Elem::Eq, own, edge);
        let back = PerAxis::oriented(axis, builder.int(if backward { 1 } else { -1 }), builder.int(0));
        let open =
            builder.open_loop(Header::Counted { start, end }, firsts.iter().copied().zip(ranges).collect());
        let previous = |&source: &Value| {
            builder.op(Op::Shift { source, dx: back.x, dy: back.y, border: Border::Nearest })
        };
        let previous: Vec<Value> = open.current.iter().map(previous).collect();
        let next = rebuild.iteration(self, looped, &previous, None);
        let next =
            firsts.iter().zip(next).map(|(&first, next)| rebuild.new.select(is_first, first, next)).collect();
        rebuild.new.close_loop(open, next)
    }

    /// A histogram with a bin for each pixel of the result, which then looks its own up.
    pub(super) fn scatter(
        &self,
        builder: &mut Builder,
        combine: Combine,
        value: Value,
        to: PerAxis<Value>,
        dest: Value,
    ) -> Value {
        let size = self.facts.size(dest);
        let own = PerAxis::from_fn(|axis| builder.coordinate(axis, size));
        let [bin, own] = [to, own].map(|at| place_in_reading_order(builder, at, size));
        let bin = builder.image(bin, builder.size(value));
        let bins =
            self.histogram(builder, combine, bin, size.pixels() as u32, Some(value), self.facts.ranges[dest]);
        let bins = builder.spread(bins, &Type::table(Kind::Int, size.pixels() as usize));
        builder.index(bins, own)
    }

    /// One reduction for each bin. The bins lie in `range`.
    pub(super) fn histogram(
        &self,
        builder: &mut Builder,
        combine: Combine,
        source: Value,
        bins: u32,
        weight: Option<Value>,
        range: Range,
    ) -> Value {
        if self.has(Routine::Histogram(combine)) {
            return builder.op(Op::Histogram { combine, source, bins, weight });
        }
        let (zero, weight) = (builder.int(0), weight.unwrap_or_else(|| builder.int(1)));
        let empty = builder.spread(zero, &Type::table(Kind::Int, bins as usize));
        builder.fold(0..bins as usize, (empty, range.union(Range::exactly(0))), |builder, array, index| {
            let is_in_bin = builder.binary(Elem::Eq, source, index);
            let terms = builder.select(is_in_bin, weight, zero);
            let total = reduce(builder, combine, terms, builder.size(source));
            let item = builder.clamp(total, range);
            builder.op(Op::Insert { array, index, item })
        })
    }

    /// The greatest value of an image in which all other pixels are as low as can be.
    pub(super) fn pixel(&self, builder: &mut Builder, source: Value, at: PerAxis<Value>) -> Value {
        let size = builder.size(source);
        let [x, y] = Axis::BOTH.map(|axis| {
            let (wanted, own) = (builder.inside(at[axis], size[axis]), builder.coordinate(axis, size));
            builder.binary(Elem::Eq, own, wanted)
        });
        let least = builder.literal(Combine::Max.identity(builder.ty(source).kind, builder.ranges[source]));
        let is_there = builder.binary(Elem::And, x, y);
        let alone = builder.select(is_there, source, least);
        reduce(builder, Combine::Max, alone, size)
    }

    /// Reads an image's pixels into a table, one at a time.
    pub(super) fn table_of(&self, builder: &mut Builder, source: Value, dest: Value) -> Value {
        let (ty, range) = (&self.facts.module.values[dest].ty, self.facts.ranges[dest]);
        let (zero, width) =
            (builder.literal(Literal::zero(ty.kind)), builder.size(source)[Axis::X].greatest());
        let empty = builder.spread(zero, ty);
        builder.fold(0..ty.elements(), (empty, range.union(Range::exactly(0))), |builder, array, index| {
            let [x, y] = [Elem::Rem, Elem::Div].map(|elem| builder.with_int(elem, index, width));
            let item = self.pixel(builder, source, PerAxis::new(x, y));
            let item = builder.clamp(item, range);
            builder.op(Op::Insert { array, index, item })
        })
    }

    /// Floods each region with the position of its first pixel. Those pixels are counted in reading order, and each
    /// pixel then gathers the count at its region's first.
    pub(super) fn label(&self, builder: &mut Builder, mask: Value, diagonal: bool) -> Value {
        let size = builder.size(mask);
        let (width, area) = (size[Axis::X].greatest(), size.pixels() as i64);
        let own = PerAxis::from_fn(|axis| builder.coordinate(axis, size));
        let (place, outside) = (place_in_reading_order(builder, own, size), builder.int(area));
        let start = builder.select(mask, place, outside);
        let first = fixed_point(builder, start, size, Range::new(0, area), |builder, places| {
            let least = with_neighbours(builder, Filter::Min, places, diagonal);
            builder.select(mask, least, outside)
        });

        let is_first = builder.binary(Elem::Eq, first, place);
        let marks = builder.unary(Elem::BoolToInt, is_first);
        let count = |builder: &mut Builder, axis, backward, source| {
            let source = builder.image(source, size);
            self.scan(builder, Combine::Sum, Direction { axis, backward }, source)
        };
        let [so_far, from_here] = [false, true].map(|backward| count(builder, Axis::X, backward, marks));
        let later = builder.binary(Elem::Sub, from_here, marks);
        let in_row = builder.binary(Elem::Add, so_far, later);
        let in_rows = count(builder, Axis::Y, false, in_row);
        let counts = builder.binary(Elem::Sub, in_rows, later);

        let [x, y] = [Elem::Rem, Elem::Div].map(|elem| builder.with_int(elem, first, width));
        let [source, x, y] = [counts, x, y].map(|value| builder.image(value, size));
        let (numbers, zero) =
            (builder.verbatim(Op::At { source, x, y, border: Border::Nearest }), builder.int(0));
        builder.select(mask, numbers, zero)
    }
}

fn place_in_reading_order(builder: &mut Builder, at: PerAxis<Value>, size: Size) -> Value {
    let row_start = builder.with_int(Elem::Mul, at.y, size[Axis::X].greatest());
    builder.binary(Elem::Add, row_start, at.x)
}

/// Dilates the seeds within the allowed pixels until nothing changes.
pub(super) fn grow(builder: &mut Builder, seed: Value, allowed: Value, diagonal: bool) -> Value {
    let start = builder.binary(Elem::And, seed, allowed);
    fixed_point(builder, start, builder.size(seed), Range::BOOL, |builder, region| {
        let dilated = with_neighbours(builder, Filter::Max, region, diagonal);
        builder.binary(Elem::And, dilated, allowed)
    })
}

/// Applies `step` to an image until it changes no more. Its values stay in `range`.
fn fixed_point(
    builder: &mut Builder,
    start: Value,
    size: Size,
    range: Range,
    step: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let start = builder.image(start, size);
    let open = builder.open_loop(Header::Open, vec![(start, range)]);
    let before = open.current[0];
    let after = step(builder, before);
    let (after, is_same) = (builder.image(after, size), builder.binary(Elem::Eq, before, after));
    let is_settled = reduce(builder, Combine::Min, is_same, size);
    builder.break_if(is_settled, vec![after]);
    builder.close_loop(open, vec![after])[0]
}

/// The least or the greatest of each pixel and its 4 or 8 neighbours.
fn with_neighbours(builder: &mut Builder, filter: Filter, source: Value, diagonal: bool) -> Value {
    let offsets = Point::new(3, 3).points().map(|corner| corner - Point::ONE);
    let offsets = offsets.filter(|offset| diagonal || offset.x == 0 || offset.y == 0);
    let taps = offsets.map(|offset| Tap::unit(offset.x, offset.y)).collect();
    builder.op(Op::Template { filter, source, taps, border: Border::Nearest })
}

fn reduce(builder: &mut Builder, combine: Combine, source: Value, size: Size) -> Value {
    let source = builder.image(source, size);
    builder.op(Op::Reduce { combine, source })
}
