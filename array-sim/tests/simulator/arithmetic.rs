//! Every operation against a plain definition in wider arithmetic, on the PEs' vector code and on the controller.

use crate::harness::{r0, run_listing, s0, words};

#[rustfmt::skip]
const VALUES: [u32; 28] = [
    0, 1, 2, 7, 31, 32, 33, 255, 0xFFFF, 0x1234_5678, 0x7FFF_FFFF, 0x8000_0000, 0x8000_0001, 0xFFFF_FFF9, 0xFFFF_FFFF,
    // 0.5, 1.5, 2.5, -0.5, -1.5, 2^24 + 2, 2^31, -2^31, 2^32, infinities and a NaN.
    0x3F00_0000, 0x3FC0_0000, 0x4020_0000, 0xBF00_0000, 0xBFC0_0000, 0x4B80_0001, 0x4F00_0000, 0xCF00_0000,
    0x4F80_0000, 0x7F80_0000, 0xFF80_0000, 0xFFC0_0001, 0x3EAA_AAAB,
];

/// Runs `operation`, which makes `r2` of `r0` and `r1`, on every pair of values.
fn check(operation: &str, expected: impl Fn(u32, u32) -> u32) {
    let pairs: Vec<_> = VALUES.into_iter().flat_map(|a| VALUES.map(|b| (a, b))).collect();
    let bytes: Vec<u8> = pairs.iter().flat_map(|&(a, b)| [a, b]).flat_map(u32::to_le_bytes).collect();
    let (side, count) = (VALUES.len(), pairs.len());
    let on_controller = ["r0", "r1", "r2", "p0"].iter().enumerate();
    let on_controller =
        on_controller.fold(operation.to_string(), |text, (i, name)| text.replace(name, &format!("s{i}")));
    let listing = format!(
        ".format 1\n.machine mesh{side}\n.size {side}x{side}\n.memory 8\n.controller_memory 8 * {count}\n\
         .input pairs: image<[u32; 2]> at pe 0\n.input table: [[u32; 2]; {count}] at controller 0\n\
         .output of_pes: image<u32> at pe 0\n.output of_controller: [u32; {count}] at controller 0\n\
         ld.32 r0, [0] | mov s8, 0\nld.32 r1, [4] | mov s9, 0\n{operation}\nst.32 [0], r2 | loop {count}\n\
         ld.32 s0, [s8]\nld.32 s1, [s8 + 4]\n{on_controller}\nst.32 [s9], s2\nadd s8, s8, 8\nadd s9, s9, 4\nendloop"
    );
    for output in run_listing(&listing, &[("pairs", &bytes), ("table", &bytes)]).unwrap().outputs {
        for (&(a, b), found) in pairs.iter().zip(words(&output)) {
            assert_eq!(found, expected(a, b), "{operation} of {a:#x} and {b:#x}");
        }
    }
}

fn operation(mnemonic: &str) -> String {
    format!("{mnemonic} r2, r0, r1")
}

type Binary<T, R> = fn(T, T) -> R;

#[test]
fn signed_operations() {
    let table: [(&str, Binary<i64, i64>); 12] = [
        ("add", |a, b| a + b),
        ("sub", |a, b| a - b),
        ("adds", |a, b| (a + b).clamp(-(1 << 31), (1 << 31) - 1)),
        ("subs", |a, b| (a - b).clamp(-(1 << 31), (1 << 31) - 1)),
        ("absdiff", |a, b| (a - b).abs()),
        ("min", i64::min),
        ("max", i64::max),
        ("mul", |a, b| a * b),
        ("mulh", |a, b| (a * b) >> 32),
        ("div", |a, b| a.checked_div(b).unwrap_or(0)),
        ("sar", |a, b| a >> (b as u32).min(63)),
        ("orn", |a, b| a | !b),
    ];
    for (mnemonic, definition) in table {
        check(&operation(mnemonic), |a, b| definition((a as i32).into(), (b as i32).into()) as u32);
    }
    check("abs r2, r0", |a, _| i64::from(a as i32).unsigned_abs() as u32);
}

#[test]
fn unsigned_operations() {
    let table: [(&str, Binary<i128, i128>); 13] = [
        ("addus", |a, b| (a + b).min((1 << 32) - 1)),
        ("subus", |a, b| (a - b).max(0)),
        ("absdiffu", |a, b| (a - b).abs()),
        ("minu", i128::min),
        ("maxu", i128::max),
        ("mulhu", |a, b| (a * b) >> 32),
        ("divu", |a, b| a.checked_div(b).unwrap_or(0)),
        ("shl", |a, b| a << b.min(64)),
        ("shr", |a, b| a >> b.min(64)),
        ("and", |a, b| a & b),
        ("or", |a, b| a | b),
        ("xor", |a, b| a ^ b),
        ("andn", |a, b| a & !b),
    ];
    for (mnemonic, definition) in table {
        check(&operation(mnemonic), |a, b| definition(a.into(), b.into()) as u32);
    }
    check("not r2, r0", |a, _| u32::MAX - a);
    check("clz r2, r0", |a, _| (0..32).filter(|bit| u64::from(a) < 1 << bit).count() as u32);
    check("mad r2, r0, 3, r1", |a, b| (3 * u64::from(a) + u64::from(b)) as u32);
    check("lt p0, r0, r1\nsel r2, p0, r1, 5", |a, b| if (a as i32) < b as i32 { b } else { 5 });
}

#[test]
fn carries_chain_into_64_bits() {
    // The high words of (a, a) + (b, b) and (a, a) - (b, b).
    let twice = |word: u32| u64::from(word) << 32 | u64::from(word);
    check("addco r2, p0, r0, r1\naddci r2, r0, r1, p0", |a, b| {
        (twice(a).wrapping_add(twice(b)) >> 32) as u32
    });
    check("subbo r2, p0, r0, r1\nsubbi r2, r0, r1, p0", |a, b| {
        (twice(a).wrapping_sub(twice(b)) >> 32) as u32
    });
    check("addco r2, p0, r0, r1", u32::wrapping_add);
    check("subbo r2, p0, r0, r1", u32::wrapping_sub);
}

#[test]
fn comparisons() {
    use std::cmp::Ordering::{self, Equal, Greater, Less};
    let table: [(&str, &[Option<Ordering>]); 6] = [
        ("eq", &[Some(Equal)]),
        ("ne", &[Some(Less), Some(Greater), None]),
        ("lt", &[Some(Less)]),
        ("le", &[Some(Less), Some(Equal)]),
        ("gt", &[Some(Greater)]),
        ("ge", &[Some(Greater), Some(Equal)]),
    ];
    for (name, holds) in table {
        let test = |ordering| u32::from(holds.contains(&ordering));
        check(&operation(name), |a, b| test((a as i32).partial_cmp(&(b as i32))));
        check(&operation(&format!("f{name}")), |a, b| {
            test(f32::from_bits(a).partial_cmp(&f32::from_bits(b)))
        });
        if !matches!(name, "eq" | "ne") {
            check(&operation(&format!("{name}u")), |a, b| test(a.partial_cmp(&b)));
        }
    }
}

#[test]
fn float_operations() {
    // An f64 has enough digits that rounding its result again gives the correctly rounded f32.
    let table: [(&str, Binary<f64, f64>); 10] = [
        ("fadd r2, r0, r1", |a, b| a + b),
        ("fsub r2, r0, r1", |a, b| a - b),
        ("fmul r2, r0, r1", |a, b| a * b),
        ("fdiv r2, r0, r1", |a, b| a / b),
        ("fmin r2, r0, r1", |a, b| if b.is_nan() || a < b || a == b && a.is_sign_negative() { a } else { b }),
        ("fmax r2, r0, r1", |a, b| if b.is_nan() || a > b || a == b && a.is_sign_positive() { a } else { b }),
        ("fsqrt r2, r0", |a, _| a.sqrt()),
        ("ffloor r2, r0", |a, _| a.floor()),
        ("fceil r2, r0", |a, _| a.ceil()),
        ("fround r2, r0", |a, _| a.round_ties_even()),
    ];
    for (operation, definition) in table {
        check(operation, |a, b| match definition(f32::from_bits(a).into(), f32::from_bits(b).into()) {
            result if result.is_nan() => 0x7FC0_0000,
            result => (result as f32).to_bits(),
        });
    }
    check("fabs r2, r0", |a, _| f32::from_bits(a).abs().to_bits());
    check("fneg r2, r0", |a, _| (-f32::from_bits(a)).to_bits());
    check("itof r2, r0", |a, _| (f64::from(a as i32) as f32).to_bits());
    check("utof r2, r0", |a, _| (f64::from(a) as f32).to_bits());
    check("ftoi r2, r0", |a, _| f32::from_bits(a).round_ties_even() as i32 as u32);
    check("ftou r2, r0", |a, _| f32::from_bits(a).round_ties_even() as u32);
}

#[test]
fn logic_on_predicates() {
    let table = [
        ("and p2, p0, p1", [0, 0, 0, 1]),
        ("or p2, p0, p1", [0, 1, 1, 1]),
        ("xor p2, p0, p1", [0, 1, 1, 0]),
        ("andn p2, p0, p1", [0, 0, 1, 0]),
        ("orn p2, p0, p1", [1, 0, 1, 1]),
        ("not p2, p0", [1, 1, 0, 0]),
        ("mov p2, p1", [0, 1, 0, 1]),
        ("mov p2, 1", [1; 4]),
    ];
    for (operation, expected) in table {
        assert_eq!(
            r0(&format!("ge p0, col, 2\nand r0, col, 1\nne p1, r0, 0\n{operation}\nmov r0, p2")),
            expected
        );
    }
}

#[test]
fn a_broadcast_can_stand_in_any_position() {
    assert_eq!(r0("sub r0, 10, col"), [10, 9, 8, 7]);
    assert_eq!(r0("mov s1, 5\nmad r0, col, col, s1"), [5, 6, 9, 14]);
    assert_eq!(r0("mov s1, 2\nsel r0, s1, col, row"), [0, 1, 2, 3]);
    assert_eq!(r0("mov r0, -2.5e-1"), [0xBE80_0000; 4]);
    assert_eq!(s0("mov s1, 8\naddci s0, s1, 1, s1"), 10);
}
