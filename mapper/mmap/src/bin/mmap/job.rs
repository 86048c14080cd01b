//! The steps that running and comparing share: loading, compiling, timing and validating.

use std::path::Path;
use std::time::{Duration, Instant};

use mmap_compiler::{
    Arguments, Array, ErrorKind, Executable, Interface, Options, Passes, Port, Program, Run, Size, Target,
};

use crate::command_line::JobFlags;
use crate::failure::Failure;
use crate::files::{ReadFiles, Reading, Role};
use crate::{binding, files, progress, scamp, targets};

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

impl JobFlags {
    pub fn target(&self) -> Result<Target, Failure> {
        targets::resolve(self.target.as_deref().unwrap_or(targets::DEFAULT), &self.overrides)
    }

    pub fn options(&self, target: Target, size: Size) -> Result<Options, Failure> {
        let mut options = Options::new(target, size);
        let passes = if self.unoptimised.is_some() { Passes::none() } else { Passes::all() };
        options.passes = self.disable.iter().try_fold(passes, |passes, name| passes.without(name))?;
        options.scamp = self.scamp.options(&options.target)?;
        Ok(options)
    }

    pub fn reading(&self) -> Reading {
        if self.stored { Reading::Stored } else { Reading::Interpreted }
    }

    /// The text files that a command reads: `path`, which is a listing if there is no `source`, and the description.
    pub fn texts_read(&self, path: &Path, source: Option<&Source>) -> ReadFiles {
        let mut read = ReadFiles::default();
        read.add(path, Role::Program);
        for import in source.iter().flat_map(|source| source.program.imports()) {
            read.add(import, Role::Import);
        }
        if let Some(description) = self.target.as_deref().and_then(targets::file) {
            read.add(description, Role::Description);
        }
        read
    }

    pub fn validates(&self, target: &Target) -> bool {
        self.validate || !self.no_validate && (target.is_simulated() || target.is_analogue())
    }

    /// Assembles a listing for its own machine, with `--set` applied. `--target` can only agree with it.
    pub fn assemble(&self, path: &Path) -> Result<Code, Failure> {
        let overrides: Vec<_> = self.overrides.iter().map(String::as_str).collect();
        let (executable, compile_time) = timed(|| Executable::load(path, &overrides))?;
        let own = executable.target();
        if let Some(name) = self.target.as_deref().filter(|&name| name != own.name()) {
            let named = self.target()?;
            if named != own {
                let (path, own_name) = (path.display(), own.name());
                let difference = if named.name() == own_name { ", whose fields differ" } else { "" };
                return Err(Failure::user(format!(
                    "the listing {path} is for {own_name}, not {name}{difference}; \
                     leave out --target, and change single fields with --set"
                )));
            }
        }
        Ok(Code { executable, compile_time })
    }

    pub fn params(&self, interface: &Interface) -> Result<Arguments, Failure> {
        let mut arguments = Arguments::default();
        for word in &self.params {
            let (name, value) = binding::param(word, &interface.params)?;
            arguments.set(name, value);
        }
        Ok(arguments)
    }

    /// The parameters and the inputs, whose files join those that are `read`.
    pub fn arguments(
        &self,
        interface: &Interface,
        size: &mut AgreedSize,
        read: &mut ReadFiles,
    ) -> Result<Arguments, Failure> {
        let mut arguments = self.params(interface)?;
        for (port, path) in interface.inputs.iter().zip(binding::inputs(&self.inputs, &interface.inputs)?) {
            let input = files::read_input(&path, port, self.reading())?;
            read.add(&path, if input.has_more_pages { Role::InputWithMorePages } else { Role::Input });
            size.require_of(port, &input.value, &path)?;
            arguments.set(&port.name, input.value);
        }
        Ok(arguments)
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
    pub scamp: Option<scamp::Validation>,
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
