//! The DSP's resampling, recurrences and scatters choose their methods by the map, the border, the sizes and the
//! memory. These cases meet each method, against the interpreter, and bound the cycles that matter.

use rayon::prelude::*;

use crate::random::Case;

const BORDERS: [&str; 5] = ["nearest", "mirror", "reflect", "wrap", "300"];
/// The bytes that the DMA moves in a cycle, and the pixels of the images whose cycles are bounded.
const BANDWIDTH: u64 = 32;
const PIXELS: u64 = 512 * 512;

fn case(flags: &str, program: &str) -> Case {
    Case::parse(&format!("// seed 1: --target ddmp {flags}\n{program}")).unwrap()
}

fn assert_agree(cases: impl IntoIterator<Item = Case>) {
    Vec::from_iter(cases).par_iter().for_each(|case| {
        if let Some(fault) = case.try_on_target().fault() {
            panic!("{fault}\n{case}");
        }
    });
}

fn cycles(program: &str) -> u64 {
    let case = case("--size 512x512", program);
    case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap().statistics.unwrap().cycles
}

/// Asserts that `body`, which makes `out` from `a`, takes at most `percent` of the time in which so many bytes move.
#[track_caller]
fn assert_near_transfers([from, to]: [&str; 2], body: &str, bytes: u64, percent: u64) {
    let (cycles, bound) =
        (cycles(&format!("input a: image<{from}>; output out: image<{to}>; {body}")), bytes / BANDWIDTH);
    assert!(100 * cycles <= percent * bound, "{cycles} cycles against {bound}: {body}");
}

#[test]
fn affine_reads_agree_under_every_border() {
    let reads = [
        ("WIDTH / 2 + 1, HEIGHT / 2 + 1", "2 * p.x - 2, 2 * p.y - 1", "2 * p.x + 1, 2 * p.y + 1"),
        ("WIDTH + 40, 3 * HEIGHT", "WIDTH + 9 - p.x, p.y - HEIGHT", "WIDTH + 10 - p.x, p.y - HEIGHT"),
        ("3 * WIDTH, 2 * HEIGHT", "(p.x - 1) / 3, p.y / 2", "(p.x + 2) / 3, (p.y + 1) / 2"),
        ("WIDTH, HEIGHT", "(9 - 7 * p.x) / 5, (40 - 3 * p.y) / 2", "0, 5 * p.y"),
        ("HEIGHT + 3, WIDTH + 2", "WIDTH - p.y, p.x - 1", "WIDTH - 1 - p.y, p.x - 2"),
    ];
    let setups =
        [("u8", "--size 300x21 --set memory=24000"), ("[i16; 3]", "--size 37x2"), ("f32", "--size 1x40")];
    let cases = reads.iter().enumerate().flat_map(|(place, (size, first, second))| {
        BORDERS.iter().enumerate().map(move |(turn, border)| {
            let (element, flags) = setups[(place + turn) % setups.len()];
            let program = format!(
                "input a: image<{element}>; output out: image<{element}>; let p = grid({size});
                 out = at(a, {first}, {border}) / 2 + at(a, {second}, {border}) / 3;"
            );
            case(flags, &program)
        })
    });
    assert_agree(cases);
}

#[test]
fn a_turn_that_wraps_needs_no_whole_rows() {
    let program = "input a: image<f32>; output out: image<f32>;
        let p = grid(HEIGHT, WIDTH); out = at(a, p.y - 90, p.x + 1, wrap);";
    let case = case("--size 700x70 --set memory=60000", program);
    let program = case.program().unwrap();
    let outputs = case.run(&program, &case.setup.options().unwrap()).unwrap().outputs;
    assert!(case.compare(|_| Ok(outputs)).fault().is_none());
}

#[test]
fn recurrences_agree_in_every_direction() {
    let steps = [
        ("[f32; 3]", "return before.gbr * 0.5 + here * 0.25;"),
        ("u8", "var v = before + here; while v > 9 { v = v / 3; } return v + (here & 31);"),
    ];
    let cases = ["north", "south", "east", "west"].into_iter().flat_map(|direction| {
        let sizes = ["--size 67x45 --set memory=40000", "--size 1x3", "--size 3x1"];
        steps.into_iter().flat_map(move |(element, step)| {
            let program = format!(
                "input a: image<{element}>; output out: image<{element}>;
                 fn step(before, here) {{ {step} }} out = scan(a, {direction}, step);"
            );
            sizes.map(|flags| case(flags, &program))
        })
    });
    assert_agree(cases);
}

#[test]
fn scatters_agree_however_many_lanes_share_a_table() {
    let cases = [4, 40, 90, 256, 400].into_iter().flat_map(|side| {
        [("a - 100", "sum"), ("a * 100000000", "sum"), ("a", "min")].map(|(value, combine)| {
            let program = format!(
                "input a: image<u8>; output out: image<i64>;
                 out = scatter({value}, X / 5 + (a & 1) - 1, (Y * {side} + a) / HEIGHT, {side}, {side}, {combine});"
            );
            case("--size 93x70", &program)
        })
    });
    assert_agree(cases);
}

#[test]
fn totals_of_lines_agree() {
    let program = "input a: image<u8>; output rows: image<i32>; output columns: image<u8>;
        rows = row_sums(a); columns = scatter(a, X, 0, WIDTH, 1, max);";
    assert_agree(
        ["--size 70x133 --set memory=9000", "--size 17x1", "--size 1x19"].map(|it| case(it, program)),
    );
}

#[test]
fn a_fixed_movement_costs_about_its_transfers() {
    let moved = |element, at: &str, bytes, percent| {
        assert_near_transfers([element; 2], &format!("out = at(a, {at});"), bytes * PIXELS / 4, percent);
    };
    moved("u8", "WIDTH - 1 - X, HEIGHT - 1 - Y", 8, 102);
    moved("[u8; 3]", "(X + 77) % WIDTH, Y", 24, 102);
    moved("u8", "X / 2, Y / 2", 5, 110);
    moved("[u8; 3]", "2 * X, 2 * Y", 24, 150);
    moved("u8", "Y, X", 8, 150);
    moved("f32", "HEIGHT - 1 - Y, X", 32, 102);
    assert_near_transfers(["u8"; 2], "out = crop(a, 5, 7, 500, 500);", 2 * 500 * 500, 102);
}

#[test]
fn lines_are_scanned_and_summed_near_the_speed_of_their_transfers() {
    for direction in ["north", "east"] {
        let body = format!(
            "fn ease(before, here) {{ return 0.75 * before + 0.25 * here; }} out = scan(a, {direction}, ease);"
        );
        assert_near_transfers(["f32"; 2], &body, 8 * PIXELS, 105);
        assert_near_transfers(["[f32; 3]"; 2], &body, 24 * PIXELS, 105);
    }
    assert_near_transfers(["u8", "i32"], "out = column_sums(a);", PIXELS, 150);
    // A gather takes 16 bytes in a cycle, which is half of what the DMA brings.
    assert_near_transfers(["u8", "i32"], "out = row_sums(a);", PIXELS, 250);
}

#[test]
fn a_scatter_into_65536_pixels_takes_one_pass() {
    let pairs = "input a: image<u8>; output out: image<i32>; out = scatter(1, a, a@(1, 0), 256, 256, sum);";
    assert!(2 * cycles(pairs) <= 3 * PIXELS);
}

#[test]
fn five_levels_of_a_pyramid_cost_at_most_half_as_much_again_as_the_first() {
    let by_hand = "fn down(v) {
        let p = grid(width(v) / 2, height(v) / 2);
        let sums = correlate(correlate(v, [1, 4, 6, 4, 1], mirror), [[1], [4], [6], [4], [1]], mirror);
        return at(u8((sums + 128) / 256), 2 * p.x, 2 * p.y);
    }";
    let levels = [
        ("u8", by_hand),
        ("u8", "fn down(v) { return u8(pyramid_down(v)); }"),
        ("f32", "fn down(v) { return pyramid_down(v); }"),
    ];
    levels.par_iter().for_each(|(element, down)| {
        let level =
            |n: u32| format!("let l{n} = down(l{}); output o{n}: image<{element}>; o{n} = l{n};", n - 1);
        let [first, all] = [1, 5].map(|count| {
            cycles(&format!(
                "input l0: image<{element}>; {down} {}",
                String::from_iter((1..=count).map(level))
            ))
        });
        assert!(2 * all <= 3 * first, "{all} cycles against {first}: {down}");
    });
}

#[test]
fn long_windows_agree_under_every_border() {
    let bodies = [
        ("u8", "i32", "correlate(a, 3 * box(23, 10), B) / 7 + Y"),
        ("[i16; 3]", "[i16; 3]", "erode(a, box(6, 33), B)"),
        ("f32", "f32", "correlate(a, box(27, 21), B) + dilate(a, box(12, 5), B)"),
        ("u16", "i64", "correlate(dilate(a, box(40, 1), B)@(3, 19, B), box(2, 17), B) - a@(0, -25, B)"),
        ("i8", "i8", "prefix_max(erode(at(a, WIDTH - 1 - X, Y), box(9, 16), B), north)"),
    ];
    let sizes = ["--size 150x70", "--size 5x3", "--size 330x45 --set memory=90000"];
    let cases = bodies.iter().enumerate().flat_map(|(place, (from, to, body))| {
        BORDERS.iter().enumerate().map(move |(turn, border)| {
            let body = body.replace('B', &border.replace("300", "30"));
            let program = format!("input a: image<{from}>; output out: image<{to}>; out = {body};");
            case(sizes[(place + turn) % sizes.len()], &program)
        })
    });
    assert_agree(cases);
}

#[test]
fn a_long_window_costs_little_more_than_its_transfers() {
    assert_near_transfers(["u8", "u16"], "out = correlate(a, box(13, 17), mirror);", 3 * PIXELS, 115);
    assert_near_transfers(["u16", "u16"], "out = dilate(a, box(61, 47), reflect);", 4 * PIXELS, 210);
    assert_near_transfers(["f32", "f32"], "out = correlate(a, box(45, 70));", 8 * PIXELS, 350);
}

#[test]
fn a_chain_with_high_halos_moves_each_row_once() {
    let body = "let b = max(a, a@(0, 40, mirror)); let c = min(b, b@(1, -50)); out = max(c, c@(0, 60, 7));";
    assert_near_transfers(["u8", "u8"], body, 2 * PIXELS, 200);
}

#[test]
fn routines_agree_on_rows_that_do_not_fit() {
    let bodies = [
        ("image<i32>", "out = prefix_sum(prefix_sum(a, west), north);"),
        ("image<i32>", "out = prefix_sum(a, south) + prefix_max(a, east);"),
        (
            "image<f32>",
            "fn step(before, here) { return before * 0.5 + here; } out = scan(f32(a), west, step);",
        ),
        ("[i32; 200]", "out = histogram(a, 200);"),
        ("image<u8>", "out = at(a, (3 * X + a) % WIDTH, (Y + X / 64) % HEIGHT);"),
        ("image<bool>", "out = grow(a > 250, a > 90, 8);"),
    ];
    assert_agree(bodies.map(|(result, body)| {
        let case = case(
            "--size 5003x19 --set memory=24000",
            &format!("input a: image<u8>; output out: {result}; {body}"),
        );
        case.program().unwrap().compile(&case.setup.options().unwrap()).unwrap();
        case
    }));
}

#[test]
fn turns_by_words_agree_and_cost_a_copy() {
    let elements = ["i8", "[u8; 3]", "u16", "[u8; 4]", "bool"];
    let sizes = ["--size 131x70 --set memory=30000", "--size 8x3", "--size 6x67"];
    let cases = elements.into_iter().flat_map(|element| {
        let reads = ["p.y, HEIGHT - 1 - p.x", "WIDTH - 1 - p.y, p.x"];
        reads.into_iter().flat_map(move |at| {
            let program = format!(
                "input a: image<{element}>; output out: image<{element}>;
                 let p = grid(HEIGHT, WIDTH); out = at(a, {at});"
            );
            sizes.map(|flags| case(flags, &program))
        })
    });
    assert_agree(cases);
    assert_near_transfers(["u8", "u8"], "out = at(a, Y, WIDTH - 1 - X);", 2 * PIXELS, 105);
}
