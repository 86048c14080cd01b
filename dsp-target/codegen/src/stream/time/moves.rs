//! Moves the rows of time tiles: in, out, and from each tile to the next.

use ir::Storage;
use kernel::graph::{Addressing, Counted, OFFSETS, View, either, when};
use lir::{Place, TransferInfo, Val};
use plan::Point;

use super::{Slab, Tiler};
use crate::stream::buffers::TileBuffer;

/// Rows of a band on the chip.
#[derive(Clone, Copy)]
struct BandRows {
    layout: Addressing,
    /// The bytes to add to the layout for the image's row `top`.
    start: Val,
    top: Val,
}

impl Tiler<'_, '_, '_> {
    pub(super) fn fetch(&mut self, rows: Slab) {
        let (plan, trip, beyond) = (self.plan, rows.trip, self.beyond(rows.trip.steps));
        let end = self.as_mut().add(rows.top, i64::from(plan.shape.tile.y));
        let from = |tiler: &mut Self, view: fn(&super::CarriedImage) -> View| {
            for image in 0..tiler.carried.len() {
                let external = tiler.body.builder().layout(view(&tiler.carried[image]));
                let window = tiler.newest(image, 0, rows.slot, rows.top);
                tiler.bring_in(rows, external, window, [rows.top, end], beyond);
            }
        };
        let is_at_home =
            if plan.in_place { self.as_mut().bool(true) } else { self.as_mut().not(trip.ends_at_home) };
        either(self, trip.is_first, |tiler, is_first| match is_first {
            true => from(tiler, |image| image.first),
            false => either(tiler, is_at_home, |tiler, is_at_home| {
                from(tiler, if is_at_home { |image| image.home } else { |image| image.spare });
            }),
        });
        for buffer in self.invariants.clone() {
            let (halo, lir) = (i64::from(buffer.halo.y), self.as_mut());
            let window = BandRows {
                layout: plan.shape.layout(&buffer),
                start: plan.start(lir, &buffer, rows.slot, true),
                top: lir.sub(rows.top, i64::from(plan.depth * plan.skew)),
            };
            let lag = lir.mul(trip.steps, i64::from(plan.skew));
            let first = lir.sub(rows.top, lag);
            let wanted = [lir.sub(first, halo), lir.add(end, halo - i64::from(plan.skew))];
            let beyond = lir.add(beyond, if plan.periodic.y { halo } else { 0 });
            self.bring_in(rows, buffer.external(), window, wanted, beyond);
        }
    }

    /// Starts the transfers of some rows, as far as they lie within `beyond` of the image.
    fn bring_in(
        &mut self,
        rows: Slab,
        external: Addressing,
        window: BandRows,
        [first, end]: [Val; 2],
        beyond: Val,
    ) {
        let (plan, height, lir) = (self.plan, i64::from(self.plan.image.y), self.as_mut());
        let (highest, lowest) = (lir.sub(0, beyond), lir.add(beyond, height));
        let (first, end) = (lir.max(first, highest), lir.min(end, lowest));
        // A periodically extended image has a copy of itself on each side.
        let copies = if plan.periodic.y {
            Counted::new(lir.int(3)).from(-plan.image.y, plan.image.y)
        } else {
            Counted::new(lir.int(1))
        };
        let pieces = match plan.periodic.x {
            true => vec![
                (0, plan.overlap),
                (plan.overlap, plan.useful),
                (plan.overlap + plan.useful, plan.overlap),
            ],
            false => vec![(0, plan.shape.tile.x)],
        };
        copies.each(lir, |lir, origin| {
            let copy_end = lir.add(origin, height);
            let (first, end) = (lir.max(first, origin), lir.min(end, copy_end));
            let (count, has_rows) = (lir.sub(end, first), lir.lt(first, end));
            when(lir, has_rows, |lir| {
                for (offset, width) in pieces {
                    let column = lir.add(rows.left, i64::from(offset));
                    let column =
                        if plan.periodic.x { lir.rem(column, i64::from(plan.image.x)) } else { column };
                    let (row, offset) = (lir.sub(first, origin), lir.int(offset.into()));
                    let (from, source) = end_at(lir, external, column, row);
                    let (to, target) = window.end_at(lir, offset, first);
                    let info = TransferInfo { from, to, row_bytes: width * external.strides.x };
                    lir.transfer(info, source, target, count);
                }
            });
        });
    }

    pub(super) fn send(&mut self, rows: Slab) {
        let (plan, trip, lir) = (self.plan, rows.trip, self.as_mut());
        let lag = lir.mul(trip.steps, i64::from(plan.skew));
        let top = lir.sub(rows.top, lag);
        let end = lir.add(top, i64::from(plan.shape.tile.y));
        let (first, end) = (lir.max(top, 0), lir.min(end, i64::from(plan.image.y)));
        let count = lir.sub(end, first);
        let (count, column) = (lir.max(count, 0), lir.sub(rows.start, rows.left));
        let parity = lir.and(trip.steps, 1);
        let is_odd = lir.ne(parity, 0);
        let goes_home = if plan.in_place { lir.bool(true) } else { trip.ends_at_home };
        either(self, is_odd, |tiler, is_odd| {
            either(tiler, goes_home, |tiler, goes_home| {
                for image in 0..tiler.carried.len() {
                    let window = tiler.newest(image, is_odd.into(), rows.slot, top);
                    let (image, builder) = (&tiler.carried[image], tiler.body.builder());
                    let external = builder.layout(if goes_home { image.home } else { image.spare });
                    let (from, source) = window.end_at(&mut builder.lir, column, first);
                    let (to, target) = end_at(&mut builder.lir, external, rows.start, first);
                    let info = TransferInfo { from, to, row_bytes: plan.useful * external.strides.x };
                    builder.lir.transfer(info, source, target, count);
                }
            });
        });
    }

    /// The rows of one side of an image that have just come in or been computed, which start at the row `top`.
    fn newest(&mut self, image: usize, side: usize, slot: Val, top: Val) -> BandRows {
        let (buffer, lir): (&TileBuffer, _) =
            (&self.carried[image].sides[side], &mut self.body.builder().lir);
        let start = self.plan.start(lir, buffer, slot, false);
        BandRows {
            layout: self.plan.shape.layout(buffer),
            start,
            top: lir.sub(top, i64::from(self.plan.skew)),
        }
    }

    /// Before a step, copies the rows that it saved from the previous tile above the newest ones, and saves the last of
    /// these. Whole vectors are moved, so the copies start a little early.
    pub(super) fn exchange_history(&mut self, rows: Slab, done: Val, side: usize) {
        let (plan, builder) = (self.plan, self.body.builder());
        let (lanes, lir) = (builder.costs.lanes(), &mut builder.lir);
        let outer_lanes = lir.set_lanes(lanes);
        for image in &self.carried {
            let (buffer, Some(history)) = (&image.sides[side], image.history) else { continue };
            let (bytes, row) = (plan.history_bytes(buffer) as i32, plan.row_bytes(buffer));
            let starts = [plan.start(lir, buffer, rows.slot, false), lir.mul(done, i64::from(bytes))];
            let count = lir.int((bytes / lanes as i32).into());
            lir.begin_repeat(count, true);
            let [in_buffer, in_history] =
                starts.map(|start| Some(lir.induction(start, lanes as i32, OFFSETS)));
            let above =
                Place { object: buffer.object(), index: in_buffer, offset: 2 * plan.skew * row - bytes };
            let last = Place { offset: above.offset + plan.shape.tile.y * row, ..above };
            let kept = Place { object: history, index: in_history, offset: 0 };
            let [old, new] = [kept, last].map(|place| lir.load(place, Storage::U8));
            lir.store(above, Storage::U8, old, None);
            lir.store(kept, Storage::U8, new, None);
            lir.end();
        }
        lir.set_lanes(outer_lanes);
    }
}

impl BandRows {
    /// One end of a transfer, at a column of the band and a row of the image.
    fn end_at(self, lir: &mut lir::Builder, column: Val, row: Val) -> (lir::TransferRows, Val) {
        let row = lir.sub(row, self.top);
        let (rows, bytes) = end_at(lir, self.layout, column, row);
        (rows, lir.add(bytes, self.start))
    }
}

/// One end of a transfer, at a cell of a view.
fn end_at(lir: &mut lir::Builder, layout: Addressing, column: Val, row: Val) -> (lir::TransferRows, Val) {
    let Addressing { object, offset, strides: Point { x, y } } = layout;
    let (along, down) = (lir.mul(column, i64::from(x)), lir.mul(row, i64::from(y)));
    (lir::TransferRows { object, offset, pitch: y }, lir.add(down, along))
}
