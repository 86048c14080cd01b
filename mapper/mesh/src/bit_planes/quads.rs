//! Packs and unpacks bools four at a time, where their rows fill words.

use ir::{Axis, Kind, Pass, Range, Storage};
use kernel::graph::{
    Action, Addressing, EACH_BYTE, Grid, Kernel, KernelBuilder, Node, Region, Shifted, View, WORD_BYTES,
};
use plan::Point;

use super::lanes;

const WORD: i64 = u32::MAX as i64;

/// A view of bools in memory, as words of four pixels.
///
/// Such a *quad* has neighbouring lanes of one, two or four neighbouring cells. A byte of each of those cells
/// is converted at a time, and one product moves all of a quad's bits between bytes and lanes.
pub(super) struct Quads {
    words: Grid,
    layout: Addressing,
    /// How many cells a quad has pixels of.
    cells: i32,
}

impl Quads {
    pub fn of(builder: &mut KernelBuilder, words: Grid, bools: View) -> Option<Self> {
        let cells = words.extent.x.min(WORD_BYTES);
        let is_regular = words.extent.x % cells == 0 && WORD_BYTES % cells == 0;
        let fits = is_regular && words.lanes.x % (WORD_BYTES / cells) == 0;
        let view = (fits && builder.passes.enabled(Pass::PackLanes)).then(|| builder.as_words(bools))??;
        Some(Self { words, layout: builder.layout(view), cells })
    }

    /// Packs one `bit` of each byte, or the bytes themselves if they are bools.
    pub fn pack(&self, builder: &mut KernelBuilder, bit: Option<i64>) -> Node {
        let (range, mut parts) =
            (Range::new(0, self.words.all_lanes()), vec![Vec::new(); self.cells as usize]);
        builder.flush();
        for (byte, quads) in (0..).zip(self.bytes(builder)) {
            let mut load = |(lane, quad): (i64, View)| {
                let bools = builder.load(self.words, quad, Range::FULL);
                let bools = if bit.is_some() || builder.has_undefined_cells(self.words) {
                    let lowered = builder.shr(bools, bit.unwrap_or(0));
                    builder.and(lowered, EACH_BYTE)
                } else {
                    bools
                };
                (1 << lane, builder.crop(bools, Range::new(0, EACH_BYTE)).into())
            };
            let terms: Vec<(i64, Shifted)> = quads.into_iter().map(&mut load).collect();
            let interleaved = builder.weighted_sum(&terms).node;
            // The cells' bytes end at the top of the word.
            let gather = self.each_lane(|lane| 1 << (8 * (WORD_BYTES - self.cells * (lane + 1)) + lane));
            let gathered = builder.mul(interleaved, gather);
            let gathered = builder.and(gathered, WORD);
            for (cell, parts) in (WORD_BYTES - self.cells..).zip(&mut parts) {
                parts.push((1 << (8 * byte), byte_of(builder, gathered, cell).into()));
            }
        }
        let view = builder.allocate(self.words, Storage::holding(Kind::Int, range));
        let store = |(cell, parts): (i32, Vec<(i64, Shifted)>)| {
            let (view, offset) = self.cell_of(builder, view, cell);
            Action::Store { view, offset, value: builder.weighted_sum(&parts), guard: None }
        };
        let actions = (0..).zip(parts).map(store).collect();
        self.run(builder, actions);
        builder.load(self.words, view, range)
    }

    pub fn unpack(&self, builder: &mut KernelBuilder, bits: Node) {
        let view = if self.words.extent.x > self.cells {
            builder.in_memory(self.words, bits)
        } else {
            let stored = builder.store(self.words, bits);
            builder.graph[stored].expr.view().expect("a stored node is a load")
        };
        builder.flush();
        let load = |cell| {
            let (view, offset) = self.cell_of(builder, view, cell);
            let node = builder.load(self.words, view, Range::new(0, self.words.all_lanes()));
            builder.crop(Shifted { node, offset }, Range::FULL)
        };
        let cells: Vec<Node> = (0..self.cells).map(load).collect();
        let own_lanes = self.each_lane(|lane| 1 << lane) * (EACH_BYTE >> (8 * (WORD_BYTES - self.cells)));
        let spread = self.each_lane(|lane| 1 << (8 * self.cells * lane - lane));
        let mut actions = Vec::new();
        for (byte, quads) in (0..).zip(self.bytes(builder)) {
            let place = |(index, &cell)| (1i64 << (8 * index), byte_of(builder, cell, byte).into());
            let terms: Vec<(i64, Shifted)> = cells.iter().enumerate().map(place).collect();
            let bytes = builder.weighted_sum(&terms).node;
            for (lane, quad) in quads {
                let own = if let [only] = cells[..] {
                    // All the bytes share one mask, and a load can then take each out.
                    let lowered = builder.shr(only, lane);
                    let masked = builder.and(lowered, own_lanes * EACH_BYTE);
                    byte_of(builder, masked, byte)
                } else {
                    let lowered = builder.shr(bytes, lane);
                    builder.and(lowered, own_lanes)
                };
                let copies = builder.mul(own, spread);
                actions.push(Action::store(quad, builder.and(copies, EACH_BYTE)));
            }
        }
        self.run(builder, actions);
    }

    /// For each byte of a cell, its quads, each with its first lane in that byte.
    fn bytes(&self, builder: &mut KernelBuilder) -> Vec<Vec<(i64, View)>> {
        let lanes: Vec<Point> = lanes(self.words).collect();
        let mut quad = |(lane, offset): (i64, &Point)| {
            let offset = self.layout.place(offset.with(Axis::X, offset.x / WORD_BYTES), None).offset;
            (lane, builder.view_of(Addressing { offset, ..self.layout }, Storage::U32))
        };
        let step = (WORD_BYTES / self.cells) as usize;
        lanes.chunks(8).map(|byte| (0..).zip(byte).step_by(step).map(&mut quad).collect()).collect()
    }

    /// The sum of a term for each lane that a quad has of one cell.
    fn each_lane(&self, term: impl Fn(i32) -> i64) -> i64 {
        (0..WORD_BYTES / self.cells).map(term).sum()
    }

    /// Where the kernel finds one of the cells of each quad in a bit plane.
    fn cell_of(&self, builder: &mut KernelBuilder, bits: View, cell: i32) -> (View, Point) {
        let cell = Point::new(cell, 0);
        let Some(layout) = builder.views[bits].layout() else { return (bits, cell) };
        let (offset, strides) = (layout.place(cell, None).offset, layout.strides);
        let strides = strides.with(Axis::X, strides.x * self.cells);
        (builder.view_of(Addressing { offset, strides, ..layout }, builder.views[bits].storage), Point::ZERO)
    }

    fn run(&self, builder: &mut KernelBuilder, actions: Vec<Action>) {
        let extent = self.words.extent.with(Axis::X, self.words.extent.x / self.cells);
        builder.run(Kernel { grid: self.words, domain: Region::of(extent), actions });
    }
}

fn byte_of(builder: &mut KernelBuilder, word: Node, byte: i32) -> Node {
    let lowered = builder.shr(word, 8 * i64::from(byte));
    builder.and(lowered, 0xFF)
}
