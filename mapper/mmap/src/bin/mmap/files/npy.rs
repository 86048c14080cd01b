//! NumPy's `.npy` files.

use mmap_compiler::{Array, Data};
use ndarray::ArrayViewD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{WritableElement, WriteNpyExt};

use super::Fallible;
use super::samples::{Encoding, Kind, Samples};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn decode(mut bytes: Vec<u8>) -> Fallible<Samples> {
    let mut body = bytes.as_slice();
    let header = Header::from_reader(&mut body).map_err(|cause| format!("bad .npy header: {cause}"))?;
    let descriptor = &header.type_descriptor;
    let encoding = descriptor.as_string().and_then(|text| encoding(text)).ok_or_else(|| {
        format!("its NumPy type {descriptor} is not a bool, an integer or a float of up to 64 bits")
    })?;
    if header.shape.contains(&0) {
        return Err(format!("it is empty: its shape is {:?}", header.shape).into());
    }
    let length = header.shape.iter().try_fold(encoding.bytes, |length, &side| length.checked_mul(side));
    if length != Some(body.len()) {
        let (found, shape) = (body.len(), &header.shape);
        return Err(
            format!("its {found} bytes of data do not match its shape {shape:?} of {descriptor}").into()
        );
    }
    bytes.drain(..bytes.len() - body.len());
    let mut samples = Samples { shape: header.shape, encoding, bytes };
    if header.layout.is_fortran() {
        let axes = samples.shape.len();
        samples.shape.reverse();
        samples.rearrange(|view| (0..axes / 2).for_each(|axis| view.swap_axes(axis, axes - 1 - axis)));
    }
    Ok(samples)
}

/// Reads a type descriptor such as `<u2`.
fn encoding(descriptor: &str) -> Option<Encoding> {
    let (kind, bytes) = descriptor.trim_start_matches(['<', '>', '|', '=']).split_at_checked(1)?;
    let bytes = bytes.parse().ok()?;
    let kind = match (kind, bytes) {
        ("b", 1) => Kind::Bool,
        ("u", 1 | 2 | 4 | 8) => Kind::Unsigned,
        ("i", 1 | 2 | 4 | 8) => Kind::Signed,
        ("f", 2 | 4 | 8) => Kind::Float,
        _ => return None,
    };
    Some(Encoding { kind, bytes, big_endian: descriptor.starts_with('>') })
}

pub fn encode(array: &Array) -> Fallible<Vec<u8>> {
    fn write<T: WritableElement>(shape: &[usize], values: &[T]) -> Fallible<Vec<u8>> {
        const HEADER_ROOM: usize = 256;
        let mut bytes = Vec::with_capacity(HEADER_ROOM + size_of_val(values));
        ArrayViewD::from_shape(shape, values)?.write_npy(&mut bytes)?;
        Ok(bytes)
    }
    let shape = array.shape();
    match array.data() {
        Data::Bool(values) => write(shape, values),
        Data::U8(values) => write(shape, values),
        Data::I8(values) => write(shape, values),
        Data::U16(values) => write(shape, values),
        Data::I16(values) => write(shape, values),
        Data::U32(values) => write(shape, values),
        Data::I32(values) => write(shape, values),
        Data::I64(values) => write(shape, values),
        Data::F32(values) => write(shape, values),
        _ => Err(format!("NumPy has no type for {}", array.element()).into()),
    }
}
