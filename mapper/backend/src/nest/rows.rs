//! Nests for a target that walks along the rows itself, and applies the border rules before a nest runs.

use ir::{Axis, Filter, Passes, Range, Tap};

use super::survey::Outside;
use super::tiling::Tiling;
use super::{Grid, Line, Links, Nest, Nests, Node, Padding, Point, Region, Sink};
use crate::lir::Val;
use crate::{CostModel, Style};

/// Every cell that a nest reads is in memory.
struct Unlinked;

impl Links for Unlinked {
    fn continue_line(&self, _: &mut dyn Line, _: Grid, _: Padding, _: i32) -> Val {
        unreachable!("rows have margins")
    }

    fn overhangs(&self, _: Grid, _: Padding, _: i32) -> bool {
        false
    }

    fn is_ragged(&self, _: Axis) -> bool {
        false
    }
}

impl Nests<'static> {
    pub fn for_rows(costs: CostModel, style: Style, passes: &Passes) -> Self {
        Self::new(&Unlinked, costs, style, passes)
    }
}

impl Nests<'_> {
    /// A template over a load whose plane has margins.
    pub fn template(&mut self, filter: Filter, taps: &[Tap], load: Node) -> Node {
        let result = crate::plan::template(self, filter, taps, load);
        self.crop(result, Range::FULL)
    }

    /// Computes one vector in each of so many rows, which share their partial results.
    pub fn run_rows(&mut self, grid: Grid, rows: i32, sinks: Vec<Sink>) {
        let nest = Nest { grid, domain: Region::of(Point::new(1, rows)), sinks };
        let survey = self.survey(&nest, Outside::Loaded(&[]));
        self.emit(&nest, &survey, Tiling { step: rows, ..Tiling::line_by_line(Axis::Y) });
    }
}
