//! Moves a template's plan from pixels to the cells of a long row, in which a pixel's neighbour lies several cells away.
//!
//! ```text
//! a@(-1, 0) + a + a@(1, 0), with 3 channels  →  a@(-3, 0) + a + a@(3, 0)
//! ```

use ir::{Axis, Combine};
use plan::Point;
use rustc_hash::FxHashMap;

use crate::graph::{KernelBuilder, Node, NodeExpr, Pick, Shifted, Window};

/// `result` is computed from `padded` at offsets in pixels.
pub fn dilated(builder: &mut KernelBuilder, result: Node, padded: Node) -> Node {
    let channels = builder.graph[padded].grid.map_or(1, |grid| grid.channels);
    if channels == 1 {
        return result;
    }
    let done = FxHashMap::from_iter([(padded, padded.into())]);
    Dilation { builder, channels, done }.read(result.into()).node
}

struct Dilation<'b, 'a> {
    builder: &'b mut KernelBuilder<'a>,
    channels: i32,
    done: FxHashMap<Node, Shifted>,
}

impl Dilation<'_, '_> {
    fn read(&mut self, Shifted { node, offset }: Shifted) -> Shifted {
        let new = self.done.get(&node).copied().unwrap_or_else(|| {
            let new = self.node(node);
            *self.done.entry(node).or_insert(new)
        });
        new.moved(offset.with(Axis::X, offset.x * self.channels))
    }

    fn node(&mut self, node: Node) -> Shifted {
        let info = self.builder.graph[node].clone();
        let expr = match info.expr {
            NodeExpr::Uniform(_) => return node.into(),
            NodeExpr::Elem(elem, reads) => {
                NodeExpr::Elem(elem, reads.iter().map(|&read| self.read(read)).collect())
            }
            NodeExpr::Sum(terms) => {
                NodeExpr::Sum(terms.iter().map(|&(weight, read)| (weight, self.read(read))).collect())
            }
            NodeExpr::Crop(read, range) => NodeExpr::Crop(self.read(read), range),
            NodeExpr::Window(window, source) if window.axis == Axis::X => {
                return self.along_row(window, source);
            }
            NodeExpr::Window(window, source) => {
                let source = self.read(source.into());
                return self.builder.window(window, source);
            }
            other => unreachable!("no template is planned with {other:?}"),
        };
        self.builder.node(expr, info.kind, info.range).into()
    }

    /// Neighbouring cells belong to other channels, so they share nothing of a window.
    fn along_row(&mut self, Window { pick, length, .. }: Window, source: Node) -> Shifted {
        let cell = |step| self.read(Shifted { node: source, offset: Point::along(Axis::X, step) });
        let cells: Vec<Shifted> = (0..length).map(cell).collect();
        let combine = match pick {
            Pick::Sum => {
                return self.builder.weighted_sum(&Vec::from_iter(cells.into_iter().map(|cell| (1, cell))));
            }
            Pick::Rank(0) => Combine::Min,
            Pick::Rank(rank) if rank == length - 1 => Combine::Max,
            Pick::Rank(rank) => return super::median::select(self.builder, cells, rank as usize),
        };
        let elem = self.builder.combiner(combine, source);
        super::extremum::combine_all(self.builder, elem, cells)
    }
}
