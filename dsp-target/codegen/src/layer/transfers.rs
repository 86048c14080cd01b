//! Moves a layer's tiles in and out. A border rule that repeats pixels is more transfers, and a constant is stored.

use ir::{Axis, Border, Range};
use kernel::graph::{Counted, when};
use kernel::layer::{Planes, stepping};
use lir::{Builder, Object, TransferInfo, TransferRows, Val};
use plan::{PerAxis, Point};

use super::Images;
use super::tile::Tile;
use crate::stream::borders::folded;

/// Some rows or columns: where they start in the image and in the tile with its margins, and how many they are.
#[derive(Clone, Copy)]
struct Lines<Count> {
    image: Val,
    tile: Val,
    count: Count,
}

impl Tile {
    /// Starts the transfers that bring a tile's sources in. The last are empty unless `is_wanted` is 1.
    pub fn fetch(
        self,
        lir: &mut Builder,
        border: Border<Val>,
        sources: &Images,
        object: Object,
        number: Val,
        is_wanted: Val,
    ) {
        let starts = self.starts(lir, number);
        // The width of a transfer is a constant. What it brings in beyond the margins lands on cells outside the image.
        let count = self.pitch().min(self.image.x);
        let left = clamp(lir, starts.x, self.image.x - count);
        let columns = Lines { image: left, tile: lir.sub(left, starts.x), count };
        let (top, end) = (lir.max(starts.y, 0), lir.add(starts.y, i64::from(self.span(Axis::Y))));
        let end = lir.min(end, i64::from(self.image.y));
        let count = lir.sub(end, top);
        let count = lir.assume(count, Range::new(1, self.span(Axis::Y).into()));
        let rows = Lines { image: top, tile: lir.sub(top, starts.y), count: lir.mul(count, is_wanted) };
        let repeats = border.constant().is_none();
        let fetch_columns = |lir: &mut Builder, columns: Lines<i32>| {
            self.transfer(lir, sources, object, columns, rows, true);
            if repeats {
                self.for_each_outside(lir, Axis::Y, starts.y, |lir, position, tile| {
                    let rows =
                        Lines { image: folded(lir, border, position, self.image.y), tile, count: is_wanted };
                    self.transfer(lir, sources, object, columns, rows, true);
                });
            }
        };
        fetch_columns(lir, columns);
        if repeats {
            self.for_each_outside(lir, Axis::X, starts.x, |lir, position, tile| {
                let image = folded(lir, border, position, self.image.x);
                fetch_columns(lir, Lines { image, tile, count: 1 });
            });
        }
    }

    pub fn send(self, lir: &mut Builder, results: &Images, object: Object, number: Val) {
        let (corner, tile, count) = (self.corner(lir, number), lir.int(0), lir.int(self.size.y.into()));
        let columns = Lines { image: corner.x, tile, count: self.size.x };
        self.transfer(lir, results, object, columns, Lines { image: corner.y, tile, count }, false);
    }

    /// Stores a constant border in the cells of every plane that lie outside the image.
    pub fn fill_border(self, lir: &mut Builder, border: Border<Val>, factors: Planes, number: Val) {
        let Some(fill) = border.constant() else { return };
        let (starts, widest, strides) = (self.starts(lir, number), lir.lanes(), factors.layout.strides);
        for axis in Axis::BOTH {
            let (along, length) = (axis.other(), self.span(axis.other()));
            let lanes =
                (if along == Axis::X { widest / factors.storage.bytes().min(4) } else { widest / 4 }) as i32;
            lir.set_lanes(lanes as u32);
            self.for_each_outside(lir, axis, starts[axis], |lir, _, line| {
                let (start, zero, lane) =
                    (lir.mul(line, i64::from(strides[axis])), lir.int(0), lir.each_lane(|lane| lane));
                let vectors = (length + lanes - 1) / lanes;
                stepping(
                    lir,
                    vectors,
                    [(zero, lanes), (start, lanes * strides[along])],
                    |lir, [done, start]| {
                        let left = lir.sub(i64::from(length), done);
                        let is_inside = lir.lt(lane, left);
                        stepping(lir, factors.count, [(start, factors.pitch)], |lir, [start]| {
                            let place = factors.layout.place(Point::new(self.first_cell(), 0), Some(start));
                            lir.store_strided(
                                place,
                                factors.storage,
                                (strides[along] / strides.x) as u32,
                                fill,
                                Some(is_inside),
                            );
                        });
                    },
                );
            });
        }
        lir.set_lanes(widest);
    }

    /// The rows or the columns of a tile with its margins.
    fn span(self, axis: Axis) -> i32 {
        self.size[axis] + self.reach[axis].growth()
    }

    /// Where the margins of a tile start in the image.
    fn starts(self, lir: &mut Builder, number: Val) -> PerAxis<Val> {
        let corner = self.corner(lir, number);
        PerAxis::from_fn(|axis| lir.add(corner[axis], i64::from(self.reach[axis].low)))
    }

    /// Runs `body` for each line of a tile that lies outside the image, with its position in the image and in the tile.
    fn for_each_outside(
        self,
        lir: &mut Builder,
        axis: Axis,
        start: Val,
        body: impl FnOnce(&mut Builder, Val, Val),
    ) {
        let (margins, span) = (self.reach[axis], i64::from(self.span(axis)));
        let count = lir.int(margins.growth().into());
        Counted::new(count).from(margins.low, 1).each(lir, |lir, number| {
            let (is_before, after) = (lir.lt(number, 0), lir.add(number, i64::from(self.image[axis])));
            let position = lir.select(is_before, number, after);
            let line = lir.sub(position, start);
            let (has_begun, is_open) = (lir.le(0, line), lir.lt(line, span));
            let is_in_tile = lir.and(has_begun, is_open);
            when(lir, is_in_tile, |lir| {
                let line = lir.assume(line, Range::new(0, span - 1));
                body(lir, position, line);
            });
        });
    }

    fn transfer(
        self,
        lir: &mut Builder,
        images: &Images,
        object: Object,
        columns: Lines<i32>,
        rows: Lines<Val>,
        inward: bool,
    ) {
        let (cells, first) = if inward { (self.cells_in, self.first_cell()) } else { (self.cells_out, 0) };
        let down = lir.mul(rows.tile, i64::from(self.pitch()));
        let cell = lir.add(down, columns.tile);
        for bundle in &images.bundles {
            let (strides, plane) =
                (bundle.pixels.strides, bundle.plane * cells * images.storage.bytes() as i32);
            let (along, down) =
                (lir.mul(columns.image, i64::from(strides.x)), lir.mul(rows.image, i64::from(strides.y)));
            let far =
                TransferRows { object: bundle.pixels.object, offset: bundle.pixels.offset, pitch: strides.y };
            let near =
                TransferRows { object, offset: plane + first * strides.x, pitch: self.pitch() * strides.x };
            let (far, near) = ((far, lir.add(along, down)), (near, lir.mul(cell, i64::from(strides.x))));
            let ((from, source), (to, target)) = if inward { (far, near) } else { (near, far) };
            lir.transfer(
                TransferInfo { from, to, row_bytes: columns.count * strides.x },
                source,
                target,
                rows.count,
            );
        }
    }
}

fn clamp(lir: &mut Builder, position: Val, last: i32) -> Val {
    let raised = lir.max(position, 0);
    lir.min(raised, i64::from(last))
}
