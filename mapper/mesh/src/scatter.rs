//! Scatters: each pixel sends a term to a computed position, where the terms are combined. 0 is neutral.
//!
//! 1. Terms stream along their rows. The PE in the right column adds each to a *plane*: a block for the row of PEs that
//!    the term is bound for.
//! 2. A block passes down each column, and takes in one plane at each PE, as in Horner's rule.
//! 3. The blocks move by the distance that all terms have in common.
//!
//! The distances are found at run time. However many terms meet in one pixel, none waits for another. A small result is
//! cheaper as a histogram, and a large histogram is cheaper as a scatter.

use ir::{Axis, Combine, Kind, Range, Storage};
use kernel::graph::{Addressing, Counted, Grid, KernelBuilder, Node, View, confine};
use kernel::lower::Histogram;
use kernel::lower::stages::look_up;
use lir::{Builder, Expected, Object, Place, Role, Unit, Val, Var};
use plan::{PerAxis, Point};

use crate::counts::in_one_run;
use crate::fields::total_range;
use crate::geometry::Geometry;
use crate::repeat::Repetition;
use crate::tables::broadcast;
use crate::tour::{BlockWords, Leg};

/// More than one plane takes at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: i64 = 3;
/// A load, an addition and a store of one cell cannot overlap with those of the next term.
const CYCLES_FOR_A_TERM: i64 = 4;
/// To clear a cell of a plane or a table, to take it in and to move it on.
const CYCLES_FOR_A_CELL: i64 = 5;
/// The four reductions that find the distances.
const CYCLES_TO_START: i64 = 500;

/// The terms of a scatter, and where they go.
#[derive(Clone, Copy)]
pub struct Terms {
    pub combine: Combine,
    pub values: Node,
    pub at: PerAxis<Node>,
    /// The range of the result, and of any part of it.
    pub range: Range,
}

impl Geometry {
    /// An image of the `result`'s size. The coordinates lie inside it.
    pub fn scatter(&self, builder: &mut KernelBuilder, result: &Self, terms: Terms) -> Node {
        let (Terms { combine, values, at, range }, bins) = (terms, result.size.area());
        if !self.prefers_tables(builder, result, combine, Some(values), 2 * bins) {
            return self.route_terms(builder, result, terms);
        }
        let number = |builder: &mut KernelBuilder, at: PerAxis<Node>| {
            let row_start = builder.mul(at.y, i64::from(result.size.x));
            builder.add(row_start, at.x)
        };
        let (grid, source) = (Grid::table(bins as usize), number(builder, at));
        let table = builder.allocate(grid, Storage::holding(Kind::Int, range));
        self.count_in_tables(
            builder,
            Histogram { combine, source, weight: Some(values), bins: bins as u32, table },
        );
        let totals = builder.load(grid, table, range);
        let copy = broadcast(builder, grid, totals);
        let copy = builder.in_memory(grid, copy);
        let own = PerAxis::from_fn(|axis| result.coordinate(builder, result.pixels(), axis));
        let (own, layout) = (number(builder, own), builder.layout(copy));
        let copy =
            builder.view_of(Addressing { strides: Point::ZERO, ..layout }, builder.views[copy].storage);
        let pixels = look_up(builder, result.pixels(), copy, own, bins, range);
        builder.store(result.pixels(), pixels)
    }

    pub fn histogram(&self, builder: &mut KernelBuilder, histogram: Histogram) {
        let Histogram { combine, weight, bins, table, .. } = histogram;
        let each = bins.div_ceil(self.array.area() as u32) as i32;
        let width = self.array.x * each;
        let spread = self.sized(Point::new(width, (bins as i32 - 1) / width + 1));
        if self.prefers_tables(builder, &spread, combine, weight, 0) {
            return self.count_in_tables(builder, histogram);
        }
        let bin = self.bins(builder, histogram, bins as i32);
        let (is_counted, values) =
            (builder.lt(bin, i64::from(bins)), weight.unwrap_or_else(|| builder.term(1)));
        let values = builder.select(is_counted, values, 0);
        let at = PerAxis::new(
            builder.rem(bin, i64::from(spread.size.x)),
            builder.div(bin, i64::from(spread.size.x)),
        );
        let keys =
            builder.samples(histogram.source).map(|it| it.map(|key| key.clamp(0, i64::from(bins) - 1)));
        builder.sampled(at.x, keys.as_ref().map(|it| it.map(|key| key % i64::from(width))));
        builder.sampled(at.y, keys.map(|it| it.map(|key| key / i64::from(width))));
        let range = total_range(combine, builder.graph[values].range, self.size.area());
        let totals = self.route_terms(builder, &spread, Terms { combine, values, at, range });
        spread.collect(builder, totals, table, bins as i32);
    }

    /// Whether a table of all the result's pixels in each PE fits, and is faster even with `extra` cycles.
    fn prefers_tables(
        &self,
        builder: &KernelBuilder,
        result: &Self,
        combine: Combine,
        weight: Option<Node>,
        extra: i64,
    ) -> bool {
        let bytes = result.size.area() * i64::from(self.counter(builder, combine, weight).0.bytes());
        let in_tables = CYCLES_FOR_A_TERM * self.block.area() + CYCLES_FOR_A_CELL * bytes / 4 + extra;
        let routed = CYCLES_FOR_A_TERM * self.block.area() * i64::from(self.array.x)
            + CYCLES_FOR_A_CELL * result.block.area() * i64::from(self.array.y);
        in_tables <= CYCLES_TO_START + routed && bytes <= builder.costs.memory as i64 * 3 / 4
    }

    fn route_terms(&self, builder: &mut KernelBuilder, result: &Self, terms: Terms) -> Node {
        let (range, keeps_row) = (terms.range, self.stays(builder, result, terms.at.y, Axis::Y));
        let (along, down) = if keeps_row { (Axis::Y, Axis::X) } else { (Axis::X, Axis::Y) };
        let storage =
            [Storage::I32, Storage::U32].into_iter().find(|it| it.holds(range)).unwrap_or(Storage::I64);
        let totals = builder.allocate_in_memory(result.pixels(), storage, Default::default());
        let (block, rows) = (BlockWords::of(builder, totals), i64::from(self.array[down]));
        let batch = (builder.costs.memory as i64 / SHARE_OF_MEMORY / block.bytes).clamp(1, rows);
        // Planes come in the order in which a block passes them: the one for the furthest row is first.
        let per_hop = PerAxis::oriented(along, (rows + batch) * block.bytes, -block.bytes);
        let (stream, legs) =
            self.stream(builder, result, terms, (along, per_hop), builder.layout(totals).strides);

        let (spare, elem) = (batch * block.bytes, terms.combine.elem(Kind::Int));
        let object =
            builder.lir.object(Unit::Vector, spare as u64 + u64::from(storage.bytes()), Role::Scratch);
        let (planes, totals_at) = (Cells { object, storage }, Cells { object: block.place.object, storage });
        let (zero, cells) = (builder.lir.int(0), builder.lir.int(result.block.area()));
        totals_at.clear(builder, cells, None);

        let span = builder.lir.sub(legs[down].last, legs[down].first);
        let first = self.begin_leg(builder, down, Leg { first: zero, last: span, ..legs[down] }, batch);
        let planes_used = legs[down].expect_batch(batch);
        let lir = &mut builder.lir;
        let (left, furthest) = (lir.sub(span, first), lir.sub(legs[down].last, first));
        let left = lir.assume(left, Range::new(0, rows - 1));
        let (last, passed) = (lir.min(left, batch - 1), lir.mul(furthest, per_hop[down]));
        let count = lir.add(last, 1);
        let count = lir.mul(count, cells);
        let area = result.block.area() as f64;
        planes.clear(
            builder,
            count,
            planes_used.map(|it| Expected::new(it.mean() * area, it.depends_on_data)),
        );
        self.run_stream(builder, &stream, (along, legs[along]), |lir, distance, key, term| {
            let due = lir.mul(distance, per_hop[along]);
            let due = lir.add(due, passed);
            let offset = lir.sub(key, due);
            // A term that is not due here goes to a spare cell.
            let index = confine(lir, offset, spare);
            let so_far = planes.load(lir, index);
            let combined = lir.elem(elem, &[so_far, term]);
            planes.store(lir, index, combined);
        });
        let likely = planes_used.map(|it| (Range::new(1, it.mean().round() as i64), it.depends_on_data));
        let plane = self.begin_leg(builder, down, Leg { first: zero, last, likely }, 1);
        let start = builder.lir.mul(plane, block.bytes);
        Counted::new(cells).from(0, storage.bytes() as i32).independent(true).each(
            &mut builder.lir,
            |lir, cell| {
                let index = lir.add(start, cell);
                let (so_far, own) = (totals_at.load(lir, cell), planes.load(lir, index));
                let arrived = lir.neighbour(so_far, down, false, None);
                let combined = lir.elem(elem, &[arrived, own]);
                totals_at.store(lir, cell, combined);
            },
        );
        builder.lir.end();
        builder.lir.end();
        for axis in Axis::BOTH {
            block.travel(builder, axis, legs[axis], self.no_distance(axis), -1);
        }
        builder.note(format!(
            "a scatter: terms stream along {along} into {batch} planes, and those along {down}"
        ));
        builder.load(result.pixels(), totals, range)
    }

    /// Stores the terms and their keys, and finds the least and the greatest distance along each axis.
    ///
    /// A key says after how many hops `along` the stream its term is added, to which plane and to which cell. A pixel
    /// that has no term gets a key that never comes up.
    fn stream(
        &self,
        builder: &mut KernelBuilder,
        result: &Self,
        Terms { values, at, .. }: Terms,
        (along, per_hop): (Axis, PerAxis<i64>),
        strides: Point,
    ) -> (Stream, PerAxis<Leg>) {
        let grid = self.pixels();
        let (inside, is_term) = (self.inside(builder, grid), builder.ne(values, 0));
        let is_term = builder.and(inside, is_term);
        let wanted = PerAxis::from_fn(|axis| self.locate(builder, result, at[axis], axis));
        let parts = Axis::BOTH.map(|axis| {
            [(per_hop[axis], wanted[axis].0.into()), (strides[axis].into(), wanted[axis].1.into())]
        });
        let key = builder.weighted_sum(parts.as_flattened()).node;
        let key = builder.select(is_term, key, per_hop[along] * (i64::from(self.array[along]) + 1));
        let same = builder.as_uniform(values).filter(|&term| builder.lir.unit(term) == Unit::Scalar);
        let riders = [key].into_iter().chain(same.is_none().then_some(values));
        let riders: Vec<Node> = riders.map(|rider| builder.store(grid, rider)).collect();
        let legs = PerAxis::from_fn(|axis| {
            let distance = match builder.graph[wanted[axis].0].range.single() {
                Some(_) => wanted[axis].0,
                None => builder.select(is_term, wanted[axis].0, self.no_distance(axis)),
            };
            builder.sampled(distance, builder.samples(wanted[axis].0));
            self.leg(builder, vec![distance])
        });
        let stored = |node: Node| (in_one_run(builder, grid, node), builder.graph[node].range);
        (Stream { riders: riders.into_iter().map(stored).collect(), same }, legs)
    }

    /// Sends each pixel's key and term over the distances of a leg. `visit` takes the distance, the key and the term.
    fn run_stream(
        &self,
        builder: &mut KernelBuilder,
        stream: &Stream,
        (axis, leg): (Axis, Leg),
        visit: impl Fn(&mut Builder, Val, Val, Val),
    ) {
        Repetition::new(self.block.area() as i32, i32::MAX).in_order().each(builder, |builder, pixel| {
            let start = |&(view, range): &(View, Range)| {
                let bytes = builder.lir.mul(pixel, i64::from(builder.layout(view).strides.x));
                let cell = builder.read_cell(view, Point::ZERO, Some(bytes));
                let rider = builder.lir.variable(Kind::Int, Unit::Vector, range);
                builder.lir.set(rider, cell);
                rider
            };
            let riders: Vec<Var> = stream.riders.iter().map(start).collect();
            let distance = self.begin_leg(builder, axis, leg, 1);
            let lir = &mut builder.lir;
            let riding: Vec<Val> = riders.iter().map(|&rider| lir.get(rider)).collect();
            visit(lir, distance, riding[0], stream.same.unwrap_or_else(|| riding[1]));
            for (rider, value) in riders.into_iter().zip(riding) {
                let next = lir.neighbour(value, axis, false, None);
                lir.set(rider, next);
            }
            lir.end();
        });
    }
}

/// What passes along the rows.
struct Stream {
    /// The keys and then the terms, unless those are all the `same`.
    riders: Vec<(View, Range)>,
    same: Option<Val>,
}

/// An object whose cells are found by their offsets in bytes.
#[derive(Clone, Copy)]
struct Cells {
    object: Object,
    storage: Storage,
}

impl Cells {
    fn load(self, lir: &mut Builder, bytes: Val) -> Val {
        lir.load(Place { object: self.object, index: Some(bytes), offset: 0 }, self.storage)
    }

    fn store(self, lir: &mut Builder, bytes: Val, value: Val) {
        lir.store(Place { object: self.object, index: Some(bytes), offset: 0 }, self.storage, value, None);
    }

    fn clear(self, builder: &mut KernelBuilder, count: Val, expected: Option<Expected>) {
        let (zero, cells) = (builder.lir.int(0), Counted::new(count).from(0, self.storage.bytes() as i32));
        cells
            .independent(true)
            .expected(expected)
            .each(&mut builder.lir, |lir, cell| self.store(lir, cell, zero));
    }
}
