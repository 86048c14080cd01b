//! Finds the buffers whose undefined cells could corrupt a running sum.
//!
//! A stage with a halo starts above the image, and so does a time tile. A sum that runs down from there adds undefined
//! values and later subtracts them. They cancel only if the sum's lanes are wide enough, and the lanes are chosen for
//! the range of the image.

use ir::Range;
use kernel::graph::{KernelBuilder, Node, NodeExpr};
use plan::{Point, Span};

use super::buffers::{Content, TileBuffer, TileBuffers};

/// An image that a running sum reads, with a narrower range than its buffer can hold.
#[derive(Clone, Copy)]
pub(super) struct Summed {
    pub range: Range,
    /// How far its border rule continues it up and down.
    pub rows: Span,
}

/// The padded images and the loads that the running sums of a pass start from.
pub(super) fn under_running_sums(builder: &KernelBuilder, nodes: &[(Node, Point)]) -> Vec<Node> {
    let expr = |node: Node| &builder.graph[node].expr;
    let nodes = nodes.iter().map(|&(node, _)| node);
    let sums = nodes.filter(|&node| matches!(expr(node), NodeExpr::Window(window, _) if window.runs_down()));
    builder.cone(sums, |node| !matches!(expr(node), NodeExpr::Pad(..)))
}

pub(super) fn narrowly_summed(
    builder: &KernelBuilder,
    buffers: &TileBuffers,
    buffer: &TileBuffer,
) -> Option<Summed> {
    let (node, reach) = match (buffer.padded, &buffer.content) {
        (Some(padded), _) => {
            (buffers.summed.contains(&padded).then_some(padded)?, builder.graph.unpadded(padded).2)
        }
        (None, Content::Input(loads)) => {
            (*loads.iter().find(|load| buffers.summed.contains(load))?, buffer.external_margins())
        }
        _ => return None,
    };
    let range = builder.graph[node].range;
    (range != Range::of(buffer.storage)).then_some(Summed { range, rows: reach.y })
}
