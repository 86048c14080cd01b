//! Passes over the image on the DSP. Every run is also compared with the interpreter.

use serde_json::Value;

use crate::scratch::Scratch;

/// Runs a sample on a corner of the photograph.
fn run(sample: &str, [width, height]: [u32; 2], flags: &str) -> Value {
    let scratch = Scratch::new();
    scratch.copy_sample(&format!("{sample}.m"));
    scratch.save_corner(width, height);
    validated(&scratch, &format!("{sample}.m -i corner.png {flags}"))
}

fn validated(scratch: &Scratch, line: &str) -> Value {
    let report = scratch.succeeds(&format!("{line} --target ddmp --json")).json();
    assert_eq!(report["validated"], true, "{line}");
    report
}

fn figure(report: &Value, name: &str) -> u64 {
    report[name].as_u64().unwrap()
}

#[test]
fn the_samples_keep_within_their_budgets() {
    let budgets = [
        ("erode3", 21_000),
        ("gauss3_shifts", 21_000),
        ("median3", 88_000),
        ("histogram", 45_000),
        ("integral", 72_000),
        ("segment", 200_000),
    ];
    for (sample, budget) in budgets {
        let cycles = figure(&run(sample, [512, 512], ""), "cycles");
        assert!(cycles <= budget, "{sample} takes {cycles} cycles");
    }
}

#[test]
fn each_pixel_comes_in_once_and_fused_stages_stay_on_the_chip() {
    // An opening is two templates, each with a halo.
    let [fused, apart] = ["", "--disable fuse"].map(|flags| run("tophat", [300, 200], flags));
    assert_eq!(figure(&fused, "dma_bytes"), 2 * 300 * 200);
    assert!(figure(&apart, "dma_bytes") >= 5 * 300 * 200);
}

#[test]
fn short_rows_with_no_gaps_move_as_one_block() {
    // Row by row, the image would take 512 cycles to come in and 512 to go out.
    for (width, flags) in [(1, ""), (3, ""), (3, "--set memory=2048"), (64, "--set dma.bytes_per_cycle=1024")]
    {
        let report = run("threshold", [width, 512], flags);
        assert!(figure(&report, "bound_cycles") < 1024, "{width}: {report}");
    }
}

#[test]
fn a_small_memory_takes_many_tiles_and_bands() {
    for sample in ["borders", "life", "harris"] {
        run(sample, [331, 47], "--set memory=65536");
    }
    for sample in ["gauss5", "total", "integral", "warp", "segment", "label"] {
        run(sample, [131, 47], "--set memory=16384");
    }
}

#[test]
fn regions_cross_from_one_vector_of_bits_to_the_next() {
    let scratch = Scratch::new();
    // Slanting lines, which only diagonal steps can follow, and a row that joins half of them.
    let line = |x: u32, y: u32| (x + y).is_multiple_of(5) || (y == 0 && x < 520);
    scratch.save("lines.png", image::GrayImage::from_fn(1100, 40, |x, y| [u8::from(line(x, y))].into()));
    for neighbours in [4, 8] {
        let program = format!(
            "input img: image<u8>; output out: image<bool>; out = grow(X == 0, img > 0, {neighbours});"
        );
        scratch.write("grow.m", program);
        validated(&scratch, "grow.m -i lines.png");
    }
}

#[test]
fn a_histogram_with_more_bins_than_fit_takes_several_passes() {
    let scratch = Scratch::new();
    scratch.save_corner(70, 9);
    let program =
        "input img: image<u8>; output counts: [i32; 6000]; counts = histogram(img * X - 300, 6000, Y - 4);";
    scratch.write("bins.m", program);
    validated(&scratch, "bins.m -i corner.png --set memory=16384");
    assert!(
        scratch
            .succeeds("bins.m --target ddmp --size 70x9 --set memory=16384 --explain")
            .stdout
            .contains("in 3 passes")
    );
}

#[test]
fn short_rows_share_their_vectors() {
    let scratch = Scratch::new();
    scratch.copy_sample("gauss3.m");
    scratch
        .save("narrow.png", image::GrayImage::from_fn(12, 4096, |x, y| [(x * x * 7 + y * 13) as u8].into()));
    let [filled, plain] = ["", "--disable vector-fill"]
        .map(|flags| figure(&validated(&scratch, &format!("gauss3.m -i narrow.png {flags}")), "cycles"));
    assert!(2 * plain >= 3 * filled, "{filled} cycles against {plain}");
}

#[test]
fn a_rare_and_costly_branch_is_regrouped() {
    let [regrouped, plain] = ["", "--disable branch-regroup"]
        .map(|flags| figure(&run("rare_branch", [512, 512], flags), "cycles"));
    assert!(2 * plain >= 3 * regrouped, "{regrouped} cycles against {plain}");
}

#[test]
fn a_saved_listing_gives_the_same_bits_and_cycles() {
    let scratch = Scratch::new();
    scratch.copy_sample("equalize.m");
    scratch.save_corner(150, 131);
    let mapped = validated(&scratch, "equalize.m -i corner.png --asm saved.s -o a.npy");
    let saved = scratch.succeeds("saved.s -i corner.png -o b.npy --json").json();
    assert_eq!((scratch.read("a.npy"), &mapped["cycles"]), (scratch.read("b.npy"), &saved["cycles"]));
}

#[test]
fn a_program_too_big_for_the_machine_names_the_remedy() {
    let scratch = Scratch::new();
    scratch.copy_sample("integral.m");
    for field in ["memory=512", "instruction_words=9", "external_memory=4096"] {
        let remedy = format!("--set {}=", field.split('=').next().unwrap());
        scratch.refuses(&format!("integral.m --target ddmp --size 512x512 --set {field}"), &remedy);
    }
}
