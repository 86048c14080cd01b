//! From machine operations on virtual registers to finished assembly words.

mod allocate;
mod assign;
mod branches;
mod check;
mod copies;
mod emit;
mod flatten;
mod kernels;
mod layout;
mod lives;
mod marks;
mod pipeline;
mod program;
mod provenance;
mod schedule;
mod speculate;
mod spill;
mod streams;
#[cfg(test)]
mod testing;
mod timing;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::{Origin, Pass, Passes, SourceLine};

pub use self::allocate::{Allocated, Line, allocate};
use self::pipeline::Overlap;
pub(crate) use self::program::Program;
use crate::mir::{Function, Reg};
use crate::target::Target;
use crate::{Code, Error, LoopReport, Resource, Spills};

/// What can be known of a program before it is scheduled.
pub(crate) mod analysis {
    pub use super::lives::Lives;
    pub use super::pipeline::{Outlook, Pace, of_resources};
    pub use super::schedule::{
        Direction, Edge, Graph, Pressure, Run, Usage, dependences, lower_bound, priorities,
    };
    pub use super::spill::{can_be_loosened, spill};
}

/// Schedules `function` for `target`, gives it registers and addresses, and prints it.
pub fn finish(
    function: Function,
    target: &dyn Target,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<Code, Error> {
    finish_prepared(&prepare(function, target, passes), passes, origins)
}

/// The operations that will be scheduled, in blocks.
pub(crate) fn prepare(function: Function, target: &dyn Target, passes: Passes) -> Program<'_> {
    let mut program = flatten::flatten(function, target);
    streams::adapt(&mut program);
    copies::clean(&mut program, passes);
    if passes.enabled(Pass::Schedule) && branches::simplify(&mut program) {
        copies::clean(&mut program, passes);
    }
    program
}

pub(crate) fn finish_prepared(
    program: &Program,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<Code, Error> {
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
        let (attempt, changed) = overlapped(program, overlap, passes);
        let is_last = !changed || overlap == Overlap::None;
        if is_last || may_fit(&attempt) {
            match fastest(attempt, passes) {
                Err(Error::TooBig {
                    resource: Resource::InstructionWords | Resource::Registers(_), ..
                }) if !is_last => {}
                result => return Ok(result?.code(origins)),
            }
        }
        overlap = if overlap == Overlap::Unrolled { Overlap::Compact } else { Overlap::None };
    }
}

/// Also returns whether any loop was rewritten. A loop whose inner loops are written out is innermost in its turn.
fn overlapped<'t>(program: &Program<'t>, overlap: Overlap, passes: Passes) -> (Program<'t>, bool) {
    let step = |program: &Program<'t>| {
        let (mut next, changed) = pipeline::pipeline(program, overlap);
        if changed {
            copies::clean(&mut next, passes);
        }
        (next, changed)
    };
    let (mut attempt, changed) = step(program);
    while pipeline::is_unfinished(&attempt) {
        attempt = step(&attempt).0;
    }
    (attempt, changed)
}

/// The program as the scheduler would meet it, but for its kernels.
pub(crate) fn foreseen<'t>(program: &Program<'t>, passes: Passes) -> Program<'t> {
    let writes_out =
        [Pass::Pipeline, Pass::Schedule, Pass::Unroll].into_iter().all(|pass| passes.enabled(pass));
    let mut program =
        if writes_out { overlapped(program, Overlap::Foreseen, passes).0 } else { program.clone() };
    if passes.enabled(Pass::Schedule) {
        speculate::speculate(&mut program);
    }
    program
}

/// Whether the instruction memory holds each block's busiest slot.
fn may_fit(program: &Program) -> bool {
    let words =
        program.blocks.iter().map(|block| pipeline::of_slots(program.tables, block.ops.iter()).cycles);
    words.map(u64::from).sum::<u64>() <= program.tables.instruction_words.size
}

/// A program with its schedule, its registers and its addresses.
struct Complete<'t> {
    program: Program<'t>,
    registers: SecondaryMap<Reg, u32>,
    layout: layout::Layout,
    spills: Spills,
    words: u64,
    cycles: u64,
    loops: Vec<LoopReport>,
}

/// Completes a program as it is written and, where it waits for want of registers, in looser orders too.
fn fastest(mut program: Program, passes: Passes) -> Result<Complete, Error> {
    /// How many operations the tries after the second may hold together.
    const WORK: usize = 6000;
    if !passes.enabled(Pass::Schedule) {
        return complete(&program, 0, passes);
    }
    speculate::speculate(&mut program);
    let mut best = complete(&program, 0, passes)?;
    let size: usize = program.blocks.iter().map(|block| block.ops.len()).sum();
    for remedy in spill::REMEDIES.iter().take(1 + WORK / size.max(1)) {
        let Some(looser) = remedy.apply(&program, &best.program, best.cycles) else { break };
        match complete(&looser, remedy.headroom, passes) {
            Ok(other) if other.cycles < best.cycles => best = other,
            Ok(_) | Err(Error::TooBig { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(best)
}

fn complete<'t>(before: &Program<'t>, headroom: i32, passes: Passes) -> Result<Complete<'t>, Error> {
    let mut program = before.clone();
    let (spills, lives) = spill::spill(&mut program, headroom)?;
    pipeline::revise_bounds(&mut program);
    schedule::schedule(&mut program, &lives, passes.enabled(Pass::Schedule));
    let words = program.blocks.iter().map(|block| marks::words_without(&program, block)).sum();
    Error::check(Resource::InstructionWords, words, program.tables.instruction_words)?;
    let registers = assign::assign(&program, &lives)?;
    let layout = layout::lay_out(&program, passes.enabled(Pass::ReuseMemory))?;
    if cfg!(debug_assertions) {
        check::check(before, &program, &registers, &layout.addresses).map_err(Error::Internal)?;
    }
    marks::remove(&mut program);
    let (cycles, loops) = timing::estimate(&program, &registers);
    Ok(Complete { program, registers, layout, spills, words, cycles, loops })
}

impl Complete<'_> {
    fn code(self, origins: &PrimaryMap<Origin, SourceLine>) -> Code {
        let Self { program, registers, layout, spills, words, cycles, loops } = self;
        Code {
            text: emit::emit(&program, &registers, &layout.addresses, origins),
            words,
            origins: provenance::word_origins(&program),
            addresses: layout.addresses,
            scalar_memory: layout.scalar_memory,
            vector_memory: layout.vector_memory,
            external_memory: layout.external_memory,
            spills,
            vector_tasks: kernels::on_vector_unit(&program, origins),
            estimated_cycles: cycles,
            loops,
        }
    }
}
