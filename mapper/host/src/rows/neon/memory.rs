//! Loads, stores, gathers and tables. None touches a byte outside its lanes' pixels.

use std::collections::BTreeMap;
use std::ops::Range;

use lir::{Sign, Width};
use rustc_hash::FxHashMap;

use super::assembler::whole;
use super::forms::{SHL, SHR, SUB};
use super::instruction::Direction::{Load, Store};
use super::instruction::{Address, Datum, Inst, V};
use super::{Emitter, SPARE, TEMPORARIES, scalar, vector};
use crate::rows::code::{Op, RowAddress, RowCode};
use crate::rows::isa::Instruction;

/// One instruction looks items up in at most this many registers.
const LONGEST_LIST: usize = 4;

fn table_registers(look_up: &Op) -> usize {
    (look_up.word(1) as usize).div_ceil(16)
}

/// Gives spare registers to the tables of bytes that fit them.
pub fn plan_tables(code: &RowCode, spare: &mut Range<u8>) -> FxHashMap<usize, (V, usize)> {
    let mut lengths = BTreeMap::<usize, usize>::new();
    for op in code.ops().filter(|op| op.instruction == Instruction::LookUp) {
        let longest = lengths.entry(op.place.pointer.expect("a table is an operand")).or_default();
        *longest = table_registers(op).max(*longest);
    }
    let mut tables = FxHashMap::default();
    for (pointer, registers) in lengths {
        if registers <= spare.len() {
            tables.insert(pointer, (vector(spare.start), registers));
            spare.start += registers as u8;
        }
    }
    tables
}

impl Emitter {
    pub fn load_tables(&mut self) {
        for (pointer, (first, registers)) in self.tables.clone() {
            self.load_table(
                RowAddress { pointer: Some(pointer), ..RowAddress::default() },
                first,
                0..registers,
            );
        }
    }

    /// A table's memory is padded, so its last register is whole.
    fn load_table(&mut self, place: RowAddress, first: V, parts: Range<usize>) {
        let base = self.base(place);
        for (at, part) in parts.enumerate() {
            self.asm.access(Load, whole(first.after(at)), base, 16 * part as i32);
        }
    }

    pub fn access(&mut self, position: usize, op: &Op) {
        let (dest, place) = (vector(op.dest), op.place);
        match op.instruction {
            Instruction::Load(width) if op.is_strided() => self.load_channel(position, width, place, dest),
            Instruction::Store(width) if op.is_strided() => {
                self.store_channel(position, width, place, vector(op.register(0)));
            }
            Instruction::Load(_) => self.move_datum(Load, whole(dest), place),
            Instruction::Store(_) => self.move_datum(Store, whole(vector(op.register(0))), place),
            Instruction::ScalarLoad => self.move_datum(Load, Datum::Word(scalar(op.dest)), place),
            Instruction::ScalarStore => self.move_datum(Store, Datum::Word(scalar(op.register(0))), place),
            Instruction::Broadcast(width) => {
                let base = self.base(place);
                let address = self.asm.exact_address(base, place.offset + place.within as i32);
                self.asm.push(Inst::Broadcast(dest, width as u8, address));
            }
            Instruction::Gather(storage) => {
                self.gather(op, Width::of(storage), Sign::extending(ir::Range::of(storage)));
            }
            Instruction::LookUp => self.look_up(op),
            other => unreachable!("NEON's rules select no {other:?}"),
        }
    }

    /// Each further list of registers changes only the lanes whose items lie in it, once those are lowered.
    fn look_up(&mut self, op: &Op) {
        let (dest, [lowered, step, loaded, _]) = (vector(op.dest), TEMPORARIES);
        let kept = op.place.pointer.and_then(|pointer| self.tables.get(&pointer)).map(|&(first, _)| first);
        let (length, each) = (table_registers(op), if kept.is_some() { LONGEST_LIST } else { 2 });
        let mut items = vector(op.register(0));
        if length > each {
            self.asm.push(Inst::Fill(step, 16 * each as u8));
        }
        for first in (0..length).step_by(each) {
            let parts = first..length.min(first + each);
            if kept.is_none() {
                self.load_table(op.place, loaded, parts.clone());
            }
            // The first look-up may overwrite the items, so the next are made before it.
            let is_first = first == 0;
            if is_first && parts.end < length {
                self.asm.op(SUB, 0, [lowered, items, step]);
            }
            let table = kept.map_or(loaded, |kept| kept.after(first));
            self.asm.push(Inst::LookUp {
                dest,
                table,
                registers: parts.len() as u8,
                items,
                keeps: !is_first,
            });
            if !is_first && parts.end < length {
                self.asm.op(SUB, 0, [lowered, lowered, step]);
            }
            items = lowered;
        }
    }

    /// NEON has no gather, so each lane is a load.
    fn gather(&mut self, op: &Op, width: Width, sign: Sign) {
        let (dest, offsets, size) = (vector(op.dest), vector(op.register(0)), width as u8);
        let found = if dest == offsets { TEMPORARIES[0] } else { dest };
        let base = self.base(op.place);
        let base = self.asm.exact_address(base, op.place.offset);
        for lane in 0..4 {
            self.asm.push(Inst::Extract(SPARE, offsets, lane));
            if lane == 0 {
                let address = Address::Indexed(base, SPARE);
                self.asm.push(Inst::Access(Load, Datum::Vector(found, size), address));
            } else {
                self.asm.push(Inst::Add(SPARE, base, SPARE));
                let lane = lane << (2 - size);
                self.asm.push(Inst::Lane { direction: Load, vector: found, lane, size, at: SPARE });
            }
        }
        match (32 - width.bits() as u8, sign) {
            (above @ 1.., Sign::Signed) => {
                self.asm.shift(SHL, 2, [dest, found], above);
                self.asm.shift(SHR.of(sign), 2, [dest, dest], above);
            }
            _ => self.asm.copy(dest, found),
        }
    }
}
