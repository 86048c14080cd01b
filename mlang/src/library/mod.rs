//! The functions and constants that are predefined, and written in M.
//!
//! An item starts in the first column, so that it can be found without parsing. A file is parsed when a program first
//! uses it. The files share one name space, in which a name that starts with `_` is hidden from programs.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use crate::source::FIRST_LIBRARY_FILE;
use crate::syntax::parse_file;
use crate::syntax::tree::{Definition, Function, Item};
use crate::{SourceFile, Sources};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!($name))),*] };
}

/// The prelude comes first.
#[rustfmt::skip]
const FILES: &[(&str, &str)] = files![
    "../prelude.m",
    "numbers.m",
    "geometry.m",
    "resizing.m",
    "filters.m",
    "shapes.m",
    "statistics.m",
    "colour.m",
    "features.m",
];

pub const PRELUDE: u32 = FIRST_LIBRARY_FILE;

/// The prelude keeps its other names to itself.
const PRELUDE_EXPORTS: [&str; 8] = ["exp", "exp2", "log", "log2", "pow", "sin", "cos", "atan2"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum NameSpace {
    Functions,
    Constants,
}

/// The file that defines each shared name.
static INDEX: LazyLock<HashMap<(NameSpace, &str), u32>> = LazyLock::new(|| {
    let items = FILES
        .iter()
        .zip(PRELUDE..)
        .flat_map(|((_, text), file)| text.lines().filter_map(item_name).map(move |name| (name, file)));
    let mut index = HashMap::new();
    for (name, file) in items.filter(|((_, name), file)| *file != PRELUDE || PRELUDE_EXPORTS.contains(name)) {
        assert!(index.insert(name, file).is_none(), "the library defines `{}` twice", name.1);
    }
    index
});

#[derive(Default)]
struct Parsed {
    functions: HashMap<String, Function>,
    constants: HashMap<String, Definition>,
}

fn item_name(line: &str) -> Option<(NameSpace, &str)> {
    let (space, rest) = match line.strip_prefix("fn ") {
        Some(rest) => (NameSpace::Functions, rest),
        None => (NameSpace::Constants, line.strip_prefix("const ")?),
    };
    Some((space, rest.split(['(', ':', ' ']).next()?))
}

fn parsed(file: u32) -> &'static Parsed {
    static PARSED: [OnceLock<Parsed>; FILES.len()] = [const { OnceLock::new() }; FILES.len()];
    let position = (file - FIRST_LIBRARY_FILE) as usize;
    PARSED[position].get_or_init(|| {
        let (name, text) = FILES[position];
        let items = parse_file(file, text).unwrap_or_else(|mut fault| {
            let mut sources = Sources::default();
            fault.span.file = sources.add(SourceFile::new(name, text));
            panic!("the library does not parse: {}", fault.locate(&sources))
        });
        let mut parsed = Parsed::default();
        for item in items {
            match item {
                Item::Function(it) => drop(parsed.functions.insert(it.name.text.clone(), it)),
                Item::Const(it) => drop(parsed.constants.insert(it.name.text.clone(), it)),
                _ => {}
            }
        }
        parsed
    })
}

/// The files in which code in the file `from` may find `name`, nearest first.
fn candidates(space: NameSpace, name: &str, from: u32) -> impl Iterator<Item = &'static Parsed> {
    let own = Some(from).filter(|&file| file >= FIRST_LIBRARY_FILE);
    let shared = INDEX.get(&(space, name)).copied().filter(|_| own.is_some() || !name.starts_with('_'));
    own.into_iter().chain(shared).map(parsed)
}

pub fn function(name: &str, from: u32) -> Option<&'static Function> {
    candidates(NameSpace::Functions, name, from).find_map(|file| file.functions.get(name))
}

pub fn constant(name: &str, from: u32) -> Option<&'static Definition> {
    candidates(NameSpace::Constants, name, from).find_map(|file| file.constants.get(name))
}

/// The names that programs see.
pub fn names(space: NameSpace) -> impl Iterator<Item = &'static str> {
    INDEX.keys().filter(move |(own, name)| *own == space && !name.starts_with('_')).map(|(_, name)| *name)
}
