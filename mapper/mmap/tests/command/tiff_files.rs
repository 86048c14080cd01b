//! TIFF as cameras, scanners, microscopes and mapping tools write it. The files are put together here, byte by byte.

use std::io::{Cursor, Write};

use image::{ImageFormat, RgbImage};
use tiff::encoder::compression::{CompressionAlgorithm, Lzw};

use crate::reading::reads;
use crate::scratch::Scratch;

const SUBFILE_TYPE: u16 = 254;
const COMPRESSION: u16 = 259;
const PHOTOMETRIC: u16 = 262;
const FILL_ORDER: u16 = 266;
const ORIENTATION: u16 = 274;
const ROWS_PER_STRIP: u16 = 278;
const PLANAR: u16 = 284;
const T4_OPTIONS: u16 = 292;
const PALETTE: u16 = 320;
const TILE_SIDES: [u16; 2] = [322, 323];
const EXTRA_SAMPLES: u16 = 338;
const SAMPLE_FORMAT: u16 = 339;

#[derive(Clone)]
pub struct Page {
    tags: Vec<(u16, Vec<u16>)>,
    blocks: Vec<Vec<u8>>,
}

impl Page {
    /// Uncompressed grey, in one strip.
    pub fn new([width, height, bands]: [u16; 3], bits: u16, strip: &[u8]) -> Page {
        let page = Page { tags: Vec::new(), blocks: vec![strip.into()] };
        page.with(256, width).with(257, height).with(258, bits).with(277, bands).with(PHOTOMETRIC, 1)
    }

    fn with(self, tag: u16, value: u16) -> Page {
        self.with_all(tag, &[value])
    }

    fn with_all(mut self, tag: u16, values: &[u16]) -> Page {
        self.tags.retain(|(known, _)| *known != tag);
        self.tags.push((tag, values.into()));
        self
    }

    pub fn to_thumbnail(&self) -> Page {
        self.clone().with(SUBFILE_TYPE, 1)
    }
}

/// Every tag has 16-bit values, so the file must be smaller than 64 KiB.
pub fn file(pages: &[Page], is_big_endian: bool) -> Vec<u8> {
    let short = |value: u16| if is_big_endian { value.to_be_bytes() } else { value.to_le_bytes() };
    let long = |value: usize| {
        if is_big_endian { (value as u32).to_be_bytes() } else { (value as u32).to_le_bytes() }
    };
    let mut bytes = [if is_big_endian { *b"MM" } else { *b"II" }, short(42), [0; 2], [0; 2]].concat();
    let mut link = 4;
    for page in pages {
        let (mut offsets, mut lengths) = (Vec::new(), Vec::new());
        for block in &page.blocks {
            offsets.push(bytes.len().try_into().unwrap());
            lengths.push(block.len() as u16);
            bytes.extend(block);
        }
        let places =
            if page.tags.iter().any(|(tag, _)| *tag == TILE_SIDES[0]) { [324, 325] } else { [273, 279] };
        let mut tags = page.clone().with_all(places[0], &offsets).with_all(places[1], &lengths).tags;
        tags.sort();
        let mut directory = short(tags.len() as u16).to_vec();
        for (tag, values) in tags {
            let mut field: Vec<u8> = values.iter().copied().flat_map(short).collect();
            if field.len() > 4 {
                let offset = long(bytes.len());
                bytes.append(&mut field);
                field = offset.into();
            }
            field.resize(4, 0);
            directory.extend([&short(tag)[..], &short(3), &long(values.len()), &field].concat());
        }
        let start = long(bytes.len());
        bytes[link..][..4].copy_from_slice(&start);
        bytes.extend(directory);
        link = bytes.len();
        bytes.extend([0; 4]);
    }
    bytes
}

fn with_page(page: Page) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.tif", file(&[page], false));
    scratch
}

/// Packs a text of 0s and 1s. A `|` pads to the next byte.
fn bits(text: &str) -> Vec<u8> {
    let row = |row: &str| {
        let digits: Vec<u8> = row.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0').collect();
        let byte = |digits: &[u8]| digits.iter().zip((0..8).rev()).map(|(digit, bit)| digit << bit).sum();
        digits.chunks(8).map(byte).collect::<Vec<u8>>()
    };
    text.split('|').flat_map(row).collect()
}

#[test]
fn any_bands_in_strips_tiles_and_planes() {
    const SIZE: [usize; 2] = [19, 18];
    let scratch = Scratch::new();
    let value = |x: usize, y: usize, band: usize| (x * 7 + y * 31 + band * 53) as i32 % 251;
    // The sample format, the bits, and what is added to each value.
    let types =
        [(1, 8, 0), (2, 8, -128), (1, 16, 60_000), (2, 16, -300), (2, 32, -70_000), (3, 32, -9), (3, 64, 5)];
    for case in 0..56 {
        let ((format, depth, offset), bands) = (types[case % 7], [1, 2, 3, 4, 7][case % 5]);
        let [is_tiled, is_planar, is_big_endian] = [0, 1, 2].map(|bit| case >> bit & 1 == 1);
        let sample = |value: i32| {
            let bits = match (format, depth) {
                (3, 32) => (value as f32).to_bits().into(),
                (3, _) => f64::from(value).to_bits(),
                _ => value as u64,
            };
            let mut bytes = bits.to_le_bytes()[..depth / 8].to_vec();
            if is_big_endian {
                bytes.reverse();
            }
            bytes
        };
        let [across, down] = if is_tiled { [16, 16] } else { [SIZE[0], 5] };
        let together = if is_planar { 1 } else { bands };
        let planes = (0..bands).step_by(together).map(|first| first..first + together);
        let mut page = Page::new([SIZE[0] as u16, SIZE[1] as u16, bands as u16], depth as u16, &[]);
        page.blocks.clear();
        for plane in planes {
            for top in (0..SIZE[1]).step_by(down) {
                for left in (0..SIZE[0]).step_by(across) {
                    let rows = top..if is_tiled { top + down } else { SIZE[1].min(top + down) };
                    let pixels = rows.flat_map(|y| (left..left + across).map(move |x| (x, y)));
                    let values =
                        pixels.flat_map(|(x, y)| plane.clone().map(move |band| value(x, y, band) + offset));
                    page.blocks.push(compress(case % 3, &values.flat_map(sample).collect::<Vec<_>>()));
                }
            }
        }
        page = page.with(SAMPLE_FORMAT, format).with(PLANAR, 1 + u16::from(is_planar));
        page = page
            .with(COMPRESSION, [1, 5, 8][case % 3])
            .with(PHOTOMETRIC, if matches!(bands, 3 | 4) { 2 } else { 1 });
        page = if is_tiled {
            page.with(TILE_SIDES[0], 16).with(TILE_SIDES[1], 16)
        } else {
            page.with(ROWS_PER_STRIP, 5)
        };
        let name = format!("{case}.tif");
        scratch.write(&name, file(&[page], is_big_endian));
        let expected = (0..SIZE[0] * SIZE[1] * bands)
            .map(|at| value(at / bands % SIZE[0], at / bands / SIZE[0], at % bands));
        reads(
            &scratch,
            &name,
            &format!("[i32; {bands}]"),
            &expected.map(|value| value + offset).collect::<Vec<_>>(),
            "",
        );
    }
}

/// None, LZW or Deflate.
fn compress(method: usize, bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    match method {
        0 => packed.extend(bytes),
        1 => drop(Lzw.write_to(&mut packed, bytes).unwrap()),
        _ => flate2::write::ZlibEncoder::new(&mut packed, Default::default()).write_all(bytes).unwrap(),
    }
    packed
}

#[test]
fn a_further_band_is_neither_alpha_nor_colour() {
    let infrared =
        Page::new([2, 1, 4], 8, &[1, 2, 3, 4, 5, 6, 7, 8]).with(PHOTOMETRIC, 2).with(EXTRA_SAMPLES, 0);
    let scratch = with_page(infrared);
    reads(&scratch, "a.tif", "[u8; 4]", &[1_u8, 2, 3, 4, 5, 6, 7, 8], "");
    reads(&scratch, "a.tif", "[u8; 3]", &[1_u8, 2, 3, 5, 6, 7], "only the first 3 of its 4 bands");
    let scratch = with_page(Page::new([1, 1, 3], 16, &[0; 6]));
    scratch.refuses(
        "add.m -i a.tif",
        "it has 3 bands, and `img: image<u8>` has 1; it fits `img: image<[u16; 3]>`",
    );
    let scratch = with_page(Page::new([1, 1, 2], 8, &[9, 255]).with(EXTRA_SAMPLES, 2));
    reads(&scratch, "a.tif", "u8", &[9_u8], "");
}

#[test]
fn white_is_zero_inverts_up_to_8_bits() {
    let white_is_zero = |bits, strip: &[u8]| Page::new([1, 1, 1], bits, strip).with(PHOTOMETRIC, 0);
    reads(&with_page(white_is_zero(1, &[0x80])), "a.tif", "u8", &[0_u8], "");
    reads(&with_page(white_is_zero(4, &[0x30])), "a.tif", "u8", &[204_u8], "");
    let scratch = with_page(white_is_zero(8, &[200]));
    reads(&scratch, "a.tif", "u8", &[55_u8], "");
    reads(&scratch, "a.tif --stored", "u8", &[200_u8], "");
    reads(&with_page(white_is_zero(16, &[200, 0])), "a.tif", "u16", &[200_u16], "");
    let float = white_is_zero(32, &200_f32.to_le_bytes()).with(SAMPLE_FORMAT, 3);
    reads(&with_page(float), "a.tif", "f32", &[200_f32], "");
}

#[test]
fn unusual_depths_give_their_counts() {
    let twelve = Page::new([3, 1, 1], 12, &[0x00, 0x18, 0x00, 0xFF, 0xF0]);
    let scratch = with_page(twelve.clone());
    reads(&scratch, "a.tif", "u16", &[1_u16, 2048, 4095], "");
    reads(&scratch, "a.tif", "u8", &[0_u8, 128, 255], "0..=4095");
    reads(&with_page(twelve.with(SAMPLE_FORMAT, 2)), "a.tif", "i16", &[1_i16, -2048, -1], "");
    let mut planes = Page::new([1, 2, 2], 20, &[0x80, 0x00, 0x10, 0x00, 0x00, 0x20]).with(PLANAR, 2);
    planes.blocks.push(vec![0x00, 0x00, 0x30, 0xFF, 0xFF, 0xF0]);
    reads(&with_page(planes), "a.tif", "[u32; 2]", &[0x8_0001_u32, 3, 2, 0xF_FFFF], "");
    scratch.write("a.tif", file(&[Page::new([1, 1, 1], 24, &[1, 2, 3])], true));
    reads(&scratch, "a.tif", "u32", &[0x01_0203_u32], "");
    let half = Page::new([1, 1, 1], 16, &[0x00, 0xC1]).with(SAMPLE_FORMAT, 3);
    reads(&with_page(half), "a.tif", "f32", &[-2.5_f32], "");
}

/// Both rows have 2 white pixels, 3 black and 3 white, in the codes of ITU-T T.4.
#[test]
fn each_fax_code() {
    let (end, runs) = ("000000000001", "0111 10 1000");
    let expected = [255_u8, 255, 0, 0, 0, 255, 255, 255].repeat(2);
    let fax = |compression, options, strip: &[u8]| {
        Page::new([8, 2, 1], 1, strip)
            .with(PHOTOMETRIC, 0)
            .with(COMPRESSION, compression)
            .with(T4_OPTIONS, options)
    };
    for (compression, options, code) in [
        (2, 0, format!("{runs} | {runs}")),
        (3, 0, format!("{end} {runs} {end} {runs}")),
        (3, 4, format!("0000 {end} {runs} 00 {end} {runs}")),
        (3, 1, format!("{end} 1 {runs} {end} 0 111")),
        (4, 0, format!("001 0111 10 1 111 {end} {end}")),
    ] {
        let strip = bits(&code);
        reads(&with_page(fax(compression, options, &strip)), "a.tif", "u8", &expected, "");
        let backward: Vec<u8> = strip.iter().map(|byte| byte.reverse_bits()).collect();
        reads(
            &with_page(fax(compression, options, &backward).with(FILL_ORDER, 2)),
            "a.tif",
            "u8",
            &expected,
            "",
        );
    }
    let one_row = bits(&format!("001 0111 10 1 {end} {end}"));
    with_page(fax(4, 0, &one_row)).refuses("add.m -i a.tif", "its CCITT data is cut short");
}

#[test]
fn a_palette_gives_colours_or_indices() {
    let indices = Page::new([4, 1, 1], 2, &[0b11_00_01_10]).with(PHOTOMETRIC, 3);
    for unit in [257, 256, 1] {
        let greys = [9, 200, 0, 77].map(|grey| grey * unit).repeat(3);
        reads(&with_page(indices.clone().with_all(PALETTE, &greys)), "a.tif", "u8", &[77_u8, 9, 200, 0], "");
    }
    let scratch = with_page(indices.with_all(PALETTE, &(0..12).map(|entry| entry << 8).collect::<Vec<_>>()));
    reads(&scratch, "a.tif", "[u8; 3]", &[3_u8, 7, 11, 0, 4, 8, 1, 5, 9, 2, 6, 10], "");
    reads(&scratch, "a.tif --stored", "u8", &[3_u8, 0, 1, 2], "");
}

#[test]
fn jpeg_and_inks_become_rgb() {
    let mut jpeg = Cursor::new(Vec::new());
    RgbImage::from_pixel(8, 8, [200, 100, 50].into()).write_to(&mut jpeg, ImageFormat::Jpeg).unwrap();
    let page = Page::new([8, 8, 3], 8, jpeg.get_ref()).with(COMPRESSION, 7);
    let scratch = with_page(page.clone().with(PHOTOMETRIC, 6));
    scratch.write_copy("[u8; 3]");
    scratch.save("plain.png", RgbImage::from_pixel(8, 8, [200, 100, 50].into()));
    scratch.succeeds("copy.m --target ref -i a.tif --expect plain.png --tolerance 2");
    with_page(page).refuses("add.m -i a.tif", "its JPEG data says that it is YCbCr");
    let scratch = with_page(Page::new([1, 1, 4], 8, &[55, 155, 255, 0]).with(PHOTOMETRIC, 5));
    reads(&scratch, "a.tif", "[u8; 3]", &[200_u8, 100, 0], "");
    reads(&scratch, "a.tif --stored", "[u8; 4]", &[55_u8, 155, 255, 0], "");
}

#[test]
fn a_page_is_turned_upright_and_a_thumbnail_is_no_page() {
    let (scratch, page) = (Scratch::new(), Page::new([2, 1, 1], 8, &[1, 2]).with(ORIENTATION, 3));
    let other = Page::new([1, 1, 1], 8, &[9]);
    scratch.write("a.tif", file(&[other.to_thumbnail(), page.clone()], false));
    reads(&scratch, "a.tif", "u8", &[2_u8, 1], "");
    reads(&scratch, "a.tif --stored", "u8", &[1_u8, 2], "");
    scratch.write("a.tif", file(&[page, other], false));
    reads(&scratch, "a.tif --frame 0", "u8", &[2_u8, 1], "");
    reads(&scratch, "a.tif --frame 1", "u8", &[9_u8], "");
    scratch
        .refuses("copy.m --target ref -i a.tif -o both.npy", "frame 1 of a.tif is 1x1, but frame 0 is 2x1");
}

#[test]
fn the_pages_of_a_large_imagej_stack_follow_its_only_directory() {
    let description = "ImageJ=1.54\nimages=3\n";
    let mut tiff = std::io::Cursor::new(Vec::new());
    let mut encoder = tiff::encoder::TiffEncoder::new(&mut tiff).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let start = page.write_data(&[1_u8, 2, 3, 4, 5, 6][..]).unwrap() as u32;
    for (tag, value) in [(256, 2), (257, 1), (258, 8), (PHOTOMETRIC, 1), (273, start), (279, 2)] {
        let (tag, is_short) = (tiff::tags::Tag::Unknown(tag), matches!(tag, 258 | PHOTOMETRIC));
        if is_short { page.write_tag(tag, value as u16) } else { page.write_tag(tag, value) }.unwrap();
    }
    page.write_tag(tiff::tags::Tag::ImageDescription, description).unwrap();
    page.finish().unwrap();
    let scratch = Scratch::new();
    scratch.write("a.tif", tiff.get_ref());
    reads(&scratch, "a.tif", "u8", &[1_u8, 2, 3, 4, 5, 6], "");
}

#[test]
fn a_refusal_names_the_feature() {
    let page = |bands, bits| Page::new([1, 1, bands], bits, &[0; 8]);
    for (page, cause) in [
        (page(1, 8).with(COMPRESSION, 34_712), "JPEG 2000 compression"),
        (page(1, 8).with(COMPRESSION, 6), "old-style JPEG"),
        (page(1, 8).with(PHOTOMETRIC, 32_803), "raw mosaic"),
        (page(3, 8).with(PHOTOMETRIC, 8), "CIELab"),
        (page(1, 64).with(SAMPLE_FORMAT, 6), "complex numbers"),
        (page(1, 24).with(SAMPLE_FORMAT, 3), "floats of 24 bits"),
        (page(1, 24), "the byte order of 24-bit samples"),
        (page(3, 8).with_all(258, &[5, 6, 5]), "bands of different depths"),
        (page(1, 8).with(TILE_SIDES[0], 60_000).with(TILE_SIDES[1], 60_000), "far larger than the picture"),
        (Page::new([60_000, 60_000, 1], 8, &[0]), "outside the limit"),
        (Page::new([9, 1, 1], 8, &[0]), "too small"),
    ] {
        with_page(page).refuses("add.m -i a.tif", cause);
    }
}
