//! Checks a listing against the instruction set and its machine, and turns it into [`Code`].

mod operands;
mod registers;
mod streams;
mod word;

use machine::DspMachine;
use machine::assembly::{AssemblyError, Listing, Loops};

pub use self::operands::lane_bytes;
use self::registers::Registers;
use self::streams::Streams;
use self::word::WordBuilder;
use crate::code::Code;

/// A result whose error does not know its line yet.
type Checked<T> = Result<T, String>;

/// What is known of the whole listing before its words are decoded.
struct Outline<'a> {
    machine: &'a DspMachine,
    loops: Loops,
    streams: Streams,
}

pub fn decode(listing: &Listing, machine: &DspMachine) -> Result<Code, AssemblyError> {
    let file = &listing.file;
    check_fit(listing, machine).map_err(|message| AssemblyError {
        file: file.clone(),
        origin: None,
        message,
    })?;
    let outline = Outline { machine, loops: Loops::find(listing)?, streams: Streams::find(listing)? };
    let mut registers = Registers::new(machine);
    let mut words = Vec::with_capacity(listing.words.len());
    for (index, word) in listing.words.iter().enumerate() {
        let mut builder = WordBuilder::new(&outline, &mut registers, index);
        for operation in &word.operations {
            builder.add(operation).map_err(|message| AssemblyError::new(file, operation.origin, message))?;
        }
        words.push(builder.finish());
    }
    Ok(registers.into_code(words, listing.loop_ends.iter().map(|end| end.word).collect()))
}

fn check_fit(listing: &Listing, machine: &DspMachine) -> Checked<()> {
    let header = &listing.header;
    let needs: [(_, _, u64, u64); 4] = [
        (
            "instruction words",
            "instruction_words",
            listing.words.len() as u64,
            machine.instruction_words.into(),
        ),
        ("bytes of vector memory", "memory", header.memory.into(), machine.memory.into()),
        (
            "bytes of scalar memory",
            "scalar.memory",
            header.controller_memory.into(),
            machine.scalar.memory.into(),
        ),
        (
            "bytes of external memory",
            "external_memory",
            header.external_memory.into(),
            machine.external_memory,
        ),
    ];
    match needs.into_iter().find(|(_, _, needed, available)| needed > available) {
        Some((what, key, needed, available)) => Err(format!(
            "the listing needs {needed} {what}, but the machine has {available}; `--set {key}={needed}` lifts that"
        )),
        None => header.check_layout().map_err(|error| error.message),
    }
}
