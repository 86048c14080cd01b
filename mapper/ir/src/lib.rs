//! Internal to mmap, with no stable API: the image IR and its optimiser.
//!
//! A program goes through [`lower`], [`optimise`] and [`legalise`], and a mapper then reads it with its [`Ranges`].

mod affine;
mod algebra;
mod angles;
mod arithmetic;
mod border;
pub mod build;
mod costs;
mod defaults;
mod envelope;
mod graph;
mod legalise;
mod linear;
mod lower;
mod module;
mod op;
mod optimise;
mod passes;
mod pipeline;
mod pointwise;
mod pricing;
mod range;
mod ranges;
mod scoped;
mod size;
pub mod taps;
pub mod text;
mod types;
mod typing;
mod value;
mod verify;
mod versions;

pub use affine::{Affine, Coordinates};
pub use border::{Border, Folding};
pub use costs::Costs;
pub use defaults::Defaults;
pub use envelope::Envelope;
pub use legalise::{buffers_row_sums, growth_by_splitting};
pub use linear::*;
pub use lower::{literals, lower, lower_for_sizes, lower_values, stored_in};
pub use module::*;
pub use op::*;
pub use passes::*;
pub use pipeline::*;
pub use pointwise::{Definitions, tested_by};
pub use range::*;
pub use ranges::Ranges;
pub use scoped::Scoped;
pub use size::{Axis, Side, Size};
pub use text::TextError;
pub use types::*;
pub use value::Value;
pub use verify::*;
pub use versions::{Versions, versions};
