//! Which directories of a TIFF file are frames.

use std::sync::Arc;

use tiff_reader::constants::TAG_NEW_SUBFILE_TYPE;
use tiff_reader::source::TiffSource;
use tiff_reader::{ByteOrder, Ifd, OpenOptions, ParseBudgets, TiffError, TiffFile};

use super::read::{number, read, sample_type};
use crate::files::bytes::Bytes;
use crate::files::container::{Container, Frame, Frames};
use crate::files::packed::{Order, Packed};
use crate::files::picture::check_room;
use crate::files::samples::Encoding;
use crate::files::{Fallible, Reading};

const OLD_SUBFILE_TYPE: u16 = 255;
const IMAGE_DESCRIPTION: u16 = 270;
const MOST_DIRECTORIES: usize = 1 << 20;

pub fn is_tiff(head: &[u8]) -> bool {
    [b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"].iter().any(|magic| head.starts_with(*magic))
}

struct Pages {
    file: TiffFile,
    /// Indices of directories.
    pages: Vec<usize>,
    reading: Reading,
}

pub fn open(bytes: Bytes, reading: Reading) -> Fallible<Box<dyn Container>> {
    let options = OpenOptions {
        // Each strip or tile is decoded once.
        block_cache_bytes: 0,
        block_cache_slots: 0,
        parse_budgets: ParseBudgets { max_ifds: MOST_DIRECTORIES, ..ParseBudgets::default() },
        // `check_room` and `check_tiles` set the limits.
        decode_output_bytes: usize::MAX,
    };
    let file = TiffFile::from_source_with_options(Arc::new(bytes.clone()), options)?;
    let first = file.ifds().first().ok_or("the TIFF file has no page")?;
    let mut pages: Vec<_> = (0..file.ifd_count()).filter(|&index| is_page(&file.ifds()[index])).collect();
    if pages.is_empty() && first.sub_ifd_offsets().is_some() {
        return Err(
            "only its thumbnail is a page, as in a camera's raw file; export it as a plain TIFF".into()
        );
    }
    if let Some(count) = imagej_count(first).filter(|&count| count > 1 && file.ifd_count() == 1) {
        return Ok(Box::new(imagej_stack(bytes, &file, count)?));
    }
    pages.resize(pages.len().max(1), 0);
    Ok(Box::new(Pages { file, pages, reading }))
}

impl Container for Pages {
    fn count(&self) -> usize {
        self.pages.len()
    }

    fn frames_from(&self, first: usize) -> Frames<'_> {
        let page =
            |&index: &usize| read(&self.file, &self.file.ifds()[index], self.reading).map(Frame::Picture);
        Box::new(self.pages.iter().skip(first).map(page))
    }
}

/// A thumbnail, an overview or a transparency mask is no page.
fn is_page(directory: &Ifd) -> bool {
    const REDUCED_OR_MASK: u32 = 0b101;
    const OLD_REDUCED: u32 = 2;
    number(directory, TAG_NEW_SUBFILE_TYPE).unwrap_or(0) & REDUCED_OR_MASK == 0
        && number(directory, OLD_SUBFILE_TYPE) != Some(OLD_REDUCED)
}

fn imagej_count(page: &Ifd) -> Option<usize> {
    let description =
        page.tag(IMAGE_DESCRIPTION)?.value.as_str().filter(|text| text.starts_with("ImageJ="))?;
    description.lines().find_map(|line| line.strip_prefix("images="))?.parse().ok()
}

/// ImageJ writes a large stack with one directory. The further pages follow the first one's samples.
fn imagej_stack(bytes: Bytes, file: &TiffFile, count: usize) -> Fallible<Packed> {
    let page = &file.ifds()[0];
    let ((kind, bits), bands) = (sample_type(page)?, usize::from(page.samples_per_pixel()));
    let encoding =
        Encoding { big_endian: file.byte_order() == ByteOrder::BigEndian, ..Encoding::holding(kind, bits) };
    let length = check_room((page.width(), page.height()), bands * encoding.bytes)? as u64;
    let is_plain = page.compression() == 1 && page.planar_configuration() == 1 && bits == 8 * encoding.bytes;
    let start = page.strip_offsets().and_then(|offsets| offsets.first().copied());
    let fits =
        |start: &u64| is_plain && length.saturating_mul(count as u64).saturating_add(*start) <= bytes.length;
    let start = start
        .filter(fits)
        .ok_or_else(|| format!("it does not hold the {count} pages that its ImageJ description counts"))?;
    let shape = vec![page.height() as usize, page.width() as usize, bands];
    Ok(Packed { bytes, start, count, shape, encoding, order: Order::Picture })
}

impl TiffSource for Bytes {
    fn len(&self) -> u64 {
        self.length
    }

    fn read_exact_at(&self, offset: u64, length: usize) -> Result<Vec<u8>, TiffError> {
        self.part(offset, length as u64).map_err(|cause| TiffError::Io(cause, "the TIFF data".into()))
    }
}
