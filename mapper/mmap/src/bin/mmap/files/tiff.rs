//! The TIFF files that the `image` crate does not read: most grey ones, and those with a palette.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};
use tiff::ColorType;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::{PhotometricInterpretation, SampleFormat, Tag};

use super::Fallible;
use super::decode::{Decoded, check_room};
use super::samples::{Encoding, Kind, Samples};

pub fn is_big(bytes: &[u8]) -> bool {
    bytes.starts_with(b"II+\0") || bytes.starts_with(b"MM\0+")
}

fn open(bytes: &[u8]) -> Fallible<Decoder<Cursor<&[u8]>>> {
    Ok(Decoder::new(Cursor::new(bytes))?.with_limits(Limits::unlimited()))
}

/// Gives `None` for true colour.
pub fn picture(bytes: &[u8]) -> Fallible<Option<(Decoded, Orientation)>> {
    let mut decoder = open(bytes)?;
    // The decoder would read such bytes the wrong way round, and not say so.
    if decoder.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16) {
        return Err("its bits are stored lowest first (FillOrder 2); save it again, or as PNG".into());
    }
    let orientation = decoder.find_tag_unsigned(Tag::Orientation)?.and_then(Orientation::from_exif);
    let decoded = match decoder.find_tag_unsigned(Tag::PhotometricInterpretation)? {
        Some(kind)
            if PhotometricInterpretation::from_u16(kind) == Some(PhotometricInterpretation::RGBPalette) =>
        {
            Some(Decoded::Image(with_palette(bytes, &decoder.get_tag_u16_vec(Tag::ColorMap)?)?))
        }
        _ => grey(decoder)?.map(Decoded::Samples),
    };
    Ok(decoded.map(|decoded| (decoded, orientation.unwrap_or(Orientation::NoTransforms))))
}

/// The decoder refuses a palette, so it is shown the indices as grey values. `palette` has all reds, then all
/// greens and blues.
fn with_palette(bytes: &[u8], palette: &[u16]) -> Fallible<DynamicImage> {
    const UNREADABLE: &str = "its palette is of a kind that cannot be read; save it as PNG";
    let entry = |kind: u8| match bytes[0] {
        b'I' => [6, 1, 3, 0, 1, 0, 0, 0, kind, 0],
        _ => [1, 6, 0, 3, 0, 0, 0, 1, 0, kind],
    };
    let directory = open(bytes)?.ifd_pointer().ok_or(UNREADABLE)?.0 as usize;
    let place =
        bytes[directory + 2..].chunks(12).position(|it| it.starts_with(&entry(3))).ok_or(UNREADABLE)?;
    let mut as_grey = bytes.to_vec();
    as_grey[directory + 2 + 12 * place..][..10].copy_from_slice(&entry(1));
    let colours = palette.len() / 3;
    let indices = grey(open(&as_grey)?)?
        .filter(|it| it.encoding.bytes * it.shape[2] == 1 && (2..=256).contains(&colours));
    let Samples { shape, bytes: indices, .. } = indices.ok_or(UNREADABLE)?;
    // `grey` has scaled short indices to 0..=255.
    let colour = |&index: &u8| {
        [0, 1, 2]
            .map(|channel| (palette[channel * colours + usize::from(index) * (colours - 1) / 255] >> 8) as u8)
    };
    let pixels =
        RgbImage::from_raw(shape[1] as u32, shape[0] as u32, indices.iter().flat_map(colour).collect());
    Ok(pixels.ok_or(UNREADABLE)?.into())
}

fn grey(mut decoder: Decoder<Cursor<&[u8]>>) -> Fallible<Option<Samples>> {
    let (bits, channels) = match decoder.colortype()? {
        ColorType::Gray(bits @ (1 | 2 | 4 | 8 | 16 | 32 | 64)) => (usize::from(bits), 1),
        ColorType::Multiband { bit_depth: bits @ (8 | 16 | 32), num_samples: 2 } => (usize::from(bits), 2),
        _ => return Ok(None),
    };
    let (width, height) = decoder.dimensions()?;
    let layout = decoder.image_buffer_layout()?;
    check_room((width, height), layout.complete_len as u64)?;
    let kind = match layout.sample_format {
        SampleFormat::Int => Kind::Signed,
        SampleFormat::IEEEFP => Kind::Float,
        _ => Kind::Unsigned,
    };
    let mut buffer = DecodingResult::U8(Vec::new());
    decoder.read_image_to_buffer(&mut buffer)?;
    let (width, height, buffer) = (width as usize, height as usize, buffer.as_buffer(0));
    let mut samples = Samples {
        shape: vec![layout.planes, height, width, channels / layout.planes],
        encoding: Encoding::native(kind, bits.div_ceil(8)),
        bytes: if bits < 8 { unpack(buffer.as_bytes(), width, bits) } else { buffer.as_bytes().to_vec() },
    };
    samples.rearrange(|view| view.permute_axes(vec![1, 2, 0, 3, 4]));
    samples.shape = vec![height, width, channels];
    Ok(Some(samples))
}

/// Scales samples of 1, 2 or 4 bits to 0..=255. Each row starts on a byte.
fn unpack(packed: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let largest = (1 << bits) - 1;
    let sample = |row: &[u8], bit: usize| (row[bit / 8] >> (8 - bits - bit % 8) & largest) * (255 / largest);
    let rows = packed.chunks((width * bits).div_ceil(8));
    rows.flat_map(|row| (0..width).map(move |x| sample(row, x * bits))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn packed_rows_start_on_a_byte() {
        assert_eq!(super::unpack(&[0b0001_1000, 0b1110_0100], 3, 2), [0, 85, 170, 255, 170, 85]);
    }
}
