//! A listing, and what the mapper has to say about it.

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

pub struct Mapping {
    pub assembly: String,
    pub predicted_cycles: u64,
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
        assembly: mapped.assembly,
        predicted_cycles: mapped.predicted_cycles,
        loops: mapped.loops.iter().map(report).collect(),
        notes: mapped.notes.into_iter().map(note).collect(),
        provenance: Provenance::new(mapped.origins, &module),
    })
}
