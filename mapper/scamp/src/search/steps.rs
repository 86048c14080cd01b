//! The macros that are worth trying as the last one before a state.

use smallvec::SmallVec;

use super::expand::Expansion;
use super::expand::Operand::{Fixed, Live, Loose};
use super::goal::Goal;
use super::parts::Sharing;
use super::survey::{Form, Occurrence, Survey};
use crate::offset::Offset;
use crate::plan::Operation::{Add, Halve, Move, Negate, Subtract};
use crate::polynomial::Polynomial;

const STILL: Offset = Offset::ZERO;

impl Expansion<'_> {
    pub fn try_steps(&mut self) {
        let state = self.state;
        let atoms = if self.spare() > 0 { self.missing_atoms() } else { SmallVec::new() };
        let sources: SmallVec<[&Goal; 16]> = state.iter().map(|live| &live.goal.goal).chain(&atoms).collect();
        let mut survey = Survey::new(&sources, self.spare() > 0);
        for (target, live) in state.iter().enumerate() {
            self.try_moves(target);
            if live.goal.hash != self.problem.input.hash {
                self.try_scalings(target);
                self.try_factors(target);
                survey.add(target, live.is_loose, self.overlap);
            }
        }
        let (removals, splits) = survey.best();
        removals.into_iter().for_each(|(occurrence, form)| self.try_removal(occurrence, form, &sources));
        splits.into_iter().for_each(|occurrence| self.try_parts(occurrence));
    }

    /// The powers of two of the input that could occur in a goal, and are not live.
    fn missing_atoms(&self) -> SmallVec<[Goal; 4]> {
        let goals = || self.state.iter().map(|live| &live.goal);
        let finest = goals().map(|goal| goal.twos).fold(self.problem.input.twos, u32::min);
        let coarsest = goals().map(|goal| goal.top + 1).fold(0, u32::max);
        let is_missing = |&twos: &u32| !goals().any(|goal| goal.is_atom() && goal.twos == twos);
        (finest..=coarsest).filter(is_missing).map(|twos| Goal::new(Polynomial::pixel(1 << twos))).collect()
    }

    /// Moves the target from where a goal of its shape lies, or from nearer the pixel itself.
    fn try_moves(&mut self, target: usize) {
        let state = self.state;
        let goal = &state[target].goal;
        let twins = state
            .iter()
            .enumerate()
            .filter(|&(index, live)| index != target && live.goal.shape == goal.shape);
        let centre = Offset { x: (goal.low.x + goal.high.x) / 2, y: (goal.low.y + goal.high.y) / 2 };
        let homeward = (goal.low == goal.high || !centre.is_in_reach()).then_some(centre);
        let homeward = homeward.into_iter().chain((!goal.nearest.is_in_reach()).then_some(goal.nearest));
        for shift in twins.map(|(_, twin)| goal.low - twin.goal.low).chain(homeward).map(Offset::first_leg) {
            self.attempt(target, Move, [Fixed(goal.value.clone().moved(-shift))], shift, STILL);
        }
    }

    fn try_scalings(&mut self, target: usize) {
        let (goal, input) = (&self.state[target].goal, &self.problem.input);
        let times = |factor| goal.value.clone().times(factor);
        if goal.twos < input.twos {
            let deferred = self.best_deferral(target, &times(2)).unwrap_or(STILL);
            self.attempt(target, Halve, [Fixed(times(2).moved(-deferred))], STILL, deferred);
        }
        if goal.swing.down > 0 {
            self.attempt(target, Negate, [Fixed(times(-1))], STILL, STILL);
        }
        // Doubling takes a copy too, so it pays only where halving is no use or has no room.
        if goal.twos > 0 && (goal.is_monomial() || goal.top > input.twos || self.spare() < 2) {
            self.attempt(target, Add, [(); 2].map(|_| Fixed(times(1).over(2))), STILL, STILL);
        }
    }

    fn try_factors(&mut self, target: usize) {
        let state = self.state;
        for (sign, step, quotient) in state[target].goal.value.binomial_factors() {
            if sign > 0 {
                self.try_split(target, quotient);
                continue;
            }
            for (operand, shift) in [(quotient.clone().moved(step), -step), (quotient.times(-1), step)] {
                let deferred = self.best_deferral(target, &operand).unwrap_or(STILL);
                let operand = operand.moved(-deferred);
                self.attempt(target, Subtract, [Fixed(operand.clone()), Fixed(operand)], shift, deferred);
            }
        }
    }

    fn try_removal(&mut self, occurrence: Occurrence, form: Form, sources: &[&Goal]) {
        let Occurrence { target, source, sign, shift, .. } = occurrence;
        let live = self.state.len();
        let operand =
            |source: usize| if source < live { Live(source) } else { Fixed(sources[source].value.clone()) };
        let rest = sources[target].value.less(sign, &sources[source].value, shift);
        let leg = shift.first_leg();
        match form {
            _ if rest.terms().is_empty() && sign > 0 => {
                self.attempt(target, Move, [operand(source)], leg, shift - leg)
            }
            _ if rest.terms().is_empty() => self.attempt(target, Negate, [operand(source)], STILL, shift),
            Form::Direct if sign > 0 => {
                self.attempt(target, Add, [Fixed(rest.moved(-shift)), operand(source)], leg, shift - leg)
            }
            Form::Direct => {
                self.attempt(target, Subtract, [Loose(rest.moved(-shift)), operand(source)], STILL, shift)
            }
            Form::Reversed => {
                let rest = rest.times(-1);
                let deferred =
                    self.best_deferral(target, &rest).filter(|&deferred| (shift - deferred).is_in_reach());
                let deferred = deferred.unwrap_or(shift - leg);
                self.attempt(
                    target,
                    Subtract,
                    [operand(source), Fixed(rest.moved(-deferred))],
                    shift - deferred,
                    deferred,
                );
            }
            Form::Triple(other) => {
                let rest = rest.less(1, &sources[other].value, shift).moved(-shift);
                self.attempt(target, Add, [Fixed(rest), operand(source), operand(other)], STILL, shift);
            }
        }
    }

    fn try_parts(&mut self, Occurrence { target, source, sign, shift, .. }: Occurrence) {
        let [ours, theirs] = [target, source].map(|index| &self.state[index].goal.value);
        let [lightest, smaller] = [Sharing::Lightest, Sharing::Smaller].map(|sharing| {
            if source == target {
                sharing.repeated_part(ours, sign, shift)
            } else {
                sharing.common_part(ours, sign, theirs, shift)
            }
        });
        let smaller = (smaller != lightest).then_some(smaller);
        for part in [lightest].into_iter().chain(smaller) {
            if source == target {
                self.try_split(target, part.clone().times(sign).moved(shift));
            }
            self.try_split(target, part);
        }
    }

    /// Computes the target from `part` and the rest, which are both new.
    fn try_split(&mut self, target: usize, part: Polynomial) {
        if part.terms().len() < 2 {
            return;
        }
        let rest = self.state[target].goal.value.less(1, &part, STILL);
        for (first, second) in [(&part, &rest), (&rest, &part)] {
            if second.terms().iter().any(|term| term.weight < 0) {
                self.attempt(
                    target,
                    Subtract,
                    [Loose(first.clone()), Fixed(second.clone().times(-1))],
                    STILL,
                    STILL,
                );
            }
        }
        // A short operand is cheapest with one of its terms on the pixel itself.
        let short = [&part, &rest].into_iter().filter(|value| value.terms().len() <= 2);
        let anchors = short.flat_map(Polynomial::terms).map(|term| term.at).filter(|at| at.is_in_reach());
        for shift in anchors.chain([STILL]) {
            self.attempt(
                target,
                Add,
                [&rest, &part].map(|value| Fixed(value.clone().moved(-shift))),
                shift,
                STILL,
            );
        }
    }
}
