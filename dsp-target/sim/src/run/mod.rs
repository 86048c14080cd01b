//! Follows a program word by word, and keeps the time.

mod coupling;
mod datapath;
mod dma;
mod memory;
mod stream;
mod timing;
mod view;

use std::collections::TryReserveError;
use std::time::Instant;

use machine::DspMachine;
use machine::assembly::{Header, Origin};
use machine::simulation::{Event, Observer, Stop, Stopwatch};

use self::coupling::Overlapped;
use self::datapath::{BadAccess, Datapath};
use self::dma::{Dma, Transfer};
use self::memory::{Access, LocalMemory, Obstacle, undefined_memory};
use self::stream::Stream;
use self::timing::Issue;
use crate::code::{Code, Fault, Flow, Guarded, Request, VectorId, Word};
use crate::isa::{Direction, Effect, Unit};
use crate::lanes::VECTOR_BYTES;
use crate::slots::Demand;
use crate::statistics::{SlotUse, Stalls, Statistics};

/// A fraction of a millisecond's worth.
const WORDS_BETWEEN_CHECKS: u32 = 4096;

pub struct Processor<'a> {
    code: &'a Code,
    machine: &'a DspMachine,
    datapath: Datapath,
    dma: Dma,
    pub external: Vec<u8>,
    /// By timer, the first cycle in which a register or divider can be used.
    ready: Vec<u64>,
    /// The cycle after the latest that a word has taken.
    cycles: u64,
    stalls: Stalls,
    overlapped: Overlapped,
    /// How often each word has issued.
    issues: Vec<u64>,
    pub stopwatch: Stopwatch<'a>,
    pub observer: Option<&'a mut dyn Observer>,
    deadline: Option<Instant>,
    words_until_check: u32,
}

impl<'a> Processor<'a> {
    pub fn new(
        code: &'a Code,
        machine: &'a DspMachine,
        header: &Header,
        stopwatch: Stopwatch<'a>,
        deadline: Option<Instant>,
    ) -> Result<Processor<'a>, TryReserveError> {
        let memories = [LocalMemory::new(header.controller_memory, 3)?, LocalMemory::new(header.memory, 4)?];
        Ok(Processor {
            code,
            machine,
            datapath: Datapath::new(code, memories, machine.banks),
            dma: Dma::new(machine.dma),
            external: undefined_memory(header.external_memory, 5)?,
            ready: vec![0; code.timers],
            cycles: 0,
            stalls: Stalls::default(),
            overlapped: Overlapped::default(),
            issues: vec![0; code.words.len()],
            stopwatch,
            observer: None,
            deadline,
            words_until_check: 0,
        })
    }

    pub fn run(&mut self) -> Result<Statistics, Stop> {
        let (mut stream, mut last_word) = (Stream::default(), 0);
        while let Some(word) = self.code.words.get(stream.position.word) {
            last_word = stream.position.word;
            let issue = self.issue_of(word, &stream).expect("tightly coupled words need no tokens");
            self.execute(word, issue, &mut stream)?;
        }
        self.stopwatch.record(last_word, self.cycles..self.dma.idle(), false);
        self.tell(Event::Wait { word: last_word, cycles: self.cycles..self.dma.idle().max(self.cycles) });
        self.show(|observer, state| observer.finish(state));
        self.stalls.dma_wait += self.dma.idle().saturating_sub(self.cycles);
        self.cycles = self.cycles.max(self.dma.idle());
        Ok(self.statistics())
    }

    fn execute(&mut self, word: &Word, issue: Issue, stream: &mut Stream) -> Result<(), Stop> {
        self.check_deadline()?;
        let index = stream.position.word;
        if self.observer.is_some() {
            self.show(|observer, state| observer.before(index, state));
        }
        self.issues[index] += 1;
        issue.count_stalls(&mut self.stalls);
        self.await_transfers(word, stream.unit);
        for operation in &word.operations {
            self.datapath
                .operate(operation)
                .map_err(|access| self.access_fault(&access, operation.origin))?;
        }
        self.start_transfers(word, issue.cycle, stream.unit)?;
        stream.cycle = self.take_time(word, issue.cycle);
        let start = std::mem::replace(&mut stream.busy_until, stream.cycle);
        self.stopwatch.record(index, start..stream.cycle, stream.unit.is_some());
        stream.position.word += 1;
        let fork = word.flow.as_ref().and_then(|flow| self.follow(flow, stream));
        self.datapath.write_results();
        if self.observer.is_some() {
            self.show_after(index, &issue, stream)?;
        }
        if let Some(vector_stream) = fork {
            self.run_loosely(stream, vector_stream)?;
        }
        self.pass_loop_ends(word, stream);
        Ok(())
    }

    fn check_deadline(&mut self) -> Result<(), Stop> {
        if self.words_until_check == 0 {
            self.words_until_check = WORDS_BETWEEN_CHECKS;
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Stop::Deadline { cycles: self.cycles });
            }
        }
        self.words_until_check -= 1;
        Ok(())
    }

    fn await_transfers(&mut self, word: &Word, unit: Option<Unit>) {
        for request in &word.requests {
            if let Request::AwaitTransfers(spared) = request.action
                && self.datapath.is_enabled(request.enable)
            {
                self.dma.release_all_but(
                    self.datapath.word(spared) as usize,
                    unit,
                    &mut self.datapath.memories,
                );
            }
        }
    }

    fn start_transfers(&mut self, word: &Word, cycle: u64, unit: Option<Unit>) -> Result<(), Fault> {
        for &Guarded { enable, action, origin } in &word.requests {
            if let Request::Transfer(direction, memory, operands) = action
                && self.datapath.is_enabled(enable)
            {
                let operands = operands.map(|operand| self.datapath.word(operand));
                let transfer = Transfer::new(direction, memory, operands, unit, origin);
                let started =
                    self.dma.start(transfer, cycle, &mut self.datapath.memories, &mut self.external);
                let moving = started.map_err(|message| Fault { origin, message })?;
                self.tell(Event::Transfer { start: cycle, moving });
                // One transfer can be as much work for the host as thousands of words.
                self.words_until_check = 0;
            }
        }
        Ok(())
    }

    /// Notes when the results of a word are ready, and gives the cycle after its last.
    fn take_time(&mut self, word: &Word, cycle: u64) -> u64 {
        word.writes.iter().for_each(|&(timer, latency)| self.occupy(timer, cycle + u64::from(latency)));
        let conflicts = std::mem::take(&mut self.datapath.bank_cycles).saturating_sub(1);
        if conflicts > 0 {
            let loaded = cycle + conflicts + u64::from(self.machine.latency.vector_load);
            for gather in
                word.operations.iter().filter(|operation| matches!(operation.effect, Effect::Gather(_)))
            {
                self.occupy(VectorId(gather.destination).timer(), loaded);
            }
            self.stalls.bank += conflicts;
        }
        self.cycles = self.cycles.max(cycle + conflicts + 1);
        cycle + conflicts + 1
    }

    /// For a `fork`, only gives the first word of the VU's stream.
    fn follow(&self, flow: &Guarded<Flow>, stream: &mut Stream) -> Option<usize> {
        let (enabled, penalty) = (self.datapath.is_enabled(flow.enable), self.machine.control.branch_penalty);
        match flow.action {
            Flow::Jump { target, depth } if enabled => {
                stream.jump(target, depth);
                stream.cycle += u64::from(penalty);
            }
            Flow::Loop { count, exit } if !enabled || self.datapath.word(count) == 0 => {
                stream.position = exit;
                stream.cycle += u64::from(penalty);
            }
            Flow::Loop { exit, .. } if exit.word == stream.position.word => stream.position = exit,
            Flow::Loop { count, .. } => stream.enter_loop(self.datapath.word(count)),
            Flow::Fork { vector_stream } => return Some(vector_stream),
            Flow::Jump { .. } | Flow::Join => {}
        }
        None
    }

    /// The `endloop`s after a `join` are those of the tightly coupled stream.
    fn pass_loop_ends(&self, word: &Word, stream: &mut Stream) {
        if !matches!(word.flow, Some(Guarded { action: Flow::Join, .. })) {
            stream.pass_loop_ends(&self.code.loop_ends);
        }
    }

    #[cold]
    fn access_fault(&self, bad: &BadAccess, origin: Origin) -> Fault {
        let &BadAccess { memory, access, lane, address, bytes, obstacle } = bad;
        let cause = match obstacle {
            Obstacle::Misaligned => format!("which is not a multiple of {bytes}"),
            Obstacle::OutOfRange => {
                let size = self.datapath.memories[memory as usize].bytes.len();
                format!("but `{}` declares {size} bytes", directive(memory))
            }
            Obstacle::Locked(byte) => {
                let holder = self.dma.holder(memory, byte, access);
                let end = if holder.direction == Direction::Get { "destination" } else { "source" };
                format!(
                    "in the {end} of the transfer on line {}, which has not been awaited",
                    holder.origin.line
                )
            }
        };
        let who = lane.map_or("the SU".into(), |lane| format!("lane {lane}"));
        let verb = if access == Access::Read { "reads" } else { "writes" };
        Fault {
            origin,
            message: format!("{who} {verb} {} bits at address {}, {cause}", 8 * bytes, address as i32),
        }
    }

    fn statistics(&self) -> Statistics {
        let slots = &self.machine.slots;
        let (mut demand, mut placed, mut lane_bytes) = (Demand::default(), Demand::default(), 0);
        for (word, &issues) in self.code.words.iter().zip(&self.issues) {
            demand.add_times(&word.demand, issues);
            placed.add_times(&word.demand.placed(slots), issues);
            lane_bytes += word.lane_operations * issues * VECTOR_BYTES as u64;
        }
        let (critical, transfer_cycles) =
            (demand.without(&self.overlapped.demand), self.dma.busy_cycles - self.overlapped.transfer_cycles);
        let work = critical.loads(slots).map(|load| (load.name, load.operations.div_ceil(load.slots)));
        let (bottleneck, bound_cycles) =
            work.fold(("dma", transfer_cycles), |most, next| if next.1 > most.1 { next } else { most });
        let used = placed.without_choice(slots);
        Statistics {
            cycles: self.cycles,
            stalls: self.stalls,
            critical_stalls: self.stalls.zip(self.overlapped.stalls, |all, hidden| all - hidden),
            bound_cycles,
            bottleneck: bottleneck.replace('`', ""),
            dma_bytes: self.dma.bytes_moved,
            slots: used
                .map(|load| SlotUse { name: load.name, issued: load.operations, slots: load.slots })
                .into(),
            lane_bytes,
            enabled_lane_bytes: lane_bytes - self.datapath.idle_lane_bytes,
            registers: self.code.registers_used,
        }
    }
}

/// The directive that declares the size of a unit's memory.
fn directive(memory: Unit) -> &'static str {
    match memory {
        Unit::Scalar => ".scalar_memory",
        Unit::Vector => ".memory",
    }
}
