//! Running `.s` files.

use crate::scratch::{ADD_LISTING, PIXELS, Scratch};

#[test]
fn a_listing_runs_on_its_own_machine() {
    let scratch = Scratch::new();
    let report = scratch.succeeds("add.s -i in.png -p offset=2*3 -o out.png --json").json();
    assert_eq!(scratch.open("out.png").as_bytes(), PIXELS.map(|pixel| pixel.wrapping_add(6)));
    assert_eq!(report["target"], "mesh3x2");
    assert_eq!(report["validated"], false);
    for (field, value) in
        [("instructions", 3), ("cycles", 4), ("stall_cycles", 1), ("bound_cycles", 2), ("io_cycles", 6)]
    {
        assert_eq!(report[field], value, "{field}");
    }
    let slower = scratch.succeeds("add.s -i in.png --target mesh3x2 --set latency.load=10 --json").json();
    assert_eq!(slower["cycles"], 12);
}

#[test]
fn a_listing_is_for_one_size_and_one_array() {
    let scratch = Scratch::new();
    scratch.save_corner(4, 4);
    scratch
        .refuses("add.s -i corner.png", "corner.png is 4x4, but the listing add.s is for the image size 3x2");
    scratch.refuses("add.s --size 4x4", "is for the image size 3x2");
    scratch.refuses("add.s --target mesh64", "is for mesh3x2, not mesh64");
    scratch.refuses("add.s --set rows=1", "cannot change");
    scratch.refuses("add.s -i in.png --validate", "needs an M program");
}

#[test]
fn lines_may_end_in_any_way() {
    let scratch = Scratch::new();
    for ending in ["\r\n", "\r"] {
        scratch.write("saved.s", format!("\u{feff}; a comment\n{ADD_LISTING}").replace('\n', ending));
        assert_eq!(scratch.succeeds("saved.s -i in.png --json").json()["cycles"], 4);
        scratch.write("bad.s", ADD_LISTING.replace("add r0", "ad r0").replace('\n', ending));
        scratch.refuses("bad.s", "bad.s:10:");
    }
}

#[test]
fn a_bad_line_is_named_and_shown() {
    let scratch = Scratch::new();
    for (good, bad, line) in [
        ("add r0", "frobnicate r0", 10),
        ("[&out], r0", "[&out + 64], r0", 11),
        (".format 1", ".format 9", 1),
    ] {
        scratch.write("bad.s", ADD_LISTING.replace(good, bad));
        scratch.refuses("bad.s -i in.png -o out.png", &format!("bad.s:{line}:"));
        scratch.refuses("bad.s -i in.png -o out.png", bad);
    }
}

#[test]
fn the_timeout_ends_an_endless_listing() {
    let scratch = Scratch::new();
    scratch.write("endless.s", format!("{ADD_LISTING}again: jump again\n"));
    scratch.refuses("endless.s -i in.png -o out.png --timeout 0.2", "timeout");
}
