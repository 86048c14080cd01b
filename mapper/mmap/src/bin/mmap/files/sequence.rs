//! A file that gives a port its value in each frame.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use mmap_compiler::{Array, Port, Size};

use super::bytes::Opened;
use super::container::Container;
use super::fit::{Fitter, Purpose};
use super::{Fallible, Family, RawLayout, Reading, csv, decode, is_standard, npy, raw};
use crate::console;
use crate::failure::{Failure, Place};

/// Opening one reads no more than it takes to count the frames.
pub struct Sequence {
    pub path: PathBuf,
    pub port: Port,
    reading: Reading,
    purpose: Purpose,
    container: Box<dyn Container>,
    /// The notes that have been printed, without their numbers.
    noted: Mutex<HashSet<String>>,
}

impl Sequence {
    /// With a `layout`, the file is raw.
    pub fn of_input(
        path: &Path,
        port: &Port,
        reading: Reading,
        layout: Option<RawLayout>,
    ) -> Result<Sequence, Failure> {
        let is_raw = layout.is_some();
        Sequence::open(path, port, reading, Purpose::Input, is_raw, layout.map(Hint::Raw))
    }

    /// What the output `port` should be. Raw and CSV files are cut into frames by its `size`, if that is known.
    pub fn of_reference(
        path: &Path,
        port: &Port,
        reading: Reading,
        size: Option<Size>,
    ) -> Result<Sequence, Failure> {
        let is_raw = Family::of(path) == Some(Family::Raw);
        Sequence::open(path, port, reading, Purpose::Reference, is_raw, size.map(Hint::Size))
    }

    fn open(
        path: &Path,
        port: &Port,
        reading: Reading,
        purpose: Purpose,
        is_raw: bool,
        hint: Option<Hint>,
    ) -> Result<Sequence, Failure> {
        let (layout, size) = match hint {
            Some(Hint::Raw(layout)) => (Some(layout), None),
            Some(Hint::Size(size)) => (Some(size.into()), Some(size)),
            None => (None, None),
        };
        let mut notes = Vec::new();
        let mut container = || -> Fallible<Box<dyn Container>> {
            let file = Opened::new(path)?;
            let (head, family) = (file.head.clone(), Family::of(path));
            let may_be_text =
                family == Some(Family::Text) || family.is_none() && file.is_stream() && csv::is_text(&head);
            Ok(match () {
                () if head.is_empty() => return Err("the file is empty".into()),
                () if is_raw => Box::new(raw::open(file.into_bytes()?, port, layout)?),
                () if head.starts_with(npy::MAGIC) => Box::new(npy::open(file.into_bytes()?, port)?),
                // A header such as `P1,P2` or `BMI` starts as a picture does.
                () if decode::is_picture(&head) && !(family == Some(Family::Text) && csv::is_text(&head)) => {
                    decode::open(&head, file.into_bytes()?, reading)?
                }
                () if may_be_text => {
                    Box::new(csv::read(&file.into_bytes()?.all()?, port, purpose, size, &mut notes)?)
                }
                () if family == Some(Family::Raw) => Box::new(raw::open(file.into_bytes()?, port, None)?),
                () => {
                    return Err("it is not a PNG, JPEG, TIFF, BMP, GIF, WebP, PNM or .npy file; \
                                name a table FILE.csv, and give a file with no header --raw WxH:TYPE"
                        .into());
                }
            })
        };
        let container = container().map_err(|cause| unreadable(path, None, &*cause))?;
        let sequence = Sequence {
            path: path.into(),
            port: port.clone(),
            reading,
            purpose,
            container,
            noted: Mutex::default(),
        };
        sequence.print(notes);
        Ok(sequence)
    }

    /// The frames that the file holds.
    pub fn count(&self) -> usize {
        self.container.count()
    }

    /// For messages.
    pub fn name(&self) -> String {
        name(&self.path)
    }

    /// Gives a function that reads one frame after another, from `first` on.
    pub fn reader(&self, first: usize) -> impl FnMut() -> Result<Array, Failure> {
        let (mut frames, mut next) = (self.container.frames_from(first), first);
        move || {
            let Sequence { port, reading, purpose, .. } = self;
            let mut fitter = Fitter { port, reading: *reading, purpose: *purpose, notes: Vec::new() };
            let frame = frames.next().unwrap_or_else(|| Err("the file is cut short".into()));
            let (value, number) =
                (frame.and_then(|frame| fitter.fit(frame)), (self.count() > 1).then_some(next));
            next += 1;
            value
                .map_err(|cause| unreadable(&self.path, number, &*cause))
                .inspect(|_| self.print(fitter.notes))
        }
    }

    /// What holds for one frame mostly holds for all, and is said once.
    fn print(&self, notes: Vec<String>) {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        for note in notes.iter().filter(|note| noted.insert(note.replace(char::is_numeric, ""))) {
            console::note(format_args!("{}: {note}", self.name()));
        }
    }
}

/// What the command knows of a file that does not describe itself.
enum Hint {
    Raw(RawLayout),
    Size(Size),
}

fn name(path: &Path) -> String {
    if is_standard(path) { "standard input".into() } else { path.display().to_string() }
}

fn unreadable(path: &Path, frame: Option<usize>, cause: &(dyn std::error::Error + 'static)) -> Failure {
    let frame = frame.map(|frame| format!("frame {frame} of ")).unwrap_or_default();
    let (line, column) = cause
        .downcast_ref()
        .map_or((None, None), |csv::Misplaced { line, column, .. }| (Some(*line), *column));
    Failure::of_file(
        format!("cannot read {frame}{}: {cause}", name(path)),
        Place { line, column, ..Place::of(path) },
    )
}
