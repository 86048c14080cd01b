//! Tests of the `mmap` command, as a user runs it.

mod balancing;
mod baselines;
mod comparing;
mod costs;
mod flags;
mod generated;
mod intervals;
mod listings;
mod mapping;
mod nests;
mod periodic;
mod pixel_loops;
mod reading;
mod scamp;
mod scratch;
mod streaming;
mod writing;
