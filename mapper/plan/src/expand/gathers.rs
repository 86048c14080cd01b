//! Shifts that can go far, border rules of gathers, and gathers that can be made one axis at a time.
//!
//! ```text
//! img@(dx, 0)          →  if abs(dx) <= 6 { img@(dx, 0) } else { at(img, clamp(X + dx, 0, WIDTH - 1), Y) }
//! at(img, x, y, wrap)  →  at(img, x % WIDTH, y % HEIGHT)
//! at(img, f(X), g(Y))  →  at(at(img, f(X), Y), X, g(Y))
//! at(img, 7, Y)        →  column 7 alone, spread by a scan each way
//! ```
//!
//! The shifts and gathers here are added verbatim, since the builder's rules would turn one kind into the other.

use ir::build::Builder;
use ir::taps::NEAR;
use ir::{Axis, Border, Combine, Definitions, Elem, Op, Range, Side, Value};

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
                    let shifted = builder.like(shifted, source);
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
        let (mut image, mut is_inside, size) = (source, builder.bool(true), builder.size(source));
        for axis in Axis::BOTH {
            if builder.ranges[offsets[axis]] == Range::exactly(0) {
                continue;
            }
            let own = builder.coordinate(axis, size);
            let position = match builder.folding(size[axis], border) {
                Some(folding @ [period, _]) => {
                    let offset = builder.binary(Elem::Rem, offsets[axis], period);
                    let position = builder.binary(Elem::Add, own, offset);
                    builder.folded(position, folding)
                }
                None => {
                    let length = size[axis].greatest();
                    let offset = builder.clamp(offsets[axis], Range::new(-length, length));
                    let position = builder.binary(Elem::Add, own, offset);
                    let clamped = builder.inside(position, size[axis]);
                    let is_within = builder.binary(Elem::Eq, clamped, position);
                    is_inside = builder.binary(Elem::And, is_inside, is_within);
                    clamped
                }
            };
            image = self.gather_along(builder, axis, image, position, size[axis]);
        }
        border.constant().map_or(image, |fill| builder.select(is_inside, image, fill))
    }

    /// Whether an operation reads at coordinates that its border rule must bring inside the source first.
    pub(super) fn needs_folding(&self, op: &Op) -> bool {
        matches!(*op, Op::At { border, .. } if border != Border::Nearest) && self.accesses.read(op).is_none()
    }

    /// The axis to gather along first, if all of a row reads from one row or all of a column from one column.
    ///
    /// A gather that has a nest of its own moves the pixels, at a cost of the product of its distances along the two
    /// axes. One axis at a time, it costs their sum.
    pub(super) fn separable(&self, op: &Op) -> Option<Axis> {
        let &Op::At { x, y, .. } = op else { return None };
        let moves_pixels = self.accesses.target.capabilities().gathers == Placement::Stored;
        let is_image = self.facts.is_image(x) || self.facts.is_image(y);
        let is_gather = || self.accesses.read(op).is_none_or(|read| read.gathered().is_some());
        let first =
            Axis::BOTH.into_iter().find(|&axis| !self.facts.varies(PerAxis::new(x, y)[axis], axis.other()));
        first.filter(|_| moves_pixels && is_image && is_gather())
    }

    /// A gather or one pixel. `old` is the operation in the module that the facts describe.
    pub(super) fn at(
        &self,
        builder: &mut Builder,
        old: &Op,
        source: Value,
        mut at: PerAxis<Value>,
        mut border: Border,
        is_lacking: bool,
    ) -> Value {
        let (from, mut outside) = (builder.size(source), None);
        let to = builder.ty(at.x).size().or(builder.ty(at.y).size());
        if self.needs_folding(old) {
            if let Some(fill) = border.constant() {
                outside = Some((builder.confined([at.x, at.y], from).1, fill));
            }
            at = PerAxis::from_fn(|axis| {
                builder
                    .folding(from[axis], border)
                    .map_or(at[axis], |folding| builder.folded(at[axis], folding))
            });
            border = Border::Nearest;
        }
        let read = match to.zip(self.separable(old)) {
            _ if is_lacking => self.pixel(builder, source, at),
            None => builder.verbatim(Op::At { source, x: at.x, y: at.y, border }),
            Some((to, first)) => [first, first.other()].into_iter().fold(source, |image, axis| {
                let is_own =
                    to[axis].greatest() == 1 || builder.graph.op(at[axis]) == Some(&Op::Coordinate(axis));
                let stays = is_own && from[axis] == to[axis];
                if stays { image } else { self.gather_along(builder, axis, image, at[axis], to[axis]) }
            }),
        };
        outside.map_or(read, |(is_inside, fill)| builder.select(is_inside, read, fill))
    }

    /// For each pixel, the one at `position` in its own row or column. The result has this `side` along them.
    fn gather_along(
        &self,
        builder: &mut Builder,
        axis: Axis,
        source: Value,
        position: Value,
        side: Side,
    ) -> Value {
        let (from, position) = (builder.size(source), builder.graph.unspread(position));
        let size = from.with(axis, side);
        // The generic scan is made of gathers, so only a target's own can stand in for one.
        let scans = |backward| self.has(Routine::Scan(Combine::Max, Direction { axis, backward }, None));
        if !builder.ty(position).is_image() && size == from && scans(false) && scans(true) {
            return self.spread_line(builder, axis, source, position);
        }
        let position = builder.resized(position, size);
        let position = builder.image(position, size);
        let PerAxis { x, y } = PerAxis::oriented(axis, position, builder.coordinate(axis.other(), size));
        let gathered = builder.verbatim(Op::At { source, x, y, border: Border::Nearest });
        builder.image(gathered, size)
    }

    /// Copies one column or row over all the others, by scans away from it.
    fn spread_line(&self, builder: &mut Builder, axis: Axis, source: Value, line: Value) -> Value {
        let size = builder.size(source);
        let (own, last) = (builder.coordinate(axis, size), size[axis].greatest() - 1);
        let line = builder.inside(line, size[axis]);
        let (lines, is_line) = (builder.ranges[line], builder.binary(Elem::Eq, own, line));
        let least = Combine::Max.identity(builder.ty(source).kind, builder.ranges[source]);
        let least = builder.literal(least);
        let mut spread = builder.select(is_line, source, least);
        for (backward, is_needed) in [(false, lines.min < last), (true, lines.max > 0)] {
            if is_needed {
                spread = builder.image(spread, size);
                spread = self.scan(builder, Combine::Max, Direction { axis, backward }, spread);
            }
        }
        builder.image(spread, size)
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
