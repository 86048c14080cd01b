//! Connected components. Each region's first pixel floods it, by scans that stop where the mask does. Those
//! pixels are counted in reading order, and every pixel gathers the count at its region's.

use backend::lower::Scan;
use backend::mir::Unit;
use backend::nest::{Border, Nests, Node, PerAxis, Pick, Point, Reach, Read, Window};
use ir::{Axis, Combine, Elem, Kind, Range};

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
        let counts = self.count_in_reading_order(nests, is_first);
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
        let (zero, range) = (nests.lir.int(0), nests.graph[values].range);
        let padded =
            nests.pad(self.grid(), values, Border::Fill(zero), Reach::around([-Point::ONE, Point::ONE]));
        let corner = Read { node: padded, offset: -Point::ONE };
        let square = Axis::BOTH
            .into_iter()
            .fold(corner, |read, axis| nests.window(Window { pick: Pick::Rank(2), axis, length: 3 }, read));
        let (highest, is_inside) = (nests.crop(square, range), nests.ne(values, 0));
        nests.select(is_inside, highest, 0)
    }

    /// How many pixels of a bool image are set, up to and including each one.
    fn count_in_reading_order(self, nests: &mut Nests, marks: Node) -> Node {
        let sum = |nests: &mut Nests, axis, backward, source| {
            let scans = &[Scan { combine: Combine::Sum, axis, backward }];
            self.scans(nests, Scans { scans, source, home: None, stops_at_zero: false })
        };
        let marks = nests.elem(Elem::BoolToInt, &[marks]);
        let [so_far, to_come] = [false, true].map(|backward| sum(nests, Axis::X, backward, marks));
        let later = nests.sub(to_come, marks);
        let row = nests.add(so_far, later);
        let row = nests.crop(row, Range::new(0, self.size.x.into()));
        let rows = sum(nests, Axis::Y, false, row);
        let count = nests.sub(rows, later);
        nests.crop(count, Range::new(0, self.size.area()))
    }
}
