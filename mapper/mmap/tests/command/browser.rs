//! The pages of `--report` in Chromium, used from the keyboard and with the mouse. One test, as the browser is slow to start.
#![cfg(unix)]

use std::fs;

use serde_json::json;

use crate::chromium::Chromium;
use crate::inspecting::LOOSE_LISTING;
use crate::scratch::Scratch;

const MARKUP: &str = "</script><!--<img/src=x/onerror=document.title=1>&amp;";

const PROGRAM: &str = "\
input img: image<u8>;
output region: image<bool>;
let huge = img * 0x100000000000001 / 2 - 7;
let tenth = f32(img) / 10.0;
let colour = [img, 255 - img, img / 2];
region = grow(X == 0 && Y == 0, huge < 0 || tenth > 0.5 && colour[1] > 0, 4);
";

#[test]
fn pages_work_in_a_browser() {
    let Some(mut browser) = Chromium::start() else { return };
    let scratch = Scratch::new();
    a_run_on_the_mesh(&mut browser, &scratch);
    a_difference(&mut browser, &scratch);
    a_pinned_pixel(&mut browser, &scratch);
    a_wrong_pixel_of_a_large_image(&mut browser, &scratch);
    a_table_that_differs(&mut browser, &scratch);
    a_timeline(&mut browser, &scratch);
    a_comparison(&mut browser, &scratch);
    a_sweep(&mut browser, &scratch);
}

fn open(browser: &mut Chromium, scratch: &Scratch, status: i32, line: &str) {
    scratch.exits(status, &format!("{line} --report page.html"));
    browser.open(&scratch.path("page.html"));
    assert_eq!(browser.evaluate("[document.scripts.length, document.images.length]"), json!([2, 0]));
    assert_eq!(
        browser.evaluate("/undefined|NaN|null|\\[object/.test(document.body.innerText)"),
        false,
        "{line}"
    );
}

fn a_run_on_the_mesh(browser: &mut Chromium, scratch: &Scratch) {
    let name = format!("{MARKUP}.m");
    fs::create_dir_all(scratch.path(&name).parent().unwrap()).unwrap();
    scratch.write(&name, format!("{PROGRAM}// {MARKUP}\n"));
    open(browser, scratch, 0, &format!("{name} -i in.png --target mesh3x2"));
    assert_eq!((browser.text("h1"), browser.text("main h2")), (name.clone(), "Validated".into()));
    assert_eq!(browser.evaluate("document.title"), format!("{name}: Validated"));
    assert!(browser.text(".source").contains(&format!("// {MARKUP}")));

    browser.tab_to(".viewer canvas", &["+", "ArrowRight", "ArrowRight"]);
    let pixels = browser.evaluate("[...document.querySelectorAll('.pixel')].map((cell) => cell.innerText)");
    let huge = (255_i64.wrapping_mul(0x0100_0000_0000_0001).div_euclid(2) - 7).to_string();
    assert_eq!(pixels, json!(["255", "true", huge, "25.5", "255, 0, 127"]));
    browser.tab_to(".cards input", &["ArrowUp"]);
    assert_eq!(browser.text(".viewer [aria-live]"), "x = 2, y = 1: 255");

    browser.tab_to("[role=grid]", &["Home", "ArrowDown", "ArrowDown", "ArrowDown"]);
    let words = browser.text(".words");
    assert!(words.starts_with("Line 4") && words.contains("Stalled") && words.contains("fdiv"), "{words}");

    browser.tab_to("[aria-label='Processing elements']", &["ArrowRight"]);
    assert!(browser.text(".player").contains("Cycle"));
    assert!(browser.text(".player + .player").contains("Step 2 of 3"));
    let play_and_pause = "{ const player = document.querySelector('.player + .player');
        [0, 1].forEach(() => player.querySelector('button').click()); player.innerText }";
    assert!(browser.evaluate(play_and_pause).as_str().unwrap().contains("Step 0 of 3"));
    browser.tab_to("[aria-label='Step by step']", &["End"]);
    assert!(browser.text(".player + .player").contains("Step 3 of 3"));

    let lightness = ["light", "dark"].map(|scheme| {
        browser.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        let red = |part| format!("getComputedStyle(document.body).{part}.match(/\\d+/)[0]");
        browser.evaluate(&format!("{} - {}", red("backgroundColor"), red("color"))).as_i64().unwrap()
    });
    assert!(lightness[0] > 180 && lightness[1] < -180, "{lightness:?}");
}

fn a_difference(browser: &mut Chromium, scratch: &Scratch) {
    scratch.save("other.png", image::GrayImage::from_raw(3, 2, vec![1, 11, 101, 128, 120, 0]).unwrap());
    open(browser, scratch, 1, "add.m -i in.png --target host --expect other.png");
    assert_eq!(browser.text("main h2"), "Outputs differ");
    assert_eq!(browser.text(".viewer [aria-live]"), "x = 1, y = 1: 9");
}

const SCREEN: &str = ".viewer canvas";
const READOUT: &str = ".viewer [aria-live]";
const MIDDLE: [f64; 2] = [0.5, 0.5];

fn a_pinned_pixel(browser: &mut Chromium, scratch: &Scratch) {
    scratch.write("ramp.m", "output out: image<i32>; out = 100 * Y + X;");
    open(browser, scratch, 0, "ramp.m --target ref --size 50x50");
    browser.point(SCREEN, [0.11, 0.11]);
    assert_eq!(browser.text(READOUT), "x = 5, y = 5: 505");
    browser.click(SCREEN, [0.31, 0.71]);
    browser.point(SCREEN, [0.9, 0.05]);
    (0..3).for_each(|_| browser.click("[aria-label='Zoom in']", MIDDLE));
    assert_eq!(browser.text(READOUT), "x = 15, y = 35: 3515");
    // Once unpinned, the cursor shows what lies in the middle of the screen, and what beside it.
    browser.tab_to(SCREEN, &["Escape"]);
    browser.point(SCREEN, [0.66, 0.5]);
    assert_eq!(browser.text(READOUT), "x = 16, y = 35: 3516");
    browser.point(SCREEN, MIDDLE);
    assert_eq!(browser.text(READOUT), "x = 15, y = 35: 3515");
}

/// The page keeps only every second pixel, and neither coordinate is even.
fn a_wrong_pixel_of_a_large_image(browser: &mut Chromium, scratch: &Scratch) {
    let mut image = image::GrayImage::from_fn(1500, 1400, |x, _| [(x % 100) as u8].into());
    scratch.save("large.pgm", image.clone());
    image[(1011, 333)].0 = [200];
    scratch.save("spoilt.pgm", image);
    scratch.write_copy("u8");
    open(browser, scratch, 1, "copy.m --target ref --no-validate -i large.pgm --expect spoilt.pgm");
    let pixels = "[...document.querySelectorAll('.pixel')].map((cell) => cell.innerText)";
    assert_eq!(browser.evaluate(pixels), json!(["11", "11", "200", "189"]));
    browser.click(SCREEN, [0.2, 0.8]);
    browser.click(".card", MIDDLE);
    browser.click("[aria-label='First difference']", MIDDLE);
    assert_eq!(browser.text(READOUT), "x = 1011, y = 333: 11");
    browser.tab_to(SCREEN, &["ArrowRight"]);
    assert_eq!(browser.evaluate(pixels), json!(["12", "12", "12", "0"]));
}

fn a_table_that_differs(browser: &mut Chromium, scratch: &Scratch) {
    scratch.write("table.m", "output t: [[i32; 100]; 2]; t = [[100 * j + i for i in 0..100] for j in 0..2];");
    scratch.save_npy(
        "t.npy",
        &[2, 100],
        &(0..200).map(|at| if at % 70 == 69 { -1 } else { at }).collect::<Vec<i32>>(),
    );
    open(browser, scratch, 1, "table.m --target ref --expect t.npy");
    let row = browser.text(".differs");
    let parts = ["[0][69] is 69, expected -1", "[1][39] is 139, expected -1", "2 elements differ from t.npy"];
    assert!(parts.iter().all(|part| row.contains(part)), "{row}");
}

fn a_timeline(browser: &mut Chromium, scratch: &Scratch) {
    scratch.write("loose.s", LOOSE_LISTING);
    open(browser, scratch, 0, "loose.s");
    let stalls = browser.text(".stalls");
    assert!(
        stalls.contains("transfers to finish, 47 cycles") && stalls.contains("the other unit, 29"),
        "{stalls}"
    );
    browser.tab_to("[aria-label=Time]", &["ArrowRight"; 5]);
    let timeline = browser.text("#timeline");
    assert!(
        ["Scalar unit", "Vector unit", "Cycle 5,", "100% switching", "kernel serial"]
            .iter()
            .all(|part| timeline.contains(part)),
        "{timeline}"
    );
}

fn a_comparison(browser: &mut Chromium, scratch: &Scratch) {
    open(browser, scratch, 0, "compare add.m add.s -i in.png");
    let listings = browser.text(".paired");
    assert!(
        listings.contains("Hand-written") && listings.contains("ld.u8 r0, [0] | ld.u8 s0, [0]"),
        "{listings}"
    );
    browser.tab_to("#source [type=radio]", &["ArrowRight"]);
    assert!(browser.text("#source").contains(".machine mesh3x2"));
}

fn a_sweep(browser: &mut Chromium, scratch: &Scratch) {
    open(
        browser,
        scratch,
        0,
        "sweep add.m -i in.png --target mesh1 --vary memory=2,64,128 --vary latency.load=2,9",
    );
    let count = |name| format!("document.querySelectorAll('.plot {name}').length");
    assert_eq!(browser.evaluate(&format!("[{}, {}]", count("circle"), count(".line"))), json!([4, 2]));
    assert!(
        browser.text("#points").contains("--set memory")
            && browser.text("#verdict").contains("2 did not fit")
    );
}
