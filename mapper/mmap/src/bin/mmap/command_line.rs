//! The flags and subcommands.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};
use clap_complete::Shell;
use mmap_compiler::{Passes, Size, Stage};

use crate::batch;
use crate::failure::Failure;
use crate::inspect::InspectFlags;
use crate::page::PageFlags;
use crate::scamp::ScampFlags;
use crate::sweep::SweepFlags;

const EXAMPLES: &str = "\
Examples:
  mmap segment.m                                  Map: assembly on stdout, a summary on stderr
  mmap segment.m -i photo.png -o region.png       Map, simulate, validate and write
  mmap sobel.m --target host -i photos/ -o edges/ Run natively, on a folder of images
  mmap sobel.m --target ddmp -i photo.png --tune  Try several listings, and keep the fastest
  mmap segment.m -i photo.png --report run.html   A page with pictures, and the cycles of each line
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

`mmap targets NAME` shows a machine's fields. For `size`, the input is cut or repeated.";

/// Maps an image algorithm in the M language onto a processor array, simulates it and validates the result.
#[derive(Parser)]
#[command(name = "mmap", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, args_override_self = true)]
pub struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    /// An M program, or a listing (.s)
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
        if command.is_none() && batch::names_a_folder(&job.inputs, &results.outputs, !strays.is_empty()) {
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
            "give an input with -i and an output with -o; for many inputs, -o names a folder, as in -o results/"
        } else {
            "the commands are compare, sweep, check, targets and completions, and they come before any flag"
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
    /// Map and run a program for each of several machines or image sizes
    #[command(after_help = SWEEP_EXAMPLES)]
    Sweep(SweepFlags),
    /// Report the mistakes in programs or listings, and nothing else
    Check {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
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

impl Command {
    pub fn job_flags(&self) -> Option<&JobFlags> {
        match self {
            Command::Run(flags) | Command::Batch(flags) => Some(&flags.job),
            Command::Compare(CompareFlags { job, .. }) | Command::Sweep(SweepFlags { job, .. }) => Some(job),
            Command::Check { .. } | Command::Targets { .. } | Command::Completions { .. } => None,
        }
    }
}

pub struct RunFlags {
    pub program: PathBuf,
    /// In a batch, the inputs that follow the one after `-i`.
    pub more_files: Vec<PathBuf>,
    pub job: JobFlags,
    pub results: ResultFlags,
}

#[derive(Args)]
pub struct CompareFlags {
    /// The M program
    pub program: PathBuf,
    /// The listing, which sets the machine and the image size
    pub listing: PathBuf,
    /// Show the words of the two listings side by side
    #[arg(long)]
    pub align: bool,
    #[command(flatten)]
    pub page: PageFlags,
    #[command(flatten)]
    pub job: JobFlags,
}

/// What to compile for and what to run on.
#[derive(Args)]
pub struct JobFlags {
    /// ref, host, scamp5, meshN, meshWxH, ddmp or a TOML file [default: mesh64]
    #[arg(long)]
    pub target: Option<String>,
    /// Override a field of the machine description
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
    /// An input, or a folder of them. Unnamed files go to the inputs in order
    #[arg(short, long = "input", value_name = "[NAME=]FILE")]
    pub inputs: Vec<OsString>,
    /// Read pictures as the numbers that they store, such as a palette's indices
    #[arg(long)]
    pub stored: bool,
    /// A parameter, written as an M constant
    #[arg(short, long = "param", value_name = "NAME=VALUE")]
    pub params: Vec<String>,
    /// The image size, when no input gives one [default: the array's size on a mesh or scamp5; else 512x512]
    #[arg(long, value_name = "WxH")]
    pub size: Option<Size>,
    /// -O0 switches every optimisation off
    #[arg(short = 'O', value_name = "0", value_parser = ["0"], hide_possible_values = true)]
    pub unoptimised: Option<String>,
    /// Switch one optimisation off
    #[arg(long, value_name = "PASS", value_delimiter = ',', value_parser = PossibleValuesParser::new(Passes::names()))]
    pub disable: Vec<String>,
    /// Compare every output with the reference interpreter [default: on, but for host and ref]
    #[arg(long, overrides_with = "no_validate")]
    pub validate: bool,
    /// Do not run the reference interpreter
    #[arg(long)]
    pub no_validate: bool,
    /// Threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Run N times, and report the best time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub repeat: u32,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pub timeout: Option<Duration>,
    /// Print one JSON object in place of the text
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub scamp: ScampFlags,
}

/// What to do with the code and its outputs.
#[derive(Args)]
pub struct ResultFlags {
    /// An output, or a folder for many. Unnamed files go to the image outputs in order
    #[arg(short, long = "output", value_name = "[NAME=]FILE")]
    pub outputs: Vec<OsString>,
    /// Run, even with no -i, -o or --expect
    #[arg(long)]
    pub run: bool,
    /// A reference file that an output must match
    #[arg(long, value_name = "[NAME=]FILE")]
    pub expect: Vec<OsString>,
    /// The difference from a reference file that is allowed [default: 0]
    #[arg(long, value_name = "N", requires = "expect", value_parser = tolerance, allow_negative_numbers = true)]
    pub tolerance: Option<f64>,
    /// Draw where the outputs differ from the reference images
    #[arg(long, value_name = "FILE", requires = "expect")]
    pub diff: Option<PathBuf>,
    /// Stretch each output that goes to a picture format over 0..=255
    #[arg(long, alias = "normalize")]
    pub normalise: bool,
    /// In a batch, the extension of the results [default: png where it holds them, else npy]
    #[arg(long, value_name = "EXTENSION", value_parser = extension)]
    pub format: Option<String>,
    /// Save the assembly
    #[arg(long, value_name = "FILE")]
    pub asm: Option<PathBuf>,
    /// Print an intermediate form
    #[arg(long, value_name = "STAGE", value_parser = stage_parser())]
    pub emit: Option<Stage>,
    /// Say what the mapper chose, why, and what limits each loop
    #[arg(long)]
    pub explain: bool,
    /// Simulate the most promising listings on the input, and keep the fastest
    #[arg(long, conflicts_with = "emit")]
    pub tune: bool,
    #[command(flatten)]
    pub inspect: InspectFlags,
}

impl ResultFlags {
    /// The flags that a batch cannot take, and whether each is given.
    pub fn for_one_run(&self) -> Vec<(&'static str, bool)> {
        let own = [
            ("--expect", !self.expect.is_empty()),
            ("--asm", self.asm.is_some()),
            ("--emit", self.emit.is_some()),
            ("--explain", self.explain),
            ("--tune", self.tune),
        ];
        own.into_iter().chain(self.inspect.given()).collect()
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0);
    let duration = seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    duration.ok_or("it must be a number of seconds above 0")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&limit: &f64| limit >= 0.0).ok_or("it must be a number, 0 or more")
}

fn extension(text: &str) -> Result<String, &'static str> {
    (!text.contains(std::path::is_separator))
        .then(|| text.into())
        .ok_or("it must be an extension, such as png")
}

fn stage_parser() -> impl TypedValueParser<Value = Stage> {
    let named =
        |name: String| Stage::ALL.iter().copied().find(|stage| stage.name() == name).ok_or("no such stage");
    PossibleValuesParser::new(Stage::ALL.iter().map(|stage| stage.name())).try_map(named)
}
