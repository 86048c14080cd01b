//! The inner loops that depend on the instruction set.
//!
//! A wide version does a prefix of the work, in whole vectors, and says how long it is. Plain Rust does the rest,
//! which on other CPUs is all of it.

#![allow(unsafe_code)]
#![cfg_attr(not(target_arch = "x86_64"), allow(unused))]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "x86_64")]
mod counting;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "x86_64")]
mod shuffles;

use ir::Combine;

use super::bits::{BitRows, WORD, is_plain, run_starts};
use super::plane::{Plane, Transposed};
use super::shuffle::{ShuffleRuns, Window};
use crate::processor::{CACHE_LINE, FETCHED_AHEAD};

/// `paint` may read this many labels after the last that it uses.
pub(super) const PAINT_SLACK: usize = 8;

/// Vector instructions that this CPU is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vectors(SimdLevel);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum SimdLevel {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Counting,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Calls the widest of the versions listed that the CPU has. With none, the result is the type's default.
macro_rules! widest {
    ($vectors:expr, $($level:ident => $call:expr),+ $(; Neon => $neon:expr)?) => {
        match $vectors.0 {
            // SAFETY: a level is only made once its features have been detected, and they include those below.
            $(#[cfg(target_arch = "x86_64")]
            level if level >= SimdLevel::$level => unsafe { $call },)+
            $(#[cfg(target_arch = "aarch64")]
            SimdLevel::Neon => unsafe { $neon },)?
            _ => Default::default(),
        }
    };
}

impl Vectors {
    /// What every CPU of this architecture has.
    pub const BASELINE: Self = Self(SimdLevel::Baseline);

    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_detected() && avx512::is_detected() {
            return Self(if counting::is_detected() { SimdLevel::Counting } else { SimdLevel::Avx512 });
        }
        #[cfg(target_arch = "aarch64")]
        if cfg!(all(target_feature = "neon", target_endian = "little")) {
            return Self(SimdLevel::Neon);
        }
        Self::up_to_avx2()
    }

    pub fn up_to_avx2() -> Self {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_detected() {
            return Self(SimdLevel::Avx2);
        }
        Self::BASELINE
    }

    /// Runs `work` compiled for these instructions, as far as it is inlined. Such loops wait for memory, so
    /// AVX-512 would add code and no speed.
    #[inline(always)]
    pub(super) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.0 >= SimdLevel::Avx2 {
            // SAFETY: as in `widest`.
            return unsafe { avx2::run(work) };
        }
        work()
    }

    /// The same with the widest vectors, for a loop that only reads and so can keep up with a cache.
    #[inline(always)]
    pub(super) fn run_widest<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.0 >= SimdLevel::Avx512 {
            // SAFETY: as in `widest`.
            return unsafe { avx512::run(work) };
        }
        self.run(work)
    }

    /// Whether a shuffle can take its bytes from anywhere in a vector of 64.
    pub(super) fn permutes_bytes(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.0 == SimdLevel::Counting;
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Sets a bit for each byte that is not 0.
    pub(super) fn pack(self, bools: &[u8], words: &mut [u64]) {
        let done: usize = widest!(
            self, Avx512 => avx512::pack(bools, words), Avx2 => avx2::pack(bools, words);
            Neon => neon::pack(bools, words)
        );
        let (whole, rest) = bools[done..].as_chunks::<WORD>();
        for (word, bools) in words[done / WORD..].iter_mut().zip(whole) {
            *word = pack_word(bools);
        }
        if !rest.is_empty() {
            let mut padded = [0; WORD];
            padded[..rest.len()].copy_from_slice(rest);
            words[bools.len() / WORD] = pack_word(&padded);
        }
    }

    /// Sets each of `bools` to its bit.
    pub(super) fn unpack(self, words: &[u64], bools: &mut [u8]) {
        let done: usize = widest!(
            self, Avx512 => avx512::unpack(words, bools), Avx2 => avx2::unpack(words, bools);
            Neon => neon::unpack(words, bools)
        );
        let (whole, rest) = bools[done..].as_chunks_mut::<8>();
        let eight_at = |x: usize| BOOLS_OF_BITS[usize::from((words[x / WORD] >> (x % WORD)) as u8)];
        for (index, bools) in whole.iter_mut().enumerate() {
            *bools = eight_at(done + 8 * index);
        }
        if !rest.is_empty() {
            rest.copy_from_slice(&eight_at(done + 8 * whole.len())[..rest.len()]);
        }
    }

    /// Gives each pixel of a run its label, and the others 0, and says how many runs started. The first of `words`
    /// is that before the pixels, and the first of `labels` is that of the last run to start before them.
    pub(super) fn paint(self, words: &[u64], labels: &[i32], out: &mut [i32]) -> usize {
        let (done, mut started): (usize, usize) =
            widest!(self, Avx2 => avx2::paint(words, labels, out); Neon => neon::paint(words, labels, out));
        for (pixels, &[before, word]) in
            out[done..].chunks_mut(WORD).zip(words[done / WORD..].array_windows())
        {
            let starts = run_starts(before, word);
            if is_plain(before, word) {
                pixels.fill(labels[started] & word as i32);
                continue;
            }
            for (x, pixel) in pixels.iter_mut().enumerate() {
                started += (starts >> x & 1) as usize;
                *pixel = labels[started] & -((word >> x & 1) as i32);
            }
        }
        started
    }

    /// Scans on from `carry`, as far as vectors go, and says how far that is.
    pub(super) fn scan_words(self, combine: Combine, terms: &[i32], carry: i32, out: &mut [i32]) -> usize {
        widest!(
            self, Avx2 => avx2::scan(combine, terms, carry, out);
            Neon => neon::scan(combine, terms, carry, out)
        )
    }

    /// The sum of some terms in f64, and the bits after the sign of the least but 0, less 1, and of the greatest.
    pub(super) fn survey(self, terms: &[f32]) -> Option<(f64, [u32; 2])> {
        widest!(self, Avx512 => avx512::survey(terms), Avx2 => avx2::survey(terms))
    }

    /// Adds the number of times that each value occurs in `rows` to its count, or else leaves the rows as they are.
    pub(super) fn count_bytes(self, rows: &mut dyn Iterator<Item = &[u8]>, counts: &mut [u64; 256]) {
        widest!(self, Counting => counting::count(rows, counts))
    }

    /// Does all of the runs or nothing, and says which.
    ///
    /// # Safety
    ///
    /// Each window must be readable, and each vector of the result writable.
    pub(super) unsafe fn shuffle(self, runs: &ShuffleRuns, from: *const u8, to: *mut u8) -> bool {
        match runs {
            ShuffleRuns::InChunks(runs) => {
                widest!(self, Avx2 => shuffles::shuffle(runs, from, to); Neon => neon::shuffle(runs, from, to))
            }
            ShuffleRuns::Whole(runs) => widest!(self, Counting => shuffles::permute(runs, from, to)),
            ShuffleRuns::None => false,
        }
    }

    /// Transposes all of the groups, of `side` columns each, or nothing, and says which.
    ///
    /// # Safety
    ///
    /// There must be `2 * side` rows. Each window must be readable in each, and `lines` rows of the result writable.
    pub(super) unsafe fn transpose(
        self,
        side: usize,
        source: (*const u8, &[usize]),
        groups: &[Vec<Window>],
        lines: usize,
        to: Transposed,
    ) -> bool {
        widest!(
            self, Avx2 => shuffles::transpose(side, source, groups, lines, to);
            Neon => neon::transpose(side, source, groups, lines, to)
        )
    }

    pub(super) fn streamer(self) -> Streamer {
        Streamer(self)
    }
}

impl BitRows {
    /// Fills `words` from as many rows of bools as it holds.
    pub fn pack(self, vectors: Vectors, bools: &Plane, words: &mut [u64]) {
        for (y, row) in words.chunks_exact_mut(self.stride).enumerate() {
            (row[0], row[self.stride - 1]) = (0, 0);
            vectors.pack(bools.row(y, 0..self.width), &mut row[1..self.stride - 1]);
        }
    }
}

/// Starts to fetch the memory that lies a little after `elements`, and is as long.
#[inline(always)]
pub(super) fn fetch_after<T>(elements: &[T]) {
    for line in (0..size_of_val(elements)).step_by(CACHE_LINE) {
        let address = elements.as_ptr().cast::<i8>().wrapping_add(FETCHED_AHEAD + line);
        // SAFETY: every x86-64 processor has SSE, and a prefetch of any address is harmless.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address);
        }
    }
}

/// Copies past the caches. Nothing may touch what it has written until it is dropped.
pub(super) struct Streamer(Vectors);

impl Streamer {
    /// `to` is whole cache lines.
    #[inline(always)]
    pub fn copy(&mut self, from: &[u8], to: &mut [u8]) {
        let done: usize = widest!(self.0, Avx2 => avx2::stream(from, to));
        if done < to.len() {
            to.copy_from_slice(from);
        }
    }

    /// Adds the running sum of `terms`, from `carry`, to `above`, and copies that to `sums`, which starts on a cache
    /// line. Goes as far as vectors do, and says how far that is.
    pub fn integrate(
        &mut self,
        streams: bool,
        terms: &[u8],
        carry: &mut i32,
        above: &mut [i32],
        sums: &mut [i32],
    ) -> usize {
        match streams {
            true => widest!(self.0, Avx2 => avx2::integrate::<true>(terms, carry, above, sums)),
            false => widest!(
                self.0, Avx2 => avx2::integrate::<false>(terms, carry, above, sums);
                Neon => neon::integrate(terms, carry, above, sums)
            ),
        }
    }
}

impl Drop for Streamer {
    fn drop(&mut self) {
        widest!(self.0, Avx2 => std::arch::x86_64::_mm_sfence())
    }
}

/// The bits of each byte, from the lowest.
static BOOLS_OF_BITS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        table[index / 8][index % 8] = ((index / 8) >> (index % 8) & 1) as u8;
        index += 1;
    }
    table
};

#[inline(always)]
fn pack_word(bools: &[u8; WORD]) -> u64 {
    /// A product with this has the lowest bit of each byte of the other factor in its top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    let ones = bools.map(|byte| byte.min(1));
    let eights = ones.as_chunks::<8>().0;
    u64::from_le_bytes(std::array::from_fn(|index| {
        (u64::from_le_bytes(eights[index]).wrapping_mul(GATHER) >> 56) as u8
    }))
}
