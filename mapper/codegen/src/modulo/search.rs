//! Searches for the least initiation interval at which a loop has a schedule that fits the registers.
//!
//! It starts at the lower bound and tries longer intervals. Four *placers* propose schedules, in this order.
//!
//! | Placer | Runs | Suits |
//! |---|---|---|
//! | `paced` | At each interval, if slots form pools | Wide words, where a list schedule fills the registers |
//! | The list scheduler, on a modulo reservation table | At each interval | Narrow words |
//! | `iterative` | At the lower bound, if slots form pools | Tight recurrences with full slots |
//! | `rotate` | Last, if the bound was missed | Long bodies that need nearly all the registers |

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::allocate::ModuloSchedule;
use super::body::LoopBody;
use super::dependences::{CarriedEdge, Dependences, delay_violations};
use super::rotate::Rotation;
use super::{iterative, paced};
use crate::cfg::{Cfg, IssuePoint};
use crate::mir::{Op, Reg};
use crate::schedule::{
    DepEdge, DepGraph, ListScheduler, Pressure, RegUsage, Reservations, Traversal, dependences, priorities,
};

/// How many operations all passes for one loop may place: this many, and as many again for each operation.
const WORK: (usize, usize) = (4000, 16);
/// How often a pass is repeated to repair violated loop-carried dependences.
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
    /// By file, the registers that are left for the values of the iterations.
    budgets: Vec<i32>,
    goal: IntervalGoal,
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
    let mut search =
        IntervalSearch { body, dependences, carried, budgets, goal, work_left: WORK.0 + WORK.1 * count };
    let plain_interval = plain_interval(cfg, plain);
    let mut interval = goal.least;
    let mut best = None;
    while best.is_none() && interval < plain_interval && search.work_left > 0 {
        best = search.at_interval(cfg, interval, &usage, &sizes);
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
            if let Some(kernel) =
                ModuloSchedule::new(cfg, body, issues, interval, &taken, &search.budgets, goal)
            {
                best = Some(kernel);
                break;
            }
        }
    }
    best
}

/// By file, how many registers hold loop invariants or pointers.
fn fixed_registers(cfg: &Cfg, body: &LoopBody) -> Vec<i32> {
    let regs = body.ops.iter().flat_map(Op::regs).filter(|reg| !body.instances.contains_key(reg));
    let regs: FxHashSet<Reg> = regs.chain(body.pointers.iter().map(|pointer| pointer.reg)).collect();
    let mut counts = vec![0; cfg.tables.files.len()];
    regs.iter().for_each(|&reg| counts[cfg.regs[reg].index()] += 1);
    counts
}

/// The anti and output dependences that keep each value in one register, for a kernel that is not unrolled.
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
    /// The first schedule at this interval that a placer finds and the registers hold.
    fn at_interval(
        &mut self,
        cfg: &mut Cfg,
        interval: u32,
        usage: &RegUsage,
        sizes: &[i32],
    ) -> Option<ModuloSchedule> {
        let paths = |direction| self.dependences.paths(&self.carried, interval, direction).ok();
        let (releases, heights) = (paths(Traversal::Forward)?, paths(Traversal::Backward)?);
        let (graph, is_wide) = (&self.dependences.graph, !cfg.tables.pools.is_empty());
        let paced = paced::PACES.into_iter().filter(|_| is_wide).find_map(|pace| {
            let issues = paced::place(graph, &self.carried, interval, &releases, pace)?;
            self.shorten_and_allocate(cfg, issues, interval)
        });
        if paced.is_some() {
            return paced;
        }
        let rounds = if graph.len() > 64 { &[1, 0][..] } else { &[0, 1, 2, 3, 4, 5] };
        let listed = (1..).zip(rounds).find_map(|(eighths, &round)| {
            // Overlapping iterations need more registers than one, so later rounds leave more of them free.
            let pressure = Pressure::within(usage, sizes.iter().map(|size| size - size * eighths / 8));
            let issues = self.place(interval, &priorities(&heights, round), releases.clone(), &pressure)?;
            self.allocate(cfg, issues, interval)
        });
        if listed.is_some() || !is_wide || interval > self.goal.least {
            return listed;
        }
        iterative::schedules(graph, &self.carried, interval, &releases, &heights)
            .find_map(|issues| self.shorten_and_allocate(cfg, issues, interval))
    }

    fn shorten_and_allocate(
        &self,
        cfg: &mut Cfg,
        issues: Vec<IssuePoint>,
        interval: u32,
    ) -> Option<ModuloSchedule> {
        let graph = &self.dependences.graph;
        let issues = paced::shorten_lifetimes(cfg, self.body, graph, &self.carried, interval, issues);
        self.allocate(cfg, issues, interval)
    }

    fn allocate(&self, cfg: &mut Cfg, mut issues: Vec<IssuePoint>, interval: u32) -> Option<ModuloSchedule> {
        let taken = self.sink(&mut issues, interval);
        ModuloSchedule::new(cfg, self.body, issues, interval, &taken, &self.budgets, self.goal)
    }

    /// List-schedules one iteration. Where that violates a loop-carried dependence, delays the later operation and
    /// repeats.
    fn place(
        &mut self,
        interval: u32,
        order: &[u32],
        mut releases: Vec<u32>,
        pressure: &Pressure,
    ) -> Option<Vec<IssuePoint>> {
        let graph = &self.dependences.graph;
        for _ in 0..=MOST_REPAIRS {
            self.work_left = self.work_left.checked_sub(1)?.saturating_sub(graph.len());
            let run = ListScheduler {
                releases: &releases,
                pressure: Some(pressure),
                period: Some(interval),
                ..ListScheduler::new(graph, order)
            };
            let issues = run.schedule()?;
            if !delay_violations(&self.carried, &issues, interval, &mut releases) {
                return Some(issues);
            }
        }
        None
    }

    /// Delays the operations that read no loop value as far as free slots allow, which shortens their results'
    /// lifetimes.
    fn sink(&self, issues: &mut [IssuePoint], interval: u32) -> Reservations<'a> {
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
