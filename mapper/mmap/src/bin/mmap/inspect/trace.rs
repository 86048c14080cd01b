//! `--trace`: chosen words as they issue, with the registers of one PE or lane.

use std::ops::{ControlFlow, RangeInclusive};

use clap::{Args, value_parser};
use machine::assembly::{Components, Operand};
use mmap_compiler::Arguments;
use mmap_compiler::inspection::{Inspector, Operation, Reading, Step};
use serde_json::{Value, json};

use crate::console;
use crate::failure::{Failure, refuse_flags};

/// The operations' column is no wider, though a longer word may stick out of it.
const WIDEST_COLUMN: usize = 64;

#[derive(Args, Default)]
pub struct TraceFlags {
    /// Print words as they issue, with their registers: all, or such as 7,12..20 or line:30..=34
    #[arg(long, value_name = "WORDS", num_args = 0..=1, default_missing_value = "all")]
    #[arg(value_delimiter = ',', value_parser = choice)]
    trace: Vec<Choice>,
    /// The PE whose registers a trace shows [default: 0,0]
    #[arg(long, value_name = "ROW,COLUMN", requires = "trace", value_parser = position)]
    pe: Option<[usize; 2]>,
    /// The lane of a DSP's vectors, or the pixel of a GPU's groups, that a trace shows [default: 0]
    #[arg(long, value_name = "N", requires = "trace", value_parser = value_parser!(u8).range(..64))]
    lane: Option<u8>,
    /// Start the trace at this cycle
    #[arg(long, value_name = "CYCLE", requires = "trace")]
    trace_from: Option<u64>,
    /// End the trace after so many words
    #[arg(long, value_name = "N", requires = "trace", default_value_t = 200)]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    trace_limit: u32,
}

#[derive(Clone)]
enum Choice {
    Words(RangeInclusive<usize>),
    /// The words that have an operation from one of these lines, or from a macro that is called there.
    Lines(RangeInclusive<usize>),
}

fn choice(text: &str) -> Result<Choice, &'static str> {
    let range = |text: &str| match text.split_once("..") {
        _ if text == "all" => Some(0..=usize::MAX),
        None => text.parse().ok().map(|only| only..=only),
        Some((first, "")) => Some(first.parse().ok()?..=usize::MAX),
        Some((first, end)) => {
            let last = end
                .strip_prefix('=')
                .map_or_else(|| end.parse::<usize>().ok()?.checked_sub(1), |last| last.parse().ok());
            Some(first.parse().ok()?..=last?)
        }
    };
    let choice = text
        .strip_prefix("line:")
        .map_or_else(|| range(text).map(Choice::Words), |lines| range(lines).map(Choice::Lines));
    choice.ok_or("it must be `all`, or words such as 7, 12..20 and 12..=19, or lines such as line:30..=34")
}

fn position(text: &str) -> Result<[usize; 2], &'static str> {
    let parsed = text
        .split_once(',')
        .and_then(|(row, column)| Some([row.trim().parse().ok()?, column.trim().parse().ok()?]));
    parsed.ok_or("it must be a row and a column, such as 0,3")
}

impl TraceFlags {
    pub fn is_given(&self) -> bool {
        !self.trace.is_empty()
    }

    /// Prints each step as it comes or, with `as_json`, gives them all.
    pub fn run(
        &self,
        inspector: &Inspector,
        arguments: &Arguments,
        as_json: bool,
    ) -> Result<Vec<Value>, Failure> {
        let ((element, whose), chosen) = (self.element(inspector)?, self.chosen(&inspector.words)?);
        let texts = inspector
            .words
            .iter()
            .zip(&chosen)
            .filter(|(_, chosen)| **chosen)
            .map(|(word, _)| text(word).len());
        let width = texts.max().unwrap_or(0).min(WIDEST_COLUMN);
        let row = |[cycle, stalled, word, line, operations, registers]: [&str; 6]| {
            let row =
                format!("{cycle:>8} {stalled:>7} {word:>5} {line:>5}  {operations:width$}  {registers}");
            console::print(&format!("{}\n", row.trim_end()))
        };
        if !as_json {
            row(["cycle", "stalled", "word", "line", "operations", &format!("registers of {whose}")])?;
        }
        let (mut steps, mut count, mut printed) = (Vec::new(), 0, Ok(()));
        inspector.trace(arguments, &chosen, element, &mut |step| {
            if step.cycle.zip(self.trace_from).is_some_and(|(cycle, first)| cycle < first) {
                return ControlFlow::Continue(());
            }
            count += 1;
            if count > self.trace_limit {
                console::note(format_args!(
                    "the trace ends after {} words; --trace-limit and --trace-from show others",
                    self.trace_limit
                ));
                return ControlFlow::Break(());
            }
            let word = &inspector.words[step.word];
            match as_json {
                true => steps.push(json(&step, word)),
                false => printed = row(cells(&step, word).each_ref().map(String::as_str)),
            }
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        printed.map(|()| steps)
    }

    /// The number of the PE or lane, and what to call it.
    fn element(&self, inspector: &Inspector) -> Result<(usize, String), Failure> {
        if inspector.is_gpu() {
            refuse_flags(&[("--pe", self.pe.is_some())], "a GPU has groups of pixels; use --lane")?;
            return match self.lane.unwrap_or(0) {
                pixel @ 0..4 => Ok((
                    pixel.into(),
                    format!("the controller, and pixel {pixel} of the first core's groups"),
                )),
                pixel => Err(Failure::user(format!("there is no pixel {pixel} in a group: the last is 3"))),
            };
        }
        let Some([columns, rows]) = inspector.mesh() else {
            refuse_flags(&[("--pe", self.pe.is_some())], "a DSP has lanes; use --lane")?;
            let lane = self.lane.unwrap_or(0);
            return Ok((lane.into(), format!("the scalar unit and lane {lane}")));
        };
        refuse_flags(&[("--lane", self.lane.is_some())], "a mesh has PEs; use --pe")?;
        let [row, column] = self.pe.unwrap_or_default();
        if row >= rows || column >= columns {
            return Err(Failure::user(format!(
                "there is no PE {row},{column}: the last is {},{}",
                rows - 1,
                columns - 1
            )));
        }
        Ok((row * columns + column, format!("the controller and the PE in row {row}, column {column}")))
    }

    fn chosen(&self, words: &[Vec<Operation>]) -> Result<Vec<bool>, Failure> {
        let is_chosen = |(index, word): (usize, &Vec<Operation>)| {
            let lines =
                || word.iter().flat_map(|operation| line(operation).into_iter().chain(operation.called_from));
            self.trace.iter().any(|choice| match choice {
                Choice::Words(range) => range.contains(&index),
                Choice::Lines(range) => lines().any(|line| range.contains(&line)),
            })
        };
        let chosen: Vec<bool> = words.iter().enumerate().map(is_chosen).collect();
        let none = || {
            Failure::user(format!(
                "--trace chooses none of the listing's {} words, which count from 0",
                words.len()
            ))
        };
        chosen.contains(&true).then_some(chosen).ok_or_else(none)
    }
}

fn line(operation: &Operation) -> Option<usize> {
    operation.place.as_ref().map(|place| place.line)
}

fn text(word: &[Operation]) -> String {
    let texts: Vec<&str> = word.iter().map(|operation| operation.text.as_str()).collect();
    if texts.is_empty() { "nop".into() } else { texts.join(" | ") }
}

fn cells(step: &Step, word: &[Operation]) -> [String; 6] {
    let reading = |reading: &Reading| {
        let (name, before) = (name(reading), value(reading, reading.before));
        match reading.after.filter(|&after| Some(after) != reading.before) {
            Some(after) => format!("{name} = {before} -> {}", value(reading, Some(after))),
            None => format!("{name} = {before}"),
        }
    };
    [
        step.cycle.map_or("fault".into(), |cycle| cycle.to_string()),
        if step.stall_cycles > 0 { step.stall_cycles.to_string() } else { String::new() },
        step.word.to_string(),
        word.iter().find_map(line).map(|line| line.to_string()).unwrap_or_default(),
        text(word),
        step.readings.iter().map(reading).collect::<Vec<_>>().join(", "),
    ]
}

/// A vector has the width of its lanes after it, as in `v3.16`.
fn name(Reading { register, component, bytes, .. }: &Reading) -> String {
    if let Some(component) = component {
        format!("{register}.{}", Components::LETTERS[*component])
    } else if matches!(register.file, 'v' | 'x') {
        format!("{register}.{}", 8 * bytes)
    } else {
        register.to_string()
    }
}

fn value(reading: &Reading, bits: Option<u64>) -> String {
    let Some(bits) = bits else { return "none".into() };
    let number = Operand::Immediate(bits as u32).to_string();
    match reading.bytes {
        8 => format!("{bits:#x}"),
        _ if reading.may_be_float && number.starts_with("0x") => {
            format!("{number} ({:?})", f32::from_bits(bits as u32))
        }
        _ => number,
    }
}

fn json(step: &Step, word: &[Operation]) -> Value {
    let registers: Value =
        step.readings.iter().map(|reading| (name(reading), json!([reading.before, reading.after]))).collect();
    json!({
        "cycle": step.cycle, "stall_cycles": step.stall_cycles, "word": step.word, "line": word.iter().find_map(line),
        "operations": text(word), "registers": registers,
    })
}
