//! Finds a schedule for one iteration that can start again every `interval` cycles.
//!
//! It is the list scheduler on a table of slots that wraps round. Where the result breaks a dependence on an earlier
//! iteration, the later operation is held back and the pass is repeated.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::allocate::ModuloSchedule;
use super::body::LoopBody;
use super::dependences::{CarriedEdge, Dependences, delay_violations};
use super::rotate::Rotation;
use super::{iterative, paced};
use crate::cfg::{Cfg, Placement};
use crate::mir::{Op, Reg};
use crate::schedule::{
    DepEdge, DepGraph, ListScheduler, Pressure, RegUsage, Reservations, Traversal, dependences, priorities,
};

/// How many operations all passes for one loop may place: this many, and as many again for each operation.
const WORK: (usize, usize) = (4000, 16);
/// How often one pass is repeated to mend broken dependences.
const MOST_REPAIRS: usize = 4;
/// Where a body is cut for rotation, in eighths.
const CUTS: [usize; 5] = [4, 6, 2, 5, 7];

#[derive(Clone, Copy)]
pub struct IntervalGoal {
    /// No shorter interval is possible.
    pub least: u32,
    pub unrolls: bool,
    /// Whether the number of iterations in the kernel must be a power of two.
    pub power_of_two: bool,
}

struct IntervalSearch<'a> {
    body: &'a LoopBody,
    dependences: &'a Dependences<'a>,
    carried: Vec<CarriedEdge>,
    work_left: usize,
}

/// A kernel that is faster than `plain`, the same loop's operations scheduled as a block.
pub fn schedule(
    cfg: &mut Cfg,
    plain: &[Op],
    body: &LoopBody,
    dependences: &Dependences,
    goal: IntervalGoal,
) -> Option<ModuloSchedule> {
    let sizes: Vec<i32> = cfg.tables.files.values().map(|file| file.registers.size as i32).collect();
    let fixed = fixed_registers(cfg, body);
    let leaving: FxHashSet<Reg> = body
        .inputs
        .iter()
        .chain(&body.outputs)
        .map(|(_, instance)| body.values[instance.value].name)
        .collect();
    let ends = |reg| {
        body.instances
            .get(&reg)
            .map_or((true, true), |instance| (instance.distance > 0, leaving.contains(&reg)))
    };
    let usage = RegUsage::new(cfg, &body.ops, fixed.clone(), ends);
    if usage.peaks().iter().zip(&sizes).any(|(peak, size)| peak > size) {
        return None;
    }
    let budgets: Vec<i32> = sizes.iter().zip(&fixed).map(|(size, fixed)| size - fixed).collect();
    let mut carried = dependences.carried.clone();
    if !goal.unrolls {
        carried.extend(overwrites(body));
    }
    let count = body.ops.len();
    let mut search = IntervalSearch { body, dependences, carried, work_left: WORK.0 + WORK.1 * count };
    let rounds = if count > 64 { 2 } else { 6 };
    let plain_interval = plain_interval(cfg, plain);
    let mut interval = goal.least;
    let mut best = None;
    while best.is_none() && interval < plain_interval && search.work_left > 0 {
        let paths = |direction| dependences.paths(&search.carried, interval, direction);
        if let (Ok(releases), Ok(heights)) = (paths(Traversal::Forward), paths(Traversal::Backward)) {
            let paces = if cfg.tables.pools.is_empty() { &[][..] } else { &paced::PACES };
            best = paces.iter().find_map(|&pace| {
                let issues = paced::place(&dependences.graph, &search.carried, interval, &releases, pace)?;
                let mut issues = paced::shorten_lifetimes(
                    cfg,
                    body,
                    &dependences.graph,
                    &search.carried,
                    interval,
                    issues,
                );
                let taken = search.sink(&mut issues, interval);
                ModuloSchedule::new(cfg, body, issues, interval, &taken, &budgets, goal)
            });
            best = best.or_else(|| {
                (0..rounds).find_map(|round| {
                    // Overlapping iterations need more registers than one, so later rounds leave more of them free.
                    let limits = sizes.iter().map(|size| size - size * (1 + round as i32) / 8);
                    let pressure = Pressure::within(&usage, limits);
                    let order = priorities(&heights, if count > 64 { 1 - round } else { round });
                    let (issues, taken) = search.place(interval, &order, releases.clone(), &pressure)?;
                    ModuloSchedule::new(cfg, body, issues, interval, &taken, &budgets, goal)
                })
            });
            if best.is_none() && interval == goal.least && !paces.is_empty() {
                let graph = &dependences.graph;
                let mut tries = iterative::schedules(graph, &search.carried, interval, &releases, &heights);
                best = tries.find_map(|issues| {
                    let mut issues =
                        paced::shorten_lifetimes(cfg, body, graph, &search.carried, interval, issues);
                    let taken = search.sink(&mut issues, interval);
                    ModuloSchedule::new(cfg, body, issues, interval, &taken, &budgets, goal)
                });
            }
        }
        interval += 1 + (interval - goal.least) / 2 + interval / 256;
    }
    let to_beat =
        |best: &Option<ModuloSchedule>| best.as_ref().map_or(plain_interval, |kernel| kernel.interval);
    for cut in CUTS.map(|eighths| count * eighths / 8) {
        if cut == 0 || !goal.unrolls || to_beat(&best) <= goal.least + goal.least / 64 {
            break;
        }
        let rotation = Rotation::new(cfg, body, dependences, &fixed, cut);
        // Values that wrap round the kernel may take more registers than are live at once.
        for spare in 0..3 {
            let limits = sizes.iter().map(|size| size - spare * (size + 15) / 16);
            let Some((issues, interval, taken)) = rotation.place(limits, to_beat(&best)) else { break };
            if let Some(kernel) = ModuloSchedule::new(cfg, body, issues, interval, &taken, &budgets, goal) {
                best = Some(kernel);
                break;
            }
        }
    }
    best
}

/// By file, how many registers are the same in every iteration.
fn fixed_registers(cfg: &Cfg, body: &LoopBody) -> Vec<i32> {
    let regs = body.ops.iter().flat_map(Op::regs).filter(|reg| !body.instances.contains_key(reg));
    let regs: FxHashSet<Reg> = regs.chain(body.pointers.iter().map(|pointer| pointer.reg)).collect();
    let mut counts = vec![0; cfg.tables.files.len()];
    regs.iter().for_each(|&reg| counts[cfg.regs[reg].index()] += 1);
    counts
}

/// The dependences that let each value do with one register: it is done with before it is computed again.
fn overwrites(body: &LoopBody) -> impl Iterator<Item = CarriedEdge> + '_ {
    (0..).zip(&body.ops).flat_map(move |(from, op)| {
        let reads = body.reads(op).map(|instance| (instance, 0));
        let writes =
            op.dests.iter().filter_map(|dest| body.instances.get(dest)).map(|&instance| (instance, 1));
        reads.chain(writes).map(move |(instance, latency)| CarriedEdge {
            edge: DepEdge { from, to: body.values[instance.value].first_write as u32, latency },
            distance: 1 - instance.distance,
        })
    })
}

/// The cycles for each iteration if they do not overlap, waits for the one before included.
fn plain_interval(cfg: &Cfg, ops: &[Op]) -> u32 {
    let mut graph = DepGraph::new(cfg.tables, ops, &dependences(cfg, ops));
    let mut read = FxHashSet::default();
    for (op, tail) in ops.iter().zip(&mut graph.tails) {
        read.extend(op.reads());
        let info = &cfg.tables.opcodes[op.opcode];
        if info.holds.is_some() || op.dests.iter().any(|dest| read.contains(dest)) {
            *tail = info.latency;
        }
    }
    let order = priorities(&graph.longest_paths(Traversal::Backward), 0);
    ListScheduler::new(&graph, &order).schedule().map_or(0, |issues| graph.length(&issues))
}

impl<'a> IntervalSearch<'a> {
    fn place(
        &mut self,
        interval: u32,
        order: &[u32],
        mut releases: Vec<u32>,
        pressure: &Pressure,
    ) -> Option<(Vec<Placement>, Reservations<'a>)> {
        let graph = &self.dependences.graph;
        for _ in 0..=MOST_REPAIRS {
            self.work_left = self.work_left.checked_sub(1)?.saturating_sub(graph.len());
            let run = ListScheduler {
                releases: &releases,
                pressure: Some(pressure),
                period: Some(interval),
                ..ListScheduler::new(graph, order)
            };
            let mut issues = run.schedule()?;
            if !delay_violations(&self.carried, &issues, interval, &mut releases) {
                let taken = self.sink(&mut issues, interval);
                return Some((issues, taken));
            }
        }
        None
    }

    /// Moves the operations that read no value as late as free slots allow, which shortens their results' lives.
    fn sink(&self, issues: &mut [Placement], interval: u32) -> Reservations<'a> {
        let graph = &self.dependences.graph;
        let mut taken = Reservations::of(graph, issues, interval);
        let mut deadlines = vec![i64::MAX; issues.len()];
        for each in &self.carried {
            let deadline = &mut deadlines[each.edge.from as usize];
            *deadline = (*deadline).min(i64::from(issues[each.edge.to as usize].cycle) - each.gap(interval));
        }
        for (node, op) in self.body.ops.iter().enumerate().rev() {
            let info = graph.info(node);
            let after = graph.after(node, Traversal::Forward).iter();
            let Some(latest) = after.map(|&(next, latency)| issues[next as usize].cycle - latency).min()
            else {
                continue;
            };
            if op.dests.is_empty() || info.holds.is_some() || self.body.reads(op).next().is_some() {
                continue;
            }
            taken.give_back(info, issues[node]);
            let cycles = (issues[node].cycle..=deadlines[node].min(latest.into()) as u32).rev();
            issues[node] = taken.first_free(info, cycles).unwrap_or(issues[node]);
            taken.take(info, issues[node]);
        }
        taken
    }
}
