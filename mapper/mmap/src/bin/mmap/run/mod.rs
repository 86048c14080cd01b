//! `mmap PROGRAM`: maps a program or assembles a listing, and runs it if asked to.

mod expect;
mod flags;
mod frames;
mod tuning;

use mmap_compiler::{Arguments, Interface, Options, Target, Trial};

use self::expect::{Expectations, Expected};
pub use self::flags::{ResultFlags, RunFlags};
use self::frames::{Findings, FrameRunner, Sinks};
use crate::binding::{self, Binding};
use crate::failure::{Failure, refuse_flags};
use crate::files::{NewFile, ReadFiles, Writer};
use crate::inspect::Inspection;
use crate::job::{self, AgreedSizes, Code, Inputs, Source, Window};
use crate::outcome::Outcome;
use crate::report;

pub fn run(flags: &RunFlags) -> Result<Outcome, Failure> {
    refuse_flags(
        &[("--format", flags.results.format.is_some() && !flags.results.writes_to_stdout())],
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
    let source = Source::load(&flags.program, flags.job.vertex.as_deref(), &flags.job.constants())?;
    let (program, mut read) = (&source.program, flags.job.texts_read(&flags.program, Some(&source)));
    let mut agreed = AgreedSizes::new(program.interface(), None, &flags.job.sizes)?;
    let (inputs, arguments) = inputs(flags, program.interface(), &mut agreed, &mut read)?;
    let mut options = flags.job.options(agreed.options(target.clone(), target.default_size()))?;
    let sizes = agreed.main().map(|_| program.sizes(&options)).transpose()?;
    let expectations =
        Expectations::open(flags, &program.interface().outputs, sizes.as_ref(), &inputs.window, &mut read)?;
    let prepared = PreparedRun::new(flags, program.interface(), &inputs, arguments, &expectations, &read)?;
    if sizes.is_none() {
        take_size_of_reference(&source, &prepared.expected, &mut options);
    }
    prepared.expected.check_sizes(&program.sizes(&options)?)?;

    let emitted = flags.results.emit.map(|stage| program.emit(&options, stage)).transpose()?;
    if let Some(stdout) = emitted.clone().filter(|_| only_emits(flags)) {
        return Ok(Outcome { stdout, ..Outcome::default() });
    }
    let (code, trials) = match flags.results.tune {
        true => tuning::tune(&source, &options, &prepared.arguments)?,
        false => (source.compile(&options)?, Vec::new()),
    };
    prepared.carry_out(&code, Some(&source), emitted, &trials)
}

/// With no input to give `WIDTH` and `HEIGHT`, a reference does, if its output then has that size.
fn take_size_of_reference(source: &Source, expected: &Expected, options: &mut Options) {
    let suiting = expected.images().find_map(|(reference, size)| {
        let mut tried = options.clone();
        tried.size = size;
        source.program.sizes(&tried).ok()?.get(&reference.port.name).filter(|&own| own == size)
    });
    options.size = suiting.unwrap_or(options.size);
}

/// An early stage is worth seeing even when a later one refuses the program.
fn only_emits(flags: &RunFlags) -> bool {
    !(runs(flags) || flags.job.json || flags.results.explain || flags.results.asm.is_some())
}

fn run_listing(flags: &RunFlags) -> Result<Outcome, Failure> {
    let (code, mut read) = (assemble(flags)?, flags.job.texts_read(&flags.program, None));
    let (interface, sizes) = (code.executable.interface(), code.executable.sizes());
    let mut agreed = AgreedSizes::new(interface, Some((&flags.program, sizes)), &flags.job.sizes)?;
    let (inputs, arguments) = inputs(flags, interface, &mut agreed, &mut read)?;
    let expectations = Expectations::open(flags, &interface.outputs, Some(sizes), &inputs.window, &mut read)?;
    let prepared = PreparedRun::new(flags, interface, &inputs, arguments, &expectations, &read)?;
    prepared.expected.check_sizes(sizes)?;
    prepared.carry_out(&code, None, None, &[])
}

/// Assembles the listing that stands in the place of a program, if the flags make sense without one.
pub fn assemble(flags: &RunFlags) -> Result<Code, Failure> {
    let RunFlags { program: path, job, results, .. } = flags;
    let given = [
        ("-O0", job.unoptimised.is_some()),
        ("-D", !job.definitions.is_empty()),
        ("--vertex", job.vertex.is_some()),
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
        || job.frames.frame.is_some()
        || job.frames.frames.is_some()
        || results.inspect.given().iter().any(|(_, is_given)| *is_given)
        || !(job.inputs.is_empty() && results.outputs.is_empty() && results.expect.is_empty())
}

/// A program that is only mapped has none.
fn inputs(
    flags: &RunFlags,
    interface: &Interface,
    sizes: &mut AgreedSizes,
    read: &mut ReadFiles,
) -> Result<(Inputs, Arguments), Failure> {
    if runs(flags) {
        return flags.job.inputs(interface, sizes, read);
    }
    refuse_flags(
        &[("--raw", !flags.job.raw.is_empty())],
        "it describes the file of -i; --size gives a size with no file",
    )?;
    Ok((Inputs { sequences: Vec::new(), window: Window::new(1, None, false) }, flags.job.params(interface)?))
}

/// Everything that the command line names, opened and checked before the long work starts.
struct PreparedRun<'a> {
    flags: &'a RunFlags,
    inputs: &'a Inputs,
    /// With the first frame that runs.
    arguments: Arguments,
    expected: Expected<'a>,
    sinks: Sinks,
}

impl<'a> PreparedRun<'a> {
    fn new(
        flags: &'a RunFlags,
        interface: &Interface,
        inputs: &'a Inputs,
        arguments: Arguments,
        expectations: &'a Expectations,
        read: &ReadFiles,
    ) -> Result<PreparedRun<'a>, Failure> {
        let (ports, style) = (&interface.outputs, flags.results.style(inputs.window.is_stack()));
        let writer = |Binding { index, path }| Ok((index, Writer::new(&path, &ports[index], style)?));
        let outputs = binding::outputs(&flags.results.outputs, ports)?.into_iter().map(writer);
        let sinks = Sinks {
            outputs: outputs.collect::<Result<_, Failure>>()?,
            drawing: expectations.drawing(flags)?,
        };
        read.check_writes(
            sinks.outputs.iter().map(|(_, writer)| writer.path()),
            flags.results.other_files(),
        )?;
        Ok(PreparedRun { flags, inputs, arguments, expected: expectations.start()?, sinks })
    }

    fn carry_out(
        self,
        code: &Code,
        source: Option<&Source>,
        emitted: Option<String>,
        trials: &[Trial],
    ) -> Result<Outcome, Failure> {
        let PreparedRun { flags, inputs, mut arguments, expected, sinks } = self;
        let (results, window) = (&flags.results, &inputs.window);
        let (program, style) = (source.map(|source| &source.program), results.style(window.is_stack()));
        let inspection = Inspection::new(&results.inspect, &code.executable, program, flags.job.json, style)?;
        let found = Findings::default();
        let mut runner = FrameRunner { flags, code, source, window, inspection, expected, sinks, found };
        if runs(flags) {
            inputs.each_frame(&mut arguments, |frame, arguments| runner.run(frame, arguments))?;
        }
        let mut outcome = describe(&runner, emitted, trials);

        let FrameRunner { mut inspection, sinks, found, .. } = runner;
        outcome.files.extend(found.page.into_iter().chain(inspection.dumped_files()?));
        outcome.files.extend(sinks.drawing.map_or(Ok(None), Writer::finish)?);
        outcome.mismatches = found.mismatches.into_sentences();
        if found.differs_from_interpreter {
            outcome.stderr += "note: every target should give the interpreter's bits; please report this\n";
        }
        if outcome.mismatches.is_empty() {
            if let Some((path, assembly)) = results.asm.as_ref().zip(code.executable.assembly()) {
                outcome.files.push(NewFile::of(path, assembly.as_bytes())?);
            }
            for (_, writer) in sinks.outputs {
                outcome.files.extend(writer.finish()?);
            }
        } else if !sinks.outputs.is_empty() || results.asm.is_some() {
            outcome.stderr += "note: outputs differ, so the files of -o and --asm were not written\n";
        }
        Ok(outcome)
    }
}

fn describe(runner: &FrameRunner, emitted: Option<String>, trials: &[Trial]) -> Outcome {
    let FrameRunner { flags, code, window, inspection, found, .. } = runner;
    let (results, measured, mut outcome) =
        (&flags.results, runs(flags).then_some(&found.measurement), Outcome::default());
    let explanation = results.explain.then(|| report::explanation(&code.executable));
    let is_shown = measured.is_none() && results.asm.is_none() && emitted.is_none() && !results.explain;
    let assembly = is_shown.then(|| code.executable.assembly()).flatten().map(String::from);
    let texts = [("emitted", emitted), ("explanation", explanation), ("assembly", assembly)];
    let texts = texts.into_iter().filter_map(|(key, text)| Some((key, text?)));
    if flags.job.json {
        let object = outcome.json.insert(report::json(code, measured));
        object.extend(window.number(window.run.end - 1).map(|frame| ("frame".into(), frame.into())));
        object.extend(texts.map(|(key, text)| (key.into(), text.into())));
        object.extend(results.tune.then(|| ("tuning".into(), tuning::json(trials))));
        object.extend(inspection.json.clone());
        return outcome;
    }
    outcome.stdout.extend(texts.map(|(_, text)| text));
    outcome.stdout.extend(results.tune.then(|| tuning::table(trials)));
    match measured {
        Some(measurement) if window.is_stack() => {
            outcome.stdout += &report::sequence_summary(code, measurement)
        }
        Some(measurement) => outcome.stdout += &report::run_summary(code, measurement),
        None => outcome.stderr += &report::mapping_summary(code),
    }
    outcome.stdout.extend(found.confirmations.iter().flatten().cloned());
    outcome.stdout += &inspection.text;
    outcome
}
