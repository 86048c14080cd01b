//! Turns an image of narrow pixels by gathering whole words. A word has the pixels of several rows of the result, or the
//! channels of one, and shuffles part them.
//!
//! ```text
//! 16 gathers of bytes  →  4 gathers of words, and their even and odd halves and bytes
//! ```

use ir::{Axis, Storage};
use kernel::graph::{Counted, KernelBuilder, View, WORD_BYTES, confine};
use lir::{Place, Unit, Val};
use plan::{Point, Reach};
use rustc_hash::FxHashMap;

use super::footprint::{Footprint, Read};
use super::read::{Resident, bytes_from};

impl Footprint {
    /// The fewest neighbouring pixels that fill whole words, if the footprint is turned by words.
    pub fn pixels_in_words(&self) -> Option<i32> {
        let columns = self.columns;
        let suits = self.is_swapped()
            && self.storage.bytes() < WORD_BYTES as u32
            && self.staged == Some(Reach::default())
            && (columns.scale.abs(), columns.divisor, columns.low) == (1, 1, columns.high)
            && Axis::BOTH.into_iter().all(|axis| self.overhang(axis) == 0);
        (1..=WORD_BYTES).find(|pixels| suits && pixels * self.source.strides.x % WORD_BYTES == 0)
    }
}

impl Resident<'_> {
    /// Copies all the rows of some `columns` of vectors, each given as its place in the tile and its lanes' positions.
    pub(super) fn copy_words(
        &self,
        builder: &mut KernelBuilder,
        reads: &[(Read, View)],
        columns: &[(Val, Val)],
        pixels: i32,
        occupied: Option<Val>,
    ) {
        let (footprint, tile) = (self.footprint, self.tile);
        let (stride, bytes) = (footprint.source.strides.x, footprint.storage.bytes() as i32);
        let groups = builder.lir.int(footprint.width(tile) / i64::from(pixels));
        Counted::new(groups).from(0, pixels).independent(true).each(builder, |builder, first| {
            let lir = &mut builder.lir;
            let along = lir.mul(first, i64::from(stride));
            let (start, mut words) = (lir.add(self.slot, along), FxHashMap::default());
            for pixel in 0..pixels {
                // The footprint of the last tile may have columns of the tile before. They go to a row past the image.
                let lir = &mut builder.lir;
                let column = lir.add(self.first.x, first);
                let term = lir.add(column, i64::from(pixel) - footprint.columns.low);
                let row = lir.mul(term, footprint.columns.scale);
                let row = lir.sub(row, self.corner.y);
                let row = confine(lir, row, i64::from(tile.y) - 1);
                for (&(left, x), (read, target)) in
                    columns.iter().flat_map(|column| reads.iter().map(move |read| (column, read)))
                {
                    let (layout, base, lir) =
                        (builder.layout(*target), builder.views[*target].base, &mut builder.lir);
                    let source_row = footprint.rows.position(lir, x, read.offsets.y);
                    let down = bytes_from(
                        lir,
                        source_row,
                        self.first.y,
                        footprint.rows.count(tile),
                        footprint.pitch(tile),
                    );
                    let (index, byte) = (lir.add(start, down), pixel * stride + read.channel);
                    let offset = footprint.padding() as i32 + byte / WORD_BYTES * WORD_BYTES;
                    let place = Place { object: self.object, index: Some(index), offset };
                    // The index is a scalar if all lanes read one row.
                    let step = u32::from(lir.unit(index) != Unit::Scalar);
                    let load = || lir.load_strided(place, Storage::U32, step);
                    let mut value = *words.entry((index, offset)).or_insert_with(load);
                    for half in [2, 1].into_iter().filter(|&half| half >= bytes) {
                        let bits = 8 * i64::from(half);
                        value = if byte & half == 0 {
                            lir.and(value, (1 << bits) - 1)
                        } else {
                            lir.shr(value, bits)
                        };
                    }
                    let (along, down) = (
                        lir.mul(left, i64::from(layout.strides.x)),
                        lir.mul(row, i64::from(layout.strides.y)),
                    );
                    let corner = lir.add(along, base.expect("a buffer has a base"));
                    let place = layout.place(Point::ZERO, Some(lir.add(corner, down)));
                    lir.store(place, if bytes == 1 { Storage::U8 } else { Storage::U16 }, value, occupied);
                }
            }
        });
    }
}
