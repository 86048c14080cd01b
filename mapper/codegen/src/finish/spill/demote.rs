//! Chooses which of the registers that live across blocks wait in memory between blocks.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::operands;
use crate::finish::lives::Lives;
use crate::finish::program::Program;
use crate::mir::{File, Op, Operand, Reg};

pub struct Plan {
    pub demoted: EntitySet<Reg>,
    /// The blocks that are still short of registers.
    pub tight: Vec<bool>,
}

/// A block of this many operations saves about one access for each further register that it gets.
const OPERATIONS_PER_ACCESS: usize = 12;

pub fn demote(
    program: &mut Program,
    lives: &Lives,
    file: File,
    peaks: &[i32],
    constants: &SecondaryMap<Reg, Option<Op>>,
) -> Plan {
    let size = program.tables.files[file].registers.size as i32;
    let mut costs: SecondaryMap<Reg, u64> = SecondaryMap::new();
    let mut starting = vec![Vec::new(); program.blocks.len()];
    let mentioned: Vec<Vec<Reg>> =
        (0..program.blocks.len()).map(|index| globals(program, lives, index, file)).collect();
    for (index, regs) in mentioned.iter().enumerate() {
        let frequency = program.frequency(index).max(1);
        for &reg in regs {
            if costs[reg] == 0 {
                starting[lives.of[reg].first_block()].push(reg);
            }
            let is_free = constants[reg].is_some() && costs[reg] == 0;
            costs[reg] = if is_free { 1 } else { costs[reg].saturating_add(frequency) };
        }
    }
    let mut plan = Plan { demoted: EntitySet::new(), tight: Vec::new() };
    let mut spare = Vec::new();
    let mut held: Vec<Reg> = Vec::new();
    for (index, block) in program.blocks.iter().enumerate() {
        held.append(&mut starting[index]);
        held.retain(|&reg| lives.of[reg].leaves(index) && !plan.demoted.contains(reg));
        let is_idle = |reg: &Reg| mentioned[index].binary_search(reg).is_err();
        let crossing_in_use = mentioned[index].iter().filter(|&&reg| lives.of[reg].crosses(index)).count();
        let idle = held.iter().filter(|reg| is_idle(reg)).count();
        let mut excess =
            peaks[index] - lives.crossing_in(index, file) + (crossing_in_use + idle) as i32 - size;
        if excess > 0 {
            held.sort_by_key(|&reg| (costs[reg], reg));
            let gain =
                program.frequency(index).saturating_mul(2 + (block.ops.len() / OPERATIONS_PER_ACCESS) as u64);
            let mut pinned = held.len() as i32;
            for &reg in held.iter().filter(|reg| is_idle(reg)) {
                if excess > 0 && (block.is_scheduled() || costs[reg] <= gain) {
                    plan.demoted.insert(reg);
                    (excess, pinned) = (excess - 1, pinned - 1);
                }
            }
            if excess > 0 {
                let least_room = operands(program, &block.ops, file) as i32;
                let most_pinned = (size - least_room).min((pinned - excess).max(size / 2));
                held.retain(|&reg| !plan.demoted.contains(reg));
                plan.demoted.extend(held.iter().copied().take((pinned - most_pinned).max(0) as usize));
            }
        }
        plan.tight.push(excess > 0);
        spare.push(-excess);
    }
    for index in 0..program.loops.len() {
        let block = program.loops[index].first;
        // The count of the loop may need one more register.
        if program.blocks[block].is_scheduled() || (spare[block] > 0 && is_simple(program, index)) {
            promote(
                program,
                lives,
                block,
                mentioned[block].iter().copied().filter(|&reg| plan.demoted.contains(reg)),
            );
        }
    }
    plan
}

/// The registers of `file` that a block mentions and that live beyond it, sorted.
fn globals(program: &Program, lives: &Lives, block: usize, file: File) -> Vec<Reg> {
    let regs = program.blocks[block].ops.iter().flat_map(Op::regs);
    let mut regs: Vec<Reg> =
        regs.filter(|&reg| program.regs[reg] == file && !lives.of[reg].is_local()).collect();
    regs.sort_unstable();
    regs.dedup();
    regs
}

/// Whether the loop is one block, which is left only at its end.
fn is_simple(program: &Program, index: usize) -> bool {
    let (first, last) = (program.loops[index].first, program.loops[index].last);
    first == last && program.blocks[first].jump.is_none_or(|label| program.labels[label] == first)
}

/// Lets a loop of one block work on copies of demoted registers, so that they move only before and after it.
fn promote(program: &mut Program, lives: &Lives, block: usize, regs: impl Iterator<Item = Reg>) {
    let written: FxHashSet<Reg> =
        program.blocks[block].ops.iter().flat_map(|op| op.dests.iter().copied()).collect();
    let mut stand_ins = FxHashMap::default();
    for reg in regs {
        let origin = program.blocks[block].ops[0].origin;
        let stand_in = program.another(reg);
        stand_ins.insert(reg, stand_in);
        if lives.of[reg].first_block() < block {
            program.append(block - 1, program.copy(stand_in, Operand::Reg(reg), origin));
        }
        if written.contains(&reg) && lives.of[reg].last_block() > block {
            let back = program.copy(reg, Operand::Reg(stand_in), origin);
            program.blocks[block + 1].ops.insert(0, back);
        }
    }
    for op in &mut program.blocks[block].ops {
        op.rename(|reg| stand_ins.get(&reg).copied().unwrap_or(reg));
    }
}
