//! Gathers one word: what it reads and writes, and which slots it fills.

use machine::assembly::{self, Guard, JumpTarget, Operand, Register};

use super::registers::{Registers, SHARED};
use super::{Checked, Outline, operands};
use crate::code::{Condition, Flow, Guarded, Operation, Request, Scalar, Timer, VectorId, Word};
use crate::isa::{Delay, Effect, Field, Instruction, Meaning, Unit, VECTOR_FILES, Widen};
use crate::slots::{Load, Slot};

pub struct WordBuilder<'a> {
    outline: &'a Outline<'a>,
    registers: &'a mut Registers,
    index: usize,
    /// The unit that runs the word alone, if any.
    unit: Option<Unit>,
    word: Word,
}

/// An operation's operands and guard, sorted by kind.
#[derive(Default)]
struct SortedOperands {
    destinations: Vec<u32>,
    vectors: Vec<(VectorId, Option<Widen>)>,
    scalars: Vec<Scalar>,
    target: Option<JumpTarget>,
    enable: Option<Condition>,
    mask: Option<Condition>,
}

impl<'a> WordBuilder<'a> {
    pub fn new(outline: &'a Outline, registers: &'a mut Registers, index: usize) -> Self {
        WordBuilder { outline, registers, index, unit: outline.streams.unit(index), word: Word::default() }
    }

    pub fn add(&mut self, operation: &assembly::Operation) -> Checked<()> {
        let instruction = operands::instruction(operation)?;
        self.decode(instruction, operation).map_err(|cause| format!("in `{operation}`: {cause}"))?;
        match self.word.demand.loads(&self.outline.machine.slots).find(|load| load.operations > load.slots) {
            Some(Load { name, operations, slots }) => Err(format!(
                "`{operation}` makes {operations} operations for the `{name}` slots in one word, but the machine has {slots}"
            )),
            None => Ok(()),
        }
    }

    pub fn finish(mut self) -> Word {
        let is_store =
            |effect| matches!(effect, Effect::Store(_) | Effect::VectorStore { .. } | Effect::Scatter(_));
        self.word.operations.sort_by_key(|operation| is_store(operation.effect));
        self.word.reads.sort_unstable();
        self.word.reads.dedup();
        self.word
    }

    fn decode(&mut self, instruction: &Instruction, operation: &assembly::Operation) -> Checked<()> {
        self.take_slot(instruction)?;
        let mut sorted = self.sorted(instruction, &operation.operands)?;
        if let Some(guard) = operation.guard {
            self.guard(guard, instruction, &mut sorted)?;
        }
        let (enable, origin) = (sorted.enable, operation.origin);
        let request = match instruction.meaning {
            Meaning::Effects(ref effects) => {
                self.push_effects(effects, instruction.width, &sorted, origin);
                return Ok(());
            }
            Meaning::Jump | Meaning::Loop | Meaning::Fork | Meaning::Join => {
                let action = self.flow(&instruction.meaning, &sorted)?;
                return match self.word.flow.replace(Guarded { enable, action, origin }) {
                    Some(_) => Err("a word holds at most one `jump` or `loop`".into()),
                    None => Ok(()),
                };
            }
            Meaning::Transfer(direction, memory) => {
                let one = self.registers.scalar_immediate(1);
                let operands = std::array::from_fn(|at| sorted.scalars.get(at).copied().unwrap_or(one));
                Request::Transfer(direction, memory, operands)
            }
            Meaning::AwaitTransfers => Request::AwaitTransfers(sorted.scalars[0]),
            Meaning::Signal | Meaning::Wait if self.unit.is_none() => {
                return Err("the units meet like this only between `fork` and `join`".into());
            }
            Meaning::Signal => Request::Signal,
            Meaning::Wait => Request::Wait,
        };
        self.word.requests.push(Guarded { enable, action: request, origin });
        Ok(())
    }

    fn take_slot(&mut self, instruction: &Instruction) -> Checked<()> {
        let slot = match (self.unit, instruction.slot) {
            (Some(Unit::Vector), Slot::Branch) => Slot::VectorAlu,
            (Some(Unit::Vector), slot) if !slot.is_vector() => {
                return Err("the VU's stream has no scalar slots".into());
            }
            (Some(Unit::Scalar), slot) if slot.is_vector() => {
                return Err("the SU's stream has no vector slots".into());
            }
            (_, slot) => slot,
        };
        self.word.demand.add(slot);
        self.word.slots.push(slot);
        if instruction.delay == Delay::Divide {
            let divider = self.registers.divider(if slot.is_vector() { Unit::Vector } else { Unit::Scalar });
            if self.word.dividers.contains(&divider) {
                return Err("a unit has one divider".into());
            }
            self.word.dividers.push(divider);
            self.word.writes.push((divider, self.outline.machine.latency.divide));
        }
        Ok(())
    }

    fn sorted(&mut self, instruction: &Instruction, operands: &[Operand]) -> Checked<SortedOperands> {
        let latency = instruction.delay.cycles(&self.outline.machine.latency);
        let (mut sorted, mut written) = (SortedOperands::default(), operands.iter());
        for &field in &instruction.fields {
            let operand = if operands::is_written(field) { written.next() } else { None };
            match (field, operand.unwrap_or(&Operand::Register(SHARED))) {
                (Field::Out(_), &Operand::Register(register)) => {
                    sorted.destinations.push(self.write(register, latency)?)
                }
                (Field::WritesShared, _) => {
                    sorted.destinations.push(self.write(SHARED, latency)?);
                    sorted.vectors.push((VectorId(self.registers.index(SHARED)), None));
                }
                (_, &Operand::Register(register)) if VECTOR_FILES.contains(register.file) => {
                    let widen = instruction.widen.filter(|_| field == Field::Half);
                    sorted.vectors.push((VectorId(self.read(register)?), widen));
                }
                (_, &Operand::Register(register)) => sorted.scalars.push(Scalar(self.read(register)?)),
                (Field::Half | Field::Value(VECTOR_FILES), &Operand::Immediate(bits)) => {
                    sorted
                        .vectors
                        .push((self.registers.vector_immediate(bits, instruction.source_width), None));
                }
                (_, &Operand::Immediate(bits)) => sorted.scalars.push(self.registers.scalar_immediate(bits)),
                (_, &Operand::Address { base, offset }) => {
                    let base = match base {
                        Some(register) => Scalar(self.read(register)?),
                        None => self.registers.scalar_immediate(0),
                    };
                    sorted.scalars.extend([base, self.registers.scalar_immediate(offset)]);
                }
                (_, &Operand::Target(target)) => sorted.target = Some(target),
                (_, Operand::Name(_) | Operand::Components(_)) => unreachable!("it fits no field"),
            }
        }
        Ok(sorted)
    }

    fn guard(
        &mut self,
        Guard { register, negated }: Guard,
        instruction: &Instruction,
        sorted: &mut SortedOperands,
    ) -> Checked<()> {
        let has_lanes = instruction.width > 0 || instruction.fields.first() == Some(&Field::Out("m"));
        let steers_vector_unit = self.unit == Some(Unit::Vector) && instruction.slot == Slot::Branch;
        let role = match register.file {
            's' => &mut sorted.enable,
            'm' if has_lanes => &mut sorted.mask,
            'm' if steers_vector_unit => &mut sorted.enable,
            'm' => {
                return Err(
                    "it has no lanes for a mask to guard; bring the mask into an s register with `mread`"
                        .into(),
                );
            }
            _ => return Err(format!("a guard is a mask or an s register, not `{register}`")),
        };
        *role = Some(Condition { on: Scalar(self.read(register)?), negated });
        Ok(())
    }

    fn push_effects(
        &mut self,
        effects: &[Effect],
        width: usize,
        sorted: &SortedOperands,
        origin: assembly::Origin,
    ) {
        let vector = |at: usize| sorted.vectors.get(at).copied().unwrap_or_default();
        self.word.lane_operations += u64::from(width > 0);
        self.word.operations.extend(effects.iter().enumerate().map(|(at, &effect)| Operation {
            effect,
            destination: sorted.destinations.get(at).copied().unwrap_or_default(),
            vectors: std::array::from_fn(|at| vector(at).0),
            widen: std::array::from_fn(|at| vector(at).1),
            scalars: std::array::from_fn(|at| sorted.scalars.get(at).copied().unwrap_or_default()),
            enable: sorted.enable,
            mask: sorted.mask,
            width: width as u8,
            origin,
        }));
    }

    fn flow(&self, meaning: &Meaning, sorted: &SortedOperands) -> Checked<Flow> {
        let Outline { loops, streams, .. } = self.outline;
        Ok(match (meaning, sorted.target) {
            (_, Some(target)) => {
                streams.check_same(self.index, target.word)?;
                let (target, depth) = loops.jump(self.index, target)?;
                let outside = streams.fork(self.index).map_or(0, |fork| loops.depth(fork));
                Flow::Jump { target, depth: depth - outside }
            }
            (Meaning::Loop, _) => {
                let exit = loops.exit(self.index);
                streams.check_same(self.index, exit.word)?;
                Flow::Loop { count: sorted.scalars[0], exit }
            }
            (Meaning::Fork, _) => Flow::Fork { vector_stream: streams.vector_stream(self.index) },
            _ => Flow::Join,
        })
    }

    fn read(&mut self, register: Register) -> Checked<u32> {
        let timer = self.timer(register)?;
        self.word.reads.push(timer);
        Ok(self.registers.index(register))
    }

    fn write(&mut self, register: Register, latency: u32) -> Checked<u32> {
        let timer = self.timer(register)?;
        if self.word.writes.iter().any(|&(written, _)| written == timer) {
            return Err(format!("`{register}` is written twice in one word"));
        }
        self.word.writes.push((timer, latency));
        Ok(self.registers.index(register))
    }

    fn timer(&mut self, register: Register) -> Checked<Timer> {
        match (self.unit, register.file) {
            (Some(Unit::Scalar), 'v' | 'm' | 'a') | (Some(Unit::Vector), 's') => Err(format!(
                "`{register}` is the other unit's; between `fork` and `join` they share only `x0`"
            )),
            _ => self.registers.timer(register),
        }
    }
}
