//! Minimum and maximum filters over a disc, an ellipse, a diamond or any other *staircase*: a template that is symmetric
//! about both axes, and whose rows are chords that grow towards the middle.
//!
//! A staircase is a union of rectangles, one for each length of chord. Each chord is grown from the one before, and the
//! rectangles share their growth down the columns, as the terms of a polynomial do under Horner's rule:
//!
//! ```text
//! chord = max(chord@(-d, 0), chord@(d, 0));  all = max(all@(0, -e), all@(0, e), chord)
//! ```
//!
//! A disc of radius r takes about 0.6 r such steps, and each reads only near neighbours. The steps keep the image's
//! symmetry, so they compose under `mirror`, `reflect` and `wrap`. Under `nearest` they see the pixels inside the image
//! and no others, and so does the whole template.

use ir::build::{Builder, TemplateRead};
use ir::taps::{is_rectangle, rows};
use ir::{Axis, Border, Combine, Elem, Filter, Tap, Value};

use crate::space::Point;

/// A kernel shares as much among fewer taps, and stores nothing.
const LEAST_TAPS: usize = 64;

/// The half widths and half heights of a staircase's rectangles, from the tallest to the widest.
pub(super) fn corners(taps: &[Tap]) -> Option<Vec<Point>> {
    let is_centred = |row: &[Tap]| is_rectangle(row) && row[0].dx == -row[row.len() - 1].dx;
    (taps.len() >= LEAST_TAPS && rows(taps).all(is_centred)).then_some(())?;
    let ends: Vec<Point> = rows(taps).map(|row| Point::new(-row[0].dx, -row[0].dy)).collect();
    let mirrors = |(end, other): (&Point, &Point)| *end == Point::new(other.x, -other.y);
    let upper = &ends[..=ends.len() / 2];
    let is_staircase = ends.iter().zip(ends.iter().rev()).all(mirrors)
        && ends.len() as i32 == 2 * ends[0].y + 1
        && upper.is_sorted_by_key(|end| end.x);
    let corners: Vec<Point> = upper.chunk_by(|a, b| a.x == b.x).map(|equal| equal[0]).collect();
    (is_staircase && corners.len() > 1).then_some(corners)
}

pub(super) fn by_chords(
    builder: &mut Builder,
    filter: Filter,
    read: &TemplateRead,
    corners: &[Point],
) -> Value {
    let combine = if filter == Filter::Min { Combine::Min } else { Combine::Max };
    let (elem, size) = (combine.elem(builder.graph.kind(read.source)), builder.size(read.source));
    let border = if read.border.constant().is_some() { Border::Nearest } else { read.border };
    // The two ends are enough where what they are combined with leaves no gap between them.
    let grown = |builder: &mut Builder, image: Value, axis: Axis, by: i32, ends_only: bool| {
        let offsets = (-by..=by).filter(|offset| !ends_only || offset.abs() == by);
        let taps = offsets.map(|offset| Point::along(axis, offset)).map(|at| Tap::unit(at.x, at.y));
        let grown = builder.template(filter, image, taps.collect(), border);
        builder.image(grown, size)
    };

    // A step down the columns can leave out what the later ones fill in, so those are decided first.
    let (mut steps, mut lower, mut solid_rows) = (Vec::new(), 0, 1);
    for corner in corners.iter().rev() {
        let by = corner.y - lower;
        steps.push((by, by <= solid_rows && lower > 0));
        (lower, solid_rows) = (corner.y, solid_rows + if by <= solid_rows && lower > 0 { 0 } else { by });
    }
    let (mut chord, mut width, mut all) = (read.source, 0, None);
    for (corner, (down, ends_only)) in corners.iter().zip(steps.into_iter().rev()) {
        chord = grown(builder, chord, Axis::X, corner.x - width, corner.x - width <= width);
        let joined = all.map_or(chord, |all| builder.binary(elem, all, chord));
        (width, all) = (corner.x, Some(grown(builder, joined, Axis::Y, down, ends_only)));
    }
    let all = all.expect("a staircase has corners");
    let Some(fill) = read.border.constant() else { return all };

    let [across, down] = [(Axis::X, width), (Axis::Y, corners[0].y)].map(|(axis, reach)| {
        let (position, first) = (builder.coordinate(axis, size), builder.int(reach.into()));
        let end = builder.side(size[axis], 1, (-reach).into());
        let [after, before] = [(Elem::Le, first, position), (Elem::Lt, position, end)];
        let [after, before] = [after, before].map(|(test, a, b)| builder.binary(test, a, b));
        builder.binary(Elem::And, after, before)
    });
    let (stays_inside, filled) = (builder.binary(Elem::And, across, down), builder.binary(elem, all, fill));
    builder.select(stays_inside, all, filled)
}
