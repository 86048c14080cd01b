//! Chooses the shortest of the plans that the direct method and the search give.

use crate::allocate::{Macro, allocate};
use crate::filters::Weights;
use crate::offset::Offset;
use crate::plan::{Operation, Plan};
use crate::polynomial::{Polynomial, Term};
use crate::search::{Budget, Found, Problem};
use crate::{Error, direct};

/// The longest kernel. It bounds the work of the check, and is far beyond what the chip's noise allows.
const MOST_MACROS: usize = 16_384;
/// Their names are letters.
const MOST_REGISTERS: usize = 26;
/// A filter with more terms than this is also tried as a row and then a column.
const LARGE: usize = 9;

/// The macros, and a sentence on how they were found.
pub fn shortest(
    weights: &Weights,
    registers: usize,
    mut budget: Budget,
) -> Result<(Vec<Macro>, String), Error> {
    let outputs = weights.outputs.len();
    let too_many = |cause: &str, needed: usize| {
        let larger = format!(", or model a larger chip with `--set registers={needed}`");
        let larger = if needed <= MOST_REGISTERS { &larger } else { "" };
        Error::TooBig(format!(
            "the program has {outputs} outputs but the machine has {registers} registers{cause}; \
             map fewer outputs at once{larger}"
        ))
    };
    if outputs > registers {
        return Err(too_many("", outputs + 2));
    }
    let in_two_passes = separated(weights).and_then(|[rows, columns]| {
        let (mut macros, _) =
            budget.with_share(8, |share| in_one_pass(&rows, registers, MOST_MACROS, share))?;
        let longest = MOST_MACROS - macros.len();
        macros.extend(budget.with_share(7, |share| in_one_pass(&columns, registers, longest, share))?.0);
        Some((macros, "planned as a row and then a column".into()))
    });
    let longest = in_two_passes.as_ref().map_or(MOST_MACROS, |(macros, _)| macros.len());
    in_one_pass(weights, registers, longest, &mut budget).or(in_two_passes).ok_or_else(|| match registers - outputs {
        0 | 1 => too_many(", which leaves too few to compute them in", outputs + 2),
        _ => Error::TooBig(format!(
            "the kernel would have more than {MOST_MACROS} instructions; `--approximate BITS` shortens the weights"
        )),
    })
}

fn in_one_pass(
    weights: &Weights,
    registers: usize,
    longest: usize,
    budget: &mut Budget,
) -> Option<(Vec<Macro>, String)> {
    let direct = direct::plan(weights, registers, longest).and_then(|plan| allocate(&plan, registers));
    let mut best = direct.map(|macros| (macros, "planned digit by digit".to_string()));
    let Some(problem) = Problem::new(weights, registers) else { return best };
    let longest = best.as_ref().map_or(longest, |(macros, _)| macros.len());
    problem.solve(longest, budget, |Found { plan, width }| {
        let macros = allocate(&with_zeros(plan, weights), registers)?;
        if best.as_ref().is_none_or(|(shortest, _)| cost(&macros) < cost(shortest)) {
            best = Some((macros, format!("found by a beam search of width {width}")));
        }
        best.as_ref().map(|(macros, _)| macros.len())
    });
    best
}

/// Of two kernels of one length, the one with fewer halvings is faster, and the one with fewer hops is cleaner.
fn cost(macros: &[Macro]) -> (usize, usize, i32) {
    let halvings = macros.iter().filter(|call| call.operation == Operation::Halve).count();
    (macros.len(), halvings, macros.iter().map(|call| i32::from(call.shift.hops())).sum())
}

/// Adds the outputs that are zero, which the search leaves out.
fn with_zeros(mut plan: Plan, weights: &Weights) -> Plan {
    for (index, _) in weights.outputs.iter().enumerate().filter(|(_, output)| output.terms().is_empty()) {
        let zero = plan.push(Operation::Zero, &[], Offset::ZERO);
        plan.outputs.insert(index, zero);
    }
    plan
}

/// The row and the column whose product is the one large filter.
fn separated(weights: &Weights) -> Option<[Weights; 2]> {
    let [filter] = &weights.outputs[..] else { return None };
    let first = filter.terms().first().filter(|_| filter.terms().len() > LARGE)?;
    let row = || filter.terms().iter().filter(|term| term.at.y == first.at.y);
    let common = row().fold(0, |common, term| num_integer::gcd(common, term.weight)) * first.weight.signum();
    let row: Polynomial =
        row().map(|term| Term { at: Offset { y: 0, ..term.at }, weight: term.weight / common }).collect();
    let column = filter.terms().iter().filter(|term| term.at.x == first.at.x);
    let column: Polynomial = column
        .map(|term| Term { at: Offset { x: 0, ..term.at }, weight: term.weight / (first.weight / common) })
        .collect();
    let product = column.terms().iter().flat_map(|down| {
        row.terms()
            .iter()
            .map(|across| (down.at + across.at, i64::from(down.weight) * i64::from(across.weight)))
    });
    let is_product = product.eq(filter.terms().iter().map(|term| (term.at, term.weight.into())));
    // Halvings make a pass's powers of two for free, so each pass gets those that it can use.
    let halvings = weights.halvings.min(row.terms().iter().map(|term| term.weight.abs().ilog2()).max()?);
    let is_proper = row.terms().len() > 1 && column.terms().len() > 1;
    let passes = [(row, halvings), (column, weights.halvings - halvings)];
    (is_product && is_proper)
        .then(|| passes.map(|(filter, halvings)| Weights { outputs: vec![filter], halvings }))
}
