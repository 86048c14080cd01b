//! Large images map, to code that does not grow with them, and what does not fit says why.

use std::path::Path;

use mmap_compiler::{Error, ErrorKind, Options, Program, Size, Target};
use rayon::prelude::*;

fn sample(name: &str) -> Program {
    Program::load(Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name)).unwrap()
}

fn words(program: &Program, side: usize, settings: &[&str]) -> Result<usize, Error> {
    let mut options = Options::new(Target::named("mesh64")?, Size::new(side, side)?);
    settings.iter().try_for_each(|setting| options.target.set(setting))?;
    Ok(program.compile(&options)?.instructions().expect("a mesh runs instructions"))
}

#[test]
fn every_sample_maps_at_2048_and_its_code_does_not_grow_beyond() {
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples").read_dir().unwrap();
    let names: Vec<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.par_iter().filter(|name| name.ends_with(".m")).for_each(|name| {
        let program = sample(name);
        // A row of Hough votes is four times the image's side, which must stay within the limit.
        let side = if name == "hough.m" { 8192 } else { 16_384 };
        let [small, large] = [(2048, &[][..]), (side, &["memory=16777216"])].map(|(side, settings)| {
            words(&program, side, settings).unwrap_or_else(|error| panic!("{name}: {error}"))
        });
        assert!(large <= 2 * small + 200, "{name} has {small} words, and {large} at {side}");
    });
}

#[test]
fn segment_and_the_filters_map_at_4096() {
    for name in "segment gauss3 gauss5 box7 sobel median3 erode3 tophat unsharp canny".split(' ') {
        words(&sample(&format!("{name}.m")), 4096, &[]).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn a_program_that_is_too_big_says_what_lifts_the_limit() {
    let program = sample("otsu.m");
    for (key, noun) in [
        ("memory", "memory in each PE"),
        ("controller.memory", "memory"),
        ("instruction_words", "instruction words"),
        ("registers", "registers"),
    ] {
        let error = words(&program, 512, &[&format!("{key}=1")]).unwrap_err();
        let message = error.to_string();
        assert!(error.kind() == ErrorKind::TooBig && message.contains(noun), "{message}");
        let advice =
            message.split(['`', ' ']).find(|word| word.starts_with(&format!("{key}="))).expect(&message);
        words(&program, 512, &[advice]).unwrap_or_else(|error| panic!("after {advice}: {error}"));
    }
}
