//! Bounds inference: the region of each source that a pass reads, to write a region of its targets.

use std::ops::Range;

use ir::Border;

use super::pass::Bound;
use crate::rows::{AxisMap, RowSet};

/// A rectangle that is not empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Region {
    pub fn whole([width, height]: [usize; 2]) -> Self {
        Self { columns: 0..width, rows: 0..height }
    }

    pub fn area(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    /// Grows `region` to hold this one too.
    pub fn add_to(self, region: &mut Option<Self>) {
        let hull = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let known = region.as_ref().unwrap_or(&self);
        *region =
            Some(Self { columns: hull(&known.columns, &self.columns), rows: hull(&known.rows, &self.rows) });
    }
}

/// A range of a line that holds all that some positions read of it, in whole pixels of so many `cells`.
fn read(map: AxisMap, border: Border, positions: Range<isize>, cells: usize) -> Range<usize> {
    let ends = [positions.start, positions.end - 1].map(|it| map.at(it as i64).div_euclid(cells as i64));
    let (low, high, last) = (ends[0].min(ends[1]), ends[0].max(ends[1]), (map.length / cells) as i64 - 1);
    let [low, high] = match border {
        Border::Wrap if low < 0 || high > last => [0, last],
        Border::Mirror | Border::Reflect => [low.min(2 * last - high), high.max(-low)],
        _ => [low, high],
    };
    low.clamp(0, last) as usize * cells..(high.clamp(0, last) as usize + 1) * cells
}

impl Bound<'_> {
    /// Calls `visit` with the position of each source, and a region of it. It may do so more than once for a source.
    pub fn reads(&self, region: &Region, mut visit: impl FnMut(usize, Region)) {
        let (pass, [width, height]) = (self.pass, self.pass.size);
        if let Some(movement) = &pass.movement {
            let rows =
                read(movement.down, movement.border, region.rows.start as isize..region.rows.end as isize, 1);
            visit(0, Region { rows, ..Region::whole(pass.sources[0].size) });
        }
        for (phase, bindings) in pass.phases.iter().zip(&self.bindings) {
            let columns = phase.columns(&region.columns, width);
            let rows = region.rows.start.saturating_sub(phase.lead) as isize
                ..height.min(region.rows.end + phase.lead) as isize;
            for (operand, binding) in phase.operands().iter().zip(bindings) {
                let place = match operand.rows {
                    RowSet::Image(_) | RowSet::Whole(_) => binding.place,
                    RowSet::Cached(image) => pass.place_of(image),
                    _ => continue,
                };
                if !operand.rows.moves() || operand.sampling.swaps_axes {
                    visit(place, Region::whole(pass.sources[place].size));
                    continue;
                }
                let [columns, rows] = [(&columns, operand.reach.x), (&rows, operand.reach.y)]
                    .map(|(own, reach)| own.start + reach.low as isize..own.end + reach.high as isize);
                let columns = read(binding.row.map, operand.border, columns, pass.cells);
                visit(place, Region { columns, rows: read(binding.down, operand.border, rows, 1) });
            }
        }
    }
}
