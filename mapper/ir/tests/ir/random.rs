//! Seeded random programs, rich in what the IR's passes rewrite, against the reference interpreter.

use mmap_ir::Passes;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{check_results, own_passes};

/// Set `MMAP_IR_PROGRAMS` for a longer run.
const PROGRAMS: u64 = 400;

/// A grammar. `$` and a letter stand for a rule. Deep in a program only the choices before an empty one are taken.
const RULES: &[(char, &[&str])] = &[
    (
        'k',
        &[
            "0",
            "1",
            "2",
            "3",
            "4",
            "7",
            "8",
            "16",
            "100",
            "128",
            "255",
            "256",
            "(-1)",
            "(-2)",
            "(-128)",
            "65535",
            "0x80000000",
            "0x7FFFFFFFFFFFFFFF",
            "(~0x7FFFFFFFFFFFFFFF)",
        ],
    ),
    ('d', &["-2", "-1", "-1", "0", "0", "1", "1", "2"]),
    ('w', &["1", "1", "2", "-1", "3"]),
    ('e', &["", "", ", nearest", ", mirror", ", reflect", ", wrap", ", 0", ", 9"]),
    (
        't',
        &[
            "[1, 2, 1]",
            "[$w, $d, $d]",
            "[[$w], [$d], [$w]]",
            "box(3, 3)",
            "box(2, 1)",
            "[[0, $w, 0], [$d, 1, $d]]",
        ],
    ),
    ('o', &["+", "+", "-", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"]),
    ('c', &["<", "<=", ">", ">=", "==", "!="]),
    ('v', &["a", "b", "c"]),
    ('T', &["u8", "i8", "u16", "i16", "i32", "i64", "i64"]),
    ('F', &["correlate", "correlate", "correlate", "erode", "dilate", "median"]),
    // A scalar integer.
    (
        'n',
        &[
            "$k",
            "$k",
            "p",
            "s",
            "",
            "($n $o $n)",
            "min($n, $n)",
            "sum($I)",
            "maximum($I)",
            "sum($b)",
            "table[$n]",
        ],
    ),
    // An integer image, and an integer that may be one.
    (
        'I',
        &[
            "img",
            "img",
            "$v",
            "$v",
            "$v",
            "X",
            "",
            "($I $o $i)",
            "($i $o $I)",
            "($I $o $k)",
            "($I $o $k $o $k)",
            "($v $o $v)",
            "(-$I)",
            "(~$I)",
            "abs($I)",
            "min($I, $i)",
            "max($i, $I)",
            "$T($I)",
            "$T($f)",
            "select($b, $i, $i)",
            "select($b, $k, $k)",
            "select($v $c $v, $v, $v)",
            "($b * $i)",
            "$I@($d, $d$e)",
            "$F($I, $t$e)",
            "$L",
            "$L",
            "table[$I]",
            "pair.x",
            "pair[$n]",
            "prefix_sum($I, west)",
            "at($I, X + $d, Y)",
        ],
    ),
    ('i', &["$I", "$I", "$k", "$n"]),
    // Filters that could be joined.
    (
        'L',
        &[
            "(a@($d, $d$e) * $w + a@($d, $d$e) - (a << $d) + $i)",
            "min(b@($d, $d$e), $i, b, b@($d, $d$e))",
            "$F($F($v, $t, mirror), $t, mirror)",
            "$F($F($v, $t), $t)",
            "$F($F($v, $t, 9), $t, 9)",
            "$F($v@($d, $d, reflect), $t, reflect)@($d, $d, reflect)",
            "$F($v@($d, $d, 0), $t, 0)@($d, $d, 0)",
            "($F(c, $t) + $w * $F(c, $t) + c@($d, $d))",
            "max($F(c, $t), c, $F(c, $t))",
        ],
    ),
    (
        'f',
        &[
            "g",
            "(img * 0.37)",
            "",
            "f32($I)",
            "($f + $f)",
            "($f - $f)",
            "($f * $f)",
            "($f / $i)",
            "(-$f)",
            "round($f)",
            "min($f, $f)",
            "select($b, $f, $f)",
            "(g@($d, $d$e) * 0.3 - g@($d, $d) + $f)",
            "correlate($f, $t$e)",
        ],
    ),
    // A bool image.
    (
        'b',
        &[
            "m",
            "m",
            "(img > 99)",
            "(img <= 99)",
            "($v $c $k)",
            "($v $c $v)",
            "",
            "($I $c $i)",
            "($I $c $k)",
            "($k $c $I)",
            "($f $c $f)",
            "(!$b)",
            "($b && $b)",
            "($b || $b)",
            "($b != $b)",
            "($b && $q)",
            "select($b, $b, $b)",
            "(m@($d, $d) || m || $b)",
            "erode($b, $t)",
        ],
    ),
    // A scalar bool.
    ('q', &["(p > 2)", "(s $c $k)", "", "any($b)", "all($b)", "($n $c $n)"]),
    // A statement that may stand under a mask, and any statement.
    (
        'M',
        &[
            "$v = $i;",
            "$v = $v;",
            "$v += $i;",
            "$v -= $k;",
            "m = $b;",
            "g = $f;",
            "pair.y = $i;",
            "pair = pair.yx + $i;",
            "",
            "$M $M",
            "where $b { $M $M }",
            "where $b { $M } else { $M $M }",
            "if $q { $M } else { $M }",
            "for i in $d..p { $M $v += i; }",
            "for i in 0..3 { $M }",
            "if true { var left = $I & 7; while left > 0 && $b { $M left -= 1; $M } }",
        ],
    ),
    (
        'S',
        &[
            "$M",
            "$M",
            "$M",
            "s = $n;",
            "s += $k;",
            "table[$n] = $n;",
            "",
            "$S $S",
            "if $q { $S } else { $S }",
            "for i in 0..p { $S if $q { break; } $S }",
            "if true { var turns = 0; while turns < 3 && $q { turns += 1; $S } }",
            "if true { var on = true; while on { let next = min(a & 15, $v@($d, $d) & 31); on = any(next != a); a = next; } }",
        ],
    ),
];

const PROGRAM: &str = "input img: image<u8>; input wide: image<$T>; param p: $T = 3;
output a: image<$T>; output b: image<$T>; output c: image<$T>; output m: image<bool>; output g: image<f32>;
output pair: image<[$T; 2]>; output s: $T; output table: [$T; 20];
a = img; b = wide; c = Y; g = wide; m = wide > X;
$S
$S
$S
$S
";

fn expand(pattern: &str, depth: u32, random: &mut ChaCha8Rng) -> String {
    let mut pieces = pattern.split('$');
    let mut text = pieces.next().unwrap().to_string();
    for piece in pieces {
        let &(name, choices) = RULES.iter().find(|rule| piece.starts_with(rule.0)).unwrap();
        let choices: Vec<_> =
            match choices.iter().position(|choice| choice.is_empty()).filter(|_| name != 'e') {
                Some(leaves) if depth == 0 => choices[..leaves].iter().collect(),
                Some(_) => choices.iter().filter(|choice| !choice.is_empty()).collect(),
                None => choices.iter().collect(),
            };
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
