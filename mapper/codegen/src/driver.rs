//! Lowers the nests in each promising style, and schedules the candidate that is predicted fastest.

mod modes;

use ir::{Module, Note, Pass, Passes};
use machine::{Machine, ieee};
use rayon::prelude::*;

use crate::compiler::{Compiler, Selected, Tuner, Uncoupler, Version};
use crate::header::header;
use crate::predict::{Prediction, Predictor};
use crate::select::Instructions;
use crate::{DumpStage, Error, Mapped, Resource};
use kernel::Style;
use kernel::lower::{Mapping, Ports, lower};
use lir::Object;
use plan::Point;
use plan::Program;

/// Other styles are tried only for programs of at most this many words, so that mapping stays quick.
const LARGEST_SEARCHED: u64 = 1500;
/// Offsets into larger blocks would not fit an immediate.
const LARGEST_ADDRESSED: u64 = 1 << 28;

/// All that the back end knows of a target.
pub struct TargetDescription {
    pub machine: Machine,
    /// What the image optimiser assumes.
    pub image_costs: ir::Costs,
    pub mapping: Box<dyn Mapping>,
    pub instructions: Box<dyn Instructions>,
    /// The styles worth trying after the default one. Those that give the same loops cost little.
    pub styles: Vec<Style>,
    pub uncoupler: Option<Box<dyn Uncoupler>>,
    pub tuner: Option<Tuner>,
    /// A candidate is scheduled if it is predicted to be less than this share slower than the best one.
    pub rival_margin: f64,
}

/// What is asked of the back end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// A stage whose text is to be kept.
    pub stage: Option<DumpStage>,
    /// A style to map in, in place of the one that the cost model would choose.
    pub style: Option<Style>,
}

/// Maps a program of nests.
pub fn map(
    program: &Program,
    target: &TargetDescription,
    passes: &Passes,
    request: Request,
) -> Result<Mapped, Error> {
    let module = &program.module;
    let compiler = Compiler::new(&*target.instructions, passes, &module.origins);
    let predictor = Predictor::new(&*target.instructions, passes);
    let mapper = Mapper { program, module, target, passes, request, predictor, compiler };
    mapper.check_ports_fit()?;
    let drafts = match mapper.candidates().and_then(|candidates| mapper.drafts(candidates)) {
        Err(Error::TooBig { resource: Resource::InstructionWords, .. }) => {
            mapper.drafts(vec![mapper.candidate(mapper.lower(Style::COMPACT))?])
        }
        drafts => drafts,
    };
    let best = mapper.settle(drafts?)?;
    mapper.listing(best)
}

struct Mapper<'a> {
    program: &'a Program,
    module: &'a Module,
    target: &'a TargetDescription,
    passes: &'a Passes,
    request: Request,
    predictor: Predictor<'a>,
    compiler: Compiler<'a>,
}

/// The program in one style.
#[derive(Clone)]
struct StyledProgram {
    style: Style,
    ports: Ports,
    notes: Vec<Note>,
    lir: lir::Function,
}

/// A style's operations, and what the cost model expects of them.
struct StyleCandidate<'a> {
    lowered: StyledProgram,
    selected: Selected<'a>,
    prediction: Prediction,
}

/// A candidate that has been scheduled.
struct Draft<'a> {
    lowered: StyledProgram,
    version: Version<'a>,
    prediction: Prediction,
}

impl<'a> Mapper<'a> {
    /// One for each style that gives different loops.
    fn candidates(&self) -> Result<Vec<StyleCandidate<'a>>, Error> {
        let first = self.candidate(self.lower(self.request.style.unwrap_or(Style::DEFAULT)))?;
        let is_searched = self.request.style.is_none()
            && self.passes.enabled(Pass::PlanTemplates)
            && first.prediction.words <= LARGEST_SEARCHED;
        let mut others: Vec<StyledProgram> = Vec::new();
        for lowered in self.target.styles.iter().filter(|_| is_searched).map(|&style| self.lower(style)) {
            if others.iter().chain([&first.lowered]).all(|other| other.lir.insts != lowered.lir.insts) {
                others.push(lowered);
            }
        }
        let mut candidates = vec![first];
        for candidate in others
            .into_par_iter()
            .map(|lowered| ieee::strictly(|| self.candidate(lowered)))
            .collect::<Vec<_>>()
        {
            match candidate {
                Err(Error::TooBig { .. }) => {}
                candidate => candidates.push(candidate?),
            }
        }
        Ok(candidates)
    }

    fn candidate(&self, lowered: StyledProgram) -> Result<StyleCandidate<'a>, Error> {
        let selected = self.compiler.select(&lowered.lir)?;
        Ok(StyleCandidate { prediction: self.predict(&selected, &lowered.ports)?, lowered, selected })
    }

    fn predict(&self, selected: &Selected, ports: &Ports) -> Result<Prediction, Error> {
        self.predictor.of_program(&selected.program, &self.defaults(ports))
    }

    fn defaults(&self, ports: &Ports) -> Vec<(Object, Vec<u8>)> {
        let defaults = self.module.params.iter().map(|param| param.storage.encoded(&param.default));
        ports.params.iter().copied().zip(defaults).collect()
    }

    /// Schedules the best candidate that fits the machine, and those that the model cannot tell from it.
    fn drafts(&self, mut candidates: Vec<StyleCandidate<'a>>) -> Result<Vec<Draft<'a>>, Error> {
        candidates.sort_by_key(|candidate| candidate.prediction.cycles);
        let (mut drafts, mut refusal) = (Vec::new(), None);
        while let Some((best, rest)) = candidates.split_first().filter(|_| drafts.is_empty()) {
            let is_rival = |candidate: &&StyleCandidate| {
                candidate.prediction.may_beat(&best.prediction, self.target.rival_margin)
            };
            let rivals = rest.iter().take_while(is_rival).count();
            for draft in candidates
                .par_drain(..=rivals)
                .map(|candidate| ieee::strictly(|| self.draft_in_best_mode(candidate)))
                .collect::<Vec<_>>()
            {
                match draft {
                    Err(error @ Error::TooBig { .. }) => refusal = refusal.or(Some(error)),
                    draft => drafts.push(draft?),
                }
            }
        }
        refusal.filter(|_| drafts.is_empty()).map_or(Ok(drafts), Err)
    }

    fn draft(
        &self,
        StyleCandidate { lowered, selected, prediction }: StyleCandidate<'a>,
    ) -> Result<Draft<'a>, Error> {
        Ok(Draft { version: self.compiler.schedule(selected)?, lowered, prediction })
    }

    /// Of candidates that are too close to call, the one with the shortest schedule.
    fn settle(&self, mut drafts: Vec<Draft<'a>>) -> Result<Draft<'a>, Error> {
        // A tuner has a budget, so the most promising draft comes first.
        drafts.sort_by_key(|draft| draft.version.ranking_cost());
        if let Some(tune) = self.target.tuner {
            tune(&self.compiler, &mut drafts.iter_mut().map(|draft| &mut draft.version).collect::<Vec<_>>())?;
        }
        // The estimate counts every form of a pipelined loop whose count is set at run time.
        let walked = |draft: &Draft| {
            self.predictor.of_schedule(&draft.version.schedule, &self.defaults(&draft.lowered.ports))
        };
        let walked: Option<Vec<u64>> =
            (drafts.len() > 1).then(|| drafts.iter().map(walked).collect()).flatten();
        let cycles =
            walked.unwrap_or_else(|| drafts.iter().map(|it| it.version.code.estimated_cycles).collect());
        let best = drafts.into_iter().zip(cycles).min_by_key(|&(_, cycles)| cycles).map(|(draft, _)| draft);
        let mut best = best.expect("there is a draft");
        if !best.version.notes().is_empty() {
            best.prediction =
                self.predict(&self.compiler.unscheduled(&best.version)?, &best.lowered.ports)?;
        }
        Ok(best)
    }

    fn lower(&self, style: Style) -> StyledProgram {
        let kernel::lower::Lowered { function, ports, notes } =
            lower(self.program, &*self.target.mapping, style, self.passes);
        StyledProgram { style, ports, notes, lir: function }
    }

    fn listing(self, Draft { lowered, version, prediction }: Draft) -> Result<Mapped, Error> {
        let StyledProgram { ports, notes, lir, .. } = lowered;
        let mut notes = [&self.program.notes[..], &notes].concat();
        notes.extend_from_slice(version.notes());
        notes.extend(prediction.notes());
        let dump = match self.request.stage {
            None => None,
            Some(DumpStage::Nests) => Some(self.program.to_string()),
            Some(DumpStage::Lir) => Some(lir.to_string()),
            Some(DumpStage::Mir) => {
                Some(self.compiler.operations(&version)?.display(&*self.target.instructions).to_string())
            }
        };
        let header =
            header(self.module, self.target.machine.clone(), &ports, version.objects(), &version.code);
        let scheduled = self.predictor.of_schedule(&version.schedule, &self.defaults(&ports));
        let code = version.code;
        Ok(Mapped {
            assembly: format!("{header}{}", code.with_kernels(self.module)),
            loops: code.loops,
            notes,
            dump,
            predicted_cycles: scheduled.unwrap_or(prediction.cycles),
            depends_on_data: prediction.depends_on_data,
            scheduled_cycles: code.estimated_cycles,
            words: code.words,
            vector_memory: code.vector_memory,
            shortage: None,
            origins: code.origins,
        })
    }

    /// Refuses an image that is far too big before any work is spent on it.
    fn check_ports_fit(&self) -> Result<(), Error> {
        let pixels = |size| self.target.mapping.pixels(Point::of(size));
        let bytes = |port: &ir::Port| {
            Some(
                pixels(port.ty.size()?).extent.area() as u64
                    * port.ty.elements() as u64
                    * u64::from(port.storage.bytes()),
            )
        };
        let ports: u64 = self.module.inputs.iter().chain(&self.module.outputs).filter_map(bytes).sum();
        let sizes = self.module.values.values().filter_map(|value| value.ty.size()).chain([self.module.size]);
        let pixels = pixels(sizes.max_by_key(|size| size.pixels()).expect("there is a size"));
        let needed = ports.max(pixels.extent.area() as u64);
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
