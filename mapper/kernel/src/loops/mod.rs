//! Prices the ways to loop over a kernel's cells, and emits the chosen one. Each target combines these steps itself.
//!
//! | Step | Module |
//! |---|---|
//! | Find which cells of each node the kernel reads, and what they cost | `survey`, `affine`, `work` |
//! | Choose between unrolling and strips of sliding windows | `tiling`, `strips` |
//! | Put two narrow sums into one word | `lanes` |
//! | Know the low bits of positions, and shuffle runs of pixels | `periodic` |
//! | Open the loops, and carry values from one iteration to the next | `emit`, `cursor` |
//! | Compute each cell once, sharing partial results | `cell`, `key`, `line`, `sum`, `window`, `pair` |
//! | Compute a long window in a loop of its own | `blocked` |
//! | Run a loop of the program on registers | `pointwise` |

mod affine;
pub mod blocked;
mod cell;
mod cursor;
pub mod emit;
mod key;
pub mod lanes;
mod line;
mod pair;
pub mod parts;
pub mod periodic;
pub mod pointwise;
pub mod strips;
mod sum;
pub mod survey;
pub mod tiling;
pub mod window;
pub mod work;
