//! How the bits of a word are read, and how two words are compared.

use ir::{Range, Storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub const BOTH: [Self; 2] = [Self::Signed, Self::Unsigned];

    pub fn range(self) -> Range {
        Range::of(if self == Self::Signed { Storage::I32 } else { Storage::U32 })
    }

    /// A signedness with which one word can hold the range, if there is one.
    pub fn holding(range: Range) -> Option<Self> {
        Self::BOTH.into_iter().find(|sign| sign.range().contains(range))
    }

    /// The right shift that keeps values of this range.
    pub fn extending(range: Range) -> Self {
        if range.min < 0 { Self::Signed } else { Self::Unsigned }
    }

    pub(crate) fn read(self, word: i32) -> i64 {
        if self == Self::Signed { word.into() } else { word.cast_unsigned().into() }
    }
}

/// How a comparison reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compared {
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
