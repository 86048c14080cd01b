//! An assembled program, and running it from input bytes to output bytes.

use machine::assembly::{AssemblyError, Header, Kernels, Listing, Port};
use machine::simulation::{Observer, RunError, RunOptions, Stopwatch, final_value, initial_values};
use machine::{GpuMachine, Machine};

use crate::code::{Code, Control, ShaderWord};
use crate::decode::decode;
use crate::run::Controller;
use crate::statistics::{SLOTS, Statistics};

/// What memory holds where nothing has been put, so that a program that reads it shows that.
const UNDEFINED: u8 = 0xA5;

/// A checked and decoded listing, which can be run any number of times.
pub struct Program {
    file: String,
    header: Header,
    machine: GpuMachine,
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
        let Machine::Gpu(machine) = listing.header.machine.clone() else {
            return Err(listing.refusal("the listing is not for a GPU"));
        };
        let (file, header, kernels) = (listing.file.clone(), listing.header.clone(), listing.kernels.clone());
        Ok(Program { code: decode(listing, &machine)?, file, header, machine, kernels })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn machine(&self) -> &GpuMachine {
        &self.machine
    }

    /// The slot of each of a word's operations, in the order written.
    pub fn slots(&self, word: usize) -> Vec<&'static str> {
        self.code.seats[word].clone()
    }

    /// The shaders' operations, less the markers that only open or close a block: `else`, `endif` and `loop`.
    pub fn instructions(&self) -> usize {
        let count = |word: &ShaderWord| {
            let is_marker =
                matches!(word.control, None | Some(Control::Else | Control::EndIf | Control::Loop));
            word.operations.len() + usize::from(!is_marker)
        };
        self.code.shaders.iter().flat_map(|shader| &shader.words).map(count).sum()
    }

    /// `values` names every input, any parameter that is not to keep its default, and after the first frame every
    /// state. Values and outputs are little-endian elements of their storage type, in reading order.
    pub fn run(&self, values: &[(&str, &[u8])], options: &RunOptions) -> Result<Run, RunError> {
        self.observe(values, options, None)
    }

    /// As [`run`](Program::run), to the same bits and cycles. `observer` sees the controller and the first core.
    pub fn observe(
        &self,
        values: &[(&str, &[u8])],
        options: &RunOptions,
        observer: Option<&mut dyn Observer>,
    ) -> Result<Run, RunError> {
        let header = &self.header;
        let initial = initial_values(header, values)?;
        let (mut memory, bytes) = (Vec::new(), header.external_memory as usize);
        memory.try_reserve_exact(bytes).map_err(|_| {
            RunError::OutOfMemory(format!(
                "this computer has no memory left for the simulated GPU's {} MiB",
                bytes >> 20
            ))
        })?;
        memory.resize(bytes, UNDEFINED);
        let mut preset =
            |address: u32, bytes: &[u8]| memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
        header.data.iter().for_each(|data| preset(data.address, &data.bytes));
        initial.iter().for_each(|(port, bytes)| preset(port.place.address(), bytes));

        let mut stopwatch = Stopwatch::new(&self.kernels, self.code.commands.len());
        let observer = observer.map(|observer| observer as &mut dyn Observer);
        let counted = Controller::new(&self.code, &self.machine, &mut memory, options.deadline, observer)
            .run(&mut stopwatch)
            .map_err(|stop| stop.into_error(&self.file))?;
        let value = |port: &Port| memory[port.place.address() as usize..][..port.bytes() as usize].to_vec();
        Ok(Run {
            outputs: header.outputs().map(value).collect(),
            states: header.states().map(|state| final_value(state, value)).collect(),
            statistics: self.completed(counted),
            kernels: stopwatch.times(),
        })
    }

    fn completed(&self, counted: Statistics) -> Statistics {
        let GpuMachine { cores, slots, bytes_per_cycle, .. } = self.machine;
        let room = [slots.vector, slots.special, slots.texture, slots.control];
        let in_slot =
            |slot: usize| (SLOTS[slot], counted.issued[slot].div_ceil(u64::from(cores * room[slot])));
        let others = [
            ("controller", counted.controller_issued),
            ("memory", counted.traffic_bytes.div_ceil(bytes_per_cycle.into())),
        ];
        let (bottleneck, bound_cycles) =
            (0..SLOTS.len()).map(in_slot).chain(others).max_by_key(|&(_, cycles)| cycles).unwrap_or_default();
        Statistics {
            registers: self.code.shaders.iter().map(|shader| shader.registers).max().unwrap_or(0),
            controller_registers: self.code.controller_registers,
            bound_cycles,
            bottleneck,
            ..counted
        }
    }
}
