//! Seeded random programs, rich in what the IR's passes rewrite, against the reference interpreter.

use mmap_ir::Passes;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{check_results, own_passes};

/// Set `MMAP_IR_PROGRAMS` for a longer run.
const PROGRAMS: u64 = 400;

const PROGRAM: &str = "input img: image<u8>; input wide: image<$T>; param p: $T = 3;
output a: image<$T>; output b: image<$T>; output c: image<$T>; output m: image<bool>; output g: image<f32>;
output pair: image<[$T; 2]>; output s: $T; output table: [$T; 20];
a = img; b = wide; c = Y; g = wide; m = wide > X;
$S
$S
$S
$S
";

/// The choices of the rule that `text` starts with.
fn choices(text: &str, is_deep: bool) -> Vec<&'static str> {
    let rule = include_str!("grammar.txt").split("\n\n").skip(1).find(|rule| rule[..1] == text[..1]).unwrap();
    let all = rule.split("  ").skip(1).map(str::trim_end);
    all.take_while(|&choice| !is_deep || choice != "...").filter(|&choice| choice != "...").collect()
}

fn expand(pattern: &str, depth: u32, random: &mut ChaCha8Rng) -> String {
    let mut pieces = pattern.split('$');
    let mut text = pieces.next().unwrap().to_string();
    for piece in pieces {
        let choices = choices(piece, depth == 0);
        text += &expand(choices[random.random_range(0..choices.len())], depth.saturating_sub(1), random);
        text += &piece[1..];
    }
    text
}

#[test]
fn random_programs_keep_their_results_and_their_ranges() {
    let count = std::env::var("MMAP_IR_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let source = expand(PROGRAM, random.random_range(3..7), &mut random);
        let some = own_passes().filter(|_| random.random_ratio(1, 4)).fold(Passes::all(), Passes::without);
        check_results(
            &source,
            &[[random.random_range(1..7), random.random_range(1..5)]],
            &[Passes::all(), some],
        );
    }
}
