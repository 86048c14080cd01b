//! The floating-point mode of the calling process changes no result, and is left as it was.

#![allow(unsafe_code)]

use std::arch::asm;

use rayon::ThreadPoolBuilder;

use super::{bits, run, targets};

/// Flushes subnormal operands and results to zero, and rounds toward zero.
const CARELESS: u32 = 0x1F80 | 0x8040 | 0x6000;
const EXCEPTION_FLAGS: u32 = 0x3F;

fn set_mxcsr(mode: u32) {
    // SAFETY: the pointer is to a live word. The test's own code does no arithmetic on such a thread.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &mode) };
}

fn mxcsr() -> u32 {
    let mut mode = 0;
    // SAFETY: the pointer is to a live word.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode) };
    mode & !EXCEPTION_FLAGS
}

#[test]
fn a_careless_mode_changes_nothing() {
    // So many pixels are shared among the threads. The constants are worked out when checking and when folding.
    let (side, pixels) = (512, 512 * 512);
    let source = "output tiny: image<f32>; output third: image<f32>; output constants: [f32; 2];
        tiny = a * 1e-20 * 1e-20 * 2.0; third = a / 3.0; constants = [1e-20 * 1e-20, 512.0 / (3 * WIDTH)];";
    let image: Vec<f32> = (0..pixels).map(|pixel| (pixel % 7 + 1) as f32).collect();
    let (tiny, third) = (image.iter().map(|a| a * 1e-20 * 1e-20 * 2.0), image.iter().map(|a| a / 3.0));
    let expected: Vec<f32> = tiny.chain(third).chain([1e-20 * 1e-20, 1.0 / 3.0]).collect();

    let pool =
        ThreadPoolBuilder::new().num_threads(3).start_handler(|_| set_mxcsr(CARELESS)).build().unwrap();
    for target in targets("mesh128") {
        let found = pool.install(|| run(source, &target, side, std::slice::from_ref(&image)));
        assert!(bits(&found[0]) == bits(&expected), "{target:?}");
        assert_eq!(pool.broadcast(|_| mxcsr()), [CARELESS; 3], "{target:?}");
    }
}
