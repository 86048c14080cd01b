//! What the nodes and sinks of a nest cost.

use ir::{Axis, Elem};

use super::survey::{Survey, Use};
use super::{Expr, Nest, Nests, Node, PerAxis, Pick, Point, Reach, Sink};
use crate::Work;

impl Nests<'_> {
    /// The work of computing a rectangle of a node's cells as the survey plans to, but for parting lanes.
    pub(super) fn planned_work(&self, used: &Use, cells: PerAxis<f64>) -> Work {
        let count = cells.x * cells.y;
        let work = match &used.sum {
            _ if used.merged => Work::default(),
            // About one operand for each tap, and some bytes are loaded both alone and in a word.
            Some(sum) if used.paired && self.sums_bytes(used) => {
                (Work::arithmetic(sum.terms.len() as f64) + Work::memory(0.5)) * count
            }
            Some(sum) if !self.slides(used.node) => {
                let plain = self.costs.weighted_sum(sum.terms.iter().map(|&(weight, _)| weight));
                let operations = match sum.seeds() {
                    Some(_) => sum.terms.len() as f64 - 0.5,
                    None => plain.max(f64::from(sum.bias != 0) * sum.terms.len() as f64),
                };
                self.costs.sums(self.words(used.node) * operations * count)
            }
            _ => self.work(used.node, cells),
        };
        match (used.paired, used.converted) {
            (true, _) => work * 0.5,
            (false, true) => work + Work::arithmetic(0.5 * count),
            (false, false) => work,
        }
    }

    /// How many words have their lanes parted in a rectangle of the nest's cells.
    pub(super) fn parted_words(&self, nest: &Nest, survey: &Survey, extent: Point) -> f64 {
        let parted = survey.uses.iter().filter(|used| used.paired && used.converted);
        let cells = parted.map(|used| (extent + used.reach.growth()).area() as f64 / 2.0);
        let stored = nest.sinks.iter().filter(|sink| matches!(sink, Sink::HighBytes { .. })).count();
        cells.sum::<f64>() + stored as f64 * extent.area() as f64 / 4.0
    }

    /// The work of computing a rectangle of a node's cells from its operands.
    pub(super) fn work(&self, node: Node, cells: PerAxis<f64>) -> Work {
        let info = &self.graph[node];
        let widest = info.expr.operands().iter().fold(node, |widest, &(operand, _)| {
            if self.words(operand) > self.words(widest) { operand } else { widest }
        });
        let (words, widest) = (self.words(widest), &self.graph[widest]);
        let in_a_lane = self.costs.words(widest.kind, widest.range);
        let each = match &info.expr {
            Expr::Uniform(_) | Expr::Position(..) | Expr::Pad(..) | Expr::Crop(..) => Work::default(),
            Expr::Load(_) | Expr::Lookup { .. } | Expr::Nearby { .. } | Expr::Permuted(..) => {
                Work::memory(words)
            }
            Expr::Elem(elem, _) => {
                let count = self.costs.elem(*elem, info.kind, in_a_lane) * words / in_a_lane;
                let is_sum = matches!(elem, Elem::Add | Elem::Sub | Elem::Mul);
                self.conversions(node) + if is_sum { self.costs.sums(count) } else { Work::arithmetic(count) }
            }
            Expr::Sum(terms) => {
                self.costs.sums(words * self.costs.weighted_sum(terms.iter().map(|&(weight, _)| weight)))
            }
            Expr::Window(window, _) => {
                let line = if self.shares_along(window.axis) { cells[window.axis] } else { 1.0 };
                let count = words * window.operations(line) / line;
                if window.pick == Pick::Sum { self.costs.sums(count) } else { Work::arithmetic(count) }
            }
            Expr::Outcome(..) => Work::memory(words),
            Expr::Loop(..) => self.loop_work(&self.graph.looped(node).0, self.streaming().indexed_lanes()),
            Expr::Confine(..) => Work::arithmetic(1.0),
            Expr::Sweep(sweep, _) => Work::arithmetic(words * (1.0 + f64::from(sweep.gate.is_some()))),
        };
        each * (cells.x * cells.y)
    }

    /// The work of narrowing a node's lanes from those of its operands. Widening mostly comes with a sum.
    fn conversions(&self, node: Node) -> Work {
        let is_narrower = |&(operand, _): &(Node, Reach)| self.words(operand) > self.words(node);
        let narrows = self.lir.lanes() > 0 && self.graph[node].expr.operands().iter().any(is_narrower);
        self.costs.sums(if narrows { self.words(node) } else { 0.0 })
    }

    /// The work of all a nest's sinks for one cell.
    pub(super) fn sink_work(&self, nest: &Nest) -> Work {
        let work = |sink: &Sink| match *sink {
            Sink::Store { value, .. } => Work::memory(self.words(value.node)),
            Sink::HighBytes { .. } => Work::memory(0.75),
            Sink::Fold { value, .. } => Work::arithmetic(self.words(value)),
        };
        nest.sinks.iter().map(work).fold(Work::default(), |total, work| total + work)
    }

    /// How many distinct cells of a node there are in `extent` widened by `reach`.
    pub(super) fn cells(&self, node: Node, extent: Point, reach: Reach) -> PerAxis<f64> {
        let varies = self.graph[node].varies;
        PerAxis::from_fn(|axis| match (varies[axis], self.shares_along(axis)) {
            (false, _) => 1.0,
            (true, true) => f64::from(extent[axis] + reach[axis].growth()),
            (true, false) => f64::from(extent[axis] * (1 + reach[axis].growth())),
        })
    }

    /// Whether a nest's cells read the same values as their neighbours. Vectors do not, along their lanes.
    pub(super) fn shares_along(&self, axis: Axis) -> bool {
        axis != self.direction.axis || self.lir.lanes() == 0
    }

    pub(super) fn words(&self, node: Node) -> f64 {
        let (kind, range) = (self.graph[node].kind, self.graph[node].range);
        self.costs.words(kind, range) * self.costs.registers_per_word(kind, range, self.lir.lanes())
    }
}
