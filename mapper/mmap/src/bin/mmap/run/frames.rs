//! What a run does with each frame: it runs, checks, inspects, reports and writes it.

use std::borrow::Cow;

use mmap_compiler::{Arguments, Run, Target};

use super::RunFlags;
use super::expect::{self, Expected};
use crate::check::{Check, Mismatches};
use crate::failure::Failure;
use crate::files::{NewFile, Writer};
use crate::inspect::Inspection;
use crate::job::{Code, Measurement, Source, Window};
use crate::page::{self, RunPage, Side};
use crate::{console, report};

/// The files that get each frame that is shown.
pub struct Sinks {
    /// Each with the index of its output.
    pub outputs: Vec<(usize, Writer)>,
    /// Of `--diff`.
    pub drawing: Option<Writer>,
}

pub struct FrameRunner<'a> {
    pub flags: &'a RunFlags,
    pub code: &'a Code,
    pub source: Option<&'a Source>,
    pub window: &'a Window,
    pub inspection: Inspection<'a>,
    pub expected: Expected<'a>,
    pub sinks: Sinks,
    pub found: Findings,
}

#[derive(Default)]
pub struct Findings {
    pub measurement: Measurement,
    pub mismatches: Mismatches,
    pub differs_from_interpreter: bool,
    /// A line for each output that has matched its reference file in every frame.
    pub confirmations: Vec<Option<String>>,
    /// It shows the first frame that differs, or else the last.
    pub page: Option<NewFile>,
}

impl FrameRunner<'_> {
    pub fn run(&mut self, frame: usize, arguments: &mut Arguments) -> Result<(), Failure> {
        let (job, is_shown, is_last) =
            (&self.flags.job, self.window.is_shown(frame), self.window.is_last(frame));
        if is_last {
            self.inspection.trace(arguments)?;
        }
        self.found.measurement.take(self.code, arguments, job.repeat)?;
        if is_shown {
            self.inspection.watch(arguments, is_last && !job.no_validate)?;
            self.inspection.dump()?;
            self.found
                .measurement
                .check_saturation(self.code, arguments, |it| self.window.about(frame, it))?;
        }
        if frame > self.window.first_shown {
            self.expected.advance()?;
            self.expected.check_sizes(self.code.executable.sizes())?;
        }
        let (reference, differs) = self.check(frame, arguments)?;
        let has_page = self.flags.results.inspect.page.report.is_some()
            && self.found.page.is_none()
            && (is_last || differs);
        if is_last || has_page {
            self.inspection.profile(arguments)?;
        }
        if has_page {
            if !is_last {
                self.inspection.watch(arguments, !job.no_validate)?;
            }
            self.found.page = self.page(frame, arguments, reference.as_ref())?;
        }
        if is_shown {
            self.show(frame)?;
        }
        arguments.carry_states(&mut self.found.measurement.run);
        Ok(())
    }

    /// Compares with the interpreter and with the reference files. Gives the interpreter's run if a page may need
    /// it, and whether anything differs.
    fn check(&mut self, frame: usize, arguments: &Arguments) -> Result<(Option<Run>, bool), Failure> {
        let (RunFlags { job, results, .. }, executable) = (self.flags, &self.code.executable);
        let target = executable.target();
        // A page needs the interpreter for its named values, so it may as well validate.
        let page_validates =
            results.inspect.page.report.is_some() && !job.no_validate && target != Target::reference();
        let watched = self.inspection.watched.as_ref().filter(|_| self.window.is_shown(frame));
        let reference = match (self.source.filter(|_| job.validates(&target) || page_validates), watched) {
            (None, _) => None,
            (Some(_), Some(watched)) => Some(Cow::Borrowed(&watched.run)),
            (Some(source), None) => Some(Cow::Owned(source.interpret(executable.sizes(), arguments)?)),
        };
        let found = &mut self.found;
        let mut sentences = Vec::new();
        if let Some(reference) = &reference {
            sentences = found.measurement.validate(self.code, arguments, reference, target.name());
            found.differs_from_interpreter |= !sentences.is_empty();
        }
        if self.window.is_shown(frame) {
            let checks = self.expected.checks(executable, &found.measurement.run);
            sentences.extend(checks.iter().filter_map(Check::mismatch));
            found.confirmations.resize(checks.len(), Some(String::new()));
            for (line, check) in found.confirmations.iter_mut().zip(&checks) {
                *line = line.take().and(check.confirmation());
            }
            if let Some(drawing) = &mut self.sinks.drawing {
                drawing.push(&expect::draw(&checks)?)?;
            }
        }
        let differs = !sentences.is_empty();
        found.mismatches.add(self.window, frame, sentences);
        Ok((reference.filter(|_| results.inspect.page.report.is_some()).map(Cow::into_owned), differs))
    }

    fn page(
        &self,
        frame: usize,
        arguments: &Arguments,
        reference: Option<&Run>,
    ) -> Result<Option<NewFile>, Failure> {
        let Some(path) = &self.flags.results.inspect.page.report else { return Ok(None) };
        let measurement = &self.found.measurement;
        let side = Side::new("", self.code, measurement, &self.inspection);
        let mut checks = reference.map(|run| side.checks(Check::INTERPRETER, run)).unwrap_or_default();
        if self.window.is_shown(frame) {
            checks.extend(self.expected.checks(&self.code.executable, &measurement.run));
        }
        let page = RunPage {
            program: self.source.map(|source| &source.program),
            arguments,
            checks,
            sides: vec![side],
            watched: self.inspection.watched.as_ref(),
            comparison: None,
            frame: self.window.number(frame),
        };
        page::file(path, &self.flags.program, page.data()?).map(Some)
    }

    /// Writes the outputs while all is well, and prints the line of one frame among several.
    fn show(&mut self, frame: usize) -> Result<(), Failure> {
        let measurement = &self.found.measurement;
        for (index, writer) in self.sinks.outputs.iter_mut().filter(|_| self.found.mismatches.is_empty()) {
            writer.push(&measurement.run.outputs[*index])?;
        }
        match (self.window.is_stack(), self.flags.job.json) {
            (false, _) => Ok(()),
            (true, true) => {
                console::print_json_item("frames", report::frame_json(frame, self.code, measurement))
            }
            (true, false) => {
                console::print(&(self.window.about(frame, report::one_line(self.code, measurement)) + "\n"))
            }
        }
    }
}
