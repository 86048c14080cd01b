//! Reads text files: programs with their imports, listings and machine descriptions.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use mlang::SourceFile;

use crate::{Error, ErrorKind};

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String, Error> {
    text(path, limit).map_err(|cause| unreadable(path, &cause))
}

pub fn read_program(path: &Path) -> Result<SourceFile, Error> {
    source_file(path).map_err(|cause| unreadable(path, &cause))
}

fn unreadable(path: &Path, cause: &str) -> Error {
    Error::new(ErrorKind::File, format!("cannot read {}: {cause}", path.display()))
}

fn text(path: &Path, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| cause.to_string())?;
    if bytes.len() > limit {
        return Err(format!("it is longer than the limit of {} MiB", limit >> 20));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
        format!("line {line} is not UTF-8 text; save the file as UTF-8")
    })
}

fn source_file(path: &Path) -> Result<SourceFile, String> {
    text(path, mlang::limits::SOURCE_BYTES).map(|text| file_holding(path, text))
}

pub fn file_holding(path: &Path, text: String) -> SourceFile {
    let identity = path.canonicalize().unwrap_or_else(|_| path.into()).display().to_string();
    SourceFile { name: path.display().to_string(), identity, text }
}

/// Finds an import relative to the file that imports it.
#[derive(Default)]
pub struct FileLoader {
    pub loaded: Vec<PathBuf>,
}

impl mlang::Loader for FileLoader {
    fn load(&mut self, importer: &SourceFile, path: &str) -> Result<SourceFile, String> {
        let path = Path::new(&importer.name).parent().unwrap_or(Path::new("")).join(path);
        source_file(&path).inspect(|_| self.loaded.push(path))
    }
}
