//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

mod code;
mod cost;
pub mod lower;
mod mapped;
pub mod nest;
mod plan;
mod style;
mod error;
mod finish;
mod legalise;
pub mod lir;
pub mod mir;
pub mod select;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use cost::{CostModel, Work};
pub use mapped::{Mapped, Note, Stage};
pub use style::Style;
pub use error::{Error, Resource};
pub use finish::finish;
pub use select::select;
