//! Templates that are too large for a kernel's straight-line code, and that a target runs as loops over a padded image.
//!
//! When a window moves by one pixel, only its *edges* change. A summary of the window that can be updated from those
//! costs as much as the window's side, and not as its area.

use std::collections::BTreeMap;
use std::sync::Arc;

use ir::taps::{is_rank_one, is_too_large};
use ir::{Axis, Filter, Kind, Pass, Passes, Range, Size, Storage, Tap};

use crate::space::{Point, Reach};

/// A sorting network for so many pixels takes about as long as the updates and the search of a histogram.
const MOST_SORTED_TAPS: usize = 30;
/// The code for a sum's edges is unrolled. The outline of the largest convex template has fewer taps than this.
const MOST_EDGE_TAPS: usize = 512;
/// A level of a histogram divides each bin of the level before in up to 16.
const DIGIT_BITS: u32 = 4;
/// The last level has a bin for each value, so more bits would take too much memory.
const MOST_COUNTED_BITS: u32 = 12;

/// What is kept of a window when it moves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Summary {
    Sum,
    /// Huang's sliding histogram, for a median.
    Histogram,
    /// Each window is gone through afresh.
    Nothing,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SlidingWindow {
    pub summary: Summary,
    pub filter: Filter,
    pub taps: Arc<[Tap]>,
    pub kind: Kind,
    /// The range of the pixels, with their border.
    pub range: Range,
}

impl SlidingWindow {
    /// The best way to slide a template over an image, among those that a target `takes`.
    pub fn of(
        takes: impl Fn(Size, &Self) -> bool,
        passes: &Passes,
        (filter, taps): (Filter, &Arc<[Tap]>),
        (size, kind, range): (Size, Kind, Range),
    ) -> Option<Self> {
        let is_ordered = filter == Filter::Linear && kind == Kind::Float;
        if taps.len() <= MOST_SORTED_TAPS
            || kind == Kind::Bool
            || is_ordered
            || size.channels() > 1
            || passes.uses_generic_routines()
        {
            return None;
        }
        let with = |summary| Self { summary, filter, taps: taps.clone(), kind, range };
        let keeping = match filter {
            Filter::Median => Some(with(Summary::Histogram)).filter(|it| it.bits() <= MOST_COUNTED_BITS),
            Filter::Linear if !is_rank_one(taps) => Some(with(Summary::Sum)).filter(|it| {
                let most = MOST_EDGE_TAPS.min(taps.len() / 2);
                Axis::BOTH.into_iter().all(|axis| it.edges(Point::along(axis, 1)).len() <= most)
            }),
            _ => None,
        };
        let afresh = is_too_large(filter, taps, kind).then(|| with(Summary::Nothing));
        let keeping = keeping.filter(|_| passes.enabled(Pass::PlanTemplates));
        keeping.into_iter().chain(afresh).find(|window| takes(size, window))
    }

    pub fn reach(&self) -> Reach {
        Reach::of_taps(&self.taps)
    }

    pub fn storage(&self) -> Storage {
        Storage::holding(self.kind, self.range)
    }

    /// A tap's weight in a sum, and otherwise 1.
    pub fn weight(&self, tap: &Tap) -> i64 {
        tap.weight.integer().filter(|_| self.filter == Filter::Linear).unwrap_or(1)
    }

    /// The range of the results.
    pub fn results(&self) -> Range {
        if self.filter == Filter::Linear { self.sums_of(self.range) } else { self.range }
    }

    /// The range of the weighted sums of such pixels, partial ones included.
    pub fn sums_of(&self, pixels: Range) -> Range {
        let (min, max) = pixels.wide();
        let (least, most) = self.taps.iter().fold((0_i128, 0_i128), |(least, most), tap| {
            let [a, b] = [min, max].map(|pixel| pixel * i128::from(self.weight(tap)));
            (least.saturating_add(a.min(b).min(0)), most.saturating_add(a.max(b).max(0)))
        });
        let fitted = |sum: i128| i64::try_from(sum).ok();
        fitted(least).zip(fitted(most)).map_or(Range::FULL, |(least, most)| Range::new(least, most))
    }

    /// The pixels whose weights change when the window takes a step, and by how much. Their offsets count from the
    /// centre before the step.
    pub fn edges(&self, step: Point) -> Vec<(Point, i64)> {
        let mut changes = BTreeMap::<Point, i64>::new();
        for tap in self.taps.iter() {
            let (offset, weight) = (Point::new(tap.dx, tap.dy), self.weight(tap));
            for (offset, weight) in [(offset + step, weight), (offset, weight.wrapping_neg())] {
                let change = changes.entry(offset).or_default();
                *change = change.wrapping_add(weight);
            }
        }
        changes.into_iter().filter(|&(_, change)| change != 0).collect()
    }

    /// The unbroken runs of taps along the rows: where each starts, and its length.
    pub fn runs(&self) -> Vec<(Point, i32)> {
        let runs = self.taps.chunk_by(|a, b| (b.dx, b.dy) == (a.dx + 1, a.dy));
        runs.map(|run| (Point::new(run[0].dx, run[0].dy), run.len() as i32)).collect()
    }

    /// The bits of a pixel's distance from the least.
    pub fn bits(&self) -> u32 {
        self.range.max.abs_diff(self.range.min).checked_ilog2().map_or(1, |highest| highest + 1)
    }

    /// For each level of the histogram, from the coarsest, how many of a pixel's top bits choose its bin.
    pub fn levels(&self) -> impl Iterator<Item = u32> + use<> {
        let (bits, levels) = (self.bits(), self.bits().div_ceil(DIGIT_BITS));
        (1..=levels).map(move |level| (bits * level).div_ceil(levels))
    }

    /// How many counters the summary of one window has.
    pub fn counters(&self) -> u64 {
        if self.summary == Summary::Histogram { self.levels().map(|bits| 1 << bits).sum() } else { 0 }
    }
}
