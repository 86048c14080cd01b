//! `--expect`, `--tolerance` and `--diff`.

use std::path::PathBuf;

use mmap_compiler::{Array, Difference, Element, Executable, Port, Run, Size, Tolerance};

use crate::binding::{self, Binding};
use crate::command_line::ResultFlags;
use crate::failure::Failure;
use crate::files::{self, Format};
use crate::job::AgreedSize;
use crate::{Outcome, scamp};

pub struct Expectations<'a> {
    ports: &'a [Port],
    pub references: Vec<(Binding, Array)>,
    pub tolerance: Tolerance,
    drawing: Option<(PathBuf, Format)>,
}

impl<'a> Expectations<'a> {
    pub fn load(flags: &ResultFlags, ports: &'a [Port], size: &mut AgreedSize) -> Result<Self, Failure> {
        let mut references = Vec::new();
        for binding in binding::outputs(&flags.expect, ports)? {
            let reference = files::read_reference(&binding.path, &ports[binding.index])?;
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
        Ok(Expectations {
            ports,
            references,
            tolerance: Tolerance::Within(flags.tolerance.unwrap_or(0.0)),
            drawing,
        })
    }

    /// Adds the mismatches and the drawing of them to `outcome`.
    pub fn check(&self, run: &Run, executable: &Executable, outcome: &mut Outcome) -> Result<(), Failure> {
        let (run, size) = (&*scamp::excusing_edge(executable, run, &self.references), executable.size());
        for (Binding { index, path }, reference) in &self.references {
            let difference =
                Difference::between(&self.ports[*index], &run.outputs[*index], reference, self.tolerance);
            outcome
                .mismatches
                .extend(difference.map(|difference| format!("against {}: {difference}", path.display())));
        }
        if let Some((path, format)) = &self.drawing {
            let picture = Array::new([size.height(), size.width()], self.draw(run, size))?;
            outcome.files.push(format.encode(path, &picture.into(), false)?);
        }
        Ok(())
    }

    /// Black where every image agrees. A difference is bright enough to see, and brighter as it grows.
    fn draw(&self, run: &Run, size: Size) -> Vec<u8> {
        const FAINTEST: f64 = 128.0;
        let mut picture = vec![0; size.width() * size.height()];
        for (binding, reference) in
            self.references.iter().filter(|(binding, _)| self.ports[binding.index].is_image)
        {
            let channels = reference.numbers().len() / picture.len();
            for (index, (found, expected)) in
                run.outputs[binding.index].numbers().zip(reference.numbers()).enumerate()
            {
                if !self.tolerance.accepts(found, expected) {
                    let pixel = &mut picture[index / channels];
                    *pixel = u8::max(*pixel, (FAINTEST + found.distance(expected)) as u8);
                }
            }
        }
        picture
    }
}
