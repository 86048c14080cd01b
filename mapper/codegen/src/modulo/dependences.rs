//! Loop-carried dependences, and the minimum initiation interval: the larger of Rau's ResMII and RecMII.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::LoopBody;
use crate::cfg::keep_alive::is_mark;
use crate::cfg::{Cfg, IssuePoint};
use crate::code::LoopLimit;
use crate::mir::{Op, Operand, Reg};
use crate::schedule::{CycleBound, DepEdge, DepGraph, Traversal, dependences, resource_bound};

/// An edge whose end lies `distance` iterations later.
#[derive(Clone, Copy)]
pub struct CarriedEdge {
    pub edge: DepEdge,
    pub distance: u32,
}

impl CarriedEdge {
    /// The least number of cycles between the two operations of one iteration.
    pub fn gap(&self, interval: u32) -> i64 {
        i64::from(self.edge.latency) - i64::from(self.distance) * i64::from(interval)
    }
}

pub struct Dependences<'t> {
    /// Those within one iteration.
    pub graph: DepGraph<'t>,
    pub carried: Vec<CarriedEdge>,
}

/// Raises the release time of each operation that violates a loop-carried dependence. Returns whether any did.
pub fn delay_violations(
    carried: &[CarriedEdge],
    issues: &[IssuePoint],
    interval: u32,
    releases: &mut [u32],
) -> bool {
    let mut is_broken = false;
    for each in carried {
        let (from, to) = (each.edge.from as usize, each.edge.to as usize);
        let earliest = i64::from(issues[from].cycle) + each.gap(interval);
        if earliest > issues[to].cycle.into() {
            releases[to] = releases[to].max(earliest as u32);
            is_broken = true;
        }
    }
    is_broken
}

impl<'t> Dependences<'t> {
    /// Those to schedule by. A later write of a register waits too, if anything reads it, so that no reader stalls.
    pub fn new(cfg: &mut Cfg<'t>, body: &LoopBody, independent: bool) -> Self {
        let read: FxHashSet<Reg> = body.ops.iter().flat_map(Op::reads).collect();
        Self::of(cfg, body, independent, |from, _| from.dests.iter().any(|dest| read.contains(dest)))
    }

    /// Those that the machine enforces: only a reader waits for a result. No schedule beats their bound.
    pub fn enforced(cfg: &mut Cfg<'t>, body: &LoopBody, independent: bool) -> Self {
        Self::of(cfg, body, independent, |from, to| to.reads().any(|reg| from.dests.contains(&reg)))
    }

    fn of(cfg: &mut Cfg<'t>, body: &LoopBody, independent: bool, waits: impl Fn(&Op, &Op) -> bool) -> Self {
        let count = body.ops.len() as u32;
        let independent = independent && !body.ops.iter().any(|op| cfg.tables.effect(op).is_fence());
        let all = match independent && !body.updates_in_place {
            true => dependences(cfg, &body.ops),
            false => {
                let twice = two_iterations(cfg, body, independent);
                dependences(cfg, &twice)
            }
        };
        let relaxed =
            |edge: DepEdge| match waits(&body.ops[edge.from as usize], &body.ops[(edge.to % count) as usize])
            {
                true => edge,
                false => DepEdge { latency: edge.latency.min(1), ..edge },
            };
        let (within, across): (Vec<DepEdge>, _) =
            all.into_iter().filter(|edge| edge.from < count).map(relaxed).partition(|edge| edge.to < count);
        let mut carried: Vec<CarriedEdge> = across
            .iter()
            .map(|&edge| CarriedEdge { edge: DepEdge { to: edge.to - count, ..edge }, distance: 1 })
            .collect();
        for (to, op) in (0..).zip(&body.ops) {
            for instance in body.reads(op).filter(|instance| instance.distance > 0) {
                let from = body.values[instance.value].last_write;
                let edge = DepEdge { from: from as u32, to, latency: cfg.tables.latency(&body.ops[from]) };
                carried.push(CarriedEdge { edge, distance: instance.distance });
            }
        }
        Self { graph: DepGraph::new(cfg.tables, &body.ops, &within), carried }
    }

    /// The minimum interval. RecMII is found by bisection. A kernel that `unrolls` shares the pointer increments
    /// among its iterations.
    pub fn bound(&self, body: &LoopBody, unrolls: bool) -> CycleBound {
        let steps =
            body.pointers.iter().map(|pointer| &pointer.add).take(if unrolls { 1 } else { usize::MAX });
        let issued = body.ops.iter().filter(|op| !is_mark(self.graph.tables, op));
        let resources = resource_bound(self.graph.tables, issued.chain(steps));
        let Err(mut culprit) = self.paths(&self.carried, resources.cycles, Traversal::Forward) else {
            return resources;
        };
        let longest_edge = self.carried.iter().map(|carried| carried.edge.latency).max().unwrap_or(0);
        let longest_path = self.graph.longest_paths(Traversal::Backward).into_iter().max().unwrap_or(0);
        let (mut too_short, mut enough) = (resources.cycles, longest_path + longest_edge);
        while too_short + 1 < enough {
            let middle = too_short.midpoint(enough);
            match self.paths(&self.carried, middle, Traversal::Forward) {
                Ok(_) => enough = middle,
                Err(node) => (too_short, culprit) = (middle, node),
            }
        }
        CycleBound { cycles: enough, limit: LoopLimit::Recurrence(body.ops[culprit].origin) }
    }

    /// Whether a recurrence would allow no shorter interval, whatever the slots.
    pub fn is_tight(&self, bound: CycleBound) -> bool {
        self.paths(&self.carried, bound.cycles.saturating_sub(1), Traversal::Forward).is_err()
    }

    /// The longest paths through all iterations, or an operation on a recurrence that is too long for this interval.
    ///
    /// This is the Bellman-Ford algorithm. It ends as soon as the carried edges on the paths form a cycle.
    pub fn paths(
        &self,
        carried: &[CarriedEdge],
        interval: u32,
        direction: Traversal,
    ) -> Result<Vec<u32>, usize> {
        let mut paths = self.graph.longest_paths(direction);
        // The last carried edge on each operation's path, and the one before each carried edge.
        let (mut last, mut before) = (vec![None; paths.len()], vec![None; carried.len()]);
        loop {
            let mut has_grown = false;
            for (index, each) in carried.iter().enumerate() {
                let (from, to) = (each.edge.from as usize, each.edge.to as usize);
                let (from, to) = if direction == Traversal::Forward { (from, to) } else { (to, from) };
                let length = i64::from(paths[from]) + each.gap(interval);
                if length > paths[to].into() {
                    (paths[to], before[index], last[to]) = (length as u32, last[from], Some(index));
                    has_grown = true;
                }
            }
            if !has_grown {
                return Ok(paths);
            }
            if let Some(index) = member_of_cycle(&before) {
                return Err(carried[index].edge.to as usize);
            }
            self.graph.lengthen_with(&mut paths, direction, |from, to| last[to] = last[from]);
        }
    }
}

/// An index that leads back to itself, if each leads to the one `before` it.
fn member_of_cycle(before: &[Option<usize>]) -> Option<usize> {
    let mut reached_from = vec![None; before.len()];
    (0..before.len()).find_map(|start| {
        let mut index = start;
        while reached_from[index].is_none() {
            reached_from[index] = Some(start);
            index = before[index]?;
        }
        (reached_from[index] == Some(start)).then_some(index)
    })
}

/// The body, then the body again with other values and pointers. The second touches no memory if `independent`.
fn two_iterations(cfg: &mut Cfg, body: &LoopBody, independent: bool) -> Vec<Op> {
    let mut names: FxHashMap<Reg, Reg> = FxHashMap::default();
    let mut ops = body.ops.clone();
    for mut op in body.ops.iter().cloned() {
        let pointer = body.pointer(&op).map(|pointer| body.pointers[pointer].reg);
        op.rename(|reg| match body.instances.contains_key(&reg) || pointer == Some(reg) {
            true => *names.entry(reg).or_insert_with(|| cfg.new_like(reg)),
            false => reg,
        });
        if independent {
            op.sources.extend(op.address.take().and_then(|address| address.base).map(Operand::Reg));
        }
        ops.push(op);
    }
    ops
}
