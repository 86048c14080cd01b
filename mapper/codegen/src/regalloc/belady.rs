//! Spills within one block, by Belady's rule: evicts the value whose next use is furthest away.
//!
//! The distance counts double for a value that needs no store, because it is already saved or can be rematerialised.
//!
//! ```text
//! a = ...; b = ...; c = ...; use b, c; use a
//!     =>  a = ...; b = ...; save a; c = ...; use b, c; restore a; use a      (two registers)
//! ```

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use ir::Origin;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::cfg::{Cfg, LiveRanges};
use crate::code::Spills;
use crate::error::{Error, Resource};
use crate::mir::{Address, File, ObjectInfo, Op, Reg, Role};
use crate::target::{Effect, Spill, SpillHome};

const NEVER: u32 = u32::MAX;

/// One register in this many stays free in a block that spills, so that the scheduler can start restores early.
const HEADROOM_SHARE: i32 = 10;

/// What the rest of the block does with one operation's registers.
#[derive(Default)]
struct NextUses {
    /// When each of its registers is next read.
    next_reads: SmallVec<[(Reg, u32); 4]>,
    /// The destinations that the block does not write again.
    last_writes: SmallVec<[Reg; 2]>,
    /// Whether it is a load that gives the same value for the rest of the block.
    repeatable: bool,
}

#[derive(Clone, Default)]
struct SpillState {
    /// The register that holds it, while one does.
    name: Option<Reg>,
    next_read: u32,
    /// Whether its spill slot is up to date.
    saved: bool,
    home: Option<SpillHome>,
    /// Whether its original register has been used, so that a reload needs a new one.
    named: bool,
}

pub struct Spiller<'a> {
    file: File,
    ranges: &'a LiveRanges,
    demoted: &'a EntitySet<Reg>,
    /// For each value that can be rematerialised, the operation that does it.
    recipes: SecondaryMap<Reg, Option<Op>>,
    values: SecondaryMap<Reg, SpillState>,
    spills: &'a mut Spills,
    block: usize,
    position: u32,
    /// The values in registers that may be evicted.
    resident: Vec<Reg>,
    /// The registers left for `resident`.
    room: i32,
    headroom: i32,
    output: Vec<Op>,
}

impl<'a> Spiller<'a> {
    pub fn new(
        file: File,
        ranges: &'a LiveRanges,
        demoted: &'a EntitySet<Reg>,
        recipes: SecondaryMap<Reg, Option<Op>>,
        spills: &'a mut Spills,
    ) -> Self {
        let (values, resident, output) = Default::default();
        Self {
            file,
            ranges,
            demoted,
            recipes,
            values,
            spills,
            block: 0,
            position: 0,
            resident,
            room: 0,
            headroom: 0,
            output,
        }
    }

    /// `crossing` registers are taken all through the block. Only a block that is short of them has `headroom`.
    pub fn rewrite(
        &mut self,
        cfg: &mut Cfg,
        block: usize,
        crossing: i32,
        headroom: Option<i32>,
    ) -> Result<(), Error> {
        let ops = std::mem::take(&mut cfg.blocks[block].ops);
        let size = cfg.tables.files[self.file].registers.size as i32;
        (self.block, self.room) = (block, size - crossing);
        self.headroom = headroom.map_or(0, |more| size / HEADROOM_SHARE + more);
        let all_uses = self.look_ahead(cfg, &ops);
        for (position, (op, uses)) in (0..).zip(ops.into_iter().zip(all_uses)) {
            self.position = position;
            self.step(cfg, op, &uses)?;
        }
        cfg.blocks[block].ops = std::mem::take(&mut self.output);
        Ok(())
    }

    /// Whether later blocks expect the value in its register.
    fn is_pinned(&self, reg: Reg) -> bool {
        self.ranges.of[reg].leaves(self.block) && !self.demoted.contains(reg)
    }

    /// Computes the next uses in a backward walk, and leaves `values` as they are at the block's start.
    fn look_ahead(&mut self, cfg: &Cfg, ops: &[Op]) -> Vec<NextUses> {
        let mut movable = Vec::new();
        let (mut seen, mut written, mut stored) =
            (FxHashSet::default(), FxHashSet::default(), FxHashSet::default());
        let mut all_uses: Vec<NextUses> = Vec::with_capacity(ops.len());
        for (position, op) in ops.iter().enumerate().rev() {
            let mut uses = NextUses::default();
            for reg in op.regs().filter(|&reg| cfg.regs[reg] == self.file) {
                if self.is_pinned(reg) {
                    continue;
                }
                if seen.insert(reg) {
                    self.values[reg].next_read = NEVER;
                    movable.push(reg);
                }
                if uses.next_reads.iter().all(|&(other, _)| other != reg) {
                    uses.next_reads.push((reg, self.values[reg].next_read));
                }
            }
            for &(reg, _) in &uses.next_reads {
                let is_read = cfg.keeps_dests(op) || op.reads().any(|read| read == reg);
                self.values[reg].next_read = if is_read { position as u32 } else { NEVER };
            }
            uses.last_writes = op.dests.iter().copied().filter(|&dest| written.insert(dest)).collect();
            if let Some(address) = op.address {
                // Repeating the load extends its base's live range, which is safe only if the base's file is spilled
                // later.
                let stays = |base| cfg.regs[base].index() > self.file.index() && !written.contains(&base);
                match cfg.tables.effect(op) {
                    Effect::Load { .. } => {
                        uses.repeatable = op.guard.is_none()
                            && !stored.contains(&address.object)
                            && address.base.is_none_or(stays);
                    }
                    _ => drop(stored.insert(address.object)),
                }
            }
            all_uses.push(uses);
        }
        for reg in movable {
            let value = &mut self.values[reg];
            value.saved = self.demoted.contains(reg);
            value.named = !self.ranges.of[reg].is_local();
            if !value.saved && value.next_read != NEVER {
                value.name = Some(reg);
                self.resident.push(reg);
            }
        }
        all_uses.reverse();
        all_uses
    }

    fn step(&mut self, cfg: &mut Cfg, mut op: Op, uses: &NextUses) -> Result<(), Error> {
        let movable: SmallVec<[Reg; 4]> = uses.next_reads.iter().map(|&(reg, _)| reg).collect();
        let dests = op.dests.clone();
        let keeps = cfg.keeps_dests(&op);
        // A copy of a value that is not in a register is just its restore.
        let absent =
            |(_, source): &(Reg, Reg)| movable.contains(source) && self.values[*source].name.is_none();
        if let Some((dest, source)) = cfg.plain_copy(&op).filter(absent) {
            op = self.restore(cfg, source, dest, op.origin);
        }
        for &reg in &movable {
            let is_read = keeps || op.reads().any(|read| read == reg);
            if is_read && self.values[reg].name.is_none() {
                self.make_room(cfg, &movable, op.origin)?;
                let name = self.admit(cfg, reg);
                let restore = self.restore(cfg, reg, name, op.origin);
                self.output.push(restore);
            }
        }
        op.rename_reads(|reg| self.values[reg].name.unwrap_or(reg));
        for &(reg, next_read) in &uses.next_reads {
            self.values[reg].next_read = next_read;
            if if dests.contains(&reg) { !keeps } else { next_read == NEVER } {
                self.release(reg);
            }
        }
        for (index, &dest) in dests.iter().enumerate() {
            if cfg.regs[dest] != self.file {
                continue;
            }
            let is_movable = movable.contains(&dest);
            if is_movable && !keeps {
                self.make_room(cfg, &dests, op.origin)?;
                self.admit(cfg, dest);
            } else if !is_movable && !self.ranges.of[dest].enters(self.block) && !self.values[dest].named {
                self.make_room(cfg, &dests, op.origin)?;
                self.values[dest].named = true;
                self.room -= 1;
            }
            op.dests[index] = self.values[dest].name.unwrap_or(dest);
        }
        self.record_writes(cfg, op, &dests, uses);
        Ok(())
    }

    fn record_writes(&mut self, cfg: &mut Cfg, op: Op, dests: &[Reg], uses: &NextUses) {
        let origin = op.origin;
        if let [dest] = *dests
            && uses.repeatable
            && self.ranges.of[dest].is_local()
            && uses.last_writes.contains(&dest)
        {
            self.recipes[dest] = Some(op.clone());
        }
        self.output.push(op);
        for &(reg, next_read) in uses.next_reads.iter().filter(|(reg, _)| dests.contains(reg)) {
            self.values[reg].saved = false;
            if self.ranges.of[reg].leaves(self.block) && uses.last_writes.contains(&reg) {
                self.save(cfg, reg, origin);
            }
            if next_read == NEVER {
                self.release(reg);
            }
        }
    }

    fn admit(&mut self, cfg: &mut Cfg, reg: Reg) -> Reg {
        let name = if self.values[reg].named { cfg.new_like(reg) } else { reg };
        (self.values[reg].name, self.values[reg].named) = (Some(name), true);
        self.resident.push(reg);
        name
    }

    fn release(&mut self, reg: Reg) {
        self.values[reg].name = None;
        self.resident.retain(|&other| other != reg);
    }

    /// Frees one register, without touching those in `needed`.
    fn make_room(&mut self, cfg: &mut Cfg, needed: &[Reg], origin: Origin) -> Result<(), Error> {
        while self.resident.len() as i32 + self.headroom >= self.room {
            let merit = |&reg: &Reg| {
                let is_clean = self.values[reg].saved || self.recipes[reg].is_some();
                u64::from(self.values[reg].next_read - self.position) << u32::from(is_clean)
            };
            let Some(victim) =
                self.resident.iter().copied().filter(|reg| !needed.contains(reg)).max_by_key(merit)
            else {
                let limit = cfg.tables.files[self.file].registers;
                let needed = limit.size as i64 + i64::from(self.resident.len() as i32 + 1 - self.room);
                return Error::check(Resource::Registers(self.file), needed as u64, limit);
            };
            self.save(cfg, victim, origin);
            self.release(victim);
        }
        Ok(())
    }

    fn home(&mut self, cfg: &mut Cfg, reg: Reg) -> SpillHome {
        let file = cfg.tables.files[self.file];
        *self.values[reg].home.get_or_insert_with(|| match file.spill {
            Spill::Into(other) => SpillHome::Reg(cfg.regs.push(other)),
            Spill::Nowhere => unreachable!("such a file has been refused if it is full"),
            Spill::Memory { bytes } => {
                let slot = ObjectInfo::new(file.unit, bytes.into(), Role::Scratch);
                SpillHome::Memory(Address { object: cfg.objects.push(slot), base: None, offset: 0 })
            }
        })
    }

    fn save(&mut self, cfg: &mut Cfg, reg: Reg, origin: Origin) {
        if let (Some(name), false, None) = (self.values[reg].name, self.values[reg].saved, &self.recipes[reg])
        {
            let home = self.home(cfg, reg);
            self.output.push(cfg.target.save(home, name, self.file, origin));
            self.values[reg].saved = true;
            self.spills.saves += 1;
        }
    }

    fn restore(&mut self, cfg: &mut Cfg, reg: Reg, into: Reg, origin: Origin) -> Op {
        self.spills.restores += 1;
        match &self.recipes[reg] {
            Some(recipe) => Op { dests: [into][..].into(), ..recipe.clone() },
            None => {
                let home = self.home(cfg, reg);
                cfg.target.restore(into, self.file, home, origin)
            }
        }
    }
}
