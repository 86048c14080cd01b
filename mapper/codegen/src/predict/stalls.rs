//! Estimates stalls with a quick greedy schedule under the register limit.

use crate::schedule::{DepGraph, ListScheduler, Pressure, RegUsage, priorities};

/// The greedy passes to try: a round of `priorities`, and a margin as in `Pressure::admits`. They are program order
/// with the margin of the scheduler's first rounds, the critical path, and program order without a margin. The third
/// differs from the first only if registers are short.
const STRATEGIES: [(u32, i16); 3] = [(1, 2), (0, 0), (1, 0)];

/// The length of the best greedy schedule. The search stops when one reaches `least`.
pub fn greedy_length(graph: &DepGraph, heights: &[u32], usage: &RegUsage, least: f64) -> f64 {
    let pressure = Pressure::new(graph.tables, usage);
    let mut shortest = f64::INFINITY;
    for (order, margin) in
        STRATEGIES.into_iter().take(if pressure.is_limiting() { STRATEGIES.len() } else { 2 })
    {
        let priorities = priorities(heights, order);
        let issues =
            ListScheduler { pressure: Some(&pressure), margin, ..ListScheduler::new(graph, &priorities) }
                .schedule();
        shortest = shortest.min(issues.map_or(least, |issues| graph.length(&issues).into()));
        if shortest <= least {
            break;
        }
    }
    shortest
}
