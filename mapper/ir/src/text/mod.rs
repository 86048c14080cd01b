//! The text form of a module. Reading it back and printing again gives the same text.
//!
//! The printer and the reader are public, so that later levels spell what they share with this one alike.

mod names;
mod parse;
mod print;
mod tokens;

pub use parse::{Reader, TextError};
pub use print::{Printer, list};
pub use tokens::{Parsed, Tokens, named, unexpected};
