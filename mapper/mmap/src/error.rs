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
    /// The run was cancelled.
    Cancelled,
}

/// A place in a source file or a listing. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: Option<usize>,
    /// The line and the column just after the last character, where those are known.
    pub end: Option<(usize, usize)>,
}

/// Displays as a complete message: the place, the cause and, where there is one, the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    location: Option<Box<Location>>,
    parts: Option<Box<Parts>>,
}

/// What the message about a mistake in a program is made of.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    cause: String,
    remedy: Option<String>,
    note: Option<Box<str>>,
    calls: Vec<(String, Location)>,
}

impl Location {
    fn of(place: mlang::Place) -> Location {
        Location { file: place.file, line: place.line, column: Some(place.column), end: Some(place.end) }
    }
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn location(&self) -> Option<&Location> {
        self.location.as_deref()
    }

    /// The message without the place, the quoted line and the remedy of a mistake in a program.
    pub fn cause(&self) -> &str {
        self.parts.as_ref().map_or(&self.message, |parts| &parts.cause)
    }

    /// What to do about a mistake in a program.
    pub fn remedy(&self) -> Option<&str> {
        self.parts.as_ref()?.remedy.as_deref()
    }

    /// What a function of M's library was given, if the mistake showed inside it.
    pub fn note(&self) -> Option<&str> {
        self.parts.as_ref()?.note.as_deref()
    }

    /// The calls that led to a mistake in a program, innermost first, each with its function's name.
    pub fn calls(&self) -> &[(String, Location)] {
        self.parts.as_ref().map_or(&[], |parts| &parts.calls)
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
        Error { location: Some(Box::new(Location { file: file.into(), line, column, end: None })), ..self }
    }
}

impl Error {
    pub(crate) fn of_program(mistake: mlang::Diagnostic) -> Error {
        let error = Error::new(ErrorKind::Program, &mistake);
        let mlang::Diagnostic { message: cause, place, note, remedy, calls } = mistake;
        let calls = calls.into_iter().map(|(function, place)| (function, Location::of(place))).collect();
        let parts = Some(Box::new(Parts { cause, remedy, note, calls }));
        Error { location: Some(Box::new(Location::of(*place))), parts, ..error }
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
