//! For `--stored`: a palette's indices and samples of a few bits, both of which the `image` crate expands.

use std::io::{Cursor, Read};

use image::codecs::bmp::BmpDecoder;

use super::Fallible;
use super::picture::check_room;
use super::samples::{Encoding, Kind, Samples};

pub fn of_png(bytes: &[u8]) -> Fallible<Samples> {
    let mut reader = png::Decoder::new_with_limits(Cursor::new(bytes), png::Limits { bytes: usize::MAX });
    reader.set_transformations(png::Transformations::IDENTITY);
    let mut reader = reader.read_info()?;
    let info = reader.info();
    let (bands, bits) = (info.color_type.samples(), info.bit_depth as usize);
    let mut packed = vec![0; check_room(info.size(), bands * bits.div_ceil(8))?];
    let frame = reader.next_frame(&mut packed)?;
    let shape = [frame.height as usize, frame.width as usize, bands];
    Ok(Samples::unpack(&packed, shape, Kind::Unsigned, bits))
}

/// Each frame is drawn over the one before. A first frame that is smaller than the picture lies on its transparent or
/// background colour.
pub fn of_gif(file: impl Read) -> Fallible<impl Iterator<Item = Fallible<Samples>>> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::Indexed);
    options.set_memory_limit(gif::MemoryLimit::Unlimited);
    options.check_frame_consistency(true);
    let mut decoder = options.read_info(file)?;
    let (width, height, background) = (decoder.width(), decoder.height(), decoder.bg_color());
    let (count, mut canvas) = (check_room((width.into(), height.into()), 1)?, Vec::new());
    let mut draw = move |frame: &gif::Frame| {
        let blank = frame.transparent.unwrap_or(background.unwrap_or(0) as u8);
        canvas.resize(count, blank);
        let mut shown = canvas.clone();
        for (y, part) in (usize::from(frame.top)..).zip(frame.buffer.chunks(frame.width.max(1).into())) {
            for (at, &index) in (y * usize::from(width) + usize::from(frame.left)..).zip(part) {
                if Some(index) != frame.transparent {
                    shown[at] = index;
                }
                match frame.dispose {
                    gif::DisposalMethod::Previous => {}
                    gif::DisposalMethod::Background => canvas[at] = blank,
                    gif::DisposalMethod::Any | gif::DisposalMethod::Keep => canvas[at] = shown[at],
                }
            }
        }
        Samples { shape: vec![height.into(), width.into(), 1], encoding: Encoding::BYTE, bytes: shown }
    };
    Ok(std::iter::from_fn(move || {
        Some(decoder.read_next_frame().transpose()?.map(&mut draw).map_err(Into::into))
    }))
}

/// Makes each colour of a BMP file's palette the grey of its own index, and says whether there is a palette.
/// The decoder gives indices only where they have 8 bits and no compression.
pub fn number_bmp_palette(bytes: &mut [u8]) -> Fallible<bool> {
    const FILE_HEADER: usize = 14;
    const OS2_HEADER: usize = 12;
    if BmpDecoder::new(Cursor::new(&*bytes))?.get_palette().is_none() {
        return Ok(false);
    }
    let field = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| bytes[at + byte])) as usize;
    let (pixels, header) = (field(10), field(FILE_HEADER));
    let palette = bytes.get_mut(FILE_HEADER + header..pixels).ok_or("its pixels overlap its header")?;
    for (colour, index) in palette.chunks_mut(if header == OS2_HEADER { 3 } else { 4 }).zip(0..=255) {
        colour.fill(index);
    }
    Ok(true)
}
