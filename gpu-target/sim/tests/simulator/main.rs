//! The simulator against values and cycle counts that are worked out by hand from `docs/gpu.md`.

mod arithmetic;
mod control;
mod faults;
mod harness;
mod textures;
mod timing;
