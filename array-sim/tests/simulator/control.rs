//! Branches, loops, guards, and reading before writing.

use std::time::{Duration, Instant};

use mmap_array_sim::{Program, RunError, RunOptions};

use crate::harness::{r0, r0_on, s0};

#[test]
fn a_loop_reads_its_count_once_and_before_its_word_writes() {
    assert_eq!(s0("mov s0, 3\nloop s0\nadd s0, s0, 10\nendloop"), 33);
    assert_eq!(s0("mov s1, 2 | mov r0, 7\nmov s0, 0\nloop s1 | gor s1, r0\nadd s0, s0, 1\nendloop"), 2);
    assert_eq!(s0("mov s0, 0\n(s0) loop 5\nadd s0, s0, 1\nendloop"), 0);
}

#[test]
fn a_label_before_between_or_after_two_ends_tells_which_loop_goes_on() {
    let count = |label: &str| {
        s0(&format!(
            "mov s0, 0\nloop 3\nloop 5\nadd s0, s0, 1\njump {label}\nadd s0, s0, 100\n\
             inner:\nendloop\nouter:\nendloop\nout:\nloop 2\nadd s0, s0, 1000\nendloop"
        ))
    };
    assert_eq!([count("inner"), count("outer"), count("out")], [2015, 2003, 2001]);
}

#[test]
fn a_loop_that_was_left_can_start_again() {
    let body =
        "mov s0, 0\nloop 2\nagain: loop 4\nadd s0, s0, 1\neq s1, s0, 2\n(s1) jump again\nendloop\nendloop";
    assert_eq!(s0(body), 2 + 4 + 4);
}

#[test]
fn an_inner_loop_of_no_iterations_leaves_the_outer_one_running() {
    assert_eq!(s0("mov s0, 0\nloop 3\nadd s0, s0, 1\nloop 0\nadd s0, s0, 100\nendloop\nendloop"), 3);
}

#[test]
fn guards_choose_pes_or_whole_operations() {
    assert_eq!(r0("mov r0, 9\nlt p0, col, 2\n(p0) add r0, r0, col\n(!p0) mov r0, 5"), [9, 10, 5, 5]);
    assert_eq!(r0("mov r0, 9 | mov s1, 4\n(s1) add r0, r0, 1\n(!s1) mov r0, 0"), [10; 4]);
    assert_eq!(r0("lt p0, col, 3\n(p0) gt p0, col, 0\nmov r0, p0"), [0, 1, 1, 0]);
}

#[test]
fn a_word_reads_before_it_writes() {
    let setup = "mov r0, col\nadd r1, col, 10\n";
    assert_eq!(
        r0(&format!("{setup}mov r0, r1 | get.east r1, r0\nmad r0, r0, 100, r1")),
        [1001, 1102, 1203, 1300]
    );
    assert_eq!(r0(&format!("{setup}mov r0, 0 | st.32 [4], r0\nld.32 r0, [4]")), [0, 1, 2, 3]);
    assert_eq!(r0("mov s1, 1\nmov s1, 2 | mov r0, s1"), [1; 4]);
    assert_eq!(s0("mov r0, 6\nmov r0, 1 | gor s0, r0"), 6);
    assert_eq!(s0("mov s1, 3 | mov r0, 0\ngor s1, r0 | mov s0, s1"), 3);
}

#[test]
fn a_guarded_exchange_keeps_the_disabled_pes() {
    let setup = "mov r0, col\nadd r1, col, 10\nlt p0, col, 2\n";
    let body = format!("{setup}(p0) mov r0, r1 | (!p0) get.east r1, r0\nmad r0, r0, 100, r1");
    assert_eq!(r0(&body), [1010, 1111, 203, 300]);
    // The sum overwrites a source of the carry, and the carry the guard of the sum.
    let body = "sub r0, col, 1\nlt p0, col, 3\n(p0) addco r0, p0, r0, 1\nmov r1, p0\nmad r0, r1, 10, r0";
    assert_eq!(r0(body), [10, 1, 2, 2]);
}

#[test]
fn wide_words_read_before_they_write() {
    let setup = "mov r0, 1 | mov r1, 2 | mov r2, 3\n";
    let rotate = "mov r0, r1 | mov r1, r2 | mov r2, r0\nmad r0, r0, 10, r1\nmad r0, r0, 10, r2";
    assert_eq!(r0_on((1, 1), "slots.alu=3", &format!("{setup}{rotate}")), [231]);
    let swap = "mov r0, 1\nst.8 [5], r0 | mov r0, 2\nst.8 [5], r0 | ld.u8 r0, [5]\nld.u8 r1, [5]\nmad r0, r0, 10, r1";
    assert_eq!(r0_on((1, 1), "slots.mem=2", swap), [12]);
    let on_controller = format!("{}\nmov r0, s0", swap.replace('r', "s"));
    assert_eq!(r0_on((1, 1), "slots.control=2", &on_controller), [12]);
}

#[test]
fn a_deadline_ends_an_endless_program() {
    let program =
        Program::assemble(".format 1\n.machine mesh8\n.size 8x8\nspin: jump spin", "spin.s").unwrap();
    let options = RunOptions { deadline: Some(Instant::now() + Duration::from_millis(20)) };
    assert!(matches!(program.run(&[], &options), Err(RunError::Timeout { .. })));
}
