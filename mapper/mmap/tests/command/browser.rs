//! The pages of `--report` in Chromium, used from the keyboard. One test, as the browser is slow to start.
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

fn a_timeline(browser: &mut Chromium, scratch: &Scratch) {
    scratch.write("loose.s", LOOSE_LISTING);
    open(browser, scratch, 0, "loose.s");
    browser.tab_to("[aria-label=Time]", &["ArrowRight"; 5]);
    let timeline = browser.text("#timeline");
    assert!(
        ["Cycle 5,", "100% switching", "kernel serial"].iter().all(|part| timeline.contains(part)),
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
