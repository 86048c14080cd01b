//! Adds up the stretches of a program along its loops and branches, beside its transfers.
//!
//! A loop is followed only while its iterations can differ and its allowance of work lasts. The rest of it is taken
//! to go on at the same pace.

use std::ops::Range;

use super::steering::Steering;
use super::stretches::Stretch;
use super::transfers::Transfers;
use super::{Assumption, Basis, Prediction};
use crate::Code;
use crate::finish::Program;
use crate::finish::analysis::Pace;
use crate::mir::Reg;

/// How many blocks and scalar operations each outermost loop may visit.
const ALLOWANCE: u64 = 1 << 16;
/// So many iterations show a loop's pace, and share its allowance.
const SAMPLE: u64 = 8;

#[derive(Clone)]
struct Clock {
    now: f64,
    /// The results that are still under way, and when they arrive.
    late: Vec<(Reg, f64)>,
    /// The idle cycles of the stretch before, if the next one may overlap it.
    idle: f64,
    transfers: Transfers,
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
}

pub fn follow(
    program: &Program,
    stretches: &[Stretch],
    steering: Steering,
    transfers: Transfers,
) -> Prediction {
    let clock = Clock { now: 0.0, late: Vec::new(), idle: 0.0, transfers };
    let tallies = vec![Tally::default(); program.loops.len()];
    let mut timeline = Timeline { program, stretches, steering, clock, tallies, work: 0 };
    let blocks = 0..program.blocks.len();
    let mut round = Round {
        is_last_assumed: false,
        allowance: ALLOWANCE,
        basis: Basis::Constants,
        blocks: blocks.clone(),
    };
    timeline.blocks(blocks, &mut round);
    let Timeline { mut clock, tallies, .. } = timeline;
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
            let (op, transfers) = (&ops[position], &mut self.clock.transfers);
            let issued = match (op.address, self.steering.value(op.sources[0])) {
                _ if self.steering.condition(op.guard).is_some_and(|holds| holds.word == 0) => continue,
                (Some(_), _) => transfers.start(start + time, self.steering.bytes_moved(op)),
                (None, latest) => {
                    transfers.wait(start + time, latest.map_or(0, |latest| latest.word as usize))
                }
            };
            start = issued - time;
        }
        self.steering.advance(index, evaluated..ops.len());
        self.end(stretch, start + stretch.length);
        self.work += 1 + (self.steering.size(index) + stretch.fences.len()) as u64;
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
        let (Some(label), Some(jump)) = (block.jump, block.ops.last()) else { return Flow::To(index + 1) };
        let (target, condition) = (self.program.labels[label], self.steering.condition(jump.guard));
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
        let start = self.clock.clone();
        let mut ends: Vec<(Clock, Flow)> = Vec::new();
        for arm in [otherwise..end, then..otherwise] {
            self.clock = start.clone();
            if arm.start == otherwise {
                self.take_branch();
            }
            let next = self.blocks(arm.clone(), round);
            self.steering.forget(arm);
            ends.push((self.clock.clone(), next));
        }
        let chosen = match ends.iter().position(|&(_, next)| next != Flow::To(end)) {
            Some(leaving) => {
                round.basis = Basis::Data;
                if round.is_last_assumed { leaving } else { 1 - leaving }
            }
            None => usize::from(ends[1].0.now >= ends[0].0.now),
        };
        let next;
        (self.clock, next) = ends.swap_remove(chosen);
        next
    }

    /// Gives the block after the loop.
    fn whole_loop(&mut self, index: usize, allowance: u64) -> usize {
        let this = &self.program.loops[index];
        let opening = self.program.blocks[this.first - 1].ops.last().filter(|_| this.facts.counted);
        let count = opening.map(|repeat| self.steering.value(repeat.sources[0]));
        let (trips, basis) = match count {
            Some(Some(known)) => (Some(known.word.cast_unsigned().into()), known.basis),
            Some(None) => (Some(Code::ASSUMED_ITERATIONS), Basis::Data),
            None => (None, Basis::Constants),
        };
        let (start, blocks) = (self.clock.now, this.first..this.last + 1);
        let mut round = Round { is_last_assumed: false, allowance, basis, blocks: blocks.clone() };
        let (iterations, next) = match (trips, self.stretches[this.first].overlap) {
            (Some(0), _) => {
                self.take_branch();
                (0, blocks.end)
            }
            (Some(trips), Some(pace)) => {
                self.overlapped(this.first, trips, pace, self.program.trips(this).is_some(), allowance);
                (trips, blocks.end)
            }
            _ => self.iterate(trips, &mut round),
        };
        let tally = &mut self.tallies[index];
        tally.basis = tally.basis.max(round.basis);
        tally.entries += 1.0;
        tally.iterations += iterations as f64;
        tally.cycles += self.clock.now - start;
        next
    }

    /// The start and the end of a loop with a constant count share the words of the blocks around it.
    fn overlapped(&mut self, block: usize, trips: u64, pace: Pace, is_constant: bool, allowance: u64) {
        let stretch = &self.stretches[block];
        if is_constant {
            self.clock.idle = self.stretches[block - 1].idle;
        }
        // Of a count that only the run knows, what does not fill the kernel goes through a plain loop.
        let (filling, unroll) = (u64::from(pace.stages - 1), u64::from(pace.unroll));
        let plain = match trips.checked_sub(filling + unroll) {
            _ if is_constant => 0,
            Some(spare) => spare % unroll,
            None => trips,
        };
        let (interval, alone) = (f64::from(pace.interval), stretch.length.max(pace.interval.into()));
        let overlapping = (trips - plain).checked_sub(1).map_or(0.0, |later| later as f64 * interval + alone);
        self.end(stretch, self.start(stretch) + overlapping + plain as f64 * alone);
        if is_constant {
            self.clock.idle = stretch.idle;
        }
        let work = trips * self.steering.size(block) as u64;
        if work > allowance {
            self.steering.forget(block..block + 1);
        } else if work > 0 {
            (0..trips).for_each(|_| self.steering.advance(block, 0..usize::MAX));
            self.work += work;
        }
    }

    /// Gives the number of iterations, and the block that follows.
    fn iterate(&mut self, trips: Option<u64>, round: &mut Round) -> (u64, usize) {
        let (blocks, limit) = (round.blocks.clone(), self.work + round.allowance);
        round.allowance /= trips.unwrap_or(SAMPLE).min(SAMPLE);
        let transfers = blocks.clone().any(|block| !self.stretches[block].fences.is_empty());
        let is_steady = !transfers && blocks.clone().all(|block| self.steering.size(block) == 0);
        let assumed = trips.unwrap_or(Code::ASSUMED_ITERATIONS);
        let mut starts = vec![(self.clock.now, self.clock.transfers.busy)];
        loop {
            let done = starts.len() as u64;
            round.is_last_assumed = done >= assumed;
            match self.blocks(blocks.clone(), round) {
                Flow::Out(next) => return (done, next),
                Flow::To(next) if trips.is_none_or(|trips| trips == done) => return (done, next),
                _ => {}
            }
            starts.push((self.clock.now, self.clock.transfers.busy));
            if self.work > limit || (is_steady && done > 1) {
                let (total, settled) = (assumed.max(done), done as usize / 2);
                let times = (total - done) as f64 / (done as usize - settled) as f64;
                let rest = times * (self.clock.now - starts[settled].0);
                self.clock.now += rest;
                if transfers {
                    self.clock.transfers.busy += times * (self.clock.transfers.busy - starts[settled].1);
                    self.clock.transfers.delay(rest);
                }
                self.steering.forget(blocks.clone());
                round.basis = if trips.is_none() { Basis::Data } else { round.basis };
                return (total, blocks.end);
            }
        }
    }
}
