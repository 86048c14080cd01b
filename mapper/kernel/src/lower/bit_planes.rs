//! Bool images as bit planes: which ones are worth packing.

use ir::{Block, Combine, Elem, Filter, InstKind, Kind, Module, Op, Range, Value};
use rustc_hash::FxHashSet;

use super::Lowering;
use super::packing::{store_for_packing, word_logic};
use super::uses::Uses;
use crate::nest::{Grid, Node};

/// The bool images that are bit planes. Converting costs about as much as two operations on every pixel, so
/// packing starts at regions, morphology and shifts that a loop repeats, and spreads to the logic on those.
pub(super) fn packed_values(module: &Module, uses: &Uses) -> FxHashSet<Value> {
    let mut choice = Choice { module, uses, packed: FxHashSet::default(), changed: true };
    // Each round carries the choice once more round the loops. Any choice is correct, so a few are enough.
    for _ in 0..4 {
        if std::mem::take(&mut choice.changed) {
            choice.block(&module.body, false);
        }
    }
    choice.packed
}

struct Choice<'m> {
    module: &'m Module,
    uses: &'m Uses<'m>,
    packed: FxHashSet<Value>,
    changed: bool,
}

impl Choice<'_> {
    fn block(&mut self, block: &Block, in_loop: bool) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } if self.is_bool_image(*dest) && self.suits(op, in_loop) => {
                    self.choose(*dest)
                }
                InstKind::If { then, otherwise, results, .. } => {
                    self.block(then, in_loop);
                    self.block(otherwise, in_loop);
                    for (index, &result) in results.iter().enumerate() {
                        if [then, otherwise].iter().any(|arm| self.packed.contains(&arm.yields[index])) {
                            self.choose(result);
                        }
                    }
                }
                InstKind::Loop(body) => {
                    self.block(&body.body, true);
                    for (carried, next) in body.carried.iter().zip(&body.body.yields) {
                        if self.packed.contains(next) {
                            self.choose(carried.current);
                            self.choose(carried.result);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn suits(&self, op: &Op, in_loop: bool) -> bool {
        const NEAR: Range = Range::new(-64, 64);
        let is_near = |offset: Value| matches!(self.uses.op(offset), Some(Op::Const(value)) if NEAR.contains(Range::of_literal(value[0])));
        match op {
            Op::Grow { .. } => true,
            Op::Template { filter: Filter::Min | Filter::Max, taps, source, .. } => {
                in_loop || taps.len() > 3 || self.packed.contains(source)
            }
            Op::Shift { source, dx, dy, .. } => {
                is_near(*dx) && is_near(*dy) && (in_loop || self.packed.contains(source))
            }
            Op::Elem(_, operands) => {
                operands.iter().all(|&operand| self.module.values[operand].ty.kind == Kind::Bool)
                    && operands.iter().any(|operand| self.packed.contains(operand))
            }
            _ => false,
        }
    }

    fn is_bool_image(&self, value: Value) -> bool {
        let ty = &self.module.values[value].ty;
        ty.kind == Kind::Bool && ty.is_image()
    }

    fn choose(&mut self, value: Value) {
        self.changed |= self.packed.insert(value);
    }
}

impl Lowering<'_, '_> {
    pub(super) fn packed_logic(&mut self, elem: Elem, operands: &[Value]) -> Node {
        let words = self.words.expect("a value is packed");
        let operands = self.nodes_on(operands, words);
        word_logic(self.nests, words, elem, &operands)
    }

    /// The nodes of several values on one grid. Those that must be packed are computed together.
    pub(super) fn nodes_on(&mut self, values: &[Value], grid: Grid) -> Vec<Node> {
        let unpacked = values.iter().filter(|&&value| grid.is_packed() && !self.grid(value).is_packed());
        let images: Vec<Node> = unpacked.filter_map(|&value| self.nodes[value]).collect();
        store_for_packing(self.nests, self.mapping.pixels(), &images);
        values.iter().map(|&value| self.node_on(value, grid)).collect()
    }

    /// The bit plane whose set pixels a sum counts, if that is what it does.
    pub(super) fn counted_bits(&self, combine: Combine, source: Value) -> Option<Value> {
        match self.uses.op(source)? {
            Op::Elem(Elem::BoolToInt, bools) if combine == Combine::Sum => {
                Some(bools[0]).filter(|bools| self.packed.contains(bools))
            }
            _ => None,
        }
    }
}
