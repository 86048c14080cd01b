//! The operations that remain after legalisation.

use ir::Elem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// How a comparison reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Domain {
    Int(Sign),
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
}

/// An operation on 32-bit words, or on flags. Integers wrap.
///
/// A flag is a value of kind `Bool`, and lives where the target keeps conditions. A bool in a word is an
/// integer that is 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Add,
    Sub,
    Mul,
    MulHigh(Sign),
    /// Truncates, and gives 0 for a zero divisor.
    Div(Sign),
    SaturatingAdd(Sign),
    SaturatingSub(Sign),
    /// The flag that `a + b` carries.
    Carry,
    /// The flag that `a - b` borrows.
    Borrow,
    Abs,
    AbsDiff(Sign),
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    /// The count is unsigned, and one of 32 or more shifts every bit out, as for `Shr`.
    Shl,
    Shr(Sign),
    LeadingZeros,
    /// `flag, a, b`
    Select,
    /// Gives a flag. `Eq` and `Ne` of integers are always `Signed`.
    Compare(Relation, Domain),
    FlagNot,
    FlagAnd,
    FlagOr,
    FlagXor,
    /// 0 or 1.
    FromFlag,
    /// M's arithmetic on f32.
    Float(Elem),
    ToFloat(Sign),
    /// Rounds to nearest and saturates. NaN gives 0.
    FromFloat(Sign),
}

impl Word {
    pub fn is_commutative(self) -> bool {
        use Word::*;
        match self {
            Add | Mul | MulHigh(_) | SaturatingAdd(_) | Carry | AbsDiff(_) | Min(_) | Max(_) => true,
            And | Or | Xor | FlagAnd | FlagOr | FlagXor | Compare(Relation::Eq | Relation::Ne, _) => true,
            Float(elem) => elem.is_commutative(),
            _ => false,
        }
    }

    pub fn gives_flag(self) -> bool {
        use Word::*;
        matches!(self, Carry | Borrow | Compare(..) | FlagNot | FlagAnd | FlagOr | FlagXor)
    }
}
