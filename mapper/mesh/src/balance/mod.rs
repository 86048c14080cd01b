//! Moves work out of the busiest slot, and off the critical path.
//!
//! | Rewrite | Module |
//! |---|---|
//! | Sums in the order in which their terms arrive, with constants in the carries | `sums` |
//! | Bytes of a word by a store and a load | `bytes` |
//! | Selections, and pairs of a minimum and a maximum, as guarded loads and hops | `sites`, `moves` |
//!
//! The rewrites work on legalised functions. Whether one pays depends on the schedule and the registers, so each
//! is compiled in full and kept only if it is faster.
//!
//! ```text
//! x = select(p, load a, b)  →  x = b; (p) x = load a
//! ```

mod bytes;
mod moves;
mod sites;
mod sums;
mod survey;

use codegen::{Compiler, Error, Version};
use ir::Pass;

use self::moves::{Route, Routing};
use self::sums::Aim;
use self::survey::{BlockSurvey, Legalised};

/// The total number of instructions that the trials for one program may compile. A longer function is left as it is.
const BUDGET: usize = 6000;
/// A function of at most this many instructions is bound by latency, not by slots, and is searched site by site.
const SHORT: usize = 80;
/// For longer functions: the shares of the other slots' cycles that moves may fill. Each is tried.
const FILLS: [f32; 2] = [0.9, 0.7];

/// The predictor does not see the gain from balancing, so plans predicted to be up to this much slower are tried too.
pub(crate) const RIVAL_MARGIN: f64 = 0.25;

/// Replaces each version by its fastest rewritten form. The versions share one budget of work.
pub(crate) fn balance<'a>(compiler: &Compiler<'a>, versions: &mut [&mut Version<'a>]) -> Result<(), Error> {
    let mut balancer = Balancer { compiler, spent: 0 };
    versions.iter_mut().try_for_each(|version| balancer.balance(version))
}

struct Balancer<'c, 'a> {
    compiler: &'c Compiler<'a>,
    /// How many instructions the trials have compiled.
    spent: usize,
}

impl<'a> Balancer<'_, 'a> {
    fn balance(&mut self, best: &mut Version<'a>) -> Result<(), Error> {
        let passes = self.compiler.selector.passes;
        if !passes.enabled(Pass::BalanceSlots) || !passes.enabled(Pass::Select) || self.spent >= BUDGET {
            return Ok(());
        }
        let legalised = best.legalised.clone();
        let survey = BlockSurvey::of(&legalised);
        if survey.size() > BUDGET {
            return Ok(());
        }
        let is_short = survey.size() <= SHORT;
        for &aim in if is_short { &[Aim::Operations, Aim::Latency][..] } else { &[Aim::Operations] } {
            self.attempt(best, sums::rewrite(&survey, &self.compiler.selector, aim))?;
        }

        let unpacked = bytes::rewrite(&BlockSurvey::of(&best.legalised));
        self.attempt(best, unpacked)?;

        let legalised = best.legalised.clone();
        let survey = BlockSurvey::of(&legalised);
        let sites = sites::find(&survey);
        if is_short {
            return self.search(best, &survey, &sites);
        }
        for fill in FILLS {
            let moved = moves::rewrite(&survey, &self.compiler.selector, &sites, Routing::Fill(fill));
            if moved.is_none() || self.attempt(best, moved)? || self.spent >= BUDGET {
                break;
            }
        }
        Ok(())
    }

    /// Hill climbing: changes the routes of one site at a time, for as long as that helps.
    fn search(
        &mut self,
        best: &mut Version<'a>,
        survey: &BlockSurvey,
        sites: &[sites::MoveSite],
    ) -> Result<(), Error> {
        let mut chosen = vec![None; sites.len()];
        let (mut site, mut settled) = (0, 0);
        while settled < sites.len() && self.spent < BUDGET {
            settled += 1;
            for routes in Route::choices(sites[site].moves.len()) {
                let mut trial = chosen.clone();
                trial[site] = Some(routes);
                if trial != chosen
                    && self.attempt(
                        best,
                        moves::rewrite(survey, &self.compiler.selector, sites, Routing::Given(&trial)),
                    )?
                {
                    (chosen, settled) = (trial, 1);
                }
            }
            site = (site + 1) % sites.len();
        }
        Ok(())
    }

    /// Whether `legalised` is faster than `best`, which it then replaces.
    fn attempt(&mut self, best: &mut Version<'a>, legalised: Option<Legalised>) -> Result<bool, Error> {
        let Some(legalised) = legalised else { return Ok(false) };
        self.spent += legalised.function.insts.len();
        match self.compiler.compile_legalised(legalised) {
            Ok(version) if version.code.estimated_cycles < best.code.estimated_cycles => {
                *best = version;
                Ok(true)
            }
            Ok(_) | Err(Error::TooBig { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}
