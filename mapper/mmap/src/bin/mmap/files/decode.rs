//! Tells a picture file's format by its content, and decodes its first page or frame.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::picture::{Picture, check_room};
use super::{Fallible, Reading, indices, pnm, tiff};

pub fn picture(bytes: Vec<u8>, reading: Reading) -> Fallible<Picture> {
    let mut picture = match () {
        () if bytes.is_empty() => return Err("the file is empty".into()),
        () if tiff::is_tiff(&bytes) => tiff::read(bytes, reading)?,
        () if pnm::is_pnm(&bytes) => pnm::read(&bytes, reading)?,
        () => common_picture(bytes, reading)?,
    };
    if reading == Reading::Interpreted {
        picture.turn_upright();
    }
    Ok(picture)
}

/// The formats that the `image` crate decodes.
fn common_picture(mut bytes: Vec<u8>, reading: Reading) -> Fallible<Picture> {
    let format = image::guess_format(&bytes)
        .ok()
        .filter(ImageFormat::reading_enabled)
        .ok_or("it is not a PNG, JPEG, TIFF, BMP, GIF, WebP, PNM or .npy file")?;
    if format == ImageFormat::Jpeg && !has_jpeg_end(&bytes) {
        return Err("the JPEG file is cut short".into());
    }
    let picture = match (reading, format) {
        (Reading::Stored, ImageFormat::Png) => Picture::new(indices::of_png(&bytes)?),
        (Reading::Stored, ImageFormat::Gif) => Picture::new(indices::of_gif(&bytes)?),
        (Reading::Stored, ImageFormat::Bmp) if indices::number_bmp_palette(&mut bytes)? => {
            Picture::new(in_colour(&bytes, format)?.samples.first_bands(1))
        }
        _ => in_colour(&bytes, format)?,
    };
    Ok(Picture { has_more_pages: has_more_frames(&bytes, format)?, ..picture })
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

fn has_more_frames(bytes: &[u8], format: ImageFormat) -> Fallible<bool> {
    let file = Cursor::new(bytes);
    Ok(match format {
        ImageFormat::Gif => GifDecoder::new(file)?.into_frames().nth(1).is_some(),
        ImageFormat::Png => PngDecoder::new(file)?.is_apng()?,
        ImageFormat::WebP => WebPDecoder::new(file)?.has_animation(),
        _ => false,
    })
}
