//! Finds the template that loops over neighbours spell, however long they are.
//!
//! ```text
//! for j in -9..=9 { for i in -9..=9 { s += a@(i, j) } }  →  s += correlate(a, box(19, 19))
//! ```
//!
//! It knows no such loop by its shape. It unrolls a nest on trial, and keeps the result if template recovery then
//! makes it short. So conditions on the indices, tables of weights and bounds that follow an outer index all work.

use rustc_hash::FxHashSet;

use super::dead_code::remove_dead_code;
use super::gather::gather_templates;
use crate::build::{Rebuild, Rewrite, rebuild};
use crate::graph::Graph;
use crate::{Elem, InstKind, Kind, Loop, LoopKind, Module, Op, Pass, Passes, Value};

/// The taps of the largest template, with the steps of an outer loop.
const MOST_ITERATIONS: u64 = 128 * 128;
/// Bounds the trials, in values that are written.
const MOST_WORK: usize = 400_000;
/// The operations that a recovered nest may have beyond those of the loops.
const MOST_ADDED: usize = 8;

pub(crate) fn recover_template_loops(module: &mut Module, passes: &Passes) -> bool {
    let (mut refused, mut work, mut changed) = (0, 0, false);
    while passes.enabled(Pass::ExpandLoops)
        && work < MOST_WORK
        && let Some(index) = candidates(module).into_iter().nth(refused)
    {
        let (mut trial, mut unroller) = (module.clone(), Unroller { index, is_inside: false, iterations: 0 });
        rebuild(&mut trial, passes, &mut unroller);
        work += trial.values.len();
        remove_dead_code(&mut trial, passes);
        gather_templates(&mut trial, passes);
        remove_dead_code(&mut trial, passes);
        if unroller.iterations > 0 && operations(&trial) <= operations(module) + MOST_ADDED {
            (*module, changed) = (trial, true);
        } else {
            refused += 1;
        }
    }
    changed
}

fn operations(module: &Module) -> usize {
    let mut count = 0;
    module.body.walk_ops(|_, op| count += usize::from(!op.operands().is_empty()));
    count
}

/// The index of each loop that is worth a trial, outer ones first.
fn candidates(module: &Module) -> Vec<Value> {
    let (mut found, mut graph) = (Vec::new(), None);
    module.body.walk(&mut |inst| {
        if let InstKind::Loop(looped @ Loop { kind: LoopKind::Counted { index, start, end }, .. }) =
            &inst.kind
            && let graph = graph.get_or_insert_with(|| Graph::of(module))
            && graph.integer(*start).and(graph.integer(*end)).is_some()
            && may_be_template(graph, looped)
        {
            found.push(*index);
        }
    });
    found
}

/// Whether a nest only adds up integers or takes extremes, of neighbours in images from outside it.
fn may_be_template(graph: &Graph, looped: &Loop) -> bool {
    let mut state = FxHashSet::from_iter(looped.carried.iter().map(|carried| carried.current));
    let (mut shifts, mut is_plain) = (0, true);
    looped.body.walk(&mut |inst| match &inst.kind {
        InstKind::Eval { op: Op::Shift { source, .. }, .. } => {
            shifts += 1;
            is_plain &= !state.contains(source);
        }
        InstKind::Eval { dest, op } => {
            let carries = op.operands().iter().any(|operand| state.contains(operand));
            let gathers = match op {
                Op::Elem(Elem::Add | Elem::Sub, _) => graph.kind(*dest) == Kind::Int,
                Op::Elem(elem, _) => matches!(elem, Elem::Min | Elem::Max | Elem::And | Elem::Or),
                _ => false,
            };
            is_plain &= gathers || !carries && (op.is_pointwise() || op.operands().is_empty());
            state.extend(carries.then_some(*dest));
        }
        InstKind::Loop(inner) => {
            is_plain &= matches!(inner.kind, LoopKind::Counted { .. });
            state.extend(inner.carried.iter().flat_map(|carried| [carried.current, carried.result]));
        }
        InstKind::Break { .. } => is_plain = false,
        other => state.extend(other.defined()),
    });
    is_plain && shifts > 0
}

struct Unroller {
    index: Value,
    is_inside: bool,
    iterations: u64,
}

impl Rewrite for Unroller {
    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        let LoopKind::Counted { index, start, end } = looped.kind else { return None };
        let [start, end] = [start, end].map(|bound| rebuild.new.graph.integer(rebuild.get(bound)));
        let (start, end, was_inside) = (start?, end?, self.is_inside);
        let iterations = self.iterations.saturating_add(end.max(start).abs_diff(start));
        if !(was_inside || index == self.index) || iterations > MOST_ITERATIONS {
            return None;
        }
        (self.is_inside, self.iterations) = (true, iterations);
        let state = (start..end).fold(rebuild.initial_state(looped), |state, index| {
            let index = rebuild.new.int(index);
            rebuild.iteration(self, looped, &state, Some(index))
        });
        self.is_inside = was_inside;
        Some(state)
    }
}
