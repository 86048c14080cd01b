//! What each operation computes from the 32 bits of each source.

/// The results of many pixels, from their three sources.
pub type Kernel = fn(&mut [u32], [&[u32]; 3]);

/// Where a function runs. The controller has them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Vector,
    Special,
    Controller,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub mnemonic: &'static str,
    pub unit: Unit,
    pub sources: usize,
    pub reads_floats: bool,
    pub gives_float: bool,
    pub kernel: Kernel,
}

trait Bits: Copy {
    const IS_FLOAT: bool = false;
    fn of(bits: u32) -> Self;
    fn bits(self) -> u32;
}

impl Bits for u32 {
    fn of(bits: u32) -> Self {
        bits
    }
    fn bits(self) -> u32 {
        self
    }
}

impl Bits for i32 {
    fn of(bits: u32) -> Self {
        bits as i32
    }
    fn bits(self) -> u32 {
        self as u32
    }
}

impl Bits for bool {
    fn of(bits: u32) -> Self {
        bits != 0
    }
    fn bits(self) -> u32 {
        self.into()
    }
}

impl Bits for f32 {
    const IS_FLOAT: bool = true;
    fn of(bits: u32) -> Self {
        f32::from_bits(bits)
    }
    fn bits(self) -> u32 {
        self.to_bits()
    }
}

macro_rules! functions {
    ($($unit:ident $mnemonic:literal ($($source:ident),*: $from:ty) -> $to:ty = $result:expr;)*) => {
        &[$(Function {
            mnemonic: $mnemonic,
            unit: Unit::$unit,
            sources: [$(stringify!($source)),*].len(),
            reads_floats: <$from>::IS_FLOAT,
            gives_float: <$to>::IS_FLOAT,
            kernel: |results, [a, b, c]| {
                for (((result, &a), &b), &c) in results.iter_mut().zip(a).zip(b).zip(c) {
                    let [$($source,)* ..] = [<$from>::of(a), <$from>::of(b), <$from>::of(c)];
                    let value: $to = $result;
                    *result = value.bits();
                }
            },
        }),*]
    };
}

pub static FUNCTIONS: &[Function] = functions! {
    Vector "mov" (a: u32) -> u32 = a;
    Vector "sel" (c, a, b: u32) -> u32 = if c != 0 { a } else { b };

    Vector "fmov" (a: f32) -> f32 = a;
    Vector "fadd" (a, b: f32) -> f32 = a + b;
    Vector "fmul" (a, b: f32) -> f32 = a * b;
    Vector "fmad" (a, b, c: f32) -> f32 = a * b + c;
    Vector "fmix" (a, b, t: f32) -> f32 = a + (b - a) * t;
    Vector "fmin" (a, b: f32) -> f32 = least(a, b);
    Vector "fmax" (a, b: f32) -> f32 = -least(-a, -b);
    Vector "ffloor" (a: f32) -> f32 = floor(a);
    Vector "ffract" (a: f32) -> f32 = a - floor(a);
    Vector "feq" (a, b: f32) -> bool = a == b;
    Vector "fne" (a, b: f32) -> bool = a != b;
    Vector "flt" (a, b: f32) -> bool = a < b;
    Vector "fle" (a, b: f32) -> bool = a <= b;
    Vector "fseq" (a, b: f32) -> f32 = (a == b).into();
    Vector "fsne" (a, b: f32) -> f32 = (a != b).into();
    Vector "fslt" (a, b: f32) -> f32 = (a < b).into();
    Vector "fsle" (a, b: f32) -> f32 = (a <= b).into();

    Vector "add" (a, b: u32) -> u32 = a.wrapping_add(b);
    Vector "sub" (a, b: u32) -> u32 = a.wrapping_sub(b);
    Vector "mul" (a, b: u32) -> u32 = a.wrapping_mul(b);
    Vector "mulh" (a, b: i32) -> i32 = ((i64::from(a) * i64::from(b)) >> 32) as i32;
    Vector "mulhu" (a, b: u32) -> u32 = ((u64::from(a) * u64::from(b)) >> 32) as u32;
    Vector "shl" (a, n: u32) -> u32 = a.unbounded_shl(n);
    Vector "shr" (a, n: u32) -> u32 = a.unbounded_shr(n);
    Vector "sar" (a, n: i32) -> i32 = a >> (n as u32).min(31);
    Vector "and" (a, b: u32) -> u32 = a & b;
    Vector "or" (a, b: u32) -> u32 = a | b;
    Vector "xor" (a, b: u32) -> u32 = a ^ b;
    Vector "min" (a, b: i32) -> i32 = a.min(b);
    Vector "max" (a, b: i32) -> i32 = a.max(b);
    Vector "minu" (a, b: u32) -> u32 = a.min(b);
    Vector "maxu" (a, b: u32) -> u32 = a.max(b);
    Vector "eq" (a, b: i32) -> bool = a == b;
    Vector "ne" (a, b: i32) -> bool = a != b;
    Vector "lt" (a, b: i32) -> bool = a < b;
    Vector "le" (a, b: i32) -> bool = a <= b;
    Vector "ltu" (a, b: u32) -> bool = a < b;
    Vector "leu" (a, b: u32) -> bool = a <= b;

    Vector "itof" (a: i32) -> f32 = a as f32;
    Vector "utof" (a: u32) -> f32 = a as f32;
    Vector "ftoi" (a: f32) -> i32 = nearest(a) as i32;
    Vector "ftou" (a: f32) -> u32 = nearest(a) as u32;

    Special "fdiv" (a, b: f32) -> f32 = a / b;
    Special "fsqrt" (a: f32) -> f32 = a.sqrt();
    Special "frsq" (a: f32) -> f32 = a.sqrt().recip();
    Special "fexp2" (a: f32) -> f32 = a.exp2();
    Special "flog2" (a: f32) -> f32 = a.log2();
    Special "fpow" (a, b: f32) -> f32 = a.powf(b);
    Special "fsin" (a: f32) -> f32 = a.sin();
    Special "fcos" (a: f32) -> f32 = a.cos();
    Special "divu" (a, b: u32) -> u32 = a.checked_div(b).unwrap_or(0);

    Controller "abs" (a: i32) -> u32 = a.unsigned_abs();
    Controller "clz" (a: u32) -> u32 = a.leading_zeros();
    Controller "carry" (a, b: u32) -> bool = a.overflowing_add(b).1;
    Controller "geu" (a, b: u32) -> bool = a >= b;
    Controller "fneg" (a: f32) -> f32 = -a;
    Controller "fabs" (a: f32) -> f32 = a.abs();
    Controller "fsub" (a, b: f32) -> f32 = a - b;
    Controller "fceil" (a: f32) -> f32 = -floor(-a);
    Controller "fround" (a: f32) -> f32 = nearest(a);
};

impl Function {
    pub fn named(mnemonic: &str) -> Option<&'static Function> {
        FUNCTIONS.iter().find(|function| function.mnemonic == mnemonic)
    }
}

/// It ignores a NaN, and puts -0 below +0.
#[inline]
fn least(a: f32, b: f32) -> f32 {
    match a == b {
        true => f32::from_bits(a.to_bits() | b.to_bits()),
        false if a < b || b.is_nan() => a,
        false => b,
    }
}

/// Rounds ties to even. The library's function is a call for each value where the processor has no such instruction.
#[inline]
pub fn nearest(a: f32) -> f32 {
    const WHOLE: f32 = (1 << 23) as f32;
    if a.abs() < WHOLE { (a.abs() + WHOLE - WHOLE).copysign(a) } else { a }
}

#[inline]
pub fn floor(a: f32) -> f32 {
    let whole = nearest(a);
    if whole > a { whole - 1.0 } else { whole }
}

/// Clamps to 0..=1. A NaN gives 0.
#[inline]
pub fn saturate(a: f32) -> f32 {
    if a > 0.0 { a.min(1.0) } else { 0.0 }
}
