//! Innermost loops on the DSP, and how often their iterations start.

use crate::generated::on_dsp;

/// The loops of a listing that hold no other.
fn innermost(listing: &str) -> usize {
    let operations = listing.lines().flat_map(|line| line.split(';').next().unwrap().split('|'));
    let names = operations.filter_map(|operation| operation.split_whitespace().next());
    let marks: Vec<&str> = names.filter(|name| ["loop", "endloop"].contains(name)).collect();
    marks.windows(2).filter(|pair| pair == &["loop", "endloop"]).count()
}

#[test]
fn a_loop_is_reported_once_those_inside_it_are_written_out() {
    let program = "output out: image<i32>; out = img * img + X * Y;";
    for size in [[64, 2], [128, 8], [192, 40], [1024, 16]] {
        let code = on_dsp(program, size, "");
        assert_eq!(code.loops.len(), innermost(&code.listing), "{}", code.listing);
    }
}

#[test]
fn filters_run_at_their_least_intervals() {
    for filter in [
        "median(img, box(3, 3))",
        "correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]]) >> 4",
        "img * 200 / (img + 1)",
    ] {
        let code = on_dsp(&format!("output out: image<u8>; out = {filter};"), [256, 256], "");
        assert!(
            !code.loops.is_empty() && code.loops.iter().all(|[ii, least]| ii == least),
            "{filter}: {:?}",
            code.loops
        );
    }
}

#[test]
fn a_tight_recurrence_leaves_its_gaps_to_other_operations() {
    let code = on_dsp("output out: image<bool>; out = grow(img > 250, img > 100, 4);", [512, 64], "");
    assert!(code.loops.iter().any(|&[_, least]| least > 20), "{:?}", code.loops);
    assert!(code.loops.iter().all(|[ii, least]| ii == least), "{:?}", code.loops);
}

#[test]
fn a_fractional_interval_is_met_by_unrolling() {
    // Slow transfers ask for large tiles, and so for long loops. Five slots do not divide the accesses of the body.
    let flags = "--set slots.vector_mem=5 --set slots.vector_alu=4 --set dma.latency=20000";
    let code = on_dsp("output out: image<u8>; out = img ^ 1;", [512, 256], flags);
    let (before, _) = code.listing.split_once("endloop").unwrap();
    let (_, body) = before.rsplit_once("loop ").unwrap();
    let words = body.lines().skip(1).filter(|line| !line.trim().is_empty() && !line.trim().starts_with(';'));
    let accesses =
        body.lines().skip(1).map(|word| word.matches("vld.").count() + word.matches("vst.").count());
    assert!(10 * accesses.sum::<usize>() >= 9 * 5 * words.count(), "{}", code.listing);
    assert!(code.loops.iter().all(|[ii, least]| ii == least), "{:?}", code.loops);
}
