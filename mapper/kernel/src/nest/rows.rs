//! Nests for a target that walks along the rows itself, and applies the border rules before a nest runs.

use ir::{Axis, Passes};

use super::survey::Outside;
use super::tiling::Tiling;
use super::{Grid, Nest, Nests, Point, Region, Sink, Unlinked};
use crate::{CostModel, Style};

impl Nests<'static> {
    pub fn for_rows(costs: CostModel, style: Style, passes: &Passes) -> Self {
        Self::new(&Unlinked, costs, style, passes)
    }
}

impl Nests<'_> {
    /// Computes one vector in each of so many rows, which share their partial results.
    pub fn run_rows(&mut self, grid: Grid, rows: i32, sinks: Vec<Sink>) {
        let nest = Nest { grid, domain: Region::of(Point::new(1, rows)), sinks };
        let survey = self.survey(&nest, Outside::Loaded(&[]));
        // The target says what its loop is, which is more than this nest.
        let noted = self.notes.len();
        self.emit(&nest, &survey, Tiling { step: rows, ..Tiling::line_by_line(Axis::Y) });
        self.notes.truncate(noted);
    }
}
