//! The steps that give a run of cells for each cell of one line of a block.
//!
//! Every PE takes the same steps, so a stretch that lies in another block is that block's own result, a hop away.
//!
//! | Method | Idea | Operations for a run of 15 in a block of 8 |
//! |---|---|---|
//! | Tree | A run is its two ends and a run of aligned pairs, which the next cell shares; and so on up | 21 |
//! | Running sum | One run is made of whole and part blocks, and each other follows from its neighbour | 22 |
//! | Halves | The order that M fixes for f32, in the module `halves` | |

use std::fmt;

use plan::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each operand is the position of an earlier step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The cell at this position, in or out of the block.
    Cell(i32),
    /// The next higher or lower block's result of a step, which covers so many cells.
    Hop {
        step: usize,
        higher: bool,
        cells: i32,
    },
    /// The same, but a PE with no such neighbour takes the result of the step `edge`.
    HopOr {
        step: usize,
        higher: bool,
        edge: usize,
    },
    Join(usize, usize),
    Subtract(usize, usize),
    /// The result for this cell of the block.
    Finish(i32, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Tree,
    RunningSum,
    Halves,
}

/// What a recipe must give, and what it may use.
#[derive(Clone, Copy)]
pub struct Demand {
    /// The cells in a line of a block.
    pub length: i32,
    pub span: Span,
    pub can_subtract: bool,
    /// Whether the image may end inside a block. No run of a cell outside it may then start a running sum.
    pub is_ragged: bool,
    /// Whether partial results may come from other blocks. If not, only cells do.
    pub shares: bool,
    /// Whether a partial result from outside the image takes an operation.
    pub pays_at_edge: bool,
}

pub struct Recipe {
    pub method: Method,
    pub steps: Vec<Step>,
    pub(super) demand: Demand,
    /// The step that gives each stretch `start..end`.
    pub(super) known: FxHashMap<(i32, i32), usize>,
}

impl Recipe {
    /// The one with the fewest operations. All take about one hop for each cell of the run.
    pub fn best(demand: Demand) -> Self {
        let seeds = (0..if demand.is_ragged { 1 } else { demand.length })
            .filter(|_| demand.can_subtract && demand.span.growth() > 1);
        let running = seeds.map(|seed| Self::running_sum(demand, seed));
        std::iter::once(Self::tree(demand))
            .chain(running)
            .min_by_key(Self::operations)
            .expect("there is a tree")
    }

    pub fn operations(&self) -> usize {
        let edge = |step: &Step| match *step {
            Step::Hop { higher, cells, .. } if self.demand.pays_at_edge => Some((higher, cells)),
            _ => None,
        };
        let joins = self.steps.iter().filter(|step| matches!(step, Step::Join(..) | Step::Subtract(..)));
        joins.count() + self.steps.iter().filter_map(edge).collect::<FxHashSet<_>>().len()
    }

    pub(super) fn new(method: Method, demand: Demand) -> Self {
        Self { method, steps: Vec::new(), demand, known: FxHashMap::default() }
    }

    fn tree(demand: Demand) -> Self {
        let mut recipe = Self::new(Method::Tree, demand);
        for cell in 0..demand.length {
            let run = recipe.stretch(cell + demand.span.low, cell + demand.span.high + 1);
            recipe.push(Step::Finish(cell, run));
        }
        recipe
    }

    fn running_sum(demand: Demand, seed: i32) -> Self {
        let (mut recipe, Demand { length, span: Span { low, high }, .. }) =
            (Self::new(Method::RunningSum, demand), demand);
        let (start, end) = (seed + low, seed + high + 1);
        let blocks = start.div_euclid(length)..=(end - 1).div_euclid(length);
        let mut parts = Vec::from_iter(blocks.map(|it| (start.max(it * length), end.min((it + 1) * length))));
        // A longer part may then follow from a shorter one.
        parts.sort_by_key(|(start, end)| end - start);
        let parts = Vec::from_iter(parts.into_iter().map(|(start, end)| recipe.stretch(start, end)));
        let first = parts.into_iter().reduce(|a, b| recipe.push(Step::Join(a, b))).expect("a run has a cell");
        recipe.push(Step::Finish(seed, first));
        let upwards = (seed + 1..length).map(|cell| (cell, cell + high, cell + low - 1));
        let downwards = (0..seed).rev().map(|cell| (cell, cell + low, cell + high + 1));
        for way in [upwards.collect::<Vec<_>>(), downwards.collect()] {
            way.into_iter().fold(first, |previous, (cell, enters, leaves)| {
                let [enters, leaves] = [enters, leaves].map(|it| recipe.stretch(it, it + 1));
                let change = recipe.push(Step::Subtract(enters, leaves));
                let run = recipe.push(Step::Join(previous, change));
                recipe.push(Step::Finish(cell, run));
                run
            });
        }
        recipe
    }

    fn stretch(&mut self, start: i32, end: i32) -> usize {
        if let Some(&step) = self.known.get(&(start, end)) {
            return step;
        }
        let Demand { length, shares, .. } = self.demand;
        let block = start.div_euclid(length);
        let step = if end - start == 1 {
            Step::Cell(start)
        } else if shares && block != 0 && block == (end - 1).div_euclid(length) {
            let back = length * block.signum();
            Step::Hop { step: self.stretch(start - back, end - back), higher: block > 0, cells: end - start }
        } else {
            let cut = self.cut(start, end);
            // The longer part comes first, so that the other is not live meanwhile.
            let [first, second] =
                if cut - start < end - cut { [(cut, end), (start, cut)] } else { [(start, cut), (cut, end)] };
            Step::Join(self.stretch(first.0, first.1), self.stretch(second.0, second.1))
        };
        let step = self.push(step);
        self.known.insert((start, end), step);
        step
    }

    /// Where to split a stretch: next to an end if the rest is known, and else so as to take off the smaller of the
    /// tree's nodes at its ends.
    fn cut(&self, start: i32, end: i32) -> i32 {
        let length = self.demand.length;
        let node = |position: i32| match position.rem_euclid(length) {
            0 => i32::MAX,
            within => 1 << within.trailing_zeros(),
        };
        let left = node(start).min(length - start.rem_euclid(length));
        let right = node(end).min(length);
        let cut = match node(start).cmp(&node(end)) {
            _ if self.known.contains_key(&(start + 1, end)) => start + 1,
            _ if self.known.contains_key(&(start, end - 1)) => end - 1,
            std::cmp::Ordering::Greater => end - right,
            _ => start + left,
        };
        if start < cut && cut < end { cut } else { start + (1 << (end - start - 1).ilog2()) }
    }

    pub(super) fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tree => "a tree of shared pairs",
            Self::RunningSum => "a running sum",
            Self::Halves => "doubling",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(length: i32, low: i32, high: i32) -> Demand {
        Demand {
            length,
            span: Span { low, high },
            can_subtract: false,
            is_ragged: false,
            shares: true,
            pays_at_edge: false,
        }
    }

    /// What a step gives in a block, if the cell at `p` holds `p³`.
    fn value(recipe: &Recipe, step: usize, block: i32) -> i64 {
        match recipe.steps[step] {
            Step::Cell(position) => i64::from(block * recipe.demand.length + position).pow(3),
            Step::Hop { step, higher, .. } | Step::HopOr { step, higher, .. } => {
                value(recipe, step, if higher { block + 1 } else { block - 1 })
            }
            Step::Join(a, b) => value(recipe, a, block) + value(recipe, b, block),
            Step::Subtract(a, b) => value(recipe, a, block) - value(recipe, b, block),
            Step::Finish(_, step) => value(recipe, step, block),
        }
    }

    #[test]
    fn every_recipe_gives_each_run_once() {
        for (length, low, high) in
            (1..=13).flat_map(|length| (-17..9).map(move |low| (length, low, low + length * 7 % 23)))
        {
            for shares in [false, true] {
                let demand = Demand { shares, ..demand(length, low, high) };
                for recipe in [Recipe::tree(demand), Recipe::running_sum(demand, length / 3)] {
                    let finished = recipe.steps.iter().filter_map(|step| match *step {
                        Step::Finish(cell, step) => Some((cell, value(&recipe, step, 0))),
                        _ => None,
                    });
                    let mut finished: Vec<_> = finished.collect();
                    finished.sort_unstable();
                    let sum = |cell: i32| (cell + low..=cell + high).map(|it| i64::from(it).pow(3)).sum();
                    assert_eq!(finished, Vec::from_iter((0..length).map(|cell| (cell, sum(cell)))));
                }
            }
        }
    }

    #[test]
    fn a_run_takes_a_few_operations_a_cell_and_one_a_block() {
        assert_eq!(Recipe::best(demand(8, -7, 7)).operations(), 21);
        for (length, run) in (2..=64).flat_map(|length| (5..=127).map(move |run| (length, run))) {
            let operations = Recipe::best(demand(length, -run / 2, (run - 1) / 2)).operations() as i32;
            assert!(operations <= 5 * length + 3 * run / length + 8, "{run} in {length}: {operations}");
        }
    }
}
