//! `mmap compare`: generated code beside a hand-written listing.

use std::path::PathBuf;

use clap::Args;
use mmap_compiler::{Array, Executable, Interface, Port, Run};
use serde_json::json;

use crate::align::Alignment;
use crate::check::{self, Check};
use crate::failure::Failure;
use crate::files::Role;
use crate::inspect::{InspectFlags, Inspection, PageFlags};
use crate::job::{self, AgreedSizes, Code, JobFlags, Measurement, Source};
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
    let (source, hand) = (Source::load(program, &job.constants())?, job.assemble(listing)?);
    let (interface, sizes, target) =
        (source.program.interface(), hand.executable.sizes(), hand.executable.target());
    check_interfaces(interface, hand.executable.interface())?;
    let mut read = job.texts_read(program, Some(&source));
    read.add(listing, Role::Program);
    let arguments = job.arguments(
        interface,
        &mut AgreedSizes::new(interface, Some((listing, sizes)), &job.sizes)?,
        &mut read,
    )?;
    read.check_writes([], &flags.page.report)?;
    let settable = &hand.executable.interface().params;
    if let Some(fixed) =
        interface.params.iter().find(|port| arguments.get(&port.name).is_some() && !settable.contains(port))
    {
        return Err(Failure::user(format!("-p cannot set `{fixed}`: the listing has no such parameter")));
    }
    let generated = source.compile(&job.options(sizes.options(target.clone(), &interface.inputs))?)?;
    check_sizes(&generated.executable, &hand.executable)?;

    let mut ours = generated.measure(&arguments, job.repeat)?;
    let mut theirs = hand.measure(&arguments, job.repeat)?;
    let (ports, hand_ports) = (&interface.outputs, &hand.executable.interface().outputs);
    let in_listing_order = |run: &Run| {
        let mut run = run.clone();
        run.outputs = reorder(&run.outputs, ports, hand_ports);
        run
    };
    let mut mismatches =
        check::mismatches("hand-written", &theirs.checks(&hand, "generated", &in_listing_order(&ours.run)));
    let same_output = mismatches.is_empty();
    let inspect = InspectFlags::of_page(&flags.page);
    let mut our_inspection =
        Inspection::new(&inspect, &generated.executable, Some(&source.program), job.json)?;
    let mut their_inspection = Inspection::new(&inspect, &hand.executable, None, job.json)?;
    our_inspection.watch(&arguments, job.validates(&target))?;
    let reference = match &our_inspection.watched {
        Some(watched) => Some(watched.run.clone()),
        None => job.validates(&target).then(|| source.interpret(sizes, &arguments)).transpose()?,
    };
    // Without the interpreter, the generated code is the standard for the hand-written.
    let standard = in_listing_order(reference.as_ref().unwrap_or(&ours.run));
    if let Some(reference) = &reference {
        mismatches.extend(ours.validate(&generated, &arguments, reference, "generated"));
        mismatches.extend(theirs.validate(&hand, &arguments, &standard, "hand-written"));
    }
    let alignment =
        Alignment::new([&generated, &hand].map(|code| code.executable.assembly().unwrap_or_default()))?;
    let stdout = describe(flags, [(&generated, &ours), (&hand, &theirs)], &alignment, same_output);
    let mut outcome = Outcome { stdout, mismatches, ..Outcome::default() };
    let Some(path) = &flags.page.report else { return Ok(outcome) };

    our_inspection.profile(&arguments)?;
    their_inspection.profile(&arguments)?;
    let sides = vec![
        page::Side::new("generated", &generated, &ours, &our_inspection),
        page::Side::new("hand-written", &hand, &theirs, &their_inspection),
    ];
    let mut checks =
        reference.as_ref().map(|run| sides[0].checks(Check::INTERPRETER, run)).unwrap_or_default();
    checks.extend(
        sides[1]
            .checks(if reference.is_some() { Check::INTERPRETER } else { "the generated code" }, &standard),
    );
    let comparison =
        Some(Comparison { pairs: alignment.pairs(), is_same_code: alignment.is_same_up_to_register_names() });
    let watched = our_inspection.watched.as_ref();
    let page =
        RunPage { program: Some(&source.program), arguments: &arguments, sides, checks, watched, comparison };
    outcome.files.push(page::file(path, program, page.data()?));
    Ok(outcome)
}

/// The two must have the same inputs and outputs, in any order. The listing may fix a parameter.
fn check_interfaces(program: &Interface, listing: &Interface) -> Result<(), Failure> {
    for (role, ours, theirs) in
        [("input", &program.inputs, &listing.inputs), ("output", &program.outputs, &listing.outputs)]
    {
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
    let Interface { outputs, states, .. } = generated.interface();
    for Port { name, .. } in outputs.iter().chain(states) {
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

fn reorder(values: &[Array], from: &[Port], to: &[Port]) -> Vec<Array> {
    to.iter().filter_map(|port| Some(values[from.iter().position(|other| other == port)?].clone())).collect()
}

type Measured<'a> = (&'a Code, &'a Measurement);

fn describe(flags: &CompareFlags, sides: [Measured; 2], alignment: &Alignment, same_output: bool) -> String {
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
        return report::json_line(object);
    }
    let mut text = if flags.align { alignment.to_text() + "\n" } else { String::new() };
    text += &table(sides);
    text += if same_output { "The outputs are the same.\n" } else { "The outputs differ.\n" };
    if same_code {
        text += "The listings are the same up to register names.\n";
    }
    text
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
    let totals = totals.into_iter().map(|(label, count)| (label.into(), count.to_string()));
    let registers =
        counted.registers.iter().map(|(file, count)| (format!("{file} registers"), count.to_string()));
    let slots = counted.slot_use.iter().map(|(slot, share)| {
        (format!("{slot} slot"), format!("{} ({})", share.part, report::percent(share.part, share.whole)))
    });
    let validated = ("validated".into(), if measurement.validated { "yes" } else { "no" }.into());
    totals.chain(registers).chain(slots).chain([validated]).collect()
}
