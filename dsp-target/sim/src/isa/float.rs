//! f32 arithmetic on bits, by M's rules, for both units.

const SIGN: u32 = 1 << 31;
const NAN: u32 = 0x7FC0_0000;

#[inline(always)]
pub fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// Hosts differ in the NaNs that they make, and the machine must not.
#[inline(always)]
pub fn bits(value: f32) -> u32 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

#[inline(always)]
pub fn abs(a: u32) -> u32 {
    a & !SIGN
}

#[inline(always)]
pub fn negate(a: u32) -> u32 {
    a ^ SIGN
}

#[inline(always)]
pub fn min(a: u32, b: u32) -> u32 {
    number_among(a, b, float(a).total_cmp(&float(b)).is_lt())
}

#[inline(always)]
pub fn max(a: u32, b: u32) -> u32 {
    number_among(a, b, float(a).total_cmp(&float(b)).is_gt())
}

#[inline(always)]
fn number_among(a: u32, b: u32, prefer_a: bool) -> u32 {
    let take_a = float(b).is_nan() | (prefer_a & !float(a).is_nan());
    bits(float(if take_a { a } else { b }))
}

#[inline(always)]
pub fn to_signed(a: u32) -> u32 {
    float(a).round_ties_even() as i32 as u32
}

#[inline(always)]
pub fn to_unsigned(a: u32) -> u32 {
    float(a).round_ties_even() as u32
}
