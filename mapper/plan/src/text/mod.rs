//! The text form of a program of nests, which `--emit nests` prints. Reading it back and printing again gives the
//! same text. What it shares with the image IR is spelt as there.

mod parse;
mod print;
