//! Chooses the bool images that are bit planes, on which one operation does the logic of a word of pixels.
//!
//! Converting costs about as much as two operations on every pixel. So the choice starts at regions, morphology and
//! shifts that come in pairs or in a loop, and spreads forward to the logic on those.
//!
//! ```text
//! grow(seed, mask) && !edge  →  pack seed, mask and edge; grow and `&&` on words; unpack
//! ```

use ir::taps::NEAR;
use ir::{Block, Filter, InstKind, Kind, Module, Op, Range, Value};
use rustc_hash::FxHashSet;

use crate::facts::Facts;
use crate::target::Target;

/// With fewer pixels in a word, two shifts do not pay for the conversions.
const LEAST_LANES: u32 = 16;

pub(super) fn choose(facts: &Facts, target: &dyn Target) -> FxHashSet<Value> {
    let module = facts.module;
    let mut choice = Choice { module, facts, target, chosen: FxHashSet::default(), changed: true };
    // Each round carries the choice once more round the loops. Any choice is correct, so a few are enough.
    for _ in 0..4 {
        if std::mem::take(&mut choice.changed) {
            choice.block(&module.body, false);
        }
    }
    choice.chosen
}

struct Choice<'m> {
    module: &'m Module,
    facts: &'m Facts<'m>,
    target: &'m dyn Target,
    chosen: FxHashSet<Value>,
    changed: bool,
}

impl Choice<'_> {
    fn block(&mut self, block: &Block, in_loop: bool) {
        for inst in &block.insts {
            match &inst.kind {
                InstKind::Eval { dest, op } if self.suits(op, in_loop) && self.can_be_bits(*dest) => {
                    self.choose(*dest)
                }
                InstKind::If { then, otherwise, results, .. } => {
                    self.block(then, in_loop);
                    self.block(otherwise, in_loop);
                    for (index, &result) in results.iter().enumerate() {
                        if [then, otherwise].iter().any(|arm| self.chosen.contains(&arm.yields[index])) {
                            self.choose(result);
                        }
                    }
                }
                InstKind::Loop(body) if !body.is_recurrence() => {
                    self.block(&body.body, true);
                    for (carried, next) in body.carried.iter().zip(&body.body.yields) {
                        if self.chosen.contains(next) {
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
        let is_near = |offset: Value| matches!(self.facts.op(offset), Some(Op::Const(value)) if NEAR.contains(Range::of_literal(value[0])));
        match op {
            Op::Grow { .. } => true,
            Op::Template { filter: Filter::Min | Filter::Max, taps, source, .. } => {
                in_loop || taps.len() > 3 || self.chosen.contains(source)
            }
            Op::Shift { source, dx, dy, .. } => {
                is_near(*dx)
                    && is_near(*dy)
                    && (in_loop || self.chosen.contains(source) || self.is_shifted_twice(*source))
            }
            Op::Elem(_, operands) => {
                operands.iter().all(|&operand| self.module.values[operand].ty.kind == Kind::Bool)
                    && operands.iter().any(|operand| self.chosen.contains(operand))
            }
            _ => false,
        }
    }

    fn is_shifted_twice(&self, image: Value) -> bool {
        let mut shifts = self.facts.users(image).flatten().filter(|site| matches!(site.op, Op::Shift { .. }));
        shifts.nth(1).is_some() && self.target.bits_in_a_word(self.facts.size(image)) >= LEAST_LANES
    }

    fn can_be_bits(&self, value: Value) -> bool {
        let ty = &self.module.values[value].ty;
        ty.kind == Kind::Bool && ty.size().is_some_and(|size| self.target.bits_in_a_word(size) > 0)
    }

    fn choose(&mut self, value: Value) {
        self.changed |= self.chosen.insert(value);
    }
}
