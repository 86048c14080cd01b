//! Turns each macro that is tried into the state before it, and rates that state.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::estimate::{Member, Rated, estimate};
use super::goal::{Goal, scramble};
use super::overlap::{Likeness, Overlap};
use super::state::{Live, State, Step};
use super::{DEBTS, Problem};
use crate::offset::Offset;
use crate::plan::Operation;
use crate::polynomial::Polynomial;

/// The work of one attempt, and of rating its state: for each goal, and for each new term.
const ATTEMPT_WORK: u64 = 250;
const GOAL_WORK: usize = 200;
const TERM_WORK: usize = 30;

pub enum Operand {
    Live(usize),
    Fixed(Polynomial),
    /// A value that the macro is free to shift.
    Loose(Polynomial),
}

/// A state that is one step back from its parent.
pub struct Child {
    pub parent: usize,
    pub step: Step,
    pub fresh: SmallVec<[Live; 2]>,
    pub estimate: f32,
    /// See [`Problem::debt`].
    pub debt: usize,
    pub hash: u64,
    /// The same for states whose goals differ only by shifts and signs.
    pub family: u64,
}

pub struct Expansion<'a> {
    pub problem: &'a Problem,
    pub state: &'a State,
    pub overlap: &'a mut Overlap,
    parent: usize,
    seen: &'a FxHashSet<u64>,
    cutoffs: [f32; DEBTS],
    likeness: Vec<Option<Likeness>>,
    tried: Vec<u64>,
    children: Vec<Child>,
}

/// The children of a state that are not `seen` and are estimated below the cutoff for their debt.
pub fn expand(
    problem: &Problem,
    (parent, state): (usize, &State),
    seen: &FxHashSet<u64>,
    cutoffs: [f32; DEBTS],
    overlap: &mut Overlap,
) -> Vec<Child> {
    let likeness = vec![None; state.len() * state.len()];
    let mut expansion = Expansion {
        problem,
        state,
        overlap,
        parent,
        seen,
        cutoffs,
        likeness,
        tried: Vec::new(),
        children: Vec::new(),
    };
    expansion.try_steps();
    expansion.children
}

impl Expansion<'_> {
    pub fn spare(&self) -> usize {
        self.problem.registers - self.state.len()
    }

    /// The shift within reach that makes `goal` from a live goal other than the target, or from an atom.
    pub fn home_of(&self, target: usize, goal: &Goal) -> Option<Offset> {
        let others = self.state.iter().enumerate().filter(|&(index, _)| index != target);
        let copies = others.filter_map(|(_, live)| goal.shift_from(&live.goal));
        copies.chain((goal.low == goal.high).then_some(goal.low)).find(|shift| shift.is_in_reach())
    }

    /// The shift that a loose target leaves to its reader, so that `operand` needs no move.
    pub fn best_deferral(&self, target: usize, operand: &Polynomial) -> Option<Offset> {
        self.state[target].is_loose.then(|| self.home_of(target, &Goal::new(operand.clone())))?
    }

    /// Computes the target, less the `deferred` shift, by one macro, if the registers allow it.
    pub fn attempt<const N: usize>(
        &mut self,
        target: usize,
        operation: Operation,
        operands: [Operand; N],
        shift: Offset,
        deferred: Offset,
    ) {
        self.overlap.work += ATTEMPT_WORK;
        let mut step = Step { target: target as u8, operation, operands: SmallVec::new(), shift, deferred };
        let mut fresh = SmallVec::<[(Goal, bool); 3]>::new();
        let reserved: SmallVec<[usize; 2]> = operands
            .iter()
            .filter_map(|operand| if let Operand::Live(index) = operand { Some(*index) } else { None })
            .collect();
        for operand in operands {
            let (value, mut is_loose) = match operand {
                Operand::Live(index) => {
                    step.operands.push(index as u8);
                    continue;
                }
                Operand::Fixed(value) => (value, false),
                Operand::Loose(value) => (value, true),
            };
            if value.terms().is_empty() {
                return;
            }
            let mut goal = Goal::new(value);
            if is_loose && let Some(home) = self.home_of(target, &goal) {
                (goal, step.shift, is_loose) = (Goal::new(goal.value.moved(-home)), home, false);
            }
            if !self.problem.admits(&goal) {
                return;
            }
            // An addition reads each register once.
            let is_taken = |index: usize| {
                index == target
                    || operation == Operation::Add
                        && (reserved.contains(&index) || step.operands.contains(&(index as u8)))
            };
            let known =
                self.state.iter().map(|live| &live.goal.goal).chain(fresh.iter().map(|(goal, _)| goal));
            let equal =
                known.enumerate().position(|(index, other)| other.hash == goal.hash && !is_taken(index));
            let index = equal.unwrap_or(self.state.len() + fresh.len());
            match equal {
                None => fresh.push((goal, is_loose)),
                Some(index) if index >= self.state.len() => fresh[index - self.state.len()].1 = false,
                Some(_) => {}
            }
            step.operands.push(index as u8);
        }
        let last_dies = step.operands.last().is_some_and(|&last| usize::from(last) >= self.state.len());
        if operation.spare_registers(last_dies).max(fresh.len().saturating_sub(1)) <= self.spare() {
            self.rate(step, fresh);
        }
    }

    fn rate(&mut self, step: Step, fresh: SmallVec<[(Goal, bool); 3]>) {
        let (state, target) = (self.state, usize::from(step.target));
        let kept = step.kept(state).map(|(goal, is_loose)| (&**goal, is_loose));
        let all = kept.clone().map(|(rated, is_loose)| (&rated.goal, is_loose));
        let (mut hash, mut family) = (0_u64, 0_u64);
        for (goal, is_loose) in all.chain(fresh.iter().map(|(goal, is_loose)| (goal, *is_loose))) {
            hash = hash.wrapping_add(goal.hash.rotate_left(is_loose.into()));
            family = family.wrapping_add(scramble(goal.shape ^ u64::from(goal.twos)));
        }
        if self.seen.contains(&hash) || self.tried.contains(&hash) {
            return;
        }
        self.tried.push(hash);
        let terms: usize = fresh.iter().map(|(goal, _)| goal.value.terms().len()).sum();
        self.overlap.work += (GOAL_WORK * state.len() + TERM_WORK * terms) as u64;
        let fresh: SmallVec<[(Rated, bool); 2]> =
            fresh.into_iter().map(|(goal, is_loose)| (Rated::new(goal, self.overlap), is_loose)).collect();
        let goals: SmallVec<[Member; 8]> =
            kept.chain(fresh.iter().map(|(goal, is_loose)| (goal, *is_loose))).collect();
        let debt = self.problem.debt(goals.iter().map(|(rated, _)| &rated.goal));
        let estimate = estimate(self.problem, &goals, debt, |a, b| {
            let mut measure = || self.overlap.lay(goals[a].0, goals[b].0).likeness();
            // Two goals of the parent are compared once for all its children.
            let [row, column] = [a.max(b), a.min(b)].map(|index| index + usize::from(index >= target));
            match self.likeness.get_mut(row * state.len() + column) {
                Some(of_parent) => *of_parent.get_or_insert_with(measure),
                None => measure(),
            }
        });
        drop(goals);
        if estimate < self.cutoffs[debt] {
            let fresh =
                fresh.into_iter().map(|(goal, is_loose)| Live { goal: Arc::new(goal), is_loose }).collect();
            self.children.push(Child { parent: self.parent, step, fresh, estimate, debt, hash, family });
        }
    }
}
