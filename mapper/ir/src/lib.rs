//! Internal to mmap, with no stable API: the image IR and its optimiser.

mod arithmetic;
mod module;
mod names;
mod op;
mod passes;
mod range;
mod types;

pub use module::*;
pub use op::*;
pub use passes::*;
pub use range::*;
pub use types::*;
