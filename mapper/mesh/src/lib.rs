//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.
//!
//! [`map`] is the pipeline. The other modules hold what only a mesh needs: the cutting of an image into
//! blocks, the use of the links, and the instruction set.

mod flood;
mod gather;
mod geometry;
mod header;
mod histogram;
pub mod isa;
mod links;
mod mapping;
mod reduce;
mod rules;
mod scan;

use backend::mir::Unit;
use backend::nest::Nests;
use backend::target::Target;
use backend::{Code, CostModel, Error, Mapped, Resource, Stage, Style, Work};
use ir::{InstKind, Module, Op, Pass, Passes, Ranges};
use machine::MeshMachine;

use crate::geometry::Geometry;
use crate::isa::Isa;

/// Other styles are tried only for programs of up to so many words, so that mapping stays quick.
const LARGEST_SEARCHED: u64 = 1500;

/// Maps a legalised program, and keeps the text of `stage` if one is given.
pub fn map(
    module: &Module,
    machine: &MeshMachine,
    passes: &Passes,
    stage: Option<Stage>,
) -> Result<Mapped, Error> {
    let mapper =
        Mapper { module, machine, passes, stage, ranges: Ranges::of(module, passes), isa: Isa::new(machine) };
    let (mut best, code) = match mapper.map(Style::DEFAULT) {
        Err(Error::TooBig { resource: Resource::InstructionWords, .. }) => {
            return Ok(mapper.map(Style::COMPACT)?.0);
        }
        first => first?,
    };
    let mut cycles = code.estimated_cycles;
    let has_choices = module.body.any(&|inst| matches!(inst, InstKind::Eval { op: Op::Template { .. }, .. }))
        && passes.enabled(Pass::PlanTemplates);
    if has_choices && code.words <= LARGEST_SEARCHED {
        for (mapped, code) in Style::ALTERNATIVES.iter().filter_map(|&style| mapper.map(style).ok()) {
            if code.estimated_cycles < cycles {
                (best, cycles) = (mapped, code.estimated_cycles);
            }
        }
    }
    Ok(best)
}

struct Mapper<'a> {
    module: &'a Module,
    machine: &'a MeshMachine,
    passes: &'a Passes,
    stage: Option<Stage>,
    ranges: Ranges,
    isa: Isa,
}

impl Mapper<'_> {
    fn map(&self, style: Style) -> Result<(Mapped, Code), Error> {
        let Self { module, machine, passes, isa, .. } = self;
        let geometry = Geometry::new(machine, module.size);
        self.check_ports_fit(geometry)?;
        let mut nests = Nests::new(&geometry, costs(machine), style, passes);
        let ports = backend::lower::lower(module, &self.ranges, &mapping::Mesh(geometry), &mut nests);
        let (lir, notes, nest_text) = nests.finish();
        let mir = backend::select(&lir, isa, passes)?;
        let dump = self.stage.map(|stage| match stage {
            Stage::Nests => nest_text,
            Stage::Lir => lir.to_string(),
            Stage::Mir => mir.display(isa).to_string(),
        });
        let code = backend::finish(mir, isa, **passes, &module.origins)?;
        let assembly =
            format!("{}\n{}", header::header(module, machine, &ports, &lir.objects, &code), code.text);
        Ok((Mapped { assembly, loops: code.loops.clone(), notes, dump }, code))
    }

    /// Refuses an image that is far too big before any work is spent on it.
    fn check_ports_fit(&self, geometry: Geometry) -> Result<(), Error> {
        let images = self.module.inputs.iter().chain(&self.module.outputs).filter(|port| port.ty.is_image());
        let pixel_bytes: u64 =
            images.map(|port| port.ty.elements() as u64 * u64::from(port.storage.bytes())).sum();
        let needed = pixel_bytes.max(1) * geometry.block.area() as u64;
        if needed <= LARGEST_ADDRESSED {
            return Ok(());
        }
        Error::check(Resource::Memory(Unit::Vector), needed, self.isa.tables().vector_memory)
    }
}

/// Offsets into larger blocks would not fit an immediate.
const LARGEST_ADDRESSED: u64 = 1 << 28;

fn costs(machine: &MeshMachine) -> CostModel {
    let slots = &machine.slots;
    CostModel {
        slots: Work { arithmetic: slots.alu.into(), memory: slots.mem.into(), links: slots.net.into() },
        registers: machine.registers,
        multiply_add: true,
        loop_overhead: f64::from(2 * (machine.latency.load + machine.latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
    }
}
