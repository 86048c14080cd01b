//! How files become inputs.

use std::fmt::Debug;
use std::fs::File;

use image::codecs::gif::GifEncoder;
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, Frame, GrayImage, ImageBuffer, ImageEncoder, Luma, RgbImage, RgbaImage};
use ndarray_npy::ReadableElement;
use tiff::encoder::{TiffEncoder, colortype};

use crate::scratch::{PIXELS, Scratch};

/// Reading `file` as `pixel` must give `expected`, with a note that contains `note`, or none if that is empty.
#[track_caller]
fn reads<T: ReadableElement + PartialEq + Debug>(
    scratch: &Scratch,
    file: &str,
    pixel: &str,
    expected: &[T],
    note: &str,
) {
    scratch.write_copy(pixel);
    let stderr = scratch.succeeds(&format!("copy.m --target ref -i {file} -o out.npy")).stderr;
    assert_eq!(scratch.open_npy::<T>("out.npy").1, expected, "{file} as {pixel}");
    assert!(stderr.contains(note) && stderr.is_empty() == note.is_empty(), "{file} as {pixel}: {stderr}");
}

fn npy(descriptor: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn the_content_names_the_format() {
    let scratch = Scratch::new();
    for name in ["a.bmp", "a.tif", "a.pgm", "a.webp"] {
        scratch.save(name, scratch.open("in.png"));
        scratch.write("größe=1.jpg", scratch.read(name));
        scratch.write_copy("u8");
        scratch.succeeds("copy.m --target ref -i größe=1.jpg -o out.npy");
        assert_eq!(scratch.open_npy("out.npy"), (vec![2, 3], PIXELS.to_vec()), "{name}");
    }
}

#[test]
fn channels_are_fitted_to_the_declaration() {
    let scratch = Scratch::new();
    scratch.save("grey.png", scratch.open("in.png").to_rgba8());
    reads(&scratch, "grey.png", "u8", &PIXELS, "");
    scratch.save("one.png", GrayImage::from_pixel(1, 1, [7].into()));
    reads(&scratch, "one.png", "[u8; 3]", &[7_u8; 3], "");
    reads(&scratch, "one.png", "[u8; 4]", &[7_u8, 7, 7, 255], "");
    scratch.save("green.png", RgbImage::from_pixel(1, 1, [0, 255, 0].into()));
    reads(&scratch, "green.png", "u8", &[(0.7152_f32 * 255.0).round() as u8], "grey");
    scratch.save("clear.png", RgbaImage::from_pixel(1, 1, [1, 2, 3, 4].into()));
    reads(&scratch, "clear.png", "[u8; 3]", &[1_u8, 2, 3], "alpha");
    reads(&scratch, "clear.png", "[u8; 4]", &[1_u8, 2, 3, 4], "");
}

#[test]
fn values_change_only_with_a_note() {
    let scratch = Scratch::new();
    let deep = [0, 128, 129, 40_000, 65_535_u16];
    scratch.save("deep.png", ImageBuffer::<Luma<u16>, _>::from_raw(5, 1, deep.to_vec()).unwrap());
    reads(&scratch, "deep.png", "u16", &deep, "");
    reads(&scratch, "deep.png", "f32", &deep.map(f32::from), "");
    reads(&scratch, "deep.png", "u8", &[0_u8, 0, 1, 156, 255], "16 bits");
    reads(&scratch, "deep.png", "i16", &[0_i16, 128, 129, 32_767, 32_767], "2 of its values changed");
    reads(&scratch, "in.png", "bool", &PIXELS.map(|pixel| pixel != 0), "");
    scratch.write("low.pgm", "P2\r\n# a comment\r\n3 1\r\n15\r\n0 5 15\r\n");
    reads(&scratch, "low.pgm", "u8", &[0_u8, 85, 255], "maximum of 15");
    scratch.write("bits.pbm", "P1\n2 1\n1 0\n");
    reads(&scratch, "bits.pbm", "u8", &[0_u8, 255], "");
}

/// An uncompressed TIFF file of one row. Each tag has one short value, but for a palette.
fn tiff(width: u16, bits: u16, row: &[u8], tags: &[(u16, u16)], palette: &[u16]) -> Vec<u8> {
    let colours: Vec<u8> = palette.iter().flat_map(|value| value.to_le_bytes()).collect();
    let fixed = [(256, width), (257, 1), (258, bits), (273, 8), (279, row.len() as u16)];
    let mut entries: Vec<_> =
        fixed.iter().chain(tags).map(|&(tag, value)| [tag, 3, 1, 0, value, 0]).collect();
    entries.extend((!palette.is_empty()).then(|| [320, 3, palette.len() as u16, 0, 8 + row.len() as u16, 0]));
    entries.sort();
    let directory = [entries.len() as u16].into_iter().chain(entries.concat()).chain([0, 0]);
    let start = (8 + row.len() + colours.len()) as u32;
    [
        b"II*\0",
        &start.to_le_bytes()[..],
        row,
        &colours,
        &directory.flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    ]
    .concat()
}

#[test]
fn tiff_files_of_scanners_and_microscopes() {
    let scratch = Scratch::new();
    scratch.write("white-is-zero.tif", tiff(3, 1, &[0b1000_0000], &[(262, 0)], &[]));
    reads(&scratch, "white-is-zero.tif", "u8", &[0_u8, 255, 255], "");
    scratch.write("backward.tif", tiff(3, 1, &[1], &[(262, 0), (266, 2)], &[]));
    scratch.refuses("add.m -i backward.tif", "FillOrder 2");
    let greys = [9, 200, 0, 77].map(|grey| grey * 257).repeat(3);
    scratch.write("greys.tif", tiff(4, 2, &[0b11_00_01_10], &[(262, 3)], &greys));
    reads(&scratch, "greys.tif", "u8", &[77_u8, 9, 200, 0], "");
    let colours: Vec<u16> = (0..768).map(|entry| (entry % 256 + entry / 256) % 256 * 256).collect();
    scratch.write("colours.tif", tiff(2, 8, &[5, 254], &[(262, 3)], &colours));
    reads(&scratch, "colours.tif", "[u8; 3]", &[5_u8, 6, 7, 254, 255, 0], "");
    let mut big = TiffEncoder::new_big(File::create(scratch.path("big.tif")).unwrap()).unwrap();
    big.write_image::<colortype::Gray8>(3, 2, &PIXELS).unwrap();
    reads(&scratch, "big.tif", "u8", &PIXELS, "");
}

#[test]
fn ten_bit_grey_and_colour_under_no_alpha() {
    let scratch = Scratch::new();
    scratch.write("ten.pgm", b"P5 3 1 1023\n\x00\x00\x01\x55\x03\xFF");
    reads(&scratch, "ten.pgm", "u16", &[0_u16, 21_845, 65_535], "maximum of 1023");
    scratch.save("hidden.png", RgbaImage::from_pixel(1, 1, [10, 20, 30, 0].into()));
    reads(&scratch, "hidden.png", "[u8; 3]", &[10_u8, 20, 30], "alpha");
}

/// Pillow wrote each file from 8 x 8 pixels of one colour, and reads that colour back.
#[test]
fn progressive_and_cmyk_jpeg() {
    let scratch = Scratch::new();
    scratch.write("progressive.jpg", include_bytes!("../files/progressive.jpg"));
    scratch.write("cmyk.jpg", include_bytes!("../files/cmyk.jpg"));
    for name in ["progressive.jpg", "cmyk.jpg"] {
        reads(&scratch, name, "[u8; 3]", &[200_u8, 100, 50].repeat(64), "");
    }
}

#[test]
fn the_first_page_or_frame_is_used() {
    let scratch = Scratch::new();
    let mut pages = TiffEncoder::new(File::create(scratch.path("pages.tif")).unwrap()).unwrap();
    for page in [[-0.5, 1e9], [3.0, 4.0]] {
        pages.write_image::<colortype::Gray32Float>(2, 1, &page).unwrap();
    }
    reads(&scratch, "pages.tif", "f32", &[-0.5_f32, 1e9], "first");
    let frames = [9, 200].map(|grey| Frame::new(RgbaImage::from_pixel(1, 1, [grey, grey, grey, 255].into())));
    GifEncoder::new(File::create(scratch.path("frames.gif")).unwrap()).encode_frames(frames).unwrap();
    reads(&scratch, "frames.gif", "u8", &[9_u8], "first");
}

#[test]
fn exif_orientation_is_applied() {
    const TURN_CLOCKWISE: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let scratch = Scratch::new();
    let mut encoder = PngEncoder::new(File::create(scratch.path("turned.png")).unwrap());
    encoder.set_exif_metadata(TURN_CLOCKWISE.into()).unwrap();
    encoder.write_image(&PIXELS, 3, 2, ExtendedColorType::L8).unwrap();
    reads(&scratch, "turned.png", "u8", &[127_u8, 0, 128, 10, 255, 100], "");
}

#[test]
fn npy_of_any_type_and_order() {
    let scratch = Scratch::new();
    scratch.write("a.npy", npy(">i2", true, "(2, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 255, 250]));
    reads(&scratch, "a.npy", "i32", &[1, 2, 3, 4, 5, -6], "");
    scratch.write("a.npy", npy("<f2", false, "(1, 2, 1)", &[0x00, 0x3C, 0x00, 0xC1]));
    reads(&scratch, "a.npy", "f32", &[1.0_f32, -2.5], "");
    scratch.save_npy("a.npy", &[1, 4], &[0.5, 1.5, 300.0, 7.0_f64]);
    reads(&scratch, "a.npy", "u8", &[0_u8, 2, 255, 7], "3 of its values changed");
    scratch.save_npy("a.npy", &[1, 2], &[u64::MAX, (1 << 62) + 1]);
    reads(&scratch, "a.npy", "i64", &[i64::MAX, (1 << 62) + 1], "1 of its values changed");
}

#[test]
fn a_table_is_read_from_npy() {
    let scratch = Scratch::new();
    scratch.write(
        "look.m",
        "input img: image<u8>; input table: [i16; 2]; output out: image<i16>; out = table[img];",
    );
    scratch.save_npy("table.npy", &[2], &[-1, 5_i64]);
    scratch.succeeds("look.m --target ref -i table=table.npy -i in.png -o out.npy");
    assert_eq!(scratch.open_npy::<i16>("out.npy").1, [-1, 5, 5, 5, 5, 5]);
    scratch.refuses("look.m --target ref -i in.png", "`table: [i16; 2]` has no file");
    scratch.refuses("look.m --target ref -i in.png -i out.npy", "shape is [2, 3]");
}

#[test]
fn a_picture_fills_a_table_of_three_columns() {
    let scratch = Scratch::new();
    scratch.write("table.m", "input table: [[u8; 3]; 2]; output out: [[u8; 3]; 2]; out = table;");
    scratch.save("colours.png", image::RgbImage::from_raw(2, 1, PIXELS.into()).unwrap());
    for file in ["in.png", "colours.png"] {
        scratch.succeeds(&format!("table.m --target ref -i {file} -o out.npy"));
        assert_eq!(scratch.open_npy::<u8>("out.npy").1, PIXELS, "{file}");
    }
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let scratch = Scratch::new();
    scratch.save("photo.jpg", GrayImage::from_fn(64, 64, |x, y| [(x * y) as u8].into()));
    let (png, jpeg) = (scratch.read("in.png"), scratch.read("photo.jpg"));
    scratch.write("padded.jpg", [&jpeg[..], b"more data"].concat());
    scratch.succeeds("add.m --target ref -i padded.jpg");
    let thumbnail_end = b"\xFF\xE1\x00\x04\xFF\xD9";
    let files = [
        (Vec::new(), "the file is empty"),
        (b"some words".into(), "it is not a PNG"),
        (png[..png.len() - 20].into(), ""),
        (jpeg[..jpeg.len() - 200].into(), "the JPEG file is cut short"),
        ([&jpeg[..2], thumbnail_end, &jpeg[2..jpeg.len() - 200]].concat(), "the JPEG file is cut short"),
        (b"P5 60000 60000 255 ".into(), "the size 60000x60000 is outside the limit"),
        (npy("|u1", false, "(60000, 9000)", &[0]), "its 1 bytes of data do not match"),
        (npy("|u1", false, "(0, 3)", &[]), "it is empty"),
        (npy("<c8", false, "(1, 1)", &[0; 8]), "its NumPy type '<c8'"),
        (npy("|u1", false, "(3,)", &[0; 3]), "its shape is [3]"),
        (npy("|u1", false, "(1, 1, 3)", &[0; 3]), "its shape is [1, 1, 3]"),
    ];
    for (content, cause) in files {
        scratch.write("bad", content);
        scratch.refuses("add.m --target ref -i bad", &format!("cannot read bad: {cause}"));
    }
    scratch.refuses("add.m --target ref -i absent.png", "cannot read absent.png");
}

#[test]
fn imports_are_relative_to_the_importing_file() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("library")).unwrap();
    scratch.write("library/a.m", "import \"b.m\"; fn twice(a) { return a * TWO; }");
    scratch.write("library/b.m", "\u{feff}const TWO = 2;\r\n");
    scratch.write("main.m", "import \"library/a.m\"; output answer: i32; answer = twice(21);");
    assert_eq!(scratch.succeeds("main.m --target ref --run --json").json()["outputs"]["answer"], 42);
    scratch.write("library/b.m", b"\n// \xe9");
    scratch.refuses("check main.m", "line 2 is not UTF-8");
}
