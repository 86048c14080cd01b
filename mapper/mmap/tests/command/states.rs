//! `state`, on every target. The interpreter validates the outputs and the states of each frame.

use std::fs;

use image::{GrayImage, Luma};
use serde_json::{Value, json};

use crate::scratch::{Scratch, TARGETS};

const HEAD: &str = "input img: image<u8>; output out: image<i32>;\n";
const TOTAL: &str = "input img: image<u8>; output out: image<u8>; output n: i32;
                     state total: image<u8> = 100; state count: i32 = 0;
                     total += img; count += 1; out = total; n = count;";

/// Three frames of 2 x 1.
fn with_total() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("total.m", TOTAL);
    scratch.save_npy("clip.npy", &[3, 1, 2], &[1_u8, 2, 10, 20, 30, 200]);
    scratch
}

fn of_frames(report: &Value, pointer: &str) -> Value {
    report["frames"].as_array().unwrap().iter().map(|frame| frame.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn a_state_starts_once_and_lasts() {
    let scratch = with_total();
    for target in TARGETS {
        let report = scratch
            .succeeds(&format!("total.m --target {target} -i clip.npy -o out.npy --repeat 2 --json"))
            .json();
        assert_eq!(
            scratch.open_npy::<u8>("out.npy"),
            (vec![3, 1, 2], vec![101, 102, 111, 122, 141, 255]),
            "{target}"
        );
        assert_eq!(of_frames(&report, "/outputs/n"), json!([1, 2, 3]), "{target}");
        scratch.succeeds(&format!(
            "total.m --target {target} -i clip.npy -o out.npy --frame 1 --dump total=total.npy"
        ));
        assert_eq!(scratch.open_npy::<u8>("out.npy"), (vec![1, 2], vec![111, 122]), "{target}");
        assert_eq!(scratch.read("total.npy"), scratch.read("out.npy"));
    }
}

#[test]
fn states_of_every_kind_agree_with_the_interpreter() {
    let programs = [
        "state a: image<u8> = img; state b: image<u8> = 7; let t = a; a = b; b = t ^ img; out = a - b;",
        "state a: image<i16> = img; a = (a@(1, 0) + a@(-1, -1) + img) / 2; out = sum(a) + a;",
        "state old: image<u8> = img; out = img - old@(0, 1); old = img;",
        "state c: image<[f32; 3]> = [img, 1, 2]; c = [c[1] + img, c[0] * 0.5, c[2]]; out = c[0] + c[1] + c[2];",
        "state m: image<bool> = img > 99; m = (m@(1, 0) && !m@(0, 1)) || img > 200; out = m;",
        "state h: [i32; 4] = 0; state a: image<i32> = 0; a = a + h[img >> 6]; h += histogram(img >> 6, 4); out = a;",
        "state t: [u8; 3] = [1, 2, 3]; state k: i64 = 1 << 40; t[k % 3] = maximum(img); k += t[0]; out = t[img % 3];",
        "state s: image<u8> = crop(img, 1, 1, 5, 3); state a: image<u8> = img; let old = s; s = crop(a, 2, 0, 5, 3);
         a = at(old, X, Y) ^ img; out = a;",
        "state a: image<u8> = img; a = flip_x(a); out = a + img;",
        "state a: image<i32> = 0; for i in 0..(maximum(img) & 3) + 1 { a = a@(1, 0) + img; } where img > 9 { out = a; }",
        "output m: image<bool>; state b: image<f32> = img; m = abs(img - b) > 20; b += (img - b) / 16; out = sum(m) + b;",
        "state b: image<i16> = img; let d = img - b@(1, 0); b += d / 2; out = maximum(img) + d;",
        "output m: image<u8>; state b: image<u8> = 9; let old = b; m = b; b = img / 2 + b / 2; out = sum(m) + prefix_sum(old, east);",
        "state a: image<u8> = img; state b: image<u8> = 1; let old = a; a = a ^ img; out = sum(a); b = b / 2 + old / 2 + out % 3;",
        "state first: image<u8> = img; state unused: f32 = 1.5; out = img - first;",
    ];
    let scratch = Scratch::new();
    let pixels: Vec<u8> =
        (0..3 * 9 * 70_u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    scratch.save_npy("clip.npy", &[3, 9, 70], &pixels);
    for program in programs {
        scratch.write("p.m", format!("{HEAD}{program}"));
        for target in ["host", "mesh8x4", "mesh70x9", "ddmp", "mesh8x4 -O0", "ddmp -O0"] {
            let output =
                scratch.command(&format!("p.m -i clip.npy --validate --target {target}")).output().unwrap();
            assert!(
                output.status.success(),
                "{target}: {program}\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
}

#[test]
fn a_listing_keeps_its_states_without_moving_them() {
    let scratch = with_total();
    for target in ["mesh2x1", "ddmp"] {
        let generated =
            scratch.succeeds(&format!("total.m --target {target} -i clip.npy --asm total.s --json")).json();
        let saved = scratch.succeeds("total.s -i clip.npy -o out.npy --json").json();
        assert_eq!(scratch.open_npy::<u8>("out.npy").1[4..], [141, 255]);
        let cycles = of_frames(&saved, "/cycles");
        assert_eq!(cycles, of_frames(&generated, "/cycles"));
        assert_eq!(
            saved["total_cycles"],
            cycles.as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>()
        );
        let stateless = scratch.succeeds(&format!("add.m --target {target} -i clip.npy --json")).json();
        assert_eq!(saved["io_cycles"], stateless["io_cycles"]);
        scratch.succeeds("compare total.m total.s -i clip.npy");
    }
}

#[test]
fn states_pass_through_both_units_of_the_dsp_and_through_tuning() {
    let scratch = Scratch::new();
    scratch.save_corner(128, 64);
    scratch.write(
        "p.m",
        "input img: image<u8>; output out: image<u8>; state s: image<u8> = img; state k: i32 = 1;
         kernel blur(a) { return correlate(a, box(7, 7)) / 49; }
         kernel stir(seed) { var x = seed; for i in 0..300 { x = (x * 5 + i) & 65535; } return x; }
         s = blur(s); k = stir(k); out = s;",
    );
    let report = scratch.succeeds("p.m --target ddmp -i corner.png --frames 3 --json").json();
    assert!(report["validated"] == true && report["kernels"][1]["mode"] == "loose", "{report}");
    scratch.succeeds("p.m --target ddmp -i in.png --frames 2 --tune --profile");
}

#[test]
fn the_first_value_is_computed_in_the_first_frame_only() {
    let scratch = with_total();
    scratch.write(
        "p.m",
        format!("{HEAD}state s: image<u8> = median(img, box(5, 5)); s = max(s, img); out = s;"),
    );
    for target in ["mesh2x1", "ddmp"] {
        let cycles = of_frames(
            &scratch.succeeds(&format!("p.m --target {target} -i clip.npy --json")).json(),
            "/cycles",
        );
        assert!(cycles[0].as_u64() > cycles[1].as_u64() && cycles[1] == cycles[2], "{target}: {cycles}");
    }
}

#[test]
fn a_state_costs_about_what_an_input_and_an_output_do() {
    let scratch = Scratch::new();
    scratch.save_corner(256, 64);
    let cycles = |declaration: &str, flags: &str| {
        let body = "m = abs(img - b) > 20; b += (img - b) / 16; n = sum(m);";
        scratch.write(
            "p.m",
            format!("input img: image<u8>; output m: image<bool>; output n: i64; {declaration} {body}"),
        );
        scratch.succeeds(&format!("p.m --target ddmp -i corner.png {flags} --json")).json()["cycles"]
            .as_u64()
            .unwrap()
    };
    let ports = cycles("input old: image<f32>; output b: image<f32>; b = old;", "-i corner.png");
    assert!(4 * cycles("state b: image<f32> = img;", "--frames 2") < 5 * ports);
}

#[test]
fn the_files_of_a_batch_are_frames_in_the_order_of_their_numbers() {
    let scratch = with_total();
    fs::create_dir(scratch.path("in")).unwrap();
    for number in [1, 2, 10] {
        scratch.save(&format!("in/f{number}.png"), GrayImage::from_pixel(1, 1, Luma([number])));
    }
    scratch.succeeds("total.m --target ddmp -i in -o out=out/ -o n=n.csv");
    assert_eq!(
        [1, 2, 10].map(|number| scratch.open(&format!("out/f{number}.png")).as_bytes()[0]),
        [101, 103, 113]
    );
    assert_eq!(scratch.text("n.csv"), "1\n2\n3\n");
    scratch.succeeds("total.m --target host -i in/f10.png in/f1.png -o all.tif");
    assert_eq!(scratch.open_tiff::<u8>("all.tif"), [110, 111]);
    scratch.succeeds("total.m --target host -i in -o second.png --frame 1");
    assert_eq!(scratch.open("second.png").as_bytes(), [103]);
    scratch.refuses("total.m --target host -i in -o none.png --frame 3", "the frames are 0 to 2");

    scratch.save("in/f3.png", GrayImage::new(2, 2));
    scratch.refuses("total.m --target host -i in -o late.tif", "the later frames did not run");
}

#[test]
fn a_program_with_no_input_runs_for_so_many_frames() {
    let scratch = Scratch::new();
    scratch.write("p.m", "output n: i64; state s: i64 = 1; s *= 3; n = s;");
    let stdout = scratch.succeeds("p.m --target mesh1 --frames 3 -o n.npy").stdout;
    assert_eq!(scratch.open_npy::<i64>("n.npy"), (vec![3], vec![3, 9, 27]));
    assert!(
        stdout.lines().any(|line| line.starts_with("frame 2: ") && line.ends_with("validated, n = 27")),
        "{stdout}"
    );
    let points = scratch.succeeds("sweep p.m --vary target=mesh1,ddmp --frames 4 --json").json();
    assert_eq!(points["points"][1]["outputs"]["n"], 81);
}
