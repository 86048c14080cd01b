//! Internal to mmap, with no stable API: the nest IR, and the one planner that makes it for every target.
//!
//! The image IR says what each image is. A [`Program`] of nests also says when it is computed, together with which
//! others, and whether it is ever in memory. The planner knows a target only through [`Target`].
//!
//! | Part | Module |
//! |---|---|
//! | The nest IR, its text form and its verifier | `nest`, `program`, `space`, `text`, `verify` |
//! | Which affine reads of a nest can share their pixels | `resampling` |
//! | Large templates that a target runs as loops | `sliding` |
//! | What the planner asks of a target | `target` |
//! | Uses of values; reads as maps of the position | `facts`, `access` |
//! | Where indices reach, for the prediction of cycles | `samples` |
//! | Long tables as images | `sharing` |
//! | A channel that each pixel picks; channels that stay interleaved; sums over many | `picking`, `long_rows`, `layers` |
//! | Small counts as logic on bit planes | `slicing` |
//! | Generic forms of the routines that a target lacks | `expand` |
//! | Fusion, buffers, halos, control flow and lifetimes | `planner` |

mod access;
mod expand;
mod facts;
mod layers;
mod long_rows;
mod nest;
mod picking;
mod planner;
mod program;
mod resampling;
mod samples;
mod sharing;
mod slicing;
mod sliding;
mod space;
mod target;
mod text;
mod verify;

pub use facts::Facts;
pub use ir::Affine;
use ir::{Module, Passes};
pub use nest::*;
pub use program::*;
pub use resampling::{Resampling, resamplings};
pub use samples::Samples;
pub use sliding::{SlidingWindow, Summary};
pub use space::{PerAxis, Point, Reach, Span};
pub use target::*;
pub use verify::{Malformed, verify};

/// Chooses how the channels of an optimised module are laid out and worked through. It must be legalised afterwards.
pub fn arrange_channels(module: &mut Module, target: &dyn Target, passes: &Passes) {
    picking::push_indices_back(module, passes);
    long_rows::lengthen_rows(module, target, passes);
    layers::recover_layers(module, target, passes);
}

/// Plans a legalised module.
pub fn plan(module: &Module, target: &dyn Target, passes: &Passes) -> Program {
    let facts = Facts::of(module, passes);
    let shared = sharing::share_tables(&facts, target, passes);
    let facts = shared.as_ref().map_or(facts, |module| Facts::of(module, passes));
    let sliced = slicing::slice(&facts, target, passes);
    let facts = sliced.as_ref().map_or(facts, |module| Facts::of(module, passes));
    let expanded = expand::expand(&facts, target, passes);
    let facts = expanded.as_ref().map_or(facts, |module| Facts::of(module, passes));
    // The loops of a large template have shifts that may need expanding in turn.
    let is_unfinished = expanded.is_some() && expand::lacks_routines(&facts, target, passes);
    let finished = is_unfinished.then(|| expand::expand(&facts, target, passes)).flatten();
    let facts = finished.as_ref().map_or(facts, |module| Facts::of(module, passes));
    let mut program = planner::plan(&facts, target, passes);
    if target.predicts_cycles() {
        program.samples = samples::of_indices(&facts);
    }
    planner::remove_dead_stores(&mut program);
    planner::release_dead_buffers(&mut program);
    debug_assert_eq!(verify(&program), Ok(()), "after planning");
    program
}
