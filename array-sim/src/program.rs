//! An assembled program, and running it from input bytes to output bytes.

use std::hint::black_box;

use machine::assembly::{AssemblyError, Header, Kernels, Listing, Location, Port};
use machine::simulation::{Observer, RunError, RunOptions, Stopwatch, final_value, initial_values};
use machine::{Machine, MeshMachine};

use crate::Statistics;
use crate::array::{Array, ImageLayout};
use crate::clock::Clock;
use crate::code::Code;
use crate::controller::Controller;
use crate::decode::decode;

/// The most host memory that the PEs' registers and memory may take.
const MAX_STATE_BYTES: u64 = 16 << 30;

/// A checked and decoded listing, which can be run any number of times.
pub struct Program {
    file: String,
    header: Header,
    code: Code,
    kernels: Kernels,
    /// The figures that need no run.
    statistics: Statistics,
}

pub type Run = machine::simulation::Run<Statistics>;

impl Program {
    /// Assembles text. `file` is the name that errors show.
    pub fn assemble(text: &str, file: &str) -> Result<Program, AssemblyError> {
        Program::new(&Listing::parse(text, file)?)
    }

    /// Checks a listing against the instruction set and the machine in its header.
    pub fn new(listing: &Listing) -> Result<Program, AssemblyError> {
        let (code, statistics) = decode(listing)?;
        let (file, header, kernels) = (listing.file.clone(), listing.header.clone(), listing.kernels.clone());
        Ok(Program { file, header, code, kernels, statistics })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The slot of each of a word's operations, in the order written.
    pub fn slots(&self, word: usize) -> Vec<&'static str> {
        self.code.words[word].seats.clone()
    }

    /// Runs on the current rayon pool. `values` names every input, and any parameter that is not to keep its
    /// default. Values and outputs are little-endian elements of their storage type, in reading order.
    /// After the first frame, `values` also names every state.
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
        let (header, machine) = (&self.header, self.machine());
        let initial = initial_values(header, values)?;
        let host_bytes = Array::host_bytes(machine, &self.code, header.memory);
        if host_bytes > MAX_STATE_BYTES {
            return Err(RunError::OutOfMemory(format!(
                "simulating {} PEs with {} bytes each needs {} GiB of host memory, and the limit is {} GiB; \
                 use a smaller array or less memory",
                machine.elements(),
                header.memory,
                host_bytes.div_ceil(1 << 30),
                MAX_STATE_BYTES >> 30
            )));
        }
        // A failed allocation would abort the process, so the whole is tried out first.
        let host_bytes = host_bytes + u64::from(header.controller_memory);
        if black_box(&mut Vec::<u8>::new()).try_reserve_exact(host_bytes as usize).is_err() {
            let message = format!(
                "this computer has no memory left for the simulated array's {} MiB",
                host_bytes >> 20
            );
            return Err(RunError::OutOfMemory(message));
        }
        let counts_activity = observer.as_ref().is_some_and(|observer| observer.wants_activity());
        let mut array = Array::new(machine, &self.code, header.memory, counts_activity);
        let mut controller = Controller::new(&self.code, machine, header.controller_memory);
        let mut preset = |address: u32, bytes: &[u8]| {
            controller.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
        };
        header.data.iter().for_each(|data| preset(data.address, &data.bytes));
        for (port, bytes) in initial {
            match port.place {
                Location::Pe(_) => array.load_image(&ImageLayout::new(machine, &port), &bytes),
                place => preset(place.address(), &bytes),
            }
        }
        let mut stopwatch = Stopwatch::new(&self.kernels, self.code.words.len());
        controller
            .run(&mut array, &mut stopwatch, options.deadline, observer)
            .map_err(|stop| stop.into_error(&self.file))?;
        let value = |port: &Port| match port.place {
            Location::Pe(_) => array.unload_image(&ImageLayout::new(machine, port)),
            place => controller.memory[place.address() as usize..][..port.ty.bytes()].to_vec(),
        };
        Ok(Run {
            outputs: header.outputs().map(value).collect(),
            states: header.states().map(|state| final_value(state, value)).collect(),
            statistics: self.statistics_of(&controller.clock),
            kernels: stopwatch.times(),
        })
    }

    pub fn machine(&self) -> &MeshMachine {
        let Machine::Mesh(mesh) = &self.header.machine else {
            unreachable!("`decode` refuses other machines")
        };
        mesh
    }

    fn statistics_of(&self, clock: &Clock) -> Statistics {
        let work = clock
            .issued
            .against(&self.machine().slots)
            .map(|(name, issued, slots)| (name, issued.div_ceil(slots)));
        let (bottleneck, bound_cycles) =
            work.into_iter().max_by_key(|&(_, cycles)| cycles).unwrap_or_default();
        Statistics {
            cycles: clock.cycles,
            stall_cycles: clock.stall_cycles,
            divider_stalls: clock.divider_stalls,
            bound_cycles,
            bottleneck,
            issued: clock.issued,
            ..self.statistics
        }
    }
}
