//! The one error type of the library.

/// What was at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A source, listing or description could not be read as text.
    File,
    /// The M program is mistaken, or passes a limit of the language.
    Program,
    /// A listing is mistaken, or did something illegal when it ran.
    Assembly,
    /// The target, a machine description, or another option.
    Options,
    /// An input, a parameter or an image size.
    Input,
    /// The program does not fit the simulated machine, or the run does not fit this computer's memory.
    TooBig,
    /// The run passed its deadline.
    Timeout,
    /// A fault in mmap itself.
    Internal,
}

/// A place in a source file or a listing. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: Option<usize>,
}

/// Displays as a complete message: the place, the cause and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    /// The cause and the remedy of a mistake in a program.
    parts: Option<Box<(String, Option<String>)>>,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// The message without the place, the quoted line and the remedy of a mistake in a program.
    pub fn cause(&self) -> &str {
        self.parts.as_ref().map_or(&self.message, |parts| &parts.0)
    }

    /// What to do about a mistake in a program.
    pub fn remedy(&self) -> Option<&str> {
        self.parts.as_ref()?.1.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Error {
        Error { kind, message: message.to_string(), location: None, parts: None }
    }

    pub(crate) fn input(message: impl ToString) -> Error {
        Error::new(ErrorKind::Input, message)
    }

    pub(crate) fn options(message: impl ToString) -> Error {
        Error::new(ErrorKind::Options, message)
    }

    pub(crate) fn at(self, file: &str, line: usize, column: Option<usize>) -> Error {
        Error { location: Some(Location { file: file.into(), line, column }), ..self }
    }
}

impl Error {
    pub(crate) fn of_program(mistake: mlang::Diagnostic) -> Error {
        let place = &mistake.place;
        let error = Error::new(ErrorKind::Program, &mistake).at(&place.file, place.line, Some(place.column));
        Error { parts: Some(Box::new((mistake.message, mistake.remedy))), ..error }
    }

    pub(crate) fn of_host(error: host::Error) -> Error {
        let kind = match error {
            host::Error::MissingIsa { .. } | host::Error::NoCodePages(_) => ErrorKind::Options,
            host::Error::GatherTooBig { .. } | host::Error::OutOfMemory { .. } => ErrorKind::TooBig,
            host::Error::Timeout => ErrorKind::Timeout,
            host::Error::Backend(_) => ErrorKind::Internal,
        };
        Error::new(kind, error)
    }

    pub(crate) fn of_export(error: export::Error) -> Error {
        let kind = match error {
            export::Error::NoCompiler { .. } | export::Error::Refused { .. } | export::Error::Loading(_) => {
                ErrorKind::Options
            }
            export::Error::Files(_) => ErrorKind::File,
            export::Error::OutOfMemory { .. } => ErrorKind::TooBig,
            export::Error::Stopped => ErrorKind::Timeout,
            export::Error::Status(_) => ErrorKind::Internal,
        };
        Error::new(kind, error)
    }

    pub(crate) fn of_codegen(error: codegen::Error) -> Error {
        match error {
            codegen::Error::TooBig { .. } => Error::new(ErrorKind::TooBig, error),
            codegen::Error::Internal(_) => Error::new(ErrorKind::Internal, error),
        }
    }
}
