//! Iterative compilation: maps a program in many ways, simulates the most promising, and keeps the fastest.

use ir::Pass;
use kernel::Style;
use machine::Machine;

use crate::mapping::{self, Mapping};
use crate::{Arguments, Error, ErrorKind, Executable, Options, Passes, Program, Progress};

/// So many different listings are simulated, if there are that many.
const FEWEST_TRIALS: usize = 8;
/// More are, up to this many, while they are predicted to take less than twice the cycles of the best.
const MOST_TRIALS: usize = 16;
/// They stop once so many cycles have been simulated.
const CYCLES: u64 = 50_000_000;
/// Once there are enough listings, mapping stops when so many lines of assembly have been made.
const LINES: usize = 60_000;

/// The passes that do not always pay, and that a trial may do without.
const DOUBTFUL: &[Pass] = &[
    Pass::TimeTile,
    Pass::DualMode,
    Pass::BranchRegroup,
    Pass::FuseLoops,
    Pass::SparseTests,
    Pass::Tabulate,
    Pass::ExpandLoops,
    Pass::Versions,
    Pass::BitPlanes,
    Pass::VectorFill,
    Pass::ModuloAccess,
    Pass::RecoverTemplates,
    Pass::RecoverRegions,
    Pass::Unroll,
    Pass::Fuse,
];

/// What [`Program::tune`] found.
#[non_exhaustive]
pub struct Tuning {
    /// The fastest listing; of equals, the earliest trial's.
    pub executable: Executable,
    /// The first is what [`Program::compile`] gives. The others follow in the order of their predictions.
    pub trials: Vec<Trial>,
}

/// One listing that was simulated.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// How it differs from the default choice.
    pub plan: String,
    pub predicted_cycles: u64,
    pub cycles: u64,
    /// Whether this is [`Tuning::executable`].
    pub is_kept: bool,
}

/// One way to map the program.
#[derive(Clone, Copy)]
enum Variation {
    Style(Style),
    Without(Pass),
}

struct Candidate {
    plan: String,
    mapping: Mapping,
}

impl Program {
    /// Compiles for a simulated machine by trial: the listings that the cost model likes best run on `arguments`, and
    /// the fastest is kept. It is right for any arguments, and on these never slower than that of [`Program::compile`].
    pub fn tune(
        &self,
        options: &Options,
        arguments: &Arguments,
        mut progress: impl FnMut(Progress),
    ) -> Result<Tuning, Error> {
        let no_cycles =
            || Error::options(format!("the target `{}` counts no cycles to tune", options.target.name()));
        let machine = options.target.machine().ok_or_else(no_cycles)?;
        let candidates =
            shortlist(machine::ieee::strictly(|| self.candidates(machine, options, &mut progress))?);
        let (total, mut trials) = (candidates.len(), Vec::<Trial>::new());
        let mut best: Option<(usize, Executable)> = None;
        for (done, Candidate { plan, mapping }) in candidates.into_iter().enumerate() {
            if done >= FEWEST_TRIALS && trials.iter().map(|trial| trial.cycles).sum::<u64>() > CYCLES {
                break;
            }
            progress(Progress { step: "simulating", done, total });
            let (predicted_cycles, executable) = (mapping.predicted_cycles, Executable::generated(mapping)?);
            let cycles = executable.run(arguments)?.statistics.map_or(0, |counted| counted.cycles);
            if best.as_ref().is_none_or(|(index, _)| cycles < trials[*index].cycles) {
                best = Some((done, executable));
            }
            trials.push(Trial { plan, predicted_cycles, cycles, is_kept: false });
        }
        let (kept, executable) = best.expect("the default choice is a candidate");
        trials[kept].is_kept = true;
        Ok(Tuning { executable, trials })
    }

    /// Different listings, the default one first.
    fn candidates(
        &self,
        machine: &Machine,
        options: &Options,
        progress: &mut impl FnMut(Progress),
    ) -> Result<Vec<Candidate>, Error> {
        let default = mapping::map(&self.typed, options, None)?;
        let (mut lines, mut found) = (0, vec![Candidate { plan: "the default".into(), mapping: default }]);
        let (promising, last_resorts) = variations(machine, options.passes);
        let total = promising.len();
        for (done, variation) in promising.into_iter().chain(last_resorts).enumerate() {
            if found.len() >= FEWEST_TRIALS && (done >= total || lines > LINES) {
                break;
            }
            progress(Progress { step: "mapping", done, total: total.max(done + 1) });
            let (plan, style, passes) = match variation {
                Variation::Style(style) => (style.to_string(), Some(style), options.passes),
                Variation::Without(pass) => {
                    (format!("without {pass}"), None, Passes(options.passes.0.without(pass)))
                }
            };
            let mapping = match mapping::map(&self.typed, &Options { passes, ..options.clone() }, style) {
                Err(error) if error.kind() == ErrorKind::TooBig => continue,
                mapping => mapping?,
            };
            lines += mapping.assembly.lines().count();
            if found.iter().all(|other| other.mapping.assembly != mapping.assembly) {
                found.push(Candidate { plan, mapping });
            }
        }
        Ok(found)
    }
}

/// Those worth trying, and those that only make up the number.
fn variations(machine: &Machine, passes: Passes) -> (Vec<Variation>, Vec<Variation>) {
    let without = |pass: &Pass| passes.0.enabled(*pass).then_some(Variation::Without(*pass));
    let styles = match machine {
        Machine::Mesh(_) => mesh::styles::all(),
        Machine::Dsp(_) => dsp_codegen::styles::all(),
        Machine::Gpu(_) => Vec::new(),
    };
    let styles = styles.into_iter().map(Variation::Style);
    let others = Pass::ALL.iter().filter(|pass| !DOUBTFUL.contains(pass));
    (DOUBTFUL.iter().filter_map(without).chain(styles).collect(), others.filter_map(without).collect())
}

fn shortlist(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    let predicted = |candidate: &Candidate| candidate.mapping.predicted_cycles;
    candidates[1..].sort_by_key(predicted);
    let best = candidates.iter().map(predicted).min().unwrap_or(0);
    let close = candidates.iter().filter(|candidate| predicted(candidate) / 2 < best).count();
    candidates.truncate(close.clamp(FEWEST_TRIALS, MOST_TRIALS));
    candidates
}
