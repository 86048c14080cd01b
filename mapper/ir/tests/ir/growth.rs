//! Long and deep programs: the IR grows in step with the source, and no pass needs a deep stack.

use mmap_ir::{Passes, Ranges, linear_forms};

use crate::programs::{FAMILIES, with_ports};
use crate::{check_results, legalised, program};

/// What a Rust thread has by default.
const STACK_BYTES: usize = 2 << 20;

/// How many values the last pass made.
fn values(body: &str) -> usize {
    let program = program(&with_ports(body));
    let work = || {
        let module = legalised(&program, [64, 64], &Passes::all());
        Ranges::of(&module, &Passes::all());
        linear_forms(&module);
        module.values.len()
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

#[test]
fn ten_times_the_program_makes_at_most_fifteen_times_the_values() {
    for (name, body) in FAMILIES {
        let [short, long] = [200, 2000].map(|parts| values(&body(parts)));
        assert!(long <= 15 * short, "{name}: {short} and {long}");
    }
}

#[test]
fn long_programs_keep_their_results() {
    FAMILIES.iter().for_each(|(_, body)| check_results(&with_ports(&body(150)), &[[3, 2]], &[Passes::all()]));
}

#[test]
fn the_deepest_nesting_fits_the_stack() {
    for opening in ["while v > 9 {", "for i in 0..n {", "for i in 0..2 {", "where v > X {", "if any(v > n) {"]
    {
        let nest = |depth| values(&(format!("{opening} v = v / 2 + 1;").repeat(depth) + &"}".repeat(depth)));
        assert!(nest(190) <= 15 * nest(19), "{opening}");
    }
}

#[test]
fn nested_loops_that_cost_nothing_are_not_written_out() {
    let nest = |depth| values(&("for i in 0..60 {".repeat(depth) + "v = v;" + &"}".repeat(depth)));
    let [shallow, deep] = [19, 190].map(nest);
    assert!(deep <= 15 * shallow, "{shallow} and {deep}");
}

#[test]
fn a_large_constant_is_lowered_once() {
    let uses = "v = TABLE[v];".repeat(50);
    let program = program(&with_ports(&format!("const TABLE = [i ^ 5 for i in 0..1000]; {uses}")));
    assert_eq!(
        mmap_ir::lower(&program, &crate::sizes(&program, [8, 8])).to_string().matches("[5, 4, 7, 6").count(),
        1
    );
}
