//! What repeats along the image: selections on a position's low bits, and permutations within runs of pixels.

use ir::{Axis, Elem, Pass};

use super::cell::Cells;
use super::survey::Survey;
use super::{Expr, Nest, Nests, Node, Point, Sink};
use crate::lir::Val;

/// A loop holds up to so many lines, to tell at compile time which side of a selection each takes.
const LONGEST_PERIOD: i32 = 4;
/// How many operations deep a condition is searched for positions.
const DEPTH: u32 = 8;

impl Nests<'_> {
    /// Cuts each row into runs as long as `order`, which says from where in its run each cell comes. That length
    /// is a power of two, and no more than a vector can have lanes.
    pub fn permuted(&mut self, source: Node, order: Vec<u8>) -> Node {
        let info = &self.graph[source];
        if !info.varies.x || (0..).zip(&order).all(|(own, &from)| own == from) {
            return source;
        }
        self.node(Expr::Permuted(source, order), info.kind, info.range)
    }

    /// The lanes that a nest's vectors need, to hold the runs that it permutes.
    pub(super) fn fewest_lanes(&self, nest: &Nest) -> u32 {
        let nodes = self.cone(nest.sinks.iter().flat_map(Sink::reads).map(|read| read.node), |_| true);
        nodes.into_iter().map(|node| self.graph[node].expr.run() as u32).max().unwrap_or(1)
    }

    /// After how many cells along `axis` the selections among `nodes` repeat. If loops move by multiples of that,
    /// their conditions are constants, and what they discard is never computed.
    pub(super) fn selection_period(&self, nodes: impl Iterator<Item = Node>, axis: Axis) -> i32 {
        let period = |node: Node| match &self.graph[node].expr {
            Expr::Elem(Elem::Select, reads) => {
                1i32.checked_shl(self.position_bits(reads[0].node, axis, i64::BITS, DEPTH)?)
            }
            _ => None,
        };
        let periods = nodes.filter(|_| self.passes.enabled(Pass::ModuloAccess)).filter_map(period);
        periods.filter(|period| (1..=LONGEST_PERIOD).contains(period)).fold(1, i32::max)
    }

    /// That period in a nest's cells, if its blocks or tiles all start at the same point of it. Where lanes run
    /// down, a strip has one column, and so no room for a period.
    pub(super) fn known_period(&self, nest: &Nest, survey: &Survey, axis: Axis) -> i32 {
        let period = self.selection_period(survey.uses.iter().map(|used| used.node), axis);
        let is_aligned = nest.grid.extent[axis] % period == 0 && nest.domain.extent[axis] >= period;
        let has_lines = self.direction.axis == Axis::X && self.shares_along(axis);
        if is_aligned && has_lines { period } else { 1 }
    }

    /// How many low bits of the position decide the lowest `bits` of a node, if it reads no image.
    fn position_bits(&self, node: Node, axis: Axis, bits: u32, depth: u32) -> Option<u32> {
        let depth = depth.checked_sub(1)?;
        let (elem, reads) = match &self.graph[self.resolve(node)].expr {
            Expr::Uniform(_) => return Some(0),
            Expr::Position(_, own) => return Some(if *own == axis { bits } else { 0 }),
            Expr::Crop(source, _) => return self.position_bits(source.node, axis, bits, depth),
            Expr::Elem(elem, reads) => (*elem, reads),
            _ => return None,
        };
        let last = self.as_uniform(reads.last()?.node).and_then(|value| self.lir.function().integer(value));
        let needed = match (elem, last) {
            (Elem::And, Some(mask @ 1..)) => bits.min(mask.ilog2() + 1),
            (Elem::Shr, Some(count @ 0..32)) => bits + count as u32,
            (Elem::Add | Elem::Sub | Elem::Mul | Elem::And | Elem::Or | Elem::Xor, _) => bits,
            _ => i64::BITS,
        };
        reads
            .iter()
            .try_fold(0, |most, read| Some(self.position_bits(read.node, axis, needed, depth)?.max(most)))
    }
}

impl Expr {
    /// The length of the runs of a row whose cells are all read, if one is.
    pub(super) fn run(&self) -> i32 {
        if let Self::Permuted(_, order) = self { order.len() as i32 } else { 1 }
    }
}

impl Cells<'_, '_> {
    /// A vector that starts inside a run, as in a halo, is taken from two that do not.
    pub(super) fn permuted(&mut self, source: Node, order: &[u8], cell: Point) -> Val {
        let (run, lanes) = (order.len() as i32, self.nests.lir.lanes() as i32);
        let phase = cell.x.rem_euclid(run);
        let starts = [0, if phase == 0 { 0 } else { lanes }];
        let vectors = starts.map(|start| self.read(source.into(), cell + Point::new(start - phase, 0)));
        self.nests.lir.shuffle(vectors, |lane| {
            let place = lane + i64::from(phase);
            let within = place % i64::from(run);
            place - within + i64::from(order[within as usize])
        })
    }
}
