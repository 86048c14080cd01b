//! The inner loops for AVX-512.

use std::arch::x86_64::*;

use bytemuck::cast;

use crate::bits::WORD;

pub fn is_detected() -> bool {
    is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw")
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn run<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn pack(bools: &[u8], words: &mut [u64]) -> usize {
    let (whole, _) = bools.as_chunks::<WORD>();
    for (word, &bools) in words.iter_mut().zip(whole) {
        *word = _mm512_test_epi8_mask(cast(bools), cast(bools));
    }
    whole.len() * WORD
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn unpack(words: &[u64], bools: &mut [u8]) -> usize {
    let (whole, _) = bools.as_chunks_mut::<WORD>();
    for (bools, &word) in whole.iter_mut().zip(words) {
        *bools = cast(_mm512_maskz_set1_epi8(word, 1));
    }
    whole.len() * WORD
}

#[target_feature(enable = "avx512f,avx512bw")]
pub fn survey(terms: &[f32]) -> Option<(f64, [u32; 2])> {
    let (whole, []) = terms.as_chunks::<64>() else { return None };
    let (mut sums, ones) = ([_mm512_setzero_pd(); 8], _mm512_set1_epi32(-1));
    let (mut least, mut greatest) = ([ones; 4], [_mm512_setzero_si512(); 4]);
    for terms in whole {
        for (sum, &half) in sums.iter_mut().zip(terms.as_chunks::<8>().0) {
            *sum = _mm512_add_pd(*sum, _mm512_cvtps_pd(cast(half)));
        }
        for (at, &bits) in terms.as_chunks::<16>().0.iter().enumerate() {
            let size = _mm512_add_epi32(cast(bits), cast(bits));
            least[at] = _mm512_min_epu32(least[at], _mm512_add_epi32(size, ones));
            greatest[at] = _mm512_max_epu32(greatest[at], size);
        }
    }
    let sum = _mm512_reduce_add_pd(sums.into_iter().reduce(|a, b| _mm512_add_pd(a, b))?);
    let least = _mm512_reduce_min_epu32(least.into_iter().reduce(|a, b| _mm512_min_epu32(a, b))?);
    Some((sum, [least, _mm512_reduce_max_epu32(greatest.into_iter().reduce(|a, b| _mm512_max_epu32(a, b))?)]))
}
