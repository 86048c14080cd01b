//! One trial: a program and a setup. Comparing it with the interpreter, and shrinking it.

use std::fmt;
use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use mmap_compiler::{
    Arguments, Array, Difference, Error, ErrorKind, Options, Port, Program, Run, Target, Tolerance,
};

use super::generator::generate;
use super::inputs::{contents, own_size};
use super::parallel::with_threads;
use super::script::{Script, Statement};
use super::setup::{Family, Setup, Variant};

/// Every generated program ends long before this, so only miscompiled code reaches it.
const PATIENCE: Duration = Duration::from_secs(60);
/// A program may be short of several things, and more of one may make it need more of another.
const MOST_LIFTED_LIMITS: usize = 12;
/// The third frame is the first to start from a state that was itself made from a kept one.
const FRAMES: u64 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Agrees,
    /// The interpreter does not run the program: a fault in the generator, or a bad cut.
    Invalid(String),
    Differs(String),
    Fails(String),
    Panics(String),
}

impl Outcome {
    /// What went wrong, if anything did.
    pub fn fault(&self) -> Option<&str> {
        match self {
            Outcome::Agrees => None,
            Outcome::Invalid(fault)
            | Outcome::Differs(fault)
            | Outcome::Fails(fault)
            | Outcome::Panics(fault) => Some(fault),
        }
    }
}

/// Prints as an M program, whose first line gives the seed of its inputs and its setup.
#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    script: Script,
    pub setup: Setup,
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "// seed {}: {}\n{}", self.seed, self.setup, self.script)
    }
}

impl Case {
    pub fn new(seed: u64, family: Family, variant: Variant) -> Case {
        let setup = Setup::new(seed, family, variant);
        Case { seed, script: generate(seed, setup.size().expect("a drawn size is within the limits")), setup }
    }

    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Option<Case> {
        let mut lines = text.lines();
        let (seed, flags) = lines.next()?.strip_prefix("// seed ")?.split_once(':')?;
        let script = Script(lines.map(|line| Statement::Fixed(line.into())).collect());
        Some(Case { seed: seed.parse().ok()?, script, setup: Setup::parse(flags)? })
    }

    pub fn program(&self) -> Result<Program, Error> {
        Program::parse("random.m", &self.to_string())
    }

    /// How many frames `program` runs for.
    pub fn frames(program: &Program) -> u64 {
        if program.interface().states.is_empty() { 1 } else { FRAMES }
    }

    /// The contents of each of `program`'s inputs in one frame, by name. Only images change between frames.
    pub fn inputs(&self, program: &Program, frame: u64) -> Result<Vec<(String, Array)>, Error> {
        let input = |port: &Port| {
            let size = own_size(self.seed, port).unwrap_or(self.setup.size()?);
            Ok((
                port.name.clone(),
                contents(self.seed ^ (frame * u64::from(port.is_image)) << 48, port, size)?,
            ))
        };
        program.interface().inputs.iter().map(input).collect()
    }

    /// The last frame's run, with the outputs of every frame in turn.
    pub fn run(&self, program: &Program, options: &Options) -> Result<Run, Error> {
        let (mut options, ports) = (options.clone(), program.interface().inputs.iter());
        options
            .input_sizes
            .extend(ports.filter_map(|port| Some((port.name.clone(), own_size(self.seed, port)?))));
        let executable = program.compile(&options)?;
        if let Some(found) = executable.loops().iter().find(|each| each.ii < each.min_ii) {
            panic!("a loop beats its bound: {found:?}");
        }
        let (mut arguments, mut run) = (Arguments::default(), Run::default());
        arguments.deadline = Some(Instant::now() + PATIENCE);
        for frame in 0..Self::frames(program) {
            for (name, array) in self.inputs(program, frame)? {
                arguments.set(name, array);
            }
            let earlier = run.outputs;
            run = with_threads(self.setup.threads.unwrap_or(1), || executable.run_frame(&mut arguments))?;
            run.outputs.splice(..0, earlier);
        }
        Ok(run)
    }

    /// Runs `program` on the interpreter, at this case's size and on its inputs.
    pub fn interpret(&self, program: &Program) -> Result<Vec<Array>, Error> {
        Ok(self.run(program, &Options::new(Target::reference(), self.setup.size()?))?.outputs)
    }

    /// A program that is too big is tried again with the `--set` that the error advises, which must help.
    pub fn try_on_target(&self) -> Outcome {
        self.compare(|program| {
            let mut options = self.setup.options()?;
            for _ in 0..MOST_LIFTED_LIMITS {
                let result = self.run(program, &options).map(|run| run.outputs);
                let Some(setting) = result.as_ref().err().and_then(advised_setting) else { return result };
                options.target.set(&setting)?;
            }
            Ok(self.run(program, &options)?.outputs)
        })
    }

    /// Compares the outputs that `target` gives for the program with the interpreter's.
    pub fn compare(&self, target: impl FnOnce(&Program) -> Result<Vec<Array>, Error>) -> Outcome {
        let (expected, program) =
            match self.program().and_then(|program| Ok((self.interpret(&program)?, program))) {
                Ok(reference) => reference,
                Err(error) => return Outcome::Invalid(error.to_string()),
            };
        match catch_unwind(AssertUnwindSafe(|| target(&program))) {
            Ok(Ok(found)) if found.len() != expected.len() => {
                Outcome::Differs("the number of outputs differs".into())
            }
            Ok(Ok(found)) => (program.interface().outputs.iter().cycle().zip(found.iter().zip(&expected)))
                .find_map(|(port, (found, expected))| {
                    Difference::between(port, found, expected, Tolerance::SameBits)
                })
                .map_or(Outcome::Agrees, |difference| Outcome::Differs(difference.to_string())),
            Ok(Err(error)) => Outcome::Fails(error.to_string()),
            Err(panic) => {
                let message =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
                Outcome::Panics(format!("panic: {}", message.unwrap_or("no message")))
            }
        }
    }

    /// A smaller case for which `trial` still has the same kind of outcome, and that outcome.
    pub fn shrunk(&self, trial: impl Fn(&Case) -> Outcome) -> (Case, Outcome) {
        let mut best = (self.clone(), trial(self));
        let mut resume = 0;
        loop {
            // Cuts before the last good one have just failed, so they are tried last.
            let mut cuts: Vec<(usize, Case)> = best.0.cuts().into_iter().enumerate().collect();
            cuts.sort_by_key(|(position, _)| *position < resume);
            let mut tried = cuts.into_iter().map(|(position, case)| (position, trial(&case), case));
            match tried.find(|(_, outcome, _)| discriminant(outcome) == discriminant(&best.1)) {
                Some((position, outcome, case)) => (resume, best) = (position, (case, outcome)),
                None => return best,
            }
        }
    }

    fn cuts(&self) -> Vec<Case> {
        let scripts = self.script.cuts().into_iter().map(|script| Case { script, ..self.clone() });
        self.setup.cuts().into_iter().map(|setup| Case { setup, ..self.clone() }).chain(scripts).collect()
    }
}

fn advised_setting(error: &Error) -> Option<String> {
    let message = (error.kind() == ErrorKind::TooBig).then(|| error.to_string())?;
    Some(message.split_once("`--set ")?.1.split_once('`')?.0.into())
}
