//! Fits a file to the type that the program declares for it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use mmap_compiler::{Array, Element, Port, Size};

use super::picture::Picture;
use super::samples::{Encoding, Samples};
use super::{Fallible, channels, convert, decode, npy};
use crate::console;
use crate::failure::Failure;

/// How a picture file's samples are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// As the picture that they stand for: upright, in its palette's colours, and with the declared channels.
    Interpreted,
    /// As the numbers that they are.
    Stored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Input,
    /// Nothing may change its values, or a wrong output could match it.
    Reference,
}

pub struct Loaded {
    pub value: Array,
    pub has_more_pages: bool,
}

/// Reads the value of the input `port`.
pub fn read_input(path: &Path, port: &Port, reading: Reading) -> Result<Loaded, Failure> {
    Reader { port, reading, purpose: Purpose::Input, notes: Vec::new() }.read(path)
}

/// Reads what the output `port` should be. The value has a wider type if it needs one.
pub fn read_reference(path: &Path, port: &Port, reading: Reading) -> Result<Array, Failure> {
    Ok(Reader { port, reading, purpose: Purpose::Reference, notes: Vec::new() }.read(path)?.value)
}

struct Reader<'a> {
    port: &'a Port,
    reading: Reading,
    purpose: Purpose,
    notes: Vec<String>,
}

impl Reader<'_> {
    fn read(mut self, path: &Path) -> Result<Loaded, Failure> {
        let name = path.display();
        let loaded =
            self.load(path).map_err(|cause| Failure::user(format!("cannot read {name}: {cause}")))?;
        self.notes.iter().for_each(|note| console::note(format_args!("{name}: {note}")));
        Ok(loaded)
    }

    /// The file is read once from start to end, so it may be a pipe.
    fn load(&mut self, path: &Path) -> Fallible<Loaded> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        (&mut file).take(npy::MAGIC.len() as u64).read_to_end(&mut bytes)?;
        if bytes == npy::MAGIC {
            return Ok(Loaded { value: self.array(npy::MAGIC.chain(file))?, has_more_pages: false });
        }
        file.read_to_end(&mut bytes)?;
        let picture = decode::picture(bytes, self.reading)?;
        let has_more_pages = picture.has_more_pages;
        if has_more_pages {
            self.notes.push("has several pages or frames; the first is used".into());
        }
        let samples = self.fit(picture)?;
        Ok(Loaded { value: self.convert(samples)?, has_more_pages })
    }

    fn array(&mut self, file: impl Read) -> Fallible<Array> {
        let file = npy::Opened::new(file)?;
        let shape = declared_shape(file.shape(), self.port)?;
        match file.is_array_of(self.port.element) {
            true => file.into_array(shape, self.port.element),
            false => self.convert(file.into_samples()?),
        }
    }

    fn fit(&mut self, picture: Picture) -> Fallible<Samples> {
        let is_interpreted = self.reading == Reading::Interpreted;
        let maximum = picture.maximum.unwrap_or(u16::MAX);
        let samples = self.fit_channels(picture)?;
        let is_scaled = is_interpreted && self.purpose == Purpose::Input && self.port.element == Element::U8;
        if is_scaled && samples.encoding == Encoding::WORD {
            let note =
                format!("scaled from 16 bits (0..={maximum}) to 8; declare it as u16 to keep every bit");
            self.notes.push(note);
            return Ok(convert::to_bytes(&samples, maximum));
        }
        Ok(samples)
    }

    fn fit_channels(&mut self, picture: Picture) -> Fallible<Samples> {
        let (port, bands) = (self.port, picture.bands());
        let wanted = channels::wanted(port, &picture.samples.shape);
        if bands == wanted {
            return Ok(picture.samples);
        }
        let meanings = channels::meanings(&picture, port, wanted);
        let Some(meanings) = meanings.filter(|_| self.reading == Reading::Interpreted) else {
            let (shape, plural) = if bands == 1 { (&[][..], "") } else { (&[bands][..], "s") };
            let whole = Port::new(&port.name, picture.samples.encoding.element(), shape, true);
            return Err(
                format!("it has {bands} band{plural}, and `{port}` has {wanted}; it fits `{whole}`").into()
            );
        };
        if self.purpose == Purpose::Reference && wanted < 3 && channels::has_true_colour(&picture) {
            return Err(format!(
                "it is in colour, and `{port}` is not; --stored compares a palette's indices"
            )
            .into());
        }
        Ok(channels::fit(picture, meanings, &mut self.notes))
    }

    fn convert(&mut self, mut samples: Samples) -> Fallible<Array> {
        samples.shape = declared_shape(&samples.shape, self.port)?;
        match self.purpose {
            Purpose::Input => convert::input(samples, self.port, &mut self.notes),
            Purpose::Reference => convert::reference(&samples, self.port.element),
        }
    }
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
