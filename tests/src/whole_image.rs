//! The mesh's routines choose their methods by the shape of the array and of a block. Random programs seldom meet
//! the large arrays, or fill a counter to its limit, so these cases do, against the interpreter.

use rayon::prelude::*;

use crate::random::Case;

/// `flat` is 255 everywhere, which the compiler cannot know.
const IMAGES: &str = "input img: image<u8>; param full: u8 = 255; output flat: image<u8>; flat = img | full;";

fn assert_agrees(program: &str, setups: &[&str]) {
    setups.par_iter().for_each(|flags| {
        let case = Case::parse(&format!("// seed 1: {flags}\n{IMAGES}\n{program}")).unwrap();
        if let Some(fault) = case.try_on_target().fault() {
            panic!("{fault}\n{case}");
        }
    });
}

#[test]
fn counts_never_overflow_their_fields() {
    assert_agrees(
        "output spread: [i64; 256]; output piled: [i64; 256]; output few: [i64; 7]; output signed: [i64; 9];
         spread = histogram(img, 256);
         piled = histogram(flat, 256);
         few = histogram(flat - 250 - (X & 1) * 6, 7, flat);
         signed = histogram(img / 16, 9, (img - 100) * 10000000000);",
        &[
            "--target mesh64x8 --size 64x8",
            "--target mesh66x3 --size 65x3",
            "--target mesh64x4 --size 512x32",
            "--target mesh16x4 --size 240x68",
            "--target mesh257x4 --size 771x340",
            "--target mesh4x4 --size 64x64",
            "--target mesh7x5 --size 30x22 --set registers=12",
            "--target mesh8x4 --size 32x32 -O0",
        ],
    );
}

#[test]
fn bytes_summed_in_words_do_not_overflow() {
    assert_agrees(
        "output totals: [i64; 2]; totals = [sum(img), sum(flat)];",
        &[
            "--target mesh2x2 --size 8x6",
            "--target mesh2x2 --size 32x32",
            "--target mesh2x2 --size 130x96",
            "--target mesh64x2 --size 512x16",
        ],
    );
}

#[test]
fn scans_carry_every_line_across_the_array() {
    assert_agrees(
        "output table: image<i64>; output wide: image<i64>; output least: image<f32>;
         table = prefix_sum(prefix_sum(img - 7, north), east);
         wide = prefix_sum(prefix_sum(prefix_sum(flat * 1000000007, west), south), east);
         least = prefix_min(prefix_min(img * 0.5, south), west);",
        &[
            "--target mesh20x9 --size 20x9",
            "--target mesh20x9 --size 157x60",
            "--target mesh9x20 --size 9x58",
            "--target mesh5x6 --size 185x170",
            "--target mesh20x9 --size 60x45 --set registers=12",
        ],
    );
}

#[test]
fn gathers_find_their_pixels_in_any_batch() {
    assert_agrees(
        "output anywhere: image<u8>; output in_column: image<i64>;
         anywhere = at(img, img * 3 - Y, X + img);
         in_column = at(img * 10000000000, X, HEIGHT - 1 - Y + img % 7);",
        &[
            "--target mesh9x8 --size 9x8",
            "--target mesh9x8 --size 43x23",
            "--target mesh9x8 --size 72x64 --set memory=2048",
        ],
    );
}
