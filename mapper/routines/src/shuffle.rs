//! Plans the byte shuffles that copy any chosen elements of a row, once for all rows.
//!
//! Each vector of the result takes its bytes from a few short *windows* of the row. Vectors that do so alike form a
//! *run*, whose shuffles stay in registers. A decimation, a flip or a zoom by a small ratio is a few long runs, and a
//! border adds a short one at each end. Nothing outside the row is read.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::FxHashMap;

/// A shuffle works within this many bytes, and a vector has two such chunks.
pub(crate) const CHUNK: usize = 16;
/// A permutation works within a whole vector of this many.
pub(crate) const WIDE: usize = 64;
/// The entry of a shuffle that gives zero.
const NOTHING: u8 = 0x80;

/// A chunk of a row, and which of its bytes each byte of the result takes, if any.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Window<const BYTES: usize = CHUNK> {
    pub start: usize,
    pub order: [u8; BYTES],
}

/// A window for each half of a vector. The orders lie side by side, so that one load takes both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Turn {
    pub starts: [usize; 2],
    pub orders: [[u8; CHUNK]; 2],
}

/// Vectors at even distances in the source and in the result.
pub(crate) struct ShuffleRun<T> {
    /// Their starts count from `from`.
    pub turns: Vec<T>,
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

pub(crate) enum ShuffleRuns {
    InChunks(Vec<ShuffleRun<Turn>>),
    Whole(Vec<ShuffleRun<Window<WIDE>>>),
    /// The result is shorter than a vector.
    None,
}

impl Picks {
    pub(crate) fn element_bytes(&self) -> usize {
        self.storage.bytes() as usize
    }

    /// The fewest windows that fill a chunk with the elements at `offsets`. A row counts as at least one chunk.
    pub(crate) fn windows<const BYTES: usize>(&self, offsets: &[usize]) -> Vec<Window<BYTES>> {
        let (bytes, mut windows) = (self.element_bytes(), Vec::<Window<BYTES>>::new());
        let mut ascending: Vec<(usize, usize)> = offsets.iter().copied().zip(0..).collect();
        ascending.sort_unstable();
        for (offset, place) in ascending {
            if windows.last().is_none_or(|window| offset + bytes > window.start + BYTES) {
                let start = offset.min(self.row_bytes.saturating_sub(BYTES));
                windows.push(Window { start, order: [NOTHING; BYTES] });
            }
            let Window { start, order } = windows.last_mut().expect("one has been added");
            (0..bytes).for_each(|byte| order[place * bytes + byte] = (offset - *start + byte) as u8);
        }
        windows
    }

    /// The runs for vectors of so many bytes. `plan` gives where a vector's windows count from, and its turns.
    pub(crate) fn runs<T: Clone + Eq + Hash>(
        &self,
        vector: usize,
        plan: impl Fn(&[usize]) -> (usize, Vec<T>),
    ) -> Vec<ShuffleRun<T>> {
        let (bytes, mut runs, mut latest) =
            (self.element_bytes(), Vec::<ShuffleRun<T>>::new(), FxHashMap::default());
        let lanes = vector / bytes;
        // The last vector may overlap the one before.
        for first in (0..self.offsets.len()).step_by(lanes).map(|it| it.min(self.offsets.len() - lanes)) {
            let ((from, turns), to) = (plan(&self.offsets[first..][..lanes]), first * bytes);
            if !latest.get(&turns).is_some_and(|&run: &usize| runs[run].extend(from, to)) {
                latest.insert(turns.clone(), runs.len());
                runs.push(ShuffleRun { turns, from, to, from_step: 0, to_step: 0, count: 1 });
            }
        }
        runs
    }

    pub(crate) fn in_chunks(&self, offsets: &[usize]) -> (usize, Vec<Turn>) {
        let halves = <[_; 2]>::from(offsets.split_at(offsets.len() / 2)).map(|half| self.windows(half));
        let from = halves[0][0].start.min(halves[1][0].start);
        let window = |half: &Vec<Window>, turn: usize| match half.get(turn) {
            Some(&Window { start, order }) => Window { start: start - from, order },
            None => Window { start: 0, order: [NOTHING; CHUNK] },
        };
        let turn = |turn| {
            let [low, high] = halves.each_ref().map(|half| window(half, turn));
            Turn { starts: [low.start, high.start], orders: [low.order, high.order] }
        };
        (from, (0..halves[0].len().max(halves[1].len())).map(turn).collect())
    }

    pub(crate) fn whole(&self, offsets: &[usize]) -> (usize, Vec<Window<WIDE>>) {
        let mut windows = self.windows(offsets);
        let from = windows[0].start;
        windows.iter_mut().for_each(|window| window.start -= from);
        (from, windows)
    }
}

impl<T: Clone> ShuffleRun<T> {
    /// The vectors that start within these bytes of the result, if there are any.
    pub(crate) fn part(&self, bytes: &Range<usize>) -> Option<Self> {
        let before = |byte: usize| byte.saturating_sub(self.to).div_ceil(self.to_step.max(1)).min(self.count);
        let (first, count) = (before(bytes.start), before(bytes.end).saturating_sub(before(bytes.start)));
        let (from, to) =
            (self.from.wrapping_add_signed(self.from_step * first as isize), self.to + self.to_step * first);
        (count > 0).then(|| Self { turns: self.turns.clone(), from, to, count, ..*self })
    }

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
