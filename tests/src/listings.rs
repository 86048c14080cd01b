//! Printing a listing and parsing it again changes nothing.

use std::path::Path;

use machine::assembly::Listing;
use mmap_compiler::{Options, Program, Size, Target};

/// The plain text has lines of its own, and breaks long data into rows.
fn essence(mut listing: Listing) -> Listing {
    let operations = listing.words.iter_mut().flat_map(|word| &mut word.operations);
    let origins =
        operations.map(|it| &mut it.origin).chain(listing.loop_ends.iter_mut().map(|it| &mut it.origin));
    origins.for_each(|origin| *origin = Default::default());
    listing.header.data.clear();
    listing
}

fn check(text: &str, name: &str) {
    let listing = Listing::parse(text, name).unwrap();
    let plain = listing.to_string();
    let read = Listing::parse(&plain, name).unwrap();
    assert!(read.to_string() == plain && essence(read) == essence(listing), "{name}");
}

#[test]
fn hand_written_and_generated_listings_read_back() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples");
    for path in samples.join("hand").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        check(&std::fs::read_to_string(&path).unwrap(), &path.display().to_string());
    }
    for (name, target) in ["two_tasks.m", "otsu.m", "mandelbrot.m"]
        .map(|it| [(it, "mesh4"), (it, "ddmp"), (it, "gpu")])
        .concat()
    {
        let options = Options::new(Target::named(target).unwrap(), Size::new(70, 30).unwrap());
        let executable = Program::load(samples.join(name)).unwrap().compile(&options).unwrap();
        check(executable.assembly().unwrap(), name);
    }
}
