//! The check itself, on listings whose results are worked out by hand.

use std::collections::BTreeMap;

use ndarray::array;

use super::{Counts, Listing, Proof};

fn listing(macros: &str) -> Result<Listing, String> {
    Listing::parse(
        &format!("scamp5_kernel_begin();\n{}\nscamp5_kernel_end();", macros.replace("; ", ";\n")),
        6,
    )
}

fn prove(macros: &str, filters: &[&[([i32; 2], f64)]]) -> Result<Proof, String> {
    let filters: Vec<BTreeMap<_, _>> = filters.iter().map(|taps| taps.iter().copied().collect()).collect();
    listing(macros)?.prove(&filters, true)
}

const BLUR: &str = "diva(A, B, C); div(B, C, D, A); movx(C, B, east); movx(B, B, west); add(A, A, B, C);";
const BLUR_WEIGHTS: &[([i32; 2], f64)] = &[([-1, 0], 0.25), ([0, 0], 0.5), ([1, 0], 0.25)];

#[test]
fn a_right_listing_is_proved_and_counted() {
    assert_eq!(prove(BLUR, &[BLUR_WEIGHTS]), Ok(Proof { margin: 1, gain: 1.0, scratch: vec![1, 2, 3] }));
    assert_eq!(listing(BLUR).unwrap().counts(), Counts { instructions: 5, bus_steps: 16, registers: 4 });
}

#[test]
fn a_sum_is_shifted_whole_and_a_difference_in_part() {
    let macros = "neg(C, A); sub2x(B, A, north, east, C); addx(A, A, B, south); res(C);";
    let proof = prove(macros, &[&[([0, 1], 2.0), ([1, 0], 1.0)], &[([0, 0], 1.0), ([1, -1], 1.0)], &[]]);
    assert_eq!(proof.unwrap().gain, 3.0);
}

#[test]
fn a_register_may_not_pass_the_range_of_the_input_and_the_outputs() {
    let mean = [BTreeMap::from([([0, 0], 0.5), ([1, 0], 0.5)])];
    let halves_last = listing("movx(B, A, east); add(A, A, B); diva(A, B, C);").unwrap();
    assert_eq!(halves_last.prove(&mean, true), Err("a register saturates".into()));
    assert_eq!(halves_last.prove(&mean, false).unwrap().gain, 2.0);
    let halves_first = listing("diva(A, B, C); movx(B, A, east); add(A, A, B);").unwrap();
    assert_eq!(halves_first.prove(&mean, true).unwrap().gain, 1.0);
    // A difference of two pixels is never larger than the brighter one.
    let difference = prove("mov(B, A); subx(A, A, east, B);", &[&[([0, 0], -1.0), ([1, 0], 1.0)]]);
    assert_eq!(difference.unwrap().gain, 1.0);
}

#[test]
fn a_kernel_may_fill_the_bus_program_but_not_pass_it() {
    let moves = |count| prove(vec!["mov(A, A);"; count].join(" ").as_str(), &[&[([0, 0], 1.0)]]);
    assert!(moves(512).is_ok());
    assert_eq!(moves(513), Err("it takes more than 1024 bus steps".into()));
}

#[test]
fn data_that_leaves_and_returns_spoils_the_edge() {
    let proof = prove("mov2x(A, A, east, east); mov2x(A, A, west, west);", &[&[([0, 0], 1.0)]]);
    assert_eq!(proof.unwrap().margin, 2);
}

#[test]
fn corrupted_listings_are_refused() {
    for (right, wrong, cause) in [
        ("east", "south", "another filter"),
        ("diva(A, B, C); ", "", "another filter"),
        ("add(A, A, B, C)", "add(B, A, B, C)", "another filter"),
        ("add(A, A, B, C)", "add(A, A, B, B)", "twice"),
        ("add(A, A, B, C)", "sub(A, B, A)", "twice"),
        ("add(A, A, B, C)", "neg(A, A)", "twice"),
        ("diva(A, B, C)", "diva(A, B, B)", "twice"),
        ("div(B, C, D, A)", "div(B, C, D, B)", "twice"),
        ("div(B, C, D, A)", "div(B, C, A)", "holds nothing"),
        ("movx(C, B, east)", "movx(C, D, east)", "holds nothing"),
        ("add(A, A, B, C)", "diva(B, A, C)", "never set"),
        ("movx(C, B, east)", "movx(G, B, east)", "no such register"),
        ("movx(C, B, east)", "movx(C, B, up)", "no such direction"),
        ("movx(C, B, east)", "movx(C, B, east, east)", "no such macro"),
    ] {
        let refusal = prove(&BLUR.replace(right, wrong), &[BLUR_WEIGHTS]).unwrap_err();
        assert!(refusal.contains(cause), "{wrong}: {refusal}");
    }
}

#[test]
fn an_image_is_read_with_zeros_beyond_its_edge() {
    let listing = listing(&format!("{BLUR} movx(B, A, north);")).unwrap();
    let outputs = listing.run(array![[4.0, 8.0, 16.0], [0.0, 4.0, 0.0]].view(), 2, None).unwrap();
    assert_eq!(
        outputs,
        [array![[4.0, 9.0, 10.0], [1.0, 2.0, 1.0]], array![[0.0, 0.0, 0.0], [4.0, 9.0, 10.0]]]
    );
}
