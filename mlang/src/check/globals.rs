//! The functions and constants of all files, and which of them each file sees.

use std::collections::{HashMap, VecDeque};

use super::{Callee, Operand};
use crate::Span;
use crate::diagnostic::{Checked, Fault};
use crate::library::{self, NameSpace};
use crate::modules::{FileId, MAIN, Modules};
use crate::syntax::tree::{Definition, Expression, Function, Item, Name};

/// The definitions of each name, by file.
type Table<'a, T> = HashMap<&'a str, HashMap<FileId, &'a T>>;

pub struct Globals<'a> {
    functions: Table<'a, Function>,
    constants: Table<'a, Definition>,
    imports: Imports<'a>,
    /// By the span of a constant's name. `None` while it is being evaluated.
    pub evaluated: HashMap<Span, Option<Operand>>,
    /// The values that `-D` gives, by the same spans.
    pub replacements: HashMap<Span, &'a Expression>,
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
        let (evaluated, replacements) = Default::default();
        let mut globals = Self { functions, constants, imports, evaluated, replacements };
        for (name, value) in &modules.replacements {
            let replaced = globals.replaceable(name, value.span)?;
            globals.replacements.insert(replaced.name.span, value);
        }
        Ok(globals)
    }

    /// The constant that the main file means by `name`.
    fn replaceable(&mut self, name: &str, span: Span) -> Checked<&'a Definition> {
        let found =
            self.constants.get(name).map(|definitions| self.imports.nearest(definitions, name, MAIN, span));
        found.transpose()?.flatten().ok_or_else(|| {
            let items = &self.imports.modules.files[MAIN as usize].items;
            let fault = Fault::new(span, format!("the program has no `const` named `{name}`"));
            if items.iter().any(|item| matches!(item, Item::Param(param, ..) if param.text == name)) {
                return fault.remedy(format!("`{name}` is a `param`: set it with `-p`"));
            }
            fault.suggest(name, self.imports.visible(&self.constants, MAIN))
        })
    }

    /// The function, written in M, that `callee` is. `span` is where it is used.
    pub fn function(&mut self, callee: &Callee, span: Span) -> Checked<Option<&'a Function>> {
        let Callee { name, file } = callee;
        let own = self
            .functions
            .get(name.as_str())
            .map(|definitions| self.imports.nearest(definitions, name, *file, span));
        Ok(own.transpose()?.flatten().or_else(|| library::function(name, *file)))
    }

    /// The constant that `name` means in the file of `span`.
    pub fn constant(&mut self, name: &str, span: Span) -> Checked<Option<&'a Definition>> {
        let own = self
            .constants
            .get(name)
            .map(|definitions| self.imports.nearest(definitions, name, span.file, span));
        Ok(own.transpose()?.flatten().or_else(|| library::constant(name, span.file)))
    }

    pub fn function_names(&mut self, file: FileId) -> Vec<&'a str> {
        [self.imports.visible(&self.functions, file), library::names(NameSpace::Functions).collect()].concat()
    }

    pub fn constant_names(&mut self, file: FileId) -> Vec<&'a str> {
        [self.imports.visible(&self.constants, file), library::names(NameSpace::Constants).collect()].concat()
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
            // The library imports nothing.
            let mut queue = VecDeque::from_iter(self.modules.files.get(from as usize).map(|_| (from, 0)));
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
        from: FileId,
        span: Span,
    ) -> Checked<Option<&'a T>> {
        if let Some(own) = definitions.get(&from) {
            return Ok(Some(own));
        }
        let distances = self.distances(from);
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
