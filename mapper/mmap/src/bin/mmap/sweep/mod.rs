//! `mmap sweep`: maps and runs one program on many machines or image sizes.

mod page;
mod points;
mod table;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::Args;
use mmap_compiler::{Arguments, Run, Size};
use rayon::prelude::*;
use serde_json::{Map, Value};

use self::points::{Axis, Point};
use crate::failure::Failure;
use crate::files::Role;
use crate::inspect::PageFlags;
use crate::job::{self, AgreedSizes, JobFlags, STACK_BYTES, Source};
use crate::outcome::Outcome;
use crate::progress::Bar;
use crate::report;

#[derive(Args)]
pub struct SweepFlags {
    /// The M program
    program: PathBuf,
    /// A machine's field, `target` or `size`, and its values. `rows,columns=16,32` changes two together
    #[arg(long = "vary", value_name = "KEY=VALUE,…", required = true)]
    axes: Vec<Axis>,
    /// Print CSV in place of the table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    page: PageFlags,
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
    flags: &'a JobFlags,
    source: &'a Source,
    given: AgreedSizes,
    /// `None` if the program has inputs and no file is given. Then it is only mapped.
    arguments: Option<Arguments>,
    /// The interpreter's results, once a point of that size has asked for them.
    references: HashMap<Size, OnceLock<Result<Run, Failure>>>,
}

pub fn sweep(flags: &SweepFlags) -> Result<Outcome, Failure> {
    if job::is_listing(&flags.program) {
        return Err(Failure::user("a sweep maps again for each point, so it needs an M program"));
    }
    let (points, source) =
        (points::points(&flags.axes, &flags.job)?, Source::load(&flags.program, &flags.job.constants())?);
    let (interface, mut given) =
        (source.program.interface(), AgreedSizes::new(source.program.interface(), None, &flags.job.sizes)?);
    let runs = !flags.job.inputs.is_empty() || interface.inputs.is_empty();
    flags.job.params(interface)?;
    let mut read = flags.job.texts_read(&flags.program, Some(&source));
    flags.axes.iter().flat_map(Axis::descriptions).for_each(|path| read.add(path, Role::Description));
    let arguments = runs.then(|| flags.job.arguments(interface, &mut given, &mut read)).transpose()?;
    read.check_writes([], &flags.page.report)?;
    // All points have one size unless it is varied, or their cycles could not be compared.
    let usual = given.main().unwrap_or(Size::new(512, 512)?);
    let size_of = |point: &Point| point.size.unwrap_or(usual);
    let references = points.iter().map(|point| (size_of(point), OnceLock::new())).collect();
    let sweep = Sweep { flags: &flags.job, source: &source, given, arguments, references };

    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).stack_size(STACK_BYTES);
    let pool = pool.build().map_err(|cause| Failure::user(format!("cannot start threads: {cause}")))?;
    let (bar, done) = (Bar::new(), AtomicUsize::new(0));
    let row = |point: &Point| {
        let row = sweep.row(point, size_of(point));
        bar.show("points", done.fetch_add(1, Ordering::Relaxed) + 1, points.len());
        row
    };
    // Times on the host mean something only if it has the cores to itself.
    let rows: Result<Vec<PointResult>, _> = match points.iter().all(|point| point.target.is_simulated()) {
        true => pool.install(|| points.par_iter().with_max_len(1).map(row).collect()),
        false => points.iter().map(row).collect(),
    };
    let (rows, names) = (rows?, flags.axes.iter().map(Axis::name).collect::<Vec<_>>());
    let stdout = match (flags.job.json, flags.csv) {
        (true, _) => report::json_line(table::json(&names, &rows)),
        (_, true) => table::csv(&names, &rows),
        _ => table::text(&names, &rows),
    };
    let stderr =
        if runs { "" } else { "note: with no -i the points are only mapped, and their cycles predicted\n" };
    let page = |path: &PathBuf| crate::page::file(path, &flags.program, page::data(&names, &rows, runs));
    let files = flags.page.report.iter().map(page).collect();
    let mismatches = rows.into_iter().flat_map(|row| row.mismatches).collect();
    Ok(Outcome { stdout, stderr: stderr.into(), files, mismatches })
}

impl Sweep<'_> {
    fn row(&self, point: &Point, size: Size) -> Result<PointResult, Failure> {
        let mut mismatches = Vec::new();
        let figures = match self.figures(point, size, &mut mismatches) {
            Err(failure) if failure.is_ours() => return Err(failure),
            figures => figures.map_err(|failure| failure.cause().into()),
        };
        Ok(PointResult { values: point.values.clone(), figures, mismatches })
    }

    fn figures(
        &self,
        point: &Point,
        size: Size,
        mismatches: &mut Vec<String>,
    ) -> Result<Map<String, Value>, Failure> {
        let mut options = self.given.options(point.target.clone(), size);
        let usual = std::mem::replace(&mut options.size, size);
        options.input_sizes.retain(|_, own| *own != usual);
        let code = self.source.compile(&self.flags.options(options)?)?;
        let Some(given) = &self.arguments else { return Ok(report::json(&code, None)) };
        let (interface, mut arguments) = (self.source.program.interface(), given.clone());
        for port in interface.inputs.iter().filter(|port| port.is_image && point.size.is_some()) {
            let size = code.executable.sizes().get(&port.name).unwrap_or(size);
            arguments.set(&port.name, given.get(&port.name).expect("each input has been read").tiled(size)?);
        }
        let mut measurement = code.measure(&arguments, self.flags.repeat)?;
        if self.flags.validates(&point.target) {
            let cell = &self.references[&size];
            // Waiting for another thread's result could deadlock the pool, so two may work it out.
            if cell.get().is_none() {
                cell.set(self.source.interpret(code.executable.sizes(), &arguments)).ok();
            }
            let reference = cell.get().expect("it has been set").as_ref().map_err(Failure::clone)?;
            let subject = format!("the point {}", point.values.join(", "));
            *mismatches = measurement.validate(&code, &arguments, reference, &subject);
        }
        Ok(report::json(&code, Some(&measurement)))
    }
}
