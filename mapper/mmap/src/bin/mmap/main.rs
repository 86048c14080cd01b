//! The `mmap` command.

mod align;
mod batch;
mod binding;
mod check;
mod command_line;
mod compare;
mod console;
mod failure;
mod files;
mod inspect;
mod job;
mod outcome;
mod page;
mod progress;
mod report;
mod run;
mod sweep;
mod targets;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use clap::Parser;
use mmap_compiler::{Executable, Program};

use command_line::{Command, CommandLine};
use failure::Failure;
use outcome::Outcome;

fn main() -> ExitCode {
    panic::set_hook(Box::new(|panic| exit(Failure::internal(panic))));
    let command = CommandLine::parse().into_command();
    command.and_then(execute_in_time).and_then(deliver).unwrap_or_else(|failure| exit(failure))
}

fn exit(failure: Failure) -> ! {
    console::eprint(format_args!("{}\n", failure.message()));
    std::process::exit(failure.status())
}

/// The work runs on a thread of its own, so that the timeout covers every part of it.
fn execute_in_time(command: Command) -> Result<Outcome, Failure> {
    let timeout = command.job_flags().and_then(|flags| flags.timeout).unwrap_or(Duration::MAX);
    if let Some(threads) = command.job_flags().and_then(|flags| flags.threads) {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
        pool.build_global()
            .map_err(|cause| Failure::user(format!("cannot start {threads} threads: {cause}")))?;
    }
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .stack_size(job::STACK_BYTES)
        .spawn(move || sender.send(execute(&command)).ok())
        .map_err(|cause| Failure::user(format!("cannot start a thread: {cause}")))?;
    receiver.recv_timeout(timeout).map_err(|error| match error {
        RecvTimeoutError::Timeout => {
            files::abandon();
            Failure::user(format!("out of time: the timeout of {} s was reached", timeout.as_secs_f64()))
        }
        RecvTimeoutError::Disconnected => Failure::internal(error),
    })?
}

fn execute(command: &Command) -> Result<Outcome, Failure> {
    match command {
        Command::Run(flags) => run::run(flags),
        Command::Batch(flags) => batch::run(flags),
        Command::Sweep(flags) => sweep::sweep(flags),
        Command::Completions { shell } => {
            Ok(Outcome { stdout: CommandLine::completions(*shell), ..Outcome::default() })
        }
        Command::Compare(flags) => compare::compare(flags),
        Command::Targets { name, overrides } => targets::show(name.as_deref(), overrides),
        Command::Check { files } => check(files),
    }
}

fn check(files: &[PathBuf]) -> Result<Outcome, Failure> {
    let mistake = |file: &PathBuf| {
        if job::is_listing(file) { Executable::load(file, &[]).err() } else { Program::load(file).err() }
    };
    let failure = files.iter().filter_map(mistake).map(Failure::from).reduce(Failure::and);
    failure.map_or(Ok(Outcome::default()), Err)
}

fn deliver(outcome: Outcome) -> Result<ExitCode, Failure> {
    // Printing comes first: once the files are in place, nothing may fail.
    console::print(&outcome.stdout)?;
    files::commit(&outcome.files)?;
    console::eprint(&outcome.stderr);
    for mismatch in &outcome.mismatches {
        console::eprint(format_args!("mismatch: {mismatch}\n"));
    }
    Ok(ExitCode::from(u8::from(!outcome.mismatches.is_empty())))
}
