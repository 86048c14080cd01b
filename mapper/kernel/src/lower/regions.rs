//! Steps that every target's `grow` and `label` are made from.

use ir::{Axis, Combine, Elem, Range};

use super::{Mapping, Scan};
use crate::nest::{Border, Grid, Nests, Node, Pick, Point, Reach, Read, Window, identity};

/// Each cell combined with its eight neighbours.
pub fn with_neighbours(nests: &mut Nests, grid: Grid, combine: Combine, values: Node, range: Range) -> Node {
    let neutral = nests.lir.constant(identity(combine, nests.graph[values].kind, range));
    let padded = nests.pad(grid, values, Border::Constant(neutral), Reach::around([-Point::ONE, Point::ONE]));
    let pick = Pick::Rank(if combine == Combine::Min { 0 } else { 2 });
    let corner = Read { node: padded, offset: -Point::ONE };
    let square = Axis::BOTH
        .into_iter()
        .fold(corner, |read, axis| nests.window(Window { pick, axis, length: 3 }, read));
    nests.crop(square, range)
}

/// How many pixels of a bool image of this size are set, up to and including each one.
pub fn count_in_reading_order(nests: &mut Nests, mapping: &dyn Mapping, size: Point, marks: Node) -> Node {
    let sum = |axis, backward| Scan { combine: Combine::Sum, axis, backward };
    let marks = nests.elem(Elem::BoolToInt, &[marks]);
    let [so_far, to_come] = [false, true].map(|backward| mapping.scan(nests, sum(Axis::X, backward), marks));
    let later = nests.sub(to_come, marks);
    let row = nests.add(so_far, later);
    let row = nests.crop(row, Range::new(0, size.x.into()));
    let rows = mapping.scan(nests, sum(Axis::Y, false), row);
    let count = nests.sub(rows, later);
    nests.crop(count, Range::new(0, size.area()))
}
