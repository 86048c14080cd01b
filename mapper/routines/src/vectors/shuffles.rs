//! The shuffles and transpositions that move pixels, for AVX2 and for AVX-512 with VBMI.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::plane::Transposed;
use crate::processor::CACHE_LINE;
use crate::shuffle::{CHUNK, ShuffleRun, Turn, WIDE, Window};

/// # Safety
///
/// Each window must be readable, and each vector of the result writable.
#[target_feature(enable = "avx2")]
pub unsafe fn shuffle(runs: &[ShuffleRun<Turn>], from: *const u8, to: *mut u8) -> bool {
    for run in runs {
        // SAFETY: the caller's promise. A few turns are copied out, so that they stay in registers.
        unsafe {
            match &run.turns[..] {
                [a] => shuffle_run(run, [loaded(a)], from, to),
                [a, b] => shuffle_run(run, [loaded(a), loaded(b)], from, to),
                [a, b, c] => shuffle_run(run, [loaded(a), loaded(b), loaded(c)], from, to),
                [a, b, c, d] => shuffle_run(run, [loaded(a), loaded(b), loaded(c), loaded(d)], from, to),
                turns => shuffle_run(run, turns.iter().map(loaded), from, to),
            }
        }
    }
    true
}

#[inline(always)]
fn loaded(turn: &Turn) -> ([usize; 2], __m256i) {
    (turn.starts, cast(turn.orders))
}

#[target_feature(enable = "avx2")]
#[inline]
unsafe fn shuffle_run(
    run: &ShuffleRun<Turn>,
    turns: impl IntoIterator<Item = ([usize; 2], __m256i)> + Clone,
    from: *const u8,
    to: *mut u8,
) {
    let &ShuffleRun { from_step, to_step, count, .. } = run;
    let (mut from, mut to) = (from.wrapping_add(run.from), to.wrapping_add(run.to));
    for _ in 0..count {
        let mut vector = _mm256_setzero_si256();
        for ([low, high], order) in turns.clone() {
            // SAFETY: the promise of `shuffle`'s caller.
            let chunks = unsafe { _mm256_loadu2_m128i(from.add(high).cast(), from.add(low).cast()) };
            vector = _mm256_or_si256(vector, _mm256_shuffle_epi8(chunks, order));
        }
        // SAFETY: as above.
        unsafe { _mm256_storeu_si256(to.cast(), vector) };
        (from, to) = (from.wrapping_offset(from_step), to.wrapping_add(to_step));
    }
}

/// # Safety
///
/// As for [`shuffle`].
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
pub unsafe fn permute(runs: &[ShuffleRun<Window<WIDE>>], from: *const u8, to: *mut u8) -> bool {
    let loaded =
        |window: &Window<WIDE>| (window.start, cast(window.order), !_mm512_movepi8_mask(cast(window.order)));
    for run in runs {
        // SAFETY: the caller's promise.
        unsafe {
            match &run.turns[..] {
                [a] => permute_run(run, [loaded(a)], from, to),
                [a, b] => permute_run(run, [loaded(a), loaded(b)], from, to),
                [a, b, c] => permute_run(run, [loaded(a), loaded(b), loaded(c)], from, to),
                [a, b, c, d] => permute_run(run, [loaded(a), loaded(b), loaded(c), loaded(d)], from, to),
                windows => permute_run(run, windows.iter().map(loaded), from, to),
            }
        }
    }
    true
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi")]
#[inline]
unsafe fn permute_run(
    run: &ShuffleRun<Window<WIDE>>,
    windows: impl IntoIterator<Item = (usize, __m512i, __mmask64)> + Clone,
    from: *const u8,
    to: *mut u8,
) {
    let &ShuffleRun { from_step, to_step, count, .. } = run;
    let (mut from, mut to) = (from.wrapping_add(run.from), to.wrapping_add(run.to));
    for _ in 0..count {
        let mut vector = _mm512_setzero_si512();
        for (start, order, taken) in windows.clone() {
            // SAFETY: the promise of `permute`'s caller.
            vector = _mm512_mask_permutexvar_epi8(vector, taken, order, unsafe {
                _mm512_loadu_si512(from.add(start).cast())
            });
        }
        // SAFETY: as above.
        unsafe { _mm512_storeu_si512(to.cast(), vector) };
        (from, to) = (from.wrapping_offset(from_step), to.wrapping_add(to_step));
    }
}

/// Transposes two blocks of `side` x `side` elements at a time, one in each half of the vectors.
///
/// # Safety
///
/// There must be rows for both blocks. Each window must be readable in each, and `lines` rows of the result writable.
#[target_feature(enable = "avx2")]
pub unsafe fn transpose(
    side: usize,
    source: (*const u8, &[usize]),
    groups: &[Vec<Window>],
    lines: usize,
    to: Transposed,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match side {
            16 => transpose_blocks::<16>(source, groups, lines, to),
            8 => transpose_blocks::<8>(source, groups, lines, to),
            4 => transpose_blocks::<4>(source, groups, lines, to),
            _ => transpose_blocks::<2>(source, groups, lines, to),
        }
    }
    true
}

#[target_feature(enable = "avx2")]
unsafe fn transpose_blocks<const SIDE: usize>(
    (from, rows): (*const u8, &[usize]),
    groups: &[Vec<Window>],
    lines: usize,
    to: Transposed,
) {
    let after = groups.last().and_then(|windows| windows.last()).map_or(0, |last| last.start + CACHE_LINE);
    for pair in 0..rows.len().div_ceil(2 * SIDE) {
        let first = (pair * 2 * SIDE).min(rows.len() - 2 * SIDE);
        let rows = &rows[first..][..2 * SIDE];
        // Hardware does not follow this many rows, and the columns after these are likely to come next.
        for row in if groups.len() > 1 { rows } else { &[] } {
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(row + after).cast());
        }
        for (group, windows) in groups.iter().enumerate() {
            let (top, mut block) = (group * SIDE, [_mm256_setzero_si256(); SIDE]);
            for window in windows {
                let (start, order) = (from.wrapping_add(window.start), cast([window.order; 2]));
                for (at, vector) in block.iter_mut().enumerate() {
                    let (low, high) = (start.wrapping_add(rows[at]), start.wrapping_add(rows[at + SIDE]));
                    // SAFETY: the promise of `transpose`'s caller.
                    let chunks = unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) };
                    *vector = _mm256_or_si256(*vector, _mm256_shuffle_epi8(chunks, order));
                }
            }
            for _ in 0..SIDE.ilog2() {
                block = interleave(block);
            }
            let corner = to.start.wrapping_add(top * to.pitch + first * (CHUNK / SIDE));
            for (line, &vector) in block.iter().enumerate() {
                if top + line < lines {
                    // SAFETY: as above.
                    unsafe { _mm256_storeu_si256(corner.add(line * to.pitch).cast(), vector) };
                }
            }
        }
    }
}

/// A perfect shuffle of a block. It rotates the bits of each element's position, so some in a row swap the axes.
#[target_feature(enable = "avx2")]
#[inline]
fn interleave<const SIDE: usize>(block: [__m256i; SIDE]) -> [__m256i; SIDE] {
    let mut mixed = block;
    for (at, pair) in mixed.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        let (a, b) = (block[at], block[at + SIDE / 2]);
        *pair = match SIDE {
            16 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
            8 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
            4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
            _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
        };
    }
    mixed
}
