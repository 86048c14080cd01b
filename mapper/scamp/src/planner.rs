//! Chooses the shortest of the plans that the direct method and the search give.

use crate::allocate::{Macro, allocate};
use crate::filters::Weights;
use crate::offset::Offset;
use crate::plan::{Operation, Plan};
use crate::polynomial::{Polynomial, Term};
use crate::range::{Range, Swing};
use crate::search::{Budget, Found, Problem};
use crate::{Chip, Error, direct};

/// The longest kernel. The chip's library drops any further steps without a word.
const MOST_BUS_STEPS: usize = 1024;
/// Their names are letters.
const MOST_REGISTERS: usize = 26;
/// A filter with more terms than this is also tried as a row and then a column.
const LARGE: usize = 9;

/// Filters to plan, and the values that their kernel may pass through.
struct Pass {
    weights: Weights,
    range: Range,
}

/// The macros, and a sentence on how they were found.
pub fn shortest(
    weights: &Weights,
    Chip { registers, saturates }: Chip,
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
    let range = if saturates { Range::needed_by(weights) } else { Range::UNLIMITED };
    let whole = Pass { weights: weights.clone(), range };
    let in_two_passes = separated(&whole).and_then(|[rows, columns]| {
        let (mut macros, _) =
            budget.with_share(8, |share| rows.shortest(registers, MOST_BUS_STEPS, usize::MAX, share))?;
        let steps = MOST_BUS_STEPS - bus_steps(&macros);
        macros.extend(budget.with_share(7, |share| columns.shortest(registers, steps, usize::MAX, share))?.0);
        Some((macros, "planned as a row and then a column".into()))
    });
    let longest = in_two_passes.as_ref().map_or(usize::MAX, |(macros, _)| macros.len());
    let in_one_pass = whole.shortest(registers, MOST_BUS_STEPS, longest, &mut budget);
    in_one_pass.or(in_two_passes).ok_or_else(|| match registers - outputs {
        0 | 1 => too_many(", which leaves too few to compute them in", outputs + 2),
        _ => Error::TooBig(format!(
            "the kernel would take more than {MOST_BUS_STEPS} bus steps, and the chip's library drops the rest; \
             map smaller or fewer filters at once, or shorten the weights with `--approximate BITS`"
        )),
    })
}

impl Pass {
    /// The best kernel found with at most so many bus `steps`, and `longest` macros.
    fn shortest(
        &self,
        registers: usize,
        steps: usize,
        longest: usize,
        budget: &mut Budget,
    ) -> Option<(Vec<Macro>, String)> {
        let Pass { ref weights, range } = *self;
        let longest = longest.min(steps / Operation::Move.bus_steps());
        let fitted = |plan: Plan| allocate(&plan, registers).filter(|macros| bus_steps(macros) <= steps);
        let direct = direct::plan(weights, registers, range, longest).and_then(fitted);
        let mut best = direct.map(|macros| (macros, "planned digit by digit".to_string()));
        let Some(problem) = Problem::new(weights, registers, range) else { return best };
        let longest = best.as_ref().map_or(longest, |(macros, _)| macros.len());
        problem.solve(longest, budget, |Found { plan, width }| {
            let macros = fitted(with_zeros(plan, weights))?;
            if best.as_ref().is_none_or(|(shortest, _)| cost(&macros) < cost(shortest)) {
                best = Some((macros, format!("found by a beam search of width {width}")));
            }
            best.as_ref().map(|(macros, _)| macros.len())
        });
        best
    }
}

fn bus_steps(macros: &[Macro]) -> usize {
    macros.iter().map(|call| call.operation.bus_steps()).sum()
}

/// Of two kernels of one length, the one with fewer bus steps is faster, and the one with fewer hops is cleaner.
fn cost(macros: &[Macro]) -> (usize, usize, i32) {
    (macros.len(), bus_steps(macros), macros.iter().map(|call| i32::from(call.shift.hops())).sum())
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
fn separated(&Pass { ref weights, range }: &Pass) -> Option<[Pass; 2]> {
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
    // Halvings make a pass's powers of two for free, so each pass gets those that it can use. The first takes more
    // if its result would be out of range.
    let useful = weights.halvings.min(row.terms().iter().map(|term| term.weight.abs().ilog2()).max()?);
    let row_range = |halvings: u32| range.coarser(weights.halvings - halvings);
    let halvings =
        (useful..=weights.halvings).find(|&halvings| row_range(halvings).holds(Swing::of(&row)))?;
    let is_proper = row.terms().len() > 1 && column.terms().len() > 1;
    let pass = |filter, halvings, range| Pass { weights: Weights { outputs: vec![filter], halvings }, range };
    let second = pass(column, weights.halvings - halvings, range.after(&row));
    (is_product && is_proper).then(|| [pass(row, halvings, row_range(halvings)), second])
}
