//! The controller: scalar work, loops and branches, and the draws that it starts and waits for.

use std::ops::Range;
use std::time::Instant;

use machine::GpuMachine;
use machine::assembly::{OpenLoops, Position, Register};
use machine::simulation::{Event, Fault, Issued, Observer, State, Stop, Stopwatch};

use super::cores::Cores;
use super::draw::{Bindings, Draw};
use super::image::{Image, load};
use super::pixels::Shading;
use crate::code::{Action, Code, Command, Scalar};
use crate::statistics::Statistics;

const UNDEFINED: u32 = 0xDEAD_BEEF;
const WORDS_BETWEEN_CHECKS: u64 = 1 << 16;

struct Registers(Vec<u32>);

impl State for Registers {
    fn read(&mut self, register: Register, _: usize, _: usize) -> Option<u64> {
        self.0.get(register.index as usize).filter(|_| register.file == 's').map(|&bits| bits.into())
    }
}

pub struct Controller<'a> {
    code: &'a Code,
    machine: &'a GpuMachine,
    memory: &'a mut [u8],
    deadline: Option<Instant>,
    observer: Option<&'a mut dyn Observer>,
    registers: Registers,
    /// When each register's value arrives.
    arrivals: Vec<u64>,
    loops: OpenLoops,
    bindings: Bindings,
    counted: Statistics,
}

impl<'a> Controller<'a> {
    pub fn new(
        code: &'a Code,
        machine: &'a GpuMachine,
        memory: &'a mut [u8],
        deadline: Option<Instant>,
        observer: Option<&'a mut dyn Observer>,
    ) -> Self {
        let bindings = Bindings {
            textures: vec![None; machine.textures as usize],
            targets: vec![None; machine.targets as usize],
            constants: vec![UNDEFINED; 4 * machine.constants as usize],
        };
        let count = code.controller_registers as usize;
        let (registers, arrivals) = (Registers(vec![UNDEFINED; count]), vec![0; count]);
        let (loops, counted) = Default::default();
        Self { code, machine, memory, deadline, observer, registers, arrivals, loops, bindings, counted }
    }

    pub fn run(mut self, stopwatch: &mut Stopwatch) -> Result<Statistics, Stop> {
        let (mut position, mut penalty, mut words, mut sources) = (Position::default(), 0, 0, Vec::new());
        loop {
            position = self.loops.pass_ends(position, &self.code.loop_ends);
            let (word, Some(command)) = (position.word, self.code.commands.get(position.word)) else { break };
            let earliest = self.counted.cycles + penalty;
            words += 1;
            if words % WORDS_BETWEEN_CHECKS == 0
                && self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
            {
                return Err(Stop::Deadline { cycles: earliest });
            }
            let cycle = self.ready_at(command).max(earliest);
            self.observer.iter_mut().for_each(|observer| observer.before(word, &mut self.registers));
            sources.clear();
            sources.extend(command.sources.iter().map(|&source| match source {
                Scalar::Register(index) => self.registers.0[index],
                Scalar::Immediate(bits) => bits,
            }));
            let is_enabled = command
                .guard
                .is_none_or(|it| (self.registers.0[it.register.index as usize] != 0) != it.negated);
            let fault = |message| Stop::Fault(Fault { origin: command.origin, message });
            position.word += 1;
            let jump = if is_enabled {
                self.execute(command, &sources, cycle, position).map_err(fault)?
            } else {
                None
            };
            (position, penalty) =
                jump.map_or((position, 0), |to| (to, self.machine.controller.branch_penalty.into()));
            self.counted.cycles = cycle + 1;
            self.counted.stalls.operand += cycle - earliest;
            self.counted.controller_issued += u64::from(!matches!(command.action, Action::Nothing));
            let issued = Issued { word, earliest, cycle, idle: 0, end: cycle + 1, penalty };
            if self.observer.as_mut().is_some_and(|it| it.after(&issued, &mut self.registers).is_break()) {
                return Err(Stop::Deadline { cycles: cycle });
            }
            if let (&Action::Draw(shader), true) = (&command.action, is_enabled) {
                self.draw(word, shader, [sources[0] as usize, sources[1] as usize])?;
            }
            stopwatch.record(word, earliest..self.counted.cycles, false);
        }
        self.observer.iter_mut().for_each(|observer| observer.finish(&mut self.registers));
        Ok(self.counted)
    }

    /// When the registers that a word reads or writes have their values.
    fn ready_at(&self, command: &Command) -> u64 {
        let sources = command
            .sources
            .iter()
            .filter_map(|&it| if let Scalar::Register(index) = it { Some(index) } else { None });
        let dest = if let Action::Compute { dest, .. } | Action::Load { dest, .. } = command.action {
            Some(dest)
        } else {
            None
        };
        let guard = command.guard.map(|guard| guard.register.index as usize);
        sources.chain(dest).chain(guard).map(|index| self.arrivals[index]).max().unwrap_or(0)
    }

    /// Does all but a draw. Gives where a taken branch lands.
    fn execute(
        &mut self,
        command: &Command,
        sources: &[u32],
        cycle: u64,
        next: Position,
    ) -> Result<Option<Position>, String> {
        match command.action {
            Action::Nothing | Action::Draw(_) => {}
            Action::Compute { function, dest, latency } => {
                let source = |place: usize| &sources[place.min(sources.len() - 1)..];
                (function.kernel)(&mut self.registers.0[dest..=dest], [0, 1, 2].map(source));
                self.arrivals[dest] = cycle + u64::from(latency);
            }
            Action::Load { dest, offset, format } => {
                let bytes = self.bytes(sources[0].wrapping_add(offset), format.bytes())?;
                self.registers.0[dest] = load(self.memory, bytes.start, format);
                self.arrivals[dest] = cycle + u64::from(self.machine.latency.texture);
            }
            Action::Store { offset, bytes } => {
                let place = self.bytes(sources[0].wrapping_add(offset), bytes)?;
                self.memory[place].copy_from_slice(&sources[1].to_le_bytes()[..bytes]);
            }
            Action::Jump(to, depth) => {
                self.loops.keep(depth);
                return Ok(Some(to));
            }
            Action::Loop { exit } if sources[0] == 0 => return Ok(Some(exit)),
            Action::Loop { .. } => self.loops.enter(next, sources[0]),
            Action::Bind { unit, offset, format } => {
                let image =
                    Image::new(sources[0].wrapping_add(offset), format, &sources[1..], self.memory.len())?;
                let images =
                    if unit.file == 't' { &mut self.bindings.textures } else { &mut self.bindings.targets };
                images[unit.index as usize] = Some(image);
            }
            Action::Set(ref places) => {
                places.iter().zip(sources).for_each(|(&place, &bits)| self.bindings.constants[place] = bits)
            }
        }
        Ok(None)
    }

    fn bytes(&self, address: u32, count: usize) -> Result<Range<usize>, String> {
        let (bytes, declared) = (address as usize..address as usize + count, self.memory.len());
        if bytes.end > declared {
            return Err(format!(
                "the address {address} lies outside the `.external_memory {declared}` that the header declares"
            ));
        }
        Ok(bytes)
    }

    fn draw(&mut self, word: usize, shader: usize, size: [usize; 2]) -> Result<(), Stop> {
        let shader = &self.code.shaders[shader];
        shader.literals.iter().for_each(|&(place, bits)| self.bindings.constants[place] = bits);
        let origin = self.code.commands[word].origin;
        let draw = Draw::new(shader, &self.bindings, size).map_err(|message| Fault { origin, message })?;
        let starting = self.counted.cycles..self.counted.cycles + u64::from(self.machine.controller.draw);
        self.counted.draws += 1;
        self.counted.stalls.draw += starting.end - starting.start;
        self.observer
            .iter_mut()
            .for_each(|observer| observer.event(Event::Wait { word, cycles: starting.clone() }));
        let keeps_snapshots = self.observer.as_ref().is_some_and(|observer| observer.wants_registers());
        let shading = Shading::new(&draw, self.memory, keeps_snapshots, self.deadline);
        let ending =
            Cores::new(self.machine, &draw, shading, self.observer.as_deref_mut(), &mut self.counted)
                .run(self.machine, starting.end)?;
        self.counted.cycles = ending.end;
        self.observer
            .iter_mut()
            .for_each(|observer| observer.event(Event::Wait { word, cycles: ending.clone() }));
        Ok(())
    }
}
