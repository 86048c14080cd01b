//! Finds where the dependences of a time loop allow the image to be cut.

use ir::Axis;
use kernel::graph::{BorderRule, KernelBuilder, NodeExpr};
use plan::{PerAxis, Point, Reach};

use super::Steps;
use crate::stream::buffers::TileBuffers;
use crate::stream::dependence::{ImageAccess, ImageVersion, LoopIndex, Model, Schedule};
use crate::stream::time;

/// What crosses the cuts along one axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edges {
    /// Nothing near one edge depends on the other.
    Apart,
    /// Everything wraps round, so the image can be extended periodically by copies of itself, and has no edge.
    Joined,
    /// Only a tile that holds both edges is valid.
    Mixed,
}

pub(super) struct Cuts {
    pub edges: PerAxis<Edges>,
    /// How far one step reads the images of the step before.
    pub radius: Point,
    /// How many rows each step must lag, if the image can be cut into strips.
    pub skew: Option<i32>,
}

pub(super) fn of(builder: &KernelBuilder, looped: &Steps, buffers: &TileBuffers) -> Cuts {
    let exprs = || buffers.nodes.iter().map(|&(node, _)| &builder.graph[node].expr);
    let borders =
        PerAxis::from_fn(|axis| exprs().filter_map(|expr| expr.border_along(axis)).collect::<Vec<_>>());
    let edges = PerAxis::from_fn(|axis| {
        let is_position = |expr: &NodeExpr| matches!(*expr, NodeExpr::Position(_, own) if own == axis);
        match borders[axis].iter().filter(|&&border| border == BorderRule::Wrap).count() {
            0 => Edges::Apart,
            all if all == borders[axis].len() && !exprs().any(is_position) => Edges::Joined,
            _ => Edges::Mixed,
        }
    });
    let carried = buffers.all.iter().filter(|buffer| time::carried_by(builder, looped, buffer).is_some());
    let radius = carried.map(|buffer| buffer.halo).fold(Point::ZERO, Point::wider);

    // A tile holds all the images alike, so they count as one. Rows are never split along their length.
    let reach = Reach::of_halo(Point::new(0, radius.y));
    let mut rules = vec![None];
    for &border in borders.y.iter().filter(|_| edges.y != Edges::Joined) {
        rules.extend((!rules.contains(&Some(border))).then_some(Some(border)));
    }
    let reads = rules.into_iter().map(|border| ImageAccess {
        writer: 0,
        version: ImageVersion::StepsAgo(1),
        reach,
        border,
    });
    let extent = Point::new(1, looped.grid.extent.y + 2 * radius.y);
    let model =
        Model { steps: builder.lir.range(looped.count).max, extent, statements: vec![reads.collect()] };
    // If the rows can be the outer loop, then strips of any height are legal.
    let in_strips = |&skew: &i32| {
        model.allows(
            &Schedule::as_written()
                .skewed(Axis::Y, skew)
                .interchanged(LoopIndex::Step, LoopIndex::Along(Axis::Y)),
        )
    };
    let skew = [0, radius.y].into_iter().find(in_strips).filter(|_| edges.y != Edges::Mixed);
    Cuts { edges, radius, skew }
}
