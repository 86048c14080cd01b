//! One pass of the list scheduler: cycle by cycle, each free slot takes the most urgent operation that is ready.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::{DepGraph, Pressure, Reservations};
use crate::cfg::IssuePoint;
use crate::target::OpcodeInfo;

/// How many of a queue's most urgent operations are tried when registers are short.
const CANDIDATES: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Traversal {
    Forward,
    /// From the block's end, with cycles counted from there.
    Backward,
}

pub struct ListScheduler<'a> {
    pub graph: &'a DepGraph<'a>,
    /// Low goes first.
    pub priorities: &'a [u32],
    pub releases: &'a [u32],
    pub direction: Traversal,
    pub pressure: Option<&'a Pressure<'a>>,
    /// See [`Pressure::admits`].
    pub margin: i16,
    /// For modulo scheduling, the initiation interval.
    pub period: Option<u32>,
}

/// A priority queue of operations: least key first, and then in program order.
#[derive(Default)]
struct Heap(BinaryHeap<Reverse<u64>>);

impl Heap {
    fn push(&mut self, key: u32, node: usize) {
        self.0.push(Reverse(u64::from(key) << 32 | node as u64));
    }

    fn peek(&self) -> Option<(u32, usize)> {
        self.0.peek().map(|&Reverse(entry)| ((entry >> 32) as u32, entry as u32 as usize))
    }

    fn pop(&mut self) -> Option<(u32, usize)> {
        let first = self.peek();
        self.0.pop();
        first
    }

    /// The first operation that has not issued.
    fn first(&mut self, issued: &[bool]) -> Option<(u32, usize)> {
        while self.peek().is_some_and(|(_, node)| issued[node]) {
            self.pop();
        }
        self.peek()
    }
}

/// The ready operations that need the same resources.
struct ReadyQueue<'a> {
    info: &'a OpcodeInfo,
    by_priority: Heap,
    /// Program order always fits the registers, so it is the fallback.
    by_position: Heap,
    is_stuck: bool,
}

struct ListState<'a> {
    run: &'a ListScheduler<'a>,
    pressure: Option<Pressure<'a>>,
    queues: SmallVec<[ReadyQueue<'a>; 8]>,
    /// Operations whose predecessors have all issued, by the cycle in which they are ready.
    pending: Heap,
    ready_at: Vec<u32>,
    waits_for: Vec<u32>,
    issued: Vec<bool>,
    issues: Vec<IssuePoint>,
    reservations: Reservations<'a>,
    cycle: u32,
}

impl<'a> ListScheduler<'a> {
    pub fn new(graph: &'a DepGraph, priorities: &'a [u32]) -> Self {
        let releases = &graph.releases;
        Self {
            graph,
            priorities,
            releases,
            direction: Traversal::Forward,
            pressure: None,
            margin: 0,
            period: None,
        }
    }

    /// Fails only if a period leaves some operation no slot.
    pub fn schedule(&self) -> Option<Vec<IssuePoint>> {
        let count = self.graph.len();
        let against =
            if self.direction == Traversal::Forward { Traversal::Backward } else { Traversal::Forward };
        let mut state = ListState {
            run: self,
            pressure: self.pressure.filter(|pressure| pressure.is_limiting()).cloned(),
            queues: SmallVec::new(),
            pending: Heap::default(),
            ready_at: self.releases.to_vec(),
            waits_for: (0..count).map(|node| self.graph.after(node, against).len() as u32).collect(),
            issued: vec![false; count],
            issues: vec![IssuePoint::default(); count],
            reservations: Reservations::new(self.graph.tables, self.period),
            cycle: 0,
        };
        state.reservations.expect((0..count).map(|node| self.graph.info(node)));
        for node in (0..count).filter(|&node| state.waits_for[node] == 0) {
            state.pending.push(self.releases[node], node);
        }
        let longest_hold = (0..count).map(|node| self.graph.info(node).latency).max().unwrap_or(0);
        let patience = self.period.unwrap_or(longest_hold);
        let (mut left, mut last_progress) = (count, 0);
        while left > 0 {
            let issued = state.fill_word();
            left -= issued;
            if issued == 0 && state.pending.peek().is_none() {
                if state.cycle > last_progress + patience {
                    return None;
                }
                state.cycle += 1;
            } else {
                state.cycle = state.next_cycle();
                last_progress = state.cycle;
            }
        }
        Some(state.issues)
    }
}

impl ListState<'_> {
    fn make_ready(&mut self, node: usize) {
        let info = self.run.graph.info(node);
        // Stores free registers, so they must not queue behind loads that wait for some.
        let kind = |info: &OpcodeInfo| (info.slots, info.holds, info.effect.is_store());
        let index =
            self.queues.iter().position(|queue| kind(queue.info) == kind(info)).unwrap_or_else(|| {
                self.queues.push(ReadyQueue {
                    info,
                    by_priority: Heap::default(),
                    by_position: Heap::default(),
                    is_stuck: false,
                });
                self.queues.len() - 1
            });
        let queue = &mut self.queues[index];
        queue.by_priority.push(self.run.priorities[node], node);
        if self.pressure.is_some() {
            queue.by_position.push(0, node);
        }
        queue.is_stuck = false;
    }

    /// Returns how many operations issued.
    fn fill_word(&mut self) -> usize {
        while let Some((_, node)) = self.pending.peek().filter(|&(ready, _)| ready <= self.cycle) {
            self.pending.pop();
            self.make_ready(node);
        }
        self.queues.iter_mut().for_each(|queue| queue.is_stuck = false);
        self.pressure.iter_mut().for_each(Pressure::next_word);
        let mut count = 0;
        while let Some((queue, slot)) = self.most_urgent_queue() {
            match self.choose(queue) {
                Some(node) => {
                    self.issue(node, slot);
                    count += 1;
                }
                None => self.queues[queue].is_stuck = true,
            }
        }
        count
    }

    /// Skips the cycles in which nothing is ready.
    fn next_cycle(&self) -> u32 {
        let is_idle = |_: &_| self.queues.iter().all(|queue| queue.by_priority.peek().is_none());
        self.pending.peek().filter(is_idle).map_or(0, |(ready, _)| ready).max(self.cycle + 1)
    }

    fn most_urgent_queue(&mut self) -> Option<(usize, usize)> {
        let open = self.queues.iter_mut().enumerate().filter(|(_, queue)| !queue.is_stuck);
        let offers = open.filter_map(|(index, queue)| {
            let urgency = queue.by_priority.first(&self.issued)?;
            Some((urgency, index, self.reservations.free_slot(queue.info, self.cycle)?))
        });
        offers.min().map(|(_, index, slot)| (index, slot))
    }

    fn choose(&mut self, queue: usize) -> Option<usize> {
        let ReadyQueue { by_priority, by_position, .. } = &mut self.queues[queue];
        let Some(pressure) = &self.pressure else { return by_priority.pop().map(|(_, node)| node) };
        let admits = |node| pressure.admits(node, self.run.margin);
        let mut refused: SmallVec<[(u32, usize); CANDIDATES]> = SmallVec::new();
        let mut chosen = None;
        while chosen.is_none()
            && refused.len() < CANDIDATES
            && let Some((priority, node)) = by_priority.first(&self.issued)
        {
            by_priority.pop();
            if admits(node) { chosen = Some(node) } else { refused.push((priority, node)) }
        }
        refused.iter().for_each(|&(priority, node)| by_priority.push(priority, node));
        let is_new = |node: usize| refused.iter().all(|&(_, other)| other != node);
        chosen.or_else(|| {
            by_position.first(&self.issued).map(|(_, node)| node).filter(|&node| is_new(node) && admits(node))
        })
    }

    fn issue(&mut self, node: usize, slot: usize) {
        let issue = IssuePoint { cycle: self.cycle, slot };
        self.reservations.take(self.run.graph.info(node), issue);
        (self.issues[node], self.issued[node]) = (issue, true);
        if self.pressure.as_mut().is_some_and(|pressure| pressure.issue(node)) {
            self.queues.iter_mut().for_each(|queue| queue.is_stuck = false);
        }
        for &(next, latency) in self.run.graph.after(node, self.run.direction) {
            let next = next as usize;
            self.ready_at[next] = self.ready_at[next].max(self.cycle + latency);
            self.waits_for[next] -= 1;
            match self.waits_for[next] {
                0 if self.ready_at[next] <= self.cycle => self.make_ready(next),
                0 => self.pending.push(self.ready_at[next], next),
                _ => {}
            }
        }
    }
}
