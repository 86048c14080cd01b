//! List scheduling of straight-line blocks.
//!
//! A block is scheduled in several orders of priority, and each result is improved by packing it backwards and
//! then forwards again. The search stops at a lower bound, or when its share of work is spent.

mod graph;
mod list;
mod memory;
mod pressure;
mod slots;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use graph::{Edge, Graph, dependences};
pub use list::{Direction, Run};
pub use pressure::{Pressure, Usage};
use rustc_hash::FxHashMap;
pub use slots::Reservations;

use super::lives::Lives;
use super::program::{Block, Issue, Program};
use crate::mir::Reg;
use crate::target::{Effect, Tables};

/// Schedules every block that is not yet scheduled; if not `packed`, as one operation a word.
pub fn schedule(program: &mut Program, lives: &Lives, packed: bool) {
    let mut late = FxHashMap::default();
    for index in 0..program.blocks.len() {
        if !program.blocks[index].is_scheduled() && !program.blocks[index].ops.is_empty() {
            let issues = if packed { pack(program, lives, index, &late) } else { in_order(program, index) };
            let block = &mut program.blocks[index];
            let ops = std::mem::take(&mut block.ops);
            block.set_schedule(issues.into_iter().zip(ops).collect());
        }
        if program.blocks[index].is_scheduled() {
            slots::seat(program.tables, &mut program.blocks[index]);
            late = late_results(program.tables, &program.blocks[index]);
        }
    }
}

fn in_order(program: &Program, block: usize) -> Vec<Issue> {
    let slots = program.blocks[block].ops.iter().map(|op| program.tables.opcodes[op.opcode].slots);
    (0..).zip(slots).map(|(cycle, slots)| Issue { cycle, slot: slots.trailing_zeros() as usize }).collect()
}

/// How many cycles after the block's end each result that is still under way arrives.
fn late_results(tables: &Tables, block: &Block) -> FxHashMap<Reg, u32> {
    let end = block.issues.last().map_or(0, |issue| issue.cycle + 1);
    let arrivals =
        block.ops.iter().zip(&block.issues).map(|(op, issue)| (op, issue.cycle + tables.latency(op)));
    let late = arrivals.filter(|&(_, arrival)| arrival > end);
    late.flat_map(|(op, arrival)| op.dests.iter().map(move |&dest| (dest, arrival - end))).collect()
}

fn pack(program: &Program, lives: &Lives, index: usize, late: &FxHashMap<Reg, u32>) -> Vec<Issue> {
    let ops = &program.blocks[index].ops;
    let mut edges = dependences(program, ops);
    if ops.last().is_some_and(|op| program.tables.effect(op) == Effect::Control) {
        // A switch stands alone in its word.
        let (exit, latency) = (ops.len() as u32 - 1, program.switches(&program.blocks[index]).into());
        edges.extend((0..exit).map(|from| Edge { from, to: exit, latency }));
    }
    let mut graph = Graph::new(program.tables, ops, &edges);
    let mut first_reads = FxHashMap::default();
    if let Some(next) = program.blocks.get(index + 1) {
        for (op, issue) in next.ops.iter().zip(&next.issues).rev() {
            first_reads.extend(op.reads().map(|reg| (reg, issue.cycle)));
        }
    }
    for (position, op) in ops.iter().enumerate() {
        if !late.is_empty() {
            graph.releases[position] =
                op.reads().filter_map(|reg| late.get(&reg)).copied().max().unwrap_or(0);
        }
        for dest in op.dests.iter().filter(|&&dest| lives.of[dest].leaves(index)) {
            let awaited =
                program.tables.latency(op).saturating_sub(first_reads.get(dest).copied().unwrap_or(0));
            graph.tails[position] = graph.tails[position].max(awaited);
        }
    }
    search(&graph, &Pressure::new(program.tables, &Usage::of_block(program, lives, index)))
}

/// The shortest schedule that a bounded search finds.
pub fn search(graph: &Graph, pressure: &Pressure) -> Vec<Issue> {
    /// How many operations the passes beyond the first few may place.
    const EXTRA_WORK: usize = 3000;
    let heights = graph.longest_paths(Direction::Backward);
    let bound = lower_bound(graph, &heights);
    let rounds = (2 + EXTRA_WORK / 3 / graph.len()).min(graph.len()).min(16);
    let mut best: Option<(u32, Vec<Issue>)> = None;
    for round in 0..rounds as u32 {
        let mut priorities = priorities(&heights, round);
        let mut previous = u32::MAX;
        for passes_left in (0..3).rev() {
            let issues =
                Run { pressure: Some(pressure), margin: margin(round), ..Run::new(graph, &priorities) }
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

/// The critical path, then the order of the text, then the critical path with more and more noise. Low goes first.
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

/// How many registers an operation must leave free if it is started long before its turn.
fn margin(round: u32) -> i16 {
    [2, 2, 0, 1, 4][round as usize % 5]
}

/// When each operation would issue if the schedule were packed against its end.
fn latest_starts(graph: &Graph, issues: &[Issue]) -> Vec<u32> {
    let last_first: Vec<u32> = issues.iter().map(|issue| u32::MAX - issue.cycle).collect();
    let tails: Vec<u32> = graph.tails.iter().map(|tail| tail - 1).collect();
    let run = Run { direction: Direction::Backward, releases: &tails, ..Run::new(graph, &last_first) };
    run.schedule().unwrap_or_default().iter().map(|issue| u32::MAX - issue.cycle).collect()
}

/// The longest that any one kind of slot takes, if its operations wait only for their critical paths.
pub fn lower_bound(graph: &Graph, heights: &[u32]) -> u32 {
    let depths = graph.longest_paths(Direction::Forward);
    let mut bound = depths.iter().zip(heights).map(|(depth, height)| depth + height).max().unwrap_or(0);
    for (slot, info) in graph.tables.slots.iter().enumerate() {
        let members = (0..graph.len()).filter(|&node| graph.info(node).slots == 1 << slot);
        let mut waiting: Vec<(Reverse<u32>, u32)> =
            members.map(|node| (Reverse(depths[node]), heights[node])).collect();
        waiting.sort_unstable();
        let (mut ready, mut cycle) = (BinaryHeap::new(), 0);
        while !waiting.is_empty() || !ready.is_empty() {
            if let (Some(&(Reverse(next), _)), true) = (waiting.last(), ready.is_empty()) {
                cycle = next.max(cycle);
            }
            while let Some((_, height)) = waiting.pop_if(|(Reverse(depth), _)| *depth <= cycle) {
                ready.push(height);
            }
            for height in std::iter::from_fn(|| ready.pop()).take(info.count as usize) {
                bound = bound.max(cycle + height);
            }
            cycle += 1;
        }
    }
    bound
}
