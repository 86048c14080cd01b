//! Resampling, recurrences and scatters, against the interpreter and between guard pages.

use mmap_host::available;

use crate::Case;
use crate::guarded::Edge;

const INPUTS: &str = "input img: image<u8>; input rgb: image<[u8; 3]>;";

/// An image of each width of element, and an input whose channels are interleaved.
const SOURCES: [(&str, &str); 5] = [
    ("img", "u8"),
    ("img * 200", "u16"),
    ("img / 3.0", "f32"),
    ("img * 4000000000", "i64"),
    ("rgb", "[u8; 3]"),
];

/// Checks a program that has an output of one type for each expression.
fn check(prologue: &str, ty: &str, results: &[String], size: [usize; 2]) {
    let output = |(place, result)| format!("output o{place}: image<{ty}>; o{place} = {result};\n");
    let source =
        format!("{INPUTS} {prologue}\n{}", String::from_iter(results.iter().enumerate().map(output)));
    let (case, pool) =
        (Case::new(&source, size), rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap());
    for isa in available() {
        let program = case.compile(isa);
        for edge in [Edge::Start, Edge::End] {
            pool.install(|| case.check(&program, edge, &format!("{source} on {isa}")));
        }
    }
}

#[test]
fn pixels_are_moved_by_any_affine_map() {
    let maps = [
        "WIDTH - 1 - p.x, p.y",
        "2 * p.x + 1, 3 * p.y",
        "p.x / 3, (p.y + 1) / 2",
        "(7 * p.x - 20) / 5, HEIGHT - p.y",
        "19 * p.x, p.y - 100",
        "p.x + 3, 2 * p.y",
        "p.x - 70, 5",
        "WIDTH - 1, p.y",
        "p.y, p.x",
        "(3 * p.y) / 2 - 2, HEIGHT - p.x",
        "2, p.x",
    ];
    let borders = ["nearest", "mirror", "reflect", "wrap", "7", "-1"];
    let sizes = [([1, 1], [70, 3]), ([13, 37], [5, 40]), ([150, 70], [131, 77])];
    for (turn, (size, [width, height])) in sizes.into_iter().enumerate() {
        for (first, (source, ty)) in SOURCES.into_iter().enumerate() {
            let read = |(map, border)| format!("at(a, {map}, {border})");
            let reads = maps.into_iter().zip(borders.into_iter().cycle().skip(first + 2 * turn)).map(read);
            check(
                &format!("let a = {source}; let p = grid({width}, {height});"),
                ty,
                &Vec::from_iter(reads),
                size,
            );
        }
    }
}

#[test]
fn the_halo_of_a_resampled_image_continues_its_map() {
    for (border, size) in [("mirror", [3, 2]), ("wrap", [97, 70]), ("300", [70, 41]), ("nearest", [270, 150])]
    {
        let around = |[x, y]: [&str; 2]| {
            let read = |[dx, dy]: [i32; 2]| {
                let moved = |map: &str| {
                    map.replace('x', &format!("(p.x + {dx})")).replace('y', &format!("(p.y + {dy})"))
                };
                format!("at(img, {}, {}, {border})", moved(x), moved(y))
            };
            format!("{} + 2 * {} - 5 * {}", read([0, 0]), read([-3, 1]), read([2, -2]))
        };
        let mut results =
            [["x + 1", "y"], ["2 * x", "2 * y"], ["x / 2", "y / 2"], ["y", "x"]].map(around).to_vec();
        results.push(format!("pyramid_down(rgb, {border}).g * 256"));
        check("let p = grid(WIDTH - 2, HEIGHT - 1);", "i32", &results, size);
    }
}

#[test]
fn a_gather_reads_an_image_of_another_size() {
    let results = ["at(img, p.x * p.y % 41, p.x ^ p.y)", "at(at(img, 2 * p.x, p.y), img, rgb.r, wrap)"];
    for size in [[1, 1], [50, 30]] {
        check("let p = grid(70, 9);", "u8", &results.map(String::from), size);
    }
}

#[test]
fn recurrences_run_in_each_direction() {
    let steps = "fn ease(before, here, t) { return before + (here - before) * t; }
        fn turn(before, here) { return (before.gbr + here) & 255; }
        fn wide(before, here) { return before * 1000003 + here; }
        fn flip(before, here) { return before != here; }
        fn pair(before, here) { return [before.y, max(before.x, here.x) - here.y & 63]; }
        fn halve(before, here) { var n = (before + here) & 255; while n > 20 { n = n / 2 + 1; } return n; }";
    let scans = [
        ("f32", "scan(f32(img), WAY, ease, 0.25)"),
        ("f32", "scan(correlate(f32(img) * X, box(3, 3), wrap)@(2, 1), WAY, ease, 0.5)"),
        ("[u8; 3]", "scan(rgb, WAY, turn)"),
        ("[i32; 2]", "scan(rgb, WAY, turn).br"),
        ("i64", "scan(img, WAY, wide)"),
        ("bool", "scan(img > 200, WAY, flip)"),
        ("i16", "scan([img, rgb.b], WAY, pair).x"),
        ("u8", "scan(img, WAY, halve)"),
    ];
    // The last has several threads, and several blocks to a row.
    for size in [[1, 1], [35, 18], [1100, 37]] {
        for (ty, scan) in scans {
            check(steps, ty, &["east", "west", "south", "north"].map(|way| scan.replace("WAY", way)), size);
        }
    }
}

#[test]
fn scatters_combine_what_they_send() {
    let results = [
        "scatter(rgb.r - 99, img >> 4, rgb.g >> 4, 13, 16, sum)",
        "scatter(rgb.r - 99, X + img, Y * 9 + rgb.b % 9, 500, 700, min)",
        "scatter(img, X / 20, Y / 11, 9, 14, sum)",
        "scatter(img, 0, Y, 1, HEIGHT, max)",
        "column_sums(rgb.b)",
        "histogram(img >> 3, 32, rgb.g, max)[rgb.r >> 3]",
    ];
    for size in [[1, 1], [230, 150]] {
        check("", "i32", &results.map(String::from), size);
    }
}

#[test]
fn only_the_lines_of_a_scan_that_are_read_are_written() {
    for (other, is_sparse) in [("0", true), ("maximum(prefix_sum(img, east) ^ X)", false)] {
        let result = &format!("row_sums(img) + {other}");
        let case =
            Case::new(&format!("input img: image<u8>; output out: image<i32>; out = {result};"), [100, 20]);
        let program = case.compile(available().next().unwrap());
        assert_eq!(program.notes.iter().any(|note| note.text.contains("only 1 of its lines")), is_sparse);
        case.check(&program, Edge::End, result);
    }
}
