//! The steps that running and comparing share: loading, compiling, timing and validating.

mod flags;
mod sizes;

use std::path::Path;
use std::time::{Duration, Instant};

use mmap_compiler::{Arguments, ErrorKind, Executable, Options, Program, Run, Sizes, Target};

pub use self::flags::JobFlags;
pub use self::sizes::{AgreedSizes, size_of};
use crate::failure::Failure;
use crate::progress;

/// The compiler recurses over a program's nesting. Only the pages that it touches cost memory.
pub const STACK_BYTES: usize = 256 << 20;

pub fn is_listing(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["s", "asm"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn timed<T, E>(work: impl FnOnce() -> Result<T, E>) -> Result<(T, Duration), E> {
    let start = Instant::now();
    Ok((work()?, start.elapsed()))
}

/// A checked program, and how long checking took.
pub struct Source {
    pub program: Program,
    check_time: Duration,
}

impl Source {
    pub fn load(path: &Path, constants: &[(&str, &str)]) -> Result<Source, Failure> {
        let (program, check_time) = timed(|| Program::load_with(path, constants))?;
        Ok(Source { program, check_time })
    }

    pub fn compile(&self, options: &Options) -> Result<Code, Failure> {
        let (executable, map_time) = timed(|| self.program.compile_with_progress(options, progress::bar()))?;
        Ok(Code { executable, compile_time: self.check_time + map_time })
    }

    /// What the reference interpreter gives.
    pub fn interpret(&self, sizes: &Sizes, arguments: &Arguments) -> Result<Run, Failure> {
        let interpreter =
            self.program.compile(&sizes.options(Target::reference(), &self.program.interface().inputs))?;
        interpreter.run(arguments).map_err(|error| match error.kind() {
            ErrorKind::TooBig => Failure::user(format!("{error}; --no-validate leaves the interpreter out")),
            _ => error.into(),
        })
    }
}

pub struct Code {
    pub executable: Executable,
    pub compile_time: Duration,
}

pub struct Measurement {
    pub run: Run,
    /// The best of the repeats.
    pub run_time: Duration,
    /// Whether every output was compared with the reference interpreter's, and was the same.
    pub validated: bool,
    /// How that comparison went on SCAMP-5, which has a tolerance.
    pub scamp: Option<ScampValidation>,
}

/// How a kernel's outputs compared with the reference interpreter's.
pub struct ScampValidation {
    /// The pixels inside the margin. An image can be too small to have any.
    pub pixels: usize,
    pub tolerances: Vec<f64>,
}

impl Code {
    pub fn measure(&self, arguments: &Arguments, repeats: u32) -> Result<Measurement, Failure> {
        let (mut run, mut run_time) = (Run::default(), Duration::MAX);
        for _ in 0..repeats {
            run_time = run_time.min(timed(|| self.executable.run_into(arguments, &mut run))?.1);
        }
        Ok(Measurement { run, run_time, validated: false, scamp: None })
    }
}
