//! The bridge to the simulators, which are handed the assembly text and the data, and nothing else.

use machine::assembly::{self, AssemblyError, Listing};
use machine::simulation::{Observer, RunError, RunOptions};
use machine::{Description, Machine};

use crate::{
    Arguments, Array, Data, Element, Error, ErrorKind, Interface, Port, Run, Sizes, Statistics, Target,
};

enum Decoded {
    Mesh(array_sim::Program),
    Dsp(dsp_sim::Program),
    Gpu(gpu_sim::Program),
}

pub struct Simulator {
    name: String,
    pub text: String,
    pub interface: Interface,
    /// The words, or a GPU's operations.
    pub instructions: usize,
    program: Decoded,
    /// Whose fault a mistake in the listing is.
    blame: ErrorKind,
}

impl Simulator {
    pub fn assemble(name: &str, text: String, overrides: &[&str]) -> Result<Simulator, Error> {
        Simulator::new(name, text, overrides, ErrorKind::Assembly)
    }

    pub fn generated(text: String) -> Result<Simulator, Error> {
        Simulator::new("generated assembly", text, &[], ErrorKind::Internal)
    }

    fn new(name: &str, text: String, overrides: &[&str], blame: ErrorKind) -> Result<Simulator, Error> {
        let mut listing = Listing::parse(&text, name).map_err(|mistake| located(blame, &mistake, &text))?;
        listing.header.machine = overridden(listing.header.machine, overrides)?;
        let program = match listing.header.machine {
            Machine::Mesh(_) => array_sim::Program::new(&listing).map(Decoded::Mesh),
            Machine::Dsp(_) => dsp_sim::Program::new(&listing).map(Decoded::Dsp),
            Machine::Gpu(_) => gpu_sim::Program::new(&listing).map(Decoded::Gpu),
        };
        let program = program.map_err(|mistake| located(blame, &mistake, &text))?;
        let interface = Interface {
            inputs: listing.header.inputs().map(port).collect(),
            params: listing.header.params().map(port).collect(),
            outputs: listing.header.outputs().map(port).collect(),
            states: listing.header.states().map(port).collect(),
        };
        let instructions =
            if let Decoded::Gpu(gpu) = &program { gpu.instructions() } else { listing.words.len() };
        Ok(Simulator { name: name.into(), text, interface, instructions, program, blame })
    }

    pub fn header(&self) -> &assembly::Header {
        match &self.program {
            Decoded::Mesh(program) => program.header(),
            Decoded::Dsp(program) => program.header(),
            Decoded::Gpu(program) => program.header(),
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.header().machine
    }

    /// The listing once more, after expansion.
    pub fn listing(&self) -> Listing {
        Listing::parse(&self.text, &self.name).expect("it has been assembled before")
    }

    /// The slot of each of a word's operations, in the order written.
    pub fn slots(&self, word: usize) -> Vec<&'static str> {
        match &self.program {
            Decoded::Mesh(program) => program.slots(word),
            Decoded::Dsp(program) => program.slots(word),
            Decoded::Gpu(program) => program.slots(word),
        }
    }

    /// Runs on arguments that have been checked against the interface.
    pub fn run(
        &self,
        sizes: &Sizes,
        arguments: &Arguments,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Run, Error> {
        let Interface { inputs, params, outputs, states } = &self.interface;
        let ports = inputs.iter().chain(params).chain(states);
        let given =
            ports.filter_map(|port| Some((port.name.as_str(), arguments.get(&port.name)?.data().to_bytes())));
        let given: Vec<_> = given.collect();
        let borrowed: Vec<_> = given.iter().map(|(name, bytes)| (*name, &**bytes)).collect();
        let options = RunOptions { deadline: arguments.deadline };
        let run = match &self.program {
            Decoded::Mesh(program) => program
                .observe(&borrowed, &options, observer)
                .map(|run| (Statistics::of_mesh(&run, program.machine()), run.outputs, run.states)),
            Decoded::Dsp(program) => program
                .observe(&borrowed, &options, observer)
                .map(|run| (Statistics::of_dsp(&run), run.outputs, run.states)),
            Decoded::Gpu(program) => program
                .observe(&borrowed, &options, observer)
                .map(|run| (Statistics::of_gpu(&run, program.machine()), run.outputs, run.states)),
        };
        let (statistics, output_bytes, state_bytes) = run.map_err(|error| self.failure(error))?;
        let array = |(port, bytes): (&Port, _)| {
            Array::new(sizes.array_shape(port), Data::from_bytes(port.element, bytes))
        };
        Ok(Run {
            outputs: outputs.iter().zip(output_bytes).map(array).collect::<Result<_, _>>()?,
            states: states.iter().zip(state_bytes).map(array).collect::<Result<_, _>>()?,
            statistics: Some(statistics),
            ..Run::default()
        })
    }

    fn failure(&self, error: RunError) -> Error {
        match error {
            RunError::Fault(fault) => located(self.blame, &fault, &self.text),
            RunError::Timeout { .. } => Error::new(ErrorKind::Timeout, error),
            RunError::OutOfMemory(_) => Error::new(ErrorKind::TooBig, error),
            _ => Error::input(error),
        }
    }
}

/// A listing's addresses depend on how the image is cut into blocks, so the array's size must stay.
fn overridden(machine: Machine, overrides: &[&str]) -> Result<Machine, Error> {
    let mut target = Target { description: Some(Description::Simulated(machine)) };
    let array = target.default_size();
    overrides.iter().try_for_each(|assignment| target.set(assignment))?;
    target.machine().cloned().filter(|_| target.default_size() == array).ok_or_else(|| {
        Error::options(format!(
            "the listing is laid out for {array} PEs, so `rows` and `columns` cannot change"
        ))
    })
}

fn port(port: &assembly::Port) -> Port {
    Port::new(&port.name, Element::named(port.ty.storage.name()), &port.ty.shape, port.ty.image)
}

/// The mistake, above the line of `text` that it names.
fn located(kind: ErrorKind, mistake: &AssemblyError, text: &str) -> Error {
    const SHOWN_CHARACTERS: usize = 160;
    let Some(origin) = mistake.origin else { return Error::new(kind, mistake) };
    let line = text.lines().nth((origin.line as usize).saturating_sub(1)).unwrap_or_default();
    let shown: String = line.trim().chars().take(SHOWN_CHARACTERS).collect();
    let message = format!("{mistake}\n    {}", shown.replace(char::is_control, " "));
    Error::new(kind, message).at(&mistake.file, origin.line as usize, None)
}
