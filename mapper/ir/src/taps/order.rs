//! M's order of addition in an f32 template.

use super::{extent, rows};
use crate::{Axis, Tap};

/// A run of up to this many equal terms is added like any other terms, and so is a template of up to this side.
const SHORT: usize = 5;

#[derive(Debug)]
pub enum SumOrder {
    Product(Tap),
    /// Added from left to right. There are at least two, and the first is a product.
    Terms(Vec<SumOrder>),
}

pub fn sum_order(taps: &[Tap]) -> SumOrder {
    let product = |tap: &Tap| SumOrder::Product(*tap);
    let is_short = |axis| extent(taps, axis).max - extent(taps, axis).min < SHORT as i64;
    if Axis::BOTH.into_iter().all(is_short) {
        return SumOrder::of(taps.iter().map(product));
    }
    let row_sum = |row: &&[Tap]| {
        let terms = terms(row, |a, b| *b == Tap { dx: a.dx + 1, ..*a });
        SumOrder::of(terms.map(|run| by_halves(run, &product)))
    };
    SumOrder::of(row_terms(taps).iter().map(|rows| by_halves(rows, &row_sum)))
}

/// Whether the taps are one row or one column that is added by halves.
pub fn is_one_run(taps: &[Tap]) -> bool {
    let follows = |axis: Axis| {
        taps.is_sorted_by(|a, b| {
            a.weight == b.weight
                && a.offset(axis) + 1 == b.offset(axis)
                && a.offset(axis.other()) == b.offset(axis.other())
        })
    };
    taps.len() > SHORT && Axis::BOTH.into_iter().any(follows)
}

/// The rows in the groups that are added from top to bottom: a long run of equal rows, or one row.
pub(crate) fn row_terms(taps: &[Tap]) -> Vec<Vec<&[Tap]>> {
    let rows: Vec<_> = rows(taps).collect();
    let repeats =
        |a: &&[Tap], b: &&[Tap]| a.iter().map(|&tap| Tap { dy: tap.dy + 1, ..tap }).eq(b.iter().copied());
    terms(&rows, repeats).map(<[_]>::to_vec).collect()
}

fn terms<T>(line: &[T], repeats: impl FnMut(&T, &T) -> bool) -> impl Iterator<Item = &[T]> {
    line.chunk_by(repeats).flat_map(|run| run.chunks(if run.len() > SHORT { run.len() } else { 1 }))
}

/// The first part is a power of two long, so neighbouring pixels and runs of other lengths share their partial sums.
fn by_halves<T>(run: &[T], term: &impl Fn(&T) -> SumOrder) -> SumOrder {
    match run {
        [only] => term(only),
        _ => {
            let (first, rest) = run.split_at(run.len().next_power_of_two() / 2);
            SumOrder::of([by_halves(first, term), by_halves(rest, term)].into_iter())
        }
    }
}

impl SumOrder {
    fn of(terms: impl Iterator<Item = Self>) -> Self {
        let add = |sum, term| match sum {
            Self::Product(_) => Self::Terms(vec![sum, term]),
            Self::Terms(mut terms) => {
                terms.push(term);
                Self::Terms(terms)
            }
        };
        terms.reduce(add).expect("a sum has a term")
    }

    /// Whether it adds one product after another, in reading order.
    pub fn is_sequential(&self) -> bool {
        match self {
            Self::Product(_) => true,
            Self::Terms(terms) => terms.iter().all(|term| matches!(term, Self::Product(_))),
        }
    }

    /// The sum, in a caller's own arithmetic. Both functions may change `context`.
    pub fn fold<C, T>(
        &self,
        context: &mut C,
        product: &impl Fn(&mut C, &Tap) -> T,
        add: &impl Fn(&mut C, T, T) -> T,
    ) -> T {
        match self {
            Self::Product(tap) => product(context, tap),
            Self::Terms(terms) => {
                let first = terms[0].fold(context, product, add);
                terms[1..].iter().fold(first, |sum, term| {
                    let term = term.fold(context, product, add);
                    add(context, sum, term)
                })
            }
        }
    }
}
