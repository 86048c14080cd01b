//! Numbers the registers and immediates of a listing.

use machine::assembly::Register;
use machine::{DspMachine, Limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checked;
use crate::code::{Code, Scalar, Timer, VectorId, Word};
use crate::isa::Unit;
use crate::lanes::Vector;
use crate::undefined::{fill_undefined, undefined_words};

pub const SHARED: Register = Register { file: 'x', index: 0 };

/// The letters of the register files.
const FILES: [char; 5] = ['v', 'x', 's', 'a', 'm'];

/// Timers count through the files in order, and then the dividers. Scalars count from the file `s` on.
pub struct Registers {
    limits: Limits,
    used: FxHashSet<Register>,
    scalars: Vec<u64>,
    vectors: Vec<Vector>,
    scalar_immediates: FxHashMap<u32, Scalar>,
    vector_immediates: FxHashMap<(u32, usize), VectorId>,
}

impl Registers {
    pub fn new(machine: &DspMachine) -> Registers {
        let words = undefined_words(0)
            .map(|bits| bits >> 32)
            .take((machine.scalar.registers + machine.address_registers) as usize);
        let scalars = words.chain(undefined_words(1).take(machine.masks as usize)).collect();
        let mut bytes = vec![Vector::ZERO.0; machine.registers as usize + 1];
        fill_undefined(bytes.as_flattened_mut(), 2);
        let vectors = bytes.into_iter().map(Vector).collect();
        let (used, scalar_immediates, vector_immediates) = Default::default();
        Registers { limits: machine.limits(), used, scalars, vectors, scalar_immediates, vector_immediates }
    }

    /// Refuses a register that the machine lacks.
    pub fn timer(&mut self, register: Register) -> Checked<Timer> {
        self.limits.check_register(register)?;
        self.used.insert(register);
        Ok(Timer(self.before(register.file) + register.index))
    }

    pub fn divider(&self, unit: Unit) -> Timer {
        Timer(self.sizes(FILES.into_iter()) + unit as u32)
    }

    /// The number of a register among the vectors or among the scalars, whichever it is.
    pub fn index(&self, register: Register) -> u32 {
        let timer = self.before(register.file) + register.index;
        timer.checked_sub(self.before('s')).unwrap_or(timer)
    }

    pub fn scalar_immediate(&mut self, bits: u32) -> Scalar {
        *self.scalar_immediates.entry(bits).or_insert_with(|| {
            self.scalars.push(bits.into());
            Scalar(self.scalars.len() as u32 - 1)
        })
    }

    pub fn vector_immediate(&mut self, bits: u32, width: usize) -> VectorId {
        *self.vector_immediates.entry((bits, width)).or_insert_with(|| {
            self.vectors.push(Vector::splat(bits, width));
            VectorId(self.vectors.len() as u32 - 1)
        })
    }

    pub fn into_code(self, words: Vec<Word>, loop_ends: Vec<usize>) -> Code {
        let used = |letter| self.used.iter().filter(|register| register.file == letter).count() as u64;
        Code {
            words,
            loop_ends,
            timers: self.divider(Unit::Vector).0 as usize + 1,
            registers: self.used.iter().map(|&register| (register, self.index(register))).collect(),
            registers_used: [
                ("vector", used('v')),
                ("mask", used('m')),
                ("scalar", used('s')),
                ("address", used('a')),
            ],
            scalars: self.scalars,
            vectors: self.vectors,
        }
    }

    fn before(&self, letter: char) -> u32 {
        self.sizes(FILES.into_iter().take_while(|&file| file != letter))
    }

    fn sizes(&self, files: impl Iterator<Item = char>) -> u32 {
        files.map(|letter| self.limits.registers(letter).size as u32).sum()
    }
}
