//! `--expect`, `--tolerance` and `--diff`.

use std::path::PathBuf;

use mmap_compiler::{Array, Element, Executable, Port, Run, Size, Tolerance};

use super::RunFlags;
use crate::binding::{self, Binding};
use crate::check::Check;
use crate::failure::Failure;
use crate::files::{self, Format, ReadFiles, Role};
use crate::job::size_of;
use crate::outcome::Outcome;

pub struct Expectations {
    references: Vec<(Binding, Array)>,
    size: Option<Size>,
    tolerance: Tolerance,
    drawing: Option<(PathBuf, Format)>,
}

impl Expectations {
    pub fn load(
        RunFlags { job, results: flags, .. }: &RunFlags,
        ports: &[Port],
        read: &mut ReadFiles,
    ) -> Result<Self, Failure> {
        let (mut references, mut size) = (Vec::new(), None);
        for binding in binding::outputs(&flags.expect, ports)? {
            let reference = files::read_reference(&binding.path, &ports[binding.index], job.reading())?;
            read.add(&binding.path, Role::Reference);
            size = size.or(size_of(&ports[binding.index], &reference));
            references.push((binding, reference));
        }
        let drawing = match &flags.diff {
            None => None,
            Some(path) if references.iter().any(|(binding, _)| ports[binding.index].is_image) => {
                Some((path.clone(), Format::of(path, &Port::new("diff", Element::U8, &[], true))?))
            }
            Some(_) => return Err(Failure::user("--diff draws images, and --expect names none")),
        };
        Ok(Expectations {
            references,
            size,
            tolerance: Tolerance::Within(flags.tolerance.unwrap_or(0.0)),
            drawing,
        })
    }

    /// That of the first image.
    pub fn size(&self) -> Option<Size> {
        self.size
    }

    pub fn check_sizes(&self, executable: &Executable) -> Result<(), Failure> {
        for (Binding { index, path }, expected) in &self.references {
            let port = &executable.interface().outputs[*index];
            if let Some((found, wanted)) =
                size_of(port, expected).zip(executable.sizes().get(&port.name)).filter(|(a, b)| a != b)
            {
                return Err(Failure::user(format!(
                    "sizes differ: {} is {found}, but `{}` is {wanted}",
                    path.display(),
                    port.name
                )));
            }
        }
        Ok(())
    }

    pub fn checks<'a>(&'a self, executable: &'a Executable, run: &'a Run) -> Vec<Check<'a>> {
        let check = |(Binding { index, path }, expected): &'a (Binding, Array)| {
            Check::new((executable, run), *index, (&path.to_string_lossy(), expected), self.tolerance)
        };
        self.references.iter().map(check).collect()
    }

    /// Adds the mismatches and the drawing of them to `outcome`.
    pub fn report(&self, checks: &[Check], outcome: &mut Outcome) -> Result<(), Failure> {
        outcome.mismatches.extend(checks.iter().filter_map(Check::mismatch));
        if let Some((path, format)) = &self.drawing
            && let Some(size) = self.size
        {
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
    for check in checks.iter().filter(|check| size_of(check.port, check.expected) == Some(size)) {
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
