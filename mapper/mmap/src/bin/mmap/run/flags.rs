//! The flags of a run or a batch.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mmap_compiler::Stage;

use crate::binding;
use crate::files::{self, Style};
use crate::inspect::InspectFlags;
use crate::job::JobFlags;

pub struct RunFlags {
    pub program: PathBuf,
    /// In a batch, the inputs that follow the one after `-i`.
    pub more_files: Vec<PathBuf>,
    pub job: JobFlags,
    pub results: ResultFlags,
}

/// What to do with the code and its outputs.
#[derive(Args)]
pub struct ResultFlags {
    /// An output, a folder for many, or - for standard output. Unnamed files go to the image outputs in order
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
    /// The extension of a batch's results, or the format of standard output [default: png or tif where it holds them, else npy]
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
    /// The files that are written besides those of `-o`.
    pub fn other_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.asm.iter().chain(&self.diff).chain(self.inspect.destinations())
    }

    /// Whether a file is to go to standard output.
    pub fn writes_to_stdout(&self) -> bool {
        let outputs = self.outputs.iter().flat_map(|word| binding::possible_paths(word));
        outputs.chain(self.other_files().map(PathBuf::as_path)).any(files::is_standard)
    }

    pub fn style(&self, is_stack: bool) -> Style<'_> {
        Style { format: self.format.as_deref(), is_stack, normalise: self.normalise }
    }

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
