//! If-conversion (Allen, Kennedy, Porterfield and Warren): guards a short arm when that is no slower than a jump
//! over it. Also removes jumps to the next operation, and merges straight-line blocks.
//!
//! ```text
//! (!c) jump L0; x = y; L0:    =>    (c) x = y
//! ```

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::cfg::{BasicBlock, Cfg, LiveRanges};
use crate::mir::{Guard, Op, Unit};
use crate::target::Effect;

/// Returns whether anything changed.
pub fn if_convert(cfg: &mut Cfg) -> bool {
    let ranges = LiveRanges::new(cfg);
    let mut arrivals: SecondaryMap<_, u32> = SecondaryMap::new();
    cfg.blocks.iter().filter_map(|block| block.jump).for_each(|label| arrivals[label] += 1);
    let mut changed = false;
    // For each block, the next one in the same loop that is not empty.
    let mut next_busy = vec![cfg.blocks.len(); cfg.blocks.len() + 1];
    for index in (0..cfg.blocks.len()).rev() {
        let block = &cfg.blocks[index];
        if let Some(label) = block.jump.filter(|&label| cfg.labels[label] > index) {
            let lands_after = |from: usize| cfg.labels[label] <= next_busy[from];
            let guard = block.ops.last().and_then(|jump| jump.guard).map(Guard::inverted);
            let is_only_way_in = cfg.blocks[index + 1].label.is_none_or(|label| arrivals[label] == 0);
            let skipped = match guard {
                _ if lands_after(index + 1) && !ends_loop(cfg, index) => Some(Vec::new()),
                Some(guard) if is_only_way_in && !ends_loop(cfg, index + 1) && lands_after(index + 2) => {
                    guarded(cfg, &ranges, index + 1, guard).inspect(|_| {
                        cfg.blocks[index + 1].ops.clear();
                    })
                }
                _ => None,
            };
            if let Some(skipped) = skipped {
                let jumps_on = skipped.last().is_some_and(|op| cfg.tables.effect(op) == Effect::Control);
                cfg.blocks[index].jump = cfg.blocks[index + 1].jump.take_if(|_| jumps_on);
                cfg.blocks[index].ops.pop();
                cfg.blocks[index].ops.extend(skipped);
                arrivals[label] -= 1;
                changed = true;
            }
        }
        let is_idle = cfg.blocks[index].ops.is_empty() && !ends_loop(cfg, index);
        next_busy[index] = if is_idle { next_busy[index + 1] } else { index };
    }
    join_blocks(cfg) || changed
}

fn ends_loop(cfg: &Cfg, block: usize) -> bool {
    cfg.blocks[block].within.is_some_and(|within| cfg.loops[within].last == block)
}

/// A block's operations under `guard`, if they take no longer than a jump over them.
fn guarded(cfg: &Cfg, ranges: &LiveRanges, index: usize, guard: Guard) -> Option<Vec<Op>> {
    let ops = &cfg.blocks[index].ops;
    let time: u32 = ops.iter().map(|op| cfg.tables.latency(op)).sum();
    let leaves = ops.iter().any(|op| cfg.tables.effect(op) == Effect::Control);
    // A jump on a mask asks for any lane, where a guard would enable each lane by itself.
    let is_scalar = cfg.tables.files[cfg.regs[guard.reg]].unit == Unit::Scalar;
    if time > 1 + cfg.tables.branch_penalty
        || !is_scalar
        || (leaves && (ops.len() > 1 || cfg.blocks[index].jump.is_none()))
    {
        return None;
    }
    let mut written = FxHashSet::default();
    let under_guard = |op: &Op| {
        // A register's first write must be a full one, and has no old value to preserve, so it stays unguarded.
        let is_first = |&dest: &_| ranges.of[dest].first_block() == index && !written.contains(&dest);
        let guarded = Op { guard: Some(guard), ..op.clone() };
        let result = match op.dests[..] {
            _ if op.guard.is_some() || op.dests.contains(&guard.reg) => None,
            [dest] if is_first(&dest) => op.address.is_none().then(|| op.clone()),
            [dest] if !ranges.of[dest].starts_inside() => None,
            [] if leaves => Some(guarded),
            [] | [_] => cfg.target.accepts(&guarded, &cfg.regs).then_some(guarded),
            _ => None,
        };
        written.extend(op.dests.iter().copied());
        result
    };
    ops.iter().map(under_guard).collect()
}

/// Merges the neighbouring blocks that no jump separates. Returns whether there were any.
fn join_blocks(cfg: &mut Cfg) -> bool {
    let mut used = EntitySet::new();
    used.extend(cfg.blocks.iter().filter_map(|block| block.jump));
    let (mut joined, mut positions): (Vec<BasicBlock>, _) = (Vec::new(), Vec::new());
    for mut block in std::mem::take(&mut cfg.blocks) {
        block.label = block.label.filter(|&label| used.contains(label));
        let falls_through = |last: &&mut BasicBlock| last.jump.is_none() && !cfg.switches(last);
        match joined.last_mut().filter(falls_through) {
            Some(last) if block.label.is_none() && last.within == block.within => {
                last.ops.append(&mut block.ops);
                last.jump = block.jump;
            }
            _ => joined.push(block),
        }
        positions.push(joined.len() - 1);
    }
    cfg.labels.values_mut().for_each(|block| *block = positions[*block]);
    cfg.loops
        .iter_mut()
        .for_each(|each| (each.first, each.last) = (positions[each.first], positions[each.last]));
    cfg.blocks = joined;
    cfg.blocks.len() < positions.len()
}
