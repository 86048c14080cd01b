//! An output as the samples of a picture.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{Seek, Write};

use image::codecs::pnm::{PnmEncoder, PnmSubtype, SampleEncoding};
use image::{DynamicImage, ExtendedColorType, ImageBuffer, Pixel};
use mmap_compiler::{Array, Data, Element, Number};

use super::{Fallible, Format, pnm};

const GIF_COLOURS: usize = 256;
/// In hundredths of a second.
const GIF_DELAY: u16 = 10;
const HOW_TO_VIEW: &str = "or add --normalise to stretch them over 0..=255";

/// Width, height and channels.
pub type Dimensions = (u32, u32, usize);

/// An output's elements as a picture format takes them.
pub enum Levels<'a> {
    Narrow(Cow<'a, [u8]>),
    Wide(Vec<u16>),
}

impl Levels<'_> {
    /// With `normalise`, they are stretched over 0..=255.
    pub fn of(array: &Array, format: Format, normalise: bool) -> Fallible<Levels<'_>> {
        match array.data() {
            Data::Bool(values) => Ok(Levels::Narrow(values.iter().map(|&set| 255 * u8::from(set)).collect())),
            _ if normalise => Ok(Levels::Narrow(stretch(array).into())),
            Data::U8(values) => Ok(Levels::Narrow(values.into())),
            Data::F32(_) => {
                Err(format!("its values are f32; write them as .tif or .npy, {HOW_TO_VIEW}").into())
            }
            _ => Levels::of_integers(array, format),
        }
    }

    fn of_integers(array: &Array, format: Format) -> Fallible<Levels<'static>> {
        let values = array.numbers().map(Number::to_i64);
        let (least, greatest) = (values.clone().min().unwrap_or(0), values.clone().max().unwrap_or(0));
        let is_wide = format.has_16_bits() && array.element() != Element::I8;
        let limit = if is_wide { 65_535 } else { 255 };
        if least < 0 || greatest > limit {
            let formats = if least >= 0 && greatest <= 65_535 { ".png or .npy" } else { ".npy" };
            let range =
                format!("its values run from {least} to {greatest}, and this format holds 0 to {limit}");
            return Err(format!("{range}; write them as {formats}, {HOW_TO_VIEW}").into());
        }
        Ok(if is_wide {
            Levels::Wide(values.map(|value| value as u16).collect())
        } else {
            Levels::Narrow(values.map(|value| value as u8).collect())
        })
    }

    pub fn into_picture(self, dimensions: Dimensions) -> DynamicImage {
        match (self, dimensions.2) {
            (Levels::Narrow(samples), 1) => DynamicImage::ImageLuma8(buffer(dimensions, samples.into())),
            (Levels::Narrow(samples), 2) => DynamicImage::ImageLumaA8(buffer(dimensions, samples.into())),
            (Levels::Narrow(samples), 3) => DynamicImage::ImageRgb8(buffer(dimensions, samples.into())),
            (Levels::Narrow(samples), _) => DynamicImage::ImageRgba8(buffer(dimensions, samples.into())),
            (Levels::Wide(samples), 1) => DynamicImage::ImageLuma16(buffer(dimensions, samples)),
            (Levels::Wide(samples), 2) => DynamicImage::ImageLumaA16(buffer(dimensions, samples)),
            (Levels::Wide(samples), 3) => DynamicImage::ImageRgb16(buffer(dimensions, samples)),
            (Levels::Wide(samples), _) => DynamicImage::ImageRgba16(buffer(dimensions, samples)),
        }
    }
}

fn buffer<P: Pixel>(
    (width, height, _): Dimensions,
    samples: Vec<P::Subpixel>,
) -> ImageBuffer<P, Vec<P::Subpixel>> {
    ImageBuffer::from_raw(width, height, samples).expect("there is a sample for each element")
}

/// Writes a whole file, in a format that holds one picture.
pub fn still(picture: DynamicImage, format: Format, file: &mut (impl Write + Seek)) -> Fallible<()> {
    let is_wide = picture.color().bytes_per_pixel() > picture.color().channel_count();
    match format {
        Format::Pbm => {
            let bits: Vec<u8> = picture.as_bytes().iter().map(|&value| value & 1).collect();
            let mut encoder = PnmEncoder::new(file).with_subtype(PnmSubtype::Bitmap(SampleEncoding::Binary));
            encoder.encode(bits.as_slice(), picture.width(), picture.height(), ExtendedColorType::L8)?;
        }
        Format::Pgm => file.write_all(&pnm::write(&picture.into()))?,
        Format::Ppm => {
            let colour: DynamicImage =
                if is_wide { picture.into_rgb16().into() } else { picture.into_rgb8().into() };
            file.write_all(&pnm::write(&colour.into()))?;
        }
        Format::Picture(format) => picture.write_to(file, format)?,
        Format::Npy | Format::Csv | Format::Raw | Format::Tiff => {
            unreachable!("these have writers of their own")
        }
    }
    Ok(())
}

/// It has a palette of its own, with exactly its colours.
pub fn gif_frame(picture: DynamicImage) -> Fallible<gif::Frame<'static>> {
    let (mut picture, mut colours) = (picture.into_rgba8(), HashSet::new());
    if picture.pixels().any(|pixel| colours.insert(pixel.0) && colours.len() > GIF_COLOURS) {
        return Err(format!("it has more than GIF's {GIF_COLOURS} colours; write it as .png or .tif").into());
    }
    let frame =
        gif::Frame::from_rgba(picture.width().try_into()?, picture.height().try_into()?, &mut picture);
    Ok(gif::Frame { delay: GIF_DELAY, ..frame })
}

/// Maps the least finite value to 0 and the greatest to 255. NaN and a constant image give 0.
fn stretch(array: &Array) -> Vec<u8> {
    let values = array.numbers().map(Number::to_f64);
    let finite = values.clone().filter(|value| value.is_finite());
    let (least, greatest) = (finite.clone().fold(f64::NAN, f64::min), finite.fold(f64::NAN, f64::max));
    values.map(|value| ((value - least) * 255.0 / (greatest - least)).round_ties_even() as u8).collect()
}
