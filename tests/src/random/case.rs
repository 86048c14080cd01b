//! One trial: a program, a size and a mesh. Comparing it with the interpreter, and shrinking it.

use std::mem::discriminant;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use mmap_compiler::{
    Arguments, Array, Difference, Error, ErrorKind, Options, Passes, Program, Size, Target, Tolerance,
};

use super::dice::Dice;
use super::generator::generate;
use super::inputs::contents;
use super::script::Script;

/// Large blocks of 64-bit images need more than the preset has.
const MEMORY: &str = "memory=1048576";
const FEW_REGISTERS: &str = "registers=12";
/// Every generated program ends long before this, so only miscompiled code reaches it.
const PATIENCE: Duration = Duration::from_secs(20);

/// A way of compiling. None may change a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Optimised,
    Unoptimised,
    FewRegisters,
    Without(&'static str),
    Only(&'static str),
}

impl Variant {
    pub fn all() -> Vec<Variant> {
        let by_pass = Passes::names().flat_map(|pass| [Variant::Without(pass), Variant::Only(pass)]);
        [Variant::Optimised, Variant::Unoptimised, Variant::FewRegisters].into_iter().chain(by_pass).collect()
    }

    /// Three variants, chosen so that consecutive seeds go through them all.
    pub fn for_seed(seed: u64) -> Vec<Variant> {
        let all = Variant::all();
        let (general, by_pass) = all.split_at(3);
        vec![general[0], general[1 + seed as usize % 2], by_pass[seed as usize % by_pass.len()]]
    }

    fn disabled_passes(self) -> impl Iterator<Item = &'static str> {
        Passes::names().filter(move |&pass| match self {
            Variant::Optimised | Variant::FewRegisters => false,
            Variant::Unoptimised => true,
            Variant::Without(disabled) => pass == disabled,
            Variant::Only(enabled) => pass != enabled,
        })
    }

    fn settings(self) -> impl Iterator<Item = &'static str> {
        [MEMORY].into_iter().chain((self == Variant::FewRegisters).then_some(FEW_REGISTERS))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Agrees,
    /// The mapper said that the program does not fit the machine, which is no fault.
    TooBig,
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
            Outcome::Agrees | Outcome::TooBig => None,
            Outcome::Invalid(fault)
            | Outcome::Differs(fault)
            | Outcome::Fails(fault)
            | Outcome::Panics(fault) => Some(fault),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    script: Script,
    /// Width and height, in pixels.
    image: [usize; 2],
    /// Width and height, in PEs.
    mesh: [usize; 2],
}

impl Case {
    pub fn new(seed: u64) -> Case {
        let mut dice = Dice::new(seed, "geometry");
        let mesh = [(); 2].map(|()| dice.pick(&[1, 2, 2, 3, 3, 4, 5, 7]));
        let (largest_block, fits_exactly) = (dice.pick(&[1, 2, 3, 5, 5, 9, 9, 17, 40]), dice.percent(35));
        let image = mesh.map(|processors| {
            let block = if dice.percent(30) { largest_block } else { 1 + dice.below(largest_block) };
            processors * block - if fits_exactly { 0 } else { dice.below(processors) }
        });
        Case { seed, script: generate(seed), image, mesh }
    }

    pub fn source(&self) -> String {
        self.script.to_string()
    }

    fn size(&self) -> Result<Size, Error> {
        Size::new(self.image[0], self.image[1])
    }

    fn mesh_name(&self) -> String {
        format!("mesh{}x{}", self.mesh[0], self.mesh[1])
    }

    /// The flags that make the `mmap` command compile as `variant` does here.
    pub fn flags(&self, variant: Variant) -> String {
        let settings: String = variant.settings().map(|setting| format!(" --set {setting}")).collect();
        let passes: String = match variant {
            Variant::Unoptimised => " -O0".into(),
            _ => variant.disabled_passes().map(|pass| format!(" --disable {pass}")).collect(),
        };
        format!("--target {} --size {}x{}{settings}{passes}", self.mesh_name(), self.image[0], self.image[1])
    }

    pub fn program(&self) -> Result<Program, Error> {
        Program::parse("random.m", &self.source())
    }

    /// The contents of each of `program`'s inputs, by name.
    pub fn inputs(&self, program: &Program) -> Result<Vec<(String, Array)>, Error> {
        let ports = program.interface().inputs.iter();
        ports.map(|port| Ok((port.name.clone(), contents(self.seed, port, self.size()?)?))).collect()
    }

    fn run(&self, program: &Program, options: &Options) -> Result<Vec<Array>, Error> {
        let executable = program.compile(options)?;
        let mut arguments = Arguments::default();
        for (name, array) in self.inputs(program)? {
            arguments.set(name, array);
        }
        arguments.deadline = Some(Instant::now() + PATIENCE);
        Ok(executable.run(&arguments)?.outputs)
    }

    /// Runs `program` on the interpreter, at this case's size and on its inputs.
    pub fn interpret(&self, program: &Program) -> Result<Vec<Array>, Error> {
        self.run(program, &Options::new(Target::reference(), self.size()?))
    }

    pub fn try_on_mesh(&self, variant: Variant) -> Outcome {
        self.compare(|program| {
            let mut options = Options::new(Target::named(&self.mesh_name())?, self.size()?);
            variant.settings().try_for_each(|setting| options.target.set(setting))?;
            options.passes = variant.disabled_passes().try_fold(Passes::all(), Passes::without)?;
            self.run(program, &options)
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
            Ok(Ok(found)) => (program.interface().outputs.iter().zip(found.iter().zip(&expected)))
                .find_map(|(port, (found, expected))| {
                    Difference::between(port, found, expected, Tolerance::SameBits)
                })
                .map_or(Outcome::Agrees, |difference| Outcome::Differs(difference.to_string())),
            Ok(Err(error)) if error.kind() == ErrorKind::TooBig => Outcome::TooBig,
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
        let mut cuts: Vec<Case> =
            self.script.cuts().into_iter().map(|script| Case { script, ..self.clone() }).collect();
        for axis in 0..2 {
            let (pixels, processors) = (self.image[axis], self.mesh[axis]);
            let one_block = pixels.div_ceil(processors);
            let smaller = [
                (one_block, 1),
                (pixels / 2, processors),
                (pixels - 1, processors),
                (pixels, processors - 1),
            ];
            for geometry in smaller.into_iter().filter(|&geometry| geometry != (pixels, processors)) {
                let mut case = self.clone();
                (case.image[axis], case.mesh[axis]) = geometry;
                cuts.extend((geometry.0 > 0 && geometry.1 > 0).then_some(case));
            }
        }
        cuts
    }
}
