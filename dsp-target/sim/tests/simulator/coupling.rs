//! Loosely coupled mode, and the switch.

use crate::harness::{assert_refused, lanes_after, measure, ramp, scalar_after};

#[test]
fn the_streams_run_side_by_side() {
    let (scalar, vector) = ("loop 30 / nop / endloop", "loop 20 / vld.8 v0, [0] / vst.8 [0], v0 / endloop");
    // The streams start in cycle 11. The SU joins in cycle 42 and the VU in 12 + 20 * 9; then comes the switch.
    let counted = measure(&format!("fork / {scalar} / join / {vector} / join / nop"));
    assert_eq!((counted.cycles, counted.stalls.other_unit), (192 + 11 + 1, 150));
    assert_eq!(measure(".set control.switch=0 / fork / join / join / nop").cycles, 3);
}

#[test]
fn the_unit_that_ends_last_has_the_bottleneck() {
    // Each division waits 15 cycles for the one before, so the SU ends last although the VU issues more.
    let (scalar, vector) = ("loop 10 / div s0, s0, s0 / endloop", "loop 100 / vnot.8 v0, v0 / endloop");
    let counted = measure(&format!("fork / {scalar} / join / {vector} / join"));
    assert_eq!((counted.bottleneck.as_str(), counted.bound_cycles), ("scalar_alu", 10));
    assert_eq!((counted.critical_stalls.operand, counted.critical_stalls.total()), (9 * 15, 9 * 15));
    // A unit that ends last only because it waits for the other's signal is not what takes the time.
    let counted = measure(&format!("fork / wait / add s0, s0, 1 / join / {vector} / signal / join"));
    assert_eq!(counted.bottleneck, "vector_alu");
}

#[test]
fn a_token_takes_the_broadcasts_latency() {
    // The signal issues in cycle 13, the wait in 17, and the VU's join in 18.
    assert_eq!(measure("fork / nop / nop / signal / join / wait / join").cycles, 19);
}

#[test]
fn the_units_pass_values_back_and_forth() {
    // Five times, the SU adds 1 and the VU doubles.
    let body = "mov s0, 0 / fork / \
                loop 5 / add s0, s0, 1 / xwrite.32 3, s0 | signal / wait | xread.32 s0, 3 / endloop / join / \
                loop 5 / wait | vadd.32 x0, x0, x0 / signal / endloop / join";
    assert_eq!(scalar_after(body), 62);
}

#[test]
fn the_vector_unit_has_addresses_and_a_branch_on_masks() {
    let sum = "amov a0, s60 | vmov.8 v0, 0 / fork / join / amov a1, 4 / \
               loop a1 / vld.8 v5, [a0] | aadd a0, a0, 64 / vadd.8 v0, v0, v5 / endloop / join";
    assert_eq!(lanes_after(sum, &ramp(), 1)[..3], [128, 132, 136]);
    let halvings = "vmov.8 v0, 0 / fork / join / again: vne.8 m0, v1, 0 / (m0) vadd.8 v0, v0, 1 | vshr.u8 v1, v1, 1 / \
                    (m0) jump again / join";
    assert_eq!(lanes_after(halvings, &ramp(), 1)[..9], [0, 1, 2, 2, 3, 3, 3, 3, 4]);
}

#[test]
fn the_mode_can_change_at_run_time() {
    // Only the odd ones of five iterations fork, and each leaves its inner loop by a jump.
    let body = "mov s0, 0 | mov s1, 0 | loop 5 / and s2, s1, 1 | add s1, s1, 1 / (!s2) jump next / \
                fork / loop 2 / loop 9 / add s0, s0, 1 | jump out / endloop / out: / endloop / join / join / next: / endloop";
    assert_eq!(scalar_after(body), 4);
    assert_eq!(scalar_after("mov s0, 0 | loop 3 / fork / add s0, s0, 2 / join / join / endloop"), 6);
}

#[test]
fn each_unit_awaits_its_own_transfers() {
    let streams = |then: &str| {
        format!(
            "mov s0, 0 | amov a0, 0 / fork / dma.get.s s0, s0, 32 / dma.wait 0 / ld.32 s1, [0] / join / \
             nop / vdma.get.v a0, a0, 3200 / {then} / join"
        )
    };
    // The SU's transfer runs from cycle 12 to 113, and the VU's then to 213.
    let counted = measure(&streams("vdma.wait 0 | vld.8 v0, [0]"));
    assert_eq!((counted.cycles, counted.stalls.dma_wait), (215, 100 + 199));
    assert_refused(&streams("loop 300 / nop / endloop / vld.8 v0, [0]"), "has not been awaited");
}

#[test]
fn a_deadlock_names_the_lines() {
    assert_refused(
        "fork / wait / join / wait / join",
        "test.s:10: deadlock: the SU waits for the VU, which waits for it on line 12",
    );
    assert_refused("fork / signal / join / wait / wait / join", "test.s:13: deadlock: the VU waits");
    assert_refused("fork / wait / join / join", "test.s:10: deadlock: the SU waits");
    assert_refused("fork / signal / join / join / fork / join / wait / join", "test.s:15: deadlock");
}

#[test]
fn a_stream_holds_only_its_units_work() {
    for (body, cause) in [
        (
            "fork / vmov.8 v0, 0 / join / join",
            "test.s:10: in `vmov.8 v0, 0`: the SU's stream has no vector slots",
        ),
        ("fork / join / mov s0, 0 / join", "no scalar slots"),
        ("fork / join / vld.8 v0, [s0] / join", "`s0` is the other unit's"),
        ("fork / vsplat.8 v0, s0 / join / join", "`v0` is the other unit's"),
        ("fork / join / signal | vnot.8 v0, v0 / join", "2 operations for the `vector_alu`"),
        ("fork / jump out / join / join / out:", "may cross"),
        ("jump in / fork / in: / join / join", "may cross"),
        ("fork / loop 2 / join / endloop / join", "may cross"),
        ("loop 2 / fork / endloop / join / join", "may cross"),
        ("fork / join", "test.s:9: `fork` needs two"),
        ("join", "`join` has no `fork`"),
        ("fork / fork", "loosely coupled already"),
        ("fork | mov s0, 0", "stands alone"),
        ("signal", "only between `fork` and `join`"),
    ] {
        assert_refused(body, cause);
    }
}
