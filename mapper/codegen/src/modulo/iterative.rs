//! Rau's iterative modulo scheduling, which evicts operations when a more urgent one needs their place.
//!
//! A single pass fails where a recurrence leaves little slack and the slots are full. Here an operation stays
//! between its scheduled neighbours if it can, and otherwise evicts what is in its way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::dependences::CarriedEdge;
use super::paced;
use crate::cfg::IssuePoint;
use crate::schedule::{DepGraph, Reservations, Traversal, priorities};

/// How often each operation may be placed, on average: Rau's budget ratio.
const PLACEMENTS: usize = 12;
/// A longer body would take too long, and a cycle more matters little to it.
const MOST_OPERATIONS: usize = 400;

struct PartialSchedule<'a> {
    graph: &'a DepGraph<'a>,
    interval: u32,
    priorities: &'a [u32],
    taken: Reservations<'a>,
    issues: Vec<Option<IssuePoint>>,
    waiting: BinaryHeap<Reverse<(u32, usize)>>,
}

/// Schedules from three priority orders: by height, in program order, and by slack.
pub fn schedules<'a>(
    graph: &'a DepGraph<'a>,
    carried: &'a [CarriedEdge],
    interval: u32,
    releases: &'a [u32],
    heights: &'a [u32],
) -> impl Iterator<Item = Vec<IssuePoint>> + 'a {
    (0..3).filter(|_| graph.len() <= MOST_OPERATIONS).filter_map(move |order| {
        let mut starts = paced::starts(graph, interval, releases, paced::PACES[0]);
        let order = match order {
            0 => priorities(heights, 0),
            1 => (0..graph.len() as u32).collect(),
            _ => {
                let slacks = slacks(graph, carried, interval);
                // What feeds a recurrence is placed after it, and needs room before it.
                let room = |slack: u32| if slack < interval / 2 { 3 * interval } else { 0 };
                starts =
                    releases.iter().zip(&slacks).map(|(release, &slack)| release + room(slack)).collect();
                slacks
            }
        };
        place(graph, carried, interval, &starts, &order)
    })
}

/// By how many cycles the tightest recurrence through each operation could grow, up to half the interval.
fn slacks(graph: &DepGraph, carried: &[CarriedEdge], interval: u32) -> Vec<u32> {
    // Starting this high, the paths from the chosen operation are longer than all others.
    const AHEAD: u32 = 1 << 24;
    let paths = |node: u32, direction| {
        let mut paths = vec![0; graph.len()];
        paths[node as usize] = AHEAD;
        graph.lengthen(&mut paths, direction);
        paths.into_iter().map(|path| i64::from(path) - i64::from(AHEAD))
    };
    let mut slacks = vec![interval / 2; graph.len()];
    for each in carried.iter().take(MOST_OPERATIONS) {
        let halves = paths(each.edge.to, Traversal::Forward).zip(paths(each.edge.from, Traversal::Backward));
        for (slack, (before, after)) in slacks.iter_mut().zip(halves) {
            *slack = (-(before + after + each.gap(interval))).clamp(0, (*slack).into()) as u32;
        }
    }
    slacks
}

/// No operation starts before its release. Low priorities go first.
fn place<'a>(
    graph: &'a DepGraph<'a>,
    carried: &[CarriedEdge],
    interval: u32,
    releases: &[u32],
    priorities: &'a [u32],
) -> Option<Vec<IssuePoint>> {
    let count = graph.len();
    let within = |direction| -> Vec<Vec<(usize, i64)>> {
        let gap = |&(other, latency): &(u32, u32)| (other as usize, i64::from(latency));
        (0..count).map(|node| graph.after(node, direction).iter().map(gap).collect()).collect()
    };
    let (mut before, mut after) = (within(Traversal::Backward), within(Traversal::Forward));
    for each in carried.iter().filter(|each| each.edge.from != each.edge.to) {
        let (from, to) = (each.edge.from as usize, each.edge.to as usize);
        before[to].push((from, each.gap(interval)));
        after[from].push((to, each.gap(interval)));
    }
    let mut table = PartialSchedule {
        graph,
        interval,
        priorities,
        taken: Reservations::new(graph.tables, Some(interval)),
        issues: vec![None; count],
        waiting: (0..count).map(|node| Reverse((priorities[node], node))).collect(),
    };
    // Each operation is forced to a later cycle than the last time, so that two cannot displace each other for ever.
    let mut untried = releases.to_vec();
    for _ in 0..PLACEMENTS * count {
        let Some(Reverse((_, node))) = table.waiting.pop() else { break };
        let readiness = before[node].iter().filter_map(|&(from, gap)| Some(table.cycle(from)? + gap));
        let earliest = readiness.fold(releases[node].into(), i64::max);
        let deadlines = after[node].iter().filter_map(|&(to, gap)| Some(table.cycle(to)? - gap));
        let latest = deadlines.fold(earliest + i64::from(interval) - 1, i64::min);
        let free = (earliest..=latest).find_map(|cycle| table.free(node, cycle as u32));
        let issue = free.or_else(|| table.make_room(node, untried[node].max(earliest as u32)))?;
        table.taken.take(graph.info(node), issue);
        (table.issues[node], untried[node]) = (Some(issue), issue.cycle + 1);
        for &(to, gap) in &after[node] {
            if table.cycle(to).is_some_and(|cycle| cycle < i64::from(issue.cycle) + gap) {
                table.evict(to);
            }
        }
    }
    table.issues.into_iter().collect()
}

impl PartialSchedule<'_> {
    fn cycle(&self, node: usize) -> Option<i64> {
        Some(self.issues[node]?.cycle.into())
    }

    fn free(&self, node: usize, cycle: u32) -> Option<IssuePoint> {
        self.taken.first_free(self.graph.info(node), [cycle])
    }

    /// Evicts the least urgent of the conflicting operations until there is room.
    fn make_room(&mut self, node: usize, cycle: u32) -> Option<IssuePoint> {
        let (info, interval) = (self.graph.info(node), self.interval);
        loop {
            if let Some(issue) = self.free(node, cycle) {
                return Some(issue);
            }
            let rivalry = |other: usize| {
                let (theirs, start) = (self.graph.info(other), self.issues[other]?.cycle);
                let since = (cycle % interval + interval - start % interval) % interval;
                let holds_unit = info.holds.is_some()
                    && theirs.holds == info.holds
                    && (since < theirs.latency || interval - since < info.latency);
                let has_slot = since == 0 && theirs.slots & info.slots != 0;
                let needs_same_slots = theirs.slots == info.slots;
                (holds_unit || has_slot).then_some((
                    holds_unit,
                    needs_same_slots,
                    self.priorities[other],
                    other,
                ))
            };
            let (.., rival) = (0..self.issues.len()).filter_map(rivalry).max()?;
            self.evict(rival);
        }
    }

    fn evict(&mut self, node: usize) {
        if let Some(issue) = self.issues[node].take() {
            self.taken.give_back(self.graph.info(node), issue);
            self.waiting.push(Reverse((self.priorities[node], node)));
        }
    }
}
