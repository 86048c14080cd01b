//! Continues images past their blocks. A nest that is written out takes such cells straight from the links;
//! one that loops reads them from the margins of a plane, which are filled here, once.

use ir::{Axis, Pass, Range};
use rustc_hash::FxHashMap;

use super::survey::Outside;
use super::tiling::Tiling;
use super::{
    Border, Derived, Expr, Grid, Nest, Nests, Node, Padding, PerAxis, Plane, Point, Reach, Read, Region,
    Sink, Span, WORD_BYTES, storage_for,
};
use crate::lir::Unit;

/// A block of up to so many cells is likely to be written out, and then margins would be wasted.
const SMALL_BLOCK: i64 = 64;
/// The most rows that the earlier templates of one pass may add to each tile.
const MOST_RECOMPUTED_ROWS: i32 = 14;

impl Nests<'_> {
    /// `source`, continued by `border` to every offset within `reach`.
    pub fn pad(&mut self, grid: Grid, source: Node, border: Border, reach: Reach) -> Node {
        let reach = reach.union(Reach::default());
        let along_both = |nests: &mut Self, source: Node| {
            let pad = |padded, axis| nests.pad_along(padded, Padding { axis, border, span: reach[axis] });
            Axis::BOTH.into_iter().fold(source, pad)
        };
        if self.stays_on_chip {
            return along_both(self, source);
        }
        self.derive(source, Derived::Padded(border, reach), |nests| {
            let stored = match nests.stored(source) {
                _ if grid.unit == Unit::External => nests.streamed_source(grid, source, border, reach),
                None if grid.extent.area() > SMALL_BLOCK => {
                    let plane = nests.plane_with_margins(grid, source, border, reach);
                    nests.store_in(grid, source, plane)
                }
                _ => nests.store(grid, source),
            };
            let padded = along_both(nests, stored);
            if grid.unit == Unit::External && border == Border::Wrap {
                nests.wrap_in_external_memory(grid, padded, reach);
            }
            padded
        })
    }

    /// A padded image, read at offsets within `reach` that count from its lowest corner.
    pub fn nearby(&mut self, source: Node, offsets: PerAxis<Node>, reach: Reach) -> Node {
        let (kind, range) = (self.graph[source].kind, self.graph[source].range);
        let cells = self.node(Expr::Nearby { source, offsets, reach }, kind, range);
        self.crop(cells, range)
    }

    /// The source of a template in a pass. It is computed in the same pass, unless halos would pile up.
    fn streamed_source(&mut self, grid: Grid, source: Node, border: Border, reach: Reach) -> Node {
        if border == Border::Wrap {
            let plane = self.plane_with_margins(grid, source, border, reach);
            return self.copy(grid, source, plane);
        }
        let rows = |node: Node| match self.graph[node].expr {
            Expr::Pad(Padding { axis: Axis::Y, span, .. }, _) => span.growth().max(1),
            _ => 0,
        };
        let earlier_rows: i32 = self.cone([source], |_| true).into_iter().map(rows).sum();
        let is_fused = self.passes.enabled(Pass::Fuse) && earlier_rows <= MOST_RECOMPUTED_ROWS;
        if is_fused && self.graph[source].grid.is_some() { source } else { self.store(grid, source) }
    }

    /// No tile has the opposite edge at hand, so the margins are filled where the whole image lies.
    fn wrap_in_external_memory(&mut self, grid: Grid, padded: Node, reach: Reach) {
        self.flush();
        let source = self.cone([padded], |_| true).into_iter().find_map(|node| self.graph[node].expr.plane());
        let plane = source.expect("the source is stored");
        self.wrap_margins(plane, grid.extent, reach);
        let load = self.load(grid, plane, self.graph[padded].range);
        self.remember(padded, Derived::Stored, load);
    }

    /// The plane that holds a padded image with its margins filled.
    pub fn with_halo(&mut self, padded: Node) -> Plane {
        if let Expr::Load(plane) = self.graph[self.resolve(padded)].expr {
            return plane;
        }
        self.flush();
        let (source, border, reach) = self.graph.unpadded(padded);
        let grid = self.graph[padded].grid.expect("a pad's source is stored");
        let outer_origin = self.lir.origin();
        self.lir.set_origin(self.graph[padded].origin);

        let roomy = self.graph[source]
            .expr
            .plane()
            .filter(|&plane| self.planes[plane].margins == Some((border, reach)));
        let plane = roomy.unwrap_or_else(|| {
            let plane = self.plane_with_margins(grid, source, border, reach);
            self.run(Nest { grid, domain: Region::of(grid.extent), sinks: vec![Sink::store(plane, source)] });
            plane
        });
        let range = self.graph[padded].range;
        let [horizontal, vertical] =
            [Axis::X, Axis::Y].map(|axis| Padding { axis, border, span: reach[axis] });
        self.fill_margins(grid, plane, range, horizontal, 0..grid.extent.y);
        let columns = horizontal.span.low..grid.extent.x + horizontal.span.high;
        let moves_bytes = !grid.is_packed() && !matches!(border, Border::Constant(_));
        match moves_bytes.then(|| self.as_words(plane)).flatten() {
            Some(words) => {
                let cells = WORD_BYTES / self.planes[plane].storage.bytes() as i32;
                let columns = columns.start.div_euclid(cells)..(columns.end + cells - 1) / cells;
                self.fill_margins(grid, words, Range::FULL, vertical, columns);
            }
            None => self.fill_margins(grid, plane, range, vertical, columns),
        }
        let load = self.load(grid, plane, range);
        self.remember(padded, Derived::Stored, load);
        self.lir.set_origin(outer_origin);
        plane
    }

    /// How far from a tile or a block each node is read. Users come first.
    pub(super) fn halos(&self, roots: impl Iterator<Item = Node>) -> Vec<(Node, Point)> {
        let furthest = |reach: Reach| Point::from_fn(|axis| reach[axis].high.max(-reach[axis].low).max(0));
        let mut reaches = FxHashMap::<Node, Reach>::default();
        let halo = |node: Node| {
            let (mut reach, expr) = (reaches.get(&node).copied().unwrap_or_default(), &self.graph[node].expr);
            let halo = furthest(reach);
            if matches!(expr, Expr::Pad(..) | Expr::Loop(..)) {
                reach = Reach::of_halo(halo);
            }
            if expr.run() > 1 {
                let whole_runs = (halo.x as u32).next_multiple_of(expr.run() as u32) as i32;
                reach.x = Span::of_halo(whole_runs);
            }
            for (operand, offsets) in expr.operands() {
                let read = reach.then(offsets);
                reaches
                    .entry(self.resolve(operand))
                    .and_modify(|known| *known = known.union(read))
                    .or_insert(read);
            }
            (node, halo)
        };
        self.cone(roots, |_| true).into_iter().map(halo).collect()
    }

    fn pad_along(&mut self, source: Node, padding: Padding) -> Node {
        let range = self.range_with_border(source, padding.border);
        self.node(Expr::Pad(padding, source), self.graph[source].kind, range)
    }

    fn range_with_border(&self, source: Node, border: Border) -> Range {
        match border {
            Border::Constant(fill) => self.graph[source].range.union(self.lir.range(fill)),
            _ => self.graph[source].range,
        }
    }

    fn plane_with_margins(&mut self, grid: Grid, source: Node, border: Border, reach: Reach) -> Plane {
        let storage = storage_for(self.graph[source].kind, self.range_with_border(source, border));
        let plane = self.plane_in_memory(grid, storage, reach);
        self.planes[plane].margins = Some((border, reach));
        plane
    }

    /// Writes the cells that continue each of `lines` along the padding's axis, in one loop over the lines.
    pub(super) fn fill_margins(
        &mut self,
        grid: Grid,
        plane: Plane,
        range: Range,
        padding: Padding,
        lines: std::ops::Range<i32>,
    ) {
        let Padding { axis, span: Span { low, high }, .. } = padding;
        let length = grid.extent[axis];
        let load = self.load(grid, plane, range);
        let node = self.pad_along(load, padding);
        let overhanging = (0..length).filter(|&position| self.links.overhangs(grid, padding, position));
        let store = |position| {
            let offset = Point::along(axis, position);
            Sink::Store { plane, offset, value: Read { node, offset }, guard: None }
        };
        let sinks: Vec<Sink> =
            overhanging.chain(length..length + high).chain((low..0).rev()).map(store).collect();
        self.run_line_by_line(grid, sinks, axis.other(), lines);
    }

    /// Runs sinks once for each of some lines, which follow one another along an axis.
    pub(super) fn run_line_by_line(
        &mut self,
        grid: Grid,
        sinks: Vec<Sink>,
        along: Axis,
        lines: std::ops::Range<i32>,
    ) {
        if sinks.is_empty() {
            return;
        }
        let domain = Region {
            start: Point::along(along, lines.start),
            extent: Point::ONE.with(along, lines.len() as i32),
        };
        let nest = Nest { grid, domain, sinks };
        let survey = self.survey(&nest, Outside::Linked);
        self.emit(&nest, &survey, Tiling::line_by_line(along));
    }
}
