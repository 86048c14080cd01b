//! The portable path's arithmetic: a loop over the lanes of a register for each operation.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ir::Elem;
use lir::{Compared, Half, Packed, Relation, Sign, Widening, Width, Word};

use super::Register;

/// Names the type of the lanes of a width, which are unsigned unless a sign is given.
macro_rules! with_lanes {
    (@ $chosen:expr, $lane:ident, $body:expr, $($pattern:pat => $type:ty),*) => {
        match $chosen {
            $($pattern => {
                type $lane = $type;
                $body
            })*
        }
    };
    ($width:expr, $lane:ident => $body:expr) => {
        with_lanes!(@ $width, $lane, $body, Width::W8 => u8, Width::W16 => u16, Width::W32 => u32)
    };
    ($width:expr, $sign:expr, $lane:ident => $body:expr) => {
        match $sign {
            Sign::Unsigned => with_lanes!($width, $lane => $body),
            Sign::Signed => with_lanes!(@ $width, $lane, $body, Width::W8 => i8, Width::W16 => i16, Width::W32 => i32),
        }
    };
}

/// Fills the first lanes of `out`.
#[inline(never)]
pub fn convert<T: Copy, U: Pod>(out: &mut Register, source: &[T], each: impl Fn(T) -> U) {
    cast_slice_mut(out).iter_mut().zip(source).for_each(|(out, &a)| *out = each(a));
}

fn map<T: Pod, U: Pod>(out: &mut Register, a: &Register, each: impl Fn(T) -> U) {
    zip(out, a, a, |a, _| each(a));
}

#[inline(never)]
pub fn zip<T: Pod, U: Pod>(out: &mut Register, a: &Register, b: &Register, each: impl Fn(T, T) -> U) {
    let pairs = cast_slice(a).iter().zip(cast_slice(b));
    cast_slice_mut(out).iter_mut().zip(pairs).for_each(|(out, (&a, &b))| *out = each(a, b));
}

/// The lanes of `a` and then those of `b`, at half their width.
#[inline(never)]
fn narrow<T: Pod, U: Pod>(out: &mut Register, a: &Register, b: &Register, each: impl Fn(T) -> U) {
    for (half, source) in out.chunks_exact_mut(a.len() / 2).zip([a, b]) {
        cast_slice_mut(half).iter_mut().zip(cast_slice(source)).for_each(|(out, &wide)| *out = each(wide));
    }
}

fn compare<T: Pod + PartialOrd, U: Pod>(
    out: &mut Register,
    a: &Register,
    b: &Register,
    relation: Relation,
    mask: impl Fn(bool) -> U,
) {
    match relation {
        Relation::Eq => zip(out, a, b, |a: T, b| mask(a == b)),
        Relation::Ne => zip(out, a, b, |a: T, b| mask(a != b)),
        Relation::Lt => zip(out, a, b, |a: T, b| mask(a < b)),
        Relation::Le => zip(out, a, b, |a: T, b| mask(a <= b)),
    }
}

/// A shift has a constant `count` in each lane of a word, or else takes its counts from the second register.
pub fn compute(word: Word, out: &mut Register, sources: [&Register; 3], count: Option<i32>) {
    let [a, b, _] = sources;
    match word {
        Word::Packed(packed, width) => integers(packed, width, out, sources, count),
        Word::Float(elem) => floats(elem, out, a, b),
        Word::Compare(relation, Compared::Float) => {
            compare::<f32, _>(out, a, b, relation, |holds| -i32::from(holds))
        }
        Word::ToFloat(Sign::Signed) => map(out, a, |a: i32| a as f32),
        Word::ToFloat(Sign::Unsigned) => map(out, a, |a: u32| a as f32),
        Word::FromFloat(Sign::Signed) | Word::FromBoundedFloat => map(out, a, |a| round(a) as i32),
        Word::FromFloat(Sign::Unsigned) => map(out, a, |a| round(a) as u32),
        _ => unreachable!("{word:?} is no instruction"),
    }
}

fn integers(packed: Packed, width: Width, out: &mut Register, [a, b, c]: [&Register; 3], count: Option<i32>) {
    let count = count.map(|word| word.cast_unsigned() >> (32 - width.bits()));
    match (packed, count) {
        (Packed::Add, _) => with_lanes!(width, Lane => zip(out, a, b, Lane::wrapping_add)),
        (Packed::Sub, _) => with_lanes!(width, Lane => zip(out, a, b, Lane::wrapping_sub)),
        (Packed::Mul, _) => with_lanes!(width, Lane => zip(out, a, b, Lane::wrapping_mul)),
        (Packed::MulHigh(sign), _) => with_lanes!(width, sign, Lane => {
            zip(out, a, b, |a: Lane, b| (i64::from(a).wrapping_mul(b.into()) >> Lane::BITS) as Lane);
        }),
        (Packed::Div, _) => zip(out, a, b, |a: u32, b| a.checked_div(b).unwrap_or(0)),
        (Packed::Abs, _) => {
            with_lanes!(@ width, Lane, map(out, a, Lane::wrapping_abs), Width::W8 => i8, Width::W16 => i16, Width::W32 => i32)
        }
        (Packed::Min(sign), _) => with_lanes!(width, sign, Lane => zip(out, a, b, Lane::min)),
        (Packed::Max(sign), _) => with_lanes!(width, sign, Lane => zip(out, a, b, Lane::max)),
        (Packed::And, _) => zip(out, a, b, |a: u32, b| a & b),
        (Packed::Or, _) => zip(out, a, b, |a: u32, b| a | b),
        (Packed::Xor, _) => zip(out, a, b, |a: u32, b| a ^ b),
        (Packed::Shl | Packed::Shr(Sign::Unsigned), Some(count)) if count >= width.bits() => out.fill(0),
        (Packed::Shl, Some(count)) => with_lanes!(width, Lane => map(out, a, |a: Lane| a << count)),
        (Packed::Shr(sign), Some(count)) => {
            with_lanes!(width, sign, Lane => map(out, a, |a: Lane| a >> count.min(Lane::BITS - 1)))
        }
        (Packed::Shl, None) => {
            with_lanes!(width, Lane => zip(out, a, b, |a: Lane, b| a.unbounded_shl(b as u32)))
        }
        (Packed::Shr(sign), None) => {
            with_lanes!(width, sign, Lane => zip(out, a, b, |a: Lane, b| a.unbounded_shr(b as u32)))
        }
        (Packed::Compare(relation, sign), _) => with_lanes!(width, sign, Lane => {
            compare::<Lane, _>(out, a, b, relation, |holds| Lane::from(holds).wrapping_neg());
        }),
        (Packed::Select, _) => (0..out.len()).for_each(|at| out[at] = a[at] & b[at] | !a[at] & c[at]),
        (Packed::Widen(Widening { half, sign }), _) => with_lanes!(width, sign, Lane => {
            let half: &[Lane] = cast_slice(if half == Half::Low { &a[..a.len() / 2] } else { &a[a.len() / 2..] });
            if width == Width::W8 { convert(out, half, |a| a as u16) } else { convert(out, half, |a| a as u32) }
        }),
        (Packed::Even, _) if width == Width::W8 => narrow(out, a, b, |wide: u16| wide as u8),
        (Packed::Even, _) => narrow(out, a, b, |wide: u32| wide as u16),
        (Packed::Odd, _) if width == Width::W8 => narrow(out, a, b, |wide: u16| (wide >> 8) as u8),
        (Packed::Odd, _) => narrow(out, a, b, |wide: u32| (wide >> 16) as u16),
        (Packed::Saturate { from, to }, _) => match (width, from, to) {
            (Width::W8, _, Sign::Signed) => narrow(out, a, b, |wide: i16| wide.clamp(-128, 127) as i8),
            (Width::W8, Sign::Signed, _) => narrow(out, a, b, |wide: i16| wide.clamp(0, 255) as u8),
            (Width::W8, ..) => narrow(out, a, b, |wide: u16| wide.min(255) as u8),
            (_, _, Sign::Signed) => narrow(out, a, b, |wide: i32| wide.clamp(-32768, 32767) as i16),
            (_, Sign::Signed, _) => narrow(out, a, b, |wide: i32| wide.clamp(0, 65535) as u16),
            _ => narrow(out, a, b, |wide: u32| wide.min(65535) as u16),
        },
        _ => unreachable!("the portable path has no {packed:?}"),
    }
}

fn floats(elem: Elem, out: &mut Register, a: &Register, b: &Register) {
    // For equal values the bits are combined, so that -0 counts as less than +0.
    let pick = |a: f32, b: f32, a_wins: bool, tie: u32| match () {
        _ if a == b => f32::from_bits(tie),
        _ if a_wins || b.is_nan() => a,
        _ => b,
    };
    match elem {
        Elem::Neg => map(out, a, |a: f32| -a),
        Elem::Abs => map(out, a, f32::abs),
        Elem::Sqrt => map(out, a, f32::sqrt),
        Elem::Floor => map(out, a, floor),
        Elem::Ceil => map(out, a, |a: f32| -floor(-a)),
        Elem::Round => map(out, a, round),
        Elem::Add => zip(out, a, b, |a: f32, b| a + b),
        Elem::Sub => zip(out, a, b, |a: f32, b| a - b),
        Elem::Mul => zip(out, a, b, |a: f32, b| a * b),
        Elem::Div => zip(out, a, b, |a: f32, b| a / b),
        Elem::Min => zip(out, a, b, |a: f32, b| pick(a, b, a < b, a.to_bits() | b.to_bits())),
        Elem::Max => zip(out, a, b, |a: f32, b| pick(a, b, a > b, a.to_bits() & b.to_bits())),
        _ => unreachable!("{elem} is no instruction"),
    }
}

/// Rounds ties to even. The standard library's version is a call for each lane on baseline processors.
fn round(a: f32) -> f32 {
    const NO_FRACTION: f32 = (1 << 23) as f32;
    if a.abs() < NO_FRACTION { (a.abs() + NO_FRACTION - NO_FRACTION).copysign(a) } else { a }
}

fn floor(a: f32) -> f32 {
    if round(a) > a { round(a) - 1.0 } else { round(a) }
}
