//! The forms that are reported in real arithmetic. The expected weights are multiplied out by hand.

use mmap_ir::{InputPixel, LinearForm, Passes, linear_forms};

use crate::{optimised, program};

fn form(body: &str) -> Option<LinearForm> {
    let ports = "input a: image<f32>; input b: image<u8>; param gain: f32 = 2; output out: image<f32>;";
    linear_forms(&optimised(&program(&format!("{ports} {body}")), [16, 16], &Passes::all())).remove(0)
}

/// Each tap is an input, `dx`, `dy` and a weight.
fn sum(taps: &[(usize, i64, i64, f64)], constant: f64) -> Option<LinearForm> {
    let weights = taps.iter().map(|&(input, dx, dy, weight)| (InputPixel { input, dx, dy }, weight));
    Some(LinearForm { weights: weights.collect(), constant })
}

#[test]
fn every_spelling_of_an_f32_filter_has_one_form() {
    let expected = sum(&[(0, -1, -1, 0.125), (0, 0, -1, 0.375), (0, -1, 0, -0.25), (0, 0, 0, -0.75)], 0.0);
    for body in [
        "out = correlate(a, [[1, 3], [-2, -6]] / 8.0);",
        "out = correlate(correlate(a, [1, 3], mirror), [[1], [-2]]) / 8;",
        "out = -0.75 * a - a@(-1, 0) / 4 + (a@(-1, -1) + 3 * a@(0, -1)) * 0.125;",
        "let row = a@(3, 0)@(-4, 0) + a + a + a; out = (row@(0, -1) - row - row) / 8;",
        "for dx in -1..=0 { out += (a@(dx, -1) - 2 * a@(dx, 0)) * (3 + 2 * dx) / 8; }",
    ] {
        assert_eq!(form(body), expected, "{body}");
    }
}

#[test]
fn a_form_has_several_inputs_and_a_constant() {
    assert_eq!(
        form("out = correlate(a + 1.5, [1, 1]) - (b@(2, 0) << 2) - a;"),
        sum(&[(0, -1, 0, 1.0), (1, 2, 0, -4.0)], 3.0)
    );
}

#[test]
fn what_is_not_linear_has_no_form() {
    let products = ["a * a", "a * gain", "1 / a", "a / 0.0", "b / 2", "a + X"];
    for value in products.into_iter().chain([
        "abs(a)",
        "u8(a)",
        "erode(a, [1, 1])",
        "a@(i32(gain), 0)",
        "select(b > 9, a, 0)",
    ]) {
        assert_eq!(form(&format!("out = {value};")), None, "{value}");
    }
}
