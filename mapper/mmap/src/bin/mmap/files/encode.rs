//! Outputs to the bytes of a file, in the format that its extension names.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use image::codecs::pnm::{GraymapHeader, PixmapHeader, PnmEncoder, PnmSubtype, SampleEncoding};
use image::{DynamicImage, ExtendedColorType, ImageBuffer, ImageFormat, Pixel};
use mmap_compiler::{Array, Data, Element, Number, Port};
use tiff::encoder::{TiffEncoder, colortype};

use super::{Content, Fallible, NewFile};
use crate::console;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Picture(ImageFormat),
    Pbm,
    Pgm,
    Ppm,
}

const HOW_TO_VIEW: &str = "or add --normalise to stretch them over 0..=255";

impl Format {
    /// The format in which `path` takes values of the shape of `port`.
    pub fn of(path: &Path, port: &Port) -> Result<Format, Failure> {
        Format::choose(path, port).map_err(|cause| Failure::unwritable(path, cause))
    }

    fn choose(path: &Path, port: &Port) -> Fallible<Format> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let channels = port.shape.iter().product::<usize>();
        let format = match extension.to_str().unwrap_or_default() {
            "npy" => return Ok(Format::Npy),
            "pbm" => Format::Pbm,
            "pgm" => Format::Pgm,
            "ppm" => Format::Ppm,
            "pnm" if channels == 1 => Format::Pgm,
            "pnm" => Format::Ppm,
            other => ImageFormat::from_extension(other)
                .filter(ImageFormat::writing_enabled)
                .map(Format::Picture)
                .ok_or("its extension is none of png, tif, npy, pgm, ppm, pbm, bmp, gif, webp and jpg")?,
        };
        if !port.is_image || port.shape.len() > 1 || channels > 4 {
            return Err(format!("no picture format holds `{port}`; write it as .npy").into());
        }
        let holds_channels = match format {
            Format::Pbm => channels == 1 && port.element == Element::Bool,
            Format::Pgm => channels == 1,
            Format::Ppm | Format::Picture(ImageFormat::Jpeg) => channels == 1 || channels == 3,
            Format::Picture(ImageFormat::Tiff) => channels != 2,
            _ => true,
        };
        if !holds_channels {
            return Err(format!("this format does not hold `{port}`; write it as .png or .npy").into());
        }
        Ok(format)
    }

    /// With `normalise`, a picture is stretched over 0..=255.
    pub fn encode(self, path: &Path, array: &Arc<Array>, normalise: bool) -> Result<NewFile, Failure> {
        let bytes = match (self, array.data()) {
            (Format::Npy, _) => {
                return Ok(NewFile { path: path.into(), content: Content::Npy(array.clone()) });
            }
            (Format::Picture(ImageFormat::Tiff), Data::F32(values)) if !normalise => {
                float_tiff(array, values)
            }
            _ => self.to_picture(array, normalise).and_then(|picture| self.encode_picture(picture)),
        };
        let is_colour = dimensions(array).2 > 2;
        if self == Format::Picture(ImageFormat::Jpeg)
            || self == Format::Picture(ImageFormat::Gif) && is_colour
        {
            console::note(format_args!("{}: this format may change values; PNG keeps them", path.display()));
        }
        let bytes = bytes.map_err(|cause| Failure::unwritable(path, cause))?;
        Ok(NewFile { path: path.into(), content: Content::Bytes(bytes) })
    }

    fn has_16_bits(self) -> bool {
        use ImageFormat::{Png, Pnm, Tiff};
        matches!(self, Format::Pgm | Format::Ppm | Format::Picture(Png | Pnm | Tiff))
    }

    fn to_picture(self, array: &Array, normalise: bool) -> Fallible<DynamicImage> {
        match array.data() {
            Data::Bool(values) => {
                Ok(picture_8(array, values.iter().map(|&set| 255 * u8::from(set)).collect()))
            }
            _ if normalise => Ok(picture_8(array, stretch(array))),
            Data::U8(values) => Ok(picture_8(array, values.clone())),
            Data::F32(_) => {
                Err(format!("its values are f32; write them as .tif or .npy, {HOW_TO_VIEW}").into())
            }
            _ => self.integer_picture(array),
        }
    }

    fn integer_picture(self, array: &Array) -> Fallible<DynamicImage> {
        let values = array.numbers().map(Number::to_i64);
        let (least, greatest) = (values.clone().min().unwrap_or(0), values.clone().max().unwrap_or(0));
        let is_wide = self.has_16_bits() && array.element() != Element::I8;
        let limit = if is_wide { 65_535 } else { 255 };
        if least < 0 || greatest > limit {
            let formats = if least >= 0 && greatest <= 65_535 { ".png or .npy" } else { ".npy" };
            let range =
                format!("its values run from {least} to {greatest}, and this format holds 0 to {limit}");
            return Err(format!("{range}; write them as {formats}, {HOW_TO_VIEW}").into());
        }
        Ok(if is_wide {
            picture_16(array, values.map(|value| value as u16).collect())
        } else {
            picture_8(array, values.map(|value| value as u8).collect())
        })
    }

    fn encode_picture(self, picture: DynamicImage) -> Fallible<Vec<u8>> {
        let mut file = Cursor::new(Vec::new());
        let (width, height, encoding) = (picture.width(), picture.height(), SampleEncoding::Binary);
        let is_wide = picture.color().bytes_per_pixel() > picture.color().channel_count();
        let maxval = if is_wide { 65_535 } else { 255 };
        match self {
            Format::Pbm => {
                let bits: Vec<u8> = picture.as_bytes().iter().map(|&value| value & 1).collect();
                let mut encoder = PnmEncoder::new(&mut file).with_subtype(PnmSubtype::Bitmap(encoding));
                encoder.encode(bits.as_slice(), width, height, ExtendedColorType::L8)?;
            }
            Format::Pgm => {
                let header = GraymapHeader { encoding, width, height, maxwhite: maxval };
                picture.write_with_encoder(PnmEncoder::new(&mut file).with_header(header.into()))?;
            }
            Format::Ppm => {
                let header = PixmapHeader { encoding, width, height, maxval };
                let colour: DynamicImage =
                    if is_wide { picture.into_rgb16().into() } else { picture.into_rgb8().into() };
                colour.write_with_encoder(PnmEncoder::new(&mut file).with_header(header.into()))?;
            }
            Format::Picture(ImageFormat::Gif) => {
                picture.into_rgba8().write_to(&mut file, ImageFormat::Gif)?
            }
            Format::Picture(format) => picture.write_to(&mut file, format)?,
            Format::Npy => unreachable!("a .npy file is not a picture"),
        }
        Ok(file.into_inner())
    }
}

/// Width, height and channels.
fn dimensions(array: &Array) -> (u32, u32, usize) {
    let side = |axis| array.shape().get(axis).copied().unwrap_or(1);
    (side(1) as u32, side(0) as u32, side(2))
}

fn buffer<P: Pixel>(array: &Array, samples: Vec<P::Subpixel>) -> ImageBuffer<P, Vec<P::Subpixel>> {
    let (width, height, _) = dimensions(array);
    ImageBuffer::from_raw(width, height, samples).expect("there is a sample for each element")
}

fn picture_8(array: &Array, samples: Vec<u8>) -> DynamicImage {
    match dimensions(array).2 {
        1 => DynamicImage::ImageLuma8(buffer(array, samples)),
        2 => DynamicImage::ImageLumaA8(buffer(array, samples)),
        3 => DynamicImage::ImageRgb8(buffer(array, samples)),
        _ => DynamicImage::ImageRgba8(buffer(array, samples)),
    }
}

fn picture_16(array: &Array, samples: Vec<u16>) -> DynamicImage {
    match dimensions(array).2 {
        1 => DynamicImage::ImageLuma16(buffer(array, samples)),
        2 => DynamicImage::ImageLumaA16(buffer(array, samples)),
        3 => DynamicImage::ImageRgb16(buffer(array, samples)),
        _ => DynamicImage::ImageRgba16(buffer(array, samples)),
    }
}

fn float_tiff(array: &Array, values: &[f32]) -> Fallible<Vec<u8>> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file)?;
    match dimensions(array) {
        (width, height, 1) => encoder.write_image::<colortype::Gray32Float>(width, height, values)?,
        (width, height, 3) => encoder.write_image::<colortype::RGB32Float>(width, height, values)?,
        (width, height, _) => encoder.write_image::<colortype::RGBA32Float>(width, height, values)?,
    }
    Ok(file.into_inner())
}

/// Maps the least finite value to 0 and the greatest to 255. NaN and a constant image give 0.
fn stretch(array: &Array) -> Vec<u8> {
    let values = array.numbers().map(Number::to_f64);
    let finite = values.clone().filter(|value| value.is_finite());
    let (least, greatest) = (finite.clone().fold(f64::NAN, f64::min), finite.fold(f64::NAN, f64::max));
    values.map(|value| ((value - least) * 255.0 / (greatest - least)).round_ties_even() as u8).collect()
}
