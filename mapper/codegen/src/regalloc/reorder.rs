//! If register pressure causes stalls, reschedules for latency and accepts more spills.
//!
//! A block is put in the order that it would have with twice the registers, and is then spilled again.
//!
//! ```text
//! a = load; (stall) use a; b = load; (stall) use b    =>    save x; a = load; b = load; use a; use b; restore x
//! ```

use crate::cfg::{Cfg, LiveRanges};
use crate::schedule::{
    DepGraph, ListScheduler, Pressure, RegUsage, Traversal, dependences, priorities, resource_bound,
};
use crate::target::{Effect, FileInfo, Spill, Tables};

/// A shorter block has too little to reorder.
const FEWEST_OPERATIONS: usize = 24;
/// Nothing is retried unless more than one cycle in this many is a stall.
const LEAST_WASTE: u64 = 16;

pub struct Retry {
    /// The round of [`priorities`] by which blocks are reordered, if they are.
    round: Option<u32>,
    /// How many more registers the spiller leaves to the scheduler.
    pub headroom: i32,
}

/// The one that most often helps comes first.
pub const RETRIES: [Retry; 3] = [
    Retry { round: Some(1), headroom: 1 },
    Retry { round: Some(0), headroom: 1 },
    Retry { round: None, headroom: 2 },
];

impl Retry {
    /// A reordered `cfg`, if its `scheduled` form, which takes `cycles`, stalls much because of register pressure.
    pub fn apply<'t>(&self, cfg: &Cfg<'t>, scheduled: &Cfg, cycles: u64) -> Option<Cfg<'t>> {
        let is_open = |&index: &usize| {
            !cfg.blocks[index].is_scheduled() && cfg.blocks[index].ops.len() >= FEWEST_OPERATIONS
        };
        let waste = |&index: &usize| {
            let block = &scheduled.blocks[index];
            let length = block.issues.last().map_or(0, |issue| issue.cycle + 1);
            let idle = length.saturating_sub(resource_bound(cfg.tables, block.ops.iter()).cycles);
            let matters = u64::from(idle) * LEAST_WASTE > length.into();
            if matters { cfg.frequency(index).saturating_mul(idle.into()) } else { 0 }
        };
        let is_worth_it =
            |blocks: &[usize]| blocks.iter().map(waste).fold(0, u64::saturating_add) > cycles / LEAST_WASTE;
        let mut blocks: Vec<usize> =
            (0..cfg.blocks.len()).filter(is_open).filter(|index| waste(index) > 0).collect();
        let ranges = is_worth_it(&blocks).then(|| LiveRanges::new(cfg))?;
        blocks.retain(|&index| {
            let usage = RegUsage::of_block(cfg, &ranges, index);
            may_gain_from_spills(cfg.tables, &usage, cfg.blocks[index].ops.len())
        });
        let mut reordered = is_worth_it(&blocks).then(|| cfg.clone())?;
        if let Some(round) = self.round {
            blocks.into_iter().for_each(|index| reorder(&mut reordered, &ranges, index, round));
        }
        Some(reordered)
    }
}

/// Whether a block is long enough, and its pressure high enough, for more spills to shorten it.
pub fn may_gain_from_spills(tables: &Tables, usage: &RegUsage, operations: usize) -> bool {
    let mut files = tables.files.values().zip(usage.peaks());
    operations >= FEWEST_OPERATIONS
        && files.any(|(file, peak)| spills_to_memory(file) && 4 * peak as u64 > 3 * file.registers.size)
}

fn spills_to_memory(file: &FileInfo) -> bool {
    matches!(file.spill, Spill::Memory { .. })
}

/// Puts a block in the order of its schedule on a machine with twice the registers.
fn reorder(cfg: &mut Cfg, ranges: &LiveRanges, index: usize, round: u32) {
    let ops = &cfg.blocks[index].ops;
    let usage = RegUsage::of_block(cfg, ranges, index);
    let limits = cfg.tables.files.values().zip(usage.peaks()).map(|(file, peak)| {
        let size = file.registers.size as i32;
        if spills_to_memory(file) { size.max(peak) + size } else { size }
    });
    let graph = DepGraph::new(cfg.tables, ops, &dependences(cfg, ops));
    let order = priorities(&graph.longest_paths(Traversal::Backward), round);
    let pressure = Pressure::within(&usage, limits);
    let Some(issues) =
        (ListScheduler { pressure: Some(&pressure), ..ListScheduler::new(&graph, &order) }).schedule()
    else {
        return;
    };
    let mut times: Vec<u32> = issues.iter().map(|issue| issue.cycle).collect();
    for (node, op) in ops.iter().enumerate().rev() {
        let first_use =
            graph.after(node, Traversal::Forward).iter().map(|&(next, _)| times[next as usize]).min();
        let frees_nothing = op.reads().all(|reg| !ranges.of[reg].is_local());
        match (cfg.tables.effect(op), first_use) {
            (Effect::Control, _) => times[node] = u32::MAX,
            // It issued early only because a slot was free. Moving it to its first use avoids a spill.
            (Effect::Load { .. } | Effect::Copy, Some(time)) if frees_nothing => times[node] = time,
            _ => {}
        }
    }
    let mut timed: Vec<_> = times.into_iter().zip(std::mem::take(&mut cfg.blocks[index].ops)).collect();
    timed.sort_by_key(|&(time, _)| time);
    cfg.blocks[index].ops = timed.into_iter().map(|(_, op)| op).collect();
}
