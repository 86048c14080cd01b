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
fn a_dsp_listing_reports_its_transfers_and_stalls() {
    let scratch = Scratch::new();
    let listing = ".format 1\n.machine ddmp\n.size 3x2\n.memory 64\n.external_memory 6\n\
                   .input img: image<u8> at external 0\n.output out: image<u8> at external 0\n\
                   mov s0, 0\ndma.get.v s0, s0, 6\ndma.wait 0 | vld.8 v0, [0]\nvnot.8 v0, v0\n\
                   vst.quarter.8 [0], v0 | dma.put.v s0, s0, 6\n";
    scratch.write("not.s", listing);
    let report = scratch.succeeds("not.s -i in.png -o out.png --json").json();
    assert_eq!(scratch.open("out.png").as_bytes(), PIXELS.map(|pixel| !pixel));
    // The load issues in cycle 102 and the store in 111.
    assert_eq!((&report["cycles"], &report["dma_bytes"]), (&212.into(), &12.into()));
    assert_eq!((&report["stalls"]["dma_wait"], &report["lane_use"]), (&200.into(), &0.75.into()));
    assert_eq!(
        scratch.succeeds("not.s -i in.png --target ddmp --set dma.latency=0 --json").json()["cycles"],
        12
    );
    scratch.write("early.s", listing.replace("dma.wait 0 | ", ""));
    scratch.refuses("early.s -i in.png", "early.s:10: lane 0 reads 8 bits at address 0, in the destination");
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
fn a_description_that_a_listing_does_not_use_is_refused() {
    let scratch = Scratch::new();
    let own = scratch.succeeds("targets mesh3x2").stdout;
    scratch.write("own.toml", &own);
    assert_eq!(scratch.succeeds("add.s -i in.png --target own.toml").stderr, "");
    scratch.write("slow.toml", own.replace("load = 2", "load = 9"));
    scratch.refuses("add.s -i in.png --target slow.toml", "whose fields differ");
    scratch.succeeds("add.s -i in.png --target slow.toml --set latency.load=9");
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
