//! Region growing on bit planes.
//!
//! Each strip is flooded by itself while it is in the cache: by sweeps down and up for as long as they gain much,
//! then word by word from a list of those that have changed. The list then carries the flood across the seams.
//! A word gains a whole run whenever it changes, so at most 32 times, and the work is linear for any pattern.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::bits::{BitRows, WORD, from_left};
use crate::strips::{Worker, share};
use crate::{PlaneMut, RoutineSource, Routines, Stopped, Vectors};

/// Sweeping a word costs about this many times less than taking one from the list.
const SWEEP_ADVANTAGE: usize = 16;
const WORDS_BETWEEN_CHECKS: usize = 1 << 16;

impl Routines<'_> {
    /// The operands are the seeds and the allowed pixels: bytes that are true unless 0. Gives the region's area.
    pub fn grow(&mut self, source: RoutineSource, diagonal: bool, out: PlaneMut) -> Result<u64, Stopped> {
        let (strips, writer) = (self.prepare(source), self.writer(&out));
        let Self { width, height, vectors, must_stop, .. } = *self;
        let layout = BitRows::new(width);
        let (workers, [reached, allowed]) = (&mut self.scratch.workers, &mut self.scratch.bit_planes);
        reached.resize(height * layout.stride, 0);
        allowed.resize(height * layout.stride, 0);
        let (stride, strip_words) = (layout.stride, strips.rows * layout.stride);
        let diagonals = if diagonal { u64::MAX } else { 0 };

        let parts = strips.iter().zip(reached.chunks_mut(strip_words).zip(allowed.chunks_mut(strip_words)));
        share(workers, must_stop, parts, |Worker { reader, words, .. }, (rows, (reached, allowed))| {
            let operands = reader.read(source, width, rows);
            layout.pack(vectors, &operands[0], reached);
            layout.pack(vectors, &operands[1], allowed);
            FloodRows { reached, allowed, stride, diagonals, changed: words }.fill_from_seeds(vectors);
        })?;

        let mut flood = FloodRows { reached, allowed, stride, diagonals, changed: &mut workers[0].words };
        for seam in strips.iter().skip(1).map(|rows| rows.start) {
            flood.cross(seam);
            while !flood.spread(WORDS_BETWEEN_CHECKS) {
                if must_stop() {
                    return Err(Stopped);
                }
            }
        }

        let area = AtomicU64::new(0);
        share(
            workers,
            must_stop,
            strips.of(out).zip(reached.chunks(strip_words)),
            |_, ((rows, out), words)| {
                area.fetch_add(count_ones(vectors, words), Ordering::Relaxed);
                writer.write(out, 0..rows.len(), |y, piece, bools| {
                    vectors.unpack(&words[layout.index(piece.start, y)..], bools);
                });
            },
        )?;
        Ok(area.into_inner())
    }
}

/// Some rows of the two bit planes.
struct FloodRows<'a> {
    /// Whole runs of `allowed`, as far as they lie in one word.
    reached: &'a mut [u64],
    allowed: &'a [u64],
    stride: usize,
    /// All ones if pixels that share only a corner are joined.
    diagonals: u64,
    /// The places of the words whose neighbours have yet to gain from them.
    changed: &'a mut Vec<u64>,
}

impl FloodRows<'_> {
    /// `reached` starts as the seeds, allowed or not.
    fn fill_from_seeds(&mut self, vectors: Vectors) {
        if self.reached.iter().fold(0, |any, word| any | word) == 0 {
            return;
        }
        let rows = self.reached.len() / self.stride;
        let mut gains = vec![0; self.stride - 2];
        vectors.run(
            #[inline(always)]
            || {
                for (reached, &allowed) in self.reached.iter_mut().zip(self.allowed) {
                    *reached = fill_runs(*reached & allowed, allowed);
                }
                loop {
                    let mut changes = 0;
                    for y in (0..rows).chain((0..rows - 1).rev()) {
                        changes += self.sweep(y, &mut gains);
                    }
                    if changes * SWEEP_ADVANTAGE < 2 * self.reached.len() {
                        break;
                    }
                }
                for y in 0..rows {
                    self.list_gains(y, &mut gains);
                }
            },
        );
        self.spread(usize::MAX);
    }

    /// Lets the rows on either side of a seam gain from each other.
    fn cross(&mut self, seam: usize) {
        let mut gains = vec![0; self.stride - 2];
        self.list_gains(seam - 1, &mut gains);
        self.list_gains(seam, &mut gains);
    }

    /// Finds the allowed pixels of a row that are next to the region, and says in how many words they lie.
    #[inline(always)]
    fn find_gains(&self, y: usize, gains: &mut [u64]) -> usize {
        let length = gains.len();
        let row = |y: usize| &self.reached[y * self.stride..][..length + 2];
        // Where a row is missing, this one stands in for it and adds nothing.
        let is_last = (y + 1) * self.stride == self.reached.len();
        let (above, own, below) = (row(y.saturating_sub(1)), row(y), row(if is_last { y } else { y + 1 }));
        let allowed = &self.allowed[y * self.stride + 1..][..length];
        let mut words = 0;
        for x in 0..length {
            let wide = |x: usize| own[x] | (above[x] | below[x]) & self.diagonals;
            let sideways = from_left(wide(x), wide(x + 1)) | wide(x + 1) >> 1 | wide(x + 2) << (WORD - 1);
            gains[x] = (sideways | above[x + 1] | below[x + 1]) & allowed[x] & !own[x + 1];
            words += usize::from(gains[x] != 0);
        }
        words
    }

    /// Grows one row, and says how many of its words changed.
    #[inline(always)]
    fn sweep(&mut self, y: usize, gains: &mut [u64]) -> usize {
        let changes = self.find_gains(y, gains);
        if changes > 0 {
            let start = y * self.stride + 1;
            for ((reached, &allowed), &gain) in
                self.reached[start..].iter_mut().zip(&self.allowed[start..]).zip(&*gains)
            {
                *reached |= fill_runs(gain, allowed);
            }
        }
        changes
    }

    /// Grows one row, and lists the words that changed.
    #[inline(always)]
    fn list_gains(&mut self, y: usize, gains: &mut [u64]) {
        if self.find_gains(y, gains) > 0 {
            for (place, &gain) in (y * self.stride + 1..).zip(&*gains).filter(|&(_, &gain)| gain != 0) {
                self.offer(place, gain);
            }
        }
    }

    /// Works through at most `budget` changed words, and says whether that was all.
    fn spread(&mut self, budget: usize) -> bool {
        for _ in 0..budget {
            let Some(place) = self.changed.pop() else { return true };
            let place = place as usize;
            let word = self.reached[place];
            let corners = word & self.diagonals;
            for row in [place.wrapping_sub(self.stride), place + self.stride] {
                if row < self.reached.len() {
                    self.offer(row, word | corners << 1 | corners >> 1);
                    self.offer_sideways(row, corners);
                }
            }
            // Last in is first out, so the flood runs along rows, as memory does.
            self.offer_sideways(place, word);
        }
        false
    }

    #[inline(always)]
    fn offer_sideways(&mut self, place: usize, pixels: u64) {
        self.offer(place - 1, pixels << (WORD - 1));
        self.offer(place + 1, pixels >> (WORD - 1));
    }

    #[inline(always)]
    fn offer(&mut self, place: usize, pixels: u64) {
        let gain = pixels & self.allowed[place] & !self.reached[place];
        if gain != 0 {
            self.reached[place] |= fill_runs(gain, self.allowed[place]);
            self.changed.push(place as u64);
        }
    }
}

/// The runs of `allowed` that hold one of `seeds`, which are all allowed.
#[inline(always)]
fn fill_runs(seeds: u64, allowed: u64) -> u64 {
    // A carry runs from each seed to the high end of its run. The way down takes doubling steps.
    let mut filled = (allowed.wrapping_add(seeds) ^ allowed) & allowed | seeds;
    let mut open = allowed;
    for step in [1, 2, 4, 8, 16, 32] {
        filled |= filled >> step & open;
        open &= open >> step;
    }
    filled
}

fn count_ones(vectors: Vectors, words: &[u64]) -> u64 {
    vectors.run(
        #[inline(always)]
        || words.iter().map(|word| u64::from(word.count_ones())).sum(),
    )
}
