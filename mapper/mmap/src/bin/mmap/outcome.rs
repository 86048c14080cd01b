//! The results of a command, held back until it has ended.

use crate::files::NewFile;

/// What a command has to show and to write. It takes effect only once the command has ended in time.
#[derive(Default)]
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    pub files: Vec<NewFile>,
    /// Sentences about outputs that differ. Any makes the exit status 1.
    pub mismatches: Vec<String>,
}
