//! The order in which `correlate` adds f32 products, against sums that are written out here.

use mmap_compiler::Target;

use super::{assert_gives, run};
use crate::random::Dice;

const WIDTH: i32 = 13;
const HEIGHT: i32 = 9;
const OUTSIDE: f32 = 0.3;

type Pixel<'a> = &'a dyn Fn(i32, i32) -> f32;

/// `sum` gets the pixels by their offsets from the centre.
fn assert_adds(template: &str, borders: &[&str], sum: impl Fn(Pixel) -> f32) {
    let mut dice = Dice::new(0, template);
    let plain: Vec<f32> = (0..WIDTH * HEIGHT).map(|_| dice.between(-99_999..=99_999) as f32 / 7.0).collect();
    let mut spoilt = plain.clone();
    (spoilt[0], spoilt[70]) = (f32::NAN, 1e30);
    for &border in borders {
        let place = |at: i32, length: i32| match border {
            "nearest" => Some(at.clamp(0, length - 1)),
            "wrap" => Some(at.rem_euclid(length)),
            _ => (0..length).contains(&at).then_some(at),
        };
        let case = |image: &Vec<f32>| {
            let pixel = |x, y| Some(image[(place(y, HEIGHT)? * WIDTH + place(x, WIDTH)?) as usize]);
            let result = |at| sum(&|dx, dy| pixel(at % WIDTH + dx, at / WIDTH + dy).unwrap_or(OUTSIDE));
            (image.clone(), (0..WIDTH * HEIGHT).map(result).collect())
        };
        let source = format!("output out: image<f32>; out = correlate(a, {template}, {border});");
        assert_gives(&source, WIDTH as usize, [&plain, &spoilt].map(case));
    }
}

fn in_turn(terms: impl Iterator<Item = f32>) -> f32 {
    terms.reduce(|sum, term| sum + term).unwrap()
}

fn in_pairs(terms: impl Iterator<Item = f32>) -> f32 {
    let mut terms: Vec<f32> = terms.collect();
    while terms.len() > 1 {
        terms = terms.chunks(2).map(|pair| in_turn(pair.iter().copied())).collect();
    }
    terms[0]
}

#[test]
fn a_template_of_5_by_5_adds_in_reading_order() {
    assert_adds("box(5, 5) * 0.1", &["nearest"], |a| in_turn((0..25).map(|i| a(i % 5 - 2, i / 5 - 2) * 0.1)));
}

#[test]
fn only_long_unbroken_runs_add_in_pairs() {
    assert_adds("[3, 3, 3, 3, 3, 0, 3, 7, 7, 7, 7, 7, 7, 7, 1]", &["nearest"], |a| {
        let p = |i: i32| a(i - 7, 0) * 7.0;
        let run = ((p(7) + p(8)) + (p(9) + p(10))) + ((p(11) + p(12)) + p(13));
        in_turn([-7, -6, -5, -4, -3, -1].into_iter().map(|dx| a(dx, 0) * 3.0)) + run + a(7, 0)
    });
}

#[test]
fn a_box_adds_its_rows_in_pairs() {
    assert_adds("box(23, 19) * 0.1", &["nearest", "wrap", "0.3"], |a| {
        in_pairs((-9..=9).map(|dy| in_pairs((-11..=11).map(|dx| a(dx, dy) * 0.1))))
    });
}

#[test]
fn a_disk_adds_row_by_row() {
    assert_adds("disk(4)", &["nearest"], |a| {
        let row = |(dy, reach): (i32, i32)| {
            let pixels = (-reach..=reach).map(|dx| a(dx, dy));
            if reach > 2 { in_pairs(pixels) } else { in_turn(pixels) }
        };
        in_turn((-4..=4).zip([0, 2, 3, 3, 4, 3, 3, 2, 0]).map(row))
    });
}

#[test]
fn a_wide_disk_adds_its_runs_of_rows_in_pairs() {
    let reach = |dy: i32| (30 * 30 - dy * dy).isqrt();
    assert_adds("disk(30)", &["0.3"], |a| {
        let row = |dy: i32| in_pairs((-reach(dy)..=reach(dy)).map(|dx| a(dx, dy)));
        // Only the rows of reach 29 make runs.
        let (above, below) = (in_pairs((-7..=-1).map(row)), in_pairs((1..=7).map(row)));
        in_turn((-30..-7).map(row).chain([above, row(0), below]).chain((8..=30).map(row)))
    });
}

#[test]
fn a_template_too_large_for_straight_code_keeps_the_order() {
    let template = "[[max(x, 6) + 30 * min(y, 19) for x in 0..21] for y in 0..25]";
    assert_adds(template, &["0.3"], |a| {
        let product = |x: i32, y: i32| a(x - 10, y - 12) * (x.max(6) + 30 * y.min(19)) as f32;
        let row = |y| (7..21).fold(in_pairs((0..7).map(|x| product(x, y))), |sum, x| sum + product(x, y));
        in_turn((0..19).map(row)) + in_pairs((19..25).map(row))
    });
}

#[test]
fn a_sum_of_shifts_keeps_its_own_order() {
    let terms: Vec<f32> = (0..40).map(|pixel| 1.0 / (pixel + 1) as f32).collect();
    let sums = (0..40).map(|x| in_turn((0..8).map(|dx| terms[(x + dx) % 40]))).collect();
    let shifts: Vec<String> = (0..8).map(|dx| format!("a@({dx}, 0, wrap)")).collect();
    assert_gives(&format!("output out: image<f32>; out = {};", shifts.join(" + ")), 40, [(terms, sums)]);
}

#[test]
fn templates_whose_rows_cannot_all_be_buffered_still_fit() {
    let mut small_mesh = Target::named("mesh2x2").unwrap();
    small_mesh.set("memory=32768").unwrap();
    let dsp = Target::named("ddmp").unwrap();
    for (template, target, [width, height]) in
        [("disk(24)", &small_mesh, [100, 8]), ("disk(24)", &dsp, [512, 8]), ("box(9, 90)", &dsp, [512, 20])]
    {
        let source = format!("output out: image<f32>; out = correlate(a, {template}, mirror);");
        let images = [(0..width * height).map(|pixel| 1.0 / (pixel % 37 + 1) as f32).collect()];
        let [found, expected] =
            [target, &Target::reference()].map(|target| run(&source, target, width, &images));
        assert!(found == expected, "{template} on {target:?}");
    }
}
