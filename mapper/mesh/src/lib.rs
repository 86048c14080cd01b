//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.
//!
//! [`map`] is the pipeline. The other modules hold what only a mesh needs: the cutting of an image into
//! blocks, the use of the links, and the instruction set.

mod chain;
mod counts;
mod fields;
mod flood;
mod gather;
mod geometry;
mod histogram;
pub mod isa;
mod links;
mod mapping;
mod reduce;
mod repeat;
mod ring;
mod rules;
mod scan;

use backend::lower::Ports;
use backend::mir::Unit;
use backend::nest::Nests;
use backend::target::Target;
use backend::{Compiler, CostModel, Error, Mapped, Note, Resource, Stage, Style, Version, Work, lir};
use ir::{InstKind, Module, Op, Pass, Passes, Ranges};
use machine::{Machine, MeshMachine};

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
    let (ranges, isa) = (Ranges::of(module, passes), Isa::new(machine));
    let compiler = Compiler::new(&isa, passes, &module.origins);
    let mut mapper = Mapper { module, machine, passes, stage, ranges, isa: &isa, compiler };
    mapper.check_ports_fit()?;
    let mut drafts = mapper.drafts()?;
    // Balancing has a budget, so the most promising draft comes first.
    drafts.sort_by_key(|draft| draft.version.promise());
    for draft in &mut drafts {
        mapper.compiler.balance(&mut draft.version)?;
    }
    let best = drafts.into_iter().min_by_key(|draft| draft.version.code.estimated_cycles);
    mapper.listing(best.expect("the first style gives a draft"))
}

struct Mapper<'a> {
    module: &'a Module,
    machine: &'a MeshMachine,
    passes: &'a Passes,
    stage: Option<Stage>,
    ranges: Ranges,
    isa: &'a Isa,
    compiler: Compiler<'a>,
}

/// The program in one style.
struct Lowered {
    ports: Ports,
    notes: Vec<Note>,
    nest_text: String,
    lir: lir::Function,
}

struct Draft {
    lowered: Lowered,
    version: Version,
}

impl Mapper<'_> {
    fn drafts(&self) -> Result<Vec<Draft>, Error> {
        let first = match self.draft(self.lower(Style::DEFAULT)) {
            Err(Error::TooBig { resource: Resource::InstructionWords, .. }) => {
                return Ok(vec![self.draft(self.lower(Style::COMPACT))?]);
            }
            first => first?,
        };
        let is_template = |inst: &InstKind| matches!(inst, InstKind::Eval { op: Op::Template { .. }, .. });
        let has_choices = self.module.body.any(&is_template) && self.passes.enabled(Pass::PlanTemplates);
        let is_searched = has_choices && first.version.code.words <= LARGEST_SEARCHED;
        let mut drafts = vec![first];
        for lowered in Style::ALTERNATIVES.iter().filter(|_| is_searched).map(|&style| self.lower(style)) {
            if drafts.iter().all(|draft| draft.lowered.lir.insts != lowered.lir.insts) {
                match self.draft(lowered) {
                    Err(Error::TooBig { .. }) => {}
                    draft => drafts.push(draft?),
                }
            }
        }
        Ok(drafts)
    }

    fn lower(&self, style: Style) -> Lowered {
        let geometry = self.geometry();
        let mut nests = Nests::new(&geometry, costs(self.machine), style, self.passes);
        let ports = backend::lower::lower(self.module, &self.ranges, &mapping::Mesh(geometry), &mut nests);
        let (lir, notes, nest_text) = nests.finish();
        Lowered { ports, notes, nest_text, lir }
    }

    fn draft(&self, lowered: Lowered) -> Result<Draft, Error> {
        Ok(Draft { version: self.compiler.compile(&lowered.lir)?, lowered })
    }

    fn listing(&self, Draft { lowered, version }: Draft) -> Result<Mapped, Error> {
        let Lowered { ports, mut notes, nest_text, lir } = lowered;
        notes.extend_from_slice(version.notes());
        let dump = match self.stage {
            None => None,
            Some(Stage::Nests) => Some(nest_text),
            Some(Stage::Lir) => Some(lir.to_string()),
            Some(Stage::Mir) => Some(self.compiler.operations(&version)?.display(self.isa).to_string()),
        };
        let code = version.code;
        let header =
            backend::header(self.module, Machine::Mesh(self.machine.clone()), &ports, &lir.objects, &code);
        Ok(Mapped { assembly: format!("{header}\n{}", code.text), loops: code.loops, notes, dump })
    }

    fn geometry(&self) -> Geometry {
        Geometry::new(self.machine, self.module.size)
    }

    /// Refuses an image that is far too big before any work is spent on it.
    fn check_ports_fit(&self) -> Result<(), Error> {
        let images = self.module.inputs.iter().chain(&self.module.outputs).filter(|port| port.ty.is_image());
        let pixel_bytes: u64 =
            images.map(|port| port.ty.elements() as u64 * u64::from(port.storage.bytes())).sum();
        let needed = pixel_bytes.max(1) * self.geometry().block.area() as u64;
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
        streaming: None,
    }
}
