//! Loads, stores, undefined values, and where images and parameters lie.

use std::collections::HashSet;

use crate::harness::{r0, r0_on, run_listing, s0};

#[test]
fn widths_mix_in_little_endian_order() {
    let stores =
        "mov r1, 0x80C1E2F3\nst.32 [8], r1\nmov r1, 0x1234\nst.8 [9], r1\nst.32 [4], r1\nst.16 [6], r1\n";
    let loads = [
        ("ld.32 r0, [8]", 0x80C1_34F3),
        ("ld.32 r0, [4]", 0x1234_1234),
        ("ld.u8 r0, [11]", 0x80),
        ("ld.i8 r0, [11]", 0xFFFF_FF80),
        ("ld.i8 r0, [9]", 0x34),
        ("ld.u16 r0, [10]", 0x80C1),
        ("ld.i16 r0, [10]", 0xFFFF_80C1),
        ("ld.i16 r0, [8]", 0x34F3),
    ];
    for (load, expected) in loads {
        let body = format!("{stores}{load}");
        assert_eq!(r0(&body), [expected; 4], "{load}");
        assert_eq!(r0(&format!("mov s5, 20\n{}", body.replace('[', "[s5 - 20 + "))), [expected; 4], "{load}");
        assert_eq!(r0(&format!("mov r5, -4\n{}", body.replace('[', "[r5 + 4 + "))), [expected; 4], "{load}");
        assert_eq!(s0(&body.replace('r', "s")), expected, "{load}");
    }
}

#[test]
fn each_pe_can_use_an_address_of_its_own() {
    let body = "mov r0, 0\nst.32 [4], r0 | mov r1, col\nmov r2, 0xAB\nst.8 [r1 + 4], r2\nld.32 r0, [4]";
    assert_eq!(r0(body), [0xAB, 0xAB00, 0xAB_0000, 0xAB00_0000]);
    assert_eq!(r0("mov r1, 0x04030201\nst.32 [4], r1 | sub r0, 7, col\nld.u8 r0, [r0]"), [4, 3, 2, 1]);
}

#[test]
fn disabled_pes_neither_access_nor_fault() {
    let setup = "mov r0, 1\nst.32 [4], r0 | mov r1, 2\neq p0, col, 0\nmul r2, col, 1000\n";
    for (access, expected) in [
        ("(p0) st.8 [5], r1\nld.32 r0, [4]", [0x201, 1, 1, 1]),
        ("(!p0) st.32 [4], r1\nld.32 r0, [4]", [1, 2, 2, 2]),
        ("(p0) st.8 [r2 + 4], r1\nld.32 r0, [4]", [2, 1, 1, 1]),
        ("mov r0, 9\n(!p0) ld.32 r0, [4]", [9, 1, 1, 1]),
        ("mov r0, 9\n(p0) ld.u8 r0, [r2 + 4]", [1, 9, 9, 9]),
        ("mov p0, 0 | mov s1, 0\n(p0) ld.32 r0, [999] | (s1) ld.32 s2, [999]", [1; 4]),
    ] {
        assert_eq!(r0(&format!("{setup}{access}")), expected, "{access}");
    }
}

#[test]
fn undefined_values_differ_between_pes() {
    let distinct = |body| r0_on((64, 16), "", body).into_iter().collect::<HashSet<_>>().len();
    assert_eq!([distinct(""), distinct("ld.32 r0, [8]"), distinct("mov r0, p0")], [1024, 1024, 2]);
    assert!(s0("") != 0 && s0("ld.32 s0, [4]") != 0);
}

/// Reads each byte of each PE's block back through a second image of one byte a pixel.
#[test]
fn images_lie_in_dense_blocks() {
    let cases =
        [(3, 2, 7, 5), (3, 2, 1, 1), (4, 4, 16, 8), (32, 17, 70, 40), (100, 7, 250, 9), (2, 2, 21, 3)];
    for (columns, rows, width, height) in cases {
        for (ty, pixel_bytes, address) in [("u8", 1, 0), ("u8", 1, 3), ("[u8; 3]", 3, 1), ("i64", 8, 4)] {
            let pixels = usize::div_ceil(width, columns) * usize::div_ceil(height, rows);
            let end = address + pixels * pixel_bytes;
            let listing = format!(
                ".format 1\n.machine mesh{columns}x{rows}\n.size {width}x{height}\n.memory {end} + 2 * {pixels}\n\
                 .input img: image<{ty}> at pe {address}\n.input other: image<u8> at pe {end}\n\
                 .output same: image<{ty}> at pe {address}\n.output last: image<u8> at pe {end} + {pixels}\n\
                 .repeat i in 0..{pixels}\nld.u8 r0, [&img + (i + 1) * {pixel_bytes} - 1]\nld.u8 r1, [&other + i]\n\
                 xor r0, r0, r1\nst.8 [&last + i], r0\n.end"
            );
            let image: Vec<u8> = (0..width * height * pixel_bytes).map(|index| (index % 251) as u8).collect();
            let other = vec![0xFF; width * height];
            let run = run_listing(&listing, &[("img", &image), ("other", &other)]).unwrap();
            let last: Vec<u8> = image.chunks(pixel_bytes).map(|pixel| !pixel[pixel_bytes - 1]).collect();
            assert!(run.outputs == [image, last], "{listing}");
        }
    }
}

#[test]
fn a_block_lies_row_by_row_in_the_pe_at_its_position() {
    let listing = ".format 1\n.machine mesh2\n.size 3x3\n.memory 4\n.output out: image<u8> at pe 0\n\
                   mul r0, row, 100\nmad r0, col, 10, r0\n.repeat i in 0..4\nst.8 [i], r0 | add r0, r0, 1\n.end";
    assert_eq!(run_listing(listing, &[]).unwrap().outputs[0], [0, 1, 10, 2, 3, 12, 100, 101, 110]);
}
