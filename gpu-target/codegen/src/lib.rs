//! Internal to mmap, with no stable API: maps nests onto the GPU. `docs/internals/gpu-mapping.md` is its guide.
//!
//! Each module imports only from those before it in this table.
//!
//! | Module | Job |
//! |---|---|
//! | `target` | What the optimiser and the planner know of the GPU |
//! | `isa` | The instructions and the selection rules, of the controller and of the cores |
//! | `shader` | Packs one pixel's operations into instructions of four components, and gives them words and registers |
//! | `view` | Where an image lies in memory |
//! | `fragment` | What one pixel of a draw computes, in the low-level IR |
//! | `controller` | Turns nests into draws, and the rest of the program into the controller's code |

mod controller;
mod fragment;
mod isa;
mod shader;
mod target;
mod view;

pub use controller::map;
pub use target::{Gpu, image_costs};
