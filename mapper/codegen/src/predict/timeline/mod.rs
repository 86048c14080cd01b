//! Adds up the stretches of a program along its loops and branches, beside its transfers.

mod forks;
mod loops;

use std::ops::Range;

use self::forks::{Action, Event};
use super::steering::{Known, Steering};
use super::stretches::{Stretch, doubt};
use super::transfers::Transfers;
use super::{Assumption, Basis, Prediction};
use crate::finish::Program;
use crate::mir::{Meetings, Op, Reg};

/// How many blocks and scalar operations each outermost loop may visit.
const ALLOWANCE: u64 = 1 << 16;

#[derive(Clone)]
struct Clock {
    now: f64,
    /// The results that are still under way, and when they arrive.
    late: Vec<(Reg, f64)>,
    /// The idle cycles of the stretch before, if the next one may overlap it.
    idle: f64,
    transfers: Transfers,
    /// In a loosely coupled stream, when its latest event took place.
    last_event: f64,
}

#[derive(Clone, Default)]
struct Tally {
    basis: Basis,
    entries: f64,
    iterations: f64,
    cycles: f64,
}

/// An iteration of a loop, or the program's one.
struct Round {
    /// A way out that depends on the data is taken in this round.
    is_last_assumed: bool,
    allowance: u64,
    /// What the tests for leaving have depended on.
    basis: Basis,
    blocks: Range<usize>,
}

/// Where control goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    To(usize),
    /// Back to the start of the loop.
    Again,
    /// Out of the loop.
    Out(usize),
}

struct Timeline<'a> {
    program: &'a Program<'a>,
    stretches: &'a [Stretch],
    steering: Steering<'a>,
    clock: Clock,
    tallies: Vec<Tally>,
    work: u64,
    meetings: Option<Meetings>,
    /// The events of the loosely coupled stream in hand.
    trace: Option<Vec<Event>>,
    has_flow: bool,
}

pub fn follow(
    program: &Program,
    stretches: &[Stretch],
    steering: Steering,
    transfers: Transfers,
) -> Prediction {
    let clock = Clock { now: 0.0, late: Vec::new(), idle: 0.0, transfers, last_event: 0.0 };
    let tallies = vec![Tally::default(); program.loops.len()];
    let meetings = program.target.coupling().map(|coupling| coupling.meetings());
    let mut timeline = Timeline {
        program,
        stretches,
        steering,
        clock,
        tallies,
        work: 0,
        meetings,
        trace: None,
        has_flow: false,
    };
    let blocks = 0..program.blocks.len();
    let mut round = Round {
        is_last_assumed: false,
        allowance: ALLOWANCE,
        basis: Basis::Constants,
        blocks: blocks.clone(),
    };
    timeline.blocks(blocks, &mut round);
    let Timeline { mut clock, tallies, has_flow, .. } = timeline;
    let assumed = program.loops.iter().zip(tallies).filter(|(_, tally)| tally.basis != Basis::Constants);
    let assumptions = assumed.filter(|(_, tally)| tally.iterations > 0.0).map(|(each, tally)| Assumption {
        origin: each.facts.origin,
        basis: tally.basis,
        iterations: tally.iterations / tally.entries,
        cycles_each: tally.cycles / tally.iterations,
    });
    Prediction {
        transfer_cycles: clock.transfers.busy as u64,
        cycles: clock.transfers.wait(clock.now, 0).round() as u64,
        words: stretches.iter().map(|stretch| (stretch.length - stretch.idle) as u64).sum(),
        doubt: doubt(program, stretches),
        has_flow,
        assumptions: assumptions.collect(),
    }
}

impl Timeline<'_> {
    /// Follows blocks until control leaves them.
    fn blocks(&mut self, blocks: Range<usize>, round: &mut Round) -> Flow {
        let mut index = blocks.start;
        while index < blocks.end {
            let inner = self.program.loop_starting(index).filter(|_| index != round.blocks.start);
            let next = match inner {
                Some(inner) => Flow::To(self.whole_loop(inner, round.allowance)),
                None => {
                    self.block(index);
                    self.leave(index, round)
                }
            };
            let Flow::To(next) = next else { return next };
            index = next;
        }
        Flow::To(index)
    }

    fn block(&mut self, index: usize) {
        let (stretch, ops) = (&self.stretches[index], &self.program.blocks[index].ops);
        let mut start = self.start(stretch);
        let mut evaluated = 0;
        for &(position, time) in &stretch.fences {
            self.steering.advance(index, std::mem::replace(&mut evaluated, position)..position);
            let Some(action) = self.action(&ops[position]) else { continue };
            let (ready, transfers) = (start + time, &mut self.clock.transfers);
            let issued = match action {
                Action::Start(extent) => transfers.start(ready, extent),
                Action::Await(latest) => transfers.wait(ready, latest),
                _ => ready,
            };
            self.record(action, ready, issued);
            start = issued - time;
        }
        self.steering.advance(index, evaluated..ops.len());
        self.end(stretch, start + stretch.length);
        self.work += 1 + (self.steering.size(index) + stretch.fences.len()) as u64;
    }

    /// What a fence does, unless its guard fails.
    fn action(&self, fence: &Op) -> Option<Action> {
        match self.meetings {
            _ if self.is_wait(fence) => (self.steering.guess(fence.guard).word != 0).then_some(Action::Wait),
            _ if self.steering.condition(fence.guard).is_some_and(|holds| holds.word == 0) => None,
            Some(meetings) if fence.opcode == meetings.signal => Some(Action::Signal),
            _ if fence.address.is_some() => Some(Action::Start(self.steering.extent(fence))),
            _ => Some(Action::Await(
                self.steering.value(fence.sources[0]).map_or(0, |latest| latest.word as usize),
            )),
        }
    }

    /// How many tokens a stream needs depends on where it reads, which is guessed if the data decide it.
    fn is_wait(&self, op: &Op) -> bool {
        self.meetings.is_some_and(|meetings| op.opcode == meetings.wait)
    }

    /// When a stretch can start, so that no operand is late.
    fn start(&self, stretch: &Stretch) -> f64 {
        let waits =
            self.clock.late.iter().filter_map(|(reg, arrival)| Some(arrival - stretch.needs.get(reg)?));
        waits.fold(self.clock.now - self.clock.idle.min(stretch.idle), f64::max)
    }

    fn end(&mut self, stretch: &Stretch, time: f64) {
        let Clock { now, late, idle, .. } = &mut self.clock;
        (*now, *idle) = (time, 0.0);
        late.retain(|&(_, arrival)| arrival > time);
        late.extend(stretch.late.iter().map(|&(reg, delay)| (reg, time + delay)));
    }

    fn leave(&mut self, index: usize, round: &mut Round) -> Flow {
        let block = &self.program.blocks[index];
        let (label, jump) = match (block.jump, block.ops.last(), self.meetings) {
            (Some(label), Some(jump), _) => (label, jump),
            (_, Some(last), Some(meetings)) if last.opcode == meetings.fork => {
                return Flow::To(self.fork(index, meetings, round));
            }
            _ => return Flow::To(index + 1),
        };
        let waits =
            self.stretches[index].fences.iter().any(|&(position, _)| self.is_wait(&block.ops[position]));
        let condition = match waits {
            true => Some(Known { basis: Basis::Constants, ..self.steering.guess(jump.guard) }),
            false => self.steering.condition(jump.guard),
        };
        let target = self.program.labels[label];
        let (repeats, exits) = (target <= index, target >= round.blocks.end);
        if repeats || exits {
            round.basis = round.basis.max(condition.map_or(Basis::Data, |known| known.basis));
        }
        let is_taken = match condition {
            Some(known) => known.word != 0,
            None if repeats || exits => exits == round.is_last_assumed,
            None => return self.either_arm(index + 1, target, round),
        };
        if !is_taken {
            return Flow::To(index + 1);
        }
        self.take_branch();
        match (repeats, exits) {
            (true, _) => Flow::Again,
            (_, true) => Flow::Out(target),
            _ => Flow::To(target),
        }
    }

    fn take_branch(&mut self) {
        self.clock.now += f64::from(self.program.tables.branch_penalty);
    }

    /// A branch on the data takes its longer arm. An arm that leaves the loop is taken in the last round.
    fn either_arm(&mut self, then: usize, otherwise: usize, round: &mut Round) -> Flow {
        let before = &self.program.blocks[otherwise - 1];
        let rejoins = before.jump.filter(|_| before.always_jumps()).map(|label| self.program.labels[label]);
        let end = rejoins.filter(|end| (otherwise..round.blocks.end).contains(end)).unwrap_or(otherwise);
        let (start, traced) = (self.clock.clone(), self.trace_length());
        let mut ends: Vec<(Clock, Flow, Option<Vec<Event>>)> = Vec::new();
        for arm in [otherwise..end, then..otherwise] {
            self.clock = start.clone();
            if arm.start == otherwise {
                self.take_branch();
            }
            let next = self.blocks(arm.clone(), round);
            self.steering.forget(arm);
            ends.push((self.clock.clone(), next, self.trace.as_mut().map(|trace| trace.split_off(traced))));
        }
        let chosen = match ends.iter().position(|&(_, next, _)| next != Flow::To(end)) {
            Some(leaving) => {
                round.basis = Basis::Data;
                if round.is_last_assumed { leaving } else { 1 - leaving }
            }
            None => usize::from(ends[1].0.now >= ends[0].0.now),
        };
        let (clock, next, events) = ends.swap_remove(chosen);
        self.clock = clock;
        self.trace.iter_mut().zip(events).for_each(|(trace, events)| trace.extend(events));
        next
    }
}
