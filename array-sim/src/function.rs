//! The arithmetic of the machine: one table of functions on 32-bit words, for the controller and the PEs.
//!
//! Bodies avoid branches and saturating casts, so that the host compiler can turn them into vector code.

/// Something that can run any function of the table, and is compiled anew for each.
pub trait Evaluator {
    type Output;

    /// `body` ignores all but its first `ARITY` arguments.
    fn evaluate<const ARITY: usize>(self, body: impl Fn(u32, u32, u32) -> u32) -> Self::Output;
}

macro_rules! functions {
    (|$a:ident, $b:ident, $c:ident| $($name:ident / $arity:literal => $body:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $($name,)*
        }

        impl Function {
            pub fn arity(self) -> usize {
                match self {
                    $(Function::$name => $arity,)*
                }
            }

            #[inline(always)]
            pub fn evaluate_with<E: Evaluator>(self, evaluator: E) -> E::Output {
                match self {
                    $(Function::$name => evaluator.evaluate::<$arity>(#[inline(always)] |$a, $b, $c| {
                        let _ = ($a, $b, $c);
                        $body
                    }),)*
                }
            }
        }
    };
}

functions! { |a, b, c|
    Move / 1 => a,
    Add / 2 => a.wrapping_add(b),
    Subtract / 2 => a.wrapping_sub(b),
    AddSaturating / 2 => signed(a).saturating_add(signed(b)) as u32,
    SubtractSaturating / 2 => signed(a).saturating_sub(signed(b)) as u32,
    AddSaturatingUnsigned / 2 => a.saturating_add(b),
    SubtractSaturatingUnsigned / 2 => a.saturating_sub(b),
    Carry / 2 => (a > !b).into(),
    AddWithCarry / 3 => a.wrapping_add(b).wrapping_add((c != 0).into()),
    SubtractWithBorrow / 3 => a.wrapping_sub(b).wrapping_sub((c != 0).into()),
    Abs / 1 => signed(a).unsigned_abs(),
    AbsDifference / 2 => signed(a).abs_diff(signed(b)),
    AbsDifferenceUnsigned / 2 => a.abs_diff(b),
    Min / 2 => signed(a).min(signed(b)) as u32,
    Max / 2 => signed(a).max(signed(b)) as u32,
    MinUnsigned / 2 => a.min(b),
    MaxUnsigned / 2 => a.max(b),
    And / 2 => a & b,
    Or / 2 => a | b,
    Xor / 2 => a ^ b,
    AndNot / 2 => a & !b,
    OrNot / 2 => a | !b,
    Not / 1 => !a,
    PredicateOrNot / 2 => a | (b ^ 1),
    PredicateNot / 1 => a ^ 1,
    ShiftLeft / 2 => a.unbounded_shl(b),
    ShiftRight / 2 => a.unbounded_shr(b),
    ShiftRightSigned / 2 => (signed(a) >> b.min(31)) as u32,
    LeadingZeros / 1 => a.leading_zeros(),
    Multiply / 2 => a.wrapping_mul(b),
    MultiplyHigh / 2 => ((i64::from(signed(a)) * i64::from(signed(b))) >> 32) as u32,
    MultiplyHighUnsigned / 2 => ((u64::from(a) * u64::from(b)) >> 32) as u32,
    MultiplyAdd / 3 => a.wrapping_mul(b).wrapping_add(c),
    Divide / 2 => quotient(signed(a).into(), signed(b).into()),
    DivideUnsigned / 2 => quotient(a.into(), b.into()),
    Select / 3 => if a != 0 { b } else { c },
    Equal / 2 => (a == b).into(),
    NotEqual / 2 => (a != b).into(),
    Less / 2 => (signed(a) < signed(b)).into(),
    LessOrEqual / 2 => (signed(a) <= signed(b)).into(),
    Greater / 2 => (signed(a) > signed(b)).into(),
    GreaterOrEqual / 2 => (signed(a) >= signed(b)).into(),
    LessUnsigned / 2 => (a < b).into(),
    LessOrEqualUnsigned / 2 => (a <= b).into(),
    GreaterUnsigned / 2 => (a > b).into(),
    GreaterOrEqualUnsigned / 2 => (a >= b).into(),
    FloatEqual / 2 => (float(a) == float(b)).into(),
    FloatNotEqual / 2 => (float(a) != float(b)).into(),
    FloatLess / 2 => (float(a) < float(b)).into(),
    FloatLessOrEqual / 2 => (float(a) <= float(b)).into(),
    FloatGreater / 2 => (float(a) > float(b)).into(),
    FloatGreaterOrEqual / 2 => (float(a) >= float(b)).into(),
    FloatAdd / 2 => result_bits(float(a) + float(b)),
    FloatSubtract / 2 => result_bits(float(a) - float(b)),
    FloatMultiply / 2 => result_bits(float(a) * float(b)),
    FloatDivide / 2 => result_bits(float(a) / float(b)),
    SquareRoot / 1 => result_bits(float(a).sqrt()),
    FloatMin / 2 => prefer_number(a, b, total_order(a) < total_order(b)),
    FloatMax / 2 => prefer_number(a, b, total_order(a) > total_order(b)),
    FloatAbs / 1 => a & !SIGN,
    FloatNegate / 1 => a ^ SIGN,
    Floor / 1 => result_bits(float(a).floor()),
    Ceiling / 1 => result_bits(float(a).ceil()),
    Round / 1 => result_bits(float(a).round_ties_even()),
    SignedToFloat / 1 => (signed(a) as f32).to_bits(),
    UnsignedToFloat / 1 => (a as f32).to_bits(),
    FloatToSigned / 1 => to_integer(a, i32::MIN.into(), i32::MAX.into()),
    FloatToUnsigned / 1 => to_integer(a, 0.0, u32::MAX.into()),
    // Loads and stores, on the memory word `a` in which the value starts at bit `b`.
    ExtractU8 / 2 => a.wrapping_shr(b) & 0xFF,
    ExtractI8 / 2 => a.wrapping_shr(b) as i8 as u32,
    ExtractU16 / 2 => a.wrapping_shr(b) & 0xFFFF,
    ExtractI16 / 2 => a.wrapping_shr(b) as i16 as u32,
    Insert8 / 3 => a ^ ((a ^ c.wrapping_shl(b)) & 0xFFu32.wrapping_shl(b)),
    Insert16 / 3 => a ^ ((a ^ c.wrapping_shl(b)) & 0xFFFFu32.wrapping_shl(b)),
    Insert32 / 3 => c,
}

impl Function {
    pub fn apply(self, arguments: [u32; 3]) -> u32 {
        self.evaluate_with(arguments)
    }
}

impl Evaluator for [u32; 3] {
    type Output = u32;

    #[inline(always)]
    fn evaluate<const ARITY: usize>(self, body: impl Fn(u32, u32, u32) -> u32) -> u32 {
        body(self[0], self[1], self[2])
    }
}

const SIGN: u32 = 1 << 31;
const NAN: u32 = 0x7FC0_0000;

#[inline(always)]
fn signed(bits: u32) -> i32 {
    bits as i32
}

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

/// Hosts differ in the NaNs that they make, and the machine must not.
#[inline(always)]
fn result_bits(value: f32) -> u32 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

/// An integer that orders as the f32 does, with -0 below +0.
#[inline(always)]
fn total_order(bits: u32) -> i32 {
    signed(bits ^ ((signed(bits) >> 31) as u32 >> 1))
}

#[inline(always)]
fn prefer_number(a: u32, b: u32, a_is_better: bool) -> u32 {
    let take_a = float(b).is_nan() | (a_is_better & !float(a).is_nan());
    result_bits(float(if take_a { a } else { b }))
}

/// The low 32 bits of the nearest integer, ties to even: adding 1.5 * 2^52 leaves them at the end of the mantissa.
#[inline(always)]
fn nearest_integer(value: f64) -> u32 {
    (value + (3u64 << 51) as f64).to_bits() as u32
}

/// An f64 quotient of 32-bit integers is never rounded across an integer, so truncating it is exact.
#[inline(always)]
fn quotient(dividend: f64, divisor: f64) -> u32 {
    let quotient = nearest_integer((dividend / divisor).trunc());
    if divisor == 0.0 { 0 } else { quotient }
}

#[inline(always)]
fn to_integer(bits: u32, least: f64, greatest: f64) -> u32 {
    let integer = nearest_integer(f64::from(float(bits)).clamp(least, greatest));
    if float(bits).is_nan() { 0 } else { integer }
}
