//! Checks a listing against the instruction set and its machine, and turns it into [`Code`].

mod instruction_set;
mod operation;
mod order;
mod registers;
mod word;

use machine::Machine;
use machine::assembly::{AssemblyError, Checked, Listing, Loops};

use self::registers::Registers;
use self::word::WordBuilder;
use crate::Statistics;
use crate::code::Code;

pub fn decode(listing: &Listing) -> Result<(Code, Statistics), AssemblyError> {
    let file = &listing.file;
    let Machine::Mesh(machine) = &listing.header.machine else {
        return Err(listing.refusal("the listing is not for a mesh"));
    };
    listing.check_fit()?;
    let loops = Loops::find(listing)?;
    let mut registers = Registers::new(machine);
    let mut words = Vec::with_capacity(listing.words.len());
    for (index, word) in listing.words.iter().enumerate() {
        let mut builder = WordBuilder::new(machine, &mut registers, &loops, index);
        for operation in &word.operations {
            builder.add(operation).map_err(|message| AssemblyError::new(file, operation.origin, message))?;
        }
        words.push(builder.finish());
    }
    // A state stays in the array between frames.
    let images = listing.header.inputs().chain(listing.header.outputs()).filter(|port| port.ty.image);
    let statistics = Statistics {
        io_cycles: images.map(|port| machine.io_cycles(listing.header.stored_bytes(port))).sum(),
        instructions: words.len(),
        registers: registers.used_in('r'),
        predicates: registers.used_in('p'),
        controller_registers: registers.used_in('s'),
        ..Statistics::default()
    };
    let loop_ends = listing.loop_ends.iter().map(|end| end.word).collect();
    Ok((registers.into_code(words, loop_ends), statistics))
}
