//! Cuts a pass in two, by finding images that an earlier pass stores.

use kernel::graph::{KernelBuilder, Node, NodeExpr};
use rustc_hash::FxHashSet;

use super::buffers::TileBuffers;

/// The images to store so that the rest of a pass, or what they come from, can have line buffers. There are none if
/// nothing stands in the way.
///
/// A resampled read and a loop cannot run ahead of the tile, and no stage can lead tiles that go up the image.
pub(super) fn round_obstacles(
    builder: &KernelBuilder,
    buffers: &TileBuffers,
    is_backward: bool,
) -> Vec<Node> {
    let is_obstacle = |&&(node, halo): &&(Node, plan::Point)| match builder.graph[node].expr {
        NodeExpr::Resampled(..) => true,
        NodeExpr::Loop(..) => halo.y > 0,
        _ => false,
    };
    let mut blocked: FxHashSet<Node> =
        buffers.nodes.iter().filter(is_obstacle).map(|&(node, _)| node).collect();
    let mut sources = Vec::new();
    for &(node, _) in buffers.nodes.iter().rev() {
        let expr = &builder.graph[node].expr;
        let read =
            expr.operands().into_iter().map(|(it, _)| builder.resolve(it)).find(|it| blocked.contains(it));
        match (expr, read) {
            (NodeExpr::Pad(..), Some(source)) if !sources.contains(&source) => sources.push(source),
            (NodeExpr::Pad(..), _) | (_, None) => {}
            _ => _ = blocked.insert(node),
        }
    }
    if sources.is_empty() && (is_backward || !blocked.is_empty()) {
        return frontier(builder, buffers, |node| blocked.contains(&node));
    }
    sources
}

/// The images that the later half of a pass's templates need of the earlier half.
pub(super) fn in_halves(builder: &KernelBuilder, buffers: &TileBuffers) -> Vec<Node> {
    let padded = buffers.all.iter().filter_map(|buffer| buffer.padded);
    let sources = padded.map(|padded| builder.resolve(builder.graph.unpadded(padded).0));
    let sources = sources.filter(|&source| builder.has_template(source));
    let mut depths: Vec<u32> = sources.map(|source| builder.graph[source].depth).collect();
    depths.sort_unstable();
    let Some(&middle) = depths.get(depths.len() / 2) else { return Vec::new() };
    let stored = frontier(builder, buffers, |node| builder.graph[node].depth > middle);
    // An earlier pass that had all the templates would be no shorter.
    let earlier = builder.cone(stored.iter().copied(), |_| true);
    let is_shorter =
        buffers.all.iter().filter_map(|buffer| buffer.padded).any(|padded| !earlier.contains(&padded));
    if is_shorter { stored } else { Vec::new() }
}

/// The results of templates that the nodes that `stay` read.
fn frontier(builder: &KernelBuilder, buffers: &TileBuffers, stays: impl Fn(Node) -> bool) -> Vec<Node> {
    let is_inner = |node: Node| {
        let info = &builder.graph[node];
        stays(node) || info.padded || matches!(info.expr, NodeExpr::Loop(..))
    };
    let read = builder.cone(buffers.roots.iter().copied(), is_inner).into_iter();
    read.filter(|&node| !is_inner(node) && builder.has_template(node)).collect()
}
