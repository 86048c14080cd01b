//! Brings a module into the form that the mappers take.

mod expand;
mod split;
mod tables;

pub(crate) use expand::expand_operations;
pub(crate) use split::split_arrays;
