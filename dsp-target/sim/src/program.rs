//! An assembled program, and running it from input bytes to output bytes.

use std::time::Instant;

use machine::assembly::{AssemblyError, Header, Listing, Port, Role};
use machine::{DspMachine, Machine};

use crate::Statistics;
use crate::code::Code;
use crate::decode::decode;
use crate::run::{Processor, Stop};

/// A checked and decoded listing, which can be run any number of times.
pub struct Program {
    file: String,
    header: Header,
    machine: DspMachine,
    code: Code,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions {
    /// When to give up.
    pub deadline: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The bytes of each of [`Header::outputs`].
    pub outputs: Vec<Vec<u8>>,
    pub statistics: Statistics,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RunError {
    /// A bad address, an access to a buffer whose transfer has not been awaited, or a deadlock.
    #[error(transparent)]
    Fault(AssemblyError),
    #[error("the timeout was reached after {cycles} simulated cycles")]
    Timeout { cycles: u64 },
    #[error("the input `{0}` has no value")]
    MissingInput(String),
    #[error("the listing has no input or parameter called `{0}`")]
    UnknownInput(String),
    #[error("`{name}` needs {expected} bytes, but {given} were given")]
    WrongSize { name: String, expected: u64, given: usize },
    #[error("this computer has no memory left for the simulated DSP's {} MiB", bytes >> 20)]
    OutOfMemory { bytes: u64 },
}

impl Program {
    /// Assembles text. `file` is the name that errors show.
    pub fn assemble(text: &str, file: &str) -> Result<Program, AssemblyError> {
        Program::new(&Listing::parse(text, file)?)
    }

    /// Checks a listing against the instruction set and the machine in its header.
    pub fn new(listing: &Listing) -> Result<Program, AssemblyError> {
        let (file, header) = (listing.file.clone(), listing.header.clone());
        let Machine::Dsp(machine) = &listing.header.machine else {
            return Err(AssemblyError { file, origin: None, message: "the listing is not for a DSP".into() });
        };
        Ok(Program { file, header, machine: machine.clone(), code: decode(listing, machine)? })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// `values` names every input, and any parameter that is not to keep its default. Values and outputs are
    /// little-endian elements of their storage type, in reading order.
    pub fn run(&self, values: &[(&str, &[u8])], options: &RunOptions) -> Result<Run, RunError> {
        let header = &self.header;
        let given = || header.inputs().chain(header.params());
        if let Some((name, _)) = values.iter().find(|(name, _)| given().all(|port| port.name != *name)) {
            return Err(RunError::UnknownInput(name.to_string()));
        }
        let mut processor =
            Processor::new(&self.code, &self.machine, header, options.deadline).map_err(|_| {
                let sizes = [header.memory, header.controller_memory, header.external_memory];
                RunError::OutOfMemory { bytes: sizes.map(u64::from).iter().sum() }
            })?;
        let mut preset = |address: u32, bytes: &[u8]| {
            processor.external[address as usize..][..bytes.len()].copy_from_slice(bytes);
        };
        header.data.iter().for_each(|data| preset(data.address, &data.bytes));
        for port in given() {
            preset(port.place.address(), self.value_of(port, values)?);
        }
        let statistics = processor.run().map_err(|stop| match stop {
            Stop::Fault(fault) => {
                RunError::Fault(AssemblyError::new(&self.file, fault.origin, fault.message))
            }
            Stop::Deadline { cycles } => RunError::Timeout { cycles },
        })?;
        let output = |port: &Port| {
            processor.external[port.place.address() as usize..][..header.stored_bytes(port) as usize].to_vec()
        };
        Ok(Run { outputs: header.outputs().map(output).collect(), statistics })
    }

    fn value_of<'a>(&self, port: &'a Port, values: &[(&str, &'a [u8])]) -> Result<&'a [u8], RunError> {
        let bytes = match (values.iter().find(|(name, _)| *name == port.name), &port.role) {
            (Some(&(_, bytes)), _) => bytes,
            (None, Role::Param { default }) => default,
            (None, _) => return Err(RunError::MissingInput(port.name.clone())),
        };
        match self.header.stored_bytes(port) {
            expected if expected == bytes.len() as u64 => Ok(bytes),
            expected => Err(RunError::WrongSize { name: port.name.clone(), expected, given: bytes.len() }),
        }
    }
}
