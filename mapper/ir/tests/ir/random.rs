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

/// The same for images of several sizes. A map is `[scale, offset, divisor]`.
const WITH_SIZES: &str = "input img: image<u8>; input wide: image<$T>; param p: $T = 3;
output a: image<i64>; output b: image<i64>; output g: image<f32>; output table: [[i64; 2]; 9]; output real: [f32; 3];
fn place(p, map) { return (map[0] * p + map[1]) / map[2]; }
fn read(v, w, h, x, y, e) { let p = grid(w, h); return at(v, place(p.x, x), place(p.y, y), e); }
fn turn(v, w, h, x, y, e) { let p = grid(w, h); return at(v, place(p.y, x), place(p.x, y), e); }
fn ring(v, w, h, x, y) { let p = grid(w, h); return at(v, place(p.x, x) % width(v), min(place(p.y, y), height(v) - 1)); }
fn look(v, u, e) { return at(v, u % 7 - 1, u / 3 % 5 - 1, e); }
fn send(v, w, h, x, y, c) { let p = grid(v); return scatter(v, place(p.x, x), place(p.y, y), w, h, c); }
fn swap(v, w, h, x, y, c) { let p = grid(v); return scatter(v, place(p.y, x), place(p.x, y), w, h, c); }
fn sort(v, w, h, c) { let p = grid(v); return scatter(v, (p.x * p.y + i64(v)) % 5 - 1, p.y % 3, w, h, c); }
fn mixed(v) { let p = grid(v); return v $o v@($d, $d$e) $o p.x + p.y; }
fn twice(v) { return read(v, 2, 3, $x, $x, nearest) - read(v, 2, 3, $x, $x, 9); }
fn step(before, here, k) { return $r; }
fn both(before, here) { return [before.y + here.x, max(before.x, here.y)]; }
fn scans(v, k) { return scan(v, $D, step, k) + scan([v, v + 1], $D, both).x; }
fn ease(before, here) { return before * 0.75 + here; }
a = $R; b = $R; g = $G;
table = histogram(img % 11 - 1, 9, [wide, img - 9], $C);
real = histogram(img % 4, 3, wide * 0.37 / (img % 5), $C);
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
    check_programs(PROGRAM, [7, 5]);
}

#[test]
fn so_do_those_with_several_sizes() {
    check_programs(WITH_SIZES, [14, 12]);
}

fn check_programs(pattern: &str, [too_wide, too_high]: [u32; 2]) {
    let count = std::env::var("MMAP_IR_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    for seed in 0..count {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let source = expand(pattern, random.random_range(3..7), &mut random);
        let some = own_passes().filter(|_| random.random_ratio(1, 4)).fold(Passes::all(), Passes::without);
        check_results(
            &source,
            &[[random.random_range(1..too_wide), random.random_range(1..too_high)]],
            &[Passes::all(), some],
        );
    }
}
