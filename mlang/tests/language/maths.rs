//! The prelude, against the standard library's f64 functions, which follow C99.

use mmap_mlang::{Array, Data, interpret};

use crate::{accepted, default_run};

const SAMPLES: u32 = 200_000;

const SPECIAL: [f32; 17] = [
    0.0,
    1.0,
    0.5,
    2.0,
    3.0,
    2.5,
    1e-45,
    1e-38,
    1e-10,
    88.7,
    104.0,
    8_388_609.0,
    1e10,
    1e30,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

/// Spread evenly over `0..1`, in an order that depends on `stride`.
fn fractions(stride: f64) -> impl Iterator<Item = f64> {
    (0..SAMPLES).map(move |index| (f64::from(index) * stride.sqrt()).fract())
}

fn between(low: f64, high: f64, stride: f64) -> impl Iterator<Item = f32> {
    fractions(stride).map(move |fraction| (low + fraction * (high - low)) as f32)
}

/// Of every sign and exponent.
fn bit_patterns(stride: f64) -> impl Iterator<Item = f32> {
    fractions(stride).map(|fraction| f32::from_bits((fraction * f64::from(u32::MAX)) as u32))
}

fn specials() -> impl Iterator<Item = f32> {
    SPECIAL.into_iter().flat_map(|number| [number, -number])
}

fn special_pairs() -> impl Iterator<Item = (f32, f32)> {
    specials().flat_map(|first| specials().map(move |second| (first, second)))
}

/// The spacing of f32 numbers at `exact`.
fn ulp(exact: f64) -> f64 {
    exact.abs().log2().floor().max(-126.0).exp2() / f64::from(1 << 23)
}

/// Checks `call`, an expression of `a` and `b`. Zeros, infinities and NaN must be exact.
fn compare(
    call: &str,
    arguments: impl Iterator<Item = (f32, f32)>,
    reference: impl Fn(f64, f64) -> f64,
    allowed: impl Fn(f64) -> f64,
) {
    const WIDTH: usize = 1000;
    let mut arguments: Vec<(f32, f32)> = arguments.collect();
    let height = arguments.len().div_ceil(WIDTH);
    arguments.resize(WIDTH * height, (1.0, 1.0));
    let (first, second): (Vec<f32>, Vec<f32>) = arguments.iter().copied().unzip();
    let inputs =
        [first, second].map(|pixels| Data::F32(Array::from_shape_vec(vec![height, WIDTH], pixels).unwrap()));
    let program =
        accepted(&format!("input a: image<f32>; input b: image<f32>; output out: image<f32>; out = {call};"));
    let outputs = interpret(&program, default_run(&program, WIDTH, height, inputs.into())).unwrap();
    let Data::F32(results) = &outputs[0] else { panic!("the output is f32") };
    for (&(a, b), &found) in arguments.iter().zip(results) {
        let exact = reference(a.into(), b.into());
        let is_same = found.to_bits() == (exact as f32).to_bits() || found.is_nan() && exact.is_nan();
        let is_close =
            exact != 0.0 && exact.is_finite() && (f64::from(found) - exact).abs() <= allowed(exact);
        assert!(is_same || is_close, "{call} at {a:e}, {b:e} is {found:e}, not {exact:e}");
    }
}

fn alone(arguments: impl Iterator<Item = f32>) -> impl Iterator<Item = (f32, f32)> {
    arguments.map(|argument| (argument, 0.0))
}

#[test]
fn exp_is_within_4_ulp() {
    let arguments = between(-105.0, 90.0, 2.0).chain(bit_patterns(3.0)).chain(specials());
    compare("exp(a)", alone(arguments), |a, _| a.exp(), |exact| 4.0 * ulp(exact));
}

#[test]
fn log_is_within_4_ulp() {
    let arguments = between(0.5, 2.0, 2.0).chain(bit_patterns(3.0)).chain(specials());
    compare("log(a)", alone(arguments), |a, _| a.ln(), |exact| 4.0 * ulp(exact));
}

#[test]
fn pow_is_within_1e_5_of_the_result() {
    let bases = between(0.5, 2.0, 2.0).chain(bit_patterns(3.0).map(f32::abs));
    let logs = between(-104.0, 88.7, 5.0).chain(between(-104.0, 88.7, 7.0));
    let over_the_range = bases.zip(logs).map(|(base, log)| (base, log / base.ln()));
    let arguments = over_the_range.chain(bit_patterns(2.0).zip(bit_patterns(3.0))).chain(special_pairs());
    compare("pow(a, b)", arguments, f64::powf, |exact| (1e-5 * exact.abs()).max(ulp(exact)));
}

#[test]
fn sin_and_cos_are_within_1e_6() {
    let arguments = || {
        let near = between(-2e4, 2e4, 2.0).chain(between(-7.0, 7.0, 3.0));
        alone(near.chain(bit_patterns(5.0)).chain(specials()))
    };
    compare("sin(a)", arguments(), |a, _| a.sin(), |_| 1e-6);
    compare("cos(a)", arguments(), |a, _| a.cos(), |_| 1e-6);
}

#[test]
fn no_sine_exceeds_1() {
    let around_the_peak = (1.56_f32.to_bits()..1.58_f32.to_bits()).map(f32::from_bits);
    compare("f32(sin(a) > 1)", alone(around_the_peak), |_, _| 0.0, |_| 0.0);
}

#[test]
fn atan2_is_within_4_ulp() {
    let nearby = between(-3.0, 3.0, 2.0).zip(between(-3.0, 3.0, 3.0));
    let arguments = nearby.chain(bit_patterns(2.0).zip(bit_patterns(3.0))).chain(special_pairs());
    compare("atan2(a, b)", arguments, f64::atan2, |exact| 4.0 * ulp(exact));
}
