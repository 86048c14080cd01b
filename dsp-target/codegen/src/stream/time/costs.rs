//! What the steps of a time loop cost, with time tiles and without.

use codegen::target::DmaInfo;
use kernel::graph::{BorderRule, Kernel, KernelBuilder, NodeExpr};
use kernel::{CostModel, Work};
use plan::Point;

use super::Steps;
use super::tiles::TimeTiles;
use crate::dma::overlapped;
use crate::dsp::Dsp;
use crate::stream::buffers::{Content, TileBuffer, TileBuffers};
use crate::stream::shape::{TileShape, divide_up};
use crate::stream::vectors;

/// A step is costed at two tile heights, and at most this many vectors wide. Other sizes are extrapolated linearly.
const SAMPLE_HEIGHTS: [i32; 2] = [12, 60];
const SAMPLE_VECTORS: i32 = 12;
/// A count that is set at run time may exceed the likely one, so the cost is averaged with that for this count.
const LONG_RUN: i64 = 100;

pub(super) struct StepCosts {
    costs: CostModel,
    dma: DmaInfo,
    /// The counts for which the cycles of a step are averaged.
    counts: [i64; 2],
    /// For each vector across a tile: the cycles that its loops take to start, and the cycles of each row.
    start: f64,
    row: f64,
    /// The cycles that the border rules take in a tile.
    borders: f64,
    /// The cycles saved before and after the loop.
    saved: f64,
    /// The cycles of a step that is a pass of its own.
    pub untiled: f64,
    /// About how many instruction words the two copies of the step take.
    pub words: f64,
}

impl StepCosts {
    pub fn of(
        dsp: Dsp,
        builder: &mut KernelBuilder,
        looped: &Steps,
        kernel: &Kernel,
        buffers: &TileBuffers,
    ) -> Self {
        let (costs, dma, image) = (builder.costs, dsp.dma, looped.grid.extent);
        let width = image.x.min(SAMPLE_VECTORS * costs.lanes() as i32);
        let (vectors, narrow) =
            (divide_up(width, costs.lanes() as i32), dsp.one_row(builder, kernel, buffers, width));
        let shape = narrow.unwrap_or_else(|| dsp.shape(builder, kernel, buffers, None, ir::Axis::X));
        let stages =
            1 + buffers.all.iter().filter(|buffer| matches!(buffer.content, Content::Computed(_))).count();
        let [low, high] = SAMPLE_HEIGHTS.map(|rows| {
            let joins_rows = narrow.is_some_and(|narrow| narrow.joins_rows);
            let sample = TileShape { tile: Point::new(width, rows), joins_rows, ..shape };
            vectors::tile_cycles(builder, kernel, buffers, sample) / f64::from(vectors)
        });
        let row = ((high - low) / f64::from(SAMPLE_HEIGHTS[1] - SAMPLE_HEIGHTS[0])).max(0.0);
        let padded = buffers.all.iter().filter(|buffer| buffer.padded.is_some()).count() as f64;
        let counts = builder.lir.range(looped.count);
        let mut this = Self {
            costs,
            dma,
            counts: [looped.likely_count, looped.likely_count.max(LONG_RUN).min(counts.max)]
                .map(|count| count.max(1)),
            start: (low - row * f64::from(SAMPLE_HEIGHTS[0])).max(0.0),
            row,
            borders: padded * border_cycles(costs),
            saved: looped.bytes_saved * image.area() as f64 / dma.bytes_per_cycle,
            untiled: 0.0,
            words: 2.0 * stage_words(costs, stages, row),
        };
        this.untiled = this.pass(dsp, builder, kernel, buffers);
        this
    }

    fn tile(&self, tile: Point) -> f64 {
        let vectors = divide_up(tile.x, self.costs.lanes() as i32);
        f64::from(vectors) * (self.start + self.row * f64::from(tile.y)) + self.borders
    }

    fn transfer(&self, pixel_bytes: i32, width: i32, rows: f64) -> f64 {
        self.dma.transfer_cycles(f64::from(pixel_bytes) * f64::from(width), rows)
    }

    /// An image that wraps round is first copied to a view with margins, as is one that is overwritten in bands.
    fn pass(&self, dsp: Dsp, builder: &KernelBuilder, kernel: &Kernel, buffers: &TileBuffers) -> f64 {
        let (shape, image) = (dsp.shape(builder, kernel, buffers, None, ir::Axis::X), kernel.grid.extent);
        let wraps = |buffer: &&TileBuffer| {
            let pad = buffer.padded.map(|padded| &builder.graph[padded].expr);
            matches!(pad, Some(NodeExpr::Pad(padding, _)) if padding.border == BorderRule::Wrap)
        };
        let moving = |buffer: &TileBuffer| self.transfer(buffer.pixel_bytes, image.x, image.y.into());
        let waiting = 2.0 * self.dma.latency;
        let overwritten =
            buffers.read_after_overwriting(shape).and(buffers.all.iter().find(|buffer| buffer.goes_out()));
        let copies =
            buffers.all.iter().filter(wraps).chain(overwritten).map(|buffer| 2.0 * moving(buffer) + waiting);
        let transfers: f64 = buffers.all.iter().filter(|buffer| buffer.is_transferred()).map(moving).sum();
        let tiles = f64::from(shape.strips()) * f64::from(divide_up(image.x, shape.tile.x));
        copies.sum::<f64>() + overlapped(tiles * self.tile(shape.tile), transfers + waiting, tiles)
    }

    /// The cycles of a step in time tiles.
    pub fn tiled(&self, plan: &TimeTiles) -> f64 {
        let each = self.counts.map(|count| {
            let (whole, rest) = (count / i64::from(plan.depth), (count % i64::from(plan.depth)) as i32);
            let last = if rest > 0 { self.trip(plan, rest) } else { 0.0 };
            (whole as f64 * self.trip(plan, plan.depth) + last - self.saved) / count as f64
        });
        (each[0] + each[1]) / 2.0
    }

    fn trip(&self, plan: &TimeTiles, steps: i32) -> f64 {
        let (tile, height, lag) = (plan.shape.tile, plan.image.y, steps * plan.skew);
        let beyond = if plan.periodic.y { lag } else { 0 };
        let tiles = f64::from(divide_up(height + lag + beyond, tile.y));
        // A skewed step starts and ends in the middle of a tile.
        let computed =
            if plan.skew > 0 { f64::from(height + beyond + tile.y - 1) / f64::from(tile.y) } else { tiles };
        let kept = plan.carried.iter().map(|buffer| plan.history_bytes(buffer)).filter(|&bytes| bytes > 0);
        let history = kept.map(|bytes| {
            let accesses = 4.0 * bytes as f64 / f64::from(self.costs.lanes());
            self.costs.cycles(Work::memory(accesses)) + self.costs.loop_overhead
        });
        let between = history.sum::<f64>() + self.costs.loop_overhead;
        let computing = f64::from(steps) * (computed * self.tile(tile) + tiles * between);
        let carried = plan.carried.iter().map(|buffer| {
            self.transfer(buffer.pixel_bytes, tile.x, f64::from(height + 2 * beyond))
                + self.transfer(buffer.pixel_bytes, plan.useful, height.into())
        });
        let invariants = plan.invariants.iter().map(|buffer| {
            let rows = (tile.y + lag + 2 * buffer.halo.y).min(height + 2 * beyond);
            self.transfer(buffer.pixel_bytes, tile.x, tiles * f64::from(rows))
        });
        let moving = carried.chain(invariants).sum::<f64>() + (tiles + 1.0) * self.dma.latency;
        f64::from(plan.bands()) * overlapped(computing, moving, tiles)
    }
}

/// A border rule has a loop for the columns, and a test for the rows at each end.
fn border_cycles(costs: CostModel) -> f64 {
    3.0 * costs.loop_overhead
}

/// Estimates the instruction words of some stages. A loop's body is at least as long as its latencies, and is copied
/// for the prologue, the epilogue and a narrower last strip. `COPIES` is an estimate, not derived.
fn stage_words(costs: CostModel, stages: usize, cycles_per_vector: f64) -> f64 {
    const COPIES: f64 = 12.0;
    COPIES * (cycles_per_vector + stages as f64 * costs.loop_overhead) + stages as f64 * border_cycles(costs)
}
