//! Internal to mmap, with no stable API: the DSP's instructions as the code generator sees them. It has their tables,
//! the rules that select them, and their division into a scalar and a vector stream.

mod dual;
mod isa;
mod opcodes;
mod rules;

pub use isa::{Isa, dma};
