//! Picture files to samples shaped `[height, width, channels]`, upright.

use std::hint::black_box;
use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::pnm::PnmDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use mmap_compiler::Size;
use ndarray::Axis;
use tiff::decoder::Decoder;

use super::Fallible;
use super::samples::{Encoding, Kind, Samples};

pub enum Decoded {
    Image(DynamicImage),
    /// Grey, of a type that may be beyond the `image` crate.
    Samples(Samples),
}

/// Decodes the first page or frame. With `as_grey`, true colour becomes its luma.
pub fn picture(bytes: &[u8], as_grey: bool, notes: &mut Vec<String>) -> Fallible<Samples> {
    if bytes.is_empty() {
        return Err("the file is empty".into());
    }
    let format = image::guess_format(bytes)
        .ok()
        .or(super::tiff::is_big(bytes).then_some(ImageFormat::Tiff))
        .filter(ImageFormat::reading_enabled)
        .ok_or("it is not a PNG, JPEG, TIFF, BMP, GIF, WebP, PNM or .npy file")?;
    if format == ImageFormat::Jpeg && !has_jpeg_end(bytes) {
        return Err("the JPEG file is cut short".into());
    }
    let special = if format == ImageFormat::Tiff { super::tiff::picture(bytes)? } else { None };
    let (decoded, orientation) = special.map_or_else(|| common_picture(bytes, format), Ok)?;
    let mut samples = match decoded {
        Decoded::Image(image) => to_samples(if as_grey { to_grey(image, notes) } else { image }),
        Decoded::Samples(samples) => samples,
    };
    notes.extend(format_note(bytes, format)?);
    turn_upright(&mut samples, orientation);
    Ok(samples)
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

/// Refuses a picture from its header alone, before any memory is spent on it.
pub fn check_room((width, height): (u32, u32), bytes: u64) -> Fallible<()> {
    Size::new(width as usize, height as usize)?;
    let room = black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes.try_into()?);
    Ok(room.map_err(|_| format!("there is no memory for its {width}x{height} pixels"))?)
}

fn common_picture(bytes: &[u8], format: ImageFormat) -> Fallible<(Decoded, Orientation)> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.no_limits();
    let mut decoder = reader.into_decoder()?;
    check_room(decoder.dimensions(), decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    Ok((Decoded::Image(DynamicImage::from_decoder(decoder)?), orientation))
}

fn to_samples(image: DynamicImage) -> Samples {
    let channels = usize::from(image.color().channel_count());
    let bytes = usize::from(image.color().bytes_per_pixel()) / channels;
    Samples {
        shape: vec![image.height() as usize, image.width() as usize, channels],
        encoding: Encoding::native(if bytes == 4 { Kind::Float } else { Kind::Unsigned }, bytes),
        bytes: image.into_bytes(),
    }
}

/// Leaves the grey value in the first channel. Grey that was stored as colour keeps its exact values.
fn to_grey(image: DynamicImage, notes: &mut Vec<String>) -> DynamicImage {
    let colour = image.color();
    let bytes = usize::from(colour.bytes_per_pixel() / colour.channel_count());
    let is_grey = |pixel: &[u8]| pixel[..2 * bytes] == pixel[bytes..3 * bytes];
    if !colour.has_color() || image.as_bytes().chunks(colour.bytes_per_pixel().into()).all(is_grey) {
        return image;
    }
    notes.push("converted from colour to grey (luma)".into());
    match bytes {
        1 => image.to_luma_alpha8().into(),
        2 => image.to_luma_alpha16().into(),
        _ => image.to_luma_alpha32f().into(),
    }
}

/// What the decoder left out or rescaled without saying so.
fn format_note(bytes: &[u8], format: ImageFormat) -> Fallible<Option<String>> {
    let file = Cursor::new(bytes);
    let has_more = match format {
        ImageFormat::Tiff => Decoder::new(file)?.more_images(),
        ImageFormat::Gif => GifDecoder::new(file)?.into_frames().nth(1).is_some(),
        ImageFormat::Png => PngDecoder::new(file)?.is_apng()?,
        ImageFormat::WebP => WebPDecoder::new(file)?.has_animation(),
        ImageFormat::Pnm => {
            let decoder = PnmDecoder::new(file)?;
            let largest = decoder.header().maximal_sample();
            let is_full = matches!(largest, 255 | 65_535) || decoder.header().as_bitmap().is_some();
            let full = if largest < 256 { 255 } else { 65_535 };
            return Ok((!is_full).then(|| format!("scaled from its maximum of {largest} to 0..={full}")));
        }
        _ => false,
    };
    Ok(has_more.then(|| "has several pages or frames; the first is used".into()))
}

fn turn_upright(samples: &mut Samples, orientation: Orientation) {
    let (transpose, flip_rows, flip_columns) = match orientation {
        Orientation::NoTransforms => return,
        Orientation::FlipHorizontal => (false, false, true),
        Orientation::Rotate180 => (false, true, true),
        Orientation::FlipVertical => (false, true, false),
        Orientation::Rotate90FlipH => (true, false, false),
        Orientation::Rotate90 => (true, false, true),
        Orientation::Rotate270FlipH => (true, true, true),
        Orientation::Rotate270 => (true, true, false),
    };
    samples.rearrange(|view| {
        if transpose {
            view.swap_axes(0, 1);
        }
        for (axis, _) in [flip_rows, flip_columns].into_iter().enumerate().filter(|&(_, flip)| flip) {
            view.invert_axis(Axis(axis));
        }
    });
}

#[cfg(test)]
mod tests {
    use image::GrayImage;

    use super::*;

    #[test]
    fn every_orientation_agrees_with_the_image_crate() {
        let image = DynamicImage::from(GrayImage::from_fn(3, 2, |x, y| [(3 * y + x) as u8].into()));
        for orientation in (1..=8).filter_map(Orientation::from_exif) {
            let (mut ours, mut theirs) = (to_samples(image.clone()), image.clone());
            turn_upright(&mut ours, orientation);
            theirs.apply_orientation(orientation);
            let theirs = to_samples(theirs);
            assert_eq!((ours.shape, ours.bytes), (theirs.shape, theirs.bytes), "{orientation:?}");
        }
    }
}
