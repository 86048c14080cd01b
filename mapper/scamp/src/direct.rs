//! A plan that needs no search: halve the input down to the finest weight, then add up each filter digit by digit.

use rustc_hash::FxHashMap;

use crate::filters::Weights;
use crate::offset::Offset;
use crate::plan::Operation::{Add, Halve, Move, Negate, Subtract, Zero};
use crate::plan::{INPUT, Plan, Value};
use crate::polynomial::Polynomial;
use crate::range::{Range, Swing};

/// The pixel at `at`, to be added or subtracted.
#[derive(Clone, Copy)]
struct Digit {
    at: Offset,
    is_positive: bool,
}

/// Gives `None` if no register is left for the input, or if the plan has more than `longest` macros.
/// `range` holds the outputs.
pub fn plan(weights: &Weights, registers: usize, range: Range, longest: usize) -> Option<Plan> {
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
        let digits = match registers.saturating_sub(done) {
            _ if filter.terms().is_empty() => Vec::new(),
            3.. => Some(planes(filter, signed_digit))
                .filter(|planes| stays_in(range, planes))
                .unwrap_or_else(|| planes(filter, binary_digit)),
            2 if size(filter) <= longest => vec![ploughed(tally(filter), false)],
            _ => return None,
        };
        plan.outputs[index] = sum(&mut plan, unit, digits);
    }
    (plan.instructions.len() <= longest).then_some(plan)
}

/// A digit of the non-adjacent form. That has the fewest digits, but it overshoots: 3 is 4 - 1.
fn signed_digit(size: i64, bit: u32) -> i64 {
    ((3 * size) >> (bit + 1) & 1) - (size >> (bit + 1) & 1)
}

/// With plain binary digits, no weight of a partial sum is larger than it will be at the end.
fn binary_digit(size: i64, bit: u32) -> i64 {
    size >> bit & 1
}

/// The digits of the weights, for each power of two from the highest down.
fn planes(filter: &Polynomial, digit: fn(i64, u32) -> i64) -> Vec<Vec<Digit>> {
    let plane = |bit: u32| {
        let digits = filter.terms().iter().filter_map(|term| {
            let digit = digit(i64::from(term.weight).abs(), bit) * i64::from(term.weight.signum());
            (digit != 0).then_some(Digit { at: term.at, is_positive: digit > 0 })
        });
        ploughed(digits.collect(), bit.is_multiple_of(2))
    };
    (0..u32::BITS).rev().map(plane).collect()
}

/// Orders a plane as an ox ploughs. Every other plane goes back again.
fn ploughed(mut plane: Vec<Digit>, goes_back: bool) -> Vec<Digit> {
    plane.sort_by_key(|Digit { at, .. }| (at.y, if at.y % 2 == 0 { at.x } else { -at.x }));
    if goes_back {
        plane.reverse();
    }
    plane
}

/// Whether `range` holds every partial result of [`sum`].
fn stays_in(range: Range, planes: &[Vec<Digit>]) -> bool {
    let (mut weights, mut swing) = (FxHashMap::<Offset, i64>::default(), Swing::default());
    planes.iter().all(|plane| {
        weights.values_mut().for_each(|weight| *weight *= 2);
        swing = Swing { up: 2 * swing.up, down: 2 * swing.down };
        range.holds(swing)
            && plane.iter().all(|&Digit { at, is_positive }| {
                let weight = weights.entry(at).or_default();
                let old = std::mem::replace(weight, *weight + if is_positive { 1 } else { -1 });
                swing = swing.replacing(old, *weight);
                range.holds(swing)
            })
    })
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
    for plane in planes {
        if let Some(half) = total {
            let copy = plan.push(Move, &[half], Offset::ZERO);
            total = Some(plan.push(Add, &[half, copy], Offset::ZERO));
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
