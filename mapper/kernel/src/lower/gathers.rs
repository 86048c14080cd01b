//! Reads of pixels that may lie far away. The cost of a gather is the product of its distances along the two
//! axes, so wherever it can be, it is made one axis at a time.

use ir::{Axis, Combine, Folding, Literal, Range, Value};

use super::{Lowering, Scan};
use crate::lir::Val;
use crate::nest::{Border, Node, PerAxis, identity};

impl Lowering<'_, '_> {
    /// `at(source, x, y)`.
    pub(super) fn gather(&mut self, source: Value, at: PerAxis<Value>) -> Node {
        let (source, size) = (self.node(source), self.size());
        let inside = PerAxis::from_fn(|axis| {
            let position = self.node(at[axis]);
            self.nests.clamp(position, Range::new(0, i64::from(size[axis]) - 1))
        });
        if self.as_scalar(source).is_some() {
            return source;
        }
        if let (Some(x), Some(y)) = (self.as_scalar(inside.x), self.as_scalar(inside.y)) {
            let pixel = self.mapping.pixel(self.nests, source, PerAxis::new(x, y));
            return self.nests.uniform(pixel);
        }
        // If all of a row reads from one row, that row can be fetched first; and so for columns.
        let Some(first) = Axis::BOTH.into_iter().find(|&axis| !self.uses.varies(at[axis], axis.other()))
        else {
            return self.mapping.gather(self.nests, source, inside);
        };
        let mut image = source;
        for axis in [first, first.other()] {
            if size[axis] > 1 && self.uses.op(at[axis]) != Some(&ir::Op::Coordinate(axis)) {
                image = self.gather_along(axis, image, inside[axis]);
            }
        }
        image
    }

    /// `source@(dx, dy)`, for any offsets.
    pub(super) fn far_shift(&mut self, source: Value, offsets: PerAxis<Value>, border: Border) -> Node {
        let mut image = self.node(source);
        let mut inside = self.nests.constant(Literal::Bool(true));
        for axis in Axis::BOTH {
            if self.range(offsets[axis]) != Range::exactly(0) {
                let offset = self.scalar(offsets[axis]);
                let (position, within) = self.shifted_coordinate(axis, offset, border);
                inside = self.nests.and(inside, within);
                image = self.gather_along(axis, image, position);
            }
        }
        let Border::Constant(fill) = border else { return image };
        let fill = self.nests.uniform(fill);
        self.nests.select(inside, image, fill)
    }

    /// For each pixel, the one at `position` in its own row or column.
    fn gather_along(&mut self, axis: Axis, source: Node, position: Node) -> Node {
        if let Some(line) = self.as_scalar(position) {
            return self.spread_line(axis, source, line);
        }
        let own = self.mapping.coordinate(self.nests, axis.other());
        self.mapping.gather(self.nests, source, PerAxis::oriented(axis, position, own))
    }

    /// Copies one column or row over all the others, by scans away from it.
    fn spread_line(&mut self, axis: Axis, source: Node, line: Val) -> Node {
        let (own, last) = (self.mapping.coordinate(self.nests, axis), i64::from(self.size()[axis]) - 1);
        let (lines, info) = (self.nests.lir.range(line), &self.nests.graph[source]);
        let least = self.nests.constant(identity(Combine::Max, info.kind, info.range));
        let line = self.nests.uniform(line);
        let is_line = self.nests.eq(own, line);
        let alone = self.nests.select(is_line, source, least);
        let mut spread = alone;
        for (backward, is_needed) in [(false, lines.min < last), (true, lines.max > 0)] {
            if is_needed {
                spread =
                    self.mapping.scan(self.nests, Scan { combine: Combine::Max, axis, backward }, spread);
            }
        }
        self.nests.note("one line is spread over the image by scans");
        spread
    }

    /// The coordinate that stands for the pixel's own plus `offset`, and whether that sum is inside the image.
    fn shifted_coordinate(&mut self, axis: Axis, offset: Val, border: Border) -> (Node, Node) {
        let (own, length) = (self.mapping.coordinate(self.nests, axis), i64::from(self.size()[axis]));
        let nests = &mut *self.nests;
        let offset = nests.uniform(offset);
        let Some(Folding { period, turn }) = border.folding(length) else {
            let offset = nests.clamp(offset, Range::new(-length, length));
            let position = nests.add(own, offset);
            let clamped = nests.clamp(position, Range::new(0, length - 1));
            return (clamped, nests.eq(clamped, position));
        };
        let offset = nests.rem(offset, period);
        let position = nests.add(own, offset);
        let position = nests.rem(position, period);
        let returning = nests.sub(turn, position);
        (nests.min(position, returning), nests.constant(Literal::Bool(true)))
    }
}
