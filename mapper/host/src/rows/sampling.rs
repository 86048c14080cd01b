//! Affine maps from the pixels of a pass to those of an image that it reads.

use ir::{Axis, Border, Value};
use plan::{Affine, PerAxis, Point};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    /// What the pass's column selects, and what its row selects.
    pub along: AxisMap,
    pub down: AxisMap,
    /// Whether its column selects a row of the image, and its row a column.
    pub swaps_axes: bool,
    /// The scalars that take the place of the maps' offsets at run time.
    pub moved: PerAxis<Option<Value>>,
}

/// `(scale * p + offset) / divisor`, rounded down, as a position in a line of `length`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisMap {
    pub scale: i64,
    pub offset: i64,
    pub divisor: i64,
    pub length: usize,
}

impl Sampling {
    pub fn identity(size: [usize; 2]) -> Self {
        let [along, down] = size.map(AxisMap::identity);
        Self { along, down, swaps_axes: false, moved: PerAxis::default() }
    }

    /// For an image of `size`. The two indices must not vary along the same axis.
    pub fn new(map: PerAxis<Affine>, size: Point) -> Self {
        let swaps_axes = Axis::BOTH.into_iter().any(|axis| map[axis].scale != 0 && map[axis].axis != axis);
        let [x, y] = Axis::BOTH.map(|axis| AxisMap::new(map[axis], size[axis] as usize));
        let [along, down] = if swaps_axes { [y, x] } else { [x, y] };
        Self { along, down, swaps_axes, moved: PerAxis::default() }
    }

    /// Whether each row of the pass is a row of the image, shifted, as in a crop.
    pub fn keeps_rows(self) -> bool {
        !self.swaps_axes && (self.along.scale, self.along.divisor) == (1, 1)
    }
}

impl AxisMap {
    pub fn new(Affine { scale, offset, divisor, .. }: Affine, length: usize) -> Self {
        Self { scale: scale.into(), offset: offset.into(), divisor: divisor.into(), length }
    }

    pub fn identity(length: usize) -> Self {
        Self { scale: 1, offset: 0, divisor: 1, length }
    }

    /// Where a position leads, before any border rule.
    #[inline]
    pub fn at(self, position: i64) -> i64 {
        let scaled = self.scale * position + self.offset;
        if self.divisor == 1 { scaled } else { scaled.div_euclid(self.divisor) }
    }

    /// The pixel of the line that `position` reads, or `None` if it takes the border's constant.
    #[inline]
    pub fn source(self, border: Border, position: i32) -> Option<usize> {
        let (position, length) = (self.at(position.into()), self.length as i64);
        if (0..length).contains(&position) {
            return Some(position as usize);
        }
        let near = border.folding(length).map_or(position.clamp(-1, length), |it| position % it.period);
        border.source(near as i32, length as i32).ok().map(|source| source as usize)
    }
}
