//! What the planner and the kernels know of a module's values.

use backend::nest::{Point, Reach, storage_for};
use cranelift_entity::SecondaryMap;
use ir::{
    Block, Border, Combine, Elem, InstKind, Literal, Loop, LoopKind, Module, Op, Origin, Passes, Range,
    Ranges, Storage, Value,
};
use rustc_hash::FxHashSet;

use crate::kernel::Definition;

/// A shift by more than half the widest template copies the image instead.
const NEAR: Range = Range::new(-64, 64);

pub struct Facts<'m> {
    pub module: &'m Module,
    pub ranges: Ranges,
    definitions: SecondaryMap<Value, Option<Definition<'m>>>,
    origins: SecondaryMap<Value, Option<Origin>>,
    /// The results of the operations that read each value.
    pub users: SecondaryMap<Value, Vec<Value>>,
    pub uses: SecondaryMap<Value, u32>,
}

/// The source, the border and the offsets of an operation that reads nearby pixels at constant offsets.
pub fn neighbours(op: &Op, ranges: &Ranges) -> Option<(Value, Border, Reach)> {
    match *op {
        Op::Template { source, ref taps, border, .. } => {
            Some((source, border, Reach::around(taps.iter().map(|tap| Point::new(tap.dx, tap.dy)))))
        }
        Op::Shift { source, dx, dy, border } => {
            let near = |offset: Value| {
                Some(ranges[offset].single().filter(|_| NEAR.contains(ranges[offset]))? as i32)
            };
            Some((source, border, Reach::at(Point::new(near(dx)?, near(dy)?))))
        }
        _ => None,
    }
}

/// What a loop reads from outside, in ascending order. Operations without operands count as outside.
pub fn loop_inputs(looped: &Loop) -> Vec<Value> {
    let (mut read, mut defined) = (Vec::new(), FxHashSet::default());
    let mut visit = |inst: &InstKind| {
        read.extend(inst.operands());
        match inst {
            InstKind::Eval { dest, op } => defined.extend((!op.operands().is_empty()).then_some(*dest)),
            InstKind::If { results, .. } => defined.extend(results),
            InstKind::Loop(Loop { kind, carried, .. }) => {
                defined.extend(carried.iter().flat_map(|carried| [carried.current, carried.result]));
                defined.extend(if let LoopKind::Counted { index, .. } = *kind { Some(index) } else { None });
            }
            InstKind::Break { .. } | InstKind::Where { .. } => {}
        }
    };
    let body = Block { insts: Vec::new(), yields: looped.body.yields.clone() };
    visit(&InstKind::Loop(Loop { kind: looped.kind, carried: looped.carried.clone(), body }));
    looped.body.walk(&mut |inst| visit(&inst.kind));
    read.retain(|value| !defined.contains(value));
    read.sort_unstable();
    read.dedup();
    read
}

impl<'m> Facts<'m> {
    pub fn of(module: &'m Module, passes: &Passes) -> Self {
        let (definitions, origins, users) = Default::default();
        let mut facts = Self {
            module,
            ranges: Ranges::of(module, passes),
            definitions,
            origins,
            users,
            uses: module.use_counts(),
        };
        module.body.walk(&mut |inst| match &inst.kind {
            InstKind::Eval { dest, op } => {
                (facts.definitions[*dest], facts.origins[*dest]) =
                    (Some(Definition::Op(op)), Some(inst.origin));
                op.operands().into_iter().for_each(|operand| facts.users[operand].push(*dest));
            }
            InstKind::Loop(looped) => {
                for carried in &looped.carried {
                    facts.definitions[carried.result] = Some(Definition::Loop(looped));
                    (facts.origins[carried.result], facts.origins[carried.current]) =
                        (Some(inst.origin), Some(inst.origin));
                }
            }
            InstKind::If { results, .. } => {
                results.iter().for_each(|&result| facts.origins[result] = Some(inst.origin))
            }
            InstKind::Break { .. } | InstKind::Where { .. } => {}
        });
        facts
    }

    pub fn definition(&self, value: Value) -> Definition<'m> {
        self.definitions[value].expect("every other image is in memory")
    }

    pub fn op(&self, value: Value) -> Option<&'m Op> {
        match self.definitions[value]? {
            Definition::Op(op) => Some(op),
            Definition::Loop(_) => None,
        }
    }

    pub fn origin(&self, value: Value) -> Origin {
        self.origins[value].expect("an image has a source line")
    }

    /// The value of a single constant.
    pub fn literal(&self, value: Value) -> Option<Literal> {
        match self.op(value)? {
            Op::Const(literals) if !self.is_table(value) => Some(literals[0]),
            _ => None,
        }
    }

    pub fn is_image(&self, value: Value) -> bool {
        self.module.values[value].ty.is_image()
    }

    pub fn is_table(&self, value: Value) -> bool {
        !self.module.values[value].ty.shape.is_empty()
    }

    /// The narrowest storage for a value, and for the constant of a border around it.
    pub fn storage(&self, value: Value, border: Border) -> Storage {
        let range = self.ranges[value].union(self.ranges[border.constant().unwrap_or(value)]);
        storage_for(self.module.values[value].ty.kind, range)
    }

    /// Whether a kernel can compute an operation's image wherever it is needed.
    pub fn is_fusable(&self, dest: Value, op: &Op) -> bool {
        let is_local =
            matches!(op, Op::Elem(..) | Op::Splat(_) | Op::Index { .. } | Op::At { .. } | Op::Coordinate(_));
        self.is_image(dest) && (is_local || neighbours(op, &self.ranges).is_some())
    }

    /// The images that a kernel reads to compute one, at its own pixel or near it.
    pub fn sources(&self, value: Value) -> Vec<Value> {
        let mut sources = match self.definition(value) {
            Definition::Op(&Op::At { x, y, .. }) => vec![x, y],
            Definition::Op(op) => op.operands().into_vec(),
            Definition::Loop(looped) => loop_inputs(looped),
        };
        sources.retain(|&source| self.is_image(source));
        sources
    }

    /// About how many operations one pixel of an image takes, given its sources.
    pub fn work(&self, value: Value) -> u32 {
        match self.op(value) {
            Some(Op::Template { taps, .. }) => taps.len() as u32,
            Some(Op::Elem(Elem::Div | Elem::Rem | Elem::Sqrt, _) | Op::Index { .. }) => 8,
            Some(Op::At { .. }) => 32,
            Some(Op::Splat(_) | Op::Coordinate(_)) => 0,
            _ => 1,
        }
    }

    /// Whether no pixel of a loop depends on another, and nothing but images comes out of it.
    pub fn is_pointwise(&self, looped: &Loop) -> bool {
        let used =
            || looped.carried.iter().map(|carried| carried.result).filter(|&result| self.uses[result] > 0);
        used().next().is_some() && used().all(|result| self.is_image(result)) && self.stays_in_lanes(looped)
    }

    fn stays_in_lanes(&self, looped: &Loop) -> bool {
        // Only its mask, or a scalar, could tell how long the other pixels of a per-pixel loop went on.
        let is_private = |carried: &ir::Carried| match looped.kind {
            LoopKind::PerPixel { active } => {
                self.is_image(carried.current)
                    && (carried.current != active || self.uses[carried.result] == 0)
            }
            _ => !self.is_table(carried.current),
        };
        let test = looped.body.insts.iter().find_map(|inst| match (&inst.kind, looped.kind) {
            (&InstKind::Break { condition, .. }, LoopKind::PerPixel { .. }) => self.tested_by(condition),
            _ => None,
        });
        looped.carried.iter().all(is_private) && self.has_only_pointwise_work(&looped.body, test)
    }

    /// The reduction that says whether any pixel is still in a loop, if nothing but `condition` depends on it.
    fn tested_by(&self, condition: Value) -> Option<Value> {
        let used_once = |value: Value| self.op(value).filter(|_| self.uses[value] == 1);
        let Op::Elem(Elem::Not, any) = used_once(condition)? else { return None };
        matches!(used_once(any[0])?, Op::Reduce { combine: Combine::Max, .. }).then_some(any[0])
    }

    fn has_only_pointwise_work(&self, block: &Block, test: Option<Value>) -> bool {
        block.insts.iter().all(|inst| match &inst.kind {
            InstKind::Eval { dest, op } => match *op {
                Op::Elem(..) | Op::Splat(_) => !self.is_table(*dest),
                Op::Index { array, .. } => self.is_table(array) && !self.is_table(*dest),
                _ => op.operands().is_empty() || test == Some(*dest),
            },
            InstKind::If { results, .. } => {
                !results.iter().any(|&result| self.is_table(result))
                    && inst.kind.blocks().all(|arm| self.has_only_pointwise_work(arm, None))
            }
            InstKind::Loop(inner) => self.stays_in_lanes(inner),
            InstKind::Break { .. } => true,
            InstKind::Where { .. } => false,
        })
    }
}
