//! Internal to mmap, with no stable API: the code generator. `docs/internals/codegen.md` is its guide.
//!
//! Each module imports only from those before it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `mir`, `code` | The input, which is machine operations on virtual registers, and the result |
//! | `target`, `error` | What a machine tells the code generator, and why a program does not fit it |
//! | `select` | Instruction selection, from the low-level IR to `mir` |
//! | `cfg` | Basic blocks, loops and live ranges, on which the later passes work |
//! | `optimise` | Copy propagation, coalescing, dead-code elimination and if-conversion |
//! | `schedule` | Dependence graphs and list scheduling |
//! | `modulo`, `regalloc`, `layout` | Software pipelining, register allocation, and the objects' addresses |
//! | `check`, `timing`, `emit` | The independent checker, the cycle count of finished code, and the output |
//! | `passes` | Runs all of those from `cfg` on, in order |
//! | `predict` | Estimates cycles before scheduling |
//! | `compiler` | Compiles one function of the low-level IR |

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
pub use driver::{Request, TargetDescription, map};
pub use emit::{Allocated, LinearOp, quote};
pub use error::{Error, Resource};
pub use header::header;
pub use mapped::{DumpStage, Mapped, Shortage};
pub use passes::{allocate, generate};
pub use predict::{ParameterDefaults, Prediction, Predictor};
pub use select::select;
