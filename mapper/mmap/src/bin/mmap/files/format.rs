//! The formats that are written, and which values each holds.

use std::path::Path;

use image::ImageFormat;
use mmap_compiler::{Element, Port};

use super::{Fallible, is_standard};
use crate::failure::Failure;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Npy,
    Csv,
    Raw,
    /// One that the `image` crate writes.
    Picture(ImageFormat),
    Tiff,
    Pbm,
    Pgm,
    Ppm,
}

/// What a file's name says of its content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// A picture or a `.npy` file, whose own bytes tell its format.
    Described,
    Text,
    Raw,
}

impl Family {
    pub fn of(path: &Path) -> Option<Family> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" | "tsv" | "txt" => Some(Family::Text),
            "raw" | "bin" => Some(Family::Raw),
            other => {
                (other == "npy" || ImageFormat::from_extension(other).is_some()).then_some(Family::Described)
            }
        }
    }
}

impl Format {
    /// The format in which `path` takes values of `port`, or a stack of them. Its extension decides. That of standard
    /// output is `chosen`, or else the usual one.
    pub fn of(path: &Path, chosen: Option<&str>, port: &Port, is_stack: bool) -> Result<Format, Failure> {
        let own = path.extension().unwrap_or_default().to_string_lossy();
        let extension = match chosen {
            _ if !is_standard(path) => &own,
            Some(chosen) => chosen,
            None if !port.is_image => "csv",
            None => Format::usual_extension(port, false, is_stack),
        };
        Format::named(extension, port, is_stack).map_err(|cause| Failure::unwritable(path, cause))
    }

    /// That of PNG, or for a stack of TIFF, where it holds every value of the type.
    pub fn usual_extension(port: &Port, normalise: bool, is_stack: bool) -> &'static str {
        let fits = normalise || matches!(port.element, Element::Bool | Element::U8 | Element::U16);
        match fits && port.is_image && port.shape.len() < 2 && Format::named("png", port, false).is_ok() {
            true if is_stack => "tif",
            true => "png",
            false => "npy",
        }
    }

    fn named(extension: &str, port: &Port, is_stack: bool) -> Fallible<Format> {
        let channels = picture_shape(port).map(|[.., channels]| channels);
        let format = match extension.to_ascii_lowercase().as_str() {
            "npy" => return Ok(Format::Npy),
            "raw" | "bin" => return Ok(Format::Raw),
            "csv" if !port.is_image || channels == Some(1) => return Ok(Format::Csv),
            "csv" => Format::Csv,
            "tif" | "tiff" => Format::Tiff,
            "pbm" => Format::Pbm,
            "pgm" => Format::Pgm,
            "ppm" => Format::Ppm,
            "pnm" if channels == Some(1) => Format::Pgm,
            "pnm" => Format::Ppm,
            other => ImageFormat::from_extension(other)
                .filter(ImageFormat::writing_enabled)
                .map(Format::Picture)
                .ok_or(
                    "its extension is none of png, tif, npy, csv, raw, pgm, ppm, pbm, bmp, gif, webp and jpg",
                )?,
        };
        let channels =
            channels.ok_or_else(|| format!("no picture format holds `{port}`; write it as .npy or .csv"))?;
        let holds_channels = match format {
            Format::Npy | Format::Raw | Format::Tiff => true,
            Format::Pbm => channels == 1 && port.element == Element::Bool,
            Format::Pgm | Format::Csv => channels == 1,
            Format::Ppm | Format::Picture(ImageFormat::Jpeg | ImageFormat::Gif) => matches!(channels, 1 | 3),
            Format::Picture(ImageFormat::Bmp) => matches!(channels, 1 | 3 | 4),
            Format::Picture(_) => channels <= 4,
        };
        if !holds_channels {
            let picture =
                if channels <= 4 && port.element != Element::F32 && !is_stack { ".png" } else { ".tif" };
            return Err(format!("this format does not hold `{port}`; write it as {picture} or .npy").into());
        }
        if is_stack && !matches!(format, Format::Tiff | Format::Picture(ImageFormat::Gif)) {
            return Err("this format holds one frame, and the run has several; \
                        write .tif, .gif or .npy, or pick one with --frame N"
                .into());
        }
        Ok(format)
    }

    pub(super) fn has_16_bits(self) -> bool {
        matches!(
            self,
            Format::Tiff | Format::Pgm | Format::Ppm | Format::Picture(ImageFormat::Png | ImageFormat::Pnm)
        )
    }
}

/// The rows, columns and channels of the picture that a table is read from. An image has only its channels here.
pub fn picture_shape(port: &Port) -> Option<[usize; 3]> {
    let (sides, channels) = match port.shape[..] {
        _ if port.is_image => return Some([1, 1, port.shape.iter().product()]),
        [] => return None,
        [.., _, _, channels @ 3..=4] => (&port.shape[..port.shape.len() - 1], channels),
        // A palette is a row of colours.
        [(5..), channels @ 3..=4] if port.element == Element::U8 => (&port.shape[..1], channels),
        _ => (&port.shape[..], 1),
    };
    let long: Vec<usize> = sides.iter().copied().filter(|&side| side > 1 || sides.len() == 2).collect();
    match long[..] {
        [] => Some([1, 1, channels]),
        [columns] => Some([1, columns, channels]),
        [rows, columns] => Some([rows, columns, channels]),
        _ => None,
    }
}
