//! The source line of each operation in a listing.

use std::fmt;
use std::sync::Arc;

use machine::assembly::Listing;

/// A line of an M program or, if there is none, of the listing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl Place {
    pub(crate) fn of(program: &mlang::Program, span: mlang::Span) -> Place {
        let line = program.sources.line(span);
        Place { file: line.file.into(), line: line.number }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

/// Where each operation of each generated word comes from.
pub(crate) struct Provenance {
    words: Vec<Vec<ir::Origin>>,
    places: Vec<Place>,
}

impl Provenance {
    pub fn new(words: Vec<Vec<ir::Origin>>, module: &ir::Module) -> Provenance {
        let place = |source: &ir::SourceLine| Place { file: source.file.clone(), line: source.line as usize };
        Provenance { words, places: module.origins.values().map(place).collect() }
    }

    pub fn place(&self, word: usize, operation: usize) -> Option<Place> {
        self.places.get(self.words[word][operation].as_u32() as usize).cloned()
    }

    pub fn fits(&self, listing: &Listing) -> bool {
        self.words.iter().map(Vec::len).eq(listing.words.iter().map(|word| word.operations.len()))
    }
}
