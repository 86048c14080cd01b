//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

mod code;
mod error;
pub mod lir;
pub mod mir;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use error::{Error, Resource};
