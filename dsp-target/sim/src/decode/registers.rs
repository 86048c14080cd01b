//! Numbers the registers and immediates of a listing.

use machine::DspMachine;
use machine::assembly::Register;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checked;
use crate::code::{Code, Scalar, Timer, Unit, VectorId, Word};
use crate::junk::{fill_with_junk, junk};
use crate::lanes::Vector;

pub const SHARED: Register = Register { file: 'x', index: 0 };

struct File {
    letter: char,
    /// The field of the description that gives its size.
    key: Option<&'static str>,
    size: u32,
}

/// Timers count through the files in order, and then the dividers. Scalars count from the file `s` on.
pub struct Registers {
    files: [File; 5],
    used: FxHashSet<Register>,
    scalars: Vec<u64>,
    vectors: Vec<Vector>,
    scalar_immediates: FxHashMap<u32, Scalar>,
    vector_immediates: FxHashMap<(u32, usize), VectorId>,
}

impl Registers {
    pub fn new(machine: &DspMachine) -> Registers {
        let files = [
            File { letter: 'v', key: Some("registers"), size: machine.registers },
            File { letter: 'x', key: None, size: 1 },
            File { letter: 's', key: Some("scalar.registers"), size: machine.scalar.registers },
            File { letter: 'a', key: Some("address_registers"), size: machine.address_registers },
            File { letter: 'm', key: Some("masks"), size: machine.masks },
        ];
        let words = junk(0).map(|bits| bits >> 32).take((files[2].size + files[3].size) as usize);
        let scalars = words.chain(junk(1).take(machine.masks as usize)).collect();
        let mut bytes = vec![Vector::ZERO.0; machine.registers as usize + 1];
        fill_with_junk(bytes.as_flattened_mut(), 2);
        let vectors = bytes.into_iter().map(Vector).collect();
        let (used, scalar_immediates, vector_immediates) = Default::default();
        Registers { files, used, scalars, vectors, scalar_immediates, vector_immediates }
    }

    /// Refuses a register that the machine lacks.
    pub fn timer(&mut self, register: Register) -> Checked<Timer> {
        let file =
            self.files.iter().find(|file| file.letter == register.file).expect("the parser knows the files");
        if register.index >= file.size {
            let (last, needed) =
                (Register { index: file.size - 1, ..register }, u64::from(register.index) + 1);
            let remedy = file.key.map_or(String::new(), |key| format!("; `--set {key}={needed}` lifts that"));
            return Err(format!("the machine has no `{register}`: its last is `{last}`{remedy}"));
        }
        self.used.insert(register);
        Ok(Timer(self.before(register.file) + register.index))
    }

    pub fn divider(&self, unit: Unit) -> Timer {
        Timer(self.files.iter().map(|file| file.size).sum::<u32>() + unit as u32)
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
        self.files.iter().take_while(|file| file.letter != letter).map(|file| file.size).sum()
    }
}
