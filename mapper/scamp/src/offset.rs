//! Displacements on the array.

use std::ops::{Add, Neg, Sub};

/// East and south are positive. The order is reading order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset {
    pub y: i16,
    pub x: i16,
}

impl Offset {
    pub const ZERO: Offset = Offset { y: 0, x: 0 };
    /// The most hops that one macro makes.
    pub const REACH: i16 = 2;

    pub fn hops(self) -> i16 {
        self.x.abs() + self.y.abs()
    }

    pub fn is_in_reach(self) -> bool {
        self.hops() <= Offset::REACH
    }

    /// As much of this displacement as one macro makes.
    pub fn first_leg(self) -> Offset {
        let x = self.x.clamp(-Offset::REACH, Offset::REACH);
        let left = Offset::REACH - x.abs();
        Offset { x, y: self.y.clamp(-left, left) }
    }
}

impl Add for Offset {
    type Output = Offset;

    fn add(self, other: Offset) -> Offset {
        Offset { y: self.y + other.y, x: self.x + other.x }
    }
}

impl Neg for Offset {
    type Output = Offset;

    fn neg(self) -> Offset {
        Offset { y: -self.y, x: -self.x }
    }
}

impl Sub for Offset {
    type Output = Offset;

    fn sub(self, other: Offset) -> Offset {
        self + -other
    }
}
