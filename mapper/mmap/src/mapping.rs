//! The bridge to the mapper: from a typed program to assembly text.

use machine::Machine;

use crate::{Error, ErrorKind, Location, Options};

/// A form that a program takes on its way to assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// The image IR before optimisation.
    Lowered,
    /// The optimised image IR.
    Ir,
    /// Loop nests over each PE's pixels.
    Nests,
    /// Scalar operations in loops, before instruction selection.
    Lir,
    /// Machine operations, before scheduling and register allocation.
    Mir,
    /// The listing.
    Asm,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: &[Stage] = &[Stage::Lowered, Stage::Ir, Stage::Nests, Stage::Lir, Stage::Mir, Stage::Asm];

    /// The name that `--emit` takes.
    pub fn name(self) -> &'static str {
        ["lowered", "ir", "nests", "lir", "mir", "asm"][self as usize]
    }
}

/// An innermost loop of the generated code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    pub location: Location,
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
    pub location: Location,
    pub text: String,
}

pub struct Mapping {
    pub assembly: String,
    pub loops: Vec<Loop>,
    pub notes: Vec<Note>,
}

pub fn map(_program: &mlang::Program, machine: &Machine, _options: &Options) -> Result<Mapping, Error> {
    Err(Error::new(ErrorKind::Internal, format!("there is no mapper for {}", machine.name())))
}

pub fn emit(program: &mlang::Program, options: &Options, stage: Stage) -> Result<String, Error> {
    let no_stage =
        || Error::options(format!("the target `{}` has no stage `{}`", options.target.name(), stage.name()));
    Ok(map(program, options.target.machine.as_ref().ok_or_else(no_stage)?, options)?.assembly)
}
