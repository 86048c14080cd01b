//! Chooses between a candidate as it is and the same candidate with the units loosely coupled.

use ir::{Note, Pass};

use super::{Draft, Mapper, StyleCandidate, StyledProgram};
use crate::Error;
use crate::compiler::Selected;
use kernel::Style;

/// Tiles are halved in height at most this many times.
const MOST_HALVINGS: usize = 2;

impl<'a> Mapper<'a> {
    /// Schedules a candidate with forks, if that is predicted faster and fits the machine, and else without.
    pub(super) fn draft_in_best_mode(&self, mut tight: StyleCandidate<'a>) -> Result<Draft<'a>, Error> {
        let mut notes = Vec::new();
        let forked = self.forked(&tight.lowered, &tight.selected, &mut notes).transpose();
        let reason = match forked.map(|candidate| self.with_best_strips(candidate?)) {
            None => {
                tight.lowered.notes.extend(notes);
                return self.draft(tight);
            }
            Some(Ok(candidate)) if candidate.prediction.cycles >= tight.prediction.cycles => {
                let [loose, tight] = [&candidate, &tight].map(|candidate| candidate.prediction.cycles);
                format!("the program would take about {loose} cycles in place of {tight}")
            }
            Some(candidate) => match candidate.and_then(|candidate| self.draft(candidate)) {
                Err(error @ Error::TooBig { .. }) => error.to_string(),
                draft => return draft,
            },
        };
        let text = format!("the units stay tightly coupled, since otherwise {reason}");
        tight.lowered.notes.extend(notes.first().map(|first| Note { origin: first.origin, text }));
        self.draft(tight)
    }

    /// A candidate with serial and vector tasks side by side, if that pays for any. `notes` gets the reasons.
    fn forked(
        &self,
        lowered: &StyledProgram,
        tight: &Selected,
        notes: &mut Vec<Note>,
    ) -> Result<Option<StyleCandidate<'a>>, Error> {
        let uncoupler = self.target.uncoupler.as_deref().filter(|_| self.passes.enabled(Pass::DualMode));
        let forked = uncoupler.zip(tight.operations.as_ref()).and_then(|(uncoupler, operations)| {
            uncoupler.uncouple(operations, &self.predictor, &self.defaults(&lowered.ports), notes)
        });
        let Some(operations) = forked else { return Ok(None) };
        let (selected, mut lowered) = (self.compiler.rewritten(tight, operations), lowered.clone());
        lowered.notes.extend_from_slice(notes);
        Ok(Some(StyleCandidate { prediction: self.predict(&selected, &lowered.ports)?, lowered, selected }))
    }

    /// With lower tiles, a task that waits for strips starts sooner, and its transfers queue behind shorter ones.
    fn with_best_strips(&self, mut best: StyleCandidate<'a>) -> Result<StyleCandidate<'a>, Error> {
        let may_vary = best.prediction.has_flow && self.request.style.is_none();
        for _ in (0..MOST_HALVINGS).filter(|_| may_vary) {
            let style = best.lowered.style;
            let lowered = self.lower(Style { tile_scale: style.tile_scale - 1, ..style });
            let selected = self.compiler.select(&lowered.lir);
            match selected.and_then(|selected| self.forked(&lowered, &selected, &mut Vec::new())) {
                Ok(Some(candidate)) if candidate.prediction.cycles < best.prediction.cycles => {
                    best = candidate
                }
                Ok(_) | Err(Error::TooBig { .. }) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(best)
    }
}
