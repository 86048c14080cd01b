//! Internal to mmap, with no stable API: mapping onto a mesh-connected SIMD array.

pub mod isa;
mod rules;
