//! Files of every released format run as they did. Those in `tests/formats` are never written again.

use std::path::Path;

use crate::scratch::Scratch;

fn with_format(version: u32) -> Scratch {
    let scratch = Scratch::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/formats/{version}"));
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        scratch.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    scratch
}

#[test]
fn listings_of_format_1_give_the_same_bits_in_the_same_cycles() {
    let scratch = with_format(1);
    for (listing, cycles) in [("mesh.s", 169), ("dsp.s", 972)] {
        let both = scratch.succeeds(&format!("compare program.m {listing} -i in.png --json")).json();
        assert_eq!((&both["same_output"], &both["hand_written"]["cycles"]), (&true.into(), &cycles.into()));
    }
}

#[test]
fn listings_of_format_2_keep_their_sizes_and_states() {
    let scratch = with_format(2);
    for (listing, cycles) in [("mesh.s", 113), ("dsp.s", 2970)] {
        let both =
            scratch.succeeds(&format!("compare program.m {listing} -i in.png --frames 3 --json")).json();
        assert_eq!(
            (&both["same_output"], &both["hand_written"]["total_cycles"]),
            (&true.into(), &cycles.into())
        );
    }
}

#[test]
fn descriptions_of_format_1_keep_every_field() {
    let scratch = with_format(1);
    for name in ["mesh.toml", "dsp.toml", "host.toml", "scamp.toml"] {
        let stored = String::from_utf8(scratch.read(name)).unwrap();
        let as_windows_saves_it = format!("\u{feff}{}", stored.replace(" = ", "\t=\t").replace('\n', "\r\n"));
        scratch.write("saved.toml", as_windows_saves_it);
        for file in [name, "saved.toml"] {
            let printed = scratch.succeeds(&format!("targets {file}")).stdout;
            let lost = stored.lines().skip(1).find(|&line| !printed.lines().any(|kept| kept == line));
            assert_eq!(lost, None, "{name}");
        }
    }
    for name in ["mesh.toml", "dsp.toml", "host.toml"] {
        scratch.succeeds(&format!("program.m --target {name} -i in.png --validate"));
    }
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let scratch = with_format(1);
    for name in ["mesh.s", "dsp.s", "mesh.toml", "dsp.toml", "host.toml", "scamp.toml"] {
        let text = String::from_utf8(scratch.read(name)).unwrap();
        scratch.write(name, text.replacen('1', "99", 1) + "\nsomething = \"new\"\n");
        let command = if name.ends_with(".s") { "check" } else { "targets" };
        scratch.refuses(&format!("{command} {name}"), "has format 99, but this mmap reads up to format");
    }
}
