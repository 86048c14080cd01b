//! Internal to mmap, with no stable API: selection, scheduling and allocation.

mod cfg;
mod check;
mod code;
mod compiler;
mod driver;
mod emit;
mod error;
mod header;
mod layout;
mod mapped;
pub mod mir;
mod modulo;
mod optimise;
mod passes;
mod predict;
mod regalloc;
mod schedule;
pub mod select;
pub mod target;
mod timing;

pub use code::{Code, LoopLimit, LoopReport, Spills};
pub use compiler::{Compiler, Legalised, Tuner, Uncoupler, Version};
pub use driver::{Description, Request, map};
pub use emit::{Allocated, LinearOp};
pub use error::{Error, Resource};
pub use mapped::{DumpStage, Mapped};
pub use passes::{allocate, generate};
pub use predict::{Defaults, Prediction, Predictor};
pub use select::select;
