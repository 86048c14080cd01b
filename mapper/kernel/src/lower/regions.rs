//! Steps that every target's `grow` and `label` are made from.

use ir::{Axis, Combine, Elem, Range};
use plan::{Point, Reach};

use super::mapping::Scan;
use crate::graph::{BorderRule, Grid, KernelBuilder, Node, Pick, Shifted, Window};

/// Each cell combined with its eight neighbours.
pub fn with_neighbours(
    builder: &mut KernelBuilder,
    grid: Grid,
    combine: Combine,
    values: Node,
    range: Range,
) -> Node {
    let neutral = builder.lir.constant(combine.identity(builder.graph[values].kind, range));
    let padded =
        builder.pad(grid, values, BorderRule::Constant(neutral), Reach::around([-Point::ONE, Point::ONE]));
    let pick = Pick::Rank(if combine == Combine::Min { 0 } else { 2 });
    let corner = Shifted { node: padded, offset: -Point::ONE };
    let square = Axis::BOTH
        .into_iter()
        .fold(corner, |read, axis| builder.window(Window { pick, axis, length: 3 }, read));
    builder.crop(square, range)
}

/// For each pixel of a bool image, how many are set up to and including it, in reading order.
pub fn count_in_reading_order(
    builder: &mut KernelBuilder,
    size: Point,
    marks: Node,
    scan: impl Fn(&mut KernelBuilder, Scan, Node) -> Node,
) -> Node {
    let sum = |axis, backward| Scan { combine: Combine::Sum, axis, backward };
    let marks = builder.elem(Elem::BoolToInt, &[marks]);
    let [so_far, to_come] = [false, true].map(|backward| scan(builder, sum(Axis::X, backward), marks));
    let later = builder.sub(to_come, marks);
    let row = builder.add(so_far, later);
    let row = builder.crop(row, Range::new(0, size.x.into()));
    let rows = scan(builder, sum(Axis::Y, false), row);
    let count = builder.sub(rows, later);
    builder.crop(count, Range::new(0, size.area()))
}
