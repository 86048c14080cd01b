//! Points, and the offsets at which an image is read.

use std::ops::{Add, Index, IndexMut, Neg, Sub};

use ir::taps::NEAR;
use ir::{Axis, Range, Size};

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

    pub fn map<U>(self, mut map: impl FnMut(T) -> U) -> PerAxis<U> {
        PerAxis::new(map(self.x), map(self.y))
    }

    #[must_use]
    pub fn with(mut self, axis: Axis, value: T) -> Self {
        self[axis] = value;
        self
    }
}

impl<T> From<[T; 2]> for PerAxis<T> {
    fn from([x, y]: [T; 2]) -> Self {
        Self::new(x, y)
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

    /// The width and the height, for a target that knows them when it maps.
    pub fn of(size: Size) -> Self {
        Self::from_fn(|axis| size[axis].length().expect("the size is known") as i32)
    }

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

    /// The same offsets, if they are short enough for a halo.
    pub fn near(offsets: Range) -> Option<Self> {
        NEAR.contains(offsets).then_some(Self { low: offsets.min as i32, high: offsets.max as i32 })
    }

    pub fn is_near(self) -> bool {
        NEAR.contains(self.range())
    }

    pub fn range(self) -> Range {
        Range::new(self.low.into(), self.high.into())
    }

    /// The greatest distance to either side.
    pub fn furthest(self) -> i32 {
        self.high.max(-self.low)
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
