//! Gathers, by the processor's own instruction or by a load for each lane.
//!
//! Two gathers of neighbouring words, as a bilinear read has, share their loads. The second's words wait in the scratch
//! memory.

use iced_x86::Mnemonic::*;
use iced_x86::{Code as Form, Register};
use lir::{Packed, Sign, Width};
use routines::processor;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::assembler::AsmOperand::{self, Byte, Mem, Reg};
use super::memory::CHUNK;
use crate::rows::code::{Op, RowCode, RowStep};
use crate::rows::isa::Instruction;
use crate::rows::portable::REGISTER_FILE_BYTES;
use crate::rows::{GATHER_BYTES, WIDEST_REGISTER};

/// These hold the offsets of two lanes, which leave a vector together.
pub const OFFSETS: [Register; 2] = [Register::R9, Register::RAX];
/// How far ahead the second of a pair is looked for.
const FURTHEST_PAIRED: usize = 200;

/// What a gather does in place of the processor's own.
#[derive(Clone, Copy)]
pub enum Gathered {
    ByLanes,
    /// It also loads the words after its own, or those before, and leaves them here.
    ByPairs {
        waiting: AsmOperand,
        is_lower: bool,
    },
    Waiting(AsmOperand),
}

fn slot(code: &RowCode, number: usize) -> AsmOperand {
    let start = code.spill_bytes.next_multiple_of(WIDEST_REGISTER) + REGISTER_FILE_BYTES;
    Mem(Register::RDX, Register::None, 0).further(start + number * WIDEST_REGISTER)
}

/// The gathers that are not the processor's own, by their positions among the steps.
pub fn plan(code: &RowCode) -> FxHashMap<usize, Gathered> {
    let (mut planned, mut busy_until) = (FxHashMap::default(), [0; GATHER_BYTES / WIDEST_REGISTER]);
    for (position, step) in code.steps.iter().enumerate() {
        let RowStep::Do(first @ Op { instruction: Instruction::Gather(storage), .. }) = step else {
            continue;
        };
        if planned.contains_key(&position) {
            continue;
        }
        let mut pair = None;
        for (later, step) in code.steps.iter().enumerate().skip(position).take(FURTHEST_PAIRED) {
            let RowStep::Do(op) = step else { break };
            let is_beside =
                op.place.pointer == first.place.pointer && op.place.offset.abs_diff(first.place.offset) == 4;
            if (op.instruction, op.sources) == (first.instruction, first.sources)
                && is_beside
                && !planned.contains_key(&later)
            {
                pair = Some((later, first.place.offset < op.place.offset));
            }
            let overwrites = op.dest == first.register(0) && op.instruction.gives_vector();
            if pair.is_some() || overwrites {
                break;
            }
        }
        let free = busy_until.iter().position(|&end| end <= position).filter(|_| storage.bytes() == 4);
        if let Some(((later, is_lower), number)) = pair.zip(free) {
            let waiting = slot(code, number);
            planned.extend([
                (position, Gathered::ByPairs { waiting, is_lower }),
                (later, Gathered::Waiting(waiting)),
            ]);
            busy_until[number] = later;
        } else if processor::has_slow_gathers() {
            planned.insert(position, Gathered::ByLanes);
        }
    }
    planned
}

impl Emitter {
    pub fn gather(&mut self, position: usize, op: &Op, sign: Sign, width: Width) {
        let (dest, offsets, [words, other, part]) =
            (self.vector(op.dest), self.vector(op.register(0)), self.temporaries);
        let (Mem(base, Register::None, offset), Reg(register)) = (self.address(op.place), offsets) else {
            unreachable!("a kernel adds no scalar to its offsets")
        };
        match self.gathers.get(&position).copied() {
            Some(Gathered::Waiting(slot)) => return self.copy(dest, slot),
            Some(Gathered::ByPairs { waiting, is_lower }) => {
                let start = if is_lower { offset } else { offset - 4 };
                for (pairs, half) in [(words, 0), (other, 1)] {
                    self.by_chunks(pairs, offsets, |this, chunk, source| {
                        let [first, second] = this.take_offsets(source, half).map(|it| Mem(base, it, start));
                        this.asm.op(Vmovq, &[chunk, first]);
                        this.asm.op(Vmovhps, &[chunk, chunk, second]);
                    });
                }
                let [even, odd] = if is_lower { [dest, part] } else { [part, dest] };
                self.asm.op(Vshufps, &[even, words, other, Byte(0b10_00_10_00)]);
                self.asm.op(Vshufps, &[odd, words, other, Byte(0b11_01_11_01)]);
                return self.copy(waiting, part);
            }
            Some(Gathered::ByLanes) => self.by_chunks(words, offsets, |this, chunk, source| {
                let kept = if source == chunk { other.sized(CHUNK) } else { source };
                this.copy(kept, source);
                for half in 0..2 {
                    for (lane, index) in (2 * half..).zip(this.take_offsets(kept, half)) {
                        match lane {
                            0 => this.asm.op(Vmovd, &[chunk, Mem(base, index, offset)]),
                            _ => this
                                .asm
                                .op(Vinsertps, &[chunk, chunk, Mem(base, index, offset), Byte(lane << 4)]),
                        }
                    }
                }
            }),
            None => self.own_gather(words, Mem(base, register, offset)),
        }
        match (32 - width.bits(), sign) {
            (0, _) => self.copy(dest, words),
            (above, Sign::Unsigned) => self.with_words(Vpand, dest, words, u32::MAX >> above),
            (above, Sign::Signed) => {
                self.shift(Packed::Shl, Width::W32, dest, words, above);
                self.shift(Packed::Shr(sign), Width::W32, dest, dest, above);
            }
        }
    }

    fn own_gather(&mut self, dest: AsmOperand, address: AsmOperand) {
        self.copy(dest, AsmOperand::Word(0));
        if self.asm.is_avx512() {
            self.asm.op(Kxnorw, &[Reg(Register::K1), Reg(Register::K0), Reg(Register::K0)]);
            self.asm.masked(Vpgatherdd, Register::K1, &[dest, address]);
        } else {
            self.asm.op(Vpcmpeqd, &[self.temporaries[1]; 3]);
            self.asm.op(Vpgatherdd, &[dest, address, self.temporaries[1]]);
        }
    }

    /// Has `fill` make each chunk of `dest` from that chunk of the offsets. It may get one register for both.
    fn by_chunks(
        &mut self,
        dest: AsmOperand,
        offsets: AsmOperand,
        fill: impl Fn(&mut Self, AsmOperand, AsmOperand),
    ) {
        let part = self.temporaries[2].sized(CHUNK);
        fill(self, dest.sized(CHUNK), offsets.sized(CHUNK));
        for chunk in (1..self.asm.register_bytes / CHUNK).map(|it| Byte(it as u8)) {
            self.asm.op(Vextracti128, &[part, offsets, chunk]);
            fill(self, part, part);
            self.asm.op(Vinserti128, &[dest, dest, part, chunk]);
        }
    }

    /// Moves one half of a chunk to general registers. Through memory, that would take half as long again.
    fn take_offsets(&mut self, chunk: AsmOperand, half: u8) -> [Register; 2] {
        let [first, both] = OFFSETS.map(Reg);
        match half {
            0 => self.asm.op(Vmovq, &[both, chunk]),
            _ => self.asm.op(Vpextrq, &[both, chunk, Byte(half)]),
        }
        self.asm.exact(Form::Movsxd_r64_rm32, &[first, Reg(Register::EAX)]);
        self.asm.exact(Form::Sar_rm64_imm8, &[both, Byte(32)]);
        OFFSETS
    }
}
