//! The `mmap` command.

mod align;
mod batch;
mod binding;
mod check;
mod command_line;
mod compare;
mod console;
mod diagnose;
mod export;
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

use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use clap::Parser;

use command_line::{Command, CommandLine};
use failure::Failure;
use outcome::Outcome;

fn main() -> ExitCode {
    panic::set_hook(Box::new(|panic| exit(Failure::internal(panic))));
    let command = match CommandLine::try_parse() {
        Ok(line) => line.into_command(),
        Err(error) if error.use_stderr() && command_line::asks_for_json() => Err(error.into()),
        Err(error) => error.exit(),
    };
    if command.as_ref().is_ok_and(Command::writes_to_stdout) {
        console::leave_stdout();
    }
    command.and_then(execute_in_time).and_then(deliver).unwrap_or_else(|failure| exit(failure))
}

fn exit(failure: Failure) -> ! {
    files::abandon();
    if command_line::asks_for_json() {
        console::print_json(failure.json()).ok();
    }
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
            let seconds = timeout.as_secs_f64();
            Failure::user(format!("out of time: the timeout of {seconds} s was reached"))
                .with("kind", "timeout")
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
        Command::Export(flags) => export::export(flags),
        Command::Targets { name, overrides } => targets::show(name.as_deref(), overrides),
        Command::Check(flags) => diagnose::check(flags),
    }
}

fn deliver(outcome: Outcome) -> Result<ExitCode, Failure> {
    // Printing comes first: once the files are in place, nothing may fail.
    console::print(&outcome.stdout)?;
    if let Some(mut fields) = outcome.json {
        fields.extend(
            (!outcome.mismatches.is_empty())
                .then(|| ("mismatches".into(), outcome.mismatches.clone().into())),
        );
        console::print_json(fields)?;
    }
    files::commit(outcome.files)?;
    console::eprint(&outcome.stderr);
    for mismatch in &outcome.mismatches {
        console::eprint(format_args!("mismatch: {mismatch}\n"));
    }
    Ok(ExitCode::from(u8::from(!outcome.mismatches.is_empty())))
}
