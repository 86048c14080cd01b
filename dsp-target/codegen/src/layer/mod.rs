//! Runs a layer as a pass of its own. Each tile comes in, is split into planes, multiplied, joined and sent out.
//!
//! The rows of a plane follow each other with their margins, and vectors run straight on through them. The products
//! neither read the buffer that a tile comes into nor write the one that it leaves from, so transfers overlap them.
//!
//! | Step | Module |
//! |---|---|
//! | Choose the tile | `tile` |
//! | Move it in and out, and apply the border rule | `transfers` |

mod tile;
mod transfers;

use ir::{Axis, Range, Storage};
use kernel::graph::{Addressing, KernelBuilder, View};
use kernel::layer::{Blocking, Channels, LayerCall, Planes, Products};
use lir::{Builder, Object, Place, Role, Unit};
use plan::{Point, Reach};

use self::tile::Tile;
use crate::dsp::Dsp;
use crate::stream::copies;

/// The block is chosen for a tile of about so many pixels.
const TYPICAL_TILE: i64 = 1536;

/// An external image with all its channels, and the first of their planes on the chip.
#[derive(Clone, Copy)]
struct Bundle {
    pixels: Addressing,
    channels: i32,
    plane: i32,
}

/// The sources or the results.
struct Images {
    bundles: Vec<Bundle>,
    /// The plane of each view.
    planes: Vec<i32>,
    storage: Storage,
}

impl Dsp {
    pub fn run_layer(self, builder: &mut KernelBuilder, call: &LayerCall) -> Vec<View> {
        let views: Vec<View> = (0..call.layer.results() as i32)
            .map(|channel| match call.output.map(|output| builder.layout(output)) {
                Some(first) => {
                    let offset = first.offset + channel * call.storage.bytes() as i32;
                    builder.view_of(Addressing { offset, ..first }, call.storage)
                }
                None => builder.allocate_in_memory(call.grid, call.storage, Reach::default()),
            })
            .collect();
        let (sources, results) = (Images::of(builder, &call.sources), Images::of(builder, &views));
        let blocking =
            Blocking::best(builder, call, Point::new(self.size.area().min(TYPICAL_TILE) as i32, 1));
        let tile = Tile::best(self, builder, call, blocking, [&sources, &results]);
        let (lanes, storage) = (builder.costs.lanes(), call.factor_storage(builder));
        let lir = &mut builder.lir;
        let sizes = tile.bytes([&sources, &results], call.layer.sources() as i32, storage);
        let [arriving, spare, factors, sums, leaving] =
            sizes.map(|bytes| lir.object(Unit::Vector, bytes, Role::Scratch));
        let factors = tile.planes(factors, storage, call.layer.sources() as i32, tile.cells_in);
        let centre = Addressing { offset: tile.first_pixel() * storage.bytes() as i32, ..factors.layout };
        let products = Products::new(lir, call, blocking, Planes { layout: centre, ..factors });
        let fetched = products.table.map(|table| [builder.lir.move_to_external_memory(table), table]);
        copies::copy_objects(builder, fetched);
        builder.note(products.describe());
        builder.note(format!(
            "tiles of {} x {} pixels are split into planes on the chip",
            tile.size.x, tile.size.y
        ));

        let lir = &mut builder.lir;
        let (outer_lanes, [zero, one], count) =
            (lir.set_lanes(lanes), [0, 1].map(|it| lir.int(it)), tile.counts().area());
        lir.keep(leaving);
        tile.fetch(lir, call.border(), &sources, arriving, zero, one);
        lir.await_transfers(0);
        let times = lir.int(count);
        lir.begin_repeat(times, false);
        let number = lir.induction(zero, 1, Range::new(0, count - 1));
        lir.await_transfers(results.bundles.len() as u32);
        let runs = sources.split(lir, tile, [arriving, spare]);
        call.prepare(lir, &runs, factors, Point::new(tile.cells_in / lanes as i32, 1));
        tile.fill_border(lir, call.border(), factors, number);
        let (next, left) = (lir.add(number, 1), lir.sub(count - 1, number));
        let (next, is_wanted) = (lir.min(next, count - 1), lir.min(left, 1));
        tile.fetch(lir, call.border(), &sources, arriving, next, is_wanted);
        let planes = tile.planes(sums, call.storage, call.layer.results() as i32, tile.cells_out);
        products.emit(lir, planes, Point::new(tile.cells_out / blocking.lanes as i32, 1));
        // The last tile's results started before the next tile's sources.
        lir.await_transfers(1);
        results.join(lir, tile, [sums, spare], leaving);
        tile.send(lir, &results, leaving, number);
        lir.end();
        lir.set_lanes(outer_lanes);
        copies::finish_copies(builder, &[arriving, leaving]);
        views
    }
}

fn start_of(object: Object, offset: i32) -> Place {
    Place { object, index: None, offset }
}

impl Images {
    fn of(builder: &KernelBuilder, views: &[View]) -> Self {
        let mut images =
            Self { bundles: Vec::new(), planes: Vec::new(), storage: builder.views[views[0]].storage };
        for &view in views {
            let (layout, bytes) = (builder.layout(view), images.storage.bytes() as i32);
            let within = layout.offset % layout.strides[Axis::X];
            let pixels = Addressing { offset: layout.offset - within, ..layout };
            let known = images.bundles.iter().find(|bundle| bundle.pixels == pixels).copied();
            let bundle =
                known.unwrap_or(Bundle { pixels, channels: layout.strides.x / bytes, plane: images.count() });
            images.bundles.extend(known.is_none().then_some(bundle));
            images.planes.push(bundle.plane + within / bytes);
        }
        images
    }

    /// How many planes they take on the chip.
    fn count(&self) -> i32 {
        self.bundles.last().map_or(0, |last| last.plane + last.channels)
    }

    fn channels(&self, bundle: Bundle, pixels: i32) -> Channels {
        Channels { count: bundle.channels, pixels, storage: self.storage }
    }

    /// Splits what has come into the first object, and returns the planes of the views.
    fn split(&self, lir: &mut Builder, tile: Tile, objects: [Object; 2]) -> Vec<Planes> {
        let (pitch, mut all) = (tile.cells_in * self.storage.bytes() as i32, Vec::new());
        for &bundle in &self.bundles {
            let place = self
                .channels(bundle, tile.cells_in)
                .split(lir, objects.map(|it| start_of(it, bundle.plane * pitch)));
            let planes = tile.planes(place.object, self.storage, self.count(), tile.cells_in);
            all.extend((0..bundle.channels).map(|channel| planes.channel(bundle.plane + channel)));
        }
        Planes::runs(self.planes.iter().map(|&plane| all[plane as usize]), self.storage)
    }

    /// Results are either the channels of one image, or an image each.
    fn join(&self, lir: &mut Builder, tile: Tile, objects: [Object; 2], target: Object) {
        let pixels = tile.cells_out * self.bundles.len() as i32;
        self.channels(self.bundles[0], pixels).join(
            lir,
            objects.map(|it| start_of(it, 0)),
            start_of(target, 0),
        );
    }
}
