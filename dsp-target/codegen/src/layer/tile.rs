//! The tile of a layer. All tiles have one size, so the last along each axis moves back to end at the image's edge.

use ir::{Axis, Storage};
use kernel::graph::{Addressing, KernelBuilder};
use kernel::layer::{Blocking, LayerCall, Planes};
use lir::{Builder, Object, Val};
use plan::{PerAxis, Point, Reach};

use super::Images;
use crate::dsp::Dsp;

/// The share of the memory that the buffers may take.
const MEMORY_SHARE: f64 = 0.95;
/// About how many loops a tile starts for each of its sources and results.
const LOOPS_PER_PLANE: f64 = 1.0;

#[derive(Clone, Copy)]
pub struct Tile {
    pub image: Point,
    pub size: Point,
    pub reach: Reach,
    /// The cells of a plane of sources, and of a plane of results.
    pub cells_in: i32,
    pub cells_out: i32,
    lanes: u32,
}

impl Tile {
    pub fn best(
        dsp: Dsp,
        builder: &KernelBuilder,
        call: &LayerCall,
        blocking: Blocking,
        images: [&Images; 2],
    ) -> Self {
        let (image, reach, costs) = (dsp.size, call.reach(), builder.costs);
        let (storage, sources) = (call.factor_storage(builder), call.layer.sources() as i32);
        let (lanes, block) = (costs.lanes(), blocking.lanes * blocking.cells.x as u32);
        let granule =
            (1..).map(|times| times * block).find(|it| it.is_multiple_of(lanes)).expect("there is one");
        let of_size = |size: Point| {
            let pitch = (size.x + reach.x.growth()) as u32;
            let cells_in = pitch * (size.y + reach.y.growth()) as u32 + 2 * reach.x.growth() as u32;
            let (cells_in, cells_out) =
                (cells_in.next_multiple_of(lanes), (pitch * size.y as u32).next_multiple_of(granule));
            Self { image, size, reach, cells_in: cells_in as i32, cells_out: cells_out as i32, lanes }
        };
        let room = (costs.memory as f64 * MEMORY_SHARE) as u64;
        let fits = |tile: &Self| {
            tile.bytes(images, sources, storage).iter().sum::<u64>() + builder.resident_bytes <= room
        };
        let [splitting, joining] = images
            .map(|it| it.bundles.iter().map(|&bundle| it.channels(bundle, 0).cycles(lanes)).sum::<f64>());
        let preparing = f64::from(sources) * f64::from(storage.bytes()) / f64::from(lanes);
        let cycles = |tile: &Self| {
            let (inward, outward) = (f64::from(tile.cells_in), f64::from(tile.cells_out));
            let moving = |images: &Images, cells: f64| {
                cells * f64::from(images.count()) * f64::from(images.storage.bytes())
                    / dsp.dma.bytes_per_cycle
            };
            let moving = moving(images[0], inward) + moving(images[1], outward) + dsp.dma.latency;
            let loops = LOOPS_PER_PLANE * f64::from(sources + images[1].count()) * costs.loop_overhead;
            let computing = inward * (splitting + preparing) + outward * (blocking.cycles + joining) + loops;
            tile.counts().area() as f64 * computing.max(moving) + computing.min(moving)
        };
        // The sides that cut the image evenly, from the least.
        let sides = |axis: Axis| {
            let mut sides =
                Vec::from_iter((1..=image[axis]).rev().map(|count| (image[axis] + count - 1) / count));
            sides.dedup();
            sides
        };
        let heights = sides(Axis::Y);
        let tiles = sides(Axis::X).into_iter().flat_map(|width| {
            heights.iter().map(move |&height| of_size(Point::new(width, height))).take_while(fits)
        });
        tiles.min_by(|a, b| cycles(a).total_cmp(&cycles(b))).unwrap_or_else(|| of_size(Point::ONE))
    }

    /// The bytes of the buffers: for arriving sources, a spare one, for the factors, the sums, and leaving results.
    pub fn bytes(self, [sources, results]: [&Images; 2], factors: i32, storage: Storage) -> [u64; 5] {
        let bytes = |planes: i32, cells: i32, storage: Storage| {
            planes as u64 * cells as u64 * u64::from(storage.bytes())
        };
        let arriving = bytes(sources.count(), self.cells_in, sources.storage);
        let leaving = bytes(results.count(), self.cells_out, results.storage);
        // The last vectors of results read past the last plane.
        let beyond = bytes(1, self.cells_out - self.pitch() * self.size.y, storage);
        let sizes = [
            arriving,
            arriving.max(leaving),
            bytes(factors, self.cells_in, storage) + beyond,
            leaving,
            leaving,
        ];
        // A load reads a whole register, however few its lanes are.
        sizes.map(|bytes| bytes + u64::from(self.lanes))
    }

    /// The cells from one row to the next.
    pub fn pitch(self) -> i32 {
        self.size.x + self.reach.x.growth()
    }

    /// The cell of a plane of sources at which the margins start. A transfer may spill into those before it.
    pub fn first_cell(self) -> i32 {
        self.reach.x.growth()
    }

    pub fn first_pixel(self) -> i32 {
        self.first_cell() - self.reach.x.low - self.reach.y.low * self.pitch()
    }

    pub fn planes(self, object: Object, storage: Storage, count: i32, cells: i32) -> Planes {
        let bytes = storage.bytes() as i32;
        Planes {
            layout: Addressing::dense(object, self.pitch(), bytes),
            storage,
            count,
            pitch: cells * bytes,
        }
    }

    pub fn counts(self) -> Point {
        Point::from_fn(|axis| (self.image[axis] + self.size[axis] - 1) / self.size[axis])
    }

    /// The first pixel of the tile with a number.
    pub fn corner(self, lir: &mut Builder, number: Val) -> PerAxis<Val> {
        let across = i64::from(self.counts().x);
        let place = PerAxis::new(lir.rem(number, across), lir.div(number, across));
        PerAxis::from_fn(|axis| {
            let start = lir.mul(place[axis], i64::from(self.size[axis]));
            lir.min(start, i64::from(self.image[axis] - self.size[axis]))
        })
    }
}
