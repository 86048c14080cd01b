//! The vector unit's arithmetic.

use super::Suffixes::{Any, AnyInteger, Only};
use super::float::{self, bits, float};
use super::{Delay, Effect, Field, Instruction, MASK, MASK_OUT, Sources, Table, VECTOR, VECTOR_OUT, Widen};
use crate::lanes::{Lane, compare, select, tabulate};
use crate::slots::Slot;

/// A slot and a latency.
type Timing = (Slot, Delay);

const ALU: Timing = (Slot::VectorAlu, Delay::Integer);
const EITHER: Timing = (Slot::VectorEither, Delay::Integer);
const DIVIDER: Timing = (Slot::VectorAlu, Delay::Divide);
const FLOAT: Timing = (Slot::VectorMac, Delay::Float);
const CONVERT: Timing = (Slot::VectorAlu, Delay::Float);

fn multiplier(width: usize) -> Timing {
    (Slot::VectorMac, if width < 4 { Delay::ShortMultiply } else { Delay::Multiply })
}

/// An instruction that computes each lane from the same lanes of its sources.
macro_rules! lanewise {
    ($timing:expr, $ty:ty, |$($source:ident),*| $body:expr) => {{
        let effect = Effect::Vector(|&Sources { $($source,)* .. }| {
            tabulate(move |lane| -> $ty {
                $(let $source: $ty = $source.lane(lane);)*
                $body
            })
        });
        let sources = [$(stringify!($source)),*].len();
        Instruction::new(&[VECTOR_OUT, VECTOR, VECTOR, VECTOR][..=sources], $timing.0, $timing.1, effect)
    }};
}

macro_rules! comparison {
    ($timing:expr, $ty:ty, |$a:ident, $b:ident| $body:expr) => {{
        let effect = Effect::Summary(|sources| compare(sources.a, sources.b, |$a: $ty, $b: $ty| $body));
        Instruction::new(&[MASK_OUT, VECTOR, VECTOR], $timing.0, $timing.1, effect)
    }};
}

/// The instructions for which the sign does not matter.
macro_rules! by_width {
    ($table:ident, $ty:ty, $signed:ty) => {
        let width = size_of::<$ty>();
        let choose = Effect::Vector(|sources| select::<$ty>(sources.k, sources.a, sources.b));
        let index = Effect::Vector(|_| tabulate(|lane| lane as $ty));
        for (stem, suffixes, instruction) in [
            ("vmov", Any, lanewise!(EITHER, $ty, |a| a)),
            ("vadd", AnyInteger, lanewise!(EITHER, $ty, |a, b| a.wrapping_add(b))),
            ("vsub", AnyInteger, lanewise!(EITHER, $ty, |a, b| a.wrapping_sub(b))),
            ("vmul", AnyInteger, lanewise!(multiplier(width), $ty, |a, b| a.wrapping_mul(b))),
            (
                "vmad",
                AnyInteger,
                lanewise!(multiplier(width), $ty, |a, b, c| a.wrapping_mul(b).wrapping_add(c)),
            ),
            ("vabs", AnyInteger, lanewise!(ALU, $signed, |a| a.wrapping_abs())),
            ("vand", Any, lanewise!(ALU, $ty, |a, b| a & b)),
            ("vor", Any, lanewise!(ALU, $ty, |a, b| a | b)),
            ("vxor", Any, lanewise!(ALU, $ty, |a, b| a ^ b)),
            ("vandn", Any, lanewise!(ALU, $ty, |a, b| a & !b)),
            ("vorn", Any, lanewise!(ALU, $ty, |a, b| a | !b)),
            ("vnot", Any, lanewise!(ALU, $ty, |a| !a)),
            ("vshl", AnyInteger, lanewise!(ALU, $ty, |a, b| a.unbounded_shl(b.into()))),
            ("veq", AnyInteger, comparison!(ALU, $ty, |a, b| a == b)),
            ("vne", AnyInteger, comparison!(ALU, $ty, |a, b| a != b)),
            ("vsel", Any, Instruction::new(&[VECTOR_OUT, MASK, VECTOR, VECTOR], ALU.0, ALU.1, choose)),
            ("vindex", AnyInteger, Instruction::new(&[VECTOR_OUT], ALU.0, ALU.1, index)),
        ] {
            $table.add_lanes(stem, suffixes, width, instruction);
        }
    };
}

/// Those for which it does.
macro_rules! by_type {
    ($table:ident, $($ty:ty: $wide:ty),*) => {$(
        let width = size_of::<$ty>();
        let high = lanewise!(multiplier(width), $ty, |a, b| {
            ((<$wide>::from(a) * <$wide>::from(b)) >> <$ty>::BITS) as $ty
        });
        for (stem, instruction) in [
            ("vmulh", high),
            ("vmin", lanewise!(ALU, $ty, |a, b| a.min(b))),
            ("vmax", lanewise!(ALU, $ty, |a, b| a.max(b))),
            // A negative count becomes a large one, as it does when read unsigned.
            ("vshr", lanewise!(ALU, $ty, |a, b| a.unbounded_shr(b as u32))),
            ("vdiv", lanewise!(DIVIDER, $ty, |a, b| if b == 0 { 0 } else { a.wrapping_div(b) })),
            ("vlt", comparison!(ALU, $ty, |a, b| a < b)),
            ("vle", comparison!(ALU, $ty, |a, b| a <= b)),
            ("vgt", comparison!(ALU, $ty, |a, b| a > b)),
            ("vge", comparison!(ALU, $ty, |a, b| a >= b)),
        ] {
            $table.add_lanes(stem, Only(stringify!($ty)), width, instruction);
        }
    )*};
}

macro_rules! widening {
    ($table:ident, $($ty:ty => $wide:ty),*) => {$(
        let low: Widen = |a| tabulate(move |lane| <$wide>::from(a.lane::<$ty>(lane)));
        let high: Widen = |a| tabulate(move |lane| <$wide>::from(a.lane::<$ty>(<$wide>::LANES + lane)));
        define_widening($table, concat!("lo.", stringify!($ty)), low, size_of::<$wide>());
        define_widening($table, concat!("hi.", stringify!($ty)), high, size_of::<$wide>());
    )*};
}

macro_rules! narrowing {
    ($table:ident, $($wide:ty => $ty:ty),*) => {$(
        let effect = Effect::Vector(|sources| {
            let narrow = |source: &crate::lanes::Vector| tabulate(move |lane| {
                let value: $wide = source.lane(lane % <$wide>::LANES);
                value.clamp(<$ty>::MIN.into(), <$ty>::MAX.into()) as $ty
            });
            let mut result = narrow(sources.a);
            result.0[32..].copy_from_slice(&narrow(sources.b).0[..32]);
            result
        });
        let narrow = Instruction::new(&[VECTOR_OUT, VECTOR, VECTOR], ALU.0, ALU.1, effect);
        let narrow = Instruction { width: size_of::<$ty>(), source_width: size_of::<$wide>(), ..narrow };
        $table.add(concat!("vnarrow.", stringify!($wide), ".", stringify!($ty)), narrow);
    )*};
}

pub(super) fn define(table: &mut Table) {
    by_width!(table, u8, i8);
    by_width!(table, u16, i16);
    by_width!(table, u32, i32);
    by_type!(table, u8: u16, i8: i16, u16: u32, i16: i32, u32: u64, i32: i64);
    widening!(table, u8 => u16, i8 => i16, u16 => u32, i16 => i32);
    narrowing!(table, i16 => u8, i16 => i8, u16 => u8, i32 => u16, i32 => i16, u32 => u16);
    define_floats(table);
}

/// Each is a plain instruction on the wide type, some of whose sources pass through `widen`.
fn define_widening(table: &mut Table, suffix: &str, widen: Widen, width: usize) {
    use Field::Half;
    for (stem, plain, slot, sources) in [
        ("vwiden", "vmov", Slot::VectorAlu, &[Half][..]),
        ("vaddw", "vadd", Slot::VectorMac, &[Half, Half]),
        ("vsubw", "vsub", Slot::VectorMac, &[Half, Half]),
        ("vaddx", "vadd", Slot::VectorMac, &[VECTOR, Half]),
        ("vsubx", "vsub", Slot::VectorMac, &[VECTOR, Half]),
        ("vmulw", "vmul", Slot::VectorMac, &[Half, Half]),
        ("vmadw", "vmad", Slot::VectorMac, &[Half, Half, VECTOR]),
    ] {
        let plain = table.0[&format!("{plain}.{}", 8 * width)][0].clone();
        let fields = [&[VECTOR_OUT], sources].concat();
        table.add(format!("{stem}.{suffix}"), Instruction { fields, slot, widen: Some(widen), ..plain });
    }
}

fn define_floats(table: &mut Table) {
    for (mnemonic, instruction) in [
        ("vadd.f32", lanewise!(FLOAT, u32, |a, b| bits(float(a) + float(b)))),
        ("vsub.f32", lanewise!(FLOAT, u32, |a, b| bits(float(a) - float(b)))),
        ("vmul.f32", lanewise!(multiplier(4), u32, |a, b| bits(float(a) * float(b)))),
        ("vdiv.f32", lanewise!(DIVIDER, u32, |a, b| bits(float(a) / float(b)))),
        ("vsqrt.f32", lanewise!(DIVIDER, u32, |a| bits(float(a).sqrt()))),
        ("vmin.f32", lanewise!(FLOAT, u32, |a, b| float::min(a, b))),
        ("vmax.f32", lanewise!(FLOAT, u32, |a, b| float::max(a, b))),
        ("vabs.f32", lanewise!(FLOAT, u32, |a| float::abs(a))),
        ("vneg.f32", lanewise!(FLOAT, u32, |a| float::negate(a))),
        ("veq.f32", comparison!(FLOAT, u32, |a, b| float(a) == float(b))),
        ("vne.f32", comparison!(FLOAT, u32, |a, b| float(a) != float(b))),
        ("vlt.f32", comparison!(FLOAT, u32, |a, b| float(a) < float(b))),
        ("vle.f32", comparison!(FLOAT, u32, |a, b| float(a) <= float(b))),
        ("vgt.f32", comparison!(FLOAT, u32, |a, b| float(a) > float(b))),
        ("vge.f32", comparison!(FLOAT, u32, |a, b| float(a) >= float(b))),
        ("vfloor.f32", lanewise!(CONVERT, u32, |a| bits(float(a).floor()))),
        ("vceil.f32", lanewise!(CONVERT, u32, |a| bits(float(a).ceil()))),
        ("vround.f32", lanewise!(CONVERT, u32, |a| bits(float(a).round_ties_even()))),
    ] {
        table.add(mnemonic, instruction.with_lanes(4));
    }
    for (stem, instruction) in [
        ("vitof", lanewise!(CONVERT, u32, |a| bits(a as i32 as f32))),
        ("vutof", lanewise!(CONVERT, u32, |a| bits(a as f32))),
        ("vftoi", lanewise!(CONVERT, u32, |a| float::to_signed(a))),
        ("vftou", lanewise!(CONVERT, u32, |a| float::to_unsigned(a))),
    ] {
        table.add_lanes(stem, Any, 4, instruction);
    }
}
