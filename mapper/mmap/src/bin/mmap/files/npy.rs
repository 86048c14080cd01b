//! NumPy's `.npy` files.

use std::io::{self, Read, Write};

use mmap_compiler::{Array, Data, Element};
use ndarray::ArrayViewD;
use ndarray_npy::npy::header::Header;
use ndarray_npy::{WritableElement, WriteNpyError, WriteNpyExt};

use super::Fallible;
use super::samples::{Encoding, Kind, Samples};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// A file whose header has been read.
pub struct Opened<R> {
    header: Header,
    encoding: Encoding,
    body: R,
}

impl<R: Read> Opened<R> {
    pub fn new(mut file: R) -> Fallible<Self> {
        let header = Header::from_reader(&mut file).map_err(|cause| format!("bad .npy header: {cause}"))?;
        let descriptor = &header.type_descriptor;
        let encoding = descriptor.as_string().and_then(|text| encoding(text)).ok_or_else(|| {
            format!("its NumPy type {descriptor} is not a bool, an integer or a float of up to 64 bits")
        })?;
        if header.shape.contains(&0) {
            return Err(format!("it is empty: its shape is {:?}", header.shape).into());
        }
        Ok(Opened { header, encoding, body: file })
    }

    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// Whether the data lies as it does in an array of `element`.
    pub fn is_array_of(&self, element: Element) -> bool {
        self.encoding.spells(element) && !self.header.layout.is_fortran()
    }

    /// Reads the data straight into the array, so that a large image is in memory only once.
    pub fn into_array(mut self, shape: Vec<usize>, element: Element) -> Fallible<Array> {
        let mut data = Array::zeroed(shape.as_slice(), element)?.into_data();
        let body = &mut self.body;
        let filled = match &mut data {
            Data::Bool(values) => fill_bools(body, values),
            Data::U8(values) => fill(body, values),
            Data::I8(values) => fill(body, values),
            Data::U16(values) => fill(body, values),
            Data::I16(values) => fill(body, values),
            Data::U32(values) => fill(body, values),
            Data::I32(values) => fill(body, values),
            Data::I64(values) => fill(body, values),
            Data::F32(values) => fill(body, values),
            _ => Err(no_type_for(element)),
        }?;
        self.check_length(filled)?;
        Ok(Array::new(shape, data)?)
    }

    pub fn into_samples(mut self) -> Fallible<Samples> {
        let mut bytes = Vec::new();
        self.body.read_to_end(&mut bytes)?;
        self.check_length(bytes.len())?;
        let mut samples = Samples { shape: self.header.shape, encoding: self.encoding, bytes };
        if self.header.layout.is_fortran() {
            let axes = samples.shape.len();
            samples.shape.reverse();
            samples.rearrange(|view| (0..axes / 2).for_each(|axis| view.swap_axes(axis, axes - 1 - axis)));
        }
        Ok(samples)
    }

    /// Checks what has been read, together with whatever is left.
    fn check_length(&mut self, read: usize) -> Fallible<()> {
        let found = read as u64 + io::copy(&mut self.body, &mut io::sink())?;
        let Header { shape, type_descriptor, .. } = &self.header;
        let length = shape.iter().try_fold(self.encoding.bytes, |length, &side| length.checked_mul(side));
        if length.is_some_and(|length| length as u64 == found) {
            return Ok(());
        }
        Err(format!("its {found} bytes of data do not match its shape {shape:?} of {type_descriptor}").into())
    }
}

/// Gives the number of bytes read, which falls short if the file does.
fn fill<T: bytemuck::Pod>(body: &mut impl Read, values: &mut [T]) -> io::Result<usize> {
    let mut bytes: &mut [u8] = bytemuck::cast_slice_mut(values);
    Ok(io::copy(&mut body.take(bytes.len() as u64), &mut bytes)? as usize)
}

/// A file may spell `true` with any byte but 0, and memory may not.
fn fill_bools(body: &mut impl Read, values: &mut [bool]) -> io::Result<usize> {
    let (mut bytes, mut filled) = ([0_u8; 1 << 14], 0);
    for values in values.chunks_mut(bytes.len()) {
        let length = fill(body, &mut bytes[..values.len()])?;
        values.iter_mut().zip(&bytes[..length]).for_each(|(value, &byte)| *value = byte != 0);
        filled += length;
    }
    Ok(filled)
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

/// Writes straight from the array.
pub fn write(array: &Array, file: impl Write) -> io::Result<()> {
    fn write<T: WritableElement>(shape: &[usize], values: &[T], file: impl Write) -> io::Result<()> {
        let view = ArrayViewD::from_shape(shape, values).map_err(io::Error::other)?;
        view.write_npy(file).map_err(|error| match error {
            WriteNpyError::Io(cause) => cause,
            other => io::Error::other(other),
        })
    }
    let shape = array.shape();
    match array.data() {
        Data::Bool(values) => write(shape, values, file),
        Data::U8(values) => write(shape, values, file),
        Data::I8(values) => write(shape, values, file),
        Data::U16(values) => write(shape, values, file),
        Data::I16(values) => write(shape, values, file),
        Data::U32(values) => write(shape, values, file),
        Data::I32(values) => write(shape, values, file),
        Data::I64(values) => write(shape, values, file),
        Data::F32(values) => write(shape, values, file),
        _ => Err(no_type_for(array.element())),
    }
}

fn no_type_for(element: Element) -> io::Error {
    io::Error::other(format!("NumPy has no type for {element}"))
}
