//! The mesh's ways of moving pixels far: resampling, gathers, recurrences and scatters. Each gives the interpreter's
//! bits on arrays that suit it badly, and takes about the cycles that its links or its recurrence need.

use rayon::prelude::*;

use crate::random::{Case, Outcome};

/// Ragged blocks, an array that is not square, idle PEs, a single PE, and loops in place of unrolled code.
const AWKWARD: [&str; 5] = [
    "mesh4x4 --size 32x16",
    "mesh5x3 --size 23x37",
    "mesh9x9 --size 7x5",
    "mesh1x1 --size 6x9",
    "mesh3x6 --size 41x11 --disable unroll",
];

fn case(setup: &str, input: &str, output: &str, statements: &str) -> Case {
    let text =
        format!("// seed 1: --target {setup}\ninput a: image<{input}>; output out: {output}; {statements}");
    Case::parse(&text).unwrap()
}

fn assert_agree(programs: &[(&str, &str, &str)]) {
    programs.par_iter().for_each(|&(input, output, statements)| {
        for setup in AWKWARD {
            let outcome = case(setup, input, output, statements).try_on_target();
            assert_eq!(outcome, Outcome::Agrees, "{setup}: {statements}");
        }
    });
}

/// The cycles of a program on bytes.
fn cycles_of(setup: &str, output: &str, statements: &str) -> u64 {
    let case = case(setup, "u8", output, statements);
    let program = case.program().unwrap();
    let run = case.run(&program, &case.setup.options().unwrap()).unwrap();
    assert_eq!(case.compare(|_| Ok(run.outputs.clone())), Outcome::Agrees, "{statements}");
    run.statistics.unwrap().cycles
}

#[track_caller]
fn assert_within(most: u64, setup: &str, output: &str, statements: &str) {
    let cycles = cycles_of(setup, output, statements);
    assert!(cycles <= most, "{statements}: {cycles} cycles against {most}");
}

#[test]
fn affine_reads_agree_with_the_interpreter() {
    assert_agree(&[
        ("[u8; 3]", "image<[u8; 3]>", "out = quarter_turns(a, 3);"),
        ("i64", "image<i64>", "out = flip_x(flip_y(a));"),
        ("i8", "image<i16>", "out = pad(a, 11, 0, 2, 30, -300);"),
        ("bool", "image<bool>", "out = crop(a, -3, 2, 50, 4, true);"),
        (
            "[u16; 2]",
            "image<[u16; 2]>",
            "let p = grid(70, 19); out = at(a, 3 * p.x - 40, 7 - 2 * p.y, wrap);",
        ),
        ("f32", "image<f32>", "let p = grid(9, 60); out = at(a, (5 * p.y - 9) / 3, 4 * p.x + 1, reflect);"),
        ("u8", "image<u8>", "let p = grid(WIDTH, HEIGHT); out = at(a, 4 * p.x - 1, 3 * p.y);"),
        ("i16", "image<i32>", "out = at(a, 3, Y) - at(a, X, HEIGHT - 1) + at(a, 2, X);"),
        ("[u8; 2]", "image<[f32; 2]>", "out = resize_cubic(a, WIDTH * 5 / 3, HEIGHT * 2 / 3, mirror);"),
        ("[u8; 2]", "image<[f32; 2]>", "out = pyramid_up(pyramid_down(pyramid_down(a, mirror), 7));"),
        (
            "u8",
            "image<u8>",
            "out = a; for i in 0..at(a, 0, 0) % 3 + 2 { out = flip_x(out) / 2 + out@(1, 0) / 3; }",
        ),
    ]);
}

#[test]
fn gathers_read_images_of_other_sizes() {
    assert_agree(&[
        ("[u8; 3]", "image<[f32; 3]>", "out = warp(a, [[0.8, 0.5, -2], [-0.5, 0.8, 6]], 30, 13, 0);"),
        ("u8", "image<i64>", "let t = crop(a, 1, 1, 3, 40); out = at(t << 40, a % 3, a) + at(t, a % 3, a);"),
        ("u8", "image<u8>", "out = at(a, at(a, a % 16, Y) % 16, at(a, Y, a % 8) % 8);"),
    ]);
}

#[test]
fn recurrences_agree_in_all_directions() {
    let mixing = |direction| {
        format!(
            "fn f(b, h) {{ return [b.y * 0.5 + h.x, min(b.x, h.y) + 1]; }} out = scan(f32(a), {direction}, f);"
        )
    };
    let mixing = ["east", "west", "south", "north"].map(mixing);
    assert_agree(&mixing.each_ref().map(|program| ("[u8; 2]", "image<[f32; 2]>", &program[..])));
    assert_agree(&[
        ("bool", "image<bool>", "fn f(b, h) { return b != h; } out = scan(a, north, f);"),
        ("i32", "image<i64>", "fn f(b, h) { return 3 * b + [5, 1, 4][h % 3]; } out = scan(a, west, f);"),
        (
            "u8",
            "image<i32>",
            "fn f(b, h) { var n = b + h; while n > 9 { n /= 3; } return n; } out = scan(a, west, f);",
        ),
    ]);
}

#[test]
fn scatters_agree_whatever_the_size_of_their_results() {
    assert_agree(&[
        ("u8", "image<i32>", "out = scatter(a - 100, a % 5 - 1, a / 64, 3, 4, min);"),
        ("u8", "image<i64>", "out = scatter(a << 30, a@(1, 0) / 2, a / 2, 100, 120, sum);"),
        ("u8", "image<f32>", "out = scatter(a * 0.3, X + a % 3 - 1, Y - a % 2, WIDTH, HEIGHT, max);"),
        ("u8", "image<i32>", "out = scatter(1, a, Y, 256, HEIGHT, sum);"),
        ("u16", "[i32; 9001]", "out = histogram(a / 7, 9001, X + 1, max);"),
        ("i16", "image<i32>", "out = row_sums(a + a@(0, 1));"),
        ("i16", "image<i16>", "out = scatter(a, X, 0, WIDTH, 1, min);"),
    ]);
}

#[test]
fn fixed_movements_keep_the_links_busy() {
    // Each of 32 x 32 PEs holds 64 words. A flip needs 16 hops for each, and a transposition 32.
    for (hops, place) in [(16, "WIDTH - 1 - X, Y"), (32, "Y, X"), (48, "Y, WIDTH - 1 - X")] {
        assert_within(
            64 * hops * 6 / 5,
            "mesh32x32 --size 512x512",
            "image<u8>",
            &format!("out = at(a, {place});"),
        );
    }
}

#[test]
fn blocks_that_line_up_move_only_a_halo() {
    let (setup, halve) = ("mesh16x16 --size 128x128", "let p = grid(64, 64); out = at(b, 2 * p.x, 2 * p.y);");
    // A load and a store for each of 4 x 4 pixels.
    assert_within(32, setup, "image<u8>", &format!("let b = a; {halve}"));
    let blur = "let b = correlate(a * 0.5, [[1, 2, 1], [2, 5, 2], [1, 2, 1]] / 17.0);";
    let whole = cycles_of(setup, "image<f32>", &format!("{blur} out = b;"));
    assert_within(whole / 2, setup, "image<f32>", &format!("{blur} {halve}"));
}

#[test]
fn channels_and_large_blocks_add_little_code() {
    let words = |size: &str, channels: usize| {
        let statements =
            format!("out = crop([a + i for i in 0..{channels}], 37, 21, WIDTH / 2, HEIGHT / 3);");
        let case =
            case(&format!("mesh16x16 --size {size}"), "u8", &format!("image<[u8; {channels}]>"), &statements);
        case.program().unwrap().compile(&case.setup.options().unwrap()).unwrap().instructions().unwrap()
    };
    let small = words("200x200", 1);
    assert!(words("200x200", 6) <= 3 * small && words("900x900", 1) <= 2 * small);
}

#[test]
fn the_taps_of_an_interpolation_share_a_tour() {
    let cycles =
        |reads: &str| cycles_of("mesh32x32 --size 128x128", "image<i32>", &format!("out = {reads};"));
    let one = cycles("at(a, a / 2, X)");
    assert!(cycles("at(a, a / 2, X) + at(a, a / 2 + 1, X) + at(a, a / 2, X + 1)") < 2 * one);
}

#[test]
fn a_recurrence_takes_little_longer_than_one_line() {
    // A step is a product and a sum of 4 cycles each, and a line has 256.
    let statements = "fn f(b, h) { return b * 0.5 + h; } out = scan(f32(a), west, f);";
    assert_within(256 * 8 * 3 / 2, "mesh32x32 --size 256x256", "image<f32>", statements);
}

#[test]
fn a_scatter_costs_what_its_terms_travel() {
    let cycles = |x: &str| {
        cycles_of("mesh32x32 --size 256x256", "image<i32>", &format!("out = scatter(a, {x}, 256, 256, sum);"))
    };
    let (near, far) = (cycles("X + a % 4, Y + a / 64"), cycles("a, a@(1, 0)"));
    // Each of a PE's 64 terms passes 32 PEs, and so does each of its 64 results.
    assert!(far <= 64 * 32 * 12 && 3 * near <= far, "{near} and {far} cycles");
}

#[test]
fn row_sums_cost_less_than_a_scan() {
    let cycles =
        |image: &str| cycles_of("mesh32x32 --size 512x512", "image<i32>", &format!("out = {image};"));
    assert!(3 * cycles("row_sums(a)") <= 2 * cycles("prefix_sum(a, east)"));
}
