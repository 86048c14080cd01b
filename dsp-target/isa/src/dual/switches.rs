//! Partitions a task graph into phases, each tightly or loosely coupled, with the least total cycles.
//!
//! Up to [`MOST_EXACT`] tasks the choice is exact, by dynamic programming over the sets of finished tasks. Beyond that
//! it is greedy.

#[cfg(test)]
mod tests;

use lir::Unit;

/// The exact search takes up to 3ⁿ steps.
pub const MOST_EXACT: usize = 10;

/// Tasks by their numbers, a bit for each.
pub type Set = u64;

pub fn members(set: Set) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// Tasks are numbered so that each comes after those that it needs.
#[derive(Clone, Debug, Default)]
pub struct UnitTask {
    /// Its cycles when the units are tightly coupled.
    pub tight: f64,
    /// The unit that can run it alone, if any.
    pub unit: Option<Unit>,
    /// Its cycles in that unit's stream.
    pub loose: f64,
    /// The cycles for which it keeps the DMA busy.
    pub transfers: f64,
    pub needs: Set,
    /// Those of `needs` whose results it cannot get without a switch.
    pub separated_from: Set,
    /// The vector task whose strips it can read as they are produced.
    pub feed: Option<QueueFeed>,
}

#[derive(Clone, Copy, Debug)]
pub struct QueueFeed {
    pub producer: usize,
    /// How long the two take, if they start together.
    pub cycles: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CouplingPhase {
    Tight(usize),
    /// Each unit runs its tasks in the order of their numbers.
    Loose(Set),
}

pub struct SwitchProblem<'a> {
    pub tasks: &'a [UnitTask],
    /// The cycles of one change of mode.
    pub switch: f64,
}

impl CouplingPhase {
    pub fn tasks(self) -> Set {
        match self {
            Self::Tight(task) => 1 << task,
            Self::Loose(tasks) => tasks,
        }
    }
}

impl SwitchProblem<'_> {
    pub fn phases(&self) -> Vec<CouplingPhase> {
        if self.tasks.len() <= MOST_EXACT { self.exact() } else { self.greedy() }
    }

    pub fn on(&self, unit: Option<Unit>) -> Set {
        self.tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| task.unit == unit)
            .map(|(number, _)| 1 << number)
            .sum()
    }

    /// The feed of a task, if its producer is in `phase`.
    pub fn feed(&self, task: usize, phase: Set) -> Option<QueueFeed> {
        self.tasks[task].feed.filter(|feed| phase >> feed.producer & 1 == 1)
    }

    /// The cycles of a loosely coupled phase, including both switches.
    pub fn loose_cycles(&self, phase: Set) -> f64 {
        let on = |unit| members(phase).filter(move |&task| self.tasks[task].unit == Some(unit));
        let vector_until =
            |end| on(Unit::Vector).filter(|&task| task < end).map(|task| self.tasks[task].loose).sum::<f64>();
        let scalar = on(Unit::Scalar).fold(0.0, |start: f64, task| {
            let fed = self.feed(task, phase).map_or(0.0, |feed| vector_until(feed.producer) + feed.cycles);
            fed.max(start + self.tasks[task].loose)
        });
        let transfers: f64 = members(phase).map(|task| self.tasks[task].transfers).sum();
        scalar.max(vector_until(usize::MAX)).max(transfers) + 2.0 * self.switch
    }

    pub fn tight_cycles(&self, tasks: Set) -> f64 {
        members(tasks).map(|task| self.tasks[task].tight).sum()
    }

    fn is_ready(&self, task: usize, done: Set) -> bool {
        done >> task & 1 == 0 && self.tasks[task].needs & !done == 0
    }

    /// Whether these tasks can share one loosely coupled phase once `done` are.
    fn can_share(&self, phase: Set, done: Set) -> bool {
        let fits = |task: &UnitTask| {
            task.unit.is_some() && task.needs & !(done | phase) == 0 && task.separated_from & phase == 0
        };
        // Tokens cannot be told apart, so only one task may send them.
        let producers =
            members(phase).filter_map(|task| self.feed(task, phase)).map(|feed| 1 << feed.producer);
        members(phase).all(|task| fits(&self.tasks[task]))
            && producers.fold(0, |all: Set, one| all | one).count_ones() <= 1
    }

    fn exact(&self) -> Vec<CouplingPhase> {
        let all: Set = (1 << self.tasks.len()) - 1;
        let [scalar, vector] = [Unit::Scalar, Unit::Vector].map(|unit| self.on(Some(unit)));
        // For each set of finished tasks, the least cycles for the rest and the phase to go on with.
        let mut best: Vec<(f64, Option<CouplingPhase>)> = vec![(0.0, None); all as usize + 1];
        for done in
            (0..all).rev().filter(|&done| members(done).all(|task| self.tasks[task].needs & !done == 0))
        {
            let tight = members(all).filter(|&task| self.is_ready(task, done));
            let tight = tight.map(|task| (self.tasks[task].tight, CouplingPhase::Tight(task)));
            let free = (scalar | vector) & !done;
            let subsets = std::iter::successors(Some(free), |&subset| Some(subset.checked_sub(1)? & free));
            let loose = subsets
                .filter(|&phase| phase & scalar != 0 && phase & vector != 0 && self.can_share(phase, done));
            let loose = loose.map(|phase| (self.loose_cycles(phase), CouplingPhase::Loose(phase)));
            let totals = tight
                .chain(loose)
                .map(|(cycles, phase)| (cycles + best[(done | phase.tasks()) as usize].0, Some(phase)));
            // Sums in another order differ by rounding, so near ties keep the program's own order.
            let least = totals.reduce(|best, other| if other.0 + 0.5 < best.0 { other } else { best });
            best[done as usize] = least.expect("the first task that is left is ready");
        }
        let mut done = 0;
        std::iter::from_fn(|| best[done as usize].1.inspect(|phase| done |= phase.tasks())).collect()
    }

    /// Runs a task that needs both units as soon as it is ready, since that can only free others. Otherwise takes the
    /// phase that saves most, among those made of the first few tasks that each unit could run.
    fn greedy(&self) -> Vec<CouplingPhase> {
        let (mut phases, mut done, mixed) = (Vec::new(), 0, self.on(None));
        while let Some(first) = (0..self.tasks.len()).find(|&task| self.is_ready(task, done)) {
            let phase = match members(mixed).find(|&task| self.is_ready(task, done)) {
                Some(task) => CouplingPhase::Tight(task),
                None => self.most_saving(done).map_or(CouplingPhase::Tight(first), CouplingPhase::Loose),
            };
            done |= phase.tasks();
            phases.push(phase);
        }
        phases
    }

    fn most_saving(&self, done: Set) -> Option<Set> {
        let growing = |start: Set, unit| {
            let mut phase = start;
            members(self.on(Some(unit)) & !done).filter_map(move |task| {
                let larger = Some(phase | 1 << task).filter(|&larger| self.can_share(larger, done))?;
                phase = larger;
                Some(larger)
            })
        };
        let phases = growing(0, Unit::Vector).flat_map(|vector| growing(vector, Unit::Scalar));
        let savings = phases.map(|phase| (self.tight_cycles(phase) - self.loose_cycles(phase), phase));
        savings.filter(|&(saving, _)| saving > 0.0).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, phase)| phase)
    }
}
