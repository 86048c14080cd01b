//! Loops over a strip on the chip: column by column, so that the inner loop is long however narrow the image.

use ir::{Axis, Storage};
use kernel::lir::{Builder, Val};
use kernel::nest::{Counted, Layout, Nests, OFFSETS, Plane, Point, Strip};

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

/// Runs `body` for the columns of `group` vectors that cover `width`. What is left over has code of its own.
/// They are `independent` if none touches memory that another writes.
pub fn for_each_column(
    nests: &mut Nests,
    width: i32,
    group: i32,
    independent: bool,
    mut body: impl FnMut(&mut Nests, &Column),
) {
    let lanes = nests.lir.lanes() as i32;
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
    let count = nests.lir.int(whole.into());
    Counted::new(count).independent(independent).each(nests, |nests, number| {
        let column =
            Column { x: nests.lir.mul(number, i64::from(span)), vectors: vectors(&mut nests.lir, span) };
        body(nests, &column);
    });
    if width % span != 0 {
        let column = Column {
            x: nests.lir.int((whole * span).into()),
            vectors: vectors(&mut nests.lir, width % span),
        };
        body(nests, &column);
    }
}

/// A row on the chip that passes leave room for, filled with `value`. It has room for whole vectors.
pub fn row_of(nests: &mut Nests, width: i32, storage: Storage, value: Val) -> Plane {
    let object = nests
        .resident_object((width as u64 + u64::from(nests.streaming().lanes)) * u64::from(storage.bytes()));
    let row = nests.view(Layout::dense(object, 0, storage.bytes() as i32), storage);
    for_each_column(nests, width, 1, true, |nests, column| {
        let at = column.start(nests, row);
        nests.write_cell(row, Point::ZERO, Some(at), value, None);
    });
    row
}

impl Column {
    /// How many bytes into a plane the column starts.
    pub fn start(&self, nests: &mut Nests, plane: Plane) -> Val {
        let along = nests.lir.mul(self.x, i64::from(nests.layout(plane).strides.x));
        nests.planes[plane].base.map_or(along, |base| nests.lir.add(base, along))
    }

    /// Runs `body` for each of the strip's rows in the image, with where the column lies in each plane.
    pub fn for_each_row<const N: usize>(
        &self,
        nests: &mut Nests,
        strip: &Strip,
        planes: [Plane; N],
        order: Order,
        body: impl FnOnce(&mut Nests, [Option<Val>; N]),
    ) {
        let first_row = if order == Order::Upward { nests.lir.sub(strip.rows, 1) } else { nests.lir.int(0) };
        let starts = planes.map(|plane| {
            let (start, stride) = (self.start(nests, plane), nests.layout(plane).strides[Axis::Y]);
            let down = nests.lir.mul(first_row, i64::from(stride));
            (nests.lir.add(start, down), if order == Order::Upward { -stride } else { stride })
        });
        nests.lir.begin_repeat(strip.rows, order != Order::Dependent);
        let pointers = starts.map(|(start, step)| Some(nests.lir.induction(start, step, OFFSETS)));
        body(nests, pointers);
        nests.lir.end();
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Downward,
    Upward,
    /// Downward, and a row may read what the one before it wrote.
    Dependent,
}
