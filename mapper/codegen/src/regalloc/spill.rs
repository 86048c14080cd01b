//! Spills until the register pressure of every block, in program order, fits the files.
//!
//! For each file, `demote` chooses the values that stay in memory between blocks, and `belady` rewrites each block.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::belady::Spiller;
use super::demote::demote;
use crate::cfg::{Cfg, LiveRanges};
use crate::code::Spills;
use crate::error::{Error, Resource};
use crate::mir::{File, Op, Reg};
use crate::optimise::remove_dead;
use crate::schedule::RegUsage;
use crate::target::{Effect, Spill};

/// A block that spills leaves `headroom` more registers free than usual.
pub fn spill(cfg: &mut Cfg, headroom: i32) -> Result<(Spills, LiveRanges), Error> {
    let mut spills = Spills::default();
    let mut ranges = LiveRanges::new(cfg);
    let mut peaks = peaks(cfg, &ranges);
    for (file, info) in &cfg.tables.files {
        let peaks_in_file: Vec<i32> = peaks.iter().map(|peaks| peaks[file.index()]).collect();
        if peaks_in_file.iter().all(|&peak| peak as u64 <= info.registers.size) {
            continue;
        }
        let widest = match info.spill {
            Spill::Nowhere => peaks_in_file.iter().map(|&peak| peak as usize).max(),
            _ => cfg.blocks.iter().map(|block| operands(cfg, &block.ops, file)).max(),
        };
        Error::check(Resource::Registers(file), widest.unwrap_or(0) as u64, info.registers)?;
        let constants = constants(cfg, file);
        let demotion = demote(cfg, &ranges, file, &peaks_in_file, &constants);
        ranges = LiveRanges::new(cfg);
        let mut spiller = Spiller::new(file, &ranges, &demotion.demoted, constants, &mut spills);
        let mut in_memory = vec![0; cfg.blocks.len() + 1];
        for range in
            demotion.demoted.keys().filter(|&reg| demotion.demoted.contains(reg)).map(|reg| ranges.of[reg])
        {
            let from = range.first_block() + usize::from(range.starts_inside());
            in_memory[from] += 1;
            in_memory[from.max(range.last_block() + usize::from(!range.ends_inside()))] -= 1;
        }
        let mut absent = 0;
        for (index, &tight) in demotion.tight.iter().enumerate() {
            absent += in_memory[index];
            if !cfg.blocks[index].is_scheduled() {
                spiller.rewrite(
                    cfg,
                    index,
                    ranges.crossing_in(index, file) - absent,
                    tight.then_some(headroom),
                )?;
            }
        }
        remove_dead(cfg);
        ranges = LiveRanges::new(cfg);
        peaks = self::peaks(cfg, &ranges);
    }
    Ok((spills, ranges))
}

/// The most registers of each file that each block needs at once.
fn peaks(cfg: &Cfg, ranges: &LiveRanges) -> Vec<Vec<i32>> {
    let peak = |index: usize| {
        let block = &cfg.blocks[index];
        let usage = RegUsage::of_block(cfg, ranges, index);
        if block.is_scheduled() { usage.totals() } else { usage.peaks() }
    };
    (0..cfg.blocks.len()).map(peak).collect()
}

/// The most registers of `file` that one of `ops` needs at once.
pub fn operands(cfg: &Cfg, ops: &[Op], file: File) -> usize {
    let count = |regs: &mut dyn Iterator<Item = Reg>| {
        let mut regs: smallvec::SmallVec<[Reg; 8]> = regs.filter(|&reg| cfg.regs[reg] == file).collect();
        regs.sort_unstable();
        regs.dedup();
        regs.len()
    };
    let needs = |op: &Op| match cfg.keeps_dests(op) {
        true => count(&mut op.regs()),
        false => count(&mut op.reads()).max(count(&mut op.dests.iter().copied())),
    };
    ops.iter().map(needs).max().unwrap_or(0)
}

/// For each register that holds a constant, the one operation that writes it. These are rematerialised.
fn constants(cfg: &Cfg, file: File) -> SecondaryMap<Reg, Option<Op>> {
    let mut constants = SecondaryMap::new();
    let mut written = EntitySet::new();
    for op in cfg.blocks.iter().flat_map(|block| &block.ops) {
        let is_constant = cfg.tables.effect(op) == Effect::Copy && op.reads().next().is_none();
        for &dest in op.dests.iter().filter(|&&dest| cfg.regs[dest] == file) {
            if written.insert(dest) && is_constant {
                constants[dest] = Some(op.clone());
            } else if constants[dest].is_some() {
                constants[dest] = None;
            }
        }
    }
    constants
}
