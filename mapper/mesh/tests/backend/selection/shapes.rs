//! Selection picks the instructions that a person would.

use codegen::mir::{Node, Object, Role, Unit};
use codegen::target::TargetIsa;
use ir::Storage::{Bool, I16, I32, I64, U8, U32};
use ir::{Axis, Elem, Kind, Pass, Passes, Range, Storage};
use lir::{Builder, Place, Val};
use machine::Machine;
use mmap_mesh::isa::Isa;

const MASK: i64 = u32::MAX as i64;

/// The mnemonics, with `?` before a guarded one and the bodies of loops in brackets.
fn selected(passes: Passes, build: impl FnOnce(&mut Builder, Object)) -> String {
    fn names(nodes: &[Node], isa: &Isa) -> String {
        let name = |node: &Node| match node {
            Node::Op(op) => {
                format!("{}{}", op.guard.map_or("", |_| "?"), isa.tables().opcodes[op.opcode].mnemonic)
            }
            Node::Repeat(repeat) => format!("[{}]", names(&repeat.body, isa)),
            Node::Loop { body, .. } => format!("[{}]", names(body, isa)),
            Node::Break { .. } => "break".into(),
            Node::If { .. } => "if".into(),
            Node::Fork(_) => "fork".into(),
        };
        nodes.iter().map(name).collect::<Vec<_>>().join(" ")
    }
    let mut builder = Builder::new(&passes);
    let memory = builder.object(Unit::Vector, 1024, Role::Output);
    build(&mut builder, memory);
    let Machine::Mesh(machine) = Machine::preset("mesh64").unwrap() else { panic!("not a mesh") };
    let isa = Isa::new(&machine);
    names(&codegen::select(&builder.finish(), &isa, &passes).unwrap().body, &isa)
}

fn at(object: Object, offset: i32) -> Place {
    Place { object, index: None, offset }
}

/// What lies between the loads of three inputs and the store of the result.
fn between(passes: Passes, (input, output): (Storage, Storage), build: Expression) -> String {
    let all = selected(passes, |builder, memory| {
        let inputs = [0, 8, 16].map(|offset| builder.load(at(memory, offset), input));
        let result = build(builder, inputs);
        builder.store(at(memory, 0), output, result, None);
        // A program's last store has rules of its own.
        let other = builder.load(at(memory, 24), U8);
        builder.store(at(memory, 32), U8, other, None);
    });
    all.split(' ')
        .filter(|name| !name.starts_with("ld.") && !name.starts_with("st."))
        .collect::<Vec<_>>()
        .join(" ")
}

type Expression = fn(&mut Builder, [Val; 3]) -> Val;

/// Calls the builder for an expression written as nested calls.
macro_rules! build {
    ($builder:ident, bit($flag:ident $operands:tt)) => {{
        let flag = build!($builder, $flag $operands);
        $builder.elem(Elem::BoolToInt, &[flag])
    }};
    ($builder:ident, abs($inner:ident $operands:tt)) => {{
        let inner = build!($builder, $inner $operands);
        $builder.elem(Elem::Abs, &[inner])
    }};
    ($builder:ident, $method:ident($($head:tt $(($($tail:tt)*))?),*)) => {
        match ($(build!($builder, $head $(($($tail)*))?),)*) {
            operands => build!(@call $builder $method operands $($head)*),
        }
    };
    ($builder:ident, $leaf:tt) => { $leaf };
    (@call $builder:ident $method:ident $all:ident $a:tt) => { $builder.$method($all.0) };
    (@call $builder:ident $method:ident $all:ident $a:tt $b:tt) => { $builder.$method($all.0, $all.1) };
    (@call $builder:ident $method:ident $all:ident $a:tt $b:tt $c:tt) => { $builder.$method($all.0, $all.1, $all.2) };
}

macro_rules! shapes {
    ($a:ident $b:ident $c:ident; $($input:ident -> $output:ident: $method:ident $operands:tt => $expected:literal,)*) => {
        let cases: &[(_, Expression, _, _)] = &[$((
            ($input, $output),
            |builder, [$a, $b, $c]| {
                let _ = ($a, $b, $c);
                build!(builder, $method $operands)
            },
            $expected,
            stringify!($method $operands),
        ),)*];
        let found = cases.iter().map(|&(types, build, expected, text)| (text, between(Passes::all(), types, build), expected));
        let wrong: Vec<_> = found.filter(|(_, found, expected)| found != expected).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    };
}

#[test]
fn products_join_sums() {
    shapes! { a b c;
        U8 -> I32: add(mul(a, b), c) => "mad",
        U8 -> I32: add(c, shl(a, 3)) => "mad",
        U8 -> I32: sub(c, mul(a, 5)) => "mad",
        U8 -> I32: or(shl(a, 16), or(shl(b, 8), c)) => "mad mad",
        U8 -> I32: or(shl(a, 4), c) => "shl or",
        U8 -> I32: add(add(mul(a, 3), mul(b, 5)), c) => "mad mad",
        U8 -> I32: xor(add(mul(a, 3), b), add(mul(a, 3), c)) => "mad mad xor",
        U8 -> I32: xor(add(mul(a, 3), b), mul(a, 3)) => "mul add xor",
        U8 -> I32: add(sub(mul(a, 3), shl(b, 2)), c) => "mad mad",
        U8 -> I32: sub(0, mul(a, 3)) => "mul",
        U8 -> I32: mul(a, 2) => "add",
        U8 -> I32: mul(a, 16) => "shl",
        U8 -> I32: shr(mul(a, 77), 8) => "mulh",
    }
}

#[test]
fn masks_and_high_words_cost_nothing_unless_used() {
    shapes! { a b c;
        U32 -> U32: and(add(a, b), MASK) => "add",
        U32 -> U32: shr(and(mul(a, b), MASK), 3) => "mul shr",
        U32 -> U32: or(and(shl(a, 1), MASK), shr(b, 31)) => "shr mad",
        U32 -> U32: and(a, xor(b, MASK)) => "andn",
        U32 -> U32: or(xor(b, MASK), a) => "orn",
        U32 -> U8: and(shr(a, 8), 255) => "shr",
        U32 -> U32: shr(mul(a, b), 32) => "mulhu",
        I32 -> I32: shr(mul(a, b), 32) => "mulh",
        U32 -> U32: add(c, shr(add(a, b), 32)) => "addco addci",
        I64 -> I64: add(a, b) => "addco addci",
        I64 -> I64: sub(a, b) => "subbo subbi",
        I64 -> I64: mul(a, b) => "mul mulhu mad mad",
        I64 -> I32: mul(a, b) => "mul",
    }
}

#[test]
fn ranges_choose_the_form() {
    const LEAST: i64 = i32::MIN as i64;
    const MOST: i64 = i32::MAX as i64;
    shapes! { a b c;
        U32 -> U32: min(a, b) => "minu",
        I32 -> I32: shr(a, 3) => "sar",
        I32 -> U32: abs(sub(a, b)) => "absdiff",
        U32 -> U32: sub(max(a, b), min(a, b)) => "absdiffu",
        I32 -> I32: min(max(add(a, b), LEAST), MOST) => "adds",
        U32 -> U32: min(add(a, b), MASK) => "addus",
        U8 -> U8: min(max(sub(a, b), 0), 255) => "subus",
        I64 -> I32: min(max(a, LEAST), MOST) => "sar sar eq mov ?xor",
        U8 -> U8: div(a, b) => "divu",
        U8 -> U8: div(a, 9) => "mulhu",
        U8 -> U8: rem(a, 9) => "mulhu mad",
        U32 -> U32: div(a, 10) => "mulhu shr",
        I16 -> I16: div(a, 9) => "mov mad mulh",
        I32 -> I32: div(a, 8) => "sar",
    }
}

#[test]
fn bools_are_not_converted_needlessly() {
    shapes! { a b c;
        U8 -> Bool: lt(a, b) => "lt",
        U8 -> Bool: lt(100, a) => "gt",
        U8 -> Bool: not(lt(a, b)) => "ge",
        U8 -> Bool: and(lt(a, b), lt(b, c)) => "lt lt and",
        Bool -> Bool: and(a, not(b)) => "andn",
        U8 -> U8: select(not(lt(a, b)), b, c) => "lt sel",
        U8 -> U8: select(and(lt(a, b), not(eq(a, c))), b, c) => "lt eq andn sel",
        U8 -> U8: select(lt(a, b), add(c, a), c) => "lt mov ?add",
        U8 -> U8: add(c, select(lt(a, b), a, 0)) => "lt mov ?add",
        U8 -> U8: add(c, bit(lt(a, b))) => "lt addci",
        U32 -> U32: and(add(mul(c, 2), bit(lt(a, b))), MASK) => "ltu addci",
        U32 -> Bool: ne(and(shr(a, 5), 1), 0) => "shr and",
        U32 -> U32: select(ne(and(shr(a, 5), 1), 0), b, c) => "and ne sel",
    }
}

#[test]
fn without_the_pass_each_operation_is_one_instruction() {
    let passes = Passes::all().without(Pass::Select);
    assert_eq!(
        between(passes, (U8, I32), |builder, [a, b, c]| build!(builder, add(mul(a, b), c))),
        "mul add"
    );
    assert_eq!(between(passes, (U8, I32), |builder, [a, b, _]| build!(builder, abs(sub(a, b)))), "sub abs");
}

#[test]
fn invariants_and_constants_leave_the_loop_and_indexes_share_a_base() {
    let shape = selected(Passes::all(), |builder, memory| {
        let (zero, count) = (builder.int(0), builder.int(8));
        builder.begin_repeat(count, false);
        let index = builder.induction(zero, 1, Range::new(0, 7));
        let [here, next] = [0, 1].map(|offset| Some(build!(builder, mul(add(index, offset), 4))));
        let [a, b] = [here, next].map(|index| builder.load(Place { index, ..at(memory, 0) }, I32));
        let column = builder.lane_index(Axis::X, 64);
        let result = build!(builder, select(eq(column, 0), b, xor(add(mul(a, 3), 5), b)));
        builder.store(Place { index: here, ..at(memory, 0) }, I32, result, None);
        builder.end();
    });
    assert_eq!(shape, "mov eq mov [shl ld.32 ld.32 mad mov ?xor st.32]");
}

#[test]
fn a_convergence_test_branches_on_the_global_or() {
    let shape = selected(Passes::all(), |builder, memory| {
        builder.begin_loop();
        let word = builder.load(at(memory, 0), U32);
        let moved = builder.neighbour(word, Axis::X, true, None);
        builder.store(at(memory, 0), U32, moved, None);
        let changed = builder.any_lane(moved, None);
        let is_done = builder.eq(changed, 0);
        builder.break_if(is_done);
        builder.end();
    });
    assert_eq!(shape, "[ld.32 get.east st.32 gor break]");
}

#[test]
fn what_no_result_needs_is_dropped() {
    let shape = selected(Passes::all(), |builder, memory| {
        let scratch = builder.object(Unit::Vector, 8, Role::Scratch);
        let (total, count) = (builder.variable(Kind::Int, Unit::Vector, Range::FULL), builder.int(8));
        builder.set(total, count);
        builder.begin_repeat(count, false);
        let (old, item) = (builder.get(total), builder.load(at(memory, 0), I64));
        let new = builder.add(old, item);
        builder.set(total, new);
        builder.store(at(scratch, 0), I64, new, None);
        builder.end();
        builder.store(at(memory, 0), U8, count, None);
    });
    assert_eq!(shape, "mov st.8");
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let shape = between(Passes::all(), (I32, I32), |builder, [a, b, c]| {
        (0..50_000).fold(a, |value, _| build!(builder, xor(add(value, b), c)))
    });
    assert_eq!(shape, ["add xor"; 50_000].join(" "));
}

#[test]
fn a_choice_is_left_to_the_stores_where_they_have_time() {
    let shape = |passes, pixels| {
        selected(passes, |builder, memory| {
            for offset in 0..pixels {
                let pixel = builder.load(at(memory, offset), U8);
                let result = build!(builder, select(lt(pixel, 100), 0, 255));
                builder.store(at(memory, offset), U8, result, None);
            }
        })
    };
    assert_eq!(shape(Passes::all(), 1), "ld.u8 lt mov st.8 mov ?st.8");
    assert_eq!(shape(Passes::all().without(Pass::Select), 1), "ld.u8 lt mov sel st.8");
    assert!(shape(Passes::all(), 3).starts_with("ld.u8 lt mov sel st.8 ld.u8 lt sel st.8"));
}
