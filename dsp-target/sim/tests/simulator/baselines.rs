//! The hand-written listings are right at the extremes, and take the cycles that their comments count.

use mmap_dsp_sim::{Program, RunOptions};

const SIDE: usize = 512;

fn images() -> [Vec<u8>; 3] {
    let noise =
        |index: u32| (index.wrapping_mul(0x9E37_79B9).rotate_left(13).wrapping_mul(0x85EB_CA6B) >> 24) as u8;
    let noise: Vec<_> = (0..(SIDE * SIDE) as u32).map(noise).collect();
    let specks = noise.iter().map(|&pixel| if pixel < 64 { 0 } else { 255 }).collect();
    [noise, specks, vec![255; SIDE * SIDE]]
}

#[track_caller]
fn check(name: &str, cycles: u64, expected: impl Fn(&[u8]) -> Vec<u8>) {
    let path = format!("{}/../../samples/hand/{name}.ddmp.512x512.s", env!("CARGO_MANIFEST_DIR"));
    let program = Program::assemble(&std::fs::read_to_string(&path).unwrap(), &path).unwrap();
    for image in images() {
        let run = program.run(&[("img", &image)], &RunOptions::default()).unwrap();
        assert!(run.outputs[0] == expected(&image), "{name} is wrong");
        assert_eq!(run.statistics.cycles, cycles, "{name}");
    }
}

/// With the nearest pixel beyond the border.
fn correlate(image: &[u8], down: [i32; 3], across: [i32; 3]) -> impl Iterator<Item = i32> {
    let near = |centre: usize, tap: usize| (centre + tap).clamp(1, SIDE) - 1;
    (0..image.len()).map(move |index| {
        let pixel = |y, x| i32::from(image[near(index / SIDE, y) * SIDE + near(index % SIDE, x)]);
        (0..9).map(|tap| down[tap / 3] * across[tap % 3] * pixel(tap / 3, tap % 3)).sum()
    })
}

#[test]
fn threshold() {
    check("threshold", 16_486, |image| {
        image.iter().map(|&pixel| if pixel > 127 { 255 } else { 0 }).collect()
    });
}

#[test]
fn total() {
    check("total", 8_418, |image| image.iter().copied().map(i64::from).sum::<i64>().to_le_bytes().into());
}

#[test]
fn gauss3() {
    check("gauss3", 16_485, |image| {
        correlate(image, [1, 2, 1], [1, 2, 1]).map(|sum| ((sum + 8) >> 4) as u8).collect()
    });
}

#[test]
fn sobel() {
    check("sobel", 20_771, |image| {
        let gradients = correlate(image, [1, 2, 1], [-1, 0, 1]).zip(correlate(image, [-1, 0, 1], [1, 2, 1]));
        gradients.map(|(gx, gy)| (gx.abs() + gy.abs()).min(255) as u8).collect()
    });
}
