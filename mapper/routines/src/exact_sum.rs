//! Adds f32s without rounding, and rounds the total once.
//!
//! An f64 has 29 more bits than an f32. So the f64 sum of a block is exact if its terms are alike in size, as they mostly
//! are. If not, their leading bits are split off and added apart, as in Rump, Ogita and Oishi's summation. The exact
//! sums of blocks go into a long fixed-point number.

use crate::Vectors;

/// The terms that are added in f64. Their sum needs this many more bits than each.
const BLOCK_BITS: i32 = 12;
/// Independent sums, which keep the adders busy.
const LANES: usize = 32;
/// The exponent of the last bit of the least f32.
const LEAST_EXPONENT: i32 = -149;
const DIGIT_BITS: i32 = 32;
/// Enough for 2⁶⁴ terms.
const DIGITS: usize = 11;

#[derive(Clone, Copy, Default)]
pub(crate) struct ExactSum {
    /// In units of the least f32. Their carries wait until the end.
    digits: [i128; DIGITS],
    /// The sum of the terms that are not finite, or 0.
    beyond: f32,
}

impl ExactSum {
    #[inline(always)]
    pub fn add(&mut self, vectors: Vectors, terms: &[f32]) {
        for block in terms.chunks(1 << BLOCK_BITS) {
            let (sum, [least, greatest]) = vectors.survey(block).unwrap_or_else(|| survey(block));
            // A subnormal's last bit is that of the least normal number.
            let exponent = |size: u32| (size >> 24).max(1) as i32 - 127;
            let (lowest, top) = (exponent(least) - 23, exponent(greatest) + 1);
            if !sum.is_finite() {
                self.beyond += sum as f32;
            } else if top - lowest + BLOCK_BITS <= f64::MANTISSA_DIGITS as i32 {
                self.add_exact(sum);
            } else {
                self.add_in_parts(block, lowest, top);
            }
        }
    }

    /// The terms are multiples of 2 to the `lowest`, and below 2 to the `top`.
    #[inline(always)]
    fn add_in_parts(&mut self, block: &[f32], lowest: i32, top: i32) {
        const PIECE_BITS: i32 = 10;
        const PART_BITS: i32 = f64::MANTISSA_DIGITS as i32 - PIECE_BITS - 1;
        let mut rests = [0.0; 1 << PIECE_BITS];
        for piece in block.chunks(rests.len()) {
            rests[piece.len()..].fill(0.0);
            rests.iter_mut().zip(piece).for_each(|(rest, &term)| *rest = term.into());
            for above in (lowest + 1..=top).rev().step_by(PART_BITS as usize) {
                // Adding this rounds a term to the part's last bit.
                let rounder = 1.5 * power_of_two(above - PART_BITS + 52);
                let mut sums = [0.0; LANES];
                for rests in rests[..piece.len().next_multiple_of(LANES)].as_chunks_mut::<LANES>().0 {
                    for (sum, rest) in sums.iter_mut().zip(rests) {
                        let part = *rest + rounder - rounder;
                        (*sum, *rest) = (*sum + part, *rest - part);
                    }
                }
                self.add_exact(across(sums));
            }
        }
    }

    /// Adds a multiple of the least f32.
    fn add_exact(&mut self, sum: f64) {
        if sum != 0.0 {
            let bits = sum.abs().to_bits();
            let (size, place) =
                (i128::from(bits & ((1 << 52) - 1) | 1 << 52), (bits >> 52) as i32 - 1075 - LEAST_EXPONENT);
            let size = if place < 0 { size >> -place } else { size << (place % DIGIT_BITS) };
            self.digits[(place.max(0) / DIGIT_BITS) as usize] += if sum < 0.0 { -size } else { size };
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.digits.iter_mut().zip(other.digits).for_each(|(digit, other)| *digit += other);
        self.beyond += other.beyond;
    }

    pub fn rounded(&self) -> f32 {
        if self.beyond != 0.0 {
            return if self.beyond.is_nan() { f32::NAN } else { self.beyond };
        }
        let with_carries = |sign: i128| {
            let mut carry = 0;
            let digits = self.digits.map(|digit| {
                let column = sign * digit + carry;
                carry = column >> DIGIT_BITS;
                column as u32
            });
            (carry == 0).then_some((sign as f32, digits))
        };
        let (sign, digits) = with_carries(1).or_else(|| with_carries(-1)).expect("the total fits");
        // Two digits hold all the bits that are kept. The last also records whether any lower one is set.
        let low = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(1);
        let is_inexact = digits[..low].iter().any(|&digit| digit != 0);
        let leading =
            u64::from(digits[low + 1]) << DIGIT_BITS | u64::from(digits[low]) | u64::from(is_inexact);
        sign * (f64::from(leading as f32) * power_of_two(low as i32 * DIGIT_BITS + LEAST_EXPONENT)) as f32
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The sum in f64, and the bits after the sign of about the least term but 0, and of the greatest.
#[inline(always)]
fn survey(block: &[f32]) -> (f64, [u32; 2]) {
    let (mut sums, mut least, mut greatest) = ([0.0; LANES], u32::MAX, 0);
    let (whole, rest) = block.as_chunks::<LANES>();
    for terms in whole {
        sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += f64::from(term));
    }
    for size in block.iter().map(|term| term.to_bits() << 1) {
        // Just below its own size, a zero wraps round to the greatest.
        (least, greatest) = (least.min(size.wrapping_sub(1)), greatest.max(size));
    }
    (rest.iter().fold(across(sums), |sum, &term| sum + f64::from(term)), [least, greatest])
}

#[inline(always)]
fn across(mut sums: [f64; LANES]) -> f64 {
    for half in [16, 8, 4, 2, 1] {
        (0..half).for_each(|lane| sums[lane] += sums[lane + half]);
    }
    sums[0]
}
