//! Chooses which loop of a stage becomes the lanes of its vectors, and how many lanes there are.
//!
//! Each candidate gets its own best strips and unrolling, so the choice sees the initiation interval that it leads to.
//! Lanes along a row are neighbours in memory. Lanes down a column need indexed accesses, but idle less in a
//! narrow image.

use std::fmt;

use ir::{Axis, Pass};
use kernel::graph::{Action, Kernel, KernelBuilder, LaneAxis, NodeExpr, Region};
use kernel::loops::parts::unrelated_parts;
use kernel::loops::survey::{Outside, Survey};
use kernel::loops::tiling::Tiling;
use kernel::loops::{emit, periodic, strips, survey};
use plan::Point;

use super::buffers::{Content, TileBuffers};
use super::shape;
use super::shape::{TileShape, divide_up};
use super::stage::FoldTotal;
use crate::dsp::Dsp;

/// The cost model misses the extra registers and masks of more lanes, and the latency of indexed accesses. So each
/// candidate must be this much faster than the simpler ones. The margin is an estimate.
const LEAST_GAIN: f64 = 1.1;
const PARTS_IN_A_LOOP: [usize; 3] = [16, 4, 1];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lanes {
    pub direction: LaneAxis,
    pub count: u32,
}

impl Lanes {
    /// All the vectors that cover a kernel, along the axis of the lanes.
    pub fn vectors(self, kernel: &Kernel) -> std::ops::Range<u32> {
        0..(kernel.domain.extent[self.direction.axis] as u32).div_ceil(self.count)
    }
}

#[derive(Clone, Copy)]
struct VectorCandidate {
    lanes: Lanes,
    tiling: Tiling,
    cycles: f64,
}

impl fmt::Display for VectorCandidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Lanes { direction, count }, Tiling { width, step, interval, .. }) = (self.lanes, self.tiling);
        let (axis, unroll) = (direction.axis, width * step);
        write!(f, "{count} along {axis} (unrolled {unroll}, II {interval:.1}, {:.0} cycles)", self.cycles)
    }
}

impl Dsp {
    /// A shape whose buffers suit lanes down the columns, if its tiles are faster that way.
    pub(super) fn shape_for_columns(
        self,
        builder: &mut KernelBuilder,
        kernel: &Kernel,
        buffers: &TileBuffers,
        plain: TileShape,
    ) -> Option<TileShape> {
        let (image, lanes) = (plain.image, builder.costs.word_lanes() as i32);
        let filled = |axis: Axis| f64::from(image[axis]) / f64::from(divide_up(image[axis], lanes) * lanes);
        let is_promising = builder.passes.enabled(Pass::VectorFill)
            && !plain.joins_rows
            && !buffers.has_lines()
            && buffers.runs.is_empty()
            && buffers.footprints().next().is_none()
            && !kernel.actions.is_empty()
            && kernel.fold().is_none()
            && filled(Axis::Y) > LEAST_GAIN * filled(Axis::X);
        let shape = is_promising.then(|| self.shape(builder, kernel, buffers, None, Axis::Y))?;
        let [across, down] = [TileShape { down: None, ..shape }, shape]
            .map(|shape| tile_cycles(builder, kernel, buffers, shape));
        (down < across
            && !shape.joins_rows
            && shape.tile.x == plain.tile.x
            && shape::fits(builder, shape, buffers))
        .then_some(shape)
    }
}

/// Chooses the lanes of a stage, and notes the rejected candidates. `down` is set if they may run down columns.
pub(super) fn choose_lanes(builder: &mut KernelBuilder, kernel: &Kernel, down: Option<LaneAxis>) -> Lanes {
    let (chosen, all) = best_vectors(builder, kernel, down);
    let others = all.iter().filter(|other| other.lanes != chosen.lanes).map(VectorCandidate::to_string);
    let others: Vec<String> = others.collect();
    let rivals = if others.is_empty() { String::new() } else { format!("; not {}", others.join(", ")) };
    builder.note_at(emit::origin_of(builder, kernel), format!("lanes: {chosen}{rivals}"));
    chosen.lanes
}

/// The kernel whole, or in parts whose loops are faster one after another, as those of many channels are.
pub(super) fn distributed(
    builder: &mut KernelBuilder,
    kernel: Kernel,
    down: Option<LaneAxis>,
) -> Vec<Kernel> {
    let parts =
        (kernel.actions.len() > 1).then(|| unrelated_parts(builder, &kernel)).flatten().unwrap_or_default();
    let joined = |parts: &[Kernel]| Kernel {
        actions: parts.iter().flat_map(|it| it.actions.clone()).collect(),
        ..kernel
    };
    let ways = PARTS_IN_A_LOOP.into_iter().filter(|&most| most < parts.len());
    let ways: Vec<Vec<Kernel>> = ways.map(|most| parts.chunks(most).map(joined).collect()).collect();
    let mut best = (None, vec![kernel]);
    for way in ways {
        let mut cycles =
            |loops: &[Kernel]| loops.iter().map(|it| best_vectors(builder, it, down).0.cycles).sum::<f64>();
        let (least, own) = (best.0.unwrap_or_else(|| cycles(&best.1)), cycles(&way));
        best = if own * LEAST_GAIN < least { (Some(own), way) } else { (Some(least), best.1) };
    }
    best.1
}

/// The cycles of all the stages of a tile, with the lanes that they would get.
pub(super) fn tile_cycles(
    builder: &mut KernelBuilder,
    kernel: &Kernel,
    buffers: &TileBuffers,
    shape: TileShape,
) -> f64 {
    let earlier = buffers.all.iter().filter_map(|buffer| match buffer.content {
        Content::Computed(node) => {
            Some((buffer.halo.y, vec![Action::store(kernel.actions[0].view()?, node)]))
        }
        _ => None,
    });
    let cycles = earlier.chain([(0, kernel.actions.clone())]).map(|(halo, actions)| {
        let domain = Region::of(shape.joined(shape.tile + Point::new(0, 2 * halo)));
        best_vectors(builder, &Kernel { grid: kernel.grid, domain, actions }, shape.down).0.cycles
    });
    cycles.sum()
}

/// The best candidate, and all of them.
fn best_vectors(
    builder: &mut KernelBuilder,
    kernel: &Kernel,
    down: Option<LaneAxis>,
) -> (VectorCandidate, Vec<VectorCandidate>) {
    let (most, fewest) = (builder.costs.lanes(), periodic::fewest_lanes(builder, kernel));
    let survey = survey::of(builder, kernel, Outside::Loaded(&[]));
    let needs_rows =
        survey.exprs(builder).any(|expr| matches!(expr, NodeExpr::Nearby { .. } | NodeExpr::Permuted(..)));
    let across = [4, 2, 1].map(|bytes| Lanes { direction: LaneAxis::ACROSS, count: most / bytes });
    let down = down.filter(|_| !needs_rows).map(|direction| Lanes { direction, ..across[0] });
    let choices = across.into_iter().filter(|lanes| lanes.count >= fewest).chain(down);
    let candidate = |lanes: Lanes| {
        let (_, tiling, cycles) = with_lanes(builder, lanes, |builder| {
            vector_loops(builder, kernel, &survey, lanes.vectors(kernel))
        });
        VectorCandidate { lanes, tiling, cycles }
    };
    let all: Vec<VectorCandidate> = choices.map(candidate).collect();
    let in_style = |candidate: &VectorCandidate| {
        let Lanes { direction, count } = candidate.lanes;
        let wanted = builder.style.lane_bytes.map(|bytes| fewest.max(most / bytes));
        wanted.is_none_or(|wanted| count == wanted && direction == LaneAxis::ACROSS)
    };
    let better = |best: VectorCandidate, next: VectorCandidate| {
        if next.cycles * LEAST_GAIN < best.cycles { next } else { best }
    };
    (all.iter().copied().filter(in_style).reduce(better).expect("a run fits the widest vector"), all)
}

/// The kernel over some of its vectors, and its best loops with their cycles.
fn vector_loops(
    builder: &KernelBuilder,
    kernel: &Kernel,
    survey: &Survey,
    vectors: std::ops::Range<u32>,
) -> (Kernel, Tiling, f64) {
    let (Region { start, extent }, axis) = (kernel.domain, builder.direction.axis);
    let domain = Region {
        start: start.with(axis, vectors.start as i32),
        extent: extent.with(axis, vectors.len() as i32),
    };
    let kernel = Kernel { domain, ..kernel.clone() };
    let (tiling, cycles) = strips::best(builder, &kernel, survey).expect("a strip can be one cell wide");
    (kernel, tiling, cycles)
}

pub(super) fn run_in_vectors(
    builder: &mut KernelBuilder,
    kernel: &Kernel,
    lanes: Lanes,
    vectors: std::ops::Range<u32>,
    total: Option<&FoldTotal>,
) {
    with_lanes(builder, lanes, |builder| {
        let survey = survey::of(builder, kernel, Outside::Loaded(&[]));
        let (kernel, tiling, _) = vector_loops(builder, kernel, &survey, vectors);
        if let (Some(part), Some(total)) = (emit::loops(builder, &kernel, &survey, tiling), total) {
            total.add(builder, part);
        }
    });
}

fn with_lanes<T>(builder: &mut KernelBuilder, lanes: Lanes, work: impl FnOnce(&mut KernelBuilder) -> T) -> T {
    let outer_count = builder.lir.set_lanes(lanes.count);
    let outer_direction = std::mem::replace(&mut builder.direction, lanes.direction);
    let result = work(builder);
    builder.lir.set_lanes(outer_count);
    builder.direction = outer_direction;
    result
}
