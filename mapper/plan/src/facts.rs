//! Def-use information on a legalised module.
//!
//! The program is numbered by *points*. Each instruction is one, as is the end of each block, and the end of each
//! branch and loop.

use cranelift_entity::SecondaryMap;
use ir::{
    Axis, Block, Coordinates, Definitions, InstKind, LoopKind, Module, Op, Origin, Passes, Range, Ranges,
    Size, Storage, Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::space::PerAxis;

/// An operation, its result and its point.
#[derive(Clone, Copy)]
pub(crate) struct Site<'m> {
    pub point: u32,
    pub dest: Value,
    pub op: &'m Op,
}

#[derive(Clone, Default)]
struct Entry<'m> {
    op: Option<&'m Op>,
    /// For a result of a branch or a loop, or a carried value: one value that it may come from.
    merges: Option<Value>,
    origin: Option<Origin>,
    /// How many loops hold the definition.
    depth: usize,
    /// Ascending. A use in a loop that the value enters from outside counts at the loop's end too.
    uses: SmallVec<[u32; 2]>,
    leaves_its_line: bool,
    is_constant_along: PerAxis<bool>,
}

pub struct Facts<'m> {
    pub module: &'m Module,
    pub ranges: Ranges,
    entries: SecondaryMap<Value, Entry<'m>>,
    /// For the point of each branch and loop, the points at which its first block and the whole of it end.
    ends: FxHashMap<u32, [u32; 2]>,
    sites: Vec<Site<'m>>,
    /// For each open loop, the values from just outside it that it uses.
    entering: Vec<Vec<Value>>,
    now: u32,
}

impl Definitions for Facts<'_> {
    fn module(&self) -> &Module {
        self.module
    }

    fn operation(&self, value: Value) -> Option<&Op> {
        self.op(value)
    }

    fn use_count(&self, value: Value) -> usize {
        self.uses(value).len()
    }
}

impl<'m> Facts<'m> {
    pub(crate) fn of(module: &'m Module, passes: &Passes) -> Self {
        let (entries, ends, sites, entering) = Default::default();
        let ranges = Ranges::of(module, passes);
        let mut facts = Self { module, ranges, entries, ends, sites, entering, now: 0 };
        facts.block(&module.body, None);
        facts
    }

    /// The narrowest storage for a value.
    pub fn storage(&self, value: Value) -> Storage {
        Storage::holding(self.module.values[value].ty.kind, self.ranges[value])
    }

    /// The size of a value that is an image.
    pub fn size(&self, image: Value) -> Size {
        self.module.values[image].ty.size().expect("it is an image")
    }

    pub(crate) fn coordinates<'a>(&'a self) -> Coordinates<'a, impl Fn(Value) -> Option<&'a Op>> {
        Coordinates { values: &self.module.values, ranges: &self.ranges, definition: |value| self.op(value) }
    }

    /// Whether a loop has no count, or bounds that fit 32 bits.
    pub fn counts_in_a_word(&self, looped: &ir::Loop) -> bool {
        let LoopKind::Counted { start, end, .. } = looped.kind else { return true };
        Range::of(Storage::I32).contains(self.ranges[start].union(self.ranges[end]))
    }

    pub(crate) fn op(&self, value: Value) -> Option<&'m Op> {
        self.entries[value].op
    }

    pub(crate) fn merges(&self, value: Value) -> Option<Value> {
        self.entries[value].merges
    }

    /// The points at which a value is used.
    pub(crate) fn uses(&self, value: Value) -> &[u32] {
        &self.entries[value].uses
    }

    /// For each use of a value, the operation there. Control flow and outputs have none.
    pub(crate) fn users(&self, value: Value) -> impl Iterator<Item = Option<Site<'m>>> {
        self.uses(value).iter().map(|&point| self.between(point, point + 1).first().copied())
    }

    /// Whether another source line uses the value.
    pub(crate) fn leaves_its_line(&self, value: Value) -> bool {
        self.entries[value].leaves_its_line
    }

    /// Whether a value can differ between pixels that lie along `axis`.
    pub(crate) fn varies(&self, value: Value, axis: Axis) -> bool {
        !self.entries[value].is_constant_along[axis]
    }

    pub(crate) fn ends(&self, construct: u32) -> [u32; 2] {
        self.ends[&construct]
    }

    /// The point at which the outputs are yielded.
    pub(crate) fn last_point(&self) -> u32 {
        self.now
    }

    pub(crate) fn sites(&self) -> &[Site<'m>] {
        &self.sites
    }

    pub(crate) fn between(&self, start: u32, end: u32) -> &[Site<'m>] {
        let [start, end] = [start, end].map(|point| self.sites.partition_point(|site| site.point < point));
        &self.sites[start..end]
    }

    fn block(&mut self, block: &'m Block, origin: Option<Origin>) {
        for inst in &block.insts {
            self.now += 1;
            let (point, origin) = (self.now, Some(inst.origin));
            match &inst.kind {
                &InstKind::Eval { dest, ref op } => {
                    self.use_all(op.operands(), origin);
                    self.define(dest, None, origin);
                    self.entries[dest].op = Some(op);
                    self.find_constant_axes(dest, op);
                    self.sites.push(Site { point, dest, op });
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.use_all([*condition], origin);
                    self.block(then, origin);
                    let middle = self.now;
                    self.block(otherwise, origin);
                    self.end(point, middle);
                    for (&result, &from) in results.iter().zip(&then.yields) {
                        self.define(result, Some(from), origin);
                    }
                }
                InstKind::Loop(looped) => self.repeat(looped, origin),
                InstKind::Break { condition, values } => {
                    self.use_all(values.iter().copied().chain([*condition]), origin)
                }
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.now += 1;
        self.use_all(block.yields.iter().copied(), origin);
    }

    fn repeat(&mut self, looped: &'m ir::Loop, origin: Option<Origin>) {
        let start = self.now;
        self.use_all(looped.carried.iter().map(|carried| carried.init), origin);
        if let LoopKind::Counted { start, end, .. } = looped.kind {
            self.use_all([start, end], origin);
        }
        self.entering.push(Vec::new());
        if let LoopKind::Counted { index, .. } = looped.kind {
            self.define(index, None, origin);
        }
        for carried in &looped.carried {
            self.define(carried.current, Some(carried.init), origin);
        }
        self.block(&looped.body, origin);
        self.end(start, self.now);
        for value in self.entering.pop().expect("the loop is open") {
            self.add_use(value);
        }
        for carried in &looped.carried {
            self.define(carried.result, Some(carried.init), origin);
        }
    }

    fn end(&mut self, start: u32, middle: u32) {
        self.now += 1;
        self.ends.insert(start, [middle, self.now]);
    }

    fn define(&mut self, value: Value, merges: Option<Value>, origin: Option<Origin>) {
        let is_constant_along = PerAxis::from_fn(|_| !self.is_image(value));
        let depth = self.entering.len();
        self.entries[value] = Entry { merges, origin, depth, is_constant_along, ..Entry::default() };
    }

    fn find_constant_axes(&mut self, dest: Value, op: &Op) {
        for axis in Axis::BOTH.into_iter().filter(|_| self.module.values[dest].ty.is_image()) {
            self.entries[dest].is_constant_along[axis] = match op {
                Op::Coordinate(own) => *own != axis,
                _ => op.is_pointwise() && op.operands().iter().all(|&operand| !self.varies(operand, axis)),
            };
        }
    }

    fn use_all(&mut self, values: impl IntoIterator<Item = Value>, origin: Option<Origin>) {
        for value in values {
            self.add_use(value);
            let entry = &mut self.entries[value];
            entry.leaves_its_line |= entry.origin != origin;
            if let Some(entering) = self.entering.get_mut(entry.depth) {
                entering.push(value);
            }
        }
    }

    fn add_use(&mut self, value: Value) {
        let uses = &mut self.entries[value].uses;
        if uses.last() != Some(&self.now) {
            uses.push(self.now);
        }
    }
}
