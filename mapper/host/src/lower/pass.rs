//! Compiles one nest as a pass: a kernel for each phase, with line buffers between them.

use ir::{Border, Note, Storage, Value};
use kernel::lower::stages::Stages;

use super::commands::{LineBuffer, PassKernel, RowPass};
use super::lines::{Buffered, Lines, holds, measure};
use super::{caches, sides};
use crate::Error;
use crate::rows::{Channel, KernelSpec, Place, RowCompiler, RowSet};

/// `written_bytes` is the size of all the images that it writes, or 0 if they go to a routine. The channels of
/// an image are all targets, in order.
pub fn compile(
    stages: &Stages,
    targets: &[(Value, Channel)],
    written_bytes: u64,
    compiler: &mut RowCompiler,
) -> Result<RowPass, Error> {
    let program = stages.program;
    let Lines { buffered, borders, last } = Lines::choose(stages, targets.iter().map(|&(value, _)| value));
    let storage = |line: &Buffered| {
        let fill = line.border.constant().unwrap_or(line.value);
        Storage::holding(program.kind(line.value), program.ranges[line.value].union(program.ranges[fill]))
    };
    let mut phases = Vec::new();
    for phase in 0..=last {
        let find = |value: Value, border: Option<Border>| {
            let is_it = |line: &Buffered| {
                line.value == value && line.phase < phase && border.is_none_or(|border| border == line.border)
            };
            let line = buffered.iter().position(is_it);
            let line = line.map(|line| Place {
                border: buffered[line].border,
                ..Place::local(RowSet::Line(line), Channel::planar(storage(&buffered[line])))
            });
            let border = border.or(borders.get(&value).copied()).unwrap_or(Border::Nearest);
            let image = stages.buffer(value).map(|image| match Channel::of(&program.buffers[image]) {
                // A channel is picked out once, and not again for each neighbour that reads it.
                layout if layout.channels > 1 && borders.contains_key(&value) => {
                    Place::cached(program, image, border)
                }
                layout => Place { rows: RowSet::Image(image), layout, border },
            });
            if holds(stages, value, border) { image } else { line.or(image) }
        };
        let lines = buffered.iter().enumerate().filter(|(_, line)| line.phase == phase);
        let lines = lines.map(|(position, line)| {
            (line.value, Place::local(RowSet::Line(position), Channel::planar(storage(line))))
        });
        let results = targets.iter().enumerate().filter(|_| phase == last);
        let stores = lines.chain(results.map(|(position, &(value, channel))| {
            (value, Place::local(RowSet::Target(position - channel.channel), channel))
        }));
        let written_bytes = if phase == last { written_bytes } else { 0 };
        let task =
            KernelSpec { stages, stores: stores.collect(), find: &find, written_bytes, most_lanes: None };
        phases.push(PassKernel { kernel: compiler.compile(&task)?, lead: 0, margin: 0 });
    }
    let lines = buffered.iter().map(|line| LineBuffer {
        storage: storage(line),
        border: line.border,
        rows: 0,
        margin: 0,
    });
    let size = sides(program, stages.nest.domain);
    let mut pass = RowPass {
        size,
        caches: caches::plan(program, size, phases.iter().map(|phase| &phase.kernel)),
        phases,
        lines: lines.collect(),
        targets: targets.iter().map(|&(_, channel)| channel).collect(),
    };
    measure(&mut pass, &buffered);
    for (line, buffered) in pass.lines.iter().zip(buffered) {
        let origin = stages.get(buffered.value).expect("a line holds a stage").origin;
        compiler.notes.push(Note {
            origin,
            text: format!("a rolling buffer of {} rows of {}", line.rows, line.storage),
        });
    }
    let origin = stages.nest.origin;
    compiler.notes.extend(pass.caches.iter().map(|cache| Note { origin, text: cache.description() }));
    Ok(pass)
}
