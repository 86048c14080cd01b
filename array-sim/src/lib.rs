//! The mesh's instruction set, assembler and cycle-level simulator. `docs/mesh.md` is the manual.
//!
//! A listing is checked and decoded once (`decode`). The `controller` then follows the program, keeps the
//! `clock`, and hands work to the `array`, which runs it in batches over cache-sized tiles of PEs. Timing
//! depends only on the controller's path, so it is the same however the array's work is shared out.

mod access;
mod array;
mod clock;
mod code;
mod controller;
mod decode;
mod function;
mod program;
mod statistics;
mod undefined;
mod view;

pub use machine::assembly::AssemblyError;
pub use machine::simulation::{RunError, RunOptions};
pub use program::{Program, Run};
pub use statistics::{SlotCounts, Statistics};
