//! The mesh's answer to each operation that needs the whole image.

use ir::{Axis, Combine};
use kernel::lir::Val;
use kernel::lower::{Histogram, Mapping, Scan};
use kernel::nest::{Grid, Nests, Node, PerAxis, Plane};

use crate::geometry::Geometry;

pub struct Mesh(pub Geometry);

impl Mapping for Mesh {
    fn pixels(&self) -> Grid {
        self.0.pixels()
    }

    fn words(&self) -> Option<Grid> {
        self.0.words()
    }

    fn coordinate(&self, nests: &mut Nests, axis: Axis) -> Node {
        self.0.coordinate(nests, self.pixels(), axis)
    }

    fn reduce(&self, nests: &mut Nests, grid: Grid, combine: Combine, source: Node) -> Val {
        self.0.reduce(nests, grid, combine, source)
    }

    fn scan(&self, nests: &mut Nests, scan: Scan, source: Node) -> Node {
        self.0.scan(nests, scan, source)
    }

    fn scan_both_ways(&self, nests: &mut Nests, scans: [Scan; 2], source: Node, home: Plane) -> Node {
        self.0.scan_both_ways(nests, scans, source, home)
    }

    fn histogram(&self, nests: &mut Nests, histogram: Histogram) {
        self.0.histogram(nests, histogram);
    }

    fn pixel(&self, nests: &mut Nests, source: Node, at: PerAxis<Val>) -> Val {
        self.0.pixel(nests, source, at)
    }

    fn gather(&self, nests: &mut Nests, source: Node, at: PerAxis<Node>) -> Node {
        self.0.gather(nests, source, at)
    }

    fn grow(&self, nests: &mut Nests, grid: Grid, seed: Node, allowed: Node, diagonal: bool) -> Node {
        self.0.grow(nests, grid, seed, allowed, diagonal)
    }

    fn label(&self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node {
        self.0.label(nests, mask, diagonal)
    }
}
