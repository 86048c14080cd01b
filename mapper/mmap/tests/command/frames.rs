//! Files that hold several frames.

use std::fs::{self, File};
use std::io::BufReader;

use image::codecs::gif::GifDecoder;
use image::codecs::webp::WebPEncoder;
use image::{AnimationDecoder, ExtendedColorType};

use crate::reading::{npy, reads};
use crate::scratch::Scratch;

/// Three frames of 2 x 1.
const CLIP: [u8; 6] = [1, 2, 10, 20, 30, 200];
const RUN: &str = "add.m --target ref -i clip.npy";

fn with_clip() -> Scratch {
    let scratch = Scratch::new();
    scratch.save_npy("clip.npy", &[3, 1, 2], &CLIP);
    scratch
}

#[test]
fn an_output_file_gets_every_frame() {
    let (scratch, expected) = (with_clip(), CLIP.map(|pixel| pixel + 1));
    scratch.succeeds(&format!("{RUN} -o out=o.npy -o out=o.tif -o out=o.gif -o out=o.raw -o out=o.csv"));
    assert_eq!(scratch.open_npy::<u8>("o.npy"), (vec![3, 1, 2], expected.into()));
    assert_eq!([scratch.open_tiff::<u8>("o.tif"), scratch.read("o.raw")], [expected; 2]);
    assert_eq!(scratch.text("o.csv"), "2,3\n\n11,21\n\n31,201\n");
    let frames =
        GifDecoder::new(BufReader::new(File::open(scratch.path("o.gif")).unwrap())).unwrap().into_frames();
    let greys: Vec<u8> =
        frames.flat_map(|frame| frame.unwrap().into_buffer().into_raw().into_iter().step_by(4)).collect();
    assert_eq!(greys, expected);
    for file in ["o.npy", "o.tif", "o.gif", "o.raw", "o.csv"] {
        scratch.succeeds(&format!("{RUN} --expect {file}"));
        scratch.succeeds(&format!("{RUN} --expect {file} --frame 2"));
    }
}

#[test]
fn a_format_of_one_frame_needs_one_to_be_picked() {
    let scratch = with_clip();
    for flags in ["-o o.png", "--dump out=o.jpg", "--expect clip.npy --diff o.bmp"] {
        scratch.refuses(&format!("{RUN} {flags}"), "--frame N");
    }
    scratch.succeeds(&format!("{RUN} -o o.png --frame 2"));
    assert_eq!(scratch.open("o.png").as_bytes(), [31, 201]);
    scratch.succeeds(&format!("{RUN} --expect o.png --frame 2"));
    scratch.refuses(&format!("{RUN} --expect o.png"), "o.png has 1, but the run has 3");
    scratch.refuses(&format!("{RUN} --frame 3"), "the frames are 0 to 2");
}

#[test]
fn an_input_of_one_frame_serves_them_all_and_other_counts_must_agree() {
    let scratch = with_clip();
    scratch.write("sum.m", "input a: image<u8>; input b: image<u8>; output n: i64; n = sum(a + b);");
    scratch.save_npy("one.npy", &[1, 2], &[100_u8, 0]);
    scratch.save_npy("two.npy", &[2, 1, 2], &[0_u8; 4]);
    scratch.succeeds("sum.m --target host -i one.npy -i clip.npy -o n.csv");
    assert_eq!(scratch.text("n.csv"), "103\n130\n330\n");
    scratch.refuses("sum.m --target host -i two.npy -i clip.npy", "two.npy has 2, but clip.npy has 3");
    scratch.succeeds("sum.m --target host -i two.npy -i clip.npy -o n.csv --frames 2");
    assert_eq!(scratch.text("n.csv"), "3\n30\n");
}

#[test]
fn a_mismatch_names_its_frame_and_the_page_shows_that_one() {
    let scratch = with_clip();
    scratch.save_npy("want.npy", &[3, 1, 2], &[2_u8, 3, 11, 22, 31, 201]);
    let finished = scratch
        .exits(1, "add.m --target mesh2 -i clip.npy -o o.npy --expect want.npy --diff d.npy --report r.html");
    assert!(finished.stderr.contains("mismatch: frame 1: against want.npy"), "{finished:?}");
    assert_eq!(scratch.open_npy::<u8>("d.npy").1, [0, 0, 0, 129, 0, 0]);
    assert!(scratch.text("r.html").contains("at 2x1, frame 1") && !scratch.path("o.npy").exists());
}

#[test]
fn a_failure_in_a_late_frame_leaves_the_old_file_and_one_json_object() {
    let scratch = Scratch::new();
    scratch.save_npy("clip.npy", &[3, 1, 2], &[1_i16, 2, 3, 4, 5, -6]);
    scratch.write("old.tif", "old");
    scratch.refuses("add.m --target ref -i clip.npy -o old.tif", "cannot read frame 2 of clip.npy");
    scratch.write_copy("i16");
    let report = scratch.exits(2, "copy.m --target ref -i clip.npy -o old.tif --json").json();
    assert!(
        report["frames"].as_array().unwrap().len() == 2
            && report["error"].as_str().unwrap().contains("frame 2")
    );
    assert_eq!(scratch.read("old.tif"), b"old");
}

#[test]
fn npy_in_fortran_order_and_pnm_hold_frames() {
    let scratch = Scratch::new();
    scratch.write("f.npy", npy("|u1", true, "(2, 2, 2)", &[1, 5, 3, 7, 2, 6, 4, 8]));
    reads(&scratch, "f.npy", "u8", &[1_u8, 2, 3, 4, 5, 6, 7, 8], "");
    reads(&scratch, "f.npy --frame 1", "u8", &[5_u8, 6, 7, 8], "");
    scratch.write("a.pgm", "P5 2 1 255\nP5P2 2 1 # P5\n255 3 4 # P2\nP5 2 1 255\r\n#\n");
    reads(&scratch, "a.pgm", "u8", &[b'P', b'5', 3, 4, b'#', b'\n'], "");
}

#[test]
fn each_frame_of_an_animation_is_drawn_over_the_one_before() {
    let scratch = Scratch::new();
    let mut gif =
        gif::Encoder::new(File::create(scratch.path("a.gif")).unwrap(), 2, 1, &[9, 9, 9, 50, 50, 50])
            .unwrap();
    gif.write_frame(&gif::Frame::from_indexed_pixels(2, 1, [0, 0], None)).unwrap();
    gif.write_frame(&gif::Frame { left: 1, ..gif::Frame::from_indexed_pixels(1, 1, [1], None) }).unwrap();
    drop(gif);
    reads(&scratch, "a.gif", "u8", &[9_u8, 9, 9, 50], "");
    reads(&scratch, "a.gif --stored", "u8", &[0_u8, 0, 0, 1], "");

    let mut png = png::Encoder::new(File::create(scratch.path("a.png")).unwrap(), 2, 1);
    png.set_animated(2, 0).unwrap();
    png.set_sep_def_img(true).unwrap();
    let mut png = png.write_header().unwrap();
    [[7, 7], [1, 2], [3, 4]].iter().for_each(|pixels| png.write_image_data(pixels).unwrap());
    png.finish().unwrap();
    reads(&scratch, "a.png", "u8", &[1_u8, 2, 3, 4], "");

    let chunk = |name: &[u8], body: &[u8]| {
        [name, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
    };
    let frame = |grey: u8| {
        let mut still = Vec::new();
        WebPEncoder::new_lossless(&mut still).encode(&[grey; 3], 1, 1, ExtendedColorType::Rgb8).unwrap();
        chunk(b"ANMF", &[&[0; 15][..], &[2], &still[12..]].concat())
    };
    let chunks = [
        b"WEBP".into(),
        chunk(b"VP8X", &[2, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        chunk(b"ANIM", &[0; 6]),
        frame(5),
        frame(6),
    ];
    scratch.write("a.webp", chunk(b"RIFF", &chunks.concat()));
    reads(&scratch, "a.webp", "u8", &[5_u8, 6], "");
}

#[test]
fn a_batch_writes_a_stack_for_a_stack_and_gathers_only_if_all_files_ran() {
    let scratch = with_clip();
    fs::create_dir(scratch.path("in")).unwrap();
    scratch.write("in/a.npy", scratch.read("clip.npy"));
    scratch.save_npy("in/b.npy", &[1, 2], &[7_u8, 8]);
    scratch.succeeds("add.m --target ref -i in -o out=out/ -o out=all.npy");
    assert_eq!(
        (scratch.open_tiff::<u8>("out/a.tif").len(), scratch.open("out/b.png").as_bytes()),
        (6, &[8, 9][..])
    );
    assert_eq!(scratch.open_npy::<u8>("all.npy"), (vec![4, 1, 2], vec![2, 3, 11, 21, 31, 201, 8, 9]));
    scratch.write("in/c.png", "not a picture");
    scratch.refuses("add.m --target ref -i in -o more.npy", "no file was written that gathers");
}

#[cfg(target_os = "linux")]
#[test]
fn a_sequence_may_be_longer_than_memory() {
    const FRAMES: u64 = 600;
    let mut scratch = Scratch::new();
    scratch.limit = Some("-d 409600");
    File::create(scratch.path("long.raw")).unwrap().set_len(FRAMES << 20).unwrap();
    scratch.write(
        "p.m",
        "input img: image<u8>; output n: i64; state s: image<u8> = 0; s += img + 1; n = sum(s);",
    );
    let report = scratch.succeeds("p.m --target host --threads 1 -i long.raw --raw 1024x1024 --json").json();
    assert_eq!((&report["frame"], &report["outputs"]["n"]), (&(FRAMES - 1).into(), &(255 << 20).into()));
}
