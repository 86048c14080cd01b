//! The steps that running and comparing share: loading, compiling, timing and validating.

mod flags;
mod frames;
mod measurement;
mod sizes;

use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use mmap_compiler::{
    Arguments, ErrorKind, Executable, Language, Options, Program, Run, SaturationCheck, Sizes, Target,
    Tolerance,
};

pub use self::flags::{JobFlags, definition};
pub use self::frames::{Inputs, Window, no_such_frame};
pub use self::measurement::{Measurement, ScampValidation};
pub use self::sizes::{AgreedSizes, size_of};
use crate::failure::{Failure, refuse_flags};
use crate::{files, progress};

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
    pub fn load(path: &Path, vertex: Option<&Path>, constants: &[(&str, &str)]) -> Result<Source, Failure> {
        let is_shader = Language::of(path) != Language::M;
        refuse_flags(
            &[("--vertex", vertex.is_some() && !is_shader)],
            "it goes with a fragment shader, such as effect.frag",
        )?;
        let text = files::is_standard(path).then(standard_input).transpose()?;
        let (program, check_time) = timed(|| match text {
            Some(text) => Program::parse_with("stdin", text, constants),
            None if is_shader => Program::load_shaders(path, vertex, constants),
            None => Program::load_with(path, constants),
        })?;
        Ok(Source { program, check_time })
    }

    pub fn compile(&self, options: &Options) -> Result<Code, Failure> {
        let (executable, map_time) = timed(|| self.program.compile_with_progress(options, progress::bar()))?;
        self.code(executable, self.check_time + map_time)
    }

    pub fn code(&self, executable: Executable, compile_time: Duration) -> Result<Code, Failure> {
        Ok(Code {
            saturation: Some(SaturationCheck::new(&self.program, &executable)?),
            executable,
            compile_time,
            tolerance: self.program.tolerance(),
        })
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
    /// A listing has none, as it does not say what it meant to store.
    pub saturation: Option<SaturationCheck>,
    /// What its language promises of its results.
    pub tolerance: Tolerance,
}

/// It can be read only once, and a sweep checks it again for each value of a constant.
pub fn standard_input() -> Result<&'static str, Failure> {
    static TEXT: OnceLock<Result<String, String>> = OnceLock::new();
    let read = || files::read_standard_input(mlang::limits::SOURCE_BYTES).map_err(|cause| cause.to_string());
    TEXT.get_or_init(read)
        .as_deref()
        .map_err(|cause| Failure::user(format!("cannot read standard input: {cause}")))
}
