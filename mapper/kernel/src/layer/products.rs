//! The loops of a layer: over groups, blocks of results, blocks of pixels, and innermost over the terms.
//!
//! Where a block does not divide the results or the pixels, the last one moves back and repeats some work.

use ir::{Kind, Level, Literal, Range, Storage};
use lir::{Builder, Object, Place, Role, TransferInfo, TransferRows, Unit, Val, Var};
use plan::Point;

use super::blocking::Blocking;
use super::planes::{Planes, in_blocks, stepping};
use super::{LayerCall, Table, apply};
use crate::graph::Addressing;

pub struct Products<'c> {
    call: &'c LayerCall<'c>,
    blocking: Blocking,
    factors: Planes,
    /// Where the loops read the weights. Of a table in external memory, that holds only those of the block at hand.
    weights: Table,
    fetch: Option<TransferInfo>,
    /// For each trip of the innermost loop, how many bytes its pixels and its weights lie past those of the first.
    trips: Vec<[i32; 2]>,
    /// Holds those, unless they are evenly spaced.
    pub table: Option<Object>,
}

/// The block at hand.
struct Block {
    /// The number of its first result, and the byte offsets of its first pixel and weight.
    result: Val,
    pixels: Val,
    weights: Val,
    /// For each term and result, if they stay in registers.
    kept: Vec<Val>,
}

impl<'c> Products<'c> {
    /// The table is a new data section, which the target may have to fetch.
    pub fn new(lir: &mut Builder, call: &'c LayerCall<'c>, blocking: Blocking, factors: Planes) -> Self {
        let offsets = |term: &ir::Product| {
            let pixel = factors.channel(term.input as i32).place(Point::new(term.dx, term.dy), None);
            [pixel.offset, term.weight * call.weights.layout.strides.x]
        };
        let first = offsets(&call.layer.terms[0]);
        let moved = |term| [0, 1].map(|it| offsets(term)[it].wrapping_sub(first[it]));
        let trips: Vec<[i32; 2]> = call.layer.terms.iter().step_by(blocking.terms).map(moved).collect();
        let is_even = (0..)
            .zip(&trips)
            .skip(1)
            .all(|(trip, &offsets)| offsets == trips[1].map(|it| it.wrapping_mul(trip)));
        let table = (!is_even).then(|| {
            let bytes: Vec<u8> = trips.iter().flatten().flat_map(|offset| offset.to_le_bytes()).collect();
            lir.object(Unit::Scalar, bytes.len() as u64, Role::Data(bytes))
        });
        let (weights, fetch) = window(lir, call, blocking.results);
        Self { call, blocking, factors, weights, fetch, trips, table }
    }

    pub fn describe(&self) -> String {
        let layer = self.call.layer;
        let (sources, results, terms) = (layer.sources(), layer.results(), layer.terms.len());
        format!(
            "a layer from {sources} channels to {results}, with {terms} products for each: {}",
            self.blocking
        )
    }

    /// Computes every result over an extent, which is in vectors where the machine has them.
    pub fn emit(&self, lir: &mut Builder, results: Planes, extent: Point) {
        let (layer, Blocking { lanes, cells, results: count, .. }) = (self.call.layer, self.blocking);
        let (outer_lanes, zero, lanes) = (lir.set_lanes(lanes), lir.int(0), lanes.max(1) as i32);
        let (outputs, weight_bytes) = (layer.outputs as i32, self.call.weights.layout.strides.x);
        let (from, to) = (self.factors.layout.strides, results.layout.strides);
        let group = [
            outputs,
            layer.inputs as i32 * self.factors.pitch,
            layer.group_step * weight_bytes,
            outputs * results.pitch,
        ];
        stepping(
            lir,
            layer.groups as i32,
            group.map(|step| (zero, step)),
            |lir, [result, source, weights, target]| {
                let output =
                    [(result, 1), (weights, layer.output_step * weight_bytes), (target, results.pitch)];
                in_blocks(lir, outputs, count, output, |lir, [result, weights, target]| {
                    let weights = self.fetch_weights(lir, weights);
                    let terms = if self.blocking.keeps_weights { self.blocking.terms } else { 0 };
                    let kept = (0..terms).flat_map(|term| self.weights(lir, weights, term)).collect();
                    let mut arguments = None;
                    if self.trips.len() == 1 {
                        arguments = Some(self.arguments(lir, result));
                    }
                    in_blocks(
                        lir,
                        extent.y,
                        cells.y,
                        [(source, from.y), (target, to.y)],
                        |lir, [source, target]| {
                            let along = [(source, from.x * lanes), (target, to.x * lanes)];
                            in_blocks(lir, extent.x, cells.x, along, |lir, [pixels, target]| {
                                let first_trip = lir.int(0);
                                let sums = self.level(
                                    lir,
                                    &Block { result, pixels, weights, kept },
                                    &layer.levels,
                                    first_trip,
                                );
                                let arguments = arguments.unwrap_or_else(|| self.arguments(lir, result));
                                let late = self.call.sum_range(lir).1;
                                for ((channel, cell), sum) in self.places().zip(sums) {
                                    let start =
                                        late.map(|start| self.call.parameter(lir, start, result, channel));
                                    let sum = start.map_or(sum, |start| lir.add(sum, start));
                                    let value = apply(lir, &layer.after, &arguments[channel as usize], sum);
                                    lir.store(
                                        results.place(channel, cell, target),
                                        results.storage,
                                        value,
                                        None,
                                    );
                                }
                            });
                        },
                    );
                });
            },
        );
        lir.set_lanes(outer_lanes);
    }

    fn cells(&self) -> impl Iterator<Item = Point> + use<> {
        let lanes = self.blocking.lanes.max(1) as i32;
        self.blocking.cells.points().map(move |cell| Point::new(cell.x * lanes, cell.y))
    }

    /// The result and the cell of each sum of a block.
    fn places(&self) -> impl Iterator<Item = (i32, Point)> {
        (0..self.blocking.results).flat_map(|result| self.cells().map(move |cell| (result, cell)))
    }

    fn arguments(&self, lir: &mut Builder, first: Val) -> Vec<Vec<Option<Val>>> {
        (0..self.blocking.results)
            .map(|it| self.call.arguments(lir, &self.call.layer.after, first, it))
            .collect()
    }

    /// Returns the offset at which the weights then start.
    fn fetch_weights(&self, lir: &mut Builder, start: Val) -> Val {
        let Some(transfer) = self.fetch else { return start };
        let [zero, one] = [0, 1].map(|it| lir.int(it));
        lir.transfer(transfer, start, zero, one);
        lir.await_transfers(0);
        zero
    }

    fn weights(&self, lir: &mut Builder, start: Val, term: usize) -> Vec<Val> {
        let (layer, weights) = (self.call.layer, self.weights);
        let place = |result| layer.terms[term].weight + result * layer.output_step;
        (0..self.blocking.results).map(|result| weights.load(lir, start, place(result))).collect()
    }

    /// The sums of one level of brackets, whose first term is that of a trip.
    fn level(&self, lir: &mut Builder, block: &Block, levels: &[Level], trip: Val) -> Vec<Val> {
        let (&Level { count, start }, inner) = levels.split_first().expect("a sum has a level");
        let terms = count * inner.iter().map(|level| level.count).product::<u32>();
        let count = if inner.is_empty() { count / self.blocking.terms as u32 } else { count } as i32;
        let trips = (terms as usize / self.blocking.terms) as i32 / count;
        let (kind, (range, late)) = (self.call.kind(), self.call.sum_range(lir));
        let start = start.filter(|_| late.is_none());
        // Adding to -0 changes nothing, not even the sign of a zero.
        let nothing = lir.constant(if kind == Kind::Float { Literal::float(-0.0) } else { Literal::Int(0) });
        let first =
            |result| start.map_or(nothing, |start| self.call.parameter(lir, start, block.result, result));
        let firsts: Vec<Val> = (0..self.blocking.results).map(first).collect();
        let firsts: Vec<Val> = self.places().map(|(result, _)| firsts[result as usize]).collect();
        let add = |lir: &mut Builder, sums: &mut [Val], terms: Vec<Val>| {
            for (sum, term) in sums.iter_mut().zip(terms) {
                let total = if *sum == nothing { term } else { lir.add(*sum, term) };
                *sum = lir.assume(total, range);
            }
        };
        let step = |lir: &mut Builder, mut sums: Vec<Val>, [trip, pixels, weights]: [Val; 3]| {
            if inner.is_empty() {
                let starts = self.look_up(lir, trip, [pixels, weights]);
                for term in 0..self.blocking.terms {
                    let products = self.products(lir, block, starts, term);
                    add(lir, &mut sums, products);
                }
            } else {
                let parts =
                    self.level(lir, &Block { pixels, weights, kept: Vec::new(), ..*block }, inner, trip);
                add(lir, &mut sums, parts);
            }
            sums
        };
        if count == 1 {
            return step(lir, firsts, [trip, block.pixels, block.weights]);
        }
        let variables: Vec<Var> = firsts.iter().map(|_| lir.variable(kind, Unit::Vector, range)).collect();
        let set = |lir: &mut Builder, values: Vec<Val>| {
            variables.iter().zip(values).for_each(|(&to, it)| lir.set(to, it))
        };
        let get = |lir: &mut Builder| Vec::from_iter(variables.iter().map(|&variable| lir.get(variable)));
        set(lir, firsts);
        let [entries, pixels, weights] = match self.table {
            Some(_) => [trips * TRIP_BYTES, 0, 0],
            None => [0, self.trips[1][0] * trips, self.trips[1][1] * trips],
        };
        stepping(
            lir,
            count,
            [(trip, entries), (block.pixels, pixels), (block.weights, weights)],
            |lir, at| {
                let sums = get(lir);
                let sums = step(lir, sums, at);
                set(lir, sums);
            },
        );
        get(lir)
    }

    /// Moves the offsets of the pixels and the weights by an entry of the table, if there is one.
    fn look_up(&self, lir: &mut Builder, entry: Val, starts: [Val; 2]) -> [Val; 2] {
        let Some(object) = self.table else { return starts };
        [0, 1].map(|it| {
            let range = self.trips.iter().map(|trip| Range::exactly(trip[it].into())).reduce(Range::union);
            let offset = lir
                .load(Place { object, index: Some(entry), offset: it as i32 * TRIP_BYTES / 2 }, Storage::I32);
            let offset = lir.assume(offset, range.expect("there are trips"));
            lir.add(starts[it], offset)
        })
    }

    /// One term of each sum of a block.
    fn products(
        &self,
        lir: &mut Builder,
        block: &Block,
        [pixels, weights]: [Val; 2],
        term: usize,
    ) -> Vec<Val> {
        let (ir::Product { input, dx, dy, .. }, factors) = (self.call.layer.terms[term], self.factors);
        let load =
            |cell| lir.load(factors.place(input as i32, cell + Point::new(dx, dy), pixels), factors.storage);
        let loaded: Vec<Val> = self.cells().map(load).collect();
        let weights = match block.kept.chunks(self.blocking.results as usize).nth(term) {
            Some(kept) => kept.to_vec(),
            None => self.weights(lir, weights, term),
        };
        // A product that is as wide as its sum joins the addition.
        let range = self.call.product_range().union(self.call.sum_range(lir).0);
        let product = |(weight, &factor): (Val, &Val)| {
            let product = lir.mul(factor, weight);
            lir.assume(product, range)
        };
        weights
            .into_iter()
            .flat_map(|weight| loaded.iter().map(move |factor| (weight, factor)))
            .map(product)
            .collect()
    }
}

/// A table in the scalar unit's memory for the weights of so many results, and the transfer that fills it, if any.
fn window(lir: &mut Builder, call: &LayerCall, results: i32) -> (Table, Option<TransferInfo>) {
    let (whole, layer) = (call.weights, call.layer);
    if lir.function().objects[whole.layout.object].unit == Unit::Scalar {
        return (whole, None);
    }
    let places =
        layer.terms.iter().flat_map(|term| [term.weight, term.weight + (results - 1) * layer.output_step]);
    let (first, last) =
        places.fold((i32::MAX, i32::MIN), |(low, high), place| (low.min(place), high.max(place)));
    let (start, row_bytes) = (first * whole.layout.strides.x, (last + 1 - first) * whole.layout.strides.x);
    let object = lir.object(Unit::Scalar, row_bytes as u64, Role::Scratch);
    let from = TransferRows { object: whole.layout.object, offset: whole.layout.offset + start, pitch: 0 };
    let transfer = TransferInfo { from, to: TransferRows { object, offset: 0, pitch: 0 }, row_bytes };
    (Table { layout: Addressing { object, offset: -start, ..whole.layout }, ..whole }, Some(transfer))
}

/// An entry of the table of trips.
const TRIP_BYTES: i32 = 8;
