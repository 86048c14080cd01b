//! Internal to mmap, with no stable API: run-time versions. They are a fast form of the program for parameters like the
//! defaults, and the general form behind it.
//!
//! The fast form is no other algorithm. It is the same code, optimised again under assumptions that a guard tests.
//!
//! | Step | Module |
//! |---|---|
//! | List what could be assumed, and how each assumption could be weakened | `assumptions` |
//! | Estimate what the program then costs | `estimate` |
//! | Write the guard and the two forms | `guard` |

mod assumptions;
mod estimate;
mod guard;

use crate::assumptions::RangeAssumption;
use ir::{Module, Origin, Pass, Passes, legalise, optimise};

/// Two forms of a larger program would take too long to map.
const MOST_VALUES: usize = 1500;
/// Bounds the search, in values that are optimised again.
const MOST_WORK: usize = 12_000;
/// A smaller part of the estimate is within its error.
const LEAST_GAIN: f64 = 0.1;
/// The part of the gain that may be given up for a guard that more parameters pass.
const SPARE_GAIN: f64 = 0.1;

/// A program in two forms.
pub struct Versions {
    /// It is optimised, but not legalised.
    pub module: Module,
    /// When the fast form runs, in words.
    pub guard: String,
    pub origin: Origin,
}

/// The two forms of an optimised module, if the fast one promises to pay.
pub fn versions(module: &Module, passes: &Passes) -> Option<Versions> {
    if !passes.enabled(Pass::Versions) || module.values.len() > MOST_VALUES {
        return None;
    }
    let mut search = Search { module, passes, work: 0 };
    let assumptions = search.weakest(assumptions::strongest(module))?;
    let mut versioned = module.clone();
    guard::write_both_forms(&mut versioned, passes, &assumptions);
    optimise(&mut versioned, passes);
    let clauses: Vec<String> = assumptions.iter().map(|assumption| assumption.describe(module)).collect();
    Some(Versions { module: versioned, guard: clauses.join(" and "), origin: assumptions[0].origin })
}

struct Search<'a> {
    module: &'a Module,
    passes: &'a Passes,
    work: usize,
}

impl Search<'_> {
    /// Drops the assumptions that the gain does not need. The others are then widened in turns, so that none takes
    /// all the bits that are to spare.
    fn weakest(&mut self, mut kept: Vec<RangeAssumption>) -> Option<Vec<RangeAssumption>> {
        if kept.is_empty() {
            return None;
        }
        let (general, fastest) = (self.cycles(&[]), self.cycles(&kept));
        let gain = general - fastest;
        if gain <= LEAST_GAIN * general + self.module.costs.test {
            return None;
        }
        let mut adopts = |kept: &mut Vec<RangeAssumption>, weaker: Vec<RangeAssumption>| {
            let keeps_gain = self.work < MOST_WORK && self.cycles(&weaker) <= fastest + SPARE_GAIN * gain;
            keeps_gain.then(|| *kept = weaker).is_some()
        };
        for dropped in kept.clone() {
            let others = kept.iter().copied().filter(|other| other.value != dropped.value).collect();
            adopts(&mut kept, others);
        }
        let mut open: Vec<_> = (0..kept.len()).flat_map(|place| [(place, true), (place, false)]).collect();
        while !open.is_empty() {
            open.retain(|&(place, upward)| {
                let Some(wider) = kept[place].widened(upward) else { return false };
                let mut weaker = kept.clone();
                weaker[place] = wider;
                adopts(&mut kept, weaker)
            });
        }
        Some(kept)
    }

    fn cycles(&mut self, assumptions: &[RangeAssumption]) -> f64 {
        let mut module = self.module.clone();
        if !assumptions.is_empty() {
            guard::write_fast_form(&mut module, self.passes, assumptions);
            optimise(&mut module, self.passes);
        }
        legalise(&mut module, self.passes);
        self.work += module.values.len().max(self.module.values.len());
        estimate::cycles(&module, self.passes)
    }
}
