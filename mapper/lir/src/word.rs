//! The operations that remain after legalisation.

use ir::Elem;

use super::{Compared, Packed, Relation, Sign, Width};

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
    /// Unsigned, and 0 for a zero divisor.
    Div,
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
    Compare(Relation, Compared),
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
    /// The same, of an f32 that is known to fit a signed word.
    FromBoundedFloat,
    /// Only after packing.
    Packed(Packed, Width),
}

impl Word {
    pub fn is_commutative(self) -> bool {
        use Word::*;
        match self {
            Add | Mul | MulHigh(_) | SaturatingAdd(_) | Carry | AbsDiff(_) | Min(_) | Max(_) => true,
            And | Or | Xor | FlagAnd | FlagOr | FlagXor | Compare(Relation::Eq | Relation::Ne, _) => true,
            Float(elem) => elem.is_commutative(),
            Packed(packed, _) => packed.is_commutative(),
            _ => false,
        }
    }

    /// The result on constants, for the operations that the software routines give constants to.
    pub fn fold(self, a: i32, b: i32) -> Option<i32> {
        use Word::*;
        let unsigned = |word| Sign::Unsigned.read(word);
        let result = match self {
            Add => a.wrapping_add(b).into(),
            Sub => a.wrapping_sub(b).into(),
            Mul => a.wrapping_mul(b).into(),
            MulHigh(sign) => sign.read(a).wrapping_mul(sign.read(b)) >> 32,
            Div => unsigned(a).checked_div(unsigned(b)).unwrap_or(0),
            Carry => (unsigned(a) + unsigned(b)) >> 32,
            Borrow => (unsigned(a) < unsigned(b)).into(),
            Abs => i64::from(a).abs(),
            Min(sign) => sign.read(a).min(sign.read(b)),
            Max(sign) => sign.read(a).max(sign.read(b)),
            And | FlagAnd => (a & b).into(),
            Or | FlagOr => (a | b).into(),
            Xor | FlagXor => (a ^ b).into(),
            Shl => i64::from(a) << unsigned(b).min(32),
            Shr(sign) => sign.read(a) >> unsigned(b).min(32),
            LeadingZeros => a.leading_zeros().into(),
            Compare(Relation::Eq, Compared::Int(_)) => (a == b).into(),
            Compare(Relation::Ne, Compared::Int(_)) => (a != b).into(),
            Compare(Relation::Lt, Compared::Int(sign)) => (sign.read(a) < sign.read(b)).into(),
            Compare(Relation::Le, Compared::Int(sign)) => (sign.read(a) <= sign.read(b)).into(),
            FlagNot => (a == 0).into(),
            FromFlag => a.into(),
            _ => return None,
        };
        Some(result as i32)
    }

    pub fn gives_flag(self) -> bool {
        use Word::*;
        matches!(self, Carry | Borrow | Compare(..) | FlagNot | FlagAnd | FlagOr | FlagXor)
            || matches!(self, Packed(packed, _) if packed.gives_mask())
    }

    /// Whether it is a select: its operands are a flag and two values.
    pub fn is_choice(self) -> bool {
        self == Self::Select || matches!(self, Self::Packed(packed, _) if packed.is_choice())
    }
}
