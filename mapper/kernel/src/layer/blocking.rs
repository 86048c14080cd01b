//! Chooses a layer's register block: the pixels and the results whose sums stay in registers while the terms go by.
//!
//! Each term of a block loads its pixels and its weights once, and multiplies every pair. So a block that is wide both
//! ways leaves the multipliers as the busiest slots.

use std::fmt;

use ir::{Kind, Layer, Pass, Product};
use plan::Point;

use super::LayerCall;
use crate::Work;
use crate::graph::KernelBuilder;

/// The products in the innermost loop, past which it takes long to schedule and gains nothing.
const MOST_UNROLLED: f64 = 320.0;
/// The innermost loop may take this part of the instruction memory. Pipelining copies it.
const SHARE_OF_WORDS: f64 = 16.0;
/// What a product in the code costs, as a share of the cycles. It breaks ties in favour of short code.
const CODE_PENALTY: f64 = 1e-4;
/// The most cells of a block along an axis, and the most results.
const WIDEST: i32 = 16;
/// Left for addresses, constants and the layer's last steps.
const SPARE_REGISTERS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// Zero on a machine whose lanes are fixed.
    pub lanes: u32,
    /// In vectors, where the machine has them.
    pub cells: Point,
    pub results: i32,
    /// How many terms the innermost loop has.
    pub terms: usize,
    /// Whether the weights stay in registers while the pixels go by.
    pub keeps_weights: bool,
    /// An estimate for all the results of one pixel.
    pub cycles: f64,
}

impl Blocking {
    /// The fastest for so many pixels. Lanes run along a row, and may pass its end.
    pub fn best(builder: &KernelBuilder, call: &LayerCall, extent: Point) -> Self {
        let (layer, costs) = (call.layer, builder.costs);
        let innermost = layer.levels.last().map_or(1, |level| level.count as usize);
        let unrolls = builder.passes.enabled(Pass::Unroll) && !builder.style.compact;
        let unrollings =
            (1..=if unrolls { innermost } else { 1 }).filter(|&terms| innermost.is_multiple_of(terms));
        let unrollings: Vec<(usize, bool)> =
            unrollings.filter_map(|terms| Some((terms, spacing(layer, terms)?))).collect();
        let lanes = costs.vector_bytes.map_or(vec![0], |bytes| vec![bytes / 4, bytes / 2, bytes]);
        let mut best = None::<(f64, Self)>;
        for lanes in lanes {
            let extent = Point::new((extent.x as u32).div_ceil(lanes.max(1)) as i32, extent.y);
            let blocks = extent.map(|side| side.min(WIDEST)).points().map(|cells| cells + Point::ONE);
            for (cells, results) in
                blocks.flat_map(|cells| (1..=WIDEST.min(layer.outputs as i32)).map(move |it| (cells, it)))
            {
                for &(terms, is_even) in &unrollings {
                    let blocking = Self { lanes, cells, results, terms, keeps_weights: false, cycles: 0.0 };
                    let priced = blocking.priced(builder, call, extent, is_even);
                    best = best.into_iter().chain(priced).min_by(|a, b| a.0.total_cmp(&b.0));
                }
            }
        }
        best.expect("the least block is always allowed").1
    }

    /// Its rank and itself with its cycles, unless it does not fit.
    fn priced(
        self,
        builder: &KernelBuilder,
        call: &LayerCall,
        extent: Point,
        is_even: bool,
    ) -> Option<(f64, Self)> {
        let (layer, costs, kind) = (call.layer, builder.costs, call.kind());
        let (sums, storage) = (call.sum_range(&builder.lir).0, call.factor_storage(builder));
        let registers = |range| costs.words(kind, range) * costs.registers_per_word(kind, range, self.lanes);
        let (cells, results, terms) = (self.cells.area() as f64, f64::from(self.results), self.terms as f64);
        let (accumulators, loads) =
            (cells * results * registers(sums), cells * registers(ir::Range::of(storage)));
        let is_straight = self.terms == layer.terms.len();
        // A vector unit needs each weight in a register. Operands are loaded an iteration ahead.
        let weights = if self.lanes > 0 { results } else { 0.0 };
        let sets = if is_straight { 2 } else { layer.levels.len() } as f64;
        let unadded = if kind == Kind::Float { accumulators.min(costs.loop_overhead) } else { 0.0 };
        let needed = accumulators * sets + 2.0 * (loads + weights) + unadded + SPARE_REGISTERS;
        let size = accumulators * terms;
        let is_least = cells * results * terms == 1.0 && self.lanes <= costs.word_lanes();
        let most_size = MOST_UNROLLED.min(costs.instruction_words as f64 / SHARE_OF_WORDS);
        if !is_least && (needed > f64::from(costs.registers) || size > most_size) {
            return None;
        }
        let keeps_weights =
            is_straight && needed + results * terms - 2.0 * weights <= f64::from(costs.registers);
        let each = if kind == Kind::Float || costs.words(kind, sums) > 1.0 { 2.0 } else { 1.0 };
        let work = (costs.sums(each * accumulators) + Work::memory(loads)) * terms;
        // The scalar unit loads a weight in each cycle, and steps through two arrays or looks their offsets up.
        let scalars = if keeps_weights { 0.0 } else { results * terms } + if is_even { 2.0 } else { 5.0 };
        let latency = costs.loop_overhead / 2.0;
        let trip = costs
            .interval(work)
            .max(scalars)
            .max(if is_straight { 0.0 } else { terms * latency / 3.0 })
            .ceil();
        let ends = costs.interval(Work::arithmetic(accumulators * (1 + layer.after.0.len()) as f64));
        // A level that is unrolled whole is no loop.
        let mut counts = layer.levels.iter().rev().map(|level| level.count as usize);
        let (innermost, next) = (counts.next().unwrap_or(1), counts.next().unwrap_or(1));
        let loops = (layer.terms.len() / innermost / if self.terms == innermost { next } else { 1 }) as f64;
        let overhead = if is_straight { 0.0 } else { loops * 2.0 * costs.loop_overhead };
        let block = trip * (layer.terms.len() / self.terms) as f64 + ends + overhead;
        let count = |whole: i32, part: i32| f64::from((whole + part - 1) / part);
        // A loop over the pixels fills its pipeline with a whole chain of additions.
        let filling = costs.loop_overhead + terms * (results + latency / 3.0);
        let row = count(extent.x, self.cells.x) * block + if is_straight { filling } else { 0.0 };
        let rows = count(extent.y, self.cells.y)
            * count(layer.outputs as i32, self.results)
            * f64::from(layer.groups);
        let cycles = rows * row / (extent.area() as f64 * f64::from(self.lanes.max(1)));
        Some((cycles * (1.0 + CODE_PENALTY * size), Self { keeps_weights, cycles, ..self }))
    }
}

/// Whether each run of so many terms is the first, moved by even steps. `None` if one is no moved copy at all.
fn spacing(layer: &Layer, terms: usize) -> Option<bool> {
    let fields = |term: &Product| [term.input as i32, term.dx, term.dy, term.weight];
    let distance = |from: usize, to: usize| {
        let [from, to] = [from, to].map(|term| fields(&layer.terms[term]));
        [0, 1, 2, 3].map(|field| to[field] - from[field])
    };
    let count = layer.terms.len();
    let repeats = (0..count).all(|term| distance(term - term % terms, term) == distance(0, term % terms));
    repeats.then(|| (terms..count).all(|term| distance(term - terms, term) == distance(0, terms)))
}

impl fmt::Display for Blocking {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pixels = self.cells.area() * i64::from(self.lanes.max(1));
        write!(f, "blocks of {pixels} pixels by {} results stay in registers, ", self.results)?;
        write!(f, "and the innermost loop has {} of the terms", self.terms)
    }
}
