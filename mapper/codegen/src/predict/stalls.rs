//! What bounds cannot tell: how much of a block's waiting its registers leave room to hide.

use crate::schedule::{DepGraph, ListScheduler, Pressure, RegUsage, priorities};

/// Orders of priority, as `priorities` numbers them, and the registers that an operation far ahead of its turn leaves.
const STRATEGIES: [(u32, i16); 3] = [(1, 2), (0, 0), (1, 0)];

/// The length if each operation goes as soon as operands, slots and registers allow. Nothing of it is kept.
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
