//! Numbers the registers and immediates that a listing uses, so that only those are simulated.

use machine::assembly::Register;
use machine::{Limits, MeshMachine};
use rustc_hash::FxHashMap;

use super::Checked;
use crate::code::{Code, DIVIDERS, Plane, Scalar, Timer, Word};
use crate::undefined::undefined_controller_words;

pub const ARRAY_DIVIDER: Timer = Timer(0);
pub const CONTROLLER_DIVIDER: Timer = Timer(1);

pub struct Registers {
    limits: Limits,
    timers: FxHashMap<Register, Timer>,
    planes: FxHashMap<Register, Plane>,
    temporaries: Vec<Plane>,
    scalars: Vec<u32>,
    immediates: FxHashMap<u32, Scalar>,
}

impl Registers {
    pub fn new(machine: &MeshMachine) -> Registers {
        Registers {
            limits: machine.limits(),
            timers: FxHashMap::default(),
            planes: FxHashMap::default(),
            temporaries: Vec::new(),
            scalars: undefined_controller_words().take(machine.controller.registers as usize).collect(),
            immediates: FxHashMap::default(),
        }
    }

    /// Refuses a register that the machine lacks.
    pub fn timer(&mut self, register: Register) -> Checked<Timer> {
        self.limits.check_register(register)?;
        let next = Timer((DIVIDERS + self.timers.len()) as u32);
        Ok(*self.timers.entry(register).or_insert(next))
    }

    pub fn plane(&mut self, register: Register) -> Plane {
        let next = self.next_plane();
        *self.planes.entry(register).or_insert(next)
    }

    /// A plane that holds a value within one word. All words share the same ones.
    pub fn temporary(&mut self, index: usize) -> Plane {
        while self.temporaries.len() <= index {
            self.temporaries.push(self.next_plane());
        }
        self.temporaries[index]
    }

    pub fn immediate(&mut self, value: u32) -> Scalar {
        *self.immediates.entry(value).or_insert_with(|| {
            self.scalars.push(value);
            Scalar(self.scalars.len() as u32 - 1)
        })
    }

    pub fn used_in(&self, file: char) -> usize {
        self.timers.keys().filter(|register| register.file == file).count()
    }

    pub fn into_code(self, words: Vec<Word>, loop_ends: Vec<usize>) -> Code {
        let predicates = self.planes.iter().filter(|(register, _)| register.file == 'p');
        Code {
            words,
            loop_ends,
            planes: self.next_plane().0,
            predicates: predicates.map(|(_, &plane)| plane).collect(),
            timers: DIVIDERS + self.timers.len(),
            scalars: self.scalars,
            registers: self.planes,
        }
    }

    fn next_plane(&self) -> Plane {
        Plane(Plane::RESERVED + (self.planes.len() + self.temporaries.len()) as u32)
    }
}
