//! Chooses the line buffers of a pass, and the phase that fills each.
//!
//! A stage whose neighbours are read is computed one phase earlier, into a line buffer that holds only the rows in
//! reach. Everything else is computed in registers, by the phase that needs it.
//!
//! ```text
//! b = blur(a); c = blur(b)    =>    for y { line[(y + 1) % 3] = blur(a, y + 1); c[y] = blur(line, y) }
//! ```

use std::collections::BTreeSet;

use ir::{Border, Filter, Storage, Value};
use kernel::lower::stages::Stages;
use plan::{Expr, Program, Source, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::runs::Extended;
use super::target::slides_median;

/// A stage of more operations than this gets a line buffer, if a later phase would compute it again. A store and a
/// load in the first-level cache take about as long.
const WORTH_A_LINE: u32 = 4;

/// A line buffer's stage and border rule, and the phase that fills it.
#[derive(Clone, Copy)]
pub(super) struct Buffered {
    pub value: Value,
    pub border: Border,
    pub phase: usize,
    pub filler: Filler,
    pub storage: Storage,
}

/// Lines of one depth share a phase only if they have the same filler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Filler {
    Kernel,
    /// A kernel that runs past the sides of the image.
    Extended,
    /// The routine for this median.
    Median(Value),
}

impl Buffered {
    fn new(program: &Program, value: Value, border: Border, phase: usize) -> Self {
        let range = program.ranges[value].union(program.ranges[border.constant().unwrap_or(value)]);
        Self {
            value,
            border,
            phase,
            filler: Filler::Kernel,
            storage: Storage::holding(program.kind(value), range),
        }
    }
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
    pub fn choose(
        stages: &Stages,
        extended: &Extended,
        targets: impl Iterator<Item = Value> + Clone,
    ) -> Self {
        let (mut needed, mut computed) = (FxHashSet::from_iter(targets.clone()), Vec::new());
        for stage in stages.nest.stages.iter().rev().filter(|stage| !matches!(stage.expr, Expr::Load(_))) {
            if needed.contains(&stage.value) {
                needed.extend(stage.expr.operands());
                computed.push(stage);
            }
        }
        computed.reverse();
        // The stages of an extended line read only from lines, whose margins can be as wide as they need.
        let mut is_extended = extended.clone();
        for stage in computed.iter().rev().filter(|stage| stage.expr.neighbours().is_none()) {
            if is_extended.contains(&stage.value) {
                is_extended.extend(stage.expr.operands());
            }
        }
        let (mut lines, mut earliest) = (Self::default(), FxHashMap::default());
        for stage in &computed {
            let operands =
                stage.expr.operands().into_iter().filter_map(|operand| earliest.get(&operand).copied());
            let mut phase: usize = operands.max().unwrap_or(0);
            if let Some((Source { value, border, .. }, _)) = stage.expr.neighbours() {
                let filler = if extended.contains(&value) { Filler::Extended } else { Filler::Kernel };
                let line = Buffered { filler, ..Buffered::new(stages.program, value, border, phase) };
                let is_slid = matches!(&stage.expr, Expr::Stencil(_, Filter::Median, taps) if slides_median(taps, line.storage));
                if holds(stages, value, border) && !is_slid && !is_extended.contains(&stage.value) {
                    lines.borders.entry(value).or_insert(border);
                } else {
                    lines.add(line);
                    phase += 1;
                }
                if is_slid {
                    let (value, border) = (stage.value, Border::Nearest);
                    lines.add(Buffered {
                        value,
                        border,
                        phase,
                        filler: Filler::Median(value),
                        storage: line.storage,
                    });
                    phase += 1;
                }
            }
            earliest.insert(stage.value, phase);
            lines.last = lines.last.max(phase);
        }
        lines.add_shared(stages.program, &computed, targets);
        lines.number_phases();
        lines
    }

    fn add(&mut self, new: Buffered) {
        if self.buffered.iter().all(|line| (line.value, line.border) != (new.value, new.border)) {
            self.buffered.push(new);
        }
    }

    /// So far a phase is a depth, which several fillers may share.
    fn number_phases(&mut self) {
        let phases =
            Vec::from_iter(BTreeSet::from_iter(self.buffered.iter().map(|line| (line.phase, line.filler))));
        self.buffered
            .iter_mut()
            .for_each(|line| line.phase = phases.partition_point(|&it| it < (line.phase, line.filler)));
        self.last = phases.len();
    }

    fn phase_of(&self, value: Value) -> Option<usize> {
        self.buffered.iter().find(|line| line.value == value).map(|line| line.phase)
    }

    /// Gives a line buffer to each costly stage that one phase computes and a later one would compute again.
    fn add_shared(&mut self, program: &Program, computed: &[&Stage], targets: impl Iterator<Item = Value>) {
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
                self.buffered.push(Buffered::new(program, stage.value, Border::Nearest, first));
            } else {
                work.insert(stage.value, own);
            }
        }
    }
}
