//! Runs the cases in `shapes/`, which has a file for each pass.
//!
//! A case is `=== title`, one or more programs with `--- or` between them, `---`, and what is expected. Unless it
//! declares its own, a program has the input `img: image<u8>` and the output `out: image<i32>`.
//!
//! - Each program gives the reference interpreter's results, whichever passes are off.
//! - All the programs of a case give the same IR, but for names and source lines.
//! - `N text` expects N lines of that IR to contain the text. `legal` before it looks at the legalised IR, and
//!   `nested` only at lines inside a loop, a branch or a mask.
//! - Without the file's pass, an expectation fails, unless the title starts with `not`.

use mmap_ir::{Module, Passes};

use crate::{check_results, legalised, optimised, own_passes, program, settings};

const SIZE: [u32; 2] = [32, 16];
/// The small sizes are narrower than the templates.
const RUN_SIZES: &[[u32; 2]] = &[[1, 1], [2, 3], [11, 9]];

fn with_ports(source: &str) -> String {
    let ports = [("input ", "input img: image<u8>;\n"), ("output ", "output out: image<i32>;\n")];
    let missing = ports.into_iter().filter(|(keyword, _)| !source.contains(keyword));
    missing.map(|(_, declaration)| declaration).chain([source]).collect()
}

/// The instructions' text, without names and source lines.
pub fn bare_lines(mut module: Module) -> Vec<String> {
    module.values.values_mut().for_each(|info| info.name = None);
    let header = 1 + module.inputs.len() + module.params.len() + module.outputs.len() + module.tasks.len();
    let text = module.to_string();
    text.lines().skip(header).filter(|line| !line.trim_start().starts_with("//")).map(String::from).collect()
}

fn check_shape(sources: &[String], expected: &str, passes: &Passes) -> Result<(), String> {
    let programs: Vec<_> = sources.iter().map(|source| program(source)).collect();
    let [plain, legal] = [optimised, legalised].map(|stage| bare_lines(stage(&programs[0], SIZE, passes)));
    for (other, source) in programs.iter().zip(sources).skip(1) {
        let other = bare_lines(optimised(other, SIZE, passes));
        if other != plain {
            return Err(format!("{source}\ngives\n{}\nand not\n{}", other.join("\n"), plain.join("\n")));
        }
    }
    for expectation in expected.trim().lines() {
        let (lines, rest) =
            expectation.strip_prefix("legal ").map_or((&plain, expectation), |rest| (&legal, rest));
        let (indent, rest) = rest.strip_prefix("nested ").map_or(("", rest), |rest| (" ", rest));
        let (count, text) = rest.split_once(' ').unwrap();
        let found = lines.iter().filter(|line| line.starts_with(indent) && line.contains(text)).count();
        if found.to_string() != count {
            return Err(format!("expected `{expectation}` but found {found} in\n{}", lines.join("\n")));
        }
    }
    Ok(())
}

#[test]
fn each_pass_gives_its_shapes_and_keeps_the_results() {
    let (settings, mut faults): (Vec<_>, Vec<_>) = (settings().collect(), Vec::new());
    for pass in own_passes() {
        let file =
            std::fs::read_to_string(format!("{}/tests/ir/shapes/{pass}.txt", env!("CARGO_MANIFEST_DIR")));
        for case in file.unwrap().split("=== ").skip(1) {
            let (title, rest) = case.split_once('\n').unwrap();
            let (sources, expected) = rest.split_once("\n---\n").unwrap();
            let sources: Vec<_> = sources.split("\n--- or\n").map(with_ports).collect();
            sources.iter().for_each(|source| check_results(source, RUN_SIZES, &settings));
            if let Err(fault) = check_shape(&sources, expected, &Passes::all()) {
                faults.push(format!("{pass}: {title}: {fault}"));
            } else if !title.starts_with("not ")
                && check_shape(&sources, expected, &Passes::all().without(pass)).is_ok()
            {
                faults.push(format!("{pass}: {title}: holds without the pass too"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn the_samples_that_spell_one_blur_give_one_ir() {
    let blur = |source| bare_lines(legalised(&program(source), SIZE, &Passes::all()));
    let by_shifts = blur(include_str!("../../../../samples/gauss3_shifts.m"));
    assert_eq!(blur(include_str!("../../../../samples/gauss3.m")), by_shifts);
}
