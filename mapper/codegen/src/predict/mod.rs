//! Predicts a program's cycles from its operations and the machine's tables. Plans are compared before they are
//! scheduled, and the one that is kept is followed again afterwards.
//!
//! | Part | Module |
//! |---|---|
//! | The length of each block and the interval of each innermost loop | `blocks` |
//! | The length of a block that has its schedule | `scheduled` |
//! | The stalls that register pressure causes | `stalls` |
//! | Loop counts, conditions and transfer sizes, from constants and the parameters' defaults | `scalars` |
//! | When each transfer ends | `transfers` |
//! | The sum over loops, branches and loosely coupled streams | `timeline` |

mod blocks;
mod scalars;
mod scheduled;
mod stalls;
mod timeline;
mod transfers;

use ir::{Note, Origin, Passes};

use self::scalars::{ScalarEvaluator, StandIns};
use self::transfers::Transfers;
use crate::cfg::Cfg;
use crate::error::Error;
use crate::mir::{Expected, Function, Object};
use crate::passes::{for_prediction, prepare};
use crate::select::{Instructions, Meanings};

/// The prediction's own error reaches nearly a tenth on the samples, so a smaller uncertainty does not justify
/// scheduling a second plan.
const LEAST_UNCERTAINTY: f64 = 0.1;

#[derive(Clone, Debug, Default)]
pub struct Prediction {
    pub cycles: u64,
    /// The cycles in which transfers move bytes.
    pub transfer_cycles: u64,
    /// The approximate length of the code, before pipelining.
    pub words: u64,
    /// The share by which `cycles` grows if more spills remove none of the stalls that register pressure causes.
    pub uncertainty: f64,
    /// Whether one loosely coupled stream waits for results of the other.
    pub has_flow: bool,
    /// The loops whose counts do not follow from the image size.
    pub assumptions: Vec<Assumption>,
    /// The indexed accesses that are expected to meet in a bank, or that the data may make meet.
    pub conflicts: Vec<(Origin, Expected)>,
    /// Whether other pixels could give other cycles.
    pub depends_on_data: bool,
}

#[derive(Clone, Debug)]
pub struct Assumption {
    pub origin: Origin,
    pub basis: Basis,
    /// The mean, over the times that the loop is entered.
    pub iterations: f64,
    pub cycles_each: f64,
}

/// What a value or a count depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    #[default]
    Constants,
    Parameters,
    /// Where the coordinates of some pixels lead.
    Samples,
    Data,
}

/// Each parameter's object, and the bytes of its default.
pub type ParameterDefaults = [(Object, Vec<u8>)];

/// Predicts the cycles of whole functions.
pub struct Predictor<'a> {
    target: &'a dyn Instructions,
    meanings: Meanings,
    stand_ins: StandIns,
    passes: Passes,
}

impl<'a> Predictor<'a> {
    pub fn new(target: &'a dyn Instructions, passes: &Passes) -> Self {
        let mut stand_ins = StandIns::new();
        for (own, scalar) in target.coupling().into_iter().flat_map(|coupling| coupling.stand_ins()) {
            stand_ins[own] = Some(scalar);
        }
        Self { target, meanings: Meanings::new(target), stand_ins, passes: *passes }
    }

    pub fn meanings(&self) -> &Meanings {
        &self.meanings
    }

    pub fn of_function(&self, function: Function, defaults: &ParameterDefaults) -> Result<Prediction, Error> {
        self.of_program(&prepare(function, self.target, self.passes), defaults)
    }

    pub(crate) fn of_program(&self, cfg: &Cfg, defaults: &ParameterDefaults) -> Result<Prediction, Error> {
        let (cfg, estimates) = blocks::estimate_all(for_prediction(cfg, self.passes), self.passes)?;
        let scalars = ScalarEvaluator::new(&cfg, self, defaults);
        Ok(timeline::follow(&cfg, &estimates, scalars, Transfers::new(self.target.tables().dma)))
    }

    /// The cycles of finished code, unless a loop's count is only expected. A pipelined loop has several counts,
    /// and guesses for those would not add up to the one that is reported.
    pub(crate) fn of_schedule(&self, cfg: &Cfg, defaults: &ParameterDefaults) -> Option<u64> {
        let times = Vec::from_iter(cfg.blocks.iter().map(|block| scheduled::time_block(cfg, block)));
        let scalars = ScalarEvaluator::new(cfg, self, defaults);
        let Prediction { cycles, assumptions, .. } =
            timeline::follow(cfg, &times, scalars, Transfers::new(self.target.tables().dma));
        assumptions.iter().all(|assumption| assumption.basis <= Basis::Parameters).then_some(cycles)
    }
}

impl Prediction {
    /// What it had to assume.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        let of_banks = |&(origin, cycles): &(Origin, Expected)| {
            let reason = match cycles.depends_on_data {
                true => "that depends on the data, and a photograph is assumed",
                false => "a sample of the indices gives that",
            };
            let text =
                format!("predicted: an indexed access takes the banks {:.1} cycles; {reason}", cycles.mean());
            Note { origin, text }
        };
        self.assumptions.iter().map(Assumption::note).chain(self.conflicts.iter().map(of_banks))
    }

    /// Whether this program, predicted to be no faster than `best`, might be once both are scheduled.
    /// `margin` is the share of the cycles that the target always treats as uncertain.
    pub fn may_beat(&self, best: &Prediction, margin: f64) -> bool {
        let uncertainty = if best.uncertainty > LEAST_UNCERTAINTY { best.uncertainty } else { 0.0 };
        (self.cycles as f64) < best.cycles as f64 * (1.0 + uncertainty.max(margin))
    }
}

impl Assumption {
    fn note(&self) -> Note {
        let (each, count) = (self.cycles_each, (self.iterations * 10.0).round() / 10.0);
        let reason = match self.basis {
            Basis::Data => format!("the count depends on the data, and {count} is assumed"),
            Basis::Samples => format!("a sample of the coordinates gives a count of {count}"),
            _ => format!("the parameters' defaults give a count of {count}"),
        };
        Note { origin: self.origin, text: format!("predicted: {each:.0} cycles an iteration; {reason}") }
    }
}
