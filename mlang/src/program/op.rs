//! The operations of the typed program.

use ndarray::Array2;

use super::{Axis, SizeId, ValueId, VariableId};
use crate::{Data, Storage};

/// What computes a value. The result's type is in [`Program::values`](super::Program::values).
#[derive(Clone, Debug)]
pub enum Op {
    /// A scalar of any shape.
    Constant(Box<Data>),
    /// An index into [`Program::inputs`].
    Input(usize),
    /// An index into [`Program::params`].
    Param(usize),
    /// What the last frame left in one of [`Program::states`](super::Program::states). Zeros in the first frame.
    Kept(usize),
    /// A scalar bool.
    FirstFrame,
    /// The width or the height of a size.
    Side(SizeId, Axis),
    /// Each pixel's column, in an image of the result's size.
    X,
    /// Each pixel's row, likewise.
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
    /// A scalar array of the first elements of an array or an image, in reading order.
    Reshape(ValueId),
    /// An array of two or more items, picked along the outermost axis. `items` are in range.
    Swizzle {
        array: ValueId,
        items: Vec<usize>,
    },
    /// Two one-dimensional arrays of one length, both integer or both f32, of any spreads. The sum
    /// starts from the first product, not from zero, and goes in index order.
    Dot(ValueId, ValueId),
    /// `[rows][n]` times `[n]` or `[n][columns]`, or `[n]` times the last. Each element is computed as by `Dot`.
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
    /// The pixel of `image` at `x, y`: one integer each, scalar or image.
    At {
        image: ValueId,
        x: ValueId,
        y: ValueId,
        border: Border,
    },
    /// Each pixel combines the pixels of `value` that the integers `x` and `y` send to it, element by element, or is 0
    /// if none is. The operands are images. What is sent outside is left out.
    Scatter {
        value: ValueId,
        x: ValueId,
        y: ValueId,
        combine: Reduction,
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
    /// As `Scatter`, into a scalar array of `bins` items. `image` is an image of one integer, and `weights` any image.
    /// Without `weights` the pixels are counted.
    Histogram {
        image: ValueId,
        bins: usize,
        weights: Option<ValueId>,
        combine: Reduction,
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
            Op::Kept(_) | Op::FirstFrame | Op::Side(..) | Op::X | Op::Y => vec![],
            Op::Broadcast(operand)
            | Op::Unary(_, operand)
            | Op::Swizzle { array: operand, .. }
            | Op::Transpose(operand)
            | Op::Reshape(operand)
            | Op::Reduce(_, operand)
            | Op::Scan { operand, .. }
            | Op::Label { mask: operand, .. } => vec![operand],
            Op::Binary(_, left, right)
            | Op::Index { array: left, index: right }
            | Op::Dot(left, right)
            | Op::Matmul(left, right)
            | Op::Grow { seed: left, allowed: right, .. } => vec![left, right],
            Op::Select { condition, then, otherwise } => vec![condition, then, otherwise],
            Op::At { image, x, y, border } => [image, x, y].into_iter().chain(border.value()).collect(),
            Op::Scatter { value, x, y, .. } => vec![value, x, y],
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
    /// The bits of an f32 as a signed 32-bit integer. Only the library has it, and none of its
    /// results depends on the bits of a NaN.
    F32ToBits,
    /// The f32 whose bits are the low 32 of an integer. Only the library has it.
    BitsToF32,
    /// An f32 angle less some whole turns. One of up to 10,000 stays as it is, a larger one comes to lie between -π and
    /// π, and an infinity gives NaN. Only the prelude has it.
    ReduceAngle,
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
    /// Integer or f32. The language defines the order in which f32 products are added.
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

/// How a reduction or a scan combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Integer or f32. An f32 sum is exact, and is rounded once.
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
