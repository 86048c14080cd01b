//! The dependence graph of a basic block: true, anti and output dependences through registers, and memory order.

use rustc_hash::FxHashMap;

use super::Traversal;
use super::memory::MemoryOrder;
use crate::cfg::{Cfg, IssuePoint};
use crate::mir::{Op, Opcode, Reg};
use crate::target::{OpcodeInfo, Tables};

/// `to` issues at least `latency` cycles after `from`.
#[derive(Clone, Copy, Debug)]
pub struct DepEdge {
    pub from: u32,
    pub to: u32,
    pub latency: u32,
}

/// A list for each of the numbers `0..n`, in one allocation.
#[derive(Clone)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    pub fn new(count: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 2];
        entries.clone().for_each(|(owner, _)| starts[owner as usize + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut items = vec![T::default(); starts[count + 1] as usize];
        for (owner, item) in entries {
            let next = &mut starts[owner as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        }
        Self { starts, items }
    }

    pub fn of(&self, owner: usize) -> &[T] {
        &self.items[self.starts[owner] as usize..self.starts[owner + 1] as usize]
    }
}

/// Every edge runs forward in program order.
pub struct DepGraph<'t> {
    pub tables: &'t Tables,
    opcodes: Vec<Opcode>,
    successors: Lists<(u32, u32)>,
    predecessors: Lists<(u32, u32)>,
    /// The first cycle in which each operation's inputs from other blocks are ready.
    pub releases: Vec<u32>,
    /// The cycles from each operation's issue until what follows the block can start.
    pub tails: Vec<u32>,
}

impl<'t> DepGraph<'t> {
    pub fn new(tables: &'t Tables, ops: &[Op], edges: &[DepEdge]) -> Self {
        Self {
            tables,
            opcodes: ops.iter().map(|op| op.opcode).collect(),
            successors: Lists::new(ops.len(), edges.iter().map(|edge| (edge.from, (edge.to, edge.latency)))),
            predecessors: Lists::new(
                ops.len(),
                edges.iter().map(|edge| (edge.to, (edge.from, edge.latency))),
            ),
            releases: vec![0; ops.len()],
            tails: vec![1; ops.len()],
        }
    }

    pub fn len(&self) -> usize {
        self.opcodes.len()
    }

    pub fn info(&self, node: usize) -> &'t OpcodeInfo {
        &self.tables.opcodes[self.opcodes[node]]
    }

    /// The operations that wait for `node`, in this direction, and for how long.
    pub fn after(&self, node: usize, direction: Traversal) -> &[(u32, u32)] {
        match direction {
            Traversal::Forward => self.successors.of(node),
            Traversal::Backward => self.predecessors.of(node),
        }
    }

    /// Each operation's distance from the block's start or, backwards, from its end.
    pub fn longest_paths(&self, direction: Traversal) -> Vec<u32> {
        let mut paths =
            if direction == Traversal::Forward { self.releases.clone() } else { self.tails.clone() };
        self.lengthen(&mut paths, direction);
        paths
    }

    /// Raises `paths` until they respect every edge.
    pub fn lengthen(&self, paths: &mut [u32], direction: Traversal) {
        self.lengthen_with(paths, direction, |_, _| ());
    }

    /// As `lengthen`, and calls `raised` with the two ends of each edge that raises a path.
    pub fn lengthen_with(
        &self,
        paths: &mut [u32],
        direction: Traversal,
        mut raised: impl FnMut(usize, usize),
    ) {
        for step in 0..self.len() {
            let node = if direction == Traversal::Forward { step } else { self.len() - 1 - step };
            for &(next, latency) in self.after(node, direction) {
                if paths[node] + latency > paths[next as usize] {
                    paths[next as usize] = paths[node] + latency;
                    raised(node, next as usize);
                }
            }
        }
    }

    pub fn length(&self, issues: &[IssuePoint]) -> u32 {
        issues.iter().zip(&self.tails).map(|(issue, tail)| issue.cycle + tail).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Default)]
struct RegHistory {
    writer: Option<u32>,
    /// The head of the list of readers since then.
    readers: Option<u32>,
}

/// The order that registers and memory impose on `ops`.
pub fn dependences(cfg: &Cfg, ops: &[Op]) -> Vec<DepEdge> {
    let latency = |node: u32| cfg.tables.latency(&ops[node as usize]);
    let mut edges = Vec::with_capacity(3 * ops.len());
    let mut histories: FxHashMap<Reg, RegHistory> =
        FxHashMap::with_capacity_and_hasher(ops.len(), Default::default());
    let mut readers: Vec<(u32, Option<u32>)> = Vec::with_capacity(2 * ops.len());
    let mut memory = MemoryOrder::new(cfg.tables, ops);
    for (to, op) in (0..).zip(ops) {
        memory.respect_fences(to, op, &mut edges);
        if let Some(address) = op.address {
            let base =
                address.base.map(|base| (base, histories.get(&base).and_then(|history| history.writer)));
            memory.access(to, op, base, &mut edges);
        }
        for reg in op.reads() {
            let history = histories.entry(reg).or_default();
            edges.extend(history.writer.map(|from| DepEdge { from, to, latency: latency(from) }));
            readers.push((to, history.readers));
            history.readers = Some(readers.len() as u32 - 1);
        }
        for &dest in &op.dests {
            let old =
                histories.insert(dest, RegHistory { writer: Some(to), readers: None }).unwrap_or_default();
            // A register is ready when the slower of two writes is.
            let after_write =
                |from| DepEdge { from, to, latency: latency(from).saturating_sub(latency(to)).max(1) };
            edges.extend(old.writer.map(after_write));
            let mut link = old.readers;
            while let Some((from, before)) = link.map(|index| readers[index as usize]) {
                edges.extend((from != to).then_some(DepEdge { from, to, latency: 0 }));
                link = before;
            }
        }
    }
    edges
}
