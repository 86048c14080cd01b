//! Chooses the line buffers of a pass, and their sizes.
//!
//! A stage whose neighbours are read is computed one phase earlier, into a line buffer that holds only the rows in
//! reach. Everything else is computed in registers, by the phase that needs it.
//!
//! ```text
//! b = blur(a); c = blur(b)    =>    for y { line[(y + 1) % 3] = blur(a, y + 1); c[y] = blur(line, y) }
//! ```

use ir::{Border, Value};
use kernel::lower::stages::Stages;
use plan::{Expr, Source, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::commands::RowPass;
use crate::rows::RowSet;

/// A stage of more operations than this gets a line buffer, if a later phase would compute it again. A store and a
/// load in the first-level cache take about as long.
const WORTH_A_LINE: u32 = 4;

/// A line buffer's stage and border rule, and the phase that fills it.
#[derive(Clone, Copy)]
pub(super) struct Buffered {
    pub value: Value,
    pub border: Border,
    pub phase: usize,
}

#[derive(Default)]
pub(super) struct Lines {
    pub buffered: Vec<Buffered>,
    /// A border rule under which the pass reads each loaded image.
    pub borders: FxHashMap<Value, Border>,
    pub last: usize,
}

/// Whether a stage loads a buffer whose storage can also hold the border's constant.
pub(super) fn holds(stages: &Stages, value: Value, border: Border) -> bool {
    let holds_fill = |buffer| {
        border
            .constant()
            .is_none_or(|fill| stages.program.buffers[buffer].storage.holds(stages.program.ranges[fill]))
    };
    stages.buffer(value).is_some_and(holds_fill)
}

impl Lines {
    pub fn choose(stages: &Stages, targets: impl Iterator<Item = Value> + Clone) -> Self {
        let (mut needed, mut computed) = (FxHashSet::from_iter(targets.clone()), Vec::new());
        for stage in stages.nest.stages.iter().rev().filter(|stage| !matches!(stage.expr, Expr::Load(_))) {
            if needed.contains(&stage.value) {
                needed.extend(stage.expr.operands());
                computed.push(stage);
            }
        }
        computed.reverse();
        let (mut lines, mut earliest) = (Self::default(), FxHashMap::default());
        for stage in &computed {
            let operands =
                stage.expr.operands().into_iter().filter_map(|operand| earliest.get(&operand).copied());
            let mut phase: usize = operands.max().unwrap_or(0);
            match stage.expr.neighbours() {
                Some((Source { value, border, .. }, _)) if holds(stages, value, border) => {
                    _ = lines.borders.entry(value).or_insert(border)
                }
                Some((Source { value, border, .. }, _)) => {
                    if lines.buffered.iter().all(|line| (line.value, line.border) != (value, border)) {
                        lines.buffered.push(Buffered { value, border, phase });
                    }
                    phase += 1;
                }
                None => {}
            }
            earliest.insert(stage.value, phase);
            lines.last = lines.last.max(phase);
        }
        lines.add_shared(&computed, targets);
        lines
    }

    fn phase_of(&self, value: Value) -> Option<usize> {
        self.buffered.iter().find(|line| line.value == value).map(|line| line.phase)
    }

    /// Gives a line buffer to each costly stage that one phase computes and a later one would compute again.
    fn add_shared(&mut self, computed: &[&Stage], targets: impl Iterator<Item = Value>) {
        let in_registers = |stage: &Stage| {
            stage
                .expr
                .operands()
                .into_iter()
                .filter(|_| stage.expr.neighbours().is_none())
                .collect::<Vec<_>>()
        };
        // The first and the last phase in which a reader of each value is first computed.
        let mut needed: FxHashMap<Value, [usize; 2]> = targets.map(|value| (value, [self.last; 2])).collect();
        for stage in computed.iter().rev() {
            let phase = self.phase_of(stage.value).unwrap_or_else(|| needed[&stage.value][0]);
            for operand in in_registers(stage) {
                let phases = needed.entry(operand).or_insert([phase; 2]);
                *phases = [phases[0].min(phase), phases[1].max(phase)];
            }
        }
        // Operands come first, so that a value that is cheap to derive from a line buffer needs none of its own.
        let mut work = FxHashMap::default();
        for stage in computed {
            if self.phase_of(stage.value).is_some() {
                continue;
            }
            let of_operands =
                in_registers(stage).into_iter().filter_map(|operand| work.get(&operand).copied());
            let (own, [first, last]) =
                (of_operands.fold(stage.expr.operations(), u32::saturating_add), needed[&stage.value]);
            if first < last && own > WORTH_A_LINE {
                self.buffered.push(Buffered { value: stage.value, border: Border::Nearest, phase: first });
            } else {
                work.insert(stage.value, own);
            }
        }
    }
}

/// Finds how far ahead each phase runs, and so how many rows each line buffer holds.
pub(super) fn measure(pass: &mut RowPass, buffered: &[Buffered]) {
    // Each read of a line: the lead of its reader, and how many rows it reaches up or down.
    let mut reads = Vec::new();
    // How far past the last phase's columns each line is read.
    let mut margins = vec![0; buffered.len()];
    for phase in (0..pass.phases.len()).rev() {
        let own = reads.iter().filter(|&&(line, ..): &&(usize, usize, usize)| buffered[line].phase == phase);
        let lead = own.map(|&(_, lead, rows)| lead + rows).max().unwrap_or(0);
        let own = buffered.iter().zip(&margins).filter(|(line, _)| line.phase == phase);
        let own_margin = own.map(|(_, &margin)| margin).max().unwrap_or(0);
        (pass.phases[phase].lead, pass.phases[phase].margin) = (lead, own_margin);
        for operand in pass.phases[phase].kernel.operands.iter().filter(|operand| !operand.is_written) {
            if let RowSet::Line(line) = operand.rows {
                let [margin, rows] =
                    [operand.reach.x, operand.reach.y].map(|span| span.high.max(-span.low) as usize);
                pass.lines[line].margin = pass.lines[line].margin.max(margin);
                let wraps = margin > 0 && operand.border == Border::Wrap;
                margins[line] = margins[line].max(if wraps { pass.size[0] } else { own_margin + margin });
                reads.push((line, lead, rows));
            }
        }
    }
    let step = pass.step();
    for (position, line) in pass.lines.iter_mut().enumerate() {
        let behind = reads
            .iter()
            .filter(|read| read.0 == position)
            .map(|&(_, lead, rows)| pass.phases[buffered[position].phase].lead + rows - lead);
        line.rows = step + behind.max().unwrap_or(0);
    }
}
