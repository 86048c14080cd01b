//! Printing that survives a closed pipe.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::failure::Failure;

/// A reader that has seen enough, such as `head`, is no failure. A full disk is.
pub fn print(text: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::user(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Ignores errors, since there is nowhere left to report them.
pub fn eprint(text: impl Display) {
    io::stderr().write_all(text.to_string().as_bytes()).ok();
}

pub fn note(text: impl Display) {
    eprint(format_args!("note: {text}\n"));
}
