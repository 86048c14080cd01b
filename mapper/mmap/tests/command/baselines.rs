//! The hand-written listings are right, and generated code keeps up with them.

use std::fs;

use image::GrayImage;
use serde_json::Value;

use crate::scratch::{Scratch, samples};

const SIDES: [u32; 2] = [64, 512];

/// Each program, and the cycles of its listings on camera.png. A listing may get faster, but never slower.
const BASELINES: [(&str, [u64; 2]); 8] = [
    ("threshold", [4, 70]),
    ("total", [59, 110]),
    ("integral", [131, 359]),
    ("histogram", [404, 722]),
    ("gauss3", [10, 191]),
    ("sobel", [13, 393]),
    ("median3", [19, 764]),
    ("segment", [153, 1252]),
];

/// Runs a program and its listing. Exit status 0 means that both give the interpreter's outputs.
fn compare(scratch: &Scratch, program: &str, target: &str, side: u32, flags: &str) -> Value {
    let listing = format!("{program}.{target}.{side}x{side}.s");
    scratch.copy_sample(&format!("{program}.m"));
    fs::copy(samples().join("hand").join(&listing), scratch.path(&listing)).expect(&listing);
    let report =
        scratch.succeeds(&format!("compare {program}.m {listing} --target {target} --json {flags}")).json();
    assert_eq!(report["hand_written"]["validated"], true, "{listing}");
    report
}

#[test]
fn generated_code_needs_no_more_cycles_than_hand_written() {
    let scratch = Scratch::new();
    let mut losses = Vec::new();
    for (column, side) in SIDES.into_iter().enumerate() {
        scratch.save_corner(side, side);
        for (program, ceilings) in BASELINES {
            let report = compare(&scratch, program, "mesh64", side, "-i corner.png");
            let [generated, hand] =
                ["generated", "hand_written"].map(|code| report[code]["cycles"].as_u64().unwrap());
            assert!(
                hand <= ceilings[column],
                "{program}'s listing for {side}x{side} now takes {hand} cycles"
            );
            if generated > hand {
                losses.push(format!(
                    "{program} at {side}x{side}: {generated} cycles generated, {hand} hand-written"
                ));
            }
        }
    }
    assert!(losses.is_empty(), "\n{}", losses.join("\n"));
}

/// The listings' own cycles are pinned with the DSP's simulator.
#[test]
fn generated_code_for_the_dsp_loses_no_ground_to_hand_written() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    for (program, most_behind) in [("threshold", 0), ("gauss3", 0), ("total", 46), ("sobel", 3145)] {
        let report = compare(&scratch, program, "ddmp", 512, "-i corner.png");
        let [generated, hand] =
            ["generated", "hand_written"].map(|code| report[code]["cycles"].as_u64().unwrap());
        assert!(
            generated <= hand + most_behind,
            "{program}: {generated} cycles generated, {hand} hand-written"
        );
    }
}

/// The cycles are those of the listings, which may get faster but never slower.
#[test]
fn the_listings_of_untuned_programs_are_right() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    for (program, target, ceiling) in [
        ("lbp", "mesh64", 704),
        ("halve", "mesh64", 137),
        ("despeckle", "mesh64", 166),
        ("gamma", "ddmp", 16_493),
        ("adaptive", "ddmp", 16_735),
        ("centroid", "ddmp", 8_463),
    ] {
        let files = [format!("{program}.m"), format!("{program}.{target}.512x512.s")];
        for file in &files {
            fs::copy(samples().join("fresh").join(file), scratch.path(file)).expect(file);
        }
        let report = scratch.succeeds(&format!("compare {} -i corner.png --json", files.join(" "))).json();
        assert_eq!(report["hand_written"]["validated"], true, "{program}");
        assert!(report["hand_written"]["cycles"].as_u64().unwrap() <= ceiling, "{program}");
    }
}

/// Tuned code packs several sums into a word, so the extremes are where it would go wrong.
#[test]
fn both_are_right_on_hard_inputs() {
    fn noise(x: u32, y: u32) -> u8 {
        (((x << 16 | y).wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_mul(0x85EB_CA6B)) >> 24) as u8
    }
    type Pattern = fn(u32, u32) -> u8;
    let patterns: [(&str, Pattern); 3] =
        [("white", |_, _| 255), ("noise", noise), ("specks", |x, y| if noise(x, y) < 128 { 0 } else { 255 })];
    let scratch = Scratch::new();
    for side in SIDES {
        for (name, pattern) in patterns {
            scratch
                .save(&format!("{name}.png"), GrayImage::from_fn(side, side, |x, y| [pattern(x, y)].into()));
            for (program, _) in BASELINES {
                compare(&scratch, program, "mesh64", side, &format!("-i {name}.png"));
            }
        }
        for value in [0, 40, 128, 255] {
            compare(&scratch, "threshold", "mesh64", side, &format!("-i noise.png -p level={value}"));
            compare(&scratch, "segment", "mesh64", side, &format!("-i noise.png -p tolerance={value}"));
        }
    }
}
