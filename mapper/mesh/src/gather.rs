//! Reading pixels anywhere in the image. There is no router, so a copy of every block tours the PEs that may
//! want it. They keep a batch of the blocks that come by, and then each pixel helps itself.

use codegen::mir::{Role, Unit};
use ir::{Axis, Combine, Range, Storage};
use kernel::lir::{Place, Val};
use kernel::nest::{Layout, Nests, Node, PerAxis, Point, Sink, WORD_BYTES, confine, storage_for};

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repeat;

/// A batch of blocks takes at most one part in so many of a PE's memory.
const SHARE_OF_MEMORY: i64 = 8;
/// A gather copies blocks in many places, so only very short copies are written out.
const WEIGHT_OF_A_WORD: i32 = 200;

impl Geometry {
    pub fn pixel(&self, nests: &mut Nests, source: Node, at: PerAxis<Val>) -> Val {
        let (grid, range) = (self.pixels(), nests.graph[source].range);
        let lir = &mut nests.lir;
        let at = PerAxis::from_fn(|axis| confine(lir, at[axis], i64::from(self.size[axis]) - 1));
        let owner = PerAxis::from_fn(|axis| lir.div(at[axis], i64::from(self.block[axis])));
        let cell = PerAxis::from_fn(|axis| lir.rem(at[axis], i64::from(self.block[axis])));
        let value =
            if let [Some(x), Some(y)] = [cell.x, cell.y].map(|position| lir.function().integer(position)) {
                let stored = nests.store(grid, source);
                nests.flush();
                let plane = nests.graph[stored].expr.plane().expect("a stored node is a load");
                nests.read_cell(plane, Point::new(x as i32, y as i32), None)
            } else {
                let plane = nests.in_memory(grid, source);
                let strides = nests.layout(plane).strides;
                let [x, y] = Axis::BOTH.map(|axis| nests.lir.mul(cell[axis], i64::from(strides[axis])));
                let bytes = nests.lir.add(x, y);
                nests.read_cell(plane, Point::ZERO, Some(bytes))
            };
        let value = self.read(&mut nests.lir, value, owner);
        nests.lir.assume(value, range)
    }

    /// The tour has an outer and an inner leg, and none along an axis on which no pixel moves.
    pub fn gather(&self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node {
        let (grid, range) = (self.pixels(), nests.graph[source].range);
        let storage = storage_for(nests.graph[source].kind, range);
        let [line_start, result] = [(); 2].map(|()| nests.plane_in_memory(grid, storage, Default::default()));
        nests.copy(grid, source, line_start);
        let layout = nests.layout(line_start);
        let bytes = nests.lir.function().objects[layout.object].bytes as i64;
        let start = Block { place: layout.place(Point::ZERO, None), bytes };

        let moves = PerAxis::from_fn(|axis| at[axis] != self.coordinate(nests, grid, axis));
        let (inner, outer) = if moves.x { (Axis::X, Axis::Y) } else { (Axis::Y, Axis::X) };
        let longest_leg = i64::from(self.array[inner]);
        let batch = (nests.costs.memory as i64 / SHARE_OF_MEMORY / bytes).clamp(1, longest_leg);
        let object = nests.lir.object(Unit::Vector, ((batch + 1) * bytes) as u64, Role::Scratch);
        let kept = Block { place: Place { object, index: None, offset: 0 }, bytes };

        // A pixel's key is its place in the tour: which block it wants, and which byte of that.
        let per_hop = PerAxis::oriented(inner, bytes, (longest_leg + batch) * bytes);
        let wanted = PerAxis::from_fn(|axis| match moves[axis] {
            true => self.wanted(nests, at[axis], axis),
            false => (nests.term(i64::from(self.array[axis] / 2)), nests.position(grid, axis)),
        });
        let terms = Axis::BOTH.map(|axis| {
            [(per_hop[axis], wanted[axis].0.into()), (layout.strides[axis].into(), wanted[axis].1.into())]
        });
        let key = nests.weighted_sum(terms.as_flattened()).node;
        let key = nests.store(grid, key);
        let legs = PerAxis::from_fn(|axis| self.extremes(nests, wanted[axis].0));
        nests.flush();
        for axis in Axis::BOTH.into_iter().filter(|&axis| moves[axis]) {
            let distance = nests.lir.sub(legs[axis][0], i64::from(self.array[axis] / 2));
            start.travel(nests, axis, distance);
        }

        let line = self.begin_leg(nests, outer, legs[outer], 1);
        start.copy(nests, kept, None);
        let first = self.begin_leg(nests, inner, legs[inner], batch);
        let further = nests.lir.sub(legs[inner][1], first);
        kept.collect(nests, inner, further, batch);
        let [line, first] =
            [(line, outer), (first, inner)].map(|(hops, axis)| nests.lir.mul(hops, per_hop[axis]));
        let passed = nests.lir.add(line, first);
        let passed = nests.uniform(passed);
        let offset = nests.sub(key, passed);
        let near = nests.confine(offset, batch * bytes - i64::from(storage.bytes()));
        let blocks = nests.view(Layout { object, offset: 0, strides: Point::ZERO }, storage);
        let value = nests.lookup(grid, blocks, near, range).into();
        let guard = (moves[outer] || batch < longest_leg).then(|| nests.eq(near, offset));
        nests.overwrite(grid, &[Sink::Store { plane: result, offset: Point::ZERO, value, guard }]);
        if batch < longest_leg {
            kept.after(batch).copy(nests, kept, None);
        }
        nests.lir.end();
        if moves[outer] {
            start.copy(nests, start, Some(Link::ring(outer)));
        }
        nests.lir.end();
        nests
            .note(format!("a gather: blocks tour as far as the displacements reach, kept {batch} at a time"));
        nests.load(grid, result, range)
    }

    /// The least and the greatest value of an image, in the controller.
    fn extremes(&self, nests: &mut Nests, image: Node) -> [Val; 2] {
        if let Some(only) = nests.graph[image].range.single() {
            return [nests.lir.int(only); 2];
        }
        let image = nests.store(self.pixels(), image);
        [Combine::Min, Combine::Max].map(|combine| self.reduce(nests, self.pixels(), combine, image))
    }

    /// How far round the torus each pixel's source lies, counted from half-way back, and its place in the block.
    fn wanted(&self, nests: &mut Nests, coordinate: Node, axis: Axis) -> (Node, Node) {
        let (length, count) = (i64::from(self.block[axis]), i64::from(self.array[axis]));
        let coordinate = nests.confine(coordinate, i64::from(self.size[axis]) - 1);
        let index = self.index(&mut nests.lir, axis);
        let bias = nests.lir.sub(count + count / 2, index);
        let (owner, bias) = (nests.div(coordinate, length), nests.uniform(bias));
        let distance = nests.add(owner, bias);
        (nests.rem(distance, count), nests.rem(coordinate, length))
    }

    /// Opens a loop over the distances `first..=last` in steps, and gives the distance.
    fn begin_leg(&self, nests: &mut Nests, axis: Axis, [first, last]: [Val; 2], step: i64) -> Val {
        let (lir, distances) = (&mut nests.lir, Range::new(0, i64::from(self.array[axis]) - 1));
        let further = lir.sub(last, first);
        let further = lir.assume(further, distances);
        let steps = lir.div(further, step);
        let count = lir.add(steps, 1);
        lir.begin_repeat(count, false);
        lir.induction(first, step as i32, distances)
    }
}

/// A block in memory, as whole words.
#[derive(Clone, Copy)]
struct Block {
    place: Place,
    bytes: i64,
}

impl Block {
    /// The block that lies so many further on in memory.
    fn after(self, blocks: i64) -> Self {
        Self { place: Place { offset: (blocks * self.bytes) as i32, ..self.place }, ..self }
    }

    /// Fills the memory after this block with those of the next PEs: `further` and one more, but at most `batch`.
    fn collect(self, nests: &mut Nests, axis: Axis, further: Val, batch: i64) {
        let lir = &mut nests.lir;
        let (count, zero) = (lir.add(further, 1), lir.int(0));
        let count = lir.min(count, batch);
        lir.begin_repeat(count, false);
        let index = Some(lir.induction(zero, self.bytes as i32, Range::new(0, (batch - 1) * self.bytes)));
        let last = Self { place: Place { index, ..self.place }, ..self };
        last.copy(nests, last.after(1), Some(Link::ring(axis)));
        nests.lir.end();
    }

    /// Copies the block, or that of the next PE along `link`.
    fn copy(self, nests: &mut Nests, to: Self, link: Option<Link>) {
        Repeat::new((self.bytes / i64::from(WORD_BYTES)) as i32, WEIGHT_OF_A_WORD).step(WORD_BYTES).each(
            nests,
            |nests, word| {
                let lir = &mut nests.lir;
                let [from, to] = [self.place, to.place].map(|place| Place {
                    index: Some(place.index.map_or(word, |index| lir.add(index, word))),
                    ..place
                });
                let word = lir.load(from, Storage::U32);
                let word = link.map_or(word, |link| link.hop(lir, word, 1));
                lir.store(to, Storage::U32, word, None);
            },
        );
    }

    /// Replaces each block by the one `distance` PEs on, or back.
    fn travel(self, nests: &mut Nests, axis: Axis, distance: Val) {
        for higher in [true, false] {
            let forward = nests.lir.mul(distance, if higher { 1 } else { -1 });
            let count = nests.lir.max(forward, 0);
            nests.lir.begin_repeat(count, false);
            self.copy(nests, self, Some(Link { axis, higher, edge: None }));
            nests.lir.end();
        }
    }
}
