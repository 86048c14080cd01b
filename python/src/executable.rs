//! Code for images of one size, and running it in NumPy's memory.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mmap_compiler::{Buffers, Error, ErrorKind, Interface, Port, SaturationCheck, Statistics};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use crate::arrays::{Room, Source};
use crate::waiting::{self, Timeout};

/// After a run that took less, the next stays on the caller's thread.
const SHORT: Duration = Duration::from_millis(20);
/// How long Ctrl-C can go unseen there. A run that takes longer starts again on another thread.
const PATIENCE: Duration = Duration::from_millis(200);

/// The inputs, parameters, outputs and states. Each has its name, element, array lengths, whether it is an image, and
/// its declaration.
pub type Ports = [Vec<(String, String, Vec<usize>, bool, String)>; 4];

pub fn ports(Interface { inputs, params, outputs, states, .. }: &Interface) -> Ports {
    let fields = |port: &Port| {
        (port.name.clone(), port.element.to_string(), port.shape.clone(), port.is_image, port.to_string())
    };
    [inputs, params, outputs, states].map(|ports| ports.iter().map(fields).collect())
}

/// The seconds of a run, its figures as JSON if it counted any, and a name and a sentence for each saturated output.
type Report = (f64, Option<String>, Vec<(String, String)>);

#[pyclass(frozen, module = "mmap_compiler._native")]
pub struct Executable {
    code: mmap_compiler::Executable,
    /// A listing has none.
    saturation: Option<SaturationCheck>,
    /// Of the array of each input, parameter, output and state.
    shapes: [Vec<Vec<usize>>; 4],
    was_short: AtomicBool,
}

#[pymethods]
impl Executable {
    /// Assembles `text`, or else the file at `path`.
    #[new]
    fn new(py: Python, path: PathBuf, text: Option<String>, settings: Vec<String>) -> PyResult<Executable> {
        waiting::abandonable(py, Timeout::starting_now(None), move || {
            let settings: Vec<_> = settings.iter().map(String::as_str).collect();
            let code = match text {
                Some(text) => mmap_compiler::Executable::assemble(&path.to_string_lossy(), &text, &settings),
                None => mmap_compiler::Executable::load(path, &settings),
            };
            Ok(Executable::of(code?, None))
        })
    }

    #[getter]
    fn ports(&self) -> Ports {
        ports(self.code.interface())
    }

    #[getter]
    fn shapes(&self) -> [Vec<Vec<usize>>; 4] {
        self.shapes.clone()
    }

    #[getter]
    fn description(&self) -> Option<String> {
        self.code.target().to_toml()
    }

    #[getter]
    fn assembly(&self) -> Option<&str> {
        self.code.assembly()
    }

    #[getter]
    fn notes(&self) -> Vec<(&str, usize, &str)> {
        self.code.notes().iter().map(|note| (&*note.line.file, note.line.number, &*note.text)).collect()
    }

    #[getter]
    fn figures(&self) -> String {
        self.json(None)
    }

    /// How far each output may be from the interpreter's, on a target that is not exact to the bit.
    fn tolerances(&self, peak: f64) -> Option<Vec<f64>> {
        self.code.scamp_kernel().map(|kernel| kernel.tolerances(peak))
    }

    /// `values` holds the inputs, the outputs and any parameters. `before` and `after` hold the states, and `before` is
    /// empty in the first frame. Gives `None`, and does nothing, unless every value can be used as it lies.
    fn run<'py>(
        &self,
        py: Python<'py>,
        values: &Bound<'py, PyDict>,
        before: &Bound<'py, PyDict>,
        after: &Bound<'py, PyDict>,
        timeout: Option<f64>,
    ) -> PyResult<Option<Report>> {
        let Some(mut borrowed) = self.borrow(values, before, after) else { return Ok(None) };
        let Some(mut buffers) = borrowed.buffers() else { return Ok(None) };
        let timeout = Timeout::starting_now(timeout);
        if self.was_short.load(Ordering::Relaxed) && waiting::can_work_here(py) {
            let patience = Instant::now() + PATIENCE;
            buffers.deadline = Some(timeout.deadline.map_or(patience, |deadline| deadline.min(patience)));
            let report = waiting::here(py, || match self.measure(&mut buffers) {
                Err(error) if error.kind() == ErrorKind::Timeout => Ok(None),
                report => report.map(Some),
            })?;
            if report.is_some() {
                return Ok(report);
            }
        }
        waiting::cancellable(py, timeout, |cancellation| {
            (buffers.deadline, buffers.cancellation) = (None, Some(cancellation));
            self.measure(&mut buffers).map(Some)
        })
    }
}

impl Executable {
    pub fn of(code: mmap_compiler::Executable, saturation: Option<SaturationCheck>) -> Executable {
        let Interface { inputs, params, outputs, states, .. } = code.interface();
        let shapes = [inputs, params, outputs, states]
            .map(|ports| ports.iter().map(|port| code.sizes().array_shape(port)).collect());
        Executable { code, saturation, shapes, was_short: AtomicBool::new(false) }
    }

    fn json(&self, counted: Option<&Statistics>) -> String {
        Value::from(self.code.figures(counted)).to_string()
    }

    fn borrow<'py>(
        &self,
        values: &Bound<'py, PyDict>,
        before: &Bound<'py, PyDict>,
        after: &Bound<'py, PyDict>,
    ) -> Option<Borrowed<'_, 'py>> {
        let Interface { inputs, params, outputs, states, .. } = self.code.interface();
        let [input_shapes, param_shapes, output_shapes, state_shapes] = &self.shapes;
        let (mut sources, mut rooms) = (Vec::new(), Vec::new());
        let read = [
            (inputs, input_shapes, values, true),
            (params, param_shapes, values, false),
            (states, state_shapes, before, false),
        ];
        for (ports, shapes, given, is_needed) in read {
            for (port, shape) in ports.iter().zip(shapes) {
                match given.get_item(&port.name).ok()? {
                    Some(value) => sources.push((&*port.name, Source::of(&value, port, shape)?)),
                    None if is_needed => return None,
                    None => {}
                }
            }
        }
        for (ports, shapes, given) in [(outputs, output_shapes, values), (states, state_shapes, after)] {
            for (port, shape) in ports.iter().zip(shapes) {
                rooms.push((&*port.name, Room::of(&given.get_item(&port.name).ok()??, port.element, shape)?));
            }
        }
        let is_all_known = sources.len() + rooms.len() == values.len() + before.len() + after.len();
        is_all_known.then_some(Borrowed { sources, rooms })
    }

    fn measure(&self, buffers: &mut Buffers) -> Result<Report, Error> {
        let start = Instant::now();
        let report = self.code.run_in(buffers).and_then(|counted| {
            let seconds = start.elapsed().as_secs_f64();
            Ok((seconds, counted.map(|counted| self.json(Some(&counted))), self.saturated(buffers)?))
        });
        self.was_short.store(report.is_ok() && start.elapsed() < SHORT, Ordering::Relaxed);
        report
    }

    fn saturated(&self, buffers: &Buffers) -> Result<Vec<(String, String)>, Error> {
        match self.saturation.as_ref().map_or(Ok(Vec::new()), |check| check.check_buffers(buffers)) {
            Ok(found) => Ok(found.iter().map(|it| (it.port.name.clone(), it.to_string())).collect()),
            Err(error) if matches!(error.kind(), ErrorKind::TooBig | ErrorKind::Options) => {
                let sentence =
                    format!("an output is at the limit of its type, and may have saturated: {error}");
                Ok(vec![(String::new(), sentence)])
            }
            Err(error) => Err(error),
        }
    }
}

struct Borrowed<'a, 'py> {
    sources: Vec<(&'a str, Source<'py>)>,
    rooms: Vec<(&'a str, Room<'py>)>,
}

impl Borrowed<'_, '_> {
    /// `None` if a result overlaps anything.
    fn buffers(&mut self) -> Option<Buffers<'_>> {
        let (mut buffers, mut taken) = (Buffers::default(), Vec::new());
        for (name, source) in &self.sources {
            let (elements, addresses) = source.elements()?;
            buffers.read(name, elements);
            taken.push(addresses);
        }
        for (name, room) in &mut self.rooms {
            buffers.write(name, room.elements(&mut taken)?);
        }
        Some(buffers)
    }
}
