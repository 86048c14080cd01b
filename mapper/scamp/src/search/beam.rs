//! One beam search, from the outputs back to the input, a macro at a time.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::{Child, expand};
use super::overlap::Overlap;
use super::state::{State, Step, replay};
use super::{Budget, DEBTS, Problem};
use crate::plan::Plan;

/// The states that are expanded between two updates of the cutoffs. Threads share nothing else, so their number
/// cannot change the result.
const BATCH: usize = 128;
/// For each debt, the percentage of the width that is kept for states with no more than that debt. Estimates flatter
/// crowded states, some of which can never be finished, so those must not drive out the rest.
const QUOTAS: [usize; DEBTS] = [20, 35, 55, 100];
/// A beam holds one state of each family, unless the plan is this short. There variety gains less than the exact
/// shifts do, so it holds several.
const SHORT: usize = 14;
const FAMILY_IF_SHORT: usize = 3;
/// A beam is lost once this many steps have not lowered the best estimate of any debt.
const PATIENCE: usize = 12;
/// A beam that has spent the budget goes on, this many times narrower, so that its work is not wasted.
const OVERTIME: usize = 16;

struct Beam<'a> {
    problem: &'a Problem,
    width: usize,
    family: usize,
    states: Vec<State>,
    /// For each state of each level so far, the position of its parent and the step from there.
    levels: Vec<Vec<(usize, Step)>>,
    visited: FxHashSet<u64>,
}

/// The shortest plans that a beam of about `width` states finds with at most `longest` macros.
pub fn search(problem: &Problem, width: usize, mut longest: usize, budget: &mut Budget) -> Vec<Plan> {
    let states = vec![problem.outputs.clone()];
    let family = if longest <= SHORT { FAMILY_IF_SHORT } else { 1 };
    let mut beam = Beam { problem, width, family, states, levels: Vec::new(), visited: FxHashSet::default() };
    let (mut lowest, mut last_progress, mut fallback) = ([f32::MAX; DEBTS], 0, None);
    while !beam.states.is_empty() && beam.levels.len() < longest.min(last_progress + PATIENCE) {
        if budget.left() == 0 {
            beam.width = width / OVERTIME;
            beam.states.truncate(beam.width);
        }
        let (children, ends) = beam.children(budget);
        if !ends.is_empty() {
            return ends.iter().map(|end| beam.trace(end, &Plan::identity())).collect();
        }
        let depth = beam.levels.len() + 1;
        for leader in (0..DEBTS).filter_map(|debt| children.iter().find(|child| child.debt == debt)) {
            if leader.estimate < lowest[leader.debt] {
                (lowest[leader.debt], last_progress) = (leader.estimate, depth);
            }
            // The beam may yet get lost or run out of work, and then its gains so far should count.
            let state = leader.step.undo(&beam.states[leader.parent], leader.fresh.clone());
            if let Some(opening) = problem.direct_plan(&state, longest - depth) {
                longest = depth + opening.instructions.len();
                fallback = Some(beam.trace(leader, &opening));
            }
        }
        beam.advance(children);
    }
    fallback.into_iter().collect()
}

impl Beam<'_> {
    /// The next level, best first, and the steps that reach the input.
    fn children(&mut self, budget: &mut Budget) -> (Vec<Child>, Vec<Child>) {
        let (mut children, mut ends, mut cutoffs) = (Vec::new(), Vec::new(), [f32::MAX; DEBTS]);
        for (batch, first) in self.states.chunks(BATCH).zip((0..).step_by(BATCH)) {
            let expand = |overlap: &mut Overlap, (index, state)| {
                let children = expand(self.problem, (first + index, state), &self.visited, cutoffs, overlap);
                (children, std::mem::take(&mut overlap.work))
            };
            let expanded: Vec<_> = batch.par_iter().enumerate().map_init(Overlap::default, expand).collect();
            budget.spend(expanded.iter().map(|(_, work)| work).sum());
            for child in expanded.into_iter().flat_map(|(children, _)| children) {
                if child.hash == self.problem.input.hash {
                    ends.push(child);
                } else if self.visited.insert(child.hash) {
                    children.push(child);
                }
            }
            if children.len() >= 3 * self.width {
                cutoffs = select(&mut children, self.width, self.family, &mut self.visited);
            }
        }
        select(&mut children, self.width, self.family, &mut self.visited);
        (children, ends)
    }

    fn advance(&mut self, children: Vec<Child>) {
        let undo =
            |Child { parent, step, fresh, .. }| (step.undo(&self.states[parent], fresh), (parent, step));
        let (states, level) = children.into_iter().map(undo).unzip();
        self.states = states;
        self.levels.push(level);
    }

    /// The plan that makes the goals of `child` by `opening`, and goes on from there to the outputs.
    fn trace(&self, child: &Child, opening: &Plan) -> Plan {
        let (mut steps, mut parent) = (vec![&child.step], child.parent);
        for level in self.levels.iter().rev() {
            steps.push(&level[parent].1);
            parent = level[parent].0;
        }
        steps.reverse();
        replay(self.problem.outputs.len(), &steps, opening)
    }
}

/// Keeps the best children, at most `family` of each family, while the quotas last. The others may be visited later.
///
/// Gives, for each debt, the estimate that a further child would have to beat.
fn select(
    children: &mut Vec<Child>,
    width: usize,
    family: usize,
    visited: &mut FxHashSet<u64>,
) -> [f32; DEBTS] {
    children.sort_by_cached_key(|child| ((child.estimate * 1024.0) as i32, child.hash));
    let mut quotas = QUOTAS.map(|percent| (percent * width).div_ceil(100));
    let (mut families, mut cutoffs) = (FxHashMap::<u64, usize>::default(), [f32::MAX; DEBTS]);
    children.retain(|child| {
        let quotas = &mut quotas[child.debt..];
        let has_room = quotas.iter().any(|&left| left > 0);
        let members = families.entry(child.family).or_default();
        if has_room && *members < family {
            *members += 1;
            quotas.iter_mut().for_each(|left| *left = left.saturating_sub(1));
            return true;
        }
        if !has_room {
            cutoffs[child.debt] = cutoffs[child.debt].min(child.estimate);
        }
        visited.remove(&child.hash);
        false
    });
    cutoffs
}
