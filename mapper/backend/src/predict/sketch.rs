//! What bounds cannot tell: how much of a block's waiting its registers leave room to hide.

use crate::finish::analysis::{Graph, Pressure, Run, Usage, priorities};

/// Rough times for the operations: each as soon as operands, slots and registers allow, with no search.
pub fn times(graph: &Graph, heights: &[u32], usage: &Usage, least: f64) -> Vec<u32> {
    let pressure = Pressure::new(graph.tables, usage);
    let in_order = |order: u32| {
        let priorities = priorities(heights, order);
        let run = Run { pressure: Some(&pressure), margin: 2, ..Run::new(graph, &priorities) };
        run.schedule().into_iter().flatten().map(|issue| issue.cycle).collect::<Vec<_>>()
    };
    let end = |times: &Vec<u32>| times.iter().max().map_or(0, |last| last + 1);
    let by_position = in_order(1);
    if f64::from(end(&by_position)) <= least {
        return by_position;
    }
    std::cmp::min_by_key(by_position, in_order(0), end)
}
