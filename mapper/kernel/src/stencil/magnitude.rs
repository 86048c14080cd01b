//! Plans the magnitude of two linear templates of one image, in the L1 norm or the maximum norm.
//!
//! Turning the pair by 45° exchanges the two norms:
//!
//! ```text
//! |a| + |b|      =  max(|a + b|, |a - b|)
//! max(|a|, |b|)  =  |(a + b) / 2| + |(a - b) / 2|
//! ```
//!
//! For two gradients at right angles, the sum and the difference are the diagonal gradients, which can have fewer
//! taps and more factors in common.

use ir::{Elem, Pass, Range, Tap};
use num_integer::gcd;
use plan::Point;

use super::linear::{Decomposer, Decomposition};
use super::polynomial::Polynomial;
use crate::graph::{KernelBuilder, Node, Pick, Window};

/// With no more bits than this in a pixel or a weight, no sum wraps, and so the identity holds.
const MOST_BITS: u32 = 24;

/// The diagonal form, if it is the cheaper one. `norm` combines the absolute values: it is `Add` or `Max`.
pub fn magnitude(
    builder: &mut KernelBuilder,
    norm: Elem,
    templates: [&[Tap]; 2],
    padded: Node,
) -> Option<Node> {
    let (decomposer, [a, b]) = (Decomposer::new(builder, padded), templates.map(Polynomial::of));
    let is_narrow = |range: Range| range.bits() <= MOST_BITS;
    let narrow_weights = a.terms().chain(b.terms()).all(|(_, weight)| is_narrow(Range::exactly(weight)));
    let is_planned = builder.passes.enabled(Pass::PlanTemplates) && !builder.style.keeps_to_axis;
    if !is_planned || !narrow_weights || !is_narrow(builder.graph[padded].range) {
        return None;
    }
    let diagonals = [a.minus(&Polynomial::default().minus(&b)?)?, a.minus(&b)?];
    let (turned, divisor) = if norm == Elem::Add { (Elem::Max, 1) } else { (Elem::Add, 2) };
    let (common, rests) = common_factor(&decomposer, diagonals, divisor)?;
    let rests = rests.map(|rest| decomposer.plan(&rest));
    let cost = |plan: Decomposition| decomposer.cost(&plan, decomposer.extent);
    let straight = Decomposition::Parts(vec![decomposer.plan(&a), decomposer.plan(&b)]);
    if cost(common.clone().then(Decomposition::Parts(rests.to_vec()))) >= cost(straight) {
        return None;
    }
    builder.note(format!("instead, two diagonal gradients that share {common}"));
    let shared = common.build(builder, padded.into());
    let absolutes = rests.map(|rest| {
        let gradient = rest.build(builder, shared);
        let gradient = builder.crop(gradient, Range::FULL);
        builder.elem(Elem::Abs, &[gradient])
    });
    let result = builder.elem(turned, &absolutes);
    Some(super::dilation::dilated(builder, result, padded))
}

/// The pair sums and the constant that divide both templates, over `divisor`, and what is left of each.
fn common_factor(
    decomposer: &Decomposer,
    mut rests: [Polynomial; 2],
    divisor: i64,
) -> Option<(Decomposition, [Polynomial; 2])> {
    if rests.iter().any(|rest| rest.count() == 0) {
        return None;
    }
    let mut axes = Vec::new();
    for axis in [decomposer.first, decomposer.first.other()] {
        while let [Some(a), Some(b)] = rests.each_ref().map(|rest| rest.divided_by_run(axis, 2)) {
            rests = [a, b];
            axes.push(axis);
        }
    }
    let weights = rests.iter().flat_map(Polynomial::terms).map(|(_, weight)| weight.unsigned_abs());
    let scale = i64::try_from(weights.fold(0, gcd)).ok().filter(|scale| scale % divisor == 0)?;
    let rests = rests.map(|rest| rest.terms().map(|(offset, weight)| (offset, weight / scale)).collect());
    // The last pair sum takes the constant, where neighbouring cells share the multiplication.
    let last = Decomposition::Direct(
        [0, 1]
            .into_iter()
            .map(|step| Some((Point::along(*axes.last()?, step), scale / divisor)))
            .collect::<Option<_>>()?,
    );
    let earlier = axes
        .iter()
        .rev()
        .skip(1)
        .map(|&axis| Decomposition::Run(Window { pick: Pick::Sum, axis, length: 2 }));
    Some((earlier.fold(last, |later, run| run.then(later)), rests))
}
