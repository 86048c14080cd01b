//! Sums of f32, which keep M's order. Equal products and equal partial sums become one node, which neighbouring cells
//! share. A long run is added by halves, so a target with stages can store some of its partial sums:
//!
//! ```text
//! a run of 21  →  p = a + a@1 + (a@2 + a@3);  q = p + p@4 + (p@8 + p@12);  q + (p@16 + a@20)
//! ```

use ir::taps::{is_one_run, sum_order};
use ir::{Axis, Combine, Elem, Literal, Tap};
use plan::Point;

use crate::graph::{KernelBuilder, Node, NodeExpr, Shifted};

/// The lengths of the partial sums that are stored, and the shortest run that saves more loads by each than it adds.
const STAGES: [(usize, usize); 2] = [(4, 12), (16, 40)];

pub fn apply(builder: &mut KernelBuilder, taps: &[Tap], padded: Node, planned: bool) -> (Shifted, String) {
    let axis = if taps[0].dy == taps[taps.len() - 1].dy { Axis::X } else { Axis::Y };
    let has_stages = planned && is_one_run(taps) && builder.target.shortest_run(Combine::Sum, axis).is_some();
    let is_staged =
        |terms| STAGES.iter().any(|&(length, least)| has_stages && length == terms && taps.len() >= least);
    let product = |builder: &mut KernelBuilder, tap: &Tap| {
        let pixel = Shifted { node: padded, offset: super::offset(tap) };
        if tap.weight == Literal::float(1.0) {
            return (pixel, 1);
        }
        let weight = builder.constant(tap.weight);
        (builder.elem_at(Elem::Mul, &[pixel, weight.into()]), 1)
    };
    let add = |builder: &mut KernelBuilder, (a, first): (Shifted, usize), (b, second): (Shifted, usize)| {
        let (sum, terms) = (builder.elem_at(Elem::Add, &[a, b]), first + second);
        if !is_staged(terms) {
            return (sum, terms);
        }
        // A stage is centred, since halos are the same on both sides.
        let (back, info) = (Point::along(axis, 3 * terms as i32 / 8), &builder.graph[sum.node]);
        let node = builder.node(NodeExpr::Staged(Shifted { offset: -back, ..sum }), info.kind, info.range);
        (Shifted { node, offset: sum.offset + back }, terms)
    };
    let order = sum_order(taps);
    let how = match order.is_sequential() {
        true => "in reading order",
        false if is_staged(STAGES[0].0) => "by doubling, in stages",
        false => "by rows and runs",
    };
    (order.fold(builder, &product, &add).0, how.to_string())
}
