//! Estimates the work of a kernel's nodes and actions.

use ir::{Axis, Elem};
use plan::{PerAxis, Point, Reach};

use super::survey::{Survey, Use};
use super::{lanes, pointwise, survey};
use crate::Work;
use crate::graph::{Action, Kernel, KernelBuilder, Node, NodeExpr, Pick};

/// About how many operations a cell of a run takes, and how many accesses.
pub const RUN_OPERATIONS: f64 = 3.0;

/// The work of computing a rectangle of a node's cells as the survey plans to, without the unpacking of pairs.
pub fn planned(builder: &KernelBuilder, used: &Use, cells: PerAxis<f64>) -> Work {
    let count = cells.x * cells.y;
    let work = match &used.sum {
        _ if used.merged => Work::default(),
        // About one operand for each tap, and some bytes are loaded both alone and in a word.
        Some(sum) if used.paired && lanes::sums_bytes(builder, used) => {
            (Work::arithmetic(sum.terms.len() as f64) + Work::memory(0.5)) * count
        }
        Some(sum) if !survey::slides(builder, used.node) => {
            let plain = builder.costs.weighted_sum(sum.terms.iter().map(|&(weight, _)| weight));
            let operations = match sum.seeds() {
                // Two cells share the operation that makes a seed.
                Some(_) => sum.terms.len() as f64 - 0.5,
                None => plain.max(f64::from(sum.bias != 0) * sum.terms.len() as f64),
            };
            builder.costs.sums(self::words(builder, used.node) * operations * count)
        }
        _ => of_node(builder, used.node, cells),
    };
    match (used.paired, used.converted) {
        (true, _) => work * 0.5,
        (false, true) => work + Work::arithmetic(0.5 * count),
        (false, false) => work,
    }
}

/// How many words are unpacked in a rectangle of the kernel's cells.
pub fn unpacked_words(kernel: &Kernel, survey: &Survey, extent: Point) -> f64 {
    let unpacked = survey.uses.iter().filter(|used| used.paired && used.converted);
    let cells = unpacked.map(|used| (extent + used.reach.growth()).area() as f64 / 2.0);
    let stored = kernel.actions.iter().filter(|action| matches!(action, Action::HighBytes { .. })).count();
    cells.sum::<f64>() + stored as f64 * extent.area() as f64 / 4.0
}

/// The work of computing a rectangle of a node's cells from its operands.
pub fn of_node(builder: &KernelBuilder, node: Node, cells: PerAxis<f64>) -> Work {
    let info = &builder.graph[node];
    let widest = info.expr.operands().iter().fold(node, |widest, &(operand, _)| {
        if self::words(builder, operand) > self::words(builder, widest) { operand } else { widest }
    });
    let (words, widest) = (self::words(builder, widest), &builder.graph[widest]);
    let in_a_lane = builder.costs.words(widest.kind, widest.range);
    let each = match &info.expr {
        NodeExpr::Uniform(_)
        | NodeExpr::Position(..)
        | NodeExpr::Pad(..)
        | NodeExpr::Crop(..)
        | NodeExpr::Strided(..) => Work::default(),
        NodeExpr::Load(_) | NodeExpr::Lookup { .. } | NodeExpr::Nearby { .. } | NodeExpr::Permuted(..) => {
            Work::memory(words)
        }
        NodeExpr::Elem(elem, _) => {
            let count = builder.costs.elem(*elem, info.kind, in_a_lane) * words / in_a_lane;
            let is_sum = matches!(elem, Elem::Add | Elem::Sub | Elem::Mul);
            conversions(builder, node)
                + if is_sum { builder.costs.sums(count) } else { Work::arithmetic(count) }
        }
        NodeExpr::Sum(terms) => {
            builder.costs.sums(words * builder.costs.weighted_sum(terms.iter().map(|&(weight, _)| weight)))
        }
        NodeExpr::Window(window, _) => {
            let line = if builder.shares_along(window.axis) { cells[window.axis] } else { 1.0 };
            let count = words * window.operations(line) / line;
            if window.pick == Pick::Sum { builder.costs.sums(count) } else { Work::arithmetic(count) }
        }
        NodeExpr::Run(window, _) => {
            let count = RUN_OPERATIONS * words;
            let arithmetic =
                if window.pick == Pick::Sum { builder.costs.sums(count) } else { Work::arithmetic(count) };
            arithmetic + Work::memory(count)
        }
        NodeExpr::Outcome(..) | NodeExpr::Slid(..) | NodeExpr::Resampled(..) => Work::memory(words),
        NodeExpr::Loop(..) => {
            pointwise::loop_work(builder, &builder.graph.looped(node).0, builder.costs.word_lanes())
        }
        NodeExpr::Confine(..) => Work::arithmetic(1.0),
        NodeExpr::Sweep(sweep, _) => Work::arithmetic(words * (1.0 + f64::from(sweep.gate.is_some()))),
    };
    each * (cells.x * cells.y)
}

/// The work of narrowing a node's lanes from those of its operands. Widening mostly comes with a sum.
fn conversions(builder: &KernelBuilder, node: Node) -> Work {
    let is_narrower =
        |&(operand, _): &(Node, Reach)| self::words(builder, operand) > self::words(builder, node);
    let narrows = builder.lir.lanes() > 0 && builder.graph[node].expr.operands().iter().any(is_narrower);
    builder.costs.sums(if narrows { self::words(builder, node) } else { 0.0 })
}

/// The work of all a kernel's actions for one cell.
pub fn of_actions(builder: &KernelBuilder, kernel: &Kernel) -> Work {
    let work = |action: &Action| match *action {
        Action::Store { value, .. } => Work::memory(self::words(builder, value.node)),
        // The four cells of a quad take three stores.
        Action::HighBytes { .. } => Work::memory(0.75),
        Action::Fold { value, .. } => Work::arithmetic(self::words(builder, value)),
    };
    kernel.actions.iter().map(work).fold(Work::default(), |total, work| total + work)
}

/// How many distinct cells of a node there are in `extent` widened by `reach`.
pub fn cells(builder: &KernelBuilder, node: Node, extent: Point, reach: Reach) -> PerAxis<f64> {
    let (varies, channels) =
        (builder.graph[node].varies, builder.graph[node].grid.map_or(1, |grid| grid.channels));
    PerAxis::from_fn(|axis| match (varies[axis], builder.shares_along(axis)) {
        (false, _) => 1.0,
        (true, true) => f64::from(extent[axis] + reach[axis].growth()),
        // In long rows, only every few cells are neighbours.
        (true, false) => {
            f64::from(extent[axis] * (1 + reach[axis].growth() / if axis == Axis::X { channels } else { 1 }))
        }
    })
}

pub fn words(builder: &KernelBuilder, node: Node) -> f64 {
    let (kind, range) = (builder.graph[node].kind, builder.graph[node].range);
    builder.costs.words(kind, range) * builder.costs.registers_per_word(kind, range, builder.lir.lanes())
}
