//! Connected components. Each region is flooded with the rank of its first pixel, by scans that stop at the mask's
//! edges. The first pixels are then counted in reading order, and every pixel gathers its region's count.

use ir::{Axis, Combine, Kind, Range};
use kernel::graph::{KernelBuilder, Node};
use kernel::lower::{Scan, count_in_reading_order, with_neighbours};
use lir::Unit;
use plan::PerAxis;

use crate::dsp::Dsp;
use crate::scan::Scans;

impl Dsp {
    pub fn label_regions(self, builder: &mut KernelBuilder, mask: Node, diagonal: bool) -> Node {
        builder.note("each region is flooded from its first pixel, and then gathers that pixel's number");
        let (grid, area, width) = (self.grid(), self.size.area(), i64::from(self.size.x));
        // Earlier pixels rank higher, which leaves zero for those outside the mask.
        let [x, y] = Axis::BOTH.map(|axis| builder.position(grid, axis));
        let row_start = builder.mul(y, width);
        let place = builder.add(row_start, x);
        let own = builder.sub(area, place);
        let start = builder.select(mask, own, 0);
        let highest = self.flood(builder, start, diagonal);

        let (is_inside, is_first) = (builder.ne(highest, 0), builder.eq(highest, own));
        let counts = count_in_reading_order(builder, self.size, is_first, |builder, scan, source| {
            self.scan(builder, &[scan], source, None)
        });
        let first = builder.sub(area, highest);
        let first = builder.select(is_inside, first, place);
        let at = PerAxis::new(builder.rem(first, width), builder.div(first, width));
        let numbers = self.gather_pixels(builder, counts, self.size, at);
        builder.select(is_inside, numbers, 0)
    }

    /// The highest value in each region of non-zero pixels. Values only rise, so an unchanged sum shows convergence.
    fn flood(self, builder: &mut KernelBuilder, start: Node, diagonal: bool) -> Node {
        let (grid, range) = (self.grid(), Range::new(0, self.size.area()));
        let view = builder.allocate(grid, range.storage());
        builder.copy(grid, start, view);
        builder.flush();
        let total = builder.lir.variable(Kind::Int, Unit::Scalar, range.sum_of(0, self.size.area() as u64));
        let zero = builder.lir.int(0);
        builder.lir.set(total, zero);
        let scope = builder.enter_scope();
        builder.lir.begin_loop();
        for backward in [false, true] {
            let values = builder.load(grid, view, range);
            let source = if diagonal { self.step_diagonally(builder, values) } else { values };
            let scans = Axis::BOTH.map(|axis| Scan { combine: Combine::Max, axis, backward });
            self.scans(builder, Scans { scans: &scans, source, home: Some(view), stops_at_zero: true });
        }
        let values = builder.load(grid, view, range);
        let (before, after) = (builder.lir.get(total), builder.fold(grid, Combine::Sum, values));
        let is_settled = builder.lir.eq(before, after);
        builder.lir.set(total, after);
        builder.lir.break_if(is_settled);
        builder.leave_scope(scope);
        builder.lir.end();
        builder.load(grid, view, range)
    }

    fn step_diagonally(self, builder: &mut KernelBuilder, values: Node) -> Node {
        let highest =
            with_neighbours(builder, self.grid(), Combine::Max, values, builder.graph[values].range);
        let is_inside = builder.ne(values, 0);
        builder.select(is_inside, highest, 0)
    }
}
