//! `mmap compare`.

use crate::scratch::{ADD_LISTING, Scratch};

#[test]
fn both_sides_run_on_the_same_input() {
    let scratch = Scratch::new();
    let report = scratch.succeeds("compare add.m add.s -i in.png -p offset=7 --json").json();
    assert_eq!(report["same_output"], true);
    assert_eq!(report["hand_written"]["cycles"], 4);
    for side in ["generated", "hand_written"] {
        assert_eq!(report[side]["target"], "mesh3x2");
        assert_eq!(report[side]["validated"], true);
    }
    let text = scratch.succeeds("compare add.m add.s -i in.png --align").stdout;
    for part in ["add r0, r0, s0", "stall cycles", "pe registers", "alu slot", "The outputs are the same."] {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
}

#[test]
fn a_wrong_listing_is_a_mismatch() {
    let scratch = Scratch::new();
    scratch.write("wrong.s", ADD_LISTING.replace("add r0", "or r0"));
    let finished = scratch.exits(1, "compare add.m wrong.s -i in.png --json");
    assert_eq!(finished.json()["same_output"], false);
    assert!(
        finished.stderr.contains("2 of 6 pixels; the first, at x = 0, y = 1, is 127, expected 128"),
        "{finished:?}"
    );
}

#[test]
fn the_interfaces_must_agree() {
    let scratch = Scratch::new();
    scratch.write("other.s", ADD_LISTING.replace("out: image<u8>", "out: image<i8>"));
    scratch.refuses("compare add.m other.s -i in.png", "lacks the program's output `out: image<u8>`");
    scratch.refuses("compare add.s add.m -i in.png", "the M program first");
    scratch.write("fixed.s", ADD_LISTING.replace("offset", "step"));
    scratch.refuses("compare add.m fixed.s -i in.png -p offset=2", "the listing has no such parameter");
}

#[test]
fn renamed_registers_are_the_same_code() {
    let scratch = Scratch::new();
    let generated = scratch.succeeds("add.m --target mesh3x2").stdout;
    assert!(generated.contains("r0") && !generated.contains("r31"), "{generated}");
    scratch.write("renamed.s", generated.replace("r0", "r31"));
    assert!(
        scratch.succeeds("compare add.m renamed.s -i in.png").stdout.contains("same up to register names")
    );
    scratch.write("longer.s", generated + "\n    nop\n");
    assert_eq!(scratch.succeeds("compare add.m longer.s -i in.png --json").json()["same_code"], false);
}

#[test]
fn a_slots_use_counts_every_unit_of_it() {
    let scratch = Scratch::new();
    let word = "add s0, s0, 1 | add s1, s1, 1\n";
    scratch.write("idle.m", "");
    scratch.write(
        "busy.s",
        format!(".format 1\n.machine ddmp\n.set slots.scalar_alu=2\n.size 3x2\n{}", word.repeat(4)),
    );
    let text = scratch.succeeds("compare idle.m busy.s").stdout;
    assert!(text.contains("8 (100%)"), "{text}");
}
