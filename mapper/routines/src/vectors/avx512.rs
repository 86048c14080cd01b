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
