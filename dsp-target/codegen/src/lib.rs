//! Internal to mmap, with no stable API: mapping onto a DSP with a scalar and a wide vector unit.
//!
//! [`map`] is the pipeline. The other modules hold what only the DSP needs: its instruction set, and the
//! operations on whole images, which see them one strip at a time.

mod bits;
mod gather;
mod grow;
mod histogram;
pub mod isa;
mod label;
mod mapping;
mod opcodes;
mod rules;
mod scan;
mod walk;

use backend::lower::Ports;
use backend::mir::Unit;
use backend::nest::{Nests, Point};
use backend::target::Target;
use backend::{
    Compiler, CostModel, Error, Mapped, Note, Resource, Stage, Streaming, Style, Version, Work, lir,
};
use ir::{InstKind, Module, Op, Pass, Passes, Ranges};
use machine::{DspMachine, Machine};

use crate::isa::Isa;
use crate::mapping::Dsp;

/// Other styles are tried only for programs of up to so many words, so that mapping stays quick.
const LARGEST_SEARCHED: u64 = 1000;

/// Maps a legalised program, and keeps the text of `stage` if one is given.
pub fn map(
    module: &Module,
    machine: &DspMachine,
    passes: &Passes,
    stage: Option<Stage>,
) -> Result<Mapped, Error> {
    let (ranges, isa) = (Ranges::of(module, passes), Isa::new(machine));
    let compiler = Compiler::new(&isa, passes, &module.origins);
    let mapper = Mapper { module, machine, passes, ranges, isa: &isa, compiler };
    mapper.check_ports_fit()?;
    let (lowered, version) = mapper.best()?;
    mapper.listing(lowered, version, stage)
}

struct Mapper<'a> {
    module: &'a Module,
    machine: &'a DspMachine,
    passes: &'a Passes,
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

impl Mapper<'_> {
    fn best(&self) -> Result<(Lowered, Version), Error> {
        let mut best = match self.compile(self.lower(Style::DEFAULT)) {
            Err(Error::TooBig { resource: Resource::InstructionWords, .. }) => {
                return self.compile(self.lower(Style::COMPACT));
            }
            first => first?,
        };
        let is_template = |inst: &InstKind| matches!(inst, InstKind::Eval { op: Op::Template { .. }, .. });
        let has_choices = self.module.body.any(&is_template) && self.passes.enabled(Pass::PlanTemplates);
        let is_searched = has_choices && best.1.code.words <= LARGEST_SEARCHED;
        let mut tried = vec![best.0.lir.insts.clone()];
        for lowered in Style::ALTERNATIVES.iter().filter(|_| is_searched).map(|&style| self.lower(style)) {
            if tried.contains(&lowered.lir.insts) {
                continue;
            }
            tried.push(lowered.lir.insts.clone());
            match self.compile(lowered) {
                Ok(other) if other.1.code.estimated_cycles < best.1.code.estimated_cycles => best = other,
                Ok(_) | Err(Error::TooBig { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(best)
    }

    fn lower(&self, style: Style) -> Lowered {
        let dsp = Dsp { size: Point::new(self.module.size[0] as i32, self.module.size[1] as i32) };
        let mut nests = Nests::new(&dsp, costs(self.machine), style, self.passes);
        let ports = backend::lower::lower(self.module, &self.ranges, &dsp, &mut nests);
        let (lir, notes, nest_text) = nests.finish();
        Lowered { ports, notes, nest_text, lir }
    }

    fn compile(&self, lowered: Lowered) -> Result<(Lowered, Version), Error> {
        self.compiler.compile(&lowered.lir).map(|version| (lowered, version))
    }

    fn listing(&self, lowered: Lowered, version: Version, stage: Option<Stage>) -> Result<Mapped, Error> {
        let Lowered { ports, notes, nest_text, lir } = lowered;
        let dump = match stage {
            None => None,
            Some(Stage::Nests) => Some(nest_text),
            Some(Stage::Lir) => Some(lir.to_string()),
            Some(Stage::Mir) => Some(self.compiler.operations(&version)?.display(self.isa).to_string()),
        };
        let machine = Machine::Dsp(self.machine.clone());
        let header = backend::header(self.module, machine, &ports, version.objects(), &version.code);
        let code = version.code;
        Ok(Mapped { assembly: format!("{header}\n{}", code.text), loops: code.loops, notes, dump })
    }

    /// Refuses an image that is far too big before any work is spent on it.
    fn check_ports_fit(&self) -> Result<(), Error> {
        let pixels = u64::from(self.module.size[0]) * u64::from(self.module.size[1]);
        let bytes = |ports: &[ir::Port]| -> u64 {
            let images = ports.iter().filter(|port| port.ty.is_image());
            images.map(|port| pixels * port.ty.elements() as u64 * u64::from(port.storage.bytes())).sum()
        };
        let needed = bytes(&self.module.inputs).max(bytes(&self.module.outputs));
        Error::check(Resource::Memory(Unit::External), needed, self.isa.tables().external_memory)
    }
}

fn costs(machine: &DspMachine) -> CostModel {
    let (slots, latency) = (&machine.slots, &machine.latency);
    // Only sums and products can use the multiply-add slots.
    let arithmetic = f64::from(slots.vector_alu) + f64::from(slots.vector_mac) / 2.0;
    CostModel {
        slots: Work { arithmetic, memory: slots.vector_mem.into(), links: slots.vector_mem.into() },
        registers: machine.registers,
        multiply_add: true,
        loop_overhead: f64::from(2 * (latency.vector_load + latency.multiply)),
        memory: machine.memory.into(),
        instruction_words: machine.instruction_words.into(),
        streaming: Some(Streaming {
            lanes: machine.vector_bytes(),
            bytes_per_cycle: machine.dma.bytes_per_cycle.into(),
            latency: machine.dma.latency.into(),
        }),
    }
}
