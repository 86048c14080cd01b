//! Searches for a short plan, backward from the outputs.
//!
//! A state is the set of values that are live at one point of the program: its goals. A step undoes one macro, and
//! puts its operands in place of its result. The search ends at the state that holds the input alone. States never
//! hold more goals than the registers allow, so every plan can be allocated, and no goal that is out of range.
//!
//! An atom is the input times a power of two.

mod beam;
mod budget;
mod estimate;
mod expand;
mod goal;
mod mass;
mod overlap;
mod parts;
mod state;
mod steps;
mod survey;

use std::sync::Arc;

pub use budget::Budget;
use estimate::Rated;
use goal::Goal;
use overlap::Overlap;
use state::{Live, State};

use crate::direct;
use crate::filters::Weights;
use crate::offset::Offset;
use crate::plan::{Operation, Plan};
use crate::polynomial::Polynomial;
use crate::range::Range;

/// Weights stay below two to this power, so that no sum or quotient of them overflows.
const WEIGHT_BITS: u32 = 22;
/// One step costs the square of a goal's terms and of its side, so larger filters are not searched.
const MOST_TERMS: usize = 1024;
const MOST_SIDE: i16 = 64;
/// How far a goal may lie outside the outputs' bounding box.
const ROOM: i16 = 4;
/// Each beam is this many times as wide as the one before.
const GROWTH: usize = 4;
/// The values that [`Problem::debt`] can take.
const DEBTS: usize = 4;

pub struct Problem {
    registers: usize,
    range: Range,
    /// Weights are whole numbers, and the input's is a power of two.
    input: Goal,
    /// Those that are not zero.
    outputs: State,
    /// The corners of the box in which goals lie.
    bounds: [Offset; 2],
}

pub struct Found {
    pub plan: Plan,
    pub width: usize,
}

impl Problem {
    /// Gives `None` for filters that are too large to search.
    pub fn new(weights: &Weights, registers: usize, range: Range) -> Option<Problem> {
        let filters = weights.outputs.iter().filter(|filter| !filter.terms().is_empty());
        let goals: Vec<_> = filters.cloned().map(Goal::new).collect();
        let input = Goal::new(Polynomial::pixel(1 << weights.halvings));
        let all = || goals.iter().chain([&input]);
        let low = Offset { x: all().map(|goal| goal.low.x).min()?, y: all().map(|goal| goal.low.y).min()? };
        let high =
            Offset { x: all().map(|goal| goal.high.x).max()?, y: all().map(|goal| goal.high.y).max()? };
        let is_large = |goal: &Goal| goal.top >= WEIGHT_BITS || goal.value.terms().len() > MOST_TERMS;
        if all().any(is_large) || (high.x - low.x).max(high.y - low.y) >= MOST_SIDE {
            return None;
        }
        let live = |goal| Live { goal: Arc::new(Rated::new(goal, &mut Overlap::default())), is_loose: false };
        let room = Offset { x: ROOM, y: ROOM };
        Some(Problem {
            registers,
            range,
            input,
            outputs: goals.into_iter().map(live).collect(),
            bounds: [low - room, high + room],
        })
    }

    /// The registers that must be freed before the goals can be made from the input by halving and adding.
    fn debt<'a>(&self, goals: impl ExactSizeIterator<Item = &'a Goal> + Clone) -> usize {
        let needed = goals.len() + usize::from(!goals.clone().any(Goal::is_atom));
        (needed + Operation::Halve.spare_registers(true)).saturating_sub(self.registers)
    }

    /// Makes the goals without search.
    fn direct_plan(&self, state: &State, longest: usize) -> Option<Plan> {
        let twos = state.iter().map(|live| live.goal.twos).fold(self.input.twos, u32::min);
        let outputs = state.iter().map(|live| live.goal.value.clone().over(1 << twos)).collect();
        let weights = Weights { outputs, halvings: self.input.twos - twos };
        direct::plan(&weights, self.registers, self.range.coarser(twos), longest)
    }

    fn admits(&self, goal: &Goal) -> bool {
        let [low, high] = self.bounds;
        goal.top < WEIGHT_BITS
            && self.range.holds(goal.swing)
            && goal.low.x >= low.x
            && goal.low.y >= low.y
            && goal.high.x <= high.x
            && goal.high.y <= high.y
    }

    /// Runs ever wider beams while the budget lasts, for plans of at most `longest` macros.
    ///
    /// `offer` takes each plan, and gives the length that is now to be beaten.
    pub fn solve(
        &self,
        mut longest: usize,
        budget: &mut Budget,
        mut offer: impl FnMut(Found) -> Option<usize>,
    ) {
        if matches!(&self.outputs[..], [only] if only.goal.hash == self.input.hash) {
            offer(Found { plan: Plan::identity(), width: 1 });
            return;
        }
        let mut width = 2;
        while budget.left() > 0 {
            let before = budget.left();
            for plan in beam::search(self, width, longest, budget) {
                longest = offer(Found { plan, width }).unwrap_or(longest);
            }
            // The last beam takes all that is left.
            let work_per_state = (before - budget.left()) / width as u64 + 1;
            let affordable = ((budget.left() / work_per_state) as usize).min(budget.widest(longest));
            if affordable <= width {
                return;
            }
            width = if affordable < width * GROWTH * GROWTH { affordable } else { width * GROWTH };
        }
    }
}
