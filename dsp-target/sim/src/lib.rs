//! The DSP's instruction set, assembler and cycle-level simulator. `docs/dsp.md` is the manual.
//!
//! `isa` is one table of instructions: operands, slot, latency and effect. A listing is checked against it and
//! decoded once (`decode`) into `code`, which `run` then follows word by word. Effects take place when a word
//! issues; time is kept beside them, as the cycle in which each register and transfer is ready.

mod code;
mod decode;
mod isa;
mod lanes;
mod program;
mod run;
mod slots;
mod statistics;
mod undefined;

pub use decode::lane_bytes;
pub use machine::assembly::AssemblyError;
pub use machine::simulation::{RunError, RunOptions};
pub use program::{Program, Run};
pub use statistics::{SlotUse, Stalls, Statistics};
