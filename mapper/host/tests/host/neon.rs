//! What is particular to NEON. Any processor checks the listings, and the results on the paths that it has.

use machine::host::Isa;
use mmap_host::{Input, Output, available};

use crate::guarded::Edge;
use crate::{Case, compile, typed};

/// Checks the results, and that NEON's code has each of some words.
fn check(source: &str, words: &str) {
    let case = Case::new(source, [203, 6]);
    available().for_each(|isa| case.check(&case.compile(isa), Edge::End, &format!("{source} on {isa}")));
    if cfg!(feature = "jit") {
        let listing = case.compile(Isa::Neon).listing();
        for word in words.split_whitespace() {
            assert!(listing.contains(&format!(" {word} ")), "{source} has no {word}:\n{listing}");
        }
    }
}

#[test]
fn idioms_become_single_instructions() {
    let idioms = [
        ("u8", "a + b", "uqadd"),
        ("u8", "a - b", "uqsub"),
        ("i8", "s + t", "sqadd"),
        ("i8", "s - t", "sqsub"),
        ("u8", "abs(a - b)", "uabd"),
        ("u8", "abs(s - t)", "sabd"),
        ("u8", "(a + b) >> 1", "uhadd"),
        ("u8", "(a + b + 1) >> 1", "urhadd"),
        ("i8", "(s + t + 1) >> 1", "srhadd"),
        ("u8", "(a + 3 * b + a@(1, 0) + 4) >> 3", "umlal2 rshrn2"),
        ("u8", "(a * b + 128) >> 8", "umull2 rshrn2"),
        ("u8", "(a * b) >> 5", "uqshrn2"),
        ("u8", "(a - 5 * b + a@(1, 0)) >> 1", "umlsl2 sqshrun2"),
        ("i8", "(s * t) >> 3", "smull2 sqshrn2"),
        ("i32", "a * 1000 - b * 300", ""),
        ("i16", "a * -7 + s * 200 + t * -128", ""),
        ("u16", "((a * b) * (b * b) + 32768) >> 16", "rshrn2"),
        ("u16", "a * b + ((b * b) >> 9)", ""),
        ("u8", "select(a & b != 0, a, 9)", "cmtst"),
        ("u32", "(a * b * 65000) / (b & 15) + (a << (b & 7)) + ((a * 99) >> b)", "fdiv ushl"),
    ];
    for (storage, result, words) in idioms {
        let ports = format!("input a: image<u8>; input b: image<u8>; output out: image<{storage}>;");
        check(&format!("{ports} let s = i8(a - 128); let t = i8(b - 128); out = {result};"), words);
    }
}

#[test]
fn pixels_of_any_number_of_channels_are_split_and_joined() {
    for (channels, words) in [(2, "ld2 st2"), (3, "ld3 st3"), (4, "ld4 st4"), (5, "ld1 st1")] {
        for storage in ["u8", "i16", "f32"] {
            let ports =
                format!("input img: image<[u8; {channels}]>; output out: image<[{storage}; {channels}]>;");
            let mixed = format!("[img[c] - img[(c + 1) % {channels}] * c for c in 0..{channels}]");
            check(&format!("{ports} out = {mixed};"), words);
        }
    }
}

#[test]
fn tables_are_looked_up_whether_or_not_they_stay_in_registers() {
    let ports = "input img: image<u8>; input near: [u8; 256]; input far: [u8; 200]; output out: image<u8>;";
    check(&format!("{ports} out = far[near[img]] ^ near[img@(1, 0)];"), "tbl tbx");
}

#[test]
fn a_signalling_nan_loses_to_a_number() {
    let ports = "input a: image<f32>; input b: image<f32>; output low: image<f32>; output high: image<f32>;";
    let program = typed(&format!("{ports} low = min(a, b); high = max(-a, max(b, -9.0));"));
    let signalling = f32::from_bits(0x7F80_0001);
    let (a, b) = ([signalling, 2.0, 0.0, -0.0], [1.0, signalling, -0.0, 0.0]);
    for isa in available() {
        let (mut low, mut high) = ([7.0_f32; 4], [7.0_f32; 4]);
        let mut outputs = [Output::new(&mut low), Output::new(&mut high)];
        compile(&program, [4, 1], isa)
            .unwrap()
            .run(&[Input::new(&a), Input::new(&b)], &[], &mut outputs, None)
            .unwrap();
        assert_eq!(low.map(f32::to_bits), [1.0, 2.0, -0.0, -0.0].map(f32::to_bits), "{isa}");
        assert_eq!(high.map(f32::to_bits), [1.0, -2.0, -0.0, 0.0].map(f32::to_bits), "{isa}");
    }
}
