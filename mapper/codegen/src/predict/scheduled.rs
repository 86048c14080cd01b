//! The times of a block that has been scheduled. Unlike an estimate, they are exact.

use rustc_hash::FxHashMap;

use super::blocks::{Awaited, BlockEstimate, conflicts};
use crate::cfg::{BasicBlock, Cfg};
use crate::target::Effect;

pub fn time_block(cfg: &Cfg, block: &BasicBlock) -> BlockEstimate {
    let (tables, mut estimate) =
        (cfg.tables, BlockEstimate { conflicts: conflicts(cfg, &block.ops), ..Default::default() });
    let mut ready = FxHashMap::<Awaited, f64>::default();
    for word in block.words() {
        let ops = &block.ops[word.clone()];
        let unit = |op: &crate::mir::Op| tables.opcodes[op.opcode].holds.map(Awaited::Unit);
        let needed = || ops.iter().flat_map(|op| op.reads().map(Awaited::Register).chain(unit(op)));
        let now = needed().filter_map(|it| ready.get(&it).copied()).fold(estimate.length, f64::max);
        for from_outside in needed().filter(|it| !ready.contains_key(it)) {
            estimate.needs.entry(from_outside).or_insert(now);
        }
        for (position, op) in word.zip(ops) {
            let results = op.dests.iter().copied().map(Awaited::Register).chain(unit(op));
            ready.extend(results.map(|result| (result, now + f64::from(tables.latency(op)))));
            if tables.effect(op) == Effect::Fence {
                estimate.fences.push((position, now));
            }
        }
        // Indexed accesses take the banks in turn.
        estimate.length = now + ops.iter().filter(|op| tables.effect(op).is_indexed()).count().max(1) as f64;
    }
    let late = ready.into_iter().filter(|&(_, time)| time > estimate.length);
    estimate.late = late.map(|(result, time)| (result, time - estimate.length)).collect();
    estimate
}
