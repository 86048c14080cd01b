//! Recognises the loops in which no pixel depends on another, which a target may run for a few pixels at a time.

use crate::{Block, Carried, Combine, Elem, InstKind, Loop, LoopKind, Module, Op, Value};

/// What a mapper knows of a legalised module's values.
pub trait Definitions {
    fn module(&self) -> &Module;

    fn operation(&self, value: Value) -> Option<&Op>;

    fn use_count(&self, value: Value) -> usize;

    fn is_image(&self, value: Value) -> bool {
        self.module().values[value].ty.is_image()
    }

    fn is_table(&self, value: Value) -> bool {
        !self.module().values[value].ty.shape.is_empty()
    }
}

impl Loop {
    /// Whether it has only element-wise operations, look-ups, scalar branches and other such loops, on images of one size.
    pub fn is_pointwise(&self, values: &impl Definitions) -> bool {
        !self.is_recurrence() && self.has_pointwise_body(values)
    }

    /// The same, but a recurrence counts too.
    pub fn has_pointwise_body(&self, values: &impl Definitions) -> bool {
        // Only its mask, or a scalar, could tell how long the other pixels of a per-pixel loop went on.
        let is_private = |&Carried { current, result, .. }: &Carried| match self.kind {
            LoopKind::PerPixel { active } => {
                values.is_image(current) && (current != active || values.use_count(result) == 0)
            }
            _ => !values.is_table(current),
        };
        let test = self.body.insts.iter().find_map(|inst| match (&inst.kind, self.kind) {
            (&InstKind::Break { condition, .. }, LoopKind::PerPixel { .. }) => tested_by(values, condition),
            _ => None,
        });
        self.carried.iter().all(is_private)
            && self.has_one_size(values.module())
            && has_only_pointwise_work(values, &self.body, test)
    }

    fn has_one_size(&self, module: &Module) -> bool {
        let mut defined = self.defined();
        self.body.walk(&mut |inst| defined.extend(inst.kind.defined()));
        let mut sizes = defined.into_iter().filter_map(|value| module.values[value].ty.size());
        sizes.next().is_none_or(|first| sizes.all(|size| size == first))
    }
}

/// The reduction that says whether any pixel is still in a loop, if nothing but `condition` depends on it.
pub fn tested_by(values: &impl Definitions, condition: Value) -> Option<Value> {
    let used_once = |value: Value| values.operation(value).filter(|_| values.use_count(value) == 1);
    let Op::Elem(Elem::Not, any) = used_once(condition)? else { return None };
    matches!(used_once(any[0])?, Op::Reduce { combine: Combine::Max, .. }).then_some(any[0])
}

fn has_only_pointwise_work(values: &impl Definitions, block: &Block, test: Option<Value>) -> bool {
    block.insts.iter().all(|inst| match &inst.kind {
        InstKind::Eval { dest, op } => match *op {
            Op::Elem(..) | Op::Splat(_) => !values.is_table(*dest),
            // Its source is an input, which no iteration changes.
            Op::Sample { .. } => true,
            Op::Index { array, .. } => values.is_table(array) && !values.is_table(*dest),
            _ => op.operands().is_empty() || test == Some(*dest),
        },
        InstKind::If { results, .. } => {
            !results.iter().any(|&result| values.is_table(result))
                && inst.kind.blocks().all(|arm| has_only_pointwise_work(values, arm, None))
        }
        InstKind::Loop(inner) => inner.is_pointwise(values),
        InstKind::Break { .. } => true,
        InstKind::Where { .. } => false,
    })
}
