//! `--report`: the data in the page. `browser.rs` tests what a browser makes of it.

use std::io::Read;

use base64::Engine;
use serde_json::{Value, json};

use crate::inspecting::LOOSE_LISTING;
use crate::scratch::{ADD_LISTING, PIXELS, Scratch, samples};

struct Page {
    data: Value,
    bytes: usize,
}

impl Page {
    #[track_caller]
    fn of(scratch: &Scratch, status: i32, line: &str) -> Page {
        scratch.exits(status, &format!("{line} --report page.html"));
        let text = String::from_utf8(scratch.read("page.html")).unwrap();
        let json = text.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
        Page { data: serde_json::from_str(json).unwrap(), bytes: text.len() }
    }

    fn headline(&self) -> &str {
        self.data["verdict"]["headline"].as_str().unwrap()
    }

    /// The card with this name or role.
    fn card(&self, wanted: &str) -> &Value {
        self.data["cards"]
            .as_array()
            .unwrap()
            .iter()
            .find(|card| card["name"] == wanted || card["role"] == wanted)
            .unwrap()
    }

    /// The integers of a picture of one channel, or the bits of its floats.
    fn picture(&self, index: &Value) -> Vec<i64> {
        let picture = &self.data["pictures"][index.as_u64().unwrap() as usize];
        let (packed, mut planes) =
            (base64::prelude::BASE64_STANDARD.decode(picture["packed"].as_str().unwrap()), Vec::new());
        flate2::read::ZlibDecoder::new(&packed.unwrap()[..]).read_to_end(&mut planes).unwrap();
        let count = planes.len() / picture["bytes"].as_u64().unwrap() as usize;
        let mut values = vec![picture["least"].as_str().unwrap().parse().unwrap(); count];
        for (byte, plane) in planes.chunks(count).enumerate() {
            let mut level = 0_u8;
            for (value, &difference) in values.iter_mut().zip(plane) {
                level = level.wrapping_add(difference);
                *value += i64::from(level) << (8 * byte);
            }
        }
        values
    }
}

#[test]
fn every_target_has_a_page() {
    let scratch = Scratch::new();
    for (line, headline, part) in [
        ("add.m --target mesh2", "Validated", "activity"),
        ("add.m --target ddmp", "Validated", "timeline"),
        ("add.m --target host", "Validated", "listing"),
        ("add.m --target host --no-validate", "Not validated", "listing"),
        ("add.m --target ref", "Interpreted", "source"),
        ("add.s", "Not validated", "assembly"),
        ("add.s -p offset=1 --expect in.png --tolerance 255", "As expected", "assembly"),
        ("compare add.m add.s", "Validated", "assembly"),
    ] {
        let page = Page::of(&scratch, 0, &format!("{line} -i in.png"));
        assert_eq!((page.headline(), page.data["sides"][0][part].is_object()), (headline, true), "{line}");
        assert_eq!(
            page.picture(&page.card("output")["picture"]),
            PIXELS.map(|pixel| i64::from(pixel.wrapping_add(1)))
        );
    }
    scratch.save_corner(12, 12);
    scratch.write("gauss.m", std::fs::read(samples().join("scamp/gauss3.m")).unwrap());
    let page = Page::of(&scratch, 0, "gauss.m --target scamp5 --effort 0 -i corner.png");
    assert_eq!(
        (page.headline(), &page.data["verdict"]["sides"][0]["figures"][1]["label"]),
        ("Validated", &json!("Bus steps"))
    );
    assert_eq!(
        Page::of(&scratch, 0, "sweep gauss.m --target scamp5 --effort 0 -i corner.png --vary registers=6")
            .headline(),
        "Validated"
    );
}

#[test]
fn a_let_has_its_picture_its_range_and_its_bits() {
    let scratch = Scratch::new();
    let lets = "let centred = img * 2 - 20; let top = maximum(img / 100);";
    scratch
        .write("lets.m", format!("input img: image<u8>; output out: image<u8>; {lets} out = centred + top;"));
    let page = Page::of(&scratch, 0, "lets.m -i in.png --target ref");
    let centred = page.card("centred");
    assert_eq!(page.picture(&centred["picture"]), PIXELS.map(|pixel| 2 * i64::from(pixel) - 20));
    assert_eq!((&centred["range"], &centred["bits"]), (&json!(["-20", "490"]), &json!(10)));
    assert_eq!(page.card("top")["elements"], json!(["2"]));
    assert_eq!(page.card("top")["proved"], json!({"range": ["0", "2"], "bits": 2}));
}

#[test]
fn a_page_is_written_when_outputs_differ_but_not_when_the_run_fails() {
    let scratch = Scratch::new();
    scratch.write("wrong.s", ADD_LISTING.replace("add r0", "sub r0"));
    let page = Page::of(&scratch, 1, "compare add.m wrong.s -i in.png");
    assert_eq!((page.headline(), &page.card("difference")["count"]), ("Outputs differ", &json!(6)));
    assert_eq!(
        page.picture(&page.card("hand-written")["picture"]),
        PIXELS.map(|pixel| i64::from(pixel.wrapping_sub(1)))
    );
    let old = scratch.read("page.html");
    scratch.refuses("add.m -i in.png --report page.html -o out.png --dump nothing=a.npy", "no such value");
    assert_eq!(scratch.read("page.html"), old);
}

#[test]
fn a_large_image_gives_a_small_page_that_still_shows_one_wrong_pixel() {
    let scratch = Scratch::new();
    let noise = |x: u32, y: u32| {
        ((y << 16 | x).wrapping_mul(0x9E37_79B1).rotate_left(13).wrapping_mul(0x85EB_CA6B) >> 24) as u8
    };
    let mut image = image::GrayImage::from_fn(1500, 1400, |x, y| [noise(x, y)].into());
    scratch.save("noise.pgm", image.clone());
    image[(1001, 333)].0[0] ^= 4;
    scratch.save("spoilt.pgm", image);
    scratch.write_copy("u8");
    let page = Page::of(&scratch, 1, "copy.m --target ref --no-validate -i noise.pgm --expect spoilt.pgm");
    let difference = page.picture(&page.card("difference")["picture"]);
    assert!(page.bytes < 3_000_000 && difference.len() < 1500 * 1400, "{}", page.bytes);
    assert_eq!(
        difference.into_iter().filter(|&bits| bits != 0).collect::<Vec<_>>(),
        [i64::from(4_f32.to_bits())]
    );
    assert_eq!(page.card("difference")["first"], json!([1001, 333]));
}

#[test]
fn parameters_are_listed_at_their_defaults_too() {
    let scratch = Scratch::new();
    for (line, role, value) in [
        ("add.m --target host", "parameter, at its default", "1"),
        ("add.s", "parameter, at its default", "1"),
        ("add.s -p offset=7", "parameter", "7"),
    ] {
        let page = Page::of(&scratch, 0, &format!("{line} -i in.png"));
        assert_eq!(
            (&page.card("offset")["role"], &page.card("offset")["elements"]),
            (&json!(role), &json!([value]))
        );
    }
}

#[test]
fn a_million_iterations_give_a_small_page() {
    let scratch = Scratch::new();
    scratch.write("long.s", ".format 1\n.machine mesh2\n.size 2x2\nloop 1000000\nadd r0, r0, 1\nendloop\n");
    let page = Page::of(&scratch, 0, "long.s");
    let side = &page.data["sides"][0];
    assert_eq!(
        (&side["timeline"]["tracks"][1]["work"]["cycles"], &side["assembly"]["words"][1][1]),
        (&json!(1_000_000), &json!(1_000_000))
    );
    assert_eq!(side["activity"]["periods"].as_array().unwrap().last().unwrap()[1], 1_000_001);
    assert!(page.bytes < 120_000, "{}", page.bytes);
}

#[test]
fn films_follow_a_loop_and_a_growth() {
    let scratch = Scratch::new();
    let body = "for i in 0..1000 { count = count + 1; }\nregion = grow(X == 2 && Y == 1, img != 127 && img != 10, 4);";
    scratch.write(
        "film.m",
        format!("input img: image<u8>; output count: image<i32>; output region: image<bool>;\n{body}"),
    );
    let page = Page::of(&scratch, 0, "film.m -i in.png --target ref");
    let [growth, count] = [0, 1].map(|index| &page.data["films"][index]);
    assert_eq!((page.picture(&growth["picture"]), &growth["steps"]), (vec![1, 0, 3, 0, 3, 2], &json!(1)));
    let rounds: Vec<i64> = (0..1000).step_by(32).chain([1000]).collect();
    assert_eq!(count["rounds"], json!(rounds));
    assert_eq!(page.picture(&count["picture"]).into_iter().step_by(6).collect::<Vec<_>>(), rounds);
}

#[test]
fn the_map_counts_what_each_pe_does() {
    let scratch = Scratch::new();
    // The second operation changes the last two columns, the third none, and the fourth the first column.
    let words = "mov r0, 0\nadd r0, r0, col\nmov r0, r0\n(!p0) add r0, r0, 1";
    scratch.write("map.s", format!(".format 1\n.machine mesh3x1\n.size 3x1\nne p0, col, 0\n{words}\n"));
    let page = Page::of(&scratch, 0, "map.s");
    let activity = &page.data["sides"][0]["activity"];
    assert_eq!(page.picture(&activity["changed"])[9..], [0, 100, 100, 0, 0, 0, 100, 0, 0]);
    let enabled = page.picture(&activity["enabled"]);
    assert_eq!((&enabled[..3], &enabled[15..]), (&[100, 80, 80][..], &[100, 0, 0][..]));
}

#[test]
fn the_timeline_has_the_units_the_modes_and_the_kernels() {
    let scratch = Scratch::new();
    scratch.write("loose.s", LOOSE_LISTING);
    let page = Page::of(&scratch, 0, "loose.s");
    let (side, limit) = (&page.data["sides"][0], &page.data["verdict"]["sides"][0]["limit"]);
    let tracks = side["timeline"]["tracks"].as_array().unwrap();
    let totals: Value = tracks
        .iter()
        .map(|track| json!([track["name"], track["work"]["cycles"], track["wait"]["cycles"]]))
        .collect();
    assert_eq!(
        totals,
        json!([
            ["Scalar unit", 36, 47],
            ["Vector unit", 3, 29],
            ["DMA", 2, 100],
            ["Mode", 32, 20],
            ["serial", 31, 0],
            ["wide", 2, 0]
        ])
    );
    assert_eq!(
        tracks[3]["work"]["shares"].as_array().unwrap().iter().position(|share| share == 100),
        Some(13)
    );
    assert_eq!(limit[0], "Limited by waiting for the DMA.");
    assert_eq!(
        page.data["verdict"]["sides"][0]["stalls"],
        json!([["transfers to finish", 47, "62%"], ["the other unit", 29, "38%"]])
    );
    let slots = side["assembly"]["words"][0][4]
        .as_array()
        .unwrap()
        .iter()
        .map(|operation| operation[0].as_u64().unwrap());
    assert!(slots.map(|slot| &side["assembly"]["slots"][slot as usize]).eq([&json!("scalar_mac"); 2]));
}
