//! The mesh's lowering of one kernel: every PE runs it over its own block.
//!
//! A small block is unrolled, and takes the cells outside it straight from the links. A large one is swept in strips,
//! and reads them from margins that have been filled before.
//!
//! | Step | Module |
//! |---|---|
//! | Compare four bytes at a time | `threshold` |
//! | Update an image out of place, so that its sums can be in lanes | `in_place` |
//! | Split a kernel that is too long to unroll, or whose stages slide better by themselves | `distribution` |
//! | Fill margins | `halo` |
//! | Let several steps of a loop share one exchange | `wide_halos` |

mod distribution;
pub mod halo;
mod in_place;
mod threshold;
pub mod wide_halos;

use kernel::graph::{Kernel, KernelBuilder, NodeExpr};
use kernel::loops::survey::Outside;
use kernel::loops::{emit, survey, tiling};
use lir::Val;

/// Emits a kernel, and returns the result of its fold.
pub fn run(builder: &mut KernelBuilder, mut kernel: Kernel) -> Option<Val> {
    threshold::split_off(builder, &mut kernel);
    if kernel.actions.is_empty() {
        return None;
    }
    let kernel = tiling::copy_in_words(builder, &kernel).unwrap_or(kernel);
    if let Some(unrolled) = tiling::unrolled(builder, &kernel) {
        let is_done = in_place::run_apart_if_faster(builder, &kernel, unrolled.cycles);
        return if is_done { None } else { unrolled.emit(builder) };
    }
    if let Some(parts) = distribution::distributed(builder, &kernel) {
        let origin = emit::origin_of(builder, &kernel);
        builder.note_at(origin, format!("a nest is faster as {} that are unrolled", parts.len()));
        return parts.into_iter().fold(None, |folded, part| run(builder, part).or(folded));
    }
    for used in survey::of(builder, &kernel, Outside::Loaded(&[])).uses {
        match builder.graph[used.node].expr {
            NodeExpr::Pad(..) => _ = halo::with_halo(builder, used.node),
            NodeExpr::Strided(padded, ref strides) => {
                halo::load_strided(builder, used.node, padded, **strides)
            }
            _ => {}
        }
    }
    run_in_strips(builder, kernel)
}

fn run_in_strips(builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
    let (scope, kernel) = (builder.enter_scope(), tiling::as_one_row(builder, kernel));
    let mut best = tiling::in_strips(builder, &kernel, &[]);
    if distribution::split_if_faster(builder, &kernel, best.cycles) {
        best = tiling::in_strips(builder, &kernel, &[]);
    }
    let folded = best.emit(builder);
    builder.leave_scope(scope);
    folded
}
