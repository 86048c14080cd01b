//! Sorts each row of a tile into planes, where its pixels have so many channels that lanes would share their banks.
//!
//! A row keeps its place and its length, so halos and line buffers move it like any other. It is split when it has
//! come in, and joined before it goes out.

use ir::Axis;
use kernel::graph::{Addressing, Counted, KernelBuilder, WORD_BYTES};
use kernel::layer::Channels;
use lir::{Place, Role, Unit};
use plan::Point;

use super::buffers::{Content, TileBuffer, TileBuffers};
use super::shape::TileShape;
use super::{Tile, TilePass};
use crate::lanes;

/// Marks the buffers whose rows are faster split. The queues of a branch or a loop need pixels that lie evenly.
pub(super) fn choose(builder: &KernelBuilder, buffers: &mut TileBuffers) {
    let has_queues =
        buffers.all.iter().any(|it| matches!(it.content, Content::Queue(_) | Content::Waiting(_)));
    let (lanes, banks) = (builder.costs.lanes(), builder.costs.word_lanes() as i32);
    for buffer in buffers.all.iter_mut().filter(|_| !has_queues) {
        let channels = buffer.channels(0);
        let (used, times) = match &buffer.content {
            Content::Input(loads) => (loads.len(), 1.0),
            Content::Output { views, has_gaps } => (views.len(), 1.0 + f64::from(*has_gaps)),
            _ => continue,
        };
        let in_one_bank =
            (0..banks).filter(|lane| lane * buffer.pixel_bytes / WORD_BYTES % banks == 0).count();
        let each = match channels.count {
            ..=4 => continue,
            count if !buffer.goes_out() && lanes::HALVED_STRIDES.contains(&count) => {
                f64::from(buffer.pixel_bytes) / f64::from(4 * lanes)
            }
            _ => in_one_bank as f64 / f64::from(banks),
        };
        buffer.is_split = times * channels.cycles(lanes) < used as f64 * each;
    }
}

impl TileBuffer {
    fn channels(&self, pixels: i32) -> Channels {
        Channels { count: self.pixel_bytes / self.storage.bytes() as i32, pixels, storage: self.storage }
    }
}

impl TileShape {
    /// Where one channel of a split buffer lies, given its offset in a pixel.
    pub fn plane(self, buffer: &TileBuffer, channel_offset: i32) -> Addressing {
        let (pixels, bytes) = (self.layout(buffer), buffer.storage.bytes() as i32);
        let row = pixels.place(Point::along(Axis::X, -self.margin), None).offset;
        let offset = row + channel_offset * self.pitch + self.margin * bytes;
        Addressing { offset, strides: pixels.strides.with(Axis::X, bytes), ..pixels }
    }

    /// The size of each of the two rows through which a buffer's are split or joined.
    pub fn spare_row_bytes(self, buffer: &TileBuffer) -> u64 {
        if buffer.is_split { self.row_bytes(buffer) + self.lanes as u64 } else { 0 }
    }
}

impl TilePass<'_, '_, '_> {
    /// Splits the rows of a buffer that have just come in, or joins those that are about to go out.
    pub(super) fn sort_rows(&mut self, tile: Tile, buffer: &TileBuffer, splits: bool) {
        let (rows, height) = (buffer.fresh_rows(self.shape.tile.y), self.shape.tile.y);
        let (start, layout, is_backward) =
            (self.slot_start(buffer, tile), self.shape.layout(buffer), self.is_backward());
        let (bytes, lanes, lir) =
            (self.shape.spare_row_bytes(buffer), self.shape.lanes as u32, &mut self.builder.lir);
        let spares = [(); 2].map(|()| Place {
            object: lir.object(Unit::Vector, bytes, Role::Scratch),
            index: None,
            offset: 0,
        });
        // The rows that a later tile shares with the one before have been split already.
        let is_first = lir.eq(tile.number, 0);
        let count = lir.select(is_first, rows.len() as i64, i64::from(height));
        let (first, step) = if is_backward { (rows.start, 1) } else { (rows.end - 1, -1) };
        let outer_lanes = lir.set_lanes(lanes);
        Counted::new(count).from(first, step).each(lir, |lir, row| {
            let down = lir.mul(row, i64::from(layout.strides.y));
            let row = layout.place(Point::along(Axis::X, -self.shape.margin), Some(lir.add(start, down)));
            buffer.channels(self.shape.pitch).sort_in_place(lir, row, spares, splits);
        });
        lir.set_lanes(outer_lanes);
    }
}
