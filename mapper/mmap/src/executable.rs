//! A program that is ready to run on images of given sizes.

use std::path::Path;
use std::sync::Arc;

use machine::{Description, ieee};

use crate::cancellation::{self, Watchdog};
use crate::mapping::{Loop, Mapping, Note, Shortage};
use crate::native::Native;
use crate::provenance::Provenance;
use crate::simulator::Simulator;
use crate::{Arguments, Error, Interface, Run, ScampKernel, Size, Sizes, Target, interpreter, source};

const LISTING_BYTES: usize = 256 << 20;

/// A compiled program or an assembled listing.
pub struct Executable {
    sizes: Sizes,
    engine: Engine,
    loops: Vec<Loop>,
    notes: Vec<Note>,
    predicted_cycles: Option<u64>,
    depends_on_data: bool,
    shortage: Option<Shortage>,
    /// Of generated code for a simulated machine.
    pub(crate) provenance: Option<Provenance>,
}

enum Engine {
    Interpreter(Arc<mlang::Program>, Interface),
    Simulator(Box<Simulator>),
    Native(Box<Native>),
    Scamp(Box<ScampKernel>),
}

impl Executable {
    /// Assembles `text`, which names its own machine. Messages call it `name`.
    ///
    /// Each of `overrides` changes one field of that machine, as [`Target::set`] does.
    pub fn assemble(name: &str, text: &str, overrides: &[&str]) -> Result<Executable, Error> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        ieee::strictly(|| Simulator::assemble(name, text, overrides)).map(Executable::simulated)
    }

    /// Reads a listing and [assembles](Executable::assemble) it.
    pub fn load(path: impl AsRef<Path>, overrides: &[&str]) -> Result<Executable, Error> {
        let path = path.as_ref();
        Executable::assemble(&path.display().to_string(), &source::read_text(path, LISTING_BYTES)?, overrides)
    }

    pub(crate) fn interpreted(program: &Arc<mlang::Program>, sizes: Sizes) -> Executable {
        Executable::of(Engine::Interpreter(program.clone(), Interface::of(program)), sizes)
    }

    pub(crate) fn native(native: Native, sizes: Sizes) -> Executable {
        Executable { notes: native.notes(), ..Executable::of(Engine::Native(Box::new(native)), sizes) }
    }

    pub(crate) fn analogue(kernel: ScampKernel, sizes: Sizes) -> Executable {
        Executable { notes: kernel.notes(), ..Executable::of(Engine::Scamp(Box::new(kernel)), sizes) }
    }

    pub(crate) fn generated(
        Mapping { assembly, loops, notes, predicted_cycles, depends_on_data, shortage, provenance }: Mapping,
    ) -> Result<Executable, Error> {
        Ok(Executable {
            loops,
            notes,
            predicted_cycles: Some(predicted_cycles),
            depends_on_data,
            shortage,
            provenance: Some(provenance),
            ..Executable::simulated(Simulator::generated(assembly)?)
        })
    }

    fn simulated(simulator: Simulator) -> Executable {
        let sizes = Sizes::of_listing(simulator.header());
        Executable::of(Engine::Simulator(Box::new(simulator)), sizes)
    }

    fn of(engine: Engine, sizes: Sizes) -> Executable {
        Executable {
            sizes,
            engine,
            loops: Vec::new(),
            notes: Vec::new(),
            predicted_cycles: None,
            depends_on_data: false,
            shortage: None,
            provenance: None,
        }
    }

    pub(crate) fn simulator(&self) -> Option<&Simulator> {
        match &self.engine {
            Engine::Interpreter(..) | Engine::Native(_) | Engine::Scamp(_) => None,
            Engine::Simulator(simulator) => Some(simulator),
        }
    }

    pub(crate) fn as_native(&self) -> Option<&Native> {
        if let Engine::Native(native) = &self.engine { Some(native) } else { None }
    }

    /// The kernel, if the target is SCAMP-5.
    pub fn scamp_kernel(&self) -> Option<&ScampKernel> {
        if let Engine::Scamp(kernel) = &self.engine { Some(kernel) } else { None }
    }

    pub fn target(&self) -> Target {
        let description = match &self.engine {
            Engine::Interpreter(..) => None,
            Engine::Simulator(simulator) => Some(Description::Simulated(simulator.machine().clone())),
            Engine::Native(native) => Some(Description::Host(native.machine.clone())),
            Engine::Scamp(kernel) => Some(Description::Scamp(kernel.machine.clone())),
        };
        Target { description }
    }

    /// `WIDTH` and `HEIGHT`.
    pub fn size(&self) -> Size {
        self.sizes.main()
    }

    /// The one size that each image has in every run.
    pub fn sizes(&self) -> &Sizes {
        &self.sizes
    }

    pub fn interface(&self) -> &Interface {
        match &self.engine {
            Engine::Interpreter(_, interface) => interface,
            Engine::Simulator(simulator) => &simulator.interface,
            Engine::Native(native) => &native.interface,
            Engine::Scamp(kernel) => &kernel.interface,
        }
    }

    /// The listing, for any target but the interpreter. That of the host is only for reading.
    pub fn assembly(&self) -> Option<&str> {
        match &self.engine {
            Engine::Native(native) => Some(native.listing()),
            Engine::Scamp(kernel) => Some(kernel.text()),
            _ => self.simulator().map(|simulator| simulator.text.as_str()),
        }
    }

    /// The long instruction words in the listing, for a simulated target.
    pub fn instructions(&self) -> Option<usize> {
        self.simulator().map(|simulator| simulator.words)
    }

    /// The cycles that the cost model expected of the plan that it chose. An assembled listing has none.
    pub fn predicted_cycles(&self) -> Option<u64> {
        self.predicted_cycles
    }

    /// Whether the cycles depend on the pixels, so that [`Executable::predicted_cycles`] are those of a typical image.
    pub fn prediction_depends_on_data(&self) -> bool {
        self.depends_on_data
    }

    /// What a simulated machine lacks, if too little memory or too few instruction words made the code slower.
    pub fn shortage(&self) -> Option<&Shortage> {
        self.shortage.as_ref()
    }

    /// The innermost loops that the mapper scheduled. An assembled listing has none.
    pub fn loops(&self) -> &[Loop] {
        &self.loops
    }

    /// What the mapper chose for each source line, and why.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Runs on the threads of the current `rayon` pool. The results do not depend on their number, or on their
    /// floating-point mode.
    pub fn run(&self, arguments: &Arguments) -> Result<Run, Error> {
        let mut run = Run::default();
        self.run_into(arguments, &mut run)?;
        Ok(run)
    }

    /// Runs the next frame of a sequence, and keeps the program's states in `arguments` for the one after.
    /// After an error, `arguments` are as they were.
    pub fn run_frame(&self, arguments: &mut Arguments) -> Result<Run, Error> {
        let mut run = self.run(arguments)?;
        arguments.carry_states(&mut run);
        Ok(Run { states: Vec::new(), ..run })
    }

    /// As [`run`](Executable::run), but the host writes into the outputs that `run` has from an earlier call, and
    /// so allocates nothing. After an error, they hold anything.
    pub fn run_into(&self, arguments: &Arguments, run: &mut Run) -> Result<(), Error> {
        arguments.check(self.interface(), &self.sizes)?;
        ieee::strictly(|| self.run_engine(arguments, run))
            .map_err(|error| cancellation::explain(error, arguments.cancellation.as_ref()))
    }

    fn run_engine(&self, arguments: &Arguments, run: &mut Run) -> Result<(), Error> {
        run.statistics = None;
        let mut watchdog = Watchdog(arguments.cancellation.as_ref());
        match &self.engine {
            Engine::Interpreter(program, _) => {
                *run = interpreter::run(program, self.size(), arguments, &mut watchdog)?
            }
            Engine::Simulator(simulator) => {
                *run = simulator.run(&self.sizes, arguments, watchdog.if_needed())?
            }
            Engine::Native(native) => native.run(&self.sizes, arguments, run)?,
            Engine::Scamp(kernel) => *run = Run { outputs: kernel.run(arguments)?, ..Run::default() },
        }
        let Interface { outputs, states, .. } = self.interface();
        run.names = outputs.iter().chain(states).map(|port| port.name.clone()).collect();
        Ok(())
    }
}
