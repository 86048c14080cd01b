//! The constants of [`Elem::ReduceAngle`](crate::Elem::ReduceAngle), which follows Payne and Hanek.
//!
//! A large angle is an integer of 31 bits times one of 16 powers of two. Its product with the power's entry in
//! [`TURNS`] wraps at 64 bits, which drops the whole turns. The high word of what is left is the phase.

/// An angle up to this size is left as it is.
pub const NEAR: f32 = 10_000.0;

/// What 2^(8 i - 22) radians exceed whole turns by, in units of 2⁻⁶⁴ turns.
pub const TURNS: [u64; 16] = [
    0x0000_00A2_F983_6E4E,
    0x0000_A2F9_836E_4E44,
    0x00A2_F983_6E4E_4415,
    0xA2F9_836E_4E44_1529,
    0xF983_6E4E_4415_29FC,
    0x836E_4E44_1529_FC27,
    0x6E4E_4415_29FC_2757,
    0x4E44_1529_FC27_57D1,
    0x4415_29FC_2757_D1F5,
    0x1529_FC27_57D1_F534,
    0x29FC_2757_D1F5_34DD,
    0xFC27_57D1_F534_DDC0,
    0x2757_D1F5_34DD_C0DB,
    0x57D1_F534_DDC0_DB62,
    0xD1F5_34DD_C0DB_6295,
    0xF534_DDC0_DB62_9599,
];

/// The radians in one unit of the phase.
pub const PHASE_UNIT: f32 = std::f32::consts::TAU / (1u64 << 32) as f32;

pub fn reduce(angle: f32) -> f32 {
    if angle.abs() <= NEAR {
        return angle;
    }
    let bits = angle.to_bits();
    let whole = u64::from(bits & 0x7F_FFFF | 0x80_0000) << (bits >> 23 & 7);
    let phase = whole.wrapping_mul(TURNS[(bits >> 26 & 15) as usize]) as i64 >> 32;
    if angle.is_finite() { phase as f32 * PHASE_UNIT.copysign(angle) } else { f32::NAN }
}
