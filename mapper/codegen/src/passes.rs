//! The order of the passes from machine operations to assembly.
//!
//! ```text
//! prepare                  flatten to basic blocks, remove copies, if-convert
//! pipeline_loops           unroll or modulo-schedule the innermost loops
//! fastest                  speculate; retry the next step in other orders if registers cause stalls
//! schedule_and_allocate    spill, list-schedule, assign registers, lay out memory, check
//! Generated::code          print
//! ```

use cranelift_entity::{PrimaryMap, SecondaryMap};
use ir::{Origin, Pass, Passes, SourceLine};

use crate::cfg::{self, Cfg, keep_alive, streams};
use crate::code::{Code, LoopReport, Spills};
use crate::emit::{self, Allocated};
use crate::error::{Error, Resource};
use crate::layout::{self, MemoryMap};
use crate::mir::{Function, Reg};
use crate::modulo::{self, Pipelining};
use crate::target::TargetIsa;
use crate::{check, optimise, regalloc, schedule, timing};

/// Schedules `function` for `target`, allocates its registers and memory, and prints it.
pub fn generate(
    function: Function,
    target: &dyn TargetIsa,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<Code, Error> {
    Ok(generate_prepared(&prepare(function, target, passes), passes, origins)?.0)
}

/// As [`generate`], without printing or guards: for a machine that issues one operation after another.
pub fn allocate(function: Function, target: &dyn TargetIsa, passes: Passes) -> Result<Allocated, Error> {
    let cfg = prepare(function, target, passes.without(Pass::Schedule));
    let Generated { cfg, registers, layout, .. } = schedule_and_allocate(&cfg, 0, passes)?;
    Ok(emit::linearise(cfg, registers, layout))
}

/// Builds the control-flow graph and runs the passes that need no schedule.
pub fn prepare(function: Function, target: &dyn TargetIsa, passes: Passes) -> Cfg<'_> {
    let mut cfg = cfg::flatten(function, target);
    streams::adapt(&mut cfg);
    optimise::clean(&mut cfg, passes);
    if passes.enabled(Pass::Schedule) && optimise::if_convert(&mut cfg) {
        optimise::clean(&mut cfg, passes);
    }
    cfg
}

/// Gives the code, and the scheduled graph that it was printed from.
pub fn generate_prepared<'t>(
    cfg: &Cfg<'t>,
    passes: Passes,
    origins: &PrimaryMap<Origin, SourceLine>,
) -> Result<(Code, Cfg<'t>), Error> {
    let mut pipelining = match (
        passes.enabled(Pass::Pipeline) && passes.enabled(Pass::Schedule),
        passes.enabled(Pass::Unroll),
    ) {
        (true, true) => Pipelining::Unrolled,
        (true, false) => Pipelining::Compact,
        (false, _) => Pipelining::None,
    };
    // Pipelined loops need more code and more registers, so a program that does not fit is retried with less.
    loop {
        let (attempt, changed) = pipeline_loops(cfg, pipelining, passes);
        let is_last = !changed || pipelining == Pipelining::None;
        if is_last || may_fit(&attempt) {
            match fastest(attempt, passes) {
                Err(Error::TooBig {
                    resource: Resource::InstructionWords | Resource::Registers(_), ..
                }) if !is_last => {}
                result => return Ok(result?.code(origins)),
            }
        }
        pipelining = if pipelining == Pipelining::Unrolled { Pipelining::Compact } else { Pipelining::None };
    }
}

/// Also returns whether any loop was rewritten. It repeats, because fully unrolling an inner loop makes the loop
/// around it innermost.
fn pipeline_loops<'t>(cfg: &Cfg<'t>, pipelining: Pipelining, passes: Passes) -> (Cfg<'t>, bool) {
    let step = |cfg: &Cfg<'t>| {
        let (mut next, changed) = modulo::pipeline(cfg, pipelining);
        if changed {
            optimise::clean(&mut next, passes);
        }
        (next, changed)
    };
    let (mut attempt, changed) = step(cfg);
    while modulo::is_unfinished(&attempt) {
        attempt = step(&attempt).0;
    }
    (attempt, changed)
}

/// The program that the predictor sees: short loops are unrolled as they would be, and none is pipelined.
pub fn for_prediction<'t>(cfg: &Cfg<'t>, passes: Passes) -> Cfg<'t> {
    let unrolls = [Pass::Pipeline, Pass::Schedule, Pass::Unroll].into_iter().all(|pass| passes.enabled(pass));
    let mut cfg = if unrolls { pipeline_loops(cfg, Pipelining::UnrollOnly, passes).0 } else { cfg.clone() };
    if passes.enabled(Pass::Schedule) {
        schedule::speculate(&mut cfg);
    }
    cfg
}

/// A quick test: whether the lower bound on the code's length fits the instruction memory.
fn may_fit(cfg: &Cfg) -> bool {
    let words = cfg.blocks.iter().map(|block| schedule::slot_bound(cfg.tables, block.ops.iter()).cycles);
    words.map(u64::from).sum::<u64>() <= cfg.tables.instruction_words.size
}

/// A program with its schedule, its registers and its addresses.
struct Generated<'t> {
    cfg: Cfg<'t>,
    registers: SecondaryMap<Reg, u32>,
    layout: MemoryMap,
    spills: Spills,
    words: u64,
    cycles: u64,
    loops: Vec<LoopReport>,
}

/// Schedules and allocates. If register pressure causes stalls, also tries orders that spill more, and keeps the
/// fastest.
fn fastest(mut cfg: Cfg, passes: Passes) -> Result<Generated, Error> {
    /// How many operations the retries after the first may compile together.
    const WORK: usize = 6000;
    if !passes.enabled(Pass::Schedule) {
        return schedule_and_allocate(&cfg, 0, passes);
    }
    schedule::speculate(&mut cfg);
    let mut best = schedule_and_allocate(&cfg, 0, passes)?;
    let size: usize = cfg.blocks.iter().map(|block| block.ops.len()).sum();
    for retry in regalloc::RETRIES.iter().take(1 + WORK / size.max(1)) {
        let Some(reordered) = retry.apply(&cfg, &best.cfg, best.cycles) else { break };
        match schedule_and_allocate(&reordered, retry.headroom, passes) {
            Ok(other) if other.cycles < best.cycles => best = other,
            Ok(_) | Err(Error::TooBig { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(best)
}

fn schedule_and_allocate<'t>(
    before: &Cfg<'t>,
    headroom: i32,
    passes: Passes,
) -> Result<Generated<'t>, Error> {
    let mut cfg = before.clone();
    let (spills, ranges) = regalloc::spill(&mut cfg, headroom)?;
    modulo::revise_bounds(&mut cfg);
    schedule::schedule(&mut cfg, &ranges, passes.enabled(Pass::Schedule));
    let words = cfg.blocks.iter().map(|block| keep_alive::words_without(&cfg, block)).sum();
    Error::check(Resource::InstructionWords, words, cfg.tables.instruction_words)?;
    let registers = regalloc::assign(&cfg, &ranges)?;
    let layout = layout::lay_out(&cfg, passes.enabled(Pass::ReuseMemory))?;
    if cfg!(debug_assertions) {
        check::check(before, &cfg, &registers, &layout.addresses).map_err(Error::Internal)?;
    }
    keep_alive::remove(&mut cfg);
    let (cycles, loops) = timing::estimate(&cfg, &registers);
    Ok(Generated { cfg, registers, layout, spills, words, cycles, loops })
}

impl<'t> Generated<'t> {
    fn code(self, origins: &PrimaryMap<Origin, SourceLine>) -> (Code, Cfg<'t>) {
        let Self { cfg, registers, layout, spills, words, cycles, loops } = self;
        let code = Code {
            text: emit::listing(&cfg, &registers, &layout.addresses, origins),
            words,
            origins: emit::word_origins(&cfg),
            addresses: layout.addresses,
            scalar_memory: layout.scalar_memory,
            vector_memory: layout.vector_memory,
            external_memory: layout.external_memory,
            spills,
            vector_tasks: emit::on_vector_unit(&cfg, origins),
            estimated_cycles: cycles,
            loops,
        };
        (code, cfg)
    }
}
