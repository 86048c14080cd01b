//! Internal to mmap, with no stable API: turns the bodies of loop nests into scalar operations.

mod cost;
pub mod legalise;
pub mod lir;
pub mod lower;
pub mod nest;
pub mod packing;
mod stencil;
mod style;

pub use cost::{CostModel, Streaming, Work};
pub use style::Style;
