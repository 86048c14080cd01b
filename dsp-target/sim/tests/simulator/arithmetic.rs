//! Each lane against arithmetic on unbounded integers, and the scalar unit against values worked out by hand.

use crate::harness::{lanes, lanes_after, mask_after, ramp, scalar_after};

const TYPES: [(&str, usize); 6] = [("u8", 1), ("i8", 1), ("u16", 2), ("i16", 2), ("u32", 4), ("i32", 4)];

/// Four vectors of lanes of `width` bytes, rich in extremes and in small numbers.
fn operands(width: usize, seed: u32) -> Vec<u8> {
    let top = 1u32 << (8 * width - 1);
    let lane = |index: u32| {
        let noise = (index + 999 * seed).wrapping_mul(0x9E37_79B9).rotate_left(11).wrapping_mul(0x85EB_CA6B);
        [0, u32::MAX, top, top - 1, noise % 35, noise % 9, noise, !noise >> 3][(noise >> 29) as usize]
    };
    (0..256 / width as u32).flat_map(|index| lane(index).to_le_bytes()[..width].to_vec()).collect()
}

/// The values of the lanes of v1, v2 and v3.
fn values(data: &[u8], ty: &str, width: usize) -> [Vec<i128>; 3] {
    let modulus = 1i128 << (8 * width);
    let value = |bits: u32| match i128::from(bits) {
        bits if ty.starts_with('i') && bits >= modulus / 2 => bits - modulus,
        bits => bits,
    };
    [0, 64, 128].map(|start| lanes(&data[start..][..64], width).into_iter().map(value).collect())
}

#[track_caller]
fn assert_lanes(operation: &str, data: &[u8], width: usize, expected: impl Fn(usize) -> i128) {
    let wrapped = (0..64 / width).map(|lane| expected(lane).rem_euclid(1 << (8 * width)) as u32);
    assert_eq!(lanes_after(operation, data, width), wrapped.collect::<Vec<_>>(), "{operation}");
}

fn each_case(types: &[(&str, usize)], test: impl Fn(&str, usize, &[u8], [Vec<i128>; 3])) {
    for &(ty, width) in types {
        for data in (0..4).map(|seed| operands(width, seed)) {
            test(ty, width, &data, values(&data, ty, width));
        }
    }
}

#[test]
fn integer_lanes_wrap() {
    type Binary = fn(i128, i128, u32) -> i128;
    fn count(b: i128, bits: u32) -> i128 {
        b.rem_euclid(1 << bits).min(64)
    }
    let binary: [(&str, Binary); 14] = [
        ("vadd", |a, b, _| a + b),
        ("vsub", |a, b, _| a - b),
        ("vmul", |a, b, _| a * b),
        ("vmulh", |a, b, bits| (a * b) >> bits),
        ("vdiv", |a, b, _| a.checked_div(b).unwrap_or(0)),
        ("vmin", |a, b, _| a.min(b)),
        ("vmax", |a, b, _| a.max(b)),
        ("vand", |a, b, _| a & b),
        ("vor", |a, b, _| a | b),
        ("vxor", |a, b, _| a ^ b),
        ("vandn", |a, b, _| a & !b),
        ("vorn", |a, b, _| a | !b),
        ("vshl", |a, b, bits| a << count(b, bits)),
        ("vshr", |a, b, bits| a >> count(b, bits)),
    ];
    each_case(&TYPES, |ty, width, data, [a, b, c]| {
        let bits = 8 * width as u32;
        for (name, rule) in binary {
            assert_lanes(&format!("{name}.{ty} v0, v1, v2"), data, width, |i| rule(a[i], b[i], bits));
            assert_lanes(&format!("{name}.{ty} v0, 100, v2"), data, width, |i| rule(100, b[i], bits));
        }
        assert_lanes(&format!("vmad.{ty} v0, v1, v2, v3"), data, width, |i| a[i] * b[i] + c[i]);
        assert_lanes(&format!("vnot.{ty} v0, v1"), data, width, |i| !a[i]);
        assert_lanes(&format!("vindex.{ty} v0"), data, width, |i| i as i128);
        if ty.starts_with('i') {
            assert_lanes(&format!("vabs.{bits} v0, v1"), data, width, |i| a[i].abs());
        }
    });
}

#[test]
fn compares_give_masks_that_select_and_guard() {
    type Compare = fn(&i128, &i128) -> bool;
    let compares: [(&str, Compare); 6] = [
        ("veq", i128::eq),
        ("vne", i128::ne),
        ("vlt", i128::lt),
        ("vle", i128::le),
        ("vgt", i128::gt),
        ("vge", i128::ge),
    ];
    each_case(&TYPES, |ty, width, data, [a, b, c]| {
        for (name, holds) in compares {
            let expected = (0..64 / width).map(|i| u64::from(holds(&a[i], &b[i])) << i).sum::<u64>();
            assert_eq!(mask_after(&format!("{name}.{ty} m0, v1, v2"), data), expected, "{name}.{ty}");
        }
        let less = format!("vlt.{ty} m0, v1, v2");
        assert_lanes(&format!("{less} / vsel.{ty} v0, m0, v1, v2"), data, width, |i| a[i].min(b[i]));
        let merged = |i: usize| if a[i] < b[i] { c[i] } else { a[i] + 1 };
        assert_lanes(&format!("{less} | vmov.8 v0, v3 / (!m0) vadd.{ty} v0, v1, 1"), data, width, merged);
        let both = (0..64 / width).map(|i| u64::from(a[i] < b[i] && b[i] < c[i]) << i).sum::<u64>();
        assert_eq!(mask_after(&format!("{less} / (m0) vlt.{ty} m0, v2, v3"), data), both);
    });
}

#[test]
fn widening_takes_half_of_the_lanes_in_order() {
    each_case(&TYPES[..4], |ty, width, data, [a, b, _]| {
        let [_, _, wide] = values(data, ty, 2 * width);
        for (half, first) in [("lo", 0), ("hi", 32 / width)] {
            let (a, b) = (&a[first..], &b[first..]);
            let check = |name: &str, sources: &str, expected: &dyn Fn(usize) -> i128| {
                assert_lanes(&format!("{name}.{half}.{ty} v0, {sources}"), data, 2 * width, expected);
            };
            check("vwiden", "v1", &|i| a[i]);
            check("vaddw", "v1, v2", &|i| a[i] + b[i]);
            check("vsubw", "v1, v2", &|i| a[i] - b[i]);
            check("vaddx", "v3, v2", &|i| wide[i] + b[i]);
            check("vsubx", "v3, v2", &|i| wide[i] - b[i]);
            check("vmulw", "v1, v2", &|i| a[i] * b[i]);
            check("vmulw", "v1, -300", &|i| a[i] * -300);
            check("vmadw", "v1, v2, v3", &|i| a[i] * b[i] + wide[i]);
        }
    });
}

#[test]
fn narrowing_saturates_in_order() {
    for (from, to, width, least, greatest) in [
        ("i16", "u8", 2, 0, 255),
        ("i16", "i8", 2, -128, 127),
        ("u16", "u8", 2, 0, 255),
        ("i32", "u16", 4, 0, 65535),
        ("i32", "i16", 4, -32768, 32767),
        ("u32", "u16", 4, 0, 65535),
    ] {
        each_case(&[(from, width)], |_, _, data, [a, b, _]| {
            let both = [a, b].concat();
            assert_lanes(&format!("vnarrow.{from}.{to} v0, v1, v2"), data, width / 2, |i| {
                both[i].clamp(least, greatest)
            });
        });
    }
}

#[test]
fn masks_shift_split_and_join() {
    // m1 is 0xFFFF_00F0_0000_00F0, and m2 is 0xFF.
    let setup = "mmov m1, 0xF0 / mfirst m2, 48 / morn m1, m1, m2 / mfirst m2, 8";
    for (operation, expected) in [
        ("mmov m0, m1", 0xFFFF_00F0_0000_00F0),
        ("mnot m0, m1", 0x0000_FF0F_FFFF_FF0F),
        ("mand m0, m1, m2", 0xF0),
        ("mor m0, m1, m2", 0xFFFF_00F0_0000_00FF),
        ("mxor m0, m1, m2", 0xFFFF_00F0_0000_000F),
        ("mandn m0, m2, m1", 0x0F),
        ("mfirst m0, 64", u64::MAX),
        ("mshl m0, m1, 20", 0x0F00_0000_0F00_0000),
        ("mshr m0, m1, 36", 0x0FFF_F00F),
        ("mshr m0, m1, 64", 0),
        ("mextract.16 m0, m1, 2", 0xF0),
        ("mextract.32 m0, m1, 1", 0xFFFF_00F0),
        ("mconcat.16 m0, m2, m1", 0x00F0_00FF),
        ("mconcat.32 m0, m1, m2", 0xFF_0000_00F0),
        ("mcount.32 m0, m1", 4),
        ("mcount.64 m0, m1", 24),
    ] {
        assert_eq!(mask_after(&format!("{setup} / {operation}"), &ramp()), expected, "{operation}");
    }
    assert_eq!(scalar_after(&format!("{setup} / mread.32 s0, m1, 1")), 0xFFFF_00F0);
    assert_eq!(scalar_after(&format!("{setup} / mread.16 s0, m1, 3")), 0xFFFF);
}

#[test]
fn both_units_follow_the_rules_of_f32() {
    let (nan, bits) = (0x7FC0_0000, f32::to_bits);
    for (scalar, vector, a, b, expected) in [
        ("fadd", "vadd.f32", "16777216.0", ", 1.0", bits(16_777_216.0)),
        ("fsub", "vsub.f32", "inf", ", inf", nan),
        ("fmul", "vmul.f32", "1.5", ", -3.0", bits(-4.5)),
        ("fdiv", "vdiv.f32", "1.0", ", -0.0", bits(f32::NEG_INFINITY)),
        ("fsqrt", "vsqrt.f32", "6.25", "", bits(2.5)),
        ("fsqrt", "vsqrt.f32", "-1.0", "", nan),
        ("fmin", "vmin.f32", "0.0", ", -0.0", bits(-0.0)),
        ("fmin", "vmin.f32", "0xFFC00001", ", 2.0", bits(2.0)),
        ("fmax", "vmax.f32", "-2.0", ", nan", bits(-2.0)),
        ("fmax", "vmax.f32", "-0.0", ", 0.0", 0),
        ("fabs", "vabs.f32", "-2.0", "", bits(2.0)),
        ("fneg", "vneg.f32", "0.0", "", bits(-0.0)),
        ("ffloor", "vfloor.f32", "-1.5", "", bits(-2.0)),
        ("fceil", "vceil.f32", "-0.5", "", bits(-0.0)),
        ("fround", "vround.f32", "2.5", "", bits(2.0)),
        ("itof", "vitof.32", "-16777219", "", bits(-16_777_220.0)),
        ("utof", "vutof.32", "-1", "", bits(4_294_967_296.0)),
        ("ftoi", "vftoi.32", "-3.5", "", -4_i32 as u32),
        ("ftoi", "vftoi.32", "3e9", "", 0x7FFF_FFFF),
        ("ftoi", "vftoi.32", "nan", "", 0),
        ("ftou", "vftou.32", "3e9", "", 3_000_000_000),
        ("ftou", "vftou.32", "-1.0", "", 0),
    ] {
        assert_eq!(scalar_after(&format!("mov s1, {a} / {scalar} s0, s1{b}")), expected, "{scalar} {a}{b}");
        let body = format!("vmov.f32 v1, {a} / {vector} v0, v1{b}");
        assert_eq!(lanes_after(&body, &ramp(), 4), [expected; 16], "{body}");
    }
    // Whether each compare holds of 1 and 2, of 1 and 1, and of 1 and NaN.
    for (name, truths) in [
        ("eq", [0, 1, 0]),
        ("ne", [1, 0, 1]),
        ("lt", [1, 0, 0]),
        ("le", [1, 1, 0]),
        ("gt", [0; 3]),
        ("ge", [0, 1, 0]),
    ] {
        for (b, truth) in ["2.0", "1.0", "nan"].into_iter().zip(truths) {
            assert_eq!(scalar_after(&format!("mov s1, 1.0 / f{name} s0, s1, {b}")), truth, "{name} {b}");
            let mask = mask_after(&format!("vmov.32 v1, 1.0 / v{name}.f32 m0, v1, {b}"), &ramp());
            assert_eq!(mask, 0xFFFF * u64::from(truth), "{name} {b}");
        }
    }
}

#[test]
fn the_scalar_unit_has_the_meshs_integer_operations() {
    for (operation, expected) in [
        ("add s0, s1, s2", -4),
        ("sub s0, 1, s1", 8),
        ("adds s0, s3, s1", i32::MIN),
        ("subs s0, s2, s3", i32::MAX),
        ("addus s0, s1, 9", -1),
        ("subus s0, s2, 4", 0),
        ("addco s9, s0, s1, 7", 1),
        ("addco s0, s9, s1, 9", 2),
        ("subbo s9, s0, s2, 4", 1),
        ("addci s0, s2, s2, s1", 7),
        ("subbi s0, s2, 1, s1", 1),
        ("abs s0, s1", 7),
        ("absdiff s0, s1, s2", 10),
        ("absdiffu s0, s1, s2", -10),
        ("min s0, s1, s2", -7),
        ("max s0, s1, s2", 3),
        ("minu s0, s1, s2", 3),
        ("maxu s0, s1, s2", -7),
        ("and s0, s1, s2", 1),
        ("or s0, s1, s2", -5),
        ("xor s0, s1, s2", -6),
        ("andn s0, s2, s1", 2),
        ("orn s0, s2, s1", 7),
        ("not s0, s1", 6),
        ("shl s0, s2, 32", 0),
        ("shr s0, s1, 28", 15),
        ("sar s0, s1, 99", -1),
        ("clz s0, s2", 30),
        ("sel s0, s1, s2, 5", 3),
        ("eq s0, s2, 3", 1),
        ("ne s0, s2, 3", 0),
        ("lt s0, s1, s2", 1),
        ("le s0, s2, s1", 0),
        ("gt s0, s2, s1", 1),
        ("ge s0, s1, s2", 0),
        ("ltu s0, s1, s2", 0),
        ("leu s0, s2, s1", 1),
        ("gtu s0, s2, s1", 0),
        ("geu s0, s1, s2", 1),
        ("mul s0, s1, s2", -21),
        ("mulh s0, s1, s2", -1),
        ("mulhu s0, s1, s2", 2),
        ("mad s0, s1, s2, 1", -20),
        ("div s0, s1, s2", -2),
        ("div s0, s3, -1", i32::MIN),
        ("div s0, s1, 0", 0),
        ("divu s0, s1, s3", 1),
        ("mov s1, s2 | mov s2, s1 / sub s0, s1, s2", 10),
        ("st.32 [4], s1 / ld.i8 s0, [4]", -7),
        ("st.32 [4], s1 / st.8 [7], s2 / ld.u16 s0, [s2 + 3]", 0x03FF),
    ] {
        let body = format!("mov s1, -7 | mov s2, 3 | mov s3, 1 << 31 / {operation}");
        assert_eq!(scalar_after(&body) as i32, expected, "{operation}");
    }
}
