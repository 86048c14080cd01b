//! Bool images as rows of bits in external memory, 32 pixels to a word and the first in the lowest bit.

use codegen::mir::{Role, Unit};
use ir::{Kind, Pass, Range, Storage};
use kernel::graph::{Addressing, EACH_BYTE, Grid, KernelBuilder, Node, View, WORD_BYTES};
use lir::{Place, TransferInfo, TransferRows, Val, Var};
use plan::{PerAxis, Point};

use crate::dsp::Dsp;
use crate::stream::{Strip, StripWork, copies};
use crate::walk::{Order, for_each_column};

pub const WORD_BITS: i32 = 32;
/// Moves bit 0 of each byte of a word to the low half of the top byte.
const GATHER_BITS: i64 = 0x0102_0408;
/// Moves each of the four lowest bits to bit 0 of a byte.
const SPREAD_BITS: i64 = 0x0020_4081;
/// A strip's bits take an eighth of the room of its bools.
const MEMORY_SHARE: u64 = 8;

impl Dsp {
    pub fn word_grid(self) -> Grid {
        Grid { extent: Point::new((self.size.x + WORD_BITS - 1) / WORD_BITS, self.size.y), ..self.grid() }
    }

    /// Packs bool images. The bits past the end of each row are clear. Also tells whether the first has any pixel.
    pub fn pack<const N: usize>(self, builder: &mut KernelBuilder, images: [Node; N]) -> ([View; N], Val) {
        let (lanes, zero) = (builder.costs.word_lanes(), builder.lir.int(0));
        builder.lir.set_lanes(lanes);
        let seen = builder.lir.variable(Kind::Int, Unit::Vector, Range::of(Storage::U32));
        builder.lir.set(seen, zero);
        builder.lir.set_lanes(0);
        let views = images.map(|_| builder.allocate(self.word_grid(), Storage::U32));
        self.by_bytes_of_bits(builder, &images, &[], &mut |builder, strip| {
            let mut buffers = Vec::new();
            for (&bools, &view) in strip.sources.iter().zip(&views) {
                let bits = self.bit_buffer(builder, strip);
                self.for_each_byte(builder, strip, [bools, bits], |builder, quads, place, valid| {
                    let (quads, lir) = (load_quads(builder, quads), &mut builder.lir);
                    let [low, high] = [0, 1].map(|half| {
                        let quad = quads[half];
                        let Some(valid) = valid else { return lir.assume(quad, Range::new(0, EACH_BYTE)) };
                        let bytes = |lane: i64| (valid - 8 * lane - 4 * half as i64).clamp(0, 4);
                        let inside = lir.each_lane(|lane| EACH_BYTE & ((1 << (8 * bytes(lane))) - 1));
                        lir.and(quad, inside)
                    });
                    let high = lir.mul(high, 16);
                    let both = lir.add(low, high);
                    if view == views[0] {
                        let so_far = lir.get(seen);
                        let so_far = lir.or(so_far, both);
                        lir.set(seen, so_far);
                    }
                    let gathered = lir.mul(both, GATHER_BITS);
                    let byte = lir.shr(gathered, 24);
                    lir.store(place, Storage::U8, byte, None);
                });
                self.move_bits(builder, strip, [bits, view], false);
                buffers.push(builder.layout(bits).object);
            }
            copies::finish_copies(builder, &buffers);
        });
        (views, self.is_any_set(builder, seen))
    }

    /// Whether a vector of words has any bit.
    pub fn is_any_set(self, builder: &mut KernelBuilder, words: Var) -> Val {
        let lir = &mut builder.lir;
        lir.set_lanes(builder.costs.word_lanes());
        let words = lir.get(words);
        let is_set = lir.ne(words, 0);
        let is_set = lir.any_lane(is_set, None);
        lir.set_lanes(0);
        is_set
    }

    /// Unpacks into `home`, unless other channels lie between its pixels.
    pub fn unpack(self, builder: &mut KernelBuilder, view: View, home: View) -> Node {
        let is_dense = builder.layout(home).strides.x == 1;
        let image = if is_dense { home } else { builder.allocate(self.grid(), Storage::Bool) };
        self.by_bytes_of_bits(builder, &[], &[image], &mut |builder, strip| {
            let bits = self.bit_buffer(builder, strip);
            self.move_bits(builder, strip, [bits, view], true);
            builder.lir.await_transfers(0);
            self.for_each_byte(builder, strip, [strip.targets[0], bits], |builder, quads, place, valid| {
                let lir = &mut builder.lir;
                let byte = lir.load(place, Storage::U8);
                let bools = [lir.and(byte, 15), lir.shr(byte, 4)].map(|nibble| {
                    let copies = lir.mul(nibble, SPREAD_BITS);
                    lir.and(copies, EACH_BYTE)
                });
                store_quads(builder, quads, bools, valid.map(|valid| (valid + 7) / 8));
            });
        });
        builder.load(self.grid(), image, Range::BOOL)
    }

    fn by_bytes_of_bits(
        self,
        builder: &mut KernelBuilder,
        sources: &[Node],
        targets: &[View],
        body: &mut dyn FnMut(&mut KernelBuilder, &Strip),
    ) {
        let reserved = builder.costs.memory / MEMORY_SHARE;
        let cycles_per_pixel =
            2.0 * (sources.len() + targets.len()) as f64 / f64::from(builder.costs.lanes());
        builder.resident_bytes += reserved;
        self.for_each_strip(
            builder,
            self.grid(),
            StripWork {
                sources,
                targets,
                backward: PerAxis::default(),
                widest: Some(self.size.x),
                column_lanes: None,
                needs_planes: true,
                cycles_per_pixel,
                loops_per_strip: 0.0,
                body,
            },
        );
        builder.resident_bytes -= reserved;
    }

    /// A buffer for a strip's bits, as bytes.
    fn bit_buffer(self, builder: &mut KernelBuilder, strip: &Strip) -> View {
        let lanes = builder.costs.lanes();
        let pitch = (row_bytes(strip) as u32).next_multiple_of(builder.costs.word_lanes());
        let object =
            builder.lir.object(Unit::Vector, u64::from(pitch * strip.height as u32 + lanes), Role::Scratch);
        builder.view_of(Addressing::dense(object, pitch as i32, 1), Storage::U8)
    }

    /// Runs `body` on vectors whose lanes have a byte of bits each. It gets the places of the two quads of
    /// bools and of the byte, and how many of the vector's pixels are in the image unless all are.
    fn for_each_byte(
        self,
        builder: &mut KernelBuilder,
        strip: &Strip,
        [bools, bits]: [View; 2],
        mut body: impl FnMut(&mut KernelBuilder, [Place; 2], Place, Option<i64>),
    ) {
        let (lanes, layout) = (builder.costs.word_lanes(), builder.layout(bools));
        let eights =
            builder.view_of(Addressing { strides: Point::new(8, layout.strides.y), ..layout }, Storage::U32);
        builder.views[eights].base = builder.views[bools].base;
        builder.lir.set_lanes(lanes);
        // One more lane stands for the ragged end, which so becomes the column that is left over.
        let span = 8 * lanes as i32;
        let (whole, rest) = (strip.width / span, strip.width % span);
        for_each_column(builder, whole * lanes as i32 + i32::from(rest > 0), 1, false, |builder, column| {
            column.for_each_row(builder, strip, &[eights, bits], Order::Downward, |builder, at| {
                let quads = [0, WORD_BYTES].map(|x| layout.place(Point::new(x, 0), at[0]));
                let valid = column.vectors[0].inside.map(|_| rest.into());
                body(builder, quads, builder.layout(bits).place(Point::ZERO, at[1]), valid);
            });
        });
        builder.lir.set_lanes(0);
    }

    fn move_bits(self, builder: &mut KernelBuilder, strip: &Strip, views: [View; 2], inward: bool) {
        let [buffer, external] = views.map(|view| builder.layout(view)).map(|layout| TransferRows {
            object: layout.object,
            offset: 0,
            pitch: layout.strides.y,
        });
        let (start, zero) = (builder.lir.mul(strip.first_row, i64::from(external.pitch)), builder.lir.int(0));
        let along = builder.lir.shr(strip.first_column, 3);
        let start = builder.lir.add(start, along);
        let mut ends = [(buffer, zero), (external, start)];
        if inward {
            ends.reverse();
        }
        let [(from, at_from), (to, at_to)] = ends;
        builder.lir.transfer(
            TransferInfo { from, to, row_bytes: row_bytes(strip) },
            at_from,
            at_to,
            strip.rows,
        );
    }
}

/// The bytes of the words that hold the bits of a strip's row.
fn row_bytes(strip: &Strip) -> i32 {
    (strip.width + WORD_BITS - 1) / WORD_BITS * WORD_BYTES
}

/// Alternate words of bools. They may start at any byte, so an indexed access cannot stand in for a modulo one.
fn load_quads(builder: &mut KernelBuilder, places: [Place; 2]) -> [Val; 2] {
    let lir = &mut builder.lir;
    if builder.passes.enabled(Pass::ModuloAccess) {
        return places.map(|place| lir.load_strided(place, Storage::U32, 2));
    }
    let words = in_a_row(places[0], lir.lanes()).map(|place| lir.load(place, Storage::U32));
    [0, 1].map(|half| lir.shuffle(words, |lane| 2 * lane + half))
}

/// The reverse, for only the first `count` lanes if that is given.
fn store_quads(builder: &mut KernelBuilder, places: [Place; 2], quads: [Val; 2], count: Option<i64>) {
    let (is_modulo, lir) = (builder.passes.enabled(Pass::ModuloAccess), &mut builder.lir);
    let (lanes, lane) = (i64::from(lir.lanes()), lir.each_lane(|lane| lane));
    for (half, place) in in_a_row(places[0], lir.lanes()).into_iter().enumerate() {
        if is_modulo {
            let inside = count.map(|count| lir.lt(lane, count));
            lir.store_strided(places[half], Storage::U32, 2, quads[half], inside);
        } else {
            let first = half as i64 * lanes;
            let words = lir.shuffle(quads, |lane| lane % 2 * lanes + (first + lane) / 2);
            let inside = count.map(|count| lir.lt(lane, 2 * count - first));
            lir.store(place, Storage::U32, words, inside);
        }
    }
}

/// Two vectors of words, one after the other.
fn in_a_row(start: Place, lanes: u32) -> [Place; 2] {
    [start, Place { offset: start.offset + WORD_BYTES * lanes as i32, ..start }]
}
