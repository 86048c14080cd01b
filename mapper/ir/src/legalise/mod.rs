//! Brings a module into the form that the mappers take.

mod expand;
mod split;
mod tables;

pub(crate) use expand::{expand_operations, is_too_large};
pub use split::growth_by_splitting;
pub(crate) use split::split_arrays;
