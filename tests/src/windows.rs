//! Large templates that are not integer rectangles: medians, discs, f32 boxes and irregular weights. Each gives the
//! interpreter's bits, and costs what its algorithm should.

use rayon::prelude::*;

use crate::random::{Case, Outcome};

/// Ragged blocks, blocks smaller than the window, several tiles and bands, and the generic forms.
const SETUPS: [&str; 6] = [
    "mesh4x3 --size 32x27",
    "mesh7x5 --size 19x23",
    "ddmp --size 70x31",
    "ddmp --size 200x45 --set memory=90000",
    "host --size 45x33",
    "mesh2x2 --size 9x7 --generic-routines",
];

fn case(setup: &str, [input, output]: [&str; 2], value: &str) -> Case {
    let ports = format!("input a: image<{input}>; output out: image<{output}>;");
    Case::parse(&format!("// seed 1: --target {setup}\n{ports} out = {value};")).unwrap()
}

fn assert_agree(programs: &[([&str; 2], &str)]) {
    programs.par_iter().for_each(|&(types, value)| {
        for setup in SETUPS {
            assert_eq!(case(setup, types, value).try_on_target(), Outcome::Agrees, "{setup}: {value}");
        }
    });
}

/// Checks the cycles for a pixel of a block of 16 x 16 on the mesh, and for 64 pixels on the DSP.
#[track_caller]
fn assert_within(most: [u64; 2], types: [&str; 2], value: &str) {
    let setups = [("mesh8x8 --size 128x128", 256), ("ddmp --size 256x256", 1024)];
    for ((setup, units), most) in setups.into_iter().zip(most) {
        let case = case(setup, types, value);
        let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
        let each = run.statistics.unwrap().cycles / units;
        assert!(each <= most, "{setup}: {value} takes {each} cycles against {most}");
    }
}

#[test]
fn medians_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8"; 2], "median(a, box(8, 7), mirror)"),
        (["i8"; 2], "median(a, disk(4), -3)"),
        (["u16"; 2], "median(a % 600 + 70, box(3, 17), wrap)"),
        (["i16"; 2], "median(a, box(11, 5), reflect)"),
    ]);
}

#[test]
fn staircases_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8"; 2], "erode(a, disk(7), 90)"),
        (["f32"; 2], "dilate(a, [[abs(x) + 2 * abs(y) <= 9 for x in -9..=9] for y in -4..=4], mirror)"),
        (["i16"; 2], "dilate(a, [[abs(x * y) <= 8 for x in -8..=8] for y in -6..=6])"),
        (["u8", "bool"], "erode(a > 9, disk(5), wrap)"),
    ]);
}

#[test]
fn sums_agree_with_the_interpreter() {
    assert_agree(&[
        (["u8", "i32"], "dilate(correlate(a, disk(10), reflect), box(1, 3))"),
        (["i32", "i64"], "correlate(a, 3 * disk(10) - 1, 7)"),
        (["u8", "i32"], "correlate(a, [[x * y % 7 - x for x in 0..22] for y in 0..21])"),
        (["u8", "f32"], "correlate(a / 3.0, box(13, 6), mirror)"),
        (["u8", "f32"], "correlate(a / 3.0, box(7, 41) / 9.0, 0.3)"),
    ]);
}

/// An update is five accesses on the mesh, and four indexed ones for each 16 lanes on the DSP. There are 2 x 15 of
/// those for a pixel, and a search of 30 counters.
#[test]
fn a_median_costs_its_two_edges_and_a_search() {
    assert_within([260, 760], ["u8"; 2], "median(a, box(13, 15))");
}

/// The disc has 1,129 taps, and 78 on its two edges.
#[test]
fn a_disc_costs_a_few_operations_for_each_unit_of_its_radius() {
    assert_within([4 * 19, 5 * 19], ["u8"; 2], "dilate(a, disk(19), reflect)");
    assert_within([6 * 19, 4 * 19], ["u8", "i32"], "correlate(a, disk(19), 0)");
}

/// The box has 2,279 taps, and its rows and columns have 96.
#[test]
fn an_f32_box_costs_a_few_doublings() {
    assert_within([30, 120], ["f32"; 2], "correlate(a, box(53, 43), reflect)");
}
