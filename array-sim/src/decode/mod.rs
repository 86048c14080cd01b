//! Checks a listing against the instruction set and its machine, and turns it into [`Code`].

mod instruction_set;
mod operation;
mod order;
mod registers;
mod word;

use machine::assembly::{AssemblyError, Listing, Loops};
use machine::{Machine, MeshMachine};

use self::registers::Registers;
use self::word::WordBuilder;
use crate::Statistics;
use crate::code::Code;

/// A result whose error does not know its line yet.
type Checked<T> = Result<T, String>;

pub fn decode(listing: &Listing) -> Result<(Code, Statistics), AssemblyError> {
    let file = &listing.file;
    let refusal = |message| AssemblyError { file: file.clone(), origin: None, message };
    let Machine::Mesh(machine) = &listing.header.machine else {
        return Err(refusal("the listing is not for a mesh".into()));
    };
    check_fit(listing, machine).map_err(refusal)?;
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
    let images = listing.header.ports.iter().filter(|port| port.ty.image);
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

fn check_fit(listing: &Listing, machine: &MeshMachine) -> Checked<()> {
    let header = &listing.header;
    let needs = [
        ("instruction words", "instruction_words", listing.words.len() as u64, machine.instruction_words),
        ("bytes in each PE", "memory", header.memory.into(), machine.memory),
        (
            "bytes in the controller",
            "controller.memory",
            header.controller_memory.into(),
            machine.controller.memory,
        ),
    ];
    for (what, key, needed, available) in needs {
        if needed > available.into() {
            return Err(format!(
                "the listing needs {needed} {what}, but the machine has {available}; `--set {key}={needed}` lifts that"
            ));
        }
    }
    header.check_layout().map_err(|error| error.message)
}
