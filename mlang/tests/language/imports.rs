//! Programs of several files.

use mmap_mlang::{Data, Diagnostic, Loader, Program, SourceFile, compile, compile_with};

use crate::results;

struct Files<'a>(&'a [(&'a str, &'a str)]);

impl Loader for Files<'_> {
    fn load(&mut self, _: &SourceFile, path: &str) -> Result<SourceFile, String> {
        let file = self.0.iter().find(|file| file.0 == path).ok_or("no such file")?;
        Ok(SourceFile::new(file.0, file.1))
    }
}

/// The first file is the main one.
fn check(files: &[(&str, &str)]) -> Result<Program, Diagnostic> {
    compile(SourceFile::new(files[0].0, files[0].1), &mut Files(files))
}

#[test]
fn a_diamond_reads_the_shared_file_once() {
    let program = check(&[
        ("main.m", r#"import "left.m"; import "right.m"; output out: i32; out = left(1) + RIGHT + BASE;"#),
        ("left.m", r#"import "base.m"; fn left(a) { return a + BASE; }"#),
        ("right.m", r#"import "base.m"; const RIGHT = twice(BASE); output ignored: u8; ignored = 1;"#),
        ("base.m", "const BASE = 10; kernel twice(a) { return 2 * a; }"),
    ]);
    assert_eq!(results(&program.unwrap(), 1, 1), [Data::from(41)]);
}

#[test]
fn an_imported_function_does_not_see_the_importer() {
    let program = check(&[
        (
            "main.m",
            r#"import "lib.m"; const K = 1; fn abs(a) { return 0; } output out: i32; out = size(-3) + K;"#,
        ),
        ("lib.m", "const K = 100; fn size(a) { return abs(a) * K; }"),
    ]);
    assert_eq!(results(&program.unwrap(), 1, 1), [Data::from(301)]);
}

#[test]
fn a_cycle_names_its_files() {
    let files = [("main.m", r#"import "a.m";"#), ("a.m", r#"import "b.m";"#), ("b.m", "\nimport \"a.m\";")];
    let report = check(&files).unwrap_err().to_string();
    assert!(report.starts_with("b.m:2:8: error: the imports form a cycle: a.m -> b.m -> a.m"), "{report}");
}

#[test]
fn a_name_from_two_imports_is_ambiguous() {
    let files = [
        ("main.m", r#"import "a.m"; import "b.m"; let k = K;"#),
        ("a.m", "const K = 1;"),
        ("b.m", "const K = 2;"),
    ];
    assert_eq!(check(&files).unwrap_err().message, "`K` is defined in both a.m and b.m");
}

#[test]
fn an_error_in_an_import_shows_both_files() {
    let files = [("main.m", "import \"a.m\";\nlet k = odd(0.5);"), ("a.m", "fn odd(a) { return a % 2; }")];
    let diagnostic = check(&files).unwrap_err();
    assert_eq!([diagnostic.place.to_string(), diagnostic.calls[0].1.to_string()], ["a.m:1:20", "main.m:2:9"]);
}

#[test]
fn a_constant_can_be_replaced_from_outside() {
    let main = r#"import "lib.m"; const SIGMA = 0.5; const TAPS = [1]; const BYTE: u8 = 1; param gain: u8 = 1;
                  output out: f32; out = scaled(1 / SIGMA) + len(TAPS) + BYTE;"#;
    let given = |name: &str, text: &str| {
        let mut files =
            Files(&[("lib.m", "const K = 10; const TWICE = 2 * K; fn scaled(a) { return a * TWICE; }")]);
        let program =
            compile_with(SourceFile::new("main.m", main), &mut files, &[(name.into(), text.into())]);
        program.map(|program| results(&program, 1, 1).remove(0)).map_err(|mistake| mistake.to_string())
    };
    for (name, text, expected) in [("SIGMA", "4", 7.0), ("K", "1", 6.0), ("TAPS", "[1, K, 1]", 44.0)] {
        assert_eq!(given(name, text), Ok(Data::from(expected)), "{name}");
    }
    for (name, text, says) in [
        ("SIGMAS", "1", "did you mean `SIGMA`?"),
        ("gain", "1", "set it with `-p`"),
        ("PI", "3", "no `const` named `PI`"),
        ("BYTE", "300", "from 0 to 255"),
        ("K", "WIDTH", "must be a constant"),
        ("K", "K + 1", "depends on itself"),
        ("K", "1 +", "expected a value"),
    ] {
        let report = given(name, text).unwrap_err();
        assert!(report.starts_with(&format!("-D {name}:1:")) && report.contains(says), "{report}");
    }
}
