//! The manual's example, and files of version 1, which must run for ever.

use crate::harness::run_listing;

#[test]
fn the_manuals_listing_thresholds() {
    let manual = include_str!("../../../docs/mesh.md");
    let listing = manual.split("```").nth(1).unwrap().strip_prefix("asm").unwrap();
    let image: Vec<u8> = (0..512 * 512u32).map(|index| (index * 7 + index / 512) as u8).collect();
    let run = run_listing(listing, &[("img", &image)]).unwrap();
    assert!(run.outputs[0].iter().copied().eq(image.iter().map(|&pixel| u8::from(pixel > 128))));
    // One load of the level, then the last of 64 pixels is stored in word 2 * 63 + 3.
    assert_eq!((run.statistics.cycles, run.statistics.stall_cycles), (1 + 130, 0));
    assert_eq!((run.statistics.bound_cycles, run.statistics.io_cycles), (128, 2 * 64 * 16));
}

#[test]
fn a_listing_of_format_1_runs() {
    let listing = include_str!("../fixtures/format1.s");
    let image = [1, 2, 3, 4, 5, 6, 10, 0, 30, 0, 50, 0];
    let run = run_listing(listing, &[("ảnh", &image)]).unwrap();
    let expected: [i16; 12] = [100, 101, 102, 103, 104, 112, 120, 70, 160, 50, 200, 100];
    assert_eq!(run.outputs, [expected.map(i16::to_le_bytes).concat(), vec![1]]);
    assert_eq!(
        (run.statistics.cycles, run.statistics.stall_cycles, run.statistics.instructions),
        (24, 7, 15)
    );

    let run = run_listing(listing, &[("ảnh", &image), ("gain", &[0, 0, 0, 0])]).unwrap();
    assert_eq!(run.outputs[0], [100, 0].repeat(12));
}
