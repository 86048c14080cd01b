//! Plans `|a| + |b|` for two linear templates of one image, as gradient operators have it.
//!
//! That equals `max(|a + b|, |a - b|)`. For two gradients at right angles, the sum and the difference are the
//! diagonal gradients, which can have fewer taps and more factors in common.

use ir::{Elem, Pass, Range, Tap};
use num_integer::gcd;

use super::linear::{Plan, Planner};
use super::polynomial::Polynomial;
use crate::nest::{Nests, Node, Pick, Point, Window};

/// With no more bits than this in a pixel or a weight, no sum wraps, and so the identity holds.
const MOST_BITS: u32 = 24;

/// The diagonal form, if it is the cheaper one.
pub fn magnitude(nests: &mut Nests, templates: [&[Tap]; 2], padded: Node) -> Option<Node> {
    let (planner, [a, b]) = (Planner::new(nests, padded), templates.map(Polynomial::of));
    let is_narrow = |range: Range| range.bits() <= MOST_BITS;
    let narrow_weights = a.terms().chain(b.terms()).all(|(_, weight)| is_narrow(Range::exactly(weight)));
    let is_planned = nests.passes.enabled(Pass::PlanTemplates) && !nests.style.keeps_to_axis;
    if !is_planned || !narrow_weights || !is_narrow(nests.graph[padded].range) {
        return None;
    }
    let diagonals = [a.minus(&Polynomial::default().minus(&b)?)?, a.minus(&b)?];
    let (common, rests) = common_factor(&planner, diagonals)?;
    let rests = rests.map(|rest| planner.plan(&rest));
    let cost = |plan: Plan| planner.cost(&plan, planner.extent);
    let straight = Plan::Parts(vec![planner.plan(&a), planner.plan(&b)]);
    if cost(common.clone().then(Plan::Parts(rests.to_vec()))) >= cost(straight) {
        return None;
    }
    nests.note(format!("instead, the greater of two diagonal gradients that share {common}"));
    let shared = common.build(nests, padded.into());
    let absolutes = rests.map(|rest| {
        let gradient = rest.build(nests, shared);
        let gradient = nests.crop(gradient, Range::FULL);
        nests.elem(Elem::Abs, &[gradient])
    });
    Some(nests.elem(Elem::Max, &absolutes))
}

/// The pair sums and the constant that divide both templates, and what is left of each.
fn common_factor(planner: &Planner, mut rests: [Polynomial; 2]) -> Option<(Plan, [Polynomial; 2])> {
    if rests.iter().any(|rest| rest.count() == 0) {
        return None;
    }
    let mut axes = Vec::new();
    for axis in [planner.first, planner.first.other()] {
        while let [Some(a), Some(b)] = rests.each_ref().map(|rest| rest.divided_by_run(axis, 2)) {
            rests = [a, b];
            axes.push(axis);
        }
    }
    let weights = rests.iter().flat_map(Polynomial::terms).map(|(_, weight)| weight.unsigned_abs());
    let scale = i64::try_from(weights.fold(0, gcd)).ok()?;
    let rests = rests.map(|rest| rest.terms().map(|(offset, weight)| (offset, weight / scale)).collect());
    // The last pair sum takes the constant, where neighbouring cells share the multiplication.
    let last = Plan::Direct(
        [0, 1]
            .into_iter()
            .map(|step| Some((Point::along(*axes.last()?, step), scale)))
            .collect::<Option<_>>()?,
    );
    let earlier =
        axes.iter().rev().skip(1).map(|&axis| Plan::Run(Window { pick: Pick::Sum, axis, length: 2 }));
    Some((earlier.fold(last, |later, run| run.then(later)), rests))
}
