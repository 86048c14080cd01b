//! Chooses the tile of a pass: as wide as fits, and as high as makes the pass shortest.

use codegen::target::DmaInfo;
use ir::{Axis, Pass, Storage};
use kernel::Work;
use kernel::graph::{Action, Addressing, Grid, Kernel, KernelBuilder, LaneAxis, Node, NodeExpr, WORD_BYTES};
use kernel::loops::periodic;
use lir::{Builder, Unit, Val};
use plan::{Point, Span};

use super::buffers::{Content, TileBuffer, TileBuffers};
use super::resample::Footprint;
use super::runs::{BLOCK_ACROSS, Run};
use super::{StripWork, sliding, stage};
use crate::dma::Tiles;
use crate::dsp::Dsp;

/// The share of the vector memory that is reserved for spilled registers and constants. It is an estimate.
const SPARE_MEMORY: f64 = 1.0 / 32.0;
/// A tile is narrowed until it can have this many rows besides its halos.
const FEWEST_ROWS: i32 = 4;
/// The same for a pass with line buffers, whose tiles have no halos.
const FEWEST_LINE_ROWS: i32 = 16;
/// About how many loads and stores a stage adds for each register.
const STAGE_ACCESSES: f64 = 2.0;
/// The two halves of a pass never balance their transfers and their work exactly. The margin is an estimate.
const CUT_MARGIN: f64 = 1.15;
/// A longer ring is copied less often.
const HISTORIES: [i32; 2] = [1, 6];
/// Prefetching more tiles than this hides no further latency.
const FURTHEST_AHEAD: i32 = 3;
/// Joining rows stops partial results being carried from row to row. So a pass that reads neighbours joins them only if
/// that idles this many times fewer lanes.
const FILL_GAIN_WITH_HALOS: i32 = 2;
/// An estimate of how many of a kernel's operations instruction selection merges into one. Indexed accesses are not
/// merged, so their relative cost is higher by this factor.
const SELECTION_GAIN: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct TileShape {
    pub image: Point,
    pub tile: Point,
    /// How many tiles are prefetched ahead of the one being computed.
    pub ahead: i32,
    /// The pixels before a tile's first in each row of every buffer.
    pub margin: i32,
    /// The pixels from one row of a buffer to the next.
    pub pitch: i32,
    /// Whether vectors run on from one row into the next.
    pub joins_rows: bool,
    /// Set if the buffers suit lanes that run down the columns.
    pub down: Option<LaneAxis>,
    /// Whether each row is padded to an odd number of words, so that a column lies in all the banks.
    pub has_odd_rows: bool,
    /// The most lanes that a vector has.
    pub lanes: i32,
    /// How many rows above the image the tiles start, so that line buffers can lead them.
    pub head_start: i32,
    /// How many times a ring that is copied holds the rows that it keeps.
    pub histories: i32,
    /// Whether a run goes along the rows, and so overshoots a buffer at both ends.
    pub runs_across: bool,
}

/// Neighbouring columns of tiles that have the same code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    pub start: i32,
    pub width: i32,
    pub count: i32,
}

impl TileShape {
    pub fn strips(self) -> i32 {
        divide_up(self.image.y, self.tile.y)
    }

    /// The tiles above the image.
    pub fn early_tiles(self) -> i32 {
        divide_up(self.head_start, self.tile.y)
    }

    /// All the tiles of a band.
    pub fn steps(self) -> i32 {
        self.early_tiles() + self.strips()
    }

    /// The first and the last band are separate, since only they have borders. The last takes the remainder.
    pub fn bands(self) -> impl Iterator<Item = Band> {
        let (width, count) = (self.tile.x, divide_up(self.image.x, self.tile.x));
        let last = (count - 1) * width;
        let bands = [(0, width, 1.min(count - 1)), (width, width, count - 2), (last, self.image.x - last, 1)];
        bands.into_iter().filter(|band| band.2 > 0).map(|(start, width, count)| Band { start, width, count })
    }

    /// The columns of a band's tiles and their halo, clipped to `limits` and counted from a tile's first column.
    pub fn columns(self, band: Band, halo: i32, limits: Span) -> std::ops::Range<i32> {
        let last = band.start + (band.count - 1) * band.width;
        (-halo).max(limits.low - band.start)..(band.width + halo).min(self.image.x + limits.high - last)
    }

    /// How many rows of the tile at `top` lie in the image.
    pub fn rows_inside(self, lir: &mut Builder, top: Val) -> Val {
        let left = lir.sub(i64::from(self.image.y), top);
        lir.min(left, i64::from(self.tile.y))
    }

    /// The cells that vectors run through to cover a rectangle: one long row, if rows are joined.
    pub fn joined(self, extent: Point) -> Point {
        if self.joins_rows { Point::new((extent.y - 1) * self.pitch + extent.x, 1) } else { extent }
    }

    pub fn grid(self) -> Grid {
        Grid { unit: Unit::Vector, ..Grid::pixels(self.tile) }
    }

    pub fn strides(self, buffer: &TileBuffer) -> Point {
        Point::new(buffer.pixel_bytes, self.row_bytes(buffer) as i32)
    }

    pub fn layout(self, buffer: &TileBuffer) -> Addressing {
        let strides = self.strides(buffer);
        let above = buffer.lines.map_or(buffer.halo.y, |lines| lines.copied() - lines.lead);
        let offset = self.lead_in(buffer) + self.margin * strides.x + above * strides.y;
        Addressing { object: buffer.object(), offset, strides }
    }

    /// The bytes before the first row of a buffer.
    pub fn lead_in(self, buffer: &TileBuffer) -> i32 {
        let bytes = if self.runs_across { 2 * self.margin * buffer.pixel_bytes } else { 0 };
        divide_up(bytes, self.lanes) * self.lanes
    }

    pub fn row_bytes(self, buffer: &TileBuffer) -> u64 {
        let bytes = self.pitch as u64 * buffer.pixel_bytes as u64;
        if self.has_odd_rows { odd_words(bytes) } else { bytes }
    }

    /// The size of one slot of a buffer, with room for the vectors that run past its end.
    pub fn bytes(self, buffer: &TileBuffer) -> u64 {
        if let Some(footprint) = buffer.footprint() {
            return footprint.slot_bytes(self.tile);
        }
        let overrun = self.down.map_or(0, |_| self.lanes / WORD_BYTES - 1);
        let rows = match (&buffer.content, buffer.ring()) {
            (&Content::Delays(_, rows), _) => rows,
            (_, Some(lines)) => lines.copied() + self.ring_tiles(buffer, lines) * self.tile.y,
            _ => buffer.fresh_rows(self.tile.y).len() as i32 + overrun,
        };
        let vectors = if self.runs_across { BLOCK_ACROSS } else { 3 };
        let beyond = (vectors * self.lanes + self.margin) as u64 * buffer.pixel_bytes as u64;
        (self.lead_in(buffer) as u64 + rows as u64 * self.row_bytes(buffer) + beyond)
            .next_multiple_of(self.lanes as u64)
    }

    /// The cycles in which one tile of a buffer moves. Rows with no gaps between them move as one.
    fn transfer_cycles(self, dma: DmaInfo, buffer: &TileBuffer) -> f64 {
        if let Some(footprint) = buffer.footprint() {
            return footprint.transfer_cycles(dma, self.tile);
        }
        let (row_bytes, rows) = (f64::from(self.tile.x * buffer.pixel_bytes), f64::from(self.tile.y));
        match self.tile.x == self.image.x && self.pitch == self.image.x {
            true => dma.transfer_cycles(row_bytes * rows, 1.0),
            false => dma.transfer_cycles(row_bytes, rows),
        }
    }

    /// How many slots a buffer has. A ring is one.
    pub fn slots(self, buffer: &TileBuffer) -> u64 {
        if buffer.is_transferred() && buffer.ring().is_none() { self.ahead as u64 + 1 } else { 1 }
    }

    pub fn memory(self, buffers: &TileBuffers) -> u64 {
        buffers.all.iter().map(|buffer| self.bytes(buffer) * self.slots(buffer)).sum::<u64>()
            + 2 * buffers.all.iter().map(|buffer| self.spare_row_bytes(buffer)).max().unwrap_or(0)
            + buffers.summaries
    }

    pub fn describe(self, buffers: &TileBuffers) -> String {
        let stages =
            buffers.all.iter().filter(|buffer| matches!(buffer.content, Content::Computed(_))).count();
        let tiles = self.strips() * divide_up(self.image.x, self.tile.x);
        let mut text = format!("a pass of {tiles} tiles of {} x {}", self.tile.x, self.tile.y);
        if stages > 0 {
            text += &format!(", with {stages} earlier stages kept on the chip");
        }
        if buffers.all.iter().any(|buffer| buffer.is_split) {
            text += ", whose rows are sorted into planes on the chip";
        }
        if buffers.has_lines() {
            text += &format!(", with line buffers that lead by up to {} rows", self.head_start);
        }
        if self.joins_rows && self.image.x % self.lanes != 0 {
            text += ", whose vectors are filled from several rows";
        }
        text
    }

    fn with(self, rows: i32, ahead: i32) -> Self {
        let shape = Self { tile: self.tile.with(Axis::Y, rows), ..self };
        Self { ahead: ahead.min(shape.steps() - 1), ..shape }
    }
}

impl Dsp {
    /// The best shape whose stages can have their lanes along `axis`, and along x in any case.
    pub(super) fn shape(
        self,
        builder: &KernelBuilder,
        kernel: &Kernel,
        buffers: &TileBuffers,
        work: Option<&StripWork>,
        axis: Axis,
    ) -> TileShape {
        let (image, halo, lanes) = (kernel.grid.extent, buffers.halo(), builder.costs.lanes() as i32);
        let fits = |shape: TileShape| fits(builder, shape, buffers);
        let is_positioned = buffers.nodes.iter().any(|&(node, _)| {
            let info = &builder.graph[node];
            info.is_one_line()
                || matches!(
                    info.expr,
                    NodeExpr::Position(..)
                        | NodeExpr::Permuted(..)
                        | NodeExpr::Resampled(..)
                        | NodeExpr::Slid(..)
                )
        });
        let only_stores =
            work.is_none() && kernel.actions.iter().all(|action| matches!(action, Action::Store { .. }));
        let word_lanes = builder.costs.word_lanes();
        let column_lanes =
            if axis == Axis::Y { Some(word_lanes) } else { work.and_then(|work| work.column_lanes) };
        // The queues of a loop number the pixels of all the buffers alike.
        let has_queues = buffers.all.iter().any(|buffer| matches!(buffer.content, Content::Waiting(_)));
        // So does a run along the rows.
        let runs_across = buffers.runs.iter().any(|run| run.window.axis == Axis::X);
        let has_odd_rows = axis == Axis::X && column_lanes.is_some() && !has_queues && !runs_across;
        let has_lines = buffers.has_lines();
        let passes_sides =
            buffers.all.iter().any(|it| !it.is_transferred() && it.outside.x != Span::default());
        let is_split = buffers.all.iter().any(|buffer| buffer.is_split);
        let of_width = |width: i32| {
            let more = if width < image.x || passes_sides { 2 * halo.x } else { 0 };
            let whole_vectors = divide_up(width + more, lanes) * lanes;
            let gain = if halo == Point::ZERO { 1 } else { FILL_GAIN_WITH_HALOS };
            let fills = only_stores
                && builder.passes.enabled(Pass::VectorFill)
                && gain * (width + 2 * halo.x) <= whole_vectors;
            let is_exact = halo == Point::ZERO && width % lanes == 0 && work.is_none();
            let joins_rows = width == image.x
                && !is_positioned
                && !has_lines
                && !runs_across
                && !is_split
                && (fills || is_exact);
            let pitch = if joins_rows { width + 2 * halo.x } else { whole_vectors + 2 * halo.x };
            // With an odd number of words in a row, a column of bytes lies in different banks.
            let pitch = if halo.x > 0 && !joins_rows { (pitch + 3) / 8 * 8 + 4 } else { pitch };
            let spread =
                column_lanes.filter(|_| !has_odd_rows).map(|_| spread_columns(builder, buffers, pitch | 1));
            let pitch = spread.map_or(pitch, |spread| spread.0);
            let down = spread.filter(|_| axis == Axis::Y).map(|spread| spread.1);
            TileShape {
                image,
                tile: Point::new(width, 1),
                ahead: 0,
                margin: halo.x,
                pitch,
                joins_rows,
                down,
                has_odd_rows,
                lanes,
                head_start: buffers.all.iter().map(TileBuffer::head_start).fold(0, i32::max),
                histories: 1,
                runs_across,
            }
        };

        // Each band needs its neighbours' halos to lie inside the image.
        let widest = work.map_or(Some(image.x), |work| work.widest);
        let narrowest = if widest.is_none() { image.x } else { (2 * halo.x).max(lanes) };
        let grain = buffers.footprints().map(Footprint::phases).fold(lanes, common_multiple);
        let widths = (1..=divide_up(image.x, narrowest))
            .map(|count| divide_up(divide_up(image.x, count), grain) * grain);
        let mut widths = widths
            .map(|width| width.min(image.x))
            .filter(|&width| width >= narrowest && (image.x - 1) % width >= halo.x || width == image.x);
        let wanted_rows = buffers.footprints().map(|footprint| footprint.wanted_rows(self.dma));
        let words = buffers.footprints().filter_map(Footprint::pixels_in_words);
        let block = buffers.runs.iter().map(|run| run.grain).chain(words).fold(1, i32::max);
        let in_blocks = |rows: i32| divide_up(rows.min(image.y), block) * block;
        let least = if has_lines { FEWEST_LINE_ROWS } else { 2 * halo.y + FEWEST_ROWS };
        let least = least.max(work.and_then(|work| work.column_lanes).map_or(0, |_| word_lanes as i32));
        let wanted_rows = in_blocks(wanted_rows.fold(least, i32::max));
        let mut shape = of_width(image.x);
        while (!fits(shape.with(wanted_rows, 1)) || widest.is_some_and(|widest| shape.tile.x > widest))
            && let Some(width) = widths.next()
        {
            shape = of_width(width);
        }
        let mut heights: Vec<i32> = (1..=image.y).map(|count| divide_up(image.y, count)).collect();
        let mut vectors = column_lanes.into_iter().flat_map(|lanes| [lanes, lanes / 2, word_lanes]);
        if let Some(whole_vectors) =
            vectors.find(|&rows| rows >= word_lanes && fits(shape.with(rows as i32, 1)))
        {
            let whole_vectors = whole_vectors as i32;
            heights
                .iter_mut()
                .for_each(|rows| *rows = (divide_up(*rows, whole_vectors) * whole_vectors).min(image.y));
        }
        let period =
            periodic::selection_period(builder, buffers.nodes.iter().map(|&(node, _)| node), Axis::Y);
        heights.iter_mut().for_each(|rows| *rows = in_blocks(divide_up(*rows, period) * period));
        heights.dedup();
        let cycles = |shape: &TileShape| self.pass_cycles(builder, kernel, buffers, *shape, work);
        let transfers = buffers.all.iter().filter(|buffer| buffer.is_transferred()).count().max(1) as u32;
        let furthest = ((self.dma.in_flight / transfers) as i32 - 1).clamp(1, FURTHEST_AHEAD);
        let candidate = |(rows, ahead)| {
            // A fold must tell the rows past the image's end from the others.
            TileShape {
                joins_rows: shape.joins_rows && (only_stores || image.y % rows == 0),
                ..shape.with(rows, ahead)
            }
        };
        let sizes = (1..=furthest).flat_map(|ahead| heights.iter().map(move |&rows| (rows, ahead)));
        let rings = &HISTORIES[..if has_lines { HISTORIES.len() } else { 1 }];
        let shapes = sizes
            .map(candidate)
            .flat_map(|shape| rings.iter().map(move |&histories| TileShape { histories, ..shape }));
        let fitting: Vec<(f64, TileShape)> =
            shapes.filter(|&shape| fits(shape)).map(|shape| (cycles(&shape), shape)).collect();
        let Some(&(_, best)) = fitting.iter().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return shape.with(block, 1);
        };
        let wanted = f64::from(best.tile.y).log2() + f64::from(builder.style.tile_scale);
        let rank =
            |&(cycles, shape): &(f64, TileShape)| [(f64::from(shape.tile.y).log2() - wanted).abs(), cycles];
        let nearest =
            fitting.iter().min_by(|a, b| rank(a).partial_cmp(&rank(b)).expect("cycles are numbers"));
        nearest.map_or(best, |&(_, shape)| shape)
    }

    /// Whether two passes would be faster than one of this shape, if the first stores these images. They would have
    /// about the shape that twice the memory allows.
    pub(super) fn gains_by_cut(
        self,
        builder: &mut KernelBuilder,
        kernel: &Kernel,
        buffers: &TileBuffers,
        work: Option<&StripWork>,
        shape: TileShape,
        stored: &[Node],
    ) -> bool {
        let cycles = |builder: &KernelBuilder, shape: TileShape| {
            self.pass_cycles(builder, kernel, buffers, shape, work) * f64::from(shape.image.x)
                / f64::from(shape.tile.x)
        };
        let memory = builder.costs.memory;
        builder.costs.memory = 2 * memory;
        let roomy = self.shape(builder, kernel, buffers, work, Axis::X);
        builder.costs.memory = memory;
        let bytes = |&node: &Node| {
            2 * Storage::holding(builder.graph[node].kind, builder.graph[node].range).bytes() as i32
        };
        let moved =
            buffers.all.iter().filter(|buffer| buffer.is_transferred()).map(|buffer| buffer.pixel_bytes);
        let moving = f64::from(moved.chain(stored.iter().map(bytes)).sum::<i32>())
            * shape.image.area() as f64
            / self.dma.bytes_per_cycle;
        CUT_MARGIN * cycles(builder, roomy).max(moving) < cycles(builder, shape)
    }

    fn pass_cycles(
        self,
        builder: &KernelBuilder,
        kernel: &Kernel,
        buffers: &TileBuffers,
        shape: TileShape,
        routine: Option<&StripWork>,
    ) -> f64 {
        let recomputed = |halo: Point| if buffers.has_lines() { halo.with(Axis::Y, 0) } else { halo };
        let pixels = |halo: Point| (shape.tile + recomputed(halo) + recomputed(halo)).area() as f64;
        let [inward, outward] = [TileBuffer::comes_in, TileBuffer::goes_out].map(|moves| {
            let moved = buffers.all.iter().filter(|buffer| moves(buffer));
            moved.map(|buffer| shape.transfer_cycles(self.dma, buffer)).sum()
        });
        let stages = buffers.all.iter().filter(|buffer| buffer.padded.is_some()).count() as f64;
        let columns = if shape.joins_rows { 1.0 } else { f64::from(divide_up(shape.tile.x, shape.lanes)) };
        // A run has one loop, and other stages have one for each column.
        let runs = buffers.runs.len() as f64;
        let mut loops = 1.0 + 3.0 * stages + runs + columns * (stages.max(1.0) - runs).max(0.0);
        let stores = Work::memory(kernel.actions.len() as f64 / f64::from(shape.lanes)) * pixels(Point::ZERO);
        let is_run = |node: Node| matches!(builder.graph[node].expr, NodeExpr::Run(..));
        let mut work =
            buffers.nodes.iter().filter(|&&(node, _)| !is_run(node)).fold(stores, |work, &(node, halo)| {
                work + stage::work_per_pixel(builder, node) * pixels(halo)
            });
        for (copying, more_loops) in buffers.footprints().map(|footprint| footprint.work(shape.tile)) {
            (work, loops) = (work + copying, loops + more_loops);
        }
        work += sliding::work(builder, &buffers.nodes, shape.tile, buffers.has_lines());
        for (buffer, lines) in buffers.all.iter().filter_map(|buffer| Some((buffer, buffer.ring()?))) {
            let vectors = f64::from(lines.copied()) * shape.row_bytes(buffer) as f64 / f64::from(shape.lanes);
            work += Work::memory(2.0 * vectors / f64::from(shape.ring_tiles(buffer, lines)));
        }
        // These are loops of their own, so nothing overlaps them.
        let apart = |buffer: &TileBuffer| match buffer.content {
            Content::Computed(node) if buffers.has_lines() && !is_run(node) => {
                Work::memory(STAGE_ACCESSES * f64::from(buffer.pixel_bytes) / f64::from(shape.lanes))
                    * pixels(buffer.halo)
            }
            _ => Work::default(),
        };
        let runs = buffers.nodes.iter().filter(|&&(node, _)| is_run(node)).map(|&(node, halo)| {
            let columns = if Run::of(builder, node).is_some_and(|run| run.window.axis == Axis::X) {
                shape.margin
            } else {
                halo.x
            };
            stage::work_per_pixel(builder, node) * pixels(halo.with(Axis::X, columns))
        });
        let computing = builder.costs.cycles(work)
            + buffers.all.iter().map(apart).chain(runs).map(|work| builder.costs.interval(work)).sum::<f64>()
            + loops * builder.costs.loop_overhead
            + routine.map_or(0.0, |routine| {
                // Lanes that run down idle in a short strip.
                let together = routine.column_lanes.map_or(1, |_| builder.costs.word_lanes());
                let rows = (shape.tile.y as u32).next_multiple_of(together);
                routine.cycles_per_pixel * f64::from(shape.tile.x) * f64::from(rows)
                    + routine.loops_per_strip * f64::from(shape.tile.x) / f64::from(shape.image.x)
                        * builder.costs.loop_overhead
            });
        // Only the leading stages run above the image.
        let count = f64::from(shape.strips()) + f64::from(shape.early_tiles()) / 2.0;
        let ahead = f64::from(shape.ahead);
        Tiles { count, ahead, inward, outward, computing }.cycles(self.dma)
    }
}

pub(super) fn room_for_tiles(builder: &KernelBuilder) -> u64 {
    ((builder.costs.memory as f64 * (1.0 - SPARE_MEMORY)) as u64).saturating_sub(builder.resident_bytes)
}

pub(super) fn fits(builder: &KernelBuilder, shape: TileShape, buffers: &TileBuffers) -> bool {
    shape.memory(buffers) <= room_for_tiles(builder)
}

/// The pitch, at least `least`, at which the lanes of a column have the fewest bank conflicts.
fn spread_columns(builder: &KernelBuilder, buffers: &TileBuffers, least: i32) -> (i32, LaneAxis) {
    let banks = builder.costs.word_lanes() as i32;
    let turns = |pitch: i32, buffer: &TileBuffer| {
        let from = |start: i32| {
            let mut visits = vec![0; banks as usize];
            for lane in 0..banks {
                visits[((start + lane * pitch * buffer.pixel_bytes) / WORD_BYTES % banks) as usize] += 1;
            }
            visits.into_iter().fold(1, i32::max)
        };
        (0..WORD_BYTES).step_by(buffer.storage.bytes() as usize).map(from).fold(1, i32::max)
    };
    let total = |pitch: i32| buffers.all.iter().map(|buffer| turns(pitch, buffer)).sum::<i32>();
    let pitch = (least..least + banks * WORD_BYTES).min_by_key(|&pitch| total(pitch)).unwrap_or(least);
    let most = buffers.all.iter().map(|buffer| turns(pitch, buffer)).fold(1, i32::max);
    (
        pitch,
        LaneAxis {
            axis: Axis::Y,
            access_cost: SELECTION_GAIN * f64::from(most) * builder.costs.slots.memory,
        },
    )
}

/// The bytes of the least odd number of words that hold `bytes`.
pub fn odd_words(bytes: u64) -> u64 {
    (bytes.div_ceil(WORD_BYTES as u64) | 1) * WORD_BYTES as u64
}

fn common_multiple(a: i32, b: i32) -> i32 {
    (1..b).map(|times| a * times).find(|multiple| multiple % b == 0).unwrap_or(a * b)
}

pub(super) fn divide_up(total: i32, part: i32) -> i32 {
    (total as u32).div_ceil(part as u32) as i32
}
