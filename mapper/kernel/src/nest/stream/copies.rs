//! Transfers outside any pass: scalars and tables, single pixels, and the margins of wrapped images.

use ir::{Axis, Range};

use crate::lir::{Object, Role, Unit};
use crate::lir::{Rows, TransferInfo, Val};
use crate::nest::{Grid, Layout, Nests, Node, PerAxis, Plane, Point, Reach, Region};

impl Nests<'_> {
    /// Copies each first object to the second, as far as the shorter goes. One of the two is external.
    pub fn copy_objects(&mut self, pairs: impl IntoIterator<Item = [Object; 2]>) {
        let (zero, one, mut objects) = (self.lir.int(0), self.lir.int(1), Vec::new());
        for pair in pairs {
            let [from, to] = pair.map(|object| self.lir.function().objects[object].bytes);
            let row_bytes = from.min(to) as i32;
            let [from, to] = pair.map(|object| Rows { object, offset: 0, pitch: 0 });
            self.lir.transfer(TransferInfo { from, to, row_bytes }, zero, zero, one);
            objects.extend(pair);
        }
        if !objects.is_empty() {
            self.finish_copies(&objects);
        }
    }

    /// Waits for every transfer. The objects keep their memory until then.
    pub fn finish_copies(&mut self, objects: &[Object]) {
        self.lir.await_transfers(0);
        objects.iter().for_each(|&object| self.lir.keep(object));
    }

    /// An object of the vector unit that later passes must leave room for.
    pub fn resident_object(&mut self, bytes: u64) -> Object {
        let bytes = bytes + u64::from(self.streaming().lanes);
        self.resident_bytes += bytes;
        self.lir.object(Unit::Vector, bytes, Role::Scratch)
    }

    /// A load of a table from the vector unit's memory. The way there leads through external memory.
    pub fn send_to_vector_unit(&mut self, grid: Grid, table: Node) -> Node {
        let plane = self.in_memory(grid, table);
        let (layout, storage) = (self.layout(plane), self.planes[plane].storage);
        let bytes = self.lir.function().objects[layout.object].bytes;
        let (between, object) =
            (self.lir.object(Unit::External, bytes, Role::Scratch), self.resident_object(bytes));
        self.copy_objects([[layout.object, between], [between, object]]);
        let copy = self.view(Layout { object, ..layout }, storage);
        self.load(grid, copy, self.graph[table].range)
    }

    /// One pixel of an external plane, as a scalar.
    pub fn fetch_pixel(&mut self, plane: Plane, at: PerAxis<Val>) -> Val {
        let (Layout { object, offset, strides }, storage) = (self.layout(plane), self.planes[plane].storage);
        let landing = self.lir.object(Unit::Scalar, storage.bytes().into(), Role::Scratch);
        let [x, y] = Axis::BOTH.map(|axis| self.lir.mul(at[axis], i64::from(strides[axis])));
        let (bytes, zero, one) = (self.lir.add(x, y), self.lir.int(0), self.lir.int(1));
        let (from, to) = (Rows { object, offset, pitch: 0 }, Rows { object: landing, offset: 0, pitch: 0 });
        self.lir.transfer(TransferInfo { from, to, row_bytes: storage.bytes() as i32 }, bytes, zero, one);
        self.finish_copies(&[object]);
        self.lir.load(crate::lir::Place { object: landing, index: None, offset: 0 }, storage)
    }

    /// Repeats an external image into its margins. What is filled already is copied too, so each step can
    /// double it.
    pub(in crate::nest) fn wrap_margins(&mut self, plane: Plane, image: Point, reach: Reach) {
        let mut filled = Region::of(image);
        for axis in Axis::BOTH {
            for (margin, higher) in [(reach[axis].high, true), (-reach[axis].low, false)] {
                let mut left = margin;
                while left > 0 {
                    let periods = filled.extent[axis] / image[axis] * image[axis];
                    let count = left.min(periods);
                    let first = filled.start[axis] + if higher { filled.extent[axis] } else { -count };
                    let target = Region {
                        start: filled.start.with(axis, first),
                        extent: filled.extent.with(axis, count),
                    };
                    self.copy_rectangle(
                        plane,
                        target,
                        Point::along(axis, if higher { -periods } else { periods }),
                    );
                    filled.start[axis] = filled.start[axis].min(first);
                    filled.extent[axis] += count;
                    left -= count;
                }
            }
        }
    }

    /// Fills a rectangle of an external plane from the one at `offset`, through a buffer.
    fn copy_rectangle(&mut self, plane: Plane, target: Region, offset: Point) {
        let layout = self.layout(plane);
        let row_bytes = target.extent.x * layout.strides.x;
        let room = (self.costs.memory / 4).clamp(1, i32::MAX as u64) as i32;
        let height = (room / row_bytes).clamp(1, target.extent.y);
        let count = (target.extent.y + height - 1) / height;
        let buffer = self.lir.object(Unit::Vector, row_bytes as u64 * height as u64, Role::Scratch);
        let inside = Rows { object: buffer, offset: 0, pitch: row_bytes };
        let [from, to] = [target.start + offset, target.start].map(|corner| Rows {
            object: layout.object,
            offset: layout.place(corner, None).offset,
            pitch: layout.strides.y,
        });
        let lir = &mut self.lir;
        let (times, zero) = (lir.int(count.into()), lir.int(0));
        lir.keep(buffer);
        lir.begin_repeat(times, false);
        let row = lir.induction(zero, height, Range::new(0, i64::from((count - 1) * height)));
        let (left, down) =
            (lir.sub(i64::from(target.extent.y), row), lir.mul(row, i64::from(layout.strides.y)));
        let rows = lir.min(left, i64::from(height));
        lir.transfer(TransferInfo { from, to: inside, row_bytes }, down, zero, rows);
        lir.transfer(TransferInfo { from: inside, to, row_bytes }, zero, down, rows);
        lir.end();
        self.finish_copies(&[buffer]);
    }
}
