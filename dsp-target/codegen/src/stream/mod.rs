//! Runs a kernel over images that lie in external memory, as one pass of tiles through the vector unit.
//!
//! Transfers are multi-buffered: while one tile is computed, the next ones come in and earlier ones go out. A computed
//! source of a template stays on the chip, in a line buffer or with a halo that each tile computes again.
//!
//! | Step | Module |
//! |---|---|
//! | Find the buffers, and how far each reaches past the tile | `buffers` |
//! | Let stages run ahead and keep their last rows, or cut the pass in two | `lines`, `cuts` |
//! | Choose the tile | `shape` |
//! | Move tiles in and out | `transfers` |
//! | Sort the rows of many channels into planes | `channels` |
//! | Read an image through an affine map | `resample` |
//! | Apply border rules, and keep undefined cells out of running sums | `borders`, `running` |
//! | Run each stage | `stage` |
//! | Slide a large window over the tile | `sliding` |
//! | Compute a long sum, minimum or maximum | `runs` |
//! | Choose its lanes, together with its loops | `vectors` |
//! | Compute a costly branch for only the pixels that take it | `branch`, `regroup` |
//! | Run a loop of pixel operations on registers, or for only the pixels still in it | `patches`, `rounds`, `queues` |
//! | Take each tile through several steps of a loop | `time` |
//! | Move scalars, tables and rectangles | `copies` |

pub mod borders;
mod branch;
mod buffers;
mod channels;
pub mod copies;
mod cuts;
mod dependence;
mod lines;
pub mod overlap;
mod patches;
mod queues;
mod regroup;
mod resample;
mod rounds;
mod running;
pub mod runs;
mod shape;
mod sliding;
mod stage;
pub mod time;
mod transfers;
mod vectors;

use ir::{Axis, Pass, Range, Storage};
use kernel::graph::{
    Action, Addressing, Derived, Grid, Kernel, KernelBuilder, Node, NodeExpr, NodeInfo, View,
};
use kernel::loops::emit;
use kernel::sliding::Slide;
use lir::{Role, Unit, Val};
use plan::{PerAxis, Span};
use rustc_hash::FxHashMap;

use self::buffers::{Content, TileBuffer, TileBuffers};
use self::regroup::QueuedLayout;
pub use self::shape::odd_words;
use self::shape::{Band, TileShape};
use self::stage::FoldTotal;
use crate::dsp::Dsp;

/// Line buffers pay where a stage would have to compute a halo of more rows than this. The height is measured.
const LOW_HALO: i32 = 3;
/// Where a pass cannot have line buffers, computing a higher halo again takes longer than a trip through external
/// memory. The height is an estimate.
const HIGH_HALO: i32 = 7;

/// A routine's work on each tile, which runs after the kernel's own.
pub struct StripWork<'w> {
    /// Computed into buffers for it to read.
    pub sources: &'w [Node],
    /// External views whose buffers it fills.
    pub targets: &'w [View],
    /// Whether the bands go from right to left, and the strips of each from the bottom up.
    pub backward: PerAxis<bool>,
    /// The widest band that it takes. `None` if it needs whole rows.
    pub widest: Option<i32>,
    /// The lanes of its vectors, if they run down the columns, which should then lie in different banks.
    pub column_lanes: Option<u32>,
    /// Whether the pixels of each source must lie side by side. If not, a channel is read where it lies.
    pub needs_planes: bool,
    /// Estimates of its cost.
    pub cycles_per_pixel: f64,
    pub loops_per_strip: f64,
    pub body: &'w mut dyn FnMut(&mut KernelBuilder, &Strip),
}

/// Some rows of a band of some images, on the chip. Each view has room for whole vectors in every row.
pub struct Strip {
    pub first_row: Val,
    pub first_column: Val,
    pub width: i32,
    /// Whether it lies at the left side of the image, and at the right.
    pub at_sides: [bool; 2],
    /// Whether it is the first of its band.
    pub is_first: Val,
    /// The rows that the views have. In the lowest strip only the first `rows` may lie in the image.
    pub height: i32,
    pub rows: Val,
    pub sources: Vec<View>,
    pub targets: Vec<View>,
}

/// One pass over the image.
struct TilePass<'p, 'a, 'w> {
    builder: &'p mut KernelBuilder<'a>,
    kernel: &'p Kernel,
    work: Option<StripWork<'w>>,
    buffers: TileBuffers,
    shape: TileShape,
    total: Option<FoldTotal>,
    slides: FxHashMap<Node, Slide>,
}

/// A tile, and which slot of the buffers holds it.
#[derive(Clone, Copy)]
struct Tile {
    corner: PerAxis<Val>,
    band: Band,
    slot: Val,
    /// How many tiles of its band come before it.
    number: Val,
}

/// The views of a tile's buffers, by what they hold.
#[derive(Default)]
struct TileViews {
    sources: Vec<(Node, View)>,
    queues: Vec<(Node, View)>,
    targets: Vec<(View, View)>,
}

impl AsMut<lir::Builder> for TilePass<'_, '_, '_> {
    fn as_mut(&mut self) -> &mut lir::Builder {
        &mut self.builder.lir
    }
}

impl Dsp {
    /// Runs `work` over an image, in the same pass as the queued stores if possible.
    pub fn for_each_strip(self, builder: &mut KernelBuilder, grid: Grid, work: StripWork) {
        builder
            .join_queue(grid, work.sources, |builder, kernel| _ = self.stream(builder, &kernel, Some(work)));
    }

    /// Runs a kernel as a pass, and returns the result of its fold as a scalar.
    pub fn stream(
        self,
        builder: &mut KernelBuilder,
        kernel: &Kernel,
        work: Option<StripWork>,
    ) -> Option<Val> {
        let mut buffers = buffers::of(builder, kernel, work.as_ref());
        if builder.passes.enabled(Pass::ModuloAccess) {
            channels::choose(builder, &mut buffers);
        }
        let runs_down = buffers.runs.iter().any(|run| run.window.axis == Axis::Y);
        let stages = buffers.all.iter().filter(|buffer| !buffer.is_transferred());
        let recomputed = stages.map(|buffer| buffer.halo.y).fold(0, i32::max);
        let lowest = if builder.style.always_lines { 0 } else { HIGH_HALO };
        let wants_lines = runs_down || recomputed > LOW_HALO || buffers.halo().y > lowest;
        let is_backward = work.as_ref().is_some_and(|work| work.backward.y);
        let obstacles = wants_lines.then(|| cuts::round_obstacles(builder, &buffers, is_backward));
        if let Some(stored) =
            obstacles.as_ref().filter(|it| !it.is_empty() && (runs_down || recomputed > HIGH_HALO))
        {
            return self.stream_after(builder, kernel, work, stored);
        }
        let has_lines = obstacles.is_some_and(|stored| stored.is_empty())
            && !is_backward
            && buffers.footprints().next().is_none();
        if has_lines || !buffers.runs.is_empty() {
            lines::plan(builder, &mut buffers, has_lines);
        }
        let mut shape = self.shape(builder, kernel, &buffers, work.as_ref(), Axis::X);
        let fits = shape::fits(builder, shape, &buffers);
        if (!fits || has_lines && shape.tile.x < shape.image.x)
            && let stored @ [_, ..] = &cuts::in_halves(builder, &buffers)[..]
            && (!fits || self.gains_by_cut(builder, kernel, &buffers, work.as_ref(), shape, stored))
        {
            return self.stream_after(builder, kernel, work, stored);
        }
        // A halo needs less memory than a ring.
        if has_lines && !runs_down && !fits {
            lines::plan(builder, &mut buffers, false);
            shape = self.shape(builder, kernel, &buffers, work.as_ref(), Axis::X);
        }
        let turned = work.is_none().then(|| self.shape_for_columns(builder, kernel, &buffers, shape));
        let shape = turned.flatten().unwrap_or(shape);
        if let Some(overwritten) = buffers.read_after_overwriting(shape) {
            return self.stream_through_copy(builder, kernel, work, overwritten);
        }
        let outer_origin = builder.lir.origin();
        builder.lir.set_origin(emit::origin_of(builder, kernel));
        builder.note(shape.describe(&buffers));
        buffers
            .branch
            .iter()
            .for_each(|branch| builder.note_at(builder.graph[branch.results[0]].origin, branch.describe()));
        patches::explain_loops(builder, &buffers.nodes, shape.tile.x);
        let slides = self.prepare_slides(builder, &buffers, shape);
        // Passes that change size come in chains, most of which are so short that a transfer's latency matters.
        let room = shape::room_for_tiles(builder).saturating_sub(shape.memory(&buffers));
        if buffers.footprints().next().is_some() && builder.passes.enabled(Pass::Schedule) {
            buffers.draining = overlap::skip_last_wait(&mut builder.lir, room / 2);
        }
        let mut pass = TilePass { builder, kernel, work, buffers, shape, total: None, slides };
        let footprints: Vec<_> = pass.buffers.footprints().collect();
        let bands = shape.bands().flat_map(|band| resample::split_band(&footprints, shape, band));
        let mut bands: Vec<Band> = bands.collect();
        if pass.goes_left() {
            bands.reverse();
        }
        for band in bands {
            pass.bands(band);
        }
        let folded = pass.total.take().map(|total| total.across_lanes(builder));
        builder.lir.set_origin(outer_origin);
        folded
    }

    /// Stores some images in a pass of their own first.
    fn stream_after(
        self,
        builder: &mut KernelBuilder,
        kernel: &Kernel,
        work: Option<StripWork>,
        images: &[Node],
    ) -> Option<Val> {
        let scope = builder.enter_scope();
        let allocate = |&node: &Node| {
            let storage = Storage::holding(builder.graph[node].kind, builder.graph[node].range);
            (builder.allocate(kernel.grid, storage), node)
        };
        let stores: Vec<(View, Node)> = images.iter().map(allocate).collect();
        let actions = stores.iter().map(|&(view, node)| Action::store(view, node)).collect();
        self.stream(builder, &Kernel { actions, ..*kernel }, None);
        for (view, node) in stores {
            let load = builder.load(kernel.grid, view, builder.graph[node].range);
            builder.remember(node, Derived::Stored, load);
        }
        let folded = self.stream(builder, kernel, work);
        builder.leave_scope(scope);
        folded
    }

    /// Reads a copy of a view whose pixels would be overwritten before they come in.
    fn stream_through_copy(
        self,
        builder: &mut KernelBuilder,
        kernel: &Kernel,
        work: Option<StripWork>,
        load: Node,
    ) -> Option<Val> {
        let scope = builder.enter_scope();
        let NodeInfo { kind, range, expr, .. } = builder.graph[load].clone();
        let view = builder.allocate(kernel.grid, Storage::holding(kind, range));
        let copy_of = |builder: &mut KernelBuilder, load: Node| {
            self.stream(builder, &Kernel { actions: vec![Action::store(view, load)], ..*kernel }, None);
        };
        let copy = if let NodeExpr::Resampled(source, resampling) = expr {
            let pixels = builder.load(kernel.grid, source, range);
            copy_of(builder, pixels);
            builder.resampled(kernel.grid, view, *resampling, range)
        } else {
            copy_of(builder, load);
            builder.load(kernel.grid, view, range)
        };
        builder.remember(load, Derived::Stored, copy);
        let folded = self.stream(builder, kernel, work);
        builder.leave_scope(scope);
        folded
    }
}

impl TilePass<'_, '_, '_> {
    fn bands(&mut self, band: Band) {
        if self.total.is_none() {
            self.total = FoldTotal::start(self.builder, self.kernel, self.shape);
        }
        for buffer in &mut self.buffers.all {
            let bytes = self.shape.bytes(buffer) * self.shape.slots(buffer);
            buffer.object = Some(self.builder.lir.object(Unit::Vector, bytes, Role::Scratch));
        }
        let last = band.start + (band.count - 1) * band.width;
        let (first, step) = if self.goes_left() { (last, -band.width) } else { (band.start, band.width) };
        let lir = &mut self.builder.lir;
        let (start, count) = (lir.int(first.into()), lir.int(band.count.into()));
        if band.count == 1 {
            return self.strips(band, start);
        }
        lir.begin_repeat(count, false);
        let left = lir.induction(start, step, Range::new(band.start.into(), last.into()));
        self.strips(band, left);
        self.builder.lir.end();
    }

    fn strips(&mut self, band: Band, left: Val) {
        let (count, zero) = (self.shape.steps(), self.builder.lir.int(0));
        self.keep_lasting_buffers(false);
        let (ahead, mut per_tile) = (self.shape.ahead, 0);
        for number in 0..ahead.max(1) {
            let place = self.builder.lir.int(number.into());
            let tile = self.tile(band, left, place);
            per_tile = self.start_inputs(tile, number == 0);
            // Empty transfers replace those of the tiles before the first, so that every wait has the same count.
            per_tile += if ahead > 0 { self.start_outputs(tile, false) } else { 0 };
        }
        if count == 1 {
            let only = self.tile(band, left, zero);
            self.builder.lir.await_transfers(0);
            self.compute(only);
            self.start_outputs(only, true);
        } else {
            let lir = &mut self.builder.lir;
            let times = lir.int(count.into());
            lir.begin_repeat(times, false);
            let number = lir.induction(zero, 1, Range::new(0, (count - 1).into()));
            let numbers = [0, 1, ahead].map(|further| lir.add(number, i64::from(further)));
            let [tile, next, furthest] = numbers.map(|number| self.tile(band, left, number));
            self.start_inputs(furthest, false);
            self.builder.lir.await_transfers(ahead as u32 * per_tile);
            self.compute(tile);
            self.start_outputs(tile, true);
            self.hand_on_halos(tile, next);
            self.builder.lir.end();
        }
        self.buffers.draining.drain(..).for_each(|object| self.builder.lir.keep(object));
        self.builder.lir.await_transfers(0);
        self.keep_lasting_buffers(true);
    }

    /// Marks as live the buffers that last from one tile to the next. Among line buffers that is all of them, since a
    /// tile may read one whose stage it has skipped.
    fn keep_lasting_buffers(&mut self, with_transfers: bool) {
        let has_lines = self.buffers.has_lines();
        for buffer in self.buffers.all.iter().filter(|it| has_lines || with_transfers && it.is_transferred())
        {
            self.builder.lir.keep(buffer.object());
        }
    }

    fn goes_left(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.backward.x)
    }

    fn is_backward(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.backward.y)
    }

    fn tile(&mut self, band: Band, left: Val, number: Val) -> Tile {
        let (backward, lir) = (self.is_backward(), &mut self.builder.lir);
        let place = if backward { lir.sub(i64::from(self.shape.strips() - 1), number) } else { number };
        let place = lir.sub(place, i64::from(self.shape.early_tiles()));
        let top = lir.mul(place, i64::from(self.shape.tile.y));
        Tile {
            corner: PerAxis::new(left, top),
            band,
            number,
            slot: lir.rem(number, i64::from(self.shape.ahead) + 1),
        }
    }

    fn compute(&mut self, tile: Tile) {
        let scope = self.builder.enter_scope();
        let outer_corner = self.builder.corner.replace(tile.corner);
        let (leading, others): (Vec<_>, Vec<_>) =
            self.buffers.all.iter().cloned().partition(|buffer| buffer.head_start() > 0);
        let mut views = TileViews::default();
        self.fill_buffers(tile, leading, &mut views);
        let early_tiles = self.shape.early_tiles();
        self.in_tiles(tile, Span { low: early_tiles, high: i32::MAX }, |pass| {
            let mut tile = tile;
            if early_tiles > 0 {
                tile.corner.y = pass.builder.lir.assume(tile.corner.y, Range::NATURAL);
                tile.number = pass.builder.lir.assume(tile.number, Range::new(early_tiles.into(), i64::MAX));
            }
            pass.fill_buffers(tile, others, &mut views);
            pass.finish_tile(tile, &views);
        });
        self.builder.corner = outer_corner;
        self.builder.leave_scope(scope);
    }

    fn fill_buffers(&mut self, tile: Tile, buffers: Vec<TileBuffer>, views: &mut TileViews) {
        let TileViews { sources, queues, targets } = views;
        for buffer in buffers {
            if buffer.is_split && buffer.comes_in() {
                self.sort_rows(tile, &buffer, true);
            }
            match buffer.content {
                Content::Input(ref loads) => {
                    for &load in loads {
                        let external = self.builder.graph[load].expr.view().expect("an input is a load");
                        let view = self.channel(&buffer, tile, external);
                        self.stand_for(load, view);
                        sources.push((load, view));
                    }
                }
                Content::Footprint(ref footprint) => self.read_footprint(tile, &buffer, footprint),
                Content::Computed(node) | Content::Slid(node) => {
                    let view = self.view(&buffer, tile, 0);
                    self.earlier_stage(tile, &buffer, node, view);
                    self.stand_for(node, view);
                    sources.push((node, view));
                }
                Content::Regrouped(node) => sources.push((node, self.view(&buffer, tile, 0))),
                Content::Outcome(node) => self.run_loop(tile, node),
                Content::Waiting(_) | Content::Resampled(_) | Content::Delays(..) => {}
                Content::Queue(node) => queues.push((node, self.view(&buffer, tile, 0))),
                Content::Output { ref views, .. } => {
                    targets.extend(views.iter().map(|&view| (view, self.channel(&buffer, tile, view))));
                }
            }
            if let Some(summed) = running::narrowly_summed(self.builder, &self.buffers, &buffer) {
                self.clear_above(tile, &buffer, summed);
            }
            if let Some(padded) = buffer.padded {
                let view = self.view(&buffer, tile, 0);
                self.apply_borders(tile, &buffer, view, padded);
                self.stand_for(padded, view);
            }
        }
    }

    /// Runs the kernel's actions and the routine's work.
    fn finish_tile(&mut self, tile: Tile, TileViews { sources, queues, targets }: &TileViews) {
        if let Some(branch) = self.buffers.branch.clone().filter(|branch| branch.pays()) {
            let places = |nodes: &[Node]| -> Vec<QueuedLayout> {
                nodes
                    .iter()
                    .map(|&node| QueuedLayout { spread: latest(sources, node), queue: latest(queues, node) })
                    .collect()
            };
            let (operands, results) = (places(&branch.operands), places(&branch.results));
            self.regroup(tile, &branch, latest(sources, branch.condition), &operands, &results);
            branch
                .results
                .iter()
                .zip(results)
                .for_each(|(&node, places)| self.stand_for(node, places.spread));
        }
        let on_chip = |view: View| latest(targets, view);
        let actions = self.kernel.actions.iter().map(|&action| match action {
            Action::Store { view, offset, value, guard } => {
                Action::Store { view: on_chip(view), offset, value, guard }
            }
            other => other,
        });
        self.last_stage(tile, actions.collect());
        if let Some(work) = &mut self.work {
            let strip = Strip {
                first_row: tile.corner.y,
                first_column: tile.corner.x,
                width: tile.band.width,
                at_sides: [tile.band.start == 0, tile.band.start + tile.band.width == self.shape.image.x],
                is_first: self.builder.lir.eq(tile.number, i64::from(self.shape.early_tiles())),
                height: self.shape.tile.y,
                rows: self.shape.rows_inside(&mut self.builder.lir, tile.corner.y),
                sources: self.buffers.sources.iter().map(|&node| latest(sources, node)).collect(),
                targets: work.targets.iter().map(|&view| on_chip(view)).collect(),
            };
            (work.body)(self.builder, &strip);
        }
        for buffer in self.buffers.all.clone().iter().filter(|buffer| buffer.is_split && buffer.goes_out()) {
            self.sort_rows(tile, buffer, false);
        }
    }

    /// From here on, the tile reads `node` from `view`.
    fn stand_for(&mut self, node: Node, view: View) {
        let grid = Grid { channels: self.kernel.grid.channels, ..self.shape.grid() };
        let load = self.builder.load(grid, view, self.builder.graph[node].range);
        self.builder.remember(node, Derived::Stored, load);
    }

    /// The part of a buffer that holds an external view.
    fn channel(&mut self, buffer: &TileBuffer, tile: Tile, external: View) -> View {
        let offset = self.builder.layout(external).offset - buffer.external().offset;
        self.view(buffer, tile, offset)
    }

    fn view(&mut self, buffer: &TileBuffer, tile: Tile, channel_offset: i32) -> View {
        let layout = self.shape.layout(buffer);
        let layout = match buffer.is_split {
            true => self.shape.plane(buffer, channel_offset),
            false => Addressing { offset: layout.offset + channel_offset, ..layout },
        };
        let view = self.builder.view_of(layout, buffer.storage);
        self.builder.views[view].base = Some(self.slot_start(buffer, tile));
        view
    }

    /// The byte offset of the tile's slot in a buffer's object.
    fn slot_start(&mut self, buffer: &TileBuffer, tile: Tile) -> Val {
        if let Some(lines) = buffer.ring() {
            let place = self.builder.lir.rem(tile.number, i64::from(self.shape.ring_tiles(buffer, lines)));
            return self
                .builder
                .lir
                .mul(place, i64::from(self.shape.tile.y) * self.shape.row_bytes(buffer) as i64);
        }
        let bytes = if self.shape.slots(buffer) > 1 { self.shape.bytes(buffer) } else { 0 };
        buffer.start.unwrap_or_else(|| self.builder.lir.mul(tile.slot, bytes as i64))
    }
}

/// The buffer's view that was last given to `key`.
fn latest<K: PartialEq>(views: &[(K, View)], key: K) -> View {
    views.iter().rfind(|(known, _)| *known == key).expect("it has a buffer").1
}
