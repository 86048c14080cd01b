//! `--expect`, `--tolerance` and `--diff`.

use std::path::PathBuf;

use mmap_compiler::{Array, Element, Executable, Port, Run, Size, Tolerance};

use super::RunFlags;
use crate::binding::{self, Binding};
use crate::check::Check;
use crate::failure::Failure;
use crate::files::{self, Format, ReadFiles, Role};
use crate::job::AgreedSize;
use crate::outcome::Outcome;

pub struct Expectations {
    references: Vec<(Binding, Array)>,
    tolerance: Tolerance,
    drawing: Option<(PathBuf, Format)>,
}

impl Expectations {
    pub fn load(
        RunFlags { job, results: flags, .. }: &RunFlags,
        ports: &[Port],
        size: &mut AgreedSize,
        read: &mut ReadFiles,
    ) -> Result<Self, Failure> {
        let mut references = Vec::new();
        for binding in binding::outputs(&flags.expect, ports)? {
            let reference = files::read_reference(&binding.path, &ports[binding.index], job.reading())?;
            read.add(&binding.path, Role::Reference);
            size.require_of(&ports[binding.index], &reference, &binding.path)?;
            references.push((binding, reference));
        }
        let drawing = match &flags.diff {
            None => None,
            Some(path) if references.iter().any(|(binding, _)| ports[binding.index].is_image) => {
                Some((path.clone(), Format::of(path, &Port::new("diff", Element::U8, &[], true))?))
            }
            Some(_) => return Err(Failure::user("--diff draws images, and --expect names none")),
        };
        Ok(Expectations { references, tolerance: Tolerance::Within(flags.tolerance.unwrap_or(0.0)), drawing })
    }

    pub fn checks<'a>(&'a self, executable: &'a Executable, run: &'a Run) -> Vec<Check<'a>> {
        let check = |(Binding { index, path }, expected): &'a (Binding, Array)| {
            Check::new((executable, run), *index, (&path.to_string_lossy(), expected), self.tolerance)
        };
        self.references.iter().map(check).collect()
    }

    /// Adds the mismatches and the drawing of them to `outcome`.
    pub fn report(&self, checks: &[Check], size: Size, outcome: &mut Outcome) -> Result<(), Failure> {
        outcome.mismatches.extend(checks.iter().filter_map(Check::mismatch));
        if let Some((path, format)) = &self.drawing {
            let picture = Array::new([size.height(), size.width()], draw(checks, size))?;
            outcome.files.push(format.encode(path, &picture.into(), false)?);
        }
        Ok(())
    }
}

/// Black where every image agrees. A difference is bright enough to see, and brighter as it grows.
fn draw(checks: &[Check], size: Size) -> Vec<u8> {
    const FAINTEST: f64 = 128.0;
    let mut picture = vec![0; size.width() * size.height()];
    for check in checks.iter().filter(|check| check.port.is_image) {
        let channels = check.expected.numbers().len() / picture.len();
        for (index, (found, expected)) in check.found.numbers().zip(check.expected.numbers()).enumerate() {
            if !check.tolerance.accepts(found, expected) {
                let pixel = &mut picture[index / channels];
                *pixel = u8::max(*pixel, (FAINTEST + found.distance(expected)) as u8);
            }
        }
    }
    picture
}
