//! One program on many files. Each file's results are written before the next is read.

mod files;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

pub use files::names_a_folder;
use mmap_compiler::{Arguments, Interface, Options, Size, Target};
use serde_json::{Map, Value, json};

use self::files::{Destinations, Inputs};
use crate::failure::{Failure, refuse_flags};
use crate::files::{Role, commit, read_input};
use crate::job::{self, AgreedSizes, Code, Source};
use crate::outcome::Outcome;
use crate::progress::Bar;
use crate::run::{self, RunFlags};
use crate::{console, report};

/// The code for so many image sizes is kept. Files of further sizes wait, and then go in the order of their sizes.
const SIZES_KEPT: usize = 16;

enum Subject {
    Program(Source, Target),
    Listing(Code),
}

struct Batch<'a> {
    flags: &'a RunFlags,
    subject: &'a Subject,
    interface: &'a Interface,
    inputs: &'a Inputs,
    destinations: Destinations,
    /// The parameters, the inputs that all runs share, and the others of the run in hand.
    arguments: Arguments,
    codes: HashMap<Vec<Size>, Result<Code, Failure>>,
    mappings: usize,
}

/// What became of one file.
struct Finished {
    line: String,
    json: Map<String, Value>,
    mismatches: Vec<String>,
}

pub fn run(flags: &RunFlags) -> Result<Outcome, Failure> {
    refuse_flags(&flags.results.for_one_run(), "it is for a single run, and this is a batch")?;
    let subject = match job::is_listing(&flags.program) {
        true => Subject::Listing(run::assemble(flags)?),
        false => Subject::Program(Source::load(&flags.program, &flags.job.constants())?, flags.job.target()?),
    };
    let (interface, source) = match &subject {
        Subject::Program(source, _) => (source.program.interface(), Some(source)),
        Subject::Listing(code) => (code.executable.interface(), None),
    };
    let (inputs, mut arguments) = (Inputs::of(flags, &interface.inputs)?, flags.job.params(interface)?);
    for shared in inputs.others.iter().filter(|other| !other.path.is_dir()) {
        let port = &interface.inputs[shared.index];
        arguments.set(&port.name, read_input(&shared.path, port, flags.job.reading())?.value);
    }
    let destinations = Destinations::new(flags, interface, &inputs)?;
    let mut read = flags.job.texts_read(&flags.program, source);
    let files = inputs.paths.iter().flat_map(|path| inputs.of_run(path));
    files.for_each(|(_, file, _)| read.add(&file, Role::BatchInput));
    read.check_writes([], &destinations.paths(&inputs))?;
    let (subject, inputs, codes) = (&subject, &inputs, HashMap::new());
    Batch { flags, subject, interface, inputs, destinations, arguments, codes, mappings: 0 }.run_all()
}

impl Batch<'_> {
    fn run_all(mut self) -> Result<Outcome, Failure> {
        let mut tally = Tally::new(self.flags.job.json, self.inputs.paths.len())?;
        let mut waiting = Vec::new();
        for path in &self.inputs.paths {
            match self.read(path) {
                Ok(size) if self.codes.len() == SIZES_KEPT && !self.codes.contains_key(&key(&size)) => {
                    waiting.push((
                        key(&size).iter().map(|size| (size.width(), size.height())).collect::<Vec<_>>(),
                        0,
                        path,
                    ));
                }
                size => tally.add(path, size.and_then(|size| self.run_one(path, size)))?,
            }
        }
        waiting.sort();
        for of_one_size in waiting.chunk_by(|a, b| a.0 == b.0) {
            self.codes.clear();
            for (_, _, path) in of_one_size {
                tally.add(path, self.read(path).and_then(|size| self.run_one(path, size)))?;
            }
        }
        tally.close(self.mappings)
    }

    /// Reads one run's inputs, and gives their size.
    fn read(&mut self, path: &Path) -> Result<Options, Failure> {
        let listing = match self.subject {
            Subject::Listing(code) => Some((self.flags.program.as_path(), code.executable.sizes())),
            Subject::Program(..) => None,
        };
        let (mut size, ports) =
            (AgreedSizes::new(self.interface, listing, &self.flags.job.sizes)?, &self.interface.inputs);
        for (index, path, changes) in self.inputs.of_run(path) {
            let port = &ports[index];
            if changes {
                self.arguments.set(&port.name, read_input(&path, port, self.flags.job.reading())?.value);
            }
            size.require_of(
                port,
                self.arguments.get(&port.name).expect("it has been read"),
                &path.to_string_lossy(),
            )?;
        }
        let main = size.main().ok_or_else(|| Failure::user("no input gives the image size; add --size"))?;
        Ok(size.options(Target::reference(), main))
    }

    fn run_one(&mut self, path: &Path, size: Options) -> Result<Finished, Failure> {
        self.destinations.claim(path)?;
        let job = &self.flags.job;
        let code = match self.subject {
            Subject::Listing(code) => code,
            Subject::Program(source, target) => {
                let compile = || {
                    self.mappings += 1;
                    let mut options = size.clone();
                    options.target = target.clone();
                    source.compile(&job.options(options)?)
                };
                self.codes.entry(key(&size)).or_insert_with(compile).as_ref().map_err(Failure::clone)?
            }
        };
        let (mut measurement, mut mismatches) = (code.measure(&self.arguments, job.repeat)?, Vec::new());
        if let Subject::Program(source, target) = self.subject
            && job.validates(target)
        {
            let reference = source.interpret(code.executable.sizes(), &self.arguments)?;
            mismatches = measurement.validate(code, &self.arguments, &reference, target.name());
        }
        let (line, json) = (report::one_line(code, &measurement), report::json(code, Some(&measurement)));
        if mismatches.is_empty() {
            let outputs: Vec<_> = measurement.run.outputs.into_iter().map(Arc::new).collect();
            let files = self.destinations.all.iter().map(|destination| {
                let (output, normalise) = (&outputs[destination.index], self.flags.results.normalise);
                destination.format.encode(&destination.path_for(path), output, normalise)
            });
            commit(&files.collect::<Result<Vec<_>, _>>()?)?;
        }
        Ok(Finished { line, json, mismatches })
    }
}

fn key(options: &Options) -> Vec<Size> {
    [options.size].into_iter().chain(options.input_sizes.values().copied()).collect()
}

/// Reports each file as it ends, and the whole batch at last.
struct Tally {
    as_json: bool,
    bar: Bar,
    total: usize,
    done: usize,
    failed: usize,
    differing: usize,
    gravest: Option<Failure>,
}

impl Tally {
    fn new(as_json: bool, total: usize) -> Result<Tally, Failure> {
        console::print(if as_json { "{\"files\":[" } else { "" })?;
        Ok(Tally { as_json, bar: Bar::new(), total, done: 0, failed: 0, differing: 0, gravest: None })
    }

    fn add(&mut self, path: &Path, result: Result<Finished, Failure>) -> Result<(), Failure> {
        let (name, mut object) =
            (path.display(), Map::from_iter([("file".into(), json!(path.to_string_lossy()))]));
        let (stdout, stderr) = match result {
            Ok(Finished { line, json, mismatches }) => {
                object.extend(json);
                self.differing += usize::from(!mismatches.is_empty());
                (
                    format!("{name}: {line}\n"),
                    mismatches.iter().map(|text| format!("mismatch: {name}: {text}\n")).collect(),
                )
            }
            Err(failure) => {
                object.insert("error".into(), failure.cause().into());
                self.failed += 1;
                let stderr = format!("error: {name}: {}\n", failure.cause());
                self.gravest = self.gravest.take().into_iter().chain([failure]).max_by_key(Failure::status);
                (String::new(), stderr)
            }
        };
        let separator = if self.done == 0 { "" } else { "," };
        let stdout = if self.as_json { format!("{separator}{}", Value::from(object)) } else { stdout };
        self.done += 1;
        self.bar.show("files", self.done, self.total);
        self.bar.aside(|| {
            console::eprint(stderr);
            console::print(&stdout)
        })
    }

    fn close(self, mappings: usize) -> Result<Outcome, Failure> {
        let Tally { as_json, total, failed, differing, gravest, bar, .. } = self;
        drop(bar);
        console::print(&match as_json {
            true => format!("],\"failed\":{failed},\"mappings\":{mappings}}}\n"),
            false => {
                format!("{} of {total} files done; sizes mapped: {mappings}\n", total - failed - differing)
            }
        })?;
        if let Some(failure) = gravest {
            return Err(failure.reworded(format!("{failed} of {total} files failed")));
        }
        let mismatches =
            (differing > 0).then(|| format!("the outputs differ for {differing} of {total} files"));
        Ok(Outcome { mismatches: mismatches.into_iter().collect(), ..Outcome::default() })
    }
}
