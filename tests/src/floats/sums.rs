//! `sum` and `prefix_sum` are exact, and are rounded once.

use super::assert_gives;
use crate::random::Dice;

const INFINITY: f32 = f32::INFINITY;
const MAX: f32 = f32::MAX;
const NAN: f32 = f32::NAN;

fn power_of_two(exponent: i32) -> f32 {
    2_f64.powi(exponent) as f32
}

#[test]
fn hard_lines_give_the_sums_worked_out_for_them() {
    let (big, least, half_of_last) = (power_of_two(24), power_of_two(-149), power_of_two(103));
    let lines = [
        ([1.0, 2.0, 1e12, -1e12], [1.0, 3.0, 1e12, 3.0]),
        ([1.0, 2.0, NAN, 4.0], [1.0, 3.0, NAN, NAN]),
        ([1.0, INFINITY, 2.0, -INFINITY], [1.0, INFINITY, INFINITY, NAN]),
        ([least, -INFINITY, MAX, MAX], [least, -INFINITY, -INFINITY, -INFINITY]),
        ([MAX, MAX, -MAX, -MAX], [MAX, INFINITY, MAX, 0.0]),
        ([MAX, least, -MAX, least], [MAX, MAX, least, 2.0 * least]),
        ([-0.0, -0.0, 0.0, 0.0], [0.0; 4]),
        // A tie goes to the even neighbour, and the least term on either side breaks it.
        ([big, 1.0, least, -2.0 * least], [big, big, big + 2.0, big]),
        ([-big, -3.0, least, -least], [-big, -big - 4.0, -big - 2.0, -big - 4.0]),
        ([MAX, half_of_last, -least, least], [MAX, INFINITY, MAX, INFINITY]),
    ];
    let source = "output line: image<f32>; output table: [f32; 4]; output totals: [f32; 2];
        let terms = [at(a, i, 0) for i in 0..4];
        line = prefix_sum(a, east); table = prefix_sum(terms); totals = [sum(a), sum(terms)];";
    assert_gives(
        source,
        4,
        lines.map(|(terms, sums)| {
            (terms.into(), [sums, sums].concat().into_iter().chain([sums[3]; 2]).collect())
        }),
    );
}

/// The results of `SUMS` for terms that are multiples of 2^`grain`, by way of 128-bit integers.
fn exact_sums(terms: &[f32], width: usize, grain: i32) -> Vec<f32> {
    let unit = 2_f64.powi(grain);
    let sum = |terms: &mut dyn Iterator<Item = &f32>| {
        let total: i128 = terms.map(|&term| (f64::from(term) / unit) as i128).sum();
        (f64::from(total as f32) * unit) as f32
    };
    let east = (0..terms.len()).map(|at| sum(&mut terms[at - at % width..=at].iter()));
    let north = (0..terms.len()).map(|at| sum(&mut terms[at..].iter().step_by(width)));
    east.chain(north).chain([sum(&mut terms.iter())]).collect()
}

const SUMS: &str = "output rows: image<f32>; output columns: image<f32>; output total: f32;
    rows = prefix_sum(terms, east); columns = prefix_sum(terms, north); total = sum(terms);";

#[test]
fn terms_of_every_spread_of_sizes_add_up_exactly() {
    let (width, height) = (16, 8);
    let case = |spread: i64| {
        let mut dice = Dice::new(spread as u64, "terms");
        let grain = if spread % 5 == 0 { -149 } else { dice.between(-149..=104 - spread) as i32 };
        // Terms of one sign and the greatest size fill the words in which they are added.
        let is_full = spread % 2 == 0;
        let term = |pixel| {
            let any = (dice.between(-0xFF_FFFF..=0xFF_FFFF), dice.between(0..=spread));
            let (significand, place) =
                if is_full { (0xFF_FFFF, if pixel == 0 { 0 } else { spread }) } else { any };
            significand as f32 * power_of_two(grain + place as i32)
        };
        let terms: Vec<f32> = (0..width * height).map(term).collect();
        let sums = exact_sums(&terms, width, grain);
        (terms, sums)
    };
    assert_gives(&format!("let terms = a; {SUMS}"), width, (0..95).map(case));
}

#[test]
fn terms_whose_bits_are_known_when_compiling_add_up_exactly() {
    let pixels: Vec<f32> = (0..260).map(|pixel| (pixel * 77 % 256) as f32).collect();
    let check = |source: &str, term: fn(f32) -> f32| {
        let terms: Vec<f32> = pixels.iter().copied().map(term).collect();
        let source = format!("let b = u8(a); let terms = {source}; {SUMS}");
        assert_gives(&source, 20, [(pixels.clone(), exact_sums(&terms, 20, -60))]);
    };
    check("b * 0.5", |b| b * 0.5);
    check("b / 255.0 - 0.25", |b| b / 255.0 - 0.25);
    check("select(b > 250, -1e9, b * 1e-7)", |b| if b > 250.0 { -1e9 } else { b * 1e-7 });
}
