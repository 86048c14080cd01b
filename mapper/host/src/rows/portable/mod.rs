//! The portable path: runs a kernel's operations on registers of a few hundred bytes, each by a plain loop that
//! the Rust compiler has vectorised for this processor.

#![allow(unsafe_code)]
// One cast serves lanes of every type.
#![allow(clippy::unnecessary_cast)]

#[macro_use]
mod lanes;

use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::atomic::Ordering;

use bytemuck::{cast_slice, cast_slice_mut};
use ir::Origin;
use lir::{Sign, Width};

use super::code::{Op, RowAddress, RowCode, RowSource, RowStep};
use super::isa::{Instruction, SCALAR_REGISTERS};
use super::{RowCall, TABLE_PADDING};

pub const REGISTER_BYTES: usize = 512;
pub const REGISTERS: usize = 32;
/// Each result goes to a spare register, which is then swapped with the destination.
pub const REGISTER_FILE_BYTES: usize = (REGISTERS + 2) * REGISTER_BYTES;

type Register = [u32; REGISTER_BYTES / 4];

struct State<'a> {
    vectors: [&'a mut Register; REGISTERS],
    spare: &'a mut Register,
    scalars: [i32; SCALAR_REGISTERS],
    call: &'a RowCall<'a>,
    lanes: usize,
}

/// # Safety
///
/// As for [`RowKernel::call`](super::RowKernel::call).
pub unsafe fn run(code: &RowCode, call: &RowCall) {
    // SAFETY: the scratch memory is aligned, and has room for the registers after the spilled values.
    let file: &mut [Register] = unsafe {
        from_raw_parts_mut(call.scratch.add(code.spill_bytes.next_multiple_of(64)).cast(), REGISTERS + 1)
    };
    let mut file = file.iter_mut();
    let mut next = || file.next().expect("the file has a register to spare");
    let (vectors, spare) = (std::array::from_fn(|_| next()), next());
    let mut state = State { vectors, spare, scalars: [0; SCALAR_REGISTERS], call, lanes: code.lanes };
    let (mut position, mut row_start, mut vectors_left) = (0, 0, call.vectors);
    while let Some(step) = code.steps.get(position) {
        match *step {
            // SAFETY: the caller's promise.
            RowStep::Do(ref op) => unsafe { state.execute(op) },
            RowStep::Jump { label, test }
                if test.is_none_or(|(scalar, on_zero)| (state.scalars[scalar as usize] == 0) == on_zero) =>
            {
                if call.stop.load(Ordering::Relaxed) {
                    return;
                }
                position = code.labels[label];
            }
            RowStep::Jump { .. } | RowStep::Label(_) => {}
            RowStep::BeginRow => row_start = position,
            RowStep::EndRow if vectors_left > 1 => (position, vectors_left) = (row_start, vectors_left - 1),
            RowStep::EndRow => {}
        }
        position += 1;
    }
}

impl State<'_> {
    fn address(&self, RowAddress { pointer, index, offset, within, .. }: RowAddress) -> *mut u8 {
        let start = pointer.map_or(self.call.scratch, |pointer| self.call.pointers[pointer]);
        let index = index.map_or(0, |index| self.scalars[index as usize]);
        start.wrapping_offset(index as isize + offset as isize + within as isize)
    }

    /// How many lanes of this width hold pixels.
    fn used(&self, width: Width) -> usize {
        self.lanes.min(REGISTER_BYTES / width.bytes() as usize)
    }

    fn scalar(&self, source: RowSource) -> i32 {
        match source {
            RowSource::Register(number) => self.scalars[number as usize],
            RowSource::Word(word) => word,
        }
    }

    /// # Safety
    ///
    /// The memory that the operation reaches must be valid. Every pointer but a gather's is aligned to its element.
    unsafe fn execute(&mut self, op: &Op) {
        let (dest, place) = (op.dest as usize, op.place);
        let (address, operand) = (self.address(place), |position| op.register(position) as usize);
        let span = |width: Width| match place.index {
            Some(_) => (self.used(width), (place.pitch / width.bytes() as usize).max(1)),
            None => (REGISTER_BYTES / width.bytes() as usize, 1),
        };
        // SAFETY, for each access below: the caller's promise.
        match op.instruction {
            Instruction::Lanes(word) => {
                let source = |source| {
                    &*self.vectors[if let RowSource::Register(number) = source { number as usize } else { 0 }]
                };
                let count = if let RowSource::Word(count) = op.sources[1] { Some(count) } else { None };
                lanes::compute(word, self.spare, op.sources.map(source), count);
            }
            Instruction::AndNot => {
                lanes::zip(self.spare, self.vectors[operand(0)], self.vectors[operand(1)], |a: u32, b| !a & b)
            }
            Instruction::Copy => match op.sources[0] {
                RowSource::Register(number) => *self.spare = *self.vectors[number as usize],
                RowSource::Word(word) => self.spare.fill(word as u32),
            },
            Instruction::Load(width) => with_lanes!(width, Lane => {
                let (count, stride) = span(width);
                let lanes = &mut cast_slice_mut::<_, Lane>(self.spare)[..count];
                match stride {
                    1 => lanes.copy_from_slice(unsafe { from_raw_parts(address.cast(), count) }),
                    _ => (0..count).for_each(|lane| lanes[lane] = unsafe { *address.cast::<Lane>().add(lane * stride) }),
                }
            }),
            Instruction::LoadWidened(storage, width) => {
                with_lanes!(Width::of(storage), Sign::extending(ir::Range::of(storage)), Narrow => {
                    let narrow: &[Narrow] = unsafe { from_raw_parts(address.cast(), self.used(width)) };
                    with_lanes!(width, Lane => lanes::convert(self.spare, narrow, |element| element as Lane))
                })
            }
            Instruction::Broadcast(width) => {
                with_lanes!(width, Lane => cast_slice_mut(self.spare).fill(unsafe { *address.cast::<Lane>() }));
            }
            Instruction::Gather(storage) => {
                with_lanes!(Width::of(storage), Sign::extending(ir::Range::of(storage)), Lane => {
                    let offsets = &self.vectors[operand(0)][..self.used(Width::W32)];
                    let element = |offset: u32| unsafe { address.wrapping_offset(offset as i32 as isize).cast::<Lane>().read_unaligned() };
                    lanes::convert(self.spare, offsets, |offset| element(offset) as u32);
                })
            }
            Instruction::LookUp => {
                let table: &[u8; TABLE_PADDING] = unsafe { &*address.cast() };
                let items = &cast_slice(self.vectors[operand(0)])[..self.used(Width::W8)];
                lanes::convert(self.spare, items, |item: u8| table[usize::from(item)]);
            }
            Instruction::Store(width) => {
                return with_lanes!(width, Lane => {
                    let (count, stride) = span(width);
                    let lanes = &cast_slice::<_, Lane>(self.vectors[operand(0)])[..count];
                    match stride {
                        1 => unsafe { from_raw_parts_mut(address.cast(), count) }.copy_from_slice(lanes),
                        _ => (0..count).for_each(|lane| unsafe { *address.cast::<Lane>().add(lane * stride) = lanes[lane] }),
                    }
                });
            }
            Instruction::AnyLane(width) => {
                let words = &self.vectors[operand(0)][..self.used(width) * width.bytes() as usize / 4];
                return self.scalars[dest] = words.iter().fold(0, |any, word| any | word) as i32;
            }
            Instruction::ScalarCopy => return self.scalars[dest] = self.scalar(op.sources[0]),
            Instruction::ScalarAdd => {
                return self.scalars[dest] =
                    self.scalar(op.sources[0]).wrapping_add(self.scalar(op.sources[1]));
            }
            Instruction::ScalarLoad => return self.scalars[dest] = unsafe { *address.cast() },
            Instruction::ScalarStore => return unsafe { *address.cast() = self.scalar(op.sources[0]) },
            Instruction::Logic(_) | Instruction::Fused(..) => {
                unreachable!("only an encoder's rules select it")
            }
            Instruction::Jump | Instruction::Repeat => unreachable!("control has steps of its own"),
        }
        std::mem::swap(&mut self.spare, &mut self.vectors[dest]);
    }
}

pub fn listing(code: &RowCode) -> Vec<(Option<Origin>, String)> {
    let line = |step: &RowStep| match *step {
        RowStep::Do(op) => (Some(op.origin), op.to_string()),
        RowStep::Label(label) => (None, format!("label{label}:")),
        RowStep::Jump { label, test: None } => (None, format!("jump label{label}")),
        RowStep::Jump { label, test: Some((scalar, on_zero)) } => {
            (None, format!("jump label{label} if s{scalar} {} 0", if on_zero { "==" } else { "!=" }))
        }
        RowStep::BeginRow => (None, "loop".into()),
        RowStep::EndRow => (None, "endloop".into()),
    };
    code.steps.iter().map(line).collect()
}
