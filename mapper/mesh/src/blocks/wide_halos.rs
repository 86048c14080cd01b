//! Time tiling on a mesh: several steps of a loop share one wider halo exchange (overlapped tiling, or ghost zones).
//!
//! Each step also computes a frame of cells around the block, narrower each time, so that the next step needs nothing
//! from the neighbours. Blocks at the image's edges apply the border rules to their own frames.
//!
//! ```text
//! exchange 1; step; exchange 1; step    =>    exchange 2; step with a frame of 1; step
//! ```

use ir::{Axis, Storage};
use kernel::graph::{
    Action, BorderRule, Counted, DEEPEST_NODE, Derived, Grid, Kernel, KernelBuilder, KernelTarget, Line,
    Node, NodeExpr, Padding, Region, Shifted, View, WORD_BYTES,
};
use kernel::loops::lanes;
use kernel::loops::lanes::QUAD;
use kernel::loops::survey::Outside;
use kernel::lower::TimeLoop;
use lir::{Unit, Val};
use plan::{Point, Reach, Span};

use super::halo;

/// The widest halo, in cells. It bounds the size of the code that applies the border rules.
const WIDEST_HALO: i32 = 32;

/// The links as they are, with no border rule.
struct Torus;

impl KernelTarget for Torus {
    fn run(&self, builder: &mut KernelBuilder, kernel: Kernel) -> Option<Val> {
        super::run(builder, kernel)
    }

    fn continue_line(&self, line: &mut dyn Line, grid: Grid, padding: Padding, position: i32) -> Val {
        let length = grid.extent[padding.axis];
        if (0..length).contains(&position) {
            return line.own(position);
        }
        let nearer = line.continued(position - length * position.signum());
        line.lir().neighbour(nearer, padding.axis, position > 0, None)
    }
}

/// Runs as many steps as fill whole time tiles. Returns the next index and the number of steps left.
pub fn run(steps: &mut TimeLoop, grid: Grid, size: Point, depth: i64) -> Result<[Val; 2], &'static str> {
    if grid.fits_registers() {
        return Err("the images stay in registers");
    }
    if steps.has_displaced_reads() {
        return Err("a shift's offsets are set at run time");
    }
    let ([start, end], homes) = (steps.bounds(), steps.homes());
    let bounds = steps.builder().lir.range(start).union(steps.builder().lir.range(end));
    if !Storage::I32.holds(bounds) {
        return Err("the count may not fit 32 bits");
    }
    steps.enter();
    // The nodes of the images after several steps, starting at step `first`. No code is emitted yet.
    let several = |steps: &mut TimeLoop, first: Option<Val>| {
        (0..depth).fold(Vec::new(), |images, later| {
            let number = first.map(|first| steps.builder().lir.add(first, later));
            steps.step(number, &images)
        })
    };
    let halo = steps.trial(|steps| {
        let last = several(steps, None);
        shared_halo(steps.builder(), grid, &last)
    })?;
    let builder = steps.builder();
    builder
        .note(format!("time tiles: {depth} steps share one exchange of a halo of {} x {}", halo.x, halo.y));

    let distance = builder.lir.sub(end, start);
    let count = builder.lir.max(distance, 0);
    let (trips, noted) = (builder.lir.div(count, depth), builder.notes.len());
    Counted::new(trips).from(0, depth as i32).each(steps, |steps, first| {
        let scope = steps.builder().enter_scope();
        let (last, builder) = (several(steps, Some(first)), steps.builder());
        builder.notes.truncate(noted);
        run_in_shared_halo(builder, grid, size, &last, &homes);
        builder.leave_scope(scope);
    });
    let lir = &mut steps.builder().lir;
    let done = lir.mul(trips, depth);
    let (next, left) = (lir.add(start, done), lir.rem(count, depth));
    Ok([lir.assume(next, bounds), left])
}

/// The halo that the steps need to compute `last`, or why they cannot share one.
fn shared_halo(builder: &KernelBuilder, grid: Grid, last: &[Node]) -> Result<Point, &'static str> {
    let nodes = builder.halos(last.iter().copied());
    let exprs = || nodes.iter().map(|&(node, _)| &builder.graph[node].expr);
    let knows_its_place = |expr: &NodeExpr| match *expr {
        NodeExpr::Uniform(value) => builder.lir.unit(value) == Unit::Vector,
        NodeExpr::Lookup { view, .. } => builder.layout(view).strides != Point::ZERO,
        NodeExpr::Position(..) | NodeExpr::Sweep(..) => true,
        _ => false,
    };
    let wraps_unevenly = |axis: Axis| {
        let wraps = exprs().filter_map(|expr| Some(expr.border_along(axis)? == BorderRule::Wrap));
        wraps.clone().any(|wraps| wraps)
            && (builder.target.is_ragged(grid, axis) || wraps.clone().any(|wraps| !wraps))
    };
    let halo = nodes.iter().fold(Point::ZERO, |widest, &(_, halo)| widest.wider(halo));
    if exprs().any(knows_its_place) {
        Err("a step depends on where its pixel lies")
    } else if Axis::BOTH.into_iter().any(wraps_unevenly) {
        Err("the image does not wrap round as the array does")
    } else if nodes.iter().any(|&(node, _)| builder.graph[node].depth > DEEPEST_NODE)
        || halo.x.max(halo.y) > WIDEST_HALO
    {
        Err("the steps are too long or reach too far")
    } else {
        Ok(halo)
    }
}

/// Stores `last` in `homes`, after one exchange for each image that the steps read. The image has this `size`.
fn run_in_shared_halo(builder: &mut KernelBuilder, grid: Grid, size: Point, last: &[Node], homes: &[View]) {
    let nodes = builder.halos(last.iter().copied());
    let halo_of = |node: Node| nodes.iter().find(|found| found.0 == node).expect("a step reads it").1;
    // The loads of exchanged views that no border rule has been applied to.
    let mut untouched = Vec::new();
    for &(node, halo) in nodes.iter().rev() {
        match builder.graph[node].expr {
            NodeExpr::Load(_) if halo != Point::ZERO => untouched.push(exchange(builder, grid, node, halo)),
            NodeExpr::Pad(vertical, inner) if vertical.axis == Axis::Y => {
                let NodeExpr::Pad(horizontal, source) = builder.graph[inner].expr else {
                    unreachable!("`pad` made the node")
                };
                let (kind, range) = (builder.graph[node].kind, builder.graph[node].range);
                let (stored, is_alike) = (builder.resolve(source), range == builder.graph[source].range);
                let reusable = untouched.iter().position(|&load| load == stored).filter(|_| is_alike);
                let view = match reusable {
                    Some(place) => builder.graph[untouched.swap_remove(place)].expr.view().expect("a load"),
                    None => {
                        let is_first = !matches!(builder.graph[stored].expr, NodeExpr::Load(_)) && is_alike;
                        let frame = if is_first { halo_of(stored) } else { halo };
                        let view = view_with_frame(builder, grid, Storage::holding(kind, range), frame);
                        store_with_frame(builder, grid, source, view, frame);
                        if is_first {
                            let load = builder.load(grid, view, range);
                            builder.remember(stored, Derived::Stored, load);
                        }
                        view
                    }
                };
                let load = builder.load(grid, view, range);
                for padding in [horizontal, vertical] {
                    apply_border(builder, load, padding, size, halo);
                }
                builder.remember(node, Derived::Stored, load);
            }
            _ => {}
        }
    }
    let actions = homes.iter().zip(last).map(|(&home, &node)| Action::store(home, node)).collect();
    super::run_in_strips(builder, Kernel { grid, domain: Region::of(grid.extent), actions });
}

/// A view with room to widen any frame inside it to whole quads.
fn view_with_frame(builder: &mut KernelBuilder, grid: Grid, storage: Storage, frame: Point) -> View {
    builder.allocate_in_memory(grid, storage, Reach::of_halo(frame + Point::new(QUAD - 1, 0)))
}

/// Paired sums need whole quads, and gain more than the extra cells cost.
fn store_with_frame(builder: &mut KernelBuilder, grid: Grid, source: Node, view: View, frame: Point) {
    let over = |frame: Point| {
        let domain = Region::of(grid.extent).widened(Reach::of_halo(frame));
        Kernel { grid, domain, actions: vec![Action::store(view, source)] }
    };
    let in_quads = over(frame.with(Axis::X, (frame.x + QUAD - 1) / QUAD * QUAD));
    let has_pairs =
        grid.extent.x % QUAD == 0 && lanes::in_lanes(builder, &in_quads, Outside::Loaded(&[])).is_some();
    super::run_in_strips(builder, if has_pairs { in_quads } else { over(frame) });
}

/// Copies an image to a view whose margins hold the neighbours' cells, and which replaces it from here on. Narrow cells
/// travel as whole words, so a wider halo takes few more hops.
fn exchange(builder: &mut KernelBuilder, grid: Grid, image: Node, halo: Point) -> Node {
    let (kind, range) = (builder.graph[image].kind, builder.graph[image].range);
    let storage = Storage::holding(kind, range);
    let each = (WORD_BYTES / storage.bytes() as i32).max(1);
    let in_words = |cells: i32| (cells + each - 1) / each;
    let view = view_with_frame(builder, grid, storage, halo);
    builder.run(Kernel { grid, domain: Region::of(grid.extent), actions: vec![Action::store(view, image)] });

    let links = std::mem::replace(&mut builder.target, &Torus);
    let padding = |axis, cells: i32| Padding { axis, border: BorderRule::Wrap, span: Span::of_halo(cells) };
    let (block, words) = (grid.extent, builder.as_words(view).map(|words| (words, ir::Range::FULL)));
    match words.filter(|_| block.x % each == 0) {
        Some((words, any)) => {
            let grid = Grid { extent: block.with(Axis::X, block.x / each), ..grid };
            halo::fill_margins(builder, grid, words, any, padding(Axis::X, in_words(halo.x)), 0..block.y);
        }
        None => halo::fill_margins(builder, grid, view, range, padding(Axis::X, halo.x), 0..block.y),
    }
    let (rows, holds) = words.unwrap_or((view, range));
    let columns = -in_words(halo.x)..in_words(block.x + halo.x);
    halo::fill_margins(builder, grid, rows, holds, padding(Axis::Y, halo.y), columns);
    builder.target = links;

    let load = builder.load(grid, view, range);
    builder.remember(image, Derived::Stored, load);
    load
}

/// Applies the border rule to the cells just outside the image, in each block whose frame has some. The cells that they
/// copy lie in the frame too, since it reaches equally far on both sides.
fn apply_border(builder: &mut KernelBuilder, load: Node, padding: Padding, size: Point, halo: Point) {
    let Padding { axis, border, span } = padding;
    let grid = builder.graph[load].grid.expect("a load has a grid");
    let view = builder.graph[load].expr.view().expect("a load has a plane");
    let (length, size, margin) = (grid.extent[axis], size[axis], halo[axis]);
    let outside = (span.low.max(-margin)..0).chain(size..size + span.high.min(margin));
    let (mut actions, index) = (Vec::new(), builder.lir.lane_index(axis, builder.target.blocks(axis)));
    for pixel in outside.filter(|_| border != BorderRule::Wrap) {
        let (first, last) = ((pixel - margin).div_euclid(length), (pixel + margin).div_euclid(length));
        for block in first.max(0)..=last.min((size - 1) / length) {
            let at = |pixel: i32| Point::along(axis, pixel - block * length);
            let value = match border.source(pixel, size) {
                Ok(source) => Shifted { node: load, offset: at(source) },
                Err(fill) => builder.uniform(fill).into(),
            };
            let is_there = builder.lir.eq(index, i64::from(block));
            actions.push(Action::Store {
                view,
                offset: at(pixel),
                value,
                guard: Some(builder.uniform(is_there)),
            });
        }
    }
    let along = axis.other();
    halo::run_line_by_line(builder, grid, actions, along, -halo[along]..grid.extent[along] + halo[along]);
}
