//! The hand-written listings are right, and generated code is at least as fast as each.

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
fn compare(scratch: &Scratch, program: &str, side: u32, flags: &str) -> Value {
    let listing = format!("{program}.mesh64.{side}x{side}.s");
    scratch.copy_sample(&format!("{program}.m"));
    fs::copy(samples().join("hand").join(&listing), scratch.path(&listing)).expect(&listing);
    let report =
        scratch.succeeds(&format!("compare {program}.m {listing} --target mesh64 --json {flags}")).json();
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
            let report = compare(&scratch, program, side, "-i corner.png");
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
                compare(&scratch, program, side, &format!("-i {name}.png"));
            }
        }
        for value in [0, 40, 128, 255] {
            compare(&scratch, "threshold", side, &format!("-i noise.png -p level={value}"));
            compare(&scratch, "segment", side, &format!("-i noise.png -p tolerance={value}"));
        }
    }
}
