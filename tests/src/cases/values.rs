//! The values in a case: written out, or in `.npy` files that are read without the command's help.

use mmap_compiler::{Array, Data, Element, Number, Port, Sizes};
use ndarray::ArrayD;
use ndarray_npy::{ReadNpyExt, ReadableElement};
use toml::Value;

use super::{Fallible, root};

/// The value in the type that `port` declares.
pub fn stored(value: &Value, port: &Port, sizes: &Sizes) -> Fallible<Array> {
    array(value, port.element, sizes.array_shape(port))
}

/// The value in a type so wide that a wrong result cannot hide behind saturation.
pub fn exact(value: &Value, port: &Port, sizes: &Sizes) -> Fallible<Array> {
    array(
        value,
        if port.element == Element::F32 { Element::F32 } else { Element::I64 },
        sizes.array_shape(port),
    )
}

fn array(value: &Value, element: Element, shape: Vec<usize>) -> Fallible<Array> {
    Ok(Array::new(shape, Data::convert(element, numbers(value)?))?)
}

fn numbers(value: &Value) -> Fallible<Vec<Number>> {
    match value {
        Value::Boolean(value) => Ok(vec![Number::Bool(*value)]),
        Value::Integer(value) => Ok(vec![Number::Integer(*value)]),
        Value::Float(value) => Ok(vec![Number::Float(*value)]),
        Value::Array(items) => Ok(items.iter().map(numbers).collect::<Fallible<Vec<_>>>()?.concat()),
        Value::String(path) => {
            let bytes = std::fs::read(root().join(path)).map_err(|cause| format!("{path}: {cause}"))?;
            Ok(npy_numbers(&bytes).ok_or(format!("{path} is not a .npy file of a known type"))?)
        }
        other => Err(format!("{other} is neither a value nor a path").into()),
    }
}

fn npy_numbers(bytes: &[u8]) -> Option<Vec<Number>> {
    fn read<T: ReadableElement + Into<Wide>, Wide>(
        bytes: &[u8],
        number: fn(Wide) -> Number,
    ) -> Option<Vec<Number>> {
        Some(ArrayD::<T>::read_npy(bytes).ok()?.into_iter().map(|value| number(value.into())).collect())
    }
    read::<u8, _>(bytes, Number::Integer)
        .or_else(|| read::<i16, _>(bytes, Number::Integer))
        .or_else(|| read::<i32, _>(bytes, Number::Integer))
        .or_else(|| read::<i64, _>(bytes, Number::Integer))
        .or_else(|| read::<f32, _>(bytes, Number::Float))
        .or_else(|| read::<f64, _>(bytes, Number::Float))
}
