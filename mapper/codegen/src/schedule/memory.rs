//! Memory disambiguation: which loads and stores must keep their order.
//!
//! Accesses to different objects are independent, and so are those at disjoint offsets from one base.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::DepEdge;
use crate::mir::{Object, Op, Reg};
use crate::target::{Effect, Tables};

/// A base register's value, as the register and the operation that last wrote it.
pub type Base = Option<(Reg, Option<u32>)>;

/// An access that would have to be compared with more than this many others becomes a barrier, which keeps
/// the edges linear in number.
const MOST_COMPARED: usize = 128;
const CELL_BYTES: i64 = 4;

#[derive(Clone)]
struct MemoryRef {
    node: u32,
    base: Base,
    bytes: Range<i64>,
    is_store: bool,
}

/// One object's accesses since its last barrier.
#[derive(Default)]
struct AccessHistory {
    barrier: Option<MemoryRef>,
    loads: Vec<MemoryRef>,
    stores: Vec<MemoryRef>,
    /// How many of the loads and of the stores each base has.
    counts: FxHashMap<Base, [usize; 2]>,
    /// The accesses that touch each cell and that no later store covers.
    cells: FxHashMap<(Base, i64), SmallVec<[MemoryRef; 2]>>,
}

pub struct MemoryOrder<'t> {
    tables: &'t Tables,
    /// Only the objects that the block stores to.
    objects: FxHashMap<Object, AccessHistory>,
    fence: Option<(u32, Effect)>,
    since_fence: Vec<u32>,
}

impl<'t> MemoryOrder<'t> {
    pub fn new(tables: &'t Tables, ops: &[Op]) -> Self {
        let stores = ops.iter().filter(|op| tables.effect(op).is_store());
        let mut objects = FxHashMap::default();
        for address in stores.filter_map(|op| op.address) {
            objects.entry(address.object).or_default();
        }
        Self { tables, objects, fence: None, since_fence: Vec::new() }
    }

    /// A word's loads and stores come before the transfers that it starts, so a fence may share their word.
    pub fn respect_fences(&mut self, to: u32, op: &Op, edges: &mut Vec<DepEdge>) {
        let effect = self.tables.effect(op);
        if !effect.is_fence() && effect.bytes().is_none() {
            return;
        }
        let may_share = |before| (before, effect) == (Effect::Fence, Effect::Keep);
        edges.extend(self.fence.map(|(from, before)| DepEdge {
            from,
            to,
            latency: (!may_share(before)).into(),
        }));
        if effect.is_fence() {
            edges.extend(self.since_fence.drain(..).map(|from| DepEdge { from, to, latency: 0 }));
            self.fence = Some((to, effect));
        } else {
            self.since_fence.push(to);
        }
    }

    pub fn access(&mut self, node: u32, op: &Op, base: Base, edges: &mut Vec<DepEdge>) {
        let effect = self.tables.effect(op);
        let (Some(address), Some(bytes)) = (op.address, effect.bytes()) else { return };
        // An indexed access may alias any other, so it gets a base of its own.
        let base = if effect.is_indexed() { op.sources[0].reg().map(|reg| (reg, Some(node))) } else { base };
        if let Some(accesses) = self.objects.get_mut(&address.object) {
            let bytes = i64::from(address.offset)..i64::from(address.offset) + i64::from(bytes);
            accesses.add(MemoryRef { node, base, bytes, is_store: effect.is_store() }, edges);
        }
    }
}

impl AccessHistory {
    fn add(&mut self, new: MemoryRef, edges: &mut Vec<DepEdge>) {
        let after = |old: &MemoryRef| DepEdge { from: old.node, to: new.node, latency: old.is_store.into() };
        edges.extend(self.barrier.iter().map(after));
        let [own_loads, own_stores] = self.counts.get(&new.base).copied().unwrap_or_default();
        let loads = if new.is_store && own_loads < self.loads.len() { &self.loads[..] } else { &[] };
        let stores = if own_stores < self.stores.len() { &self.stores[..] } else { &[] };
        if loads.len() + stores.len() > MOST_COMPARED {
            edges.extend(self.loads.iter().chain(&self.stores).map(after));
            *self = Self { barrier: Some(new), ..Self::default() };
            return;
        }
        edges.extend(loads.iter().chain(stores).filter(|old| old.base != new.base).map(after));
        for cell in new.bytes.start.div_euclid(CELL_BYTES)..=(new.bytes.end - 1).div_euclid(CELL_BYTES) {
            let olds = self.cells.entry((new.base, cell)).or_default();
            let overlaps =
                |old: &&MemoryRef| old.bytes.start < new.bytes.end && new.bytes.start < old.bytes.end;
            if new.is_store {
                edges.extend(olds.iter().filter(overlaps).map(after));
                olds.retain(|old| old.bytes.start < new.bytes.start || new.bytes.end < old.bytes.end);
                olds.insert(0, new.clone());
            } else {
                edges.extend(olds.iter().take_while(|old| old.is_store).filter(overlaps).map(after));
                olds.push(new.clone());
            }
        }
        self.counts.entry(new.base).or_default()[usize::from(new.is_store)] += 1;
        if new.is_store { &mut self.stores } else { &mut self.loads }.push(new);
    }
}
