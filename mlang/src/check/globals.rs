//! The functions and constants of all files, and which of them each file sees.

use std::collections::{HashMap, VecDeque};

use super::Operand;
use crate::Span;
use crate::diagnostic::{Checked, Fault};
use crate::modules::{FileId, Modules};
use crate::syntax::tree::{Definition, Function, Item, Name};

/// The functions of the prelude that programs see.
pub const MATHS: [&str; 6] = ["exp", "log", "pow", "sin", "cos", "atan2"];

/// The definitions of each name, by file.
type Table<'a, T> = HashMap<&'a str, HashMap<FileId, &'a T>>;

pub struct Globals<'a> {
    pub prelude: FileId,
    functions: Table<'a, Function>,
    constants: Table<'a, Definition>,
    imports: Imports<'a>,
    /// By the span of a constant's name. `None` while it is being evaluated.
    pub evaluated: HashMap<Span, Option<Operand>>,
}

pub fn defined_twice(name: &Name) -> Fault {
    Fault::new(name.span, format!("`{}` is defined twice", name.text)).remedy("rename one of the two")
}

fn enter<'a, T>(table: &mut Table<'a, T>, name: &'a Name, definition: &'a T) -> Checked<()> {
    match table.entry(&name.text).or_default().insert(name.span.file, definition) {
        Some(_) => Err(defined_twice(name)),
        None => Ok(()),
    }
}

impl<'a> Globals<'a> {
    pub fn new(modules: &'a Modules) -> Checked<Self> {
        let (mut functions, mut constants) = (Table::new(), Table::new());
        for item in modules.files.iter().flat_map(|module| &module.items) {
            match item {
                Item::Function(function) => enter(&mut functions, &function.name, function)?,
                Item::Const(constant) => enter(&mut constants, &constant.name, constant)?,
                _ => {}
            }
        }
        let imports = Imports { modules, distances: HashMap::new() };
        Ok(Self { prelude: modules.prelude(), functions, constants, imports, evaluated: HashMap::new() })
    }

    /// The function that `name` means in the file of `span`.
    pub fn function(&mut self, name: &str, span: Span) -> Checked<Option<&'a Function>> {
        let Some(definitions) = self.functions.get(name) else { return Ok(None) };
        let predefined = definitions.get(&self.prelude).copied().filter(|_| MATHS.contains(&name));
        Ok(self.imports.nearest(definitions, name, span)?.or(predefined))
    }

    /// The constant that `name` means in the file of `span`.
    pub fn constant(&mut self, name: &str, span: Span) -> Checked<Option<&'a Definition>> {
        self.constants.get(name).map_or(Ok(None), |definitions| self.imports.nearest(definitions, name, span))
    }

    pub fn function_names(&mut self, file: FileId) -> Vec<&'a str> {
        self.imports.visible(&self.functions, file)
    }

    pub fn constant_names(&mut self, file: FileId) -> Vec<&'a str> {
        self.imports.visible(&self.constants, file)
    }
}

struct Imports<'a> {
    modules: &'a Modules,
    /// For each file asked about, how many imports away each file that it reaches is.
    distances: HashMap<FileId, HashMap<FileId, usize>>,
}

impl<'a> Imports<'a> {
    fn distances(&mut self, from: FileId) -> &HashMap<FileId, usize> {
        self.distances.entry(from).or_insert_with(|| {
            let mut distances = HashMap::from([(from, 0)]);
            let mut queue = VecDeque::from([(from, 0)]);
            while let Some((file, distance)) = queue.pop_front() {
                for &import in &self.modules.files[file as usize].imports {
                    distances.entry(import).or_insert_with(|| {
                        queue.push_back((import, distance + 1));
                        distance + 1
                    });
                }
            }
            distances
        })
    }

    /// A file's own definition hides imported ones, and those hide what they import in turn.
    fn nearest<T>(
        &mut self,
        definitions: &HashMap<FileId, &'a T>,
        name: &str,
        span: Span,
    ) -> Checked<Option<&'a T>> {
        if let Some(own) = definitions.get(&span.file) {
            return Ok(Some(own));
        }
        let distances = self.distances(span.file);
        let mut reached: Vec<(usize, FileId)> =
            definitions.keys().filter_map(|file| Some((*distances.get(file)?, *file))).collect();
        reached.sort_unstable();
        match reached[..] {
            [first, second, ..] if first.0 == second.0 => {
                let files = [first.1, second.1].map(|file| &self.modules.files[file as usize].name);
                let message = format!("`{name}` is defined in both {} and {}", files[0], files[1]);
                Err(Fault::new(span, message).remedy("rename one of the two"))
            }
            _ => Ok(reached.first().map(|(_, file)| definitions[file])),
        }
    }

    fn visible<T>(&mut self, table: &Table<'a, T>, from: FileId) -> Vec<&'a str> {
        let distances = self.distances(from);
        let visible = table.iter().filter(|(_, files)| files.keys().any(|file| distances.contains_key(file)));
        visible.map(|(name, _)| *name).collect()
    }
}
