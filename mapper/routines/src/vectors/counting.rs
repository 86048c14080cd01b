//! Counts bytes with AVX-512, twice as fast as by increments and whatever their values.
//!
//! The bytes are sorted into four buckets by their top two bits. The other six bits select one bit of a 64-bit
//! lane, and carry-save adders count those bits position by position.

use std::arch::x86_64::*;

use bytemuck::cast;

/// So many bytes are sorted at a time. The groups that they fill are too few to overflow a byte's count.
const PIECE: usize = 2048;
/// So many bytes of a bucket go through the adders at a time: 16 vectors of 8 lanes.
const GROUP: usize = 128;

struct Bucket {
    /// Whole vectors are stored and loaded, so there is room after the last byte.
    bytes: [u8; GROUP + PIECE + 64],
    /// The bits of weight 1, 2, 4 and 8 of each lane's count for each position.
    digits: [__m512i; 4],
}

/// Intel has had these since Ice Lake, and AMD since Zen 4.
pub fn is_detected() -> bool {
    is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512bitalg")
        && is_x86_feature_detected!("gfni")
}

#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512vbmi2,avx512bitalg,gfni,popcnt")]
pub fn count(rows: &mut dyn Iterator<Item = &[u8]>, counts: &mut [u64; 256]) {
    let mut buckets = [(); 4].map(|()| Bucket { bytes: [0; _], digits: [_mm512_setzero_si512(); 4] });
    let mut lengths = [0; 4];
    for piece in rows.flat_map(|row| row.chunks(PIECE)) {
        let (vectors, rest) = piece.as_chunks::<64>();
        rest.iter().for_each(|&value| counts[usize::from(value)] += 1);
        for &vector in vectors {
            let values: __m512i = cast(vector);
            let (top, next) =
                (_mm512_movepi8_mask(values), _mm512_movepi8_mask(_mm512_add_epi8(values, values)));
            let members = [!top & !next, !top & next, top & !next, top & next];
            for index in 0..4 {
                let sorted: [u8; 64] = cast(_mm512_maskz_compress_epi8(members[index], values));
                buckets[index].bytes[lengths[index]..][..64].copy_from_slice(&sorted);
                lengths[index] += members[index].count_ones() as usize;
            }
        }
        for ((bucket, length), counts) in buckets.iter_mut().zip(&mut lengths).zip(counts.as_chunks_mut().0) {
            if *length >= GROUP {
                bucket.add_groups(*length / GROUP, counts);
                *length %= GROUP;
            }
        }
    }
    for (index, bucket) in buckets.iter().enumerate() {
        bucket.bytes[..lengths[index]].iter().for_each(|&value| counts[usize::from(value)] += 1);
        for (weight, &digit) in bucket.digits.iter().enumerate() {
            add_counts(count_positions(digit), weight, &mut counts.as_chunks_mut().0[index]);
        }
    }
}

impl Bucket {
    /// Counts the first groups, and moves the next to the front.
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512bitalg,gfni")]
    #[inline]
    fn add_groups(&mut self, groups: usize, counts: &mut [u64; 64]) {
        let mut digits = self.digits;
        let mut sixteens = _mm512_setzero_si512();
        for start in (0..groups).map(|group| group * GROUP) {
            let group = &self.bytes[start..][..GROUP + 8];
            // A rotation heeds only a lane's lowest six bits, so eight overlapping loads bring 64 bytes there.
            let selected = |index: usize| {
                let bytes: [u8; 64] =
                    *group[index / 8 * 64 + index % 8..].first_chunk().expect("there is room");
                _mm512_rolv_epi64(_mm512_set1_epi64(1), cast(bytes))
            };
            let mut add = |weight: usize, a, b| {
                let carry = _mm512_ternarylogic_epi64::<0xE8>(digits[weight], a, b);
                digits[weight] = _mm512_ternarylogic_epi64::<0x96>(digits[weight], a, b);
                carry
            };
            let mut carries = [_mm512_setzero_si512(); 8];
            for (pair, carry) in carries.iter_mut().enumerate() {
                *carry = add(0, selected(2 * pair), selected(2 * pair + 1));
            }
            for weight in 1..4 {
                for pair in 0..8 >> weight {
                    carries[pair] = add(weight, carries[2 * pair], carries[2 * pair + 1]);
                }
            }
            sixteens = _mm512_add_epi8(sixteens, count_positions(carries[0]));
        }
        self.digits = digits;
        add_counts(sixteens, 4, counts);
        self.bytes.copy_within(groups * GROUP..(groups + 1) * GROUP, 0);
    }
}

/// For each of the 64 positions, in a byte, how many of the 8 lanes have that bit.
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi,avx512bitalg,gfni")]
#[inline]
fn count_positions(lanes: __m512i) -> __m512i {
    let across: [u8; 64] = std::array::from_fn(|index| (index % 8 * 8 + index / 8) as u8);
    let bytes_transposed = _mm512_permutexvar_epi8(cast(across), lanes);
    let each_bit = cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 8]);
    _mm512_popcnt_epi8(_mm512_gf2p8affine_epi64_epi8::<0>(each_bit, bytes_transposed))
}

#[inline(always)]
fn add_counts(more: __m512i, weight: usize, counts: &mut [u64; 64]) {
    for (count, more) in counts.iter_mut().zip(cast::<_, [u8; 64]>(more)) {
        *count += u64::from(more) << weight;
    }
}
