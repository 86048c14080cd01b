//! Runs short pieces of assembly under a standard header.

use mmap_array_sim::{Program, Run, RunOptions};

pub fn run_listing(text: &str, values: &[(&str, &[u8])]) -> Result<Run, String> {
    let program = Program::assemble(text, "test.s").map_err(|error| error.to_string())?;
    program.run(values, &RunOptions::default()).map_err(|error| error.to_string())
}
