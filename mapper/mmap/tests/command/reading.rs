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
/// Flags may follow the name in `file`.
#[track_caller]
pub fn reads<T: ReadableElement + PartialEq + Debug>(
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

#[track_caller]
fn refuses(scratch: &Scratch, words: &str, pixel: &str, cause: &str) {
    scratch.write_copy(pixel);
    scratch.refuses(&format!("copy.m --target ref -i {words}"), cause);
}

pub fn npy(descriptor: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn the_content_names_the_format() {
    let scratch = Scratch::new();
    let mut big = TiffEncoder::new_big(File::create(scratch.path("a.tif")).unwrap()).unwrap();
    big.write_image::<colortype::Gray8>(3, 2, &PIXELS).unwrap();
    ["a.bmp", "a.pgm", "a.webp"].into_iter().for_each(|name| scratch.save(name, scratch.open("in.png")));
    for name in ["a.bmp", "a.tif", "a.pgm", "a.webp"] {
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
    scratch.save("hidden.png", RgbaImage::from_pixel(1, 1, [10, 20, 30, 0].into()));
    reads(&scratch, "hidden.png", "[u8; 3]", &[10_u8, 20, 30], "alpha");
    reads(&scratch, "clear.png", "[u8; 4]", &[1_u8, 2, 3, 4], "");
}

#[test]
fn values_stay_as_they_are_or_the_file_is_refused() {
    let scratch = Scratch::new();
    let deep = [0, 128, 129, 40_000, 65_535_u16];
    scratch.save("deep.png", ImageBuffer::<Luma<u16>, _>::from_raw(5, 1, deep.to_vec()).unwrap());
    reads(&scratch, "deep.png", "u16", &deep, "");
    reads(&scratch, "deep.png", "f32", &deep.map(f32::from), "");
    reads(&scratch, "deep.png", "u8", &[0_u8, 0, 1, 156, 255], "16 bits");
    refuses(
        &scratch,
        "deep.png",
        "i16",
        "the value 40000, which i16 does not hold; declare `img: image<u16>`",
    );
    refuses(&scratch, "deep.png --stored", "u8", "declare `img: image<u16>`");
    refuses(&scratch, "in.png", "i8", "the value 128");
    reads(&scratch, "in.png", "bool", &PIXELS.map(|pixel| pixel != 0), "");
    scratch.save_npy("a.npy", &[1, 2], &[7.0, 255.0_f64]);
    reads(&scratch, "a.npy", "u8", &[7_u8, 255], "");
    for value in [0.5, -1.0, 256.0, f32::NAN, f32::INFINITY] {
        scratch.save_npy("a.npy", &[1, 2], &[7.0, value]);
        refuses(&scratch, "a.npy", "u8", "declare `img: image<f32>`");
    }
    scratch.save_npy("a.npy", &[1, 2], &[1.0, 0.1_f64]);
    reads(&scratch, "a.npy", "f32", &[1.0_f32, 0.1], "1 of its values were rounded");
    refuses(&scratch, "a.npy", "bool", "the value 0.1");
    scratch.save_npy("a.npy", &[1, 1], &[1e300_f64]);
    refuses(&scratch, "a.npy", "f32", "scale its values down");
}

#[test]
fn pnm_gives_its_counts() {
    let scratch = Scratch::new();
    scratch.write("ten.pgm", b"P5 3 1 1023\n\x00\x00\x01\x55\x03\xFF");
    reads(&scratch, "ten.pgm", "u16", &[0_u16, 341, 1023], "");
    reads(&scratch, "ten.pgm", "[u16; 2]", &[0_u16, 1023, 341, 1023, 1023, 1023], "");
    reads(&scratch, "ten.pgm", "u8", &[0_u8, 85, 255], "0..=1023");
    let counts: [&[u8]; 5] = [
        b"P2\r\n# a comment\r\n3 1\r\n15\r\n0 5 15\r\n",
        b"\xEF\xBB\xBFP2 3 1 15 # three\r0\t5 # two\n15\n# end\n\x1A",
        b"P5\n3 1\n15\n\x00\x05\x0F\n",
        b"P5\r\n3 1\r\n15\r\n\x00\x05\x0F",
        b"P7\nWIDTH 3\nHEIGHT 1\nDEPTH 1\nMAXVAL 15\nENDHDR\n\x00\x05\x0F",
    ];
    for content in counts {
        scratch.write("low.pgm", content);
        reads(&scratch, "low.pgm", "u8", &[0_u8, 5, 15], "");
    }
    for content in [&b"P1\n3 1\n10 0\n"[..], b"P4 3 1 \x80"] {
        scratch.write("bits.pbm", content);
        reads(&scratch, "bits.pbm", "u8", &[0_u8, 255, 255], "");
        reads(&scratch, "bits.pbm --stored", "u8", &[1_u8, 0, 0], "");
    }
    for (content, cause) in [
        ("P2 2 1 15\n1\n1.5", "`1.5` on line 3 is not a whole number from 0 to 15"),
        ("P2 2 1 15 1 16", "`16` on line 1"),
        ("P2 2 1 15 1", "it ends after 1 of its 2 samples"),
        ("P2 2 1 15 1 2 3", "more data than the 2x1 pixels"),
        ("P5 2 1 255 abcd", "more data than the 2x1 pixels"),
        ("P5 2 1 255 a", "cut short"),
        ("P5 1 1 15 a", "a sample of 97, above its maximum of 15"),
        ("P2 two 1 15", "its PNM header is not valid"),
    ] {
        scratch.write("bad.pgm", content);
        refuses(&scratch, "bad.pgm", "u8", cause);
    }
}

/// Two indices share a colour, so they cannot be worked out from the colours.
#[test]
fn stored_gives_the_indices_of_a_palette() {
    const INDICES: [u8; 3] = [2, 0, 1];
    const PALETTE: [u8; 12] = [50, 50, 50, 50, 50, 50, 90, 90, 90, 0, 0, 0];
    let scratch = Scratch::new();
    let mut png = png::Encoder::new(File::create(scratch.path("a.png")).unwrap(), 3, 1);
    png.set_color(png::ColorType::Indexed);
    png.set_depth(png::BitDepth::Two);
    png.set_palette(&PALETTE[..]);
    png.write_header().unwrap().write_image_data(&[0b1000_0100]).unwrap();
    let mut gif = gif::Encoder::new(Vec::new(), 3, 1, &PALETTE).unwrap();
    gif.write_frame(&gif::Frame::from_indexed_pixels(3, 1, INDICES, None)).unwrap();
    scratch.write("a.gif", gif.into_inner().unwrap());
    // The two headers, for 4 bits a pixel and 4 colours.
    let fields = [74, 0, 70, 40, 3, 1, 4 << 16 | 1, 0, 4, 0, 0, 4, 0].map(u32::to_le_bytes).concat();
    let colours: Vec<u8> = PALETTE.chunks(3).flat_map(|colour| [colour, &[0]].concat()).collect();
    scratch.write("a.bmp", [b"BM", &fields[..], &colours, &[0x20, 0x10, 0, 0]].concat());
    for name in ["a.png", "a.gif", "a.bmp"] {
        reads(&scratch, name, "u8", &[90_u8, 50, 50], "");
        reads(&scratch, &format!("{name} --stored"), "u8", &INDICES, "");
        scratch.succeeds(&format!("copy.m --target ref -i out.npy --expect {name} --stored"));
        scratch.exits(1, &format!("copy.m --target ref -i out.npy --expect {name}"));
    }
    scratch.save("colour.png", RgbImage::from_pixel(1, 1, [1, 2, 3].into()));
    reads(&scratch, "colour.png --stored", "[u8; 3]", &[1_u8, 2, 3], "");
    refuses(&scratch, "colour.png --stored", "u8", "it has 3 bands");
}

#[test]
fn a_reference_keeps_its_values() {
    let scratch = Scratch::new();
    scratch.write_copy("u8");
    let command = "copy.m --target ref -i in.png --expect";
    for (unit, status) in [(1, 0), (257, 1)] {
        let deep = PIXELS.map(|pixel| u16::from(pixel) * unit);
        scratch.save("deep.png", ImageBuffer::<Luma<u16>, _>::from_raw(3, 2, deep.to_vec()).unwrap());
        scratch.exits(status, &format!("{command} deep.png"));
    }
    scratch.write("ten.pgm", "P2 3 2 1023 0 10 100 127 128 255");
    scratch.succeeds(&format!("{command} ten.pgm"));
    scratch.save("colour.png", RgbImage::from_pixel(3, 2, [1, 2, 3].into()));
    scratch.refuses(&format!("{command} colour.png"), "it is in colour");

    scratch.write_copy("bool");
    for (values, status) in [("0 1 1 1 1 1", 0), ("0 255 255 255 255 255", 0), ("0 10 100 127 128 255", 1)] {
        scratch.write("mask.pgm", format!("P2 3 2 255 {values}"));
        scratch.exits(status, &format!("{command} mask.pgm"));
    }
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
fn each_page_or_frame_is_read() {
    let scratch = Scratch::new();
    let mut pages = TiffEncoder::new(File::create(scratch.path("pages.tif")).unwrap()).unwrap();
    for page in [[-0.5, 1e9], [3.0, 4.0]] {
        pages.write_image::<colortype::Gray32Float>(2, 1, &page).unwrap();
    }
    reads(&scratch, "pages.tif", "f32", &[-0.5_f32, 1e9, 3.0, 4.0], "");
    let frames = [9, 200].map(|grey| Frame::new(RgbaImage::from_pixel(1, 1, [grey, grey, grey, 255].into())));
    GifEncoder::new(File::create(scratch.path("frames.gif")).unwrap()).encode_frames(frames).unwrap();
    reads(&scratch, "frames.gif", "u8", &[9_u8, 200], "");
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
    scratch.save_npy("a.npy", &[1, 1], &[(1_u64 << 62) + 1]);
    reads(&scratch, "a.npy", "i64", &[(1_i64 << 62) + 1], "");
    scratch.save_npy("a.npy", &[1, 1], &[u64::MAX]);
    refuses(&scratch, "a.npy", "i64", "declare `img: image<f32>`");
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
        (npy("|u1", false, "(5, 5, 3)", &[0; 75]), "its shape is [5, 5, 3]"),
        (npy("|u1", false, "(2, 2, 2, 2)", &[0; 16]), "its shape is [2, 2, 2, 2]"),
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
