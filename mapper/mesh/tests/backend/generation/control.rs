//! The shape of branches and open loops.

use codegen::mir::{Guard, Node, Operand, Reg};
use ir::Origin;
use mmap_mesh::isa::{PREDICATES, REGISTERS, SCALARS};

use super::bench::Bench;
use super::quality::run;

fn origin() -> Origin {
    Origin::from_u32(0)
}

/// `while any(level < 1000) { level = step(level) }`, on a copy of the variable, as selection leaves it.
fn while_low(step: impl FnOnce(&mut Bench, Reg) -> Reg) -> Bench {
    let mut bench = Bench::new(4, &[]);
    let level = bench.load("ld.u8", bench.input, None, 0);
    let old = bench.compute("mov", &[level]);
    let is_low = bench.value(PREDICATES, "ltu", &[Operand::Reg(old), Operand::Int(1000)]);
    let any = bench.value(SCALARS, "gor", &[Operand::Reg(is_low)]);
    let condition = Some(Guard { reg: any, negated: true });
    bench.function.body.push(Node::Break { condition, origin: origin() });
    let next = step(&mut bench, old);
    bench.op("mov", &[level], &[Operand::Reg(next)]);
    let body = bench.since(1);
    bench.function.body.push(Node::Loop { body, origin: origin() });
    bench.store("st.32", bench.output, None, 0, level);
    bench
}

fn plus(bench: &mut Bench, value: Reg, constant: i32) -> Reg {
    bench.value(REGISTERS, "add", &[Operand::Reg(value), Operand::Int(constant)])
}

#[test]
fn a_variable_needs_no_copy_across_a_break() {
    let (code, _) = run(&while_low(|bench, old| plus(bench, old, 100)));
    assert!(!code.text.contains("mov"), "{}", code.text);
}

#[test]
fn the_body_runs_while_the_global_or_is_under_way() {
    let cycles = |length| {
        let step = |bench: &mut Bench, old| (0..length).fold(old, |sum, _| plus(bench, sum, 120 / length));
        run(&while_low(step)).1
    };
    assert_eq!(cycles(6), cycles(1));
}

/// `if flag { arm }`, for a flag that is set.
fn branching(arm: impl FnOnce(&mut Bench, Reg)) -> String {
    let mut bench = Bench::new(4, &[]);
    let word = bench.load("ld.32", bench.input, None, 0);
    let condition = Guard { reg: bench.value(SCALARS, "gor", &[Operand::Reg(word)]), negated: false };
    arm(&mut bench, word);
    let then = bench.since(2);
    bench.function.body.push(Node::If { condition, then, otherwise: vec![], origin: origin() });
    bench.store("st.32", bench.output, None, 0, word);
    run(&bench).0.text
}

#[test]
fn a_short_arm_is_guarded_and_a_long_one_is_jumped_over() {
    let doubling = |times| {
        branching(|bench, word| {
            (0..times).for_each(|_| _ = bench.op("add", &[word], &[Operand::Reg(word); 2]))
        })
    };
    assert!(doubling(2).contains("(s0) add") && !doubling(2).contains("jump"), "{}", doubling(2));
    assert!(doubling(3).contains("(!s0) jump"), "{}", doubling(3));
}
