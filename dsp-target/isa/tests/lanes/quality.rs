//! The instructions that narrow filters get, against counts made by hand.

use ir::{Elem, Passes, Storage};

use crate::bench::{Bench, Known};

/// The vector operations other than loads and stores, sorted, without their suffixes.
fn instructions(build: impl Fn(&mut Bench, [Known; 3]) -> Known) -> String {
    let mut bench = Bench::new(64, Passes::all(), 0);
    let pixels = [(); 3].map(|()| bench.vector(Storage::U8));
    let result = build(&mut bench, pixels);
    bench.check(&result, "the result");
    let code = bench.run(&[]);
    let words = code.text.split_whitespace().filter(|word| word.starts_with('v'));
    let mut names: Vec<&str> = words.filter_map(|word| Some(word.split_once('.')?.0)).collect();
    names.retain(|name| !matches!(*name, "vld" | "vst"));
    names.sort_unstable();
    names.join(" ")
}

fn with(bench: &mut Bench, elem: Elem, value: &Known, constant: i64) -> Known {
    let constant = bench.int(constant);
    bench.elem(elem, &[value, &constant])
}

#[test]
fn a_weighted_sum_never_widens_on_its_own() {
    let found = instructions(|bench, [a, b, c]| {
        let doubled = with(bench, Elem::Mul, &b, 2);
        let partial = bench.elem(Elem::Add, &[&a, &doubled]);
        bench.elem(Elem::Add, &[&partial, &c])
    });
    assert_eq!(found, "vaddw vaddw vmadw vmadw");
}

#[test]
fn a_clamp_is_a_saturating_narrow() {
    let found = instructions(|bench, [a, b, _]| {
        let difference = bench.elem(Elem::Sub, &[&a, &b]);
        with(bench, Elem::Max, &difference, 0)
    });
    assert_eq!(found, "vnarrow vsubw vsubw");
}

#[test]
fn a_blend_takes_the_upper_bytes() {
    let found = instructions(|bench, [a, b, _]| {
        let product = bench.elem(Elem::Mul, &[&a, &b]);
        with(bench, Elem::Shr, &product, 8)
    });
    assert_eq!(found, "vmulw vmulw vodd");
}

#[test]
fn a_mean_divides_in_narrow_lanes() {
    let found = instructions(|bench, [a, b, c]| {
        let partial = bench.elem(Elem::Add, &[&a, &b]);
        let sum = bench.elem(Elem::Add, &[&partial, &c]);
        with(bench, Elem::Div, &sum, 3)
    });
    assert_eq!(found, "vaddw vaddw vaddx vaddx veven vmulh vmulh");
}

#[test]
fn a_distance_stays_in_bytes() {
    let found = instructions(|bench, [a, b, _]| {
        let difference = bench.elem(Elem::Sub, &[&a, &b]);
        bench.elem(Elem::Abs, &[&difference])
    });
    assert_eq!(found, "vmax vmin vsub");
}
