//! Kernels as tasks, and the pass `dual-mode`. Every run is validated against the interpreter.

use serde_json::Value;

use crate::scratch::Scratch;

const START: &str = "input img: image<u8>; param rounds: u16 = 300; output out: image<u8>; output total: i32;
    const SQUARE = [[1, 1, 1], [1, 1, 1], [1, 1, 1]];
    kernel churn(start, count) {
        var s: i32 = start;
        for i in 0..count { s = (s * 181 ^ s >> 7) + i & 0xFFFF; }
        return s;
    }\n";

fn number(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap()
}

fn report(scratch: &Scratch, line: &str) -> Value {
    scratch.succeeds(&format!("{line} --target ddmp -i corner.png --json")).json()
}

/// The report with the pass, and how many times faster that is than without.
#[track_caller]
fn gain(scratch: &Scratch, line: &str) -> (Value, f64) {
    let (with, without) = (report(scratch, line), report(scratch, &format!("{line} --disable dual-mode")));
    let gain = number(&without, "cycles") / number(&with, "cycles");
    (with, gain)
}

#[track_caller]
fn assert_predicted(report: &Value) {
    assert!((number(report, "predicted_cycles") / number(report, "cycles") - 1.0).abs() < 0.1, "{report}");
}

/// A ragged image of several tiles, and `tasks.m`.
fn with_program(statements: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.save_corner(300, 157);
    scratch.write("tasks.m", format!("{START}{statements}"));
    scratch
}

fn explanation(scratch: &Scratch, flags: &str) -> String {
    scratch.succeeds(&format!("tasks.m --target ddmp --size 300x157 --explain {flags}")).stdout
}

#[test]
fn independent_kernels_take_as_long_as_the_longer() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    scratch.copy_sample("two_tasks.m");
    let (loose, tight) =
        (report(&scratch, "two_tasks.m"), report(&scratch, "two_tasks.m --disable dual-mode"));
    for (report, mode) in [(&loose, "loose"), (&tight, "tight")] {
        let row = |row: &Value| ["name", "unit", "mode"].map(|key| row[key].as_str().unwrap().to_string());
        let rows: Vec<_> = report["kernels"].as_array().unwrap().iter().map(row).collect();
        assert_eq!(rows, [["square_roots", "scalar", mode], ["blur", "vector", mode]]);
    }
    let [roots, blur] = [0, 1].map(|kernel| &tight["kernels"][kernel]);
    assert_eq!(number(blur, "start"), number(roots, "start") + number(roots, "cycles"));
    assert!(number(&loose["kernels"][1], "start") < 0.05 * number(roots, "cycles"), "{loose}");
    assert!(number(&loose, "cycles") <= 1.1 * number(roots, "cycles").max(number(blur, "cycles")), "{loose}");
    assert_predicted(&loose);
}

#[test]
fn a_recurrence_reads_a_filters_strips_as_they_come() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 200);
    scratch.copy_sample("follow_line.m");
    let (report, gain) = gain(&scratch, "follow_line.m");
    assert!(gain >= 1.3, "{gain}");
    assert_predicted(&report);
}

#[test]
fn a_reader_that_outruns_the_strips_waits_for_each() {
    let scratch = with_program(
        "out = median(img, SQUARE); total = at(out, 0, 0);
        for y in 0..HEIGHT / 4 { total = (total * 3 + at(out, WIDTH - 1, 4 * y + 4)) & 0xFFFF; }",
    );
    let (report, gain) = gain(&scratch, "tasks.m");
    assert!(gain > 1.1, "{gain}");
    assert_predicted(&report);
}

#[test]
fn a_reader_that_starts_at_the_bottom_stays_tightly_coupled() {
    let scratch = with_program(
        "out = erode(img, SQUARE); for y in 0..HEIGHT { total = (total + at(out, 3, HEIGHT - 1 - y)) / 2; }",
    );
    assert!(explanation(&scratch, "").contains("tightly coupled, since a place beside task 1 would not pay"));
}

#[test]
fn a_dependent_pair_in_a_loop_runs_an_iteration_apart() {
    let scratch = with_program(
        "out = img; for step in 0..8 { total = churn(total, 2 * rounds); out = dilate(out, SQUARE) ^ (total & 3); }",
    );
    assert!(explanation(&scratch, "").contains("it runs an iteration late"));
    let (report, gain) = gain(&scratch, "tasks.m");
    assert!(gain > 1.3, "{gain}");
    assert_predicted(&report);
}

#[test]
fn scans_reductions_and_gathers_run_without_the_scalar_unit() {
    for vector_work in
        ["prefix_max(img, south)", "img + sum(img > rounds / 3) % 5", "at(img, X, Y + (img >> 2))"]
    {
        let scratch = with_program(&format!("total = churn(1, 4 * rounds); out = {vector_work};"));
        let (_, gain) = gain(&scratch, "tasks.m");
        assert!(gain > 1.1, "{vector_work}: {gain}");
    }
}

#[test]
fn a_pass_with_many_buffers_fits_the_address_registers() {
    let scratch = with_program(
        "input second: image<u8>; input third: image<u8>; output change: image<i16>; total = churn(1, 8 * rounds);
        out = (erode(img, disk(1)) + second@(1, 1) + dilate(third, disk(2))) / 3; change = img - second;",
    );
    let (_, gain) = gain(&scratch, "tasks.m -i corner.png -i corner.png");
    assert!(gain > 1.3, "{gain}");
}

#[test]
fn a_fork_that_does_not_pay_or_fit_is_left_out() {
    let scratch = with_program("total = churn(1, rounds); out = erode(img, SQUARE);");
    assert!(explanation(&scratch, "").contains("loosely coupled beside task 2"));
    assert!(
        explanation(&scratch, "--set control.switch=1024 --set dma.bytes_per_cycle=4096")
            .contains("would not pay")
    );
    assert!(explanation(&scratch, "--set address_registers=3").contains("`--set address_registers="));
    assert_eq!(gain(&scratch, "tasks.m --set address_registers=3").1, 1.0);
}
