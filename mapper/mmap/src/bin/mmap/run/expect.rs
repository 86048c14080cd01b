//! `--expect`, `--tolerance` and `--diff`.

use mmap_compiler::{Array, Element, Executable, Port, Run, Size, Sizes, Tolerance};

use super::RunFlags;
use crate::binding::{self, Binding};
use crate::check::Check;
use crate::failure::Failure;
use crate::files::{ReadFiles, Role, Sequence, Style, Writer};
use crate::job::{Window, size_of};

/// The reference files.
pub struct Expectations {
    /// Each with the index of its output.
    sequences: Vec<(usize, Sequence)>,
    tolerance: Tolerance,
    window: Window,
}

impl Expectations {
    /// `sizes` are those of the outputs, if they are known yet.
    pub fn open(
        RunFlags { job, results: flags, .. }: &RunFlags,
        ports: &[Port],
        sizes: Option<&Sizes>,
        window: &Window,
        read: &mut ReadFiles,
    ) -> Result<Self, Failure> {
        let mut sequences = Vec::new();
        for Binding { index, path } in binding::outputs(&flags.expect, ports)? {
            let size = sizes.and_then(|sizes| sizes.get(&ports[index].name));
            let sequence = Sequence::of_reference(&path, &ports[index], job.reading(), size)?;
            let (found, is_cut) =
                (sequence.count(), job.frames.frame.is_some() || job.frames.frames.is_some());
            let has_enough = found == 1 && !window.is_stack() || is_cut && found >= window.run.end;
            if found != window.count && !has_enough {
                return Err(Failure::user(format!(
                    "the numbers of frames differ: {} has {found}, but the run has {}; pick one with --frame N",
                    sequence.name(),
                    window.count
                )));
            }
            read.add(&path, Role::Reference);
            sequences.push((index, sequence));
        }
        let tolerance = Tolerance::Within(flags.tolerance.unwrap_or(0.0));
        Ok(Expectations { sequences, tolerance, window: window.clone() })
    }

    /// The writer of `--diff`, if it is given.
    pub fn drawing(&self, RunFlags { results: flags, .. }: &RunFlags) -> Result<Option<Writer>, Failure> {
        let Some(path) = &flags.diff else { return Ok(None) };
        if !self.sequences.iter().any(|(_, sequence)| sequence.port.is_image) {
            return Err(Failure::user("--diff draws images, and --expect names none"));
        }
        let style = Style { normalise: false, ..flags.style(self.window.is_stack()) };
        Writer::new(path, &Port::new("diff", Element::U8, &[], true), style).map(Some)
    }

    /// Reads the references of the first frame that is shown.
    pub fn start(&self) -> Result<Expected<'_>, Failure> {
        let reader = |(_, sequence): &'_ (usize, Sequence)| {
            if sequence.count() > 1 { self.window.first_shown } else { 0 }
        };
        let readers = self.sequences.iter().map(|it| Box::new(it.1.reader(reader(it))) as Reader).collect();
        let mut expected = Expected { files: self, readers, values: Vec::new() };
        expected.advance()?;
        Ok(expected)
    }
}

type Reader<'a> = Box<dyn FnMut() -> Result<Array, Failure> + 'a>;

/// What the outputs should be in the frame in hand.
pub struct Expected<'a> {
    files: &'a Expectations,
    readers: Vec<Reader<'a>>,
    values: Vec<Array>,
}

impl Expected<'_> {
    pub fn advance(&mut self) -> Result<(), Failure> {
        self.values.clear();
        self.values = self.readers.iter_mut().map(|read| read()).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Each reference that is an image, with its size.
    pub fn images(&self) -> impl Iterator<Item = (&Sequence, Size)> {
        let pairs = self.files.sequences.iter().zip(&self.values);
        pairs.filter_map(|((_, sequence), value)| Some((sequence, size_of(&sequence.port, value)?)))
    }

    pub fn check_sizes(&self, sizes: &Sizes) -> Result<(), Failure> {
        for (sequence, found) in self.images() {
            let name = &sequence.port.name;
            if let Some(wanted) = sizes.get(name).filter(|&wanted| wanted != found) {
                return Err(Failure::user(format!(
                    "sizes differ: {} is {found}, but `{name}` is {wanted}",
                    sequence.name()
                )));
            }
        }
        Ok(())
    }

    pub fn checks<'a>(&'a self, executable: &'a Executable, run: &'a Run) -> Vec<Check<'a>> {
        let check = |((index, sequence), expected): (&(usize, Sequence), &'a Array)| {
            Check::new((executable, run), *index, (&sequence.name(), expected), self.files.tolerance)
        };
        self.files.sequences.iter().zip(&self.values).map(check).collect()
    }
}

/// Black where every image agrees. A difference is bright enough to see, and brighter as it grows. Images of several
/// sizes share their top left corner.
pub fn draw(checks: &[Check]) -> Result<Array, Failure> {
    const FAINTEST: f64 = 128.0;
    let images = || checks.iter().filter(|check| check.port.is_image);
    let [height, width] =
        [0, 1].map(|axis| images().map(|check| check.expected.shape()[axis]).max().unwrap_or(1));
    let mut picture = Size::new(width, height).map(|_| vec![0_u8; width * height])?;
    for check in images() {
        let (channels, columns) = (check.port.shape.iter().product::<usize>(), check.expected.shape()[1]);
        for (index, (found, expected)) in check.found.numbers().zip(check.expected.numbers()).enumerate() {
            if !check.tolerance.accepts(found, expected) {
                let pixel = &mut picture[index / channels / columns * width + index / channels % columns];
                *pixel = u8::max(*pixel, (FAINTEST + found.distance(expected)) as u8);
            }
        }
    }
    Ok(Array::new([height, width], picture)?)
}
