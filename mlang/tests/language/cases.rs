//! Runs the cases in `results.txt` and `mistakes.txt`. A case is `=== title`, a program, `---`, and
//! what is expected.

use mmap_mlang::program::StatementKind;
use mmap_mlang::{Array, Data, evaluate_param, interpret};

use crate::{accepted, check, default_run, results};

fn cases(file: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    file.split("\n=== ").skip(1).map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let (source, expected) = rest.split_once("\n---\n").unwrap();
        (title, source, expected)
    })
}

pub fn words(data: &Data) -> Vec<String> {
    match data {
        Data::Bool(array) => array.iter().map(bool::to_string).collect(),
        Data::Int(array) => array.iter().map(i64::to_string).collect(),
        Data::F32(array) => array.iter().map(|number| format!("{number:?}")).collect(),
    }
}

#[test]
fn programs_give_the_results_worked_out_by_hand() {
    for (title, source, expected) in cases(include_str!("results.txt")) {
        let found: Vec<Vec<String>> = results(&accepted(source), 4, 2).iter().map(words).collect();
        let lines = expected.trim().lines();
        let expected: Vec<Vec<&str>> =
            lines.map(|line| line.split_whitespace().filter(|word| *word != "|").collect()).collect();
        assert_eq!(found, expected, "{title}");
    }
}

#[test]
fn mistakes_are_reported_at_their_place() {
    let mut faults = Vec::new();
    for (title, source, expected) in cases(include_str!("mistakes.txt")) {
        let source = format!("input img: image<u8>;\noutput out: image<u8>;\n{source}");
        let mapped =
            check(&source).and_then(|program| program.resolve_sizes([4, 2], &[[4, 2], [3, 3], [200, 1]]));
        let report = mapped.map_or_else(|mistake| mistake.to_string(), |_| "accepted".into());
        let missing = expected.trim().lines().filter(|fragment| !report.contains(fragment));
        faults.extend(missing.map(|fragment| format!("{title}: no `{fragment}` in\n{report}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn files_as_people_save_them_mean_the_same() {
    let clean = "output out: i32;\n// note\nlet größe = 3; /* 图 */ let क्षेत्र = größe;\nout = क्षेत्र;\n// end";
    let saved = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        format!("\u{feff}{clean}"),
    ];
    for source in saved {
        assert_eq!(results(&accepted(&source), 1, 1), [Data::from(3)]);
        let place = check(&source.replace("out =", "oot =").replace("out\t=", "oot\t=")).unwrap_err().place;
        assert_eq!((place.line, place.column), (4, 1));
    }
}

#[test]
fn a_given_parameter_is_a_constant_that_its_type_holds() {
    let program = accepted("param level: u8 = 1; param gains: [f32; 2] = 0; param on: bool = false;");
    let given =
        |index: usize, text| evaluate_param(&program.params[index], text).map(|data| words(&data).join(" "));
    assert_eq!(given(0, "0xF0 + 15").unwrap(), "255");
    assert_eq!(given(1, "[1, exp(0) / -4]").unwrap(), "1.0 -0.25");
    assert_eq!(given(1, "2").unwrap(), "2.0 2.0");
    assert_eq!(given(2, "true").unwrap(), "true");
    for (index, text) in
        [(0, "256"), (0, "-1"), (0, "1.5"), (0, ""), (0, "1 2"), (0, "WIDTH"), (1, "[1, 2, 3]"), (2, "1")]
    {
        let report = given(index, text).unwrap_err().to_string();
        assert!(report.starts_with(&format!("-p {}:1:", program.params[index].name)), "{report}");
    }
}

#[test]
fn prelude_code_is_credited_to_the_calling_line() {
    let program = accepted("output out: image<f32>;\n\nout = sin(X);");
    let body = program.body.iter().find_map(|statement| match &statement.kind {
        StatementKind::Call { body, .. } => Some(body),
        _ => None,
    });
    for statement in body.unwrap() {
        let line = program.sources.line(statement.span);
        assert_eq!((line.file, line.number, line.text), ("p.m", 3, "out = sin(X);"));
    }
}

#[test]
fn inputs_must_suit_their_declarations() {
    let program = accepted("input img: image<u8>; output out: image<u8>; out = img@(1, 0);");
    let run = |pixels: Array<i64>| interpret(&program, default_run(&program, 2, 2, vec![Data::Int(pixels)]));
    let pixels = Array::from_shape_vec(vec![2, 2], vec![1, 2, 3, 4]).unwrap();
    assert_eq!(words(&run(pixels.clone().reversed_axes()).unwrap()[0]), ["3", "3", "4", "4"]);
    assert!(run(pixels * 100).is_err());
    assert!(run(Array::zeros(vec![2, 3])).is_err());
}

#[test]
fn every_sample_runs() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../samples")).unwrap();
    for path in
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "m"))
    {
        let program = accepted(&std::fs::read_to_string(&path).unwrap());
        let pixels =
            |axes| Data::Int(Array::from_shape_fn(axes, |at| (at[0] * 71 + at[1] * 37) as i64 % 256));
        let inputs = program.inputs.iter().map(|input| pixels(input.ty.value_type().axes(9, 7))).collect();
        let found = interpret(&program, default_run(&program, 9, 7, inputs)).unwrap();
        let sizes = program.resolve_sizes([9, 7], &vec![[9, 7]; program.inputs.len()]).unwrap();
        for (output, data) in program.outputs.iter().zip(found) {
            let [width, height] = program.variable(output.variable).size.map_or([1, 1], |id| sizes[id]);
            let axes = output.ty.value_type().axes(width as usize, height as usize);
            assert!(data.fits(output.ty.storage) && data.axes() == axes, "{path:?}");
        }
    }
}
