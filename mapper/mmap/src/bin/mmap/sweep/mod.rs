//! `mmap sweep`: maps and runs one program on many machines, image sizes or values.

mod page;
mod points;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Args;
use mmap_compiler::{Arguments, Options, Run, Size};
use rayon::prelude::*;
use serde_json::{Map, Value};

use self::points::{Axis, Point};
use crate::check::Mismatches;
use crate::failure::Failure;
use crate::files::Role;
use crate::inspect::PageFlags;
use crate::job::{self, AgreedSizes, Inputs, JobFlags, Measurement, STACK_BYTES, Source};
use crate::outcome::Outcome;
use crate::progress::Bar;
use crate::{binding, report};

#[derive(Args)]
pub struct SweepFlags {
    /// The M program
    program: PathBuf,
    /// A machine's field, `target`, `size`, a constant or a parameter, and its values. `rows,columns=16,32` changes two together
    #[arg(long = "vary", value_name = "KEY=VALUE,…", required = true)]
    axes: Vec<Axis>,
    /// Print CSV in place of the table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    pub page: PageFlags,
    #[command(flatten)]
    pub job: JobFlags,
}

/// A point, with its figures as `--json` names them or the reason why it has none.
struct PointResult {
    values: Vec<String>,
    figures: Result<Map<String, Value>, String>,
    mismatches: Vec<String>,
}

struct Sweep<'a> {
    flags: &'a SweepFlags,
    source: &'a Source,
    sizes: AgreedSizes,
    /// `None` if the program has inputs and no file is given. Then it is only mapped.
    given: Option<(Inputs, Arguments)>,
    /// The interpreter's results for the first frame, once a point has asked for them. Points that differ only in
    /// their machines share them.
    references: HashMap<Case<'a>, OnceLock<Result<Run, Failure>>>,
}

/// All of a point but its machine.
type Case<'a> = (Option<Size>, &'a [(String, String)], &'a [String]);

impl Point {
    fn case(&self) -> Case<'_> {
        (self.size, &self.constants, &self.params)
    }
}

pub fn sweep(flags: &SweepFlags) -> Result<Outcome, Failure> {
    if job::is_listing(&flags.program) {
        return Err(Failure::user("a sweep maps again for each point, so it needs an M program"));
    }
    let source = Source::load(&flags.program, flags.job.vertex.as_deref(), &flags.job.constants())?;
    let (points, interface) =
        (points::points(&flags.axes, &flags.job, &source.program)?, source.program.interface());
    let mut sizes = AgreedSizes::new(interface, None, &flags.job.sizes)?;
    let runs = !flags.job.inputs.is_empty() || interface.inputs.is_empty();
    flags.job.params(interface)?;
    for word in points.iter().filter(|point| point.constants.is_empty()).flat_map(|point| &point.params) {
        binding::param(word, &interface.params)?;
    }
    let mut read = flags.job.texts_read(&flags.program, Some(&source));
    flags.axes.iter().flat_map(Axis::descriptions).for_each(|path| read.add(path, Role::Description));
    let given = runs.then(|| flags.job.inputs(interface, &mut sizes, &mut read)).transpose()?;
    read.check_writes([], &flags.page.report)?;
    let mut seen = HashSet::new();
    let shared = points.iter().map(Point::case).filter(|&case| !seen.insert(case));
    let references = shared.map(|case| (case, OnceLock::new())).collect();
    let sweep = Sweep { flags, source: &source, sizes, given, references };

    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).stack_size(STACK_BYTES);
    let pool = pool.build().map_err(|cause| Failure::user(format!("cannot start threads: {cause}")))?;
    let (bar, done) = (Bar::new(), AtomicUsize::new(0));
    let row = |point| {
        let row = sweep.row(point);
        bar.show("points", done.fetch_add(1, Ordering::Relaxed) + 1, points.len());
        row
    };
    // Times on the host mean something only if it has the cores to itself.
    let rows: Result<Vec<PointResult>, _> = match points.iter().all(|point| point.target.is_simulated()) {
        true => pool.install(|| points.par_iter().with_max_len(1).map(row).collect()),
        false => points.iter().map(row).collect(),
    };
    let (rows, names) = (rows?, flags.axes.iter().map(Axis::name).collect::<Vec<_>>());
    // A value of the program's is varied for its effect on the outputs.
    let shows_outputs = points.iter().any(|point| !point.constants.is_empty() || !point.params.is_empty());
    let (stdout, json) = match (flags.job.json, flags.csv) {
        (true, _) => (String::new(), Some(table::json(&names, &rows))),
        (_, true) => (table::csv(&names, &rows, shows_outputs), None),
        _ => (table::text(&names, &rows, shows_outputs), None),
    };
    let stderr =
        if runs { "" } else { "note: with no -i the points are only mapped, and their cycles predicted\n" };
    let page = |path: &PathBuf| crate::page::file(path, &flags.program, page::data(&names, &rows, runs));
    let files = flags.page.report.iter().map(page).collect::<Result<_, _>>()?;
    let mismatches = rows.into_iter().flat_map(|row| row.mismatches).collect();
    Ok(Outcome { stdout, json, stderr: stderr.into(), files, mismatches })
}

impl<'a> Sweep<'a> {
    fn row(&self, point: &'a Point) -> Result<PointResult, Failure> {
        let mut mismatches = Mismatches::default();
        let figures = match self.figures(point, &mut mismatches) {
            Err(failure) if failure.is_ours() => return Err(failure),
            figures => figures.map_err(|failure| failure.cause().into()),
        };
        Ok(PointResult { values: point.values.clone(), figures, mismatches: mismatches.into_sentences() })
    }

    fn figures(&self, point: &'a Point, mismatches: &mut Mismatches) -> Result<Map<String, Value>, Failure> {
        let job = &self.flags.job;
        let mut constants = job.constants();
        constants.retain(|(name, _)| point.constants.iter().all(|(varied, _)| varied != name));
        constants.extend(point.constants.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        let own = (!point.constants.is_empty())
            .then(|| Source::load(&self.flags.program, job.vertex.as_deref(), &constants))
            .transpose()?;
        let source = own.as_ref().unwrap_or(self.source);
        let code = source.compile(&job.options(self.options(point)?)?)?;
        let Some((inputs, first)) = &self.given else { return Ok(report::json(&code, None)) };

        let (interface, sizes) = (source.program.interface(), code.executable.sizes());
        let (mut arguments, mut measurement) = (Arguments::default(), Measurement::default());
        for word in job.params.iter().chain(&point.params) {
            let (name, value) = binding::param(word, &interface.params)?;
            arguments.set(name, value);
        }
        let subject = format!("the point {}", point.values.join(", "));
        inputs.each_frame(&mut first.clone(), |frame, read| {
            for port in &interface.inputs {
                let value = read.get(&port.name).expect("each input has been read");
                let resized = sizes.get(&port.name).filter(|&size| job::size_of(port, value) != Some(size));
                arguments
                    .set(&port.name, resized.map_or_else(|| Ok(value.clone()), |size| value.tiled(size))?);
            }
            measurement.take(&code, &arguments, job.repeat)?;
            if inputs.window.is_last(frame) {
                measurement
                    .check_saturation(&code, &arguments, |sentence| format!("{subject}: {sentence}"))?;
            }
            if job.validates(&point.target) {
                let own = OnceLock::new();
                let cell = self
                    .references
                    .get(&point.case())
                    .filter(|_| frame == inputs.window.run.start)
                    .unwrap_or(&own);
                // Waiting for another thread's result could deadlock the pool, so two may work it out.
                if cell.get().is_none() {
                    cell.set(source.interpret(sizes, &arguments)).ok();
                }
                let reference = cell.get().expect("it has been set").as_ref().map_err(Failure::clone)?;
                mismatches.add(
                    &inputs.window,
                    frame,
                    measurement.validate(&code, &arguments, reference, &subject),
                );
            }
            arguments.carry_states(&mut measurement.run);
            Ok(())
        })?;
        Ok(report::json(&code, Some(&measurement)))
    }

    /// All points have one size unless it is varied, or their cycles could not be compared. It is varied for the inputs
    /// that have the first one's size.
    fn options(&self, point: &Point) -> Result<Options, Failure> {
        let mut options = self.sizes.options(point.target.clone(), Size::new(512, 512)?);
        options.input_sizes.retain(|_, size| *size != options.size);
        options.size = point.size.unwrap_or(options.size);
        Ok(options)
    }
}
