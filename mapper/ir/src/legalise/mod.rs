//! Brings a module into the form that the mappers take.

mod angles;
mod expand;
mod pooling;
mod scatter;
mod split;
mod sums;
mod tables;
mod weighted_sums;

pub(crate) use angles::expand_reductions;
pub(crate) use expand::expand_operations;
pub(crate) use scatter::confine_scatters;
pub use split::growth_by_splitting;
pub(crate) use split::split_arrays;
pub use weighted_sums::buffers_row_sums;
