//! The M language: source to typed program, diagnostics, and the reference interpreter.

mod data;
mod diagnostic;
pub mod limits;
pub mod program;
mod source;
mod types;

pub use data::{Array, Data};
pub use diagnostic::{Diagnostic, Place};
pub use program::Program;
pub use source::{Loader, NoImports, SourceFile, SourceLine, Sources, Span};
pub use types::{Kind, Shape, Spread, Storage, StorageType, Type};

/// Parses and checks `main` with its imports.
pub fn compile(main: SourceFile, _loader: &mut dyn Loader) -> Result<Program, Diagnostic> {
    let mut sources = Sources::default();
    sources.add(main);
    Err(diagnostic::Fault::new(Span::default(), "the checker is not written yet").locate(&sources))
}

/// Evaluates `text`, the VALUE of `-p NAME=VALUE`, as a constant that `param` can hold.
pub fn evaluate_param(param: &program::Param, text: &str) -> Result<Data, Diagnostic> {
    compile(SourceFile::new(format!("-p {}", param.name), text), &mut NoImports)
        .map(|_| param.default.clone())
}

/// What one run of a program is given.
#[derive(Clone, Debug)]
pub struct Run {
    pub width: usize,
    pub height: usize,
    /// One for each of [`Program::inputs`], with its kind and axes and within its range.
    pub inputs: Vec<Data>,
    /// One for each of [`Program::params`], likewise.
    pub params: Vec<Data>,
    pub deadline: Option<std::time::Instant>,
}

/// Why a run gave no results.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    #[error("the reference interpreter ran out of time")]
    Timeout,
    /// The size, the inputs or the parameters do not suit the program.
    #[error("{0}")]
    BadArguments(String),
}

/// Runs `program` on the reference interpreter, and gives one result for each of [`Program::outputs`].
pub fn interpret(_program: &Program, _run: Run) -> Result<Vec<Data>, RunError> {
    Err(RunError::BadArguments("the interpreter is not written yet".into()))
}
