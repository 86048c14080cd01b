//! The shapes that the passes on loop nests give. The counts are worked out by hand.

use crate::generated::{Mapped, without_and_with};

const BLUR: &str =
    "output out: image<u8>; out = (correlate(img, [[1, 2, 1], [2, 4, 2], [1, 2, 1]]) + 8) >> 4;";

fn arithmetic(code: &Mapped) -> usize {
    ["add", "addci", "sub", "mad", "mul", "shl", "shr", "and"].iter().map(|name| code.count(name)).sum()
}

#[test]
fn fused_operations_store_only_their_result() {
    let program = "output out: image<i32>;\nlet a = img * img + 3;\nlet b = a * a - img;\nout = b ^ a;";
    let [plain, fused] = without_and_with("fuse", program, 4, "");
    assert_eq!((fused.count("ld"), fused.count("st")), (16, 16));
    assert!(plain.count("st") >= 3 * 16);
}

#[test]
fn dead_images_give_their_memory_to_later_ones() {
    let step = "out = median(out, box(3, 1)) ^ 1;";
    let program = format!("output out: image<u8>; out = img; {}", step.repeat(8));
    let [plain, reusing] = without_and_with("reuse-memory", &program, 16, "");
    let image = 16 * 16;
    assert!(plain.memory() >= 10 * image && reusing.memory() < 4 * image, "{}", reusing.memory());
}

#[test]
fn a_small_block_is_written_out_and_a_large_one_loops() {
    let [plain, unrolled] = without_and_with("unroll", BLUR, 8, "");
    assert!(plain.count("loop") > 0 && unrolled.count("loop") == 0);
    assert!(without_and_with("unroll", BLUR, 16, "")[1].count("loop") > 0);
}

#[test]
fn neighbouring_minima_share_their_pairs() {
    let program = "output out: image<u8>; out = erode(img, box(3, 3));";
    let [plain, planned] = without_and_with("plan-templates", program, 4, "--disable balance-slots");
    assert_eq!(planned.count("min"), 3 * 16);
    assert!(plain.count("min") > planned.count("min"));
}

#[test]
fn two_gradients_become_diagonal_ones_where_that_is_cheaper() {
    let magnitude = |smooth: &str| {
        let gradient = format!("const G = [[-1, 0, 1], [-{smooth}, 0, {smooth}], [-1, 0, 1]];");
        let program =
            "output out: image<i32>; out = abs(correlate(img, G)) + abs(correlate(img, transpose(G)));";
        let [_, planned] = without_and_with("plan-templates", &format!("{gradient} {program}"), 8, "");
        planned.count("max")
    };
    // Only Sobel's diagonals have a common factor.
    assert_eq!([magnitude("2"), magnitude("5")], [64, 0]);
}

#[test]
fn narrow_sums_take_half_the_operations_in_lanes() {
    let [plain, paired] = without_and_with("pack-lanes", BLUR, 8, "");
    assert!(arithmetic(&plain) >= 5 * 64 && arithmetic(&paired) <= 3 * 64, "{}", paired.listing);
}

#[test]
fn lanes_follow_every_border_rule_in_blocks_of_any_width() {
    for border in ["nearest", "mirror", "reflect", "wrap", "200"] {
        for side in [6, 8, 12] {
            let program = format!(
                "output out: image<u16>; out = correlate(img, [[1, 3, 1], [2, 6, 2], [1, 3, 1]], {border});"
            );
            let [plain, paired] = without_and_with("pack-lanes", &program, side, "");
            assert!(paired.cycles <= plain.cycles, "{border} in blocks of {side}");
        }
    }
}

#[test]
fn sums_that_could_overflow_a_lane_stay_apart() {
    let program = "output out: image<i32>; out = correlate(img, [[100, 57, 101]]);";
    let [plain, packed] = without_and_with("pack-lanes", program, 8, "");
    assert_eq!(plain.listing, packed.listing);
}

#[test]
fn one_subtraction_compares_four_bytes() {
    for comparison in ["img > 127", "img > 128", "img >= 2", "img < 255", "img <= 0", "130 > img"] {
        for (pixel, value) in
            [("bool", comparison.to_string()), ("u8", format!("select({comparison}, 3, 200)"))]
        {
            let program = format!("output out: image<{pixel}>; out = {value};");
            let [plain, packed] = without_and_with("pack-lanes", &program, 8, "");
            assert!(packed.cycles < plain.cycles, "{program}\n{}", packed.listing);
        }
    }
    for level in [0, 1, 126, 127, 254, 255] {
        let program = format!("param level: u8 = {level}; output out: image<bool>; out = img > level;");
        // A version for odd levels, and one for even ones.
        assert_eq!(without_and_with("pack-lanes", &program, 8, "")[1].count("subbo"), 2 * 16);
    }
}

#[test]
fn repeated_morphology_on_bools_works_on_whole_words() {
    let program = "param steps: u8 = 9; output out: image<bool>; out = img > 40;
        for step in 0..steps { out = dilate(erode(out, box(3, 3)), box(3, 1)); }";
    let [plain, packed] = without_and_with("bit-planes", program, 8, "");
    assert!(3 * packed.cycles < plain.cycles, "{} against {}", packed.cycles, plain.cycles);
}
