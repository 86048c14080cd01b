//! Checks a listing against the instruction set and the machine, and decodes it.
//!
//! The controller's words come first. Each shader then starts at a word `shader N`.

mod controller;
mod operands;
mod shader;
mod waits;

use machine::GpuMachine;
use machine::assembly::{AssemblyError, Listing, Loops, Operand, Word};

use crate::code::Code;

pub fn decode(listing: &Listing, machine: &GpuMachine) -> Result<Code, AssemblyError> {
    listing.check_fit()?;
    let error = |origin, message| AssemblyError::new(&listing.file, origin, message);
    let limits = machine.limits();
    let mut controller_registers = 0;
    for operation in listing.words.iter().flat_map(|word| &word.operations) {
        for register in operands::registers(operation) {
            limits.check_register(register).map_err(|message| error(operation.origin, message))?;
            if register.file == 's' {
                controller_registers = controller_registers.max(register.index + 1);
            }
        }
    }

    let is_start = |word: &Word| word.operations.iter().any(|operation| operation.mnemonic == "shader");
    let mut starts = Vec::from_iter((0..listing.words.len()).filter(|&word| is_start(&listing.words[word])));
    starts.push(listing.words.len());
    if let Some(end) = listing.loop_ends.iter().find(|end| end.word > starts[0]) {
        return Err(error(end.origin, "a shader's loop ends with `repeat`".into()));
    }
    let program = Listing { words: listing.words[..starts[0]].to_vec(), ..listing.clone() };
    let context = controller::Context {
        machine,
        loops: Loops::find(&program)?,
        words: starts[0],
        shaders: starts.len() - 1,
    };
    let commands = program.words.iter().enumerate().map(|(place, word)| {
        context.decode(place, word).map_err(|message| error(word.operations[0].origin, message))
    });
    let mut code = Code {
        commands: commands.collect::<Result<_, _>>()?,
        loop_ends: listing.loop_ends.iter().map(|end| end.word).collect(),
        shaders: Vec::new(),
        seats: listing.words.iter().map(|word| vec!["controller"; word.operations.len()]).collect(),
        controller_registers,
    };
    for (number, &[start, end]) in starts.array_windows().enumerate() {
        let head = &listing.words[start].operations;
        if head.len() > 1
            || head[0].guard.is_some()
            || head[0].operands != [Operand::Immediate(number as u32)]
        {
            let message =
                format!("shaders are numbered in order, so this word must be `shader {number}` alone");
            return Err(error(head[0].origin, message));
        }
        let shader = shader::decode(&listing.words[..end], start, machine, &mut code.seats);
        code.shaders.push(shader.map_err(|fault| error(fault.origin, fault.message))?);
    }
    Ok(code)
}
