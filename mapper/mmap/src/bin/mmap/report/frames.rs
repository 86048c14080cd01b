//! What is said of each frame of a sequence, and of all of them.

use serde_json::{Map, Value, json};

use super::{heading, json_outputs, json_saturated, scamp, times};
use crate::job::{Code, Measurement};

pub fn frame_json(frame: usize, code: &Code, measurement: &Measurement) -> Map<String, Value> {
    let mut fields = vec![
        ("frame", json!(frame)),
        ("run_seconds", json!(measurement.run_time.as_secs_f64())),
        ("validated", json!(measurement.validated)),
        ("outputs", json_outputs(&code.executable, measurement)),
    ];
    fields.extend(code.saturation.as_ref().map(|_| ("saturated", json_saturated(measurement))));
    if let Some(counted) = &measurement.run.statistics {
        fields.extend([("cycles", json!(counted.cycles)), ("stall_cycles", json!(counted.stall_cycles))]);
    }
    fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// None for a single frame.
pub fn json_totals(measurement: &Measurement) -> Vec<(&'static str, Value)> {
    let Measurement { run, frames, total_cycles, total_time, .. } = measurement;
    let cycles = run.statistics.as_ref().map(|_| ("total_cycles", json!(total_cycles)));
    cycles
        .into_iter()
        .chain([("total_seconds", json!(total_time.as_secs_f64()))])
        .filter(|_| *frames > 1)
        .collect()
}

/// What follows the lines of the frames.
pub fn sequence_summary(code: &Code, measurement: &Measurement) -> String {
    let mut text =
        code.executable.scamp_kernel().map(|kernel| scamp::summary(code, kernel, None)).unwrap_or_default();
    text += &format!("{}: {} frames, ", heading(&code.executable), measurement.frames);
    if let Some(words) = code.executable.instructions() {
        text += &format!("{} cycles in all, {words} instruction words\n", measurement.total_cycles);
    }
    text + &times(code, measurement.total_time, measurement.is_all_validated())
}
