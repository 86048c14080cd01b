//! Global spilling: chooses the values that stay in memory between blocks.
//!
//! Where a block's pressure is too high, the values that it does not use go first, in order of spill cost. As in
//! Chaitin's allocator, that cost is how often the blocks that use them run. A loop of one block works on copies:
//!
//! ```text
//! repeat: restore x; x = x + 1; save x    =>    restore t; repeat: t = t + 1; end; save t
//! ```

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::spill::operands;
use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{File, Op, Operand, Reg};

pub struct Demotion {
    pub demoted: EntitySet<Reg>,
    /// The blocks that are still short of registers.
    pub tight: Vec<bool>,
}

/// A block of this many operations saves about one access for each further register that it gets.
const OPERATIONS_PER_ACCESS: usize = 12;

pub fn demote(
    cfg: &mut Cfg,
    ranges: &LiveRanges,
    file: File,
    peaks: &[i32],
    constants: &SecondaryMap<Reg, Option<Op>>,
) -> Demotion {
    let size = cfg.tables.files[file].registers.size as i32;
    let mut costs: SecondaryMap<Reg, u64> = SecondaryMap::new();
    let mut starting = vec![Vec::new(); cfg.blocks.len()];
    let mentioned: Vec<Vec<Reg>> =
        (0..cfg.blocks.len()).map(|index| globals(cfg, ranges, index, file)).collect();
    for (index, regs) in mentioned.iter().enumerate() {
        let frequency = cfg.frequency(index).max(1);
        for &reg in regs {
            if costs[reg] == 0 {
                starting[ranges.of[reg].first_block()].push(reg);
            }
            let is_free = constants[reg].is_some() && costs[reg] == 0;
            costs[reg] = if is_free { 1 } else { costs[reg].saturating_add(frequency) };
        }
    }
    let mut demotion = Demotion { demoted: EntitySet::new(), tight: Vec::new() };
    let mut spare = Vec::new();
    let mut held: Vec<Reg> = Vec::new();
    for (index, block) in cfg.blocks.iter().enumerate() {
        held.append(&mut starting[index]);
        held.retain(|&reg| ranges.of[reg].leaves(index) && !demotion.demoted.contains(reg));
        let is_idle = |reg: &Reg| mentioned[index].binary_search(reg).is_err();
        let crossing_in_use = mentioned[index].iter().filter(|&&reg| ranges.of[reg].crosses(index)).count();
        let idle = held.iter().filter(|reg| is_idle(reg)).count();
        let mut excess =
            peaks[index] - ranges.crossing_in(index, file) + (crossing_in_use + idle) as i32 - size;
        if excess > 0 {
            held.sort_by_key(|&reg| (costs[reg], reg));
            let gain =
                cfg.frequency(index).saturating_mul(2 + (block.ops.len() / OPERATIONS_PER_ACCESS) as u64);
            let mut pinned = held.len() as i32;
            for &reg in held.iter().filter(|reg| is_idle(reg)) {
                if excess > 0 && (block.is_scheduled() || costs[reg] <= gain) {
                    demotion.demoted.insert(reg);
                    (excess, pinned) = (excess - 1, pinned - 1);
                }
            }
            if excess > 0 {
                let least_room = operands(cfg, &block.ops, file) as i32;
                let most_pinned = (size - least_room).min((pinned - excess).max(size / 2));
                held.retain(|&reg| !demotion.demoted.contains(reg));
                demotion.demoted.extend(held.iter().copied().take((pinned - most_pinned).max(0) as usize));
            }
        }
        demotion.tight.push(excess > 0);
        spare.push(-excess);
    }
    for index in 0..cfg.loops.len() {
        let block = cfg.loops[index].first;
        // The count of the loop may need one more register.
        if cfg.blocks[block].is_scheduled() || (spare[block] > 0 && is_simple(cfg, index)) {
            promote(
                cfg,
                ranges,
                block,
                mentioned[block].iter().copied().filter(|&reg| demotion.demoted.contains(reg)),
            );
        }
    }
    demotion
}

/// The registers of `file` that a block mentions and that live beyond it, sorted.
fn globals(cfg: &Cfg, ranges: &LiveRanges, block: usize, file: File) -> Vec<Reg> {
    let regs = cfg.blocks[block].ops.iter().flat_map(Op::regs);
    let mut regs: Vec<Reg> =
        regs.filter(|&reg| cfg.regs[reg] == file && !ranges.of[reg].is_local()).collect();
    regs.sort_unstable();
    regs.dedup();
    regs
}

/// Whether the loop is one block, which is left only at its end.
fn is_simple(cfg: &Cfg, index: usize) -> bool {
    let (first, last) = (cfg.loops[index].first, cfg.loops[index].last);
    first == last && cfg.blocks[first].jump.is_none_or(|label| cfg.labels[label] == first)
}

/// Lets a loop of one block work on copies of demoted registers, so that they move only before and after it.
fn promote(cfg: &mut Cfg, ranges: &LiveRanges, block: usize, regs: impl Iterator<Item = Reg>) {
    let written: FxHashSet<Reg> =
        cfg.blocks[block].ops.iter().flat_map(|op| op.dests.iter().copied()).collect();
    let mut stand_ins = FxHashMap::default();
    for reg in regs {
        let origin = cfg.blocks[block].ops[0].origin;
        let stand_in = cfg.new_like(reg);
        stand_ins.insert(reg, stand_in);
        if ranges.of[reg].first_block() < block {
            cfg.append(block - 1, cfg.copy(stand_in, Operand::Reg(reg), origin));
        }
        if written.contains(&reg) && ranges.of[reg].last_block() > block {
            let back = cfg.copy(reg, Operand::Reg(stand_in), origin);
            cfg.blocks[block + 1].ops.insert(0, back);
        }
    }
    for op in &mut cfg.blocks[block].ops {
        op.rename(|reg| stand_ins.get(&reg).copied().unwrap_or(reg));
    }
}
