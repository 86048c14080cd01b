//! Copy and constant propagation: an operation reads the source of a copy in place of its destination.
//!
//! ```text
//! b = a; c = b + 1    =>    b = a; c = a + 1
//! ```

use cranelift_entity::SecondaryMap;

use crate::cfg::{Cfg, LiveRanges};
use crate::mir::{Guard, Op, Operand, Reg, Unit};
use crate::target::Effect;

/// The copy that last wrote a register.
#[derive(Clone, Copy)]
struct AvailableCopy {
    source: Operand,
    guard: Option<Guard>,
    position: u32,
    /// Whether it holds beyond its block, because neither register is written again.
    lasting: bool,
}

struct Propagator {
    copies: SecondaryMap<Reg, Option<AvailableCopy>>,
    written_at: SecondaryMap<Reg, u32>,
    group_of: SecondaryMap<Reg, Option<usize>>,
    block_start: u32,
}

pub fn propagate(cfg: &mut Cfg, ranges: &LiveRanges) {
    // How often each register is written and where last, counting operations from 1.
    let mut writes: SecondaryMap<Reg, (u32, u32)> = SecondaryMap::with_capacity(cfg.regs.len());
    for (position, op) in (1..).zip(cfg.blocks.iter().flat_map(|block| &block.ops)) {
        op.dests.iter().for_each(|&dest| writes[dest] = (writes[dest].0 + 1, position));
    }
    let mut propagator = Propagator {
        copies: SecondaryMap::with_capacity(cfg.regs.len()),
        written_at: SecondaryMap::with_capacity(cfg.regs.len()),
        group_of: SecondaryMap::new(),
        block_start: 0,
    };
    for (index, group) in cfg.groups.iter().enumerate() {
        group.iter().for_each(|&member| propagator.group_of[member] = Some(index));
    }
    let mut position = 0;
    for index in 0..cfg.blocks.len() {
        let is_scheduled = cfg.blocks[index].is_scheduled();
        let mut ops = std::mem::take(&mut cfg.blocks[index].ops);
        propagator.block_start = position;
        for op in &mut ops {
            position += 1;
            if !is_scheduled {
                propagator.rewrite(cfg, op);
            }
            for &dest in &op.dests {
                propagator.written_at[dest] = position;
                propagator.copies[dest] = copied(cfg, op).filter(|_| !is_scheduled).map(|source| {
                    let lasting = writes[dest].0 == 1
                        && ranges.of[dest].starts_inside()
                        && source.reg().is_none_or(|reg| writes[reg].1 < position);
                    AvailableCopy { source, guard: op.guard, position, lasting }
                });
            }
        }
        cfg.blocks[index].ops = ops;
    }
}

/// The source of a copy, unless it has another width than the destination, or lanes that the destination lacks.
fn copied(cfg: &Cfg, op: &Op) -> Option<Operand> {
    let source = *op.sources.first().filter(|_| cfg.tables.effect(op) == Effect::Copy)?;
    let file = |reg| &cfg.tables.files[cfg.regs[reg]];
    let dest = file(op.dests[0]);
    let stands_in =
        |reg| file(reg).bits == dest.bits && (file(reg).unit == Unit::Scalar || dest.unit == Unit::Vector);
    source.reg().is_none_or(stands_in).then_some(source)
}

impl Propagator {
    /// What `op` can read in place of `reg`. `masked` says that it reads only the lanes that its guard enables.
    fn replacement(&self, op: &Op, reg: Reg, masked: bool) -> Option<Operand> {
        let copy = self.copies[reg]?;
        let is_intact = |reg| self.written_at[reg] < copy.position;
        let reaches = copy.lasting || copy.position > self.block_start;
        let covers_lanes =
            copy.guard.is_none_or(|guard| masked && op.guard == Some(guard) && is_intact(guard.reg));
        let in_place = op.dests.contains(&reg);
        let with_its_group = self.group_of[reg].is_some()
            && op.reads().any(|other| other != reg && self.group_of[other] == self.group_of[reg]);
        let holds = reaches && covers_lanes && copy.source.reg().is_none_or(is_intact);
        (holds && !in_place && !with_its_group).then_some(copy.source)
    }

    fn rewrite(&self, cfg: &Cfg, op: &mut Op) {
        let effect = cfg.tables.effect(op);
        let masked = effect != Effect::Exchange;
        let is_beside = |reg: Reg, other: Reg| cfg.regs[reg] == cfg.regs[other];
        if let Some(guard) = op.guard {
            // A mask has a bit for each lane, so most constants enable only some.
            let file = &cfg.tables.files[cfg.regs[guard.reg]];
            let is_uniform = |flag| file.unit == Unit::Scalar || file.bits == 1 || matches!(flag, 0 | -1);
            match self.replacement(op, guard.reg, false) {
                Some(Operand::Reg(reg)) if is_beside(reg, guard.reg) => {
                    op.guard = Some(Guard { reg, ..guard })
                }
                Some(Operand::Int(flag)) if is_uniform(flag) && (flag != 0) != guard.negated => {
                    op.guard = None
                }
                _ => {}
            }
        }
        for index in 0..op.sources.len() {
            let old = op.sources[index];
            if let Some(new) = old.reg().and_then(|reg| self.replacement(op, reg, masked)) {
                op.sources[index] = new;
                if !cfg.target.accepts(op, &cfg.regs) {
                    op.sources[index] = old;
                }
            }
        }
        if let Some(mut address) = op.address
            && let Some(base) = address.base
        {
            match self.replacement(op, base, masked) {
                Some(Operand::Reg(reg)) if is_beside(reg, base) => address.base = Some(reg),
                Some(Operand::Int(start)) => {
                    (address.base, address.offset) = (None, address.offset.wrapping_add(start))
                }
                _ => {}
            }
            op.address = Some(address);
        }
        // `0 + x` appears here when the first iteration of an accumulating loop has been peeled.
        if let (Effect::Add, &[Operand::Int(0), term] | &[term, Operand::Int(0)]) = (effect, &op.sources[..])
        {
            *op = Op { guard: op.guard, ..cfg.copy(op.dests[0], term, op.origin) };
        }
    }
}
