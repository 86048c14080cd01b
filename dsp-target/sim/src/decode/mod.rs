//! Checks a listing against the instruction set and its machine, and turns it into [`Code`].

mod operands;
mod registers;
mod streams;
mod word;

use machine::DspMachine;
use machine::assembly::{AssemblyError, Checked, Listing, Loops};

pub use self::operands::lane_bytes;
use self::registers::Registers;
use self::streams::Streams;
use self::word::WordBuilder;
use crate::code::Code;

/// What is known of the whole listing before its words are decoded.
struct Outline<'a> {
    machine: &'a DspMachine,
    loops: Loops,
    streams: Streams,
}

pub fn decode(listing: &Listing, machine: &DspMachine) -> Result<Code, AssemblyError> {
    let file = &listing.file;
    listing.check_fit()?;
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
