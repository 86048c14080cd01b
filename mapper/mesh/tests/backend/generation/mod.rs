//! The scheduler and the allocator, on machine operations for the mesh, run on its simulator.

mod bench;
mod control;
mod evaluate;
mod quality;
mod random;
