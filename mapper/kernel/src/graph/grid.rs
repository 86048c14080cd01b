//! Grids and regions: the iteration spaces of kernels.

use ir::Axis;
use lir::{Unit, Val};
use plan::{Point, Reach, Span};

use super::BorderRule;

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
    /// How many cells along a row belong to one pixel. The widths count cells.
    pub channels: i32,
}

impl Grid {
    pub fn pixels(extent: Point) -> Self {
        Self { unit: Unit::Vector, extent, lanes: Point::ONE, pool: 1, image: extent, channels: 1 }
    }

    pub fn table(length: usize) -> Self {
        Self { unit: Unit::Scalar, ..Self::pixels(Point::new(length as i32, 1)) }
    }

    /// The same pixels in long rows, with a cell for each channel.
    #[must_use]
    pub fn with_channels(self, channels: i32) -> Self {
        let [extent, image] = [self.extent, self.image].map(|size| Point::new(size.x * channels, size.y));
        Self { extent, image, channels, ..self }
    }

    /// Offsets in pixels, as offsets in cells.
    pub fn in_cells(self, reach: Reach) -> Reach {
        Reach::new(Span { low: reach.x.low * self.channels, high: reach.x.high * self.channels }, reach.y)
    }

    /// The cell that stands for `position` in a line of `length` cells, or the constant.
    pub fn source(self, border: BorderRule, axis: Axis, position: i32, length: i32) -> Result<i32, Val> {
        let each = if axis == Axis::X { self.channels } else { 1 };
        Ok(border.source(position.div_euclid(each), length / each)? * each + position.rem_euclid(each))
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
