//! Turns bool images into bit planes and back, four pixels at a time where rows fill words.

use ir::{Axis, Elem, Kind, Range, Storage};

use crate::nest::{
    Derived, Expr, Grid, Layout, Nest, Nests, Node, Plane, Point, Read, Region, Sink, WORD_BYTES, storage_for,
};

const EACH_BYTE: i64 = 0x0101_0101;
const WORD: i64 = u32::MAX as i64;

/// A bool image as a bit plane.
pub fn pack(nests: &mut Nests, pixels: Grid, words: Grid, image: Node) -> Node {
    if nests.as_uniform(image).is_some() {
        return nests.select(image, words.all_lanes(), 0);
    }
    nests.derive(image, Derived::Packed, |nests| {
        let info = nests.graph[nests.resolve(image)].clone();
        if let Expr::Elem(elem, reads) = &info.expr
            && reads.iter().all(|read| read.offset == Point::ZERO)
        {
            let operands: Vec<Node> = reads.iter().map(|read| read.node).collect();
            if operands.iter().all(|&operand| nests.graph[operand].kind == Kind::Bool) {
                let packed: Vec<Node> =
                    operands.iter().map(|&bools| pack(nests, pixels, words, bools)).collect();
                let word = word_logic(nests, words, *elem, &packed);
                return nests.store(words, word);
            }
            if let Some(word) = pack_boundary(nests, pixels, words, *elem, &operands) {
                return word;
            }
        }
        if !(info.varies.x && info.varies.y || nests.has_template(image)) {
            return pack_by_lanes(nests, words, image);
        }
        let stored = nests.store(pixels, image);
        let plane = nests.graph[stored].expr.plane().expect("a stored node is a load");
        match Quads::of(nests, words, plane) {
            Some(quads) => quads.pack(nests),
            None => pack_by_lanes(nests, words, stored),
        }
    })
}

/// A bit plane as a bool image, which is written to `plane` if one is given.
pub fn unpack(nests: &mut Nests, pixels: Grid, words: Grid, bits: Node, plane: Option<Plane>) -> Node {
    if plane.is_none() && nests.as_uniform(bits).is_some() {
        return nests.ne(bits, 0);
    }
    if let (None, Some(known)) = (plane, nests.derived(bits, Derived::Unpacked)) {
        return known;
    }
    let plane = plane.unwrap_or_else(|| nests.plane(pixels, Storage::Bool));
    match Quads::of(nests, words, plane) {
        Some(quads) => quads.unpack(nests, bits),
        None => unpack_by_lanes(nests, words, bits, plane),
    }
    let image = nests.load(pixels, plane, Range::BOOL);
    nests.remember(bits, Derived::Unpacked, image);
    image
}

/// An operation that gives a bool from bools, on all the lanes of words.
pub(super) fn word_logic(nests: &mut Nests, words: Grid, elem: Elem, operands: &[Node]) -> Node {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let not_a = nests.xor(a, words.all_lanes());
    match elem {
        Elem::Not => not_a,
        Elem::And | Elem::Min => nests.and(a, b),
        Elem::Or | Elem::Max => nests.or(a, b),
        Elem::Xor | Elem::Ne => nests.xor(a, b),
        Elem::Eq => nests.xor(not_a, b),
        Elem::Lt => nests.and(not_a, b),
        Elem::Le => nests.or(not_a, b),
        Elem::Select => {
            let (chosen, rest) = (nests.and(a, operands[1]), nests.and(not_a, b));
            nests.or(chosen, rest)
        }
        _ => unreachable!("{elem} does not give a bool from bools"),
    }
}

/// The offset of each lane's pixel from that of lane zero, in the order of the bits.
fn lanes(words: Grid) -> impl Iterator<Item = Point> {
    words.lanes.points().map(move |lane| Point::from_fn(|axis| lane[axis] * words.extent[axis]))
}

/// Lanes that must be equal, because the image does not vary along an axis, are set together.
fn pack_by_lanes(nests: &mut Nests, words: Grid, image: Node) -> Node {
    let mut bits = nests.elem(Elem::BoolToInt, &[image]);
    if nests.has_junk() {
        // Outside the image a byte may be junk, which must not spill into other lanes.
        bits = nests.confine(bits, 1);
    }
    let (varies, mut terms) = (nests.graph[image].varies, Vec::<(i64, Read)>::new());
    for (bit, offset) in lanes(words).enumerate() {
        let read =
            Read { node: bits, offset: Point::from_fn(|axis| if varies[axis] { offset[axis] } else { 0 }) };
        match terms.iter_mut().find(|(_, known)| *known == read) {
            Some((weight, _)) => *weight += 1 << bit,
            None => terms.push((1 << bit, read)),
        }
    }
    let word = nests.weighted_sum(&terms);
    let plane = nests.plane(words, storage_for(Kind::Int, Range::new(0, words.all_lanes())));
    nests.submit(words, &[Sink::store(plane, word)]);
    nests.load(words, plane, Range::new(0, words.all_lanes()))
}

fn unpack_by_lanes(nests: &mut Nests, words: Grid, bits: Node, plane: Plane) {
    let in_memory = nests.planes[plane].layout().is_some();
    let store = |(bit, offset)| {
        let shifted = nests.shr(bits, bit);
        let lane = nests.and(shifted, 1);
        let value = if in_memory { lane } else { nests.ne(lane, 0) };
        Sink::Store { plane, offset, value: value.into(), guard: None }
    };
    let sinks: Vec<Sink> = (0..).zip(lanes(words)).map(store).collect();
    nests.submit(words, &sinks);
}

/// A comparison of a coordinate with a constant. It changes within one row or column of blocks, whose words
/// are constants, and in each other block it is the same as at the corner.
fn pack_boundary(
    nests: &mut Nests,
    pixels: Grid,
    words: Grid,
    elem: Elem,
    operands: &[Node],
) -> Option<Node> {
    let (Elem::Eq | Elem::Ne | Elem::Lt | Elem::Le, &[a, b]) = (elem, operands) else { return None };
    let constant = |node: Node| nests.lir.function().integer(nests.as_uniform(node)?);
    let (coordinate, limit) = constant(b).map(|limit| (a, limit)).or_else(|| Some((b, constant(a)?)))?;
    let (corner, position, length) = split_coordinate(nests, coordinate)?;
    let compare = |nests: &mut Nests, value: Node, limit: i64| {
        let limit = nests.term(limit);
        let bools = nests.elem(elem, &if coordinate == a { [value, limit] } else { [limit, value] });
        pack(nests, pixels, words, bools)
    };
    let within = limit.rem_euclid(length);
    let elsewhere = match elem {
        Elem::Eq => nests.term(0),
        _ => compare(nests, corner, limit),
    };
    let (is_there, there) = (nests.eq(corner, limit.wrapping_sub(within)), compare(nests, position, within));
    Some(nests.select(is_there, there, elsewhere))
}

/// A node as a block's corner, which is a multiple of the block's length, plus a position in the block.
fn split_coordinate(nests: &Nests, node: Node) -> Option<(Node, Node, i64)> {
    let (corner, position) = match &nests.graph[node].expr {
        Expr::Crop(source, _) if source.offset == Point::ZERO => return split_coordinate(nests, source.node),
        Expr::Elem(Elem::Add, reads) if reads[1].offset == Point::ZERO => (reads[0].node, reads[1].node),
        _ => return None,
    };
    let Expr::Position(grid, axis) = nests.graph[position].expr else { return None };
    let (function, value, length) =
        (nests.lir.function(), nests.as_uniform(corner)?, grid.extent[axis].into());
    let shifted = || Some(1i64 << function.with_constant(Elem::Shl, value)?.1.clamp(0, 62));
    let factor = function.with_constant(Elem::Mul, value).map(|(_, factor)| factor).or_else(shifted)?;
    (factor % length == 0).then_some((corner, position, length))
}

/// A plane of bools in memory, as words of four pixels.
///
/// Such a *quad* has neighbouring lanes of one, two or four neighbouring cells. A byte of each of those cells
/// is converted at a time, and one product moves all of a quad's bits between bytes and lanes.
struct Quads {
    words: Grid,
    layout: Layout,
    /// How many cells a quad has pixels of.
    cells: i32,
}

impl Quads {
    fn of(nests: &mut Nests, words: Grid, bools: Plane) -> Option<Self> {
        let cells = words.extent.x.min(WORD_BYTES);
        let is_regular = words.extent.x % cells == 0 && WORD_BYTES % cells == 0;
        let fits = is_regular && words.lanes.x % (WORD_BYTES / cells) == 0;
        let plane = (fits && nests.passes.enabled(ir::Pass::PackLanes)).then(|| nests.as_words(bools))??;
        Some(Self { words, layout: nests.layout(plane), cells })
    }

    fn pack(&self, nests: &mut Nests) -> Node {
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

    fn unpack(&self, nests: &mut Nests, bits: Node) {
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
