//! The mesh's rectangles, far shifts, envelopes and automata. Each gives the interpreter's bits on arrays that suit it
//! badly, and takes about the cycles that its arithmetic or its links need.

use rayon::prelude::*;

use crate::random::{Case, Outcome};

/// Whole words and pools, ragged blocks, idle PEs, and lines that are cut into pieces.
const SETUPS: [&str; 4] = [
    "mesh4x4 --size 32x32",
    "mesh6x2 --size 27x31",
    "mesh7x5 --size 11x21",
    "mesh2x1 --size 133x6 --disable unroll",
];

fn case(setup: &str, [input, output]: [&str; 2], statements: &str) -> Case {
    let ports = format!("input a: image<{input}>; param steps: i32 = 10; output out: image<{output}>;");
    Case::parse(&format!("// seed 1: --target {setup}\n{ports} {statements}")).unwrap()
}

fn assert_agree(programs: &[([&str; 2], &str)]) {
    programs.par_iter().for_each(|&(types, statements)| {
        for setup in SETUPS {
            assert_eq!(
                case(setup, types, statements).try_on_target(),
                Outcome::Agrees,
                "{setup}: {statements}"
            );
        }
    });
}

/// Checks the cycles on 16 x 16 PEs, with square blocks of this side.
#[track_caller]
fn assert_within(most: u64, block: u32, types: [&str; 2], statements: &str) {
    let case = case(&format!("mesh16x16 --size {0}x{0}", 16 * block), types, statements);
    let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
    assert_eq!(case.compare(|_| Ok(run.outputs.clone())), Outcome::Agrees, "{statements}");
    let cycles = run.statistics.unwrap().cycles;
    assert!(cycles <= most, "{statements}: {cycles} cycles against {most}");
}

#[test]
fn rectangles_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8", "u16"], "out = correlate(a, box(16, 8), 7);"),
        (["u8", "u16"], "out = correlate(a, box(11, 13));"),
        (["bool", "u8"], "out = correlate(a, box(9, 14), reflect);"),
        (["[i16; 2]", "[i32; 2]"], "out = correlate(a, box(37, 5), mirror);"),
        (["i32", "i64"], "out = correlate(a, box(6, 45), wrap);"),
        (["f32"; 2], "out = erode(a, box(12, 7), mirror);"),
        (["i8"; 2], "out = dilate(a, box(70, 1), 90) - erode(a, box(3, 10), reflect);"),
        (["u8", "bool"], "out = erode(a > 3, box(21, 8)) != dilate(a > 253, box(7, 12), wrap);"),
        (["u8", "bool"], "out = erode(a > 3, box(10, 9), mirror) || dilate(a > 253, box(13, 7), true);"),
    ]);
}

#[test]
fn sums_of_f32_keep_their_order_beyond_the_image() {
    for setup in ["mesh16x2 --size 16x12", "mesh16x2 --size 64x4"] {
        for template in [
            "box(7, 1), mirror",
            "box(23, 2), mirror",
            "box(29, 1), reflect",
            "box(31, 1)",
            "box(27, 1), 0.3",
        ] {
            let statements = format!("out = correlate(a / 7.0, {template});");
            assert_eq!(
                case(setup, ["u8", "f32"], &statements).try_on_target(),
                Outcome::Agrees,
                "{setup}: {template}"
            );
        }
    }
}

#[test]
fn far_shifts_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8"; 2], "out = a@(21, -17);"),
        (["i8"; 2], "out = a@(-19, 0, -5) / 2 + a@(0, 25, mirror) / 2;"),
        (["[u16; 3]"; 2], "out = a@(-75, 3, wrap);"),
    ]);
}

/// A hop for each tap of a line, and a third more.
#[test]
fn a_wide_rectangle_costs_its_hops() {
    assert_within(16 * (61 + 75) * 4 / 3, 16, ["f32"; 2], "out = dilate(a, box(61, 75), reflect);");
    assert_within(16 * (127 + 127) * 4 / 3, 16, ["u16", "i32"], "out = correlate(a, box(127, 127), wrap);");
}

#[test]
fn a_narrow_rectangle_costs_three_operations_a_pixel_on_each_axis() {
    assert_within(64 * 2 * 3, 8, ["u8"; 2], "out = dilate(a, box(13, 11));");
    // Two lines share a word, and each pixel is put into its lane.
    assert_within(64 * (3 + 1), 8, ["u8", "u16"], "out = correlate(a, box(11, 13), 0);");
}

/// 16 words go 43 / 8 hops one way, and 27 / 8 the other.
#[test]
fn a_far_shift_of_bytes_moves_words() {
    assert_within(2 * (43 + 27) + 30, 8, ["u8"; 2], "out = a@(-43, 27);");
}

#[test]
fn envelopes_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8"; 2], "out = max(prefix_max(a + 3 * Y, south) - 3 * Y, 3 * Y + prefix_max(a - 3 * Y, north));"),
        (["i16"; 2], "out = min(prefix_min(a + X, west) - X, prefix_min(a - X, east) + X) - Y;"),
        // The ramps fall the wrong way, so these leave the range of their source.
        (["u8"; 2], "out = min(prefix_min(a + X, east) - X, prefix_min(a - X, west) + X);"),
    ]);
}

/// Each way takes a ramp, a scan and a carry for a pixel, and the carries cross 16 PEs.
#[test]
fn a_distance_transform_joins_its_ramps() {
    let both_ways = "out = max(prefix_max(a + 2 * X, east) - 2 * X, prefix_max(a - 2 * X, west) + 2 * X);";
    assert_within(64 * 7 + 2 * 50, 8, ["u8"; 2], both_ways);
}

#[test]
fn automata_agree_with_the_interpreter() {
    let rule = |neighbours: &str, rule: &str| {
        format!(
            "out = a % 2; for i in 0..steps {{ let n = correlate(out == 1, {neighbours}); out = {rule}; }}"
        )
    };
    let programs = [
        rule("box(3, 3), mirror", "n == 4 || n > 5"),
        rule("box(5, 5), 1", "[0, 1, 2, 0, 0, 1, 1, 0, 3, 1][n]"),
        rule("[[1, 2, 0], [0, 0, 1], [3, 0, 1]], wrap", "grow(n == 3, n > 2, 4)"),
    ];
    assert_agree(&Vec::from_iter(programs.iter().map(|program| (["u8"; 2], program.as_str()))));
}

/// Two words take 8 operations to shift and about 20 gates each. Packing and unpacking take about two a pixel.
#[test]
fn an_automaton_costs_a_gate_for_a_word_of_pixels() {
    let step = "let n = correlate(out, [[1, 1, 1], [1, 0, 1], [1, 1, 1]], wrap); out = n == 3 || n == 6 || out && n == 2;";
    assert_within(
        10 * 52 + 140,
        8,
        ["u8", "bool"],
        &format!("out = a > 127; for i in 0..steps {{ {step} }}"),
    );
    assert_within(70 + 110, 8, ["u8", "bool"], &format!("out = a > 127; {step}"));
}

#[test]
fn a_turned_image_fetches_only_its_patches() {
    let at = |x: &str| format!("out = at(a, (12 * X - 5 * Y) / 13 + 30{x}, (5 * X + 12 * Y) / 13 - 20);");
    let cycles = |statements: &str| {
        let case = case("mesh20x18 --size 157x144", ["u16"; 2], statements);
        let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
        assert_eq!(case.compare(|_| Ok(run.outputs.clone())), Outcome::Agrees, "{statements}");
        run.statistics.unwrap().cycles
    };
    // One pixel that reads from afar spoils the patches, and then every block tours.
    let [smooth, spoilt] = ["", " - 90 * (X == 150 && Y == 70)"].map(|stray| cycles(&at(stray)));
    assert!(3 * smooth <= 2 * spoilt, "{smooth} cycles against {spoilt}");
}
