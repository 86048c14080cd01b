//! Lower bounds on the length of a schedule. For a loop, the resource bound is Rau's ResMII.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{DepGraph, Traversal};
use crate::code::LoopLimit;
use crate::mir::Op;
use crate::target::Tables;

#[derive(Clone, Copy)]
pub struct CycleBound {
    pub cycles: u32,
    pub limit: LoopLimit,
}

/// The cycles that the busiest slots need for `ops`.
pub fn slot_bound<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op>) -> CycleBound {
    let mut demands: Vec<(u32, u32)> = Vec::new();
    for info in ops.map(|op| &tables.opcodes[op.opcode]) {
        match demands.iter_mut().find(|(slots, _)| *slots == info.slots) {
            Some((_, count)) => *count += 1,
            None => demands.push((info.slots, 1)),
        }
    }
    let bounds = demands.iter().map(|&(slots, _)| {
        let confined: u32 =
            demands.iter().filter(|(others, _)| others & !slots == 0).map(|(_, count)| count).sum();
        let cycles = confined.div_ceil(tables.places(slots));
        CycleBound { cycles, limit: LoopLimit::Slot(tables.slots[slots.trailing_zeros() as usize].name) }
    });
    bounds
        .max_by_key(|bound| bound.cycles)
        .unwrap_or(CycleBound { cycles: 0, limit: LoopLimit::Slot(tables.slots[0].name) })
}

/// The cycles that the busiest slots or unpipelined unit need for `ops`.
pub fn resource_bound<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op> + Clone) -> CycleBound {
    let mut held = vec![0; tables.slots.len()];
    for info in ops.clone().map(|op| &tables.opcodes[op.opcode]) {
        info.holds.into_iter().for_each(|unit| held[unit] += info.latency);
    }
    let of_units = held
        .iter()
        .zip(&tables.slots)
        .map(|(&cycles, slot)| CycleBound { cycles, limit: LoopLimit::Unit(slot.name) });
    of_units.fold(slot_bound(tables, ops), |most, unit| if unit.cycles > most.cycles { unit } else { most })
}

/// A block's bound: the critical path, or the length that one kind of slot needs when its operations have only
/// release times and tails (Rim and Jain's relaxation).
pub fn lower_bound(graph: &DepGraph, heights: &[u32]) -> u32 {
    let depths = graph.longest_paths(Traversal::Forward);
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
