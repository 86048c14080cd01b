//! Internal to mmap, with no stable API: runs a program natively, on the computer that compiles it.
//!
//! | Step | Module |
//! |---|---|
//! | Turn each planned nest into a pass or a call of a routine | `lower` |
//! | Compile each phase of a pass, with the shared back end | `rows` |
//! | Carry out the commands, on the threads of the current `rayon` pool | `run` |
//! | Scans, reductions, histograms, scatters, regions, large medians, and moving pixels | The crate `routines` |

mod alarm;
mod data;
mod error;
mod listing;
mod lower;
mod memory;
mod rows;
mod run;

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use codegen::DumpStage;
pub use data::{Element, Input, Output};
pub use error::Error;
use ir::{Note, Pass, Passes, Port, Storage};
use machine::host::{HostMachine, Isa};
pub use memory::prefer_huge_pages;
use routines::{Scratch, Vectors};

pub use crate::alarm::stop_at;
pub use crate::lower::Host;
use crate::lower::{Command, Tiles};
use crate::memory::Pool;
use crate::rows::{RowCompiler, Texts, VectorUnit};

/// A compiled program. It keeps the memory of one run for the next.
pub struct Program {
    pub plan: plan::Program,
    /// What was chosen for each source line.
    pub notes: Vec<Note>,
    /// The text of the stage that was asked for.
    pub dump: Option<String>,
    isa: Isa,
    /// Why it cannot run, if it was compiled for another processor.
    refusal: Option<Error>,
    commands: Vec<Command>,
    /// Each coordinate, as far as a vector can reach past the image.
    ramp: Vec<u16>,
    vectors: Vectors,
    tiles: Tiles,
    pool: Pool,
    scratch: Mutex<Scratch>,
}

/// The paths that this processor and this build can run, the fastest first.
pub fn available() -> impl Iterator<Item = Isa> {
    Isa::ALL.into_iter().filter(|&isa| rows::lack(isa).is_none())
}

impl Program {
    /// Compiles nests that were planned for [`Host`], and keeps the text of `stage` if one is given.
    pub fn compile(
        mut plan: plan::Program,
        machine: &HostMachine,
        passes: Passes,
        stage: Option<DumpStage>,
    ) -> Result<Self, Error> {
        let best = available().next().unwrap_or(Isa::Portable);
        let isa = machine.isa.unwrap_or(best);
        let refusal = rows::lack(isa).map(|lack| Error::MissingIsa { isa, lack, best });
        if let Some(refusal) = refusal.clone().filter(|_| !rows::compiles_anywhere(isa)) {
            return Err(refusal);
        }
        let unit = VectorUnit::new(isa);
        let vectors = match isa {
            Isa::Avx512 | Isa::Neon => Vectors::best(),
            Isa::Avx2 => Vectors::up_to_avx2(),
            Isa::Portable => Vectors::BASELINE,
        };
        let mut compiler = RowCompiler::new(&unit, vectors, passes);
        compiler.texts = stage.map(|_| Texts::default());
        compiler.notes.clone_from(&plan.notes);
        let steps = plan.body.clone();
        let commands = lower::lower(&mut plan, steps, &mut compiler)?;
        let dump = compiler.texts.zip(stage).map(|(texts, stage)| match stage {
            DumpStage::Nests => plan.to_string(),
            DumpStage::Lir => texts.lir,
            DumpStage::Mir => texts.mir,
        });
        let sizes = plan.module.values.values().filter_map(|info| info.ty.size());
        let coordinates = 0..sizes.flat_map(ir::Size::greatest).max().unwrap_or(0) + unit.most_lanes;
        let (ramp, (pool, scratch)) =
            (coordinates.map(|at| at.min(u16::MAX.into()) as u16).collect(), Default::default());
        let tiles = Tiles {
            shape: machine.tile.map(|it| it.map(usize::from)),
            has_chains: passes.enabled(Pass::Fuse),
        };
        Ok(Self {
            plan,
            notes: compiler.notes,
            dump,
            isa,
            refusal,
            commands,
            ramp,
            vectors,
            tiles,
            pool,
            scratch,
        })
    }

    pub fn listing(&self) -> String {
        listing::listing(self)
    }

    /// Takes an array for each input, parameter and output, in the order declared. A parameter without one has its
    /// default. It panics if an array has the wrong type or length.
    pub fn run(
        &self,
        inputs: &[Input],
        params: &[Option<Input>],
        outputs: &mut [Output],
        deadline: Option<Instant>,
    ) -> Result<(), Error> {
        self.run_until(inputs, params, outputs, &deadline.map(stop_at).unwrap_or_default())
    }

    /// As [`run`](Self::run), but it gives up once `stop` is set.
    pub fn run_until(
        &self,
        inputs: &[Input],
        params: &[Option<Input>],
        outputs: &mut [Output],
        stop: &AtomicBool,
    ) -> Result<(), Error> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let given = |input: &Input| (input.storage, input.bytes.len());
        self.check(&self.plan.module.inputs, inputs.iter().map(|input| Some(given(input))));
        self.check(&self.plan.module.params, params.iter().map(|param| param.as_ref().map(given)));
        self.check(
            &self.plan.module.outputs,
            outputs.iter().map(|output| Some((output.storage, output.bytes))),
        );
        run::run(self, inputs, params, outputs, stop)
    }

    /// The kernels trust these sizes.
    fn check(&self, ports: &[Port], arrays: impl ExactSizeIterator<Item = Option<(Storage, usize)>>) {
        assert_eq!(arrays.len(), ports.len(), "each port has an array");
        for (port, array) in ports.iter().zip(arrays) {
            let pixels = port.ty.size().map_or(1, |size| size.pixels() as usize);
            let expected = (port.storage, pixels * port.ty.elements() * port.storage.bytes() as usize);
            assert_eq!(array.unwrap_or(expected), expected, "the array of `{}`", port.name);
        }
    }
}
