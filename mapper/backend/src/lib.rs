//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

mod code;
mod error;
mod finish;
mod legalise;
pub mod lir;
pub mod mir;
pub mod select;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use error::{Error, Resource};
pub use finish::finish;
pub use select::select;
