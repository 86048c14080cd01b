//! Internal to mmap, with no stable API: the GPU's assembler and cycle-level simulator. `docs/gpu.md` is its manual.
//!
//! It is handed a listing and the data, and shares no arithmetic with the compiler.
//!
//! | Module | Job |
//! |---|---|
//! | `function` | The arithmetic of the cores and the controller |
//! | `code`, `decode` | A listing's words, checked and decoded |
//! | `run` | Runs the controller, and for each draw first the pixels' values and then the cores' clocks |

mod code;
mod decode;
mod function;
mod program;
mod run;
mod statistics;

pub use program::{Program, Run};
pub use statistics::{SLOTS, Stalls, Statistics};
