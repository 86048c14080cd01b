//! The keys under which a kernel's values are memoised.

use plan::Point;

use super::lanes::HIGH_LANE;
use crate::graph::Node;

/// A position that is outside the image in every block.
pub const BEYOND: i32 = i32::MIN / 2;

pub fn is_beyond(cell: Point) -> bool {
    cell.x == BEYOND || cell.y == BEYOND
}

/// A value that a kernel computes. Positions are those of the first strip and the first iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub node: Node,
    pub part: Partial,
    pub form: Grouping,
    pub cell: Point,
}

/// How many cells a value holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    Single,
    /// The cell, and in the high 16 bits the one two further along the row.
    Pair,
    /// The cell and the next three, as bytes.
    Quad,
}

impl Grouping {
    /// A constant in every lane of a single cell or a pair.
    pub fn spread(self, constant: i64) -> i64 {
        if self == Self::Single { constant } else { (constant.wrapping_mul(HIGH_LANE + 1) as i32).into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Partial {
    Whole,
    /// The first cells of a window's source, combined from first to last.
    Prefix(i32),
    /// The same, combined from the last to the first.
    Suffix(i32),
    /// The cell, scaled and with a constant added, for sums to start from.
    Seed {
        weight: i64,
        bias: i64,
    },
}
