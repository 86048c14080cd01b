//! Prefix scans. Each PE scans its block, the totals of the lines cross the array, and what arrives is
//! combined with the block's cells when they are next read.

use backend::lir::Val;
use backend::lower::Scan;
use backend::mir::Unit;
use backend::nest::{
    Grid, Layout, Nest, Nests, Node, Plane, Point, Reach, Read, Region, Sink, Span, Sweep, identity,
    storage_for,
};
use ir::{Axis, Combine, Kind, Range};

use crate::geometry::Geometry;
use crate::reduce::Chain;

/// The totals of a block's lines, and what has to be known to carry them on.
#[derive(Clone, Copy)]
struct Totals {
    scan: Scan,
    /// The block, scanned.
    plane: Plane,
    kind: Kind,
    range: Range,
    /// The range of what comes from all the PEs before one.
    carried: Range,
    neutral: Val,
}

impl Geometry {
    pub fn scan(&self, nests: &mut Nests, scan: Scan, mut source: Node) -> Node {
        let (Scan { combine, axis, backward }, grid) = (scan, self.pixels());
        let (kind, range) = (nests.graph[source].kind, nests.graph[source].range);
        let neutral = nests.lir.constant(identity(combine, kind, range));
        let of = |count: i32| if combine == Combine::Sum { range.sum_of(0, count as u64) } else { range };
        // The cells past the image's edge come first in a backward scan, and last in a forward one.
        if backward && self.is_ragged(axis) {
            let (inside, neutral) = (self.inside_along(nests, grid, axis), nests.uniform(neutral));
            source = nests.select(inside, source, neutral);
        }
        if nests.has_template(source) {
            source = nests.store(grid, source);
        }
        let sweep = Sweep { combine, axis, backward, gate: None, inflow: None };
        let local = nests.sweep(sweep, grid, source, of(self.block[axis]));
        if self.used(axis) == 1 {
            return local;
        }
        let plane = nests.graph[local].expr.plane().expect("a sweep is stored");
        let totals =
            Totals { scan, plane, kind, range: of(self.block[axis]), carried: of(self.size[axis]), neutral };
        let (lines, hops) = (self.block[axis.other()], self.used(axis) - 1);
        let carries = if !grid.fits_registers() && 2 * (lines + hops) < lines * hops {
            nests.note(
                "a scan of each block, then the lines' totals pass through the array one behind another",
            );
            self.skewed_carries(nests, totals)
        } else {
            nests.note("a scan of each block, then each line's total passes through the array");
            self.carries(nests, totals)
        };
        let carries = nests.load(grid, carries, totals.carried);
        let scanned = nests.elem(combine.elem(kind), &[carries, local]);
        nests.crop(scanned, totals.carried)
    }

    /// For each line in turn, combines the totals of all the PEs before this one.
    fn carries(&self, nests: &mut Nests, totals: Totals) -> Plane {
        let (Scan { combine, axis, backward }, grid) = (totals.scan, self.pixels());
        let chain =
            Chain { combine, axis, higher: backward, hops: self.used(axis) - 1, edge: Some(totals.neutral) };
        let carry = |nests: &mut Nests, line: i32, index: Option<Val>| {
            let total =
                nests.read_cell(totals.plane, self.line_end(totals.scan).with(axis.other(), line), index);
            let total = nests.lir.assume(total, totals.range);
            chain.run(nests, totals.neutral, total)
        };
        let lines = self.block[axis.other()];
        if grid.fits_registers() {
            let carries: Vec<Val> = (0..lines).map(|line| carry(nests, line, None)).collect();
            let cells = grid.extent.points().map(|cell| Some(carries[cell[axis.other()] as usize])).collect();
            return nests.plane_of_values(grid, storage_for(totals.kind, totals.carried), cells);
        }
        let plane = self.line_plane(nests, totals, 0);
        let (count, zero) = (nests.lir.int(lines.into()), nests.lir.int(0));
        nests.lir.begin_repeat(count, true);
        let [from, to] = [totals.plane, plane].map(|plane| {
            let step = nests.layout(plane).strides[axis.other()];
            nests.lir.induction(zero, step, Range::new(0, i32::MAX.into()))
        });
        let value = carry(nests, 0, Some(from));
        nests.write_cell(plane, Point::ZERO, Some(to), value, None);
        nests.lir.end();
        plane
    }

    /// The same as a wavefront: in step `t`, the PE that is `d` hops downstream handles line `t - d`. So the
    /// lines cross the array together. PEs that have not begun or have finished work on junk in the margins.
    fn skewed_carries(&self, nests: &mut Nests, totals: Totals) -> Plane {
        let (Scan { combine, axis, backward }, grid) = (totals.scan, self.pixels());
        let (lines, hops) = (self.block[axis.other()], self.used(axis) - 1);
        let plane = self.line_plane(nests, totals, hops);
        let ends =
            Read { node: nests.load(grid, totals.plane, totals.range), offset: self.line_end(totals.scan) };
        let domain = Region::of(self.block.with(axis, 1));
        nests.run(Nest { grid, domain, sinks: vec![Sink::store(plane, ends)] });

        let (stride, lir) = (i64::from(nests.layout(plane).strides[axis.other()]), &mut nests.lir);
        let index = self.index(lir, axis);
        let index = lir.min(index, i64::from(hops));
        let upstream = if backward { index } else { lir.sub(i64::from(hops), index) };
        let first = lir.mul(upstream, stride);
        let pointer = lir.variable(Kind::Int, Unit::Vector, Range::new(0, i32::MAX.into()));
        let passed = lir.variable(totals.kind, Unit::Vector, totals.carried);
        lir.set(pointer, first);
        lir.set(passed, totals.neutral);
        let steps = lir.int((lines + hops).into());
        lir.begin_repeat(steps, true);
        let (at, sent) = (lir.get(pointer), lir.get(passed));
        let arrived = lir.neighbour(sent, axis, backward, Some(totals.neutral));
        let margin = Point::along(axis.other(), -hops);
        let total = nests.read_cell(plane, margin, Some(at));
        nests.write_cell(plane, margin, Some(at), arrived, None);
        let lir = &mut nests.lir;
        let (sum, next) = (lir.elem(combine.elem(totals.kind), &[arrived, total]), lir.add(at, stride));
        lir.set(passed, sum);
        lir.set(pointer, next);
        lir.end();
        plane
    }

    /// A plane with one element for each line of the block, and `margin` more at either end.
    fn line_plane(&self, nests: &mut Nests, totals: Totals, margin: i32) -> Plane {
        let (across, storage) = (totals.scan.axis.other(), storage_for(totals.kind, totals.carried));
        let reach = Reach::default().with(Axis::X, Span { low: -margin, high: margin });
        let row = nests.plane_in_memory(Grid::pixels(Point::new(self.block[across], 1)), storage, reach);
        let layout = nests.layout(row);
        nests.view(Layout { strides: Point::along(across, layout.strides.x), ..layout }, storage)
    }

    fn line_end(&self, scan: Scan) -> Point {
        Point::along(scan.axis, if scan.backward { 0 } else { self.block[scan.axis] - 1 })
    }
}
