//! Source files, and places in them.

const BYTE_ORDER_MARK: char = '\u{feff}';

/// One file of M, as whoever read it hands it over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// What messages and listings call the file.
    pub name: String,
    /// Equal for two files exactly when they are the same file: a canonical path, say.
    pub identity: String,
    pub text: String,
}

impl SourceFile {
    /// A file whose name is also its identity.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        Self { identity: name.clone(), name, text: text.into() }
    }
}

/// Fetches imported files, so that this crate does no I/O.
pub trait Loader: Send {
    /// The file that `import "path";` means inside `importer`, or why it cannot be read.
    fn load(&mut self, importer: &SourceFile, path: &str) -> Result<SourceFile, String>;
}

/// The loader of a program that stands alone.
pub struct NoImports;

impl Loader for NoImports {
    fn load(&mut self, _: &SourceFile, _: &str) -> Result<SourceFile, String> {
        Err("this program has no files to import from".into())
    }
}

/// The library's files are numbered from here. They are none of a program's [`Sources`], and no span of theirs leaves
/// the checker.
pub(crate) const FIRST_LIBRARY_FILE: u32 = 1 << 31;

/// A range of bytes in one of a program's [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub(crate) fn is_in_library(self) -> bool {
        self.file >= FIRST_LIBRARY_FILE
    }

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

/// The line on which a span starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine<'a> {
    pub file: &'a str,
    /// Counted from 1.
    pub number: usize,
    /// Without the line ending. It can be megabytes long.
    pub text: &'a str,
    /// Where in `text` the span starts, in bytes.
    pub offset: usize,
}

/// Every file of a program. File 0 is the main one.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<SourceFile>,
    line_starts: Vec<Vec<usize>>,
}

impl Sources {
    pub(crate) fn add(&mut self, mut file: SourceFile) -> u32 {
        if file.text.starts_with(BYTE_ORDER_MARK) {
            file.text.remove(0);
        }
        file.text = file.text.replace("\r\n", "\n").replace('\r', "\n");
        let later_starts = file.text.match_indices('\n').map(|(offset, _)| offset + 1);
        self.line_starts.push(std::iter::once(0).chain(later_starts).collect());
        self.files.push(file);
        self.files.len() as u32 - 1
    }

    pub fn file(&self, file: u32) -> &SourceFile {
        &self.files[file as usize]
    }

    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// The line on which `span` starts, found in logarithmic time.
    pub fn line(&self, span: Span) -> SourceLine<'_> {
        let (file, starts) = (self.file(span.file), &self.line_starts[span.file as usize]);
        let number = starts.partition_point(|&start| start <= span.start as usize);
        let start = starts[number - 1];
        let end = starts.get(number).map_or(file.text.len(), |next| next - 1);
        SourceLine {
            file: &file.name,
            number,
            text: &file.text[start..end],
            offset: span.start as usize - start,
        }
    }
}
