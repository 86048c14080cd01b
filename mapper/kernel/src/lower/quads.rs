//! Packs and unpacks bools four at a time, where their rows fill words.

use ir::{Axis, Kind, Pass, Range, Storage};

use super::packing::lanes;
use crate::nest::{
    EACH_BYTE, Grid, Layout, Nest, Nests, Node, Plane, Point, Read, Region, Sink, WORD_BYTES, storage_for,
};

const WORD: i64 = u32::MAX as i64;

/// A plane of bools in memory, as words of four pixels.
///
/// Such a *quad* has neighbouring lanes of one, two or four neighbouring cells. A byte of each of those cells
/// is converted at a time, and one product moves all of a quad's bits between bytes and lanes.
pub(super) struct Quads {
    words: Grid,
    layout: Layout,
    /// How many cells a quad has pixels of.
    cells: i32,
}

impl Quads {
    pub fn of(nests: &mut Nests, words: Grid, bools: Plane) -> Option<Self> {
        let cells = words.extent.x.min(WORD_BYTES);
        let is_regular = words.extent.x % cells == 0 && WORD_BYTES % cells == 0;
        let fits = is_regular && words.lanes.x % (WORD_BYTES / cells) == 0;
        let plane = (fits && nests.passes.enabled(Pass::PackLanes)).then(|| nests.as_words(bools))??;
        Some(Self { words, layout: nests.layout(plane), cells })
    }

    pub fn pack(&self, nests: &mut Nests) -> Node {
        let (range, mut parts) =
            (Range::new(0, self.words.all_lanes()), vec![Vec::new(); self.cells as usize]);
        nests.flush();
        for (byte, quads) in (0..).zip(self.bytes(nests)) {
            let mut load = |(lane, quad): (i64, Plane)| {
                let bools = nests.load(self.words, quad, Range::FULL);
                let bools = if nests.has_junk() { nests.and(bools, EACH_BYTE) } else { bools };
                (1 << lane, nests.crop(bools, Range::new(0, EACH_BYTE)).into())
            };
            let terms: Vec<(i64, Read)> = quads.into_iter().map(&mut load).collect();
            let interleaved = nests.weighted_sum(&terms).node;
            // The cells' bytes end at the top of the word.
            let gather = self.each_lane(|lane| 1 << (8 * (WORD_BYTES - self.cells * (lane + 1)) + lane));
            let gathered = nests.mul(interleaved, gather);
            let gathered = nests.and(gathered, WORD);
            for (cell, parts) in (WORD_BYTES - self.cells..).zip(&mut parts) {
                parts.push((1 << (8 * byte), byte_of(nests, gathered, cell).into()));
            }
        }
        let plane = nests.plane(self.words, storage_for(Kind::Int, range));
        let store = |(cell, parts): (i32, Vec<(i64, Read)>)| {
            let (plane, offset) = self.cell_of(nests, plane, cell);
            Sink::Store { plane, offset, value: nests.weighted_sum(&parts), guard: None }
        };
        let sinks = (0..).zip(parts).map(store).collect();
        self.run(nests, sinks);
        nests.load(self.words, plane, range)
    }

    pub fn unpack(&self, nests: &mut Nests, bits: Node) {
        let plane = if self.words.extent.x > self.cells {
            nests.in_memory(self.words, bits)
        } else {
            let stored = nests.store(self.words, bits);
            nests.graph[stored].expr.plane().expect("a stored node is a load")
        };
        nests.flush();
        let load = |cell| {
            let (plane, offset) = self.cell_of(nests, plane, cell);
            let node = nests.load(self.words, plane, Range::new(0, self.words.all_lanes()));
            nests.crop(Read { node, offset }, Range::FULL)
        };
        let cells: Vec<Node> = (0..self.cells).map(load).collect();
        let own_lanes = self.each_lane(|lane| 1 << lane) * (EACH_BYTE >> (8 * (WORD_BYTES - self.cells)));
        let spread = self.each_lane(|lane| 1 << (8 * self.cells * lane - lane));
        let mut sinks = Vec::new();
        for (byte, quads) in (0..).zip(self.bytes(nests)) {
            let (source, first_lane) = match cells[..] {
                [only] => (only, 8 * i64::from(byte)),
                _ => {
                    let place = |(index, &cell)| (1i64 << (8 * index), byte_of(nests, cell, byte).into());
                    let terms: Vec<(i64, Read)> = cells.iter().enumerate().map(place).collect();
                    (nests.weighted_sum(&terms).node, 0)
                }
            };
            for (lane, quad) in quads {
                let lowered = nests.shr(source, first_lane + lane);
                let own = nests.and(lowered, own_lanes);
                let copies = nests.mul(own, spread);
                sinks.push(Sink::store(quad, nests.and(copies, EACH_BYTE)));
            }
        }
        self.run(nests, sinks);
    }

    /// For each byte of a cell, its quads, each with its first lane in that byte.
    fn bytes(&self, nests: &mut Nests) -> Vec<Vec<(i64, Plane)>> {
        let lanes: Vec<Point> = lanes(self.words).collect();
        let mut quad = |(lane, offset): (i64, &Point)| {
            let offset = self.layout.place(offset.with(Axis::X, offset.x / WORD_BYTES), None).offset;
            (lane, nests.view(Layout { offset, ..self.layout }, Storage::U32))
        };
        let step = (WORD_BYTES / self.cells) as usize;
        lanes.chunks(8).map(|byte| (0..).zip(byte).step_by(step).map(&mut quad).collect()).collect()
    }

    /// The sum of a term for each lane that a quad has of one cell.
    fn each_lane(&self, term: impl Fn(i32) -> i64) -> i64 {
        (0..WORD_BYTES / self.cells).map(term).sum()
    }

    /// Where the nest finds one of the cells of each quad in a bit plane.
    fn cell_of(&self, nests: &mut Nests, bits: Plane, cell: i32) -> (Plane, Point) {
        let cell = Point::new(cell, 0);
        let Some(layout) = nests.planes[bits].layout() else { return (bits, cell) };
        let (offset, strides) = (layout.place(cell, None).offset, layout.strides);
        let strides = strides.with(Axis::X, strides.x * self.cells);
        (nests.view(Layout { offset, strides, ..layout }, nests.planes[bits].storage), Point::ZERO)
    }

    fn run(&self, nests: &mut Nests, sinks: Vec<Sink>) {
        let extent = self.words.extent.with(Axis::X, self.words.extent.x / self.cells);
        nests.run(Nest { grid: self.words, domain: Region::of(extent), sinks });
    }
}

fn byte_of(nests: &mut Nests, word: Node, byte: i32) -> Node {
    let lowered = nests.shr(word, 8 * i64::from(byte));
    nests.and(lowered, 0xFF)
}
