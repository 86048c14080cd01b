//! A short batch on each machine, and checks that the tester itself can find faults.

use std::collections::HashSet;
use std::path::Path;

use mmap_compiler::{Array, Program, Size};

use super::mutants::mutant;
use super::{Case, Family, Outcome, Variant, for_each_seed};

fn optimised(seed: u64) -> Case {
    Case::new(seed, Family::Mesh, Variant::Optimised)
}

fn assert_agrees(case: &Case, advice: &str) {
    if let Some(fault) = case.try_on_target().fault() {
        panic!("{fault}\n{case}{advice}");
    }
}

fn hunt(family: Family, seeds: u64) {
    for_each_seed(0..seeds, rayon::current_num_threads(), |seed| {
        for variant in Variant::for_seed(seed) {
            let advice = format!("shrink it with `hunt --first {seed} --count 1`");
            assert_agrees(&Case::new(seed, family, variant), &advice);
        }
        true
    });
}

#[test]
fn the_mesh_agrees_with_the_interpreter() {
    hunt(Family::Mesh, 60);
}

#[test]
fn the_dsp_agrees_with_the_interpreter() {
    hunt(Family::Dsp, 36);
}

#[test]
fn the_gpu_agrees_with_the_interpreter() {
    hunt(Family::Gpu, 60);
}

#[test]
fn the_host_agrees_with_the_interpreter() {
    hunt(Family::Host, 60);
}

#[test]
#[cfg(unix)]
fn exported_c_agrees_with_the_interpreter() {
    hunt(Family::C, 3);
}

#[test]
fn faults_that_were_found_stay_mended() {
    let files: Vec<_> = Path::new(env!("CARGO_MANIFEST_DIR")).join("found").read_dir().unwrap().collect();
    assert!(!files.is_empty());
    for path in files.into_iter().map(|entry| entry.unwrap().path()) {
        let case = Case::parse(&std::fs::read_to_string(&path).unwrap());
        let name = path.display().to_string();
        assert_agrees(&case.unwrap_or_else(|| panic!("{name} does not start with a seed and flags")), &name);
    }
}

#[test]
fn a_saved_case_reads_back() {
    for (variant, family) in
        Variant::all().into_iter().zip([Family::Mesh, Family::Dsp, Family::Gpu].into_iter().cycle())
    {
        let case = Case::new(7, family, variant);
        let read = Case::parse(&case.to_string()).unwrap();
        assert_eq!((read.to_string(), read.setup), (case.to_string(), case.setup));
    }
}

#[test]
fn generated_programs_run_and_give_varied_outputs() {
    const SEEDS: u64 = 300;
    let varies = |array: &Array| {
        array.numbers().any(|number| array.numbers().take(1).any(|first| first.distance(number) > 0.0))
    };
    let mut varied = 0;
    for case in (0..SEEDS).map(optimised) {
        let outputs = case.program().and_then(|program| case.interpret(&program));
        varied += u64::from(outputs.unwrap_or_else(|error| panic!("{error}\n{case}")).iter().any(varies));
    }
    assert!(varied * 10 >= SEEDS * 7, "only {varied} programs have an output that varies");
}

#[test]
fn generated_programs_cover_the_language() {
    let text: String = (0..300).map(|seed| optimised(seed).to_string()).collect();
    let features = "correlate( erode( dilate( median( @( at( mirror reflect wrap nearest prefix_sum( prefix_min( \
        prefix_max( east west south north minimum( maximum( any( all( histogram( grow( label( dot( matmul( select( \
        clamp( sqrt( exp( pow( .yx param where while for break else kernel fn frontier i64 u32 f32 \
        grid( own scan( scatter( argmin( argmax( state resize gaussian( transpose(histogram( border";
    for feature in features.split_whitespace() {
        assert!(text.contains(feature), "no program has `{feature}`");
    }
}

#[test]
fn generated_programs_have_wide_windows_and_nested_look_ups() {
    let texts: Vec<String> = (0..400).map(|seed| optimised(seed).to_string()).collect();
    let reaches = |start: &str, least: u32| {
        let numbers = texts.iter().flat_map(|text| text.split(start).skip(1));
        numbers.filter_map(|rest| rest.split([',', ')']).next()?.parse::<u32>().ok()).any(|it| it >= least)
    };
    assert!(reaches("box(", 40) && reaches("disk(", 8));
    assert!(texts.iter().any(|text| text.contains("input t: [[") && text.contains("= t[")));
}

#[test]
fn blocks_are_sometimes_large_prime_or_one_row() {
    let blocks: Vec<_> = (0..60).filter_map(|seed| optimised(seed).setup.block()).collect();
    let is_large_prime = |side: usize| side >= 37 && (2..side).all(|factor| !side.is_multiple_of(factor));
    assert!(blocks.iter().any(|&[width, height]| is_large_prime(width) && height == 1), "{blocks:?}");
    assert!(blocks.iter().any(|&[width, height]| is_large_prime(width) && height > 1), "{blocks:?}");
    assert!(blocks.iter().any(|&[_, height]| height > 40), "{blocks:?}");
    assert!(blocks.iter().any(|&[width, height]| width * height >= 1000), "{blocks:?}");
}

#[test]
fn mutants_are_well_typed_and_differ() {
    let texts: HashSet<String> =
        (0..200).map(|seed| mutant(seed, Size::new(64, 48).unwrap()).to_string()).collect();
    assert!(texts.len() >= 190, "only {} mutants differ", texts.len());
    for text in &texts {
        Program::parse("mutant.m", text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    }
    assert!(texts.iter().any(|text| text.contains("for turn in")));
}

#[test]
fn consecutive_seeds_try_every_variant() {
    let tried: Vec<Variant> = (0..Variant::all().len() as u64).flat_map(Variant::for_seed).collect();
    assert!(Variant::all().iter().all(|variant| tried.contains(variant)));
}

#[test]
fn a_planted_fault_is_found_and_shrunk() {
    for (right, wrong) in [("mirror", "reflect"), ("west", "east"), (" >> ", " / ")] {
        let trial = |case: &Case| {
            case.compare(|_| {
                case.interpret(&Program::parse("wrong.m", &case.to_string().replace(right, wrong))?)
            })
        };
        let is_long_failure =
            |case: &Case| case.to_string().lines().count() > 20 && matches!(trial(case), Outcome::Differs(_));
        let (shrunk, outcome) =
            (0..200).map(optimised).find(is_long_failure).expect("the fault shows").shrunk(trial);
        let source = shrunk.to_string();
        assert!(matches!(outcome, Outcome::Differs(_)) && source.contains(right), "{source}");
        assert!(source.lines().count() <= 12, "{source}");
    }
}
