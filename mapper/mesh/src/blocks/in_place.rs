//! Takes an update out of place, where that lets its sums go into lanes.
//!
//! Lanes read whole words, at other times than single cells, so they cannot overwrite what they read.
//!
//! ```text
//! a = blur(a)    →    b = blur(a), in lanes;  a = b, in words
//! ```

use kernel::graph::{Action, Kernel, KernelBuilder, NodeExpr};
use kernel::loops::survey::{self, Outside};
use kernel::loops::tiling;
use plan::Point;

/// Runs an unrolled kernel out of place, if it updates a view in place and that way takes fewer than `cycles`.
pub(super) fn run_apart_if_faster(builder: &mut KernelBuilder, kernel: &Kernel, cycles: f64) -> bool {
    let survey = survey::of(builder, kernel, Outside::Linked);
    let read: Vec<_> = survey.exprs(builder).filter_map(NodeExpr::view).collect();
    let (mut apart, mut copies) = (kernel.clone(), Vec::new());
    for action in &mut apart.actions {
        if let Action::Store { view, offset: Point::ZERO, value, guard: None } = action
            && read.contains(view)
            && builder.views[*view].fills_words()
        {
            let spare =
                builder.allocate_in_memory(kernel.grid, builder.views[*view].storage, Default::default());
            let result = builder.load(kernel.grid, spare, builder.graph[value.node].range);
            let copy =
                Kernel { actions: vec![Action::store(std::mem::replace(view, spare), result)], ..*kernel };
            copies.push(tiling::copy_in_words(builder, &copy).unwrap_or(copy));
        }
    }
    if copies.is_empty() || kernel.fold().is_some() {
        return false;
    }
    let parts: Option<Vec<_>> =
        [apart].iter().chain(&copies).map(|part| tiling::unrolled(builder, part)).collect();
    let Some(parts) = parts.filter(|parts| parts.iter().map(|part| part.cycles).sum::<f64>() < cycles) else {
        return false;
    };
    parts.into_iter().for_each(|part| _ = part.emit(builder));
    true
}
