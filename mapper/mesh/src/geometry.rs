//! How an image is cut into one block for each PE.

use ir::{Axis, Literal, Range};
use kernel::graph::{Grid, KernelBuilder, Node};
use lir::{Builder, Val};
use machine::MeshMachine;
use plan::{PerAxis, Point};

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The image, in pixels.
    pub size: Point,
    /// The array, in PEs.
    pub array: Point,
    pub block: Point,
    /// How many consecutive hops take as long as a global OR.
    pub hops_per_global_or: u32,
    pub word_bits: i32,
}

impl Geometry {
    pub fn new(machine: &MeshMachine, size: Point) -> Self {
        let point = |(x, y): (u32, u32)| Point::new(x as i32, y as i32);
        Self {
            size,
            array: point((machine.columns, machine.rows)),
            block: point(machine.block_size(size.x as u32, size.y as u32)),
            hops_per_global_or: machine.latency.global_or.div_ceil(machine.latency.hop),
            word_bits: machine.register_bits as i32,
        }
    }

    /// The blocks of another image on the same array.
    pub fn sized(&self, size: Point) -> Self {
        Self { size, block: Point::from_fn(|axis| (size[axis] - 1) / self.array[axis] + 1), ..*self }
    }

    pub fn pixels(&self) -> Grid {
        Grid { image: self.size, ..Grid::pixels(self.block) }
    }

    /// The fewest words that hold a block of bools, in lanes that divide it exactly.
    pub fn words(&self) -> Option<Grid> {
        let candidates = Point::new(self.word_bits, self.word_bits).points().map(|lanes| lanes + Point::ONE);
        let fits = |lanes: &Point| {
            lanes.area() <= self.word_bits.into()
                && Axis::BOTH.iter().all(|&axis| self.block[axis] % lanes[axis] == 0)
        };
        let grid = |lanes: Point| Grid {
            extent: Point::from_fn(|axis| self.block[axis] / lanes[axis]),
            lanes,
            ..self.pixels()
        };
        // Crossing to the next lane costs more along a row than along a column.
        let crossings = |grid: &Grid| {
            grid.extent.x + grid.extent.y * if grid.lanes.x > 1 && grid.lanes.y > 1 { 2 } else { 1 }
        };
        // Whole rows in a word are quickest to pack, to unpack and to fill, which decides for small blocks.
        let splits_rows = |grid: &Grid| grid.fits_registers() && grid.extent.x > 1;
        let cost = |grid: &Grid| (grid.extent.area(), splits_rows(grid), crossings(grid));
        let best = candidates.filter(fits).map(grid).min_by_key(cost);
        best.filter(|grid| grid.is_packed())
    }

    /// How many PEs along an axis hold pixels.
    pub fn used(&self, axis: Axis) -> i32 {
        (self.size[axis] + self.block[axis] - 1) / self.block[axis]
    }

    pub fn is_ragged(&self, axis: Axis) -> bool {
        self.size[axis] != self.array[axis] * self.block[axis]
    }

    /// Each PE's column or row.
    pub fn index(&self, lir: &mut Builder, axis: Axis) -> Val {
        lir.lane_index(axis, self.array[axis] as u32)
    }

    /// Whether each PE is the one at `place`.
    pub fn is_at(&self, lir: &mut Builder, place: PerAxis<Val>) -> Val {
        let (own, wanted) = (self.own_number(lir), self.number(lir, place));
        lir.eq(own, wanted)
    }

    /// Each PE's position in reading order.
    pub fn own_number(&self, lir: &mut Builder) -> Val {
        let own = PerAxis::from_fn(|axis| self.index(lir, axis));
        self.number(lir, own)
    }

    fn number(&self, lir: &mut Builder, place: PerAxis<Val>) -> Val {
        let row_start = lir.mul(place.y, i64::from(self.array.x));
        lir.add(row_start, place.x)
    }

    /// The coordinate of each cell's pixel, or of the pixel in its first lane. It may lie outside the image.
    pub fn coordinate(&self, builder: &mut KernelBuilder, grid: Grid, axis: Axis) -> Node {
        let index = self.index(&mut builder.lir, axis);
        let corner = builder.lir.mul(index, i64::from(self.block[axis]));
        let (corner, position) = (builder.uniform(corner), builder.position(grid, axis));
        builder.add(corner, position)
    }

    /// Which cells, or lanes, lie inside the image along `axis`.
    pub fn inside_along(&self, builder: &mut KernelBuilder, grid: Grid, axis: Axis) -> Node {
        if !self.is_ragged(axis) {
            let all = if grid.is_packed() { Literal::Int(grid.all_lanes()) } else { Literal::Bool(true) };
            return builder.constant(all);
        }
        if !grid.is_packed() && self.size[axis] % self.block[axis] == 0 {
            let index = self.index(&mut builder.lir, axis);
            let inside = builder.lir.lt(index, i64::from(self.used(axis)));
            return builder.uniform(inside);
        }
        let (coordinate, size) = (self.coordinate(builder, grid, axis), i64::from(self.size[axis]));
        if !grid.is_packed() {
            return builder.lt(coordinate, size);
        }
        let (spacing, lanes) = (i64::from(grid.extent[axis]), i64::from(grid.lanes[axis]));
        let room = builder.sub(size + spacing - 1, coordinate);
        let room = builder.clamp(room, Range::new(0, lanes * spacing));
        let count = builder.div(room, spacing);
        let bits = builder.mul(count, lane_step(grid, axis));
        let beyond = builder.shl(1, bits);
        let run = builder.sub(beyond, 1);
        if axis == Axis::X { builder.mul(run, lane_mask(grid, Axis::X, 0)) } else { run }
    }

    /// Which cells, or lanes, lie inside the image.
    pub fn inside(&self, builder: &mut KernelBuilder, grid: Grid) -> Node {
        let [x, y] = Axis::BOTH.map(|axis| self.inside_along(builder, grid, axis));
        builder.and(x, y)
    }
}

/// How many bits apart the lanes of a word lie along an axis.
pub fn lane_step(grid: Grid, axis: Axis) -> i64 {
    if axis == Axis::X { 1 } else { grid.lanes.x.into() }
}

/// The bits of the lanes that have this index along an axis.
pub fn lane_mask(grid: Grid, axis: Axis, index: i32) -> i64 {
    (0..).zip(grid.lanes.points()).filter(|(_, lane)| lane[axis] == index).map(|(bit, _)| 1i64 << bit).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(block: Point) -> Option<(Point, Point)> {
        let geometry =
            Geometry { size: block, array: Point::ONE, block, hops_per_global_or: 8, word_bits: 32 };
        geometry.words().map(|grid| (grid.extent, grid.lanes))
    }

    #[test]
    fn bit_planes_use_the_most_lanes_that_divide_the_block() {
        assert_eq!(words(Point::new(8, 8)), Some((Point::new(1, 2), Point::new(8, 4))));
        assert_eq!(words(Point::new(37, 30)), Some((Point::new(37, 1), Point::new(1, 30))));
        assert_eq!(words(Point::new(37, 41)), None);
        assert_eq!(words(Point::ONE), None);
    }
}
