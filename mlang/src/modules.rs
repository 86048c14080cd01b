//! Reads a program's files, following imports.

use std::collections::HashMap;

use crate::diagnostic::{Checked, Fault};
use crate::syntax::tree::{Expression, Item};
use crate::syntax::{parse_expression, parse_file};
use crate::{Loader, SourceFile, Sources, Span, limits};

/// A file's number, as in [`Span::file`].
pub type FileId = u32;

pub const MAIN: FileId = 0;

pub struct ParsedFile {
    pub name: String,
    pub items: Vec<Item>,
    pub imports: Vec<FileId>,
}

/// Every file of a program, parsed and indexed by [`FileId`].
#[derive(Default)]
pub struct Modules {
    pub files: Vec<ParsedFile>,
    /// Each file after those that it imports.
    pub order: Vec<FileId>,
    /// The names of constants, with the values that they are given from outside.
    pub replacements: Vec<(String, Expression)>,
}

impl Modules {
    /// Adds the next of `sources`, with no imports yet.
    pub fn push(&mut self, sources: &Sources, items: Vec<Item>) {
        let name = sources.file(self.files.len() as FileId).name.clone();
        self.files.push(ParsedFile { name, items, imports: Vec::new() });
    }

    /// Parses `-D name=text` as a file of its own, which sees the main file's names.
    pub fn replace_constant(&mut self, name: &str, text: &str, sources: &mut Sources) -> Checked<()> {
        let file = sources.add(SourceFile::new(format!("-D {name}"), text));
        let value = parse_expression(file, &sources.file(file).text)?;
        self.push(sources, Vec::new());
        self.files[file as usize].imports.push(MAIN);
        self.replacements.push((name.into(), value));
        Ok(())
    }

    pub fn load(main: SourceFile, loader: &mut dyn Loader, sources: &mut Sources) -> Checked<Self> {
        let mut reader =
            Reader { sources, modules: Self::default(), known: HashMap::new(), open: Vec::new(), bytes: 0 };
        reader.open(main, Span::default())?;
        while let Some((file, imports)) = reader.open.last_mut() {
            let file = *file;
            match imports.next() {
                Some((path, span)) => reader.import(file, &path, span, loader)?,
                None => reader.close(file),
            }
        }
        Ok(reader.modules)
    }
}

/// A depth-first walk with its own stack, since a chain of imports may be long.
struct Reader<'a> {
    sources: &'a mut Sources,
    modules: Modules,
    /// By identity: each file's number, and whether it is still open.
    known: HashMap<String, (FileId, bool)>,
    /// The files being read, outermost first, with the imports that each has left.
    open: Vec<(FileId, std::vec::IntoIter<(String, Span)>)>,
    bytes: usize,
}

impl Reader<'_> {
    fn open(&mut self, source: SourceFile, imported_at: Span) -> Checked<FileId> {
        self.bytes += source.text.len();
        if self.bytes > limits::SOURCE_BYTES {
            self.sources.add(SourceFile { text: String::new(), ..source });
            let limit = limits::SOURCE_BYTES >> 20;
            return Err(Fault::new(
                imported_at,
                format!("the source, with its imports, is past the limit of {limit} MiB"),
            ));
        }
        let identity = source.identity.clone();
        let file = self.sources.add(source);
        let items = parse_file(file, &self.sources.file(file).text)?;
        let imports = items.iter().filter_map(|item| match item {
            Item::Import(path) => Some((path.text.clone(), path.span)),
            _ => None,
        });
        self.open.push((file, imports.collect::<Vec<_>>().into_iter()));
        self.known.insert(identity, (file, true));
        self.modules.push(self.sources, items);
        Ok(file)
    }

    fn close(&mut self, file: FileId) {
        self.open.pop();
        self.known.insert(self.sources.file(file).identity.clone(), (file, false));
        self.modules.order.push(file);
    }

    fn import(&mut self, importer: FileId, path: &str, span: Span, loader: &mut dyn Loader) -> Checked<()> {
        let source = loader
            .load(self.sources.file(importer), path)
            .map_err(|cause| Fault::new(span, format!("cannot import {path:?}: {cause}")))?;
        let file = match self.known.get(&source.identity) {
            Some(&(file, true)) => return Err(self.cycle(file, span)),
            Some(&(file, false)) => file,
            None => self.open(source, span)?,
        };
        self.modules.files[importer as usize].imports.push(file);
        Ok(())
    }

    fn cycle(&self, first: FileId, span: Span) -> Fault {
        let files = self.open.iter().map(|(file, _)| *file).skip_while(|&file| file != first).chain([first]);
        let names: Vec<&str> = files.map(|file| self.sources.file(file).name.as_str()).collect();
        Fault::new(span, format!("the imports form a cycle: {}", names.join(" -> ")))
            .remedy("move what the files share into a file of its own")
    }
}
