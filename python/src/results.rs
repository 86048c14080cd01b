//! New arrays for results.
//!
//! The system clears each fresh page at its first use, which can take as long as a simple filter does. So the memory of
//! a large result is used again, once Python has dropped its array and every view of that.

use std::sync::{Mutex, PoisonError};

use mmap_compiler::{Array, Data, Element, Interface};
use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn};
use pyo3::prelude::*;

use crate::errors::raise;

/// Fewer elements are quickly cleared.
const LARGE: usize = 1 << 16;
/// A loop holds one result while it computes the next.
const KEPT_FOR_EACH_PORT: usize = 2;

/// The memory of a program's latest large results, the oldest first. Each result is a view of one of these arrays.
pub struct Results {
    owners: Mutex<Vec<Py<PyAny>>>,
    most: usize,
}

impl Results {
    pub fn new(interface: &Interface) -> Results {
        let ports = interface.outputs.len() + interface.states.len();
        Results { owners: Mutex::default(), most: KEPT_FOR_EACH_PORT * ports }
    }

    /// Its contents are undefined.
    pub fn array<'py>(
        &self,
        py: Python<'py>,
        element: Element,
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyAny>> {
        macro_rules! by_element {
            ($($variant:ident),*) => {
                match element {
                    $(Element::$variant => self.typed(py, element, shape, |data| match data {
                        Data::$variant(values) => values,
                        _ => unreachable!("the array has the element that was asked for"),
                    }),)*
                    _ => unreachable!("M has no other types"),
                }
            };
        }
        by_element!(Bool, U8, I8, U16, I16, U32, I32, I64, F32)
    }

    fn typed<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        element: Element,
        shape: &[usize],
        unwrap: fn(Data) -> Vec<T>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let count = shape.iter().product();
        if count < LARGE {
            return Ok(PyArrayDyn::<T>::zeros(py, shape, false).into_any());
        }
        let owner = match self.take_idle::<T>(py, count) {
            Some(owner) => owner,
            None => {
                let zeros = Array::zeroed(shape, element).map_err(|error| raise(py, error))?;
                PyArray1::from_vec(py, unwrap(zeros.into_data()))
            }
        };
        let view = owner.reshape(shape)?.into_any();
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        owners.push(owner.into_any().unbind());
        let oldest = (owners.len() > self.most).then(|| owners.remove(0));
        // Dropping an object can run Python code, and that could come back here.
        drop(owners);
        drop(oldest);
        Ok(view)
    }

    #[expect(deprecated, reason = "what replaces `get_refcnt` is unsafe")]
    fn take_idle<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        count: usize,
    ) -> Option<Bound<'py, PyArray1<T>>> {
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        let is_idle = |owner: &Py<PyAny>| {
            owner.get_refcnt(py) == 1
                && owner.bind(py).cast::<PyArray1<T>>().is_ok_and(|it| it.len() == count)
        };
        let latest = owners.iter().rposition(is_idle)?;
        owners.remove(latest).into_bound(py).cast_into().ok()
    }
}
