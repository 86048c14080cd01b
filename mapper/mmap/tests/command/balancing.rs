//! The shapes that `balance-slots` gives.

use crate::generated::{self, Mapped};

fn without_and_with(expression: &str, side: u32, flags: &str) -> [Mapped; 2] {
    generated::without_and_with(
        "balance-slots",
        &format!("output out: image<i32>; out = {expression};"),
        side,
        flags,
    )
}

/// The same, where the pass must gain.
fn faster(expression: &str, side: u32, flags: &str) -> [Mapped; 2] {
    let [plain, balanced] = without_and_with(expression, side, flags);
    assert!(balanced.cycles < plain.cycles, "{expression}\n{}", balanced.listing);
    [plain, balanced]
}

const MEDIAN: &str = "median(img, box(3, 3))";

#[test]
fn a_minimum_and_a_maximum_become_a_compare_and_two_guarded_moves() {
    for side in [1, 4] {
        let [plain, balanced] = faster(MEDIAN, side, "");
        let pairs = balanced.count("lt");
        assert_eq!(balanced.guarded_moves(), 2 * pairs);
        assert_eq!(balanced.count("min") + pairs, plain.count("min"));
        assert_eq!(balanced.count("max") + pairs, plain.count("max"));
        assert_eq!(balanced.count("sel") + balanced.count("mov"), 0);
    }
}

#[test]
fn loops_take_guarded_moves_too() {
    let [_, balanced] = faster(MEDIAN, 24, "");
    assert!(balanced.count("loop") > 0 && balanced.guarded_moves() > 0);
}

#[test]
fn selections_become_guarded_moves() {
    let choice =
        "select(img > img@(1, 1), img@(0, 1), img@(1, 0)) ^ select(img > 99, img@(1, 0), img@(1, 1))";
    let [plain, balanced] = faster(choice, 4, "");
    assert!(balanced.count("sel") < plain.count("sel") && balanced.guarded_moves() > plain.guarded_moves());
}

#[test]
fn nothing_moves_where_the_arithmetic_has_room() {
    let [plain, balanced] = without_and_with(MEDIAN, 4, "--set slots.alu=8");
    assert_eq!(plain.listing, balanced.listing);
}

#[test]
fn no_machine_gets_slower_code() {
    for setting in ["registers=6", "predicates=1", "latency.load=7", "latency.hop=4", "slots.mem=2"] {
        for side in [1, 3] {
            let [plain, balanced] = without_and_with(MEDIAN, side, &format!("--set {setting}"));
            assert!(balanced.cycles <= plain.cycles, "{setting}");
        }
    }
}

#[test]
fn additions_overlap_hops_instead_of_waiting_for_a_product() {
    let [plain, balanced] = faster("img@(-1, 0) + 2 * img + img@(1, 0)", 1, "");
    assert_eq!((plain.count("mad"), balanced.count("mad")), (1, 0));
    // A load of two cycles, three additions and a store.
    assert_eq!(balanced.cycles, 6);
}

#[test]
fn a_small_constant_comes_in_through_the_carries() {
    let [_, balanced] = faster("(img + img@(1, 1) + 1) >> 1", 4, "--disable pack-lanes");
    assert_eq!((balanced.count("addci"), balanced.count("add")), (16, 0));
}

#[test]
fn a_constant_goes_back_through_hops_to_the_carries_of_an_earlier_sum() {
    let [_, balanced] = faster("correlate(img, [[1, 1, 1], [1, 1, 1], [1, 1, 1]]) + 6", 1, "");
    assert_eq!((balanced.count("addci"), balanced.count("add")), (2, 2));
}

#[test]
fn an_absolute_value_takes_the_last_term_of_a_sum_that_cannot_wrap() {
    let [plain, balanced] = faster("abs(img - img@(1, 1) + 3 * img@(0, 1))", 4, "--disable pack-lanes");
    assert_eq!((plain.count("abs"), balanced.count("abs"), balanced.count("absdiff")), (16, 0, 16));
}
