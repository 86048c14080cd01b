//! Code for images of one size, and running it in NumPy's memory.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use mmap_compiler::{Buffers, Error, ErrorKind, Interface, Port, SaturationCheck, Statistics};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use serde_json::Value;

use crate::arrays::{Room, Source};
use crate::results::Results;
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
type Arrays<'py> = Bound<'py, PyDict>;

#[pyclass(frozen, module = "mmap_compiler._native")]
pub struct Executable {
    code: mmap_compiler::Executable,
    /// A listing has none.
    saturation: Option<SaturationCheck>,
    /// For each input, parameter, output and state.
    slots: [Vec<Slot>; 4],
    results: Arc<Results>,
    was_short: AtomicBool,
}

/// What a call needs of a port.
struct Slot {
    port: Port,
    key: Py<PyString>,
    shape: Vec<usize>,
}

#[pymethods]
impl Executable {
    /// Assembles `text`, or else the file at `path`.
    #[new]
    fn new(py: Python, path: PathBuf, text: Option<String>, settings: Vec<String>) -> PyResult<Executable> {
        let code = waiting::abandonable(py, Timeout::starting_now(None), move || {
            let settings: Vec<_> = settings.iter().map(String::as_str).collect();
            match text {
                Some(text) => mmap_compiler::Executable::assemble(&path.to_string_lossy(), &text, &settings),
                None => mmap_compiler::Executable::load(path, &settings),
            }
        })?;
        let results = Arc::new(Results::new(code.interface()));
        Ok(Executable::of(py, code, None, results))
    }

    #[getter]
    fn ports(&self) -> Ports {
        ports(self.code.interface())
    }

    #[getter]
    fn shapes(&self) -> Vec<(&str, Vec<usize>)> {
        self.slots.iter().flatten().map(|slot| (&*slot.port.name, slot.shape.clone())).collect()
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

    /// `values` holds the inputs, and any parameters and outputs. `states` is empty in the first frame. Gives the
    /// outputs, the new states and a report; or does nothing, unless every value can be used as it lies.
    fn run<'py>(
        &self,
        py: Python<'py>,
        values: &Arrays<'py>,
        states: &Arrays<'py>,
        timeout: Option<f64>,
    ) -> PyResult<Option<(Arrays<'py>, Arrays<'py>, Report)>> {
        let Some(sources) = self.sources(values, states) else { return Ok(None) };
        let [_, _, output_slots, state_slots] = &self.slots;
        let (outputs, next_states, mut rooms) = (PyDict::new(py), PyDict::new(py), Vec::new());
        let mut unknown = values.len() + states.len() - sources.len();
        for (slots, arrays, given) in
            [(output_slots, &outputs, Some(values)), (state_slots, &next_states, None)]
        {
            for Slot { port, key, shape } in slots {
                let given = given.map_or(Ok(None), |given| given.get_item(key))?;
                unknown -= usize::from(given.is_some());
                let array = given.map_or_else(|| self.results.array(py, port.element, shape), Ok)?;
                let Some(room) = Room::of(&array, port.element, shape) else { return Ok(None) };
                rooms.push((&*port.name, room));
                arrays.set_item(key, array)?;
            }
        }
        let Some(buffers) = buffers(&sources, &mut rooms).filter(|_| unknown == 0) else { return Ok(None) };
        Ok(Some((outputs, next_states, self.run_in(py, buffers, Timeout::starting_now(timeout))?)))
    }
}

impl Executable {
    pub fn of(
        py: Python,
        code: mmap_compiler::Executable,
        saturation: Option<SaturationCheck>,
        results: Arc<Results>,
    ) -> Executable {
        let Interface { inputs, params, outputs, states, .. } = code.interface();
        let slot = |port: &Port| Slot {
            port: port.clone(),
            key: PyString::intern(py, &port.name).unbind(),
            shape: code.sizes().array_shape(port),
        };
        let slots = [inputs, params, outputs, states].map(|ports| ports.iter().map(slot).collect());
        Executable { code, saturation, slots, results, was_short: AtomicBool::new(false) }
    }

    fn json(&self, counted: Option<&Statistics>) -> String {
        Value::from(self.code.figures(counted)).to_string()
    }

    fn sources<'py>(&self, values: &Arrays<'py>, kept: &Arrays<'py>) -> Option<Vec<(&str, Source<'py>)>> {
        let ([inputs, params, _, states], mut sources) = (&self.slots, Vec::new());
        for (slots, given, is_needed) in
            [(inputs, values, true), (params, values, false), (states, kept, false)]
        {
            for Slot { port, key, shape } in slots {
                match given.get_item(key).ok()? {
                    Some(value) => sources.push((&*port.name, Source::of(&value, port.element, shape)?)),
                    None if is_needed => return None,
                    None => {}
                }
            }
        }
        Some(sources)
    }

    fn run_in(&self, py: Python, mut buffers: Buffers, timeout: Timeout) -> PyResult<Report> {
        if self.was_short.load(Ordering::Relaxed) && waiting::can_work_here(py) {
            let patience = Instant::now() + PATIENCE;
            buffers.deadline = Some(timeout.deadline.map_or(patience, |deadline| deadline.min(patience)));
            let report = waiting::here(py, || match self.measure(&mut buffers) {
                Err(error) if error.kind() == ErrorKind::Timeout => Ok(None),
                report => report.map(Some),
            })?;
            if let Some(report) = report {
                return Ok(report);
            }
        }
        waiting::cancellable(py, timeout, |cancellation| {
            (buffers.deadline, buffers.cancellation) = (None, Some(cancellation));
            self.measure(&mut buffers)
        })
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

/// `None` if a result overlaps anything.
fn buffers<'a>(sources: &'a [(&str, Source)], rooms: &'a mut [(&str, Room)]) -> Option<Buffers<'a>> {
    let (mut buffers, mut taken) = (Buffers::default(), Vec::with_capacity(sources.len() + rooms.len()));
    for (name, source) in sources {
        let (elements, addresses) = source.elements()?;
        buffers.read(name, elements);
        taken.push(addresses);
    }
    for (name, room) in rooms {
        buffers.write(name, room.elements(&mut taken)?);
    }
    Some(buffers)
}
