//! The inner loops for AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;
use ir::Combine;

use super::{BOOLS_OF_BITS, fetch_after};
use crate::bits::{WORD, is_plain, run_starts};
use crate::element::{Total, with_combine};

pub fn is_detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub fn run<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[target_feature(enable = "avx2")]
#[inline]
pub fn stream(from: &[u8], to: &mut [u8]) -> usize {
    if to.is_empty() {
        return 0;
    }
    for (vector, &bytes) in
        bytemuck::cast_slice_mut::<u8, __m256i>(to).iter_mut().zip(from.as_chunks::<32>().0)
    {
        // SAFETY: the address is that of a vector, and the caller fences before anything else touches it.
        unsafe { _mm256_stream_si256(vector, cast(bytes)) };
    }
    to.len()
}

#[target_feature(enable = "avx2")]
pub fn pack(bools: &[u8], words: &mut [u64]) -> usize {
    let (whole, _) = bools.as_chunks::<WORD>();
    for (word, &bools) in words.iter_mut().zip(whole) {
        let [low, high]: [__m256i; 2] = cast(bools);
        let zeros =
            |half| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_setzero_si256())) as u32);
        *word = !(zeros(low) | zeros(high) << 32);
    }
    whole.len() * WORD
}

#[target_feature(enable = "avx2")]
pub fn unpack(words: &[u64], bools: &mut [u8]) -> usize {
    let own_byte = cast([[0u8; 8], [1; 8], [2; 8], [3; 8]]);
    let own_bit = cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 4]);
    let (vectors, _) = bools.as_chunks_mut::<32>();
    for (bools, &bits) in vectors.iter_mut().zip(bytemuck::cast_slice::<u64, i32>(words)) {
        let bit = _mm256_and_si256(_mm256_shuffle_epi8(_mm256_set1_epi32(bits), own_byte), own_bit);
        *bools = cast(_mm256_min_epu8(bit, _mm256_set1_epi8(1)));
    }
    vectors.len() * 32
}

/// Eight pixels hold at most five runs, so one permutation of the next labels paints them, whatever the pattern.
#[target_feature(enable = "avx2,popcnt")]
pub fn paint(words: &[u64], labels: &[i32], out: &mut [i32]) -> (usize, usize) {
    let widened = |bytes: u64| _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes as i64));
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
            let starts_so_far = bools(starts).wrapping_mul(0x0101_0101_0101_0101);
            let painted = _mm256_permutevar8x32_epi32(cast(next), widened(starts_so_far));
            *pixels = cast(_mm256_sign_epi32(painted, widened(bools(inside))));
            started += starts.count_ones() as usize;
        }
    }
    (whole.len() * WORD, started)
}

#[target_feature(enable = "avx2")]
pub fn scan(combine: Combine, terms: &[i32], carry: i32, out: &mut [i32]) -> usize {
    let (vectors, _) = terms.as_chunks::<8>();
    let mut carry = _mm256_set1_epi32(carry);
    with_combine!(combine, C => {
        let combined = |a, b| match C {
            Combine::Sum => _mm256_add_epi32(a, b),
            Combine::Min => _mm256_min_epi32(a, b),
            Combine::Max => _mm256_max_epi32(a, b),
        };
        let identity = _mm256_set1_epi32(i32::identity(C));
        for (results, &terms) in out.as_chunks_mut::<8>().0.iter_mut().zip(vectors) {
            let ones: __m256i = cast(terms);
            let twos = combined(ones, _mm256_alignr_epi8::<12>(ones, identity));
            let fours = combined(twos, _mm256_alignr_epi8::<8>(twos, identity));
            let halves = _mm256_shuffle_epi32::<0xFF>(fours);
            let swapped = _mm256_permute2x128_si256::<1>(halves, halves);
            let eights = combined(fours, _mm256_blend_epi32::<0x0F>(swapped, identity));
            *results = cast(combined(eights, carry));
            // Only this one operation waits for the vector before.
            carry = combined(carry, combined(halves, swapped));
        }
    });
    vectors.len() * 8
}

/// With `STREAMS`, `sums` starts on a cache line.
#[target_feature(enable = "avx2")]
pub fn integrate<const STREAMS: bool>(
    terms: &[u8],
    carry: &mut i32,
    above: &mut [i32],
    sums: &mut [i32],
) -> usize {
    let (lines, _) = terms.as_chunks::<16>();
    let (above, sums) = (above.as_chunks_mut::<16>().0, sums.as_chunks_mut::<16>().0);
    let mut before = _mm256_set1_epi32(*carry);
    for ((sums, above), &terms) in sums.iter_mut().zip(above).zip(lines) {
        // The running sums of 16 bytes fit 16 bits, so they share one vector.
        let ones = _mm256_cvtepu8_epi16(cast(terms));
        let fours = _mm256_add_epi16(ones, _mm256_slli_epi64::<16>(ones));
        let fours = _mm256_add_epi16(fours, _mm256_slli_epi64::<32>(fours));
        let eights =
            _mm256_add_epi16(fours, _mm256_shuffle_epi8(fours, cast([[[0x8080u16; 4], [0x0706; 4]]; 2])));
        let totals = _mm256_shuffle_epi8(eights, _mm256_set1_epi32(0x8080_0F0E_u32 as i32));
        let swapped = _mm256_permute2x128_si256::<1>(totals, totals);
        let halfway = _mm256_add_epi32(before, _mm256_blend_epi32::<0xF0>(totals, swapped));
        let low = _mm256_add_epi32(before, _mm256_cvtepu16_epi32(_mm256_castsi256_si128(eights)));
        let high = _mm256_add_epi32(halfway, _mm256_cvtepu16_epi32(_mm256_extracti128_si256::<1>(eights)));
        before = _mm256_add_epi32(before, _mm256_add_epi32(totals, swapped));
        let [above_low, above_high]: [__m256i; 2] = cast(*above);
        let results = [_mm256_add_epi32(low, above_low), _mm256_add_epi32(high, above_high)];
        *above = cast(results);
        if STREAMS {
            stream(bytemuck::cast_slice(&results), bytemuck::cast_slice_mut(sums));
        } else {
            fetch_after(sums);
            *sums = cast(results);
        }
    }
    *carry = _mm256_cvtsi256_si32(before);
    lines.len() * 16
}

#[target_feature(enable = "avx2")]
pub fn survey(terms: &[f32]) -> Option<(f64, [u32; 2])> {
    let (whole, []) = terms.as_chunks::<32>() else { return None };
    let (mut sums, ones) = ([_mm256_setzero_pd(); 8], _mm256_set1_epi32(-1));
    let (mut least, mut greatest) = ([ones; 2], [_mm256_setzero_si256(); 2]);
    for terms in whole {
        for (sum, &half) in sums.iter_mut().zip(terms.as_chunks::<4>().0) {
            *sum = _mm256_add_pd(*sum, _mm256_cvtps_pd(cast(half)));
        }
        for (at, &bits) in terms.as_chunks::<8>().0.iter().enumerate() {
            let size = _mm256_add_epi32(cast(bits), cast(bits));
            least[at % 2] = _mm256_min_epu32(least[at % 2], _mm256_add_epi32(size, ones));
            greatest[at % 2] = _mm256_max_epu32(greatest[at % 2], size);
        }
    }
    let sum: [f64; 4] = cast(sums.into_iter().reduce(|a, b| _mm256_add_pd(a, b))?);
    let least: [u32; 8] = cast(_mm256_min_epu32(least[0], least[1]));
    let greatest: [u32; 8] = cast(_mm256_max_epu32(greatest[0], greatest[1]));
    Some((sum.into_iter().sum(), [least.into_iter().min()?, greatest.into_iter().max()?]))
}
