//! `grow` and `label` agree with the interpreter on awkward masks, in every layout of a block's bits.

use crate::random::{Case, Outcome};

const DECLARATIONS: &str = "
    param corner: u8 = 0;
    output region: image<bool>;
    output labels: image<i32>;
    let noise = ((X * 7919 + Y * 104729 + 13) % 65521) * ((X * 31 + Y * 17) % 251 + 1) % 100;";

/// Noise near the density at which regions span the image, one winding path, a diagonal one, and a
/// background with open rows and columns round closed rooms.
const MASKS: [&str; 4] = [
    "noise < 62",
    "Y % 2 == 0 || X == (WIDTH - 1) * (Y % 4 == 1)",
    "(X + Y) % 6 == 0 || X == Y",
    "X % 8 < 2 || Y % 8 < 2 || X % 8 == 4 && Y % 8 == 4",
];

/// The comments give the words of a block's bit plane.
const SETUPS: [&str; 11] = [
    "--target mesh35x17 --size 33x17",                    // one pixel a PE
    "--target mesh6x5 --size 12x10",                      // one word
    "--target mesh6x5 --size 48x40",                      // 1 x 2, with a row in each byte
    "--target mesh6x5 --size 43x37 --set registers=12",   // the same, ragged
    "--target mesh6x5 --size 43x37 --disable bit-planes", // a word for each pixel
    "--target mesh6x5 --size 43x37 -O0",
    "--target mesh7x2 --size 42x14",  // 2 x 1, in rows that fill no words
    "--target mesh7x2 --size 56x32",  // 1 x 4
    "--target mesh2x7 --size 32x112", // 4 x 2
    "--target mesh8x1 --size 250x24", // in memory
    "--target mesh2x1 --size 74x5",   // long lines, and too few PEs for cores
];

fn case(setup: &str, statements: &str) -> Case {
    Case::parse(&format!("// seed 1: {setup}\n{DECLARATIONS} {statements}")).unwrap()
}

#[test]
fn regions_are_right_in_every_layout() {
    const SEEDS: [&str; 3] = ["X == 0 && Y == 0", "X == 6 && Y <= 0", "X < 1 && Y == 0"];
    // Mapping is the slow part, so the layouts take the masks and seeds in turn.
    for (index, setup) in SETUPS.into_iter().enumerate() {
        let (noise, mask, seed) = (MASKS[0], MASKS[3 - index % 3], SEEDS[index / 2 % 3]);
        let [one, other] = if index % 2 == 0 { [4, 8] } else { [8, 4] };
        for statements in [
            format!("labels = 0; region = grow({seed}, {mask}, {one});"),
            format!("labels = 0; region = grow(noise == 7, {noise}, {other});"),
            format!("labels = label({noise}, {one}); region = false;"),
        ] {
            assert_eq!(case(setup, &statements).try_on_target(), Outcome::Agrees, "{setup}: {statements}");
        }
    }
}

#[test]
fn a_wide_region_crosses_each_block_in_a_few_cycles() {
    let cycles = |setup: &str| {
        let case = case(setup, "labels = 0; region = grow(X == corner && Y == 0, X != 5 || Y != 5, 4);");
        assert_eq!(case.try_on_target(), Outcome::Agrees, "{setup}");
        let run = case.run(&case.program().unwrap(), &case.setup.options().unwrap()).unwrap();
        run.statistics.unwrap().cycles
    };
    let further = cycles("--target mesh48x48 --size 384x384") - cycles("--target mesh16x16 --size 128x128");
    // A round of fills takes about 80 cycles, and crosses one block.
    assert!(further <= 8 * 32, "32 more blocks each way take {further} cycles");
}
