//! Finds how far ahead each phase of a pass runs, the order of their calls, and so the size of each line buffer.
//!
//! A phase is called only when a reader needs its next rows. So a row is mostly still in the first-level cache when it is
//! read, even if a later kernel takes many rows at a time.

use ir::Border;

use super::commands::RowPass;
use super::lines::{Buffered, Filler};
use crate::rows::RowSet;

/// A phase's read of a line buffer.
#[derive(Clone, Copy)]
struct Read {
    line: usize,
    writer: usize,
    /// How many rows it reaches up or down. A mirror at an edge turns one into the other.
    rows: usize,
}

pub(super) fn measure(pass: &mut RowPass, buffered: &[Buffered]) {
    let mut reads = vec![Vec::new(); pass.phases.len()];
    for reader in (0..pass.phases.len()).rev() {
        let (earlier, [phase, ..]) = pass.phases.split_at_mut(reader) else { unreachable!("it is a phase") };
        for operand in phase.operands().iter().filter(|operand| !operand.is_written) {
            let RowSet::Line(line) = operand.rows else { continue };
            let [columns, rows] = [operand.reach.x, operand.reach.y].map(|span| span.furthest() as usize);
            // A median reads the opposite edge from a line, which then holds the whole image.
            let rows = if rows > 0 && operand.border == Border::Wrap { pass.size[1].max(rows) } else { rows };
            let (writer, outside) = (&mut earlier[buffered[line].phase], phase.outside + columns);
            let wraps = outside > 0 && operand.border == Border::Wrap;
            writer.lead = writer.lead.max(phase.lead + rows);
            writer.margin = writer.margin.max(if wraps { pass.size[0] } else { phase.margin + columns });
            if buffered[line].filler == Filler::Extended {
                writer.outside = writer.outside.max(outside);
            }
            pass.lines[line].margin = pass.lines[line].margin.max(outside);
            reads[reader].push(Read { line, writer: buffered[line].phase, rows });
        }
    }
    // The lines of one phase are all computed as far as the widest.
    for (line, buffered) in pass.lines.iter_mut().zip(buffered) {
        let writer = &pass.phases[buffered.phase];
        (line.margin, line.rows) = (line.margin.max(writer.outside), writer.rows());
    }
    let (mut done, step) = (vec![0; pass.phases.len()], pass.step());
    for phase in (0..pass.phases.len()).rev() {
        while done[phase] < step {
            call(pass, &reads, &mut done, phase);
        }
    }
}

/// Adds the next call of a phase, after those that it needs. `done` has the rows of this step that each has computed.
fn call(pass: &mut RowPass, reads: &[Vec<Read>], done: &mut [usize], phase: usize) {
    let (first, rows) = (pass.phases[phase].lead + done[phase], pass.phases[phase].rows());
    let written =
        |pass: &RowPass, done: &[usize], read: &Read| pass.phases[read.writer].lead + done[read.writer];
    for read in &reads[phase] {
        while written(pass, done, read) < first + rows + read.rows {
            call(pass, reads, done, read.writer);
        }
    }
    for read in &reads[phase] {
        let held = written(pass, done, read) + read.rows - first;
        pass.lines[read.line].rows = pass.lines[read.line].rows.max(held);
    }
    pass.order.push((phase, done[phase]));
    done[phase] += rows;
}
