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
