//! The row caches of a tile. A row is resampled when a kernel first needs it, in place of the least recently used.

#![allow(unsafe_code)]

use std::ops::Range;

use ir::Border;
use routines::{RowShuffle, Transposed, Vectors, widen_in_place};

use super::pass::Raster;
use crate::lower::{Mover, RowCache};
use crate::rows::AxisMap;

pub struct CachedRows<'a> {
    cache: &'a RowCache,
    source: Raster,
    /// Column 0 of its own rows.
    rows: Raster,
    /// The part of the cache's shuffle that the tile reads.
    shuffle: Option<RowShuffle>,
    vectors: Vectors,
    /// What each entry holds, and the look-up that last found it.
    keys: Vec<usize>,
    used: Vec<usize>,
    look_ups: usize,
    /// No entry has held this key or a greater one. Most rows that are new are known to be by that alone.
    unseen: usize,
}

impl<'a> CachedRows<'a> {
    /// # Safety
    ///
    /// `source` must be the cache's image, and all of it for a transposition. `rows` must have room for its rows and columns, and be used for
    /// nothing else.
    pub unsafe fn new(
        cache: &'a RowCache,
        source: Raster,
        rows: Raster,
        columns: Range<i32>,
        vectors: Vectors,
    ) -> Self {
        let (reach, first) = (cache.operand.reach.x, cache.inside.start);
        let [start, end] =
            [columns.start + reach.low, columns.end + reach.high].map(|it| (it - first).max(0) as usize);
        let shuffle =
            if let Mover::Shuffle(whole) = &cache.mover { Some(whole.part(start..end)) } else { None };
        let (keys, used) = (vec![usize::MAX; cache.entries], vec![0; cache.entries]);
        Self { cache, source, rows, shuffle, vectors, keys, used, look_ups: 0, unseen: 0 }
    }

    /// Column 0 of an operand's row, unless all of it takes the border's constant. It stays valid while the other
    /// rows of one call are looked up.
    pub fn row(&mut self, down: AxisMap, border: Border, row: i32) -> Option<*mut u8> {
        let source = down.source(border, row)?;
        let (key, within) = match self.cache.mover {
            Mover::Shuffle(_) => (source, 0),
            // A kernel of several rows may ask for some outside the image, whose results are not used.
            Mover::Transpose { ref columns, top, .. } => {
                let line = ((row - top).max(0) as usize).min(columns.length() - 1);
                (line / self.cache.entry_rows, line % self.cache.entry_rows)
            }
        };
        let known = if key < self.unseen { self.keys.iter().position(|&held| held == key) } else { None };
        let entry = known.unwrap_or_else(|| {
            let oldest = self.used.iter().zip(0..).min_by_key(|&(&used, _)| used).expect("it has an entry").1;
            (self.keys[oldest], self.unseen) = (key, self.unseen.max(key + 1));
            self.fill(key, oldest * self.cache.entry_rows);
            oldest
        });
        self.look_ups += 1;
        self.used[entry] = self.look_ups;
        Some(self.rows.row(entry * self.cache.entry_rows + within))
    }

    fn fill(&self, key: usize, first: usize) {
        let (RowCache { inside, entry_rows, mover, .. }, storage) = (self.cache, self.cache.storage());
        let bytes = storage.bytes() as usize;
        let start = self.rows.row(first).wrapping_offset(inside.start as isize * bytes as isize);
        let (to, mut filled) = (Transposed { start, pitch: self.rows.pitch }, 1);
        // SAFETY: the promise given to `new`. The mover was planned for this image and these columns.
        unsafe {
            match mover {
                Mover::Shuffle(_) => self.shuffle.iter().for_each(|it| it.copy(self.source.row(key), start)),
                Mover::Transpose { columns, rows, .. } => {
                    let lines = key * entry_rows..columns.length().min((key + 1) * entry_rows);
                    filled = lines.len();
                    columns.copy(self.vectors, (self.source.start, rows), lines, to);
                }
            }
            for line in (0..filled).filter(|_| storage != self.cache.source_storage) {
                let row = std::slice::from_raw_parts_mut(start.add(line * to.pitch), inside.len() * bytes);
                widen_in_place(self.vectors, row, self.cache.source_storage, storage);
            }
        }
    }
}
