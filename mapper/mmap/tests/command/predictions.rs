//! The cost model against the simulators, and `--tune`.

use std::collections::BTreeSet;

use crate::scratch::Scratch;

#[track_caller]
fn assert_predicted(scratch: &Scratch, line: &str) {
    let report = scratch.succeeds(&format!("{line} --json --no-validate")).json();
    let [predicted, cycles] = ["predicted_cycles", "cycles"].map(|key| report[key].as_f64().unwrap());
    assert!((predicted / cycles - 1.0).abs() <= 0.1, "{line}: {predicted} predicted, {cycles} simulated");
}

#[test]
fn cycles_are_predicted_within_a_tenth() {
    let scratch = Scratch::new();
    let machines = [
        "--target mesh64",
        "--target mesh32x17 --set latency.load=4 --set latency.hop=2",
        "--target ddmp",
        "--target ddmp --set dma.bytes_per_cycle=8 --set dma.latency=300 --set slots.vector_alu=2",
    ];
    let samples = ["sobel.m", "integral.m", "two_tasks.m", "fir.m", "median3.m", "histogram.m"];
    for ((width, height), pair) in [(64, 64), (200, 130), (512, 512)].into_iter().zip(samples.chunks(2)) {
        scratch.save_corner(width, height);
        for sample in pair {
            scratch.copy_sample(sample);
            machines
                .iter()
                .for_each(|machine| assert_predicted(&scratch, &format!("{sample} -i corner.png {machine}")));
        }
    }
}

#[test]
fn the_cost_of_short_rows_is_predicted() {
    let scratch = Scratch::new();
    scratch.save_corner(5, 512);
    scratch.write("f.m", "input img: image<u8>; output out: image<u8>; out = img@(1, 0, wrap);");
    scratch.copy_sample("gauss3.m");
    for (program, row_cycles) in [("f.m", 1), ("f.m", 20), ("gauss3.m", 20)] {
        let line = format!("{program} -i corner.png --target ddmp --set dma.row_cycles={row_cycles}");
        assert_predicted(&scratch, &line);
    }
}

#[test]
fn a_count_that_the_size_does_not_settle_is_explained() {
    let scratch = Scratch::new();
    let start = "input img: image<u8>; param n: u8 = 37; output out: image<u8>; out = img;\n";
    scratch.write("counted.m", format!("{start}for i in 0..n {{ out = out@(i & 1, 0) ^ i; }}"));
    scratch.write("open.m", format!("{start}while sum(out) > 9 {{ out = out / 2; }}"));
    let explanation =
        |program| scratch.succeeds(&format!("{program} --target mesh2 --size 4x4 --explain")).stdout;
    assert!(
        explanation("counted.m").contains("cycles an iteration; the parameters' defaults give a count of 37")
    );
    assert!(
        explanation("open.m")
            .contains("cycles an iteration; the count depends on the data, and 16 is assumed")
    );
}

#[test]
fn gathers_and_scatters_are_predicted_from_their_coordinates() {
    let scratch = Scratch::new();
    scratch.save_corner(384, 256);
    let start = "input a: image<u8>; param turn: f32 = 0.3; output out: image<u8>;";
    for value in [
        "at(a, i32(X * cos(turn) + Y * sin(turn)), i32(Y * cos(turn) - X * sin(turn)))",
        "at(a, X * Y % WIDTH, (X + Y * Y) % HEIGHT)",
        "scatter(a, (X + Y) / 2, Y * Y / HEIGHT, WIDTH, HEIGHT, max)",
        "a ^ [i * i % 251 for i in 0..4096][(64 * X + Y) % 4096]",
    ] {
        scratch.write("p.m", format!("{start} out = {value};"));
        for target in ["mesh32", "ddmp"] {
            let report = scratch.succeeds(&format!("p.m -i corner.png --target {target} --json")).json();
            let [predicted, cycles] = ["predicted_cycles", "cycles"].map(|key| report[key].as_f64().unwrap());
            assert!(
                (predicted / cycles - 1.0).abs() <= 0.15,
                "{value} on {target}: {predicted} for {cycles}"
            );
            assert_eq!(report["prediction_depends_on_data"], false, "{value} on {target}");
        }
    }
}

#[test]
fn a_prediction_says_when_the_pixels_decide() {
    let scratch = Scratch::new();
    let start = "input a: image<u8>; output out: image<u8>;";
    scratch.write("gather.m", format!("{start} out = at(a, a@(1, 0), a);"));
    scratch.write("table.m", format!("{start} input t: [[u8; 64]; 64]; out = t[a / 4][a@(0, 1) / 4];"));
    for (program, target, depends) in [
        ("gather.m", "mesh16", true),
        ("gather.m", "ddmp", true),
        ("table.m", "mesh16", false),
        ("table.m", "ddmp", true),
    ] {
        let line = format!("{program} --target {target} --size 256x256");
        assert_eq!(
            scratch.succeeds(&format!("{line} --json")).json()["prediction_depends_on_data"],
            depends,
            "{line}"
        );
        assert_eq!(
            scratch.succeeds(&format!("{line} --explain")).stdout.contains("depends on the data"),
            depends,
            "{line}"
        );
    }
}

#[test]
fn tuning_keeps_the_fastest_of_at_least_eight_listings() {
    let scratch = Scratch::new();
    scratch.save_corner(128, 48);
    scratch.copy_sample("erode3.m");
    for target in ["mesh16", "ddmp"] {
        let (line, before) = (format!("erode3.m --target {target} -i corner.png --json"), scratch.names());
        let (plain, tuned) =
            (scratch.succeeds(&line).json(), scratch.succeeds(&format!("{line} --tune --asm best.s")).json());
        let trials = tuned["tuning"].as_array().unwrap();
        assert!(
            trials.iter().map(|trial| trial["plan"].as_str()).collect::<BTreeSet<_>>().len() >= 8,
            "{tuned}"
        );
        assert_eq!(
            (&trials[0]["cycles"], &trials[0]["predicted_cycles"]),
            (&plain["cycles"], &plain["predicted_cycles"])
        );
        assert_eq!(
            trials.iter().map(|trial| trial["cycles"].as_u64()).min().unwrap(),
            tuned["cycles"].as_u64()
        );
        assert_eq!(scratch.succeeds("best.s -i corner.png --json").json()["cycles"], tuned["cycles"]);
        std::fs::remove_file(scratch.path("best.s")).unwrap();
        assert_eq!(scratch.names(), before);
    }
    scratch.refuses("erode3.m --target ref -i corner.png --tune", "counts no cycles");
}
