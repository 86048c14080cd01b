//! `mmap compare`: generated code beside a hand-written listing.

use std::path::PathBuf;

use clap::Args;
use mmap_compiler::{Arguments, Array, Executable, Interface, Port, Run};
use serde_json::json;

use crate::align::Alignment;
use crate::check::{self, Check, Mismatches};
use crate::failure::Failure;
use crate::files::{NewFile, Role, Style};
use crate::inspect::{InspectFlags, Inspection, PageFlags};
use crate::job::{self, AgreedSizes, Code, JobFlags, Measurement, Source, Window};
use crate::outcome::Outcome;
use crate::page::{self, Comparison, RunPage};
use crate::{binding, report};

#[derive(Args)]
pub struct CompareFlags {
    /// The M program
    pub program: PathBuf,
    /// The listing, which sets the machine and the image size
    pub listing: PathBuf,
    /// Show the words of the two listings side by side
    #[arg(long)]
    pub align: bool,
    #[command(flatten)]
    pub page: PageFlags,
    #[command(flatten)]
    pub job: JobFlags,
}

pub fn compare(flags: &CompareFlags) -> Result<Outcome, Failure> {
    let CompareFlags { program, listing, job, .. } = flags;
    if job::is_listing(program) {
        return Err(Failure::user("`mmap compare` takes the M program first, and then the listing"));
    }
    let source = Source::load(program, job.vertex.as_deref(), &job.constants())?;
    let hand = Code { tolerance: source.program.tolerance(), ..job.assemble(listing)? };
    let (interface, sizes, target) =
        (source.program.interface(), hand.executable.sizes(), hand.executable.target());
    check_interfaces(interface, hand.executable.interface())?;
    let mut read = job.texts_read(program, Some(&source));
    read.add(listing, Role::Program);
    let mut agreed = AgreedSizes::new(interface, Some((listing, sizes)), &job.sizes)?;
    let (inputs, mut arguments) = job.inputs(interface, &mut agreed, &mut read)?;
    read.check_writes([], &flags.page.report)?;
    let settable = &hand.executable.interface().params;
    if let Some(fixed) =
        interface.params.iter().find(|port| arguments.get(&port.name).is_some() && !settable.contains(port))
    {
        return Err(Failure::user(format!("-p cannot set `{fixed}`: the listing has no such parameter")));
    }
    let generated = source.compile(&job.options(sizes.options(target, &interface.inputs))?)?;
    check_sizes(&generated.executable, &hand.executable)?;
    let codes = [&generated, &hand];
    let alignment = Alignment::new(codes.map(|code| code.executable.assembly().unwrap_or_default()))?;

    let (measurements, mismatches, page) = Default::default();
    let (window, same_output) = (&inputs.window, true);
    let mut both = Both {
        flags,
        source: &source,
        codes,
        alignment,
        window,
        measurements,
        mismatches,
        same_output,
        page,
    };
    inputs.each_frame(&mut arguments, |frame, arguments| both.run(frame, arguments))?;
    let outcome = describe(
        flags,
        [0, 1].map(|side| (codes[side], &both.measurements[side])),
        &both.alignment,
        both.same_output,
    );
    Ok(Outcome {
        mismatches: both.mismatches.into_sentences(),
        files: both.page.into_iter().collect(),
        ..outcome
    })
}

/// The generated code, and then the hand-written.
struct Both<'a> {
    flags: &'a CompareFlags,
    source: &'a Source,
    codes: [&'a Code; 2],
    alignment: Alignment,
    window: &'a Window,
    measurements: [Measurement; 2],
    mismatches: Mismatches,
    same_output: bool,
    /// It shows the first frame that differs, or else the last.
    page: Option<NewFile>,
}

impl Both<'_> {
    /// Both start each frame from the states that the generated code has left.
    fn run(&mut self, frame: usize, arguments: &mut Arguments) -> Result<(), Failure> {
        let (job, [generated, hand], [ours, theirs]) = (&self.flags.job, self.codes, &mut self.measurements);
        ours.take(generated, arguments, job.repeat)?;
        theirs.take(hand, arguments, job.repeat)?;
        let in_listing_order =
            |run: &Run| reorder(run, generated.executable.interface(), hand.executable.interface());
        let mut sentences = check::mismatches(
            "hand-written",
            &theirs.checks(hand, "generated", &in_listing_order(&ours.run)),
        );
        self.same_output &= sentences.is_empty();
        let validates = job.validates(&hand.executable.target());
        let reference =
            validates.then(|| self.source.interpret(generated.executable.sizes(), arguments)).transpose()?;
        // Without the interpreter, the generated code is the standard for the hand-written.
        let standard = in_listing_order(reference.as_ref().unwrap_or(&ours.run));
        if let Some(reference) = &reference {
            sentences.extend(ours.validate(generated, arguments, reference, "generated"));
            sentences.extend(theirs.validate(hand, arguments, &standard, "hand-written"));
        }
        if self.page.is_none() && (self.window.is_last(frame) || !sentences.is_empty()) {
            self.page = self.page(frame, arguments, reference.as_ref(), &standard)?;
        }
        self.mismatches.add(self.window, frame, sentences);
        arguments.carry_states(&mut self.measurements[0].run);
        Ok(())
    }

    fn page(
        &self,
        frame: usize,
        arguments: &Arguments,
        reference: Option<&Run>,
        standard: &Run,
    ) -> Result<Option<NewFile>, Failure> {
        let Some(path) = &self.flags.page.report else { return Ok(None) };
        let (inspect, program, [generated, hand]) =
            (InspectFlags::of_page(&self.flags.page), &self.source.program, self.codes);
        let mut ours =
            Inspection::new(&inspect, &generated.executable, Some(program), false, Style::default())?;
        let mut theirs = Inspection::new(&inspect, &hand.executable, None, false, Style::default())?;
        ours.watch(arguments, reference.is_some())?;
        ours.profile(arguments)?;
        theirs.profile(arguments)?;
        let sides = vec![
            page::Side::new("generated", generated, &self.measurements[0], &ours),
            page::Side::new("hand-written", hand, &self.measurements[1], &theirs),
        ];
        let mut checks = reference.map(|run| sides[0].checks(Check::INTERPRETER, run)).unwrap_or_default();
        checks.extend(
            sides[1].checks(
                if reference.is_some() { Check::INTERPRETER } else { "the generated code" },
                standard,
            ),
        );
        let (pairs, is_same_code) = (self.alignment.pairs(), self.alignment.is_same_up_to_register_names());
        let (comparison, frame) = (Some(Comparison { pairs, is_same_code }), self.window.number(frame));
        let page = RunPage {
            program: Some(program),
            arguments,
            sides,
            checks,
            watched: ours.watched.as_ref(),
            comparison,
            frame,
        };
        page::file(path, &self.flags.program, page.data()?).map(Some)
    }
}

/// The two must have the same inputs, outputs and states, in any order. The listing may fix a parameter.
fn check_interfaces(program: &Interface, listing: &Interface) -> Result<(), Failure> {
    for (role, ours, theirs) in [
        ("input", &program.inputs, &listing.inputs),
        ("output", &program.outputs, &listing.outputs),
        ("state", &program.states, &listing.states),
    ] {
        if let Some(missing) = ours.iter().find(|port| !theirs.contains(port)) {
            return Err(Failure::user(format!("the listing lacks the program's {role} `{missing}`")));
        }
        if let Some(extra) = theirs.iter().find(|port| !ours.contains(port)) {
            return Err(Failure::user(format!(
                "the listing has the {role} `{extra}`, but {}",
                binding::declared(role, ours)
            )));
        }
    }
    Ok(())
}

fn check_sizes(generated: &Executable, hand: &Executable) -> Result<(), Failure> {
    for Port { name, .. } in check::result_ports(generated) {
        if let Some((ours, theirs)) =
            generated.sizes().get(name).zip(hand.sizes().get(name)).filter(|(a, b)| a != b)
        {
            return Err(Failure::user(format!(
                "sizes differ: `{name}` is {ours} in the program, but {theirs} in the listing"
            )));
        }
    }
    Ok(())
}

fn reorder(run: &Run, from: &Interface, to: &Interface) -> Run {
    let pick = |values: &[Array], from: &[Port], to: &[Port]| {
        to.iter()
            .filter_map(|port| Some(values[from.iter().position(|other| other == port)?].clone()))
            .collect()
    };
    let mut reordered = Run::default();
    reordered.outputs = pick(&run.outputs, &from.outputs, &to.outputs);
    reordered.states = pick(&run.states, &from.states, &to.states);
    reordered
}

type Measured<'a> = (&'a Code, &'a Measurement);

fn describe(flags: &CompareFlags, sides: [Measured; 2], alignment: &Alignment, same_output: bool) -> Outcome {
    let same_code = alignment.is_same_up_to_register_names();
    if flags.job.json {
        let [generated, hand_written] =
            sides.map(|(code, measurement)| report::json(code, Some(measurement)));
        let mut object = json!({
            "generated": generated, "hand_written": hand_written, "same_output": same_output, "same_code": same_code,
        });
        if flags.align {
            object["alignment"] = json!(alignment.rows());
        }
        return Outcome { json: object.as_object().cloned(), ..Outcome::default() };
    }
    let mut text = if flags.align { alignment.to_text() + "\n" } else { String::new() };
    text += &table(sides);
    text += if same_output { "The outputs are the same.\n" } else { "The outputs differ.\n" };
    if same_code {
        text += "The listings are the same up to register names.\n";
    }
    Outcome { stdout: text, ..Outcome::default() }
}

fn table(sides: [Measured; 2]) -> String {
    let row = |label: &str, left: &str, right: &str| format!("{label:<24}{left:>16}{right:>16}\n");
    let [left, right] = sides.map(figures);
    let rows = left.iter().zip(&right).map(|((label, left), (_, right))| row(label, left, right));
    row(&report::heading(&sides[0].0.executable), "generated", "hand-written") + &rows.collect::<String>()
}

fn figures((code, measurement): Measured) -> Vec<(String, String)> {
    let Some(counted) = &measurement.run.statistics else { return Vec::new() };
    let totals = [
        ("cycles", counted.cycles),
        ("stall cycles", counted.stall_cycles),
        ("busiest slot", counted.bound_cycles),
        counted.dsp.as_ref().map_or(("I/O cycles", counted.io_cycles), |dsp| ("DMA bytes", dsp.dma_bytes)),
        ("instruction words", code.executable.instructions().unwrap_or(0) as u64),
    ];
    let all_frames = (measurement.frames > 1).then_some(("cycles of all frames", measurement.total_cycles));
    let totals = totals.into_iter().chain(all_frames).map(|(label, count)| (label.into(), count.to_string()));
    let registers =
        counted.registers.iter().map(|(file, count)| (format!("{file} registers"), count.to_string()));
    let slots = counted.slot_use.iter().map(|(slot, share)| {
        (format!("{slot} slot"), format!("{} ({})", share.part, report::percent(share.part, share.whole)))
    });
    let validated = ("validated".into(), if measurement.is_all_validated() { "yes" } else { "no" }.into());
    totals.chain(registers).chain(slots).chain([validated]).collect()
}
