//! Sliding windows as stages of a pass. With line buffers a sum goes on from one tile to the next. A
//! histogram is too large to keep for each column, and starts afresh.

use ir::Axis;
use kernel::Work;
use kernel::graph::{KernelBuilder, Node, NodeExpr, Region, View};
use kernel::lower::Mapping;
use kernel::sliding::{self, Carry, Slide};
use plan::{Point, SlidingWindow};
use rustc_hash::FxHashMap;

use super::buffers::{Content, TileBuffers};
use super::shape::TileShape;
use super::{Tile, TilePass};
use crate::dsp::Dsp;

/// The windows among the nodes of a pass, with their halos.
fn windows<'b>(
    builder: &'b KernelBuilder,
    nodes: &'b [(Node, Point)],
) -> impl Iterator<Item = (&'b SlidingWindow, Point)> {
    nodes.iter().filter_map(|&(node, halo)| match &builder.graph[node].expr {
        NodeExpr::Slid(window, _) => Some((&**window, halo)),
        _ => None,
    })
}

/// One window slides after another, so they share this memory.
pub(super) fn summary_bytes(builder: &KernelBuilder, nodes: &[(Node, Point)]) -> u64 {
    windows(builder, nodes)
        .map(|(window, _)| sliding::summary_bytes(&builder.costs, window))
        .max()
        .unwrap_or(0)
}

pub(super) fn work(builder: &KernelBuilder, nodes: &[(Node, Point)], tile: Point, has_lines: bool) -> Work {
    windows(builder, nodes).fold(Work::default(), |work, (window, halo)| {
        let halo = if has_lines { halo.with(Axis::Y, 0) } else { halo };
        let (extent, lanes) = (tile + halo + halo, f64::from(builder.costs.word_lanes()));
        work + sliding::work(window, extent.y.into(), has_lines) * (f64::from(extent.x) / lanes)
    })
}

impl Dsp {
    /// Makes and fetches the tables of each window. They depend on the pitch of the buffers.
    pub(super) fn prepare_slides(
        self,
        builder: &mut KernelBuilder,
        buffers: &TileBuffers,
        shape: TileShape,
    ) -> FxHashMap<Node, Slide> {
        let mut slides = FxHashMap::default();
        for &(node, _) in &buffers.nodes {
            let NodeExpr::Slid(window, padded) = builder.graph[node].expr.clone() else { continue };
            let padded = builder.resolve(padded);
            let source =
                buffers.all.iter().find(|buffer| buffer.holds(padded)).expect("its source has a buffer");
            let slide = Slide::new(builder, window, shape.strides(source));
            self.fetch_scalars(builder, slide.tables(builder));
            slides.insert(node, slide);
        }
        slides
    }
}

impl TilePass<'_, '_, '_> {
    /// With line buffers, `first_tile` is the first in which the window slides.
    pub(super) fn slide(
        &mut self,
        tile: Tile,
        node: Node,
        to: View,
        region: Region,
        first_tile: Option<i32>,
    ) {
        let kept =
            self.buffers.all.iter().find(|it| matches!(it.content, Content::Delays(of, _) if of == node));
        let carry = kept.cloned().zip(first_tile).map(|(buffer, first)| Carry {
            row: self.view(&buffer, tile, 0),
            is_first: self.builder.lir.eq(tile.number, i64::from(first)),
        });
        let builder = &mut *self.builder;
        let padded = builder.graph[node].expr.operands()[0].0;
        let from = builder.stored_view(builder.resolve(padded)).expect("its source is on the chip");
        let outer_origin = builder.lir.origin();
        builder.lir.set_origin(builder.graph[node].origin);
        self.slides[&node].run(builder, from, to, region, carry);
        builder.lir.set_origin(outer_origin);
    }
}
