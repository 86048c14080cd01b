//! The library's page is complete, and its examples are programs.

use std::fs;
use std::path::{Path, PathBuf};

use mmap_compiler::{Options, Program, Size, Target};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn page() -> String {
    fs::read_to_string(in_repository("docs/library.md")).unwrap()
}

fn all_files_in(folder: &str) -> String {
    let paths = in_repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|it| it != "rs"))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// Checks the program, and works out the size of each of its images.
fn assert_compiles(source: &str) {
    let options = Options::new(Target::named("ref").unwrap(), Size::new(96, 96).unwrap());
    let compiled = Program::parse("example.m", source).and_then(|program| program.compile(&options));
    if let Err(error) = compiled {
        panic!("{error}");
    }
}

#[test]
fn every_example_compiles() {
    let page = page();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).collect();
    let [introduction, names, functions] = blocks[..] else { panic!("the page has three blocks of code") };
    assert_compiles(introduction);

    // An example stands under each picture, and in the second column of the table of OpenVX.
    let (reference, openvx) = page.split_once("## OpenVX").unwrap();
    let pictured = reference.split("<br>`").skip(1);
    let translated = openvx.lines().filter_map(|row| row.split_once(" | ")?.1.strip_prefix('`'));
    let examples: Vec<_> = pictured.chain(translated).map(|text| text.split_once('`').unwrap().0).collect();
    assert!(examples.len() > 100, "only {} examples were found", examples.len());
    for example in examples {
        assert_compiles(&format!("{names}{functions}let result = {};", example.replace("\\|", "|")));
    }
}

#[test]
fn every_function_has_a_row_a_picture_and_a_case() {
    let (page, cases, library) =
        (page(), all_files_in("tests/cases/library"), all_files_in("mlang/src/library"));
    let functions = library.lines().filter_map(|line| Some(line.strip_prefix("fn ")?.split_once('(')?.0));
    for name in functions.filter(|name| !name.starts_with('_')) {
        assert!(page.contains(&format!("| `{name}(")), "`{name}` has no row");
        assert!(
            in_repository(&format!("docs/images/library/{name}.png")).exists(),
            "`{name}` has no picture"
        );
        assert!(
            [" ", "("].iter().any(|before| cases.contains(&format!("{before}{name}("))),
            "`{name}` has no case"
        );
    }
}
