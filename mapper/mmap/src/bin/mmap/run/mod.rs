//! `mmap PROGRAM`: maps a program or assembles a listing, and runs it if asked to.

mod expect;
mod flags;
mod tuning;

use std::borrow::Cow;
use std::sync::Arc;

use mmap_compiler::{Arguments, Interface, Target, Trial};

use self::expect::Expectations;
pub use self::flags::{ResultFlags, RunFlags};
use crate::binding::{self, Binding};
use crate::check::Check;
use crate::failure::{Failure, refuse_flags};
use crate::files::{FileContent, Format, NewFile};
use crate::inspect::Inspection;
use crate::job::{self, AgreedSizes, Code, Measurement, Source};
use crate::outcome::Outcome;
use crate::page::{self, RunPage, Side};
use crate::report;

pub fn run(flags: &RunFlags) -> Result<Outcome, Failure> {
    refuse_flags(
        &[("--format", flags.results.format.is_some())],
        "a single output's format follows its name",
    )?;
    if job::is_listing(&flags.program) { run_listing(flags) } else { run_program(flags) }
}

fn run_program(flags: &RunFlags) -> Result<Outcome, Failure> {
    let target = flags.job.target()?;
    if target == Target::reference() {
        let given = [("--asm", flags.results.asm.is_some()), ("--explain", flags.results.explain)];
        refuse_flags(&given, &format!("the target `{}` has no assembly", target.name()))?;
    }
    let source = Source::load(&flags.program, &flags.job.constants())?;
    let mut sizes = AgreedSizes::new(source.program.interface(), None, &flags.job.sizes)?;
    let mut prepared = PreparedRun::new(flags, source.program.interface(), Some(&source), &mut sizes)?;
    let options = flags.job.options(
        sizes.options(target.clone(), prepared.expectations.size().unwrap_or(target.default_size())),
    )?;
    let emitted = flags.results.emit.map(|stage| source.program.emit(&options, stage)).transpose()?;
    if let Some(stdout) = emitted.clone().filter(|_| only_emits(flags)) {
        return Ok(Outcome { stdout, ..Outcome::default() });
    }
    let code;
    (code, prepared.trials) = match flags.results.tune {
        true => tuning::tune(&source, &options, &prepared.arguments)?,
        false => (source.compile(&options)?, Vec::new()),
    };
    prepared.carry_out(&code, Some(&source), emitted)
}

/// An early stage is worth seeing even when a later one refuses the program.
fn only_emits(flags: &RunFlags) -> bool {
    !(runs(flags) || flags.job.json || flags.results.explain || flags.results.asm.is_some())
}

fn run_listing(flags: &RunFlags) -> Result<Outcome, Failure> {
    let code = assemble(flags)?;
    let listing = Some((flags.program.as_path(), code.executable.sizes()));
    let mut sizes = AgreedSizes::new(code.executable.interface(), listing, &flags.job.sizes)?;
    PreparedRun::new(flags, code.executable.interface(), None, &mut sizes)?.carry_out(&code, None, None)
}

/// Assembles the listing that stands in the place of a program, if the flags make sense without one.
pub fn assemble(flags: &RunFlags) -> Result<Code, Failure> {
    let RunFlags { program: path, job, results, .. } = flags;
    let given = [
        ("-O0", job.unoptimised.is_some()),
        ("-D", !job.definitions.is_empty()),
        ("--disable", !job.disable.is_empty()),
        ("--emit", results.emit.is_some()),
        ("--explain", results.explain),
        ("--tune", results.tune),
        ("--validate", job.validate),
    ];
    refuse_flags(&given, "it needs an M program; `mmap compare` takes a program and a listing")?;
    let code = job.assemble(path)?;
    job.scamp.options(&code.executable.target())?;
    Ok(code)
}

fn runs(RunFlags { job, results, .. }: &RunFlags) -> bool {
    results.run
        || results.tune
        || results.inspect.given().iter().any(|(_, is_given)| *is_given)
        || !(job.inputs.is_empty() && results.outputs.is_empty() && results.expect.is_empty())
}

/// Everything that the command line names, read and checked before the long work starts.
struct PreparedRun<'a> {
    flags: &'a RunFlags,
    arguments: Arguments,
    destinations: Vec<(Binding, Format)>,
    expectations: Expectations,
    /// What `--tune` tried.
    trials: Vec<Trial>,
}

impl<'a> PreparedRun<'a> {
    fn new(
        flags: &'a RunFlags,
        interface: &Interface,
        source: Option<&Source>,
        sizes: &mut AgreedSizes,
    ) -> Result<PreparedRun<'a>, Failure> {
        let (ports, ResultFlags { outputs, asm, diff, inspect, .. }) =
            (interface.outputs.as_slice(), &flags.results);
        let bindings = binding::outputs(outputs, ports)?;
        let with_format = |binding: Binding| {
            Format::of(&binding.path, &ports[binding.index]).map(|format| (binding, format))
        };
        let destinations: Vec<_> = bindings.into_iter().map(with_format).collect::<Result<_, _>>()?;
        let (job, mut read) = (&flags.job, flags.job.texts_read(&flags.program, source));
        let arguments =
            if runs(flags) { job.arguments(interface, sizes, &mut read) } else { job.params(interface) }?;
        let expectations = Expectations::load(flags, ports, &mut read)?;
        let others = asm.iter().chain(diff).chain(inspect.destinations());
        read.check_writes(destinations.iter().map(|(binding, _)| &binding.path), others)?;
        Ok(PreparedRun { flags, arguments, destinations, expectations, trials: Vec::new() })
    }

    fn carry_out(
        &self,
        code: &Code,
        source: Option<&Source>,
        emitted: Option<String>,
    ) -> Result<Outcome, Failure> {
        self.expectations.check_sizes(&code.executable)?;
        let mut outcome = Outcome::default();
        let (program, flags) = (source.map(|source| &source.program), self.flags);
        let mut inspection =
            Inspection::new(&flags.results.inspect, &code.executable, program, flags.job.json)?;
        let (measurement, confirmations) = runs(flags)
            .then(|| self.execute(code, source, &mut inspection, &mut outcome))
            .transpose()?
            .unzip();
        self.describe(code, measurement.as_ref(), confirmations, emitted, inspection, &mut outcome);
        if outcome.mismatches.is_empty() {
            self.add_files(code, measurement, &mut outcome)?;
        } else if !self.destinations.is_empty() || self.flags.results.asm.is_some() {
            outcome.stderr += "note: outputs differ, so the files of -o and --asm were not written\n";
        }
        Ok(outcome)
    }

    /// Also gives a line for each output that matches its reference file.
    fn execute(
        &self,
        code: &Code,
        source: Option<&Source>,
        inspection: &mut Inspection,
        outcome: &mut Outcome,
    ) -> Result<(Measurement, String), Failure> {
        let (RunFlags { program, job, results, .. }, target) = (self.flags, code.executable.target());
        inspection.trace(&self.arguments)?;
        let mut measurement = code.measure(&self.arguments, job.repeat)?;
        inspection.profile(&self.arguments)?;
        inspection.watch(&self.arguments, !job.no_validate)?;
        // A page needs the interpreter for its named values, so it may as well validate.
        let page_validates =
            results.inspect.page.report.is_some() && !job.no_validate && target != Target::reference();
        let reference =
            match (source.filter(|_| job.validates(&target) || page_validates), &inspection.watched) {
                (None, _) => None,
                (Some(_), Some(watched)) => Some(Cow::Borrowed(&watched.run)),
                (Some(source), None) => {
                    Some(Cow::Owned(source.interpret(code.executable.sizes(), &self.arguments)?))
                }
            };
        if let Some(reference) = &reference {
            outcome.mismatches = measurement.validate(code, &self.arguments, reference, target.name());
            if !outcome.mismatches.is_empty() {
                outcome.stderr +=
                    "note: every target should give the interpreter's bits; please report this\n";
            }
        }
        let expected = self.expectations.checks(&code.executable, &measurement.run);
        self.expectations.report(&expected, outcome)?;
        let confirmations = expected.iter().filter_map(Check::confirmation).collect();
        if let Some(path) = &results.inspect.page.report {
            let side = Side::new("", code, &measurement, inspection);
            let validation = reference.iter().flat_map(|run| side.checks(Check::INTERPRETER, run));
            let page = RunPage {
                program: source.map(|source| &source.program),
                arguments: &self.arguments,
                checks: validation.chain(expected).collect(),
                sides: vec![side],
                watched: inspection.watched.as_ref(),
                comparison: None,
            };
            outcome.files.push(page::file(path, program, page.data()?));
        }
        outcome.files.extend(inspection.dumped_files(results.normalise)?);
        Ok((measurement, confirmations))
    }

    fn add_files(
        &self,
        code: &Code,
        measured: Option<Measurement>,
        outcome: &mut Outcome,
    ) -> Result<(), Failure> {
        let results = &self.flags.results;
        if let Some(path) = results.asm.clone()
            && let Some(assembly) = code.executable.assembly()
        {
            outcome.files.push(NewFile { path, content: FileContent::Bytes(assembly.into()) });
        }
        let Some(Measurement { run, .. }) = measured else { return Ok(()) };
        let outputs: Vec<_> = run.outputs.into_iter().map(Arc::new).collect();
        for (Binding { index, path }, format) in &self.destinations {
            outcome.files.push(format.encode(path, &outputs[*index], results.normalise)?);
        }
        Ok(())
    }

    fn describe(
        &self,
        code: &Code,
        measured: Option<&Measurement>,
        confirmations: Option<String>,
        emitted: Option<String>,
        inspection: Inspection,
        outcome: &mut Outcome,
    ) {
        let results = &self.flags.results;
        let explanation = results.explain.then(|| report::explanation(&code.executable));
        let is_shown = measured.is_none() && results.asm.is_none() && emitted.is_none() && !results.explain;
        let assembly = is_shown.then(|| code.executable.assembly()).flatten().map(String::from);
        let texts = [("emitted", emitted), ("explanation", explanation), ("assembly", assembly)];
        let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text?)));
        if self.flags.job.json {
            let mut object = report::json(code, measured);
            object.extend(texts.map(|(key, text)| (key.into(), text.into())));
            object.extend(results.tune.then(|| ("tuning".into(), tuning::json(&self.trials))));
            object.extend(inspection.json);
            outcome.stdout = report::json_line(object.into());
            return;
        }
        outcome.stdout.extend(texts.map(|(_, text)| text));
        outcome.stdout.extend(results.tune.then(|| tuning::table(&self.trials)));
        match measured {
            Some(measurement) => outcome.stdout += &report::run_summary(code, measurement),
            None => outcome.stderr += &report::mapping_summary(code),
        }
        outcome.stdout.extend(confirmations);
        outcome.stdout += &inspection.text;
    }
}
