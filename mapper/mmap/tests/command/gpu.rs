//! The command's views of a run, on the GPU.

use image::RgbImage;

use crate::scratch::{Scratch, samples};

fn with_sample(name: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.copy_sample(name);
    scratch.save_corner(70, 30);
    scratch
}

#[test]
fn the_profile_adds_up_to_the_cycles() {
    let report =
        with_sample("equalize.m").succeeds("equalize.m --target gpu -i corner.png --profile --json").json();
    let lines = report["profile"].as_array().unwrap();
    assert!(lines.len() > 1, "{report}");
    assert_eq!(lines.iter().map(|line| line["cycles"].as_u64().unwrap()).sum::<u64>(), report["cycles"]);
    assert!(
        report["draws"].as_u64() > Some(1) && report["registers"]["unified"].as_u64() > Some(0),
        "{report}"
    );
}

#[test]
fn a_trace_shows_the_components_of_one_pixel() {
    let scratch = Scratch::new();
    let header =
        ".format 2\n.machine gpu\n.size 2x2\n.external_memory 4\n.output out: image<u8> at external 0\n";
    let body =
        "bind o0, [&out], u8, 1, 2, 2\ndraw 0, 2, 2\nshader 0\nadd r0.zw, v0.xy, 5\nmul o0.x, r0.z, r0.w\n";
    scratch.write("product.s", [header, body].concat());
    let steps = scratch.succeeds("product.s --run --trace 4 --lane 1 --json").json()["trace"].clone();
    assert_eq!(steps[0]["cycle"], 206);
    assert_eq!([&steps[0]["registers"]["r0.z"][0], &steps[0]["registers"]["o0.x"][1]], [6, 30]);
    scratch.refuses("product.s --run --trace --lane 4", "the last is 3");
    scratch.refuses("product.s --run --trace --pe 0,0", "use --lane");
}

#[test]
fn kernels_that_are_fused_share_the_cycles_of_their_draw() {
    let scratch = Scratch::new();
    let kernels = "kernel double(a) { return 2 * a; }\nkernel root(a) { return sqrt(a); }\n";
    scratch.write("fused.m", [kernels, "output out: image<f32>;\nout = root(double(X));\n"].concat());
    let report = scratch.succeeds("fused.m --target gpu --size 16x16 --run --json").json();
    let cycles = [0, 1].map(|kernel| report["kernels"][kernel]["cycles"].as_u64().unwrap());
    assert!(report["draws"] == 1 && cycles.iter().all(|&cycles| cycles > 200), "{report}");
}

#[test]
fn explanations_sweeps_and_pages() {
    let scratch = with_sample("sobel.m");
    assert!(
        scratch
            .succeeds("sobel.m --target gpu --size 512x512 --explain")
            .stdout
            .contains("4 columns to a pixel")
    );
    let sweep = scratch.succeeds("sweep sobel.m --target gpu -i corner.png --vary cores=1,4 --json").json();
    assert!(sweep["points"][0]["cycles"].as_u64() > sweep["points"][1]["cycles"].as_u64(), "{sweep}");
    scratch.succeeds("sobel.m --target gpu -i corner.png --report page.html");
    assert!(scratch.text("page.html").contains("Shader instructions"));
}

/// The cycles are those of the listings, which may get faster but never slower.
#[test]
fn the_hand_written_listings_are_right() {
    let scratch = Scratch::new();
    scratch.save_corner(512, 512);
    scratch.save(
        "colours.png",
        RgbImage::from_fn(512, 512, |x, y| [x as u8, y as u8, ((x / 256 * 255) ^ (y / 2)) as u8].into()),
    );
    for (program, input, ceiling) in
        [("gauss3", "corner.png", 49_509), ("total", "corner.png", 17_638), ("sepia", "colours.png", 115_100)]
    {
        let listing = format!("{program}.gpu.512x512.s");
        scratch.copy_sample(&format!("{program}.m"));
        std::fs::copy(samples().join("hand").join(&listing), scratch.path(&listing)).unwrap();
        let report = scratch.succeeds(&format!("compare {program}.m {listing} -i {input} --json")).json();
        assert_eq!([&report["generated"]["validated"], &report["hand_written"]["validated"]], [true; 2]);
        assert!(report["hand_written"]["cycles"].as_u64().unwrap() <= ceiling, "{report}");
    }
}
