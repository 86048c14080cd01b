//! A program in the image IR: SSA values in structured blocks.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::{Literal, Op, Storage, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// Where in the source an instruction comes from.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin(u32);
entity_impl!(Origin, "origin");

/// One call of a `kernel`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Task(u32);
entity_impl!(Task, "task");

#[derive(Clone, Debug)]
pub struct Module {
    /// Width and height.
    pub size: [u32; 2],
    pub inputs: Vec<Port>,
    pub params: Vec<Port>,
    pub outputs: Vec<Output>,
    pub values: PrimaryMap<Value, ValueInfo>,
    pub origins: PrimaryMap<Origin, SourceLine>,
    /// The kernel that each task calls.
    pub tasks: PrimaryMap<Task, Arc<str>>,
    /// Yields the outputs' values in order: one each, or one for each element of a split image.
    pub body: Block,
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
    /// The body runs on every pixel. Each result is its yield where `mask` holds, and `old` elsewhere.
    Where {
        mask: Value,
        body: Block,
        old: Vec<Value>,
        results: Vec<Value>,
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
}

/// A value that passes from each iteration to the next.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    pub init: Value,
    /// The value at the start of an iteration.
    pub current: Value,
    /// The value after the loop.
    pub result: Value,
}
