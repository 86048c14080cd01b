//! Cells outside the block, which come over the target's links.

use ir::Axis;
use lir::{Builder, Val};

use super::cell::Cells;
use super::key::{BEYOND, Grouping, Key, Partial, is_beyond};
use crate::graph::{Line, Node, NodeExpr, Padding};

impl Cells<'_, '_> {
    /// The padding to use, if the cell can be fetched from a block that computes it anyway.
    pub fn fetched(&self, Key { node, part, form, cell }: Key) -> Option<Padding> {
        let info = &self.builder.graph[node];
        let continues_itself = form == Grouping::Single && matches!(info.expr, NodeExpr::Pad(..));
        if !self.tiling.unrolled || part != Partial::Whole || continues_itself {
            return None;
        }
        let outside = |axis: Axis| !(0..self.grid.extent[axis]).contains(&cell[axis]);
        Axis::BOTH
            .into_iter()
            .filter(|&axis| {
                outside(axis) && !is_beyond(cell) && (form == Grouping::Single || axis == Axis::Y)
            })
            .find_map(|axis| info.continues[axis])
    }

    /// A cell of a node whose cells in the block are those of `own`.
    pub fn continue_line(&mut self, key: Key, own: Node, padding: Padding) -> Val {
        let (links, grid) = (self.builder.target, self.grid);
        let mut line = NodeLine { cells: self, key, own, axis: padding.axis };
        links.continue_line(&mut line, grid, padding, key.cell[padding.axis])
    }
}

struct NodeLine<'c, 'n, 'a> {
    cells: &'c mut Cells<'n, 'a>,
    key: Key,
    own: Node,
    axis: Axis,
}

impl NodeLine<'_, '_, '_> {
    fn read(&mut self, node: Node, position: i32) -> Val {
        let key = self.cells.key(node.into(), self.key.cell.with(self.axis, position));
        self.cells.value(Key { form: self.key.form, ..key })
    }
}

impl Line for NodeLine<'_, '_, '_> {
    fn lir(&mut self) -> &mut Builder {
        &mut self.cells.builder.lir
    }

    fn own(&mut self, position: i32) -> Val {
        self.read(self.own, position)
    }

    fn continued(&mut self, position: i32) -> Val {
        self.read(self.key.node, position)
    }

    fn filled(&mut self, fill: Val) -> Val {
        let info = &self.cells.builder.graph[self.key.node];
        if info.padded && self.key.node == self.own { self.continued(BEYOND) } else { fill }
    }
}
