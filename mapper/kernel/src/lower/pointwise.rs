//! Finds the loops in which no pixel depends on another, and makes each of them one node.

use ir::{
    Block, Carried, Definitions, Elem, Inst, InstKind, Loop, LoopKind, Op, Pass, Range, Storage, Value,
};
use rustc_hash::FxHashMap;

use super::Lowering;
use super::idle_lanes::drop_needless_selections;
use crate::lir::Type;
use crate::lir::Unit;
use crate::nest::{Node, PointwiseLoop, Table, storage_for};

/// About how many cycles a branch takes, with its condition.
const BRANCH_CYCLES: f64 = 12.0;
/// Bounds the search for the mask under which a result is read.
const MOST_FOLLOWED: u32 = 32;

impl<'m> Lowering<'m, '_> {
    /// Whether a loop can run for some pixels at a time, and should. Where images are streamed, its state then stays
    /// on the chip, but its scalar work is repeated for every few vectors.
    pub(super) fn runs_on_registers(&self, looped: &Loop) -> bool {
        let Some(streaming) = self.nests.costs.streaming else { return false };
        let is_unsuited =
            |inst: &InstKind| matches!(inst, InstKind::Loop(inner) if !self.suits_registers(inner));
        let suits =
            || self.suits_registers(looped) && looped.is_pointwise(self) && !looped.body.any(&is_unsuited);
        if !self.nests.passes.enabled(Pass::FuseLoops) || !suits() {
            return false;
        }
        let (lanes, mut vector_cycles) = (f64::from(streaming.lanes), 0.0);
        looped.body.walk_ops(|dest, _| vector_cycles += f64::from(self.is_image(dest)));
        let images =
            looped.carried.iter().map(|carried| carried.current).filter(|&value| self.is_image(value));
        let bytes: u32 = images.map(|value| storage_for(self.kind(value), self.range(value)).bytes()).sum();
        let transfers = 2.0 * f64::from(bytes) * lanes / streaming.bytes_per_cycle;
        let waits = 2.0 * streaming.latency * lanes / self.size().area() as f64;
        self.scalar_cycles(looped) <= transfers.max(vector_cycles) + waits
    }

    /// About how long an iteration's scalar work takes. Its latencies are hidden unless something carries or tests it.
    fn scalar_cycles(&self, looped: &Loop) -> f64 {
        let carries_scalars =
            |looped: &Loop| looped.carried.iter().any(|carried| !self.is_image(carried.current));
        let (mut operations, mut latencies, mut is_serial) = (0.0, 0.0, carries_scalars(looped));
        looped.body.walk(&mut |inst| match &inst.kind {
            InstKind::Eval { dest, op } if !self.is_image(*dest) && !op.operands().is_empty() => {
                operations += 1.0;
                latencies += match op {
                    Op::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) | Op::Index { .. } => BRANCH_CYCLES,
                    _ => 2.0,
                };
            }
            InstKind::Eval { .. } => {}
            InstKind::Loop(inner) => is_serial |= carries_scalars(inner),
            InstKind::Break { condition, .. } if ir::tested_by(self, *condition).is_some() => {}
            _ => (latencies, is_serial) = (latencies + BRANCH_CYCLES, true),
        });
        if is_serial { latencies } else { operations / 2.0 }
    }

    pub(super) fn repeat_on_registers(&mut self, looped: &'m Loop) {
        let [_, end] = self.uses.ends(self.now);
        let (mut types, mut tables, mut read) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
        let gate = self.gate_of(looped);
        read.extend(gate);
        let whole = Inst { kind: InstKind::Loop(looped.clone()), origin: self.nests.lir.origin() };
        let mut whole = Block { insts: vec![whole], yields: Vec::new() };
        whole.walk(&mut |inst| {
            if let InstKind::Eval { dest, op } = &inst.kind {
                if self.is_invariant(op) {
                    self.nodes[*dest] = Some(self.eval(*dest, op));
                    return;
                }
                if let Op::Index { array, .. } = *op {
                    tables.insert(*dest, self.table_for(*dest, array));
                }
            }
            types.extend(inst.kind.defined().into_iter().map(|value| (value, self.type_of(value))));
            read.extend(inst.kind.operands());
        });
        read.retain(|&value| !types.contains_key(&value) && !self.is_table(value));
        read.sort_unstable();
        read.dedup();
        let operands: Vec<Node> = read.iter().map(|&value| self.node(value)).collect();
        let is_used = |value: Value| !self.uses.points(value).is_empty();
        drop_needless_selections(&mut whole, &is_used);
        let Some(Inst { kind: InstKind::Loop(body), .. }) = whole.insts.pop() else { unreachable!() };
        let used = looped.carried.iter().map(|carried| carried.result).filter(|&result| is_used(result));
        let (images, scalars): (Vec<Value>, Vec<Value>) = used.partition(|&result| self.is_image(result));

        // A table in the scalar unit's memory may be changed in place after the loop.
        let runs_now = tables.keys().any(|&dest| !self.is_image(dest));
        let looped = PointwiseLoop { body, inputs: read, gate, types, tables };
        let scalar_results = self.nests.scalar_results(&looped, &operands, &scalars);
        let grid = self.mapping.pixels();
        let mut results = self.nests.looped(looped, grid, &operands, &images);
        self.now = end - 1;
        self.step();
        // All are held before any is stored, so that one run of the loop gives them all.
        for (&value, node) in images.iter().zip(&mut results) {
            *node = self.nests.hold(*node, self.uses.last(value));
        }
        for (&value, &node) in images.iter().zip(&results).chain(scalars.iter().zip(&scalar_results)) {
            self.define(value, node);
        }
        if runs_now {
            results.iter().for_each(|&node| _ = self.nests.store(grid, node));
            self.nests.flush();
        }
    }

    /// A mask from before a loop that all pixels go through, outside which its images stay as they are or are not read.
    fn gate_of(&self, looped: &Loop) -> Option<Value> {
        let images = looped.carried.iter().zip(&looped.body.yields).filter(|(carried, _)| {
            self.is_image(carried.result) && !self.uses.points(carried.result).is_empty()
        });
        let gate = |(carried, &next): (&Carried, &Value)| match self.uses.op(next) {
            Some(Op::Elem(Elem::Select, operands))
                if operands[2] == carried.current
                    && self.is_known_mask(operands[0])
                    && !looped.body.breaks() =>
            {
                Some(operands[0])
            }
            _ => self.only_read_under(carried.result, &mut { MOST_FOLLOWED }),
        };
        common(images.map(gate)).filter(|_| !matches!(looped.kind, LoopKind::PerPixel { .. }))
    }

    /// The mask of the selections that `value` reaches through element-wise operations, if it reaches nothing else.
    fn only_read_under(&self, value: Value, steps_left: &mut u32) -> Option<Value> {
        *steps_left = steps_left.checked_sub(1)?;
        common(self.uses.points(value).iter().map(|&point| match self.uses.between(point, point + 1) {
            [(_, _, Op::Elem(Elem::Select, operands))]
                if operands[2] != value && self.is_known_mask(operands[0]) =>
            {
                Some(operands[0])
            }
            &[(_, dest, Op::Elem(..))] => self.only_read_under(dest, steps_left),
            _ => None,
        }))
    }

    fn is_known_mask(&self, value: Value) -> bool {
        self.is_image(value) && self.nodes[value].is_some()
    }

    /// Whether it carries an image, and counts in a word if at all.
    fn suits_registers(&self, looped: &Loop) -> bool {
        self.counts_in_a_word(looped) && looped.carried.iter().any(|carried| self.is_image(carried.current))
    }

    pub(super) fn counts_in_a_word(&self, looped: &Loop) -> bool {
        let LoopKind::Counted { start, end, .. } = looped.kind else { return true };
        Range::of(Storage::I32).contains(self.range(start).union(self.range(end)))
    }

    /// Whether an operation of a pointwise loop is sure to give the same in every iteration.
    fn is_invariant(&mut self, op: &Op) -> bool {
        let Op::Index { array, .. } = *op else { return op.operands().is_empty() };
        let table = self.node(array);
        self.nests.as_uniform(table).is_some()
    }

    /// Puts a table where the unit that computes `dest` can read it.
    fn table_for(&mut self, dest: Value, array: Value) -> Table {
        let (grid, node) = (self.grid(array), self.node(array));
        let plane =
            if self.is_image(dest) { self.broadcast(array) } else { self.nests.in_memory(grid, node) };
        Table { plane, last: i64::from(grid.extent.x) - 1 }
    }

    fn type_of(&self, value: Value) -> Type {
        let unit = if self.is_image(value) { Unit::Vector } else { Unit::Scalar };
        Type { kind: self.kind(value), unit, range: self.range(value) }
    }
}

/// The value that all of them are.
fn common(mut values: impl Iterator<Item = Option<Value>>) -> Option<Value> {
    let first = values.next()??;
    values.all(|value| value == Some(first)).then_some(first)
}
