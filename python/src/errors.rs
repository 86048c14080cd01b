//! The library's errors, as the exceptions of `mmap_compiler.errors`.

use mmap_compiler::{Error, ErrorKind};
use pyo3::prelude::*;

/// An exception of the class `name`.
pub fn exception(py: Python, name: &str, message: &str) -> PyErr {
    class(py, name).and_then(|class| class.call1((message,))).map_or_else(|error| error, PyErr::from_value)
}

pub fn raise(py: Python, error: Error) -> PyErr {
    let name = match error.kind() {
        ErrorKind::File => "FileError",
        ErrorKind::Program => "ProgramError",
        ErrorKind::Assembly => "ListingError",
        ErrorKind::Options => "OptionsError",
        ErrorKind::Input => "InputError",
        ErrorKind::TooBig => "LimitError",
        ErrorKind::Timeout => "Timeout",
        _ => "InternalError",
    };
    let place = error.location().map(|place| (&place.file, place.line, place.column));
    let parts = (error.to_string(), error.cause(), error.remedy(), place);
    class(py, name).and_then(|class| class.call1(parts)).map_or_else(|error| error, PyErr::from_value)
}

fn class<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("mmap_compiler.errors")?.getattr(name)
}
