//! NumPy's `.npy` files.

use std::io::Seek;

use mmap_compiler::{Element, Port};
use ndarray_npy::npy::header::Header;

use super::Fallible;
use super::bytes::Bytes;
use super::fit::declared_shape;
use super::packed::{Order, Packed};
use super::samples::{Encoding, Kind};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn open(bytes: Bytes, port: &Port) -> Fallible<Packed> {
    let mut file = bytes.buffered();
    let Header { type_descriptor, layout, shape } =
        Header::from_reader(&mut file).map_err(|cause| format!("bad .npy header: {cause}"))?;
    let encoding = type_descriptor.as_string().and_then(|text| encoding(text)).ok_or_else(|| {
        format!("its NumPy type {type_descriptor} is not a bool, an integer or a float of up to 64 bits")
    })?;
    if shape.contains(&0) {
        return Err(format!("it is empty: its shape is {shape:?}").into());
    }
    let (count, frame) = frames(&shape, port)?;
    let start = file.stream_position()?;
    let found = bytes.length - start;
    if shape.iter().try_fold(encoding.bytes as u64, |length, &side| length.checked_mul(side as u64))
        != Some(found)
    {
        return Err(format!(
            "its {found} bytes of data do not match its shape {shape:?} of {type_descriptor}"
        )
        .into());
    }
    let order = if layout.is_fortran() { Order::Fortran } else { Order::Rows(port.element) };
    Ok(Packed { bytes, start, count, shape: frame.into(), encoding, order })
}

/// How many values of `port` an array holds, and the shape of each. It holds one if it can.
fn frames<'a>(shape: &'a [usize], port: &Port) -> Fallible<(usize, &'a [usize])> {
    let Err(misfit) = declared_shape(shape, port) else { return Ok((1, shape)) };
    match *shape {
        [(5..), (5..), channels @ 2..=4] if port.is_image => {
            let whole = Port::new(&port.name, port.element, &[channels], true);
            Err(format!(
                "{misfit}; declare `{whole}`, or give frames {channels} pixels wide a last axis of length 1"
            )
            .into())
        }
        [count, ref frame @ ..] if declared_shape(frame, port).is_ok() => Ok((count, frame)),
        _ => Err(misfit),
    }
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

/// The header for one value of `shape`, or for a stack of so many `frames`. Its length does not depend on their
/// number, so it can be written again once that is known.
pub fn header(element: Element, frames: Option<usize>, shape: &[usize]) -> Vec<u8> {
    const ALIGNMENT: usize = 64;
    const VERSION: [u8; 2] = [1, 0];
    let Encoding { kind, bytes, .. } = Encoding::of(element);
    let (order, kind) = (if bytes == 1 { '|' } else { '<' }, ['b', 'u', 'i', 'f'][kind as usize]);
    let dictionary = |frames: Option<usize>| {
        let sides: String = frames.iter().chain(shape).map(|side| format!("{side}, ")).collect();
        format!("{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': ({sides})}}")
    };
    let before = MAGIC.len() + VERSION.len() + size_of::<u16>();
    let length =
        (before + dictionary(frames.and(Some(usize::MAX))).len() + 1).next_multiple_of(ALIGNMENT) - before;
    let text = format!("{:1$}\n", dictionary(frames), length - 1);
    [MAGIC, &VERSION, &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
