//! A scalar output that has saturated is mentioned, and one that merely equals its limit is not.

use serde_json::json;

use crate::scratch::{Scratch, TARGETS};

#[test]
fn only_a_store_that_was_clamped_counts() {
    let scratch = Scratch::new();
    scratch.write(
        "p.m",
        "input img: image<u8>;
         output over: u8; output under: u32; output looped: i8; output table: [u8; 2]; output real: i16;
         output exact: u8; output zero: u32; output meant: u8; output rounded: u8; output mended: u8;
         let total = sum(img);
         over = total; under = 619 - total; table[total & 1] = total; real = total * -100.0;
         for i in 0..maximum(img) { looped += i < 200; }
         exact = total - 365; zero = total - 620; meant = u8(total); rounded = total - 364.75;
         mended = total; mended -= 1;",
    );
    for target in TARGETS {
        let finished = scratch.succeeds(&format!("p.m --target {target} -i in.png --no-validate --json"));
        assert_eq!(
            finished.json()["saturated"],
            json!(["over", "under", "table", "real", "looped"]),
            "{target}"
        );
        assert!(finished.stderr.contains("`over: u8` has saturated: 620 was stored as 255"), "{finished:?}");
        assert!(finished.stderr.contains("`under: u32` has saturated: -1 was stored as 0"), "{finished:?}");
    }
}

#[test]
fn a_sequence_mentions_the_first_frame_and_lists_each() {
    let scratch = Scratch::new();
    scratch.write("p.m", "output n: u8; state s: i32 = 0; s += 85; n = s;");
    for target in TARGETS {
        let finished = scratch.succeeds(&format!("p.m --target {target} --frames 5 --json"));
        assert_eq!(
            [2, 4].map(|frame| finished.json()["frames"][frame]["saturated"].clone()),
            [json!([]), json!(["n"])]
        );
        assert!(
            finished.stderr.starts_with("note: frame 3: `n: u8`") && finished.stderr.lines().count() == 1
        );
    }
}
