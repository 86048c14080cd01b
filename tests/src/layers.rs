//! Keeps each crate of the workspace small, and its top-level modules free of circles of imports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const MOST_LINES: usize = 12_000;

/// For each top-level module, the others that it names.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_crate_is_too_long() {
    for root in crate_roots() {
        let lines: usize = sources(&root).iter().map(|(_, text)| text.lines().count()).sum();
        assert!(lines <= MOST_LINES, "the crate of {} has {lines} lines; split it", root.display());
    }
}

#[test]
fn no_crate_has_a_circle_of_imports() {
    let mut found = Vec::new();
    for root in crate_roots() {
        let tangle = tangle(imports(&read(&root), &sources(&root)));
        if !tangle.is_empty() {
            found.push(format!("{}: {tangle:?}", root.display()));
        }
    }
    assert!(found.is_empty(), "these modules import each other:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_spelled() {
    let modules_in_circle = |file: &str, text: &str| {
        let root = "mod high; mod low; mod other; pub use high::{Inner as Named}; pub use other::*;";
        let files =
            [("high.rs", "use crate::low::Low;"), ("other.rs", "use crate::high;\npub struct Globbed;")];
        let files: Vec<_> =
            files.iter().chain([&(file, text)]).map(|&(path, text)| (path.into(), text.into())).collect();
        tangle(imports(root, &files)).len()
    };
    assert_eq!(modules_in_circle("low.rs", "use crate::{low::{a, b}, high::Inner};"), 2);
    assert_eq!(modules_in_circle("low.rs", "fn f(_: crate::Named) {}"), 2);
    assert_eq!(modules_in_circle("low.rs", "use crate::Globbed;"), 3);
    assert_eq!(modules_in_circle("low/mod.rs", "use super::high;"), 2);
    assert_eq!(modules_in_circle("low/inner.rs", "use super::super::high;"), 2);
    assert_eq!(
        modules_in_circle("low/inner.rs", "use super::high; use crate::low::{a, high}; // crate::high"),
        0
    );
}

/// The `lib.rs` or `main.rs` of each crate.
fn crate_roots() -> Vec<PathBuf> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folders = entries(workspace).into_iter().flat_map(|folder| [entries(&folder), vec![folder]].concat());
    let packages = folders.filter(|folder| folder.join("Cargo.toml").exists());
    let files = packages.flat_map(|package| rust_files(&package.join("src")));
    let roots: Vec<_> = files.filter(|file| file.ends_with("lib.rs") || file.ends_with("main.rs")).collect();
    assert!(roots.contains(&workspace.join("mapper/ir/src/lib.rs")), "the crates were not found");
    roots
}

/// The text of each file of a crate, by its path from the root's folder.
fn sources(root: &Path) -> Vec<(PathBuf, String)> {
    let folder = root.parent().unwrap();
    let files = rust_files(folder).into_iter().filter(|file| !file.starts_with(folder.join("bin")));
    files.map(|file| (file.strip_prefix(folder).unwrap().into(), read(&file))).collect()
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match path.extension() {
        Some(extension) if extension == "rs" => vec![path.into()],
        _ => entries(path).iter().flat_map(|entry| rust_files(entry)).collect(),
    }
}

/// Empty, unless `path` is a folder. Hidden entries are left out.
fn entries(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().map(Result::unwrap);
    entries
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .collect()
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap()
}

fn imports(root: &str, files: &[(PathBuf, String)]) -> Imports {
    let (owners, mut imports) = (owners(root, files), Imports::new());
    for (path, text) in files.iter().filter(|(path, _)| !path.ends_with("tests.rs")) {
        let (module, tokens) = (top_module(path), tokens(text));
        let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
        let ways_to_root = [vec!["crate", ":", ":"], ["super", ":", ":"].repeat(depth)];
        let paths = (0..tokens.len()).flat_map(|start| {
            let rest = &tokens[start..];
            ways_to_root.iter().filter_map(move |way| rest.strip_prefix(way.as_slice()))
        });
        let named = paths.flat_map(first_segments).filter_map(|name| owners.get(name).copied());
        imports
            .entry(module.into())
            .or_default()
            .extend(named.filter(|&other| other != module).map(String::from));
    }
    imports
}

/// The top-level module behind each name at the crate's root: itself, or the one from which it is re-exported.
fn owners<'a>(root: &'a str, files: &'a [(PathBuf, String)]) -> BTreeMap<&'a str, &'a str> {
    let root = tokens(root);
    let modules = root.windows(2).filter(|pair| pair[0] == "mod").map(|pair| (pair[1], pair[1]));
    let mut owners: BTreeMap<_, _> = modules.collect();
    for statement in root.split(|&token| token == ";") {
        let Some(path) = statement.split(|&token| token == "use").nth(1) else { continue };
        let (["self" | "crate", ":", ":", module, rest @ ..] | [module, rest @ ..]) = path else { continue };
        if owners.get(module) != Some(module) {
            continue;
        }
        let names: Vec<_> = match rest {
            [":", ":", "*"] => {
                let own = files.iter().filter(|(path, _)| top_module(path) == *module);
                own.flat_map(|(_, text)| public_items(text)).collect()
            }
            _ => rest.iter().copied().filter(|token| token.starts_with(char::is_alphabetic)).collect(),
        };
        for name in names {
            owners.entry(name).or_insert(module);
        }
    }
    owners
}

fn public_items(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| line.starts_with("pub ")).filter_map(|line| tokens(line).get(2).copied())
}

fn top_module(path: &Path) -> &str {
    path.iter().next().and_then(|first| first.to_str()).unwrap().trim_end_matches(".rs")
}

/// Words and single signs, without comments and without the tests at the end of the file.
fn tokens(text: &str) -> Vec<&str> {
    let is_sign = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    let code = lines.map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let pieces = code.flat_map(|line| line.split_inclusive(is_sign));
    let tokens =
        pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(is_sign).len())));
    tokens.filter(|token| !token.trim().is_empty()).collect()
}

/// `a` for `a::b`, and `a` and `c` for `{a::b, c::{d, e}}`.
fn first_segments<'a>(path: &[&'a str]) -> Vec<&'a str> {
    let (mut depth, mut segments) = (0, Vec::new());
    for pair in path.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, "}") => break,
            (0, only) => return vec![only],
            (1, "{" | ",") => segments.push(pair[1]),
            _ => {}
        }
    }
    segments
}

/// What is left once the modules at the top and at the bottom have been peeled off, layer by layer.
fn tangle(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}
