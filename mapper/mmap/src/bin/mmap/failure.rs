//! Why the command stopped, and its exit status.

use std::fmt::Display;
use std::path::Path;

use clap::error::{ContextKind, ContextValue};
use mmap_compiler::{Error, ErrorKind};
use serde_json::{Map, Value, json};

const USERS_FAULT: i32 = 2;
const OUR_FAULT: i32 = 3;

#[derive(Clone, Debug)]
pub struct Failure {
    status: i32,
    message: String,
    /// What `--json` says of it.
    fields: Box<Map<String, Value>>,
}

/// A file, and perhaps a place in it. Lines and columns count from 1.
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
}

impl Place {
    pub fn of(path: &Path) -> Place {
        Place { file: path.to_string_lossy().into(), line: None, column: None }
    }
}

impl Failure {
    fn new(status: i32, kind: &str, message: String, cause: &str) -> Failure {
        let fields = [
            ("error", json!(cause)),
            ("kind", json!(kind)),
            ("place", Value::Null),
            ("remedy", json!(remedy_in(cause))),
        ];
        Failure {
            status,
            message,
            fields: Box::new(fields.into_iter().map(|(key, value)| (key.into(), value)).collect()),
        }
    }

    /// The program, a file or the command line is at fault, or a limit was reached.
    pub fn user(message: impl Display) -> Failure {
        Failure::new(USERS_FAULT, "usage", format!("error: {message}"), &message.to_string())
    }

    pub fn of_file(message: impl Display, place: Place) -> Failure {
        Failure::user(message).with("kind", "file").at(place)
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Failure {
        let name = if path == Path::new("-") { "to standard output".into() } else { path.to_string_lossy() };
        Failure::of_file(format!("cannot write {name}: {cause}"), Place::of(path))
    }

    /// Sets a field of its JSON object.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Failure {
        self.fields.insert(key.into(), value.into());
        self
    }

    fn at(self, Place { file, line, column }: Place) -> Failure {
        self.with("place", json!({"file": file, "line": line, "column": column}))
    }

    pub fn internal(cause: impl Display) -> Failure {
        let version = env!("CARGO_PKG_VERSION");
        let remedy = "Please report it on the project's issue tracker, with this message,\n\
                      the program and the command line. Meanwhile, -O0 or --target ref may avoid it.";
        let message = format!("internal error: {cause}\nThis is a fault in mmap {version}. {remedy}");
        Failure::new(OUR_FAULT, "internal", message, &cause.to_string())
            .with("remedy", remedy.replace('\n', " "))
    }

    /// Both messages, with the graver status and the fields of the first.
    pub fn and(self, next: Failure) -> Failure {
        Failure {
            status: self.status.max(next.status),
            message: format!("{}\n{}", self.message, next.message),
            ..self
        }
    }

    pub fn json(&self) -> Map<String, Value> {
        (*self.fields).clone()
    }

    /// As one of several in a list, where `error` is the whole message.
    pub fn json_item(&self) -> Map<String, Value> {
        self.clone().with("error", self.cause()).json()
    }

    pub fn status(&self) -> i32 {
        self.status
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn is_ours(&self) -> bool {
        self.status == OUR_FAULT
    }

    /// The message, for use inside another.
    pub fn cause(&self) -> &str {
        self.message.strip_prefix("error: ").unwrap_or(&self.message)
    }

    /// Another message with the same status and kind.
    pub fn reworded(self, message: impl Display) -> Failure {
        Failure { status: self.status, ..Failure::user(message) }.with("kind", self.fields["kind"].clone())
    }
}

/// Messages give the cause, a semicolon and the remedy. A type in backquotes has semicolons of its own.
fn remedy_in(message: &str) -> Option<&str> {
    let line = message.lines().next()?;
    let mut outside =
        line.match_indices("; ").filter(|&(at, _)| line[..at].matches('`').count().is_multiple_of(2));
    outside.next().map(|(at, separator)| &line[at + separator.len()..])
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::Internal => return Failure::internal(error),
            ErrorKind::File => "file",
            ErrorKind::Program => "program",
            ErrorKind::Assembly => "listing",
            ErrorKind::TooBig => "limit",
            ErrorKind::Timeout => "timeout",
            _ => "usage",
        };
        let heading = if error.kind() == ErrorKind::Program { "" } else { "error: " };
        let mut failure = Failure::new(USERS_FAULT, kind, format!("{heading}{error}"), error.cause());
        if let Some(remedy) = error.remedy() {
            failure = failure.with("remedy", remedy);
        }
        match error.location() {
            Some(place) => {
                failure.at(Place { file: place.file.clone(), line: Some(place.line), column: place.column })
            }
            None => failure,
        }
    }
}

impl From<clap::Error> for Failure {
    fn from(error: clap::Error) -> Failure {
        let message = error.render().to_string();
        let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        let cause = cause.lines().map(str::trim).collect::<Vec<_>>().join(" ");
        let tip = message.lines().find_map(|line| line.trim().strip_prefix("tip: "));
        let flag = error.get(ContextKind::InvalidArg).map(ContextValue::to_string);
        let place = flag.as_deref().and_then(|flag| flag.split(' ').next()).map(|flag| json!({"flag": flag}));
        Failure::new(USERS_FAULT, "usage", message.trim_end().into(), &cause)
            .with("place", place)
            .with("remedy", tip.unwrap_or("`mmap --help` describes the flags"))
    }
}

/// Fails for the first of `flags` that is given.
pub fn refuse_flags(flags: &[(&str, bool)], reason: &str) -> Result<(), Failure> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Failure::user(format!("{flag} does not apply here: {reason}"))
            .with("place", json!({"flag": flag}))),
        None => Ok(()),
    }
}

#[test]
fn a_fault_of_ours_exits_3_and_says_how_to_report_it() {
    let failure = Failure::user("a bad file").and(Failure::internal("a broken rule"));
    assert_eq!(failure.status(), 3);
    assert!(failure.message.contains("a broken rule") && failure.message.contains("report it"));
}
