//! Unrolls the loops whose indices select channels, or weights for them.

use ir::build::{Rebuild, Rewrite};
use ir::{Block, InstKind, Loop, LoopKind, Module, Op, Passes, Value};
use rustc_hash::FxHashSet;

/// A loop that chooses among so few channels loses little by staying a loop.
pub const FEW_CHANNELS: usize = 8;
/// Bounds a trial, in values that are written. A table has at most 65,536 weights, and each takes several.
const MOST_VALUES: usize = 1_500_000;
const MOST_TRIPS: u64 = 4096;

/// Gives no module if there is no such loop, or if they are too long.
pub fn loops_over_channels(module: &Module, passes: &Passes) -> Option<Module> {
    let mut unroller = Unroller { wanted: FxHashSet::default(), is_inside: false, work: 0 };
    let mut selectors = FxHashSet::default();
    module.body.walk_ops(|_, op| selectors.extend(op.operands()));
    module.body.walk(&mut |inst| {
        if let InstKind::Loop(Loop { kind: LoopKind::Counted { index, .. }, body, .. }) = &inst.kind
            && selectors.contains(index)
            && is_plain(body)
            && body.any(&|inst| mixes_channels(module, inst))
        {
            unroller.wanted.insert(*index);
        }
    });
    let mut trial = (!unroller.wanted.is_empty()).then(|| module.clone())?;
    ir::rewrite(&mut trial, passes, &mut unroller);
    (1..=MOST_VALUES).contains(&unroller.work).then_some(trial)
}

/// Whether a block has only counted loops, and operations on pixels and their neighbours.
fn is_plain(block: &Block) -> bool {
    !block.any(&|inst| match inst {
        InstKind::Eval { op, .. } => {
            !(op.is_pointwise()
                || op.operands().is_empty()
                || matches!(op, Op::Shift { .. } | Op::Template { .. } | Op::Reshape(_)))
        }
        InstKind::Loop(inner) => !matches!(inner.kind, LoopKind::Counted { .. }),
        InstKind::Break { .. } => true,
        InstKind::If { .. } | InstKind::Where { .. } => false,
    })
}

fn mixes_channels(module: &Module, inst: &InstKind) -> bool {
    let ty = |value: Value| &module.values[value].ty;
    match *inst {
        InstKind::Eval { op: Op::Index { array, .. } | Op::Insert { array, .. }, .. } => ty(array).is_image(),
        InstKind::Eval { dest, op: Op::Matmul { .. } } => ty(dest).is_image(),
        InstKind::Eval { dest, op: Op::Shift { .. } } => !ty(dest).shape.is_empty(),
        _ => false,
    }
}

struct Unroller {
    /// The indices of the loops that are unrolled, with all that they hold.
    wanted: FxHashSet<Value>,
    is_inside: bool,
    work: usize,
}

impl Rewrite for Unroller {
    fn looped(&mut self, rebuild: &mut Rebuild, looped: &Loop) -> Option<Vec<Value>> {
        let LoopKind::Counted { index, start, end } = looped.kind else { return None };
        let [start, end] = [start, end].map(|bound| rebuild.new.graph.integer(rebuild.get(bound)));
        let (start, end, was_inside) = (start?, end?, self.is_inside);
        let trips = end.max(start).abs_diff(start);
        if !(was_inside || self.wanted.contains(&index)) || trips > MOST_TRIPS || self.work > MOST_VALUES {
            return None;
        }
        self.is_inside = true;
        let mut state = rebuild.initial_state(looped);
        for index in start..end {
            self.work += looped.body.insts.len();
            if self.work <= MOST_VALUES {
                let index = rebuild.new.int(index);
                state = rebuild.iteration(self, looped, &state, Some(index));
            }
        }
        self.is_inside = was_inside;
        Some(state)
    }
}
