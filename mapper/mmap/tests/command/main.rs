//! Tests of the `mmap` command, as a user runs it.

mod balancing;
mod baselines;
mod batches;
mod comparing;
mod costs;
mod flags;
mod generated;
mod host;
mod intervals;
mod listings;
mod mapping;
mod nests;
mod periodic;
mod pixel_loops;
mod predictions;
mod reading;
mod scamp;
mod scratch;
mod streaming;
mod sweeps;
mod time_tiles;
mod writing;
