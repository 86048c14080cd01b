//! The typed program: what the checker produces, and the interpreter and the mapper consume.
//!
//! It is three-address code inside structured statements. Functions are already inlined and
//! constants evaluated. These rules hold throughout:
//!
//! - A value is defined once, before its uses, and is visible to the end of its block. A
//!   [`Call`](StatementKind::Call) is no scope: what its body defines stays visible after it.
//! - Kinds never change implicitly. The operands of an operation have the kinds that it lists.
//! - Element-wise operations ([`Op::Unary`], [`Op::Binary`], [`Op::Select`]) broadcast a scalar to
//!   an image and one element to an array. Any other operand has exactly the type described.
//! - The images that an operation reads have one [`SizeId`], and so has its result. The exceptions are the image of an
//!   [`Op::At`] and the result of an [`Op::Scatter`]. A mask has the size of the images that are stored under it.
//! - Blocks nest a few hundred deep at most: long `else if` chains arrive flattened.

mod op;
mod sizes;

pub use op::*;
pub use sizes::{Axis, SizeCheck, SizeId, SizeRules, SizeSource, Sizes};
pub(crate) use sizes::{Origin, Requirement};

use crate::{Data, Sources, Span, StorageType, Type};

/// A checked M program.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Gives the file, line number and text of a span.
    pub sources: Sources,
    pub inputs: Vec<Input>,
    pub params: Vec<Param>,
    pub outputs: Vec<Output>,
    pub states: Vec<State>,
    pub values: Vec<Value>,
    pub variables: Vec<Variable>,
    pub names: Vec<Named>,
    pub size_rules: SizeRules,
    pub body: Block,
    /// Whether its language lets results differ a little from machine to machine.
    pub is_approximate: bool,
}

impl Program {
    pub fn size_source(&self, id: SizeId) -> SizeSource {
        self.size_rules.origins[id.index()].source
    }

    pub fn value(&self, id: ValueId) -> &Value {
        &self.values[id.index()]
    }

    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.index()]
    }
}

/// An image or a scalar array that is read from a file.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub ty: StorageType,
    /// Of an image. The first has [`SizeId::MAIN`].
    pub size: Option<SizeId>,
    pub span: Span,
}

/// A scalar that is set at run time.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub ty: StorageType,
    /// Has the kind and shape of `ty`, and is within its range.
    pub default: Data,
    pub span: Span,
}

/// A result: what `variable` holds when the program ends. The top level of the body declares that
/// variable, with zeros.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: String,
    pub ty: StorageType,
    pub variable: VariableId,
    pub span: Span,
}

/// A variable whose value at the end of one frame is [`Op::Kept`] in the next. The top level of the body declares it
/// with that, and then stores its first value under an `If` on [`Op::FirstFrame`].
#[derive(Clone, Debug)]
pub struct State {
    pub name: String,
    pub ty: StorageType,
    pub variable: VariableId,
    pub span: Span,
}

/// An index into [`Program::values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub u32);

impl ValueId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Program::variables`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub u32);

impl VariableId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An immutable value.
#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Type,
    /// Of an image.
    pub size: Option<SizeId>,
    /// The first name that the program gave it.
    pub name: Option<String>,
}

/// A `var`, a `state` or an `output`. Whatever is stored has already been converted to its storage type.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: StorageType,
    /// Of an image.
    pub size: Option<SizeId>,
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Always in one of the user's files: the library's code carries the span of the user's call.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    /// Computes `result`. Masks have no effect on it.
    Define { result: ValueId, op: Op },
    /// Starts a variable's life with `value`, which has its type. Never masked. The variable lives
    /// to the end of the block.
    Declare { variable: VariableId, value: ValueId },
    /// `variable[indices[0]][indices[1]]… = value`; with no indices, the whole variable.
    ///
    /// The indices are scalar integers, and the store does nothing if one is out of range. `value`
    /// has exactly the type of the part. A store to an image changes only the pixels of the current
    /// mask. A store to a scalar ignores the mask (it was declared under the same mask).
    Store { variable: VariableId, indices: Vec<ValueId>, value: ValueId },
    /// `condition` is a scalar bool.
    If { condition: ValueId, then: Block, otherwise: Block },
    /// `condition` is a bool image. Runs `then` under `mask && condition`, and after it `otherwise`
    /// under `mask && !condition`.
    Where { condition: ValueId, then: Block, otherwise: Block },
    /// Each round runs `head`, which stores to no outer variable, and then tests `condition`.
    ///
    /// A scalar condition ends the loop when false. With an image condition, `active` starts as the
    /// current mask and each round does `active &= condition`; the loop ends when no pixel is
    /// active, and `body` runs under `active`. `body` uses no value that `head` defines.
    While { head: Block, condition: ValueId, body: Block },
    /// Defines the scalar integer `index` as `start`, `start + 1`, … up to `end`.
    For { index: ValueId, start: ValueId, end: ValueId, inclusive: bool, body: Block },
    /// Leaves the innermost loop, which is scalar. Only `If`s lie between the two.
    Break,
    /// An inlined function. `body` runs unmasked and touches no variable declared outside it. It
    /// uses its arguments' values directly, and later statements use its result directly.
    Call { name: String, is_kernel: bool, body: Block, intrinsic: Option<Box<Intrinsic>> },
    /// A `scan`. Masks have no effect on it.
    Recurrence(Box<Recurrence>),
}

impl StatementKind {
    pub(crate) fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::Define { .. } | Self::Declare { .. } | Self::Store { .. } | Self::Break => vec![],
            Self::If { then: first, otherwise: second, .. }
            | Self::Where { then: first, otherwise: second, .. }
            | Self::While { head: first, body: second, .. } => vec![first, second],
            Self::For { body, .. } | Self::Call { body, .. } => vec![body],
            Self::Recurrence(recurrence) => vec![&recurrence.body],
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::Define { .. } | Self::Declare { .. } | Self::Store { .. } | Self::Break => vec![],
            Self::If { then: first, otherwise: second, .. }
            | Self::Where { then: first, otherwise: second, .. }
            | Self::While { head: first, body: second, .. } => vec![first, second],
            Self::For { body, .. } | Self::Call { body, .. } => vec![body],
            Self::Recurrence(recurrence) => vec![&mut recurrence.body],
        }
    }
}

/// What a call computes, where the source language lets a machine approximate it. A machine with such an instruction
/// may define `result` from `arguments` and skip the call's body. Nothing else that the body defines is used after it.
#[derive(Clone, Debug)]
pub struct Intrinsic {
    pub function: Approximation,
    pub arguments: Vec<ValueId>,
    pub result: ValueId,
}

/// All but `Sample` work on f32, element by element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Approximation {
    Exp2,
    Log2,
    /// Undefined for a negative base.
    Pow,
    Sin,
    Cos,
    InverseSqrt,
    /// An image of bytes, scaled to 0..=1, filtered bilinearly and clamped to its edge. The second argument is an image
    /// of `[u, v]`, each of which goes from 0 to 1 across the first.
    Sample,
}

/// The first pixel of `result` on each line is that of `source`. Each later one is `next`, as `body` computes it from
/// that pixel of `source` and from `previous`, which is the result one pixel earlier.
///
/// The four values are images of one type and size. `body` is typed as if it ran on whole images, and is element-wise:
/// it uses no coordinates, and no other image from outside. It runs unmasked, and touches no outer variable.
#[derive(Clone, Debug)]
pub struct Recurrence {
    pub result: ValueId,
    pub source: ValueId,
    pub direction: Direction,
    pub previous: ValueId,
    pub body: Block,
    /// It may be `source` or `previous`.
    pub next: ValueId,
}

/// An `input`, `param`, `output`, `const`, `let` or `var` of the user's. One in a function has an entry for each call.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub span: Span,
    /// Whether it is a `let` or a `var`.
    pub is_local: bool,
    pub holder: Holder,
}

#[derive(Clone, Debug)]
pub enum Holder {
    Constant(Data),
    Value(ValueId),
    Variable(VariableId),
}
