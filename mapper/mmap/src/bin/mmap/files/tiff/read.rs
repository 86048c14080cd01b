//! One page of a TIFF file.

use image::metadata::Orientation;
use tiff_reader::{ColorMap, ColorModel, ExtraSample, Ifd, TiffFile};

use super::{blocks, features};
use crate::files::picture::{Colours, Picture, check_room};
use crate::files::samples::{Encoding, Kind, Samples};
use crate::files::{Fallible, Reading};

const ORIENTATION: u16 = 274;

pub fn read(file: &TiffFile, page: &Ifd, reading: Reading) -> Fallible<Picture> {
    features::check(file, page)?;
    let (kind, bits) = sample_type(page)?;
    let pixel_bytes = usize::from(page.samples_per_pixel()) * Encoding::holding(kind, bits).bytes;
    check_room((page.width(), page.height()), pixel_bytes)?;
    blocks::check_tiles(page, pixel_bytes)?;
    let picture = match reading {
        Reading::Stored => Picture::new(stored(file, page, kind, bits)?),
        Reading::Interpreted => interpreted(file, page, kind, bits)?,
    };
    let orientation =
        number(page, ORIENTATION).and_then(|code| Orientation::from_exif(code.try_into().ok()?));
    Ok(Picture { orientation: orientation.unwrap_or(Orientation::NoTransforms), ..picture })
}

pub fn number(page: &Ifd, tag: u16) -> Option<u32> {
    page.tag(tag)?.value.as_u32()
}

/// The kind and the bits of each sample.
pub fn sample_type(page: &Ifd) -> Fallible<(Kind, usize)> {
    let common = |values: Vec<u16>, what: &str| match values.as_slice() {
        [first, rest @ ..] if rest.iter().all(|value| value == first) => Ok(*first),
        _ => Err(format!("bands of different {what}, {values:?}, in TIFF are not supported")),
    };
    let (format, bits) =
        (common(page.sample_format()?, "formats")?, common(page.bits_per_sample()?, "depths")?);
    let name = match (format, bits) {
        (1 | 4, 1..=64) => return Ok((Kind::Unsigned, bits.into())),
        (2, 1..=64) => return Ok((Kind::Signed, bits.into())),
        (3, 16 | 32 | 64) => return Ok((Kind::Float, bits.into())),
        (1 | 2 | 4, _) => format!("integers of {bits} bits"),
        (3, _) => format!("floats of {bits} bits"),
        (5 | 6, _) => "complex numbers".into(),
        _ => format!("samples of the private format number {format}"),
    };
    Err(format!("{name} in TIFF are not supported; save it as 32-bit floats").into())
}

fn stored(file: &TiffFile, page: &Ifd, kind: Kind, bits: usize) -> Fallible<Samples> {
    if blocks::is_needed(page, kind, bits) {
        return blocks::read(file, page, kind, bits);
    }
    let shape = vec![page.height() as usize, page.width() as usize, page.samples_per_pixel().into()];
    Ok(Samples {
        shape,
        encoding: Encoding::holding(kind, bits),
        bytes: file.read_image_bytes_from_ifd(page)?,
    })
}

fn interpreted(file: &TiffFile, page: &Ifd, kind: Kind, bits: usize) -> Fallible<Picture> {
    let first_extra = page.extra_samples()?.first().copied();
    let has_alpha =
        matches!(first_extra, Some(ExtraSample::AssociatedAlpha | ExtraSample::UnassociatedAlpha));
    let (grey, rgb) = (Colours { count: 1, has_alpha }, Colours { count: 3, has_alpha });
    let (colours, white_is_zero) = match page.color_model()? {
        ColorModel::Palette { color_map, .. } => {
            let samples = looked_up(&stored(file, page, Kind::Unsigned, bits)?, &color_map, bits)?;
            return Ok(Picture { colours: Some(rgb), ..Picture::new(samples) });
        }
        // The library's conversion gives greys a cast, as it does not adapt the white point.
        ColorModel::CieLab { .. } => {
            return Err(
                "CIELab colour is not converted; save it as RGB, or add --stored for L, a and b".into()
            );
        }
        ColorModel::Cmyk { .. } | ColorModel::YCbCr { .. } => {
            return Ok(Picture { colours: Some(rgb), ..Picture::new(converted_to_rgb(file, page)?) });
        }
        ColorModel::Grayscale { white_is_zero, extra_samples } => {
            (Some(grey).filter(|_| extra_samples.len() == usize::from(has_alpha)), white_is_zero)
        }
        ColorModel::TransparencyMask => (Some(grey), false),
        ColorModel::Rgb { .. } => (Some(rgb), false),
        ColorModel::Separated { .. } => (None, false),
    };
    let mut picture = Picture { colours, ..Picture::new(stored(file, page, kind, bits)?) };
    let (bands, bytes) = (picture.bands(), &mut picture.samples.bytes);
    match (kind, bits) {
        // As in Pillow and OpenCV, deeper samples are measurements, which are neither scaled nor inverted.
        (Kind::Unsigned, ..=8) => {
            if bits < 8 {
                bytes.iter_mut().for_each(|sample| *sample = to_byte((*sample).into(), bits));
            }
            if white_is_zero {
                bytes.iter_mut().step_by(bands).for_each(|grey| *grey = 255 - *grey);
            }
        }
        (Kind::Unsigned, ..=16) => picture.maximum = Some(u16::MAX >> (16 - bits)),
        _ => {}
    }
    Ok(picture)
}

/// Scales a sample of up to 16 bits to 0..=255.
fn to_byte(sample: usize, bits: usize) -> u8 {
    let maximum = (1 << bits) - 1;
    ((255 * sample + maximum / 2) / maximum) as u8
}

/// Colours of 8 bits, followed by any further bands.
fn looked_up(indices: &Samples, palette: &ColorMap, bits: usize) -> Fallible<Samples> {
    if bits > 16 || palette.len() < 1 << bits {
        return Err(format!("its palette has {} colours, for indices of {bits} bits", palette.len()).into());
    }
    let primaries = [palette.red(), palette.green(), palette.blue()];
    // Old writers store bytes where the format has 16 bits.
    let shift = if primaries.iter().copied().flatten().all(|&level| level < 256) { 0 } else { 8 };
    let (bands, mut bytes) = (indices.shape[2], Vec::new());
    for (sample, band) in indices.numbers().map(|number| number.to_i64() as usize).zip((0..bands).cycle()) {
        match band {
            0 => bytes.extend(primaries.map(|levels| (levels[sample] >> shift) as u8)),
            _ => bytes.push(to_byte(sample, bits)),
        }
    }
    Ok(Samples {
        shape: vec![indices.shape[0], indices.shape[1], bands + 2],
        encoding: Encoding::BYTE,
        bytes,
    })
}

fn converted_to_rgb(file: &TiffFile, page: &Ifd) -> Fallible<Samples> {
    let layout = page.decoded_raster_layout()?;
    Ok(Samples {
        shape: vec![layout.height, layout.width, layout.samples_per_pixel],
        encoding: Encoding::native(Kind::Unsigned, layout.bytes_per_sample),
        bytes: file.read_decoded_image_bytes_from_ifd(page)?,
    })
}
