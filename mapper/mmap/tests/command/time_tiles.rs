//! Loops whose steps share a trip through the chip. Every small run is also compared with the interpreter.

use serde_json::Value;

use crate::scratch::Scratch;

const PORTS: &str = "input img: image<u8>; param steps: i32 = 6; output out: image<u8>; out = img;";

/// Maps a loop, checks it at several counts, and gives what `--explain` says of its time tiles.
fn checked(body: &str, [width, height]: [u32; 2], flags: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("loop.m", format!("{PORTS} {body}"));
    scratch.save_corner(width, height);
    let text = scratch.succeeds(&format!("loop.m -i corner.png --explain --asm loop.s {flags}")).stdout;
    for steps in [-3, 1, 2, 41] {
        scratch.succeeds(&format!("loop.m --target ref -i corner.png -p steps={steps} -o expected.npy"));
        let settings = flags.split_once(" --set").map_or(String::new(), |(_, rest)| format!("--set{rest}"));
        scratch.succeeds(&format!("loop.s -i corner.png -p steps={steps} --expect expected.npy {settings}"));
    }
    text.lines().filter(|line| line.contains("time tiles")).collect()
}

fn figure(report: &Value, name: &str) -> u64 {
    report[name].as_u64().unwrap()
}

#[test]
fn sixteen_blurs_share_their_transfers() {
    let scratch = Scratch::new();
    scratch.copy_sample("repeated_blur.m");
    let run = |flags: &str| {
        scratch.save("wide.png", image::GrayImage::from_fn(2048, 400, |x, y| [(x * y) as u8].into()));
        let line = format!("repeated_blur.m -i wide.png --target ddmp --no-validate --json {flags}");
        ["", "--disable time-tile"].map(|pass| scratch.succeeds(&format!("{line} {pass}")).json())
    };
    let [tiled, plain] = run("--set dma.bytes_per_cycle=4");
    assert!(8 * figure(&tiled, "dma_bytes") <= figure(&plain, "dma_bytes"));
    assert!(4 * figure(&tiled, "cycles") <= figure(&plain, "cycles"));
    let [tiled, plain] = run("");
    assert!(figure(&tiled, "cycles") <= figure(&plain, "cycles"));
}

#[test]
fn every_border_rule_works_whole_in_strips_and_in_bands() {
    let cuts =
        [([70, 9], 524_288, "70 x 9"), ([70, 150], 16_384, "skewed by 2"), ([500, 40], 16_384, "bands")];
    for (border, (size, memory, cut)) in ["nearest", "mirror", "reflect", "wrap", "77"]
        .into_iter()
        .flat_map(|border| cuts.map(|cut| (border, cut)))
    {
        let body =
            format!("for s in 0..steps {{ out = out@(1, -2, {border}) + out@(-1, 1, {border}) + 1 & 255; }}");
        let note =
            checked(&body, size, &format!("--target ddmp --set memory={memory} --set dma.bytes_per_cycle=1"));
        assert!(note.contains(cut), "{border} at {size:?}: {note}");
    }
}

#[test]
fn steps_may_read_other_images_their_number_and_carried_scalars() {
    let body = "var old: image<i16> = 3 * img; var k: u8 = 1;
        for s in 2..steps {
            let next = erode(out@(0, 1) ^ img@(2, -3), box(3, 3), reflect) + old + X * s + Y + k & 255;
            old = out; out = next; k = k * 5 & 255;
        }
        out ^= k;";
    let note = checked(body, [100, 90], "--target ddmp --set memory=65536 --set dma.bytes_per_cycle=1");
    assert!(note.contains("skewed by 2"), "{note}");
}

#[test]
fn a_refusal_gives_its_reason() {
    let scratch = Scratch::new();
    for (step, flags, reason) in [
        ("out = out@(1, 1) + maximum(out) / 9;", "", "can depend on any other"),
        ("out = out@(1, 1); if s == steps / 2 { break; }", "", "can end early"),
        ("out = out@(1, 1, wrap) - out@(-1, -1) / 2;", "", "no legal tile"),
        ("out = median(out, box(3, 3));", "--set dma.bytes_per_cycle=1024", "cycles with them"),
    ] {
        scratch.write("loop.m", format!("{PORTS} for s in 0..steps {{ {step} }}"));
        let text =
            scratch.succeeds(&format!("loop.m --target ddmp --size 2048x2048 --explain {flags}")).stdout;
        assert!(text.lines().any(|line| line.contains("no time tiles") && line.contains(reason)), "{text}");
    }
}

#[test]
fn slow_hops_are_shared_by_several_steps() {
    for (border, size) in [("mirror", [13, 14]), ("300", [16, 16]), ("wrap", [16, 16])] {
        let body =
            format!("for s in 0..steps {{ out = out@(1, -1, {border}) + out@(-1, 1, {border}) + s & 255; }}");
        let note = checked(&body, size, "--target mesh4 --set latency.hop=1000");
        assert!(note.contains("steps share one exchange"), "{border}: {note}");
    }
}

#[test]
fn undefined_rows_above_the_image_stay_out_of_running_sums() {
    let flags = "--target ddmp --set memory=32768 --set dma.bytes_per_cycle=1";
    let looped = |values: u32| {
        format!(
            "var v = img % {values}; for i in 0..steps {{ v = correlate(v, box(1, 6)) / 3 % {values}; }} out = v ^ 1;"
        )
    };
    assert!(checked(&looped(100), [60, 400], flags).contains("no time tiles: a running sum"));
    assert!(checked(&looped(256), [60, 400], flags).contains("skewed by 3"));
}
