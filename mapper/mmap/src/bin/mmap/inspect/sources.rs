//! The lines that a profile speaks of: those of a program's files, or else of the listing.

use mmap_compiler::Program;
use mmap_compiler::inspection::{self, Inspector, Place};

pub struct Sources<'a> {
    /// Each one's name and lines, the main one first.
    pub files: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> Sources<'a> {
    pub fn of(program: Option<&'a Program>, inspector: Option<&'a Inspector>) -> Sources<'a> {
        let files: Vec<_> = match inspector.and_then(Inspector::own_source) {
            Some(listing) => vec![listing],
            None => program.into_iter().flat_map(inspection::source_files).collect(),
        };
        Sources { files: files.into_iter().map(|(name, text)| (name, text.lines().collect())).collect() }
    }

    pub fn line(&self, place: &Place) -> &'a str {
        let lines = self.files.iter().find(|(name, _)| **name == *place.file).map(|(_, lines)| lines);
        lines.and_then(|lines| lines.get(place.line.checked_sub(1)?)).copied().unwrap_or_default()
    }
}
