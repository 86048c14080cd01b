//! The DSP's answer to each operation that needs the whole image.

use backend::lir::Val;
use backend::lower::{Histogram, Mapping, Scan};
use backend::mir::Unit;
use backend::nest::{Grid, Line, Links, Nests, Node, Padding, PerAxis, Plane, Point, confine};
use ir::{Axis, Combine};

/// The whole image is one block, in external memory.
#[derive(Clone, Copy)]
pub struct Dsp {
    pub size: Point,
}

impl Mapping for Dsp {
    fn pixels(&self) -> Grid {
        Grid { unit: Unit::External, ..Grid::pixels(self.size) }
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

    fn scan(&self, _: &mut Nests, _: Scan, _: Node) -> Node {
        unimplemented!("scans")
    }

    fn scan_both_ways(&self, nests: &mut Nests, scans: [Scan; 2], source: Node, _: Plane) -> Node {
        scans.into_iter().fold(source, |source, scan| self.scan(nests, scan, source))
    }

    fn histogram(&self, _: &mut Nests, _: Histogram) {
        unimplemented!("histograms")
    }

    fn pixel(&self, nests: &mut Nests, source: Node, at: PerAxis<Val>) -> Val {
        let plane = nests.in_memory(self.pixels(), source);
        let at = PerAxis::from_fn(|axis| confine(&mut nests.lir, at[axis], i64::from(self.size[axis]) - 1));
        let pixel = nests.fetch_pixel(plane, at);
        nests.lir.assume(pixel, nests.graph[source].range)
    }

    fn gather(&self, _: &mut Nests, _: Node, _: PerAxis<Node>) -> Node {
        unimplemented!("gathers")
    }

    fn grow(&self, _: &mut Nests, _: Grid, _: Node, _: Node, _: bool) -> Node {
        unimplemented!("regions")
    }

    fn label(&self, _: &mut Nests, _: Node, _: bool) -> Node {
        unimplemented!("labels")
    }
}

impl Links for Dsp {
    fn continue_line(&self, _: &mut dyn Line, _: Grid, _: Padding, _: i32) -> Val {
        unreachable!("a pass reads padded images from its buffers")
    }

    fn overhangs(&self, _: Grid, _: Padding, _: i32) -> bool {
        false
    }

    fn is_ragged(&self, _: Axis) -> bool {
        false
    }
}
