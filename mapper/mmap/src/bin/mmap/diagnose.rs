//! `mmap check`: the mistakes in programs, shaders and listings, for a person or for an editor's list of problems.

use std::path::{Path, PathBuf};

use clap::Args;
use mmap_compiler::{Error, Executable, Language, Location, Program};
use serde_json::{Map, Value, json};

use crate::failure::Failure;
use crate::outcome::Outcome;
use crate::{files, job};

#[derive(Args)]
pub struct CheckFlags {
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Also print them as one JSON object, each with its start and its end
    #[arg(long)]
    json: bool,
    /// The file that `-` stands for, such as an editor's unsaved text. Imports are found beside it
    #[arg(long, value_name = "FILE")]
    stdin_name: Option<PathBuf>,
}

pub fn check(flags: &CheckFlags) -> Result<Outcome, Failure> {
    let mistake = |file: &PathBuf| check_file(file, flags.stdin_name.as_deref()).err();
    let failures: Vec<_> = flags.files.iter().filter_map(mistake).collect();
    let errors: Value = failures.iter().map(Failure::json).collect();
    match failures.into_iter().reduce(Failure::and) {
        Some(failure) => Err(failure.with("errors", errors)),
        None => Ok(Outcome {
            json: flags.json.then(|| Map::from_iter([("errors".into(), errors)])),
            ..Outcome::default()
        }),
    }
}

fn check_file(file: &Path, stdin_name: Option<&Path>) -> Result<(), Failure> {
    let text = files::is_standard(file).then(job::standard_input).transpose()?;
    let name = stdin_name.filter(|_| text.is_some()).unwrap_or(file);
    let error = match text {
        None if job::is_listing(name) => Executable::load(name, &[]).err(),
        None => Language::check(name).err(),
        Some(text) if stdin_name.is_none() => Program::parse("stdin", text).err(),
        Some(text) if job::is_listing(name) => Executable::assemble(&name.to_string_lossy(), text, &[]).err(),
        Some(text) => Language::check_text(name, text).err(),
    };
    error.map_or(Ok(()), |error| Err(described(error, name)))
}

fn described(error: Error, checked: &Path) -> Failure {
    let call = |(function, place): &(String, Location)| json!({"function": function, "file": place.file, "range": range(place)});
    Failure::from(error.clone())
        .with("checked", checked.to_string_lossy())
        .with("range", error.location().map(range))
        .with("note", error.note())
        .with("calls", error.calls().iter().map(call).collect::<Value>())
}

/// A place that is only a line reaches to the start of the next.
fn range(place: &Location) -> Value {
    let (line, column) = place.end.unwrap_or((place.line + 1, 1));
    json!({
        "start": {"line": place.line, "column": place.column.unwrap_or(1)},
        "end": {"line": line, "column": column},
    })
}
