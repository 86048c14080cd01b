//! Sums the blocks' estimates along a program's loops and branches, in parallel with its transfers.

mod forks;
mod loops;

use std::ops::Range;

use self::forks::{StreamAction, StreamEvent};
use super::blocks::{Awaited, BlockEstimate, bank_cycles, uncertainty};
use super::scalars::{KnownWord, ScalarEvaluator};
use super::transfers::Transfers;
use super::{Assumption, Basis, Prediction};
use crate::cfg::Cfg;
use crate::mir::Op;
use crate::target::StreamSync;

/// How many blocks and scalar operations each outermost loop may visit. This only bounds the predictor's work: the
/// rest of a longer loop is extrapolated.
const WORK_BUDGET: u64 = 1 << 16;
/// Branches that decide less than this share of the cycles do not count as depending on the data.
const NEGLIGIBLE: f64 = 0.02;

#[derive(Clone)]
struct TimelineState {
    now: f64,
    /// The results that are still under way, and when they arrive.
    late: Vec<(Awaited, f64)>,
    /// The idle cycles of the previous block, if the next one may overlap it.
    idle: f64,
    transfers: Transfers,
    /// In a loosely coupled stream, when its latest event took place.
    last_event: f64,
}

#[derive(Clone, Default)]
struct LoopTally {
    basis: Basis,
    entries: f64,
    iterations: f64,
    cycles: f64,
}

/// The state of the current iteration of a loop, or of the whole program.
struct IterationState {
    /// A loop exit that depends on the data is taken in this iteration.
    is_last_assumed: bool,
    budget: u64,
    /// What the exit tests have depended on.
    basis: Basis,
    blocks: Range<usize>,
}

/// Where control goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Successor {
    To(usize),
    /// Back to the start of the loop.
    Again,
    /// Out of the loop.
    Out(usize),
}

struct CycleWalk<'a> {
    cfg: &'a Cfg<'a>,
    estimates: &'a [BlockEstimate],
    scalars: ScalarEvaluator<'a>,
    clock: TimelineState,
    tallies: Vec<LoopTally>,
    work: u64,
    sync: Option<StreamSync>,
    /// The events of the current loosely coupled stream.
    trace: Option<Vec<StreamEvent>>,
    has_flow: bool,
    /// The cycles by which the arms of branches on the data differ.
    undecided: f64,
}

pub fn follow(
    cfg: &Cfg,
    estimates: &[BlockEstimate],
    scalars: ScalarEvaluator,
    transfers: Transfers,
) -> Prediction {
    let clock = TimelineState { now: 0.0, late: Vec::new(), idle: 0.0, transfers, last_event: 0.0 };
    let tallies = vec![LoopTally::default(); cfg.loops.len()];
    let sync = cfg.target.coupling().map(|coupling| coupling.stream_sync());
    let mut timeline = CycleWalk {
        cfg,
        estimates,
        scalars,
        clock,
        tallies,
        work: 0,
        sync,
        trace: None,
        has_flow: false,
        undecided: 0.0,
    };
    let blocks = 0..cfg.blocks.len();
    let mut round = IterationState {
        is_last_assumed: false,
        budget: WORK_BUDGET,
        basis: Basis::Constants,
        blocks: blocks.clone(),
    };
    timeline.blocks(blocks, &mut round);
    let CycleWalk { mut clock, tallies, has_flow, undecided, .. } = timeline;
    let assumed = cfg.loops.iter().zip(tallies).filter(|(_, tally)| tally.basis != Basis::Constants);
    let assumptions = assumed.filter(|(_, tally)| tally.iterations > 0.0).map(|(each, tally)| Assumption {
        origin: each.facts.origin,
        basis: tally.basis,
        iterations: tally.iterations / tally.entries,
        cycles_each: tally.cycles / tally.iterations,
    });
    let ops = cfg.blocks.iter().flat_map(|block| &block.ops);
    let mut conflicts = Vec::from_iter(ops.filter_map(|op| Some((op.origin, bank_cycles(cfg, op)?))));
    conflicts.retain(|(_, cycles)| cycles.mean() > 1.0);
    conflicts.dedup();
    let assumptions: Vec<Assumption> = assumptions.collect();
    let depends_on_data = assumptions.iter().any(|each| each.basis == Basis::Data)
        || conflicts.iter().any(|(_, cycles)| cycles.depends_on_data)
        || cfg.objects.values().any(|object| object.traffic.rows.is_some_and(|rows| rows.depends_on_data))
        || undecided > NEGLIGIBLE * clock.now;
    Prediction {
        conflicts,
        depends_on_data,
        transfer_cycles: clock.transfers.busy as u64,
        cycles: clock.transfers.wait(clock.now, 0).round() as u64,
        words: estimates.iter().map(|estimate| (estimate.length - estimate.idle) as u64).sum(),
        uncertainty: uncertainty(cfg, estimates),
        has_flow,
        assumptions,
    }
}

impl CycleWalk<'_> {
    /// Follows blocks until control leaves them.
    fn blocks(&mut self, blocks: Range<usize>, round: &mut IterationState) -> Successor {
        let mut index = blocks.start;
        while index < blocks.end {
            let inner = self.cfg.loop_starting(index).filter(|_| index != round.blocks.start);
            let next = match inner {
                Some(inner) => Successor::To(self.whole_loop(inner, round.budget)),
                None => {
                    self.block(index);
                    self.leave(index, round)
                }
            };
            let Successor::To(next) = next else { return next };
            index = next;
        }
        Successor::To(index)
    }

    fn block(&mut self, index: usize) {
        let (estimate, ops) = (&self.estimates[index], &self.cfg.blocks[index].ops);
        let mut start = self.start(estimate);
        let mut evaluated = 0;
        for &(position, time) in &estimate.fences {
            self.scalars.advance(index, std::mem::replace(&mut evaluated, position)..position);
            let Some(action) = self.action(&ops[position]) else { continue };
            let (ready, transfers) = (start + time, &mut self.clock.transfers);
            let issued = match action {
                StreamAction::Start(transfer_size) => transfers.start(ready, transfer_size),
                StreamAction::Await(latest) => transfers.wait(ready, latest),
                _ => ready,
            };
            self.record(action, ready, issued);
            start = issued - time;
        }
        self.scalars.advance(index, evaluated..ops.len());
        self.end(estimate, start + estimate.length + estimate.conflicts);
        self.work += 1 + (self.scalars.size(index) + estimate.fences.len()) as u64;
    }

    /// What a fence does, unless its guard fails.
    fn action(&self, fence: &Op) -> Option<StreamAction> {
        match self.sync {
            _ if self.is_wait(fence) => {
                (self.scalars.guess(fence.guard).word != 0).then_some(StreamAction::Wait)
            }
            _ if self.scalars.condition(fence.guard).is_some_and(|holds| holds.word == 0) => None,
            Some(sync) if fence.opcode == sync.signal => Some(StreamAction::Signal),
            _ if fence.address.is_some() => Some(StreamAction::Start(self.scalars.transfer_size(fence))),
            _ => Some(StreamAction::Await(
                self.scalars.value(fence.sources[0]).map_or(0, |latest| latest.word as usize),
            )),
        }
    }

    /// How many tokens a stream needs depends on where it reads, which is guessed if the data decide it.
    fn is_wait(&self, op: &Op) -> bool {
        self.sync.is_some_and(|sync| op.opcode == sync.wait)
    }

    /// When a block can start, so that no operand is late.
    fn start(&self, estimate: &BlockEstimate) -> f64 {
        let waits =
            self.clock.late.iter().filter_map(|(reg, arrival)| Some(arrival - estimate.needs.get(reg)?));
        waits.fold(self.clock.now - self.clock.idle.min(estimate.idle), f64::max)
    }

    fn end(&mut self, estimate: &BlockEstimate, time: f64) {
        let TimelineState { now, late, idle, .. } = &mut self.clock;
        (*now, *idle) = (time, 0.0);
        late.retain(|&(_, arrival)| arrival > time);
        late.extend(estimate.late.iter().map(|&(reg, delay)| (reg, time + delay)));
    }

    fn leave(&mut self, index: usize, round: &mut IterationState) -> Successor {
        let block = &self.cfg.blocks[index];
        let (label, jump) = match (block.jump, block.ops.last(), self.sync) {
            (Some(label), Some(jump), _) => (label, jump),
            (_, Some(last), Some(sync)) if last.opcode == sync.fork => {
                return Successor::To(self.fork(index, sync, round));
            }
            _ => return Successor::To(index + 1),
        };
        let waits =
            self.estimates[index].fences.iter().any(|&(position, _)| self.is_wait(&block.ops[position]));
        let condition = match waits {
            true => Some(KnownWord { basis: Basis::Constants, ..self.scalars.guess(jump.guard) }),
            false => self.scalars.condition(jump.guard),
        };
        let target = self.cfg.labels[label];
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
            return Successor::To(index + 1);
        }
        self.take_branch();
        match (repeats, exits) {
            (true, _) => Successor::Again,
            (_, true) => Successor::Out(target),
            _ => Successor::To(target),
        }
    }

    fn take_branch(&mut self) {
        self.clock.now += f64::from(self.cfg.tables.branch_penalty);
    }

    /// A branch on the data takes its longer arm. An arm that leaves the loop is taken in the last iteration.
    fn either_arm(&mut self, then: usize, otherwise: usize, round: &mut IterationState) -> Successor {
        let before = &self.cfg.blocks[otherwise - 1];
        let rejoins = before.jump.filter(|_| before.always_jumps()).map(|label| self.cfg.labels[label]);
        let end = rejoins.filter(|end| (otherwise..round.blocks.end).contains(end)).unwrap_or(otherwise);
        let (start, traced) = (self.clock.clone(), self.trace_length());
        let mut ends: Vec<(TimelineState, Successor, Option<Vec<StreamEvent>>)> = Vec::new();
        for arm in [otherwise..end, then..otherwise] {
            self.clock = start.clone();
            if arm.start == otherwise {
                self.take_branch();
            }
            let next = self.blocks(arm.clone(), round);
            self.scalars.forget(arm);
            ends.push((self.clock.clone(), next, self.trace.as_mut().map(|trace| trace.split_off(traced))));
        }
        let chosen = match ends.iter().position(|&(_, next, _)| next != Successor::To(end)) {
            Some(leaving) => {
                round.basis = Basis::Data;
                if round.is_last_assumed { leaving } else { 1 - leaving }
            }
            None => usize::from(ends[1].0.now >= ends[0].0.now),
        };
        self.undecided += (ends[0].0.now - ends[1].0.now).abs();
        let (clock, next, events) = ends.swap_remove(chosen);
        self.clock = clock;
        self.trace.iter_mut().zip(events).for_each(|(trace, events)| trace.extend(events));
        next
    }
}
