//! The loop that becomes the lanes, and the fusions and expansions that the cost model declines.

use crate::scratch::Scratch;

/// How many times faster a validated run is with a pass than without.
fn gain(scratch: &Scratch, line: &str, pass: &str) -> f64 {
    let [with, without] = [String::new(), format!("--disable {pass}")]
        .map(|flag| scratch.succeeds(&format!("{line} {flag} --json")).json()["cycles"].as_f64().unwrap());
    without / with
}

#[test]
fn lanes_run_down_the_columns_of_a_narrow_image() {
    let scratch = Scratch::new();
    let body = "out = sqrt(f32(img@(1, -1, mirror) + select((X + Y) % 2 == 0, img@(0, 2), Y)));";
    scratch.write("narrow.m", format!("input img: image<u8>; output out: image<f32>; {body}"));
    let lanes = |size: &str| {
        let text = scratch.succeeds(&format!("narrow.m --target ddmp --size {size} --explain")).stdout;
        text.lines().rfind(|line| line.contains("lanes: ")).unwrap().to_string()
    };
    let (narrow, wide) = (lanes("4x501"), lanes("64x501"));
    assert!(
        narrow.contains("lanes: 16 along y (unrolled ") && narrow.matches(", II ").count() == 4,
        "{narrow}"
    );
    assert!(!wide.contains("along y") && wide.matches(", II ").count() == 3, "{wide}");
    scratch.save_corner(4, 501);
    let gain = gain(&scratch, "narrow.m --target ddmp -i corner.png", "vector-fill");
    // Either way, the 501 rows take a cycle each to come in and to go out.
    assert!(gain > 1.4, "{gain}");
}

#[test]
fn neither_fusing_nor_expanding_loses_on_the_mesh() {
    let scratch = Scratch::new();
    scratch.save_corner(32, 32);
    for (sample, pass) in [("borders.m", "fuse"), ("rare_branch.m", "expand-loops")] {
        scratch.copy_sample(sample);
        let gain = gain(&scratch, &format!("{sample} --target mesh4 -i corner.png"), pass);
        assert!(gain > 0.97, "{sample}: {gain}");
    }
}
