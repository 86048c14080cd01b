//! What a page says first: whether the outputs are right, the run's figures, and what limits it.

use std::borrow::Cow;

use mmap_compiler::{Array, Difference, Port, Statistics, Target, Tolerance};
use serde_json::{Value, json};

use super::Side;
use crate::inspect::Sources;
use crate::report::milliseconds;

const MOST_SENTENCES: usize = 12;

/// One output against what it should be.
pub struct Check<'a> {
    pub port: &'a Port,
    /// Whose output it is, if the page has two runs.
    pub author: Option<&'static str>,
    pub found: Cow<'a, Array>,
    /// Such as `the reference interpreter`, or a file's name.
    pub against: String,
    pub expected: &'a Array,
    pub tolerance: Tolerance,
    pub difference: Option<Difference>,
}

impl Check<'_> {
    pub const INTERPRETER: &'static str = "the reference interpreter";

    fn subject(&self) -> String {
        let name = Sources::tidy(&self.port.name);
        self.author.map_or(name.clone(), |author| format!("{name} ({author})"))
    }

    fn finding(&self) -> String {
        let against = Sources::tidy(&self.against);
        match (&self.difference, self.tolerance) {
            (Some(difference), _) => {
                let sentence = difference.to_string();
                format!(
                    "against {against}, {}",
                    Sources::tidy(sentence.rsplit("` ").next().unwrap_or_default())
                )
            }
            (None, Tolerance::Within(0.0)) => format!("the same values as {against}"),
            (None, Tolerance::Within(limit)) => format!("within {} of {against}", limit as f32),
            (None, _) => format!("the same bits as {against}"),
        }
    }
}

/// Such as `12,345`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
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

fn summary(side: &Side) -> Value {
    let (executable, measurement) = (&side.code.executable, side.measurement);
    let figure =
        |label: &str, value: String, note: String| json!({"label": label, "value": value, "note": note});
    let compiled = format!("compiled in {}", milliseconds(side.code.compile_time));
    let Some(counted) = &measurement.run.statistics else {
        let figures = match executable.scamp_kernel().map(|kernel| kernel.summary()) {
            Some(kernel) => vec![
                figure("Instructions", kernel.instructions.to_string(), compiled),
                figure("Bus steps", kernel.bus_steps.to_string(), "for an image of any content".into()),
                figure("Registers", kernel.registers.to_string(), "analogue, in each pixel".into()),
                figure("Margin", kernel.margin.to_string(), "pixels at each edge are not checked".into()),
            ],
            None => {
                let pixels = (executable.size().width() * executable.size().height()) as f64;
                let rate = pixels / measurement.run_time.as_secs_f64().max(1e-9) / 1e6;
                vec![
                    figure("Run time", milliseconds(measurement.run_time), compiled),
                    figure(
                        "Megapixels a second",
                        format!("{rate:.1}"),
                        "on this computer, which counts no cycles".into(),
                    ),
                ]
            }
        };
        return json!({"label": side.label, "figures": figures});
    };
    let share = |cycles| format!("{} of the cycles", percent(cycles, counted));
    let predicted = executable.predicted_cycles().map(|cycles| format!("{} predicted", grouped(cycles)));
    let figures = [
        figure("Cycles", grouped(counted.cycles), predicted.unwrap_or_default()),
        figure("Lower bound", grouped(counted.bound_cycles), share(counted.bound_cycles)),
        figure("Stall cycles", grouped(counted.stall_cycles), share(counted.stall_cycles)),
        match &counted.dsp {
            Some(dsp) => figure(
                "DMA bytes",
                grouped(dsp.dma_bytes),
                format!("{:.0}% of lanes in use", 100.0 * dsp.lane_use.fraction()),
            ),
            None => figure("I/O cycles", grouped(counted.io_cycles), "not part of the cycles".into()),
        },
        figure("Instruction words", grouped(executable.instructions().unwrap_or(0) as u64), compiled),
    ];
    json!({"label": side.label, "figures": figures, "limit": limit(counted), "cycles": counted.cycles})
}

fn percent(cycles: u64, counted: &Statistics) -> String {
    format!("{:.0}%", 100.0 * cycles as f64 / counted.cycles.max(1) as f64)
}

/// A heading and its evidence. The limit is the largest of the bound, the stalls and the rest.
fn limit(counted: &Statistics) -> Option<[String; 2]> {
    let Statistics { cycles, stall_cycles, bound_cycles, bottleneck, dsp, .. } = counted;
    let resource = match bottleneck.as_str() {
        "dma" => "the DMA".into(),
        slots if slots.contains(' ') => format!("the {slots} slots"),
        slot => format!("the {slot} slot"),
    };
    let cause = dsp.as_ref().and_then(|dsp| dsp.stalls.iter().max_by_key(|(_, cycles)| cycles));
    let cause = match cause.map(|(cause, _)| cause.as_str()) {
        Some("dma_wait" | "dma_queue") => "the DMA",
        Some("other_unit") => "the other unit",
        Some("bank") => "banks of memory",
        Some("divider") => "the divider",
        _ => "operands",
    };
    let (busy, stalled) = (percent(*bound_cycles, counted), percent(*stall_cycles, counted));
    let rest = cycles.saturating_sub(bound_cycles + stall_cycles);
    let evidence = format!("The busiest resource, {resource}, has work for {busy} of the cycles");
    Some(match () {
        () if *cycles == 0 => return None,
        () if *bound_cycles >= rest.max(*stall_cycles) || 4 * bound_cycles >= 3 * cycles => [
            format!("Limited by {resource}."),
            format!("That has work for {busy} of the cycles, and stalls come to {stalled}."),
        ],
        () if *stall_cycles >= rest => {
            [format!("Limited by waiting for {cause}."), format!("{evidence}, and stalls come to {stalled}.")]
        }
        () => [
            "Limited by work that does not overlap.".into(),
            format!("{evidence}; branches and other slots take turns with it."),
        ],
    })
}
