//! The subcommands. Each module declares the flags that it reads.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::compare::CompareFlags;
use crate::diagnose::CheckFlags;
use crate::export::ExportFlags;
use crate::failure::Failure;
use crate::job::JobFlags;
use crate::run::{ResultFlags, RunFlags};
use crate::sweep::SweepFlags;
use crate::{batch, files};

const EXAMPLES: &str = "\
Examples:
  mmap segment.m                                  Map: assembly on stdout, a summary on stderr
  mmap segment.m -i photo.png -o region.png       Map, simulate, validate and write
  mmap sobel.m --target host -i photos/ -o edges/ Run natively, on a folder of images
  mmap sobel.m --target ddmp -i photo.png --tune  Try several listings, and keep the fastest
  mmap segment.m -i photo.png --report run.html   A page with pictures, and the cycles of each line
  mmap motion.m -i clip.tif -o moving.tif         Run on each frame, keeping the program's state
  mmap sepia.frag -i photo.png -o old.png         Run a GLSL ES fragment shader
  mmap export segment.m -o segment.c              One C file and its header, for your own software
  mmap sobel.s -i photo.png -o edges.png          Assemble and run a listing
  mmap compare sobel.m sobel.s -i photo.png       Generated code beside hand-written
  mmap sweep sobel.m -i photo.png --vary rows=16,32,64
                                                  The cycles on arrays of several sizes

Exit status: 0 success; 1 outputs differ; 2 a bad program, file or flag, or a limit; 3 a fault in mmap.";

const SWEEP_EXAMPLES: &str = "\
Examples:
  mmap sweep sobel.m -i photo.png --vary rows,columns=16,32,64,128
  mmap sweep sobel.m -i photo.png --target ddmp --vary dma.bytes_per_cycle=8,32 --vary registers=32,64 --csv
  mmap sweep sobel.m -i photo.png --vary size=256x256,1024x1024 --vary target=mesh64,ddmp
  mmap sweep segment.m -i photo.png --vary tolerance=10,20,40

`mmap targets NAME` shows a machine's fields. For `size`, the input is cut or repeated.";

/// Maps an image algorithm in the M language onto a processor array, simulates it and validates the result.
#[derive(Parser)]
#[command(name = "mmap", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, args_override_self = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    /// An M program, a fragment shader (.frag), or a listing (.s)
    #[arg(required = true)]
    program: Option<PathBuf>,
    /// Further inputs of a batch. Without this, clap would also call a stray file a misplaced subcommand.
    #[arg(hide = true)]
    strays: Vec<PathBuf>,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    results: ResultFlags,
}

impl CommandLine {
    pub fn into_command(self) -> Result<Command, Failure> {
        let CommandLine { command, program, strays, job, results } = self;
        let program = program.unwrap_or_default();
        if command.is_none() && batch::is_batch(&job.inputs, &results.outputs, !strays.is_empty()) {
            return Ok(Command::Batch(RunFlags { program, more_files: strays, job, results }));
        }
        let Some(stray) = strays.first() else {
            return Ok(command.unwrap_or(Command::Run(RunFlags {
                program,
                more_files: strays,
                job,
                results,
            })));
        };
        let remedy = if program.extension().is_some() {
            "give an input with -i and an output with -o; for many inputs, -o names a folder, as in -o results/, or a file that holds frames"
        } else {
            "the commands are compare, sweep, export, check, targets and completions, and they come before any flag"
        };
        Err(Failure::user(format!(
            "unexpected `{}` after `{}`; {remedy}",
            stray.display(),
            program.display()
        )))
    }

    pub fn completions(shell: Shell) -> String {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut CommandLine::command(), "mmap", &mut script);
        String::from_utf8_lossy(&script).into()
    }
}

#[derive(Subcommand)]
pub enum Command {
    #[command(skip)]
    Run(RunFlags),
    #[command(skip)]
    Batch(RunFlags),
    /// Run a program and a hand-written listing on the same input, and show them side by side
    Compare(CompareFlags),
    /// Map and run a program for each of several machines, image sizes, constants or parameters
    #[command(after_help = SWEEP_EXAMPLES)]
    Sweep(SweepFlags),
    /// Write a program as one C file and its header, for images of any size
    #[command(after_help = "Example:\n  mmap export segment.m -o segment.c")]
    Export(ExportFlags),
    /// Report the mistakes in programs, shaders or listings, and nothing else
    Check(CheckFlags),
    /// List the targets, or print one as TOML
    Targets {
        /// A target, or a description file
        name: Option<String>,
        /// Override a field of the description
        #[arg(long = "set", value_name = "KEY=VALUE", requires = "name")]
        overrides: Vec<String>,
    },
    /// Print the script that completes mmap's flags in a shell
    #[command(after_help = "Example:\n  source <(mmap completions bash)")]
    Completions { shell: Shell },
}

/// Looks at the words alone, so that it also answers for a command line that does not parse.
pub fn asks_for_json() -> bool {
    std::env::args_os().skip(1).take_while(|word| word != "--").any(|word| word == "--json")
}

impl Command {
    /// Whether a file is to go to standard output.
    pub fn writes_to_stdout(&self) -> bool {
        match self {
            Command::Run(flags) | Command::Batch(flags) => flags.results.writes_to_stdout(),
            Command::Compare(CompareFlags { page, .. }) | Command::Sweep(SweepFlags { page, .. }) => {
                page.report.as_deref().is_some_and(files::is_standard)
            }
            Command::Export(_)
            | Command::Check { .. }
            | Command::Targets { .. }
            | Command::Completions { .. } => false,
        }
    }

    pub fn job_flags(&self) -> Option<&JobFlags> {
        match self {
            Command::Run(flags) | Command::Batch(flags) => Some(&flags.job),
            Command::Compare(CompareFlags { job, .. }) | Command::Sweep(SweepFlags { job, .. }) => Some(job),
            Command::Export(_)
            | Command::Check { .. }
            | Command::Targets { .. }
            | Command::Completions { .. } => None,
        }
    }
}
