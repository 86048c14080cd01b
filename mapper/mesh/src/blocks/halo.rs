//! Halo exchange for kernels that loop. They read the cells outside their block from the margins of a view, which are
//! filled here, once. An unrolled kernel takes such cells straight from the links instead.

use ir::{Axis, Range};
use kernel::graph::{
    Action, Addressing, BorderRule, Derived, Grid, Kernel, KernelBuilder, Node, NodeExpr, Padding, Region,
    Shifted, Strides, View, WORD_BYTES,
};
use kernel::loops::survey::Outside;
use kernel::loops::tiling::Tiling;
use kernel::loops::{emit, survey};
use plan::{Point, Reach, Span};

/// The view that holds a padded image with its margins filled.
pub fn with_halo(builder: &mut KernelBuilder, padded: Node) -> View {
    if let NodeExpr::Load(view) = builder.graph[builder.resolve(padded)].expr {
        return view;
    }
    builder.flush();
    let (source, border, reach) = builder.graph.unpadded(padded);
    let grid = builder.graph[padded].grid.expect("a pad's source is stored");
    let outer_origin = builder.lir.origin();
    builder.lir.set_origin(builder.graph[padded].origin);

    let stored = builder.with_margins(grid, source, border, reach);
    let view = builder.graph[stored].expr.view().expect("a stored node is a load");
    builder.flush();
    let range = builder.graph[padded].range;
    fill_all_margins(builder, grid, view, range, border, reach);
    let load = builder.load(grid, view, range);
    builder.remember(padded, Derived::Stored, load);
    builder.lir.set_origin(outer_origin);
    view
}

/// Fills the margins of a view whose own cells have been stored.
pub fn fill_all_margins(
    builder: &mut KernelBuilder,
    grid: Grid,
    view: View,
    range: Range,
    border: BorderRule,
    reach: Reach,
) {
    let [horizontal, vertical] = [Axis::X, Axis::Y].map(|axis| Padding { axis, border, span: reach[axis] });
    fill_margins(builder, grid, view, range, horizontal, 0..grid.extent.y);
    let columns = horizontal.span.low..grid.extent.x + horizontal.span.high;
    let moves_bytes = !grid.is_packed() && !matches!(border, BorderRule::Constant(_));
    match moves_bytes.then(|| builder.as_words(view)).flatten() {
        Some(words) => {
            let cells = WORD_BYTES / builder.views[view].storage.bytes() as i32;
            let columns = columns.start.div_euclid(cells)..(columns.end + cells - 1) / cells;
            fill_margins(builder, grid, words, Range::FULL, vertical, columns);
        }
        None => fill_margins(builder, grid, view, range, vertical, columns),
    }
}

/// Replaces a strided node by a load from the margins and the cells of its `padded` source.
pub(super) fn load_strided(builder: &mut KernelBuilder, node: Node, padded: Node, strides: Strides) {
    let view = with_halo(builder, padded);
    let layout = builder.layout(view);
    let layout = Addressing {
        offset: layout.place(strides.first, None).offset,
        strides: Point::from_fn(|axis| layout.strides[axis].wrapping_mul(strides.stride[axis])),
        ..layout
    };
    let view = builder.view_of(layout, builder.views[view].storage);
    let load = builder.load(strides.grid, view, builder.graph[node].range);
    builder.remember(node, Derived::Stored, load);
}

/// Fills the margins at both ends of each of `lines`, along the padding's axis, in one loop over the lines.
pub(super) fn fill_margins(
    builder: &mut KernelBuilder,
    grid: Grid,
    view: View,
    range: Range,
    padding: Padding,
    lines: std::ops::Range<i32>,
) {
    let Padding { axis, span: Span { low, high }, .. } = padding;
    let length = grid.extent[axis];
    let load = builder.load(grid, view, range);
    let node = builder.pad_along(load, padding);
    let overhanging = (0..length).filter(|&position| builder.target.overhangs(grid, padding, position));
    let store = |position| {
        let offset = Point::along(axis, position);
        Action::Store { view, offset, value: Shifted { node, offset }, guard: None }
    };
    let actions: Vec<Action> =
        overhanging.chain(length..length + high).chain((low..0).rev()).map(store).collect();
    run_line_by_line(builder, grid, actions, axis.other(), lines);
}

/// Runs actions once for each of some consecutive lines.
pub(super) fn run_line_by_line(
    builder: &mut KernelBuilder,
    grid: Grid,
    actions: Vec<Action>,
    along: Axis,
    lines: std::ops::Range<i32>,
) {
    if actions.is_empty() {
        return;
    }
    let domain = Region {
        start: Point::along(along, lines.start),
        extent: Point::ONE.with(along, lines.len() as i32),
    };
    let kernel = Kernel { grid, domain, actions };
    let survey = survey::of(builder, &kernel, Outside::Linked);
    emit::loops(builder, &kernel, &survey, Tiling::line_by_line(along));
}
