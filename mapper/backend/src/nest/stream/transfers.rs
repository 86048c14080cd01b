//! Moves tiles between external memory and their buffers.

use ir::Axis;

use super::buffers::Buffer;
use super::{Pass, Tile};
use crate::lir::{Rows, TransferInfo, Val};
use crate::nest::{Layout, Point, Span};

impl Pass<'_, '_, '_> {
    /// Starts the transfers that bring a tile in, which are empty unless `wanted`. Gives their number.
    pub(super) fn start_inputs(&mut self, tile: Tile, wanted: Option<Val>) -> u32 {
        let inputs: Vec<Buffer> =
            self.buffers.all.iter().filter(|buffer| buffer.comes_in()).cloned().collect();
        for buffer in &inputs {
            let (halo, margins, lir) = (buffer.halo.y, buffer.external_margins(), &mut self.nests.lir);
            let first = lir.sub(tile.corner.y, i64::from(halo));
            let first = lir.max(first, i64::from(margins.y.low));
            let end = lir.add(tile.corner.y, i64::from(self.shape.tile.y + halo));
            let end = lir.min(end, i64::from(self.shape.image.y + margins.y.high));
            let rows = lir.sub(end, first);
            let rows = wanted.map_or(rows, |wanted| lir.select(wanted, rows, 0));
            let columns = self.shape.columns(tile.band, buffer.halo.x, margins.x);
            let [(external, from), (inside, to)] = self.ends(buffer, tile, columns.start, first);
            let info = TransferInfo {
                from: external,
                to: inside,
                row_bytes: columns.len() as i32 * buffer.pixel_bytes,
            };
            self.nests.lir.transfer(info, from, to, rows);
        }
        inputs.len() as u32
    }

    /// The same for the transfers that take a tile out.
    pub(super) fn start_outputs(&mut self, tile: Tile, wanted: bool) -> u32 {
        let outputs: Vec<Buffer> =
            self.buffers.all.iter().filter(|buffer| buffer.goes_out()).cloned().collect();
        for buffer in &outputs {
            let lir = &mut self.nests.lir;
            let rows = if wanted { self.shape.rows_inside(lir, tile.corner.y) } else { lir.int(0) };
            let columns = self.shape.columns(tile.band, 0, Span::default());
            let [(external, to), (inside, from)] = self.ends(buffer, tile, 0, tile.corner.y);
            let info = TransferInfo {
                from: inside,
                to: external,
                row_bytes: columns.len() as i32 * buffer.pixel_bytes,
            };
            self.nests.lir.transfer(info, from, to, rows);
        }
        outputs.len() as u32
    }

    /// Where a column of the tile and a row of the image meet: in external memory, and in the buffer.
    fn ends(&mut self, buffer: &Buffer, tile: Tile, column: i32, row: Val) -> [(Rows, Val); 2] {
        let (half, external, inside) =
            (self.half(buffer, tile), buffer.external(), self.shape.layout(buffer));
        let lir = &mut self.nests.lir;
        let rows = |layout: Layout| {
            let place = layout.place(Point::along(Axis::X, column), None);
            Rows { object: place.object, offset: place.offset, pitch: layout.strides.y }
        };
        let down = lir.mul(row, i64::from(external.strides.y));
        let along = lir.mul(tile.corner.x, i64::from(external.strides.x));
        let in_tile = lir.sub(row, tile.corner.y);
        let in_half = lir.mul(in_tile, i64::from(inside.strides.y));
        [(rows(external), lir.add(down, along)), (rows(inside), lir.add(half, in_half))]
    }
}
