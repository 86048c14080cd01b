//! The assembly syntax that all machine families share. `docs/mesh.md` is its manual.

mod header;
mod listing;
mod types;

pub use header::{ASSEMBLY_FORMAT, Data, Header, Place, Port, Role};
pub use listing::{
    AssemblyError, Guard, Listing, LoopEnd, Operand, Operation, Origin, Register, Target, Word, comment,
};
pub use types::{Storage, Type};
