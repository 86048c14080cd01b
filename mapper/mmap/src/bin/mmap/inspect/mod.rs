//! Looking inside one run: `--report`, `--profile`, `--trace` and `--dump`.

mod dump;
mod profile;
mod sources;
mod trace;

use std::path::PathBuf;

use clap::Args;
use mmap_compiler::inspection::{self, Inspector, Name, Profile, Watched};
use mmap_compiler::{Arguments, ErrorKind, Executable, Program};
use serde_json::{Map, Value};

use self::dump::{Dump, DumpRequest};
pub use self::sources::Sources;
use self::trace::TraceFlags;
use crate::failure::{Failure, refuse_flags};
use crate::files::{NewFile, Style};

#[derive(Args, Clone, Default)]
pub struct PageFlags {
    /// Write a page that shows the run, even if outputs differ
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct InspectFlags {
    #[command(flatten)]
    pub page: PageFlags,
    /// Print the cycles of each source line
    #[arg(long)]
    profile: bool,
    /// Write a named value, as the reference interpreter last computed it
    #[arg(long = "dump", value_name = "NAME[:LINE]=FILE", value_parser = dump::parser())]
    dumps: Vec<DumpRequest>,
    #[command(flatten)]
    trace: TraceFlags,
}

impl InspectFlags {
    /// For a command that has `--report` alone.
    pub fn of_page(page: &PageFlags) -> InspectFlags {
        InspectFlags { page: page.clone(), ..InspectFlags::default() }
    }

    /// Each flag, and whether it is given. All of them need a run.
    pub fn given(&self) -> [(&'static str, bool); 4] {
        [
            ("--report", self.page.report.is_some()),
            ("--dump", !self.dumps.is_empty()),
            ("--profile", self.profile),
            ("--trace", self.trace.is_given()),
        ]
    }

    pub fn destinations(&self) -> impl Iterator<Item = &PathBuf> {
        self.page.report.iter().chain(self.dumps.iter().map(|request| &request.path))
    }
}

/// What the flags ask of one run, checked against its code, and what has been found so far.
pub struct Inspection<'a> {
    flags: &'a InspectFlags,
    executable: &'a Executable,
    program: Option<&'a Program>,
    as_json: bool,
    names: Vec<Name>,
    dumps: Vec<Dump<'a>>,
    pub inspector: Option<Inspector<'a>>,
    pub profile: Option<Profile>,
    pub watched: Option<Watched>,
    /// What goes into the JSON object, or else is printed after the summary.
    pub json: Map<String, Value>,
    pub text: String,
}

impl<'a> Inspection<'a> {
    pub fn new(
        flags: &'a InspectFlags,
        executable: &'a Executable,
        program: Option<&'a Program>,
        as_json: bool,
        style: Style<'a>,
    ) -> Result<Inspection<'a>, Failure> {
        let [report, dump, profile, trace] = flags.given();
        if program.is_none() {
            refuse_flags(&[dump], "a listing has no named values; -o writes its outputs")?;
        }
        let needs_words = report.1 || profile.1 || trace.1;
        let inspector = needs_words.then(|| Inspector::of(executable)).transpose()?.flatten();
        if inspector.is_none() {
            let reason =
                format!("`{}` counts no cycles; use a mesh, a DSP or a GPU", executable.target().name());
            refuse_flags(&[profile, trace], &reason)?;
        }
        let names = program
            .filter(|_| report.1 || dump.1)
            .map(|program| inspection::names(program, executable.sizes()));
        let names = names.transpose()?.unwrap_or_default();
        let dumps =
            flags.dumps.iter().map(|request| Dump::new(request, &names, style)).collect::<Result<_, _>>()?;
        let (profile, watched, json, text) = Default::default();
        Ok(Inspection {
            flags,
            executable,
            program,
            as_json,
            names,
            dumps,
            inspector,
            profile,
            watched,
            json,
            text,
        })
    }

    /// Comes before the run proper, and prints as it goes, so that it also shows a run that faults or never ends.
    pub fn trace(&mut self, arguments: &Arguments) -> Result<(), Failure> {
        if let Some(inspector) = self.inspector.as_ref().filter(|_| self.flags.trace.is_given()) {
            let steps = self.flags.trace.run(inspector, arguments, self.as_json)?;
            self.json.insert("trace".into(), steps.into());
        }
        Ok(())
    }

    pub fn profile(&mut self, arguments: &Arguments) -> Result<(), Failure> {
        let has_page = self.flags.page.report.is_some();
        let Some(inspector) = self.inspector.as_ref().filter(|_| has_page || self.flags.profile) else {
            return Ok(());
        };
        let found = self.profile.insert(inspector.profile(arguments, has_page)?);
        if self.flags.profile {
            self.text = profile::table(found, &Sources::of(self.program, Some(inspector)));
            self.json.insert("profile".into(), profile::json(found));
        }
        Ok(())
    }

    /// Runs the interpreter if a dump needs it, or if there is a page and this frame `is_previewed`.
    pub fn watch(&mut self, arguments: &Arguments, is_previewed: bool) -> Result<(), Failure> {
        let previews = is_previewed && self.flags.page.report.is_some();
        self.watched = None;
        let Some(program) = self.program.filter(|_| previews || !self.dumps.is_empty()) else {
            return Ok(());
        };
        let groups: Vec<_> = self.dumps.iter().map(|dump| dump.candidates.clone()).collect();
        let watched =
            inspection::watch(program, self.executable.sizes(), arguments, &self.names, &groups, previews);
        self.watched = Some(watched.map_err(|error| match error.kind() {
            ErrorKind::TooBig if self.dumps.is_empty() => {
                Failure::user(format!("{error}; with --no-validate, the page does without it"))
            }
            _ => error.into(),
        })?);
        Ok(())
    }

    /// Adds the frame that has been watched to each dump.
    pub fn dump(&mut self) -> Result<(), Failure> {
        let wholes = self.watched.iter_mut().flat_map(|watched| watched.wholes.drain(..));
        self.dumps.iter_mut().zip(wholes).try_for_each(|(dump, whole)| dump.push(whole, &self.names))
    }

    pub fn dumped_files(&mut self) -> Result<Vec<NewFile>, Failure> {
        self.dumps.drain(..).filter_map(|dump| dump.finish().transpose()).collect()
    }
}
