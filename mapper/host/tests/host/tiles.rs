//! Each algorithm of the host on tiles of several shapes, against the interpreter.

use machine::host::HostMachine;
use mmap_host::available;

use super::guarded::Edge;
use super::{Case, compile_for};

const BORDERS: [&str; 5] = ["nearest", "mirror", "reflect", "wrap", "7"];

/// The program may use `BORDER`, `a` and `rgb`. Its notes or its listing must have `sign`, which shows the method.
fn check(outputs_and_body: &str, sign: &str) {
    let borders = if outputs_and_body.contains("BORDER") { &BORDERS[..] } else { &BORDERS[..1] };
    for (border, size) in borders.iter().zip([[203, 37], [150, 21], [131, 30], [70, 9], [9, 40]]) {
        let source = format!(
            "input a: image<u8>; input rgb: image<[u8; 3]>; {}",
            outputs_and_body.replace("BORDER", border)
        );
        let case = Case::new(&source, size);
        for (isa, tile) in available().flat_map(|isa| [None, Some([64, 8])].map(|tile| (isa, tile))) {
            let program =
                compile_for(&case.typed, size, &HostMachine { isa: Some(isa), tile, ..Default::default() })
                    .unwrap();
            case.check(&program, Edge::End, &format!("{source} on {isa} in tiles of {tile:?}"));
            let notes = program.notes.iter().map(|note| note.text.clone());
            let told = notes.chain([program.plan.to_string()]).collect::<String>();
            assert!(border != &BORDERS[0] || told.contains(sign), "{source} lacks `{sign}`: {told}");
        }
    }
}

#[test]
fn large_medians_come_from_histograms() {
    check("output o: image<i8>; o = median(i8(a - 128), box(9, 12), BORDER);", "a histogram for each column");
    check("output o: image<u8>; o = median(a, disk(5), BORDER) - a / 2;", "slides along the row");
    check(
        "output o: image<i16>; o = median(i16(a * 251 - 30000), box(8, 8), BORDER);",
        "slides along the row",
    );
}

#[test]
fn long_runs_are_doubled() {
    check("output o: image<i32>; o = correlate(a, box(37, 2), BORDER);", "by doubling");
    check("output o: image<[u8; 3]>; o = erode(rgb, box(29, 3), BORDER);", "by doubling");
    check("output o: image<f32>; o = correlate(a / 7.0, box(45, 1), BORDER);", "by doubling");
}

#[test]
fn a_sum_is_only_as_wide_as_its_users() {
    let sum = "correlate(a * 257, [[x * y for x in 1..=5] for y in 1..=5], BORDER)";
    check(&format!("output o: image<u16>; o = {sum} & 0xFFF0;"), "rows of u16");
}

#[test]
fn passes_over_offsets_are_chained() {
    let body = "var total = [0.0, 0.0, 0.0] * a;
        for d in -40..=40 { total = total * 0.5 + rgb@(d / 7, d / 9, BORDER) * erode(a@(1, d / 20), box(3, 3)); }";
    check(&format!("output o: image<[f32; 3]>; {body} o = total;"), "x plus v");
}

#[test]
fn the_levels_of_a_pyramid_are_chained() {
    let levels = "fn level(v, n) {
            if n == 0 { return v; }
            let p = grid(width(v) / 2 + 1, height(v) / 2 + 1);
            let q = grid(v);
            return v - at(level(at(correlate(v, box(3, 3), BORDER) / 9, 2 * p.x, 2 * p.y), n - 1), q.x / 2, q.y / 2);
        }";
    check(&format!("output o: image<[i16; 3]>; {levels} o = level(rgb, 3);"), "resampled by shuffles");
}

#[test]
fn neighbouring_gathers_agree_at_the_edges() {
    for image in ["a", "i8(a - 128)", "u16(a * 200)", "a * 0.3"] {
        let reads = "at(v, x, y, BORDER) + 2 * at(v, x + 1, y, BORDER) - at(v, x + 2, y + 1, BORDER)";
        let positions = "let x = X + rgb.r / 8 - 16; let y = Y + rgb.g / 32 - 4;";
        check(&format!("output o: image<f32>; let v = {image}; {positions} o = {reads};"), "");
    }
}

#[test]
fn reductions_share_a_pass() {
    let outputs = "output low: f32; output high: f32; output total: f32; output count: i64;";
    let reductions = "low = minimum(v); high = maximum(v); total = sum(v); count = sum(a > 9);";
    // The terms are alike in size, far apart, and zeros of both signs.
    for terms in ["a * 0.37 + 1", "(rgb.r - 128) * exp(a * 0.5 - 64)", "(a - 128) * 0.0", "-1.0 - a"] {
        check(&format!("{outputs} let v = {terms}; {reductions}"), "several reductions in one pass");
    }
}

#[test]
fn channels_are_moved_without_a_kernel() {
    check(
        "output o: image<[u8; 3]>; o = at(rgb.bgr, WIDTH - 1 - X, Y / 2);",
        "shuffled straight into the result",
    );
}
