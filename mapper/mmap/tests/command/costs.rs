//! Cycles depend on the algorithm, and little on how it is written or on the size of a box.

use std::fs;

use crate::scratch::{Scratch, samples};

/// The cycles on `mesh64`.
fn cycles(scratch: &Scratch, source: &str, flags: &str) -> u64 {
    scratch.write("costed.m", source);
    scratch.succeeds(&format!("costed.m --json {flags}")).json()["cycles"].as_u64().unwrap()
}

fn sample(name: &str) -> String {
    fs::read_to_string(samples().join(name)).unwrap()
}

#[test]
fn a_filter_costs_the_same_however_it_is_written() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    let whole = cycles(&scratch, &sample("gauss3.m"), "-i corner.png -o blurred.npy");
    let two_passes = "input img: image<u8>; output out: image<u8>;
        let rows = correlate(img, [1, 2, 1]);
        out = (correlate(rows, [[1], [2], [1]]) + 8) >> 4;";
    for source in [&sample("gauss3_shifts.m"), two_passes] {
        assert_eq!(cycles(&scratch, source, "-i corner.png --expect blurred.npy"), whole, "{source}");
    }
}

#[test]
fn a_region_grown_by_a_loop_costs_at_most_half_as_much_again_as_grow() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    let by_grow = "input img: image<u8>; output region: image<bool>; region = grow(X == 0, img < 100, 4);";
    let by_grow = cycles(&scratch, by_grow, "-i corner.png -o region.npy");
    let by_loop = cycles(&scratch, &sample("grow_loop.m"), "-i corner.png --no-validate --expect region.npy");
    assert!(2 * by_loop <= 3 * by_grow, "{by_loop} cycles by the loop, {by_grow} by `grow`");
}

#[test]
fn a_box_of_15_costs_at_most_three_times_a_box_of_5() {
    let scratch = Scratch::new();
    scratch.save_npy("black.npy", &[2048, 2048], &vec![0_u8; 2048 * 2048]);
    for (function, pixel) in [("correlate", "u16"), ("erode", "u8")] {
        let [small, large] = [5, 15].map(|side| {
            let source = format!(
                "input img: image<u8>; output out: image<{pixel}>; out = {function}(img, box({side}, {side}));"
            );
            cycles(&scratch, &source, "-i black.npy --no-validate")
        });
        assert!(large <= 3 * small, "{function}: {large} cycles for 15 x 15, {small} for 5 x 5");
    }
}
