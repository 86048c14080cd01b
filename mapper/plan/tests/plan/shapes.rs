//! What the planner stores, fuses and frees, by the target's costs.

use ir::Passes;
use mmap_plan::{Program, Step, Target, resamplings};

use crate::{Bare, RICH, Rich, SIZE, planned};

fn text(statements: &str, target: &dyn Target, least_size: [u32; 2]) -> String {
    let source = format!("input img: image<u8>; param n: u8 = 3; output out: image<i32>;\n{statements}");
    planned(&source, target, least_size, Passes::all()).to_string()
}

/// The nests for the bare target and for the rich one.
fn nests(statements: &str) -> [usize; 2] {
    [&Bare as &dyn Target, &RICH].map(|target| text(statements, target, SIZE).matches("nest over").count())
}

#[test]
fn element_wise_work_shares_a_nest() {
    assert_eq!(nests("let a = img * n;\nlet b = a ^ X;\nout = a + b;"), [1, 1]);
}

#[test]
fn a_stage_is_computed_again_in_a_halo_only_as_far_as_the_target_allows() {
    let chain = |rows: u32| format!("let a = erode(img, box(1, {rows}));\nout = median(a, box(3, 3));");
    assert_eq!([nests(&chain(3)), nests(&chain(31))], [[2, 1], [2, 2]]);
}

#[test]
fn a_value_that_two_nests_need_is_stored_if_that_is_cheaper() {
    let program = "let a = (img * img + n) * (img ^ n) - img;\nout = a - maximum(a);";
    let stores = |target: &dyn Target| text(program, target, SIZE).matches("store ").count();
    assert_eq!([stores(&Bare), stores(&RICH)], [2, 1]);
}

#[test]
fn a_temporary_is_released_after_its_last_reader() {
    let text = text(
        "let a = median(img, box(3, 3));\nlet b = median(a, box(3, 1));\nout = b@(1, 1) - b;",
        &Bare,
        SIZE,
    );
    let steps =
        text.lines().filter_map(|line| line.split(' ').next().filter(|it| ["nest", "release"].contains(it)));
    assert_eq!(steps.collect::<Vec<_>>(), ["nest", "nest", "release", "nest", "release"]);
}

#[test]
fn a_read_is_an_affine_map_however_it_is_spelt() {
    for position in [
        "2 * X + 2",
        "(X + 1) << 1",
        "X + X + 2",
        "min(3 * X - (X - 2), WIDTH - 1)",
        "i32((X + 1) * 2.0)",
        "(X << 1 | 1) + 1",
    ] {
        let text = text(&format!("out = at(img, {position}, Y / 3);"), &RICH, SIZE);
        assert!(text.contains("[2 * x + 2, y / 3]"), "{text}");
        assert_eq!(text.parse::<Program>().unwrap().to_string(), text);
    }
}

#[test]
fn a_position_modulo_the_size_is_a_wrapping_read() {
    let text = |position: &str| text(&format!("out = at(img, {position}, Y);"), &RICH, SIZE);
    assert!(text("(X + 1) % WIDTH").contains("read v0[x + 1, y] border wrap halo"));
    assert!(text("(3 * X + 70) & 63").contains("resample v0[3 * x + 70, y] border wrap"));
}

#[test]
fn the_taps_of_a_strided_template_share_four_resamplings() {
    let source = "input img: image<u8>; output out: image<i32>; let p = grid(32, 24);
        out = at(correlate(img, [[x * y for x in 1..6] for y in 1..6]), 2 * p.x, 2 * p.y);";
    let program = planned(source, &RICH, SIZE, Passes::all());
    let [Step::Nest(nest)] = &program.body[..] else { panic!("{program}") };
    let groups =
        resamplings(&program, nest).into_iter().map(|it| (it.map.x.offset, it.map.y.offset, it.reads.len()));
    assert_eq!(groups.collect::<Vec<_>>(), [(0, 0, 9), (1, 0, 6), (0, 1, 6), (1, 1, 4)]);
}

#[test]
fn a_scatter_by_affine_coordinates_is_a_reduction() {
    for to in [
        "X / 2, Y / 2, 32, 24, max",
        "0, Y, 1, HEIGHT, sum",
        "Y / 20, X / 9, 3, 8, sum",
        "X / 16, 0, 4, 1, min",
    ] {
        let text = text(&format!("out = scatter(img, {to});"), &RICH, SIZE);
        assert!(!text.contains("call scatter"), "{text}");
    }
    assert!(text("out = scatter(img, img, 0, 4, 1, min);", &RICH, SIZE).contains("call scatter.max"));
}

#[test]
fn the_channels_of_a_recurrence_share_a_nest() {
    let program =
        "fn step(before, here) { return before.yx / 2 + here; }\nlet both = scan([img, X], north, step);
        out = both.x - both.y;";
    let text = text(program, &RICH, SIZE);
    assert_eq!([text.matches("loop along -y").count(), text.matches("nest over").count()], [1, 2]);
    assert_eq!(text.parse::<Program>().unwrap().to_string(), text);
}

#[test]
fn a_size_that_is_given_at_run_time_stays_an_expression() {
    let text = text("out = at(img, WIDTH - 1 - X, Y) + sum(img | 1) / (WIDTH * HEIGHT);", &RICH, [2, 3]);
    assert!(text.contains("in 6..=3072 = mul"), "{text}");
    // From 2 x 3 pixels of 1 to 64 x 48 pixels of 255.
    assert!(text.contains("in 6..=783360 = reduce.sum"), "{text}");
}

#[test]
fn the_source_of_a_gather_is_stored_once_for_all_its_readers() {
    let program = "let a = median(img, box(3, 3)) * n;\nout = at(a, Y, X) - a;";
    assert_eq!(text(program, &RICH, SIZE).matches("store ").count(), 2);
}

#[test]
fn nothing_is_stored_that_no_nest_loads() {
    // The loop reads `dark` only as a bit plane, so its bytes need no buffer.
    let program = "let dark = img % 7 * n < img / 3; var region = dark && X == 0;
        for i in 0..n { region |= dark && dilate(region, box(3, 3)); }\nout = region;";
    let text = text(program, &Rich { reload: 1 }, SIZE);
    let stored = text.lines().filter_map(|line| line.trim().strip_prefix("store ")?.split(',').next());
    for buffer in stored.filter(|&buffer| buffer != "b0") {
        assert!(text.contains(&format!("load {buffer}\n")), "{buffer}\n{text}");
    }
}
