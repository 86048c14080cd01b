//! Loads and stores. None touches a byte outside its lanes' pixels, except a [gather](super::gather).

use iced_x86::Mnemonic::*;
use iced_x86::{Code as Form, Register};
use lir::{Sign, Width};

use super::assembler::AsmOperand::{self, Byte};
use super::integers::extension;
use super::{Emitter, MASK, scalar};
use crate::rows::code::{Op, RowAddress, RowSource};
use crate::rows::isa::Instruction;

/// Byte shuffles work within chunks of this many bytes.
pub const CHUNK: usize = 16;
/// With AVX-512, a table of more chunks is looked up faster by permutations.
const MOST_SHUFFLES: usize = 6;

impl Emitter {
    /// The bytes of a register that hold pixels.
    pub fn used_bytes(&self, width: Width) -> usize {
        self.asm.register_bytes.min(self.lanes * width.bytes() as usize)
    }

    pub fn access(&mut self, op: &Op, dest: AsmOperand, source: AsmOperand) {
        let (place, address) = (op.place, self.address(op.place));
        let bytes =
            |width| if place.index.is_some() { self.used_bytes(width) } else { self.asm.register_bytes };
        let is_strided = |width: Width| place.index.is_some() && place.pitch > width.bytes() as usize;
        match op.instruction {
            Instruction::Load(width) if is_strided(width) => self.load_strided(width, place, dest, address),
            Instruction::Load(width) => self.asm.op(Vmovdqu, &[dest.sized(bytes(width)), address]),
            Instruction::LoadWidened(storage, width) => {
                self.asm.op(
                    extension(Sign::extending(ir::Range::of(storage)), Width::of(storage), width),
                    &[dest.sized(bytes(width)), address],
                );
            }
            Instruction::Broadcast(width) => {
                self.asm.op([Vpbroadcastb, Vpbroadcastw, Vpbroadcastd][width as usize], &[dest, address])
            }
            Instruction::LookUp => {
                let RowSource::Word(length) = op.sources[1] else {
                    unreachable!("a table's length is a constant")
                };
                self.look_up(dest, address, length as usize, source);
            }
            Instruction::Store(width) if is_strided(width) => {
                self.store_strided(width, place, address, source)
            }
            Instruction::Store(width) => self.store(place, address, source.sized(bytes(width))),
            Instruction::ScalarLoad => self.asm.exact(Form::Mov_r32_rm32, &[scalar(op.dest), address]),
            Instruction::ScalarStore => {
                self.asm.exact(Form::Mov_rm32_r32, &[address, scalar(op.register(0))])
            }
            other => unreachable!("{other:?} is no access"),
        }
    }

    pub fn store(&mut self, place: RowAddress, address: AsmOperand, source: AsmOperand) {
        self.asm
            .op(if self.streams && place.pointer.is_some() { Vmovntdq } else { Vmovdqu }, &[address, source]);
    }

    /// A shuffle picks from each chunk of the table in turn, and gives 0 for an item whose top bit is set.
    fn look_up(&mut self, dest: AsmOperand, table: AsmOperand, length: usize, items: AsmOperand) {
        let ([found, within, picked], chunks) = (self.temporaries, length.div_ceil(CHUNK));
        if self.asm.is_avx512() && chunks > MOST_SHUFFLES {
            return self.look_up_pairs(dest, table, items);
        }
        let broadcast = if self.asm.is_avx512() { Vbroadcasti32x4 } else { Vbroadcasti128 };
        for chunk in 0..chunks {
            self.asm.op(broadcast, &[picked, table.further(chunk * CHUNK)]);
            if chunks == 1 {
                return self.asm.op(Vpshufb, &[dest, picked, items]);
            }
            self.with_words(Vpxor, within, items, 0x1010_1010 * chunk as u32);
            self.with_words(Vpaddusb, within, within, 0x7070_7070);
            self.asm.op(Vpshufb, &[if chunk == 0 { found } else { picked }, picked, within]);
            if chunk > 0 {
                self.asm.op(Vpor, &[if chunk + 1 == chunks { dest } else { found }, found, picked]);
            }
        }
    }

    /// Takes the table as pairs of bytes, for the even items and then for the odd ones.
    fn look_up_pairs(&mut self, dest: AsmOperand, table: AsmOperand, items: AsmOperand) {
        let [even, odd, part] = self.temporaries;
        // A lane that a mask leaves out keeps its index, for the other half of the table.
        for (found, place, to_own_byte, is_misplaced) in
            [(even, 0, Vpsrlw, Vptestmw), (odd, 8, Vpsllw, Vptestnmw)]
        {
            let [top, lowest] = [0x80, 1].map(|bit| self.asm.words(0x0001_0001 * (bit << place)));
            self.asm.op(Vpsrlw, &[found, items, Byte(place as u8 + 1)]);
            for (start, is_in_half) in [(0, Vptestnmw), (128, Vptestmw)] {
                self.asm.op(is_in_half, &[MASK, items, top]);
                self.copy(part, table.further(start));
                self.asm.masked(Vpermi2w, Register::K1, &[found, part, table.further(start + 64)]);
            }
            self.asm.op(is_misplaced, &[MASK, items, lowest]);
            self.asm.masked(to_own_byte, Register::K1, &[found, found, Byte(8)]);
        }
        self.copy(part, AsmOperand::Word(0x00FF_00FF));
        self.select(dest, part, even, odd);
    }

    /// The elements of each chunk of a register are spread over several chunks of memory. Each step loads one of those
    /// for every chunk of the register, and a shuffle picks from it.
    fn load_strided(&mut self, width: Width, place: RowAddress, dest: AsmOperand, address: AsmOperand) {
        let (bytes, register) = (width.bytes() as usize, self.asm.register_bytes);
        if self.permutes(width, place.pitch / bytes) {
            let sources =
                Vec::from_iter((0..place.pitch / bytes).map(|part| address.further(part * register)));
            return self.pick(width, dest, &sources, |lane| (lane * place.pitch + place.within) / bytes);
        }
        let (part, chunks) = (self.temporaries[0], Chunks::new(width, place, self.used_bytes(width)));
        for (count, turn) in chunks.turns().into_iter().enumerate() {
            self.load_chunks(part, address.further(turn * CHUNK), chunks);
            let picked = |at: usize| Some(chunks.in_memory(at % CHUNK)).filter(|byte| byte / CHUNK == turn);
            let order = self.asm.bytes(|at| picked(at).map_or(0x80, |byte| (byte % CHUNK) as u8));
            self.asm.op(Vpshufb, &[if count == 0 { dest } else { part }, part, order]);
            if count > 0 {
                self.asm.op(Vpor, &[dest, dest, part]);
            }
        }
    }

    /// The other elements of the pixels are written back as they were.
    fn store_strided(&mut self, width: Width, place: RowAddress, address: AsmOperand, source: AsmOperand) {
        let ([old, new, _], chunks) = (self.temporaries, Chunks::new(width, place, self.used_bytes(width)));
        for turn in chunks.turns() {
            let address = address.further(turn * CHUNK);
            let placed = |at| chunks.placed(turn, at);
            let order = self.asm.bytes(|at| placed(at).map_or(0x80, |byte| byte as u8));
            let kept = self.asm.bytes(|at| if placed(at).is_some() { 0 } else { 0xFF });
            self.load_chunks(old, address, chunks);
            self.asm.op(Vpand, &[old, old, kept]);
            self.asm.op(Vpshufb, &[new, source, order]);
            self.asm.op(Vpor, &[new, new, old]);
            self.store_chunks(address, new, chunks);
        }
    }

    pub fn store_chunks(&mut self, address: AsmOperand, source: AsmOperand, chunks: Chunks) {
        self.asm.op(Vmovdqu, &[address, source.sized(CHUNK)]);
        for chunk in 1..chunks.count {
            self.asm.op(Vextracti128, &[address.further(chunk * chunks.span()), source, Byte(chunk as u8)]);
        }
    }

    fn load_chunks(&mut self, dest: AsmOperand, address: AsmOperand, chunks: Chunks) {
        self.asm.op(Vmovdqu, &[dest.sized(CHUNK), address]);
        for chunk in 1..chunks.count {
            self.asm
                .op(Vinserti128, &[dest, dest, address.further(chunk * chunks.span()), Byte(chunk as u8)]);
        }
    }
}

/// How the chunks of a register lie in memory, where a pixel has other elements too.
#[derive(Clone, Copy)]
pub struct Chunks {
    count: usize,
    element_bytes: usize,
    place: RowAddress,
}

impl Chunks {
    pub fn new(width: Width, place: RowAddress, used_bytes: usize) -> Self {
        Self { count: used_bytes / CHUNK, element_bytes: width.bytes() as usize, place }
    }

    /// The bytes of the pixels of one chunk.
    pub fn span(self) -> usize {
        CHUNK / self.element_bytes * self.place.pitch
    }

    /// Where a byte of a chunk lies in that span.
    fn in_memory(self, byte: usize) -> usize {
        byte / self.element_bytes * self.place.pitch + self.place.within + byte % self.element_bytes
    }

    /// The byte of a chunk that goes to a register's byte `at`, for this chunk of the span.
    pub fn placed(self, turn: usize, at: usize) -> Option<usize> {
        (0..CHUNK).find(|&byte| self.in_memory(byte) == turn * CHUNK + at % CHUNK)
    }

    /// The chunks of the span that hold any such byte.
    pub fn turns(self) -> Vec<usize> {
        let mut turns: Vec<usize> = (0..CHUNK).map(|byte| self.in_memory(byte) / CHUNK).collect();
        turns.dedup();
        turns
    }
}
