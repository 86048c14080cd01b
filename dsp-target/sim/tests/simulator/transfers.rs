//! What the DMA moves, when, and what it forbids meanwhile.

use mmap_dsp_sim::{Program, RunOptions};

use crate::harness::{assert_refused, measure, ramp, run};

/// One word, in cycle 0.
const SETUP: &str = "mov s0, 0 | mov s1, 4096 | mov s2, 64";

#[test]
fn transfers_queue_and_their_latencies_overlap() {
    for (body, cycles, dma_wait) in [
        // Started in cycle 1: 100 cycles, then 4,096 bytes in 128.
        ("dma.get.v s0, s0, s1", 229, 227),
        ("dma.get.v s0, s0, s1 / dma.wait 0 / nop", 231, 227),
        ("dma.get.v s0, s0, 33", 103, 101),
        ("dma.get.v s0, s0, s1 / dma.put.v s1, s1, s1", 357, 354),
        ("dma.get.v s0, s0, s1 / dma.put.v s1, s1, s1 / dma.wait 1 | loop 200 / nop / endloop", 430, 226),
        ("dma.get.v s0, s0, s1 / dma.wait 0 | vdma.put.v s0, s0, s1", 457, 454),
        ("dma.get.v s0, s0, s1 / loop 300 / nop / endloop / dma.wait 0", 304, 0),
        ("dma.get.v s0, s0, s1, 0, s1, s1 / dma.wait 0", 3, 0),
        ("(s0) dma.get.v s0, s0, s1", 2, 0),
    ] {
        let counted = measure(&format!("{SETUP} / {body}"));
        assert_eq!((counted.cycles, counted.stalls.dma_wait), (cycles, dma_wait), "{body}");
    }
}

#[test]
fn each_row_takes_at_least_a_cycle() {
    for (transfer, moving) in [
        // 4,096 bytes as one row, as rows of 64 bytes, and as rows of one.
        ("dma.get.v s0, s0, s1", 128),
        ("dma.get.v s0, s0, s2, s2, s2, 64", 128),
        ("dma.get.v s0, s0, s3, s1, s3, s3", 4096),
        ("dma.put.v s0, s0, s3, s1, s3, s3", 4096),
        // 64 rows on each side of the 32 bytes that a cycle moves.
        ("dma.get.v s0, s0, 31, s2, s2, s2", 64),
        ("dma.get.v s0, s0, 33, s2, s2, s2", 66),
    ] {
        // Started in cycle 2, and then 100 cycles pass before the first byte.
        let counted = measure(&format!("{SETUP} / mov s3, 1 / {transfer}"));
        assert_eq!((counted.cycles, counted.bound_cycles), (102 + moving, moving), "{transfer}");
    }
}

#[test]
fn a_ninth_transfer_waits_for_the_first() {
    let counted = measure(&format!("{SETUP} | loop 9 / dma.get.v s0, s0, s2 / endloop"));
    // The first finishes in cycle 103. The ninth, due in cycle 9, starts then.
    assert_eq!((counted.cycles, counted.stalls.dma_queue), (205, 94));
    assert_eq!((counted.dma_bytes, counted.bound_cycles), (9 * 64, 18));
}

#[test]
fn rows_have_strides_and_later_transfers_see_earlier_ones() {
    let body = "mov s0, 0 | mov s1, 3 | mov s2, 2 / mov s3, 100 | mov s4, -10 | mov s5, 256 / \
                dma.get.s s0, s3, s2, s1, 2, s4 / dma.put.s s5, s0, 6 / \
                dma.get.v s0, s3, s1, s2, 3, s0 / mov s5, 262 / dma.put.v s5, s0, 6";
    assert_eq!(run(body, &ramp()).outputs[0][..12], [100, 101, 90, 91, 80, 81, 100, 101, 102, 100, 101, 102]);
}

#[test]
fn only_the_exact_rows_of_an_unawaited_transfer_are_forbidden() {
    // Rows at 0..64 and 128..192, started on line 11.
    let start = |kind: &str| {
        let strides = if kind.starts_with("get") { "s3, s2" } else { "s2, s3" };
        format!("{SETUP} / mov s3, 128 / dma.{kind} s0, s0, s2, 2, {strides}")
    };
    let (get, put) = (start("get.v"), start("put.v"));
    for legal in [
        format!("{get} / vld.8 v0, [64] | vst.8 [192], v0"),
        format!("{get} / mfirst m0, 63 / (m0) vld.8 v0, [65] | vst.half.8 [96], v0"),
        format!("{get} / dma.wait 0 | vld.8 v0, [0]"),
        format!("{get} / dma.get.v s1, s0, s2 / dma.wait 1 / vld.8 v0, [0]"),
        format!("{get} / ld.32 s5, [0]"),
        format!("{put} / vld.8 v0, [0]"),
        format!("{SETUP} / dma.put.v s0, s0, s2 | vst.8 [0], v0"),
    ] {
        measure(&legal);
    }
    let cause =
        "test.s:12: lane 63 reads 8 bits at address 128, in the destination of the transfer on line 11";
    assert_refused(&format!("{get} / vld.8 v0, [65]"), cause);
    assert_refused(&format!("{get} / loop 999 / nop / endloop / vst.8 [0], v0"), "has not been awaited");
    assert_refused(&format!("{get} / dma.wait 1 / vld.8 v0, [0]"), "has not been awaited");
    assert_refused(&format!("{get} / vmov.32 v1, 4 / vgather.32 v0, [128], v1"), "has not been awaited");
    assert_refused(
        &format!("{put} / vst.mod2.16 [64], v0"),
        "lane 16 writes 16 bits at address 128, in the source",
    );
    assert_refused(&format!("{} / ld.u8 s5, [191]", start("get.s")), "the SU reads 8 bits at address 191");
    assert_refused(
        &format!("{get} / dma.put.v s1, s0, s2 / dma.wait 1 / vst.8 [0], v0"),
        "transfer on line 12",
    );
}

#[test]
fn a_transfer_stays_in_declared_memory() {
    assert_refused(
        &format!("{SETUP} / dma.get.s s0, s0, 257"),
        "test.s:10: the transfer reaches bytes 0..257, but `.scalar_memory`",
    );
    assert_refused(&format!("{SETUP} / dma.put.v s1, s0, 4097"), "`.external_memory` declares 8192");
    assert_refused(&format!("{SETUP} / dma.get.v s0, s0, s2, s2, s2, -1"), "reaches bytes -63..64");
    assert_refused(&format!("{SETUP} / dma.get.v s0, s0, s2, s2, 63, s2"), "rows overlap");
    assert_refused("mov s0, -1 | mov s1, 0x7FFFFFFF / dma.get.v s0, s0, s0, s0, s1, s1", "reaches bytes");
    measure("mov s0, -1 / dma.get.v s0, s0, 0");
}

#[test]
fn the_manuals_listing_inverts() {
    let manual = include_str!("../../../../docs/dsp.md");
    let listing = manual.split("```").nth(1).unwrap().strip_prefix("asm").unwrap();
    let image = ramp().repeat(16);
    let run = Program::assemble(listing, "manual.s")
        .unwrap()
        .run(&[("img", &image)], &RunOptions::default())
        .unwrap();
    assert!(run.outputs[0].iter().copied().eq(image.iter().map(|pixel| 255 - pixel)));
    // The wait issues in cycle 229, each vector takes 10 cycles, and the result's transfer starts after a `mov`.
    assert_eq!(run.statistics.cycles, 230 + 640 + 1 + 228);
}
