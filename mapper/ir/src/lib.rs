//! Internal to mmap, with no stable API: the image IR and its optimiser.
//!
//! A program goes through [`lower`], [`optimise`] and [`legalise`], and a mapper then reads it with its [`Ranges`].

mod algebra;
mod arithmetic;
mod build;
mod costs;
mod defaults;
mod graph;
mod legalise;
mod linear;
mod lower;
mod module;
mod names;
mod op;
mod optimise;
mod passes;
mod pipeline;
mod range;
mod ranges;
pub mod taps;
mod text;
mod types;
mod typing;
mod verify;
mod versions;

pub use costs::Costs;
pub use defaults::Defaults;
pub use linear::*;
pub use lower::{literals, lower};
pub use module::*;
pub use op::*;
pub use passes::*;
pub use pipeline::*;
pub use range::*;
pub use ranges::Ranges;
pub use types::*;
pub use verify::*;
pub use versions::{Versions, versions};
