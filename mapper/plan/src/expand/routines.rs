//! The generic form of each routine. They are simple and slow: they let a new target run every program at once, and
//! it can then replace them one by one.

use ir::build::{Builder, Header};
use ir::taps::NEAR;
use ir::{Axis, Border, Combine, Elem, Filter, Kind, Op, Range, Tap, Type, Value};

use super::Expander;
use super::gathers::inside;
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
        let (Direction { axis, backward }, source) = (way, builder.image(source));
        if self.has(Routine::Scan(combine, way, None)) {
            return builder.op(Op::Scan { combine, source, axis, backward });
        }
        let kind = builder.ty(source).kind;
        let border = Border::Constant(builder.literal(combine.identity(kind, builder.ranges[source])));
        let distances =
            (0..).map(|step| 1 << step).take_while(|&distance| distance < self.greatest_side(axis));
        distances.fold(source, |so_far, distance| {
            let offset = if backward { distance } else { -distance };
            let offsets = PerAxis::oriented(axis, builder.int(offset), builder.int(0));
            let earlier = match NEAR.contains(Range::exactly(offset)) {
                true => builder.op(Op::Shift { source: so_far, dx: offsets.x, dy: offsets.y, border }),
                false => self.far_shift(builder, so_far, offsets, border),
            };
            builder.binary(combine.elem(kind), so_far, earlier)
        })
    }

    /// The greatest value of an image in which all other pixels are as low as can be.
    pub(super) fn pixel(&self, builder: &mut Builder, source: Value, at: PerAxis<Value>) -> Value {
        let [x, y] = Axis::BOTH.map(|axis| {
            let wanted = inside(builder, axis, at[axis]);
            let own = builder.op(Op::Coordinate(axis));
            builder.binary(Elem::Eq, own, wanted)
        });
        let least = builder.literal(Combine::Max.identity(builder.ty(source).kind, builder.ranges[source]));
        let is_there = builder.binary(Elem::And, x, y);
        let alone = builder.select(is_there, source, least);
        reduce(builder, Combine::Max, alone)
    }

    /// Floods each region with the position of its first pixel. Those pixels are counted in reading order, and each
    /// pixel then gathers the count at its region's first.
    pub(super) fn label(&self, builder: &mut Builder, mask: Value, diagonal: bool) -> Value {
        let (width, area) =
            (self.greatest_side(Axis::X), self.greatest_side(Axis::X) * self.greatest_side(Axis::Y));
        let [x, y] = Axis::BOTH.map(|axis| builder.op(Op::Coordinate(axis)));
        let row_start = builder.with_int(Elem::Mul, y, width);
        let (place, outside) = (builder.binary(Elem::Add, row_start, x), builder.int(area));
        let start = builder.select(mask, place, outside);
        let first = fixed_point(builder, start, Range::new(0, area), |builder, places| {
            let least = with_neighbours(builder, Filter::Min, places, diagonal);
            builder.select(mask, least, outside)
        });

        let is_first = builder.binary(Elem::Eq, first, place);
        let marks = builder.unary(Elem::BoolToInt, is_first);
        let mut count =
            |axis, backward, source| self.scan(builder, Combine::Sum, Direction { axis, backward }, source);
        let (so_far, from_here) = (count(Axis::X, false, marks), count(Axis::X, true, marks));
        let later = builder.binary(Elem::Sub, from_here, marks);
        let in_row = builder.binary(Elem::Add, so_far, later);
        let in_rows = self.scan(builder, Combine::Sum, Direction { axis: Axis::Y, backward: false }, in_row);
        let counts = builder.binary(Elem::Sub, in_rows, later);

        let [x, y] = [Elem::Rem, Elem::Div].map(|elem| builder.with_int(elem, first, width));
        let [source, x, y] = [counts, x, y].map(|value| builder.image(value));
        let (numbers, zero) = (builder.verbatim(Op::At { source, x, y }), builder.int(0));
        builder.select(mask, numbers, zero)
    }
}

/// One reduction for each bin.
pub(super) fn histogram(
    builder: &mut Builder,
    source: Value,
    bins: u32,
    weight: Option<Value>,
    range: Range,
) -> Value {
    let (zero, weight) = (builder.int(0), weight.unwrap_or_else(|| builder.int(1)));
    let empty = builder.spread(zero, &Type::table(Kind::Int, bins as usize));
    builder.fold(0..bins as usize, (empty, range.union(Range::exactly(0))), |builder, array, index| {
        let is_in_bin = builder.binary(Elem::Eq, source, index);
        let terms = builder.select(is_in_bin, weight, zero);
        let total = reduce(builder, Combine::Sum, terms);
        let item = builder.clamp(total, range);
        builder.op(Op::Insert { array, index, item })
    })
}

/// Dilates the seeds within the allowed pixels until nothing changes.
pub(super) fn grow(builder: &mut Builder, seed: Value, allowed: Value, diagonal: bool) -> Value {
    let start = builder.binary(Elem::And, seed, allowed);
    fixed_point(builder, start, Range::BOOL, |builder, region| {
        let dilated = with_neighbours(builder, Filter::Max, region, diagonal);
        builder.binary(Elem::And, dilated, allowed)
    })
}

/// Applies `step` to an image until it changes no more. Its values stay in `range`.
fn fixed_point(
    builder: &mut Builder,
    start: Value,
    range: Range,
    step: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let start = builder.image(start);
    let open = builder.open_loop(Header::Open, vec![(start, range)]);
    let before = open.current[0];
    let after = step(builder, before);
    let (after, is_same) = (builder.image(after), builder.binary(Elem::Eq, before, after));
    let is_settled = reduce(builder, Combine::Min, is_same);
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

fn reduce(builder: &mut Builder, combine: Combine, source: Value) -> Value {
    let source = builder.image(source);
    builder.op(Op::Reduce { combine, source })
}
