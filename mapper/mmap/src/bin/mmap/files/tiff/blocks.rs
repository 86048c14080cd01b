//! Strips and tiles that `tiff-reader` does not decode: the CCITT fax codes, and integers of unusual depths.

use std::iter::repeat_n;

use hayro_ccitt::{DecodeSettings, EncodingMode};
use tiff_reader::{ByteOrder, Ifd, TiffFile, filters};

use super::read::number;
use crate::files::Fallible;
use crate::files::samples::{Encoding, Kind, Samples};

const MODIFIED_HUFFMAN: u16 = 2;
const GROUP_3: u16 = 3;
const GROUP_4: u16 = 4;
const T4_OPTIONS: u16 = 292;

pub fn is_needed(page: &Ifd, kind: Kind, bits: usize) -> bool {
    is_fax(page) || !(matches!(bits, 8 | 16 | 32 | 64) || kind == Kind::Unsigned && bits < 16)
}

fn is_fax(page: &Ifd) -> bool {
    matches!(page.compression(), MODIFIED_HUFFMAN | GROUP_3 | GROUP_4)
}

/// Tiles may reach past the picture, but a damaged size must not take all memory.
pub fn check_tiles(page: &Ifd, pixel_bytes: usize) -> Fallible<()> {
    const MOST_SPARE_BYTES: u128 = 1 << 28;
    let Some((width, height)) = page.tile_width().zip(page.tile_height()) else { return Ok(()) };
    let bytes = |width: u32, height: u32| u128::from(width) * u128::from(height) * pixel_bytes as u128;
    if bytes(width, height) > bytes(page.width(), page.height()) + MOST_SPARE_BYTES {
        return Err(format!("its tiles of {width}x{height} are far larger than the picture").into());
    }
    Ok(())
}

pub fn read(file: &TiffFile, page: &Ifd, kind: Kind, bits: usize) -> Fallible<Samples> {
    let (width, height, bands) =
        (page.width() as usize, page.height() as usize, page.samples_per_pixel().into());
    let (block, offsets, lengths) = match page.tile_width().zip(page.tile_height()) {
        Some(tile) => (tile, page.tile_offsets(), page.tile_byte_counts()),
        None => ((page.width(), page.rows_per_strip()), page.strip_offsets(), page.strip_byte_counts()),
    };
    let (block_width, block_height) = (block.0 as usize, block.1 as usize);
    if block_width == 0 || block_height == 0 || bands == 0 {
        return Err("its strips or tiles are empty".into());
    }
    let planes = if page.planar_configuration() == 2 { bands } else { 1 };
    let mut places = offsets.unwrap_or_default().into_iter().zip(lengths.unwrap_or_default());
    let encoding = Encoding::holding(kind, bits);
    let unit = bands / planes * encoding.bytes;
    let mut bytes = vec![0; height * width * planes * unit];
    for plane in bytes.chunks_mut(height * width * unit) {
        for rows in plane.chunks_mut(block_height.min(height) * width * unit) {
            let stored_rows = if page.is_tiled() { block_height } else { rows.len() / (width * unit) };
            for left in (0..width).step_by(block_width) {
                let (offset, length) = places.next().ok_or("some of its strips or tiles are missing")?;
                let data = file.source().read_exact_at(offset, length.try_into()?)?;
                let block = decode(data, file, page, [stored_rows, block_width, bands / planes], kind, bits)?;
                let kept = block_width.min(width - left) * unit;
                for (row, part) in rows.chunks_mut(width * unit).zip(block.chunks(block_width * unit)) {
                    row[left * unit..][..kept].copy_from_slice(&part[..kept]);
                }
            }
        }
    }
    let mut samples = Samples { shape: vec![planes, height, width, bands / planes], encoding, bytes };
    samples.rearrange(|view| view.permute_axes(vec![1, 2, 0, 3, 4]));
    samples.shape = vec![height, width, bands];
    Ok(samples)
}

/// The samples of one strip or tile.
fn decode(
    mut data: Vec<u8>,
    file: &TiffFile,
    page: &Ifd,
    shape: [usize; 3],
    kind: Kind,
    bits: usize,
) -> Fallible<Vec<u8>> {
    let [height, width, bands] = shape;
    if page.fill_order() == 2 {
        data.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
    }
    if is_fax(page) {
        if (bits, bands) != (1, 1) {
            return Err("CCITT compression is for one band of one bit, and it has more".into());
        }
        return decode_fax(&data, page, width, height);
    }
    if page.predictor() != 1 {
        return Err(format!("a predictor on samples of {bits} bits in TIFF is not supported").into());
    }
    // libtiff puts their lowest byte first, and tifffile their highest.
    if bits.is_multiple_of(8) && file.byte_order() == ByteOrder::LittleEndian {
        let cause = format!("writers disagree on the byte order of {bits}-bit samples in little-endian TIFF");
        return Err(format!("{cause}; save it with {} bits", bits.next_power_of_two()).into());
    }
    let row = (width * bands * bits).div_ceil(8);
    // A writer may fill the last strip up.
    let most_rows = height.max(page.rows_per_strip().min(page.height()) as usize);
    let packed = filters::decompress(page.compression(), &data, 0, None, most_rows * row)?;
    if packed.len() < height * row {
        return Err("a strip or tile is cut short".into());
    }
    Ok(Samples::unpack(&packed, shape, kind, bits).bytes)
}

fn decode_fax(data: &[u8], page: &Ifd, width: usize, height: usize) -> Fallible<Vec<u8>> {
    let settings = DecodeSettings {
        columns: width as u32,
        rows: height as u32,
        end_of_block: true,
        // Group 3 shows by its first code whether it has them.
        end_of_line: false,
        rows_are_byte_aligned: page.compression() == MODIFIED_HUFFMAN,
        encoding: match page.compression() {
            GROUP_4 => EncodingMode::Group4,
            GROUP_3 if number(page, T4_OPTIONS).unwrap_or(0) & 1 == 1 => EncodingMode::Group3_2D,
            _ => EncodingMode::Group3_1D,
        },
        strict: true,
        cancel: None,
    };
    let mut rows = FaxRows { width, bits: Vec::new() };
    hayro_ccitt::decode(data, &mut rows, &settings)
        .map_err(|cause| format!("its CCITT data is damaged: {cause}"))?;
    if rows.bits.len() < width * height {
        return Err("its CCITT data is cut short".into());
    }
    Ok(rows.bits)
}

/// A byte for each pixel. The code's white is 0, whatever that means in the picture.
struct FaxRows {
    width: usize,
    bits: Vec<u8>,
}

impl hayro_ccitt::Decoder for FaxRows {
    fn push_row(&mut self, changes: &[u32]) {
        let ends = changes.iter().map(|&change| change as usize).chain([self.width]);
        let mut start = 0;
        for (end, bit) in ends.zip([0, 1].into_iter().cycle()) {
            self.bits.extend(repeat_n(bit, end - start));
            start = end;
        }
    }
}
