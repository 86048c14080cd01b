//! A listing, and what the mapper has to say about it.

use std::fmt;
use std::sync::Arc;

use kernel::Style;

use crate::pipeline::{self, Product};
use crate::provenance::Provenance;
use crate::stage::Stage;
use crate::{Error, Options};

/// A line of an M program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct SourceLine {
    pub file: Arc<str>,
    /// Counted from 1.
    pub number: usize,
    /// Shortened, if it is long.
    pub text: Arc<str>,
}

impl SourceLine {
    pub(crate) fn of(module: &ir::Module, origin: ir::Origin) -> SourceLine {
        let line = &module.origins[origin];
        SourceLine { file: line.file.clone(), number: line.line as usize, text: line.text.clone() }
    }
}

/// An innermost loop of the generated code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    pub line: SourceLine,
    /// The initiation interval: cycles from the start of one iteration to the start of the next.
    pub ii: u64,
    /// The least interval that the loop's resources and recurrences allow.
    pub min_ii: u64,
    /// The resource or recurrence that sets `min_ii`.
    pub limit: String,
}

/// Something that the mapper chose for a source line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    pub line: SourceLine,
    pub text: String,
}

/// What the machine lacks for a faster plan. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shortage {
    /// Fields of the machine's description, and the values that the plan needs.
    pub needs: Vec<(&'static str, u64)>,
    /// The cycles that are expected of that plan.
    pub predicted_cycles: u64,
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let flags = Vec::from_iter(self.needs.iter().map(|(field, value)| format!("--set {field}={value}")));
        write!(
            f,
            "the machine is short of room: with `{}` it would take about {} cycles",
            flags.join(" "),
            self.predicted_cycles
        )
    }
}

pub struct Mapping {
    pub shortage: Option<Shortage>,
    pub assembly: String,
    pub predicted_cycles: u64,
    pub depends_on_data: bool,
    pub loops: Vec<Loop>,
    pub notes: Vec<Note>,
    pub provenance: Provenance,
}

/// Maps a program onto a simulated machine. A `style` overrides the one that the cost model would choose.
pub fn map(program: &mlang::Program, options: &Options, style: Option<Style>) -> Result<Mapping, Error> {
    let Product::Listing(module, mapped) = pipeline::run(program, options, Stage::Asm, style)? else {
        unreachable!("the machine is simulated")
    };
    let line = |origin| SourceLine::of(&module, origin);
    let report = |report: &codegen::LoopReport| Loop {
        line: line(report.origin),
        ii: report.ii,
        min_ii: report.min_ii,
        limit: report.limit.to_string(),
    };
    let note = |note: ir::Note| Note { line: line(note.origin), text: note.text };
    Ok(Mapping {
        shortage: mapped
            .shortage
            .map(|it| Shortage { needs: it.needs, predicted_cycles: it.predicted_cycles }),
        assembly: mapped.assembly,
        predicted_cycles: mapped.predicted_cycles,
        depends_on_data: mapped.depends_on_data,
        loops: mapped.loops.iter().map(report).collect(),
        notes: mapped.notes.into_iter().map(note).collect(),
        provenance: Provenance::new(mapped.origins, &module),
    })
}
