//! Pads images by their border rules, and finds the halo of each node.

use ir::{Axis, Range, Storage};
use plan::{PerAxis, Point, Reach, Span};
use rustc_hash::FxHashMap;

use super::{BorderRule, Derived, Grid, KernelBuilder, Node, NodeExpr, Padding};

impl KernelBuilder<'_> {
    /// Extends `source` by `border` to every offset within `reach`. The target may store it first.
    pub fn pad(&mut self, grid: Grid, source: Node, border: BorderRule, reach: Reach) -> Node {
        let (reach, target) = (reach.union(Reach::default()), self.target);
        self.derive(source, Derived::Padded(grid, border, reach), |builder| {
            target.pad(builder, grid, source, border, reach)
        })
    }

    /// Like `pad`, but never stores `source`.
    pub fn padded(&mut self, source: Node, border: BorderRule, reach: Reach) -> Node {
        let pad = |padded, axis| self.pad_along(padded, Padding { axis, border, span: reach[axis] });
        Axis::BOTH.into_iter().fold(source, pad)
    }

    pub fn pad_along(&mut self, source: Node, padding: Padding) -> Node {
        let range = self.range_with_border(source, padding.border);
        self.node(NodeExpr::Pad(padding, source), self.graph[source].kind, range)
    }

    pub fn range_with_border(&self, source: Node, border: BorderRule) -> Range {
        match border {
            BorderRule::Constant(fill) => self.graph[source].range.union(self.lir.range(fill)),
            _ => self.graph[source].range,
        }
    }

    /// A load of `source` from a view with margins for `border`. Queues a store into a new view if it has none.
    pub fn with_margins(&mut self, grid: Grid, source: Node, border: BorderRule, reach: Reach) -> Node {
        let (range, stored) = (self.range_with_border(source, border), self.stored(source));
        let own = stored.and_then(|load| self.graph[load].expr.view());
        if let Some((load, view)) = stored.zip(own)
            && self.claim_margins(view, border, reach, range)
        {
            return load;
        }
        let view = self.allocate_with_room(grid, Storage::holding(self.graph[source].kind, range), reach);
        self.claim_margins(view, border, reach, range);
        self.copy(grid, source, view)
    }

    /// Reads a padded image at computed offsets, which count from the lowest corner of `reach`.
    pub fn nearby(&mut self, source: Node, offsets: PerAxis<Node>, reach: Reach) -> Node {
        let (kind, range) = (self.graph[source].kind, self.graph[source].range);
        let cells = self.node(NodeExpr::Nearby { source, offsets, reach }, kind, range);
        self.crop(cells, range)
    }

    /// The halo of each node: how far outside a tile or a block it is read. Users come first.
    pub fn halos(&self, roots: impl Iterator<Item = Node>) -> Vec<(Node, Point)> {
        let halo = |(node, reach): (Node, Reach)| (node, reach.map(|span| span.furthest().max(0)));
        self.reaches(roots).into_iter().map(halo).collect()
    }

    /// The same, as the offsets at which each node is read.
    pub fn reaches(&self, roots: impl Iterator<Item = Node>) -> Vec<(Node, Reach)> {
        let mut reaches = FxHashMap::<Node, Reach>::default();
        let reach = |node: Node| {
            let (own, expr) = (reaches.get(&node).copied().unwrap_or_default(), &self.graph[node].expr);
            let (mut reach, halo) = (own, own.map(|span| span.furthest().max(0)));
            if matches!(expr, NodeExpr::Pad(..) | NodeExpr::Loop(..) | NodeExpr::Slid(..)) {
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
            (node, own)
        };
        self.cone(roots, |_| true).into_iter().map(reach).collect()
    }
}
