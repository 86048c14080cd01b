//! Where a copy's source can stand in for its destination, and where it cannot.

use ir::Passes;

use super::clean;
use super::propagate::propagate;
use crate::cfg::LiveRanges;
use crate::cfg::testing::{parse, print};

const START: &str = "ld v1 m0+0; ld v2 m0+4; ld v3 m0+8; lt p8 v1 v2; lt p9 v2 v3; any s10 v1";

/// The last operation, after propagation.
fn last(text: &str) -> String {
    let mut cfg = parse(&format!("{START}; {text}"));
    let ranges = LiveRanges::new(&cfg);
    propagate(&mut cfg, &ranges);
    print(&cfg).pop().unwrap()
}

/// The operations that are left after the whole pass.
fn cleaned(text: &str) -> String {
    let mut cfg = parse(text);
    clean(&mut cfg, Passes::all());
    print(&cfg).join("; ")
}

#[test]
fn registers_constants_scalars_and_guards_are_propagated() {
    assert_eq!(last("mov v4 v1; mov v5 v4; xor v6 v5 v4"), "xor v6 v1 v1");
    assert_eq!(last("mov v4 7; xor v6 v1 v4"), "xor v6 v1 7");
    assert_eq!(last("mov v4 s10; xor v6 v1 v4"), "xor v6 v1 s10");
    assert_eq!(last("mov p11 p8; (!p11) xor v3 v1 v2"), "(!p8) xor v3 v1 v2");
    assert_eq!(last("mov v4 v1; repeat 4; xor v6 v4 v2; end"), "xor v6 v1 v2");
}

#[test]
fn not_once_the_source_is_overwritten() {
    assert_eq!(last("mov v4 v1; xor v1 v2 v3; xor v6 v4 v2"), "xor v6 v4 v2");
    assert_eq!(last("mov v4 v1; (p8) xor v1 v2 v3; xor v6 v4 v2"), "xor v6 v4 v2");
    assert_eq!(last("mov v4 v1; if s10; xor v1 v2 v3; end; xor v6 v4 v2"), "xor v6 v4 v2");
    // Here the write comes later in program order, but before the next iteration's use.
    assert_eq!(last("mov v4 v1; repeat 4; xor v1 v4 v2; end"), "xor v1 v4 v2");
}

#[test]
fn not_past_a_branch_that_may_skip_the_copy() {
    assert_eq!(last("if s10; mov v3 v1; end; xor v6 v3 v2"), "xor v6 v3 v2");
}

#[test]
fn a_masked_copy_serves_only_under_the_same_mask() {
    let after_copy = |text| last(&format!("(p8) mov v3 v1; {text}"));
    assert_eq!(after_copy("(p8) st m1+0 v3"), "(p8) st m1+0 v1");
    assert_eq!(after_copy("st m1+0 v3"), "st m1+0 v3");
    assert_eq!(after_copy("(!p8) st m1+0 v3"), "(!p8) st m1+0 v3");
    assert_eq!(after_copy("(p9) st m1+0 v3"), "(p9) st m1+0 v3");
    assert_eq!(after_copy("lt p8 v2 v1; (p8) st m1+0 v3"), "(p8) st m1+0 v3");
}

#[test]
fn not_where_the_use_reads_lanes_outside_the_mask() {
    assert_eq!(last("(p8) mov v3 v1; (p8) get v2 v3"), "(p8) get v2 v3");
    assert_eq!(last("mov v3 v1; (p8) get v2 v3"), "(p8) get v2 v1");
}

#[test]
fn not_between_widths_or_from_many_lanes_to_one() {
    assert_eq!(last("mov v4 p8; xor v6 v4 v2"), "xor v6 v4 v2");
    assert_eq!(last("mov p11 v1; mov v6 p11"), "mov v6 p11");
    assert_eq!(last("mov s11 v1; xor v6 v2 s11"), "xor v6 v2 s11");
}

#[test]
fn not_into_an_update_in_place() {
    assert_eq!(last("mov v4 v1; (p8) add v4 v4 v2"), "(p8) add v4 v4 v2");
    assert_eq!(
        cleaned("ld v1 m0+0; lt p8 v1 9; mov v4 v1; (p8) add v4 v4 5; st m1+0 v4; st m1+4 v1"),
        "ld v1 m0+0; lt p8 v1 9; mov v4 v1; (p8) add v4 v4 5; st m1+0 v4; st m1+4 v1"
    );
}

#[test]
fn not_for_a_register_that_is_read_with_its_group() {
    assert_eq!(last("group v4 v5; mov v4 v1; mov v5 v3; xor v6 v4 v5"), "xor v6 v4 v5");
    assert_eq!(last("group v4 v5; mov v4 v1; mov v5 v3; xor v6 v4 v2"), "xor v6 v1 v2");
}

#[test]
fn not_where_the_machine_lacks_the_form() {
    assert_eq!(last("mov v4 7; xor v6 v4 9"), "xor v6 v4 9");
    assert_eq!(last("mov v4 7; st m1+0 v4"), "st m1+0 v4");
}

#[test]
fn a_variable_is_updated_where_it_lies() {
    assert_eq!(
        cleaned("ld v1 m0+0; repeat 4; mov v2 v1; add v3 v2 5; mov v1 v3; end; st m1+0 v1"),
        "ld v1 m0+0; loop 4; add v1 v1 5; st m1+0 v1"
    );
}

#[test]
fn a_next_value_waits_until_the_old_one_is_done_with() {
    assert_eq!(
        cleaned("ld v1 m0+0; repeat 4; add v3 v1 5; st m1+0 v1; mov v1 v3; end"),
        "ld v1 m0+0; loop 4; st m1+0 v1; add v1 v1 5"
    );
}

#[test]
fn a_swap_keeps_its_copies() {
    let swap = "ld v1 m0+0; ld v2 m0+4; repeat 3; mov v3 v1; mov v1 v2; mov v2 v3; end; st m1+0 v1";
    assert_eq!(cleaned(swap).matches("mov").count(), 3, "{}", cleaned(swap));
}
