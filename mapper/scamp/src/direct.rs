//! A plan that needs no search: halve the input down to the finest weight, then add up each filter digit by digit.

use crate::filters::Weights;
use crate::offset::Offset;
use crate::plan::Operation::{Add, Halve, Move, Negate, Subtract, Zero};
use crate::plan::{INPUT, Plan, Value};
use crate::polynomial::Polynomial;

/// The pixel at `at`, to be added or subtracted.
#[derive(Clone, Copy)]
struct Digit {
    at: Offset,
    is_positive: bool,
}

/// Gives `None` if no register is left for the input, or if the plan has more than `longest` macros.
pub fn plan(weights: &Weights, registers: usize, longest: usize) -> Option<Plan> {
    let mut plan = Plan { outputs: vec![INPUT; weights.outputs.len()], ..Plan::default() };
    let is_read = weights.outputs.iter().any(|filter| !filter.terms().is_empty());
    let halvings = if is_read { weights.halvings } else { 0 };
    let unit = (0..halvings).fold(INPUT, |value, _| plan.push(Halve, &[value], Offset::ZERO));
    // The last filter may find no register to double in, so it is the one with the smallest weights.
    let size = |filter: &Polynomial| {
        filter.terms().iter().map(|term| term.weight.unsigned_abs() as usize).sum::<usize>()
    };
    let mut filters: Vec<_> = weights.outputs.iter().enumerate().collect();
    filters.sort_by_key(|(_, filter)| std::cmp::Reverse(size(filter)));
    for (done, (index, filter)) in filters.into_iter().enumerate() {
        let planes = match registers.saturating_sub(done) {
            _ if filter.terms().is_empty() => Vec::new(),
            3.. => signed_digits(filter),
            2 if size(filter) <= longest => vec![tally(filter)],
            _ => return None,
        };
        plan.outputs[index] = sum(&mut plan, unit, planes);
    }
    (plan.instructions.len() <= longest).then_some(plan)
}

/// The digits of the weights' non-adjacent forms, for each power of two from the highest down.
fn signed_digits(filter: &Polynomial) -> Vec<Vec<Digit>> {
    let plane = |bit: u32| {
        let digits = filter.terms().iter().filter_map(|term| {
            let size = u64::from(term.weight.unsigned_abs());
            let [up, down] = [3 * size, size].map(|number| number >> (bit + 1) & 1 == 1);
            (up != down).then_some(Digit { at: term.at, is_positive: up == (term.weight > 0) })
        });
        digits.collect()
    };
    (0..u32::BITS).rev().map(plane).collect()
}

/// Each weight as that many ones.
fn tally(filter: &Polynomial) -> Vec<Digit> {
    let ones = filter.terms().iter().flat_map(|term| {
        std::iter::repeat_n(
            Digit { at: term.at, is_positive: term.weight > 0 },
            term.weight.unsigned_abs() as usize,
        )
    });
    ones.collect()
}

/// Horner's rule over the planes. The sum travels to each digit in turn, so that `unit` stays where it is.
fn sum(plan: &mut Plan, unit: Value, planes: Vec<Vec<Digit>>) -> Value {
    let (mut total, mut here) = (None, Offset::ZERO);
    for (index, mut plane) in planes.into_iter().enumerate() {
        if let Some(half) = total {
            let copy = plan.push(Move, &[half], Offset::ZERO);
            total = Some(plan.push(Add, &[half, copy], Offset::ZERO));
        }
        // As an ox ploughs, and back again in the next plane.
        plane.sort_by_key(|Digit { at, .. }| (at.y, if at.y % 2 == 0 { at.x } else { -at.x }));
        if index % 2 == 1 {
            plane.reverse();
        }
        for Digit { at, is_positive } in plane {
            total = Some(match (total, is_positive) {
                (None, true) => plan.push(Move, &[unit], Offset::ZERO),
                (None, false) => plan.push(Negate, &[unit], Offset::ZERO),
                (Some(total), true) => {
                    let total = travel(plan, total, here - at);
                    plan.push(Add, &[total, unit], Offset::ZERO)
                }
                (Some(total), false) => {
                    let last_leg = (here - at).first_leg();
                    let total = travel(plan, total, here - at - last_leg);
                    plan.push(Subtract, &[total, unit], last_leg)
                }
            });
            here = at;
        }
    }
    match total {
        Some(total) => travel(plan, total, here),
        None => plan.push(Zero, &[], Offset::ZERO),
    }
}

/// Shifts the plan's newest value, in the macro that made it as far as that can.
fn travel(plan: &mut Plan, mut value: Value, mut distance: Offset) -> Value {
    let newest = &mut plan.instructions[value - 1];
    if matches!(newest.operation, Add | Move) {
        newest.shift = distance.first_leg();
        distance = distance - newest.shift;
    }
    while distance != Offset::ZERO {
        value = plan.push(Move, &[value], distance.first_leg());
        distance = distance - distance.first_leg();
    }
    value
}
