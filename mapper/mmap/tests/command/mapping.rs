//! Mapping programs onto the mesh.

use mmap_compiler::Stage;
use serde_json::json;

use crate::scratch::Scratch;

#[test]
fn segment_finds_the_area_that_opencv_finds() {
    let scratch = Scratch::new();
    scratch.copy_sample("segment.m");
    scratch.save_corner(512, 512);
    let text = scratch.succeeds("segment.m --target mesh64 -i corner.png -o region.png").stdout;
    assert!(
        text.starts_with("area = 54939\n") && text.contains(" cycles") && text.contains("validated"),
        "{text}"
    );
    assert_eq!(scratch.open("region.png").as_bytes().iter().filter(|&&pixel| pixel == 255).count(), 54_939);
}

#[test]
fn mapping_alone_prints_a_listing_for_the_arrays_size() {
    let scratch = Scratch::new();
    let mapped = scratch.succeeds("add.m --target mesh3x2");
    assert!(mapped.stdout.contains(".size 3x2") && mapped.stderr.contains("instruction words"), "{mapped:?}");
    assert_eq!(scratch.succeeds("add.m --target mesh3x2 --json").json()["assembly"], mapped.stdout);
}

#[test]
fn a_saved_listing_gives_the_same_bits_and_cycles_on_any_number_of_threads() {
    let scratch = Scratch::new();
    scratch.save_corner(67, 61);
    scratch.write("mine.toml", "format = 1\nfamily = \"mesh\"\nrows = 7\ncolumns = 9\n[latency]\nhop = 2\n");
    for (program, param) in
        [("segment.m", "tolerance=1"), ("fir.m", "taps=[1,-2,3,0,0,0,0,9,0,0,0,0,0,0,0,-300]")]
    {
        scratch.copy_sample(program);
        let run = |rest: &str| scratch.succeeds(&format!("{rest} -i corner.png -p {param} --json")).json();
        let mapped = run(&format!(
            "{program} --target mine.toml --set registers=12 --asm saved.s -o a.npy --threads 1"
        ));
        let saved = run("saved.s -o b.npy --threads 3");
        assert_eq!(mapped["validated"], true);
        assert_eq!(scratch.read("a.npy"), scratch.read("b.npy"), "{program}");
        for field in ["target", "outputs", "cycles", "stall_cycles", "io_cycles", "instructions"] {
            assert_eq!(mapped[field], saved[field], "{field} of {program}");
        }
    }
}

#[test]
fn the_report_bounds_the_cycles_and_lists_the_loops() {
    let scratch = Scratch::new();
    scratch.copy_sample("sobel.m");
    scratch.save_corner(200, 200);
    let run = |flags: &str| {
        scratch.succeeds(&format!("sobel.m --target mesh2 -i corner.png --json {flags}")).json()
    };
    let (report, plain) = (run(""), run("-O0 --no-validate"));
    assert!(report["bound_cycles"].as_u64() <= report["cycles"].as_u64());
    assert!(report["cycles"].as_u64() < plain["cycles"].as_u64());
    assert!(report["cycles"].as_u64() < run("--disable schedule,pipeline")["cycles"].as_u64());
    assert_eq!((&report["validated"], &plain["validated"]), (&json!(true), &json!(false)));
    let loops = report["loops"].as_array().unwrap();
    assert!(!loops.is_empty());
    assert!(
        loops.iter().all(|each| each["ii"].as_u64().unwrap() >= each["min_ii"].as_u64().unwrap()),
        "{loops:?}"
    );
}

#[test]
fn every_stage_can_be_printed_and_the_choices_explained() {
    let scratch = Scratch::new();
    scratch.copy_sample("gauss3.m");
    let show = |flags: &str| scratch.succeeds(&format!("gauss3.m --size 2048x2048 {flags}")).stdout;
    let mut texts: Vec<_> =
        Stage::ALL.iter().map(|stage| show(&format!("--emit {}", stage.name()))).collect();
    assert_eq!(texts.pop().unwrap(), show(""));
    assert!(texts.iter().all(|text| !text.is_empty() && !text.contains(".machine")), "{texts:?}");
    let explanation = show("--explain");
    for part in ["gauss3.m:5: out = ", "`out`: 8 bits", "template of 9 taps", "cycles an iteration"] {
        assert!(explanation.contains(part), "no `{part}` in {explanation}");
    }
}

#[test]
fn a_program_too_big_for_the_machine_names_the_remedy() {
    let scratch = Scratch::new();
    scratch.copy_sample("sobel.m");
    scratch.refuses("sobel.m --size 512x512 --set memory=16", "--set memory=");
    scratch.refuses("sobel.m --set instruction_words=2", "--set instruction_words=");
}
