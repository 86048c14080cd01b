//! The axes and the size of an image. The size is part of its type.

use std::ops::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Axis {
    X,
    Y,
}

impl Axis {
    pub const BOTH: [Self; 2] = [Self::X, Self::Y];

    pub fn other(self) -> Self {
        match self {
            Self::X => Self::Y,
            Self::Y => Self::X,
        }
    }
}

/// A width or a height. One that is only known at run time is *open*, and has a number that tells it from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Side {
    pub(crate) least: u32,
    pub(crate) greatest: u32,
    pub(crate) number: u32,
    /// More than 1 in the width of an image with *long rows*, whose channels stay interleaved and are all treated alike.
    pub(crate) channels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Size(pub [Side; 2]);

impl Side {
    pub const fn known(length: u32) -> Self {
        Self { least: length, greatest: length, number: 0, channels: 1 }
    }

    pub fn open(number: u32, least: u32, greatest: u32) -> Self {
        if least == greatest { Self::known(least) } else { Self { least, greatest, number, channels: 1 } }
    }

    pub fn number(self) -> u32 {
        self.number
    }

    pub fn greatest(self) -> i64 {
        self.greatest.into()
    }

    /// Its length, unless it is open.
    pub fn length(self) -> Option<i64> {
        (self.least == self.greatest).then_some(self.greatest.into())
    }
}

impl Size {
    pub const fn known([width, height]: [u32; 2]) -> Self {
        Self([Side::known(width), Side::known(height)])
    }

    /// That of an image with a pixel for each entry of a table. The front end gives long comprehensions the same.
    pub fn of_table(length: usize) -> Self {
        const ROW: u32 = 256;
        Self::known([ROW.min(length as u32), (length as u32).div_ceil(ROW)])
    }

    /// The width and the height. Of an open side, the greatest.
    pub fn greatest(self) -> [u32; 2] {
        self.0.map(|side| side.greatest)
    }

    pub fn is_known(self) -> bool {
        self.0.iter().all(|side| side.length().is_some())
    }

    pub fn channels(self) -> u32 {
        self[Axis::X].channels
    }

    /// The most that it has. In long rows, each channel counts.
    pub fn pixels(self) -> u64 {
        self.0.iter().map(|side| u64::from(side.greatest) * u64::from(side.channels)).product()
    }

    pub(crate) fn fewest_pixels(self) -> u64 {
        self.0.iter().map(|side| u64::from(side.least) * u64::from(side.channels)).product()
    }

    #[must_use]
    pub fn with(mut self, axis: Axis, side: Side) -> Self {
        self.0[axis as usize] = side;
        self
    }
}

impl Index<Axis> for Size {
    type Output = Side;

    fn index(&self, axis: Axis) -> &Side {
        &self.0[axis as usize]
    }
}
