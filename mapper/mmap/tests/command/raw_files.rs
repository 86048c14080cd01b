//! Files with no header.

use std::fs;

use crate::reading::reads;
use crate::scratch::Scratch;

#[test]
fn the_flag_gives_the_size_the_type_and_the_byte_order() {
    let scratch = Scratch::new();
    scratch.write("a.raw", [1, 2, 3, 4]);
    reads(&scratch, "a.raw --raw 2x1", "u16", &[0x0201_u16, 0x0403], "");
    reads(&scratch, "a.raw --raw 1x2:u16be", "f32", &[258_f32, 772.0], "");
    reads(&scratch, "a.raw --raw 2x1", "[u8; 2]", &[1_u8, 2, 3, 4], "");
    reads(&scratch, "a.raw --raw 2x1:u8 --frame 1", "u16", &[3_u16, 4], "");
    // These pixels start as a BMP file does.
    scratch.write("a.png", "BM");
    reads(&scratch, "a.png --raw img=2x1", "u8", b"BM", "");
}

#[test]
fn a_mistake_says_what_was_wanted() {
    let scratch = Scratch::new();
    scratch.write("a.raw", [1; 10]);
    for (flags, cause) in [
        ("a.raw --raw 3x2:u16", "it has 10 bytes, and a frame of 3x2 pixels of 2 bytes takes 12"),
        ("a.raw", "--raw 640x480:u16"),
        ("a.raw --raw 5x1:u12", "`u12` is no type of sample"),
        ("a.raw --raw 5x1:u16", "declare `img: image<u16>`"),
        ("a.raw --raw other=5x1", "`other`, which is no input image"),
        ("in.png --raw 3x2", "--raw does not apply"),
    ] {
        scratch.refuses(&format!("add.m --target ref -i {flags}"), cause);
    }
}

#[test]
fn a_folder_gives_its_raw_files_and_outputs_are_little_endian() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/a.raw", [1, 2]);
    scratch.write("in/notes.txt", "not pixels");
    scratch.write_copy("u16");
    scratch.succeeds("copy.m --target ref -i in --raw 1x1:u16be -o out/ --format raw");
    assert_eq!(scratch.read("out/a.raw"), [2, 1]);
}
