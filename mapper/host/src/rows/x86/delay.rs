//! Delays each store of a template's result by one iteration, to avoid 4K aliasing.
//!
//! A load waits for an earlier store whose address has the same low twelve bits. Large arrays all start at the same
//! offset in their pages. So with rows of 4,096 bytes, each vector's loads would wait for the previous vector's stores,
//! which halves a small filter's speed. The first iteration stores an undefined value, which the second overwrites.

use iced_x86::{Code as Form, Register};
use lir::Width;

use super::assembler::AsmOperand::{self, Mem, Reg};
use super::{Emitter, scalar};
use crate::rows::code::{Op, RowAddress, RowCode};
use crate::rows::isa::Instruction;
use crate::rows::{RowOperand, RowSet};

/// The previous iteration's byte offset along the row.
pub const BEHIND: Register = Register::R11;
/// A delayed result with no free register waits in memory, which costs another load and another store.
pub const MOST_DELAYED: usize = 16;

/// A store, and where its value waits.
#[derive(Clone, Copy)]
pub struct Delayed {
    position: usize,
    place: RowAddress,
    width: Width,
    pub held: AsmOperand,
}

impl Emitter {
    /// Chooses the stores to delay. All have the same pixel size, since only one register tracks the offset.
    pub fn plan_delays(&mut self, code: &RowCode, operands: &[RowOperand], rows: usize, registers: u32) {
        let reads_neighbours = |operand: &RowOperand| {
            matches!(operand.rows, RowSet::Image(_)) && operand.reach != Default::default()
        };
        let targets = || {
            operands
                .iter()
                .filter(|operand| matches!(operand.rows, RowSet::Target(_)) && operand.layout.channels == 1)
        };
        let Some(first) =
            targets().next().filter(|_| code.labels.is_empty() && operands.iter().any(reads_neighbours))
        else {
            return;
        };
        let mut free = code.first_unused(false) as u32..registers;
        for (position, &Op { instruction, place, .. }) in code.numbered_ops() {
            let is_target = targets()
                .any(|target| place.pointer.is_some_and(|pointer| target.pointers(rows).contains(&pointer)));
            if let Instruction::Store(width) = instruction
                && is_target
                && [width.bytes() as usize, first.layout.pixel_bytes()] == [place.pitch; 2]
                && self.delayed.len() < MOST_DELAYED
            {
                let slot = Mem(Register::RDX, Register::None, 0)
                    .further(code.spill_bytes.next_multiple_of(64) + 64 * self.delayed.len());
                let held = free.next().map_or(slot, |number| self.vector(number as u8));
                self.delayed.push(Delayed { position, place, width, held });
            }
        }
        if !self.delayed.is_empty() {
            self.asm.exact(Form::Xor_r32_rm32, &[Reg(Register::R11D); 2]);
        }
    }

    /// Emits the step at this position if it is a delayed store, and returns whether it was.
    pub fn delay(&mut self, position: usize, op: &Op) -> bool {
        let Some(&delayed) = self.delayed.iter().find(|delayed| delayed.position == position) else {
            return false;
        };
        self.store_held(delayed);
        self.copy(delayed.held, self.vector(op.register(0)));
        if let Some(index) =
            op.place.index.filter(|_| self.delayed.last().is_some_and(|last| last.position == position))
        {
            self.asm.exact(Form::Mov_r32_rm32, &[Reg(Register::R11D), scalar(index)]);
        }
        true
    }

    pub fn store_last_results(&mut self) {
        std::mem::take(&mut self.delayed).into_iter().for_each(|delayed| self.store_held(delayed));
    }

    fn store_held(&mut self, Delayed { place, width, held, .. }: Delayed) {
        let Mem(base, _, offset) = self.address(place) else { unreachable!("a place is in memory") };
        let value = if let Reg(_) = held { held } else { self.temporaries[0] };
        self.copy(value, held);
        self.store(place, Mem(base, BEHIND, offset), value.sized(self.used_bytes(width)));
    }
}
