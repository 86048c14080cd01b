//! Tells a picture file's format by its content, and decodes the still pictures of the `image` crate.

use std::io::Cursor;
use std::iter::once_with;

use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::animation::Animation;
use super::bytes::Bytes;
use super::container::{Container, Frames, in_turn};
use super::picture::{Picture, check_room};
use super::{Fallible, Reading, indices, pnm, tiff};

/// Whether a file that starts with `head` is in a picture format that can be read.
pub fn is_picture(head: &[u8]) -> bool {
    tiff::is_tiff(head) || pnm::is_pnm(head) || image::guess_format(head).is_ok_and(|it| it.reading_enabled())
}

pub fn open(head: &[u8], bytes: Bytes, reading: Reading) -> Fallible<Box<dyn Container>> {
    if tiff::is_tiff(head) {
        return tiff::open(bytes, reading);
    }
    if pnm::is_pnm(head) {
        return Ok(Box::new(pnm::Images::open(bytes, reading)));
    }
    let format = image::guess_format(head)?;
    Ok(match Animation::open(&bytes, format, reading) {
        Some(animation) => Box::new(animation),
        None => Box::new(Still { bytes, format, reading }),
    })
}

struct Still {
    bytes: Bytes,
    format: ImageFormat,
    reading: Reading,
}

impl Container for Still {
    fn count(&self) -> usize {
        1
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        in_turn(Ok(once_with(|| still_picture(self.bytes.all()?, self.format, self.reading))), first)
    }
}

fn still_picture(mut bytes: Vec<u8>, format: ImageFormat, reading: Reading) -> Fallible<Picture> {
    if format == ImageFormat::Jpeg && !has_jpeg_end(&bytes) {
        return Err("the JPEG file is cut short".into());
    }
    Ok(match (reading, format) {
        (Reading::Stored, ImageFormat::Png) => Picture::new(indices::of_png(&bytes)?),
        (Reading::Stored, ImageFormat::Gif) => {
            Picture::new(indices::of_gif(&bytes[..])?.next().ok_or("the GIF file has no frame")??)
        }
        (Reading::Stored, ImageFormat::Bmp) if indices::number_bmp_palette(&mut bytes)? => {
            Picture::new(in_colour(&bytes, format)?.samples.first_bands(1))
        }
        _ => in_colour(&bytes, format)?,
    })
}

fn in_colour(bytes: &[u8], format: ImageFormat) -> Fallible<Picture> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    check_room(decoder.dimensions(), decoder.color_type().bytes_per_pixel().into())?;
    let orientation = decoder.orientation()?;
    Ok(Picture { orientation, ..Picture::new(DynamicImage::from_decoder(decoder)?.into()) })
}

/// The decoder would make up the missing pixels. Segments are skipped whole, as a thumbnail has its own end.
fn has_jpeg_end(mut bytes: &[u8]) -> bool {
    loop {
        let skipped = match *bytes {
            [] => return false,
            [0xFF, 0xD9, ..] => return true,
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1,
        };
        bytes = bytes.get(skipped..).unwrap_or_default();
    }
}
