//! Follows the program: scalar operations, branches and loops. The PEs' work goes to the array.

use std::time::Instant;

use machine::MeshMachine;
use machine::assembly::{OpenLoops, Position};
use machine::simulation::{Issued, Observer, Stop, Stopwatch};

use crate::array::Array;
use crate::clock::Clock;
use crate::code::{Action, Code, Condition, ControlAction, Fault, Flow, FlowAction, Scalar, Word};
use crate::undefined::undefined_controller_words;
use crate::view::View;

/// How many operations of single PEs may pass between two looks at the deadline: a few milliseconds' worth.
const WORK_BETWEEN_CHECKS: usize = 1 << 22;

pub struct Controller<'a> {
    code: &'a Code,
    machine: &'a MeshMachine,
    scalars: Vec<u32>,
    /// Whole words, so up to three bytes more than `memory_bytes`.
    pub memory: Vec<u8>,
    memory_bytes: u32,
    loops: OpenLoops,
    /// Results of the word in hand, held back until all its operations have read.
    results: Vec<(Scalar, u32)>,
    pub clock: Clock,
}

impl<'a> Controller<'a> {
    pub fn new(code: &'a Code, machine: &'a MeshMachine, memory_bytes: u32) -> Controller<'a> {
        let words = memory_bytes.div_ceil(4) as usize;
        Controller {
            code,
            machine,
            scalars: code.scalars.clone(),
            memory: undefined_controller_words().take(words).flat_map(u32::to_be_bytes).collect(),
            memory_bytes,
            loops: OpenLoops::default(),
            results: Vec::new(),
            clock: Clock::new(code.timers),
        }
    }

    pub fn run(
        &mut self,
        array: &mut Array,
        stopwatch: &mut Stopwatch,
        deadline: Option<Instant>,
        mut observer: Option<&mut dyn Observer>,
    ) -> Result<(), Stop> {
        let words_between_checks = (WORK_BETWEEN_CHECKS / self.machine.elements()).clamp(1, 4096);
        let mut position = Position::default();
        while deadline.is_none_or(|deadline| Instant::now() < deadline) {
            for _ in 0..words_between_checks {
                let Some(word) = self.code.words.get(position.word) else {
                    if let Some(observer) = observer {
                        View::show(self.code, &self.scalars, array, |state| observer.finish(state))?;
                    }
                    return Ok(array.flush()?);
                };
                let (index, start) = (position.word, self.clock.cycles);
                position = match &mut observer {
                    None => self.execute(word, position, array)?,
                    Some(observer) => self.execute_observed(position, array, *observer)?,
                };
                stopwatch.record(index, start..self.clock.cycles, false);
            }
        }
        array.flush()?;
        Err(Stop::Deadline { cycles: self.clock.cycles })
    }

    #[inline(never)]
    fn execute_observed(
        &mut self,
        position: Position,
        array: &mut Array,
        observer: &mut dyn Observer,
    ) -> Result<Position, Stop> {
        let (word, earliest) = (position.word, self.clock.cycles + self.clock.pending_penalty);
        View::show(self.code, &self.scalars, array, |state| observer.before(word, state))?;
        let next = self.execute(&self.code.words[word], position, array)?;
        let Clock { cycles: end, pending_penalty: penalty, .. } = self.clock;
        let issued = Issued { word, earliest, cycle: end - 1, idle: 0, end, penalty };
        let verdict = View::show(self.code, &self.scalars, array, |state| observer.after(&issued, state))?;
        if verdict.is_break() { Err(Stop::Deadline { cycles: end }) } else { Ok(next) }
    }

    #[inline(always)]
    fn execute(&mut self, word: &Word, position: Position, array: &mut Array) -> Result<Position, Fault> {
        self.clock.issue(word);
        for operation in &word.array {
            if self.is_enabled(operation.enable) {
                array.issue(operation, self.value(operation.broadcast))?;
                if let Action::GlobalOr { result, .. } = operation.action {
                    self.results.push((result, array.global_or()?));
                }
            }
        }
        for operation in &word.control {
            if self.is_enabled(operation.enable) {
                // The array is behind, and a fault in its backlog came first.
                self.operate(operation.action).or_else(|fault| array.flush().and(Err(fault)))?;
            }
        }
        let next = Position { word: position.word + 1, ..position };
        let next = word.flow.map_or(next, |flow| self.follow(flow, next));
        for (register, value) in self.results.drain(..) {
            self.scalars[register.0 as usize] = value;
        }
        Ok(self.loops.pass_ends(next, &self.code.loop_ends))
    }

    #[inline(always)]
    fn operate(&mut self, action: ControlAction) -> Result<(), Fault> {
        match action {
            ControlAction::Compute { function, destination, sources } => {
                self.results.push((destination, function.apply(sources.map(|source| self.value(source)))));
            }
            ControlAction::Memory { access, value, base, offset, origin } => {
                let address = self.value(base).wrapping_add(offset);
                let (word, shift) = access.locate(address, self.memory_bytes).ok_or_else(|| {
                    let cause = access.describe_fault(address, self.memory_bytes, ".controller_memory");
                    Fault { origin, message: format!("the controller {cause}") }
                })?;
                let stored = self.value(value);
                let word = &mut self.memory.as_chunks_mut().0[word as usize];
                let result = access.function.apply([u32::from_le_bytes(*word), shift, stored]);
                match access.is_store {
                    true => *word = result.to_le_bytes(),
                    false => self.results.push((value, result)),
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn follow(&mut self, flow: Flow, next: Position) -> Position {
        let enabled = self.is_enabled(flow.enable);
        let target = match flow.action {
            FlowAction::Jump { .. } if !enabled => return next,
            FlowAction::Jump { target, depth } => {
                self.loops.keep(depth);
                target
            }
            FlowAction::Loop { count, exit } if !enabled || self.value(count) == 0 => exit,
            FlowAction::Loop { exit, .. } if exit.word == next.word => return exit,
            FlowAction::Loop { count, .. } => {
                self.loops.enter(next, self.value(count));
                return next;
            }
        };
        self.clock.take_branch(self.machine.controller.branch_penalty);
        target
    }

    fn value(&self, scalar: Scalar) -> u32 {
        self.scalars[scalar.0 as usize]
    }

    fn is_enabled(&self, guard: Option<Condition<Scalar>>) -> bool {
        guard.is_none_or(|guard| (self.value(guard.on) != 0) != guard.negated)
    }
}
