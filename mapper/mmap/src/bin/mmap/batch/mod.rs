//! One program on many files. Each file's results are written before the next is read.

mod destinations;
mod sources;
mod tally;

use std::collections::HashMap;
use std::path::Path;

use mmap_compiler::{Arguments, Interface, Target};
use serde_json::Value;

use self::destinations::Destinations;
pub use self::destinations::is_batch;
use self::sources::Sources;
use self::tally::{Finished, Tally};
use crate::check::Mismatches;
use crate::failure::{Failure, refuse_flags};
use crate::files::{ReadFiles, Role, commit};
use crate::job::{self, AgreedSizes, Code, Inputs, Measurement, Source, Window};
use crate::outcome::Outcome;
use crate::report;
use crate::run::{self, RunFlags};

/// The code for so many image sizes is kept. Files of further sizes wait, and then go in the order of their sizes.
const SIZES_KEPT: usize = 16;

enum Subject {
    Program(Box<Source>, Target),
    Listing(Box<Code>),
}

struct Batch<'a> {
    flags: &'a RunFlags,
    subject: &'a Subject,
    interface: &'a Interface,
    sources: &'a Sources,
    destinations: Destinations<'a>,
    read: ReadFiles,
    /// What holds for every file.
    sizes: AgreedSizes,
    /// The parameters, the states, the inputs that all runs share, and the others of the run in hand.
    arguments: Arguments,
    codes: HashMap<Vec<[usize; 2]>, Result<Code, Failure>>,
    mappings: usize,
    /// Those of the files so far, if a state or a file that gathers them makes all frames one sequence.
    frames: Option<usize>,
}

/// One file's inputs, whose first frame is in the arguments.
type Opened = (Inputs, AgreedSizes);

pub fn run(flags: &RunFlags) -> Result<Outcome, Failure> {
    let job = &flags.job;
    refuse_flags(&flags.results.for_one_run(), "it is for a single run, and this is a batch")?;
    let subject = match job::is_listing(&flags.program) {
        true => Subject::Listing(Box::new(run::assemble(flags)?)),
        false => Subject::Program(
            Source::load(&flags.program, job.vertex.as_deref(), &job.constants())?.into(),
            job.target()?,
        ),
    };
    let (interface, source, listing) = match &subject {
        Subject::Program(source, _) => (source.program.interface(), Some(&**source), None),
        Subject::Listing(code) => {
            (code.executable.interface(), None, Some((flags.program.as_path(), code.executable.sizes())))
        }
    };
    let (sources, mut arguments) = (Sources::of(flags, &interface.inputs)?, job.params(interface)?);
    let files: Vec<_> = sources.paths.iter().flat_map(|path| sources.of_run(path)).collect();
    job.check_raw(files.iter().map(|(index, path, _)| (&interface.inputs[*index], path.as_path())))?;
    let mut sizes = AgreedSizes::new(interface, listing, &job.sizes)?;
    for (index, path, _) in sources.of_run(&sources.paths[0]).filter(|(.., changes)| !changes) {
        let sequence = job.open(&path, &interface.inputs[index])?;
        if sequence.count() > 1 {
            let name = sequence.name();
            return Err(Failure::user(format!(
                "{name} has several frames, but serves every file of a batch; give a folder, or one frame"
            )));
        }
        Inputs { sequences: vec![sequence], window: Window::new(1, None, false) }
            .read_first(&mut arguments, &mut sizes)?;
    }
    let destinations = Destinations::new(flags, interface, &sources)?;
    let mut read = job.texts_read(&flags.program, source);
    files.iter().for_each(|(_, file, _)| read.add(file, Role::BatchInput));
    read.check_writes([], &destinations.paths(&sources))?;
    let frames = (!interface.states.is_empty() || !destinations.gathered.is_empty()).then_some(0);
    refuse_flags(
        &[("--frames", job.frames.frames.is_some() && frames.is_some())],
        "the batch's files are the frames",
    )?;
    let (subject, sources, codes) = (&subject, &sources, HashMap::new());
    Batch {
        flags,
        subject,
        interface,
        sources,
        destinations,
        read,
        sizes,
        arguments,
        codes,
        mappings: 0,
        frames,
    }
    .run_all()
}

impl Batch<'_> {
    fn run_all(mut self) -> Result<Outcome, Failure> {
        let mut tally = Tally::new(self.flags.job.json, self.sources.paths.len());
        let (picked, has_states) = (self.flags.job.frames.frame, !self.interface.states.is_empty());
        let mut waiting = Vec::new();
        for path in &self.sources.paths {
            // A frame that is left out would change the states, and so every later result.
            if has_states && !tally.is_clean()
                || self.frames.zip(picked).is_some_and(|(frames, picked)| frames > picked)
            {
                break;
            }
            match self.open(path) {
                Ok((inputs, _)) if inputs.window.run.is_empty() => {}
                Ok((_, sizes)) if self.frames.is_none() && self.lacks_room_for(&sizes) => {
                    waiting.push((sizes.sides(), path))
                }
                opened => tally.add(path, opened.and_then(|opened| self.run_one(path, opened)))?,
            }
        }
        waiting.sort();
        for (_, path) in waiting {
            tally.add(path, self.open(path).and_then(|opened| self.run_one(path, opened)))?;
        }
        if let Some((frames, picked)) =
            self.frames.zip(picked).filter(|(frames, picked)| frames <= picked && tally.is_clean())
        {
            return Err(job::no_such_frame(picked, frames));
        }
        let gathered = self.destinations.gathered.into_iter().map(|(_, writer)| writer);
        let consequence = match gathered.len() {
            _ if has_states => ", so the later frames did not run",
            0 => "",
            _ => ", so no file was written that gathers all frames",
        };
        let finished = gathered.filter(|_| tally.is_clean()).filter_map(|writer| writer.finish().transpose());
        let files = finished.collect::<Result<_, _>>()?;
        Ok(Outcome { files, ..tally.close(self.mappings, consequence)? })
    }

    fn lacks_room_for(&self, sizes: &AgreedSizes) -> bool {
        self.codes.len() == SIZES_KEPT && !self.codes.contains_key(&sizes.sides())
    }

    fn open(&mut self, path: &Path) -> Result<Opened, Failure> {
        let (job, has_states) = (&self.flags.job, !self.interface.states.is_empty());
        let changing = self.sources.of_run(path).filter(|(.., changes)| *changes);
        let sequences = changing.map(|(index, path, _)| job.open(&path, &self.interface.inputs[index]));
        let sequences = sequences.collect::<Result<Vec<_>, _>>()?;
        let count = job.frames.count(&sequences)?;
        let window = match &mut self.frames {
            None => Window::new(count, job.frames.frame, has_states).checked()?,
            Some(frames) => {
                let before = std::mem::replace(frames, *frames + count);
                Window::new(count, job.frames.frame.map(|picked| picked - before), has_states)
            }
        };
        let (inputs, mut sizes) = (Inputs { sequences, window }, self.sizes.clone());
        if !inputs.window.run.is_empty() {
            inputs.read_first(&mut self.arguments, &mut sizes)?;
        }
        if has_states {
            self.sizes = sizes.clone();
        }
        Ok((inputs, sizes))
    }

    fn run_one(&mut self, path: &Path, (inputs, sizes): Opened) -> Result<Finished, Failure> {
        let (job, window) = (&self.flags.job, &inputs.window);
        let mut writers = self.destinations.claim(path, window.is_stack())?;
        self.read.check_writes([], writers.iter().map(|(_, writer)| writer.path()))?;
        if self.lacks_room_for(&sizes) {
            self.codes.clear();
        }
        let (code, source) = match self.subject {
            Subject::Listing(code) => (&**code, None),
            Subject::Program(source, target) => {
                let main =
                    sizes.main().ok_or_else(|| Failure::user("no input gives the image size; add --size"))?;
                let compile = || {
                    self.mappings += 1;
                    source.compile(&job.options(sizes.options(target.clone(), main))?)
                };
                let code = self
                    .codes
                    .entry(sizes.sides())
                    .or_insert_with(compile)
                    .as_ref()
                    .map_err(Failure::clone)?;
                (code, Some(source).filter(|_| job.validates(target)))
            }
        };
        let (mut measurement, mut mismatches) = (Measurement::default(), Mismatches::default());
        let (mut lines, mut frames) = (Vec::new(), Vec::new());
        inputs.each_frame(&mut self.arguments, |frame, arguments| {
            measurement.take(code, arguments, job.repeat)?;
            if let Some(source) = source {
                let (reference, target) =
                    (source.interpret(code.executable.sizes(), arguments)?, code.executable.target());
                mismatches.add(
                    window,
                    frame,
                    measurement.validate(code, arguments, &reference, target.name()),
                );
            }
            if window.is_shown(frame) {
                measurement.check_saturation(code, arguments, |it| {
                    format!("{}: {}", path.display(), window.about(frame, it))
                })?;
                for (index, writer) in writers.iter_mut().chain(&mut self.destinations.gathered) {
                    writer.push(&measurement.run.outputs[*index])?;
                }
                match job.json {
                    true => frames.extend(
                        window.is_stack().then(|| Value::from(report::frame_json(frame, code, &measurement))),
                    ),
                    false => lines.push(window.about(
                        frame,
                        format!("{}, {}", code.executable.size(), report::one_line(code, &measurement)),
                    )),
                }
            }
            arguments.carry_states(&mut measurement.run);
            Ok(())
        })?;
        if mismatches.is_empty() {
            commit(
                writers
                    .into_iter()
                    .filter_map(|(_, writer)| writer.finish().transpose())
                    .collect::<Result<_, _>>()?,
            )?;
        }
        let mut json = report::json(code, Some(&measurement));
        json.extend(window.is_stack().then(|| ("frames".into(), frames.into())));
        Ok(Finished { lines, json, mismatches: mismatches.into_sentences() })
    }
}
