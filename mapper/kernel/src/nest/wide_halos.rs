//! Time tiles where each lane has a block: several steps of a loop share one wider halo exchange.
//!
//! Each step computes a frame of cells around the block too, a little narrower every time, so that the next step
//! needs nothing from the neighbours. No iteration moves: each block repeats those that its own cells depend on.
//! The blocks at the image's edges apply the border rules to their own frames.

use ir::{Axis, Storage};

use super::fusion::DEEPEST_NODE;
use super::lanes::QUAD;
use super::survey::Outside;
use super::{
    Border, Derived, Expr, Grid, Line, Links, Nest, Nests, Node, Padding, Plane, Point, Reach, Read, Region,
    Sink, Span, storage_for,
};
use crate::lir::Unit;
use crate::lir::Val;

/// Bounds the code that applies the border rules.
const WIDEST_HALO: i32 = 32;

/// The links as they are, with no border rule.
struct Torus;

impl Links for Torus {
    fn continue_line(&self, line: &mut dyn Line, grid: Grid, padding: Padding, position: i32) -> Val {
        let length = grid.extent[padding.axis];
        if (0..length).contains(&position) {
            return line.own(position);
        }
        let nearer = line.continued(position - length * position.signum());
        line.lir().neighbour(nearer, padding.axis, position > 0, None)
    }
}

impl Nests<'_> {
    /// The halo that some steps need to give `last`, or why they cannot share one.
    pub fn shared_halo(&self, last: &[Node]) -> Result<Point, &'static str> {
        let nodes = self.halos(last.iter().copied());
        let exprs = || nodes.iter().map(|&(node, _)| &self.graph[node].expr);
        let knows_its_place = |expr: &Expr| match *expr {
            Expr::Uniform(value) => self.lir.unit(value) == Unit::Vector,
            Expr::Lookup { plane, .. } => self.layout(plane).strides != Point::ZERO,
            Expr::Position(..) | Expr::Sweep(..) => true,
            _ => false,
        };
        let wraps_unevenly = |axis: Axis| {
            let wraps = exprs().filter_map(|expr| Some(expr.border_along(axis)? == Border::Wrap));
            wraps.clone().any(|wraps| wraps)
                && (self.links.is_ragged(axis) || wraps.clone().any(|wraps| !wraps))
        };
        let halo = nodes.iter().fold(Point::ZERO, |widest, &(_, halo)| widest.wider(halo));
        if exprs().any(knows_its_place) {
            Err("a step depends on where its pixel lies")
        } else if Axis::BOTH.into_iter().any(wraps_unevenly) {
            Err("the image does not wrap round as the array does")
        } else if nodes.iter().any(|&(node, _)| self.graph[node].depth > DEEPEST_NODE)
            || halo.x.max(halo.y) > WIDEST_HALO
        {
            Err("the steps are too long or reach too far")
        } else {
            Ok(halo)
        }
    }

    /// Stores `last` in `homes`, after one exchange for each image that the steps read. The image has this `size`.
    pub fn run_in_shared_halo(&mut self, grid: Grid, size: Point, last: &[Node], homes: &[Plane]) {
        let nodes = self.halos(last.iter().copied());
        let halo_of = |node: Node| nodes.iter().find(|found| found.0 == node).expect("a step reads it").1;
        // The loads of exchanged planes that no border rule has been applied to.
        let mut untouched = Vec::new();
        for &(node, halo) in nodes.iter().rev() {
            match self.graph[node].expr {
                Expr::Load(_) if halo != Point::ZERO => untouched.push(self.exchange(grid, node, halo)),
                Expr::Pad(vertical, inner) if vertical.axis == Axis::Y => {
                    let Expr::Pad(horizontal, source) = self.graph[inner].expr else {
                        unreachable!("`pad` made the node")
                    };
                    let (kind, range) = (self.graph[node].kind, self.graph[node].range);
                    let (stored, is_alike) = (self.resolve(source), range == self.graph[source].range);
                    let reusable = untouched.iter().position(|&load| load == stored).filter(|_| is_alike);
                    let plane = match reusable {
                        Some(place) => self.graph[untouched.swap_remove(place)].expr.plane().expect("a load"),
                        None => {
                            let is_first = !matches!(self.graph[stored].expr, Expr::Load(_)) && is_alike;
                            let frame = if is_first { halo_of(stored) } else { halo };
                            let plane = self.plane_with_frame(grid, storage_for(kind, range), frame);
                            self.store_with_frame(grid, source, plane, frame);
                            if is_first {
                                let load = self.load(grid, plane, range);
                                self.remember(stored, Derived::Stored, load);
                            }
                            plane
                        }
                    };
                    let load = self.load(grid, plane, range);
                    for padding in [horizontal, vertical] {
                        self.apply_border(load, padding, size, halo);
                    }
                    self.remember(node, Derived::Stored, load);
                }
                _ => {}
            }
        }
        let sinks = homes.iter().zip(last).map(|(&home, &node)| Sink::store(home, node)).collect();
        self.run_in_strips(Nest { grid, domain: Region::of(grid.extent), sinks });
    }

    /// It has room to widen any frame within it to whole quads.
    fn plane_with_frame(&mut self, grid: Grid, storage: Storage, frame: Point) -> Plane {
        self.plane_in_memory(grid, storage, Reach::of_halo(frame + Point::new(QUAD - 1, 0)))
    }

    /// Sums in two lanes need whole quads, and then gain more than the further cells cost.
    fn store_with_frame(&mut self, grid: Grid, source: Node, plane: Plane, frame: Point) {
        let over = |frame: Point| {
            let domain = Region::of(grid.extent).widened(Reach::of_halo(frame));
            Nest { grid, domain, sinks: vec![Sink::store(plane, source)] }
        };
        let in_quads = over(frame.with(Axis::X, (frame.x + QUAD - 1) / QUAD * QUAD));
        let has_pairs = grid.extent.x % QUAD == 0 && self.in_lanes(&in_quads, Outside::Loaded(&[])).is_some();
        self.run_in_strips(if has_pairs { in_quads } else { over(frame) });
    }

    /// Copies an image to a plane whose margins hold the neighbours' cells, which stands for it from here on.
    /// Narrow cells travel as whole words, so a wider halo takes few more hops.
    fn exchange(&mut self, grid: Grid, image: Node, halo: Point) -> Node {
        let (kind, range) = (self.graph[image].kind, self.graph[image].range);
        let storage = storage_for(kind, range);
        let each = (super::WORD_BYTES / storage.bytes() as i32).max(1);
        let in_words = |cells: i32| (cells + each - 1) / each;
        let plane = self.plane_with_frame(grid, storage, halo);
        self.run(Nest { grid, domain: Region::of(grid.extent), sinks: vec![Sink::store(plane, image)] });

        let links = std::mem::replace(&mut self.links, &Torus);
        let padding = |axis, cells: i32| Padding { axis, border: Border::Wrap, span: Span::of_halo(cells) };
        let (block, words) = (grid.extent, self.as_words(plane).map(|words| (words, ir::Range::FULL)));
        match words.filter(|_| block.x % each == 0) {
            Some((words, any)) => {
                let grid = Grid { extent: block.with(Axis::X, block.x / each), ..grid };
                self.fill_margins(grid, words, any, padding(Axis::X, in_words(halo.x)), 0..block.y);
            }
            None => self.fill_margins(grid, plane, range, padding(Axis::X, halo.x), 0..block.y),
        }
        let (rows, holds) = words.unwrap_or((plane, range));
        let columns = -in_words(halo.x)..in_words(block.x + halo.x);
        self.fill_margins(grid, rows, holds, padding(Axis::Y, halo.y), columns);
        self.links = links;

        let load = self.load(grid, plane, range);
        self.remember(image, Derived::Stored, load);
        load
    }

    /// Mends the cells just outside the image, in each block whose frame has some. What they stand for lies in the
    /// frame too, since that reaches equally far on both sides.
    fn apply_border(&mut self, load: Node, padding: Padding, size: Point, halo: Point) {
        let Padding { axis, border, span } = padding;
        let grid = self.graph[load].grid.expect("a load has a grid");
        let plane = self.graph[load].expr.plane().expect("a load has a plane");
        let (length, size, margin) = (grid.extent[axis], size[axis], halo[axis]);
        let outside = (span.low.max(-margin)..0).chain(size..size + span.high.min(margin));
        let (mut sinks, index) = (Vec::new(), self.lir.lane_index(axis, self.links.blocks(axis)));
        for pixel in outside.filter(|_| border != Border::Wrap) {
            let (first, last) = ((pixel - margin).div_euclid(length), (pixel + margin).div_euclid(length));
            for block in first.max(0)..=last.min((size - 1) / length) {
                let at = |pixel: i32| Point::along(axis, pixel - block * length);
                let value = match border.source(pixel, size) {
                    Ok(source) => Read { node: load, offset: at(source) },
                    Err(fill) => self.uniform(fill).into(),
                };
                let is_there = self.lir.eq(index, i64::from(block));
                sinks.push(Sink::Store {
                    plane,
                    offset: at(pixel),
                    value,
                    guard: Some(self.uniform(is_there)),
                });
            }
        }
        let along = axis.other();
        self.run_line_by_line(grid, sinks, along, -halo[along]..grid.extent[along] + halo[along]);
    }
}
