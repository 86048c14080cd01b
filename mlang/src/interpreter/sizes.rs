//! Works out the size of each image from those of the inputs.

use std::collections::HashMap;

use super::{Grid, Tensor, evaluate};
use crate::diagnostic::{Checked, Fault};
use crate::program::{Op, Program, Requirement, SizeId, SizeSource, Sizes, ValueId};
use crate::{Data, Diagnostic, Place, limits};

impl Program {
    /// Gives each size its numbers, and checks that they suit the program. `main` is `[WIDTH, HEIGHT]`. `inputs` has
    /// an entry for each of [`Program::inputs`], which counts only for images.
    pub fn resolve_sizes(&self, main: [u32; 2], inputs: &[[u32; 2]]) -> Result<Sizes, Diagnostic> {
        let mut resolver = Resolver { program: self, main, inputs, values: HashMap::new() };
        resolver.resolve().map_err(|fault| fault.locate(&self.sources))
    }
}

struct Resolver<'a> {
    program: &'a Program,
    main: [u32; 2],
    inputs: &'a [[u32; 2]],
    values: HashMap<ValueId, Data>,
}

impl Resolver<'_> {
    fn resolve(&mut self) -> Checked<Sizes> {
        let rules = &self.program.size_rules;
        for (result, op) in &rules.steps {
            let data = match *op {
                Op::Side(size, axis) => self.size(size)[axis as usize].into(),
                _ => evaluate(op, &self.program.value(*result).ty, &|id| self.value(id), Grid::NONE)
                    .expect("there is no deadline"),
            };
            self.values.insert(*result, data);
        }
        rules.requirements.iter().try_for_each(|requirement| self.check(requirement))?;
        let ids = (0..rules.origins.len() as u32).map(SizeId);
        Ok(Sizes(ids.map(|id| self.size(id).map(|side| side as u32)).collect()))
    }

    fn value(&self, id: ValueId) -> Tensor<'_> {
        Tensor { data: &self.values[&id], ty: &self.program.value(id).ty }
    }

    fn size(&self, id: SizeId) -> [i64; 2] {
        match self.program.size_source(id) {
            SizeSource::Main => self.main.map(i64::from),
            SizeSource::Input(input) => self.inputs[input].map(i64::from),
            SizeSource::Formula { width, height } => [width, height].map(|side| self.value(side).single()),
        }
    }

    fn check(&self, requirement: &Requirement) -> Checked<()> {
        match requirement {
            Requirement::WithinLimits(id) => self.check_limits(*id),
            Requirement::Equal { sizes, .. } if self.size(sizes[0]) == self.size(sizes[1]) => Ok(()),
            Requirement::Equal { sizes, subject, site } => {
                let [first, second] = sizes.map(|id| self.describe(id));
                let message = format!("{subject} differ in size: one is {first}, and the other {second}");
                Err(site.fault(message, Some(self.remedy(*sizes).into())))
            }
            Requirement::Holds { condition, .. } if self.value(*condition).single() => Ok(()),
            Requirement::Holds { message, remedy, site, .. } => {
                Err(site.fault(message.clone(), remedy.clone()))
            }
        }
    }

    fn check_limits(&self, id: SizeId) -> Checked<()> {
        let ([width, height], [main_width, main_height]) = (self.size(id), self.main);
        let origin = &self.program.size_rules.origins[id.index()];
        let subject = match origin.source {
            SizeSource::Formula { .. } => {
                format!(
                    "when WIDTH x HEIGHT is {main_width} x {main_height}, this image is {width} x {height}"
                )
            }
            _ => format!("an image is {width} x {height}"),
        };
        let fault = |flaw: &str, remedy: &str| -> Fault {
            origin.site.fault(format!("{subject}, {flaw}"), Some(remedy.into()))
        };
        if width < 1 || height < 1 {
            let remedy =
                "give a larger input, or keep the size from falling, as with `max(n, 1)` or `(n + 1) / 2`";
            Err(fault("but each side must be at least 1", remedy))
        } else if !limits::allows_image(width as usize, height as usize) {
            Err(fault(
                "past the limit of 65,535 a side and 2^30 pixels",
                "make it smaller, or work on a part",
            ))
        } else {
            Ok(())
        }
    }

    /// A size, and where it came from.
    fn describe(&self, id: SizeId) -> String {
        let ([width, height], origin) = (self.size(id), &self.program.size_rules.origins[id.index()]);
        let place = |span| Place::new(&self.program.sources, span);
        let from = match origin.source {
            SizeSource::Main => "`WIDTH` x `HEIGHT`".into(),
            SizeSource::Input(_) => format!("the input `{}`", origin.name),
            SizeSource::Formula { .. } => {
                let Fault { span, calls, .. } = origin.site.fault(String::new(), None);
                let maker = origin.site.library_function().unwrap_or(&origin.name);
                let call =
                    calls.last().map(|(name, span)| format!(", in the call of `{name}` at {}", place(*span)));
                format!("from `{maker}` at {}{}", place(span), call.unwrap_or_default())
            }
        };
        format!("{width} x {height} ({from})")
    }

    fn remedy(&self, sizes: [SizeId; 2]) -> &'static str {
        match sizes.map(|id| self.program.size_source(id)) {
            [SizeSource::Main, _] | [_, SizeSource::Main] => {
                "`X` and `Y` have the size of the first input; the coordinates of any other image `a` are `grid(a)`"
            }
            [SizeSource::Input(_), SizeSource::Input(_)] => {
                "give inputs of one size, or bring one to the other's size with `resize`, `crop` or `pad`"
            }
            _ => {
                "bring one to the other's size with `resize`, `crop` or `pad`, or read it with `at` on the other's `grid`"
            }
        }
    }
}
