//! Cycle counts worked out by hand from the machine model. Comments give each word's issue cycle.

use mmap_array_sim::SlotCounts;

use crate::harness::run_on;

/// Cycles and stall cycles.
fn timing_with(settings: &str, body: &str) -> (u64, u64) {
    let statistics = run_on((3, 2), settings, body).statistics;
    (statistics.cycles, statistics.stall_cycles)
}

fn timing(body: &str) -> (u64, u64) {
    timing_with("", body)
}

#[test]
fn a_consumer_waits_for_each_latency() {
    let producers = [
        ("add r0, r1, r2", "integer", 1),
        ("get.east r0, r1", "hop", 1),
        ("ld.u8 r0, [0]", "load", 2),
        ("ld.32 s0, [0]", "load", 2),
        ("mul r0, r1, r2", "multiply", 2),
        ("mad s0, s1, s2, 3", "multiply", 2),
        ("fadd r0, r1, r2", "f32", 4),
        ("fneg r0, r1", "f32", 4),
        ("flt p0, r1, r2", "f32", 4),
        ("ftoi s0, s1", "f32", 4),
        ("gor s0, p1", "global_or", 8),
        ("divu r0, r1, r2", "divide", 16),
        ("fdiv r0, r1, r2", "divide", 16),
        ("fsqrt s0, s1", "divide", 16),
    ];
    for (producer, field, latency) in producers {
        let body = format!("{producer}\n(p0) add r5, r0, s0");
        assert_eq!(timing(&body), (latency + 1, latency - 1), "{producer}");
        assert_eq!(timing_with(&format!("latency.{field}=30"), &body), (31, 29), "{producer}");
    }
}

#[test]
fn every_kind_of_source_is_waited_for() {
    let consumers = [
        ("r0", "st.8 [0], r0"),
        ("r0", "ld.u8 r1, [r0]"),
        ("r0", "get.west r1, r0"),
        ("r0", "get.west r1, r2, r0"),
        ("r0", "gor s1, r0"),
        ("s0", "get.west r1, r2, s0"),
        ("s0", "ld.u8 r1, [s0]"),
        ("s0", "st.8 [0], s0"),
        ("s0", "(s0) mov r1, 1"),
        ("s0", "(s0) jump end\nend:"),
        ("s0", "loop s0\nendloop"),
    ];
    for (register, consumer) in consumers {
        assert_eq!(timing(&format!("flt {register}, {register}, 0.0\n{consumer}")), (5, 3), "{consumer}");
    }
}

#[test]
fn the_run_ends_when_the_last_word_issues() {
    assert_eq!(timing(""), (0, 0));
    assert_eq!(timing("nop\nnop"), (2, 0));
    assert_eq!(timing("div r0, r1, r2"), (1, 0));
    assert_eq!(timing("jump end\nnop\nend:"), (1, 0));
}

#[test]
fn pipelined_units_take_an_operation_every_cycle() {
    // 0, 1, 2; then 4, 5, 6.
    let body = "fmul r0, r9, r9\nfmul r1, r9, r9\nfmul r2, r9, r9\nmov r3, r0\nmov r3, r1\nmov r3, r2";
    assert_eq!(timing(body), (7, 1));
}

#[test]
fn a_quick_write_does_not_overtake_a_slow_one() {
    // 0; 1 without waiting; 4.
    assert_eq!(timing("fadd r0, r1, r1\nmov r0, 1\nmov r2, r0"), (5, 2));
}

#[test]
fn each_divider_takes_one_operation_at_a_time() {
    // 0, 1, 2, 16.
    assert_eq!(timing("div r0, r1, r2\nadd r3, r1, r2\ndiv s0, s1, s2\nfsqrt r4, r1"), (17, 13));
    // 0, 16.
    assert_eq!(timing("div s0, s1, s2 | div r0, r1, r2\nfdiv s3, s1, s2"), (17, 15));
}

#[test]
fn a_disabled_operation_is_timed_like_any_other() {
    assert_eq!(timing("mov s0, 0\n(s0) fadd r0, r1, r1\nmov r2, r0"), (6, 3));
}

#[test]
fn only_a_taken_branch_costs_a_cycle() {
    assert_eq!(timing("jump next\nnext: nop"), (3, 0));
    assert_eq!(timing("mov s0, 0\n(s0) jump next\nnext: nop"), (3, 0));
    assert_eq!(timing_with("controller.branch_penalty=6", "jump next\nnext: nop"), (8, 0));
    // The branch's cycle passes while the load is on its way: 0, 2.
    assert_eq!(timing("ld.u8 r0, [0] | jump next\nnext: mov r1, r0"), (3, 0));
    // 1 + 5 * 2 words, and 4 taken branches.
    assert_eq!(timing("mov s0, 5\nagain: sub s0, s0, 1\n(s0) jump again"), (15, 0));
}

#[test]
fn counted_loops_cost_nothing() {
    assert_eq!(timing("loop 10\nnop\nnop\nendloop"), (21, 0));
    assert_eq!(timing("loop 3\nloop 4\nnop\nendloop\nendloop\nnop"), (1 + 3 * 5 + 1, 0));
    assert_eq!(timing("loop 0\nnop\nendloop\nnop"), (3, 0));
    assert_eq!(timing("loop -1\nendloop\nnop"), (2, 0));
    // A recurrence through the multiplier: 0; 1, 3, 5, 7.
    assert_eq!(timing("loop 4\nmul r0, r0, r0\nendloop"), (8, 3));
}

#[test]
fn statistics_count_slots_and_registers() {
    let body =
        "loop 5 | mov r9, 0\naddco r0, p3, r0, s7 | get.east r9, r9 | add s1, s1, 1\nendloop\nst.8 [0], r0";
    let statistics = run_on((3, 2), "", body).statistics;
    assert_eq!(statistics.issued, SlotCounts { control: 6, alu: 6, net: 5, mem: 1 });
    assert_eq!((statistics.instructions, statistics.bound_cycles, statistics.io_cycles), (3, 6, 3));
    assert_eq!((statistics.registers, statistics.predicates, statistics.controller_registers), (2, 1, 2));
}

#[test]
fn more_slots_lower_the_bound() {
    let statistics = run_on((3, 2), "slots.alu=2 io.bits=8", "mov r0, 0 | mov r1, 1\nmov r2, 2").statistics;
    assert_eq!((statistics.cycles, statistics.bound_cycles, statistics.io_cycles), (2, 2, 3 * 4));
}
