//! Regions. `grow` and `label` flood values through a mask until nothing changes, on two scales.
//!
//! | Scale | What moves | Module |
//! |---|---|---|
//! | Pixels | A fill carries the region straight across each block. Fills alone find any region. | `fill` |
//! | Blocks | One value stands for a block's connected *core*, and crosses a block in a cycle. | `cores`, `network` |

mod cores;
mod fill;
mod grow;
mod label;
mod network;

use ir::{Axis, Combine, Storage};
use kernel::graph::{Action, Grid, Kernel, KernelBuilder, Node, Region, Variable};
use lir::{Builder, Val};

/// A direction in which values travel.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Heading {
    axis: Axis,
    backward: bool,
}

impl Heading {
    const EAST: Self = Self { axis: Axis::X, backward: false };
    const SOUTH: Self = Self { axis: Axis::Y, backward: false };
    const WEST: Self = Self { axis: Axis::X, backward: true };
    const NORTH: Self = Self { axis: Axis::Y, backward: true };
    /// Each turns from the one before, so that one round follows a path round a corner.
    const ROUND: [Self; 4] = [Self::EAST, Self::SOUTH, Self::WEST, Self::NORTH];

    /// The value of the PE upstream, or `edge` if there is none.
    fn hop(self, lir: &mut Builder, value: Val, edge: Val) -> Val {
        lir.neighbour(value, self.axis, self.backward, Some(edge))
    }
}

/// Changes a variable from `before` to `after`, and returns whether any cell of any block changed.
fn update(builder: &mut KernelBuilder, variable: &Variable, before: Node, after: Node) -> Val {
    let (grid, difference) = (variable.grid, builder.xor(before, after));
    let changed = match variable.view() {
        Some(view) => {
            builder.flush();
            let actions =
                vec![Action::Fold { combine: Combine::Max, value: difference }, Action::store(view, after)];
            builder
                .run(Kernel { grid, domain: Region::of(grid.extent), actions })
                .expect("a fold has a result")
        }
        None => {
            let changed = builder.fold(grid, Combine::Max, difference);
            builder.set(&[(variable, after)]);
            changed
        }
    };
    is_any(&mut builder.lir, changed)
}

/// Whether a word is other than zero in some PE.
fn is_any(lir: &mut Builder, word: Val) -> Val {
    let all = lir.any_lane(word, None);
    lir.ne(all, 0)
}

/// The image with one pixel in each PE.
fn single_pixels(builder: &mut KernelBuilder, grid: Grid, value: Val) -> Node {
    let (kind, range) = (builder.lir.kind(value), builder.lir.range(value));
    let view = builder.view_of_values(grid, Storage::holding(kind, range), vec![Some(value)]);
    builder.load(grid, view, range)
}
