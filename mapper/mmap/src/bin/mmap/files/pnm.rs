//! The Netpbm formats. The `image` crate parses the header, but would rescale the samples by their maximum.

use std::io::{BufRead, Read, Seek};

use image::ImageDecoder;
use image::codecs::pnm::{ArbitraryTuplType, PnmDecoder, PnmHeader, SampleEncoding};

use super::bytes::Bytes;
use super::container::{Container, Frame, Frames};
use super::picture::{Picture, check_room};
use super::samples::{Encoding, Kind, Samples};
use super::{Fallible, Reading};

pub fn is_pnm(bytes: &[u8]) -> bool {
    matches!(without_byte_order_mark(bytes), [b'P', b'1'..=b'7', ..])
}

/// An editor may put one before a plain file.
fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// A file may hold several images, one after the other.
pub struct Images {
    bytes: Bytes,
    reading: Reading,
    /// Where each starts, and then the end of the file.
    bounds: Vec<u64>,
}

impl Images {
    pub fn open(bytes: Bytes, reading: Reading) -> Images {
        let starts = std::iter::successors(Some(0), |&start| next_image(&bytes, start));
        Images { bounds: starts.chain([bytes.length]).collect(), bytes, reading }
    }
}

impl Container for Images {
    fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        Box::new(self.bounds.array_windows().skip(first).map(|&[start, end]| {
            Ok(Frame::Picture(read(&self.bytes.part(start, end - start)?, self.reading)?))
        }))
    }
}

/// Where the image after the one at `start` starts. What is wrong with that one is for [`read`] to say.
fn next_image(bytes: &Bytes, start: u64) -> Option<u64> {
    let mut file = bytes.at(start).buffered();
    file.skip_until(b'P').ok()?;
    file.seek_relative(-1).ok()?;
    let decoder = PnmDecoder::new(&mut file).ok()?;
    let ((width, height), bands) = (decoder.dimensions(), decoder.color_type().channel_count());
    let (_, header) = decoder.into_inner();
    if header.subtype().sample_encoding() == SampleEncoding::Binary {
        let row = (u64::from(width) * u64::from(bands) * bits(&header) as u64).div_ceil(8);
        file.seek_relative(-1).ok()?;
        let has_crlf = file.fill_buf().ok()?.starts_with(b"\r\n");
        let skipped = row.checked_mul(height.into())?.checked_add(1 + u64::from(has_crlf))?;
        file.seek_relative(skipped.try_into().ok()?).ok()?;
    }
    let mut is_comment = false;
    for byte in file.by_ref().bytes() {
        match byte.ok()? {
            b'\n' | b'\r' => is_comment = false,
            b'#' => is_comment = true,
            b'P' if !is_comment => break,
            _ => {}
        }
    }
    let next = file.stream_position().ok()? - 1;
    is_pnm(&bytes.part(next, 2).ok()?).then_some(next)
}

fn bits(header: &PnmHeader) -> usize {
    match header.maximal_sample() {
        _ if header.as_bitmap().is_some() => 1,
        ..256 => 8,
        _ => 16,
    }
}

fn read(bytes: &[u8], reading: Reading) -> Fallible<Picture> {
    let decoder = PnmDecoder::new(without_byte_order_mark(bytes))
        .map_err(|cause| format!("its PNM header is not valid: {cause}"))?;
    let ((width, height), bands) = (decoder.dimensions(), usize::from(decoder.color_type().channel_count()));
    let (body, header) = decoder.into_inner();
    let maximum = u16::try_from(header.maximal_sample()).map_err(|_| "its maximum is above 65535")?;
    let (is_bitmap, bits) = (header.as_bitmap().is_some(), bits(&header));
    check_room((width, height), bands * bits.div_ceil(8))?;
    let raster = Raster { shape: [height as usize, width as usize, bands], bits, maximum };
    let start = bytes.len() - body.len();
    let (mut samples, rest) = match header.subtype().sample_encoding() {
        SampleEncoding::Binary => raster.raw(bytes, start)?,
        SampleEncoding::Ascii => raster.plain(bytes, start)?,
    };
    if !rest.iter().all(|byte| byte.is_ascii_whitespace() || matches!(*byte, 0 | END_OF_TEXT)) {
        return Err(format!("it has more data than the {width}x{height} pixels of its header").into());
    }
    let kind = header.as_arbitrary().and_then(|header| header.tupltype.as_ref());
    let is_bilevel =
        matches!(kind, Some(ArbitraryTuplType::BlackAndWhite | ArbitraryTuplType::BlackAndWhiteAlpha));
    if reading == Reading::Interpreted && (is_bitmap || is_bilevel) {
        samples.bytes.iter_mut().for_each(|bit| *bit = 255 * (*bit ^ u8::from(is_bitmap)));
        return Ok(Picture::new(samples));
    }
    Ok(Picture { maximum: Some(maximum), ..Picture::new(samples) })
}

/// Ctrl-Z, with which DOS programs end a file.
const END_OF_TEXT: u8 = 0x1A;

/// Each way to read one takes the file and the place of the first sample, and also gives the rest of the file.
struct Raster {
    shape: [usize; 3],
    bits: usize,
    maximum: u16,
}

impl Raster {
    fn raw<'a>(&self, file: &'a [u8], mut start: usize) -> Fallible<(Samples, &'a [u8])> {
        let [height, width, bands] = self.shape;
        let length = height * (width * bands * self.bits).div_ceil(8);
        // The format takes the LF of a header's CRLF for the first sample, which would shift all the others.
        if file[start - 1..].starts_with(b"\r\n") && file.len() > start + length {
            start += 1;
        }
        let (raster, rest) = file[start..].split_at_checked(length).ok_or("the PNM file is cut short")?;
        let samples = Samples::unpack(raster, self.shape, Kind::Unsigned, self.bits);
        let is_full = u32::from(self.maximum) + 1 == 1 << self.bits;
        let greatest = if is_full { None } else { samples.numbers().map(|number| number.to_i64()).max() };
        match greatest.filter(|&value| value > self.maximum.into()) {
            Some(value) => {
                Err(format!("it has a sample of {value}, above its maximum of {}", self.maximum).into())
            }
            None => Ok((samples, rest)),
        }
    }

    fn plain<'a>(&self, file: &'a [u8], start: usize) -> Fallible<(Samples, &'a [u8])> {
        let encoding = Encoding::native(Kind::Unsigned, self.bits.div_ceil(8));
        let (count, mut bytes) = (self.shape.iter().product(), Vec::new());
        let mut rest = skip_blanks(&file[start..]);
        for index in 0..count {
            if rest.is_empty() {
                return Err(format!("it ends after {index} of its {count} samples").into());
            }
            // A bitmap's digits need no space between them.
            let ends_word = |byte: &u8| {
                self.bits == 1 || byte.is_ascii_whitespace() || matches!(*byte, b'#' | END_OF_TEXT)
            };
            let (word, after) =
                rest.split_at(1 + rest[1..].iter().take_while(|byte| !ends_word(byte)).count());
            let value = str::from_utf8(word).ok().and_then(|word| word.parse::<u16>().ok());
            let value = value.filter(|&value| value <= self.maximum).ok_or_else(|| {
                let line = file[..file.len() - rest.len()].split(|&byte| byte == b'\n').count();
                let word = word[..word.len().min(24)].escape_ascii();
                format!("`{word}` on line {line} is not a whole number from 0 to {}", self.maximum)
            })?;
            encoding.push(value.into(), &mut bytes);
            rest = skip_blanks(after);
        }
        Ok((Samples { shape: self.shape.into(), encoding, bytes }, rest))
    }
}

/// Skips white space and comments.
fn skip_blanks(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        if !text.starts_with(b"#") {
            return text;
        }
        text = &text[text.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r')).count()..];
    }
}

/// A raw PGM or PPM file of samples that have 8 or 16 bits, in one band or three.
pub fn write(Samples { shape, encoding, bytes }: &Samples) -> Vec<u8> {
    let (magic, maximum) = (if shape[2] == 1 { "P5" } else { "P6" }, (1 << (8 * encoding.bytes)) - 1);
    let mut file = format!("{magic}\n{} {}\n{maximum}\n", shape[1], shape[0]).into_bytes();
    let start = file.len();
    file.extend(bytes);
    if !encoding.big_endian {
        file[start..].chunks_mut(encoding.bytes).for_each(<[u8]>::reverse);
    }
    file
}
