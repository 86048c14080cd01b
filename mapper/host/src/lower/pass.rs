//! Compiles one nest as a pass: a kernel for each phase, with line buffers between them.

use ir::{Border, Note, Value};
use kernel::lower::stages::Stages;
use plan::{Buffer, Expr, Program, Reach};
use routines::MedianWindow;

use super::commands::{Body, LineBuffer, Phase, RowPass, SourceImage};
use super::lines::{Buffered, Filler, Lines, holds};
use super::movement::Movement;
use super::order::measure;
use super::runs::Extended;
use super::{caches, sides};
use crate::Error;
use crate::rows::{Channel, KernelSpec, Place, RowCompiler, RowOperand, RowSet, Sampling, cells};

/// A smaller image is likely to be in a cache.
const LEAST_PREFETCHED_PIXELS: usize = 1 << 19;

/// `written_bytes` is the size of all the images that it writes, or 0 if they go to a routine. The channels of
/// an image are all targets, in order.
pub fn compile(
    stages: &Stages,
    extended: &Extended,
    targets: &[(Value, Channel)],
    written_bytes: u64,
    compiler: &mut RowCompiler,
) -> Result<RowPass, Error> {
    let (program, &plan::Nest { domain, origin, .. }) = (stages.program, stages.nest);
    let layouts = targets.iter().map(|&(_, channel)| channel).collect();
    let empty = RowPass {
        size: sides(program, domain),
        cells: cells(domain),
        targets: layouts,
        ..RowPass::default()
    };
    if written_bytes > 0
        && let Some(movement) = Movement::of(stages, targets, written_bytes, compiler.vectors)
    {
        compiler.notes.push(Note { origin, text: "rows are shuffled straight into the result".into() });
        return Ok(RowPass {
            sources: vec![source(program, movement.source, false)],
            movement: Some(movement),
            ..empty
        });
    }
    let Lines { buffered, borders, last } =
        Lines::choose(stages, extended, targets.iter().map(|&(value, _)| value));
    let mut phases = Vec::new();
    for phase in 0..=last {
        if let Some(line) =
            buffered.iter().position(|it| it.phase == phase && matches!(it.filler, Filler::Median(_)))
        {
            phases.push(Phase::new(median(stages, &buffered, line, compiler)));
            continue;
        }
        let find = |value: Value, border: Option<Border>| {
            let is_it = |line: &Buffered| {
                line.value == value && line.phase < phase && border.is_none_or(|border| border == line.border)
            };
            let line = buffered.iter().position(is_it);
            let line = line.map(|line| Place {
                border: buffered[line].border,
                ..Place::local(RowSet::Line(line), Channel::planar(buffered[line].storage))
            });
            let reads_neighbours = border.is_some();
            let border = border.or(borders.get(&value).copied()).unwrap_or(Border::Nearest);
            let image = stages.buffer(value).map(|image| match Channel::of(&program.buffers[image]) {
                // A channel is picked out once, and not again for each neighbour that reads it.
                layout if layout.channels > 1 && borders.contains_key(&value) => {
                    Place::cached(program, image, border)
                }
                layout => Place { rows: RowSet::Image(image), layout, border },
            });
            if holds(stages, value, border) && !reads_neighbours { image } else { line.or(image) }
        };
        let lines = buffered.iter().enumerate().filter(|(_, line)| line.phase == phase);
        let lines = lines.map(|(position, line)| {
            (line.value, Place::local(RowSet::Line(position), Channel::planar(line.storage)))
        });
        let results = targets.iter().enumerate().filter(|_| phase == last);
        let stores = lines.chain(results.map(|(position, &(value, channel))| {
            (value, Place::local(RowSet::Target(position - channel.channel), channel))
        }));
        let prefetches = phase > 0 && empty.size[0] * empty.size[1] >= LEAST_PREFETCHED_PIXELS;
        let written_bytes = if phase == last { written_bytes } else { 0 };
        let task = KernelSpec {
            stages,
            stores: stores.collect(),
            find: &find,
            written_bytes,
            most_lanes: None,
            prefetches,
        };
        phases.push(Phase::new(Body::Kernel(compiler.compile(&task)?)));
    }
    let lines = buffered.iter().map(|line| LineBuffer {
        storage: line.storage,
        border: line.border,
        rows: 0,
        margin: 0,
    });
    let mut pass = RowPass { sources: sources(program, &phases), phases, lines: lines.collect(), ..empty };
    pass.caches = caches::plan(program, pass.size, pass.kernels(), compiler.vectors);
    measure(&mut pass, &buffered);
    for (line, buffered) in pass.lines.iter().zip(buffered) {
        let text = match buffered.filler {
            Filler::Extended => {
                format!("a row of partial results of {}, for a run by doubling", line.storage)
            }
            _ => format!("a rolling buffer of {} rows of {}", line.rows, line.storage),
        };
        compiler
            .notes
            .push(Note { origin: stages.get(buffered.value).expect("a line holds a stage").origin, text });
    }
    compiler.notes.extend(pass.caches.iter().map(|cache| Note { origin, text: cache.description() }));
    Ok(pass)
}

/// The phase that fills a line with a median.
fn median(stages: &Stages, buffered: &[Buffered], line: usize, compiler: &mut RowCompiler) -> Body {
    let stage = stages.get(buffered[line].value).expect("a line holds a stage");
    let Expr::Stencil(source, _, taps) = &stage.expr else { unreachable!("it is a median") };
    let read = buffered.iter().position(|it| (it.value, it.border) == (source.value, source.border));
    let read = read.expect("its source has a line");
    let window = MedianWindow::new(taps, buffered[line].storage);
    let text = format!("median template of {} taps: {}", taps.len(), window.description());
    compiler.notes.push(Note { origin: stage.origin, text });
    let first = RowOperand {
        rows: RowSet::Line(read),
        layout: Channel::planar(buffered[line].storage),
        reach: window.reach,
        border: source.border,
        sampling: Sampling::identity(sides(stages.program, stages.nest.domain)),
        is_written: false,
        first_pointer: 0,
    };
    let second = RowOperand {
        rows: RowSet::Line(line),
        reach: Reach::default(),
        border: Border::Nearest,
        is_written: true,
        first_pointer: first.pointers(1).end,
        ..first
    };
    Body::Median(window, [first, second])
}

fn source(program: &Program, buffer: Buffer, is_indexed: bool) -> SourceImage {
    let info = &program.buffers[buffer];
    SourceImage { buffer, size: sides(program, info.domain), layout: Channel::of(info), is_indexed }
}

fn sources(program: &Program, phases: &[Phase]) -> Vec<SourceImage> {
    let mut sources = Vec::<SourceImage>::new();
    for operand in phases.iter().flat_map(Phase::operands) {
        let (RowSet::Image(buffer) | RowSet::Cached(buffer) | RowSet::Whole(buffer)) = operand.rows else {
            continue;
        };
        let is_indexed = !operand.rows.moves() || operand.sampling.swaps_axes;
        match sources.iter_mut().find(|source| source.buffer == buffer) {
            Some(known) => known.is_indexed |= is_indexed,
            None => sources.push(source(program, buffer, is_indexed)),
        }
    }
    sources
}
