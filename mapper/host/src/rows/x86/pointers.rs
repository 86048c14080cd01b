//! Keeps the row pointers in the general registers that a kernel leaves free, and prefetches the next rows.

use std::cmp::Reverse;
use std::ops::Range;

use iced_x86::{Code as Form, Register};
use routines::processor::{CACHE_LINE, FETCHED_AHEAD};

use super::assembler::AsmOperand::{self, Mem, Reg};
use super::{Emitter, SCALARS};
use crate::rows::code::{RowAddress, RowCode};
use crate::rows::isa::Instruction;
use crate::rows::{RowOperand, RowPart, RowSet, Sampling};

/// The next address that is prefetched for another kernel.
pub const CURSOR: Register = Register::R10;

#[derive(Default)]
pub struct Pointers {
    /// The pointers that stay in a register for the whole call.
    pinned: Vec<(Register, usize)>,
    /// The registers that cache the other pointers, the least recently used first.
    rotating: Vec<(Register, Option<usize>)>,
    /// For each pointer, the byte offsets to prefetch in every iteration.
    ahead: Vec<Range<usize>>,
}

impl Pointers {
    /// The written rows get their registers first, since a load may have to wait for every earlier store's address.
    pub fn new(code: &RowCode, mut free: Vec<Register>) -> Self {
        let mut uses: Vec<(bool, usize)> = Vec::new();
        for (pointer, op) in code.ops().filter_map(|op| Some((op.place.pointer?, op))) {
            uses.resize(uses.len().max(pointer + 1), (false, 0));
            uses[pointer] = (
                matches!(op.instruction, Instruction::Store(_)),
                uses[pointer].1 + usize::from(op.place.index.is_some()),
            );
        }
        let mut wanted: Vec<usize> = code.ops().filter_map(|op| op.place.pointer).collect();
        wanted.sort_unstable_by_key(|&pointer| (Reverse(uses[pointer]), pointer));
        wanted.dedup();
        let turns = if wanted.len() > free.len() { 2 } else { 0 };
        let rotating = free.drain(..turns).map(|register| (register, None)).collect();
        Self { pinned: free.into_iter().zip(wanted).collect(), rotating, ahead: Vec::new() }
    }

    /// A kernel of several rows prefetches the next ones, which hardware cannot predict. A single row is sequential.
    pub fn fetch_ahead(&mut self, operands: &[RowOperand], rows: usize, lanes: usize, part: RowPart) {
        // What follows a recurrence's band of columns belongs to another thread.
        let is_band = operands.iter().any(|operand| matches!(operand.rows, RowSet::Before(_)));
        for operand in operands {
            let Sampling { along, down, .. } = operand.sampling;
            let is_fetched = match operand.rows {
                _ if part == RowPart::End || is_band || operand.layout.channel > 0 => false,
                RowSet::Image(_) => down.scale > 0,
                RowSet::Target(_) => part != RowPart::AlignedMiddle,
                _ => false,
            };
            let (pointers, pixel) = (operand.pointers(rows), operand.layout.pixel_bytes());
            let rows_on =
                (rows * down.scale.max(0) as usize).div_ceil(down.divisor as usize).min(down.length);
            let distance =
                if rows > 1 { (rows_on * along.length * pixel).min(1 << 30) } else { FETCHED_AHEAD };
            let is_new = |pointer: usize| is_fetched && pointer + rows >= pointers.end;
            let ahead = |pointer| distance..distance + if is_new(pointer) { lanes * pixel } else { 0 };
            self.ahead.extend(pointers.clone().map(ahead));
        }
    }

    pub fn uses(&self, register: Register) -> bool {
        self.pinned.iter().any(|&(known, _)| known == register)
            || self.rotating.iter().any(|&(known, _)| known == register)
    }

    pub fn forget_rotating(&mut self) {
        self.rotating.iter_mut().for_each(|(_, held)| *held = None);
    }
}

impl Emitter {
    pub fn prefetch(&mut self, stride: usize) {
        self.asm.exact(Form::Prefetcht1_m8, &[Mem(CURSOR, Register::None, 0)]);
        self.asm
            .exact(Form::Add_r64_rm64, &[Reg(CURSOR), Mem(Register::RDI, Register::None, 8 * stride as i32)]);
    }

    pub fn load_pinned_pointers(&mut self, code: &RowCode) {
        code.prefetching.into_iter().for_each(|start| self.load_pointer(CURSOR, start));
        self.pointers
            .pinned
            .clone()
            .into_iter()
            .for_each(|(register, pointer)| self.load_pointer(register, pointer));
    }

    fn load_pointer(&mut self, register: Register, pointer: usize) {
        self.asm.exact(
            Form::Mov_r64_rm64,
            &[Reg(register), Mem(Register::RDI, Register::None, 8 * pointer as i32)],
        );
    }

    pub fn address(&mut self, RowAddress { pointer, index, offset, .. }: RowAddress) -> AsmOperand {
        let index = index.map_or(Register::None, |index| SCALARS[index as usize]);
        let Some(pointer) = pointer else { return Mem(Register::RDX, index, offset) };
        let pinned = self.pointers.pinned.iter().find(|&&(_, known)| known == pointer);
        let base = pinned.map(|&(register, _)| register).unwrap_or_else(|| self.rotate_in(pointer));
        for distance in std::mem::take(&mut self.pointers.ahead[pointer]).step_by(CACHE_LINE) {
            self.asm.exact(Form::Prefetcht1_m8, &[Mem(base, index, 0).further(distance)]);
        }
        Mem(base, index, offset)
    }

    fn rotate_in(&mut self, pointer: usize) -> Register {
        let rotating = &mut self.pointers.rotating;
        let position = rotating.iter().position(|&(_, held)| held == Some(pointer));
        let (register, _) = rotating.remove(position.unwrap_or(0));
        rotating.push((register, Some(pointer)));
        if position.is_none() {
            self.load_pointer(register, pointer);
        }
        register
    }
}
