//! Runs several steps of a cheap loop for each test of whether any pixel still changes, where a step after the
//! last one provably changes nothing. The test is a reduction over the whole image, which a step need not wait for.
//!
//! ```text
//! loop { break if !any(m); step }  →  loop { break if !any(m); step; step }
//! ```

use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::{Graph, Term};
use crate::{Combine, Costs, Elem, InstKind, Kind, Loop, LoopKind, Module, Op, Passes, Value};

const STEPS: [usize; 3] = [1, 2, 4];
/// An inner loop wastes its steps each time that it is entered.
const MOST_INNER_STEPS: usize = 2;
/// The operations on each pixel that a round has besides its steps: the reduction, and the moves of the state.
const ROUND_OPERATIONS: f64 = 2.0;
/// The most operations in the steps of one round. More would crowd the registers.
const LONGEST_ROUND: f64 = 64.0;
const PROOF_DEPTH: u32 = 4;

struct SparseTests {
    graph: Graph,
    costs: Costs,
    /// How many open loops lie around the place being copied.
    depth: u32,
}

pub(crate) fn test_sparsely(module: &mut Module, passes: &Passes) -> bool {
    let is_open = |looped: &Loop| matches!(looped.kind, LoopKind::Open | LoopKind::PerPixel { .. });
    module.body.any(&|inst| matches!(inst, InstKind::Loop(looped) if is_open(looped)))
        && rebuild(
            module,
            passes,
            &mut SparseTests { graph: Graph::of(module), costs: module.costs, depth: 0 },
        )
}

impl Rewrite for SparseTests {
    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        let steps = self.safe_steps(looped).unwrap_or(1);
        let steps = if self.depth > 0 { steps.min(MOST_INNER_STEPS) } else { steps };
        let is_open = u32::from(matches!(looped.kind, LoopKind::Open | LoopKind::PerPixel { .. }));
        self.depth += is_open;
        let results = rebuild.copy_loop(self, looped, steps);
        self.depth -= is_open;
        Some(results)
    }
}

fn reads_neighbours(inst: &InstKind) -> bool {
    matches!(inst, InstKind::Eval { op: Op::Shift { .. } | Op::Template { .. }, .. })
}

impl SparseTests {
    fn safe_steps(&self, looped: &Loop) -> Option<usize> {
        let (mut cost, mut exits) = (0.0, Vec::new());
        for inst in &looped.body.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } => cost += self.cost(*dest, op)?,
                InstKind::Break { condition, values } => exits.push((*condition, values)),
                _ => return None,
            }
        }
        let &[(condition, values)] = &exits[..] else { return None };
        let is_safe = match looped.kind {
            // Every store in the body is masked, and a pixel never comes back.
            LoopKind::PerPixel { .. } => !self.costs.has_divergence || looped.body.any(&reads_neighbours),
            LoopKind::Open => self.stops_at_fixed_point(looped, condition, values),
            LoopKind::Counted { .. } | LoopKind::Recurrence { .. } => false,
        };
        is_safe.then(|| self.fastest_steps(cost))
    }

    /// For a step of this many operations. On average, half of the last round's further steps are wasted.
    fn fastest_steps(&self, operations: f64) -> usize {
        let Costs { pixels, operation, test, .. } = self.costs;
        let needed = Costs::ASSUMED_ITERATIONS;
        let (step, round) = (pixels * operation * operations, pixels * operation * ROUND_OPERATIONS + test);
        let cycles = |steps: usize| (needed + (steps - 1) as f64 / 2.0) * (step + round / steps as f64);
        let short = STEPS.into_iter().filter(|&steps| steps as f64 * operations <= LONGEST_ROUND);
        short.min_by(|&a, &b| cycles(a).total_cmp(&cycles(b))).unwrap_or(1)
    }

    fn cost(&self, dest: Value, op: &Op) -> Option<f64> {
        match op {
            Op::Const(_)
            | Op::Splat(_)
            | Op::Side(_)
            | Op::Coordinate(_)
            | Op::Input { .. }
            | Op::Param { .. } => Some(0.0),
            Op::Reduce { source, .. } if self.graph.kind(*source) == Kind::Bool => Some(0.0),
            Op::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) => {
                Some(self.costs.division / self.costs.operation)
            }
            Op::Elem(..) => Some(self.graph.ty(dest).is_image().into()),
            Op::Shift { dx, dy, .. } => self.graph.integer(*dx).and(self.graph.integer(*dy)).and(Some(2.0)),
            Op::Template { taps, .. } => Some(2.0 * taps.len() as f64),
            _ => None,
        }
    }

    /// Whether the loop is left, with its state, only when the body would yield that state again.
    fn stops_at_fixed_point(&self, looped: &Loop, condition: Value, values: &[Value]) -> bool {
        let (reduction, combine) = match self.graph.term(condition) {
            Term::Unary(Elem::Not, any) => (any, Combine::Max),
            _ => (condition, Combine::Min),
        };
        let mut facts = Vec::new();
        match self.graph.op(reduction) {
            Some(&Op::Reduce { combine: found, source })
                if found == combine && self.graph.ty(source).is_image() =>
            {
                self.graph.consequences(source, combine == Combine::Min, &mut |value, truth| {
                    facts.push((value, truth))
                });
            }
            _ => return false,
        }
        looped.carried.iter().zip(&looped.body.yields).zip(values).all(|((carried, &next), &given)| {
            (given == carried.current || given == next)
                && self.is_same(next, carried.current, &facts, PROOF_DEPTH)
        })
    }

    /// Whether `value` is `current` on a pixel where `facts` hold.
    fn is_same(&self, value: Value, current: Value, facts: &[(Value, bool)], depth: u32) -> bool {
        let says_equal = |&(fact, truth): &(Value, bool)| match (self.graph.term(fact), truth) {
            // Equal f32s can still be zeros of different signs.
            (Term::Binary(Elem::Ne | Elem::Xor, a, b), false) | (Term::Binary(Elem::Eq, a, b), true) => {
                self.graph.kind(a) != Kind::Float
                    && ((a, b) == (value, current) || (b, a) == (value, current))
            }
            _ => false,
        };
        let is_same = |value| depth > 0 && self.is_same(value, current, facts, depth - 1);
        let is = |value, truth| {
            self.graph.kind(value) == Kind::Bool && self.graph.decide(value, facts) == Some(truth)
        };
        let through_definition = match self.graph.term(value) {
            Term::Choice(condition, a, b) => {
                (is(condition, false) || is_same(a)) && (is(condition, true) || is_same(b))
            }
            Term::Binary(elem @ (Elem::And | Elem::Or | Elem::Xor), a, b) => {
                (is(a, elem == Elem::And) && is_same(b)) || (is(b, elem == Elem::And) && is_same(a))
            }
            _ => false,
        };
        value == current || through_definition || facts.iter().any(says_equal)
    }
}
