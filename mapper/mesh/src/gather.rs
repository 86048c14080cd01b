//! Gathers: reads at computed positions anywhere in the image. There is no router, so a copy of every block tours the
//! PEs that may need it. Each PE buffers a batch of the passing blocks, and its pixels then load from the batch.

use codegen::mir::{Role, Unit};
use ir::{Axis, Combine, Range, Storage};
use kernel::graph::{Action, Addressing, KernelBuilder, Node, WORD_BYTES, confine};
use lir::{Place, Val};
use plan::{PerAxis, Point};

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::repeat::Repetition;

/// A batch of blocks takes at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: i64 = 8;
/// The operations charged for copying a word. It is high so that only very short copies are unrolled.
const WEIGHT_OF_A_WORD: i32 = 200;

impl Geometry {
    pub fn pixel(&self, builder: &mut KernelBuilder, source: Node, at: PerAxis<Val>) -> Val {
        let (grid, range) = (self.pixels(), builder.graph[source].range);
        let lir = &mut builder.lir;
        let at = PerAxis::from_fn(|axis| confine(lir, at[axis], i64::from(self.size[axis]) - 1));
        let owner = PerAxis::from_fn(|axis| lir.div(at[axis], i64::from(self.block[axis])));
        let cell = PerAxis::from_fn(|axis| lir.rem(at[axis], i64::from(self.block[axis])));
        let value =
            if let [Some(x), Some(y)] = [cell.x, cell.y].map(|position| lir.function().integer(position)) {
                let stored = builder.store(grid, source);
                builder.flush();
                let view = builder.graph[stored].expr.view().expect("a stored node is a load");
                builder.read_cell(view, Point::new(x as i32, y as i32), None)
            } else {
                let view = builder.in_memory(grid, source);
                let strides = builder.layout(view).strides;
                let [x, y] = Axis::BOTH.map(|axis| builder.lir.mul(cell[axis], i64::from(strides[axis])));
                let bytes = builder.lir.add(x, y);
                builder.read_cell(view, Point::ZERO, Some(bytes))
            };
        let value = self.read(&mut builder.lir, value, owner);
        builder.lir.assume(value, range)
    }

    /// The tour has an outer and an inner leg, and none along an axis on which no pixel moves.
    pub fn gather(&self, builder: &mut KernelBuilder, source: Node, at: PerAxis<Node>) -> Node {
        let (grid, range) = (self.pixels(), builder.graph[source].range);
        let storage = Storage::holding(builder.graph[source].kind, range);
        let [line_start, result] =
            [(); 2].map(|()| builder.allocate_in_memory(grid, storage, Default::default()));
        builder.copy(grid, source, line_start);
        let layout = builder.layout(line_start);
        let bytes = builder.lir.function().objects[layout.object].bytes as i64;
        let start = BlockWords { place: layout.place(Point::ZERO, None), bytes };

        let moves = PerAxis::from_fn(|axis| at[axis] != self.coordinate(builder, grid, axis));
        let (inner, outer) = if moves.x { (Axis::X, Axis::Y) } else { (Axis::Y, Axis::X) };
        let longest_leg = i64::from(self.array[inner]);
        let batch = (builder.costs.memory as i64 / SHARE_OF_MEMORY / bytes).clamp(1, longest_leg);
        let object = builder.lir.object(Unit::Vector, ((batch + 1) * bytes) as u64, Role::Scratch);
        let kept = BlockWords { place: Place { object, index: None, offset: 0 }, bytes };

        // A pixel's key is its position in the tour: the block that it needs, and the byte within that block.
        let per_hop = PerAxis::oriented(inner, bytes, (longest_leg + batch) * bytes);
        let wanted = PerAxis::from_fn(|axis| match moves[axis] {
            true => self.wanted(builder, at[axis], axis),
            false => (builder.term(i64::from(self.array[axis] / 2)), builder.position(grid, axis)),
        });
        let terms = Axis::BOTH.map(|axis| {
            [(per_hop[axis], wanted[axis].0.into()), (layout.strides[axis].into(), wanted[axis].1.into())]
        });
        let key = builder.weighted_sum(terms.as_flattened()).node;
        let key = builder.store(grid, key);
        let legs = PerAxis::from_fn(|axis| self.extremes(builder, wanted[axis].0));
        builder.flush();
        for axis in Axis::BOTH.into_iter().filter(|&axis| moves[axis]) {
            let distance = builder.lir.sub(legs[axis][0], i64::from(self.array[axis] / 2));
            start.travel(builder, axis, distance);
        }

        let line = self.begin_leg(builder, outer, legs[outer], 1);
        start.copy(builder, kept, None);
        let first = self.begin_leg(builder, inner, legs[inner], batch);
        let further = builder.lir.sub(legs[inner][1], first);
        kept.collect(builder, inner, further, batch);
        let [line, first] =
            [(line, outer), (first, inner)].map(|(hops, axis)| builder.lir.mul(hops, per_hop[axis]));
        let passed = builder.lir.add(line, first);
        let passed = builder.uniform(passed);
        let offset = builder.sub(key, passed);
        let near = builder.confine(offset, batch * bytes - i64::from(storage.bytes()));
        let blocks = builder.view_of(Addressing { object, offset: 0, strides: Point::ZERO }, storage);
        let value = builder.lookup(grid, blocks, near, range).into();
        let guard = (moves[outer] || batch < longest_leg).then(|| builder.eq(near, offset));
        builder.overwrite(grid, &[Action::Store { view: result, offset: Point::ZERO, value, guard }]);
        if batch < longest_leg {
            kept.after(batch).copy(builder, kept, None);
        }
        builder.lir.end();
        if moves[outer] {
            start.copy(builder, start, Some(Link::ring(outer)));
        }
        builder.lir.end();
        builder
            .note(format!("a gather: blocks tour as far as the displacements reach, kept {batch} at a time"));
        builder.load(grid, result, range)
    }

    /// The least and the greatest value of an image, in the controller.
    fn extremes(&self, builder: &mut KernelBuilder, image: Node) -> [Val; 2] {
        if let Some(only) = builder.graph[image].range.single() {
            return [builder.lir.int(only); 2];
        }
        let image = builder.store(self.pixels(), image);
        [Combine::Min, Combine::Max].map(|combine| self.reduce(builder, self.pixels(), combine, image))
    }

    /// The distance round the torus to each pixel's source, counted from half-way back, and its place in the block.
    fn wanted(&self, builder: &mut KernelBuilder, coordinate: Node, axis: Axis) -> (Node, Node) {
        let (length, count) = (i64::from(self.block[axis]), i64::from(self.array[axis]));
        let coordinate = builder.confine(coordinate, i64::from(self.size[axis]) - 1);
        let index = self.index(&mut builder.lir, axis);
        let bias = builder.lir.sub(count + count / 2, index);
        let (owner, bias) = (builder.div(coordinate, length), builder.uniform(bias));
        let distance = builder.add(owner, bias);
        (builder.rem(distance, count), builder.rem(coordinate, length))
    }

    /// Opens a loop over the distances `first..=last`, and returns the current distance.
    fn begin_leg(&self, builder: &mut KernelBuilder, axis: Axis, [first, last]: [Val; 2], step: i64) -> Val {
        let (lir, distances) = (&mut builder.lir, Range::new(0, i64::from(self.array[axis]) - 1));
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
struct BlockWords {
    place: Place,
    bytes: i64,
}

impl BlockWords {
    /// The block that lies `blocks` blocks further on in memory.
    fn after(self, blocks: i64) -> Self {
        Self { place: Place { offset: (blocks * self.bytes) as i32, ..self.place }, ..self }
    }

    /// Fills the memory after this block with the blocks of the next `further + 1` PEs, but at most `batch`.
    fn collect(self, builder: &mut KernelBuilder, axis: Axis, further: Val, batch: i64) {
        let lir = &mut builder.lir;
        let (count, zero) = (lir.add(further, 1), lir.int(0));
        let count = lir.min(count, batch);
        lir.begin_repeat(count, false);
        let index = Some(lir.induction(zero, self.bytes as i32, Range::new(0, (batch - 1) * self.bytes)));
        let last = Self { place: Place { index, ..self.place }, ..self };
        last.copy(builder, last.after(1), Some(Link::ring(axis)));
        builder.lir.end();
    }

    /// Copies the block, or that of the next PE along `link`.
    fn copy(self, builder: &mut KernelBuilder, to: Self, link: Option<Link>) {
        Repetition::new((self.bytes / i64::from(WORD_BYTES)) as i32, WEIGHT_OF_A_WORD).step(WORD_BYTES).each(
            builder,
            |builder, word| {
                let lir = &mut builder.lir;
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
    fn travel(self, builder: &mut KernelBuilder, axis: Axis, distance: Val) {
        for higher in [true, false] {
            let forward = builder.lir.mul(distance, if higher { 1 } else { -1 });
            let count = builder.lir.max(forward, 0);
            builder.lir.begin_repeat(count, false);
            self.copy(builder, self, Some(Link { axis, higher, edge: None }));
            builder.lir.end();
        }
    }
}
