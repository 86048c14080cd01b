//! An assembled program, and running it from input bytes to output bytes.

use machine::assembly::{AssemblyError, Header, Kernels, Listing, Port};
use machine::simulation::{Observer, RunError, RunOptions, Stopwatch, final_value, initial_values};
use machine::{DspMachine, Machine};

use crate::Statistics;
use crate::code::Code;
use crate::decode::decode;
use crate::run::Processor;

/// A checked and decoded listing, which can be run any number of times.
pub struct Program {
    file: String,
    header: Header,
    machine: DspMachine,
    code: Code,
    kernels: Kernels,
}

pub type Run = machine::simulation::Run<Statistics>;

impl Program {
    /// Assembles text. `file` is the name that errors show.
    pub fn assemble(text: &str, file: &str) -> Result<Program, AssemblyError> {
        Program::new(&Listing::parse(text, file)?)
    }

    /// Checks a listing against the instruction set and the machine in its header.
    pub fn new(listing: &Listing) -> Result<Program, AssemblyError> {
        let (file, header) = (listing.file.clone(), listing.header.clone());
        let Machine::Dsp(machine) = &listing.header.machine else {
            return Err(listing.refusal("the listing is not for a DSP"));
        };
        let (code, kernels) = (decode(listing, machine)?, listing.kernels.clone());
        Ok(Program { file, header, machine: machine.clone(), code, kernels })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The slot of each of a word's operations, in the order written.
    pub fn slots(&self, word: usize) -> Vec<&'static str> {
        let word = &self.code.words[word];
        word.demand.seats(&word.slots, &self.machine.slots)
    }

    /// `values` names every input, and any parameter that is not to keep its default. Values and outputs are
    /// little-endian elements of their storage type, in reading order. After the first frame, `values` also
    /// names every state.
    pub fn run(&self, values: &[(&str, &[u8])], options: &RunOptions) -> Result<Run, RunError> {
        self.observe(values, options, None)
    }

    /// As [`run`](Program::run), to the same bits and cycles, with `observer` looking on.
    pub fn observe(
        &self,
        values: &[(&str, &[u8])],
        options: &RunOptions,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Run, RunError> {
        let header = &self.header;
        let initial = initial_values(header, values)?;
        let stopwatch = Stopwatch::new(&self.kernels, self.code.words.len());
        let mut processor = Processor::new(&self.code, &self.machine, header, stopwatch, options.deadline)
            .map_err(|_| {
                let sizes = [header.memory.into(), header.controller_memory.into(), header.external_memory];
                let mebibytes = sizes.iter().sum::<u64>() >> 20;
                RunError::OutOfMemory(format!(
                    "this computer has no memory left for the simulated DSP's {mebibytes} MiB"
                ))
            })?;
        processor.observer = observer.map(|observer| observer as _);
        let mut preset = |address: u32, bytes: &[u8]| {
            processor.external[address as usize..][..bytes.len()].copy_from_slice(bytes);
        };
        header.data.iter().for_each(|data| preset(data.address, &data.bytes));
        initial.into_iter().for_each(|(port, bytes)| preset(port.place.address(), &bytes));
        let statistics = processor.run().map_err(|stop| stop.into_error(&self.file))?;
        let value = |port: &Port| {
            processor.external[port.place.address() as usize..][..header.stored_bytes(port) as usize].to_vec()
        };
        Ok(Run {
            outputs: header.outputs().map(value).collect(),
            states: header.states().map(|state| final_value(state, value)).collect(),
            statistics,
            kernels: processor.stopwatch.times(),
        })
    }
}
