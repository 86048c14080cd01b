//! Reading pixels anywhere in the image. There is no router, so a copy of every block tours the PEs that may
//! want it, and each pixel helps itself when its block comes by.

use backend::lir::{Place, Val};
use backend::nest::{
    Grid, Layout, Nests, Node, PerAxis, Plane, Point, Sink, WORD_BYTES, confine, storage_for,
};
use ir::{Axis, Combine, Range, Storage};

use crate::geometry::Geometry;

const OFFSETS: Range = Range::new(0, i32::MAX as i64);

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

    pub fn gather(&self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node {
        let (grid, range) = (self.pixels(), nests.graph[source].range);
        let storage = storage_for(nests.graph[source].kind, range);
        let [row_start, visitor, result] =
            [(); 3].map(|()| nests.plane_in_memory(grid, storage, Default::default()));
        nests.copy(grid, source, row_start);
        let layout = nests.layout(visitor);
        let block_bytes = i64::from(layout.strides.y) * i64::from(self.block.y);

        // A pixel's key is its place in the tour: which block it wants, and which byte of that.
        let wanted = PerAxis::from_fn(|axis| self.wanted(nests, at[axis], axis));
        let visit = nests.weighted_sum(&[(1, wanted.x.0.into()), (self.array.x.into(), wanted.y.0.into())]);
        let [x, y] = Axis::BOTH.map(|axis| (i64::from(layout.strides[axis]), wanted[axis].1.into()));
        let key = nests.weighted_sum(&[x, y, (block_bytes, visit)]).node;
        let key = nests.store(grid, key);
        let bounds = PerAxis::from_fn(|axis| {
            [Combine::Min, Combine::Max].map(|combine| self.reduce(nests, grid, combine, wanted[axis].0))
        });
        nests.flush();
        for axis in Axis::BOTH {
            let distance = nests.lir.sub(bounds[axis][0], i64::from(self.array[axis] / 2));
            self.travel(nests, row_start, axis, distance);
        }

        let row = self.begin_leg(nests, Axis::Y, bounds.y);
        let start = nests.load(grid, row_start, range);
        nests.overwrite(grid, &[Sink::store(visitor, start)]);
        let column = self.begin_leg(nests, Axis::X, bounds.x);
        let visits = nests.lir.mul(row, i64::from(self.array.x));
        let visits = nests.lir.add(visits, column);
        let passed = nests.lir.mul(visits, block_bytes);
        let passed = nests.uniform(passed);
        let offset = nests.sub(key, passed);
        let bytes = nests.confine(offset, block_bytes - i64::from(storage.bytes()));
        let whole_block = nests.view(Layout { strides: Point::ZERO, ..layout }, storage);
        let (value, is_here) = (nests.lookup(grid, whole_block, bytes, range), nests.eq(bytes, offset));
        nests.overwrite(
            grid,
            &[Sink::Store { plane: result, offset: Point::ZERO, value: value.into(), guard: Some(is_here) }],
        );
        move_block(nests, grid, visitor, Axis::X, true);
        nests.lir.end();
        move_block(nests, grid, row_start, Axis::Y, true);
        nests.lir.end();
        nests.note("a gather: blocks tour the PEs, as far as the largest displacement found at run time");
        nests.load(grid, result, range)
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

    /// Opens a loop over the distances `first..=last`, and gives the distance.
    fn begin_leg(&self, nests: &mut Nests, axis: Axis, [first, last]: [Val; 2]) -> Val {
        let lir = &mut nests.lir;
        let further = lir.sub(last, first);
        let count = lir.add(further, 1);
        let count = lir.assume(count, Range::new(1, self.array[axis].into()));
        lir.begin_repeat(count, false);
        lir.induction(first, 1, Range::new(0, i64::from(self.array[axis]) - 1))
    }

    /// Replaces each block by the one `distance` PEs on, or back.
    fn travel(&self, nests: &mut Nests, plane: Plane, axis: Axis, distance: Val) {
        for higher in [true, false] {
            let forward = nests.lir.mul(distance, if higher { 1 } else { -1 });
            let count = nests.lir.max(forward, 0);
            nests.lir.begin_repeat(count, false);
            move_block(nests, self.pixels(), plane, axis, higher);
            nests.lir.end();
        }
    }
}

/// Replaces a plane without margins by the next PE's, a word at a time.
fn move_block(nests: &mut Nests, grid: Grid, plane: Plane, axis: Axis, higher: bool) {
    let (layout, lir) = (nests.layout(plane), &mut nests.lir);
    let bytes = layout.strides.y as u64 * grid.extent.y as u64;
    let (count, zero) = (lir.int(bytes.div_ceil(WORD_BYTES as u64) as i64), lir.int(0));
    lir.begin_repeat(count, true);
    let place =
        Place { object: layout.object, index: Some(lir.induction(zero, WORD_BYTES, OFFSETS)), offset: 0 };
    let word = lir.load(place, Storage::U32);
    let word = lir.neighbour(word, axis, higher, None);
    lir.store(place, Storage::U32, word, None);
    lir.end();
}
