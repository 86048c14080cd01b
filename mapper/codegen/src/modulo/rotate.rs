//! Loop rotation (Chao, LaPaugh and Sha's rotation scheduling): cuts the body in two, and list-schedules the end of
//! one iteration with the start of the next as one block.
//!
//! ```text
//! repeat n: head; tail    =>    head; repeat n - 1: tail | next head; end; tail
//! ```
//!
//! That block fits the registers whenever the body does, so this serves long bodies for which a modulo schedule runs
//! out of registers.

use rustc_hash::FxHashMap;

use super::body::{Instance, LoopBody};
use super::dependences::{CarriedEdge, Dependences};
use crate::cfg::{Cfg, IssuePoint};
use crate::mir::Reg;
use crate::schedule::{
    DepEdge, DepGraph, ListScheduler, Pressure, RegUsage, Reservations, Traversal, priorities,
};

/// The operations from `cut` on, of the iteration before, and then those up to `cut`.
pub struct Rotation<'t> {
    cut: usize,
    graph: DepGraph<'t>,
    usage: RegUsage,
    /// The edges that reach into a later pass through the block.
    wrapping: Vec<CarriedEdge>,
}

impl<'t> Rotation<'t> {
    /// `fixed` counts the registers of each file that are the same in every iteration.
    pub fn new(
        cfg: &mut Cfg<'t>,
        body: &LoopBody,
        dependences: &Dependences,
        fixed: &[i32],
        cut: usize,
    ) -> Self {
        let count = body.ops.len();
        let age = |node: usize| u32::from(node >= cut);
        let position = |node: u32| ((node as usize + count - cut) % count) as u32;
        let within = (0..count).flat_map(|from| {
            let edge = move |&(to, latency)| CarriedEdge {
                edge: DepEdge { from: from as u32, to, latency },
                distance: 0,
            };
            dependences.graph.after(from, Traversal::Forward).iter().map(edge)
        });
        let rotated =
            within.chain(dependences.carried.iter().copied()).map(|CarriedEdge { edge, distance }| {
                CarriedEdge {
                    edge: DepEdge { from: position(edge.from), to: position(edge.to), ..edge },
                    distance: distance + age(edge.to as usize) - age(edge.from as usize),
                }
            });
        let (wrapping, inside): (Vec<_>, Vec<_>) = rotated.partition(|each| each.distance > 0);

        let mut names: FxHashMap<Instance, Reg> = FxHashMap::default();
        let mut oldest = vec![0; body.values.len()];
        let mut ops = Vec::with_capacity(count);
        for node in (cut..count).chain(0..cut) {
            let mut op = body.ops[node].clone();
            op.rename(|reg| {
                let Some(&Instance { value, distance }) = body.instances.get(&reg) else { return reg };
                let distance = distance + age(node);
                oldest[value] = oldest[value].max(distance);
                *names.entry(Instance { value, distance }).or_insert_with(|| cfg.new_like(reg))
            });
            ops.push(op);
        }
        let instances: FxHashMap<Reg, Instance> =
            names.into_iter().map(|(instance, reg)| (reg, instance)).collect();
        let ends = |reg| {
            instances.get(&reg).map_or((true, true), |&Instance { value, distance }| {
                (distance > age(body.values[value].first_write), distance < oldest[value])
            })
        };
        let mut crossing = fixed.to_vec();
        for &reg in instances.keys().filter(|&&reg| ends(reg) == (true, true)) {
            crossing[cfg.regs[reg].as_u32() as usize] += 1;
        }
        let inside: Vec<DepEdge> = inside.iter().map(|each| each.edge).collect();
        let mut graph = DepGraph::new(cfg.tables, &ops, &inside);
        for CarriedEdge { edge, .. } in wrapping.iter().filter(|each| each.distance == 1) {
            let tail = &mut graph.tails[edge.from as usize];
            *tail = (*tail).max(edge.latency);
        }
        Self { cut, graph, usage: RegUsage::new(cfg, &ops, crossing, ends), wrapping }
    }

    /// Each operation's time in its iteration, the interval if it is below `limit`, and the slots taken.
    pub fn place(
        &self,
        registers: impl Iterator<Item = i32>,
        limit: u32,
    ) -> Option<(Vec<IssuePoint>, u32, Reservations<'t>)> {
        let graph = &self.graph;
        let order = priorities(&graph.longest_paths(Traversal::Backward), 0);
        let pressure = Pressure::within(&self.usage, registers);
        let mut issues =
            ListScheduler { pressure: Some(&pressure), ..ListScheduler::new(graph, &order) }.schedule()?;
        let needs = |CarriedEdge { edge, distance }: &CarriedEdge| {
            let ready = issues[edge.from as usize].cycle + edge.latency;
            ready.saturating_sub(issues[edge.to as usize].cycle).div_ceil(*distance)
        };
        let least =
            issues.iter().map(|issue| issue.cycle + 1).chain(self.wrapping.iter().map(needs)).max()?;
        // Only an unpipelined unit that is held past the end can ask for more.
        let (interval, taken) = (least..limit).find_map(|interval| {
            let mut taken = Reservations::new(graph.tables, Some(interval));
            for (node, &issue) in issues.iter().enumerate() {
                let info = graph.info(node);
                if info.holds.is_some() {
                    taken.free_slot(info, issue.cycle)?;
                }
                taken.take(info, issue);
            }
            Some((interval, taken))
        })?;
        issues.rotate_right(self.cut);
        issues[self.cut..].iter_mut().for_each(|issue| issue.cycle += interval);
        Some((issues, interval, taken))
    }
}
