use crate::harness::{floats, pixel, words};

const VECTORS: &str = "def c0, 1.0, -2.0, 3.0, 0.5 / def c1, 10.0, 20.0, 30.0, 40.0";

fn of_vectors(shader: &str) -> [f32; 4] {
    floats("", &format!("{VECTORS} / {shader}"))
}

#[test]
fn sources_have_swizzles_and_modifiers_and_results_have_masks() {
    assert_eq!(of_vectors("fmov o0, c0.wzyx"), [0.5, 3.0, -2.0, 1.0]);
    assert_eq!(of_vectors("fadd o0, -c0, c1.x"), [9.0, 12.0, 7.0, 9.5]);
    assert_eq!(of_vectors("fmov o0, -abs(c0)"), [-1.0, -2.0, -3.0, -0.5]);
    assert_eq!(of_vectors("fmov r0, c1 / fmov r0.wy, c0.xz / fmov o0, r0"), [10.0, 3.0, 30.0, 1.0]);
    assert_eq!(of_vectors("fmov.sat o0, c0"), [1.0, 0.0, 1.0, 0.5]);
    assert_eq!(of_vectors(".alias tone = c1 / fmov o0, tone.yyxx"), [20.0, 20.0, 10.0, 10.0]);
}

#[test]
fn products_and_mixes() {
    assert_eq!(of_vectors("fmad o0, c0, c1, 1.0"), [11.0, -39.0, 91.0, 21.0]);
    assert_eq!(of_vectors("fmix o0, c0, c1, 0.5"), [5.5, 9.0, 16.5, 20.25]);
    let dots = "fdot2 o0.x, c0, c1 / fdot3 o0.y, c0, c1 / fdot4 o0.z, c0, c1 / fdot2 o0.w, c0.zw, c1.xx";
    assert_eq!(of_vectors(dots), [-30.0, 60.0, 80.0, 35.0]);
}

/// (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and the last term is lost if the product is rounded.
#[test]
fn each_step_is_rounded() {
    let literals = "def c0, 0x3f800800, 0xbf801000, 16777216.0, 1.0";
    let shader = "fmad o0.x, c0.x, c0.x, c0.y / fdot3 o0.y, c0.zww, 1.0 / fdot3 o0.zw, c0.wwz, 1.0";
    assert_eq!(floats("", &format!("{literals} / {shader}")), [0.0, 16777216.0, 16777218.0, 16777218.0]);
}

#[test]
fn extremes_ignore_nan_and_order_the_zeros() {
    let literals = "def c0, nan, 1.0, -0.0, 0.0 / def c1, 2.0, nan, 0.0, -0.0";
    let bits = |floats: [f32; 4]| floats.map(f32::to_bits);
    assert_eq!(pixel("", &format!("{literals} / fmin o0, c0, c1")), bits([2.0, 1.0, -0.0, -0.0]));
    assert_eq!(pixel("", &format!("{literals} / fmax o0, c0, c1")), bits([2.0, 1.0, 0.0, 0.0]));
    assert_eq!(pixel("", &format!("{literals} / fmov.sat o0, c0")), bits([0.0, 1.0, 0.0, 0.0]));
}

#[test]
fn conversions_round_to_even_and_saturate() {
    assert_eq!(
        pixel("", "def c0, 2.5, -3.5, nan, 1e20 / ftoi o0, c0"),
        [2, -4_i32 as u32, 0, i32::MAX as u32]
    );
    assert_eq!(floats("", "def c0, -0.25, 2.75, -3.0, 1e20 / ffloor o0, c0"), [-1.0, 2.0, -3.0, 1e20]);
    assert_eq!(floats("", "def c0, -0.25, 2.75, -3.0, 1e20 / ffract o0, c0"), [0.75, 0.75, 0.0, 0.0]);
}

#[test]
fn integers_wrap_and_long_shifts_empty_them() {
    let shader =
        "mul o0.x, 0x10001, 0x10001 / mulh o0.y, -2, 0x7fffffff / shl o0.z, 1, 32 / sar o0.w, -8, 40";
    assert_eq!(pixel("", shader), [0x20001, u32::MAX, 0, u32::MAX]);
    assert_eq!(
        pixel("", "lt o0.x, -1, 0 / ltu o0.y, -1, 0 / divu o0.z, 7, 0 / sel o0.w, 5, 6, 7"),
        [1, 0, 0, 6]
    );
}

#[test]
fn the_special_unit_writes_one_result_to_any_components() {
    assert_eq!(
        of_vectors("fdiv o0.xz, c1.w, c0.y / fexp2 o0.y, c0.z / frsq o0.w, 16.0"),
        [-20.0, 8.0, -20.0, 0.25]
    );
}

#[test]
fn a_word_reads_before_it_writes() {
    assert_eq!(
        of_vectors("fmov r0, c1 / fmov r0.x, r0.y | fdiv r0.y, r0.x, 5.0 / fmov o0, r0"),
        [20.0, 2.0, 30.0, 40.0]
    );
}

#[test]
fn the_controller_sets_constants_that_a_register_can_index() {
    let controller = "mov s0, 6 / mul s0, s0, 7 / set c5.yw, s0, 9";
    assert_eq!(pixel(controller, "mov r0.z, 3 / ldc o0, c2.ywwy, r0.z"), [42, 9, 9, 42]);
}

#[test]
fn the_controller_loops_branches_and_reaches_memory() {
    let body = "mov s0, 0 / mov s1, 250 / loop 4 / ld.i8 s2, [s1 + 1] / add s0, s0, s2 / add s1, s1, 1 / endloop / \
                lt s3, s0, 0 / (!s3) jump end / abs s0, s0 / end: st.32 [&out], s0";
    assert_eq!(words(body, 1), [5 + 4 + 3 + 2]);
}
