//! What the planner and the kernels know of a module's values.

use cranelift_entity::SecondaryMap;
use ir::taps::NEAR;
use ir::{
    Block, Border, Definitions, Elem, InstKind, Literal, Loop, Module, Op, Origin, Passes, Ranges, Storage,
    Value,
};
use kernel::nest::{Point, Reach, storage_for};
use rustc_hash::FxHashSet;

use crate::rows::Definition;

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
        Op::Template { source, ref taps, border, .. } => Some((source, border, Reach::of_taps(taps))),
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
        if !matches!(inst, InstKind::Eval { op, .. } if op.operands().is_empty()) {
            defined.extend(inst.defined());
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

impl Definitions for Facts<'_> {
    fn module(&self) -> &Module {
        self.module
    }

    fn operation(&self, value: Value) -> Option<&Op> {
        self.op(value)
    }

    fn use_count(&self, value: Value) -> usize {
        self.uses[value] as usize
    }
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
        used().next().is_some() && used().all(|result| self.is_image(result)) && looped.is_pointwise(self)
    }
}
