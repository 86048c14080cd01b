//! What bounds cannot tell: how much of a block's waiting its registers leave room to hide.

use crate::finish::analysis::{Graph, Pressure, Run, Usage, priorities};

/// Orders of priority, as `priorities` numbers them, and the registers that an operation far ahead of its turn leaves.
const MANNERS: [(u32, i16); 3] = [(1, 2), (0, 0), (1, 0)];

/// The length if each operation goes as soon as operands, slots and registers allow. Nothing of it is kept.
pub fn length(graph: &Graph, heights: &[u32], usage: &Usage, least: f64) -> f64 {
    let pressure = Pressure::new(graph.tables, usage);
    let mut shortest = f64::INFINITY;
    for (order, margin) in MANNERS.into_iter().take(if pressure.is_limiting() { MANNERS.len() } else { 2 }) {
        let priorities = priorities(heights, order);
        let issues = Run { pressure: Some(&pressure), margin, ..Run::new(graph, &priorities) }.schedule();
        shortest = shortest.min(issues.map_or(least, |issues| graph.length(&issues).into()));
        if shortest <= least {
            break;
        }
    }
    shortest
}
