//! Matches `[NAME=]FILE` and `NAME=VALUE` with what a program declares.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap_lex::OsStrExt;
use mmap_compiler::{Array, Port};

use crate::console;
use crate::failure::Failure;

/// A file for the port at `index`.
pub struct Binding {
    pub index: usize,
    pub path: PathBuf,
}

/// A flag's `[NAME=]VALUE`.
#[derive(Clone)]
pub struct Named<T> {
    pub name: Option<String>,
    pub value: T,
}

impl<T: FromStr> FromStr for Named<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        let (name, value) =
            text.split_once('=').map_or((None, text), |(name, value)| (Some(name.trim().into()), value));
        Ok(Named { name, value: value.parse()? })
    }
}

/// One file for each input, in the order declared.
pub fn inputs(words: &[OsString], ports: &[Port]) -> Result<Vec<PathBuf>, Failure> {
    let bindings = bind(words, ports, "input", |_| true)?;
    let file = |(index, port): (usize, &Port)| {
        let mut files = bindings.iter().filter(|binding| binding.index == index);
        match (files.next(), files.next()) {
            (Some(only), None) => Ok(only.path.clone()),
            (None, _) => Err(no_file(port)),
            _ => Err(Failure::user(format!("the input `{}` is given more than one file", port.name))),
        }
    };
    ports.iter().enumerate().map(file).collect()
}

pub fn no_file(input: &Port) -> Failure {
    Failure::user(format!("the input `{input}` has no file; add -i {}=FILE", input.name))
}

/// The files that name their ports, and the others.
pub fn split(words: &[OsString], ports: &[Port]) -> (Vec<Binding>, Vec<PathBuf>) {
    let unnamed = words.iter().filter(|word| named(word, ports).is_none()).map(PathBuf::from);
    (words.iter().filter_map(|word| named(word, ports)).collect(), unnamed.collect())
}

/// What the file of `[NAME=]FILE` may be, before the program's names are known.
pub fn possible_paths(word: &OsStr) -> impl Iterator<Item = &Path> {
    let file = word.split_once("=").filter(|&(name, _)| is_name(name)).map(|(_, file)| file);
    [word].into_iter().chain(file).map(Path::new)
}

/// Unnamed files go to the images, or to the scalars and tables of a program that has no image output.
pub fn outputs(words: &[OsString], ports: &[Port]) -> Result<Vec<Binding>, Failure> {
    let has_image = ports.iter().any(|port| port.is_image);
    bind(words, ports, "output", |port| port.is_image == has_image)
}

fn bind(
    words: &[OsString],
    ports: &[Port],
    role: &str,
    takes_unnamed: impl Fn(&Port) -> bool,
) -> Result<Vec<Binding>, Failure> {
    let named: Vec<_> = words.iter().map(|word| named(word, ports)).collect();
    let taken: Vec<_> = named.iter().flatten().map(|binding| binding.index).collect();
    let mut free = (0..ports.len()).filter(|index| takes_unnamed(&ports[*index]) && !taken.contains(index));
    let mut unnamed = |word: &OsString| {
        let (file, declared) = (word.display(), declared(role, ports));
        if let Some((name, _)) = word.split_once("=").filter(|&(name, _)| is_name(name)) {
            console::note(format_args!(
                "{file} is taken as a file's name: there is no {role} `{}`",
                name.display()
            ));
        }
        let index =
            free.next().ok_or_else(|| Failure::user(format!("no {role} is left for {file}; {declared}")))?;
        Ok(Binding { index, path: word.into() })
    };
    words.iter().zip(named).map(|(word, binding)| binding.map_or_else(|| unnamed(word), Ok)).collect()
}

fn named(word: &OsStr, ports: &[Port]) -> Option<Binding> {
    let (name, path) = word.split_once("=")?;
    Some(Binding { index: ports.iter().position(|port| *port.name == *name)?, path: path.into() })
}

fn is_name(text: &OsStr) -> bool {
    text.to_str().is_some_and(|text| text.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))
}

/// The parameter that `NAME=VALUE` names, and its value.
pub fn param<'a>(word: &'a str, ports: &[Port]) -> Result<(&'a str, Array), Failure> {
    let (name, text) = word
        .split_once('=')
        .ok_or_else(|| Failure::user(format!("-p {word} is not of the form NAME=VALUE")))?;
    let name = name.trim();
    let unknown = || Failure::user(format!("unknown parameter `{name}`; {}", declared("parameter", ports)));
    Ok((name, ports.iter().find(|port| port.name == name).ok_or_else(unknown)?.parse_value(text)?))
}

pub fn declared(role: &str, ports: &[Port]) -> String {
    let list = ports.iter().map(|port| format!("`{port}`")).collect::<Vec<_>>().join(", ");
    match ports.len() {
        0 => format!("the program has no {role}s"),
        1 => format!("the program's only {role} is {list}"),
        _ => format!("the program's {role}s are {list}"),
    }
}
