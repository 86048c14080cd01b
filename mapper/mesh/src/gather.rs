//! Gathers: reads at computed positions anywhere in the image. There is no router, so a copy of every block tours the
//! PEs that may need it. Each PE buffers a batch of the passing blocks, and its pixels then load from the batch.

use codegen::mir::{Role, Unit};
use ir::{Axis, Range, Storage};
use kernel::graph::{Action, Addressing, Grid, KernelBuilder, Node, confine};
use lir::{Place, Val};
use plan::{PerAxis, Point, Reach};

use crate::chain::Link;
use crate::geometry::Geometry;
use crate::tour::BlockWords;

/// A batch of blocks takes at most `1 / SHARE_OF_MEMORY` of a PE's memory.
const SHARE_OF_MEMORY: i64 = 8;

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
    pub fn gather(&self, builder: &mut KernelBuilder, from: &Self, source: Node, at: PerAxis<Node>) -> Node {
        let (grid, range) = (self.pixels(), builder.graph[source].range);
        let storage = Storage::holding(builder.graph[source].kind, range);
        let [line_start, result] =
            [from.pixels(), grid].map(|grid| builder.allocate_in_memory(grid, storage, Default::default()));
        builder.copy(from.pixels(), source, line_start);
        let (layout, start) = (builder.layout(line_start), BlockWords::of(builder, line_start));
        let bytes = start.bytes;

        let moves = PerAxis::from_fn(|axis| !self.stays(builder, from, at[axis], axis));
        let (inner, outer) = if moves.x { (Axis::X, Axis::Y) } else { (Axis::Y, Axis::X) };
        let longest_leg = i64::from(self.array[inner]);
        let batch = (builder.costs.memory as i64 / SHARE_OF_MEMORY / bytes).clamp(1, longest_leg);
        let object = builder.lir.object(Unit::Vector, ((batch + 1) * bytes) as u64, Role::Scratch);
        let kept = BlockWords { place: Place { object, index: None, offset: 0 }, bytes };

        // A pixel's key is its position in the tour: the block that it needs, and the byte within that block.
        let per_hop = PerAxis::oriented(inner, bytes, (longest_leg + batch) * bytes);
        let wanted = PerAxis::from_fn(|axis| self.locate(builder, from, at[axis], axis));
        let terms = Axis::BOTH.map(|axis| {
            [(per_hop[axis], wanted[axis].0.into()), (layout.strides[axis].into(), wanted[axis].1.into())]
        });
        let key = builder.weighted_sum(terms.as_flattened()).node;
        let key = builder.store(grid, key);
        let legs = PerAxis::from_fn(|axis| self.extremes(builder, wanted[axis].0));
        builder.flush();
        for axis in Axis::BOTH.into_iter().filter(|&axis| moves[axis]) {
            let distance = builder.lir.sub(legs[axis][0], self.no_distance(axis));
            start.travel(builder, axis, distance);
        }

        let line = self.begin_leg(builder, outer, legs[outer], 1);
        start.copy(builder, kept, None);
        let first = self.begin_leg(builder, inner, legs[inner], batch);
        let further = builder.lir.sub(legs[inner][1], first);
        collect(builder, kept, inner, further, batch);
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
}

/// Fills the memory after a block with the blocks of the next `further + 1` PEs, but at most `batch`.
fn collect(builder: &mut KernelBuilder, kept: BlockWords, axis: Axis, further: Val, batch: i64) {
    let lir = &mut builder.lir;
    let (count, zero) = (lir.add(further, 1), lir.int(0));
    let count = lir.min(count, batch);
    lir.begin_repeat(count, false);
    let index = Some(lir.induction(zero, kept.bytes as i32, Range::new(0, (batch - 1) * kept.bytes)));
    let last = BlockWords { place: Place { index, ..kept.place }, ..kept };
    last.copy(builder, last.after(1), Some(Link::ring(axis)));
    builder.lir.end();
}

/// Copies a table to every PE.
pub fn broadcast(builder: &mut KernelBuilder, grid: Grid, table: Node) -> Node {
    builder.note(format!("a table of {} elements is copied to the vector unit", grid.extent.x));
    let storage = Storage::holding(builder.graph[table].kind, builder.graph[table].range);
    let view = builder.allocate_in_memory(Grid { unit: Unit::Vector, ..grid }, storage, Reach::default());
    builder.copy(grid, table, view)
}
