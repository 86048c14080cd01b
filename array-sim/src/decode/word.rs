//! Gathers one word: what it reads and writes, and which slots it fills.

use machine::MeshMachine;
use machine::assembly::{Guard, Loops, Operand, Operation, Register};

use super::Checked;
use super::instruction_set::look_up;
use super::order::reads_before_writes;
use super::registers::Registers;
use crate::code::{Action, ArrayOperation, Condition, ControlAction, ControlOperation, Plane, Scalar, Word};

pub struct WordBuilder<'a> {
    pub machine: &'a MeshMachine,
    pub registers: &'a mut Registers,
    pub loops: &'a Loops,
    pub index: usize,
    pub word: Word,
    written: Vec<Register>,
    /// The guard of the operation in hand.
    enable: Option<Condition<Scalar>>,
    mask: Option<Condition<Plane>>,
    /// Its broadcast operand.
    broadcast: Option<Scalar>,
}

impl<'a> WordBuilder<'a> {
    pub fn new(
        machine: &'a MeshMachine,
        registers: &'a mut Registers,
        loops: &'a Loops,
        index: usize,
    ) -> Self {
        let (word, written, enable, mask, broadcast) = Default::default();
        WordBuilder { machine, registers, loops, index, word, written, enable, mask, broadcast }
    }

    pub fn add(&mut self, operation: &Operation) -> Checked<()> {
        let instruction = look_up(&operation.mnemonic)?;
        (self.enable, self.mask, self.broadcast) = (None, None, None);
        if let Some(guard) = operation.guard {
            self.guard(guard)?;
        }
        let before = self.word.slots.against(&self.machine.slots);
        self.instruction(instruction, operation).map_err(|cause| format!("in `{operation}`: {cause}"))?;
        let after = self.word.slots.against(&self.machine.slots);
        self.word.seats.extend(after.iter().find(|slot| !before.contains(slot)).map(|(name, ..)| name));
        match after.into_iter().find(|(_, used, slots)| used > slots) {
            Some((slot, used, slots)) => Err(format!(
                "`{operation}` makes {used} operations for the `{slot}` slot in one word, but the machine has {slots}"
            )),
            None => Ok(()),
        }
    }

    pub fn finish(mut self) -> Word {
        self.word.array = reads_before_writes(self.word.array, self.registers);
        let is_store = |action| matches!(action, ControlAction::Memory { access, .. } if access.is_store);
        self.word.control.sort_by_key(|operation| is_store(operation.action));
        self.word
    }

    fn guard(&mut self, Guard { register, negated }: Guard) -> Checked<()> {
        self.read(register)?;
        match register.file {
            'p' => self.mask = Some(Condition { on: self.registers.plane(register), negated }),
            's' => self.enable = Some(Condition { on: Scalar(register.index), negated }),
            _ => return Err(format!("a guard is a predicate or an s register, not `{register}`")),
        }
        Ok(())
    }

    pub fn read(&mut self, register: Register) -> Checked<()> {
        self.word.waits_for.push(self.registers.timer(register)?);
        Ok(())
    }

    pub fn write(&mut self, register: Register, latency: u32) -> Checked<()> {
        if self.written.contains(&register) {
            return Err(format!("`{register}` is written twice in one word"));
        }
        self.written.push(register);
        self.word.occupies.push((self.registers.timer(register)?, latency));
        Ok(())
    }

    /// Reads a register of one of the PEs' `files`.
    pub fn plane(&mut self, operand: &Operand, files: &str) -> Checked<Plane> {
        let register = register_in(operand, files)?;
        self.read(register)?;
        Ok(self.registers.plane(register))
    }

    /// Reads an `s` register or an immediate.
    pub fn scalar(&mut self, operand: &Operand) -> Checked<Scalar> {
        match *operand {
            Operand::Immediate(value) => Ok(self.registers.immediate(value)),
            Operand::Register(register @ Register { file: 's', index }) => {
                self.read(register).map(|()| Scalar(index))
            }
            _ => Err(unexpected(operand, "an s register or an immediate")),
        }
    }

    /// Reads an `r` register, or the operation's one broadcast.
    pub fn plane_or_broadcast(&mut self, operand: &Operand) -> Checked<Plane> {
        match operand {
            Operand::Register(Register { file: 'r', .. }) => self.plane(operand, "r"),
            Operand::Register(Register { file: 's', .. }) | Operand::Immediate(_) => {
                let scalar = self.scalar(operand)?;
                match self.broadcast.replace(scalar) {
                    None => Ok(Plane::BROADCAST),
                    Some(_) => {
                        Err("an operation has at most one broadcast: an s register or an immediate".into())
                    }
                }
            }
            _ => Err(unexpected(operand, "an r or s register, or an immediate")),
        }
    }

    /// Adds work for the PEs, whose result is ready after `latency`.
    pub fn push_array_write(&mut self, destination: Register, latency: u32, action: Action) -> Checked<()> {
        self.write(destination, latency)?;
        let destination = self.registers.plane(destination);
        self.push_array(Some(destination), action);
        Ok(())
    }

    pub fn push_array(&mut self, destination: Option<Plane>, action: Action) {
        let broadcast = self.broadcast.unwrap_or_else(|| self.registers.immediate(0));
        let (enable, mask) = (self.enable, self.mask);
        self.word.array.push(ArrayOperation { enable, mask, destination, broadcast, action });
    }

    pub fn push_control(&mut self, action: ControlAction) -> Checked<()> {
        self.word.control.push(ControlOperation { enable: self.controller_guard()?, action });
        Ok(())
    }

    pub fn controller_guard(&self) -> Checked<Option<Condition<Scalar>>> {
        match self.mask {
            None => Ok(self.enable),
            Some(_) => {
                Err("a predicate cannot guard the controller; bring it into an s register with `gor`".into())
            }
        }
    }
}

/// The operand as a register whose letter is in `files`.
pub fn register_in(operand: &Operand, files: &str) -> Checked<Register> {
    match operand {
        Operand::Register(register) if files.contains(register.file) => Ok(*register),
        _ if files == "p" => Err(unexpected(operand, "a predicate")),
        _ => {
            let letters: Vec<_> = files.chars().map(String::from).collect();
            Err(unexpected(operand, &format!("an {} register", letters.join(" or "))))
        }
    }
}

pub fn unexpected(operand: &Operand, expected: &str) -> String {
    match operand {
        Operand::Name(name) if !matches!(name.as_str(), "row" | "col") => format!("unknown name `{name}`"),
        _ => format!("expected {expected}, found `{operand}`"),
    }
}
