//! Copies into registers the operands that an instruction cannot encode, such as a second immediate.

use smallvec::SmallVec;

use super::emit::MirEmitter;
use super::invariants::share_of;
use crate::error::Error;
use crate::mir::{File, Node, Op, Operand, Reg, Unit};

/// A copy that this many operations have not read is made again, so that it does not hold a register for long.
const COPY_LIFETIME: usize = 200;

/// A copy of an operand, valid in the current basic block.
pub(super) struct OperandCopy {
    operand: Operand,
    file: File,
    reg: Reg,
    last_read: usize,
}

impl MirEmitter<'_> {
    /// Makes `op` one that the target accepts, with as few new registers as it can.
    pub(super) fn fit_operands(&mut self, op: &mut Op, unit: Unit) -> Result<(), Error> {
        let file = self.target.word_file(unit);
        while !self.target.accepts(op, &self.output.regs) {
            let is_foreign = |operand: Operand| {
                operand.reg().is_none_or(|reg| self.target.tables().files[self.output.regs[reg]].unit != unit)
            };
            let mut candidates: SmallVec<[usize; 3]> =
                (0..op.sources.len()).rev().filter(|&at| is_foreign(op.sources[at])).collect();
            // A constant waits for nothing, so its copy can be made early.
            candidates.sort_by_key(|&at| match op.sources[at] {
                Operand::Fixed(_) => 3,
                operand if self.has_copy(operand, file) => 0,
                Operand::Reg(_) => 2,
                _ => 1,
            });
            let probe = Operand::Reg(self.probe(file));
            let is_enough = |at: &&usize| {
                let mut trial = op.clone();
                trial.sources[**at] = probe;
                self.target.accepts(&trial, &self.output.regs)
            };
            let Some(&at) = candidates.iter().find(is_enough).or(candidates.first()) else {
                let mnemonic = self.target.tables().opcodes[op.opcode].mnemonic;
                return Err(Error::Internal(format!("`{mnemonic}` does not take {:?}", op.sources)));
            };
            op.sources[at] = Operand::Reg(self.copy_in(file, op.sources[at]));
        }
        Ok(())
    }

    /// A register of `file` that holds `operand`.
    pub(super) fn copy_in(&mut self, file: File, operand: Operand) -> Reg {
        if let Some(reg) = self.copy_before_loop(operand, file) {
            return reg;
        }
        let now = self.emitted;
        if let Some(at) = self.recent_copy(operand, file) {
            let reg = self.copies.remove(at).reg;
            self.copies.push(OperandCopy { operand, file, reg, last_read: now });
            return reg;
        }
        let reg = self.output.regs.push(file);
        let copy = Node::Op(self.target.copy(reg, file, operand, self.origin));
        let share = share_of(self.target.tables().files[file].registers.size);
        let is_invariant = operand.reg().is_none_or(|source| self.is_made_before_loop(source));
        let is_hoisting = self.is_hoisting;
        let frame = self.frame();
        if is_hoisting {
            frame.before.push(copy);
        } else if let Some(invariants) = frame.invariants.as_mut().filter(|_| is_invariant)
            && invariants.hold(file, share)
        {
            invariants.copies.push((operand, file, reg));
            frame.before.push(copy);
        } else {
            frame.nodes.push(copy);
            self.copies.push(OperandCopy { operand, file, reg, last_read: now });
            if self.copies.len() > share {
                self.copies.remove(0);
            }
        }
        reg
    }

    fn has_copy(&self, operand: Operand, file: File) -> bool {
        self.copy_before_loop(operand, file).is_some() || self.recent_copy(operand, file).is_some()
    }

    fn copy_before_loop(&self, operand: Operand, file: File) -> Option<Reg> {
        let copies = &self.frames.last()?.invariants.as_ref()?.copies;
        copies.iter().find(|copy| (copy.0, copy.1) == (operand, file)).map(|copy| copy.2)
    }

    fn recent_copy(&self, operand: Operand, file: File) -> Option<usize> {
        let is_fresh =
            |copy: &OperandCopy| !self.is_hoisting && self.emitted - copy.last_read < COPY_LIFETIME;
        self.copies.iter().position(|copy| (copy.operand, copy.file) == (operand, file) && is_fresh(copy))
    }

    /// A register of `file` that is never written, for asking the target what it accepts.
    fn probe(&mut self, file: File) -> Reg {
        *self.probes[file].get_or_insert_with(|| self.output.regs.push(file))
    }
}
