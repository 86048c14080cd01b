//! Classes of values, and samples of them that favour the corners.

use ir::{Kind, Literal, Range};
use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

pub type Random = ChaCha8Rng;

/// A kind and a range.
pub type Class = (Kind, Range);

const WORD: i64 = 1 << 32;

const RANGES: [Range; 17] = [
    Range::BOOL,
    Range::new(0, 32),
    Range::new(0, 255),
    Range::new(1, 1000),
    Range::new(-70, 70),
    Range::new(-40_000, -1),
    Range::new(0, WORD / 2 - 1),
    Range::new(-WORD / 2, WORD / 2 - 1),
    Range::new(-WORD / 2, 0),
    Range::new(0, WORD - 1),
    Range::new(-WORD + 1, WORD - 1),
    Range::new(WORD, 2 * WORD - 1),
    Range::new(0, (1 << 48) - 1),
    Range::new(-(1 << 47), (1 << 47) - 1),
    Range::NATURAL,
    Range::new(i64::MIN, -1),
    Range::FULL,
];

pub fn classes(kind: Kind) -> Vec<Class> {
    match kind {
        Kind::Int => RANGES.map(|range| (kind, range)).to_vec(),
        _ => vec![(kind, Range::of_kind(kind))],
    }
}

pub fn sample(random: &mut Random, (kind, range): Class) -> Literal {
    match kind {
        Kind::Float => Literal::float(float(random)),
        _ => Literal::of_kind(kind, integer(random, range)),
    }
}

fn integer(random: &mut Random, range: Range) -> i64 {
    let power = |random: &mut Random| 1_i64 << random.random_range(0..64);
    let centre = match random.random_range(0..10) {
        0 => range.min,
        1 => range.max,
        2 => *[0, WORD / 2, WORD].choose(random).unwrap(),
        3 => power(random),
        // Two or three set bits make the ties of rounding and the worst guesses of long division.
        4 => power(random) | power(random) | power(random),
        5 => power(random).wrapping_sub(power(random)),
        6 | 7 => random.random::<i64>() >> random.random_range(0..64),
        _ => random.random_range(range.min..=range.max),
    };
    let near = centre.wrapping_add(*[-1, 0, 0, 1].choose(random).unwrap());
    let candidates = if random.random_ratio(1, 4) { [near.wrapping_neg(), near] } else { [near, centre] };
    let inside = candidates.into_iter().find(|&value| range.contains(Range::exactly(value)));
    inside.unwrap_or_else(|| random.random_range(range.min..=range.max))
}

fn float(random: &mut Random) -> f32 {
    let special =
        [0.0, 0.5, 1.5, 255.5, f32::INFINITY, f32::NAN, f32::MAX, 1e-42, WORD as f32, i64::MAX as f32];
    let size = match random.random_range(0..5) {
        0 => *special.choose(random).unwrap(),
        1 => Some(f32::from_bits(random.random())).filter(|value| !value.is_nan()).unwrap_or(1.0),
        2 => random.random_range(0..2000) as f32 / 4.0,
        _ => integer(random, Range::FULL) as f32,
    };
    if random.random() && !size.is_nan() { -size } else { size }
}
