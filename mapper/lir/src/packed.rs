//! Packed operations: on one SIMD register with lanes of 8, 16 or 32 bits, and on masks of its lanes.

use ir::{Range, Storage};

use super::{Relation, Sign};

/// The size of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Width {
    W8,
    W16,
    W32,
}

impl Width {
    pub const ALL: [Self; 3] = [Self::W8, Self::W16, Self::W32];

    pub fn bytes(self) -> u32 {
        1 << self as u32
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }

    /// The narrowest width with at least `bits` bits, or else the widest.
    pub fn of_bits(bits: u32) -> Self {
        Self::ALL.into_iter().find(|width| width.bits() >= bits).unwrap_or(Self::W32)
    }

    pub fn of(storage: Storage) -> Self {
        Self::of_bits(8 * storage.bytes())
    }

    /// The narrowest that holds a range, with a sign bit only if it has negative values.
    pub fn holding(range: Range) -> Self {
        Self::of_bits(range.bits())
    }

    #[must_use]
    pub fn half(self) -> Self {
        Self::of_bits(self.bits() / 2)
    }

    #[must_use]
    pub fn double(self) -> Self {
        Self::of_bits(self.bits() * 2)
    }

    pub fn storage(self, sign: Sign) -> Storage {
        use Storage::*;
        (if sign == Sign::Signed { [I8, I16, I32] } else { [U8, U16, U32] })[self as usize]
    }

    /// A word with the low bits of `value` in each lane. A constant operand is such a word, repeated to fill the
    /// register, so it has the same bits at every width.
    pub fn repeated(self, value: i32) -> i32 {
        match self {
            Self::W8 => i32::from_le_bytes([value as u8; 4]),
            Self::W16 => value << 16 | value & 0xFFFF,
            Self::W32 => value,
        }
    }
}

/// The lower or the upper half of a register's lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// How a narrow operand is read at twice its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Widening {
    pub half: Half,
    pub sign: Sign,
}

/// Where lanes of two sizes meet, an operation's width is the smaller. Those without a comment are as the
/// [`Word`](super::Word) of the same name. `k` is a plain constant, and `ab` the lanes of `a` and then of `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packed {
    Add,
    Sub,
    Mul,
    MulHigh(Sign),
    Div,
    Abs,
    /// An optional third operand computes the same value another way, which selection may prefer.
    Min(Sign),
    Max(Sign),
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
    Compare(Relation, Sign),
    /// `mask, a, b`
    Select,
    /// `Select` as a guarded move. The condition may be a scalar.
    Overwrite,
    Widen(Widening),
    /// Of two narrow operands.
    WideAdd(Widening),
    WideSub(Widening),
    WideMul(Widening),
    /// `narrow, k`
    WideScale(Widening),
    /// `wide, narrow`
    AddNarrow(Widening),
    SubNarrow(Widening),
    /// `ab` at half the width.
    Saturate {
        from: Sign,
        to: Sign,
    },
    /// As `Saturate`, with the lanes of `a` and of `b` interleaved.
    SaturateInterleaved {
        from: Sign,
        to: Sign,
    },
    /// `a[2i] * b[2i] + a[2i + 1] * b[2i + 1]`, which must fit a signed lane. Only bytes of `a` are unsigned.
    DotPairs,
    /// A constant, in a register.
    Move,
    /// A scalar, in every lane.
    Splat,
    /// Each lane's number.
    Index,
    /// `ab[2i]`
    Even,
    /// `ab[2i + 1]`
    Odd,
    /// Half of `a` and half of `b`, interleaved.
    Zip(Half),
    /// `ab[i + k]`
    Slide,
    /// `a[k]`
    Duplicate,
    /// `ab[p[i]]`, with `p` wrapping round.
    Permute,
    /// `mask, a`
    Compress,
    Expand,
    /// `a[k]`, as a scalar.
    Extract(Sign),
    /// A mask of all lanes for `k` = -1, and of none for 0.
    MaskFill,
    /// Part `k` of a mask of narrower lanes, as a mask of lanes of this width.
    MaskPart,
    /// Two masks of lanes of this width, as one of lanes half as wide.
    MaskJoin,
    /// The same bits as `MaskPart`, as a scalar.
    MaskBits,
    /// How many bits are set in a mask of lanes of this width, as the bits of another.
    MaskCount,
}

impl Packed {
    pub fn is_commutative(self) -> bool {
        use Packed::*;
        matches!(self, Add | Mul | MulHigh(_) | Min(_) | Max(_) | And | Or | Xor | WideAdd(_) | WideMul(_))
            || matches!(self, Compare(Relation::Eq | Relation::Ne, _))
    }

    pub fn gives_mask(self) -> bool {
        matches!(self, Self::Compare(..) | Self::MaskFill | Self::MaskPart | Self::MaskJoin | Self::MaskCount)
    }

    pub fn is_choice(self) -> bool {
        matches!(self, Self::Select | Self::Overwrite)
    }
}
