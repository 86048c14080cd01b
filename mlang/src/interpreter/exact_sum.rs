//! Adds f32s without error, in a fixed-point number that is wide enough for all of them (Kulisch's accumulator).

/// An f32 is below 2²⁷⁷ units of 2⁻¹⁴⁹. An image's 2³⁰ terms and a sign take 31 bits more.
const WORDS: usize = 5;
const UNIT_EXPONENT: i32 = -149;

type Wide = [u64; WORDS];

#[derive(Default)]
pub struct ExactSum {
    /// The finite terms in two's complement, the low word first.
    finite: Wide,
    /// The sum of the infinities and NaNs, which no order changes.
    not_finite: f32,
}

impl ExactSum {
    pub fn add(&mut self, term: f32) {
        if !term.is_finite() {
            self.not_finite += term;
            return;
        }
        let (exponent, fraction) = (term.to_bits() >> 23 & 0xFF, term.to_bits() & 0x7F_FFFF);
        let (significand, place) =
            if exponent == 0 { (fraction, 0) } else { (fraction | 1 << 23, exponent - 1) };
        let size = i128::from(significand) << (place % 64);
        let mut carry = if term < 0.0 { -size } else { size };
        for word in &mut self.finite[place as usize / 64..] {
            carry += i128::from(*word);
            *word = carry as u64;
            carry >>= 64;
        }
    }

    /// The nearest f32, with ties to even.
    pub fn rounded(&self) -> f32 {
        if self.not_finite != 0.0 {
            return self.not_finite;
        }
        if (self.finite[WORDS - 1] as i64) < 0 {
            -nearest(negated(self.finite))
        } else {
            nearest(self.finite)
        }
    }
}

fn negated(number: Wide) -> Wide {
    let mut carry = true;
    number.map(|word| {
        let sum;
        (sum, carry) = (!word).overflowing_add(carry.into());
        sum
    })
}

fn nearest(number: Wide) -> f32 {
    let top = number.iter().rposition(|&word| word != 0).unwrap_or(0).max(1);
    let leading = u128::from(number[top]) << 64 | u128::from(number[top - 1]);
    let excess = 64_u32.saturating_sub(leading.leading_zeros());
    // Of the bits below the first 64, it matters only whether any is set.
    let is_inexact = leading.trailing_zeros() < excess || number[..top - 1].iter().any(|&word| word != 0);
    let rounded = ((leading >> excess) as u64 | u64::from(is_inexact)) as f32;
    let exponent = UNIT_EXPONENT + 64 * (top as i32 - 1) + excess as i32;
    (f64::from(rounded) * 2_f64.powi(exponent)) as f32
}
