//! The helpers that are written in C. A file gets only those that it uses.

use rustc_hash::FxHashSet;

use crate::text::identifiers;

/// Each paragraph defines one name, and uses only earlier ones.
const RUNTIME: [&str; 8] = [
    include_str!("c/images.c"),
    include_str!("c/arithmetic.c"),
    include_str!("c/lines.c"),
    include_str!("c/threads.c"),
    include_str!("c/medians.c"),
    include_str!("c/sums.c"),
    include_str!("c/regions.c"),
    include_str!("c/arguments.c"),
];

pub fn needed_by(code: &str) -> String {
    let (mut read, mut kept) = (FxHashSet::from_iter(identifiers(code)), Vec::new());
    let runtime = RUNTIME.join("\n").replace("\r\n", "\n");
    for paragraph in runtime.trim_end().rsplit("\n\n") {
        if read.contains(defined_by(paragraph)) {
            read.extend(identifiers(paragraph));
            kept.push(format!("{paragraph}\n\n"));
        }
    }
    kept.into_iter().rev().collect()
}

/// A macro's name, or else the one before the first bracket or brace.
fn defined_by(paragraph: &str) -> &str {
    let code =
        paragraph.strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(paragraph, |it| it.1);
    let mut names = identifiers(code.split(['(', '{']).next().unwrap_or_default());
    if code.trim_start().starts_with("#define") { names.nth(1) } else { names.last() }.unwrap_or_default()
}
