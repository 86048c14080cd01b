//! Speculative code motion: hoists operations above a branch, into the slots that idle while its condition is
//! computed. Only operations that cannot fault, and whose results are dead on the other path, move.
//!
//! ```text
//! c = a < b; (c) jump L0; t = a + 1    =>    c = a < b; t = a + 1; (c) jump L0
//! ```

use cranelift_entity::{EntityRef, EntitySet};

use super::{DepEdge, DepGraph, ListScheduler, RegUsage, Traversal, dependences};
use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Object, Op};

/// How many operations on each side of the branch are looked at.
const WINDOW: usize = 128;

pub fn speculate(cfg: &mut Cfg) {
    if cfg.blocks.iter().all(|block| block.jump.is_none()) {
        return;
    }
    let ranges = LiveRanges::new(cfg);
    let peaks = |cfg: &Cfg, block| RegUsage::of_block(cfg, &ranges, block).peaks();
    let fences = cfg.blocks.iter().flat_map(|block| &block.ops).filter(|op| cfg.tables.effect(op).is_fence());
    let mut transferred = EntitySet::new();
    transferred.extend(fences.filter_map(|op| Some(op.address?.object)));
    // All moves are chosen before any is made, while the live ranges are still valid.
    let mut moves = Vec::new();
    for (index, pair) in cfg.blocks.windows(2).enumerate() {
        let [block, next] = pair else { continue };
        if block.jump.is_some()
            && !block.always_jumps()
            && next.label.is_none()
            && next.within == block.within
        {
            let needs = peaks(cfg, index).into_iter().zip(peaks(cfg, index + 1));
            // A block may both lose and gain operations, so each move gets half of the spare registers.
            let spare = cfg.tables.files.values().zip(needs);
            let spare = spare.map(|(file, (here, after))| (file.registers.size as i32 - here.max(after)) / 2);
            moves.push((index, fillers(cfg, &ranges, &transferred, index, spare.collect())));
        }
    }
    for (index, positions) in moves {
        let mut ops: Vec<Option<Op>> = cfg.blocks[index + 1].ops.drain(..).map(Some).collect();
        positions
            .into_iter()
            .filter_map(|position| ops[position].take())
            .for_each(|op| cfg.append(index, op));
        cfg.blocks[index + 1].ops = ops.into_iter().flatten().collect();
    }
}

/// The positions in the next block of the operations that fit in the empty slots of this one, in their new order.
fn fillers(
    cfg: &Cfg,
    ranges: &LiveRanges,
    transferred: &EntitySet<Object>,
    index: usize,
    mut spare: Vec<i32>,
) -> Vec<usize> {
    let (own, next) = (&cfg.blocks[index].ops, &cfg.blocks[index + 1].ops);
    let ops = [&own[own.len().saturating_sub(WINDOW)..], &next[..next.len().min(WINDOW)]].concat();
    let jump = own.len().min(WINDOW) - 1;
    let mut edges = dependences(cfg, &ops);
    edges.extend((0..jump as u32).map(|from| DepEdge { from, to: jump as u32, latency: 0 }));
    let is_harmless = |op: &Op| {
        let info = &cfg.tables.opcodes[op.opcode];
        let starts_here =
            |&dest: &_| ranges.of[dest].first_block() > index && ranges.of[dest].starts_inside();
        // Where the branch is taken, a computed address may be out of range and a transfer still under way.
        !op.dests.is_empty()
            && !info.effect.is_indexed()
            && info.holds.is_none()
            && op
                .address
                .is_none_or(|address| address.base.is_none() && !transferred.contains(address.object))
            && op.dests.iter().all(starts_here)
    };
    let held_back = (jump + 1..ops.len()).filter(|&node| !is_harmless(&ops[node]));
    edges.extend(held_back.map(|node| DepEdge { from: jump as u32, to: node as u32, latency: 1 }));
    let graph = DepGraph::new(cfg.tables, &ops, &edges);
    let heights = graph.longest_paths(Traversal::Backward);
    let priority =
        |(node, height): (usize, u32)| (if node <= jump { u32::MAX / 2 } else { u32::MAX }) - height;
    let priorities: Vec<u32> = heights.into_iter().enumerate().map(priority).collect();
    let Some(issues) = ListScheduler::new(&graph, &priorities).schedule() else { return Vec::new() };

    let mut early: Vec<usize> =
        (jump + 1..ops.len()).filter(|&node| issues[node].cycle <= issues[jump].cycle).collect();
    early.sort_by_key(|&node| issues[node].cycle);
    let has_room = |&node: &usize| {
        ops[node].dests.iter().all(|&dest| {
            let left = &mut spare[cfg.regs[dest].index()];
            *left -= 1;
            *left >= 0
        })
    };
    early.into_iter().take_while(has_room).map(|node| node - jump - 1).collect()
}
