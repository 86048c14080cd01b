//! Copies the chosen elements of a row by their planned shuffles, and widens them.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use ir::{Combine, Storage};

use crate::element::{load, store, with_element};
use crate::shuffle::{CHUNK, Picks, ShuffleRuns, WIDE};
use crate::{Plane, Vectors};

pub struct RowShuffle {
    picks: Arc<Picks>,
    vectors: Vectors,
    runs: ShuffleRuns,
}

impl RowShuffle {
    pub fn new(picks: Picks, vectors: Vectors) -> Self {
        let runs = match picks.offsets.len() * picks.element_bytes() {
            WIDE.. if picks.row_bytes >= WIDE && vectors.permutes_bytes() => {
                ShuffleRuns::Whole(picks.runs(WIDE, |it| picks.whole(it)))
            }
            bytes if bytes >= 2 * CHUNK => {
                ShuffleRuns::InChunks(picks.runs(2 * CHUNK, |it| picks.in_chunks(it)))
            }
            _ => ShuffleRuns::None,
        };
        Self { picks: picks.into(), vectors, runs }
    }

    /// A shuffle that writes at least these elements of the result, and perhaps no others.
    pub fn part(&self, elements: Range<usize>) -> Self {
        let [start, end] = [elements.start, elements.end].map(|it| it * self.picks.element_bytes());
        let bytes = start.saturating_sub(WIDE)..end;
        let runs = match &self.runs {
            ShuffleRuns::InChunks(runs) => {
                ShuffleRuns::InChunks(runs.iter().filter_map(|it| it.part(&bytes)).collect())
            }
            ShuffleRuns::Whole(runs) => {
                ShuffleRuns::Whole(runs.iter().filter_map(|it| it.part(&bytes)).collect())
            }
            ShuffleRuns::None => ShuffleRuns::None,
        };
        Self { picks: self.picks.clone(), runs, ..*self }
    }

    /// # Safety
    ///
    /// `from` must be a whole row, and `to` must have room for the elements. Both must be aligned to an element.
    pub unsafe fn copy(&self, mut from: *const u8, to: *mut u8) {
        let Picks { ref offsets, storage, row_bytes } = *self.picks;
        let mut padded = [0_u64; CHUNK / 8];
        // SAFETY: the caller's promise. The windows lie in the row, or in the padded copy of a short one.
        unsafe {
            if row_bytes < CHUNK {
                padded.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(from, row_bytes);
                from = padded.as_ptr().cast();
            }
            if !self.vectors.shuffle(&self.runs, from, to) {
                with_element!(storage, T => for (place, &offset) in offsets.iter().enumerate() {
                    to.cast::<T>().add(place).write(from.add(offset).cast::<T>().read());
                });
            }
        }
    }
}

/// Converts the integers at the start of a row to a storage that is no narrower, and of which the row is full.
pub fn widen_in_place(vectors: Vectors, row: &mut [u8], from: Storage, to: Storage) {
    const PIECE: usize = 256;

    let (bytes, mut keys) = (to.bytes() as usize, [0_i64; PIECE]);
    for start in (0..row.len() / bytes).step_by(PIECE).rev() {
        let piece = start..(row.len() / bytes).min(start + PIECE);
        vectors.run(
            #[inline(always)]
            || {
                load(
                    &Plane { bytes: row, stride: 0, storage: from },
                    0,
                    piece.clone(),
                    Combine::Sum,
                    &mut keys,
                );
                store(&keys, to, &mut row[piece.start * bytes..piece.end * bytes]);
            },
        );
    }
}
