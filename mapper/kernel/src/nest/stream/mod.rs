//! Runs a nest over images that lie in external memory, as one pass of tiles through the vector unit.
//!
//! While one tile is computed, the next ones come in and those before go out. A template's source that is
//! computed stays on the chip: each tile computes as much of it as the later stages read.
//!
//! | Step | Module |
//! |---|---|
//! | Find the buffers, and how far each reaches past the tile | `buffers` |
//! | Choose the tile | `shape` |
//! | Move tiles in and out | `transfers` |
//! | Apply border rules, and keep junk from running sums | `borders`, `running` |
//! | Run each stage | `stage` |
//! | Choose its lanes, together with its loops | `vectors` |
//! | Compute a costly branch for only the pixels that take it | `branch`, `regroup` |
//! | Run a loop of pixel operations on registers, or for only the pixels still in it | `loops`, `rounds`, `queues` |
//! | Take each tile through several steps of a loop | `time` |
//! | Move scalars, tables and rectangles | `copies` |

mod borders;
mod branch;
mod buffers;
mod copies;
mod loops;
mod queues;
mod regroup;
mod rounds;
mod running;
mod shape;
mod stage;
mod time;
mod transfers;
mod vectors;

use ir::{Axis, Range};

use self::buffers::{Buffer, Buffers, Content};
use self::regroup::Places;
use self::shape::{Band, Shape};
use self::stage::Total;
pub use self::time::{Refusal, Step, TimeLoop};
use super::{Derived, Grid, Layout, Nest, Nests, Node, PerAxis, Plane, Sink};
use crate::lir::Val;
use crate::lir::{Role, Unit};

/// Work that a target does on each strip of whole rows, after the nest's own.
pub struct StripWork<'w> {
    /// Computed into buffers for it to read.
    pub sources: &'w [Node],
    /// External planes whose buffers it fills.
    pub targets: &'w [Plane],
    /// Whether the strips go from the bottom up.
    pub backward: bool,
    /// Whether its vectors run down the columns of the targets, which should then lie in different banks.
    pub by_columns: bool,
    /// About how long it takes.
    pub cycles_per_pixel: f64,
    pub body: &'w mut dyn FnMut(&mut Nests, &Strip),
}

/// Whole rows of some images, on the chip. Each plane has room for whole vectors in every row.
pub struct Strip {
    pub first_row: Val,
    /// The rows that the planes have. In the lowest strip only the first `rows` may lie in the image.
    pub height: i32,
    pub rows: Val,
    pub sources: Vec<Plane>,
    pub targets: Vec<Plane>,
}

/// One pass over the image.
struct Pass<'p, 'a, 'w> {
    nests: &'p mut Nests<'a>,
    nest: &'p Nest,
    work: Option<StripWork<'w>>,
    buffers: Buffers,
    shape: Shape,
    total: Option<Total>,
}

/// A tile, and which slot of the buffers holds it.
#[derive(Clone, Copy)]
struct Tile {
    corner: PerAxis<Val>,
    band: Band,
    slot: Val,
}

impl Nests<'_> {
    /// Runs `work` over an image, in one pass with the stores that wait if it can.
    pub fn for_each_strip(&mut self, grid: Grid, work: StripWork) {
        self.join_batch(grid, work.sources, |nests, nest| _ = nests.stream(&nest, Some(work)));
    }

    /// Gives the result of the nest's fold, as a scalar.
    pub(super) fn stream(&mut self, nest: &Nest, work: Option<StripWork>) -> Option<Val> {
        let buffers = self.buffers(nest, work.as_ref());
        let shape = self.shape(nest, &buffers, work.as_ref(), Axis::X);
        let turned = work.is_none().then(|| self.shape_for_columns(nest, &buffers, shape));
        let shape = turned.flatten().unwrap_or(shape);
        if let Some(overwritten) = buffers.read_after_overwriting(shape) {
            return self.stream_through_copy(nest, work, overwritten);
        }
        let outer_origin = self.lir.origin();
        self.lir.set_origin(self.origin_of(nest));
        self.note(shape.describe(&buffers));
        buffers
            .branch
            .iter()
            .for_each(|branch| self.note_at(self.graph[branch.results[0]].origin, branch.describe()));
        self.explain_loops(&buffers.nodes, shape.tile.x);
        let mut pass = Pass { nests: self, nest, work, buffers, shape, total: None };
        for band in shape.bands() {
            pass.bands(band);
        }
        let folded = pass.total.take().map(|total| total.across_lanes(self));
        self.lir.set_origin(outer_origin);
        folded
    }

    /// Reads a copy of a plane whose halos would be overwritten before they come in.
    fn stream_through_copy(&mut self, nest: &Nest, work: Option<StripWork>, load: Node) -> Option<Val> {
        let scope = self.enter_scope();
        let (kind, range) = (self.graph[load].kind, self.graph[load].range);
        let plane = self.plane(nest.grid, super::storage_for(kind, range));
        self.stream(&Nest { sinks: vec![Sink::store(plane, load)], ..*nest }, None);
        let copy = self.load(nest.grid, plane, range);
        self.remember(load, Derived::Stored, copy);
        let folded = self.stream(nest, work);
        self.leave_scope(scope);
        folded
    }
}

impl Pass<'_, '_, '_> {
    fn bands(&mut self, band: Band) {
        if self.total.is_none() {
            self.total = Total::start(self.nests, self.nest, self.shape);
        }
        for buffer in &mut self.buffers.all {
            let bytes = self.shape.bytes(buffer) * self.shape.slots(buffer);
            buffer.object = Some(self.nests.lir.object(Unit::Vector, bytes, Role::Scratch));
        }
        let (lir, last) = (&mut self.nests.lir, band.start + (band.count - 1) * band.width);
        let (start, count) = (lir.int(band.start.into()), lir.int(band.count.into()));
        if band.count == 1 {
            return self.strips(band, start);
        }
        lir.begin_repeat(count, false);
        let left = lir.induction(start, band.width, Range::new(band.start.into(), last.into()));
        self.strips(band, left);
        self.nests.lir.end();
    }

    fn strips(&mut self, band: Band, left: Val) {
        let (count, zero) = (self.shape.strips(), self.nests.lir.int(0));
        let (ahead, mut per_tile) = (self.shape.ahead, 0);
        for number in 0..ahead.max(1) {
            let place = self.nests.lir.int(number.into());
            let tile = self.tile(band, left, place);
            per_tile = self.start_inputs(tile, number == 0);
            // Empty transfers stand for the tiles before the first, so that every wait counts the same.
            per_tile += if ahead > 0 { self.start_outputs(tile, false) } else { 0 };
        }
        if count == 1 {
            let only = self.tile(band, left, zero);
            self.nests.lir.await_transfers(0);
            self.compute(only);
            self.start_outputs(only, true);
        } else {
            let lir = &mut self.nests.lir;
            let times = lir.int(count.into());
            lir.begin_repeat(times, false);
            let number = lir.induction(zero, 1, Range::new(0, (count - 1).into()));
            let numbers = [0, 1, ahead].map(|further| lir.add(number, i64::from(further)));
            let [tile, next, furthest] = numbers.map(|number| self.tile(band, left, number));
            self.start_inputs(furthest, false);
            self.nests.lir.await_transfers(ahead as u32 * per_tile);
            self.compute(tile);
            self.start_outputs(tile, true);
            self.hand_on_halos(tile, next);
            self.nests.lir.end();
        }
        self.nests.lir.await_transfers(0);
        for buffer in self.buffers.all.iter().filter(|buffer| buffer.is_transferred()) {
            self.nests.lir.keep(buffer.object());
        }
    }

    fn is_backward(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.backward)
    }

    fn tile(&mut self, band: Band, left: Val, number: Val) -> Tile {
        let (backward, lir) = (self.is_backward(), &mut self.nests.lir);
        let place = if backward { lir.sub(i64::from(self.shape.strips() - 1), number) } else { number };
        let top = lir.mul(place, i64::from(self.shape.tile.y));
        Tile { corner: PerAxis::new(left, top), band, slot: lir.rem(number, i64::from(self.shape.ahead) + 1) }
    }

    fn compute(&mut self, tile: Tile) {
        let scope = self.nests.enter_scope();
        let outer_corner = self.nests.corner.replace(tile.corner);
        let (mut sources, mut queues, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for buffer in self.buffers.all.clone() {
            match buffer.content {
                Content::Input(ref loads) => {
                    for &load in loads {
                        let external = self.nests.graph[load].expr.plane().expect("an input is a load");
                        let plane = self.channel(&buffer, tile, external);
                        self.stand_for(load, plane);
                        sources.push((load, plane));
                    }
                }
                Content::Computed(node) => {
                    let plane = self.view(&buffer, tile, 0);
                    self.stage(tile, buffer.halo, vec![Sink::store(plane, node)]);
                    self.stand_for(node, plane);
                    sources.push((node, plane));
                }
                Content::Regrouped(node) => sources.push((node, self.view(&buffer, tile, 0))),
                Content::Outcome(node) => self.run_loop(tile, node),
                Content::Waiting(_) => {}
                Content::Queue(node) => queues.push((node, self.view(&buffer, tile, 0))),
                Content::Output { ref planes, .. } => {
                    targets.extend(planes.iter().map(|&plane| (plane, self.channel(&buffer, tile, plane))));
                }
            }
            if let Some(summed) = self.nests.narrowly_summed(&self.buffers, &buffer) {
                self.clear_above(tile, &buffer, summed);
            }
            if let Some(padded) = buffer.padded {
                let plane = self.view(&buffer, tile, 0);
                self.apply_borders(tile, &buffer, plane, padded);
                self.stand_for(padded, plane);
            }
        }
        if let Some(branch) = self.buffers.branch.clone().filter(|branch| branch.pays()) {
            let places = |nodes: &[Node]| -> Vec<Places> {
                nodes
                    .iter()
                    .map(|&node| Places { spread: latest(&sources, node), queue: latest(&queues, node) })
                    .collect()
            };
            let (operands, results) = (places(&branch.operands), places(&branch.results));
            self.regroup(tile, &branch, latest(&sources, branch.condition), &operands, &results);
            branch
                .results
                .iter()
                .zip(results)
                .for_each(|(&node, places)| self.stand_for(node, places.spread));
        }
        let on_chip = |plane: Plane| latest(&targets, plane);
        let sinks = self.nest.sinks.iter().map(|&sink| match sink {
            Sink::Store { plane, offset, value, guard } => {
                Sink::Store { plane: on_chip(plane), offset, value, guard }
            }
            other => other,
        });
        self.last_stage(tile, sinks.collect());
        if let Some(work) = &mut self.work {
            let strip = Strip {
                first_row: tile.corner.y,
                height: self.shape.tile.y,
                rows: self.shape.rows_inside(&mut self.nests.lir, tile.corner.y),
                sources: self.buffers.sources.iter().map(|&node| latest(&sources, node)).collect(),
                targets: work.targets.iter().map(|&plane| on_chip(plane)).collect(),
            };
            (work.body)(self.nests, &strip);
        }
        self.nests.corner = outer_corner;
        self.nests.leave_scope(scope);
    }

    /// From here on, the tile reads `node` from `plane`.
    fn stand_for(&mut self, node: Node, plane: Plane) {
        let load = self.nests.load(self.shape.grid(), plane, self.nests.graph[node].range);
        self.nests.remember(node, Derived::Stored, load);
    }

    /// The part of a buffer that stands for an external plane.
    fn channel(&mut self, buffer: &Buffer, tile: Tile, external: Plane) -> Plane {
        let offset = self.nests.layout(external).offset - buffer.external().offset;
        self.view(buffer, tile, offset)
    }

    fn view(&mut self, buffer: &Buffer, tile: Tile, channel_offset: i32) -> Plane {
        let layout = self.shape.layout(buffer);
        let plane =
            self.nests.view(Layout { offset: layout.offset + channel_offset, ..layout }, buffer.storage);
        self.nests.planes[plane].base = Some(self.slot_start(buffer, tile));
        plane
    }

    /// How many bytes into its object the tile's slot of a buffer starts.
    fn slot_start(&mut self, buffer: &Buffer, tile: Tile) -> Val {
        let bytes = if self.shape.slots(buffer) > 1 { self.shape.bytes(buffer) } else { 0 };
        buffer.start.unwrap_or_else(|| self.nests.lir.mul(tile.slot, bytes as i64))
    }
}

/// The buffer's plane that was last given to `key`.
fn latest<K: PartialEq>(planes: &[(K, Plane)], key: K) -> Plane {
    planes.iter().rfind(|(known, _)| *known == key).expect("it has a buffer").1
}
