//! Chooses which loop of a stage becomes the lanes of its vectors, and how many lanes there are.
//!
//! Each candidate gets its own best strips and unrolling, so the choice sees the initiation interval that it leads to.
//! Lanes along a row are neighbours in memory. Lanes down a column need indexed accesses, but idle less in a
//! narrow image.

use std::fmt;

use ir::{Axis, Pass};

use super::buffers::{Buffers, Content};
use super::shape::{Shape, divide_up};
use super::stage::Total;
use crate::nest::survey::{Outside, Survey};
use crate::nest::tiling::Tiling;
use crate::nest::{Direction, Expr, Nest, Nests, Point, Region, Sink, text};

/// More lanes take more registers and masks than the cost model sees, and indexed accesses have longer latencies.
/// So each candidate must gain this much over the simpler ones.
const LEAST_GAIN: f64 = 1.1;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lanes {
    pub direction: Direction,
    pub count: u32,
}

impl Lanes {
    /// All the vectors that cover a nest, along the axis of the lanes.
    pub fn vectors(self, nest: &Nest) -> std::ops::Range<u32> {
        0..(nest.domain.extent[self.direction.axis] as u32).div_ceil(self.count)
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    lanes: Lanes,
    tiling: Tiling,
    cycles: f64,
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Lanes { direction, count }, Tiling { width, step, interval, .. }) = (self.lanes, self.tiling);
        let (axis, unroll) = (text::name(direction.axis), width * step);
        write!(f, "{count} along {axis} (unrolled {unroll}, II {interval:.1}, {:.0} cycles)", self.cycles)
    }
}

impl Nests<'_> {
    /// The lanes of a stage, with a note on those that lost. `down` is given where they may run down the columns.
    pub(super) fn choose_lanes(&mut self, nest: &Nest, down: Option<Direction>) -> Lanes {
        let (chosen, all) = self.best_vectors(nest, down);
        let others = all.iter().filter(|other| other.lanes != chosen.lanes).map(Candidate::to_string);
        let others: Vec<String> = others.collect();
        let rivals = if others.is_empty() { String::new() } else { format!("; not {}", others.join(", ")) };
        self.note_at(self.origin_of(nest), format!("lanes: {chosen}{rivals}"));
        chosen.lanes
    }

    /// The cycles of all the stages of a tile, with the lanes that they would get.
    pub(super) fn tile_cycles(&mut self, nest: &Nest, buffers: &Buffers, shape: Shape) -> f64 {
        let earlier = buffers.all.iter().filter_map(|buffer| match buffer.content {
            Content::Computed(node) => Some((buffer.halo.y, vec![Sink::store(nest.sinks[0].plane()?, node)])),
            _ => None,
        });
        let cycles = earlier.chain([(0, nest.sinks.clone())]).map(|(halo, sinks)| {
            let domain = Region::of(shape.joined(shape.tile + Point::new(0, 2 * halo)));
            self.best_vectors(&Nest { grid: nest.grid, domain, sinks }, shape.down).0.cycles
        });
        cycles.sum()
    }

    /// A shape whose buffers suit lanes down the columns, if its tiles are faster that way.
    pub(super) fn shape_for_columns(
        &mut self,
        nest: &Nest,
        buffers: &Buffers,
        plain: Shape,
    ) -> Option<Shape> {
        let (image, lanes) = (plain.image, self.streaming().indexed_lanes() as i32);
        let filled = |axis: Axis| f64::from(image[axis]) / f64::from(divide_up(image[axis], lanes) * lanes);
        let is_promising = self.passes.enabled(Pass::VectorFill)
            && !plain.joins_rows
            && !nest.sinks.is_empty()
            && nest.fold().is_none()
            && filled(Axis::Y) > LEAST_GAIN * filled(Axis::X);
        let shape = is_promising.then(|| self.shape(nest, buffers, None, Axis::Y))?;
        let [across, down] =
            [Shape { down: None, ..shape }, shape].map(|shape| self.tile_cycles(nest, buffers, shape));
        (down < across && !shape.joins_rows && shape.tile.x == plain.tile.x && self.fits(shape, buffers))
            .then_some(shape)
    }

    /// The best candidate, and all of them.
    fn best_vectors(&mut self, nest: &Nest, down: Option<Direction>) -> (Candidate, Vec<Candidate>) {
        let (streaming, fewest) = (self.streaming(), self.fewest_lanes(nest));
        let survey = self.survey(nest, Outside::Loaded(&[]));
        let needs_rows =
            survey.exprs(self).any(|expr| matches!(expr, Expr::Nearby { .. } | Expr::Permuted(..)));
        let across =
            [4, 2, 1].map(|bytes| Lanes { direction: Direction::ACROSS, count: streaming.lanes / bytes });
        let down = down.filter(|_| !needs_rows).map(|direction| Lanes { direction, ..across[0] });
        let choices = across.into_iter().filter(|lanes| lanes.count >= fewest).chain(down);
        let candidate = |lanes: Lanes| {
            let (_, tiling, cycles) =
                self.with_lanes(lanes, |nests| nests.vector_loops(nest, &survey, lanes.vectors(nest)));
            Candidate { lanes, tiling, cycles }
        };
        let all: Vec<Candidate> = choices.map(candidate).collect();
        let in_style = |candidate: &Candidate| {
            let Lanes { direction, count } = candidate.lanes;
            let wanted = self.style.lane_bytes.map(|bytes| fewest.max(streaming.lanes / bytes));
            wanted.is_none_or(|wanted| count == wanted && direction == Direction::ACROSS)
        };
        let better = |best: Candidate, next: Candidate| {
            if next.cycles * LEAST_GAIN < best.cycles { next } else { best }
        };
        (all.iter().copied().filter(in_style).reduce(better).expect("a run fits the widest vector"), all)
    }

    /// The nest over some of its vectors, and its best loops with their cycles.
    fn vector_loops(
        &self,
        nest: &Nest,
        survey: &Survey,
        vectors: std::ops::Range<u32>,
    ) -> (Nest, Tiling, f64) {
        let (Region { start, extent }, axis) = (nest.domain, self.direction.axis);
        let domain = Region {
            start: start.with(axis, vectors.start as i32),
            extent: extent.with(axis, vectors.len() as i32),
        };
        let nest = Nest { domain, ..nest.clone() };
        let (tiling, cycles) = self.best_strips(&nest, survey).expect("a strip can be one cell wide");
        (nest, tiling, cycles)
    }

    pub(super) fn run_in_vectors(
        &mut self,
        nest: &Nest,
        lanes: Lanes,
        vectors: std::ops::Range<u32>,
        total: Option<&Total>,
    ) {
        self.with_lanes(lanes, |nests| {
            let survey = nests.survey(nest, Outside::Loaded(&[]));
            let (nest, tiling, _) = nests.vector_loops(nest, &survey, vectors);
            if let (Some(part), Some(total)) = (nests.emit(&nest, &survey, tiling), total) {
                total.add(nests, part);
            }
        });
    }

    fn with_lanes<T>(&mut self, lanes: Lanes, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer_count = self.lir.set_lanes(lanes.count);
        let outer_direction = std::mem::replace(&mut self.direction, lanes.direction);
        let result = work(self);
        self.lir.set_lanes(outer_count);
        self.direction = outer_direction;
        result
    }
}
