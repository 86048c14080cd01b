//! Plans integer weighted sums, by factoring the template into cheaper stages.
//!
//! Every form multiplies out to the template, so it is exact in wrapping arithmetic.
//!
//! ```text
//! [1 2 1; 2 4 2; 1 2 1]    =>    [1 1] twice along the rows, then [1 1] twice down the columns
//! ```

use std::collections::BTreeMap;
use std::fmt;

use ir::{Axis, Combine, Tap};
use plan::{Point, Reach};

use super::polynomial::Polynomial;
use crate::CostModel;
use crate::graph::{KernelBuilder, Node, Pick, Shifted, Window};

/// The highest rank for which a template is decomposed by elimination.
const HIGHEST_RANK: usize = 3;
/// A penalty for each further stage, in operations a cell, for its registers and edge cells. It is an estimate.
const STAGE_COST: f64 = 0.125;
/// The operations a cell that a run in a stage of its own is worth, with its loads and stores. It is an estimate.
const STAGED_COST: f64 = 6.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Decomposition {
    Direct(Polynomial),
    /// The sum of `length` cells from the current one on.
    Run(Window),
    /// The same, in a stage of its own.
    Staged(Window),
    /// The second, applied to the result of the first.
    Chain(Box<Decomposition>, Box<Decomposition>),
    Parts(Vec<Decomposition>),
}

pub fn apply(builder: &mut KernelBuilder, taps: &[Tap], padded: Node, planned: bool) -> (Shifted, String) {
    let (decomposer, template) = (Decomposer::new(builder, padded), Polynomial::of(taps));
    let plan = if planned { decomposer.plan(&template) } else { Decomposition::Direct(template) };
    let cost = decomposer.cost(&plan, decomposer.extent) / decomposer.extent.area() as f64;
    (plan.build(builder, padded.into()), format!("{plan}; about {cost:.1} operations a pixel"))
}

pub(super) struct Decomposer {
    costs: CostModel,
    pub extent: Point,
    pub first: Axis,
    keeps_to_axis: bool,
    shortest_run: Option<i32>,
}

impl Decomposer {
    pub fn new(builder: &KernelBuilder, padded: Node) -> Self {
        Self {
            costs: builder.costs,
            extent: super::costed_extent(builder, padded),
            first: builder.style.first_axis,
            keeps_to_axis: builder.style.keeps_to_axis,
            shortest_run: builder.shortest_run(Combine::Sum, padded),
        }
    }

    pub fn plan(&self, template: &Polynomial) -> Decomposition {
        let mut candidates = vec![self.factored(template)];
        for axis in [self.first, self.first.other()] {
            candidates.extend(self.by_equal_lines(template, axis));
            candidates.extend(self.by_elimination(template, axis));
        }
        candidates.extend(self.box_and_rest(template));
        self.cheapest(candidates)
    }

    /// Whether neighbouring cells along an axis are lanes of one vector, and so cannot share values.
    fn recomputes(&self, axis: Axis) -> bool {
        axis == Axis::X && self.costs.vector_bytes.is_some()
    }

    fn cheapest(&self, candidates: Vec<Decomposition>) -> Decomposition {
        let costed = candidates.into_iter().map(|plan| (self.cost(&plan, self.extent), plan));
        costed.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the direct sum is a candidate").1
    }

    /// The direct sum, or the longest run that divides the template followed by the best form of the rest.
    fn factored(&self, template: &Polynomial) -> Decomposition {
        let growth = template.reach().growth();
        let lengths = |axis: Axis| (2..=growth[axis] + 1).rev().map(move |length| (axis, length));
        let factored = lengths(self.first).chain(lengths(self.first.other())).find_map(|(axis, length)| {
            let rest = template.divided_by_run(axis, length)?;
            let is_staged = self.shortest_run.is_some_and(|shortest| length >= shortest);
            let run = if is_staged { Decomposition::Staged } else { Decomposition::Run };
            Some(run(Window { pick: Pick::Sum, axis, length }).then(self.factored(&rest)))
        });
        self.cheapest(std::iter::once(Decomposition::Direct(template.clone())).chain(factored).collect())
    }

    /// Two lines applied in turn. A difference comes last, where an absolute value can absorb it.
    fn separable(&self, first: &Polynomial, second: &Polynomial) -> Decomposition {
        let (first, second) = if !self.keeps_to_axis
            && first.is_difference()
            && !second.is_difference()
            && !self.recomputes(Axis::X)
        {
            (second, first)
        } else {
            (first, second)
        };
        self.factored(first).then(self.factored(second))
    }

    /// Lines that are multiples of one another are computed once. A separable template has one such group.
    fn by_equal_lines(&self, template: &Polynomial, axis: Axis) -> Option<Decomposition> {
        let mut groups = BTreeMap::<Polynomial, Vec<(Point, i64)>>::new();
        for (place, line) in template.lines(axis) {
            let (factor, shape) = line.primitive()?;
            groups.entry(shape).or_default().push((Point::along(axis.other(), place), factor));
        }
        let parts =
            groups.into_iter().map(|(shape, factors)| self.separable(&shape, &factors.into_iter().collect()));
        Some(Decomposition::sum(parts.collect()))
    }

    /// A sum of a few separable templates, found by Gaussian elimination.
    fn by_elimination(&self, template: &Polynomial, axis: Axis) -> Option<Decomposition> {
        let (mut rest, mut parts) = (template.clone(), Vec::new());
        while rest.count() > 0 {
            let shapes = rest.lines(axis).into_values().filter_map(|line| Some(line.primitive()?.1));
            let shape =
                shapes.min_by_key(|shape| shape.terms().map(|(_, weight)| weight.unsigned_abs()).max())?;
            let (pivot, weight) = shape.terms().min_by_key(|&(_, weight)| weight.unsigned_abs())?;
            let multiples = rest.lines(axis.other()).remove(&pivot[axis])?;
            let multiples: Option<Polynomial> =
                multiples.terms().map(|(offset, entry)| Some((offset, entry.checked_div(weight)?))).collect();
            let multiples =
                multiples.filter(|multiples| multiples.count() > 0 && parts.len() < HIGHEST_RANK)?;
            rest = rest.minus(&shape.outer(&multiples)?)?;
            parts.push(self.separable(&shape, &multiples));
        }
        Some(Decomposition::sum(parts))
    }

    /// A box of the commonest weight, corrected where the template differs from it.
    fn box_and_rest(&self, template: &Polynomial) -> Option<Decomposition> {
        let mut counts = BTreeMap::<i64, usize>::new();
        template.terms().for_each(|(_, weight)| *counts.entry(weight).or_default() += 1);
        let (weight, _) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let reach = template.reach();
        let line = |axis: Axis, weight: i64| -> Polynomial {
            (reach[axis].low..=reach[axis].high)
                .map(|position| (Point::along(axis, position), weight))
                .collect()
        };
        let (first, second) = (line(self.first, 1), line(self.first.other(), weight));
        let rest = template.minus(&first.outer(&second)?).filter(|rest| rest.count() > 0)?;
        Some(Decomposition::Parts(vec![self.separable(&first, &second), Decomposition::Direct(rest)]))
    }

    /// The operations that a plan takes for a rectangle of cells.
    pub fn cost(&self, plan: &Decomposition, extent: Point) -> f64 {
        let cells = extent.area() as f64;
        match plan {
            Decomposition::Direct(terms) => {
                cells * self.costs.weighted_sum(terms.terms().map(|(_, weight)| weight))
            }
            Decomposition::Run(window) => {
                window.operations(extent[window.axis].into()) * f64::from(extent[window.axis.other()])
            }
            Decomposition::Staged(_) => cells * STAGED_COST,
            Decomposition::Chain(first, second) if first.is_staged() || second.is_staged() => {
                self.cost(first, extent) + self.cost(second, extent)
            }
            Decomposition::Chain(first, second) => {
                // Along an axis that the first stage does not span, other blocks have computed its edges.
                let (own, later) = (first.reach().growth(), second.reach().growth());
                let wider = Point::from_fn(|axis| {
                    extent[axis] + if own[axis] > 0 || self.recomputes(axis) { later[axis] } else { 0 }
                });
                let stage = if own == Point::ZERO || later == Point::ZERO { 0.0 } else { STAGE_COST * cells };
                self.cost(first, wider) + self.cost(second, extent) + stage
            }
            Decomposition::Parts(parts) => {
                parts.iter().map(|part| self.cost(part, extent) + cells).sum::<f64>() - cells
            }
        }
    }
}

impl Decomposition {
    pub fn then(self, second: Decomposition) -> Decomposition {
        Decomposition::Chain(Box::new(self), Box::new(second))
    }

    fn sum(mut parts: Vec<Decomposition>) -> Decomposition {
        if parts.len() == 1 { parts.remove(0) } else { Decomposition::Parts(parts) }
    }

    fn reach(&self) -> Reach {
        match self {
            Decomposition::Direct(terms) => terms.reach(),
            Decomposition::Run(window) | Decomposition::Staged(window) => {
                Reach::around([Point::ZERO, Point::along(window.axis, window.length - 1)])
            }
            Decomposition::Chain(first, second) => first.reach().then(second.reach()),
            Decomposition::Parts(parts) => {
                parts.iter().map(Decomposition::reach).reduce(Reach::union).expect("a sum has parts")
            }
        }
    }

    pub fn build(&self, builder: &mut KernelBuilder, source: Shifted) -> Shifted {
        match self {
            Decomposition::Direct(terms) => {
                let terms: Vec<_> =
                    terms.terms().map(|(offset, weight)| (weight, source.moved(offset))).collect();
                builder.weighted_sum(&terms)
            }
            Decomposition::Run(window) => builder.window(*window, source),
            Decomposition::Staged(window) => builder.window_or_run(*window, source),
            Decomposition::Chain(first, second) => {
                let between = first.build(builder, source);
                second.build(builder, between)
            }
            Decomposition::Parts(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| (1, part.build(builder, source))).collect();
                builder.weighted_sum(&parts)
            }
        }
    }

    /// Whether a stage of its own parts it from what comes before or after.
    fn is_staged(&self) -> bool {
        match self {
            Decomposition::Staged(_) => true,
            Decomposition::Chain(first, second) => first.is_staged() || second.is_staged(),
            _ => false,
        }
    }

    fn is_shift(&self) -> bool {
        matches!(self, Decomposition::Direct(terms) if terms.terms().map(|(_, weight)| weight).eq([1]))
    }
}

impl fmt::Display for Decomposition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let line = |axis| if axis == Axis::X { "row" } else { "column" };
        match self {
            Decomposition::Direct(terms) => {
                match Axis::BOTH.into_iter().find(|&axis| terms.reach()[axis.other()].growth() == 0) {
                    Some(axis) => write!(f, "a {} of {} taps", line(axis), terms.count()),
                    None => write!(f, "{} taps summed directly", terms.count()),
                }
            }
            Decomposition::Run(window) => {
                write!(f, "a {} of {} by {}", line(window.axis), window.length, window.method_name())
            }
            Decomposition::Staged(window) => {
                write!(f, "a {} of {} by blocks and doubling", line(window.axis), window.length)
            }
            Decomposition::Chain(only, shift) | Decomposition::Chain(shift, only) if shift.is_shift() => {
                only.fmt(f)
            }
            Decomposition::Chain(first, second) => write!(f, "{first}, then {second}"),
            Decomposition::Parts(parts) if parts.len() > HIGHEST_RANK => {
                write!(f, "a sum of {} separable parts", parts.len())
            }
            Decomposition::Parts(parts) => {
                let parts: Vec<String> = parts.iter().map(|part| format!("({part})")).collect();
                f.write_str(&parts.join(" plus "))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Work;

    fn plan(multiply_add: bool, rows: &[&[i64]]) -> String {
        let slots = Work { arithmetic: 1.0, sums: 0.0, memory: 1.0, links: 1.0 };
        let costs = CostModel {
            slots,
            registers: 32,
            multiply_add,
            loop_overhead: 8.0,
            memory: 65536,
            instruction_words: 16384,
            vector_bytes: None,
            division: 1.0,
        };
        let rows = rows.iter().zip(0..);
        let terms =
            rows.flat_map(|(row, y)| row.iter().zip(0..).map(move |(&weight, x)| (Point::new(x, y), weight)));
        Decomposer {
            costs,
            extent: Point::new(16, 16),
            first: Axis::X,
            keeps_to_axis: false,
            shortest_run: None,
        }
        .plan(&terms.collect())
        .to_string()
    }

    #[test]
    fn a_separable_template_takes_two_passes() {
        assert_eq!(
            plan(true, &[&[1, 2, 1], &[2, 4, 2], &[1, 2, 1]]),
            "a row of 3 taps, then a column of 3 taps"
        );
    }

    #[test]
    fn a_difference_comes_last() {
        assert_eq!(
            plan(true, &[&[-1, 0, 1], &[-2, 0, 2], &[-1, 0, 1]]),
            "a column of 3 taps, then a row of 2 taps"
        );
    }

    #[test]
    fn binomials_are_repeated_pair_sums_without_multiply_add() {
        assert_eq!(plan(false, &[&[1, 3, 3, 1]]), "a row of 2 by pairs, then ".repeat(2) + "a row of 2 taps");
    }

    #[test]
    fn boxes_are_running_sums() {
        assert_eq!(
            plan(true, &[&[1; 9][..]; 9]),
            "a row of 9 by a running sum, then a column of 9 by a running sum"
        );
    }

    #[test]
    fn a_box_with_a_hole_is_a_box_less_the_hole() {
        let mut rows = [&[1; 7][..]; 7];
        rows[3] = &[1, 1, 1, 0, 1, 1, 1];
        assert!(plan(true, &rows).ends_with("by a running sum) plus (a row of 1 taps)"));
    }

    #[test]
    fn a_template_of_rank_two_is_two_separable_ones() {
        let (a, b) = ([1, 2, 5, 3, 7, 2, 1], [0, 1, -3, 8, 2, 1, 1]);
        let rows: Vec<Vec<i64>> =
            (0..7).map(|y| (0..7).map(|x| a[y] * a[x] + b[y] * b[x]).collect()).collect();
        let rows: Vec<&[i64]> = rows.iter().map(Vec::as_slice).collect();
        assert_eq!(plan(true, &rows).matches(" plus ").count(), 1);
    }
}
