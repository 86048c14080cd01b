//! Borrows the memory of NumPy's arrays. Whatever a run cannot use just as it lies gives `None`.

use std::ops::Range;

use mmap_compiler::{Array, Data, Element, Number, Slice, SliceMut};
use numpy::prelude::*;
use numpy::{PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};

macro_rules! borrows {
    ($($variant:ident: $stored:ty),*) => {
        /// While it lives, no other run writes to the array.
        pub enum Source<'py> {
            $($variant(PyReadonlyArrayDyn<'py, $stored>),)*
            Number(Array),
        }

        /// While it lives, no other run uses the array.
        pub enum Room<'py> {
            $($variant(PyReadwriteArrayDyn<'py, $stored>),)*
        }

        impl<'py> Source<'py> {
            fn of_array(value: &Bound<'py, PyAny>, element: Element, shape: &[usize]) -> Option<Self> {
                match element {
                    $(Element::$variant => ready(value, shape)?.try_readonly().ok().map(Self::$variant),)*
                    _ => None,
                }
            }

            /// The elements, and their addresses.
            pub fn elements(&self) -> Option<(Slice<'_>, Range<usize>)> {
                match self {
                    $(Self::$variant(array) => array.as_slice().ok().map(|it| (it.into(), addresses(it))),)*
                    Self::Number(array) => Some((array.data().into(), 0..0)),
                }
            }
        }

        impl<'py> Room<'py> {
            pub fn of(value: &Bound<'py, PyAny>, element: Element, shape: &[usize]) -> Option<Self> {
                match element {
                    $(Element::$variant => ready(value, shape)?.try_readwrite().ok().map(Self::$variant),)*
                    _ => None,
                }
            }

            /// The elements, unless they overlap addresses that are `taken`, to which theirs are added. Arrays that
            /// were made separately can share memory, which the borrows do not notice.
            pub fn elements(&mut self, taken: &mut Vec<Range<usize>>) -> Option<SliceMut<'_>> {
                match self {
                    $(Self::$variant(array) => {
                        let start = array.data().addr();
                        let own = start..start + array.len() * size_of::<$stored>();
                        if taken.iter().any(|other| other.start < own.end && own.start < other.end) {
                            return None;
                        }
                        taken.push(own);
                        array.as_slice_mut().ok().map(SliceMut::from)
                    })*
                }
            }
        }
    };
}

borrows!(Bool: bool, U8: u8, I8: i8, U16: u16, I16: i16, U32: u32, I32: i32, I64: i64, F32: f32);

impl<'py> Source<'py> {
    pub fn of(value: &Bound<'py, PyAny>, element: Element, shape: &[usize]) -> Option<Self> {
        match Source::of_array(value, element, shape) {
            Some(Source::Bool(_)) if !has_plain_bools(value)? => None,
            None if shape.is_empty() => number(value, element).map(Source::Number),
            source => source,
        }
    }
}

fn ready<'a, 'py, T: numpy::Element>(
    value: &'a Bound<'py, PyAny>,
    shape: &[usize],
) -> Option<&'a Bound<'py, PyArrayDyn<T>>> {
    let array = value.cast_exact::<PyArrayDyn<T>>().ok();
    array.filter(|array| array.is_c_contiguous() && array.is_aligned() && array.shape() == shape)
}

fn addresses<T>(elements: &[T]) -> Range<usize> {
    elements.as_ptr_range().start.addr()..elements.as_ptr_range().end.addr()
}

/// NumPy takes any byte but 0 for true, and Pillow's masks hold 255. Programs need 0 or 1.
fn has_plain_bools(array: &Bound<PyAny>) -> Option<bool> {
    let bytes = array.call_method1(intern!(array.py(), "view"), (numpy::dtype::<u8>(array.py()),)).ok()?;
    let bytes = bytes.cast::<PyArrayDyn<u8>>().ok()?.try_readonly().ok()?;
    Some(bytes.as_slice().ok()?.iter().fold(0, |bits, byte| bits | byte) <= 1)
}

/// A plain Python number that `element` holds.
fn number(value: &Bound<PyAny>, element: Element) -> Option<Array> {
    let number = match element {
        Element::Bool => Number::Bool(value.cast_exact::<PyBool>().ok()?.is_true()),
        Element::F32 if let Ok(float) = value.cast::<PyFloat>() => Number::Float(float.value()),
        _ => Number::Integer(value.cast_exact::<PyInt>().ok()?.extract().ok()?),
    };
    let array = Array::new([], Data::convert(element, [number])).ok()?;
    let is_held = if element == Element::F32 {
        array.number(0).to_f64().is_finite()
    } else {
        array.number(0) == number
    };
    is_held.then_some(array)
}
