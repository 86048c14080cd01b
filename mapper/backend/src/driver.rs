//! The back end's pipeline: maps a program in each promising style, and keeps the fastest code.

use ir::{InstKind, Module, Op, Pass, Passes, Ranges};
use machine::Machine;

use crate::balance::{Compiler, Version};
use crate::header::header;
use crate::lower::{Mapping, Ports, lower};
use crate::nest::{Links, Nests};
use crate::select::Instructions;
use crate::{CostModel, Error, Mapped, Note, Resource, Stage, Style, lir};

/// Other styles are tried only for programs of up to so many words, so that mapping stays quick.
const LARGEST_SEARCHED: u64 = 1500;
/// Offsets into larger blocks would not fit an immediate.
const LARGEST_ADDRESSED: u64 = 1 << 28;

/// All that the back end knows of a target.
pub struct Description<'a> {
    pub machine: Machine,
    pub costs: CostModel,
    pub mapping: &'a dyn Mapping,
    pub links: &'a dyn Links,
    pub instructions: &'a dyn Instructions,
    /// The styles worth trying after the default one. Those that give the same loops cost little.
    pub styles: &'a [Style],
}

/// Maps a legalised program, and keeps the text of `stage` if one is given.
pub fn map(
    module: &Module,
    target: Description,
    passes: &Passes,
    stage: Option<Stage>,
) -> Result<Mapped, Error> {
    let compiler = Compiler::new(target.instructions, passes, &module.origins);
    let mut mapper = Mapper { module, target, passes, stage, ranges: Ranges::of(module, passes), compiler };
    mapper.check_ports_fit()?;
    let mut drafts = mapper.drafts()?;
    // Balancing has a budget, so the most promising draft comes first. It works on single words.
    drafts.sort_by_key(|draft| draft.version.promise());
    for draft in drafts.iter_mut().filter(|_| mapper.target.costs.streaming.is_none()) {
        mapper.compiler.balance(&mut draft.version)?;
    }
    let best = drafts.into_iter().min_by_key(|draft| draft.version.code.estimated_cycles);
    mapper.listing(best.expect("the first style gives a draft"))
}

struct Mapper<'a> {
    module: &'a Module,
    target: Description<'a>,
    passes: &'a Passes,
    stage: Option<Stage>,
    ranges: Ranges,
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
        // Without templates or vectors, styles differ only in branches, which the estimate counts twice.
        let is_template = |inst: &InstKind| matches!(inst, InstKind::Eval { op: Op::Template { .. }, .. });
        let has_choices = self.target.costs.streaming.is_some() || self.module.body.any(&is_template);
        let is_searched = has_choices
            && self.passes.enabled(Pass::PlanTemplates)
            && first.version.code.words <= LARGEST_SEARCHED;
        let mut drafts = vec![first];
        for lowered in self.target.styles.iter().filter(|_| is_searched).map(|&style| self.lower(style)) {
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
        let mut nests = Nests::new(self.target.links, self.target.costs, style, self.passes);
        let ports = lower(self.module, &self.ranges, self.target.mapping, &mut nests);
        let (lir, notes, nest_text) = nests.finish();
        Lowered { ports, notes, nest_text, lir }
    }

    fn draft(&self, lowered: Lowered) -> Result<Draft, Error> {
        Ok(Draft { version: self.compiler.compile(&lowered.lir)?, lowered })
    }

    fn listing(self, Draft { lowered, version }: Draft) -> Result<Mapped, Error> {
        let Lowered { ports, mut notes, nest_text, lir } = lowered;
        notes.extend_from_slice(version.notes());
        let dump = match self.stage {
            None => None,
            Some(Stage::Nests) => Some(nest_text),
            Some(Stage::Lir) => Some(lir.to_string()),
            Some(Stage::Mir) => {
                Some(self.compiler.operations(&version)?.display(self.target.instructions).to_string())
            }
        };
        let header = header(self.module, self.target.machine, &ports, version.objects(), &version.code);
        let code = version.code;
        Ok(Mapped { assembly: format!("{header}\n{}", code.text), loops: code.loops, notes, dump })
    }

    /// Refuses an image that is far too big before any work is spent on it.
    fn check_ports_fit(&self) -> Result<(), Error> {
        let images = self.module.inputs.iter().chain(&self.module.outputs).filter(|port| port.ty.is_image());
        let pixel_bytes: u64 =
            images.map(|port| port.ty.elements() as u64 * u64::from(port.storage.bytes())).sum();
        let pixels = self.target.mapping.pixels();
        let needed = pixel_bytes.max(1) * pixels.extent.area() as u64;
        if needed <= LARGEST_ADDRESSED {
            return Ok(());
        }
        Error::check(
            Resource::Memory(pixels.unit),
            needed,
            self.target.instructions.tables().memory(pixels.unit),
        )
    }
}
