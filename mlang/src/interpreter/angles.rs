//! Takes whole turns off a large angle, after Payne and Hanek.

use std::f32::consts::TAU;

/// The prelude reduces angles up to this by itself.
const NEAR: f32 = 10_000.0;

/// The bits of 1 / 2π that follow the binary point.
const TURNS_IN_A_RADIAN: [u64; 3] = [0x28BE_60DB_9391_054A, 0x7F09_D5F4_7D4D_3770, 0x36D8_A566_4F10_E410];

/// See [`UnaryOp::ReduceAngle`](crate::program::UnaryOp::ReduceAngle).
pub fn reduce_angle(angle: f32) -> f32 {
    if !angle.is_finite() {
        return f32::NAN;
    }
    if angle.abs() <= NEAR {
        return angle;
    }
    // The size of the angle is `whole` times 2 to the power of `scale`.
    let scale = (angle.to_bits() >> 23 & 0xF8) as i32 - 150;
    let whole = (f64::from(angle.abs()) / 2_f64.powi(scale)) as u64;
    let bit = |place: i32| {
        usize::try_from(place).map_or(0, |place| TURNS_IN_A_RADIAN[place / 64] >> (63 - place % 64) & 1)
    };
    // The bits before these give whole turns.
    let turns = (scale..scale + 64).fold(0, |bits, place| bits << 1 | bit(place));
    let phase = (whole.wrapping_mul(turns) >> 32) as i32;
    phase as f32 * (TAU / 2_f32.powi(32)) * angle.signum()
}
