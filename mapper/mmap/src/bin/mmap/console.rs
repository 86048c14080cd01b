//! Printing that survives a closed pipe, and that keeps to one JSON object whatever ends the command.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use serde_json::{Map, Value};

use crate::failure::Failure;

static IS_STDOUT_A_FILE: AtomicBool = AtomicBool::new(false);
static JSON: Mutex<Json> = Mutex::new(Json::Unopened);

/// How much of the command's object has been printed.
#[derive(PartialEq, Eq)]
enum Json {
    Unopened,
    InList,
    Closed,
}

/// Sends all later text to stderr, as stdout is to carry a file.
pub fn leave_stdout() {
    IS_STDOUT_A_FILE.store(true, Ordering::Relaxed);
}

/// A reader that has seen enough, such as `head`, is no failure. A full disk is.
pub fn print(text: &str) -> Result<(), Failure> {
    if IS_STDOUT_A_FILE.load(Ordering::Relaxed) {
        eprint(text);
        return Ok(());
    }
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::user(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Adds to the list that opens the command's object, so that a long one need not be held in memory.
pub fn print_json_item(list: &str, item: Map<String, Value>) -> Result<(), Failure> {
    let (mut json, item) = (JSON.lock().unwrap_or_else(PoisonError::into_inner), Value::from(item));
    match *json {
        Json::Unopened => {
            *json = Json::InList;
            print(&format!("{{\"{list}\":[{item}"))
        }
        Json::InList => print(&format!(",{item}")),
        Json::Closed => Ok(()),
    }
}

/// Prints the command's object, or the rest of it. Only the first call does anything.
pub fn print_json(fields: Map<String, Value>) -> Result<(), Failure> {
    let (mut json, object) =
        (JSON.lock().unwrap_or_else(PoisonError::into_inner), Value::from(fields).to_string());
    match std::mem::replace(&mut *json, Json::Closed) {
        Json::Unopened => print(&format!("{object}\n")),
        Json::InList => print(&format!("],{}\n", &object[1..])),
        Json::Closed => Ok(()),
    }
}

/// Ignores errors, since there is nowhere left to report them.
pub fn eprint(text: impl Display) {
    io::stderr().write_all(text.to_string().as_bytes()).ok();
}

pub fn note(text: impl Display) {
    eprint(format_args!("note: {text}\n"));
}
