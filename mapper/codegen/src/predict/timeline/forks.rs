//! Times loosely coupled streams. Each is followed alone, which gives a trace of its transfers, signals and waits.
//! The two traces are then replayed together.

use std::collections::VecDeque;

use super::{CycleWalk, IterationState};
use crate::predict::transfers::{TransferSize, Transfers};
use crate::target::StreamSync;

/// Bounds the memory and the time of a replay. A longer trace omits extrapolated iterations, but keeps their cycles.
const MOST_EVENTS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum StreamAction {
    Start(TransferSize),
    /// For all of the stream's transfers except this many of the latest.
    Await(usize),
    Signal,
    Wait,
    Join,
}

#[derive(Clone, Copy)]
pub(super) struct StreamEvent {
    /// The cycles of work since the event before.
    gap: f64,
    action: StreamAction,
}

/// A stream, as its trace is replayed.
struct StreamReplay {
    events: VecDeque<StreamEvent>,
    /// When its latest event took place.
    now: f64,
    /// When each of its transfers ends.
    ends: Vec<f64>,
    /// When each token that it has yet to use arrives.
    tokens: VecDeque<f64>,
}

impl CycleWalk<'_> {
    /// Follows the two streams that start after a block, and gives the block after them.
    pub(super) fn fork(&mut self, block: usize, sync: StreamSync, round: &mut IterationState) -> usize {
        let switch = f64::from(sync.switch_cycles);
        self.clock.now += switch;
        self.clock.last_event = self.clock.now;
        let (start, mut next) = (self.clock.clone(), block + 1);
        let streams = [(); 2].map(|()| {
            let joins = |&index: &usize| self.cfg.switches(&self.cfg.blocks[index]);
            let blocks = next..(next..).find(joins).expect("a stream ends in a join") + 1;
            (self.clock, self.trace, next) = (start.clone(), Some(Vec::new()), blocks.end);
            self.blocks(blocks, round);
            self.record(StreamAction::Join, self.clock.now, self.clock.now);
            let events = self.trace.take().unwrap_or_default().into();
            StreamReplay { events, now: start.now, ends: Vec::new(), tokens: VecDeque::new() }
        });
        self.work += streams.iter().map(|stream| stream.events.len() as u64).sum::<u64>();
        self.clock = start;
        self.clock.now = replay(streams, &mut self.clock.transfers, sync.token_cycles.into()) + switch;
        next
    }

    /// Notes what a stream did at `issued`, and could have done at `ready`.
    pub(super) fn record(&mut self, action: StreamAction, ready: f64, issued: f64) {
        if let Some(trace) = &mut self.trace {
            trace.push(StreamEvent { gap: ready - self.clock.last_event, action });
            self.clock.last_event = issued;
            self.has_flow |= matches!(action, StreamAction::Wait);
        }
    }

    pub(super) fn trace_length(&self) -> usize {
        self.trace.as_ref().map_or(0, Vec::len)
    }

    /// Repeats the events from `first` on, for iterations that take `cycles` in all.
    pub(super) fn repeat_events(&mut self, first: usize, times: f64, cycles: f64) {
        let Some(trace) = self.trace.as_mut().filter(|trace| trace.len() > first) else { return };
        let pattern = trace[first..].to_vec();
        let wanted = times * pattern.len() as f64;
        let count = (wanted as usize).min(MOST_EVENTS.saturating_sub(trace.len()));
        trace.extend(pattern.into_iter().cycle().take(count));
        self.clock.last_event += cycles * count as f64 / wanted.max(1.0);
    }
}

/// Takes the events of both streams in the order of time, and gives the time at which both have ended.
fn replay(mut streams: [StreamReplay; 2], transfers: &mut Transfers, token_cycles: f64) -> f64 {
    loop {
        let ready = |unit: usize| {
            let (StreamReplay { events, now, tokens, .. }, other) = (&streams[unit], &streams[1 - unit]);
            let StreamEvent { gap, action } = events.front()?;
            // An extrapolated loop may wait for more tokens than are ever sent.
            let token = || tokens.front().copied().or(other.events.is_empty().then_some(other.now));
            Some((unit, if let StreamAction::Wait = action { token()?.max(now + gap) } else { now + gap }))
        };
        let Some((unit, time)) = (0..2).filter_map(ready).min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return transfers.wait(streams[0].now.max(streams[1].now), 0);
        };
        let stream = &mut streams[unit];
        stream.now = time;
        match stream.events.pop_front().map(|event| event.action) {
            Some(StreamAction::Start(transfer_size)) => {
                stream.now = transfers.start(time, transfer_size);
                stream.ends.push(transfers.end_before(0));
            }
            Some(StreamAction::Await(latest)) => {
                stream.now = stream.ends.iter().rev().nth(latest).map_or(time, |end| end.max(time));
            }
            Some(StreamAction::Signal) => streams[1 - unit].tokens.push_back(time + token_cycles),
            Some(StreamAction::Wait) => _ = stream.tokens.pop_front(),
            Some(StreamAction::Join) | None => {}
        }
    }
}
