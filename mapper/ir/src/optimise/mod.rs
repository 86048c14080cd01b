//! The optimiser's passes over whole modules.

mod dead_code;

pub(crate) use dead_code::remove_dead_code;
