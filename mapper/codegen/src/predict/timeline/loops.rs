//! Follows a loop while its iterations can differ and its work budget lasts, and extrapolates the rest.

use super::{CycleWalk, IterationState, Successor};
use crate::code::Code;
use crate::modulo::PipelineShape;
use crate::predict::Basis;

/// A loop's budget is divided so that at least this many iterations are followed. Only the later half of them is
/// extrapolated, since the first ones fill the transfer queue.
const SAMPLE: u64 = 8;

impl CycleWalk<'_> {
    /// Gives the block after the loop.
    pub(super) fn whole_loop(&mut self, index: usize, budget: u64) -> usize {
        let this = &self.cfg.loops[index];
        let opening = self.cfg.blocks[this.first - 1].ops.last().filter(|_| this.facts.counted);
        let count = opening.map(|repeat| self.scalars.value(repeat.sources[0]));
        let expected = this.facts.expected;
        let (trips, basis) = match count {
            _ if let Some(it) = expected => {
                (Some(it.mean().ceil() as u64), if it.depends_on_data { Basis::Data } else { Basis::Samples })
            }
            Some(Some(known)) => (Some(known.word.cast_unsigned().into()), known.basis),
            Some(None) => (Some(Code::ASSUMED_ITERATIONS), Basis::Data),
            None => (None, Basis::Constants),
        };
        let (start, blocks) = (self.clock.now, this.first..this.last + 1);
        let mut round = IterationState { is_last_assumed: false, budget, basis, blocks: blocks.clone() };
        let (iterations, next) = match (trips, self.estimates[this.first].overlap) {
            (Some(0), _) => {
                self.take_branch();
                (0, blocks.end)
            }
            (Some(trips), Some(shape)) => {
                self.overlapped(this.first, trips, shape, self.cfg.trips(this).is_some(), budget);
                (trips, blocks.end)
            }
            _ => self.iterate(trips, &mut round),
        };
        // A mean count lies between two whole ones.
        let share = expected.filter(|_| iterations > 0).map_or(1.0, |it| it.mean() / iterations as f64);
        self.clock.now = start + share * (self.clock.now - start);
        let tally = &mut self.tallies[index];
        tally.basis = tally.basis.max(if expected.is_some() { basis } else { round.basis });
        tally.entries += 1.0;
        tally.iterations += share * iterations as f64;
        tally.cycles += self.clock.now - start;
        next
    }

    /// A pipelined loop. With a constant count, its prologue and epilogue overlap the neighbouring blocks.
    fn overlapped(&mut self, block: usize, trips: u64, shape: PipelineShape, is_constant: bool, budget: u64) {
        let estimate = &self.estimates[block];
        if is_constant {
            self.clock.idle = self.estimates[block - 1].idle;
        }
        // With a count known only at run time, the iterations that do not fill the kernel run in the remainder loop.
        let (filling, unroll) = (u64::from(shape.stages - 1), u64::from(shape.unroll));
        let plain = match trips.checked_sub(filling + unroll) {
            _ if is_constant => 0,
            Some(spare) => spare % unroll,
            None => trips,
        };
        let (interval, alone) = (f64::from(shape.interval), estimate.length.max(shape.interval.into()));
        let overlapping = (trips - plain).checked_sub(1).map_or(0.0, |later| later as f64 * interval + alone);
        let stopped = trips as f64 * estimate.conflicts;
        self.end(estimate, self.start(estimate) + overlapping + plain as f64 * alone + stopped);
        if is_constant {
            self.clock.idle = estimate.idle;
        }
        let work = trips * self.scalars.size(block) as u64;
        if work > budget {
            self.scalars.forget(block..block + 1);
        } else if work > 0 {
            (0..trips).for_each(|_| self.scalars.advance(block, 0..usize::MAX));
            self.work += work;
        }
    }

    /// Gives the number of iterations, and the block that follows.
    fn iterate(&mut self, trips: Option<u64>, round: &mut IterationState) -> (u64, usize) {
        let (blocks, limit) = (round.blocks.clone(), self.work + round.budget);
        round.budget /= trips.unwrap_or(SAMPLE).min(SAMPLE);
        let transfers = blocks.clone().any(|block| !self.estimates[block].fences.is_empty());
        let is_steady = !transfers && blocks.clone().all(|block| self.scalars.size(block) == 0);
        let assumed = trips.unwrap_or(Code::ASSUMED_ITERATIONS);
        let progress = |this: &Self| (this.clock.now, this.clock.transfers.busy, this.trace_length());
        let mut starts = vec![progress(self)];
        loop {
            let done = starts.len() as u64;
            round.is_last_assumed = done >= assumed;
            match self.blocks(blocks.clone(), round) {
                Successor::Out(next) => return (done, next),
                Successor::To(next) if trips.is_none_or(|trips| trips == done) => return (done, next),
                _ => {}
            }
            starts.push(progress(self));
            if self.work > limit || (is_steady && done > 1) {
                let (total, settled) = (assumed.max(done), done as usize / 2);
                let times = (total - done) as f64 / (done as usize - settled) as f64;
                let rest = times * (self.clock.now - starts[settled].0);
                self.clock.now += rest;
                if transfers {
                    self.clock.transfers.busy += times * (self.clock.transfers.busy - starts[settled].1);
                    self.clock.transfers.delay(rest);
                    self.repeat_events(starts[settled].2, times, rest);
                }
                self.scalars.forget(blocks.clone());
                round.basis = if trips.is_none() { Basis::Data } else { round.basis };
                return (total, blocks.end);
            }
        }
    }
}
