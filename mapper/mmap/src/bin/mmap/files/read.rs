//! Fits a file to the type that the program declares for it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use mmap_compiler::{Array, Data, Element, Number, Port, Size};

use super::samples::{Encoding, Kind, Samples};
use super::{Fallible, decode, npy};
use crate::console;
use crate::failure::Failure;

/// Reads the value of the input `port`.
pub fn read_input(path: &Path, port: &Port) -> Result<Array, Failure> {
    read(path, port, |file, notes| {
        let array = file.convert(port.element)?;
        let changed = file.count_changed(&array);
        if changed > 0 {
            notes.push(format!("{changed} of its values changed in the conversion to {}", port.element));
        }
        Ok(array)
    })
}

/// Reads what the output `port` should be. Values that its type cannot hold are kept, so that they differ.
pub fn read_reference(path: &Path, port: &Port) -> Result<Array, Failure> {
    read(path, port, |file, _| {
        if matches!(port.element, Element::Bool | Element::F32) {
            return file.convert(port.element);
        }
        for element in [port.element, Element::I64] {
            let array = file.convert(element)?;
            if file.count_changed(&array) == 0 {
                return Ok(array);
            }
        }
        file.convert(Element::F32)
    })
}

fn read(
    path: &Path,
    port: &Port,
    convert: impl FnOnce(&Fitted, &mut Vec<String>) -> Fallible<Array>,
) -> Result<Array, Failure> {
    let mut notes = Vec::new();
    let array = open(path, port, &mut notes)
        .and_then(|contents| match contents {
            Contents::AsDeclared(array) => Ok(array),
            Contents::ToConvert(file) => convert(&file, &mut notes),
        })
        .map_err(|cause| Failure::user(format!("cannot read {}: {cause}", path.display())))?;
    for note in notes {
        console::note(format_args!("{}: {note}", path.display()));
    }
    Ok(array)
}

enum Contents {
    AsDeclared(Array),
    ToConvert(Fitted),
}

/// A file's samples in the declared shape, but not yet of the declared element type.
struct Fitted {
    samples: Samples,
    is_picture: bool,
}

impl Fitted {
    fn numbers(&self) -> impl Iterator<Item = Number> + '_ {
        (0..self.samples.count()).map(|index| self.samples.get(index))
    }

    fn convert(&self, element: Element) -> Fallible<Array> {
        Ok(Array::new(self.samples.shape.as_slice(), Data::convert(element, self.numbers()))?)
    }

    fn count_changed(&self, array: &Array) -> usize {
        let is_mask = self.is_picture && array.element() == Element::Bool;
        if is_mask {
            return 0;
        }
        self.numbers().zip(array.numbers()).filter(|&(before, after)| before.distance(after) != 0.0).count()
    }
}

/// The file is read once from start to end, so it may be a pipe.
fn open(path: &Path, port: &Port, notes: &mut Vec<String>) -> Fallible<Contents> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(npy::MAGIC.len() as u64).read_to_end(&mut bytes)?;
    let is_picture = bytes != npy::MAGIC;
    let mut samples = if is_picture {
        file.read_to_end(&mut bytes)?;
        fit_picture(&bytes, port, notes)?
    } else {
        let file = npy::Opened::new(npy::MAGIC.chain(file))?;
        let shape = declared_shape(file.shape(), port)?;
        if file.is_array_of(port.element) {
            return Ok(Contents::AsDeclared(file.into_array(shape, port.element)?));
        }
        file.into_samples()?
    };
    samples.shape = declared_shape(&samples.shape, port)?;
    Ok(match port.element {
        Element::U8 if samples.encoding.spells(Element::U8) => {
            Contents::AsDeclared(Array::new(samples.shape, samples.bytes)?)
        }
        _ => Contents::ToConvert(Fitted { samples, is_picture }),
    })
}

/// The shape of `port` at the file's size. Axes of length 1 do not count, and a pixel's matrix may be flat.
fn declared_shape(found: &[usize], port: &Port) -> Fallible<Vec<usize>> {
    let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&side| side != 1).collect::<Vec<_>>();
    let (size, elements) = found.split_at_checked(if port.is_image { 2 } else { 0 }).unwrap_or_default();
    let is_flat = port.is_image && elements == [port.shape.iter().product::<usize>()];
    if port.is_image && size.is_empty() || squeezed(elements) != squeezed(&port.shape) && !is_flat {
        let sides = ["height", "width"].into_iter().filter(|_| port.is_image).map(String::from);
        let wanted = sides.chain(port.shape.iter().map(usize::to_string)).collect::<Vec<_>>().join(", ");
        return Err(format!("its shape is {found:?}, but `{port}` has the shape [{wanted}]").into());
    }
    if let [height, width] = *size {
        Size::new(width, height)?;
    }
    Ok([size, &port.shape].concat())
}

fn fit_picture(bytes: &[u8], port: &Port, notes: &mut Vec<String>) -> Fallible<Samples> {
    let channels = match (port.is_image, port.shape.as_slice()) {
        (true, &[channels @ 1..=4]) | (false, &[.., _, _, channels @ 3..=4]) => channels,
        // A row or a column of colours, unless it is a grey picture of this very shape.
        (false, &[rows, channels @ 3..=4]) => {
            let shape = decode::picture(bytes, false, &mut Vec::new())?.shape;
            if shape[..2] == [rows, channels] { 1 } else { channels }
        }
        (true, []) | (false, _) => 1,
        (true, _) => return Err(format!("a picture has at most 4 channels; give `{port}` as .npy").into()),
    };
    let mut samples = decode::picture(bytes, channels < 3, notes)?;
    if samples.shape[2] != channels {
        samples = select_channels(&samples, channels, notes);
    }
    if port.element == Element::U8 && samples.encoding == Encoding::native(Kind::Unsigned, 2) {
        notes.push("scaled from 16 bits to 8; declare it as u16 to keep every bit".into());
        let scaled = (0..samples.count()).map(|index| ((samples.get(index).to_i64() + 128) / 257) as u8);
        (samples.bytes, samples.encoding) = (scaled.collect(), Encoding::native(Kind::Unsigned, 1));
    }
    Ok(samples)
}

/// Repeats grey or keeps the first of equal colours, and adds or drops alpha.
fn select_channels(samples: &Samples, wanted: usize, notes: &mut Vec<String>) -> Samples {
    let has_alpha = |channels: usize| channels.is_multiple_of(2);
    let colours = |channels: usize| channels - usize::from(has_alpha(channels));
    let (found, width) = (samples.shape[2], samples.encoding.bytes);
    let opaque = opaque(samples.encoding);
    let mut bytes = Vec::with_capacity(samples.bytes.len() / found * wanted);
    let mut lost_alpha = false;
    for pixel in samples.bytes.chunks(found * width) {
        for colour in 0..colours(wanted) {
            bytes.extend(&pixel[colour % colours(found) * width..][..width]);
        }
        let alpha = if has_alpha(found) { &pixel[colours(found) * width..] } else { &opaque };
        if has_alpha(wanted) {
            bytes.extend(alpha);
        } else {
            lost_alpha |= alpha != opaque;
        }
    }
    if lost_alpha {
        notes.push("its alpha channel is not opaque, and was dropped".into());
    }
    Samples { shape: vec![samples.shape[0], samples.shape[1], wanted], encoding: samples.encoding, bytes }
}

/// The bytes of an alpha sample that hides nothing: 1.0, or the largest integer.
fn opaque(encoding: Encoding) -> Vec<u8> {
    let bits = match (encoding.kind, encoding.bytes) {
        (Kind::Float, 2) => half::f16::ONE.to_bits().into(),
        (Kind::Float, 4) => 1_f32.to_bits().into(),
        (Kind::Float, _) => 1_f64.to_bits(),
        (Kind::Signed, bytes) => u64::MAX >> (65 - 8 * bytes),
        _ => u64::MAX,
    };
    let mut bytes = bits.to_le_bytes()[..encoding.bytes].to_vec();
    if encoding.big_endian {
        bytes.reverse();
    }
    bytes
}
