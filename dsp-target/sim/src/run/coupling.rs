//! Loosely coupled mode: two streams, taken in the order of time.

use std::ops::{Add, Sub};

use machine::assembly::Position;
use machine::simulation::Event;

use super::stream::Stream;
use super::{Processor, Stop};
use crate::code::{Fault, Flow, Request, Word};
use crate::isa::Unit;
use crate::slots::Demand;
use crate::statistics::Stalls;

/// Bounds the simulator's memory when one unit signals and the other never waits.
const MOST_UNUSED_TOKENS: usize = 1 << 20;

/// What a unit did that made the run no longer, because it went on beside the other's work.
#[derive(Clone, Copy, Default)]
pub struct Overlapped {
    pub demand: Demand,
    pub stalls: Stalls,
    pub transfer_cycles: u64,
}

impl Overlapped {
    fn add(&mut self, other: &Self) {
        self.demand.add_times(&other.demand, 1);
        self.stalls = self.stalls.zip(other.stalls, u64::add);
        self.transfer_cycles += other.transfer_cycles;
    }
}

impl Processor<'_> {
    /// Runs both units' streams from just after a `fork`, and leaves `tight` just after the second `join`.
    pub(super) fn run_loosely(&mut self, tight: &mut Stream, vector_stream: usize) -> Result<(), Stop> {
        let (code, switch) = (self.code, u64::from(self.machine.control.switch));
        let loop_end = code.loop_ends.partition_point(|&end| end < vector_stream);
        let mut streams = [
            Stream::forked(Unit::Scalar, tight.position, tight.cycle + switch),
            Stream::forked(Unit::Vector, Position { word: vector_stream, loop_end }, tight.cycle + switch),
        ];
        let (mut running, mut done) = ([true; 2], [Overlapped::default(); 2]);
        while running != [false; 2] {
            let candidates = (0..2).filter(|&unit| running[unit]).filter_map(|unit| {
                let word = &code.words[streams[unit].position.word];
                Some((unit, word, self.issue_of(word, &streams[unit])?))
            });
            let Some((unit, word, issue)) = candidates.min_by_key(|(_, _, issue)| issue.cycle) else {
                return Err(self.deadlock(&streams, running).into());
            };
            for request in word.requests.iter().filter(|request| self.datapath.is_enabled(request.enable)) {
                match request.action {
                    Request::Wait => drop(streams[unit].tokens.pop_front()),
                    Request::Signal if streams[1 - unit].tokens.len() == MOST_UNUSED_TOKENS => {
                        let message = format!("the other unit has left {MOST_UNUSED_TOKENS} tokens unused");
                        return Err(Fault { origin: request.origin, message }.into());
                    }
                    Request::Signal if running[1 - unit] => {
                        streams[1 - unit]
                            .tokens
                            .push_back(issue.cycle + u64::from(self.machine.latency.broadcast));
                    }
                    _ => {}
                }
            }
            running[unit] = !word.flow.is_some_and(|flow| matches!(flow.action, Flow::Join));
            let (stalls, busy) = (self.stalls, self.dma.busy_cycles);
            self.execute(word, issue, &mut streams[unit])?;
            let (stalls, transfer_cycles) = (self.stalls.zip(stalls, u64::sub), self.dma.busy_cycles - busy);
            done[unit].add(&Overlapped { demand: word.demand, stalls, transfer_cycles });
        }
        let [scalar, vector] = streams;
        let (first, end) =
            (if scalar.cycle < vector.cycle { &scalar } else { &vector }, scalar.cycle.max(vector.cycle));
        let (fork, join) = (tight.position.word - 1, vector.position.word - 1);
        self.tell(Event::Idle { word: first.position.word - 1, cycles: first.cycle..end });
        self.tell(Event::Loose { fork, join, switch, cycles: tight.cycle + switch..end });
        self.stalls.other_unit += scalar.cycle.abs_diff(vector.cycle);
        done[0].stalls.other_unit += end - scalar.cycle;
        done[1].stalls.other_unit += end - vector.cycle;
        self.overlapped.add(&done[usize::from(done[1].stalls.other_unit > done[0].stalls.other_unit)]);
        self.dma.forget_starters();
        (tight.position, tight.cycle) = (vector.position, end + switch);
        tight.busy_until = tight.cycle;
        Ok(())
    }

    fn deadlock(&self, streams: &[Stream; 2], running: [bool; 2]) -> Fault {
        let wait_in = |word: &Word| {
            let wait = word.requests.iter().find(|request| matches!(request.action, Request::Wait));
            wait.expect("only a `wait` blocks a stream").origin
        };
        let wait = |unit: usize| wait_in(&self.code.words[streams[unit].position.word]);
        let (waiting, cause) = match running {
            [true, true] => {
                (0, format!("the SU waits for the VU, which waits for it on line {}", wait(1).line))
            }
            [true, false] => (0, "the SU waits for a `signal`, but the VU's stream has ended".into()),
            [false, _] => (1, "the VU waits for a `signal`, but the SU's stream has ended".into()),
        };
        Fault { origin: wait(waiting), message: format!("deadlock: {cause}") }
    }
}
