//! Outputs to the bytes of a file, in the format that its extension names.

use std::collections::HashSet;
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use image::codecs::pnm::{PnmEncoder, PnmSubtype, SampleEncoding};
use image::{DynamicImage, ExtendedColorType, ImageBuffer, ImageFormat, Pixel};
use mmap_compiler::{Array, Data, Element, Number, Port};

use super::{Fallible, FileContent, NewFile, pnm, tiff};
use crate::console;
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    /// One that the `image` crate writes.
    Picture(ImageFormat),
    Tiff,
    Pbm,
    Pgm,
    Ppm,
}

/// An output's elements as a picture format takes them.
enum Levels {
    Narrow(Vec<u8>),
    Wide(Vec<u16>),
}

const GIF_COLOURS: usize = 256;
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
            "tif" | "tiff" => Format::Tiff,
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
        if !port.is_image || port.shape.len() > 1 {
            return Err(format!("no picture format holds `{port}`; write it as .npy").into());
        }
        let holds_channels = match format {
            Format::Npy | Format::Tiff => true,
            Format::Pbm => channels == 1 && port.element == Element::Bool,
            Format::Pgm => channels == 1,
            Format::Ppm | Format::Picture(ImageFormat::Jpeg | ImageFormat::Gif) => matches!(channels, 1 | 3),
            Format::Picture(ImageFormat::Bmp) => matches!(channels, 1 | 3 | 4),
            Format::Picture(_) => channels <= 4,
        };
        if !holds_channels {
            let picture = if channels <= 4 && port.element != Element::F32 { ".png" } else { ".tif" };
            return Err(format!("this format does not hold `{port}`; write it as {picture} or .npy").into());
        }
        Ok(format)
    }

    /// With `normalise`, a picture is stretched over 0..=255.
    pub fn encode(self, path: &Path, array: &Arc<Array>, normalise: bool) -> Result<NewFile, Failure> {
        let bytes = match (self, array.data()) {
            (Format::Npy, _) => {
                return Ok(NewFile { path: path.into(), content: FileContent::Npy(array.clone()) });
            }
            (Format::Tiff, Data::F32(values)) if !normalise => tiff::write(dimensions(array), values),
            _ => self.levels(array, normalise).and_then(|levels| self.encode_levels(array, levels)),
        };
        if self == Format::Picture(ImageFormat::Jpeg) {
            console::note(format_args!("{}: this format may change values; PNG keeps them", path.display()));
        }
        let bytes = bytes.map_err(|cause| Failure::unwritable(path, cause))?;
        Ok(NewFile { path: path.into(), content: FileContent::Bytes(bytes) })
    }

    fn has_16_bits(self) -> bool {
        matches!(
            self,
            Format::Tiff | Format::Pgm | Format::Ppm | Format::Picture(ImageFormat::Png | ImageFormat::Pnm)
        )
    }

    fn levels(self, array: &Array, normalise: bool) -> Fallible<Levels> {
        match array.data() {
            Data::Bool(values) => Ok(Levels::Narrow(values.iter().map(|&set| 255 * u8::from(set)).collect())),
            _ if normalise => Ok(Levels::Narrow(stretch(array))),
            Data::U8(values) => Ok(Levels::Narrow(values.clone())),
            Data::F32(_) => {
                Err(format!("its values are f32; write them as .tif or .npy, {HOW_TO_VIEW}").into())
            }
            _ => self.integer_levels(array),
        }
    }

    fn integer_levels(self, array: &Array) -> Fallible<Levels> {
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
            Levels::Wide(values.map(|value| value as u16).collect())
        } else {
            Levels::Narrow(values.map(|value| value as u8).collect())
        })
    }

    fn encode_levels(self, array: &Array, levels: Levels) -> Fallible<Vec<u8>> {
        match (self, levels) {
            (Format::Tiff, Levels::Narrow(samples)) => tiff::write(dimensions(array), &samples),
            (Format::Tiff, Levels::Wide(samples)) => tiff::write(dimensions(array), &samples),
            (_, Levels::Narrow(samples)) => self.encode_picture(picture_8(array, samples)),
            (_, Levels::Wide(samples)) => self.encode_picture(picture_16(array, samples)),
        }
    }

    fn encode_picture(self, picture: DynamicImage) -> Fallible<Vec<u8>> {
        let mut file = Cursor::new(Vec::new());
        let is_wide = picture.color().bytes_per_pixel() > picture.color().channel_count();
        match self {
            Format::Pbm => {
                let bits: Vec<u8> = picture.as_bytes().iter().map(|&value| value & 1).collect();
                let mut encoder =
                    PnmEncoder::new(&mut file).with_subtype(PnmSubtype::Bitmap(SampleEncoding::Binary));
                encoder.encode(bits.as_slice(), picture.width(), picture.height(), ExtendedColorType::L8)?;
            }
            Format::Pgm => return Ok(pnm::write(&picture.into())),
            Format::Ppm => {
                let colour: DynamicImage =
                    if is_wide { picture.into_rgb16().into() } else { picture.into_rgb8().into() };
                return Ok(pnm::write(&colour.into()));
            }
            Format::Picture(ImageFormat::Gif) => {
                let (picture, mut colours) = (picture.into_rgba8(), HashSet::new());
                if picture.pixels().any(|pixel| colours.insert(pixel.0) && colours.len() > GIF_COLOURS) {
                    return Err(
                        format!("it has more than GIF's {GIF_COLOURS} colours; write it as .png").into()
                    );
                }
                picture.write_to(&mut file, ImageFormat::Gif)?
            }
            Format::Picture(format) => picture.write_to(&mut file, format)?,
            Format::Npy | Format::Tiff => unreachable!("these have writers of their own"),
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

/// Maps the least finite value to 0 and the greatest to 255. NaN and a constant image give 0.
fn stretch(array: &Array) -> Vec<u8> {
    let values = array.numbers().map(Number::to_f64);
    let finite = values.clone().filter(|value| value.is_finite());
    let (least, greatest) = (finite.clone().fold(f64::NAN, f64::min), finite.fold(f64::NAN, f64::max));
    values.map(|value| ((value - least) * 255.0 / (greatest - least)).round_ties_even() as u8).collect()
}
