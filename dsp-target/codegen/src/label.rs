//! Connected components. Each region's first pixel floods it, by scans that stop where the mask does. Those
//! pixels are counted in reading order, and every pixel gathers the count at its region's.

use ir::{Axis, Combine, Kind, Range};
use kernel::lir::Unit;
use kernel::lower::{Scan, count_in_reading_order, with_neighbours};
use kernel::nest::{Nests, Node, PerAxis};

use crate::mapping::Dsp;
use crate::scan::Scans;

impl Dsp {
    pub fn label_regions(self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node {
        nests.note("each region is flooded from its first pixel, and then gathers that pixel's number");
        let (grid, area, width) = (self.grid(), self.size.area(), i64::from(self.size.x));
        // Earlier pixels rank higher, which leaves zero for those outside the mask.
        let [x, y] = Axis::BOTH.map(|axis| nests.position(grid, axis));
        let row_start = nests.mul(y, width);
        let place = nests.add(row_start, x);
        let own = nests.sub(area, place);
        let start = nests.select(mask, own, 0);
        let highest = self.flood(nests, start, diagonal);

        let (is_inside, is_first) = (nests.ne(highest, 0), nests.eq(highest, own));
        let counts = count_in_reading_order(nests, &self, self.size, is_first);
        let first = nests.sub(area, highest);
        let first = nests.select(is_inside, first, place);
        let at = PerAxis::new(nests.rem(first, width), nests.div(first, width));
        let numbers = self.gather_pixels(nests, counts, at);
        nests.select(is_inside, numbers, 0)
    }

    /// The highest value of each region of pixels that are not zero. Values only rise, so their sum tells when.
    fn flood(self, nests: &mut Nests, start: Node, diagonal: bool) -> Node {
        let (grid, range) = (self.grid(), Range::new(0, self.size.area()));
        let plane = nests.plane(grid, range.storage());
        nests.copy(grid, start, plane);
        nests.flush();
        let total = nests.lir.variable(Kind::Int, Unit::Scalar, range.sum_of(0, self.size.area() as u64));
        let zero = nests.lir.int(0);
        nests.lir.set(total, zero);
        let scope = nests.enter_scope();
        nests.lir.begin_loop();
        for backward in [false, true] {
            let values = nests.load(grid, plane, range);
            let source = if diagonal { self.step_diagonally(nests, values) } else { values };
            let scans = Axis::BOTH.map(|axis| Scan { combine: Combine::Max, axis, backward });
            self.scans(nests, Scans { scans: &scans, source, home: Some(plane), stops_at_zero: true });
        }
        let values = nests.load(grid, plane, range);
        let (before, after) = (nests.lir.get(total), nests.fold(grid, Combine::Sum, values));
        let is_settled = nests.lir.eq(before, after);
        nests.lir.set(total, after);
        nests.lir.break_if(is_settled);
        nests.leave_scope(scope);
        nests.lir.end();
        nests.load(grid, plane, range)
    }

    fn step_diagonally(self, nests: &mut Nests, values: Node) -> Node {
        let highest = with_neighbours(nests, self.grid(), Combine::Max, values, nests.graph[values].range);
        let is_inside = nests.ne(values, 0);
        nests.select(is_inside, highest, 0)
    }
}
