//! `sin` and `cos` of angles of every size, against the standard library's f64 functions.

use super::{SMALL_MESH, bits, run, targets};
use crate::random::Dice;

const WIDTH: usize = 32;

/// `exact` gives the results for an image.
fn assert_close(source: &str, images: &[Vec<f32>], exact: impl Fn(&[f32]) -> Vec<f64>) {
    let results: Vec<_> =
        targets(SMALL_MESH).iter().map(|target| run(source, target, WIDTH, images).concat()).collect();
    let expected: Vec<f64> = images.iter().flat_map(|image| exact(image)).collect();
    assert_eq!(results[0].len(), expected.len());
    for (&found, exact) in results[0].iter().zip(expected) {
        let is_close = (f64::from(found) - exact).abs() <= 1e-6;
        assert!(is_close || found.is_nan() && exact.is_nan(), "{found} is not {exact}\n{source}");
    }
    for (found, target) in results.iter().zip(targets(SMALL_MESH)) {
        assert!(bits(found) == bits(&results[0]), "other bits than the interpreter's\n{source}\n{target:?}");
    }
}

/// Every sign and exponent; small angles alone; and one large angle among those.
fn images() -> [Vec<f32>; 3] {
    let mut dice = Dice::new(0, "angles");
    let mut every: Vec<_> =
        (0..512).map(|top| f32::from_bits(top << 23 | dice.below(1 << 23) as u32)).collect();
    every[..5].copy_from_slice(&[3e12, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 10_000.001]);
    let small: Vec<_> = (0..512).map(|pixel| pixel as f32 * 39.0 - 10_000.0).collect();
    let mut one_large = small.clone();
    one_large[511] = -1e7;
    [every, small, one_large]
}

fn of_each(angles: impl IntoIterator<Item = f32>, function: fn(f64) -> f64) -> Vec<f64> {
    angles.into_iter().map(|angle| function(angle.into())).collect()
}

#[test]
fn images_scalars_and_tables_take_any_angle() {
    let source = "output s: image<f32>; output c: image<f32>; output one: f32; output table: [f32; 20];
        s = sin(a); c = cos(a); one = sin(at(a, 0, 0)); table = cos([at(a, i, 0) for i in 0..20]);";
    assert_close(source, &images(), |a| {
        let parts =
            [(a, f64::sin as fn(f64) -> f64), (a, f64::cos), (&a[..1], f64::sin), (&a[..20], f64::cos)];
        parts.into_iter().flat_map(|(angles, function)| of_each(angles.iter().copied(), function)).collect()
    });
}

#[test]
fn a_loop_takes_any_angle() {
    let source = "param n: u8 = 3; output s: image<f32>; for i in 0..n { s = sin(a * (i + 1)); }";
    assert_close(source, &images(), |a| of_each(a.iter().map(|angle| angle * 3.0), f64::sin));
}

#[test]
fn angles_of_known_bounds_are_reduced_if_they_can_be_large() {
    let source = "output near: image<f32>; output far: image<f32>; output beyond: image<f32>;
        near = sin(clamp(a, -9.0, 9.0)); far = sin(u8(a) * -1e9); beyond = sin(min(abs(a), 1e6));";
    assert_close(source, &images(), |a| {
        let byte = |angle: f32| f32::from(angle.round_ties_even() as u8);
        let near = a.iter().map(|angle| if angle.is_nan() { -9.0 } else { angle.clamp(-9.0, 9.0) });
        let far = a.iter().map(|&angle| byte(angle) * -1e9);
        of_each(near.chain(far).chain(a.iter().map(|angle| angle.abs().min(1e6))), f64::sin)
    });
}
