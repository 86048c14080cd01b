//! The results of a command, held back until it has ended.

use serde_json::{Map, Value};

use crate::files::NewFile;

/// What a command has to show and to write. It takes effect only once the command has ended in time.
#[derive(Default)]
pub struct Outcome {
    pub stdout: String,
    /// With `--json`, the fields of the command's object.
    pub json: Option<Map<String, Value>>,
    pub stderr: String,
    pub files: Vec<NewFile>,
    /// Sentences about outputs that differ. Any makes the exit status 1.
    pub mismatches: Vec<String>,
}
