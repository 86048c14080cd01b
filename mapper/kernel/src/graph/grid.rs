//! Grids and regions: the iteration spaces of kernels.

use lir::Unit;
use plan::{Point, Reach};

/// The cells that one unit iterates over: a block of pixels, the words of a bit plane, or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub unit: Unit,
    pub extent: Point,
    /// How many pixels a cell holds. Lane `(i, j)` of cell `(x, y)` is the pixel
    /// `(x + i * extent.x, y + j * extent.y)`, so that neighbouring pixels lie in neighbouring cells.
    pub lanes: Point,
    /// How many units hold their cells in common. Unless that is one, only the target knows where a pixel lies.
    pub pool: i32,
    /// The size of the image of which the cells are a part.
    pub image: Point,
}

impl Grid {
    pub fn pixels(extent: Point) -> Self {
        Self { unit: Unit::Vector, extent, lanes: Point::ONE, pool: 1, image: extent }
    }

    pub fn table(length: usize) -> Self {
        Self { unit: Unit::Scalar, ..Self::pixels(Point::new(length as i32, 1)) }
    }

    pub fn is_packed(self) -> bool {
        self.lanes != Point::ONE
    }

    /// A cell of a bit plane with every lane set.
    pub fn all_lanes(self) -> i64 {
        (1 << self.lanes.area()) - 1
    }

    /// Whether there are so few cells that images stay in registers.
    pub fn fits_registers(self) -> bool {
        self.unit == Unit::Vector && self.extent.area() <= 4
    }
}

/// A rectangle of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Point,
    pub extent: Point,
}

impl Region {
    pub fn of(extent: Point) -> Self {
        Self { start: Point::ZERO, extent }
    }

    /// The cells that are read when each cell of the region reads at every offset of `reach`.
    pub fn widened(self, reach: Reach) -> Self {
        Self { start: self.start + reach.low(), extent: self.extent + reach.growth() }
    }
}
