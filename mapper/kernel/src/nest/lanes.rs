//! Chooses the sums that are computed two at a time, in the 16-bit lanes of a word.
//!
//! The machine needs no packed arithmetic for this. A word `low + high * 2¹⁶` is linear in both lanes, so a
//! weighted sum of such words is the word of the two sums, whatever carries there are on the way.

use ir::{Axis, Elem, Pass, Range, Storage};
use rustc_hash::FxHashSet;

use super::survey::{Outside, Survey, Use};
use super::{Expr, Nest, Nests, Node, Pick, Point, Read, Sink};
use crate::Work;

/// The weight of the high lane.
pub(super) const HIGH_LANE: i64 = 1 << 16;
/// The cells whose bytes fill a word. The first and third are one pair, and the second and fourth another.
pub(super) const QUAD: i32 = 4;
/// The ways to part the lanes of a word: a store and two loads, or a mask and a shift.
const PARTING_IN_MEMORY: f64 = 3.0;
const PARTING_IN_ARITHMETIC: f64 = 2.0;

impl Nests<'_> {
    /// The same nest with its narrow sums in lanes, if it has any.
    pub(super) fn in_lanes(&mut self, nest: &Nest, outside: Outside) -> Option<(Nest, Survey)> {
        let suits = self.passes.enabled(Pass::PackLanes) && self.costs.multiply_add && self.style.lanes;
        if !suits || nest.grid.is_packed() || nest.domain.extent.x < QUAD || nest.grid.fits_registers() {
            return None;
        }
        let mut survey = self.survey(nest, outside);
        let is_written = |plane| nest.sinks.iter().any(|sink| sink.plane() == Some(plane));
        let in_place = survey.exprs(self).filter_map(Expr::plane).any(is_written);
        self.choose_pairs(&mut survey);
        if in_place || !survey.has_pairs() || survey.sweep(self).is_some() {
            return None;
        }
        let sinks =
            nest.sinks.iter().map(|&sink| self.as_high_bytes(sink, &survey).unwrap_or(sink)).collect();
        let nest = Nest { sinks, ..*nest };
        let mut survey = self.survey(&nest, outside);
        self.choose_pairs(&mut survey);
        self.count_conversions(&nest, &mut survey);
        Some((nest, survey))
    }

    /// The work with `words` parted, and the share of them that goes through memory so that the slots are
    /// evenly busy. Memory must be done earlier, since that way is longer.
    pub(super) fn with_parting(&self, work: Work, words: f64) -> (Work, f64) {
        if words == 0.0 {
            return (work, 0.0);
        }
        let slots = self.costs.slots;
        let (arithmetic, memory) = (PARTING_IN_ARITHMETIC * words, PARTING_IN_MEMORY * words);
        let room = (work.arithmetic + arithmetic) / slots.arithmetic
            - work.memory / slots.memory
            - self.costs.loop_overhead;
        let share = (room / (arithmetic / slots.arithmetic + memory / slots.memory)).clamp(0.0, 1.0);
        (work + Work::arithmetic(arithmetic * (1.0 - share)) + Work::memory(memory * share), share)
    }

    /// Whether a node's cells lie in memory as the bytes of whole words, or continue such cells.
    pub(super) fn is_bytes(&self, node: Node) -> bool {
        match self.graph[self.resolve(node)].expr {
            Expr::Pad(_, source) => self.is_bytes(source),
            Expr::Load(plane) => {
                self.planes[plane].storage == Storage::U8 && self.planes[plane].fills_words()
            }
            _ => false,
        }
    }

    fn choose_pairs(&self, survey: &mut Survey) {
        for used in survey.uses.iter_mut().filter(|used| !used.loaded && !used.merged) {
            let info = &self.graph[used.node];
            let is_column_sum = matches!(info.expr, Expr::Window(window, _) if window.pick == Pick::Sum && window.axis == Axis::Y);
            let fits = info.is_certain && Range::of(Storage::U16).contains(info.range);
            used.paired = fits && (used.sum.is_some() || is_column_sum) && info.varies.x && info.varies.y;
        }
        // A sum that only renames its operand is in lanes only if that is.
        for index in (0..survey.uses.len()).rev() {
            if let Some([(_, only)]) = survey.uses[index].sum.as_ref().map(|sum| &sum.terms[..]) {
                survey.uses[index].paired &= survey.is_paired(self.resolve(only.node));
            }
        }
    }

    /// A store of `sum >> count` in bytes, as a store of the high bytes of that sum scaled up.
    fn as_high_bytes(&mut self, sink: Sink, survey: &Survey) -> Option<Sink> {
        let Sink::Store { plane, offset: Point::ZERO, value, guard: None } = sink else { return None };
        let info = &self.graph[self.resolve(value.node)];
        let Expr::Elem(Elem::Shr, reads) = &info.expr else { return None };
        let (sum, count) = (reads[0], self.lir.function().integer(self.as_uniform(reads[1].node)?)?);
        let in_bytes = self.planes[plane].storage == Storage::U8 && self.planes[plane].fills_words();
        let fits = (1..=8).contains(&count) && Range::of(Storage::U8).contains(info.range);
        let is_here = value.offset == Point::ZERO && sum.offset == Point::ZERO;
        if !in_bytes || !fits || !is_here || !survey.is_paired(self.resolve(sum.node)) {
            return None;
        }
        let outer_origin = self.lir.origin();
        self.lir.set_origin(info.origin);
        let value = self.weighted_sum(&[(1 << (8 - count), sum)]).node;
        self.lir.set_origin(outer_origin);
        Some(Sink::HighBytes { plane, value })
    }

    /// Finds the nodes that enter lanes and those that leave them.
    fn count_conversions(&self, nest: &Nest, survey: &mut Survey) {
        let operands = |used: &Use| -> Vec<Node> {
            match &used.sum {
                Some(sum) => sum.terms.iter().map(|(_, read)| self.resolve(read.node)).collect(),
                None => self.graph[used.node]
                    .expr
                    .operands()
                    .iter()
                    .map(|&(node, _)| self.resolve(node))
                    .collect(),
            }
        };
        let (mut packed, mut parted) = (FxHashSet::default(), FxHashSet::default());
        for used in survey.uses.iter().filter(|used| !used.loaded && !used.merged) {
            match used.paired {
                true if self.sums_bytes(used) => {}
                true => packed.extend(operands(used)),
                false => parted.extend(operands(used)),
            }
        }
        let reads =
            nest.sinks.iter().filter(|sink| !matches!(sink, Sink::HighBytes { .. })).flat_map(Sink::reads);
        parted.extend(reads.map(|Read { node, .. }| self.resolve(node)));
        for used in &mut survey.uses {
            used.converted = if used.paired { &parted } else { &packed }.contains(&used.node);
        }
    }

    /// Whether a node is a sum along a row of bytes, which takes its operands straight from words.
    pub(super) fn sums_bytes(&self, used: &Use) -> bool {
        used.sum.as_ref().is_some_and(|sum| sum.is_one_row() && self.is_bytes(sum.terms[0].1.node))
    }
}
