//! Periodic patterns: selections on the low bits of a position, and permutations within runs of pixels.
//!
//! ```text
//! select(Y % 2 == 0, a, b)  →  a in each even row, and b in each odd one
//! ```

use ir::{Axis, Elem, Pass};
use lir::Val;
use plan::Point;

use super::cell::Cells;
use super::survey::Survey;
use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr};

/// A loop is unrolled by at most this many lines to make its selections constant. This bounds the code size.
const LONGEST_PERIOD: i32 = 4;
/// How many operations deep a condition is searched for positions.
const DEPTH: u32 = 8;

/// The lanes that a kernel's vectors need, to hold the runs that it permutes.
pub fn fewest_lanes(builder: &KernelBuilder, kernel: &Kernel) -> u32 {
    let nodes = builder.cone(kernel.actions.iter().flat_map(Action::reads).map(|read| read.node), |_| true);
    nodes.into_iter().map(|node| builder.graph[node].expr.run() as u32).max().unwrap_or(1)
}

/// The period along `axis` of the selections among `nodes`. If loops step by a multiple of it, the conditions are
/// constants, and the discarded arms are never computed.
pub fn selection_period(builder: &KernelBuilder, nodes: impl Iterator<Item = Node>, axis: Axis) -> i32 {
    let period = |node: Node| match &builder.graph[node].expr {
        NodeExpr::Elem(Elem::Select, reads) => {
            1i32.checked_shl(position_bits(builder, reads[0].node, axis, i64::BITS, DEPTH)?)
        }
        _ => None,
    };
    let periods = nodes.filter(|_| builder.passes.enabled(Pass::ModuloAccess)).filter_map(period);
    periods.filter(|period| (1..=LONGEST_PERIOD).contains(period)).fold(1, i32::max)
}

/// That period in a kernel's cells, if all its blocks or tiles start at the same phase. Where lanes run down, a strip
/// has one column, and so no room for a period.
pub fn known_period(builder: &KernelBuilder, kernel: &Kernel, survey: &Survey, axis: Axis) -> i32 {
    let period = selection_period(builder, survey.uses.iter().map(|used| used.node), axis);
    let is_aligned = kernel.grid.extent[axis] % period == 0 && kernel.domain.extent[axis] >= period;
    let has_lines = builder.direction.axis == Axis::X && builder.shares_along(axis);
    if is_aligned && has_lines { period } else { 1 }
}

/// How many low bits of the position decide the lowest `bits` of a node, if it reads no image.
fn position_bits(builder: &KernelBuilder, node: Node, axis: Axis, bits: u32, depth: u32) -> Option<u32> {
    let depth = depth.checked_sub(1)?;
    let (elem, reads) = match &builder.graph[builder.resolve(node)].expr {
        NodeExpr::Uniform(_) => return Some(0),
        NodeExpr::Position(_, own) => return Some(if *own == axis { bits } else { 0 }),
        NodeExpr::Crop(source, _) => return position_bits(builder, source.node, axis, bits, depth),
        NodeExpr::Elem(elem, reads) => (*elem, reads),
        _ => return None,
    };
    let last = builder.as_uniform(reads.last()?.node).and_then(|value| builder.lir.function().integer(value));
    let needed = match (elem, last) {
        (Elem::And, Some(mask @ 1..)) => bits.min(mask.ilog2() + 1),
        (Elem::Shr, Some(count @ 0..32)) => bits + count as u32,
        (Elem::Add | Elem::Sub | Elem::Mul | Elem::And | Elem::Or | Elem::Xor, _) => bits,
        _ => i64::BITS,
    };
    reads
        .iter()
        .try_fold(0, |most, read| Some(position_bits(builder, read.node, axis, needed, depth)?.max(most)))
}

impl Cells<'_, '_> {
    /// A vector that starts inside a run, as in a halo, is shuffled from two aligned ones.
    pub fn permuted(&mut self, source: Node, order: &[u8], cell: Point) -> Val {
        let (run, lanes) = (order.len() as i32, self.builder.lir.lanes() as i32);
        let phase = cell.x.rem_euclid(run);
        let starts = [0, if phase == 0 { 0 } else { lanes }];
        let vectors = starts.map(|start| self.read(source.into(), cell + Point::new(start - phase, 0)));
        self.builder.lir.shuffle(vectors, |lane| {
            let place = lane + i64::from(phase);
            let within = place % i64::from(run);
            place - within + i64::from(order[within as usize])
        })
    }
}
