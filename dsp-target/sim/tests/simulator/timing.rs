//! Cycle counts of tightly coupled code.

use mmap_dsp_sim::Stalls;

use crate::harness::measure;

#[track_caller]
fn assert_cycles(cases: &[(&str, u64)]) {
    for &(body, cycles) in cases {
        assert_eq!(measure(body).cycles, cycles, "{body}");
    }
}

#[test]
fn a_result_can_be_used_after_its_latency() {
    let (scalar, vector, mask) = ("mov s9, s0", "vmov.8 v9, v0", "mmov m1, m0");
    for (producer, consumer, latency) in [
        ("add s0, s1, 1", scalar, 1),
        ("mul s0, s1, s2", scalar, 4),
        ("fmul s0, s1, s2", scalar, 4),
        ("fadd s0, s1, s2", scalar, 3),
        ("itof s0, s1", scalar, 3),
        ("divu s0, s1, 3", scalar, 16),
        ("ld.32 s0, [0]", scalar, 6),
        ("mread.32 s0, m0, 1", scalar, 4),
        ("xread.u8 s0, 5", scalar, 4),
        ("vextract.u8 s0, v1, 5", scalar, 5),
        ("xwrite.8 5, s0", "vmov.8 v0, x0", 4),
        ("amov a0, s0", "aadd a1, a0, 1", 4),
        ("vadd.8 v0, v1, v2", vector, 1),
        ("vaddw.lo.u8 v0, v1, v2", vector, 1),
        ("vmad.16 v0, v1, v2, v3", vector, 3),
        ("vmadw.hi.u8 v0, v1, 2, v3", vector, 3),
        ("vmulw.hi.u16 v0, v1, v2", vector, 4),
        ("vmul.32 v0, v1, v2", vector, 4),
        ("vadd.f32 v0, v1, v2", vector, 3),
        ("vmul.f32 v0, v1, v2", vector, 4),
        ("vsqrt.f32 v0, v1", vector, 16),
        ("vslide.8 v0, v1, v2, 1", vector, 3),
        ("vsplat.8 v0, s0", vector, 4),
        ("vld.8 v0, [1]", vector, 8),
        ("vld.mod3.8 v0, [1]", vector, 8),
        ("vlt.u8 m0, v1, v2", mask, 1),
        ("vlt.f32 m0, v1, v2", "(m0) vmov.8 v0, 0", 3),
    ] {
        let counted = measure(&format!("{producer} / {consumer}"));
        assert_eq!(counted.cycles, latency + 1, "{producer}");
        assert_eq!(counted.stalls, Stalls { operand: latency - 1, ..Stalls::default() }, "{producer}");
    }
    assert_cycles(&[
        // A later, quicker write does not make the register ready sooner.
        ("vld.8 v0, [0] / vmov.8 v0, 1 / vmov.8 v1, v0", 9),
        ("xwrite.8 0, s0 / xwrite.8 1, s0 / xwrite.8 2, s0", 3),
        (".set latency.vector_load=20 / vld.8 v0, [0] / vst.8 [0], v0", 21),
    ]);
}

#[test]
fn eleven_operations_fill_a_word() {
    let counted = measure(
        "loop 10 / (s9) jump next | and s0, s0, 1 | add s1, s1, 1 | sub s2, s2, 1 | st.8 [0], s3 / \
         | vmov.8 v0, v0 | vadd.8 v1, v1, 1 | vsub.8 v2, v2, 1 | vaddw.lo.u8 v3, v3, v3 | vst.8 [0], v4 | vst.8 [64], v4 / \
         next: / endloop",
    );
    let issued: Vec<_> = counted.slots.iter().map(|slot| slot.issued).collect();
    assert_eq!(issued, [11, 10, 20, 10, 10, 30, 20]);
    assert_eq!(counted.bound_cycles, 11);
}

#[test]
fn the_bound_spreads_additions_over_four_slots() {
    assert_eq!(measure("loop 100 / vadd.8 v0, v0, 1 / endloop").bound_cycles, 25);
    assert_eq!(measure("loop 100 / vmul.8 v0, v1, 3 / endloop").bound_cycles, 34);
    assert_eq!(measure("loop 100 / vmin.u8 v0, v0, 1 / endloop").bound_cycles, 100);
}

#[test]
fn taken_branches_cost_six_cycles_and_counted_loops_none() {
    assert_cycles(&[
        ("jump over / nop / over: nop", 8),
        ("mov s0, 0 / (s0) jump over / nop / over: nop", 4),
        ("loop 3 / loop 5 / nop / nop / endloop / endloop", 1 + 3 * (1 + 5 * 2)),
        ("loop 0 / nop / endloop / nop", 8),
        ("mov s0, 4 / again: sub s0, s0, 1 / (s0) jump again", 1 + 4 * 2 + 3 * 6),
        ("loop 9 / jump out / endloop / out: nop", 9),
    ]);
}

#[test]
fn each_unit_has_one_divider() {
    let counted = measure("vdiv.f32 v0, v1, v2 | div s0, s1, s2 / vdiv.u32 v3, v1, v2");
    assert_eq!((counted.cycles, counted.stalls.divider), (17, 15));
    assert_cycles(&[("vdiv.f32 v0, v1, v2 / div s0, s1, s2", 2)]);
}

#[test]
fn an_indexed_access_takes_a_cycle_for_each_word_of_its_busiest_bank() {
    // Lane i asks for byte i * step. Word w lies in bank w mod 16.
    for (step, cycles) in [(0, 1), (1, 1), (4, 1), (8, 2), (16, 4), (64, 16), (68, 1)] {
        let offsets = format!("vindex.32 v1 / vmul.32 v1, v1, {step} / nop / nop / nop");
        let counted = measure(&format!("{offsets} / vgather.u8 v0, [0], v1 | vld.8 v2, [0] / nop"));
        assert_eq!((counted.cycles, counted.stalls.bank), (5 + cycles + 1, cycles - 1), "step {step}");
        assert_cycles(&[
            (&format!("{offsets} / vgather.u8 v0, [0], v1 / vmov.8 v2, v0"), 5 + cycles - 1 + 8 + 1),
            (&format!("{offsets} / vgather.u8 v0, [0], v1 | vscatter.8 [0], v1, v1"), 5 + 2 * cycles),
        ]);
    }
    assert_cycles(&[(
        "vindex.32 v1 / vshl.32 v1, v1, 6 / mfirst m0, 3 / (m0) vscatter.32 [0], v1, v1",
        3 + 3,
    )]);
}

#[test]
fn lane_use_counts_what_guards_and_partial_stores_leave() {
    let counted = measure(
        "mfirst m0, 4 | mov s0, 0 / (m0) vadd.32 v0, v0, 1 / (!m0) vld.16 v1, [0] / vst.half.8 [0], v0 / \
         (s0) vmov.8 v0, 0 / vmov.8 v0, 0",
    );
    assert_eq!((counted.enabled_lane_bytes, counted.lane_bytes), (16 + 56 + 32 + 64, 5 * 64));
}
