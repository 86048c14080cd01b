//! Transfers outside any pass: scalars and tables, single pixels, and the margins of wrapped images.

use ir::{Axis, Range};
use kernel::graph::{Addressing, Grid, KernelBuilder, Node, Region, View};
use kernel::lower::Call;
use lir::{Object, Role, TransferInfo, TransferRows, Unit, Val};
use plan::{PerAxis, Point, Reach};

/// Copies the first object of each pair to the second, up to the shorter length. One of the two is external.
pub fn copy_objects(builder: &mut KernelBuilder, pairs: impl IntoIterator<Item = [Object; 2]>) {
    let (zero, one, mut objects) = (builder.lir.int(0), builder.lir.int(1), Vec::new());
    for pair in pairs {
        let [from, to] = pair.map(|object| builder.lir.function().objects[object].bytes);
        let row_bytes = from.min(to) as i32;
        let [from, to] = pair.map(|object| TransferRows { object, offset: 0, pitch: 0 });
        builder.lir.transfer(TransferInfo { from, to, row_bytes }, zero, zero, one);
        objects.extend(pair);
    }
    if !objects.is_empty() {
        finish_copies(builder, &objects);
    }
}

/// Waits for every transfer. The objects keep their memory until then.
pub fn finish_copies(builder: &mut KernelBuilder, objects: &[Object]) {
    builder.lir.await_transfers(0);
    objects.iter().for_each(|&object| builder.lir.keep(object));
}

/// How many vectors a copy on the chip loads before it stores any. A loop that short would be unrolled, and each of its
/// loads would then wait for the store before it.
pub fn longest_batch(builder: &KernelBuilder) -> i32 {
    (builder.costs.registers / 3) as i32
}

/// A new object in the vector unit's memory, which later passes must leave room for.
pub fn resident_object(builder: &mut KernelBuilder, bytes: u64) -> Object {
    let bytes = bytes + u64::from(builder.costs.lanes());
    builder.resident_bytes += bytes;
    builder.lir.object(Unit::Vector, bytes, Role::Scratch)
}

/// Copies a table to the vector unit's memory, by way of external memory, and returns a load of it.
pub fn send_to_vector_unit(builder: &mut KernelBuilder, grid: Grid, table: Node) -> Node {
    let view = builder.in_memory(grid, table);
    let (layout, storage) = (builder.layout(view), builder.views[view].storage);
    let bytes = builder.lir.function().objects[layout.object].bytes;
    let between =
        (grid.unit == Unit::Scalar).then(|| builder.lir.object(Unit::External, bytes, Role::Scratch));
    let object = resident_object(builder, bytes);
    let stops = Vec::from_iter([layout.object].into_iter().chain(between).chain([object]));
    copy_objects(builder, stops.windows(2).map(|pair| [pair[0], pair[1]]));
    let copy = builder.view_of(Addressing { object, ..layout }, storage);
    builder.load(grid, copy, builder.graph[table].range)
}

/// Turns an image into a table, or a table into an image. In external memory the two lie alike.
pub fn reshape(builder: &mut KernelBuilder, call: &Call) -> Node {
    let ([from, to], storage) = ([call.grid, call.result_grid()], call.storage());
    let bytes = from.extent.area().max(to.extent.area()) as u64 * u64::from(storage.bytes());
    let external = builder.lir.object(Unit::External, bytes, Role::Scratch);
    let [source, result] = [from, to].map(|grid| match grid.unit {
        Unit::External => {
            builder.view_of(Addressing::dense(external, grid.extent.x, storage.bytes() as i32), storage)
        }
        _ => builder.allocate(grid, storage),
    });
    builder.copy(from, call.operands[0], source);
    builder.flush();
    let objects = [source, result].map(|view| builder.layout(view).object);
    copy_objects(builder, (from.unit != to.unit).then_some(objects));
    builder.load(to, result, call.range)
}

/// The view that holds an image, or will once the queued stores have run. The image is stored if it has none.
pub fn external_view(builder: &mut KernelBuilder, grid: Grid, image: Node) -> View {
    builder.stored_view(image).unwrap_or_else(|| builder.in_memory(grid, image))
}

/// Copies a row on the chip to the last row or column of an external image, which runs `along` an axis.
pub fn send_last_line(builder: &mut KernelBuilder, line: View, image: View, size: Point, along: Axis) {
    let (source, target, lir) = (builder.layout(line), builder.layout(image), &mut builder.lir);
    let (offset, bytes) = (target.place((size - Point::ONE).with(along, 0), None).offset, source.strides.x);
    let from = TransferRows { object: source.object, offset: 0, pitch: bytes };
    let to = TransferRows { object: target.object, offset, pitch: target.strides[along] };
    let (zero, pixels) = (lir.int(0), lir.int(size[along].into()));
    lir.transfer(TransferInfo { from, to, row_bytes: bytes }, zero, zero, pixels);
    finish_copies(builder, &[source.object]);
}

/// One pixel of an external view, as a scalar.
pub fn fetch_pixel(builder: &mut KernelBuilder, view: View, at: PerAxis<Val>) -> Val {
    let (Addressing { object, offset, strides }, storage) =
        (builder.layout(view), builder.views[view].storage);
    let landing = builder.lir.object(Unit::Scalar, storage.bytes().into(), Role::Scratch);
    let [x, y] = Axis::BOTH.map(|axis| builder.lir.mul(at[axis], i64::from(strides[axis])));
    let (bytes, zero, one) = (builder.lir.add(x, y), builder.lir.int(0), builder.lir.int(1));
    let (from, to) =
        (TransferRows { object, offset, pitch: 0 }, TransferRows { object: landing, offset: 0, pitch: 0 });
    builder.lir.transfer(TransferInfo { from, to, row_bytes: storage.bytes() as i32 }, bytes, zero, one);
    finish_copies(builder, &[object]);
    builder.lir.load(lir::Place { object: landing, index: None, offset: 0 }, storage)
}

/// Fills the margins of an external image by wrapping round. Each step copies the filled area, and so can double it.
pub fn wrap_margins(builder: &mut KernelBuilder, view: View, image: Point, reach: Reach) {
    let mut filled = Region::of(image);
    for axis in Axis::BOTH {
        for (margin, higher) in [(reach[axis].high, true), (-reach[axis].low, false)] {
            let mut left = margin;
            while left > 0 {
                let periods = filled.extent[axis] / image[axis] * image[axis];
                let count = left.min(periods);
                let first = filled.start[axis] + if higher { filled.extent[axis] } else { -count };
                let target =
                    Region { start: filled.start.with(axis, first), extent: filled.extent.with(axis, count) };
                copy_rectangle(
                    builder,
                    view,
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

/// Fills a rectangle of an external view from the one at `offset`, through a buffer.
fn copy_rectangle(builder: &mut KernelBuilder, view: View, target: Region, offset: Point) {
    let layout = builder.layout(view);
    let row_bytes = target.extent.x * layout.strides.x;
    let room = (builder.costs.memory / 4).clamp(1, i32::MAX as u64) as i32;
    let height = (room / row_bytes).clamp(1, target.extent.y);
    let count = (target.extent.y + height - 1) / height;
    let buffer = builder.lir.object(Unit::Vector, row_bytes as u64 * height as u64, Role::Scratch);
    let inside = TransferRows { object: buffer, offset: 0, pitch: row_bytes };
    let [from, to] = [target.start + offset, target.start].map(|corner| TransferRows {
        object: layout.object,
        offset: layout.place(corner, None).offset,
        pitch: layout.strides.y,
    });
    let lir = &mut builder.lir;
    let (times, zero) = (lir.int(count.into()), lir.int(0));
    lir.keep(buffer);
    lir.begin_repeat(times, false);
    let row = lir.induction(zero, height, Range::new(0, i64::from((count - 1) * height)));
    let (left, down) = (lir.sub(i64::from(target.extent.y), row), lir.mul(row, i64::from(layout.strides.y)));
    let rows = lir.min(left, i64::from(height));
    lir.transfer(TransferInfo { from, to: inside, row_bytes }, down, zero, rows);
    lir.transfer(TransferInfo { from: inside, to, row_bytes }, zero, down, rows);
    lir.end();
    finish_copies(builder, &[buffer]);
}
