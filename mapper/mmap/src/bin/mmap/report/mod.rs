//! Results as text and as JSON.

mod dsp;
mod frames;
mod gpu;
mod kernels;
mod scamp;

use std::collections::BTreeMap;
use std::time::Duration;

use mmap_compiler::{Array, Executable, Interface, Loop, Number, Port, Size, SourceLine, Statistics, Target};
use serde_json::{Map, Value, json};

pub use self::frames::{frame_json, sequence_summary};
use crate::job::{Code, Measurement};

pub fn json(code: &Code, measured: Option<&Measurement>) -> Map<String, Value> {
    let executable = &code.executable;
    let mut fields = vec![
        ("compile_seconds", json!(code.compile_time.as_secs_f64())),
        ("run_seconds", json!(measured.map(|measurement| measurement.run_time.as_secs_f64()))),
        ("validated", json!(measured.is_some_and(Measurement::is_all_validated))),
        ("outputs", measured.map_or(json!({}), |measurement| json_outputs(executable, measurement))),
    ];
    if let Some(measurement) = measured {
        fields.extend(code.saturation.as_ref().map(|_| ("saturated", json_saturated(measurement))));
        fields.extend(frames::json_totals(measurement));
    }
    let tolerances = measured.and_then(|measurement| measurement.scamp.as_ref()).map(|it| &it.tolerances);
    fields.extend(executable.scamp_kernel().map(|_| ("tolerances", json!(tolerances))));
    let mut all = executable.figures(measured.and_then(|measurement| measurement.run.statistics.as_ref()));
    all.extend(fields.into_iter().map(|(key, value)| (key.into(), value)));
    all
}

fn image_sizes(executable: &Executable) -> impl Iterator<Item = (&Port, Size)> {
    let Interface { inputs, outputs, states, .. } = executable.interface();
    inputs
        .iter()
        .chain(outputs)
        .chain(states)
        .filter_map(|port| Some((port, executable.sizes().get(&port.name)?)))
}

fn json_outputs(executable: &Executable, measurement: &Measurement) -> Value {
    let outputs = printed_outputs(executable, measurement);
    outputs.map(|(port, array)| (port.name.clone(), nest(array, json_number, Value::Array))).collect()
}

fn json_saturated(measurement: &Measurement) -> Value {
    measurement.saturations.iter().map(|saturation| saturation.port.name.as_str()).collect()
}

fn json_number(number: Number) -> Value {
    match number {
        Number::Bool(value) => value.into(),
        Number::Integer(value) => value.into(),
        _ => match number.to_f64() {
            f64::INFINITY => "Infinity".into(),
            f64::NEG_INFINITY => "-Infinity".into(),
            value if value.is_nan() => "NaN".into(),
            value => value.into(),
        },
    }
}

/// Builds an array's nested lists, from the innermost axis outwards.
fn nest<T: Clone>(array: &Array, element: impl Fn(Number) -> T, list: impl Fn(Vec<T>) -> T) -> T {
    let mut items: Vec<T> = array.numbers().map(element).collect();
    for &length in array.shape().iter().rev() {
        items = items.chunks(length).map(|row| list(row.to_vec())).collect();
    }
    items.remove(0)
}

/// The scalars and tables.
fn printed_outputs<'a>(
    executable: &'a Executable,
    measurement: &'a Measurement,
) -> impl Iterator<Item = (&'a Port, &'a Array)> {
    executable.interface().outputs.iter().zip(&measurement.run.outputs).filter(|(port, _)| !port.is_image)
}

/// A user's text, cut short and without control characters. Generated source can have lines of megabytes.
pub fn tidy(text: &str) -> String {
    const MOST_CHARACTERS: usize = 240;
    let (kept, more) =
        text.char_indices().nth(MOST_CHARACTERS).map_or((text, ""), |(end, _)| (&text[..end], "…"));
    kept.replace('\t', "    ").replace(char::is_control, " ") + more
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.1} ms", time.as_secs_f64() * 1e3)
}

/// Such as `mesh64 at 512x512`, or `mesh64 at 512x512 (half 256x256)` with the images of other sizes.
pub fn heading(executable: &Executable) -> String {
    let others = image_sizes(executable).filter(|&(_, size)| size != executable.size());
    let others: Vec<_> = others.map(|(port, size)| format!("{} {size}", port.name)).collect();
    let others = if others.is_empty() { String::new() } else { format!(" ({})", others.join(", ")) };
    format!("{} at {}{others}", executable.target().name(), executable.size())
}

/// What went into and out of the machine, and what that is counted in.
pub fn traffic(counted: &Statistics) -> (&'static str, u64) {
    match (&counted.dsp, &counted.gpu) {
        (Some(dsp), _) => ("DMA bytes", dsp.dma_bytes),
        (_, Some(gpu)) => ("memory bytes", gpu.traffic_bytes),
        _ => ("I/O cycles", counted.io_cycles),
    }
}

/// What [`Executable::instructions`] counts.
pub fn instruction_noun(executable: &Executable) -> &'static str {
    if executable.target().runs_shaders() { "shader instructions" } else { "instruction words" }
}

pub fn mapping_summary(code: &Code) -> String {
    if let Some(kernel) = code.executable.scamp_kernel() {
        return scamp::summary(code, kernel, None);
    }
    let (heading, time) = (heading(&code.executable), milliseconds(code.compile_time));
    match code.executable.instructions() {
        Some(words) => format!(
            "{heading}: {words} {}, compiled in {time}\n{}",
            instruction_noun(&code.executable),
            shortage(&code.executable)
        ),
        None => {
            let done = if code.executable.target() == Target::reference() { "checked" } else { "compiled" };
            format!("{heading}: {done} in {time}; -i, -o, --expect or --run runs the program\n")
        }
    }
}

fn shortage(executable: &Executable) -> String {
    executable.shortage().map(|shortage| format!("{shortage}\n")).unwrap_or_default()
}

fn assignment((port, array): (&Port, &Array)) -> String {
    let value = nest(array, |number| number.to_string(), |items| format!("[{}]", items.join(", ")));
    format!("{} = {value}", port.name)
}

/// One frame, or one file of a batch.
pub fn one_line(code: &Code, measurement: &Measurement) -> String {
    let cycles = measurement.run.statistics.as_ref().map(|counted| format!("{} cycles", counted.cycles));
    let mut parts = vec![cycles.unwrap_or(milliseconds(measurement.run_time))];
    parts.extend(measurement.validated.then(|| "validated".into()));
    parts.extend(printed_outputs(&code.executable, measurement).map(assignment));
    parts.join(", ")
}

pub fn run_summary(code: &Code, measurement: &Measurement) -> String {
    if let Some(kernel) = code.executable.scamp_kernel() {
        return scamp::summary(code, kernel, Some(measurement));
    }
    let outputs = printed_outputs(&code.executable, measurement);
    let mut text: String = outputs.map(|output| assignment(output) + "\n").collect();
    text += &format!("{}: ", heading(&code.executable));
    if let Some((counted, words)) = measurement.run.statistics.as_ref().zip(code.executable.instructions()) {
        let ((unit, traffic), noun) = (traffic(counted), instruction_noun(&code.executable));
        text += &format!(
            "{} cycles ({} stalled, busiest slot {}), {traffic} {unit}, {words} {noun}\n",
            counted.cycles, counted.stall_cycles, counted.bound_cycles
        );
        text.extend(counted.dsp.as_ref().map(dsp::summary));
        text.extend(counted.gpu.as_ref().map(|gpu| gpu::summary(counted, gpu)));
        text += &kernels::summary(&counted.kernels);
        text += &shortage(&code.executable);
    }
    text + &times(code, measurement.run_time, measurement.is_all_validated())
}

fn times(code: &Code, run_time: Duration, is_validated: bool) -> String {
    let (compile_time, run_time) = (milliseconds(code.compile_time), milliseconds(run_time));
    let verdict = if is_validated { ", validated against the reference interpreter" } else { "" };
    format!("compiled in {compile_time}, ran in {run_time}{verdict}\n")
}

/// The mapper's notes and loops, by the source lines that they belong to. Equal ones are counted.
pub fn remarks(executable: &Executable) -> BTreeMap<&SourceLine, Vec<String>> {
    let notes = executable.notes().iter().map(|note| (&note.line, note.text.clone()));
    let loops = executable.loops().iter().map(|Loop { line, ii, min_ii, limit, .. }| {
        (line, format!("loop: {ii} cycles an iteration (at least {min_ii}), limited by {limit}"))
    });
    let (mut lines, mut counts) = (BTreeMap::<_, Vec<String>>::new(), BTreeMap::<_, usize>::new());
    for (line, remark) in notes.chain(loops) {
        if *counts.entry((line, remark.clone())).and_modify(|count| *count += 1).or_insert(1) == 1 {
            lines.entry(line).or_default().push(remark);
        }
    }
    for (&line, remarks) in &mut lines {
        for remark in remarks {
            if let count @ 2.. = counts[&(line, remark.clone())] {
                *remark += &format!(" ({count} times)");
            }
        }
    }
    lines
}

pub fn explanation(executable: &Executable) -> String {
    let mut explanation = shortage(executable);
    for (SourceLine { file, number, text, .. }, remarks) in remarks(executable) {
        explanation += &format!("{file}:{number}: {}\n", text.replace(char::is_control, " "));
        explanation.extend(remarks.iter().map(|remark| format!("    {remark}\n")));
    }
    explanation
}
