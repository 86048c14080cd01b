//! Numbers the points of a program, and finds where each value is defined and used.
//!
//! Each instruction is a point, as is the end of each block, and the end of each `If` and loop.

use cranelift_entity::SecondaryMap;
use ir::{Axis, Block, InstKind, LoopKind, Module, Op, Origin, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::nest::PerAxis;

#[derive(Clone, Copy, Default)]
pub enum Definition<'m> {
    Op(&'m Op),
    /// A result of a branch or a loop, or a carried value. It may come from this value.
    Merge(Value),
    #[default]
    Index,
}

#[derive(Clone, Default)]
struct Facts<'m> {
    definition: Definition<'m>,
    origin: Option<Origin>,
    /// How many loops hold the definition.
    depth: usize,
    /// Ascending. A use in a loop that the value enters from outside counts at the loop's end too.
    points: SmallVec<[u32; 2]>,
    leaves_its_line: bool,
    /// Whether it is sure to be the same all along an axis.
    constant_along: PerAxis<bool>,
}

#[derive(Default)]
pub struct Uses<'m> {
    facts: SecondaryMap<Value, Facts<'m>>,
    /// For the point of each `If` and loop, the points at which its first block and the whole of it end.
    ends: FxHashMap<u32, [u32; 2]>,
    /// Every operation in order, with its point.
    pub operations: Vec<(u32, Value, &'m Op)>,
    /// For each open loop, the values from just outside it that it uses.
    entering: Vec<Vec<Value>>,
    now: u32,
}

impl<'m> Uses<'m> {
    pub fn of(module: &'m Module) -> Self {
        let mut uses = Self::default();
        uses.block(&module.body, None);
        uses.find_constant_axes(module);
        uses
    }

    pub fn definition(&self, value: Value) -> Definition<'m> {
        self.facts[value].definition
    }

    pub fn op(&self, value: Value) -> Option<&'m Op> {
        match self.definition(value) {
            Definition::Op(op) => Some(op),
            _ => None,
        }
    }

    pub fn points(&self, value: Value) -> &[u32] {
        &self.facts[value].points
    }

    pub fn last(&self, value: Value) -> u32 {
        self.points(value).last().copied().unwrap_or(0)
    }

    /// Whether another source line uses the value.
    pub fn leaves_its_line(&self, value: Value) -> bool {
        self.facts[value].leaves_its_line
    }

    /// Whether a value can differ between pixels that lie along `axis`.
    pub fn varies(&self, value: Value, axis: Axis) -> bool {
        !self.facts[value].constant_along[axis]
    }

    pub fn ends(&self, construct: u32) -> [u32; 2] {
        self.ends[&construct]
    }

    /// The operations between two points.
    pub fn between(&self, start: u32, end: u32) -> &[(u32, Value, &'m Op)] {
        let [start, end] = [start, end].map(|point| self.operations.partition_point(|&(at, ..)| at < point));
        &self.operations[start..end]
    }

    fn find_constant_axes(&mut self, module: &Module) {
        for (value, _) in module.values.iter().filter(|(_, info)| !info.ty.is_image()) {
            self.facts[value].constant_along = PerAxis::new(true, true);
        }
        for &(_, dest, op) in
            self.operations.iter().filter(|&&(_, dest, _)| module.values[dest].ty.is_image())
        {
            self.facts[dest].constant_along = PerAxis::from_fn(|axis| match op {
                Op::Coordinate(own) => *own != axis,
                _ => {
                    op.is_pointwise()
                        && op.operands().iter().all(|&operand| self.facts[operand].constant_along[axis])
                }
            });
        }
    }

    fn block(&mut self, block: &'m Block, origin: Option<Origin>) {
        for inst in &block.insts {
            self.now += 1;
            let (start, origin) = (self.now, Some(inst.origin));
            match &inst.kind {
                InstKind::Eval { dest, op } => {
                    self.use_all(op.operands(), origin);
                    self.define(*dest, Definition::Op(op), origin);
                    self.operations.push((start, *dest, op));
                }
                InstKind::If { condition, then, otherwise, results } => {
                    self.use_all([*condition], origin);
                    self.block(then, origin);
                    let middle = self.now;
                    self.block(otherwise, origin);
                    self.end(start, middle);
                    for (&result, &from) in results.iter().zip(&then.yields) {
                        self.define(result, Definition::Merge(from), origin);
                    }
                }
                InstKind::Loop(body) => self.repeat(body, origin),
                InstKind::Break { condition, values } => {
                    self.use_all(values.iter().copied().chain([*condition]), origin)
                }
                InstKind::Where { .. } => unreachable!("legalisation flattens masks"),
            }
        }
        self.now += 1;
        self.use_all(block.yields.iter().copied(), origin);
    }

    fn repeat(&mut self, body: &'m ir::Loop, origin: Option<Origin>) {
        let start = self.now;
        self.use_all(body.carried.iter().map(|carried| carried.init), origin);
        if let LoopKind::Counted { start, end, .. } = body.kind {
            self.use_all([start, end], origin);
        }
        self.entering.push(Vec::new());
        if let LoopKind::Counted { index, .. } = body.kind {
            self.define(index, Definition::Index, origin);
        }
        for carried in &body.carried {
            self.define(carried.current, Definition::Merge(carried.init), origin);
        }
        self.block(&body.body, origin);
        self.end(start, self.now);
        for value in self.entering.pop().expect("the loop is open") {
            self.add_point(value);
        }
        for carried in &body.carried {
            self.define(carried.result, Definition::Merge(carried.init), origin);
        }
    }

    fn end(&mut self, start: u32, middle: u32) {
        self.now += 1;
        self.ends.insert(start, [middle, self.now]);
    }

    fn define(&mut self, value: Value, definition: Definition<'m>, origin: Option<Origin>) {
        self.facts[value] = Facts { definition, origin, depth: self.entering.len(), ..Facts::default() };
    }

    fn use_all(&mut self, values: impl IntoIterator<Item = Value>, origin: Option<Origin>) {
        for value in values {
            self.add_point(value);
            let facts = &mut self.facts[value];
            facts.leaves_its_line |= facts.origin != origin;
            if let Some(entering) = self.entering.get_mut(facts.depth) {
                entering.push(value);
            }
        }
    }

    fn add_point(&mut self, value: Value) {
        let points = &mut self.facts[value].points;
        if points.last() != Some(&self.now) {
            points.push(self.now);
        }
    }
}
