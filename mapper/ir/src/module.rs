//! A program in the image IR: SSA values in structured blocks.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::{SmallVec, smallvec};

use crate::{Axis, Costs, Literal, Op, Range, Size, Storage, Type, Value};

/// Where in the source an instruction comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(u32);
entity_impl!(Origin, "origin");

/// One call of a `kernel`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Task(u32);
entity_impl!(Task, "task");

#[derive(Clone, Debug)]
pub struct KernelCall {
    pub name: Arc<str>,
    /// The call in whose kernel it stands.
    pub caller: Option<Task>,
}

#[derive(Clone, Debug)]
pub struct Module {
    /// `WIDTH` by `HEIGHT`. Each image has its own size in its type.
    pub size: Size,
    pub costs: Costs,
    pub inputs: Vec<Port>,
    pub params: Vec<Port>,
    pub outputs: Vec<Output>,
    pub values: PrimaryMap<Value, ValueInfo>,
    pub origins: PrimaryMap<Origin, SourceLine>,
    /// Each comes after its caller.
    pub tasks: PrimaryMap<Task, KernelCall>,
    /// Yields the outputs' values in order: one each, or one for each element of a split image.
    pub body: Block,
    /// Whether arrays have been split into single elements and flat tables.
    pub is_split: bool,
}

/// An input, a parameter or an output as declared.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub ty: Type,
    pub storage: Storage,
    /// A parameter's default elements.
    pub default: Vec<Literal>,
    pub origin: Origin,
}

pub type Output = Port;

#[derive(Clone, Debug)]
pub struct ValueInfo {
    pub ty: Type,
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: u32,
    pub text: Arc<str>,
    pub task: Option<Task>,
}

/// A choice that the compiler made for a source line, as `--explain` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub origin: Origin,
    pub text: String,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    /// The values that the block hands to the instruction that holds it.
    pub yields: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub kind: InstKind,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum InstKind {
    Eval {
        dest: Value,
        op: Op,
    },
    /// A scalar choice. The results are the yields of the block that ran.
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
        results: Vec<Value>,
    },
    /// What the source wrote under `mask`, and under the masks around it. The body runs on every pixel, since
    /// neighbours and reductions see them all, and each store in it is a `Select`. It is no scope: it yields
    /// nothing, and its values stay visible after it.
    Where {
        mask: Value,
        body: Block,
    },
    Loop(Loop),
    /// Leaves the innermost loop if the scalar `condition` holds, giving it `values` as its results.
    Break {
        condition: Value,
        values: Vec<Value>,
    },
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub kind: LoopKind,
    pub carried: Vec<Carried>,
    /// Yields the next value of each carried one.
    pub body: Block,
}

#[derive(Clone, Copy, Debug)]
pub enum LoopKind {
    /// `index` runs over `start..end`.
    Counted { index: Value, start: Value, end: Value },
    /// Ends only by a `Break`.
    Open,
    /// An open loop from a per-pixel `while`. `active` is the carried mask of the pixels still in it.
    PerPixel { active: Value },
    /// Runs along each line of pixels, and carries only images. A line's first results are the initial values there.
    /// Each later pixel's are what the body yields there, when the carried values are the results one pixel earlier.
    Recurrence { axis: Axis, backward: bool },
}

/// A value that passes from each iteration to the next.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    pub init: Value,
    /// The value at the start of an iteration.
    pub current: Value,
    /// The value after the loop.
    pub result: Value,
    /// Holds every value that `current` and `result` take: declared at first, and narrowed by analysis.
    pub range: Range,
}

impl Loop {
    pub fn is_recurrence(&self) -> bool {
        matches!(self.kind, LoopKind::Recurrence { .. })
    }

    /// The values from outside that it reads, in ascending order.
    pub fn inputs(&self) -> Vec<Value> {
        let (mut read, mut defined) = (self.body.yields.clone(), self.defined());
        read.extend(self.carried.iter().map(|carried| carried.init));
        if let LoopKind::Counted { start, end, .. } = self.kind {
            read.extend([start, end]);
        }
        self.body.walk(&mut |inst| {
            read.extend(inst.kind.operands());
            defined.extend(inst.kind.defined());
        });
        defined.sort_unstable();
        read.retain(|value| defined.binary_search(value).is_err());
        read.sort_unstable();
        read.dedup();
        read
    }

    /// Its carried values, their results and its index.
    pub fn defined(&self) -> Vec<Value> {
        let index = if let LoopKind::Counted { index, .. } = self.kind { Some(index) } else { None };
        self.carried.iter().flat_map(|carried| [carried.current, carried.result]).chain(index).collect()
    }
}

impl Block {
    /// Visits every instruction, each before those that it holds.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            visit(inst);
            inst.kind.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// Visits every operation with its result.
    pub fn walk_ops<'a>(&'a self, mut visit: impl FnMut(Value, &'a Op)) {
        self.walk(&mut |inst| {
            if let InstKind::Eval { dest, op } = &inst.kind {
                visit(*dest, op);
            }
        });
    }

    /// Replaces the values that it reads, at any depth.
    pub fn map_operands(&mut self, map: &mut impl FnMut(Value) -> Value) {
        for Inst { kind, .. } in &mut self.insts {
            let mut visit = |value: &mut Value| *value = map(*value);
            match kind {
                InstKind::Eval { op, .. } => op.map_operands(&mut *map),
                InstKind::If { condition, .. } | InstKind::Where { mask: condition, .. } => visit(condition),
                InstKind::Break { condition, values } => values.iter_mut().chain([condition]).for_each(visit),
                InstKind::Loop(looped) => {
                    looped.carried.iter_mut().for_each(|carried| visit(&mut carried.init));
                    if let LoopKind::Counted { start, end, .. } = &mut looped.kind {
                        [start, end].into_iter().for_each(visit);
                    }
                }
            }
            kind.blocks_mut().for_each(|block| block.map_operands(map));
        }
        self.yields.iter_mut().for_each(|value| *value = map(*value));
    }

    /// Whether any instruction, at any depth, passes the test.
    pub fn any(&self, test: &impl Fn(&InstKind) -> bool) -> bool {
        self.insts.iter().any(|inst| test(&inst.kind) || inst.kind.blocks().any(|block| block.any(test)))
    }

    /// Whether a `Break` in this block leaves a loop around it.
    pub fn breaks(&self) -> bool {
        self.insts.iter().any(|inst| match &inst.kind {
            InstKind::Break { .. } => true,
            InstKind::Loop(_) => false,
            other => other.blocks().any(Self::breaks),
        })
    }

    /// The values of each `Break` in this block that leaves the loop around it.
    pub fn break_values(&self) -> Vec<&[Value]> {
        let mut found = Vec::new();
        for inst in &self.insts {
            match &inst.kind {
                InstKind::Break { values, .. } => found.push(&values[..]),
                InstKind::Loop(_) => {}
                other => found.extend(other.blocks().flat_map(Self::break_values)),
            }
        }
        found
    }
}

impl InstKind {
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Where { body, .. } | Self::Loop(Loop { body, .. }) => [Some(body), None],
            Self::Eval { .. } | Self::Break { .. } => [None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Where { body, .. } | Self::Loop(Loop { body, .. }) => [Some(body), None],
            Self::Eval { .. } | Self::Break { .. } => [None, None],
        };
        blocks.into_iter().flatten()
    }

    /// The values that the instruction itself defines.
    pub fn defined(&self) -> Vec<Value> {
        match self {
            Self::Eval { dest, .. } => vec![*dest],
            Self::If { results, .. } => results.clone(),
            Self::Loop(looped) => looped.defined(),
            Self::Break { .. } | Self::Where { .. } => Vec::new(),
        }
    }

    /// The values that the instruction reads, its blocks' yields included but not their instructions' operands.
    pub fn operands(&self) -> SmallVec<[Value; 4]> {
        let mut operands = match self {
            Self::Eval { op, .. } => return op.operands(),
            Self::If { condition, .. } | Self::Where { mask: condition, .. } => smallvec![*condition],
            Self::Break { condition, values } => [*condition].iter().chain(values).copied().collect(),
            Self::Loop(Loop { kind: LoopKind::Counted { start, end, .. }, .. }) => smallvec![*start, *end],
            Self::Loop(_) => SmallVec::new(),
        };
        if let Self::Loop(looped) = self {
            operands.extend(looped.carried.iter().map(|carried| carried.init));
        }
        operands.extend(self.blocks().flat_map(|block| block.yields.iter().copied()));
        operands
    }
}

impl Module {
    /// What is kept between frames. Each state is an input and an output of one name, and they come last among both.
    /// If there are any, the last parameter says whether the frame is the first. They hold zeros in that one.
    pub fn states(&self) -> &[Port] {
        let first =
            self.inputs.iter().position(|input| self.outputs.iter().any(|output| output.name == input.name));
        &self.inputs[first.unwrap_or(self.inputs.len())..]
    }

    /// A copy of all but the body.
    pub fn declarations(&self) -> Self {
        Self {
            inputs: self.inputs.clone(),
            params: self.params.clone(),
            outputs: self.outputs.clone(),
            values: self.values.clone(),
            origins: self.origins.clone(),
            tasks: self.tasks.clone(),
            body: Block::default(),
            ..*self
        }
    }

    /// How many pixels of an image each lane works through.
    pub fn pixels_per_lane(&self, size: Size) -> f64 {
        (self.costs.pixels * (size.pixels() as f64 / self.size.pixels() as f64))
            .max(self.costs.pixels.min(1.0))
    }

    /// How often each value is read.
    pub fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts = SecondaryMap::with_capacity(self.values.len());
        self.body.walk(&mut |inst| inst.kind.operands().into_iter().for_each(|value| counts[value] += 1));
        self.body.yields.iter().for_each(|&value| counts[value] += 1);
        counts
    }
}
