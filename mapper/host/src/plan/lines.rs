//! Chooses the line buffers of a pass, and measures them.
//!
//! An image whose neighbours are read is computed a stage earlier, into a line buffer that holds only the rows in
//! reach. All else is computed in registers, by the stage that needs it.

use ir::{Border, Range, Value};
use rustc_hash::FxHashMap;

use super::{Pass, Planner, neighbours};
use crate::rows::Rows;

/// An image of more operations than this gets a line buffer, if a later stage would compute it again.
const WORTH_A_LINE: u32 = 4;

/// A line buffer's image and border rule, and the stage that fills it.
#[derive(Clone, Copy)]
pub(super) struct Buffered {
    pub value: Value,
    pub border: Border,
    pub stage: usize,
}

impl Planner<'_, '_> {
    /// Whether a value is stored in a type that holds the constant of a border too.
    pub(super) fn holds(&self, value: Value, border: Border) -> bool {
        let Some(&image) = self.stored.get(&value) else { return false };
        border
            .constant()
            .is_none_or(|fill| Range::of(self.images[image].layout.storage).contains(self.facts.ranges[fill]))
    }

    /// The line buffers of a pass, a border under which it reads each stored image, and its last stage.
    pub(super) fn line_buffers(
        &self,
        cone: &[Value],
        targets: &[Value],
    ) -> (Vec<Buffered>, FxHashMap<Value, Border>, usize) {
        let (mut lines, mut borders, mut earliest) =
            (Vec::<Buffered>::new(), FxHashMap::default(), FxHashMap::default());
        let around = |value: Value| neighbours(self.facts.op(value)?, &self.facts.ranges);
        for &value in cone {
            let sources =
                self.facts.sources(value).into_iter().filter_map(|source| earliest.get(&source).copied());
            let mut stage: usize = sources.max().unwrap_or(0);
            match around(value) {
                Some((source, border, _)) if self.holds(source, border) => {
                    _ = borders.entry(source).or_insert(border)
                }
                Some((source, border, _)) => {
                    if lines.iter().all(|line| (line.value, line.border) != (source, border)) {
                        lines.push(Buffered { value: source, border, stage });
                    }
                    stage += 1;
                }
                None => {}
            }
            earliest.insert(value, stage);
        }
        let last = earliest.values().copied().max().unwrap_or(0);

        self.add_shared_lines(cone, targets, last, &mut lines);
        (lines, borders, last)
    }

    /// Gives a line buffer to each costly image that one stage computes and a later one would compute again.
    fn add_shared_lines(&self, cone: &[Value], targets: &[Value], last: usize, lines: &mut Vec<Buffered>) {
        let sources =
            |value: Value| match self.facts.op(value).and_then(|op| neighbours(op, &self.facts.ranges)) {
                Some(_) => Vec::new(),
                None => self.facts.sources(value),
            };
        let own_stage =
            |lines: &[Buffered], value| lines.iter().find(|line| line.value == value).map(|line| line.stage);
        // Of the stages in which each value's users are first computed, the first and the last.
        let mut needed: FxHashMap<Value, [usize; 2]> =
            targets.iter().map(|&value| (value, [last; 2])).collect();
        for &value in cone.iter().rev() {
            let stage = own_stage(lines, value).unwrap_or_else(|| needed[&value][0]);
            for source in sources(value) {
                let stages = needed.entry(source).or_insert([stage; 2]);
                *stages = [stages[0].min(stage), stages[1].max(stage)];
            }
        }
        // Sources come first, so that what follows cheaply from a line needs none of its own.
        let mut work = FxHashMap::default();
        for &value in cone {
            if own_stage(lines, value).is_some() {
                continue;
            }
            let of_sources = sources(value).into_iter().filter_map(|source| work.get(&source).copied());
            let (own, [first, last]) =
                (of_sources.fold(self.facts.work(value), u32::saturating_add), needed[&value]);
            if first < last && own > WORTH_A_LINE {
                lines.push(Buffered { value, border: Border::Nearest, stage: first });
            } else {
                work.insert(value, own);
            }
        }
    }
}

/// Finds how far ahead each stage runs, and so how many rows each line buffer holds.
pub(super) fn measure(pass: &mut Pass, buffered: &[Buffered]) {
    // Each read of a line: the lead of its reader, and how many rows it reaches up or down.
    let mut reads = Vec::new();
    for stage in (0..pass.stages.len()).rev() {
        let own = reads.iter().filter(|&&(line, ..): &&(usize, usize, usize)| buffered[line].stage == stage);
        let lead = own.map(|&(_, lead, rows)| lead + rows).max().unwrap_or(0);
        pass.stages[stage].lead = lead;
        for operand in pass.stages[stage].kernel.operands.iter().filter(|operand| !operand.is_written) {
            if let Rows::Line(line) = operand.rows {
                let [margin, rows] =
                    [operand.reach.x, operand.reach.y].map(|span| span.high.max(-span.low) as usize);
                pass.lines[line].margin = pass.lines[line].margin.max(margin);
                reads.push((line, lead, rows));
            }
        }
    }
    let step = pass.step();
    for (position, line) in pass.lines.iter_mut().enumerate() {
        let behind = reads
            .iter()
            .filter(|read| read.0 == position)
            .map(|&(_, lead, rows)| pass.stages[buffered[position].stage].lead + rows - lead);
        line.rows = step + behind.max().unwrap_or(0);
    }
}
