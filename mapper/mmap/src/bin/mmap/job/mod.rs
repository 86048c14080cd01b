//! The steps that running and comparing share: loading, compiling, timing and validating.

mod flags;

use std::path::Path;
use std::time::{Duration, Instant};

use mmap_compiler::{Arguments, Array, ErrorKind, Executable, Options, Port, Program, Run, Size, Target};

pub use self::flags::JobFlags;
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

/// The image size, once something has set it, and what set it.
#[derive(Default)]
pub struct AgreedSize(Option<(Size, String)>);

impl AgreedSize {
    /// Starts from the size of a listing, if there is one, and from `--size`.
    pub fn new(listing: Option<(&Path, Size)>, flags: &JobFlags) -> Result<AgreedSize, Failure> {
        let mut agreed = AgreedSize::default();
        if let Some((path, size)) = listing {
            agreed.require(size, format!("the listing {} is for the image size", path.display()))?;
        }
        if let Some(size) = flags.size {
            agreed.require(size, "--size is".into())?;
        }
        Ok(agreed)
    }

    pub fn get(&self) -> Option<Size> {
        self.0.as_ref().map(|(size, _)| *size)
    }

    /// Requires the size of `value`, which came from `path`, if it is an image.
    pub fn require_of(&mut self, port: &Port, value: &Array, path: &Path) -> Result<(), Failure> {
        if !port.is_image {
            return Ok(());
        }
        self.require(Size::new(value.shape()[1], value.shape()[0])?, format!("{} is", path.display()))
    }

    fn require(&mut self, size: Size, subject: String) -> Result<(), Failure> {
        match self.0.get_or_insert((size, subject.clone())) {
            (agreed, _) if *agreed == size => Ok(()),
            (agreed, first) => {
                Err(Failure::user(format!("sizes differ: {subject} {size}, but {first} {agreed}")))
            }
        }
    }
}

/// A checked program, and how long checking took.
pub struct Source {
    pub program: Program,
    check_time: Duration,
}

impl Source {
    pub fn load(path: &Path) -> Result<Source, Failure> {
        let (program, check_time) = timed(|| Program::load(path))?;
        Ok(Source { program, check_time })
    }

    pub fn compile(&self, options: &Options) -> Result<Code, Failure> {
        let (executable, map_time) = timed(|| self.program.compile_with_progress(options, progress::bar()))?;
        Ok(Code { executable, compile_time: self.check_time + map_time })
    }

    /// What the reference interpreter gives.
    pub fn interpret(&self, size: Size, arguments: &Arguments) -> Result<Run, Failure> {
        let interpreter = self.program.compile(&Options::new(Target::reference(), size))?;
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
