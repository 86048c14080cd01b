//! The output forms: an assembly listing, a flat list of operations for an encoder, and the text of `--emit mir`.

mod kernels;
mod linear;
mod listing;
mod mir;
mod provenance;

pub use self::kernels::on_vector_unit;
pub use self::linear::{Allocated, LinearOp, linearise};
pub use self::listing::{listing, quote};
pub use self::provenance::word_origins;
