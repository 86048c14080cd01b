//! Many files in, a folder out.

use std::fs;

use image::{GrayImage, Luma};

use crate::scratch::Scratch;

/// A folder `in` with an image of one grey, `10 * n`, for each of these widths.
fn with_images(widths: impl IntoIterator<Item = u32>) -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("in")).unwrap();
    for (number, width) in (0..).zip(widths) {
        scratch
            .save(&format!("in/{number:02}.png"), GrayImage::from_pixel(width, 2, Luma([10 * number % 250])));
    }
    scratch
}

fn grey_of(scratch: &Scratch, name: &str) -> u8 {
    scratch.open(name).into_luma8()[(0, 0)][0]
}

#[test]
fn a_bad_file_is_reported_and_the_rest_go_on() {
    let scratch = with_images([3, 4, 3]);
    scratch.write("in/01b.png", "not a picture");
    scratch.write("in/notes.txt", "not meant as one");
    let finished = scratch.exits(2, "add.m --target mesh2 -p offset=5 -i in -o out");
    assert!(
        finished.stderr.contains("01b.png") && finished.stderr.contains("1 of 4 files failed"),
        "{finished:?}"
    );
    assert!(finished.stdout.contains("3 of 4 files done; sizes mapped: 2"), "{finished:?}");
    assert_eq!(["00", "01", "02"].map(|name| grey_of(&scratch, &format!("out/{name}.png"))), [5, 15, 25]);
    assert_eq!(scratch.path("out").read_dir().unwrap().count(), 3);
}

#[test]
fn each_size_is_mapped_once_however_many_there_are() {
    let scratch = with_images((1..=20).chain(1..=4).chain([20]));
    let report = scratch.succeeds("add.m --target mesh2 -i in -o out/ --format npy --json").json();
    assert_eq!((&report["mappings"], &report["failed"]), (&20.into(), &0.into()));
    assert!(report["files"].as_array().unwrap().iter().all(|file| file["validated"] == true));
    assert_eq!(scratch.open_npy::<u8>("out/24.npy"), (vec![2, 20], vec![241; 40]));
}

#[test]
fn files_may_be_listed_and_a_listing_may_run_them() {
    let scratch = with_images([3, 3, 4]);
    let finished = scratch.exits(2, "add.s -i in/00.png in/01.png in/02.png -o out/");
    assert!(finished.stderr.contains("sizes differ"), "{finished:?}");
    assert_eq!(grey_of(&scratch, "out/01.png"), 11);
    scratch.refuses("add.s -i in -o checked/ --validate", "needs an M program");
}

#[test]
fn other_inputs_are_shared_or_paired_by_name() {
    let scratch = with_images([3, 3]);
    scratch.write("two.m", "input a: image<u8>; input b: image<u8>; output n: i64; n = sum(a + 2 * b);");
    let sums = |line: &str| {
        let report = scratch.succeeds(&format!("two.m --target ref --json {line}")).json();
        [0, 1].map(|index| report["files"][index]["outputs"]["n"].as_i64().unwrap())
    };
    assert_eq!(sums("-i a=in.png -i b=in"), [620, 740]);
    assert_eq!(sums("-i in -i in"), [0, 180]);
}

#[test]
fn no_result_replaces_an_input_or_another_result() {
    let scratch = with_images([3]);
    scratch.refuses("add.m -i in -o in", "it holds the inputs");
    scratch.refuses("add.m -i in -o out.png", "need a folder");
    scratch.refuses("add.m -i in -o out --asm add.asm", "--asm does not apply");
    scratch.save("in/00.bmp", GrayImage::from_pixel(3, 2, Luma([70])));
    assert!(scratch.exits(2, "add.m --target ref -i in -o out").stderr.contains("would replace those of"));
    assert_eq!(grey_of(&scratch, "out/00.png"), 71);
}
