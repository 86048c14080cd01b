//! Any text is refused, or is a listing that reads back from its own text, and that runs or faults without a panic.

#![no_main]

use std::time::{Duration, Instant};

use machine::Machine;
use machine::assembly::{Header, Listing};
use machine::simulation::RunOptions;

/// A larger machine would only slow the search.
const MOST_BYTES: u64 = 1 << 21;

fn is_small(header: &Header) -> bool {
    let copies = if let Machine::Mesh(mesh) = &header.machine { mesh.elements() as u64 } else { 1 };
    let shared = u64::from(header.controller_memory) + header.external_memory;
    copies * (u64::from(header.memory) + 128) + shared <= MOST_BYTES
}

fn run(listing: &Listing) {
    let header = &listing.header;
    let inputs: Vec<_> = header.inputs().map(|port| (&*port.name, vec![1; port.bytes() as usize])).collect();
    let values: Vec<_> = inputs.iter().map(|(name, bytes)| (*name, &bytes[..])).collect();
    let mut options = RunOptions::default();
    options.deadline = Some(Instant::now() + Duration::from_millis(2));
    match header.machine {
        Machine::Mesh(_) => drop(array_sim::Program::new(listing).map(|program| program.run(&values, &options))),
        Machine::Dsp(_) => drop(dsp_sim::Program::new(listing).map(|program| program.run(&values, &options))),
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(listing) = Listing::parse(text, "fuzz.s") else { return };
    let plain = listing.to_string();
    let read = Listing::parse(&plain, "plain.s").unwrap_or_else(|error| panic!("{error}\n{plain}"));
    assert_eq!(read.to_string(), plain);
    if is_small(&listing.header) {
        run(&listing);
    }
});
