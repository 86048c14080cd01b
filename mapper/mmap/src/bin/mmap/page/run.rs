//! The page of one run, or of the two that `compare` makes.

use mmap_compiler::inspection::{self, Inspector, Profile, Watched};
use mmap_compiler::{Arguments, Program, Run};
use serde_json::{Value, json};

use super::code::{self, Lines};
use super::gallery::Gallery;
use super::{machine, values, verdict};
use crate::check::Check;
use crate::failure::Failure;
use crate::inspect::{Inspection, Sources};
use crate::job::{Code, Measurement};
use crate::report;
use crate::report::tidy;

/// Of the inputs and parameters, of the outputs, and of the checks that failed.
const MOST_CARDS: usize = 32;
const MOST_PAIRS: usize = 16_384;

/// One run.
pub struct Side<'a> {
    /// Empty unless the page has two.
    pub label: &'static str,
    pub code: &'a Code,
    pub measurement: &'a Measurement,
    /// On a simulated machine.
    pub profiled: Option<(&'a Inspector<'a>, &'a Profile)>,
}

/// The words of two listings, lined up.
pub struct Comparison {
    pub pairs: Vec<(Option<usize>, Option<usize>)>,
    pub is_same_code: bool,
}

pub struct RunPage<'a> {
    pub program: Option<&'a Program>,
    pub arguments: &'a Arguments,
    /// The first one's outputs are shown.
    pub sides: Vec<Side<'a>>,
    pub checks: Vec<Check<'a>>,
    pub watched: Option<&'a Watched>,
    pub comparison: Option<Comparison>,
    /// Its number, if the inputs have several.
    pub frame: Option<usize>,
}

impl<'a> Side<'a> {
    pub fn new(
        label: &'static str,
        code: &'a Code,
        measurement: &'a Measurement,
        inspection: &'a Inspection,
    ) -> Side<'a> {
        Side {
            label,
            code,
            measurement,
            profiled: inspection.inspector.as_ref().zip(inspection.profile.as_ref()),
        }
    }

    /// As [`Measurement::checks`], with the run's label.
    pub fn checks(&self, against: &str, reference: &'a Run) -> Vec<Check<'a>> {
        let author = Some(self.label).filter(|label| !label.is_empty());
        let checks = self.measurement.checks(self.code, against, reference);
        checks.into_iter().map(|check| Check { author, ..check }).collect()
    }
}

impl RunPage<'_> {
    pub fn data(&self) -> Result<Value, Failure> {
        let executable = &self.sides[0].code.executable;
        let interface = executable.interface();
        let failures: Vec<_> =
            self.checks.iter().filter(|check| check.difference.is_some()).take(MOST_CARDS).collect();
        let defaults = inspection::defaults(self.program, executable)?;
        let inputs =
            interface.inputs.iter().filter_map(|port| Some((port, self.arguments.get(&port.name)?, "input")));
        let params = interface.params.iter().zip(&defaults).map(|(port, default)| {
            match self.arguments.get(&port.name) {
                Some(value) => (port, value, "parameter"),
                None => (port, default, "parameter, at its default"),
            }
        });
        let given = inputs.chain(params);
        let outputs = interface
            .outputs
            .iter()
            .zip(&self.sides[0].measurement.run.outputs)
            .map(|(port, value)| (port, value, "output"));
        let left_out = [given.clone().count(), outputs.len()].map(|count| count.saturating_sub(MOST_CARDS));
        let ports: Vec<_> = given.take(MOST_CARDS).chain(outputs.take(MOST_CARDS)).collect();

        let images = ports.iter().filter(|(port, ..)| port.is_image).count() + 3 * failures.len();
        let mut gallery = Gallery::new(images, &failures);
        let mut cards: Vec<_> = ports
            .iter()
            .map(|(port, value, role)| values::of_port(&mut gallery, port, value, role))
            .collect();
        cards.extend(failures.iter().flat_map(|check| values::of_failure(&mut gallery, check)));
        let locals = self.watched.iter().flat_map(|watched| &watched.locals);
        cards.extend(locals.map(|local| values::of_local(&mut gallery, local)));
        let films = self.watched.map(|watched| values::films(&mut gallery, watched));
        let sides: Vec<_> = self.sides.iter().map(|side| self.side(side, &mut gallery)).collect();
        let comparison = self.comparison.as_ref().map(|Comparison { pairs, is_same_code }| {
            json!({"pairs": pairs[..pairs.len().min(MOST_PAIRS)], "count": pairs.len(), "is_same_code": is_same_code})
        });
        Ok(json!({
            "subtitle": tidy(&(report::heading(executable) + &self.frame.map(|frame| format!(", frame {frame}")).unwrap_or_default())),
            "verdict": verdict::verdict(&self.sides, &self.checks, self.program.is_some()),
            "cards": cards, "omitted": left_out.iter().sum::<usize>() + self.watched.map_or(0, |watched| watched.omitted),
            "films": films.unwrap_or_default(), "sides": sides, "comparison": comparison, "pictures": gallery.into_json(),
        }))
    }

    fn side(&self, side: &Side, gallery: &mut Gallery) -> Value {
        let (executable, (inspector, profile)) = (&side.code.executable, side.profiled.unzip());
        let (sources, shares) = (Sources::of(self.program, inspector), self.sides.len());
        let lines = Lines::new(&sources, executable, profile);
        let mut data = json!({"label": side.label, "source": lines.json(executable, profile, shares)});
        match side.profiled.zip(side.measurement.run.statistics.as_ref()) {
            None => data["listing"] = json!(executable.assembly().map(code::listing)),
            Some(((inspector, profile), counted)) => {
                let slots: Vec<&str> = counted.issued.iter().map(|(slot, _)| slot.as_str()).collect();
                let activity = profile
                    .activity
                    .as_ref()
                    .and_then(|activity| machine::activity(gallery, activity, executable.size()));
                data["is_listing"] = inspector.own_source().is_some().into();
                data["loose_cycles"] = profile.loose_cycles.into();
                data["idle_cycles"] = profile.idle_cycles.into();
                data["assembly"] = code::words(inspector, profile, &slots, &lines, shares);
                data["timeline"] = machine::timeline(&profile.timeline, counted, inspector, &lines);
                data["activity"] = json!(activity);
            }
        }
        data
    }
}
