//! Moves work out of the busiest slot, and off the critical path.
//!
//! | Rewrite | Module |
//! |---|---|
//! | Sums in the order in which their terms arrive, with constants in the carries | `sums` |
//! | Selections, and pairs of a minimum and a maximum, as guarded loads and hops | `sites`, `moves` |
//!
//! The rewrites work on legalised functions. Whether one pays depends on the schedule and the registers, so each
//! is compiled in full and kept only if it is faster.

mod moves;
mod sites;
mod sums;
mod survey;

use cranelift_entity::PrimaryMap;
use ir::{Origin, Pass, Passes, SourceLine};

use self::moves::{Plan, Route};
use self::sums::Aim;
use self::survey::{Survey, Words};
use crate::finish::{Program, finish_prepared, prepare};
use crate::select::{Instructions, Selector};
use crate::{Code, Error, Note, lir, mir};

/// How many instructions the trials for one program may compile. A longer function is left as it is.
const BUDGET: usize = 6000;
/// A function of up to so many instructions waits on latencies more than on slots, and is searched site by site.
const SHORT: usize = 80;
/// The shares of the other slots' cycles that moves may fill in longer functions.
const FILLS: [f32; 2] = [0.9, 0.7];

/// A legalised function, and its operations before they are scheduled.
pub(crate) struct Selected<'a> {
    words: Words,
    /// In structured control, where the units can uncouple.
    pub operations: Option<mir::Function>,
    pub program: Program<'a>,
}

/// A legalised function and its code.
pub struct Version {
    words: Words,
    operations: Option<mir::Function>,
    pub code: Code,
}

impl Version {
    /// The function's objects, and after them those that legalisation has added.
    pub fn objects(&self) -> &PrimaryMap<mir::Object, mir::ObjectInfo> {
        &self.words.function.objects
    }

    /// What the rewrites did.
    pub fn notes(&self) -> &[Note] {
        &self.words.notes
    }

    /// Lower for the version that is likely to be faster once balanced. Spills take the slot that moves need.
    pub fn promise(&self) -> u64 {
        self.code.estimated_cycles.saturating_add(self.code.spills.saves / 2)
    }
}

/// Compiles the versions of one program.
pub struct Compiler<'a> {
    selector: Selector<'a>,
    origins: &'a PrimaryMap<Origin, SourceLine>,
    spent: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(
        target: &'a dyn Instructions,
        passes: &Passes,
        origins: &'a PrimaryMap<Origin, SourceLine>,
    ) -> Self {
        Self { selector: Selector::new(target, passes), origins, spent: 0 }
    }

    /// Legalises, selects, schedules and allocates a function as it stands.
    pub fn compile(&self, function: &lir::Function) -> Result<Version, Error> {
        self.schedule(self.select(function)?)
    }

    pub(crate) fn select(&self, function: &lir::Function) -> Result<Selected<'a>, Error> {
        self.select_words(Words { function: self.selector.legalise(function), notes: Vec::new() })
    }

    /// The same function, by other operations.
    pub(crate) fn rewritten(&self, selected: &Selected, operations: mir::Function) -> Selected<'a> {
        self.prepare(selected.words.clone(), operations)
    }

    /// What a version was before it was scheduled.
    pub(crate) fn unscheduled(&self, version: &Version) -> Result<Selected<'a>, Error> {
        self.select_words(version.words.clone())
    }

    pub(crate) fn schedule(
        &self,
        Selected { words, operations, program }: Selected,
    ) -> Result<Version, Error> {
        Ok(Version {
            words,
            operations,
            code: finish_prepared(&program, self.selector.passes, self.origins)?,
        })
    }

    /// The machine operations from which a version's code was made.
    pub fn operations(&self, version: &Version) -> Result<mir::Function, Error> {
        version.operations.clone().map_or_else(|| self.selector.select(version.words.function.clone()), Ok)
    }

    /// Replaces a version by the fastest that the rewrites lead to. All calls share one budget of work.
    pub fn balance(&mut self, best: &mut Version) -> Result<(), Error> {
        let passes = self.selector.passes;
        if !passes.enabled(Pass::BalanceSlots) || !passes.enabled(Pass::Select) || self.spent >= BUDGET {
            return Ok(());
        }
        let words = best.words.clone();
        let survey = Survey::of(&words);
        if survey.size() > BUDGET {
            return Ok(());
        }
        let is_short = survey.size() <= SHORT;
        for &aim in if is_short { &[Aim::Operations, Aim::Latency][..] } else { &[Aim::Operations] } {
            self.attempt(best, sums::rewrite(&survey, &self.selector, aim))?;
        }

        let words = best.words.clone();
        let survey = Survey::of(&words);
        let sites = sites::find(&survey);
        if is_short {
            return self.search(best, &survey, &sites);
        }
        for fill in FILLS {
            let moved = moves::rewrite(&survey, &self.selector, &sites, Plan::Fill(fill));
            if moved.is_none() || self.attempt(best, moved)? || self.spent >= BUDGET {
                break;
            }
        }
        Ok(())
    }

    /// Changes the routes of one site at a time, for as long as that helps.
    fn search(&mut self, best: &mut Version, survey: &Survey, sites: &[sites::Site]) -> Result<(), Error> {
        let mut chosen = vec![None; sites.len()];
        let (mut site, mut settled) = (0, 0);
        while settled < sites.len() && self.spent < BUDGET {
            settled += 1;
            for routes in Route::choices(sites[site].moves.len()) {
                let mut trial = chosen.clone();
                trial[site] = Some(routes);
                if trial != chosen
                    && self
                        .attempt(best, moves::rewrite(survey, &self.selector, sites, Plan::Given(&trial)))?
                {
                    (chosen, settled) = (trial, 1);
                }
            }
            site = (site + 1) % sites.len();
        }
        Ok(())
    }

    /// Whether `words` is faster than `best`, which it then replaces.
    fn attempt(&mut self, best: &mut Version, words: Option<Words>) -> Result<bool, Error> {
        let Some(words) = words else { return Ok(false) };
        self.spent += words.function.insts.len();
        match self.select_words(words).and_then(|selected| self.schedule(selected)) {
            Ok(version) if version.code.estimated_cycles < best.code.estimated_cycles => {
                *best = version;
                Ok(true)
            }
            Ok(_) | Err(Error::TooBig { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn select_words(&self, words: Words) -> Result<Selected<'a>, Error> {
        let operations = self.selector.select(words.function.clone())?;
        Ok(self.prepare(words, operations))
    }

    fn prepare(&self, words: Words, operations: mir::Function) -> Selected<'a> {
        let Selector { target, passes, .. } = self.selector;
        let kept = target.coupling().map(|_| operations.clone());
        Selected { words, operations: kept, program: prepare(operations, target, passes) }
    }
}
