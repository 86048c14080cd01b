//! Along one axis, the run of source pixels that each PE needs for its block of some reads.
//!
//! ```text
//! a[2x - 1], a[2x], a[2x + 1] in blocks of 4   →  9 pixels from 8p - 1 on, each read with a stride of 2
//! a[3x + 1] in blocks of 4                     →  4 pixels, 3 apart
//! a[x / 2], a[(x + 1) / 2] in blocks of 4      →  3 pixels from 2p on, looked up
//! ```

use ir::{Affine, Range};
use num_integer::Integer;
use plan::Span;

/// An image's length along one axis, and that of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Side {
    pub size: i32,
    pub block: i32,
}

impl Side {
    /// How many PEs hold pixels.
    pub fn used(self) -> i32 {
        (self.size + self.block - 1) / self.block
    }
}

/// `(scale * x + offset) / divisor`, for each `x` within `span` of the result.
#[derive(Clone, Copy)]
pub struct LineMap {
    pub scale: i64,
    pub offset: i64,
    pub divisor: i64,
    pub span: Span,
}

impl LineMap {
    pub fn new(map: Affine, span: Span) -> Self {
        let [scale, offset, divisor] = [map.scale, map.offset, map.divisor].map(i64::from);
        Self { scale, offset, divisor, span }
    }

    pub fn slope(self) -> [i64; 2] {
        [self.scale, self.divisor]
    }

    /// The numerators for the first `length` pixels and their halo.
    fn numerators(self, length: i32) -> Range {
        let [first, last] = [self.span.low, length - 1 + self.span.high]
            .map(|x| Range::exactly(self.scale * i64::from(x) + self.offset));
        first.union(last)
    }
}

/// In PE `p`, cell `j` is the source's position `(pitch * p + step * j + start) / divisor`, rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub pitch: i64,
    pub step: i64,
    pub start: i64,
    pub divisor: i64,
    pub cells: i64,
    /// How many PEs have one.
    pub holders: i32,
    /// The positions that are read. Any other cell is undefined.
    pub needed: Range,
}

impl Window {
    /// The shortest one that serves all the maps, which must have one slope.
    pub fn of(maps: &[LineMap], result: Side) -> Self {
        let LineMap { scale, offset, divisor, .. } = maps[0];
        let over = |length| {
            maps.iter().map(|map| map.numerators(length)).reduce(Range::union).expect("there is a map")
        };
        let (block, image, holders) = (over(result.block), over(result.size), result.used());
        let pitch = if holders == 1 { 0 } else { scale * i64::from(result.block) };
        let needed = Range::new(image.min.div_euclid(divisor), image.max.div_euclid(divisor));
        let apart = maps.iter().fold(scale, |apart, map| apart.gcd(&(map.offset - offset))).max(1);
        if apart >= divisor {
            let (step, start) = if scale < 0 { (-apart, block.max) } else { (apart, block.min) };
            return Self {
                pitch,
                step,
                start,
                divisor,
                cells: (block.max - block.min) / apart + 1,
                holders,
                needed,
            };
        }
        let most_left_over = if pitch % divisor == 0 { block.min.rem_euclid(divisor) } else { divisor - 1 };
        let cells = (most_left_over + block.max - block.min) / divisor + 1;
        Self { pitch, step: divisor, start: block.min, divisor, cells, holders, needed }
    }

    /// The blocks of a side, as they are.
    pub fn of_blocks(side: Side) -> Self {
        Self::of(&[LineMap { scale: 1, offset: 0, divisor: 1, span: Span::default() }], side)
    }

    pub fn position(self, holder: i32, cell: i64) -> i64 {
        (self.pitch * i64::from(holder) + self.step * cell + self.start).div_euclid(self.divisor)
    }

    /// The cell that a block's first pixel reads under `map`, and how much further on each next one reads, if every
    /// PE can read with those strides.
    pub fn strides(self, map: LineMap) -> Option<[i64; 2]> {
        let is_regular = (map.offset - self.start) % self.step == 0 && map.scale % self.step == 0;
        is_regular.then(|| [(map.offset - self.start) / self.step, map.scale / self.step])
    }

    /// The window as a part of the source's blocks, if each lies as far into them as the first.
    pub fn alignment(self, source: Side) -> Option<Alignment> {
        let block = self.divisor * i64::from(source.block);
        let stride = if self.cells == 1 { self.divisor } else { self.step };
        (self.pitch % block == 0 && stride % self.divisor == 0).then(|| Alignment {
            blocks: self.pitch / block,
            first: self.position(0, 0),
            stride: stride / self.divisor,
            covered: Range::exactly(self.position(0, 0))
                .union(Range::exactly(self.position(0, self.cells - 1))),
        })
    }

    /// How far past its own block of the source each PE's window reaches, if it keeps in step with them.
    pub fn overhang(self, source: Side) -> Option<Range> {
        let Alignment { covered, .. } =
            self.alignment(source).filter(|it| it.blocks == 1 || self.holders == 1)?;
        let past = (covered.max - i64::from(source.block)).max(self.needed.max - i64::from(source.size)) + 1;
        Some(Range::new(covered.min.min(0), past.max(0)))
    }

    pub fn is_inside(self, source: Side) -> bool {
        Range::new(0, i64::from(source.size) - 1).contains(self.needed)
    }
}

/// In PE `p`, cell `j` is the source's position `blocks * p * block + first + stride * j`.
#[derive(Clone, Copy)]
pub struct Alignment {
    pub blocks: i64,
    pub first: i64,
    pub stride: i64,
    /// The positions of PE 0.
    pub covered: Range,
}
