//! Why the command stopped, and its exit status.

use std::fmt::Display;
use std::path::Path;

use mmap_compiler::{Error, ErrorKind};

const USERS_FAULT: i32 = 2;
const OUR_FAULT: i32 = 3;

#[derive(Clone, Debug)]
pub struct Failure {
    status: i32,
    message: String,
}

impl Failure {
    /// The program, a file or the command line is at fault, or a limit was reached.
    pub fn user(message: impl Display) -> Failure {
        Failure { status: USERS_FAULT, message: format!("error: {message}") }
    }

    pub fn unwritable(path: &Path, cause: impl Display) -> Failure {
        Failure::user(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn internal(cause: impl Display) -> Failure {
        let version = env!("CARGO_PKG_VERSION");
        let message = format!(
            "internal error: {cause}\n\
             This is a fault in mmap {version}. Please report it on the project's issue tracker, with this message,\n\
             the program and the command line. Meanwhile, -O0 or --target ref may avoid it."
        );
        Failure { status: OUR_FAULT, message }
    }

    /// Both messages, with the graver status.
    pub fn and(self, next: Failure) -> Failure {
        Failure {
            status: self.status.max(next.status),
            message: format!("{}\n{}", self.message, next.message),
        }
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

    /// Another message with the same status.
    pub fn reworded(self, message: impl Display) -> Failure {
        Failure { status: self.status, ..Failure::user(message) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        match error.kind() {
            ErrorKind::Internal => Failure::internal(error),
            ErrorKind::Program => Failure { status: USERS_FAULT, message: error.to_string() },
            _ => Failure::user(error),
        }
    }
}

/// Fails for the first of `flags` that is given.
pub fn refuse_flags(flags: &[(&str, bool)], reason: &str) -> Result<(), Failure> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Failure::user(format!("{flag} does not apply here: {reason}"))),
        None => Ok(()),
    }
}

#[test]
fn a_fault_of_ours_exits_3_and_says_how_to_report_it() {
    let failure = Failure::user("a bad file").and(Failure::internal("a broken rule"));
    assert_eq!(failure.status(), 3);
    assert!(failure.message.contains("a broken rule") && failure.message.contains("report it"));
}
