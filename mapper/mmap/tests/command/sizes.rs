//! Images of several sizes, in files, listings, batches and reports.

use std::fs;

use image::{GrayImage, Luma};
use serde_json::json;

use crate::scratch::{Scratch, TARGETS};

/// `left` is the first two columns of `img`, and `more` is `other` plus one.
const TWO_SIZES: &str =
    "input img: image<u8>; input other: image<u8>; output left: image<u8>; output more: image<u8>;
                         let narrow = crop(img, 0, 0, 2, HEIGHT); left = narrow; more = other + 1;";
const FILES: &str = "-i in.png -i other.npy";

fn with_two_sizes() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("two.m", TWO_SIZES);
    scratch.save_npy("other.npy", &[5, 1], &[1_u8, 2, 3, 4, 5]);
    scratch
}

#[test]
fn each_port_has_its_own_size_on_every_target() {
    let scratch = with_two_sizes();
    for target in TARGETS {
        let line = format!(
            "two.m --target {target} {FILES} -o left.npy -o more.npy --dump narrow=narrow.npy --json"
        );
        let sizes = json!({"img": [3, 2], "other": [1, 5], "left": [2, 2], "more": [1, 5]});
        assert_eq!(scratch.succeeds(&line).json()["sizes"], sizes);
        assert_eq!(scratch.open_npy::<u8>("left.npy"), (vec![2, 2], vec![0, 10, 127, 128]), "{target}");
        assert_eq!(scratch.open_npy::<u8>("more.npy"), (vec![5, 1], vec![2, 3, 4, 5, 6]), "{target}");
        assert_eq!(scratch.read("narrow.npy"), scratch.read("left.npy"));
    }
}

#[test]
fn a_listing_names_each_size_and_holds_its_files_to_it() {
    let scratch = with_two_sizes();
    for target in ["mesh3x2", "ddmp"] {
        scratch.succeeds(&format!("two.m --target {target} --size 3x2 --size other=1x5 --asm two.s"));
        assert!(scratch.text("two.s").contains(".output left: image<u8> 2x2 at"));
        scratch.succeeds(&format!("two.s {FILES} -o more=more.npy"));
        assert_eq!(scratch.open_npy::<u8>("more.npy").1, [2, 3, 4, 5, 6]);
        scratch.succeeds(&format!("compare two.m two.s {FILES}"));
        scratch.refuses(
            "two.s -i in.png -i in.png",
            "in.png is 3x2, but the listing two.s is for the image size 1x5",
        );
    }
    scratch.write("wider.m", TWO_SIZES.replace("2, HEIGHT", "3, HEIGHT"));
    scratch.refuses(
        &format!("compare wider.m two.s {FILES}"),
        "`left` is 3x2 in the program, but 2x2 in the listing",
    );
}

#[test]
fn sizes_that_do_not_suit_are_refused_where_they_meet() {
    let scratch = with_two_sizes();
    scratch.write(
        "sum.m",
        "input img: image<u8>; input other: image<u8>; output out: image<u8>;\nout = img + other;",
    );
    for target in TARGETS {
        let error = scratch.exits(2, &format!("sum.m --target {target} {FILES} --json")).json();
        assert_eq!((&error["kind"], &error["place"]["line"]), (&json!("program"), &json!(2)));
    }
    scratch.refuses(&format!("two.m {FILES} --size other=2x5"), "other.npy is 1x5, but --size is 2x5");
    scratch.refuses("two.m --size left=2x5", "`left`, which is no input image");
}

#[test]
fn references_and_their_drawing_have_the_outputs_sizes() {
    let scratch = with_two_sizes();
    scratch.save_npy("left.npy", &[2, 2], &[0_u8, 11, 127, 128]);
    scratch.save_npy("more.npy", &[5, 1], &[2_u8, 3, 4, 5, 9]);
    scratch.exits(
        1,
        &format!(
            "two.m --target mesh2 {FILES} --expect left.npy --expect more.npy --diff d.npy --report r.html"
        ),
    );
    assert_eq!(scratch.open_npy::<u8>("d.npy"), (vec![5, 2], vec![0, 129, 0, 0, 0, 0, 0, 0, 131, 0]));
    assert!(
        ["[3,2]", "[2,2]", "[1,5]"]
            .iter()
            .all(|size| scratch.text("r.html").contains(&format!("\"size\":{size}")))
    );
    scratch.refuses(&format!("two.m {FILES} --expect more.npy"), "more.npy is 1x5, but `left` is 2x2");
}

#[test]
fn a_batch_maps_each_combination_of_sizes_and_a_sweep_varies_the_first() {
    let scratch = with_two_sizes();
    for (folder, widths) in [("a", [3, 3, 3]), ("b", [1, 2, 1])] {
        fs::create_dir(scratch.path(folder)).unwrap();
        for (number, width) in widths.into_iter().enumerate() {
            scratch.save(&format!("{folder}/{number}.png"), GrayImage::from_pixel(width, 2, Luma([7])));
        }
    }
    assert_eq!(scratch.succeeds("two.m --target mesh2 -i a -i b -o more=more/ --json").json()["mappings"], 2);
    assert_eq!(scratch.open("more/1.png").as_bytes(), [8; 4]);
    let points =
        scratch.succeeds(&format!("sweep two.m --target mesh2 {FILES} --vary size=4x4,6x7 --json")).json();
    assert_eq!(
        points["points"][1]["sizes"],
        json!({"img": [6, 7], "other": [1, 5], "left": [2, 7], "more": [1, 5]})
    );
    assert_eq!(points["points"][1]["validated"], true);
}

#[test]
fn scamp_refuses_another_size_and_a_state() {
    let scratch = Scratch::new();
    for (body, cause) in [
        ("out = crop(img, 0, 0, 2, 2);", "this one is 2x2"),
        ("state s: image<f32> = img; out = s;", "cannot keep `s`"),
    ] {
        scratch.write("p.m", format!("input img: image<f32>; output out: image<f32>;\n{body}"));
        scratch.refuses("p.m --target scamp5", cause);
        scratch.refuses("p.m --target scamp5", "p.m:2:");
    }
}
