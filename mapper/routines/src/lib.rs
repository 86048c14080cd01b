//! Internal to mmap, with no stable API: the host's tuned routines, for the operations that need the whole image.
//!
//! Each cuts the image into strips of rows that fit the cache, and shares them among the threads of the current
//! rayon pool. A strip's operands lie in memory or are produced on demand, which saves a pass over the image.
//! No result depends on where the strips are cut, or on the number of threads.

mod bits;
mod claims;
mod element;
mod exact_sum;
mod grow;
mod histogram;
mod integral;
mod label;
mod median;
mod plane;
pub mod processor;
mod reduce;
mod resample;
mod scan;
mod scatter;
mod shuffle;
mod strips;
#[cfg(test)]
mod tests;
pub mod threads;
mod totals;
mod transpose;
mod vectors;
mod writer;

pub use median::{MedianState, MedianWindow};
pub use plane::{Plane, PlaneMut, RoutineSource, Transposed};
pub use resample::{RowShuffle, widen_in_place};
pub use scan::{ScanSpec, Way};
pub use shuffle::Picks;
pub use transpose::Transposition;
pub use vectors::Vectors;

/// The routines, for images of one size. An output's storage must hold the result.
pub struct Routines<'a> {
    pub width: usize,
    pub height: usize,
    pub vectors: Vectors,
    pub scratch: &'a mut Scratch,
    /// Asked between strips.
    pub must_stop: &'a (dyn Fn() -> bool + Sync),
}

/// Working memory. Keeping it between calls saves allocating it, and faulting its pages in.
#[derive(Default)]
pub struct Scratch {
    workers: Vec<strips::Worker>,
    bit_planes: [Vec<u64>; 2],
    regions: Vec<label::Regions>,
}

/// A routine was told to stop, and its output is incomplete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped;
