//! Tests of the `mmap` command, as a user runs it.

mod balancing;
mod baselines;
mod comparing;
mod costs;
mod flags;
mod listings;
mod mapping;
mod reading;
mod scratch;
mod writing;
