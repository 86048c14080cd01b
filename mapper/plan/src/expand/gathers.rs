//! Shifts that can go far, and gathers that can be made one axis at a time.
//!
//! ```text
//! img@(dx, 0)          →  if abs(dx) <= 6 { img@(dx, 0) } else { at(img, clamp(X + dx, 0, WIDTH - 1), Y) }
//! at(img, f(X), g(Y))  →  at(at(img, f(X), Y), X, g(Y))
//! at(img, 7, Y)        →  column 7 alone, spread by a scan each way
//! ```
//!
//! The shifts and gathers here are added verbatim, since the builder's rules would turn one kind into the other.

use ir::build::Builder;
use ir::taps::NEAR;
use ir::{Axis, Border, Combine, Elem, Op, Range, Value};

use super::Expander;
use crate::nest::{Direction, Routine};
use crate::space::{PerAxis, Reach};
use crate::target::Placement;

/// The halo for an offset that could be anything, such as a radius that is set at run time. It serves windows of up
/// to 13 × 13, which is about where a wider halo costs a small block more than it is likely to save.
const LIKELY_OFFSETS: Range = Range::new(-6, 6);

impl Expander<'_> {
    /// `old` is the shift in the module that the facts describe, and `new` its copy.
    pub(super) fn shift(&self, builder: &mut Builder, old: &Op, new: Op, is_far: bool) -> Value {
        let (&Op::Shift { source: old_source, dx, dy, .. }, &Op::Shift { source, dx: x, dy: y, border }) =
            (old, &new)
        else {
            unreachable!("both are shifts")
        };
        let (ranges, offsets) =
            (PerAxis::new(dx, dy).map(|offset| self.facts.ranges[offset]), PerAxis::new(x, y));
        let near = self.accesses.halo(old_source, if is_far { ranges.map(likely) } else { ranges });
        match near {
            Some(reach) if !is_far => near_shift(builder, source, offsets, border, reach),
            None if !is_far => builder.verbatim(new),
            None => self.far_shift(builder, source, offsets, border),
            Some(reach) => {
                let [x, y] = Axis::BOTH.map(|axis| {
                    let clamped = builder.clamp(offsets[axis], reach[axis].range());
                    builder.binary(Elem::Eq, clamped, offsets[axis])
                });
                let is_near = builder.binary(Elem::And, x, y);
                let [then, otherwise] = [true, false].map(|truth| {
                    let arm = builder.open_arm(is_near, truth);
                    let shifted = match truth {
                        true => near_shift(builder, source, offsets, border, reach),
                        false => self.far_shift(builder, source, offsets, border),
                    };
                    let shifted = builder.image(shifted);
                    builder.close_arm(arm, vec![shifted])
                });
                builder.branch(is_near, then, otherwise)[0]
            }
        }
    }

    /// A shift by any offsets, as a gather along each axis.
    pub(super) fn far_shift(
        &self,
        builder: &mut Builder,
        source: Value,
        offsets: PerAxis<Value>,
        border: Border,
    ) -> Value {
        let (mut image, mut is_inside) = (source, builder.bool(true));
        for axis in Axis::BOTH {
            if builder.ranges[offsets[axis]] == Range::exactly(0) {
                continue;
            }
            let own = builder.op(Op::Coordinate(axis));
            let position = match folding(builder, axis, border) {
                Some([period, turn]) => {
                    let offset = builder.binary(Elem::Rem, offsets[axis], period);
                    let position = builder.binary(Elem::Add, own, offset);
                    let position = builder.binary(Elem::Rem, position, period);
                    let returning = builder.binary(Elem::Sub, turn, position);
                    builder.binary(Elem::Min, position, returning)
                }
                None => {
                    let length = self.greatest_side(axis);
                    let offset = builder.clamp(offsets[axis], Range::new(-length, length));
                    let position = builder.binary(Elem::Add, own, offset);
                    let clamped = inside(builder, axis, position);
                    let is_within = builder.binary(Elem::Eq, clamped, position);
                    is_inside = builder.binary(Elem::And, is_inside, is_within);
                    clamped
                }
            };
            image = self.gather_along(builder, axis, image, position);
        }
        border.constant().map_or(image, |fill| builder.select(is_inside, image, fill))
    }

    /// The axis to gather along first, if all of a row reads from one row or all of a column from one column.
    ///
    /// A gather that has a nest of its own moves the pixels, at a cost of the product of its distances along the two
    /// axes. One axis at a time, it costs their sum.
    pub(super) fn separable(&self, op: &Op) -> Option<Axis> {
        let &Op::At { x, y, .. } = op else { return None };
        let moves_pixels = self.accesses.target.capabilities().gathers == Placement::Stored;
        self.accesses.read(op).filter(|_| moves_pixels)?.gathered()?;
        Axis::BOTH.into_iter().find(|&axis| !self.facts.varies(PerAxis::new(x, y)[axis], axis.other()))
    }

    /// `old` is the gather in the module that the facts describe.
    pub(super) fn gather(&self, builder: &mut Builder, old: &Op, source: Value, at: PerAxis<Value>) -> Value {
        let Some(first) = self.separable(old) else {
            return builder.verbatim(Op::At { source, x: at.x, y: at.y });
        };
        [first, first.other()].into_iter().fold(source, |image, axis| {
            let stays =
                self.greatest_side(axis) == 1 || builder.graph.op(at[axis]) == Some(&Op::Coordinate(axis));
            if stays { image } else { self.gather_along(builder, axis, image, at[axis]) }
        })
    }

    /// For each pixel, the one at `position` in its own row or column.
    fn gather_along(&self, builder: &mut Builder, axis: Axis, source: Value, position: Value) -> Value {
        let (source, position) = (builder.image(source), builder.graph.unspread(position));
        // The generic scan is made of gathers, so only a target's own can stand in for one.
        let scans = |backward| self.has(Routine::Scan(Combine::Max, Direction { axis, backward }, None));
        if !builder.ty(position).is_image() && scans(false) && scans(true) {
            return self.spread_line(builder, axis, source, position);
        }
        let position = builder.image(position);
        let PerAxis { x, y } = PerAxis::oriented(axis, position, builder.op(Op::Coordinate(axis.other())));
        builder.verbatim(Op::At { source, x, y })
    }

    /// Copies one column or row over all the others, by scans away from it.
    fn spread_line(&self, builder: &mut Builder, axis: Axis, source: Value, line: Value) -> Value {
        let (own, last) = (builder.op(Op::Coordinate(axis)), self.greatest_side(axis) - 1);
        let line = inside(builder, axis, line);
        let (lines, is_line) = (builder.ranges[line], builder.binary(Elem::Eq, own, line));
        let least = Combine::Max.identity(builder.ty(source).kind, builder.ranges[source]);
        let least = builder.literal(least);
        let mut spread = builder.select(is_line, source, least);
        for (backward, is_needed) in [(false, lines.min < last), (true, lines.max > 0)] {
            if is_needed {
                spread = self.scan(builder, Combine::Max, Direction { axis, backward }, spread);
            }
        }
        spread
    }
}

/// A shift whose offsets lie within `reach`, in a form from which range analysis can tell that without any condition.
fn near_shift(
    builder: &mut Builder,
    source: Value,
    offsets: PerAxis<Value>,
    border: Border,
    reach: Reach,
) -> Value {
    let [dx, dy] = Axis::BOTH.map(|axis| {
        let Range { min, max } = reach[axis].range();
        let [low, high] = [min, max].map(|bound| builder.int(bound));
        if min == max {
            return low;
        }
        let raised = builder.verbatim(Op::Elem(Elem::Max, [offsets[axis], low][..].into()));
        builder.verbatim(Op::Elem(Elem::Min, [raised, high][..].into()))
    });
    builder.verbatim(Op::Shift { source, dx, dy, border })
}

/// The offsets of a shift that a halo should serve.
fn likely(offsets: Range) -> Range {
    let is_open = !NEAR.contains(offsets) && offsets.overlaps(LIKELY_OFFSETS);
    let near = if is_open { offsets.intersect(LIKELY_OFFSETS) } else { offsets };
    if near.single().is_some() { offsets } else { near }
}

/// The nearest position that lies inside the image.
pub(super) fn inside(builder: &mut Builder, axis: Axis, position: Value) -> Value {
    let (position, last) = (builder.with_int(Elem::Max, position, 0), builder.side(axis, 1, -1));
    builder.binary(Elem::Min, position, last)
}

/// The period and the turn of [`Border::folding`], for the image's own side.
fn folding(builder: &mut Builder, axis: Axis, border: Border) -> Option<[Value; 2]> {
    // Both are affine in the length, but a period is never 0.
    let [two, three] = [border.folding(2)?, border.folding(3)?].map(|it| [it.period, it.turn]);
    let [period, turn] =
        [0, 1].map(|it| builder.side(axis, three[it] - two[it], 3 * two[it] - 2 * three[it]));
    Some([builder.with_int(Elem::Max, period, 1), turn])
}
