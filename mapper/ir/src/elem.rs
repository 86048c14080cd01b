//! The operations on single elements.

use crate::Storage;

/// An element-by-element operation with M's rules. Operands have one kind, except for `Select`'s condition.
/// Integer saturation is spelled with `Min` and `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elem {
    Neg,
    /// Logical on bools, bitwise on integers, as are `And`, `Or` and `Xor`.
    Not,
    Abs,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    Select,
    Sqrt,
    Floor,
    Ceil,
    Round,
    /// An angle less some whole turns, if it is too large for the prelude's `sin` and `cos`. Legalising expands it.
    ReduceAngle,
    // Approximations, which only a machine with [`Costs::approximates`](crate::Costs::approximates) is given.
    Exp2,
    Log2,
    Pow,
    Sin,
    Cos,
    InverseSqrt,
    BoolToInt,
    IntToFloat,
    /// Rounds, and saturates to an integer storage type.
    FloatToInt(Storage),
    /// The bits of an f32, in `0..2³²`.
    ToBits,
    /// The f32 that has the low 32 bits of an integer.
    FromBits,
}

/// An associative and commutative way to combine elements. On bools, `Min` is and, and `Max` is or.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Sum,
    Min,
    Max,
}
