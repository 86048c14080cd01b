//! Checking a program, and mapping it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use mmap_compiler::{Error, Passes, SaturationCheck, Size, Stage, Target, Tolerance};
use pyo3::prelude::*;

use crate::errors::{exception, raise};
use crate::executable::{Executable, Ports, ports};
use crate::results::Results;
use crate::waiting::{Timeout, abandonable};

/// A width and a height.
type Sides = (usize, usize);
/// The names of `const` items, and their values as M text.
type Constants = Vec<(String, String)>;

/// The target and the optimisations.
#[pyclass(frozen, module = "mmap_compiler._native")]
pub struct Options(mmap_compiler::Options);

#[pymethods]
impl Options {
    /// `target` is a preset's name, or else a file. `disabled` is `None` for every pass.
    #[new]
    fn new(
        py: Python,
        target: PathBuf,
        settings: Vec<String>,
        disabled: Option<Vec<String>>,
        effort: Option<f64>,
        approximate: Option<u32>,
    ) -> PyResult<Options> {
        let options = || {
            let name = target.to_string_lossy();
            let mut machine = match Target::named(&name) {
                Err(_) if name.contains(['.', '/', '\\']) || target.is_file() => Target::load(&target)?,
                named => named?,
            };
            settings.iter().try_for_each(|setting| machine.set(setting))?;
            let size = machine.default_size();
            let mut options = mmap_compiler::Options::new(machine, size);
            options.passes = match disabled {
                Some(names) => names.iter().try_fold(Passes::all(), |passes, name| passes.without(name))?,
                None => Passes::none(),
            };
            (options.scamp.effort, options.scamp.approximate) = (effort, approximate);
            Ok(Options(options))
        };
        let options = options().map_err(|error| raise(py, error))?;
        if (effort.is_some() || approximate.is_some()) && !options.0.target.is_analogue() {
            return Err(exception(py, "OptionsError", "`effort` and `approximate` apply only to scamp5"));
        }
        Ok(options)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.target.name()
    }

    #[getter]
    fn description(&self) -> Option<String> {
        self.0.target.to_toml()
    }

    #[getter]
    fn is_modelled(&self) -> bool {
        self.0.target.is_simulated() || self.0.target.is_analogue()
    }
}

impl Options {
    fn sized(
        &self,
        size: Option<Sides>,
        inputs: BTreeMap<String, Sides>,
    ) -> Result<mmap_compiler::Options, Error> {
        let mut options = self.0.clone();
        options.size = size.map_or(Ok(options.size), |(width, height)| Size::new(width, height))?;
        for (name, (width, height)) in inputs {
            options.input_sizes.insert(name, Size::new(width, height)?);
        }
        Ok(options)
    }
}

#[pyclass(frozen, module = "mmap_compiler._native")]
pub struct Program {
    checked: mmap_compiler::Program,
    /// Its code for all sizes shares them.
    results: Arc<Results>,
}

#[pymethods]
impl Program {
    /// Checks `text` as if it were the file at `path`, or else that file. `vertex` is likewise a text or a file.
    #[new]
    fn new(
        py: Python,
        path: PathBuf,
        text: Option<String>,
        vertex: Option<String>,
        constants: Constants,
    ) -> PyResult<Program> {
        let check = move || {
            use mmap_compiler::Program;
            let constants: Vec<_> = constants.iter().map(|(name, value)| (&**name, &**value)).collect();
            match (text, vertex) {
                (Some(text), None) => Program::parse_as_file(path, &text, &constants),
                (None, None) => Program::load_with(path, &constants),
                (Some(text), Some(vertex)) => Program::parse_shaders(
                    (&path.to_string_lossy(), &text),
                    Some(("<vertex>", &vertex)),
                    &constants,
                ),
                (None, Some(vertex)) => Program::load_shaders(path, Some(vertex.as_ref()), &constants),
            }
        };
        let checked = abandonable(py, Timeout::starting_now(None), check)?;
        Ok(Program { results: Arc::new(Results::new(checked.interface())), checked })
    }

    #[getter]
    fn ports(&self) -> Ports {
        ports(self.checked.interface())
    }

    #[getter]
    fn constants(&self) -> Vec<&str> {
        self.checked.constants().collect()
    }

    /// For a shader: how far a result may be from the interpreter's, and among how many elements one may be further.
    #[getter]
    fn tolerance(&self) -> Option<(f64, usize)> {
        match self.checked.tolerance() {
            Tolerance::Mostly { within, one_in } => Some((within, one_in)),
            _ => None,
        }
    }

    fn map(
        &self,
        py: Python,
        options: &Options,
        size: Option<Sides>,
        inputs: BTreeMap<String, Sides>,
        timeout: Option<f64>,
    ) -> PyResult<Executable> {
        let (program, options) = (self.checked.clone(), options.sized(size, inputs));
        let (saturation, code) = abandonable(py, Timeout::starting_now(timeout), move || {
            let code = program.compile(&options?)?;
            Ok((SaturationCheck::new(&program, &code)?, code))
        })?;
        Ok(Executable::of(py, code, Some(saturation), self.results.clone()))
    }

    fn emit(
        &self,
        py: Python,
        options: &Options,
        size: Option<Sides>,
        inputs: BTreeMap<String, Sides>,
        stage: &str,
    ) -> PyResult<String> {
        let Some(stage) = Stage::ALL.iter().copied().find(|known| known.name() == stage) else {
            let names = Vec::from_iter(Stage::ALL.iter().map(|stage| stage.name())).join(", ");
            return Err(exception(
                py,
                "OptionsError",
                &format!("unknown stage `{stage}`; the stages are {names}"),
            ));
        };
        let (program, options) = (self.checked.clone(), options.sized(size, inputs));
        abandonable(py, Timeout::starting_now(None), move || program.emit(&options?, stage))
    }
}
