//! The assembly syntax that all machine families share. `docs/mesh.md` is its manual.
//!
//! Text becomes a tree of blocks (`source`), which `expand` runs like a small program: it evaluates
//! `expression`s in `scope`s, hands directives to `header_reader` and places operations through `layout`.

mod expand;
mod expression;
mod header;
mod header_reader;
mod kernels;
mod layout;
mod listing;
mod loops;
mod operation;
mod print;
mod scope;
mod source;
mod types;
mod value;

pub use header::{Data, Header, Location, Port, Role};
pub use kernels::{Kernel, KernelUnit, Kernels};
pub use listing::{
    AssemblyError, Components, Guard, JumpTarget, Listing, LoopEnd, Operand, Operation, Origin, Register,
    Word,
};
pub use loops::{Loops, OpenLoops, Position};
pub use print::comment;
pub use types::{Storage, Type};

/// How deep blocks, macro calls and brackets may nest.
const MAX_NESTING: usize = 200;

/// A result whose error does not know its line yet.
pub type Checked<T> = Result<T, String>;

/// What a simulator says of a mnemonic that is none of those that it knows.
pub fn unknown_operation<'a>(mnemonic: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format!("unknown operation or macro `{mnemonic}`{}", crate::suggestion(mnemonic, known))
}

impl Listing {
    /// Parses assembly text and expands its repeats and macros. `file` is the name that errors show.
    pub fn parse(text: &str, file: &str) -> Result<Listing, AssemblyError> {
        expand::expand(&source::parse(text, file)?, text.len(), file)
    }
}
