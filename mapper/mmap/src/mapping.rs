//! The bridge to the mapper: from a typed program to assembly text.

use std::sync::Arc;

use codegen::Request;
use kernel::Style;
use machine::{Description, Machine};

use crate::inspection::Provenance;
use crate::native::{self, Native};
use crate::{Error, ErrorKind, Options, Program};

/// As many again as the language allows a program.
const MOST_ADDED_BY_SPLITTING: u64 = 1_000_000;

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

pub fn map(program: &mlang::Program, machine: &Machine, options: &Options) -> Result<Mapping, Error> {
    map_in_style(program, machine, options, None)
}

pub fn map_in_style(
    program: &mlang::Program,
    machine: &Machine,
    options: &Options,
    style: Option<Style>,
) -> Result<Mapping, Error> {
    let module = optimised(program, options)?;
    let (module, mapped) = map_module(module, machine, options, Request { stage: None, style })?;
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

pub fn emit(whole: &Program, options: &Options, stage: Stage) -> Result<String, Error> {
    let program = &whole.typed;
    let kept = match stage {
        Stage::Lowered => return Ok(lowered(program, options).to_string()),
        Stage::Ir => return Ok(optimised(program, options)?.to_string()),
        Stage::Nests => Some(codegen::DumpStage::Nests),
        Stage::Lir => Some(codegen::DumpStage::Lir),
        Stage::Mir => Some(codegen::DumpStage::Mir),
        Stage::Asm => None,
    };
    if let Some(Description::Host(machine)) = &options.target.description {
        return Ok(Native::compile(whole, machine, options, kept)?.text().into());
    }
    if options.target.is_analogue() && stage == Stage::Asm {
        return Ok(whole.compile(options)?.assembly().unwrap_or_default().into());
    }
    let no_stage =
        || Error::options(format!("the target `{}` has no stage `{}`", options.target.name(), stage.name()));
    let machine = options.target.machine().ok_or_else(no_stage)?;
    let (_, mapped) =
        map_module(optimised(program, options)?, machine, options, Request { stage: kept, style: None })?;
    Ok(mapped.dump.unwrap_or(mapped.assembly))
}

fn lowered(program: &mlang::Program, options: &Options) -> ir::Module {
    let mut module = ir::lower(program, [options.size.width() as u32, options.size.height() as u32]);
    module.costs = match options.target.machine() {
        Some(Machine::Mesh(mesh)) => mesh::costs::for_optimiser(mesh, module.size),
        Some(Machine::Dsp(dsp)) => dsp_codegen::costs::for_optimiser(dsp, module.size),
        None if matches!(options.target.description, Some(Description::Host(_))) => {
            native::costs(module.size)
        }
        None => module.costs,
    };
    module
}

pub fn optimised(program: &mlang::Program, options: &Options) -> Result<ir::Module, Error> {
    let mut module = lowered(program, options);
    ir::optimise(&mut module, &options.passes.0);
    match ir::growth_by_splitting(&module) {
        ..=MOST_ADDED_BY_SPLITTING => Ok(module),
        added => Err(Error::new(
            ErrorKind::TooBig,
            format!(
                "writing out the elements of arrays in images adds {added} operations; the limit is {MOST_ADDED_BY_SPLITTING}"
            ),
        )),
    }
}

fn map_module(
    module: ir::Module,
    machine: &Machine,
    options: &Options,
    request: Request,
) -> Result<(ir::Module, codegen::Mapped), Error> {
    crate::versions::map_best(module, &options.passes.0, |module| {
        map_within_memory(module, machine, options, request)
    })
}

/// The optimiser only estimates the memory that the rows of an f32 template take. If that was too little, it gets fewer.
fn map_within_memory(
    module: ir::Module,
    machine: &Machine,
    options: &Options,
    request: Request,
) -> Result<(ir::Module, codegen::Mapped), Error> {
    if !ir::buffers_row_sums(&module) {
        return map_as_it_is(module, machine, options, request);
    }
    let (rows, mut refusal) = (module.costs.buffered_rows, None);
    for buffered_rows in [rows, rows / 2, rows / 4, 0] {
        let mut module = module.clone();
        module.costs.buffered_rows = buffered_rows;
        match map_as_it_is(module, machine, options, request) {
            Err(error) if error.kind() == ErrorKind::TooBig => refusal = refusal.or(Some(error)),
            outcome => return outcome,
        }
    }
    Err(refusal.expect("there was a try"))
}

fn map_as_it_is(
    mut module: ir::Module,
    machine: &Machine,
    options: &Options,
    request: Request,
) -> Result<(ir::Module, codegen::Mapped), Error> {
    let passes = &options.passes.0;
    ir::legalise(&mut module, passes);
    let mapped = match machine {
        Machine::Mesh(mesh) => mesh::map(&module, mesh, passes, request),
        Machine::Dsp(dsp) => dsp_codegen::map(&module, dsp, passes, request),
    };
    let mapped = mapped.map_err(|error| match error {
        codegen::Error::TooBig { .. } => Error::new(ErrorKind::TooBig, error),
        codegen::Error::Internal(_) => Error::new(ErrorKind::Internal, error),
    })?;
    Ok((module, mapped))
}
