//! Points, spans and grids: the iteration spaces of loop nests.

use std::ops::{Add, Index, IndexMut, Neg, Sub};

use ir::Axis;

use crate::lir::Unit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PerAxis<T> {
    pub y: T,
    pub x: T,
}

impl<T> PerAxis<T> {
    pub const fn new(x: T, y: T) -> Self {
        Self { x, y }
    }

    pub fn from_fn(mut value: impl FnMut(Axis) -> T) -> Self {
        Self::new(value(Axis::X), value(Axis::Y))
    }

    /// `along` on `axis`, and `across` on the other.
    pub fn oriented(axis: Axis, along: T, across: T) -> Self {
        match axis {
            Axis::X => Self::new(along, across),
            Axis::Y => Self::new(across, along),
        }
    }

    #[must_use]
    pub fn with(mut self, axis: Axis, value: T) -> Self {
        self[axis] = value;
        self
    }
}

impl<T> Index<Axis> for PerAxis<T> {
    type Output = T;

    fn index(&self, axis: Axis) -> &T {
        match axis {
            Axis::X => &self.x,
            Axis::Y => &self.y,
        }
    }
}

impl<T> IndexMut<Axis> for PerAxis<T> {
    fn index_mut(&mut self, axis: Axis) -> &mut T {
        match axis {
            Axis::X => &mut self.x,
            Axis::Y => &mut self.y,
        }
    }
}

/// A position, an offset or an extent.
pub type Point = PerAxis<i32>;

impl Point {
    pub const ZERO: Self = Self::new(0, 0);
    pub const ONE: Self = Self::new(1, 1);

    pub fn along(axis: Axis, distance: i32) -> Self {
        Self::oriented(axis, distance, 0)
    }

    /// The larger of the distances along each axis.
    #[must_use]
    pub fn wider(self, other: Self) -> Self {
        Self::from_fn(|axis| self[axis].max(other[axis]))
    }

    pub fn area(self) -> i64 {
        i64::from(self.x) * i64::from(self.y)
    }

    /// The points from zero up to this extent, in reading order.
    pub fn points(self) -> impl Iterator<Item = Point> {
        (0..self.y).flat_map(move |y| (0..self.x).map(move |x| Point::new(x, y)))
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

impl Neg for Point {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.x, -self.y)
    }
}

impl Sub for Point {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// The offsets `low..=high` along one axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub low: i32,
    pub high: i32,
}

impl Span {
    pub fn at(offset: i32) -> Self {
        Self { low: offset, high: offset }
    }

    pub fn of_halo(cells: i32) -> Self {
        Self { low: -cells, high: cells }
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// How much longer a line gets when each of its points is read at all of these offsets.
    pub fn growth(self) -> i32 {
        self.high - self.low
    }
}

/// The offsets at which something is read.
pub type Reach = PerAxis<Span>;

impl Reach {
    /// The offsets that a template reads.
    pub fn of_taps(taps: &[ir::Tap]) -> Self {
        Self::around(taps.iter().map(|tap| Point::new(tap.dx, tap.dy)))
    }

    pub fn at(offset: Point) -> Self {
        Self::from_fn(|axis| Span::at(offset[axis]))
    }

    /// Equally far on both sides.
    pub fn of_halo(halo: Point) -> Self {
        Self::from_fn(|axis| Span::of_halo(halo[axis]))
    }

    /// The smallest reach that has all the offsets. There must be one.
    pub fn around(offsets: impl IntoIterator<Item = Point>) -> Self {
        offsets.into_iter().map(Self::at).reduce(Self::union).expect("there is an offset")
    }

    pub fn union(self, other: Self) -> Self {
        Self::from_fn(|axis| self[axis].union(other[axis]))
    }

    /// Each of these offsets followed by each of `other`'s.
    pub fn then(self, other: Self) -> Self {
        Self::from_fn(|axis| Span {
            low: self[axis].low + other[axis].low,
            high: self[axis].high + other[axis].high,
        })
    }

    pub fn low(self) -> Point {
        Point::from_fn(|axis| self[axis].low)
    }

    pub fn growth(self) -> Point {
        Point::from_fn(|axis| self[axis].growth())
    }
}

/// The cells that one unit works through: a block of pixels, the words that hold them packed, or a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub unit: Unit,
    pub extent: Point,
    /// How many pixels a cell holds. Lane `(i, j)` of cell `(x, y)` is the pixel
    /// `(x + i * extent.x, y + j * extent.y)`, so that neighbouring pixels lie in neighbouring cells.
    pub lanes: Point,
}

impl Grid {
    pub fn pixels(extent: Point) -> Self {
        Self { unit: Unit::Vector, extent, lanes: Point::ONE }
    }

    pub fn table(length: usize) -> Self {
        Self { unit: Unit::Scalar, extent: Point::new(length as i32, 1), lanes: Point::ONE }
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

    /// The cells that are read when each of these is read at every offset of `reach`.
    pub fn widened(self, reach: Reach) -> Self {
        Self { start: self.start + reach.low(), extent: self.extent + reach.growth() }
    }
}
