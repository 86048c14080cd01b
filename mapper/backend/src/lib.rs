//! Internal to mmap, with no stable API: loop nests, selection, scheduling and allocation.

mod balance;
mod code;
mod compiler;
mod cost;
mod driver;
mod error;
mod finish;
mod header;
mod legalise;
pub mod lir;
pub mod lower;
mod mapped;
pub mod mir;
pub mod nest;
mod packing;
mod plan;
mod predict;
pub mod select;
mod style;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use compiler::{Compiler, Version};
pub use cost::{CostModel, Streaming, Work};
pub use driver::{Description, Request, map};
pub use error::{Error, Resource};
pub use finish::{Allocated, Line, allocate, finish};
pub use mapped::{Mapped, Note, Stage};
pub use predict::{Defaults, Prediction, Predictor};
pub use select::select;
pub use style::Style;
