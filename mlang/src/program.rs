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
//! - Blocks nest a few hundred deep at most: long `else if` chains arrive flattened.

use ndarray::Array2;

use crate::{Data, Named, Sources, Span, Storage, StorageType, Type};

/// A checked M program.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Gives the file, line number and text of a span.
    pub sources: Sources,
    pub inputs: Vec<Input>,
    pub params: Vec<Param>,
    pub outputs: Vec<Output>,
    pub values: Vec<Value>,
    pub variables: Vec<Variable>,
    pub names: Vec<Named>,
    pub body: Block,
}

impl Program {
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
    /// The first name that the program gave it.
    pub name: Option<String>,
}

/// A `var` or an `output`. Whatever is stored has already been converted to its storage type.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: StorageType,
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// Always in one of the user's files: prelude code carries the span of the user's call.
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
    Call { name: String, is_kernel: bool, body: Block },
}

/// What computes a value. The result's type is in [`Program::values`].
#[derive(Clone, Debug)]
pub enum Op {
    /// A scalar of any shape.
    Constant(Box<Data>),
    /// An index into [`Program::inputs`].
    Input(usize),
    /// An index into [`Program::params`].
    Param(usize),
    Width,
    Height,
    X,
    Y,
    /// What the whole variable holds now.
    Read(VariableId),
    /// Spreads a scalar to an image, one element to an array, or both, as the result's type says.
    Broadcast(ValueId),
    Unary(UnaryOp, ValueId),
    /// Both operands have one kind.
    Binary(BinaryOp, ValueId, ValueId),
    /// `condition` is bool; the other two have one kind.
    Select {
        condition: ValueId,
        then: ValueId,
        otherwise: ValueId,
    },
    /// Items of one kind and shape. Scalars and images may be mixed.
    Array(Vec<ValueId>),
    /// An item along the outermost axis. `index` is one integer, clamped into range. Each operand
    /// may be a scalar or an image. A swizzle of one letter is also this.
    Index {
        array: ValueId,
        index: ValueId,
    },
    /// An array of two or more items, picked along the outermost axis. `items` are in range.
    Swizzle {
        array: ValueId,
        items: Vec<usize>,
    },
    /// Two one-dimensional arrays of one length, both integer or both f32, of any spreads. The sum
    /// starts from the first product, not from zero, and goes in index order.
    Dot(ValueId, ValueId),
    /// `[rows][n]` times `[n]` or `[n][columns]`. Each element is computed as by `Dot`.
    Matmul(ValueId, ValueId),
    /// Swaps the axes of a two-dimensional array.
    Transpose(ValueId),
    /// The pixel of `image` at `X + dx, Y + dy` (sums that do not wrap), for scalar integer offsets.
    Shift {
        image: ValueId,
        dx: ValueId,
        dy: ValueId,
        border: Border,
    },
    /// A neighbourhood operation on each element of `image`.
    Template {
        op: TemplateOp,
        image: ValueId,
        template: Box<Template>,
        border: Border,
    },
    /// The pixel of `image` at the clamped `x, y`: one integer each, scalar or image.
    At {
        image: ValueId,
        x: ValueId,
        y: ValueId,
    },
    /// Of an image: over all pixels, per element. Of a one-dimensional scalar array: over its
    /// elements. `any` and `all` are `Max` and `Min` of bools.
    Reduce(Reduction, ValueId),
    /// An inclusive scan of an image, or, with no direction, along a one-dimensional scalar array.
    Scan {
        op: Reduction,
        operand: ValueId,
        direction: Option<Direction>,
    },
    /// `image` and `weights` are images of one integer.
    Histogram {
        image: ValueId,
        bins: usize,
        weights: Option<ValueId>,
    },
    /// `seed` and `allowed` are images of one bool.
    Grow {
        seed: ValueId,
        allowed: ValueId,
        connectivity: Connectivity,
    },
    /// `mask` is an image of one bool.
    Label {
        mask: ValueId,
        connectivity: Connectivity,
    },
}

impl Op {
    /// The values that this operation reads.
    pub fn operands(&self) -> Vec<ValueId> {
        match *self {
            Op::Constant(_) | Op::Input(_) | Op::Param(_) | Op::Read(_) => vec![],
            Op::Width | Op::Height | Op::X | Op::Y => vec![],
            Op::Broadcast(operand)
            | Op::Unary(_, operand)
            | Op::Swizzle { array: operand, .. }
            | Op::Transpose(operand)
            | Op::Reduce(_, operand)
            | Op::Scan { operand, .. }
            | Op::Label { mask: operand, .. } => vec![operand],
            Op::Binary(_, left, right)
            | Op::Index { array: left, index: right }
            | Op::Dot(left, right)
            | Op::Matmul(left, right)
            | Op::Grow { seed: left, allowed: right, .. } => vec![left, right],
            Op::Select { condition, then, otherwise } => vec![condition, then, otherwise],
            Op::At { image, x, y } => vec![image, x, y],
            Op::Array(ref items) => items.clone(),
            Op::Shift { image, dx, dy, border } => {
                [image, dx, dy].into_iter().chain(border.value()).collect()
            }
            Op::Template { image, border, .. } => [image].into_iter().chain(border.value()).collect(),
            Op::Histogram { image, weights, .. } => [image].into_iter().chain(weights).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Integer (wrapping) or f32.
    Negate,
    /// Integer (wrapping) or f32.
    Abs,
    /// Logical on bool, bitwise on an integer.
    Not,
    Sqrt,
    Floor,
    Ceil,
    /// f32 to f32, ties to even.
    Round,
    BoolToInt,
    /// Rounds to nearest, ties to even.
    IntToF32,
    /// An integer or an f32 to an integer within the range of an integer storage type. An f32
    /// rounds to nearest, ties to even, and NaN gives 0.
    Saturate(Storage),
    /// The bits of an f32 as a signed 32-bit integer. Only the prelude has it, and none of its
    /// results depends on the bits of a NaN.
    F32ToBits,
    /// The f32 whose bits are the low 32 of an integer. Only the prelude has it.
    BitsToF32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    // Integer or f32. Integer division rounds down, and gives 0 for a divisor of 0.
    Add,
    Subtract,
    Multiply,
    Divide,
    Min,
    Max,
    // Integer only. Shift counts are clamped to 0..=63.
    Remainder,
    ShiftLeft,
    ShiftRight,
    // Integer or bool. `&&` and `||` are these too.
    And,
    Or,
    Xor,
    // Integer or f32, giving bool.
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl BinaryOp {
    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }
}

/// What lies outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Border {
    Nearest,
    Mirror,
    Reflect,
    Wrap,
    /// A scalar with the image's kind and shape. It need not be a constant.
    Value(ValueId),
}

impl Border {
    pub fn value(self) -> Option<ValueId> {
        match self {
            Border::Value(value) => Some(value),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TemplateOp {
    /// Integer or f32. The sum starts from the first tap's product and goes in reading order.
    Correlate,
    /// Any kind.
    Erode,
    /// Any kind.
    Dilate,
    /// Bool or integer.
    Median,
}

/// A constant template with at least one non-zero entry, as rows by columns. It is `F32` exactly
/// when an f32 image is correlated. Operations other than `Correlate` get entries of 0 and 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Template {
    Int(Array2<i64>),
    F32(Array2<f32>),
}

/// The non-zero entries of a template in reading order, as `(dx, dy, weight)` from its centre.
pub fn taps<T: Copy + Default + PartialEq>(weights: &Array2<T>) -> Vec<(i64, i64, T)> {
    let from_centre = |position: usize, length: usize| position as i64 - (length / 2) as i64;
    weights
        .indexed_iter()
        .filter(|(_, weight)| **weight != T::default())
        .map(|((row, column), &weight)| {
            (from_centre(column, weights.ncols()), from_centre(row, weights.nrows()), weight)
        })
        .collect()
}

/// How a reduction or a scan combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Integer, or f32 by the language's fixed-point rule.
    Sum,
    /// Any kind.
    Min,
    /// Any kind.
    Max,
}

/// The way a scan travels: `East` is toward greater `X`, `South` toward greater `Y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    East,
    West,
    South,
    North,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Connectivity {
    Four,
    Eight,
}
