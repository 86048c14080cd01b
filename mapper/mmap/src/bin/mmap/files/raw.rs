//! Files of samples with no header, as sensors and frame grabbers write them.

use std::str::FromStr;

use mmap_compiler::{Port, Size};

use super::Fallible;
use super::bytes::Bytes;
use super::packed::{Order, Packed};
use super::samples::{Encoding, Kind};

/// What a header would say. It is parsed from `WxH`, or from `WxH:TYPE` as in `640x480:u16be`.
#[derive(Clone, Copy)]
pub struct RawLayout {
    size: Size,
    /// If it is not the declared element type, little-endian.
    encoding: Option<Encoding>,
}

impl From<Size> for RawLayout {
    fn from(size: Size) -> RawLayout {
        RawLayout { size, encoding: None }
    }
}

impl FromStr for RawLayout {
    type Err = String;

    fn from_str(text: &str) -> Result<RawLayout, String> {
        let (size, name) = text.split_once(':').map_or((text, None), |(size, name)| (size, Some(name)));
        let known = |name| {
            encoding(name).ok_or_else(|| {
                format!(
                    "`{name}` is no type of sample; use u8, u16, u32, u64, the same with i, or f16, f32 or f64, \
                     and add `be` if the highest byte comes first, as in u16be"
                )
            })
        };
        let size = size.parse::<Size>().map_err(|error| error.to_string())?;
        Ok(RawLayout { size, encoding: name.map(known).transpose()? })
    }
}

fn encoding(name: &str) -> Option<Encoding> {
    let plain = name.strip_suffix("be").or(name.strip_suffix("le")).unwrap_or(name);
    let (kind, bits) = plain.split_at_checked(1)?;
    let (kind, bits) = match (kind, bits.parse::<usize>().ok()?) {
        ("u", bits @ (8 | 16 | 32 | 64)) => (Kind::Unsigned, bits),
        ("i", bits @ (8 | 16 | 32 | 64)) => (Kind::Signed, bits),
        ("f", bits @ (16 | 32 | 64)) => (Kind::Float, bits),
        _ => return None,
    };
    Some(Encoding { kind, bytes: bits / 8, big_endian: name.ends_with("be") })
}

/// A table needs no `layout`, as its declaration gives its shape.
pub fn open(bytes: Bytes, port: &Port, layout: Option<RawLayout>) -> Fallible<Packed> {
    let shape = match layout {
        Some(RawLayout { size, .. }) => port.array_shape(size),
        None if !port.is_image => port.shape.clone(),
        None => {
            return Err(
                "a raw file does not say its size and type; give them, as in --raw 640x480:u16".into()
            );
        }
    };
    let declared = Encoding { big_endian: false, ..Encoding::of(port.element) };
    let encoding = layout.and_then(|layout| layout.encoding).unwrap_or(declared);
    let wanted = shape.iter().fold(encoding.bytes as u64, |length, &side| length.saturating_mul(side as u64));
    if !bytes.length.is_multiple_of(wanted) {
        let (found, each) =
            (bytes.length, wanted / layout.map_or(1, |it| it.size.width() * it.size.height()) as u64);
        let frame = match layout.filter(|_| port.is_image) {
            Some(RawLayout { size, .. }) => {
                format!("a frame of {size} pixels of {each} byte{}", if each == 1 { "" } else { "s" })
            }
            None => format!("`{port}`"),
        };
        return Err(format!(
            "it has {found} bytes, and {frame} takes {wanted}; check the size and the type, as the length must be \
             {wanted} or a multiple of it"
        )
        .into());
    }
    Ok(Packed {
        count: (bytes.length / wanted) as usize,
        bytes,
        start: 0,
        shape,
        encoding,
        order: Order::Rows(port.element),
    })
}
