//! From machine operations on virtual registers to finished assembly words.

mod assign;
mod branches;
mod check;
mod copies;
mod emit;
mod flatten;
mod layout;
mod lives;
mod marks;
mod pipeline;
mod program;
mod schedule;
mod speculate;
mod spill;
#[cfg(test)]
mod testing;
mod timing;

use cranelift_entity::PrimaryMap;
use ir::{Origin, Pass, Passes, SourceLine};

use self::pipeline::Overlap;
use self::program::Program;
use crate::mir::Function;
use crate::target::Target;
use crate::{Code, Error, Resource};

/// Schedules `function` for `target`, gives it registers and addresses, and prints it.
pub fn finish(
    function: Function,
    target: &dyn Target,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<Code, Error> {
    let mut program = flatten::flatten(function, target);
    copies::clean(&mut program, passes);
    if passes.enabled(Pass::Schedule) && branches::simplify(&mut program) {
        copies::clean(&mut program, passes);
    }
    let mut overlap = match (
        passes.enabled(Pass::Pipeline) && passes.enabled(Pass::Schedule),
        passes.enabled(Pass::Unroll),
    ) {
        (true, true) => Overlap::Unrolled,
        (true, false) => Overlap::Compact,
        (false, _) => Overlap::None,
    };
    // Overlapped loops take words and registers, so a program that does not fit tries again with less.
    loop {
        let (mut attempt, changed) = pipeline::pipeline(&program, overlap);
        if changed {
            copies::clean(&mut attempt, passes);
        }
        match complete(attempt, passes, origins) {
            Err(Error::TooBig { resource: Resource::InstructionWords | Resource::Registers(_), .. })
                if changed && overlap != Overlap::None =>
            {
                overlap = if overlap == Overlap::Unrolled { Overlap::Compact } else { Overlap::None };
            }
            result => return result,
        }
    }
}

fn complete(
    mut program: Program,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<Code, Error> {
    if passes.enabled(Pass::Schedule) {
        speculate::speculate(&mut program);
    }
    let before = cfg!(debug_assertions).then(|| program.clone());
    let (spills, lives) = spill::spill(&mut program)?;
    schedule::schedule(&mut program, &lives, passes.enabled(Pass::Schedule));
    let words = program.blocks.iter().map(|block| marks::words_without(&program, block)).sum();
    Error::check(Resource::InstructionWords, words, program.tables.instruction_words)?;
    let registers = assign::assign(&program, &lives)?;
    let layout = layout::lay_out(&program, passes.enabled(Pass::ReuseMemory))?;
    if let Some(before) = before {
        check::check(&before, &program, &registers.numbers, &layout.addresses).map_err(Error::Internal)?;
    }
    marks::remove(&mut program);
    let (estimated_cycles, loops) = timing::estimate(&program, &registers.numbers);
    Ok(Code {
        text: emit::emit(&program, &registers.numbers, &layout.addresses, origins),
        words,
        addresses: layout.addresses,
        scalar_memory: layout.scalar_memory,
        vector_memory: layout.vector_memory,
        external_memory: layout.external_memory,
        registers: registers.used,
        spills,
        estimated_cycles,
        loops,
    })
}
