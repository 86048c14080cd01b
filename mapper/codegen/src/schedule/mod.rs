//! List scheduling: fills the VLIW words of each basic block.
//!
//! ```text
//! a = load p                a = load p
//! b = a + 1         =>      c = load q
//! c = load q                b = a + 1
//! d = c + 1                 d = c + 1
//! ```
//!
//! A block is scheduled with several priority orders. Each result is improved by scheduling it backwards and then
//! forwards again (Li and Willis's forward-backward improvement). The search stops at a lower bound, or when its
//! budget is spent.

mod bounds;
mod graph;
mod list;
mod memory;
mod pressure;
mod reservations;
mod speculate;

use rustc_hash::FxHashMap;

pub use self::bounds::{CycleBound, lower_bound, resource_bound, slot_bound};
pub use self::graph::{DepEdge, DepGraph, dependences};
pub use self::list::{ListScheduler, Traversal};
pub use self::pressure::{Pressure, RegUsage};
pub use self::reservations::Reservations;
pub use self::speculate::speculate;
use crate::cfg::{BasicBlock, Cfg, IssuePoint, LiveRanges};
use crate::mir::Reg;
use crate::target::{Effect, Tables};

/// Schedules every block that is not yet scheduled. Unless it `fills_words`, each operation gets a word of its own.
pub fn schedule(cfg: &mut Cfg, ranges: &LiveRanges, fills_words: bool) {
    let mut late = FxHashMap::default();
    for index in 0..cfg.blocks.len() {
        if !cfg.blocks[index].is_scheduled() && !cfg.blocks[index].ops.is_empty() {
            let issues =
                if fills_words { schedule_block(cfg, ranges, index, &late) } else { in_order(cfg, index) };
            let block = &mut cfg.blocks[index];
            let ops = std::mem::take(&mut block.ops);
            block.set_schedule(issues.into_iter().zip(ops).collect());
        }
        if cfg.blocks[index].is_scheduled() {
            reservations::assign_slots(cfg.tables, &mut cfg.blocks[index]);
            late = late_results(cfg.tables, &cfg.blocks[index]);
        }
    }
}

fn in_order(cfg: &Cfg, block: usize) -> Vec<IssuePoint> {
    let slots = cfg.blocks[block].ops.iter().map(|op| cfg.tables.opcodes[op.opcode].slots);
    (0..)
        .zip(slots)
        .map(|(cycle, slots)| IssuePoint { cycle, slot: slots.trailing_zeros() as usize })
        .collect()
}

/// For each result still in flight at the block's end, how many cycles later it arrives.
fn late_results(tables: &Tables, block: &BasicBlock) -> FxHashMap<Reg, u32> {
    let end = block.issues.last().map_or(0, |issue| issue.cycle + 1);
    let arrivals =
        block.ops.iter().zip(&block.issues).map(|(op, issue)| (op, issue.cycle + tables.latency(op)));
    let late = arrivals.filter(|&(_, arrival)| arrival > end);
    late.flat_map(|(op, arrival)| op.dests.iter().map(move |&dest| (dest, arrival - end))).collect()
}

fn schedule_block(
    cfg: &Cfg,
    ranges: &LiveRanges,
    index: usize,
    late: &FxHashMap<Reg, u32>,
) -> Vec<IssuePoint> {
    let ops = &cfg.blocks[index].ops;
    let mut edges = dependences(cfg, ops);
    if ops.last().is_some_and(|op| cfg.tables.effect(op) == Effect::Control) {
        // A switch stands alone in its word.
        let (exit, latency) = (ops.len() as u32 - 1, cfg.switches(&cfg.blocks[index]).into());
        edges.extend((0..exit).map(|from| DepEdge { from, to: exit, latency }));
    }
    let mut graph = DepGraph::new(cfg.tables, ops, &edges);
    let mut first_reads = FxHashMap::default();
    if let Some(next) = cfg.blocks.get(index + 1) {
        for (op, issue) in next.ops.iter().zip(&next.issues).rev() {
            first_reads.extend(op.reads().map(|reg| (reg, issue.cycle)));
        }
    }
    for (position, op) in ops.iter().enumerate() {
        if !late.is_empty() {
            graph.releases[position] =
                op.reads().filter_map(|reg| late.get(&reg)).copied().max().unwrap_or(0);
        }
        for dest in op.dests.iter().filter(|&&dest| ranges.of[dest].leaves(index)) {
            let awaited = cfg.tables.latency(op).saturating_sub(first_reads.get(dest).copied().unwrap_or(0));
            graph.tails[position] = graph.tails[position].max(awaited);
        }
    }
    search(&graph, &Pressure::new(cfg.tables, &RegUsage::of_block(cfg, ranges, index)))
}

/// The shortest schedule that a bounded search finds.
pub fn search(graph: &DepGraph, pressure: &Pressure) -> Vec<IssuePoint> {
    /// How many operations the passes beyond the first few may place.
    const EXTRA_WORK: usize = 3000;
    let heights = graph.longest_paths(Traversal::Backward);
    let bound = lower_bound(graph, &heights);
    let rounds = (2 + EXTRA_WORK / 3 / graph.len()).min(graph.len()).min(16);
    let mut best: Option<(u32, Vec<IssuePoint>)> = None;
    for round in 0..rounds as u32 {
        let mut priorities = priorities(&heights, round);
        let mut previous = u32::MAX;
        for passes_left in (0..3).rev() {
            let issues = ListScheduler {
                pressure: Some(pressure),
                margin: margin(round),
                ..ListScheduler::new(graph, &priorities)
            }
            .schedule()
            .expect("a block that fits in its own order can be scheduled");
            let length = graph.length(&issues);
            if length <= bound {
                return issues;
            }
            let improved = length < previous;
            if improved && passes_left > 0 {
                priorities = latest_starts(graph, &issues);
            }
            if best.as_ref().is_none_or(|(shortest, _)| length < *shortest) {
                best = Some((length, issues));
            }
            if !improved {
                break;
            }
            previous = length;
        }
    }
    best.map(|(_, issues)| issues).unwrap_or_default()
}

/// The priorities for a round of the search: the critical path, then program order, then the critical path with
/// growing noise. Low goes first.
pub fn priorities(heights: &[u32], round: u32) -> Vec<u32> {
    let noise = |index: u32| {
        let mixed = (index.wrapping_add(round << 16)).wrapping_mul(0x9E37_79B9);
        ((mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B) >> 16) % (4 * round)
    };
    let priority = |(index, &height): (u32, &u32)| match round {
        1 => index,
        0 => u32::MAX - height,
        _ => u32::MAX - height.saturating_mul(4).saturating_add(noise(index)),
    };
    (0..).zip(heights).map(priority).collect()
}

/// How many registers an operation must leave free if it issues far ahead of program order.
fn margin(round: u32) -> i16 {
    [2, 2, 0, 1, 4][round as usize % 5]
}

/// Priorities from a backward schedule: the earlier an operation must start there, the more urgent it is.
fn latest_starts(graph: &DepGraph, issues: &[IssuePoint]) -> Vec<u32> {
    let last_first: Vec<u32> = issues.iter().map(|issue| u32::MAX - issue.cycle).collect();
    let tails: Vec<u32> = graph.tails.iter().map(|tail| tail - 1).collect();
    let run = ListScheduler {
        direction: Traversal::Backward,
        releases: &tails,
        ..ListScheduler::new(graph, &last_first)
    };
    run.schedule().unwrap_or_default().iter().map(|issue| u32::MAX - issue.cycle).collect()
}
