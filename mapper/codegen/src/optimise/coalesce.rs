//! Copy coalescing, after Chaitin: merges the two registers of a copy if they do not interfere. The most frequent
//! copies go first.
//!
//! ```text
//! b = a + 1; a = b    =>    a = a + 1
//! ```

use std::cmp::Reverse;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;

use super::liveness::liveness;
use crate::cfg::{Cfg, LiveRanges};
use crate::mir::Reg;

pub fn coalesce(cfg: &mut Cfg) {
    let mut copies = Vec::new();
    for (index, block) in cfg.blocks.iter().enumerate().filter(|(_, block)| !block.is_scheduled()) {
        let frequency = Reverse(cfg.frequency(index));
        copies.extend(block.ops.iter().filter_map(|op| Some((frequency, cfg.plain_copy(op)?))));
    }
    if copies.is_empty() {
        return;
    }
    copies.sort_by_key(|&(frequency, _)| frequency);
    let mut wanted = EntitySet::new();
    wanted.extend(copies.iter().flat_map(|&(_, (dest, source))| [dest, source]));
    let mut live = liveness(cfg, &LiveRanges::new(cfg), &wanted);

    // Union by size keeps the chains short.
    let mut merged_into: SecondaryMap<Reg, Option<Reg>> = SecondaryMap::new();
    let name = |merged_into: &SecondaryMap<Reg, Option<Reg>>, reg| {
        std::iter::successors(Some(reg), |&reg| merged_into[reg]).last().unwrap_or(reg)
    };
    let mut interfering = FxHashSet::default();
    for (_, (dest, source)) in copies {
        let mut pair = [source, dest].map(|reg| name(&merged_into, reg));
        pair.sort_by_key(|&reg| live[reg].size());
        let [smaller, larger] = pair;
        if smaller == larger || interfering.contains(&pair) {
            continue;
        }
        if live[larger].interferes_with(&live[smaller], |reg| pair.contains(&name(&merged_into, reg))) {
            interfering.insert(pair);
        } else {
            let absorbed = std::mem::take(&mut live[smaller]);
            live[larger].absorb(absorbed);
            merged_into[smaller] = Some(larger);
        }
    }

    cfg.groups.iter_mut().flatten().for_each(|member| *member = name(&merged_into, *member));
    for index in 0..cfg.blocks.len() {
        let mut ops = std::mem::take(&mut cfg.blocks[index].ops);
        ops.iter_mut().for_each(|op| op.rename(|reg| name(&merged_into, reg)));
        if !cfg.blocks[index].is_scheduled() {
            ops.retain(|op| cfg.plain_copy(op).is_none_or(|(dest, source)| dest != source));
        }
        cfg.blocks[index].ops = ops;
    }
}
