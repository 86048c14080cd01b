//! The target `scamp5`: listings, runs and refusals.

use serde_json::json;

use crate::scratch::{Scratch, samples};

const SCAMP: &str = "f.m --target scamp5 --effort 0.01";

/// A folder with `f.m`, whose body starts on line 2, and with a corner of a photograph.
fn with_program(body: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("f.m", format!("input img: image<f32>; output out: image<f32>;\n{body}"));
    scratch.save_corner(24, 20);
    scratch
}

#[test]
fn a_listing_pastes_into_a_project_and_names_its_registers() {
    let finished = with_program("output east: image<f32>; out = img / 2; east = out@(1, 0);").succeeds(SCAMP);
    let listing = "\
// SCAMP-5 kernel from mmap: 2 instructions, 7 bus steps, 3 registers.
// Input:  A = img
// Output: A = out
// Output: B = east
// Overwritten: C, NEWS
// Needs: FLAG set in every PE
// Pixels spoilt at each edge: at most 1
// Largest value in a register: 1 times the largest input
// Inputs that stay in range: 0 to 127
scamp5_kernel_begin();
    diva(A, B, C);
    movx(B, A, east);
scamp5_kernel_end();
";
    assert_eq!(finished.stdout, listing);
    assert!(finished.stderr.starts_with("scamp5: 2 instructions, 7 bus steps, 3 registers"), "{finished:?}");
}

#[test]
fn registers_stay_in_range_unless_the_description_lifts_the_rule() {
    let gain = |body: &str, flags: &str| {
        with_program(body).succeeds(&format!("f.m --target scamp5 --json {flags}")).json()["gain"].clone()
    };
    assert_eq!(gain("out = correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]] / 16.0);", "--effort 0.01"), 1.0);
    assert_eq!(gain("out = 255 * img;", "--effort 0"), 255.0);
    assert_eq!(gain("out = 255 * img;", "--effort 0 --set saturates=false"), 256.0);
    let sobel = with_program("out = correlate(img, [[1, 0, -1], [2, 0, -2], [1, 0, -1]]);").succeeds(SCAMP);
    assert!(sobel.stdout.contains("// Inputs that stay in range: 0 to 127 / 4\n"), "{sobel:?}");
    assert!(sobel.stderr.contains("only inputs from 0 to 127 / 4 stay in range"), "{sobel:?}");
}

#[test]
fn every_spelling_of_a_filter_gives_one_listing() {
    let listings = [
        "out = correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]] / 16.0);",
        "out = correlate(correlate(img, [49, 98, 49], wrap) / 196, [[1], [2], [1]]) * 0.25;",
        "let a = img + img@(1, 0); let b = a + a@(-1, 0); out = (b@(0, -1) + b + b + b@(0, 1)) / 16;",
        "let row = correlate(img, [1, 2, 1]); for y in -1..=1 { out += row@(0, y) * (2 - abs(y)) / 16; }",
        "let row = correlate(img, [1, 2, 1]); out = dot([row@(0, -1), row, row@(0, 1)], [1, 2, 1] / 16.0);",
    ]
    .map(|body| with_program(body).succeeds(SCAMP).stdout);
    assert!(listings.iter().all(|listing| *listing == listings[0]), "{listings:#?}");
}

#[test]
fn the_samples_are_validated_with_and_without_search() {
    let scratch = with_program("");
    for entry in samples().join("scamp").read_dir().unwrap() {
        scratch.write("f.m", std::fs::read(entry.unwrap().path()).unwrap());
        let [searched, direct] = [SCAMP, "f.m --target scamp5 -O0"].map(|command| {
            let report = scratch.succeeds(&format!("{command} -i corner.png --json")).json();
            assert_eq!(report["validated"], true);
            report["instructions"].as_u64().unwrap()
        });
        assert!(searched < direct);
    }
}

#[test]
fn a_run_gives_the_filter_and_references_bind_only_inside_the_margin() {
    let scratch = with_program("out = img@(1, 0) - img;");
    scratch.save_npy("ramp.npy", &[3, 4], &[0.0_f32, 1.0, 4.0, 9.0, 1.0, 3.0, 6.0, 10.0, 0.0, 0.0, 0.0, 0.0]);
    let finished = scratch.succeeds(&format!("{SCAMP} -i ramp.npy -o out.npy"));
    assert!(finished.stdout.contains("validated against the reference interpreter inside a margin of 1"));
    assert_eq!(scratch.open_npy::<f32>("out.npy").1[5..7], [3.0, 4.0]);
    for (status, inside) in [(0, 4.0), (1, 4.5)] {
        let mut reference = [99.0_f32; 12];
        reference[5..7].copy_from_slice(&[3.0, inside]);
        scratch.save_npy("reference.npy", &[3, 4], &reference);
        scratch.exits(status, &format!("{SCAMP} -i ramp.npy --expect reference.npy"));
    }
    assert!(scratch.succeeds(&format!("{SCAMP} -i in.png")).stdout.contains("not validated: no pixel"));
    scratch.save_npy("nan.npy", &[1, 2], &[0.0, f32::NAN]);
    scratch.refuses(&format!("{SCAMP} -i nan.npy"), "NaN at x = 1, y = 0");
}

#[test]
fn the_margin_and_the_tolerance_cover_what_the_program_itself_loses() {
    let scratch = with_program("out = (img@(5, 0, 7.0)@(-5, 0) / 1024 + 1048576) - 1048576;");
    scratch.save_corner(32, 32);
    let report = scratch.succeeds(&format!("{SCAMP} -i corner.png --json")).json();
    assert_eq!((&report["validated"], &report["margin"]), (&json!(true), &json!(10)));
}

#[test]
fn a_third_is_refused_unless_it_may_be_rounded() {
    let scratch = with_program("out = correlate(img, [1, 1, 1] / 3.0);");
    scratch.refuses(SCAMP, "f.m:2: error: `out` has the weight 0.33333334 at (-1, 0)");
    scratch.refuses(SCAMP, "--approximate BITS");
    // 1/3 becomes 5/16, which is 1/48 less.
    let summary = scratch.succeeds(&format!("{SCAMP} --approximate 4 -i corner.png")).stdout;
    assert!(summary.contains("of a weight is 0.0208, and that of a pixel is 0.0625 times"), "{summary}");
    assert!(summary.contains(", validated"), "{summary}");
}

#[test]
fn a_refusal_names_the_first_operation_at_fault() {
    for (body, cause) in [
        ("let edge = img - img@(1, 0);\nlet size = abs(edge);\nout = sqrt(size);", "f.m:3: error: `abs`"),
        ("out = img * img@(1, 0);", "a product (`*`) of two images"),
        ("out = erode(img, box(3, 3));", "`erode`"),
        ("out = img - sum(img);", "`sum`"),
        ("out = u8(img);", "the conversion to `u8`"),
        ("where img > 9 { out = img; }", "a comparison"),
        ("out = abs(dot([img, img@(1, 0)], [1.0, 2.0]));", "`abs`"),
        ("out = img; for i in 0..1000 { out = out@(1, 0); }", "a loop"),
        ("param gain: f32 = 2; out = img * gain;", "the parameter `gain`"),
        ("out = img + 1.5;", "adds the constant 1.5"),
        ("out = img@(300, 0);", "beyond the chip's 256 x 256 array"),
        ("out = img * 1e20;", "more than 30 bits"),
        ("input other: image<f32>; out = img + other;", "`other` is a second input"),
        ("input other: image<u8>; out = other;", "`other` is not an `image<f32>`"),
    ] {
        with_program(body).refuses(SCAMP, cause);
    }
}

#[test]
fn the_registers_are_a_field_of_the_description() {
    let outputs: String =
        (1..7).map(|n| format!("output o{n}: image<f32>; o{n} = img@({n}, 0) / 2;")).collect();
    let scratch = with_program(&outputs);
    scratch.refuses(SCAMP, "7 outputs but the machine has 6 registers");
    let description = scratch.succeeds("targets scamp5 --set registers=9").stdout;
    assert_eq!(description, "format = 1\nfamily = \"scamp\"\nregisters = 9\nsaturates = true\n");
    scratch.write("nine.toml", &description);
    assert!(scratch.succeeds("f.m --target nine.toml --effort 0.01").stdout.contains("Output: G = o6"));
    scratch.write("newer.toml", description.replace("format = 1", "format = 2"));
    scratch.refuses("f.m --target newer.toml", "format 2");
    scratch.refuses(&format!("{SCAMP} --set registers=2"), "from 3 to 26");
    scratch.refuses(&format!("{SCAMP} --set saturates=0"), "true or false");
    scratch.refuses(&format!("{SCAMP} --set rows=2"), "unknown field `rows`");
}

#[test]
fn the_flags_are_checked() {
    let scratch = with_program("out = img;");
    scratch.refuses("f.m --effort 2", "it is for --target scamp5");
    scratch.refuses("add.s --approximate 2", "it is for --target scamp5");
    scratch.refuses("f.m --target scamp5 --effort -1", "from 0 to 10000");
    scratch.refuses("f.m --target scamp5 --effort nan", "from 0 to 10000");
    scratch.refuses("f.m --target scamp5 --approximate 31", "at most 30 bits");
}
