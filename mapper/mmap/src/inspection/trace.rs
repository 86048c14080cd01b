//! Chosen words as they issue, with the registers that they name.

use std::ops::ControlFlow;

use machine::assembly::{Components, Operand, Operation, Register};
use machine::simulation::{Issued, Observer, State};

use super::Inspector;
use crate::{Arguments, Error};

/// One issue of a word.
pub struct Step {
    pub word: usize,
    /// `None` if the word faulted.
    pub cycle: Option<u64>,
    pub stall_cycles: u64,
    pub readings: Vec<Reading>,
}

/// A register's bits around a word. A lane that a vector does not have at some width has none.
pub struct Reading {
    pub register: Register,
    /// Of a register of a GPU, which has four.
    pub component: Option<usize>,
    /// Of the register or, in a vector, of the lane.
    pub bytes: usize,
    /// Whether the operation works on f32, so that the bits may be one.
    pub may_be_float: bool,
    pub before: Option<u64>,
    pub after: Option<u64>,
}

impl Inspector<'_> {
    /// Runs until the end, or until `take` breaks, and gives it each issue of the words that are `chosen`.
    /// `element` is a PE's number in reading order, a lane, or a pixel of a GPU's group.
    pub fn trace(
        &self,
        arguments: &Arguments,
        chosen: &[bool],
        element: usize,
        take: &mut dyn FnMut(Step) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut tracer = Tracer { inspector: self, chosen, element, take, step: None, has_enough: false };
        let outcome = self.observe(arguments, &mut tracer).map(drop);
        if let Some(faulted) = tracer.step {
            _ = (tracer.take)(faulted);
        }
        if tracer.has_enough { Ok(()) } else { outcome }
    }
}

struct Tracer<'a> {
    inspector: &'a Inspector<'a>,
    chosen: &'a [bool],
    element: usize,
    take: &'a mut dyn FnMut(Step) -> ControlFlow<()>,
    /// The word in hand.
    step: Option<Step>,
    has_enough: bool,
}

impl Tracer<'_> {
    fn read(&self, reading: &Reading, state: &mut dyn State) -> Option<u64> {
        let element = reading.component.map_or(self.element, |component| 4 * self.element + component);
        state.read(reading.register, element, reading.bytes)
    }
}

impl Observer for Tracer<'_> {
    fn wants_registers(&self) -> bool {
        true
    }

    fn before(&mut self, word: usize, state: &mut dyn State) {
        if !self.chosen[word] || state.has_faulted() {
            return;
        }
        let mut readings = Vec::<Reading>::new();
        for operation in &self.inspector.listing.words[word].operations {
            let named: Vec<_> = match self.inspector.is_gpu() {
                true => components(operation)
                    .map(|(register, component)| (register, component, size_of::<u32>()))
                    .collect(),
                false => registers(operation).map(|(register, bytes)| (register, None, bytes)).collect(),
            };
            for (register, component, bytes) in named {
                if readings
                    .iter()
                    .all(|it| (it.register, it.component, it.bytes) != (register, component, bytes))
                {
                    let may_be_float = bytes == size_of::<f32>() && works_on_floats(&operation.mnemonic);
                    let reading =
                        Reading { register, component, bytes, may_be_float, before: None, after: None };
                    readings.push(Reading { before: self.read(&reading, state), ..reading });
                }
            }
        }
        self.step = Some(Step { word, cycle: None, stall_cycles: 0, readings });
    }

    fn after(&mut self, issued: &Issued, state: &mut dyn State) -> ControlFlow<()> {
        let Some(mut step) = self.step.take_if(|_| !state.has_faulted()) else {
            return ControlFlow::Continue(());
        };
        for reading in &mut step.readings {
            reading.after = self.read(reading, state);
        }
        let stall_cycles = issued.end - issued.earliest - 1;
        let verdict = (self.take)(Step { cycle: Some(issued.cycle), stall_cycles, ..step });
        self.has_enough = verdict.is_break();
        verdict
    }
}

/// The registers that an operation names, each with its bytes or those of its lanes.
fn registers(operation: &Operation) -> impl Iterator<Item = (Register, usize)> {
    let operands = operation.operands.iter().enumerate().filter_map(|(position, operand)| match *operand {
        Operand::Register(register) | Operand::Address { base: Some(register), .. } => {
            Some((register, position))
        }
        _ => None,
    });
    let guard = operation.guard.map(|guard| (guard.register, 0));
    guard.into_iter().chain(operands).map(|(register, position)| match register.file {
        'v' | 'x' => (register, dsp_sim::lane_bytes(operation, position)),
        'm' => (register, size_of::<u64>()),
        _ => (register, size_of::<u32>()),
    })
}

/// The same on a GPU: the controller's registers, and the components that a shader's operation names.
fn components(operation: &Operation) -> impl Iterator<Item = (Register, Option<usize>)> {
    let is_shown = |register: &Register| {
        register.file != 't'
            && !(register.file == 'o'
                && (operation.mnemonic == "bind" || operation.mnemonic.starts_with("scatter")))
            && !(register.file == 'c' && operation.mnemonic == "set")
    };
    let operands = operation.operands.iter().filter_map(|operand| match *operand {
        Operand::Register(register) | Operand::Address { base: Some(register), .. } => {
            Some(Components::of(register))
        }
        Operand::Components(components) => Some(components),
        _ => None,
    });
    let named = operation.guard.map(|guard| Components::of(guard.register)).into_iter().chain(operands);
    named.filter(move |it| is_shown(&it.register)).flat_map(|Components { register, letters, .. }| {
        let letters = match letters {
            _ if register.file == 's' => vec![None],
            [None, ..] => (0..4).map(Some).collect(),
            _ => letters.into_iter().flatten().map(|letter| Some(letter.into())).collect(),
        };
        letters.into_iter().map(move |component| (register, component))
    })
}

fn works_on_floats(mnemonic: &str) -> bool {
    mnemonic.starts_with('f') || ["f32", "tof", "fto", "sample"].iter().any(|part| mnemonic.contains(part))
}
