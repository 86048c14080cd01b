//! The command line, machine descriptions and reference files.

use serde_json::json;

use crate::scratch::{PIXELS, Scratch};

#[test]
fn a_bad_flag_is_named_with_its_cause() {
    let scratch = Scratch::new();
    let mistakes = [
        ("--target abacus", "unknown target `abacus`"),
        ("--target mesh0", "`columns` must be"),
        ("--target absent.toml", "cannot read absent.toml"),
        ("--set regsters=3", "did you mean `registers`"),
        ("--set registers", "KEY=VALUE"),
        ("--target ref --set registers=3", "no machine description"),
        ("--target ref --asm a.s", "--asm does not apply"),
        ("--size 12", "not a size"),
        ("--size 0x5", "outside the limit"),
        ("--size 4x4 -i in.png", "in.png is 3x2, but --size is 4x4"),
        ("-i in.png -i in.png", "no input is left"),
        ("-i img=in.png -i img=in.png", "more than one file"),
        ("-i imgg=in.png", "there is no input `imgg`"),
        ("-o a.png", "`img: image<u8>` has no file"),
        ("-p level=3", "unknown parameter `level`"),
        ("-p offset=300", "`offset: u8`"),
        ("-p offset", "NAME=VALUE"),
        ("--disable nothing", "fuse"),
        ("--emit nothing", "nests"),
        ("--repeat 0", "--repeat"),
        ("--threads 0", "--threads"),
        ("--timeout -1", "above 0"),
        ("--expect in.png --tolerance nan", "0 or more"),
        ("in.png", "unexpected `in.png` after `add.m`; give an input with -i"),
        ("--diff d.png", "--expect"),
        ("-i . -o out/ --format a/b", "must be an extension"),
    ];
    for (flags, cause) in mistakes {
        scratch.refuses(&format!("add.m {flags}"), cause);
    }
    scratch.refuses("absent.m", "cannot read absent.m");
    scratch.refuses("chek add.m", "the commands are compare, sweep, export, check");
}

#[test]
fn check_shows_the_place_the_line_and_the_remedy() {
    let scratch = Scratch::new();
    let clean = scratch.succeeds("check add.m add.s");
    assert_eq!(clean.stdout + &clean.stderr, "");
    scratch.write("bad.m", "input img: image<u8>;\noutput out: image<u8>;\nout = imgg;\n");
    for part in ["bad.m:3:7", "out = imgg;", "did you mean `img`", "cannot read absent.s"] {
        scratch.refuses("check bad.m add.m absent.s", part);
    }
}

#[test]
fn a_printed_description_is_a_target() {
    let scratch = Scratch::new();
    assert!(scratch.succeeds("targets").stdout.contains("mesh64"));
    let description = scratch.succeeds("targets mesh5x3 --set registers=12").stdout;
    assert!(description.contains("registers = 12") && description.contains("columns = 5"), "{description}");
    scratch.write("mine.toml", format!("\u{feff}{}", description.replace('\n', "\r\n")));
    assert_eq!(scratch.succeeds("targets mine.toml").stdout, description);
    scratch.write("mine.toml", description.replace("registers = 12", "registers = -1"));
    scratch.refuses("add.m --target mine.toml", "mine.toml: `registers` must be");
    scratch.write("mine.toml", "format = 2");
    scratch.refuses("add.m --target mine.toml", "format 2");
}

#[test]
fn parameters_are_constants_and_the_size_has_a_default() {
    let scratch = Scratch::new();
    scratch.write("size.m", "param k: [i32; 2] = 0; output size: [i32; 2]; size = [WIDTH, HEIGHT] + k;");
    let size = |flags: &str| scratch.succeeds(&format!("size.m --target ref --run --json {flags}")).json();
    assert_eq!(size("")["outputs"]["size"], json!([512, 512]));
    let report = size("--size 7x5 -p k=[1<<4,-1] --repeat 3");
    assert_eq!(report["outputs"]["size"], json!([23, 4]));
    assert_eq!((&report["target"], &report["size"]), (&json!("ref"), &json!([7, 5])));
    assert!(
        report["run_seconds"].is_f64() && report["compile_seconds"].is_f64() && report["cycles"].is_null()
    );
}

#[test]
fn the_timeout_ends_an_endless_run() {
    let scratch = Scratch::new();
    scratch.write("endless.m", "output out: image<u8>; while true { out = 255 - out; }");
    scratch.refuses("endless.m --target ref -o out.png --timeout 0.2", "timeout");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_too_big_for_this_computer_is_refused() {
    let scratch = Scratch::new();
    scratch.write("ramp.m", "output out: image<u8>; out = X + Y;");
    for (flags, cause) in [
        ("--target ref --size 30000x30000", "the reference interpreter's next image, of 6866 MiB"),
        ("--target mesh1024 --size 32768x32768", "no memory left for the simulated array"),
    ] {
        let script = format!("ulimit -d 900000 && exec \"$0\" ramp.m --run --threads 1 {flags}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_mmap")]).current_dir(scratch.path(""));
        let output = shell.output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{stderr}");
    }
}

#[test]
fn a_mismatch_counts_the_pixels_and_shows_the_first() {
    let scratch = Scratch::new();
    scratch.succeeds("add.s -i in.png -p offset=0 --expect in.png");
    scratch.save_npy("near.npy", &[2, 3], &[0, 10, 100, 125, 128, 300_i32]);
    let command = "add.s -i in.png -p offset=0 --expect near.npy --diff diff.png";
    let stderr = scratch.exits(1, command).stderr;
    assert!(stderr.contains("2 of 6 pixels; the first, at x = 0, y = 1, is 127, expected 125"), "{stderr}");
    assert_eq!(scratch.open("diff.png").as_bytes(), [0, 0, 0, 130, 0, 173]);
    assert!(scratch.exits(1, &format!("{command} --tolerance 2")).stderr.contains("1 of 6 pixels"));
    scratch.succeeds(&format!("{command} --tolerance 45"));
    scratch.save_npy("turned.npy", &[3, 2], &PIXELS);
    scratch
        .refuses("add.m --target ref -i in.png --expect turned.npy", "turned.npy is 2x3, but `out` is 3x2");
}
