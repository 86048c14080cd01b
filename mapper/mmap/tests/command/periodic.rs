//! Patterns that repeat along the image. Every run is compared with the interpreter.

use crate::generated::{Mapped, on_dsp, without_and_with};

const BUTTERFLIES: &str = "output out: image<i16>; out = img;
    for stage in 0..4 {
        let partner = at(out, X ^ (1 << stage), Y);
        out = select((X >> stage & 1) == 0, out + partner, partner - out);
    }";
/// Each side has an operation that nothing else in the code needs.
const STRIPES: &str = "output out: image<i32>; out = select(Y % 2 == 0, img ^ 85, img * img);";

#[test]
fn butterflies_are_shuffles_with_constant_masks() {
    let [plain, shuffled] =
        ["--disable modulo-access", ""].map(|flags| on_dsp(BUTTERFLIES, [256, 128], flags));
    assert!(plain.count("vgather") > 0 && shuffled.count("vshuffle") > 0);
    assert_eq!(["vgather", "veq", "vne", "vindex"].map(|name| shuffled.count(name)), [0; 4]);
    assert!(3 * shuffled.cycles < 2 * plain.cycles, "{} against {}", shuffled.cycles, plain.cycles);
}

#[test]
fn the_last_run_of_a_row_is_clamped() {
    for width in [11, 17, 70, 135] {
        assert_eq!(on_dsp(BUTTERFLIES, [width, 3], "").count("vgather"), 0, "{width}");
    }
}

#[test]
fn any_order_within_a_vector_is_a_shuffle_for_any_type() {
    let orders =
        ["X ^ 63", "X / 4 * 4", "X | 5", "X - X % 8 + (X * 3 + 1) % 8", "select(X % 32 < 9, X + 23, X)"];
    let types = [
        ("u8", "img"),
        ("bool", "img > 100"),
        ("f32", "f32(img) / 3.0"),
        ("i32", "X * img"),
        ("i64", "(img << 40) - Y"),
    ];
    for (order, (pixel, value)) in orders.into_iter().zip(types) {
        let program = format!("output out: image<{pixel}>; out = at({value}, {order}, Y);");
        for width in [128, 150] {
            assert_eq!(on_dsp(&program, [width, 3], "").count("vgather"), 0, "{program}");
        }
    }
}

#[test]
fn orders_that_leave_their_run_or_do_not_repeat_are_still_right() {
    for order in ["X ^ 64", "X + 1 ^ 1", "X ^ (X >> 6)", "X ^ (Y & 1)", "X / 3 * 3"] {
        on_dsp(&format!("output out: image<u8>; out = at(img, {order}, Y);"), [200, 3], "");
    }
}

#[test]
fn a_halo_may_start_inside_a_run() {
    let program = "output out: image<i32>;
        let marked = select(X % 4 == 1, img + 7, correlate(img, [1, 1, 1]));
        out = correlate(at(marked, X ^ 7, Y), [[1, 2, 3, 4, 5], [0, 1, 0, 1, 0], [2, 0, 0, 0, 1]]);";
    // So little memory cuts the rows into bands.
    for width in [512, 500] {
        on_dsp(program, [width, 12], "--set memory=16384");
    }
}

#[test]
fn a_row_computes_only_the_side_that_it_selects() {
    for height in [64, 61] {
        let code = on_dsp(STRIPES, [128, height], "");
        assert_eq!(
            ["vsel", "?vmov", "?vxor", "?vmul"].map(|name| code.count(name)),
            [0; 4],
            "{}",
            code.listing
        );
    }
}

#[test]
fn a_block_of_the_mesh_knows_its_parity() {
    let counts = |code: &Mapped| [code.count("xor"), code.count("mul")];
    assert_eq!(counts(&without_and_with("modulo-access", STRIPES, 4, "--disable balance-slots")[1]), [8, 8]);
    let checks = "output out: image<i32>; out = select((X + Y) % 2 == 0, img@(1, 0) ^ 85, img * img);";
    for side in [3, 4, 15, 16] {
        let [plain, folded] = without_and_with("modulo-access", checks, side, "");
        assert!(folded.cycles <= plain.cycles && (folded.cycles < plain.cycles || side % 2 == 1), "{side}");
    }
}

#[test]
fn bools_that_start_inside_a_word_are_packed_without_modulo_accesses() {
    let program = "output out: image<bool>; out = grow(img@(1, 0) > 250, img@(-1, 1) > 60, 4);";
    for width in [128, 77] {
        on_dsp(program, [width, 9], "--disable modulo-access");
    }
}

#[test]
fn one_pixel_of_a_single_row_stays_a_scalar() {
    let program = "output out: image<u8>; output pixel: u8; out = at(img, X ^ 1, Y); pixel = at(img, 3, 0);";
    for width in [1, 9] {
        on_dsp(program, [width, 1], "");
    }
}
