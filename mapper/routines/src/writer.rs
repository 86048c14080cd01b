//! Writes results. Those that no cache would hold go past the caches, which saves reading what they replace.

use std::ops::Range;

use crate::processor::{CACHE_LINE, gains_by_streaming};
use crate::strips::to_cache_line;
use crate::vectors::fetch_after;
use crate::{PlaneMut, Routines, Vectors};

/// A row is computed in pieces of at most this size, so that the stores of one drain during the next.
pub(crate) const PIECE_BYTES: usize = 1024;

/// The end of the previous piece, then this one: a line of the result may span the two.
#[repr(align(64))]
struct Staging([u8; CACHE_LINE + PIECE_BYTES]);

#[derive(Clone, Copy)]
pub(crate) struct StreamingWriter {
    width: usize,
    vectors: Vectors,
    pub streams: bool,
}

impl Routines<'_> {
    pub(crate) fn writer(&self, out: &PlaneMut) -> StreamingWriter {
        let bytes = self.width * self.height * out.storage.bytes() as usize;
        let streams = if cfg!(test) { bytes >= 16 << 10 } else { gains_by_streaming(bytes as u64) };
        StreamingWriter { width: self.width, vectors: self.vectors, streams }
    }
}

impl StreamingWriter {
    /// Has `compute` fill the rows, each in pieces from left to right. A piece starts at a multiple of 64 columns.
    #[inline(always)]
    pub fn write(
        self,
        out: PlaneMut,
        rows: impl Iterator<Item = usize>,
        mut compute: impl FnMut(usize, Range<usize>, &mut [u8]),
    ) {
        let size = out.storage.bytes() as usize;
        let mut stage = Staging([0; _]);
        let mut streamer = self.vectors.streamer();
        for y in rows {
            let row = &mut out.bytes[y * out.stride..][..self.width * size];
            let head = to_cache_line(row);
            let mut written = head;
            for start in (0..row.len()).step_by(PIECE_BYTES) {
                let end = row.len().min(start + PIECE_BYTES);
                let piece = if self.streams {
                    &mut stage.0[CACHE_LINE..][..end - start]
                } else {
                    fetch_after(&row[start..end]);
                    &mut row[start..end]
                };
                compute(y, start >> size.ilog2()..end >> size.ilog2(), piece);
                if !self.streams {
                    continue;
                }
                let staged =
                    |bytes: Range<usize>| &stage.0[CACHE_LINE + bytes.start - start..][..bytes.len()];
                if start == 0 {
                    row[..head].copy_from_slice(staged(0..head));
                }
                let lines = written..end - (end - written) % CACHE_LINE;
                written = lines.end;
                streamer.copy(staged(lines.clone()), &mut row[lines]);
                if end == row.len() {
                    row[written..].copy_from_slice(staged(written..end));
                }
                stage.0.copy_within(PIECE_BYTES.., 0);
            }
        }
    }
}
