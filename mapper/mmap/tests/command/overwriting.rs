//! No command replaces a file that it reads, however that file is named.

use std::fs;
use std::os::unix::fs::symlink;

use crate::scratch::{ADD_PROGRAM, Scratch};
use crate::tiff_files::{self, Page};

/// The command must be refused for `cause`, and `file` must stay as it is.
#[track_caller]
fn keeps(scratch: &Scratch, file: &str, line: &str, cause: &str) {
    let before = scratch.read(file);
    scratch.refuses(line, cause);
    assert_eq!(scratch.read(file), before, "{line}");
}

/// Every kind of file that is read has a picture's name, so that any flag may name it.
fn with_each_kind() -> Scratch {
    let scratch = Scratch::new();
    fs::create_dir(scratch.path("folder")).unwrap();
    scratch.write("main.png", format!("import \"near.m\"; {ADD_PROGRAM}"));
    scratch.write("near.m", "import \"folder/far.png\";");
    scratch.write("folder/far.png", "const K = 1;");
    scratch.write("machine.png", scratch.succeeds("targets mesh3x2").stdout);
    scratch.write("good.png", scratch.read("in.png"));
    scratch
}

const READ: [(&str, &str); 4] = [
    ("main.png", "the program's own file"),
    ("folder/far.png", "a file that the program imports"),
    ("machine.png", "the machine's description"),
    ("in.png", "an input"),
];

#[test]
fn no_flag_of_a_run_replaces_what_it_reads() {
    let scratch = with_each_kind();
    for (file, cause) in READ.into_iter().chain([("good.png", "the reference of --expect")]) {
        symlink(file, scratch.path("soft.png")).unwrap();
        fs::hard_link(scratch.path(file), scratch.path("hard.png")).unwrap();
        for name in [file, &format!("folder/../{file}"), "soft.png", "hard.png"] {
            let flags = ["--asm ", "--report ", "--diff ", "--dump out=", "-o "];
            for flag in flags.into_iter().filter(|&flag| (flag, file) != ("-o ", "in.png")) {
                let line = format!("main.png --target machine.png -i in.png --expect good.png {flag}{name}");
                keeps(&scratch, file, &line, cause);
            }
        }
        ["soft.png", "hard.png"].into_iter().for_each(|link| fs::remove_file(scratch.path(link)).unwrap());
    }
    keeps(&scratch, "in.png", "add.m -i in.png --expect in.png -o in.png", "the reference of --expect");
}

#[test]
fn nor_does_the_page_of_a_comparison_or_a_sweep() {
    let scratch = with_each_kind();
    for (file, cause) in READ {
        let rest = format!("-i in.png --report {file}");
        keeps(&scratch, file, &format!("compare main.png add.s --target machine.png {rest}"), cause);
        keeps(&scratch, file, &format!("sweep main.png --vary target=mesh2,machine.png {rest}"), cause);
    }
    keeps(&scratch, "add.s", "compare add.m add.s -i in.png --report add.s", "the program's own file");
}

#[test]
fn a_batch_is_checked_before_its_first_run() {
    let scratch = with_each_kind();
    for folder in ["raw", "pairs", "made"] {
        fs::create_dir(scratch.path(folder)).unwrap();
    }
    for name in ["raw/a.png", "raw/b.png", "pairs/a.png", "pairs/b.png"] {
        scratch.write(name, scratch.read("in.png"));
    }
    scratch.write(
        "three.m",
        format!("import \"near.m\"; {ADD_PROGRAM} input pair: image<u8>; input all: image<u8>;"),
    );
    let line = "three.m --target machine.png -i raw -i pairs -i in.png -o made/";
    let inputs =
        ["raw/a.png", "raw/b.png", "pairs/a.png", "in.png"].map(|file| (file, "an input of the batch"));
    for (file, cause) in inputs.into_iter().chain([READ[1], READ[2]]) {
        symlink(format!("../{file}"), scratch.path("made/b.png")).unwrap();
        keeps(&scratch, file, line, cause);
        fs::remove_file(scratch.path("made/b.png")).unwrap();
        assert_eq!(scratch.path("made").read_dir().unwrap().count(), 0);
    }
    scratch.write("made/b.png", scratch.read("in.png"));
    keeps(&scratch, "made/b.png", "three.m -i raw -i pairs -i made/b.png -o made/", "an input of the batch");
    // The folder of the results shows itself as that of the inputs only once `new` has been made.
    assert!(scratch.exits(2, "add.m -i raw -o new/../raw/").stderr.contains("an input of the batch"));
    assert_eq!(scratch.read("raw/a.png"), scratch.read("in.png"));
}

#[test]
fn an_output_replaces_an_input_only_with_as_many_frames() {
    let (scratch, page) = (Scratch::new(), Page::new([2, 1, 1], 8, &[1, 2]));
    scratch.write("stack.tif", tiff_files::file(&[page.clone(), page.clone()], false));
    scratch.write("stack.pgm", "P2 1 1 255 7\nP2 1 1 255 8\n");
    for file in ["stack.tif", "stack.pgm"] {
        keeps(&scratch, file, &format!("add.m --target ref -i {file} -o {file} --frame 1"), "further pages");
    }
    keeps(&scratch, "stack.pgm", "add.m --target ref -i stack.pgm -o stack.pgm", "holds one frame");
    scratch.succeeds("add.m --target ref -i stack.tif -o stack.tif");
    assert_eq!(scratch.open_tiff::<u8>("stack.tif"), [2, 3, 2, 3]);
    scratch.write("one.tif", tiff_files::file(&[page.clone(), page.to_thumbnail()], false));
    scratch.succeeds("add.m --target ref -i one.tif -o one.tif");
    assert_eq!(scratch.open_tiff::<u8>("one.tif"), [2, 3]);
}
