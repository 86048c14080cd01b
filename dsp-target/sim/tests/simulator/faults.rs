//! Bad listings and bad runs name their line and their cause.

use std::time::Instant;

use mmap_dsp_sim::{Program, RunError, RunOptions};

use crate::harness::{assert_refused, lanes_after, measure, ramp};

#[test]
fn illegal_words_are_refused() {
    for (body, cause) in [
        ("vmin.8 v0, v1, v2", "test.s:9: unknown operation or macro `vmin.8`; did you mean `vmin.i8`?"),
        ("vadd.8 v0, v1", "the number of operands must be 3, not 2"),
        ("dma.get.v s0, s1", "must be 3 or 6, not 2"),
        ("vadd.8 v0, v1, s0", "broadcast it first"),
        ("vadd.8 v0, 1, 2", "at most one immediate"),
        ("dma.get.v 0, 0, s0", "at most one immediate"),
        ("vslide.16 v0, v1, v2, 33", "a constant from 0 to 32"),
        ("vst.8 [0], 1", "expected a vector register, found `1`"),
        ("vld.8 v0, [v1]", "whose base can be"),
        ("add s0, s1, pitch", "unknown name `pitch`"),
        (
            "vmov.8 v64, 0",
            "the machine has no `v64`: its last is `v63`; `--set registers=65` lifts the limit",
        ),
        ("vmov.8 x1, 0", "its last is `x0`"),
        ("vmov.8 v0, 0 | vld.8 v0, [0]", "`v0` is written twice"),
        ("vextract.32 s0, v0, 0 | xwrite.32 0, s1", "`x0` is written twice"),
        ("vnot.8 v0, v0 | mfirst m0, 1", "2 operations for the `vector_alu` slots"),
        ("vld.8 v0, [0] | vld.8 v1, [0] | vdup.8 v2, v2, 0", "3 operations for the `vector_mem` slots"),
        (
            "mov s0, 0 | mov s1, 0 | mul s2, s2, 3 | not s3, s3",
            "4 operations for the `scalar_alu` and `scalar_mac`",
        ),
        ("(m0) add s0, s0, 1", "no lanes for a mask to guard"),
        ("here: (m0) jump here", "no lanes for a mask to guard"),
        ("(v0) vmov.8 v0, 0", "a guard is a mask or an s register"),
        ("jump in / loop 2 / in: nop / endloop", "cannot enter a loop"),
        (
            ".set memory=4096",
            "8192 bytes of vector memory but the machine has 4096, which is 4096 too few; `--set memory=8192`",
        ),
        (".set instruction_words=1 / nop / nop", "`--set instruction_words=2`"),
        (".controller_memory 4", "use `.scalar_memory`"),
        (".param p: u8 at controller 0 = 1", "on a DSP everything lies `at external`"),
        (".data 8190, i32, 1", "needs `.external_memory 8194`"),
        (".data 255, u8, 1", "the data at 255 overlaps `data`"),
    ] {
        assert_refused(body, cause);
    }
}

#[test]
fn only_enabled_lanes_must_lie_in_memory() {
    assert_refused(
        "vld.8 v0, [8129]",
        "test.s:9: lane 63 reads 8 bits at address 8192, but `.memory` declares 8192",
    );
    assert_refused("vst.32 [-4], v0", "lane 0 writes 32 bits at address -4");
    assert_refused("vmov.32 v1, 2 / vgather.32 v0, [0], v1", "address 2, which is not a multiple of 4");
    assert_refused("ld.u16 s0, [1]", "the SU reads 16 bits at address 1, which is not a multiple of 2");
    assert_refused("st.8 [256], s0", "`.scalar_memory` declares 256");
    measure("vld.8 v0, [8128] | vst.quarter.8 [8176], v0 / mov s0, 0 / (s0) vld.8 v0, [-1]");
    let shifted = lanes_after("mfirst m0, 1 | vmov.8 v0, 99 / (!m0) vld.8 v0, [-1]", &ramp(), 1);
    assert_eq!(shifted[..3], [99, 0, 1]);
}

#[test]
fn registers_and_memory_start_undefined() {
    for body in ["nop", "vld.8 v0, [4096]"] {
        let mut lanes = lanes_after(body, &ramp(), 4);
        lanes.sort_unstable();
        lanes.dedup();
        assert_eq!(lanes.len(), 16, "{body}");
    }
}

#[test]
fn transfers_and_tokens_cannot_pile_up_for_ever() {
    assert_refused(
        "mov s0, 0 | loop -1 / dma.get.v s0, s0, s0 / endloop",
        "test.s:10: more than 1048576 transfers",
    );
    let spin = "loop -1 / nop / endloop";
    assert_refused(
        &format!("fork / loop -1 / signal / endloop / join / {spin} / join"),
        "test.s:11: the other unit has left",
    );
}

#[test]
fn an_endless_run_meets_its_deadline() {
    for body in ["again: jump again", "fork\nagain: signal\njump again\njoin\njoin"] {
        let program =
            Program::assemble(&format!(".format 1\n.machine ddmp\n.size 1x1\n{body}"), "test.s").unwrap();
        let stopped = program.run(&[], &RunOptions { deadline: Some(Instant::now()) });
        assert!(matches!(stopped, Err(RunError::Timeout { .. })), "{body}");
    }
}
