//! How outputs become files.

use serde_json::json;

use crate::scratch::{PIXELS, Scratch};

/// Writes `out.m`, whose output `out` of type `pixel` is `expression`, and gives the start of its command.
fn computing(scratch: &Scratch, pixel: &str, expression: &str) -> &'static str {
    scratch.write("out.m", format!("input img: image<u8>; output out: image<{pixel}>; out = {expression};"));
    "out.m --target ref -i in.png"
}

#[test]
fn lossless_formats_keep_the_values() {
    let scratch = Scratch::new();
    let command = computing(&scratch, "u8", "img");
    for name in ["o.png", "o.bmp", "o.pgm", "o.ppm", "o.pnm", "o.gif", "o.webp"] {
        scratch.succeeds(&format!("{command} -o {name}"));
        assert_eq!(scratch.open(name).to_rgb8().into_raw(), PIXELS.map(|grey| [grey; 3]).concat(), "{name}");
    }
    scratch.succeeds(&format!("{command} -o o.TIF"));
    assert_eq!(scratch.open_tiff::<u8>("o.TIF"), PIXELS);
    assert!(scratch.read("o.pgm").starts_with(b"P5") && scratch.read("o.ppm").starts_with(b"P6"));
    assert!(scratch.succeeds(&format!("{command} -o o.jpg")).stderr.contains("may change values"));
}

#[test]
fn a_bool_image_is_black_and_white() {
    let scratch = Scratch::new();
    let command = computing(&scratch, "bool", "img > 127");
    scratch.succeeds(&format!("{command} -o out=o.png -o out=o.pbm -o out=o.npy"));
    for name in ["o.png", "o.pbm"] {
        assert_eq!(scratch.open(name).as_bytes(), [0, 0, 0, 0, 255, 255], "{name}");
    }
    assert_eq!(scratch.open_npy::<bool>("o.npy").1, PIXELS.map(|pixel| pixel > 127));
}

#[test]
fn wide_integers_take_16_bits_or_are_refused() {
    let scratch = Scratch::new();
    let command = computing(&scratch, "i32", "img * 3");
    scratch.succeeds(&format!("{command} -o out=o.png -o out=o.tif -o out=o.pgm"));
    let tripled = PIXELS.map(|pixel| 3 * u16::from(pixel));
    for name in ["o.png", "o.pgm"] {
        assert_eq!(scratch.open(name).as_luma16().unwrap().as_raw(), &tripled, "{name}");
    }
    assert_eq!(scratch.open_tiff::<u16>("o.tif"), tripled);
    scratch.refuses(&format!("{command} -o o.bmp"), "write them as .png or .npy, or add --normalise");
    let command = computing(&scratch, "i32", "2 * img - 10");
    scratch.refuses(&format!("{command} -o o.png"), "from -10 to 500");
    scratch.succeeds(&format!("{command} -o out=o.png -o out=o.npy --normalise"));
    assert_eq!(scratch.open("o.png").as_bytes(), PIXELS);
    assert_eq!(scratch.open_npy::<i32>("o.npy").1, [-10, 10, 190, 244, 246, 500]);
}

#[test]
fn colour_of_16_bits_goes_to_ppm() {
    let scratch = Scratch::new();
    scratch.succeeds(&format!("{} -o o.ppm", computing(&scratch, "[u16; 3]", "[img, 258, 65535]")));
    let pixels = PIXELS.map(|pixel| [0, pixel, 1, 2, 255, 255]).concat();
    assert_eq!(scratch.read("o.ppm"), [&b"P6\n3 2\n65535\n"[..], &pixels].concat());
}

#[test]
fn a_format_takes_every_channel_or_is_refused() {
    let scratch = Scratch::new();
    let formats = ["png", "webp", "tif", "bmp", "gif", "ppm", "jpg", "pgm"];
    for (channels, holders) in [(2, &formats[..3]), (4, &formats[..4]), (5, &formats[2..3])] {
        let pixel = format!("[u8; {channels}]");
        scratch.write_copy(&pixel);
        let command = computing(&scratch, &pixel, &format!("[img / (i + 1) for i in 0..{channels}]"));
        for format in formats {
            let line = format!("{command} -o out=o.{format} -o out=o.npy");
            if holders.contains(&format) {
                scratch.succeeds(&line);
                scratch.succeeds(&format!("copy.m --target ref -i o.{format} --expect o.npy"));
            } else {
                scratch.refuses(&line, "this format does not hold");
            }
        }
    }
    scratch.write("many.m", "output out: image<[u8; 3]>; out = [X, X / 256, 0];");
    scratch.succeeds("many.m --target ref --size 256x1 -o o.gif");
    assert_eq!(
        scratch.open("o.gif").to_rgb8().into_raw(),
        (0..=255).flat_map(|x| [x, 0, 0]).collect::<Vec<u8>>()
    );
    scratch.refuses("many.m --target ref --size 257x1 -o o.gif", "more than GIF's 256 colours");
}

#[test]
fn tiff_says_what_its_further_channels_are() {
    let scratch = Scratch::new();
    for (pixel, extra) in
        [("[u8; 2]", &[2][..]), ("[u16; 4]", &[2]), ("[f32; 4]", &[2]), ("[u8; 5]", &[0; 4])]
    {
        scratch.succeeds(&format!("{} -o o.tif", computing(&scratch, pixel, "img")));
        let mut decoder =
            tiff::decoder::Decoder::new(std::fs::File::open(scratch.path("o.tif")).unwrap()).unwrap();
        assert_eq!(decoder.get_tag_u16_vec(tiff::tags::Tag::ExtraSamples).unwrap(), extra, "{pixel}");
    }
}

#[test]
fn floats_go_to_tiff() {
    let scratch = Scratch::new();
    let command = computing(&scratch, "[f32; 3]", "[img * 0.5, -1, 1e9]");
    scratch.succeeds(&format!("{command} -o o.tif"));
    assert_eq!(scratch.open_tiff::<f32>("o.tif")[9..12], [63.5, -1.0, 1e9]);
    scratch.refuses(&format!("{command} -o o.png"), ".tif or .npy");
    scratch.refuses(&format!("{command} -o o.pgm"), "does not hold `out: image<[f32; 3]>`");
}

#[test]
fn scalars_and_tables_are_printed_and_can_be_saved() {
    let scratch = Scratch::new();
    scratch.write(
        "values.m",
        "output big: i64; output yes: bool; output odd: [[f32; 2]; 2];
         big = 9007199254740993; yes = true; odd = [[0.5, 0.0 / 0.0], [1.0 / 0.0, -1.0 / 0.0]];",
    );
    let text = scratch.succeeds("values.m --target ref -o big=big.npy").stdout;
    assert!(
        text.starts_with("big = 9007199254740993\nyes = true\nodd = [[0.5, NaN], [inf, -inf]]\n"),
        "{text}"
    );
    assert_eq!(scratch.open_npy("big.npy"), (vec![], vec![9_007_199_254_740_993_i64]));
    assert_eq!(
        scratch.succeeds("values.m --target ref --run --json").json()["outputs"],
        json!({"big": 9_007_199_254_740_993_i64, "yes": true, "odd": [[0.5, "NaN"], ["Infinity", "-Infinity"]]})
    );
    scratch.refuses("values.m --target ref -o odd=odd.png", "write them as .tif or .npy");
    scratch.refuses("values.m --target ref -o big=big.png", "write it as .npy");
}

#[test]
fn a_failed_run_keeps_every_old_file() {
    let scratch = Scratch::new();
    scratch.write(
        "two.m",
        "input img: image<u8>; output a: image<u8>; output b: image<i32>; a = img; b = -img;",
    );
    scratch.write("a.png", "old");
    let command = "two.m --target ref -i in.png -o a.png";
    scratch.refuses(&format!("{command} -o b.png"), "cannot write b.png");
    scratch.refuses(&format!("{command} -o absent/b.npy"), "its folder does not exist");
    scratch.refuses(&format!("{command} -o b.txt"), "its extension");
    scratch.refuses(&format!("{command} -o ./a.png"), "named for two results");
    scratch.exits(1, &format!("{command} --expect b=in.png"));
    assert_eq!(scratch.read("a.png"), b"old");
    scratch.refuses("add.s --asm add.s", "the program's own file");
}

#[cfg(unix)]
#[test]
fn a_replaced_file_keeps_its_links_and_permissions() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    let scratch = Scratch::new();
    scratch.write("real.png", "old");
    fs::set_permissions(scratch.path("real.png"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.png", scratch.path("link.png")).unwrap();
    let before = scratch.names();
    scratch.succeeds("add.s -i in.png -o link.png");
    assert_eq!(scratch.open("real.png").as_bytes(), PIXELS.map(|pixel| pixel.wrapping_add(1)));
    assert_eq!(scratch.path("real.png").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(scratch.names(), before);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scratch = Scratch::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch.command("add.s -i in.png -o out.png").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    assert!(scratch.path("out.png").exists());
}
