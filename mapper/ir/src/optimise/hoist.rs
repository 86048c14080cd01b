//! Loop-invariant code motion. Every operation is total, so that running one for a loop with no iterations
//! does no harm.
//!
//! ```text
//! for … { s += a * b }  →  t = a * b; for … { s += t }
//! ```

use cranelift_entity::SecondaryMap;

use crate::build::simplify;
use crate::{Block, Inst, InstKind, LoopKind, Module, Op, Passes, Value};

#[derive(Default)]
struct Hoister {
    /// How many loops lie around each value's definition.
    depths: SecondaryMap<Value, u32>,
    moved: bool,
}

pub(crate) fn hoist(module: &mut Module, passes: &Passes) -> bool {
    let mut hoister = Hoister::default();
    hoister.block(&mut module.body, 0, None);
    hoister.moved && simplify(module, passes)
}

impl Hoister {
    /// `hoisted` takes what leaves the innermost loop. Nothing leaves a branch, which may guard against its cost.
    fn block(&mut self, block: &mut Block, depth: u32, mut hoisted: Option<&mut Vec<Inst>>) {
        for mut inst in std::mem::take(&mut block.insts) {
            let mut from_inside = Vec::new();
            match &mut inst.kind {
                InstKind::Where { body, .. } => self.block(body, depth, hoisted.as_deref_mut()),
                InstKind::If { then, otherwise, results, .. } => {
                    self.block(then, depth, None);
                    self.block(otherwise, depth, None);
                    results.iter().for_each(|&result| self.depths[result] = depth);
                }
                InstKind::Loop(looped) => {
                    for carried in &looped.carried {
                        (self.depths[carried.current], self.depths[carried.result]) = (depth + 1, depth);
                    }
                    if let LoopKind::Counted { index, .. } = looped.kind {
                        self.depths[index] = depth + 1;
                    }
                    self.block(&mut looped.body, depth + 1, Some(&mut from_inside));
                }
                InstKind::Eval { .. } | InstKind::Break { .. } => {}
            }
            for inst in from_inside.into_iter().chain([inst]) {
                let leaves = self.place(&inst.kind, depth, hoisted.is_some());
                hoisted.as_deref_mut().filter(|_| leaves).unwrap_or(&mut block.insts).push(inst);
            }
        }
    }

    /// Whether the instruction leaves the loop at `depth`.
    fn place(&mut self, inst: &InstKind, depth: u32, may_leave: bool) -> bool {
        let InstKind::Eval { dest, op } = inst else { return false };
        // A slice's start may be inside its table only because the loop has got this far.
        let is_total = !matches!(op, Op::Slice { .. });
        let leaves =
            may_leave && is_total && op.operands().iter().all(|&operand| self.depths[operand] < depth);
        self.depths[*dest] = depth - u32::from(leaves);
        self.moved |= leaves;
        leaves
    }
}
