//! The dependences between a loop's iterations, and the least interval at which they can start.

use rustc_hash::{FxHashMap, FxHashSet};

use super::body::Body;
use crate::LoopLimit;
use crate::finish::marks::is_mark;
use crate::finish::program::{Issue, Program};
use crate::finish::schedule::{Direction, Edge, Graph, dependences};
use crate::mir::{Op, Reg};
use crate::target::Tables;

#[derive(Clone, Copy)]
pub struct Bound {
    pub cycles: u32,
    pub limit: LoopLimit,
}

/// An edge whose end lies `distance` iterations later.
#[derive(Clone, Copy)]
pub struct Carried {
    pub edge: Edge,
    pub distance: u32,
}

impl Carried {
    /// The least number of cycles between the two operations of one iteration.
    pub fn gap(&self, interval: u32) -> i64 {
        i64::from(self.edge.latency) - i64::from(self.distance) * i64::from(interval)
    }
}

pub struct Dependences<'t> {
    /// Those within one iteration.
    pub graph: Graph<'t>,
    pub carried: Vec<Carried>,
}

/// Raises the release of each operation that comes too soon after an earlier iteration. Returns whether any did.
pub fn hold_back(carried: &[Carried], issues: &[Issue], interval: u32, releases: &mut [u32]) -> bool {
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

/// The cycles that the busiest slots need for `ops`.
pub fn of_slots<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op>) -> Bound {
    let mut demands: Vec<(u32, u32)> = Vec::new();
    for info in ops.map(|op| &tables.opcodes[op.opcode]) {
        match demands.iter_mut().find(|(slots, _)| *slots == info.slots) {
            Some((_, count)) => *count += 1,
            None => demands.push((info.slots, 1)),
        }
    }
    let bounds = demands.iter().map(|&(slots, _)| {
        let confined: u32 =
            demands.iter().filter(|(others, _)| others & !slots == 0).map(|(_, count)| count).sum();
        let cycles = confined.div_ceil(tables.places(slots));
        Bound { cycles, limit: LoopLimit::Slot(tables.slots[slots.trailing_zeros() as usize].name) }
    });
    bounds
        .max_by_key(|bound| bound.cycles)
        .unwrap_or(Bound { cycles: 0, limit: LoopLimit::Slot(tables.slots[0].name) })
}

/// The cycles that the busiest slots or unpipelined unit need for `ops`.
pub fn of_resources<'a>(tables: &Tables, ops: impl Iterator<Item = &'a Op> + Clone) -> Bound {
    let mut held = vec![0; tables.slots.len()];
    for info in ops.clone().map(|op| &tables.opcodes[op.opcode]) {
        info.holds.into_iter().for_each(|unit| held[unit] += info.latency);
    }
    let of_units = held
        .iter()
        .zip(&tables.slots)
        .map(|(&cycles, slot)| Bound { cycles, limit: LoopLimit::Unit(slot.name) });
    of_units.fold(of_slots(tables, ops), |most, unit| if unit.cycles > most.cycles { unit } else { most })
}

impl<'t> Dependences<'t> {
    pub fn new(program: &mut Program<'t>, body: &Body, independent: bool) -> Self {
        let count = body.ops.len() as u32;
        let independent = independent && !body.ops.iter().any(|op| program.tables.effect(op).is_fence());
        let all = match independent && !body.updates_in_place {
            true => dependences(program, &body.ops),
            false => {
                let twice = two_iterations(program, body, independent);
                dependences(program, &twice)
            }
        };
        // Only a reader waits for a result. Without one, a later write need only keep its order.
        let read: FxHashSet<Reg> = body.ops.iter().flat_map(Op::reads).collect();
        let is_awaited = |op: &Op| op.dests.iter().any(|dest| read.contains(dest));
        let relaxed = |edge: Edge| match is_awaited(&body.ops[edge.from as usize]) {
            true => edge,
            false => Edge { latency: edge.latency.min(1), ..edge },
        };
        let (within, across): (Vec<Edge>, _) =
            all.into_iter().filter(|edge| edge.from < count).map(relaxed).partition(|edge| edge.to < count);
        let mut carried: Vec<Carried> = across
            .iter()
            .map(|&edge| Carried { edge: Edge { to: edge.to - count, ..edge }, distance: 1 })
            .collect();
        for (to, op) in (0..).zip(&body.ops) {
            for instance in body.reads(op).filter(|instance| instance.distance > 0) {
                let from = body.values[instance.value].last_write;
                let edge = Edge { from: from as u32, to, latency: program.tables.latency(&body.ops[from]) };
                carried.push(Carried { edge, distance: instance.distance });
            }
        }
        Self { graph: Graph::new(program.tables, &body.ops, &within), carried }
    }

    /// A kernel that `unrolls` shares its pointers' steps among its iterations.
    pub fn bound(&self, body: &Body, unrolls: bool) -> Bound {
        let steps =
            body.pointers.iter().map(|pointer| &pointer.add).take(if unrolls { 1 } else { usize::MAX });
        let issued = body.ops.iter().filter(|op| !is_mark(self.graph.tables, op));
        let resources = of_resources(self.graph.tables, issued.chain(steps));
        let Err(mut culprit) = self.paths(&self.carried, resources.cycles, Direction::Forward) else {
            return resources;
        };
        let longest_edge = self.carried.iter().map(|carried| carried.edge.latency).max().unwrap_or(0);
        let longest_path = self.graph.longest_paths(Direction::Backward).into_iter().max().unwrap_or(0);
        let (mut too_short, mut enough) = (resources.cycles, longest_path + longest_edge);
        while too_short + 1 < enough {
            let middle = too_short.midpoint(enough);
            match self.paths(&self.carried, middle, Direction::Forward) {
                Ok(_) => enough = middle,
                Err(node) => (too_short, culprit) = (middle, node),
            }
        }
        Bound { cycles: enough, limit: LoopLimit::Recurrence(body.ops[culprit].origin) }
    }

    /// Whether a recurrence would allow no shorter interval, whatever the slots.
    pub fn is_tight(&self, bound: Bound) -> bool {
        self.paths(&self.carried, bound.cycles.saturating_sub(1), Direction::Forward).is_err()
    }

    /// The longest paths through all iterations, or an operation on a recurrence that is too long for this interval.
    ///
    /// This is Bellman and Ford's search. It ends as soon as the carried edges on the paths form a cycle.
    pub fn paths(&self, carried: &[Carried], interval: u32, direction: Direction) -> Result<Vec<u32>, usize> {
        let mut paths = self.graph.longest_paths(direction);
        // The last carried edge on each operation's path, and the one before each carried edge.
        let (mut last, mut before) = (vec![None; paths.len()], vec![None; carried.len()]);
        loop {
            let mut has_grown = false;
            for (index, each) in carried.iter().enumerate() {
                let (from, to) = (each.edge.from as usize, each.edge.to as usize);
                let (from, to) = if direction == Direction::Forward { (from, to) } else { (to, from) };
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
fn two_iterations(program: &mut Program, body: &Body, independent: bool) -> Vec<Op> {
    let mut names: FxHashMap<Reg, Reg> = FxHashMap::default();
    let mut ops = body.ops.clone();
    for mut op in body.ops.iter().cloned() {
        let pointer = body.pointer(&op).map(|pointer| body.pointers[pointer].reg);
        op.rename(|reg| match body.instances.contains_key(&reg) || pointer == Some(reg) {
            true => *names.entry(reg).or_insert_with(|| program.another(reg)),
            false => reg,
        });
        if independent {
            op.sources
                .extend(op.address.take().and_then(|address| address.base).map(crate::mir::Operand::Reg));
        }
        ops.push(op);
    }
    ops
}
