//! Loop distribution: splits a kernel that is too long to unroll, or whose stages are faster in separate loops.
//!
//! ```text
//! for p { a[p] = f(p); b[p] = g(p) }    =>    for p { a[p] = f(p) }; for p { b[p] = g(p) }
//! ```

use ir::{Axis, Pass, Storage};
use kernel::Work;
use kernel::graph::{Action, Derived, Kernel, KernelBuilder, Node, NodeExpr, WORD_BYTES};
use kernel::loops::parts::unrelated_parts;
use kernel::loops::survey::Outside;
use kernel::loops::tiling::LARGEST_UNROLLED_BLOCK;
use kernel::loops::{survey, tiling, work};
use plan::{Point, Reach};

/// Smaller kernels that can each be unrolled, if together they beat the whole kernel in strips.
pub(super) fn distributed(builder: &mut KernelBuilder, kernel: &Kernel) -> Option<Vec<Kernel>> {
    if kernel.actions.len() < 2 || kernel.domain.extent.area() > LARGEST_UNROLLED_BLOCK {
        return None;
    }
    let parts = Some(unrelated_parts(builder, kernel)?).filter(|parts| parts.len() > 1)?;
    let cycles =
        parts.iter().map(|part| Some(tiling::unrolled(builder, part)?.cycles)).sum::<Option<f64>>()?;
    let fits = cycles <= builder.room_to_unroll();
    (fits && cycles < tiling::in_strips(builder, kernel, &[]).cycles + halo_cycles(builder, kernel))
        .then_some(parts)
}

/// Stores the first stages of a kernel's templates in views of their own, so that each stage can slide along its own
/// axis. Does so only if that saves more than the stores cost.
pub(super) fn split_if_faster(builder: &mut KernelBuilder, kernel: &Kernel, fused_cycles: f64) -> bool {
    let survey = survey::of(builder, kernel, Outside::Loaded(&[]));
    let is_stage = |node: Node| matches!(builder.graph[node].expr, NodeExpr::Window(..) | NodeExpr::Sum(_));
    let spread = |reach: Reach| reach.growth() != Point::ZERO;
    let stages: Vec<Node> = survey
        .uses
        .iter()
        .filter(|used| is_stage(used.node) && spread(used.reach))
        .map(|used| used.node)
        .collect();
    if stages.is_empty() || !builder.passes.enabled(Pass::PlanTemplates) {
        return false;
    }
    let rest = survey::of(builder, kernel, Outside::Loaded(&stages));
    // A stage that another one reads too must cover that one's cells, which only the whole survey sees.
    let cuts: Vec<(Node, Reach)> = (rest.uses.iter())
        .filter(|used| stages.contains(&used.node))
        .map(|used| (used.node, survey.find(used.node).map_or(used.reach, |whole| whole.reach)))
        .collect();
    let first = |value: Node, reach: Reach, action: Action| {
        debug_assert_eq!(action.reads()[0].node, value);
        Kernel { grid: kernel.grid, domain: kernel.domain.widened(reach), actions: vec![action] }
    };
    let mut cycles = tiling::in_strips(builder, kernel, &stages).cycles;
    let mut bytes = 0.0;
    for &(value, reach) in &cuts {
        let trial = first(value, reach, Action::Fold { combine: ir::Combine::Sum, value });
        cycles += tiling::in_strips(builder, &trial, &[]).cycles;
        bytes += trial.domain.extent.area() as f64 * work::words(builder, value) * f64::from(WORD_BYTES);
    }
    if cycles >= fused_cycles || bytes > builder.costs.memory as f64 / 2.0 {
        return false;
    }
    for &(value, reach) in cuts.iter().rev() {
        let (kind, range) = (builder.graph[value].kind, builder.graph[value].range);
        let needed = kernel.domain.widened(reach);
        let margins = Reach::around([needed.start, needed.start + needed.extent - kernel.grid.extent]);
        let view = builder.allocate_in_memory(kernel.grid, Storage::holding(kind, range), margins);
        super::run_in_strips(builder, first(value, reach, Action::store(view, value)));
        let load = builder.load(kernel.grid, view, range);
        builder.remember(value, Derived::Stored, load);
    }
    true
}

/// The cycles to fill the margins that strips read. Each cell of them is loaded, sent and stored.
fn halo_cycles(builder: &KernelBuilder, kernel: &Kernel) -> f64 {
    let (survey, block) = (survey::of(builder, kernel, Outside::Loaded(&[])), kernel.grid.extent);
    let margins = survey.uses.iter().filter_map(|used| match builder.graph[used.node].expr {
        NodeExpr::Pad(padding, _) if padding.axis == Axis::Y => Some(used.reach.growth()),
        _ => None,
    });
    let cycles = |growth: Point| {
        let cells = ((block + growth).area() - block.area()) as f64;
        builder.costs.cycles((Work::memory(2.0) + Work::links(1.0)) * cells)
            + 2.0 * builder.costs.loop_overhead
    };
    margins.map(cycles).sum()
}
