//! Brings the register pressure of every block, in the order in which it is written, within the files.

mod block;
mod demote;
mod loosen;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use self::block::Spiller;
pub use self::loosen::{REMEDIES, can_be_loosened};
use super::copies::remove_dead;
use super::lives::Lives;
use super::program::Program;
use super::schedule::Usage;
use crate::mir::{File, Op, Reg};
use crate::target::{Effect, Spill};
use crate::{Error, Resource, Spills};

/// A block that spills leaves `headroom` more registers free than usual.
pub fn spill(program: &mut Program, headroom: i32) -> Result<(Spills, Lives), Error> {
    let mut spills = Spills::default();
    let mut lives = Lives::new(program);
    let mut peaks = peaks(program, &lives);
    for (file, info) in &program.tables.files {
        let peaks_in_file: Vec<i32> = peaks.iter().map(|peaks| peaks[file.index()]).collect();
        if peaks_in_file.iter().all(|&peak| peak as u64 <= info.registers.size) {
            continue;
        }
        let widest = match info.spill {
            Spill::Nowhere => peaks_in_file.iter().map(|&peak| peak as usize).max(),
            _ => program.blocks.iter().map(|block| operands(program, &block.ops, file)).max(),
        };
        Error::check(Resource::Registers(file), widest.unwrap_or(0) as u64, info.registers)?;
        let constants = constants(program, file);
        let plan = demote::demote(program, &lives, file, &peaks_in_file, &constants);
        lives = Lives::new(program);
        let mut spiller = Spiller::new(file, &lives, &plan.demoted, constants, &mut spills);
        let mut in_memory = vec![0; program.blocks.len() + 1];
        for life in plan.demoted.keys().filter(|&reg| plan.demoted.contains(reg)).map(|reg| lives.of[reg]) {
            let from = life.first_block() + usize::from(life.starts_inside());
            in_memory[from] += 1;
            in_memory[from.max(life.last_block() + usize::from(!life.ends_inside()))] -= 1;
        }
        let mut absent = 0;
        for (index, &tight) in plan.tight.iter().enumerate() {
            absent += in_memory[index];
            if !program.blocks[index].is_scheduled() {
                spiller.rewrite(
                    program,
                    index,
                    lives.crossing_in(index, file) - absent,
                    tight.then_some(headroom),
                )?;
            }
        }
        remove_dead(program);
        lives = Lives::new(program);
        peaks = self::peaks(program, &lives);
    }
    Ok((spills, lives))
}

/// The most registers of each file that each block needs at once.
fn peaks(program: &Program, lives: &Lives) -> Vec<Vec<i32>> {
    let peak = |index: usize| {
        let block = &program.blocks[index];
        let usage = Usage::of_block(program, lives, index);
        if block.is_scheduled() { usage.totals() } else { usage.peaks() }
    };
    (0..program.blocks.len()).map(peak).collect()
}

/// The most registers of `file` that one of `ops` needs at once.
fn operands(program: &Program, ops: &[Op], file: File) -> usize {
    let count = |regs: &mut dyn Iterator<Item = Reg>| {
        let mut regs: smallvec::SmallVec<[Reg; 8]> = regs.filter(|&reg| program.regs[reg] == file).collect();
        regs.sort_unstable();
        regs.dedup();
        regs.len()
    };
    let needs = |op: &Op| match program.keeps_dests(op) {
        true => count(&mut op.regs()),
        false => count(&mut op.reads()).max(count(&mut op.dests.iter().copied())),
    };
    ops.iter().map(needs).max().unwrap_or(0)
}

/// The one operation that writes each register that holds a constant.
fn constants(program: &Program, file: File) -> SecondaryMap<Reg, Option<Op>> {
    let mut constants = SecondaryMap::new();
    let mut written = EntitySet::new();
    for op in program.blocks.iter().flat_map(|block| &block.ops) {
        let is_constant = program.tables.effect(op) == Effect::Copy && op.reads().next().is_none();
        for &dest in op.dests.iter().filter(|&&dest| program.regs[dest] == file) {
            if written.insert(dest) && is_constant {
                constants[dest] = Some(op.clone());
            } else if constants[dest].is_some() {
                constants[dest] = None;
            }
        }
    }
    constants
}
