//! Seeded filter sets through planning and allocation, each proved by the check.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::check::Listing;
use crate::filters::Weights;
use crate::offset::Offset;
use crate::polynomial::{Polynomial, Term};
use crate::{Budget, Chip, Error, listing, planner};

/// A square filter, in reading order.
fn filter(weights: &[i32]) -> Polynomial {
    let side = weights.len().isqrt() as i16;
    let term = |(&weight, index)| Term {
        at: Offset { x: index % side - side / 2, y: index / side - side / 2 },
        weight,
    };
    weights.iter().zip(0_i16..).map(term).collect()
}

fn proved(weights: &Weights, registers: usize, effort: f64) -> Result<String, Error> {
    proved_on(weights, Chip { registers, saturates: true }, effort)
}

fn proved_on(weights: &Weights, chip: Chip, effort: f64) -> Result<String, Error> {
    let (macros, _) = planner::shortest(weights, chip, Budget::new(effort, &mut |_| ()))?;
    let text = listing::body(&macros);
    let proof = Listing::parse(&text, chip.registers)
        .and_then(|listing| listing.prove(&weights.real(), chip.saturates));
    assert!(proof.is_ok(), "{proof:?} for {weights:?} on {chip:?}:\n{text}");
    Ok(text)
}

fn length(filters: &[&[i32]], halvings: u32, effort: f64) -> usize {
    length_if(true, filters, halvings, effort)
}

fn length_if(saturates: bool, filters: &[&[i32]], halvings: u32, effort: f64) -> usize {
    let weights = Weights { outputs: filters.iter().map(|weights| filter(weights)).collect(), halvings };
    proved_on(&weights, Chip { registers: 6, saturates }, effort).unwrap().lines().count() - 2
}

/// Sparse and dense filters of either sign, among them zeros, copies of the input and repeats.
fn random_set(random: &mut ChaCha8Rng, count: usize) -> Weights {
    let (halvings, mut outputs) = (random.random_range(0..5), Vec::<Polynomial>::new());
    for _ in 0..count {
        let (area, density) = ([1, 4, 9, 9, 25][random.random_range(0..5)], random.random_range(0.1..1.0));
        let mut weight = |_| i32::from(random.random_bool(density)) * random.random_range(-6..=9);
        let fresh = filter(&(0..area).map(&mut weight).collect::<Vec<_>>());
        outputs.push(match (random.random_range(0..10), outputs.last()) {
            (0, _) => Polynomial::pixel(1 << halvings),
            (1, Some(last)) => last.clone(),
            (2, Some(last)) => last.clone().times(-2).moved(Offset { x: 3, y: -1 }),
            _ => fresh,
        });
    }
    Weights { outputs, halvings }
}

#[test]
fn every_set_that_leaves_a_register_gets_a_listing_and_search_never_lengthens_it() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..200 {
        let registers = [3, 4, 5, 6, 6, 6, 9][random.random_range(0..7)];
        let count = random.random_range(1..registers.min(6));
        let weights = random_set(&mut random, count);
        let chip = Chip { registers, saturates: random.random_bool(0.7) };
        let [direct, searched] =
            [0.0, 0.0005].map(|effort| proved_on(&weights, chip, effort).unwrap().lines().count());
        assert!(searched <= direct, "{weights:?}");
    }
}

#[test]
fn outputs_may_fill_the_registers_only_if_they_need_no_others() {
    let taps: Vec<_> = (0..7).map(|x| Polynomial::pixel(1).moved(Offset { x, y: 0 })).collect();
    let set =
        |outputs: &[Polynomial], halvings| proved(&Weights { outputs: outputs.into(), halvings }, 6, 0.002);
    assert_eq!(set(&taps[..6], 0).unwrap().lines().count() - 2, 5);
    assert!(set(&taps, 0).unwrap_err().to_string().contains("7 outputs but the machine has 6 registers"));
    let unrelated: Vec<_> = (11..17).map(|base: i32| Polynomial::pixel(base.pow(7))).collect();
    assert!(set(&unrelated, 0).unwrap_err().to_string().contains("`--set registers=8`"));
}

#[test]
fn the_simplest_filters_take_the_fewest_macros_possible() {
    assert_eq!(length(&[&[1]], 0, 0.001), 0);
    assert_eq!(length(&[&[0]], 0, 0.001), 1);
    assert_eq!(length(&[&[1]], 3, 0.001), 3);
    assert_eq!(length(&[&[1], &[-1]], 0, 0.001), 1);
    // Neither a negation nor a subtraction can overwrite what it subtracts.
    assert_eq!(length(&[&[-1]], 0, 0.001), 2);
    assert_eq!(length(&[&[0, 0, 0, 1, 0, -1, 0, 0, 0]], 0, 0.001), 2);
}

/// The bounds are Cain's lengths, and Cain ignores the range.
#[test]
fn a_little_search_matches_the_published_lengths() {
    let length = |filters: &[&[i32]], halvings, effort| length_if(false, filters, halvings, effort);
    let gauss5 = [0, 1, 2, 1, 0, 1, 4, 6, 4, 1, 2, 6, 10, 6, 2, 1, 4, 6, 4, 1, 0, 1, 2, 1, 0];
    assert!(length(&[&[1, 2, 1, 2, 4, 2, 1, 2, 1]], 4, 0.02) <= 10);
    assert!(length(&[&gauss5], 6, 0.05) <= 19);
    assert!(length(&[&gauss5, &[4, 8, 4, 8, 16, 8, 4, 8, 4]], 6, 0.05) <= 26);
    assert!(length(&[&[1, 0, -1, 2, 0, -2, 1, 0, -1]], 0, 0.01) <= 5);
    assert!(length(&[&[1; 25]], 0, 0.01) <= 8);
}

#[test]
fn staying_in_range_costs_the_gaussian_nothing() {
    assert!(length(&[&[1, 2, 1, 2, 4, 2, 1, 2, 1]], 4, 0.02) <= 10);
}

/// Signed digits make 255 as 256 - 1, and 256 is in range only if that is the input.
#[test]
fn digits_overshoot_only_where_there_is_room() {
    assert!(length_if(false, &[&[255]], 0, 0.0) < length_if(true, &[&[255]], 0, 0.0));
    assert_eq!(length_if(false, &[&[255]], 8, 0.0), length_if(true, &[&[255]], 8, 0.0));
}

/// `proved` checks the range from the image to each register, across both passes.
#[test]
fn a_row_and_then_a_column_stay_in_range() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for _ in 0..60 {
        let least = [1, -7][random.random_range(0..2)];
        let [row, column] = [(); 2].map(|()| [(); 7].map(|()| random.random_range(least..8)));
        let weights: Vec<_> = column.iter().flat_map(|down| row.map(|across| down * across)).collect();
        length(&[&weights], random.random_range(0..12), [0.0, 0.001][random.random_range(0..2)]);
    }
}

#[test]
fn a_kernel_past_the_bus_limit_is_refused() {
    let mut random = ChaCha8Rng::seed_from_u64(4);
    let dense: Vec<_> = (0..25 * 25).map(|_| random.random_range(1..200)).collect();
    let refusal = proved(&Weights { outputs: vec![filter(&dense)], halvings: 0 }, 6, 0.001).unwrap_err();
    assert!(refusal.to_string().contains("more than 1024 bus steps"), "{refusal}");
}

/// Such sets tempt a beam into states that fill the registers and can never be finished.
#[test]
fn crowded_registers_do_not_lose_the_search() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for (sets, count, area, range, halvings) in
        [(4, 5, 9, 0..9, 3), (1, 2, 25, -4..5, 3), (1, 1, 9, 0..30_000, 16)]
    {
        let [mut direct, mut searched] = [0, 0];
        for _ in 0..sets {
            let mut weights = || (0..area).map(|_| random.random_range(range.clone())).collect::<Vec<_>>();
            let filters: Vec<_> = (0..count).map(|_| weights()).collect();
            let filters: Vec<_> = filters.iter().map(Vec::as_slice).collect();
            direct += length_if(false, &filters, halvings, 0.0);
            searched += length_if(false, &filters, halvings, 0.05);
        }
        assert!(
            4 * searched <= 3 * direct,
            "{searched} against {direct} for {count} filters of {area} weights"
        );
    }
}

#[test]
fn a_search_that_runs_out_of_work_keeps_its_gains() {
    let disc: Vec<_> =
        (0..21 * 21).map(|n| i32::from((n % 21 - 10_i32).pow(2) + (n / 21 - 10_i32).pow(2) <= 100)).collect();
    assert!(length(&[&disc], 0, 0.01) < length(&[&disc], 0, 0.0));
}

#[test]
fn a_large_separable_filter_costs_its_sides_and_not_its_area() {
    assert!(length(&[&[1; 32 * 32]], 0, 0.05) <= 2 * 32);
}

#[test]
fn the_widest_weights_are_exact() {
    length(&[&[1 << 30, -(1 << 30), 0x2AAA_AAAB, -1]], 30, 0.001);
    length(&[&[(1 << 22) - 1, 1 - (1 << 22), 0x2A_AAAB, -1]], 21, 0.002);
}

#[test]
fn the_listing_does_not_depend_on_the_threads() {
    let weights = Weights { outputs: vec![filter(&[5, 0, 3, -2, 7, 1, 4, 6, 1])], halvings: 3 };
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| proved(&weights, 6, 0.05))
    });
    assert_eq!(one, three);
}
