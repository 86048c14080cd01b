//! Fits a frame to the type that the program declares for it.

use mmap_compiler::{Array, Element, Port, Size};

use super::container::Frame;
use super::picture::Picture;
use super::samples::{Encoding, Samples};
use super::{Fallible, channels, convert};

/// How a picture file's samples are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// As the picture that they stand for: upright, in its palette's colours, and with the declared channels.
    Interpreted,
    /// As the numbers that they are.
    Stored,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Input,
    /// Nothing may change its values, or a wrong output could match it.
    Reference,
}

pub struct Fitter<'a> {
    pub port: &'a Port,
    pub reading: Reading,
    pub purpose: Purpose,
    /// What the user should know of the conversion.
    pub notes: Vec<String>,
}

impl Fitter<'_> {
    /// A reference has a wider element type, if its values need one.
    pub fn fit(&mut self, frame: Frame) -> Fallible<Array> {
        match frame {
            Frame::Array(array) => {
                Ok(Array::new(declared_shape(array.shape(), self.port)?, array.into_data())?)
            }
            Frame::Samples(samples) => self.convert(samples),
            Frame::Picture(picture) => self.interpret(picture).and_then(|samples| self.convert(samples)),
        }
    }

    fn interpret(&mut self, mut picture: Picture) -> Fallible<Samples> {
        let is_interpreted = self.reading == Reading::Interpreted;
        if is_interpreted {
            picture.turn_upright();
        }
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
pub fn declared_shape(found: &[usize], port: &Port) -> Fallible<Vec<usize>> {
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
