//! The language, tested from source text to diagnostics and results.

mod cases;
mod frames;
mod imports;
mod limits;
mod maths;
mod predefined;
mod sizes;
mod templates;

use mmap_mlang::{Data, Diagnostic, NoImports, Program, Run, SourceFile, compile, interpret};

fn check(source: &str) -> Result<Program, Diagnostic> {
    compile(SourceFile::new("p.m", source), &mut NoImports)
}

fn accepted(source: &str) -> Program {
    check(source).unwrap_or_else(|diagnostic| panic!("{diagnostic}"))
}

/// A run with the default parameters.
fn default_run(program: &Program, width: usize, height: usize, inputs: Vec<Data>) -> Run {
    let params = program.params.iter().map(|param| param.default.clone()).collect();
    Run { width, height, inputs, params, deadline: None }
}

/// The results of a program that has no inputs.
fn results(program: &Program, width: usize, height: usize) -> Vec<Data> {
    interpret(program, default_run(program, width, height, vec![])).unwrap()
}
