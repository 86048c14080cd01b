//! Bool images as rows of bits in external memory, 32 pixels to a word and the first in the lowest bit.

use codegen::mir::{Role, Unit};
use ir::{Pass, Range, Storage};
use kernel::lir::{Place, Rows, TransferInfo, Val};
use kernel::nest::{EACH_BYTE, Grid, Layout, Nests, Node, Plane, Point, Strip, StripWork, WORD_BYTES};

use crate::mapping::Dsp;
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

    /// Packs bool images. The bits past the end of each row are clear.
    pub fn pack<const N: usize>(self, nests: &mut Nests, images: [Node; N]) -> [Plane; N] {
        let planes = images.map(|_| nests.plane(self.word_grid(), Storage::U32));
        self.by_bytes_of_bits(nests, &images, &[], &mut |nests, strip| {
            let mut buffers = Vec::new();
            for (&bools, &plane) in strip.sources.iter().zip(&planes) {
                let bits = self.bit_buffer(nests, strip);
                self.for_each_byte(nests, strip, [bools, bits], |nests, quads, place, valid| {
                    let (quads, lir) = (load_quads(nests, quads), &mut nests.lir);
                    let [low, high] = [0, 1].map(|half| {
                        let quad = quads[half];
                        let Some(valid) = valid else { return lir.assume(quad, Range::new(0, EACH_BYTE)) };
                        let bytes = |lane: i64| (valid - 8 * lane - 4 * half as i64).clamp(0, 4);
                        let inside = lir.each_lane(|lane| EACH_BYTE & ((1 << (8 * bytes(lane))) - 1));
                        lir.and(quad, inside)
                    });
                    let high = lir.mul(high, 16);
                    let both = lir.add(low, high);
                    let gathered = lir.mul(both, GATHER_BITS);
                    let byte = lir.shr(gathered, 24);
                    lir.store(place, Storage::U8, byte, None);
                });
                self.move_bits(nests, strip, [bits, plane], false);
                buffers.push(nests.layout(bits).object);
            }
            nests.finish_copies(&buffers);
        });
        planes
    }

    pub fn unpack(self, nests: &mut Nests, plane: Plane) -> Node {
        let image = nests.plane(self.grid(), Storage::Bool);
        self.by_bytes_of_bits(nests, &[], &[image], &mut |nests, strip| {
            let bits = self.bit_buffer(nests, strip);
            self.move_bits(nests, strip, [bits, plane], true);
            nests.lir.await_transfers(0);
            self.for_each_byte(nests, strip, [strip.targets[0], bits], |nests, quads, place, valid| {
                let lir = &mut nests.lir;
                let byte = lir.load(place, Storage::U8);
                let bools = [lir.and(byte, 15), lir.shr(byte, 4)].map(|nibble| {
                    let copies = lir.mul(nibble, SPREAD_BITS);
                    lir.and(copies, EACH_BYTE)
                });
                store_quads(nests, quads, bools, valid.map(|valid| (valid + 7) / 8));
            });
        });
        nests.load(self.grid(), image, Range::BOOL)
    }

    fn by_bytes_of_bits(
        self,
        nests: &mut Nests,
        sources: &[Node],
        targets: &[Plane],
        body: &mut dyn FnMut(&mut Nests, &Strip),
    ) {
        let reserved = nests.costs.memory / MEMORY_SHARE;
        let cycles_per_pixel =
            2.0 * (sources.len() + targets.len()) as f64 / f64::from(nests.streaming().lanes);
        nests.resident_bytes += reserved;
        nests.for_each_strip(
            self.grid(),
            StripWork { sources, targets, backward: false, by_columns: false, cycles_per_pixel, body },
        );
        nests.resident_bytes -= reserved;
    }

    /// A buffer for a strip's bits, as bytes.
    fn bit_buffer(self, nests: &mut Nests, strip: &Strip) -> Plane {
        let lanes = nests.streaming().lanes;
        let pitch = ((self.word_grid().extent.x * WORD_BYTES) as u32)
            .next_multiple_of(nests.streaming().indexed_lanes());
        let object =
            nests.lir.object(Unit::Vector, u64::from(pitch * strip.height as u32 + lanes), Role::Scratch);
        nests.view(Layout::dense(object, pitch as i32, 1), Storage::U8)
    }

    /// Runs `body` on vectors whose lanes have a byte of bits each. It gets the places of the two quads of
    /// bools and of the byte, and how many of the vector's pixels are in the image unless all are.
    fn for_each_byte(
        self,
        nests: &mut Nests,
        strip: &Strip,
        [bools, bits]: [Plane; 2],
        mut body: impl FnMut(&mut Nests, [Place; 2], Place, Option<i64>),
    ) {
        let (lanes, layout) = (nests.streaming().indexed_lanes(), nests.layout(bools));
        let eights = nests.view(Layout { strides: Point::new(8, layout.strides.y), ..layout }, Storage::U32);
        nests.planes[eights].base = nests.planes[bools].base;
        nests.lir.set_lanes(lanes);
        // One more lane stands for the ragged end, which so becomes the column that is left over.
        let span = 8 * lanes as i32;
        let (whole, rest) = (self.size.x / span, self.size.x % span);
        for_each_column(nests, whole * lanes as i32 + i32::from(rest > 0), 1, false, |nests, column| {
            column.for_each_row(
                nests,
                strip,
                [eights, bits],
                Order::Downward,
                |nests, [at_bools, at_bits]| {
                    let quads = [0, WORD_BYTES].map(|x| layout.place(Point::new(x, 0), at_bools));
                    let valid = column.vectors[0].inside.map(|_| rest.into());
                    body(nests, quads, nests.layout(bits).place(Point::ZERO, at_bits), valid);
                },
            );
        });
        nests.lir.set_lanes(0);
    }

    fn move_bits(self, nests: &mut Nests, strip: &Strip, planes: [Plane; 2], inward: bool) {
        let [buffer, external] = planes.map(|plane| nests.layout(plane)).map(|layout| Rows {
            object: layout.object,
            offset: 0,
            pitch: layout.strides.y,
        });
        let (start, zero) = (nests.lir.mul(strip.first_row, i64::from(external.pitch)), nests.lir.int(0));
        let mut ends = [(buffer, zero), (external, start)];
        if inward {
            ends.reverse();
        }
        let [(from, at_from), (to, at_to)] = ends;
        nests.lir.transfer(TransferInfo { from, to, row_bytes: external.pitch }, at_from, at_to, strip.rows);
    }
}

/// Alternate words of bools. They may start at any byte, so an indexed access cannot stand in for a modulo one.
fn load_quads(nests: &mut Nests, places: [Place; 2]) -> [Val; 2] {
    let lir = &mut nests.lir;
    if nests.passes.enabled(Pass::ModuloAccess) {
        return places.map(|place| lir.load_strided(place, Storage::U32, 2));
    }
    let words = in_a_row(places[0], lir.lanes()).map(|place| lir.load(place, Storage::U32));
    [0, 1].map(|half| lir.shuffle(words, |lane| 2 * lane + half))
}

/// The reverse, for only the first `count` lanes if that is given.
fn store_quads(nests: &mut Nests, places: [Place; 2], quads: [Val; 2], count: Option<i64>) {
    let (is_modulo, lir) = (nests.passes.enabled(Pass::ModuloAccess), &mut nests.lir);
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
