//! Chooses how many steps share a trip, and the bands and tiles in which they run.

use std::fmt;

use kernel::graph::{BorderRule, DEEPEST_NODE, Grid, Kernel, KernelBuilder, Node, NodeExpr};
use kernel::loops::periodic;
use lir::{Builder, Val};
use plan::{PerAxis, Point, Reach};

use super::costs::StepCosts;
use super::cuts::{Cuts, Edges};
use super::{Steps, cuts};
use crate::dsp::Dsp;
use crate::stream::buffers::{TileBuffer, TileBuffers};
use crate::stream::dependence::Model;
use crate::stream::shape::{TileShape, divide_up};
use crate::stream::{buffers, running, shape, time};

/// The candidates: steps for each trip, numbers of bands, and fractions of the highest tile that fits.
const DEPTHS: [i64; 14] = [2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 1024];
const BANDS: [i32; 14] = [1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 32, 48, 64, 128];
const HEIGHTS: [f64; 7] = [1.0, 0.75, 0.5, 0.35, 0.25, 0.125, 0.0625];

/// Why the steps of a loop each make a pass of their own.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    /// Something that a step does and a tile cannot.
    Step(&'static str),
    NoRoom,
    /// The cycles that the likely steps would take with time tiles, and without.
    Slower(f64, f64),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Step(reason) => f.write_str(reason),
            Self::NoRoom => f.write_str("no legal tile with two steps fits the machine"),
            Self::Slower(with, without) => {
                write!(
                    f,
                    "a step would take about {with:.0} cycles with them, and takes {without:.0} without"
                )
            }
        }
    }
}

#[derive(Clone)]
pub struct TimeTiles {
    pub(super) image: Point,
    /// The most steps in a trip.
    pub(super) depth: i32,
    /// How many rows each step lags behind the one before.
    pub(super) skew: i32,
    /// A band, as an image of its own. The border rules make its sides invalid, a little further with each step.
    pub(super) shape: TileShape,
    /// The valid columns of a band, which go out, and the invalid ones on each side.
    pub(super) useful: i32,
    pub(super) overlap: i32,
    /// Whether the image is extended periodically, by copies of itself.
    pub(super) periodic: PerAxis<bool>,
    /// Whether a trip may overwrite what it reads.
    pub(super) in_place: bool,
    pub(super) carried: Vec<TileBuffer>,
    pub(super) invariants: Vec<TileBuffer>,
    vector_bytes: u64,
}

impl TimeTiles {
    pub(super) fn bands(&self) -> i32 {
        divide_up(self.image.x, self.useful)
    }

    /// How many tiles are on the chip at once.
    pub(super) fn slots(&self) -> u64 {
        if self.shape.tile.y < self.image.y { 2 } else { 1 }
    }

    pub(super) fn row_bytes(&self, buffer: &TileBuffer) -> i32 {
        self.shape.pitch * buffer.pixel_bytes
    }

    /// What one step keeps of an image, in whole vectors.
    pub(super) fn history_bytes(&self, buffer: &TileBuffer) -> u64 {
        (2 * self.skew as u64 * self.row_bytes(buffer) as u64).next_multiple_of(self.vector_bytes)
    }

    pub(super) fn slot_bytes(&self, buffer: &TileBuffer, is_invariant: bool) -> u64 {
        let more_rows = if is_invariant { (self.depth * self.skew) as u64 } else { 0 };
        let more = (more_rows * self.row_bytes(buffer) as u64).next_multiple_of(self.vector_bytes);
        self.vector_bytes + self.shape.bytes(buffer) + more
    }

    /// How many bytes into its object the rows of a slot start.
    pub(super) fn start(&self, lir: &mut Builder, buffer: &TileBuffer, slot: Val, is_invariant: bool) -> Val {
        let before = lir.mul(slot, self.slot_bytes(buffer, is_invariant) as i64);
        lir.add(before, self.vector_bytes as i64)
    }

    fn bytes(&self, buffers: &TileBuffers) -> u64 {
        let carried = self.carried.iter().map(|buffer| {
            2 * self.slots() * self.slot_bytes(buffer, false) + self.depth as u64 * self.history_bytes(buffer)
        });
        let invariants = self.invariants.iter().map(|buffer| self.slots() * self.slot_bytes(buffer, true));
        let stages = buffers.all.iter().filter(|buffer| !buffer.is_transferred());
        carried.chain(invariants).chain(stages.map(|buffer| self.shape.bytes(buffer))).sum()
    }

    fn set_height(&mut self, rows: i32, cuts: &Cuts) {
        let is_cut = rows < self.image.y;
        self.shape.tile.y = rows;
        self.skew = cuts.skew.filter(|_| is_cut).unwrap_or(0);
        self.periodic.y = is_cut && cuts.edges.y == Edges::Joined;
    }

    fn describe(&self) -> String {
        let Point { x: width, y: height } = self.shape.tile;
        let mut text =
            format!("time tiles of {width} x {height} take up to {} steps for each trip", self.depth);
        if self.skew > 0 {
            text += &format!(", skewed by {} in y", self.skew);
        }
        if self.bands() > 1 {
            text += &format!(", in {} bands that overlap by {}", self.bands(), self.overlap);
        }
        if self.periodic.x || self.periodic.y {
            text += ", over the unrolled torus";
        }
        text
    }
}

impl Dsp {
    /// The best time tiles for a loop whose step gives `next`, with a note on them, if they pay.
    pub fn time_tiles(
        self,
        builder: &mut KernelBuilder,
        looped: &Steps,
        next: &[Node],
    ) -> Result<(TimeTiles, String), Refusal> {
        let kernel = looped.kernel(next);
        let buffers = buffers::of(builder, &kernel, None);
        check_step(builder, &buffers).map_err(Refusal::Step)?;
        let counts = builder.lir.range(looped.count);
        match counts.max.min(builder.style.time_depth.map_or(i64::MAX, i64::from)) {
            ..2 => return Err(Refusal::Step("a trip would have one step at most")),
            _ if counts.max > u32::MAX.into() => return Err(Refusal::Step("the count may not fit 32 bits")),
            _ => {}
        }
        let cuts = cuts::of(builder, looped, &buffers);
        let costs = StepCosts::of(self, builder, looped, &kernel, &buffers);
        if costs.words > builder.room_to_unroll() {
            return Err(Refusal::Step("two copies of the step would crowd the instruction memory"));
        }
        let depths = DEPTHS.into_iter().chain([looped.likely_count, counts.max]);
        let mut depths: Vec<i64> = match builder.style.time_depth {
            Some(depth) => vec![counts.max.min(depth.into())],
            None => depths.filter(|&depth| depth <= counts.max.min(DEPTHS[DEPTHS.len() - 1])).collect(),
        };
        depths.retain(|&depth| depth > 1);

        let mut best: Option<(f64, TimeTiles)> = None;
        for (depth, bands) in depths.into_iter().flat_map(|depth| BANDS.map(|bands| (depth as i32, bands))) {
            let Some(mut plan) = self.banded(builder, looped, &kernel, &buffers, &cuts, [depth, bands])
            else {
                continue;
            };
            for rows in heights(builder, &mut plan, &buffers, &cuts) {
                plan.set_height(rows, &cuts);
                let cycles = costs.tiled(&plan);
                if best.as_ref().is_none_or(|best| cycles < best.0) {
                    best = Some((cycles, plan.clone()));
                }
            }
        }
        let (cycles, mut plan) = best.ok_or(Refusal::NoRoom)?;
        if cycles >= costs.untiled && builder.style.time_depth.is_none() {
            return Err(Refusal::Slower(cycles, costs.untiled));
        }
        builder.unrolled_words += costs.words;
        plan.in_place = counts.max <= plan.depth.into() || plan.may_overwrite();
        let note = format!(
            "{}: about {cycles:.0} cycles a step against {:.0} without, if there are {} steps",
            plan.describe(),
            costs.untiled,
            looped.likely_count
        );
        Ok((plan, note))
    }

    /// A plan that is complete except for its height.
    fn banded(
        self,
        builder: &KernelBuilder,
        looped: &Steps,
        kernel: &Kernel,
        buffers: &TileBuffers,
        cuts: &Cuts,
        [depth, bands]: [i32; 2],
    ) -> Option<TimeTiles> {
        let (image, lanes) = (looped.grid.extent, builder.costs.lanes() as i32);
        let (useful, is_periodic) = (divide_up(image.x, bands), bands > 1 && cuts.edges.x == Edges::Joined);
        let overlap = if bands > 1 { (depth - 1) * cuts.radius.x + buffers.halo().x } else { 0 };
        let width = if bands > 1 { divide_up(useful + 2 * overlap, lanes) * lanes } else { image.x };
        // No transfer may straddle an edge.
        let straddles = is_periodic && (image.x - 1) % useful + 1 < overlap;
        if bands > 1 && (cuts.edges.x == Edges::Mixed || width >= image.x || straddles) {
            return None;
        }
        let mut shape = self.one_row(builder, kernel, buffers, width)?;
        shape.image.y = image.y;
        let transferred =
            || buffers.all.iter().map(|buffer| (time::carried_by(builder, looped, buffer), buffer));
        let carried = transferred().filter(|(_, buffer)| buffer.goes_out());
        let invariants = transferred().filter(|(image, buffer)| image.is_none() && buffer.comes_in());
        Some(TimeTiles {
            image,
            depth,
            skew: 0,
            shape,
            useful,
            overlap,
            periodic: PerAxis::new(is_periodic, false),
            in_place: false,
            carried: carried.map(|(_, buffer)| TileBuffer { halo: cuts.radius, ..buffer.clone() }).collect(),
            invariants: invariants.map(|(_, buffer)| buffer.clone()).collect(),
            vector_bytes: lanes as u64,
        })
    }

    /// The shape of a pass over an image with one row of this width, if that fits whole.
    pub(super) fn one_row(
        self,
        builder: &KernelBuilder,
        kernel: &Kernel,
        buffers: &TileBuffers,
        width: i32,
    ) -> Option<TileShape> {
        let grid = Grid { extent: Point::new(width, 1), ..kernel.grid };
        Some(self.shape(builder, &Kernel { grid, ..kernel.clone() }, buffers, None, ir::Axis::X))
            .filter(|shape| shape.tile.x == width)
    }
}

fn check_step(builder: &KernelBuilder, buffers: &TileBuffers) -> Result<(), &'static str> {
    let infos = || buffers.nodes.iter().map(|&(node, _)| &builder.graph[node]);
    let has_margins =
        |buffer: &TileBuffer| buffer.comes_in() && buffer.external_margins() != Reach::default();
    if infos().any(|info| info.depth > DEEPEST_NODE) {
        Err("a step is too long for one pass")
    } else if buffers.branch.as_ref().is_some_and(|branch| branch.pays()) {
        Err("a step gains more by regrouping a branch")
    } else if infos().any(|info| matches!(info.expr, NodeExpr::Loop(..) | NodeExpr::Permuted(..)))
        || buffers.all.iter().any(has_margins)
    {
        Err("a step reads an image that needs a pass of its own")
    } else if !buffers.runs.is_empty() {
        Err("a long window needs line buffers")
    } else if buffers.all.iter().any(|buffer| running::narrowly_summed(builder, buffers, buffer).is_some()) {
        Err("a running sum in narrow lanes cannot start above the image")
    } else {
        Ok(())
    }
}

/// The heights that are legal and fit.
fn heights(builder: &KernelBuilder, plan: &mut TimeTiles, buffers: &TileBuffers, cuts: &Cuts) -> Vec<i32> {
    let (whole, depth, halo) = (plan.image.y, plan.depth, buffers.halo().y);
    let mut spare = |rows: i32| {
        plan.set_height(rows, cuts);
        shape::room_for_tiles(builder) as f64 - plan.bytes(buffers) as f64
    };
    let mut heights = Vec::from_iter((spare(whole) >= 0.0).then_some(whole));
    let stays_near = |skew: &i32| cuts.edges.y != Edges::Joined || depth * skew + halo <= whole;
    let Some(skew) = cuts.skew.filter(|skew| whole > 2 && stays_near(skew)) else { return heights };
    let highest = (1.0 + spare(1) / (spare(1) - spare(2)).max(1.0)).min(f64::from(whole - 1));
    let period =
        periodic::selection_period(builder, buffers.nodes.iter().map(|&(node, _)| node), ir::Axis::Y);
    let parts = HEIGHTS.map(|part| (highest * part) as i32 / period * period);
    heights.extend(parts.into_iter().filter(|&rows| rows >= (2 * skew).max(1) && spare(rows) >= 0.0));
    heights
}

impl TimeTiles {
    fn may_overwrite(&self) -> bool {
        let reach = Point::new(if self.bands() > 1 { self.shape.tile.x } else { 0 }, self.depth * self.skew);
        let border = (self.periodic.x || self.periodic.y).then_some(BorderRule::Wrap);
        Model::streams_in_place(self.image, reach, border, self.useful)
    }
}
