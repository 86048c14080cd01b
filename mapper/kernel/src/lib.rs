//! Internal to mmap, with no stable API: turns planned nests into scalar operations.
//!
//! | Step | Module |
//! |---|---|
//! | Walk a program of nests, and translate each stage | `lower` |
//! | Choose the algorithm of each stencil | `stencil` |
//! | Run the largest stencils as loops over memory | `sliding` |
//! | The graph of cells that those build | `graph` |
//! | Choose loops over the cells by `cost`, and make their code | `loops` |

pub mod cost;
pub mod graph;
pub mod layer;
pub mod loops;
pub mod lower;
pub mod sliding;
mod stencil;
mod style;

pub use cost::{CostModel, Work};
pub use style::Style;
