//! The layout of a bit plane: 64 pixels to a word, the leftmost in the lowest bit.

pub(crate) const WORD: usize = 64;

/// Each row has a zero word at either end, so that every word with pixels has two neighbours.
#[derive(Clone, Copy)]
pub(crate) struct BitRows {
    pub width: usize,
    /// In words.
    pub stride: usize,
}

impl BitRows {
    pub fn new(width: usize) -> Self {
        Self { width, stride: width.div_ceil(WORD) + 2 }
    }

    /// The place of the word that holds a pixel.
    pub fn index(self, x: usize, y: usize) -> usize {
        y * self.stride + 1 + x / WORD
    }
}

/// For each pixel of `word`, its left neighbour. `before` is the word to the left.
#[inline(always)]
pub(crate) fn from_left(before: u64, word: u64) -> u64 {
    word << 1 | before >> (WORD - 1)
}

/// The first pixel of each run.
#[inline(always)]
pub(crate) fn run_starts(before: u64, word: u64) -> u64 {
    word & !from_left(before, word)
}

/// Whether a word lies wholly outside the runs, or wholly inside one that started earlier.
#[inline(always)]
pub(crate) fn is_plain(before: u64, word: u64) -> bool {
    word == 0 || word & from_left(before, word) == u64::MAX
}
