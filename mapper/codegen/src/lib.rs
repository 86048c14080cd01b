//! Internal to mmap, with no stable API: selection, scheduling and allocation.

mod code;
mod compiler;
mod driver;
mod error;
mod finish;
mod header;
mod mapped;
pub mod mir;
mod predict;
pub mod select;
pub mod target;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use compiler::{Compiler, Tuner, Version, Words};
pub use driver::{Description, Request, map};
pub use error::{Error, Resource};
pub use finish::{Allocated, Line, allocate, finish};
pub use mapped::{Mapped, Stage};
pub use predict::{Defaults, Prediction, Predictor};
pub use select::select;
