//! Lowers a program of nests to the commands that `run` carries out.
//!
//! | Step | Module |
//! |---|---|
//! | What the planner is told of the host | `target` |
//! | Control flow, copies that need no pass, and calls of the routines | This one |
//! | Reductions that share a nest | `reductions` |
//! | The phases and line buffers of one nest, and the order of their calls | `pass`, `lines`, `order` |
//! | Long runs of taps along a row | `runs` |
//! | A nest that only moves pixels | `movement` |
//! | The rows that it resamples | `caches` |
//! | The lines of a scan that are read | `demand` |
//! | The kernels of a recurrence | `recurrence` |

mod caches;
mod commands;
mod demand;
mod lines;
mod movement;
mod order;
mod pass;
mod recurrence;
mod reductions;
mod runs;
mod target;

use ir::{Note, Pass};
use kernel::lower::stages::Stages;
use plan::{Buffer, Domain, Layout, Nest, Routine, Sink, Step};

pub use self::caches::{Mover, RowCache};
pub use self::commands::*;
pub use self::movement::Movement;
pub use self::recurrence::{Blocks, Recurrence};
use self::runs::Extended;
pub use self::target::Host;
use crate::Error;
pub use crate::rows::sides;
use crate::rows::{Channel, RowCompiler};

/// A gather's offsets have 31 bits.
const LARGEST_GATHERED: u64 = 1 << 31;

/// It adds values to the program, for stages of its own.
pub fn lower(
    program: &mut plan::Program,
    mut steps: Vec<Step>,
    compiler: &mut RowCompiler,
) -> Result<Vec<Command>, Error> {
    if compiler.passes.enabled(Pass::Fuse) {
        reductions::join(&mut steps);
    }
    let mut commands = Vec::new();
    for step in steps {
        let command = match step {
            Step::Scalar(step, _) => Command::Scalar(step),
            Step::Nest(nest) if !matches!(nest.domain, Domain::Image(_)) => Command::Tables(nest),
            Step::Nest(mut nest) => {
                let doubles = compiler.passes.enabled(Pass::PlanTemplates);
                let extended = if doubles { runs::double(program, &mut nest) } else { Extended::default() };
                lower_nest(&Stages::of(program, &nest), &extended, compiler)?
            }
            Step::If { condition, then, otherwise, .. } => Command::If {
                condition,
                then: lower(program, then, compiler)?,
                otherwise: lower(program, otherwise, compiler)?,
            },
            Step::Loop(looped) => {
                commands.extend(lower(program, looped.entry, compiler)?);
                Command::Loop { counter: looped.counter, body: lower(program, looped.body, compiler)? }
            }
            Step::Break(condition, _) => Command::Break(condition),
            Step::Release(buffers) => Command::Release(buffers),
            Step::Layer(_) => unreachable!("the host has no layers"),
            Step::Halo(..) => unreachable!("the host indexes no halo"),
        };
        commands.push(command);
    }
    Ok(commands)
}

fn lower_nest(stages: &Stages, extended: &Extended, compiler: &mut RowCompiler) -> Result<Command, Error> {
    let (program, nest) = (stages.program, stages.nest);
    let image_bytes = |buffer: Buffer| {
        let info = program.buffers[buffer];
        sides(program, info.domain).iter().product::<usize>() as u64 * u64::from(info.storage.bytes())
    };
    let gathered = nest.stages.iter().filter_map(|stage| stages.buffer(stage.expr.gathered()?));
    if let Some(bytes) = gathered.map(image_bytes).find(|&bytes| bytes > LARGEST_GATHERED) {
        return Err(Error::GatherTooBig { bytes });
    }
    if let Some(looped) = nest.recurrence() {
        return Ok(Command::Recurrence(Box::new(recurrence::compile(stages, extended, looped, compiler)?)));
    }
    if matches!(nest.sinks[0], Sink::Reduce { .. } | Sink::Call { .. }) {
        return lower_call(stages, extended, compiler);
    }
    // Each store into a temporary gets new memory, so a copy between two of them can share its source's.
    let (mut shares, mut stores) = (Vec::new(), Vec::new());
    for (buffer, value) in nest.stores() {
        let is_like = |source: &Buffer| {
            let [from, to] = [*source, buffer].map(|buffer| program.buffers[buffer]);
            from.is_temporary() && to.is_temporary() && from.storage == to.storage
        };
        match stages.buffer(value).filter(is_like) {
            Some(source) => shares.push((buffer, source)),
            None => stores.push((buffer, value)),
        }
    }
    let targets: Vec<_> =
        stores.iter().map(|&(buffer, value)| (value, Channel::of(&program.buffers[buffer]))).collect();
    let is_whole = |(position, (_, it)): (usize, &(_, Channel))| {
        let channels =
            position.checked_sub(it.channel).and_then(|first| targets.get(first..first + it.channels));
        channels.is_some_and(|channels| channels.iter().map(|(_, each)| each.channel).eq(0..it.channels))
    };
    assert!(targets.iter().enumerate().all(is_whole), "the channels of an output are stored together");
    let bytes = stores.iter().map(|&(buffer, _)| image_bytes(buffer)).sum();
    let pass = (!stores.is_empty())
        .then(|| pass::compile(stages, extended, &targets, bytes, compiler).map(Box::new))
        .transpose()?;
    Ok(Command::Stores { pass, targets: stores.into_iter().map(|(buffer, _)| buffer).collect(), shares })
}

fn lower_call(stages: &Stages, extended: &Extended, compiler: &mut RowCompiler) -> Result<Command, Error> {
    let (program, &Nest { domain, origin, ref sinks, .. }) = (stages.program, stages.nest);
    let (sink, values) = (&sinks[0], Vec::from_iter(sinks.iter().flat_map(Sink::values).copied()));
    let stored =
        |&value: &ir::Value| stages.buffer(value).filter(|&it| program.buffers[it].layout == Layout::Planar);
    let target = |&value: &ir::Value| (value, Channel::planar(program.storage(value)));
    let (feed, how) = match values.iter().map(stored).collect() {
        Some(buffers) => (Feed::Stored(buffers), ""),
        None => {
            let pass =
                pass::compile(stages, extended, &values.iter().map(target).collect::<Vec<_>>(), 0, compiler)?;
            (Feed::Computed(pass.into()), ", on strips that are computed as it asks for them")
        }
    };
    compiler.notes.push(Note { origin, text: format!("{}{how}", description(sinks)) });
    let kept = match *sink {
        Sink::Call { routine: Routine::Scan(_, way, None), buffer: Some(image), .. } => {
            demand::sparse_lines(program, image, way.axis)
        }
        _ => None,
    };
    let text =
        |lines: &Vec<_>| format!("only {} of its lines are read, so the others are not written", lines.len());
    compiler.notes.extend(kept.iter().map(|lines| Note { origin, text: text(lines) }));
    Ok(Command::Call { sinks: sinks.clone(), feed, size: sides(program, domain), kept, origin })
}

pub fn description(sinks: &[Sink]) -> &'static str {
    let Sink::Call { routine, .. } = sinks[0] else {
        return if sinks.len() == 1 { "a reduction" } else { "several reductions in one pass" };
    };
    match routine {
        Routine::Scan(.., Some(_)) => "scans along both axes at once",
        Routine::Scan(..) | Routine::Totals(..) => "a scan",
        Routine::Histogram(_) => "a histogram",
        Routine::Reshape => "the entries of a table",
        Routine::Scatter(_) => "a scatter",
        Routine::Grow { .. } => "a region",
        Routine::Label { .. } => "the labels of regions",
        Routine::Pixel(_) => "one pixel",
        Routine::Shift(..) | Routine::Rectangle(..) => unreachable!("those are stages"),
    }
}
