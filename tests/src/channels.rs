//! Many channels get the right bits, at about the cost of their arithmetic or of as many grey pixels.

use crate::random::{Case, Outcome};

/// Each has so many multipliers, of 32 bits.
const MESH: (&str, u64) = ("--target mesh4x4 --size 32x24", 16);
const DSP: (&str, u64) = ("--target ddmp --size 96x40", 48);

/// The cycles and the notes of a program, which must agree with the interpreter.
fn run(flags: &str, program: &str) -> (u64, String) {
    let case = Case::parse(&format!("// seed 1: {flags}\n{program}")).unwrap();
    assert_eq!(case.try_on_target(), Outcome::Agrees, "{flags}: {program}");
    let (program, options) = (case.program().unwrap(), case.setup.options().unwrap());
    let notes = program.compile(&options).unwrap().notes().iter().map(|note| note.text.clone()).collect();
    (case.run(&program, &options).unwrap().statistics.unwrap().cycles, notes)
}

/// `operations` is what each pixel needs of the multipliers.
#[track_caller]
fn assert_busy(program: &str, operations: u64, most: f64) {
    for ((flags, multipliers), pixels) in [(MESH, 32 * 24), (DSP, 96 * 40)] {
        let (cycles, notes) = run(flags, program);
        let ratio = cycles as f64 / (pixels * operations / multipliers) as f64;
        assert!(notes.contains("a layer from") && ratio <= most, "{flags}: {ratio:.2} times the products");
    }
}

const LAYER: &str = "input a: image<[u8; 6]>; input w: [[[[i8; 3]; 3]; 6]; 12]; input bias: [i32; 12];
    output out: image<[u8; 12]>;";

#[test]
fn a_layer_keeps_the_multipliers_busy_however_it_is_spelt() {
    for spelling in [
        "out = (conv_layer(a, w, mirror) + bias) >> 7;",
        "for o in 0..12 {
            var total: image<i64> = 0;
            for j in 0..3 { for i in 0..3 { for c in 0..6 { total += a[c]@(2 * i - 2, 2 * j - 2, 5) * w[o][c][j][i]; } } }
            out[o] = total >> 7;
        }",
        "var totals: image<[i32; 12]> = 0;
        for c in 0..6 { for o in 0..12 { totals[o] += correlate(a[c] - 128, w[o][c], wrap); } }
        out = totals / 128;",
    ] {
        assert_busy(&format!("{LAYER} {spelling}"), 9 * 6 * 12, 1.5);
    }
}

#[test]
fn a_layer_of_f32_keeps_the_order_of_its_sums() {
    let ports = "input a: image<[u8; 5]>; input w: [[[[f32; 3]; 3]; 5]; 7]; output out: image<[f32; 7]>;";
    assert_busy(&format!("{ports} out = max(conv_layer(a, w), 0.0);"), 2 * 9 * 5 * 7, 1.6);
}

#[test]
fn matrix_products_and_depthwise_filters_are_layers() {
    let ports = "input a: image<[u8; 24]>; output out: image<[u8; 24]>;";
    assert_busy(&format!("{ports} input w: [[i8; 24]; 24]; out = matmul(w, a) >> 6;"), 24 * 24, 1.9);
    let filters = "input w: [[[i8; 5]; 5]; 24]; for c in 0..24 { out[c] = correlate(a[c], w[c], 0) >> 6; }";
    assert_busy(&format!("{ports} {filters}"), 25 * 24, 1.9);
}

#[test]
fn one_layer_feeds_the_next_in_little_memory() {
    let program = format!(
        "{LAYER} input v: [[i8; 12]; 12];
        let hidden = u8(conv_layer(a, w, reflect) >> 8);
        out = hidden + (matmul(v, hidden@(0, 3, 0)) >> 9);"
    );
    for flags in ["--target ddmp --size 150x11 --set memory=30000", "--target mesh3x2 --size 4x5"] {
        assert_eq!(run(flags, &program).1.matches("a layer from").count(), 2, "{flags}");
    }
}

#[test]
fn weights_need_not_fit_the_scalar_memory() {
    let program = "input a: image<[f32; 6]>; input w: [[[[f32; 3]; 3]; 6]; 30]; output out: image<[f32; 30]>;
        out = conv_layer(a, w);";
    assert!(run("--target ddmp --size 20x9 --set scalar.memory=5000", program).1.contains("a layer from"));
}

#[test]
fn interleaved_channels_cost_what_grey_pixels_do() {
    let filter = "out = median(a, box(3, 3), mirror) - (correlate(a, [[1, 2, 1], [0, 3, 1]], 7) >> 4);";
    let program = |pixel: &str| format!("input a: image<{pixel}>; output out: image<{pixel}>; {filter}");
    for (target, width, height) in [("mesh2x2", 32, 32), ("ddmp", 128, 48)] {
        for channels in [3, 10] {
            let flags = |width: u32| format!("--target {target} --size {width}x{height}");
            let (grey, _) = run(&flags(width * channels), &program("u8"));
            let (cycles, notes) = run(&flags(width), &program(&format!("[u8; {channels}]")));
            assert!(
                notes.contains("one long row") && 10 * cycles <= 13 * grey,
                "{target}: {cycles} against {grey}"
            );
        }
    }
}

#[test]
fn work_across_many_channels_does_not_wait_for_banks() {
    let ports = "input a: image<[u8; 96]>; output out: image<[u8; 32]>;";
    let program = format!("{ports} for c in 0..96 {{ out[c / 3] = max(out[c / 3], a[95 - c]); }}");
    // The transfers alone take 4 cycles for each pixel, and accesses with bank conflicts would take 64.
    let (cycles, _) = run("--target ddmp --size 128x16", &program);
    assert!(cycles <= 14 * 128 * 16, "{cycles} cycles");
}
