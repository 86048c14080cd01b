//! The inner loops for NEON.

use std::arch::aarch64::*;

use bytemuck::cast;
use ir::Combine;

use super::BOOLS_OF_BITS;
use crate::bits::{WORD, is_plain, run_starts};
use crate::element::{Total, with_combine};
use crate::plane::Transposed;
use crate::shuffle::{CHUNK, ShuffleRun, Turn, Window};

const OWN_BIT: [[u8; 8]; 2] = [[1, 2, 4, 8, 16, 32, 64, 128]; 2];

/// Each bool becomes its own bit of a byte, and three rounds of sums of pairs add up eight of those.
#[target_feature(enable = "neon")]
pub fn pack(bools: &[u8], words: &mut [u64]) -> usize {
    let (whole, _) = bools.as_chunks::<WORD>();
    for (word, &bools) in words.iter_mut().zip(whole) {
        let vectors: [uint8x16_t; 4] = cast(bools);
        let [a, b, c, d] = vectors.map(|bools| vandq_u8(vtstq_u8(bools, bools), cast(OWN_BIT)));
        let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
        *word = cast(vget_low_u8(vpaddq_u8(fours, fours)));
    }
    whole.len() * WORD
}

#[target_feature(enable = "neon")]
pub fn unpack(words: &[u64], bools: &mut [u8]) -> usize {
    let (whole, _) = bools.as_chunks_mut::<WORD>();
    for (bools, &word) in whole.iter_mut().zip(words) {
        *bools = cast([0u8, 2, 4, 6].map(|first| {
            let own_byte = vqtbl1q_u8(cast([word; 2]), cast([[first; 8], [first + 1; 8]]));
            vminq_u8(vandq_u8(own_byte, cast(OWN_BIT)), vdupq_n_u8(1))
        }));
    }
    whole.len() * WORD
}

/// Eight pixels hold at most five runs, so look-ups in the next labels paint them, whatever the pattern.
#[target_feature(enable = "neon")]
pub fn paint(words: &[u64], labels: &[i32], out: &mut [i32]) -> (usize, usize) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

    let bools = |bits: u8| u64::from_le_bytes(BOOLS_OF_BITS[usize::from(bits)]);
    let (whole, _) = out.as_chunks_mut::<WORD>();
    let mut started = 0;
    for (pixels, &[before, word]) in whole.iter_mut().zip(words.array_windows()) {
        if is_plain(before, word) {
            *pixels = [labels[started] & word as i32; WORD];
            continue;
        }
        let eights = word.to_le_bytes().into_iter().zip(run_starts(before, word).to_le_bytes());
        for (pixels, (inside, starts)) in pixels.as_chunks_mut::<8>().0.iter_mut().zip(eights) {
            let next: [i32; 8] = *labels[started..].first_chunk().expect("the labels have slack");
            let [low, high]: [uint8x16_t; 2] = cast(next);
            let starts_so_far = bools(starts).wrapping_mul(EACH_BYTE);
            // A pixel outside the runs looks past the labels, which gives 0.
            let offsets = starts_so_far << 2 | bools(!inside) << 7;
            *pixels = cast([0u8, 4].map(|first| {
                let own = vqtbl1q_u8(cast([offsets; 2]), cast([0, 1, 2, 3].map(|at| [first + at; 4])));
                vqtbl2q_u8(uint8x16x2_t(low, high), vorrq_u8(own, cast([[0u8, 1, 2, 3]; 4])))
            }));
            started += (starts_so_far >> 56) as usize;
        }
    }
    (whole.len() * WORD, started)
}

#[target_feature(enable = "neon")]
pub fn scan(combine: Combine, terms: &[i32], carry: i32, out: &mut [i32]) -> usize {
    let (vectors, _) = terms.as_chunks::<4>();
    let mut carry = vdupq_n_s32(carry);
    with_combine!(combine, C => {
        let combined = |a, b| match C {
            Combine::Sum => vaddq_s32(a, b),
            Combine::Min => vminq_s32(a, b),
            Combine::Max => vmaxq_s32(a, b),
        };
        let identity = vdupq_n_s32(i32::identity(C));
        for (results, &terms) in out.as_chunks_mut::<4>().0.iter_mut().zip(vectors) {
            let ones: int32x4_t = cast(terms);
            let twos = combined(ones, vextq_s32::<3>(identity, ones));
            let fours = combined(twos, vextq_s32::<2>(identity, twos));
            *results = cast(combined(fours, carry));
            // Only this one operation waits for the vector before.
            carry = combined(carry, vdupq_laneq_s32::<3>(fours));
        }
    });
    vectors.len() * 4
}

#[target_feature(enable = "neon")]
pub fn integrate(terms: &[u8], carry: &mut i32, above: &mut [i32], sums: &mut [i32]) -> usize {
    let (eights, _) = terms.as_chunks::<8>();
    let (above, sums) = (above.as_chunks_mut::<8>().0, sums.as_chunks_mut::<8>().0);
    let (mut before, zero) = (vdupq_n_s32(*carry), vdupq_n_s16(0));
    for ((sums, above), &terms) in sums.iter_mut().zip(above).zip(eights) {
        // The running sums of 8 bytes fit 16 bits, so they share one vector.
        let ones = vreinterpretq_s16_u16(vmovl_u8(cast(terms)));
        let twos = vaddq_s16(ones, vextq_s16::<7>(zero, ones));
        let fours = vaddq_s16(twos, vextq_s16::<6>(zero, twos));
        let all = vaddq_s16(fours, vextq_s16::<4>(zero, fours));
        let [low, high] = cast::<_, [int32x4_t; 2]>(*above).map(|above| vaddq_s32(above, before));
        *above = cast([vaddw_s16(low, vget_low_s16(all)), vaddw_high_s16(high, all)]);
        *sums = *above;
        before = vaddw_s16(before, vdup_laneq_s16::<7>(all));
    }
    *carry = vgetq_lane_s32::<0>(before);
    eights.len() * 8
}

/// # Safety
///
/// Each window must be readable, and each vector of the result writable.
#[target_feature(enable = "neon")]
pub unsafe fn shuffle(runs: &[ShuffleRun<Turn>], from: *const u8, to: *mut u8) -> bool {
    for run in runs {
        // SAFETY: the caller's promise. A few turns are copied out, so that they stay in registers.
        unsafe {
            match run.turns[..] {
                [a] => shuffle_run(run, [a], from, to),
                [a, b] => shuffle_run(run, [a, b], from, to),
                [a, b, c] => shuffle_run(run, [a, b, c], from, to),
                [a, b, c, d] => shuffle_run(run, [a, b, c, d], from, to),
                _ => shuffle_run(run, run.turns.iter().copied(), from, to),
            }
        }
    }
    true
}

#[target_feature(enable = "neon")]
#[inline]
unsafe fn shuffle_run(
    run: &ShuffleRun<Turn>,
    turns: impl IntoIterator<Item = Turn> + Clone,
    from: *const u8,
    to: *mut u8,
) {
    let &ShuffleRun { from_step, to_step, count, .. } = run;
    let (mut from, mut to) = (from.wrapping_add(run.from), to.wrapping_add(run.to));
    for _ in 0..count {
        let mut halves = [vdupq_n_u8(0); 2];
        for Turn { starts, orders } in turns.clone() {
            for (at, half) in halves.iter_mut().enumerate() {
                // SAFETY: the promise of `shuffle`'s caller.
                *half = vqtbx1q_u8(*half, unsafe { vld1q_u8(from.add(starts[at])) }, cast(orders[at]));
            }
        }
        // SAFETY: as above.
        unsafe { to.cast::<[uint8x16_t; 2]>().write_unaligned(halves) };
        (from, to) = (from.wrapping_offset(from_step), to.wrapping_add(to_step));
    }
}

/// Transposes a block of `side` x `side` elements at a time.
///
/// # Safety
///
/// There must be rows for a block. Each window must be readable in each, and `lines` rows of the result writable.
#[target_feature(enable = "neon")]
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

#[target_feature(enable = "neon")]
unsafe fn transpose_blocks<const SIDE: usize>(
    (from, rows): (*const u8, &[usize]),
    groups: &[Vec<Window>],
    lines: usize,
    to: Transposed,
) {
    for first in (0..rows.len()).step_by(SIDE).map(|first| first.min(rows.len() - SIDE)) {
        for (group, windows) in groups.iter().enumerate() {
            let (top, mut block) = (group * SIDE, [vdupq_n_u8(0); SIDE]);
            for window in windows {
                for (vector, row) in block.iter_mut().zip(&rows[first..][..SIDE]) {
                    // SAFETY: the promise of `transpose`'s caller.
                    let chunk = unsafe { vld1q_u8(from.wrapping_add(row + window.start)) };
                    *vector = vqtbx1q_u8(*vector, chunk, cast(window.order));
                }
            }
            for _ in 0..SIDE.ilog2() {
                block = interleave(block);
            }
            let corner = to.start.wrapping_add(top * to.pitch + first * (CHUNK / SIDE));
            for (line, &vector) in block.iter().enumerate() {
                if top + line < lines {
                    // SAFETY: as above.
                    unsafe { vst1q_u8(corner.add(line * to.pitch), vector) };
                }
            }
        }
    }
}

/// A perfect shuffle of a block. It rotates the bits of each element's position, so some in a row swap the axes.
#[target_feature(enable = "neon")]
#[inline]
fn interleave<const SIDE: usize>(block: [uint8x16_t; SIDE]) -> [uint8x16_t; SIDE] {
    let mut mixed = block;
    for (at, pair) in mixed.as_chunks_mut::<2>().0.iter_mut().enumerate() {
        let (a, b) = (block[at], block[at + SIDE / 2]);
        *pair = match SIDE {
            16 => [vzip1q_u8(a, b), vzip2q_u8(a, b)],
            8 => cast([vzip1q_u16(cast(a), cast(b)), vzip2q_u16(cast(a), cast(b))]),
            4 => cast([vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]),
            _ => cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]),
        };
    }
    mixed
}
