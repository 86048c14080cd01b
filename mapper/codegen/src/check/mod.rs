//! Translation validation (Pnueli, Siegel and Singerman) of spilling, scheduling, register assignment and layout.
//!
//! The program is executed symbolically twice: before those passes, on virtual registers, and after them, word by
//! word on physical registers. Each block must store, branch on and count the same symbols in both. Every loop runs
//! twice, and the walk is repeated with other branch outcomes.

mod memory;
#[cfg(test)]
mod tests;

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use self::memory::{OverwriteCheck, SymbolicMemory};
use crate::cfg::Cfg;
use crate::mir::{File, Guard, Object, Op, Operand, Reg, Unit};
use crate::target::{Effect, Spill, SpillHome};

/// What a value is computed from, as a hash; `None` if that includes something never written.
type Symbol = Option<u64>;

fn symbol(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

pub fn check(
    before: &Cfg,
    after: &Cfg,
    numbers: &SecondaryMap<Reg, u32>,
    addresses: &SecondaryMap<Object, u64>,
) -> Result<(), String> {
    check_words(after, numbers)?;
    for jumps in [Jumps::None, Jumps::All, Jumps::Every(2), Jumps::Every(3)] {
        let mut walk = PathCheck {
            expected: SymbolicRun::new(before, None),
            found: SymbolicRun::new(after, Some(numbers)),
            overwrites: OverwriteCheck::new(after, addresses)?,
            jumps,
            jumps_met: 0,
        };
        walk.blocks(0, before.blocks.len() - 1, true)?;
        walk.overwrites.finish()?;
        if before.blocks.iter().all(|block| block.jump.is_none()) {
            break;
        }
    }
    Ok(())
}

/// Each word fits its slots, writes no register twice and names only registers that exist.
fn check_words(cfg: &Cfg, numbers: &SecondaryMap<Reg, u32>) -> Result<(), String> {
    let tables = cfg.tables;
    for (index, block) in cfg.blocks.iter().enumerate() {
        for word in block.words() {
            let (ops, issues) = (&block.ops[word.clone()], &block.issues[word.clone()]);
            let place = |reg: Reg| (cfg.regs[reg], numbers[reg]);
            let writers =
                |reg| ops.iter().flat_map(|op| &op.dests).filter(|&&dest| place(dest) == place(reg)).count();
            let is_legal = ops.iter().zip(issues).all(|(op, issue)| {
                let sharing = issues.iter().filter(|other| other.slot == issue.slot).count();
                tables.opcodes[op.opcode].slots >> issue.slot & 1 == 1
                    && sharing <= tables.slots[issue.slot].count as usize
                    && op.dests.iter().all(|&dest| writers(dest) == 1)
                    && op
                        .regs()
                        .all(|reg| u64::from(numbers[reg]) < tables.files[cfg.regs[reg]].registers.size)
                    && (tables.effect(op) != Effect::Control || word.end == block.ops.len())
            });
            if !is_legal {
                return Err(format!("block {index} has an illegal word at cycle {}", issues[0].cycle));
            }
        }
    }
    Ok(())
}

/// Which forward jumps a walk takes. To take none, not even those without a condition, visits every block.
#[derive(Clone, Copy)]
enum Jumps {
    None,
    All,
    Every(u32),
}

struct PathCheck<'a> {
    expected: SymbolicRun<'a>,
    found: SymbolicRun<'a>,
    overwrites: OverwriteCheck<'a>,
    jumps: Jumps,
    jumps_met: u32,
}

impl PathCheck<'_> {
    /// Returns the block that comes next. Loops run a second time only if `twice` is set, which bounds the work.
    fn blocks(&mut self, first: usize, last: usize, twice: bool) -> Result<usize, String> {
        let cfg = self.expected.cfg;
        let mut index = first;
        while index <= last {
            if let Some(inner) = cfg.loop_starting(index).filter(|_| index != first) {
                let (first, last) = (cfg.loops[inner].first, cfg.loops[inner].last);
                index = self.blocks(first, last, twice)?;
                if twice && index == last + 1 {
                    index = self.blocks(first, last, false)?;
                }
                continue;
            }
            self.compare(index)?;
            let block = &cfg.blocks[index];
            let target = block.jump.map(|label| cfg.labels[label]).filter(|&target| target > index);
            self.jumps_met += u32::from(target.is_some());
            let is_taken = match self.jumps {
                Jumps::None => false,
                Jumps::All => true,
                Jumps::Every(nth) => self.jumps_met.is_multiple_of(nth) || block.always_jumps(),
            };
            let next = target.filter(|_| is_taken).unwrap_or(index + 1);
            if index == first && next > last {
                (first + 1..=last).for_each(|skipped| self.overwrites.skip(skipped));
            }
            index = next;
        }
        Ok(index)
    }

    fn compare(&mut self, block: usize) -> Result<(), String> {
        self.overwrites.visit(block)?;
        let (expected, found) = (self.expected.run(block), self.found.run(block));
        let mut unmatched: FxHashMap<u64, i32> = FxHashMap::default();
        expected.iter().flatten().for_each(|&effect| *unmatched.entry(effect).or_default() += 1);
        found.iter().flatten().for_each(|&effect| *unmatched.entry(effect).or_default() -= 1);
        if expected.len() != found.len() || unmatched.values().any(|&missing| missing > 0) {
            return Err(format!("block {block} stores or tests a wrong value after allocation"));
        }
        for address in self.expected.cfg.blocks[block].ops.iter().filter_map(|op| op.address) {
            let contents = |runner: &SymbolicRun| {
                runner.memories.get(&address.object).unwrap_or(&SymbolicMemory::default()).summary()
            };
            if contents(&self.expected).is_some_and(|expected| Some(expected) != contents(&self.found)) {
                return Err(format!("block {block} stores to {} in a wrong order", address.object));
            }
        }
        Ok(())
    }
}

struct SymbolicRun<'a> {
    cfg: &'a Cfg<'a>,
    numbers: Option<&'a SecondaryMap<Reg, u32>>,
    cells: FxHashMap<(File, u32), Symbol>,
    memories: FxHashMap<Object, SymbolicMemory>,
}

impl<'a> SymbolicRun<'a> {
    fn new(cfg: &'a Cfg, numbers: Option<&'a SecondaryMap<Reg, u32>>) -> Self {
        Self { cfg, numbers, cells: FxHashMap::default(), memories: FxHashMap::default() }
    }

    fn cell(&self, reg: Reg) -> (File, u32) {
        (self.cfg.regs[reg], self.numbers.map_or(reg.as_u32(), |numbers| numbers[reg]))
    }

    fn read(&self, operand: Operand) -> Symbol {
        match operand {
            Operand::Reg(reg) => self.cells.get(&self.cell(reg)).copied().flatten(),
            constant => Some(symbol(constant)),
        }
    }

    /// Returns the block's observable effects.
    fn run(&mut self, block: usize) -> Vec<Symbol> {
        let block = &self.cfg.blocks[block];
        let (mut effects, mut writes, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for word in block.steps() {
            for op in &block.ops[word] {
                let result = self.evaluate(op);
                let is_spill =
                    op.address.is_some_and(|address| address.object.index() >= self.cfg.first_spill_slot);
                if op.dests.is_empty() && !is_spill {
                    effects.push(
                        result
                            .and(self.base(op))
                            .map(|base| symbol((result, base, op.address.map(|at| (at.object, at.offset))))),
                    );
                }
                let effect = self.cfg.tables.effect(op);
                if let (true, Some(bytes), Some(address)) = (effect.is_store(), effect.bytes(), op.address) {
                    let value = if is_spill { self.read(op.sources[0]) } else { result };
                    stores.push((address, self.base(op), bytes, value, op.guard.is_some()));
                }
                for (position, &dest) in op.dests.iter().enumerate() {
                    let unit = |reg| self.cfg.tables.files[self.cfg.regs[reg]].unit;
                    let is_whole =
                        |guard: Guard| unit(guard.reg) == Unit::Vector && unit(dest) == Unit::Scalar;
                    let value = match (op.guard, position) {
                        (Some(guard), _) if !is_whole(guard) => {
                            result.zip(self.read(Operand::Reg(dest))).map(|both| symbol((both, position)))
                        }
                        (_, 0) => result,
                        _ => result.map(|result| symbol((result, position))),
                    };
                    writes.push((self.cell(dest), value));
                }
            }
            self.cells.extend(writes.drain(..));
            for (address, base, bytes, value, is_guarded) in stores.drain(..) {
                self.memories.entry(address.object).or_default().store(
                    base,
                    address.offset,
                    bytes,
                    value,
                    is_guarded,
                );
            }
        }
        effects
    }

    fn base(&self, op: &Op) -> Symbol {
        let base = op.address.and_then(|at| at.base).map_or(Some(0), |base| self.read(Operand::Reg(base)))?;
        match self.cfg.tables.effect(op).is_indexed() {
            true => Some(symbol((base, self.read(op.sources[0])?))),
            false => Some(base),
        }
    }

    fn evaluate(&mut self, op: &Op) -> Symbol {
        if op.guard.is_none() && self.only_moves(op) {
            return self.read(op.sources[0]);
        }
        let mut parts = op.sources.iter().map(|&source| self.read(source)).collect::<Option<Vec<u64>>>()?;
        if let Some(guard) = op.guard {
            parts.extend([self.read(Operand::Reg(guard.reg))?, guard.negated.into()]);
        }
        let effect = self.cfg.tables.effect(op);
        if let (Effect::Address, Some(address)) = (effect, op.address) {
            parts.push(symbol((self.base(op)?, address.object, address.offset)));
        }
        if let (false, Some(bytes), Some(address)) = (effect.is_store(), effect.bytes(), op.address) {
            let base = self.base(op)?;
            let memory = self.memories.entry(address.object).or_default();
            if address.object.index() >= self.cfg.first_spill_slot {
                return memory.last_stored;
            }
            parts.push(symbol((address.object, memory.load(base, address.offset, bytes)?)));
        }
        Some(symbol((op.opcode, parts)))
    }

    /// Whether `op` is a copy, or brings a value back from the file that its own spills into.
    fn only_moves(&self, op: &Op) -> bool {
        let Cfg { target, tables, regs, .. } = self.cfg;
        let (&[dest], Some(source)) = (&op.dests[..], op.sources.first()) else { return false };
        let restores = |source: Reg| {
            matches!(tables.files[regs[dest]].spill, Spill::Into(other) if other == regs[source])
                && *op == target.restore(dest, regs[dest], SpillHome::Reg(source), op.origin)
        };
        tables.effect(op) == Effect::Copy || source.reg().is_some_and(restores)
    }
}
