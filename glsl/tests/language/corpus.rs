//! Reads the files of cases. A case is `=== title`, a shader, `---`, and what is expected.

/// One line, so that a case starts on the next.
const DECLARATIONS: &str = include_str!("declarations.txt");

pub fn cases(file: &'static str) -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    file.split("\n=== ").skip(1).map(|case| {
        let (title, rest) = case.split_once('\n').unwrap();
        let (source, expected) = rest.split_once("\n---\n").unwrap();
        (title, source, expected.trim())
    })
}

pub fn whole(title: &str, source: &str) -> String {
    let source = source.replace('X', "(gl_FragCoord.x - 0.5)");
    match () {
        () if title.starts_with("bare") => source,
        () if !source.contains(" main") => format!("{} void main() {{\n{source}\n}}", DECLARATIONS.trim()),
        () if source.contains("show(") => format!("{DECLARATIONS}{source}"),
        () => format!("precision highp float;\n{source}"),
    }
}
