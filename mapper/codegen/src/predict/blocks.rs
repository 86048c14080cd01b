//! Estimates the length of each basic block, and the interval of each innermost loop.
//!
//! A block takes at least its lower bound, and at most about its greedy schedule. The estimate lies between them.
//!
//! The constants are fitted to the samples. `docs/internals/codegen.md` shows how the error depends on them.

use ir::{Pass, Passes};
use rustc_hash::FxHashMap;

use super::stalls;
use crate::cfg::{Cfg, LiveRanges};
use crate::error::Error;
use crate::mir::{Expected, Op, Reg};
use crate::modulo::{LoopEstimator, PipelineShape};
use crate::regalloc::{may_gain_from_spills, spill};
use crate::schedule::{DepEdge, DepGraph, RegUsage, Traversal, dependences, lower_bound, resource_bound};
use crate::target::{Effect, Tables};

/// The share of the greedy schedule's stalls that the real scheduler leaves. It is below 1 because that scheduler
/// tries more orders and improves each, and above 0 because no order can hide a latency without a free register.
const STALLS_AFTER_SEARCH: f64 = 0.7;
/// The same share in a block that `regalloc::reorder` may retry. More spills free registers, which removes about
/// half of the remaining stalls.
const STALLS_AFTER_SPILLING: f64 = 0.35;
/// What each cycle of load latency adds to that share, since the reloads stall too. At a latency of 14 cycles the
/// share reaches `STALLS_AFTER_SEARCH`, and spilling gains nothing.
const STALLS_PER_LOAD_CYCLE: f64 = 0.025;
/// How much longer values live in a kernel than in program order, since operations wait for modulo slots. It only
/// decides when to run the modulo scheduler in place of trusting the bound, so too high a value costs time and too
/// low a value costs accuracy.
const LIFETIME_GROWTH: f64 = 1.5;

/// What an operation may have to wait for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Awaited {
    Register(Reg),
    /// A unit that is not pipelined.
    Unit(usize),
}

/// The estimate for one block. Times count from its start.
#[derive(Default)]
pub struct BlockEstimate {
    pub length: f64,
    /// The part of the length in which the busiest slot idles, and that a neighbour could fill.
    pub idle: f64,
    /// How much longer it is if more spills remove no stalls.
    pub uncertainty: f64,
    /// The latest time at which each operand from an earlier block may arrive.
    pub needs: FxHashMap<Awaited, f64>,
    /// The results that arrive after the block's end, and how long after.
    pub late: Vec<(Awaited, f64)>,
    /// The position and the time of each start or await of a transfer.
    pub fences: Vec<(usize, f64)>,
    /// The cycles for which conflicts between banks stop the machine. They are not part of the length.
    pub conflicts: f64,
    /// For the body of a loop whose iterations can overlap.
    pub overlap: Option<PipelineShape>,
}

/// The program with the spills that its registers force, and an estimate for each of its blocks.
pub fn estimate_all(mut cfg: Cfg, passes: Passes) -> Result<(Cfg, Vec<BlockEstimate>), Error> {
    let (_, ranges) = spill(&mut cfg, 0)?;
    let is_scheduled = passes.enabled(Pass::Schedule);
    let mut estimates: Vec<BlockEstimate> =
        (0..cfg.blocks.len()).map(|index| estimate_block(&cfg, &ranges, index, is_scheduled)).collect();
    for index in (0..cfg.loops.len()).filter(|_| is_scheduled && passes.enabled(Pass::Pipeline)) {
        let first = cfg.loops[index].first;
        estimates[first].overlap = overlap(&mut cfg, &ranges, index, &estimates[first], passes);
    }
    Ok((cfg, estimates))
}

/// The uncertain cycles of all blocks, as a share of the expected ones.
pub fn uncertainty(cfg: &Cfg, estimates: &[BlockEstimate]) -> f64 {
    let (mut uncertain, mut expected) = (0.0, 1.0);
    for (index, BlockEstimate { length, uncertainty, overlap, .. }) in estimates.iter().enumerate() {
        let times = cfg.frequency(index) as f64;
        uncertain += times * overlap.map_or(*uncertainty, |_| 0.0);
        expected += times * overlap.map_or(*length, |shape| shape.interval.into());
    }
    uncertain / expected
}

fn estimate_block(cfg: &Cfg, ranges: &LiveRanges, index: usize, is_scheduled: bool) -> BlockEstimate {
    let (ops, tables) = (&cfg.blocks[index].ops, cfg.tables);
    let mut edges = dependences(cfg, ops);
    let last = ops.len().saturating_sub(1) as u32;
    if !is_scheduled {
        edges.extend((0..last).map(|from| DepEdge { from, to: from + 1, latency: 1 }));
    } else if ops.last().is_some_and(|op| tables.effect(op) == Effect::Control) {
        let latency = cfg.switches(&cfg.blocks[index]).into();
        edges.extend((0..last).map(|from| DepEdge { from, to: last, latency }));
    }
    let graph = DepGraph::new(tables, ops, &edges);
    let [depths, heights] = [Traversal::Forward, Traversal::Backward].map(|way| graph.longest_paths(way));
    let busy = busy(tables, ops.iter());
    let least = f64::from(lower_bound(&graph, &heights)).max(busy);
    let usage = RegUsage::of_block(cfg, ranges, index);
    let greedy = stalls::greedy_length(&graph, &heights, &usage, least);
    let (is_cramped, waits) = (may_gain_from_spills(tables, &usage, ops.len()), (greedy - least).max(0.0));
    let share = if is_cramped { stalls_after_spilling(tables) } else { STALLS_AFTER_SEARCH };
    let (length, uncertainty) = (least + waits * share, if is_cramped { waits * (1.0 - share) } else { 0.0 });
    let latest = |position: usize| length - f64::from(heights[position]);
    // An operation's time in the block is about proportional to its position in program order.
    let likely = |position: usize| {
        (length * position as f64 / ops.len() as f64).min(latest(position)).max(depths[position].into())
    };
    let mut estimate = BlockEstimate {
        length,
        uncertainty,
        idle: least - busy,
        conflicts: conflicts(cfg, ops),
        ..BlockEstimate::default()
    };
    for (position, op) in ops.iter().enumerate() {
        for reg in op.reads().filter(|&reg| ranges.of[reg].enters(index)) {
            let need = estimate.needs.entry(Awaited::Register(reg)).or_insert(length);
            *need = need.min(latest(position));
        }
        let delay = f64::from(depths[position] + tables.latency(op)) - length;
        let leaving = op.dests.iter().filter(|&&dest| delay > 0.0 && ranges.of[dest].leaves(index));
        estimate.late.extend(leaving.map(|&dest| (Awaited::Register(dest), delay)));
        if tables.effect(op) == Effect::Fence {
            estimate.fences.push((position, likely(position)));
        }
    }
    estimate
}

/// What is expected of an indexed access. The compiler lays out the others so that their lanes do not meet.
pub fn bank_cycles(cfg: &Cfg, op: &Op) -> Option<Expected> {
    cfg.objects[op.address.filter(|_| cfg.tables.effect(op).is_indexed())?.object].traffic.bank_cycles
}

pub fn conflicts(cfg: &Cfg, ops: &[Op]) -> f64 {
    ops.iter().filter_map(|op| bank_cycles(cfg, op)).map(|cycles| cycles.mean() - 1.0).sum()
}

/// Spills help less the longer it takes to load them back.
fn stalls_after_spilling(tables: &Tables) -> f64 {
    let loads = tables.opcodes.values().filter(|info| matches!(info.effect, Effect::Load { .. }));
    let latency = loads.map(|info| info.latency).max().unwrap_or(0);
    (STALLS_AFTER_SPILLING + STALLS_PER_LOAD_CYCLE * f64::from(latency)).min(STALLS_AFTER_SEARCH)
}

/// The cycles of the busiest slots or unit. Only one indexed access issues in a cycle, whichever slot it is in.
fn busy<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op> + Clone) -> f64 {
    let ops = ops.filter(|op| tables.effect(op) != Effect::Keep);
    indexed_accesses(tables, ops.clone()).max(resource_bound(tables, ops).cycles).into()
}

fn indexed_accesses<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op>) -> u32 {
    ops.filter(|op| tables.effect(op).is_indexed()).count() as u32
}

fn overlap(
    cfg: &mut Cfg,
    ranges: &LiveRanges,
    index: usize,
    body: &BlockEstimate,
    passes: Passes,
) -> Option<PipelineShape> {
    let this = &cfg.loops[index];
    let (block, trips) = (this.first, cfg.trips(this));
    let is_spill = |op: &Op| op.address.is_some_and(|at| at.object.as_u32() as usize >= cfg.first_spill_slot);
    let ops = &cfg.blocks[block].ops;
    if block != this.last || !cfg.can_split_count(this) || cfg.blocks[block].jump.is_some() {
        return None;
    }
    if ops.is_empty() || ops.iter().any(|op| is_spill(op) || cfg.tables.effect(op) == Effect::Fence) {
        return None;
    }
    let indexed = indexed_accesses(cfg.tables, ops.iter());
    let peaks = RegUsage::of_block(cfg, ranges, block).peaks();
    let estimator = LoopEstimator::new(cfg, ranges, index, passes.enabled(Pass::Unroll));
    let ideal = estimator.ideal(trips.is_some());
    let stages = (body.length / f64::from(ideal.interval)).ceil() as u32;
    // Each iteration in flight has values of its own, and any overlap puts at least two in flight.
    let is_crowded = cfg.tables.files.iter().zip(peaks).any(|((file, info), peak)| {
        let fixed = ranges.crossing_in(block, file);
        f64::from(fixed) + LIFETIME_GROWTH * f64::from(peak - fixed) * f64::from(stages.max(2))
            > info.registers.size as f64
    });
    let shape = if is_crowded { estimator.trial(cfg, trips.is_some())? } else { ideal };
    Some(PipelineShape { interval: shape.interval.max(indexed), ..shape })
}
