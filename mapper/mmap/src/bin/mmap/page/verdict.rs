//! What a page says first: whether the outputs are right.

use mmap_compiler::{Target, Tolerance};
use serde_json::{Value, json};

use super::Side;
use super::figures::summary;
use crate::check::Check;
use crate::report::tidy;

const MOST_SENTENCES: usize = 12;

impl Check<'_> {
    fn subject(&self) -> String {
        let name = tidy(&self.port.name);
        self.author.map_or(name.clone(), |author| format!("{name} ({author})"))
    }

    fn finding(&self) -> String {
        let against = tidy(&self.against);
        match (&self.difference, self.tolerance) {
            (Some(difference), _) => {
                let sentence = difference.to_string();
                format!("against {against}, {}", tidy(sentence.rsplit("` ").next().unwrap_or_default()))
            }
            (None, Tolerance::Within(0.0)) => format!("the same values as {against}"),
            (None, Tolerance::Within(limit)) => format!("within {} of {against}", limit as f32),
            (None, Tolerance::Mostly { within, one_in }) => {
                format!("within {within} of {against}, but for at most one value in {one_in}")
            }
            (None, _) => format!("the same bits as {against}"),
        }
    }
}

pub fn verdict(sides: &[Side], checks: &[Check], has_program: bool) -> Value {
    let (first, failed) = (&sides[0], checks.iter().any(|check| check.difference.is_some()));
    let (tone, headline, reason) = match () {
        () if failed => ("bad", "Outputs differ", None),
        () if sides.iter().all(|side| side.measurement.validated) => ("good", "Validated", None),
        () if sides.len() > 1 => ("good", "The outputs are the same", None),
        () if !checks.is_empty() => ("good", "As expected", None),
        () if first.code.executable.target() == Target::reference() => (
            "plain",
            "Interpreted",
            Some("The reference interpreter defines the language, so these results are the reference."),
        ),
        () if first.measurement.scamp.is_some() => {
            ("plain", "Not validated", Some("No pixel lies inside the margin at the edge."))
        }
        () if has_program => {
            ("plain", "Not validated", Some("--no-validate left the reference interpreter out."))
        }
        () => (
            "plain",
            "Not validated",
            Some("A listing has no program to be checked against. Use --expect, or mmap compare."),
        ),
    };
    let mut verdict =
        json!({"tone": tone, "headline": headline, "reason": reason, "findings": findings(checks)});
    verdict["sides"] = sides.iter().map(summary).collect();
    verdict
}

/// The failures first. Outputs with the same finding share a sentence.
fn findings(checks: &[Check]) -> Value {
    let (failed, passed): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check.difference.is_some());
    let mut sentences = Vec::<(bool, Vec<String>, String)>::new();
    for check in failed.into_iter().chain(passed) {
        let finding = check.finding();
        match sentences.last_mut() {
            Some((_, subjects, last)) if *last == finding && subjects.len() < MOST_SENTENCES => {
                subjects.push(check.subject())
            }
            _ => sentences.push((check.difference.is_none(), vec![check.subject()], finding)),
        }
    }
    let sentence = |(passed, subjects, text)| json!({"passed": passed, "subjects": subjects, "text": text});
    sentences.into_iter().take(MOST_SENTENCES).map(sentence).collect()
}
