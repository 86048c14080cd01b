//! Shuffles, loads and stores, and the exchange between the units.

use crate::harness::{lanes, lanes_after, memory_after, ramp, scalar_after};

#[test]
fn shuffles_pick_from_two_registers() {
    for width in [1, 2, 4] {
        let (n, bits, all) = (64 / width, 8 * width, lanes(&ramp(), width));
        let check = |name: &str, sources: &str, source: &dyn Fn(usize) -> usize| {
            let body = format!("vindex.{bits} v3 / vmul.{bits} v3, v3, -3 / {name}.{bits} v0, {sources}");
            let expected: Vec<_> = (0..n).map(|lane| all[source(lane)]).collect();
            assert_eq!(lanes_after(&body, &ramp(), width), expected, "{body}");
        };
        check("vshuffle", "v1, v2, v3", &|i| (6 * n - 3 * i) % (2 * n));
        check("vslide", "v1, v2, 5", &|i| i + 5);
        check("vslide", &format!("v1, v2, {n}"), &|i| i + n);
        check("vdup", "v2, 7", &|_| n + 7);
        check("veven", "v1, v2", &|i| 2 * i);
        check("vodd", "v1, v2", &|i| 2 * i + 1);
        check("vzip.lo", "v1, v2", &|i| [i / 2, n + i / 2][i % 2]);
        check("vzip.hi", "v1, v2", &|i| [n / 2 + i / 2, n + n / 2 + i / 2][i % 2]);
    }
}

#[test]
fn compress_and_expand_follow_a_mask() {
    let packed = lanes_after("mmov m0, 0b101100 / vcompress.8 v0, m0, v2", &ramp(), 1);
    assert_eq!(packed[..8], [66, 67, 69, 98, 99, 101, 0, 0]);
    let spread = lanes_after("mmov m0, 0b101100 / vexpand.8 v0, m0, v2", &ramp(), 1);
    assert_eq!((&spread[..7], spread[34]), (&[0, 0, 64, 65, 0, 66, 0][..], 67));
    let wide = lanes_after("mmov m0, 0x18000 / vcompress.32 v0, m0, v1", &ramp(), 4);
    assert_eq!(wide[..2], [0x3F3E_3D3C, 0]);
}

#[test]
fn loads_are_unaligned_or_modulo() {
    assert_eq!(lanes_after("vld.32 v0, [s60 + 3]", &ramp(), 4)[..2], [0x0605_0403, 0x0A09_0807]);
    assert!(lanes_after("vld.mod3.8 v0, [2]", &ramp(), 1).into_iter().eq((2..192).step_by(3)));
    assert_eq!(lanes_after("vld.mod2.16 v0, [2]", &ramp(), 2)[30..], [0x7B7A, 0x7F7E]);
    assert_eq!(lanes_after("vld.mod4.32 v0, [0]", &ramp(), 4)[15], 0xF3F2_F1F0);
}

#[test]
fn a_store_writes_exactly_its_lanes() {
    for (store, written) in [
        ("vst.8 [3], v0", (3..67).collect::<Vec<_>>()),
        ("vst.half.16 [3], v0", (3..35).collect()),
        ("vst.mod3.8 [1], v0", (1..192).step_by(3).collect()),
        ("vst.mod4.quarter.16 [2], v0", (2..64).step_by(8).flat_map(|at| [at, at + 1]).collect()),
        ("mmov m0, 0b101 / (m0) vst.32 [8], v0", vec![8, 9, 10, 11, 16, 17, 18, 19]),
        ("mfirst m0, 14 / (!m0) vst.quarter.8 [0], v0", vec![14, 15]),
    ] {
        let expected: Vec<_> =
            ramp().into_iter().map(|at| if written.contains(&at) { 255 } else { at }).collect();
        assert_eq!(memory_after(&format!("vmov.8 v0, 255 / {store}"), &ramp()), expected, "{store}");
    }
}

#[test]
fn a_word_reads_before_it_writes() {
    let memory = memory_after("vst.8 [0], v2 | vld.8 v2, [0] / vst.8 [64], v2", &ramp());
    assert_eq!((memory[0], memory[64]), (64, 0));
    let swapped = "vmov.8 v1, v2 | vmov.8 v2, v1 / vsub.8 v0, v1, v2";
    assert_eq!(lanes_after(swapped, &ramp(), 1), [64; 64]);
}

#[test]
fn indexed_accesses_extend_and_the_highest_lane_wins() {
    let offsets = "vindex.32 v5 / vmul.32 v5, v5, -2";
    let gathered =
        |ty: &str| lanes_after(&format!("{offsets} / vgather.{ty} v0, [128], v5"), &ramp(), 4)[..2].to_vec();
    assert_eq!(gathered("u8"), [128, 126]);
    assert_eq!(gathered("i8"), [0xFFFF_FF80, 126]);
    assert_eq!(gathered("u16"), [0x8180, 0x7F7E]);
    assert_eq!(gathered("i16"), [0xFFFF_8180, 0x7F7E]);
    let memory = memory_after("vindex.32 v5 / vand.32 v6, v5, 2 / vscatter.16 [2], v6, v5", &ramp());
    assert_eq!(memory[..8], [0, 1, 13, 0, 15, 0, 6, 7]);
}

#[test]
fn the_scalar_unit_reaches_the_lanes_of_x0() {
    assert_eq!(scalar_after("vmov.8 x0, v3 / xread.i8 s0, 1"), -127_i32 as u32);
    assert_eq!(scalar_after("mov s1, 33 / vextract.u16 s0, v3, s1"), 0x8382);
    assert_eq!(scalar_after("vextract.u8 s1, v2, 0 / xwrite.8 5, s1 / xread.32 s0, 1"), 0x4746_4044);
    assert_eq!(lanes_after("mov s1, 0x12345678 / vsplat.16 v0, s1", &ramp(), 2), [0x5678; 32]);
}
