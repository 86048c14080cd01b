//! One beam search, from the outputs back to the input, a macro at a time.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::expand::{Child, expand};
use super::overlap::Overlap;
use super::state::{State, Step, replay};
use super::{Budget, Problem};
use crate::plan::Plan;

/// The states that are expanded between two updates of the cutoff. Threads share nothing else, so their number
/// cannot change the result.
const BATCH: usize = 128;
/// The most states in a beam whose goals differ only by shifts and signs.
const FAMILY: usize = 2;
/// A beam is lost once this many steps have not lowered its best estimate.
const PATIENCE: usize = 12;
/// A beam that has spent the budget goes on, this many times narrower, so that its work is not wasted.
const OVERTIME: usize = 16;

/// For each state of a beam, the position of its parent and the step from there.
type Level = Vec<(usize, Step)>;

/// The shortest plans that a beam of `width` states finds with at most `longest` macros.
pub fn search(problem: &Problem, width: usize, longest: usize, budget: &mut Budget) -> Vec<Plan> {
    let (mut states, mut levels) = (vec![problem.outputs.clone()], Vec::<Level>::new());
    let mut visited = FxHashSet::default();
    let (mut lowest, mut lowest_level) = (f32::MAX, 0);
    while levels.len() < longest.min(lowest_level + PATIENCE) {
        if budget.left() == 0 {
            states.truncate(width / OVERTIME);
        }
        let children = best_children(problem, &states, width, &mut visited, budget);
        let is_end = |child: &&Child| child.hash == problem.input.hash;
        let plans: Vec<_> = children.iter().filter(is_end).map(|end| trace(problem, &levels, end)).collect();
        let Some(best) = children.first().filter(|_| plans.is_empty()) else { return plans };
        if best.estimate < lowest {
            (lowest, lowest_level) = (best.estimate, levels.len());
        }
        let undo = |Child { parent, step, fresh, .. }| (step.undo(&states[parent], fresh), (parent, step));
        let (next, level) = children.into_iter().map(undo).unzip();
        states = next;
        levels.push(level);
    }
    Vec::new()
}

/// The next beam, best first; or all the steps that reach the input, if there are any.
fn best_children(
    problem: &Problem,
    states: &[State],
    width: usize,
    visited: &mut FxHashSet<u64>,
    budget: &mut Budget,
) -> Vec<Child> {
    let (mut children, mut cutoff, mut ends) = (Vec::new(), f32::MAX, Vec::new());
    for (batch, first) in states.chunks(BATCH).zip((0..).step_by(BATCH)) {
        let expand = |overlap: &mut Overlap, (index, state)| {
            let children = expand(problem, (first + index, state), visited, cutoff, overlap);
            (children, std::mem::take(&mut overlap.work))
        };
        let expanded: Vec<_> = batch.par_iter().enumerate().map_init(Overlap::default, expand).collect();
        budget.spend(expanded.iter().map(|(_, work)| work).sum());
        for child in expanded.into_iter().flat_map(|(children, _)| children) {
            if child.hash == problem.input.hash {
                ends.push(child);
            } else if visited.insert(child.hash) {
                children.push(child);
            }
        }
        if children.len() >= 2 * width {
            select(&mut children, width, visited);
            cutoff = children.get(width - 1).map_or(cutoff, |last| last.estimate);
        }
    }
    select(&mut children, width, visited);
    if ends.is_empty() { children } else { ends }
}

/// Keeps the best children, but few of one family. The others may be visited later.
fn select(children: &mut Vec<Child>, width: usize, visited: &mut FxHashSet<u64>) {
    children.sort_by_cached_key(|child| ((child.estimate * 1024.0) as i32, child.hash));
    let (mut families, mut kept) = (FxHashMap::<u64, usize>::default(), 0);
    children.retain(|child| {
        let members = families.entry(child.family).or_default();
        *members += 1;
        let keep = kept < width && *members <= FAMILY;
        kept += usize::from(keep);
        if !keep {
            visited.remove(&child.hash);
        }
        keep
    });
}

fn trace(problem: &Problem, levels: &[Level], end: &Child) -> Plan {
    let (mut steps, mut parent) = (vec![&end.step], end.parent);
    for level in levels.iter().rev() {
        steps.push(&level[parent].1);
        parent = level[parent].0;
    }
    steps.reverse();
    replay(problem.outputs.len(), &steps)
}
