//! Moves tiles between external memory and their buffers.

use std::ops::Range;

use ir::{Axis, Storage};
use kernel::graph::{Addressing, OFFSETS};
use lir::{Builder, Object, Place, TransferInfo, TransferRows, Val};
use plan::{Point, Span};

use super::buffers::TileBuffer;
use super::{Tile, TilePass, copies};

impl TilePass<'_, '_, '_> {
    /// Starts the transfers that bring a tile in, and returns their number. Only the first tile needs the rows that it
    /// shares with the one before.
    pub(super) fn start_inputs(&mut self, tile: Tile, is_first: bool) -> u32 {
        let inputs: Vec<TileBuffer> =
            self.buffers.all.iter().filter(|buffer| buffer.comes_in()).cloned().collect();
        let mut count = 0;
        for buffer in &inputs {
            if let Some(footprint) = buffer.footprint() {
                count += self.fetch_footprint(tile, buffer, footprint, is_first);
                continue;
            }
            let (halo, margins) = (buffer.halo.y, buffer.external_margins());
            let shared = if is_first { 0 } else { 2 * halo };
            let (above, below) =
                if self.is_backward() { (halo, halo - shared) } else { (halo - shared, halo) };
            let stored = Span {
                low: buffer.outside.y.low.max(margins.y.low),
                high: buffer.outside.y.high.min(margins.y.high),
            };
            let (above, below, limits) =
                buffer.lines.map_or((above, below, margins.y), |lines| (-lines.lead, lines.lead, stored));
            let lir = &mut self.builder.lir;
            let first = lir.sub(tile.corner.y, i64::from(above));
            let first = lir.max(first, i64::from(limits.low));
            let end = lir.add(tile.corner.y, i64::from(self.shape.tile.y + below));
            let end = lir.min(end, i64::from(self.shape.image.y + limits.high));
            let rows = lir.sub(end, first);
            let rows = lir.max(rows, 0);
            let columns = self.shape.columns(tile.band, buffer.halo.x, margins.x);
            let [(external, from), (inside, to)] = self.ends(buffer, tile, columns.start, first);
            let info = TransferInfo {
                from: external,
                to: inside,
                row_bytes: columns.len() as i32 * buffer.pixel_bytes,
            };
            self.start_promptly(info, [from, to], rows);
            count += 1;
        }
        count
    }

    /// A program's first transfer starts with one row by itself, which needs fewer registers to be set.
    fn start_promptly(&mut self, info: TransferInfo, mut ends: [Val; 2], mut rows: Val) {
        let lir = &mut self.builder.lir;
        if lir.function().transfers.is_empty() && lir.range(rows).min > 1 {
            let one = lir.int(1);
            lir.transfer(info, ends[0], ends[1], one);
            ends = [lir.add(ends[0], i64::from(info.from.pitch)), lir.add(ends[1], i64::from(info.to.pitch))];
            rows = lir.sub(rows, one);
        }
        lir.transfer(info, ends[0], ends[1], rows);
    }

    /// Starts the transfers that take a tile out, which are empty unless `wanted`. Returns their number.
    pub(super) fn start_outputs(&mut self, tile: Tile, wanted: bool) -> u32 {
        let outputs: Vec<TileBuffer> =
            self.buffers.all.iter().filter(|buffer| buffer.goes_out()).cloned().collect();
        for buffer in &outputs {
            let lir = &mut self.builder.lir;
            let rows = if wanted { self.shape.rows_inside(lir, tile.corner.y) } else { lir.int(0) };
            let is_early = lir.lt(tile.corner.y, 0);
            let rows = if self.buffers.has_lines() { lir.select(is_early, 0, rows) } else { rows };
            let columns = self.shape.columns(tile.band, 0, Span::default());
            let [(external, to), (inside, from)] = self.ends(buffer, tile, 0, tile.corner.y);
            let info = TransferInfo {
                from: inside,
                to: external,
                row_bytes: columns.len() as i32 * buffer.pixel_bytes,
            };
            self.builder.lir.transfer(info, from, to, rows);
        }
        outputs.len() as u32
    }

    /// Copies the rows that two tiles share from one's slot to the other's, so that no row comes in twice.
    pub(super) fn hand_on_halos(&mut self, tile: Tile, next: Tile) {
        if self.buffers.has_lines() {
            return self.turn_rings(tile);
        }
        for buffer in self.buffers.all.clone().iter().filter(|buffer| buffer.comes_in()) {
            let extent = self.shape.tile;
            let (start, row, rows, shared) = match buffer.footprint() {
                Some(it) => (it.padding(), it.pitch(extent), it.rows.count(extent), it.shared_rows(extent)),
                None => {
                    let shared = 2 * i64::from(buffer.halo.y);
                    (
                        self.shape.lead_in(buffer).into(),
                        self.shape.layout(buffer).strides.y.into(),
                        i64::from(extent.y) + shared,
                        shared,
                    )
                }
            };
            if shared == 0 {
                continue;
            }
            let (bytes, far) = (shared * row, start + (rows - shared) * row);
            let (from, to) = if self.is_backward() { (start, far) } else { (far, start) };
            let starts = [(tile, from), (next, to)].map(|(tile, offset)| {
                let slot = self.slot_start(buffer, tile);
                self.builder.lir.add(slot, offset)
            });
            self.copy_within(buffer.object(), starts, bytes);
        }
    }

    /// Copies bytes from one offset in an object to another.
    pub(super) fn copy_within(&mut self, object: Object, starts: [Val; 2], bytes: i64) {
        let (lanes, batch) = (i64::from(self.builder.costs.lanes()), copies::longest_batch(self.builder));
        let lir = &mut self.builder.lir;
        let outer_lanes = lir.set_lanes(lanes as u32);
        let copy = |lir: &mut Builder, [from, to]: [Val; 2], offsets: Range<i64>| {
            let place = |start, offset| Place { object, index: Some(start), offset: offset as i32 };
            let offsets = offsets.step_by(lanes as usize);
            let loaded =
                Vec::from_iter(offsets.map(|offset| (offset, lir.load(place(from, offset), Storage::U8))));
            for (offset, vector) in loaded {
                let lane = lir.each_lane(|lane| lane);
                let is_shared = lir.lt(lane, bytes - offset);
                lir.store(place(to, offset), Storage::U8, vector, Some(is_shared));
            }
        };
        let looped = if bytes > i64::from(batch) * lanes { bytes / lanes } else { 0 };
        if looped > 0 {
            let count = lir.int(looped);
            lir.begin_repeat(count, true);
            let pointers = starts.map(|start| lir.induction(start, lanes as i32, OFFSETS));
            copy(lir, pointers, 0..1);
            lir.end();
        }
        copy(lir, starts, looped * lanes..bytes);
        lir.set_lanes(outer_lanes);
    }

    /// The address of a column of the tile in a row of the image: in external memory, and in the buffer.
    fn ends(&mut self, buffer: &TileBuffer, tile: Tile, column: i32, row: Val) -> [(TransferRows, Val); 2] {
        let (slot, external, inside) =
            (self.slot_start(buffer, tile), buffer.external(), self.shape.layout(buffer));
        let lir = &mut self.builder.lir;
        let rows = |layout: Addressing| {
            let place = layout.place(Point::along(Axis::X, column), None);
            TransferRows { object: place.object, offset: place.offset, pitch: layout.strides.y }
        };
        let down = lir.mul(row, i64::from(external.strides.y));
        let along = lir.mul(tile.corner.x, i64::from(external.strides.x));
        let in_tile = lir.sub(row, tile.corner.y);
        let in_slot = lir.mul(in_tile, i64::from(inside.strides.y));
        [(rows(external), lir.add(down, along)), (rows(inside), lir.add(slot, in_slot))]
    }
}
