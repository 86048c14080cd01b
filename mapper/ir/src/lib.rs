//! Internal to mmap, with no stable API: the image IR and its optimiser.

mod module;
mod op;
mod types;

pub use module::*;
pub use op::*;
pub use types::*;
