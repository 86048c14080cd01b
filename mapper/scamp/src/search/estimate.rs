//! Estimates how many macros a set of goals still needs. The beam keeps the sets with the least.
//!
//! The constants are in macros or in terms. They were fitted on random filter sets, and no result's correctness
//! depends on them.

use smallvec::SmallVec;

use super::goal::Goal;
use super::mass::{TERM, total_mass};
use super::overlap::{Likeness, Overlap};
use super::{DEBTS, Problem};
use crate::offset::Offset;
use crate::polynomial::Polynomial;

const HALVING: f32 = 1.2;
/// A factor `1 - shift` is one subtraction, and `1 + shift` is a move and an addition.
const DIFFERENCE_FACTOR: f32 = 1.1;
const SUM_FACTOR: f32 = 1.9;
/// With no register spare, and with one.
const CROWDING: [f32; 2] = [0.65, 0.3];
/// For each debt, the share by which the cheapest goal grows dearer. It draws the beam to free a register.
const INTEREST: [f32; DEBTS] = [0.0, 0.08, 0.25, 0.9];

/// The share of a saving that is counted on, for the best and the second best, which may overlap it.
const TRUST: [f32; 2] = [0.7, 0.28];
/// The terms that it costs to take another goal out whole, and to give a shared part a register.
const REUSE_PRICE: f32 = 0.4;
const PART_PRICE: f32 = 1.6;
/// The share of a part that is saved, if another goal has it too, and if the goal has it twice.
const COMMON_PART: f32 = 0.55;
const REPEATED_PART: f32 = 0.35;

/// A goal, with what it would cost by itself.
#[derive(Debug)]
pub struct Rated {
    pub goal: Goal,
    /// The macros that make it from the atoms, by the best of its factorings.
    alone: f32,
    /// The terms that it may save by repeating a part of itself.
    repeats: f32,
}

impl std::ops::Deref for Rated {
    type Target = Goal;

    fn deref(&self) -> &Goal {
        &self.goal
    }
}

impl Rated {
    pub fn new(goal: Goal, overlap: &mut Overlap) -> Rated {
        /// The digits of a lone weight need no move between them.
        const ALIGNED: f32 = 0.3;
        let is_power = |weight: i32| weight.unsigned_abs().is_power_of_two();
        let alone = match *goal.value.terms() {
            [only] if goal.is_monomial() => moves(only.at) + f32::from(only.weight < 0),
            [_] => terms(goal.mass) - ALIGNED,
            [a, b] if is_power(a.weight) && is_power(b.weight) => {
                let (low, high) = if a.weight < b.weight { (a, b) } else { (b, a) };
                let is_one_subtraction =
                    low.weight < 0 && high.weight > 0 && low.at == Offset::ZERO && high.at.is_in_reach();
                if is_one_subtraction { 1.0 } else { 2.0 }
            }
            _ => factored(&goal.value, &mut overlap.work),
        };
        let repeats = match goal.value.terms().len() {
            ..4 => 0.0,
            _ => REPEATED_PART * (terms(overlap.lay(&goal, &goal).repetition()) - PART_PRICE).max(0.0),
        };
        Rated { goal, alone, repeats }
    }
}

fn terms(mass: i32) -> f32 {
    mass as f32 / TERM as f32
}

/// The macros for a sum of this many terms. Long sums offer more to share, so each further term costs less.
fn chain(terms: f32) -> f32 {
    const SLOPE: f32 = 0.92;
    if terms <= 2.0 { terms } else { SLOPE * terms + (1.0 - SLOPE) * (2.0 * terms).sqrt() }
}

fn moves(offset: Offset) -> f32 {
    ((offset.hops() + Offset::REACH - 1) / Offset::REACH).into()
}

fn factored(value: &Polynomial, work: &mut u64) -> f32 {
    /// For each term of a value that has a factor.
    const DIVISION_WORK: u64 = 100;
    let whole = chain(terms(total_mass(value)));
    if value.terms().len() == 1 {
        return whole - 1.0;
    }
    let factor = value.binomial_factors().min_by_key(|(_, _, quotient)| quotient.terms().len());
    factor.map_or(whole, |(sign, _, quotient)| {
        *work += DIVISION_WORK * value.terms().len() as u64;
        whole.min(factored(&quotient, work) + if sign < 0 { DIFFERENCE_FACTOR } else { SUM_FACTOR })
    })
}

/// The macros that make `goal` from another of its shape.
fn conversion(goal: &Goal, from: &Goal) -> f32 {
    let scaling = if goal.twos <= from.twos { from.twos - goal.twos } else { 2 * (goal.twos - from.twos) };
    let is_negated = (goal.first().weight < 0) != (from.first().weight < 0);
    (scaling as f32 + moves(goal.low - from.low) + f32::from(is_negated)).max(1.0)
}

/// What it adds to a sum of `macros` to cross the goal, as it must however few terms it has.
fn travel(goal: &Goal, macros: f32) -> f32 {
    /// For each leg, and for each that no macro of the sum can make.
    const LEG: f32 = 0.06;
    const BARE_LEG: f32 = 0.7;
    let legs = f32::from((goal.high - goal.low).hops()) / f32::from(Offset::REACH) + 1.0;
    LEG * legs + BARE_LEG * (legs - macros).max(0.0)
}

/// What a sum costs beyond its terms.
fn awkwardness(goal: &Goal, is_loose: bool) -> f32 {
    /// For each power of two after the first, which needs a register of its own.
    const SCALES: f32 = 0.13;
    /// A term is subtracted where it lies, and a sum cannot start with one.
    const MIXED_SIGNS: f32 = 0.4;
    const ALL_NEGATIVE: f32 = 1.8;
    const LOOSE: f32 = -0.1;
    /// For each hop from the pixel itself to the goal's box, and for each beyond reach to its nearest term.
    const DISTANCE: f32 = 0.1;
    let signs = match (goal.swing.up > 0, goal.swing.down > 0) {
        (false, _) => ALL_NEGATIVE,
        (true, true) => MIXED_SIGNS,
        (true, false) => 0.0,
    };
    let gap = |low: i16, high: i16| low.max(-high).max(0);
    let distance = gap(goal.low.x, goal.high.x)
        + gap(goal.low.y, goal.high.y)
        + (goal.nearest.hops() - Offset::REACH).max(0);
    SCALES * (goal.top - goal.twos) as f32
        + signs
        + LOOSE * f32::from(is_loose)
        + DISTANCE * f32::from(distance)
}

/// A goal of a set, and whether it is loose.
pub type Member<'a> = (&'a Rated, bool);

/// `likeness` takes two positions in `goals`.
pub fn estimate(
    problem: &Problem,
    goals: &[Member],
    debt: usize,
    mut likeness: impl FnMut(usize, usize) -> Likeness,
) -> f32 {
    /// For each power of two above the input's own.
    const DOUBLING: f32 = 1.5;
    // Each goal may draw on those before it, which are cheaper.
    let mut order: SmallVec<[usize; 8]> = (0..goals.len()).collect();
    order.sort_by_key(|&index| {
        let goal = goals[index].0;
        ((goal.alone * 64.0) as i32, !goal.twos, goal.hash)
    });
    let (mut total, mut finest) = (0.0, problem.input.twos);
    let mut cheapest = None::<f32>;
    for (rank, &index) in order.iter().enumerate() {
        let (goal, is_loose) = goals[index];
        let (mut cost, mut as_twin, mut savings) = (goal.alone, f32::MAX, [goal.repeats, 0.0]);
        for &other_index in &order[..rank] {
            let other = goals[other_index].0;
            if other.hash == goal.hash {
                (cost, as_twin) = (cost.max(1.0), 1.0);
            } else if goal.is_monomial() || other.is_monomial() {
                continue;
            } else if other.shape == goal.shape {
                as_twin = as_twin.min(conversion(goal, other));
            } else {
                let found = likeness(index, other_index);
                let [once, again] =
                    found.cancelled.map(|cancelled| terms(cancelled - other.mass) - REUSE_PRICE);
                for saving in [once.max(COMMON_PART * (terms(found.shared) - PART_PRICE)), again] {
                    savings = [savings[0].max(saving), savings[1].max(savings[0].min(saving))];
                }
            }
        }
        if !goal.is_monomial() {
            let saved = TRUST[0] * savings[0] + TRUST[1] * savings[1];
            if saved > 0.0 {
                cost = cost.min(chain((terms(goal.mass) - saved).max(1.0)));
            }
            cost += awkwardness(goal, is_loose) + travel(goal, cost);
        }
        cost += DOUBLING * goal.top.saturating_sub(problem.input.twos) as f32;
        // One chain of halvings serves all goals, but a twin's are in its conversion.
        if cost < as_twin {
            finest = finest.min(goal.twos);
        }
        let cost = cost.min(as_twin);
        total += cost;
        if !goal.is_atom() && cheapest.is_none_or(|cheapest| cost < cheapest) {
            cheapest = Some(cost);
        }
    }
    let crowding = CROWDING.get(problem.registers - goals.len()).unwrap_or(&0.0);
    let interest = INTEREST[debt] * cheapest.unwrap_or(DOUBLING);
    total + HALVING * (problem.input.twos - finest) as f32 + crowding + interest
}
