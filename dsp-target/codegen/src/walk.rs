//! Loops over a strip on the chip: column by column, so that the inner loop is long however narrow the image.

use ir::{Axis, Storage};
use kernel::graph::{Addressing, Counted, KernelBuilder, OFFSETS, View};
use lir::{Builder, Val};
use plan::Point;

use crate::stream::{Strip, copies};

/// Some vectors side by side.
pub struct Column {
    /// The first one's first pixel.
    pub x: Val,
    pub vectors: Vec<Vector>,
}

#[derive(Clone, Copy)]
pub struct Vector {
    /// Where it lies in its column.
    pub cell: Point,
    /// Its lanes that lie in the image, unless all do.
    pub inside: Option<Val>,
}

/// Runs `body` for each column of `group` vectors across `width`. The remainder has code of its own. Columns are
/// `independent` if none accesses memory that another writes.
pub fn for_each_column(
    builder: &mut KernelBuilder,
    width: i32,
    group: i32,
    independent: bool,
    mut body: impl FnMut(&mut KernelBuilder, &Column),
) {
    let lanes = builder.lir.lanes() as i32;
    let vectors = |lir: &mut Builder, pixels: i32| -> Vec<Vector> {
        let vector = |x: i32| {
            let lane = lir.each_lane(|lane| lane);
            Vector {
                cell: Point::new(x, 0),
                inside: (x + lanes > pixels).then(|| lir.lt(lane, i64::from(pixels - x))),
            }
        };
        (0..pixels).step_by(lanes as usize).map(vector).collect()
    };
    let (span, whole) = (lanes * group, width / (lanes * group));
    let count = builder.lir.int(whole.into());
    Counted::new(count).independent(independent).each(builder, |builder, number| {
        let column =
            Column { x: builder.lir.mul(number, i64::from(span)), vectors: vectors(&mut builder.lir, span) };
        body(builder, &column);
    });
    if width % span != 0 {
        let column = Column {
            x: builder.lir.int((whole * span).into()),
            vectors: vectors(&mut builder.lir, width % span),
        };
        body(builder, &column);
    }
}

/// A row in the chip's memory, filled with any `value` and padded to whole vectors. Later passes leave room for it.
pub fn row_of(builder: &mut KernelBuilder, width: i32, storage: Storage, value: Option<Val>) -> View {
    let object = copies::resident_object(
        builder,
        (width as u64 + u64::from(builder.costs.lanes())) * u64::from(storage.bytes()),
    );
    let row = builder.view_of(Addressing::dense(object, 0, storage.bytes() as i32), storage);
    let Some(value) = value else {
        builder.lir.keep(object);
        return row;
    };
    for_each_column(builder, width, 1, true, |builder, column| {
        let at = column.start(builder, row);
        builder.write_cell(row, Point::ZERO, Some(at), value, None);
    });
    row
}

impl Column {
    /// The column's byte offset in a view.
    pub fn start(&self, builder: &mut KernelBuilder, view: View) -> Val {
        let along = builder.lir.mul(self.x, i64::from(builder.layout(view).strides.x));
        builder.views[view].base.map_or(along, |base| builder.lir.add(base, along))
    }

    pub fn starts(&self, builder: &mut KernelBuilder, views: &[View]) -> Vec<Option<Val>> {
        views.iter().map(|&view| Some(self.start(builder, view))).collect()
    }

    /// Runs `body` for each of the strip's rows in the image, with where the column lies in each view.
    pub fn for_each_row(
        &self,
        builder: &mut KernelBuilder,
        strip: &Strip,
        views: &[View],
        order: Order,
        body: impl FnOnce(&mut KernelBuilder, &[Option<Val>]),
    ) {
        let first_row =
            if order == Order::Upward { builder.lir.sub(strip.rows, 1) } else { builder.lir.int(0) };
        let start = |&view: &View| {
            let (start, stride) = (self.start(builder, view), builder.layout(view).strides[Axis::Y]);
            let down = builder.lir.mul(first_row, i64::from(stride));
            (builder.lir.add(start, down), if order == Order::Upward { -stride } else { stride })
        };
        let starts: Vec<(Val, i32)> = views.iter().map(start).collect();
        builder.lir.begin_repeat(strip.rows, order != Order::Dependent);
        // Views that lie alike share a pointer.
        let mut pointers: Vec<Option<Val>> = Vec::new();
        for (place, &(start, step)) in starts.iter().enumerate() {
            let shared = starts[..place].iter().position(|&known| known == (start, step));
            pointers.push(
                shared.map_or_else(|| Some(builder.lir.induction(start, step, OFFSETS)), |it| pointers[it]),
            );
        }
        body(builder, &pointers);
        builder.lir.end();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Downward,
    Upward,
    /// Downward, and a row may read what the one before it wrote.
    Dependent,
}
