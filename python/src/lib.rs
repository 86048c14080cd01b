//! `mmap_compiler._native`, the thin half of the Python package: it borrows NumPy's memory, and runs programs without
//! the GIL. Names, conversions and messages are the business of the half that is written in Python.

mod arrays;
mod errors;
mod executable;
mod program;
mod results;
mod waiting;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::executable::Executable;
    #[pymodule_export]
    use crate::program::{Options, Program};
    #[pymodule_export]
    use crate::waiting::{forget_threads, set_threads};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
