//! The structure of a template's taps, which are in reading order.

mod order;

pub(crate) use order::row_terms;
pub use order::{SumOrder, is_one_run, sum_order};

use crate::{Axis, Filter, Kind, Range, Tap};

/// The offsets at which a shift counts as a read of neighbours: those of the widest template, and one more.
pub const NEAR: Range = Range::new(-64, 64);

/// Templates with more taps become loops, unless they have a structure that makes their code short.
pub(crate) const MOST_TAPS: usize = 400;
const MOST_MEDIAN_TAPS: usize = 49;

/// Whether a template has to become a loop.
pub fn is_too_large(filter: Filter, taps: &[Tap], kind: Kind) -> bool {
    match filter {
        Filter::Median => kind == Kind::Bool || taps.len() > MOST_MEDIAN_TAPS,
        Filter::Linear => taps.len() > MOST_TAPS && !is_rank_one(taps),
        Filter::Min | Filter::Max => taps.len() > MOST_TAPS && !has_row_runs(taps),
    }
}

pub fn rows(taps: &[Tap]) -> impl Iterator<Item = &[Tap]> {
    taps.chunk_by(|a, b| a.dy == b.dy)
}

/// The least and greatest offset along an axis.
pub fn extent(taps: &[Tap], axis: Axis) -> Range {
    let offsets = taps.iter().map(|tap| Range::exactly(tap.offset(axis).into()));
    offsets.reduce(Range::union).unwrap_or(Range::exactly(0))
}

/// Whether the taps fill their bounding box.
pub fn is_rectangle(taps: &[Tap]) -> bool {
    let [width, height] = Axis::BOTH.map(|axis| extent(taps, axis)).map(|range| range.max - range.min + 1);
    width * height == taps.len() as i64
}

/// Whether each row is one unbroken run, as in a disk.
pub fn has_row_runs(taps: &[Tap]) -> bool {
    rows(taps).all(is_rectangle)
}

/// Whether the integer weights are the products of those of a column and a row.
pub fn is_rank_one(taps: &[Tap]) -> bool {
    let weight = |tap: &Tap| i128::from(tap.weight.integer().unwrap_or(0));
    let first = rows(taps).next().unwrap_or_default();
    rows(taps).all(|row| {
        let in_proportion = |(a, b): (&Tap, &Tap)| {
            a.dx == b.dx && weight(a) * weight(&first[0]) == weight(b) * weight(&row[0])
        };
        row.len() == first.len() && row.iter().zip(first).all(in_proportion)
    })
}
