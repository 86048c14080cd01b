//! Gathers from a large source. Each tile finds the rectangle that it reads, and fetches that a block at a time.

use std::fmt;

use ir::{Axis, Range};
use kernel::graph::{Addressing, Counted, KernelBuilder, View};
use lir::{TransferInfo, TransferRows, Val};
use plan::{PerAxis, Point, Samples};

use super::{MEMORY_SHARE, expect_turns, extremes};
use crate::stream::{Strip, copies, odd_words};
use crate::walk::{Order, for_each_column};

/// A rectangle of the source, on the chip.
#[derive(Clone, Copy)]
pub(super) struct ResidentBlock {
    source: Addressing,
    size: Point,
    view: View,
    extent: Point,
    row_bytes: i32,
    pitch: i32,
}

impl ResidentBlock {
    /// A block that is about square, if the source is wider than that.
    pub fn new(builder: &mut KernelBuilder, external: View, size: Point) -> Option<Self> {
        let (source, storage) = (builder.layout(external), builder.views[external].storage);
        let room = builder.costs.memory / MEMORY_SHARE;
        let width = ((room / source.strides.x as u64).isqrt() as i32).max(1);
        if width >= size.x {
            return None;
        }
        let row_bytes = (width - 1) * source.strides.x + storage.bytes() as i32;
        // A column then lies in all the banks.
        let pitch = odd_words(row_bytes as u64).next_multiple_of(storage.bytes().into());
        let rows = (room / pitch).clamp(1, size.y as u64);
        let object = copies::resident_object(builder, rows * pitch);
        let view = builder.view_of(Addressing { object, offset: 0, strides: Point::ZERO }, storage);
        Some(Self {
            source,
            size,
            view,
            extent: Point::new(width, rows as i32),
            row_bytes,
            pitch: pitch as i32,
        })
    }

    /// A tile this wide reads one block, even if it is turned or shrunk a little.
    pub fn widest_band(self) -> i32 {
        self.extent.x * 3 / 4
    }

    pub fn serve(self, builder: &mut KernelBuilder, strip: &Strip, samples: Option<&PerAxis<Samples>>) {
        let window = (self.view, Point::new(self.source.strides.x, self.pitch), self.extent);
        let expected = samples.map(|at| expect_turns(builder, strip, at, window));
        let outer_lanes = builder.lir.set_lanes(builder.costs.lanes() / 2);
        let wanted = PerAxis::from_fn(|axis| {
            extremes(builder, strip, strip.sources[axis as usize], self.places(axis))
        });
        // Each block's first row or column, and how many of them are wanted.
        let blocks = |builder: &mut KernelBuilder,
                      axis: Axis,
                      body: &mut dyn FnMut(&mut KernelBuilder, Val, Val)| {
            let ([first, last], extent, lir) = (wanted[axis], i64::from(self.extent[axis]), &mut builder.lir);
            let further = lir.sub(last, first);
            let further = lir.assume(further, self.places(axis));
            let refills = lir.div(further, extent);
            let turns = Counted::new(lir.add(refills, 1)).expected(expected.map(|it| it[axis]));
            turns.from(0, extent as i32).each(builder, |builder, passed| {
                let lir = &mut builder.lir;
                let (start, left) = (lir.add(first, passed), lir.sub(further, passed));
                let left = lir.add(left, 1);
                let (start, count) = (lir.assume(start, self.places(axis)), lir.min(left, extent));
                body(builder, start, count);
            });
        };
        blocks(builder, Axis::Y, &mut |builder, top, rows| {
            blocks(builder, Axis::X, &mut |builder, left, _| {
                let corner = PerAxis::new(builder.lir.min(left, i64::from(self.size.x - self.extent.x)), top);
                self.fetch(builder, corner, rows);
                self.pick(builder, strip, corner);
            });
        });
        builder.lir.set_lanes(outer_lanes);
    }

    fn places(self, axis: Axis) -> Range {
        Range::new(0, i64::from(self.size[axis]) - 1)
    }

    fn fetch(self, builder: &mut KernelBuilder, corner: PerAxis<Val>, rows: Val) {
        let (Addressing { object, offset, strides }, block) = (self.source, builder.layout(self.view).object);
        let lir = &mut builder.lir;
        let [along, down] = Axis::BOTH.map(|axis| lir.mul(corner[axis], i64::from(strides[axis])));
        let (start, zero) = (lir.add(along, down), lir.int(0));
        let from = TransferRows { object, offset, pitch: strides.y };
        let to = TransferRows { object: block, offset: 0, pitch: self.pitch };
        lir.transfer(TransferInfo { from, to, row_bytes: self.row_bytes }, start, zero, rows);
        lir.await_transfers(0);
    }

    /// Gives each pixel whose source lies in the block its value.
    fn pick(self, builder: &mut KernelBuilder, strip: &Strip, corner: PerAxis<Val>) {
        let views = [strip.sources[0], strip.sources[1], strip.targets[0]];
        for_each_column(builder, strip.width, 1, false, |builder, column| {
            column.for_each_row(builder, strip, &views, Order::Downward, |builder, at| {
                let [(x, has_column), (y, has_row)] = Axis::BOTH.map(|axis| {
                    let (place, lir) = (
                        builder.read_cell(views[axis as usize], Point::ZERO, at[axis as usize]),
                        &mut builder.lir,
                    );
                    // A place before the corner wraps round to one past the block.
                    let offset = lir.sub(place, corner[axis]);
                    let offset = lir.and(offset, i64::from(u16::MAX));
                    let confined = lir.min(offset, i64::from(self.extent[axis]) - 1);
                    (confined, lir.eq(confined, offset))
                });
                let lir = &mut builder.lir;
                let (along, down) =
                    (lir.mul(x, i64::from(self.source.strides.x)), lir.mul(y, i64::from(self.pitch)));
                let (offset, is_here) = (lir.add(along, down), lir.and(has_column, has_row));
                let value = builder.read_cell(self.view, Point::ZERO, Some(offset));
                builder.write_cell(views[2], Point::ZERO, at[2], value, Some(is_here));
            });
        });
    }
}

impl fmt::Display for ResidentBlock {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Point { x, y } = self.extent;
        write!(f, "a gather: each tile fetches the rectangle that it reads, in blocks of up to {x} x {y}")
    }
}
