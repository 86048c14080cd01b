//! What is known of the processor besides its instruction set.

use std::sync::LazyLock;

pub const CACHE_LINE: usize = 64;
/// About what one program can count on of the last cache, which it shares with others.
pub const LAST_CACHE_BYTES: usize = 12 << 20;

/// The size of one core's second-level cache.
pub fn second_cache_bytes() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        #[cfg(target_arch = "x86_64")]
        if let kibibytes @ 1.. = std::arch::x86_64::__cpuid(0x8000_0006).ecx >> 16 {
            return (kibibytes as usize) << 10;
        }
        512 << 10
    });
    *BYTES
}

/// Whether a load for each lane is faster than a gather instruction, as it is on AMD's processors.
#[cfg(target_arch = "x86_64")]
pub fn has_slow_gathers() -> bool {
    static IS_AMD: LazyLock<bool> =
        LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Auth");
    *IS_AMD
}
/// How many bytes ahead a stream of accesses asks for its memory.
pub const FETCHED_AHEAD: usize = 2048;

/// Whether AVX-512 can permute the bytes of two registers, as it can since Ice Lake and Zen 4.
pub fn permutes_bytes() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512vbmi");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether a result of this size is written faster past the caches. If not, its memory is fetched ahead instead.
pub fn gains_by_streaming(bytes: u64) -> bool {
    /// Below this, the last cache takes ordinary stores faster.
    const STREAMED_BYTES: u64 = 16 << 20;

    // The Xeons that lack those permutations keep so few streamed lines in flight that ordinary stores beat them.
    #[cfg(target_arch = "x86_64")]
    let has_fast_streams = permutes_bytes() || !is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    let has_fast_streams = false;
    has_fast_streams && bytes >= STREAMED_BYTES
}
