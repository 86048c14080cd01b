//! A short batch on the mesh, and checks that the tester itself can find faults.

use mmap_compiler::{Array, Program};

use super::{Case, Outcome, Variant};

#[test]
fn the_mesh_agrees_with_the_interpreter() {
    const SEEDS: u64 = 60;
    let mut agreed = 0;
    for seed in 0..SEEDS {
        let case = Case::new(seed);
        for variant in Variant::for_seed(seed) {
            let outcome = case.try_on_mesh(variant);
            if let Some(fault) = outcome.fault() {
                panic!(
                    "{fault}\n{}\n{}\nshrink it with `hunt --first {seed} --count 1`",
                    case.flags(variant),
                    case.source()
                );
            }
            agreed += u64::from(outcome == Outcome::Agrees);
        }
    }
    assert!(agreed * 10 >= SEEDS * 3 * 9, "only {agreed} trials fitted the machine");
}

#[test]
fn generated_programs_run_and_give_varied_outputs() {
    const SEEDS: u64 = 300;
    let varies = |array: &Array| {
        array.numbers().any(|number| array.numbers().take(1).any(|first| first.distance(number) > 0.0))
    };
    let mut varied = 0;
    for case in (0..SEEDS).map(Case::new) {
        let outputs = case.program().and_then(|program| case.interpret(&program));
        varied += u64::from(
            outputs.unwrap_or_else(|error| panic!("{error}\n{}", case.source())).iter().any(varies),
        );
    }
    assert!(varied * 10 >= SEEDS * 8, "only {varied} programs have an output that varies");
}

#[test]
fn generated_programs_cover_the_language() {
    let text: String = (0..300).map(|seed| Case::new(seed).source()).collect();
    let features = "correlate( erode( dilate( median( @( at( mirror reflect wrap nearest prefix_sum( prefix_min( \
        prefix_max( east west south north minimum( maximum( any( all( histogram( grow( label( dot( matmul( select( \
        clamp( sqrt( exp( pow( .yx param where while for break else kernel fn frontier i64 u32 f32";
    for feature in features.split_whitespace() {
        assert!(text.contains(feature), "no program has `{feature}`");
    }
}

#[test]
fn consecutive_seeds_try_every_variant() {
    let tried: Vec<Variant> = (0..60).flat_map(Variant::for_seed).collect();
    assert!(Variant::all().iter().all(|variant| tried.contains(variant)));
}

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    for (right, wrong) in [("mirror", "reflect"), ("west", "east"), (" >> ", " / ")] {
        let trial = |case: &Case| {
            case.compare(|_| {
                case.interpret(&Program::parse("wrong.m", &case.source().replace(right, wrong))?)
            })
        };
        let is_long_failure =
            |case: &Case| case.source().lines().count() > 12 && matches!(trial(case), Outcome::Differs(_));
        let (shrunk, outcome) =
            (0..200).map(Case::new).find(is_long_failure).expect("the fault shows").shrunk(trial);
        let source = shrunk.source();
        assert!(matches!(outcome, Outcome::Differs(_)) && source.contains(right), "{source}");
        assert!(source.lines().count() <= 8, "{source}");
    }
}
