//! The DSP's answer to each operation that needs the whole image.

use ir::{Axis, Combine};
use kernel::lir::Unit;
use kernel::lir::Val;
use kernel::lower::{Histogram, Mapping, Scan};
use kernel::nest::{Grid, Nests, Node, PerAxis, Plane, Point, confine};

use crate::scan::Scans;

/// The whole image is one block, in external memory.
#[derive(Clone, Copy)]
pub struct Dsp {
    pub size: Point,
}

impl Dsp {
    pub fn grid(self) -> Grid {
        Grid { unit: Unit::External, ..Grid::pixels(self.size) }
    }
}

impl Mapping for Dsp {
    fn pixels(&self) -> Grid {
        self.grid()
    }

    fn words(&self) -> Option<Grid> {
        None
    }

    fn coordinate(&self, nests: &mut Nests, axis: Axis) -> Node {
        nests.position(self.pixels(), axis)
    }

    fn reduce(&self, nests: &mut Nests, grid: Grid, combine: Combine, source: Node) -> Val {
        nests.fold(grid, combine, source)
    }

    fn scan(&self, nests: &mut Nests, scan: Scan, source: Node) -> Node {
        self.scans(nests, Scans { scans: &[scan], source, home: None, stops_at_zero: false })
    }

    fn scan_both_ways(&self, nests: &mut Nests, scans: [Scan; 2], source: Node, home: Plane) -> Node {
        self.scans(nests, Scans { scans: &scans, source, home: Some(home), stops_at_zero: false })
    }

    fn histogram(&self, nests: &mut Nests, histogram: Histogram) {
        self.count(nests, histogram);
    }

    fn pixel(&self, nests: &mut Nests, source: Node, at: PerAxis<Val>) -> Val {
        let plane = nests.in_memory(self.pixels(), source);
        let at = PerAxis::from_fn(|axis| confine(&mut nests.lir, at[axis], i64::from(self.size[axis]) - 1));
        let pixel = nests.fetch_pixel(plane, at);
        nests.lir.assume(pixel, nests.graph[source].range)
    }

    fn gather(&self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node {
        self.gather_pixels(nests, source, at)
    }

    fn grow(&self, nests: &mut Nests, _: Grid, seed: Node, allowed: Node, diagonal: bool) -> Node {
        self.grow_region(nests, seed, allowed, diagonal)
    }

    fn label(&self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node {
        self.label_regions(nests, mask, diagonal)
    }
}
