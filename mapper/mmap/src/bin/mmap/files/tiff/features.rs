//! Refuses by name what a TIFF file may hold and mmap does not read.

use tiff_reader::{Ifd, TiffFile};

use crate::files::Fallible;

const JPEG: u16 = 7;
const YCBCR: u16 = 6;
const PLANAR: u16 = 2;

pub fn check(file: &TiffFile, page: &Ifd) -> Fallible<()> {
    let (compression, colours) = (page.compression(), page.photometric_interpretation().unwrap_or(1));
    if let Some(name) = unread_compression(compression) {
        return Err(format!("{name} in TIFF is not supported; save it with LZW or Deflate").into());
    }
    if let Some(name) = unread_colours(colours) {
        return Err(format!("{name} in TIFF is not supported; save it as grey or RGB").into());
    }
    // The library would give the planes as if they were red, green and blue.
    if (compression, colours, page.planar_configuration()) == (JPEG, YCBCR, PLANAR) {
        return Err("JPEG with separate planes of YCbCr in TIFF is not supported; save it as RGB".into());
    }
    let has_three_components = page.samples_per_pixel() == 3 && page.planar_configuration() != PLANAR;
    if compression == JPEG && colours != YCBCR && has_three_components && starts_as_jfif(file, page) {
        return Err(
            "its JPEG data says that it is YCbCr, and its TIFF tags that it is not; save it again".into()
        );
    }
    Ok(())
}

fn starts_as_jfif(file: &TiffFile, page: &Ifd) -> bool {
    let first = page.tile_offsets().or(page.strip_offsets()).and_then(|offsets| offsets.first().copied());
    let start = first.and_then(|offset| file.source().read_exact_at(offset, 10).ok());
    start.is_some_and(|start| start.ends_with(b"JFIF"))
}

fn unread_compression(code: u16) -> Option<String> {
    let name = match code {
        // None, the three of CCITT, LZW, JPEG, Deflate, PackBits, Deflate's old code, LERC, Zstandard and WebP.
        1..=5 | JPEG | 8 | 32_773 | 32_946 | 34_887 | 50_000 | 50_001 => return None,
        6 => "old-style JPEG",
        9 | 10 | 34_661 => "JBIG",
        32_766 => "NeXT",
        32_771 => "word-aligned CCITT",
        32_809 => "ThunderScan",
        32_909 => "PixarLog",
        33_003..=33_005 | 34_712 => "JPEG 2000",
        34_676 | 34_677 => "SGI LogLuv",
        34_892 => "DNG's lossy JPEG",
        34_925 => "LZMA",
        34_933 => "PNG",
        22_610 | 34_934 => "JPEG XR",
        50_002 | 52_546 => "JPEG XL",
        _ => return Some(format!("the private compression number {code}")),
    };
    Some(format!("{name} compression"))
}

fn unread_colours(code: u16) -> Option<String> {
    let name = match code {
        // Both kinds of grey, RGB, palette, mask, inks, YCbCr and CIELab.
        0..=6 | 8 => return None,
        9 => "ICCLab colour",
        10 => "ITULab colour",
        32_803 => "a camera's raw mosaic (CFA)",
        32_844 | 32_845 => "LogLuv colour",
        34_892 => "a camera's linear raw data",
        _ => return Some(format!("the private photometric interpretation number {code}")),
    };
    Some(name.into())
}
