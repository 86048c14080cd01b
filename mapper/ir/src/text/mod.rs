//! The text form of a module. Reading it back and printing again gives the same text.

mod names;
mod parse;
mod print;
mod tokens;

pub use parse::TextError;
