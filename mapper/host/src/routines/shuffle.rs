//! Copies any chosen elements of a row, by byte shuffles that are planned once for all rows.
//!
//! Each vector of the result takes its bytes from a few short *windows* of the row. Vectors that do so alike form a
//! *run*, whose shuffles stay in registers. A decimation, a flip or a zoom by a small ratio is a few long runs, and a
//! border adds a short one at each end. Nothing outside the row is read.

#![allow(unsafe_code)]

use rustc_hash::FxHashMap;

use super::Vectors;
use super::element::with_element;

/// A shuffle works within this many bytes, and a vector has two such chunks.
pub(super) const CHUNK: usize = 16;
/// The entry of a shuffle that gives zero.
const NOTHING: u8 = 0x80;

/// A chunk of a row, and which of its bytes each byte of the result takes, if any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub start: usize,
    pub order: [u8; CHUNK],
}

/// A window for each half of a vector. The orders lie side by side, so that one load takes both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Turn {
    pub starts: [usize; 2],
    pub orders: [[u8; CHUNK]; 2],
}

/// Vectors at even distances in the source and in the result.
pub(super) struct ShuffleRun {
    /// Their starts count from `from`.
    pub turns: Vec<Turn>,
    pub from: usize,
    pub to: usize,
    pub from_step: isize,
    pub to_step: usize,
    pub count: usize,
}

/// Some elements of a row, in any order.
pub struct Picks {
    /// Where each starts, in bytes.
    pub offsets: Vec<usize>,
    pub storage: ir::Storage,
    pub row_bytes: usize,
}

pub struct RowShuffle {
    picks: Picks,
    /// There are none if the result is shorter than a vector.
    runs: Vec<ShuffleRun>,
}

impl Picks {
    pub(super) fn element_bytes(&self) -> usize {
        self.storage.bytes() as usize
    }

    /// The fewest windows that fill a chunk with the elements at `offsets`. A row counts as at least one chunk.
    pub(super) fn windows(&self, offsets: &[usize]) -> Vec<Window> {
        let (bytes, mut windows) = (self.element_bytes(), Vec::<Window>::new());
        let mut ascending: Vec<(usize, usize)> = offsets.iter().copied().zip(0..).collect();
        ascending.sort_unstable();
        for (offset, place) in ascending {
            if windows.last().is_none_or(|window| offset + bytes > window.start + CHUNK) {
                let start = offset.min(self.row_bytes.saturating_sub(CHUNK));
                windows.push(Window { start, order: [NOTHING; CHUNK] });
            }
            let Window { start, order } = windows.last_mut().expect("one has been added");
            (0..bytes).for_each(|byte| order[place * bytes + byte] = (offset - *start + byte) as u8);
        }
        windows
    }
}

impl RowShuffle {
    pub fn new(picks: Picks) -> Self {
        let (bytes, mut runs) = (picks.element_bytes(), Vec::<ShuffleRun>::new());
        let (in_chunk, mut latest) = (CHUNK / bytes, FxHashMap::<Vec<Turn>, usize>::default());
        // The last vector may overlap the one before.
        let last = picks.offsets.len().checked_sub(2 * in_chunk);
        for first in (0..picks.offsets.len()).step_by(2 * in_chunk).filter_map(|it| Some(it.min(last?))) {
            let halves = [first, first + in_chunk].map(|at| picks.windows(&picks.offsets[at..][..in_chunk]));
            let (from, to) = (halves[0][0].start.min(halves[1][0].start), first * bytes);
            let window = |half: &Vec<Window>, turn: usize| match half.get(turn) {
                Some(&Window { start, order }) => Window { start: start - from, order },
                None => Window { start: 0, order: [NOTHING; CHUNK] },
            };
            let turn = |turn| {
                let [low, high] = halves.each_ref().map(|half| window(half, turn));
                Turn { starts: [low.start, high.start], orders: [low.order, high.order] }
            };
            let turns: Vec<_> = (0..halves[0].len().max(halves[1].len())).map(turn).collect();
            if !latest.get(&turns).is_some_and(|&run| runs[run].extend(from, to)) {
                latest.insert(turns.clone(), runs.len());
                runs.push(ShuffleRun { turns, from, to, from_step: 0, to_step: 0, count: 1 });
            }
        }
        Self { picks, runs }
    }

    /// # Safety
    ///
    /// `from` must be a whole row, and `to` must have room for the elements. Both must be aligned to an element.
    pub unsafe fn copy(&self, vectors: Vectors, mut from: *const u8, to: *mut u8) {
        let Picks { ref offsets, storage, row_bytes } = self.picks;
        let mut padded = [0_u64; CHUNK / 8];
        // SAFETY: the caller's promise. The windows lie in the row, or in the padded copy of a short one.
        unsafe {
            if row_bytes < CHUNK {
                padded.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(from, row_bytes);
                from = padded.as_ptr().cast();
            }
            if self.runs.is_empty() || !vectors.shuffle(&self.runs, from, to) {
                with_element!(storage, T => for (place, &offset) in offsets.iter().enumerate() {
                    to.cast::<T>().add(place).write(from.add(offset).cast::<T>().read());
                });
            }
        }
    }
}

impl ShuffleRun {
    /// Adds a vector, if it keeps the distances even.
    fn extend(&mut self, from: usize, to: usize) -> bool {
        let (from_distance, to_distance) = (from as isize - self.from as isize, to - self.to);
        if self.count == 1 {
            (self.from_step, self.to_step) = (from_distance, to_distance);
        }
        let fits =
            (from_distance, to_distance) == (self.from_step * self.count as isize, self.to_step * self.count);
        self.count += usize::from(fits);
        fits
    }
}
