//! Splits and joins the channels of interleaved pixels in registers.
//!
//! It joins the stores of all the elements of some pixels, so that each byte of memory is written once and never read.
//!
//! The elements arrive one register at a time. All but the last wait in the scratch memory.

use iced_x86::Mnemonic::*;
use iced_x86::Register;
use lir::Width;
use rustc_hash::FxHashMap;

use super::Emitter;
use super::assembler::AsmOperand::{self, Mem};
use super::delay::MOST_DELAYED;
use super::memory::{CHUNK, Chunks};
use crate::rows::code::{Op, RowAddress, RowCode};
use crate::rows::isa::Instruction;
use crate::rows::portable::REGISTER_FILE_BYTES;

/// The room for one waiting register.
const SLOT: usize = 64;

/// With more elements in a pixel, the orders of the permutations would fill the cache.
const MOST_PERMUTED: usize = 8;

/// What a store does instead.
#[derive(Clone)]
pub enum Joined {
    Waits(AsmOperand),
    /// It also writes the elements that have waited, each given with its place.
    Completes(Vec<(RowAddress, AsmOperand)>),
}

/// The stores that are joined, by their positions among the steps.
pub fn plan(code: &RowCode) -> FxHashMap<usize, Joined> {
    let mut slots = (MOST_DELAYED * SLOT..REGISTER_FILE_BYTES - 2 * SLOT).step_by(SLOT).map(|offset| {
        Mem(Register::RDX, Register::None, 0).further(code.spill_bytes.next_multiple_of(SLOT) + offset)
    });
    let mut joined = FxHashMap::default();
    for stores in code.pixel_stores() {
        let Some((&last, earlier)) = stores.split_last().filter(|(_, it)| it.len() <= slots.len()) else {
            continue;
        };
        let waiting = Vec::from_iter(earlier.iter().copied().zip(slots.by_ref()));
        joined.extend(waiting.iter().map(|&(position, slot)| (position, Joined::Waits(slot))));
        let waiting = waiting.into_iter().map(|(position, slot)| (code.op(position).place, slot));
        joined.insert(last, Joined::Completes(waiting.collect()));
    }
    joined
}

impl Emitter {
    /// Emits the step at this position if it is a joined store, and returns whether it was.
    pub fn join(&mut self, position: usize, op: &Op) -> bool {
        let (Some(joined), Instruction::Store(width)) = (self.joined.get(&position).cloned(), op.instruction)
        else {
            return false;
        };
        let source = self.vector(op.register(0));
        match joined {
            Joined::Waits(slot) => self.copy(slot, source),
            Joined::Completes(mut elements) => {
                elements.push((op.place, source));
                self.store_pixels(width, op.place, &elements);
            }
        }
        true
    }

    /// Whether pixels of so many elements are split and joined by permutations of whole registers.
    pub fn permutes(&self, width: Width, elements: usize) -> bool {
        self.used_bytes(width) == SLOT
            && (width > Width::W8 || self.permutes_bytes)
            && elements <= MOST_PERMUTED
    }

    /// Gives each lane the element that `from` names among those of several sources, each of which supplies some.
    pub fn pick(
        &mut self,
        width: Width,
        dest: AsmOperand,
        sources: &[AsmOperand],
        from: impl Fn(usize) -> usize,
    ) {
        let (bytes, order) = (width.bytes() as usize, self.temporaries[2]);
        let lanes = SLOT / bytes;
        self.copy(dest, sources[0]);
        for (number, &source) in sources.iter().enumerate().skip(1) {
            let index = |lane: usize| match from(lane) {
                element if element / lanes == number => lanes + element % lanes,
                element if number == 1 => element % lanes,
                _ => lane,
            };
            let indices = self.asm.bytes(|at| if at % bytes == 0 { index(at / bytes) as u8 } else { 0 });
            self.copy(order, indices);
            self.asm.op([Vpermt2b, Vpermt2w, Vpermt2d][width as usize], &[dest, order, source]);
        }
    }

    fn store_pixels(&mut self, width: Width, place: RowAddress, elements: &[(RowAddress, AsmOperand)]) {
        let ([pixels, part, _], address, used) =
            (self.temporaries, self.address(place), self.used_bytes(width));
        if self.permutes(width, elements.len()) {
            let (mut elements, lanes) = (elements.to_vec(), used / width.bytes() as usize);
            elements.sort_by_key(|(place, _)| place.within);
            let sources = Vec::from_iter(elements.into_iter().map(|(_, source)| source));
            for part in 0..sources.len() {
                let from = |lane: usize| {
                    (part * lanes + lane) % sources.len() * lanes + (part * lanes + lane) / sources.len()
                };
                self.pick(width, pixels, &sources, from);
                self.store(place, address.further(part * used), pixels);
            }
            return;
        }
        let whole = Chunks::new(width, place, used);
        for turn in 0..whole.span() / CHUNK {
            let chunks = elements.iter().map(|&(place, source)| (Chunks::new(width, place, used), source));
            for (count, (chunks, source)) in chunks.filter(|(it, _)| it.turns().contains(&turn)).enumerate() {
                let order = self.asm.bytes(|at| chunks.placed(turn, at).map_or(0x80, |byte| byte as u8));
                let register = if let Mem(..) = source { part } else { source };
                self.copy(register, source);
                self.asm.op(Vpshufb, &[if count == 0 { pixels } else { part }, register, order]);
                if count > 0 {
                    self.asm.op(Vpor, &[pixels, pixels, part]);
                }
            }
            self.store_chunks(address.further(turn * CHUNK), pixels, whole);
        }
    }
}
