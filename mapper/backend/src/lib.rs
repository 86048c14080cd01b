//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

mod code;
mod error;
mod legalise;
pub mod lir;
pub mod mir;
pub mod select;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use error::{Error, Resource};
pub use select::select;
