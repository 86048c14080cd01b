//! The bridge to the simulator, which is handed the assembly text and the data, and nothing else.

use machine::Machine;
use machine::assembly::{self, AssemblyError, Listing};

use crate::{Arguments, Array, Data, Element, Error, ErrorKind, Interface, Port, Run, Size, Target};

/// What a simulated machine counted in one run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// From the raw pixels lying in the machine to the results lying there.
    pub cycles: u64,
    /// The part of `cycles` spent waiting for an operand or a divider.
    pub stall_cycles: u64,
    /// For moving the images in and out. Not part of `cycles`.
    pub io_cycles: u64,
    /// A lower bound on `cycles` for this code: the work of its busiest slot.
    pub bound_cycles: u64,
    /// The registers that the code uses, by register file.
    pub registers: Vec<(String, u64)>,
    /// The operations issued, by kind of slot.
    pub issued: Vec<(String, u64)>,
}

pub struct Simulator {
    pub text: String,
    pub interface: Interface,
    pub words: usize,
    program: array_sim::Program,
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
        let program = array_sim::Program::new(&listing).map_err(|mistake| located(blame, &mistake, &text))?;
        let interface = Interface {
            inputs: listing.header.inputs().map(port).collect(),
            params: listing.header.params().map(port).collect(),
            outputs: listing.header.outputs().map(port).collect(),
        };
        Ok(Simulator { text, interface, words: listing.words.len(), program, blame })
    }

    pub fn machine(&self) -> &Machine {
        &self.program.header().machine
    }

    pub fn size(&self) -> Result<Size, Error> {
        Size::new(self.program.header().width as usize, self.program.header().height as usize)
    }

    /// Runs on arguments that have been checked against the interface.
    pub fn run(&self, size: Size, arguments: &Arguments) -> Result<Run, Error> {
        let ports = self.interface.inputs.iter().chain(&self.interface.params);
        let given =
            ports.filter_map(|port| Some((port.name.as_str(), arguments.get(&port.name)?.data().to_bytes())));
        let given: Vec<_> = given.collect();
        let borrowed: Vec<_> = given.iter().map(|(name, bytes)| (*name, &**bytes)).collect();
        let options = array_sim::RunOptions { deadline: arguments.deadline };
        let run = self.program.run(&borrowed, &options).map_err(|error| self.failure(error))?;
        let outputs = self.interface.outputs.iter().zip(run.outputs);
        let array = |(port, bytes): (&Port, _)| {
            Array::new(port.array_shape(size), Data::from_bytes(port.element, bytes))
        };
        Ok(Run {
            outputs: outputs.map(array).collect::<Result<_, _>>()?,
            statistics: Some(statistics(&run.statistics)),
        })
    }

    fn failure(&self, error: array_sim::RunError) -> Error {
        match error {
            array_sim::RunError::Fault(fault) => located(self.blame, &fault, &self.text),
            array_sim::RunError::Timeout { .. } => Error::new(ErrorKind::Timeout, error),
            array_sim::RunError::TooLarge { .. } | array_sim::RunError::OutOfMemory { .. } => {
                Error::new(ErrorKind::TooBig, error)
            }
            _ => Error::input(error),
        }
    }
}

/// A listing's addresses depend on how the image is cut into blocks, so the array's size must stay.
fn overridden(machine: Machine, overrides: &[&str]) -> Result<Machine, Error> {
    let mut target = Target { machine: Some(machine) };
    let array = target.default_size();
    overrides.iter().try_for_each(|assignment| target.set(assignment))?;
    target.machine.clone().filter(|_| target.default_size() == array).ok_or_else(|| {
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

fn statistics(counted: &array_sim::Statistics) -> Statistics {
    let named = |counts: &[(&str, u64)]| counts.iter().map(|&(name, count)| (name.into(), count)).collect();
    let issued = &counted.issued;
    Statistics {
        cycles: counted.cycles,
        stall_cycles: counted.stall_cycles,
        io_cycles: counted.io_cycles,
        bound_cycles: counted.bound_cycles,
        registers: named(&[
            ("pe", counted.registers as u64),
            ("predicate", counted.predicates as u64),
            ("controller", counted.controller_registers as u64),
        ]),
        issued: named(&[
            ("control", issued.control),
            ("alu", issued.alu),
            ("net", issued.net),
            ("mem", issued.mem),
        ]),
    }
}
