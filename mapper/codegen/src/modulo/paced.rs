//! A modulo scheduler for wide words. It stays close to program order, and so to that order's register pressure.
//!
//! With many slots, a list schedule runs far ahead in the idle ones, and fills the registers. Here an operation with
//! a share of the busiest slot's work before it waits for that share of the interval. Afterwards, as in Eichenberger
//! and Davidson's stage scheduling, operations are delayed to shorten lifetimes.
//!
//! ```text
//! load a | load b; f a; f b    =>    load a; load b | f a; f b
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::body::{Instance, LoopBody};
use super::dependences::{CarriedEdge, delay_violations};
use crate::cfg::{Cfg, IssuePoint};
use crate::schedule::{DepGraph, Reservations, Traversal};

/// Over how much of the interval the starts of the operations are spread, in eighths.
pub const PACES: [u32; 3] = [8, 7, 5];
/// How often a pass is repeated to repair violated loop-carried dependences.
const MOST_REPAIRS: usize = 8;
const SWEEPS: usize = 3;

/// The first cycle that this pace allows each operation.
pub fn starts(graph: &DepGraph, interval: u32, releases: &[u32], pace: u32) -> Vec<u32> {
    let start = |(&release, share): (&u32, f32)| release.max((share * (interval * pace) as f32) as u32 / 8);
    releases.iter().zip(shares(graph)).map(start).collect()
}

pub fn place(
    graph: &DepGraph,
    carried: &[CarriedEdge],
    interval: u32,
    releases: &[u32],
    pace: u32,
) -> Option<Vec<IssuePoint>> {
    let mut releases = starts(graph, interval, releases, pace);
    for _ in 0..=MOST_REPAIRS {
        let mut taken = Reservations::new(graph.tables, Some(interval));
        taken.expect((0..graph.len()).map(|node| graph.info(node)));
        let mut issues: Vec<IssuePoint> = Vec::with_capacity(graph.len());
        for (node, &release) in releases.iter().enumerate() {
            let inputs = graph.after(node, Traversal::Backward).iter();
            let ready =
                inputs.map(|&(from, latency)| issues[from as usize].cycle + latency).fold(release, u32::max);
            let issue = taken.first_free(graph.info(node), ready..ready + interval)?;
            taken.take(graph.info(node), issue);
            issues.push(issue);
        }
        if !delay_violations(carried, &issues, interval, &mut releases) {
            return Some(issues);
        }
    }
    None
}

/// For each operation, how much of the busiest slots' work stands before it.
fn shares(graph: &DepGraph) -> Vec<f32> {
    let tables = graph.tables;
    let groups = (0..tables.slots.len()).map(|slot| 1 << slot).chain(tables.pools.iter().copied());
    let is_in = |slots: u32, node: usize| graph.info(node).slots & !slots == 0;
    let count = |slots: u32| (0..graph.len()).filter(|&node| is_in(slots, node)).count() as u32;
    let cycles = |&slots: &u32| 64 * count(slots) / tables.places(slots).max(1);
    let busiest = groups.max_by_key(cycles).expect("a machine has a slot");
    let (total, mut before) = (count(busiest) as f32, 0);
    let share = |node| {
        let share = before as f32 / total;
        before += u32::from(is_in(busiest, node));
        share
    };
    (0..graph.len()).map(share).collect()
}

/// Delays each operation that frees no more registers than it takes, as far as its users and free slots allow.
pub fn shorten_lifetimes(
    cfg: &Cfg,
    body: &LoopBody,
    graph: &DepGraph,
    carried: &[CarriedEdge],
    interval: u32,
    mut issues: Vec<IssuePoint>,
) -> Vec<IssuePoint> {
    let mut taken = Reservations::of(graph, &issues, interval);
    let mut leaving: FxHashMap<usize, SmallVec<[CarriedEdge; 2]>> = FxHashMap::default();
    carried.iter().for_each(|&each| leaving.entry(each.edge.from as usize).or_default().push(each));
    // In thousandths of its file.
    let size =
        |value: usize| 1000 / cfg.tables.files[cfg.regs[body.values[value].name]].registers.size.min(1000);
    let mut born = vec![0; issues.len()];
    body.values.iter().enumerate().for_each(|(index, value)| born[value.first_write] += size(index));
    for _ in 0..SWEEPS {
        let mut last_reads = vec![0; body.values.len()];
        for (op, issue) in body.ops.iter().zip(&issues) {
            for read in body.reads(op) {
                last_reads[read.value] = last_reads[read.value].max(issue.cycle + read.distance * interval);
            }
        }
        for (node, op) in body.ops.iter().enumerate().rev() {
            let (info, now) = (graph.info(node), issues[node]);
            if op.dests.is_empty() || info.holds.is_some() {
                continue;
            }
            let users = graph.after(node, Traversal::Forward).iter();
            let users = users.map(|&(next, latency)| i64::from(issues[next as usize].cycle - latency));
            let later = leaving.get(&node).into_iter().flatten();
            let later = later.map(|each| i64::from(issues[each.edge.to as usize].cycle) - each.gap(interval));
            let Some(latest) = users.chain(later).min() else { continue };
            let reads: SmallVec<[(Instance, u64); 4]> =
                body.reads(op).map(|read| (read, size(read.value))).collect();
            let held = |cycle: u32| -> u64 {
                let longer = |read: Instance| {
                    (cycle + read.distance * interval).saturating_sub(last_reads[read.value])
                };
                reads.iter().map(|&(read, size)| u64::from(longer(read)) * size).sum()
            };
            taken.give_back(info, now);
            let cycles = (now.cycle..=latest as u32)
                .rev()
                .filter(|&cycle| held(cycle) <= u64::from(cycle - now.cycle) * born[node]);
            issues[node] = taken.first_free(info, cycles).unwrap_or(now);
            taken.take(info, issues[node]);
        }
    }
    issues
}
