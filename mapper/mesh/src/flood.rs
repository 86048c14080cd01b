//! Regions. `grow` and `label` both flood values through a mask until nothing changes. Each round sweeps the
//! blocks in four directions, so a value crosses a whole block in one round and not one pixel.

use backend::lower::Scan;
use backend::nest::{
    Border, Grid, Nest, Nests, Node, Pick, Point, Reach, Read, Region, Sink, Sweep, Window, identity,
};
use ir::{Axis, Combine, Elem, Pass, Range};

use crate::geometry::Geometry;

/// A round on values in registers is shorter than the global OR that tests it, so several run for each test.
const SHORT_ROUNDS_PER_TEST: u32 = 4;
const DIRECTIONS: [(Axis, bool); 4] = [(Axis::X, false), (Axis::Y, false), (Axis::X, true), (Axis::Y, true)];

#[derive(Clone, Copy)]
struct Flood {
    grid: Grid,
    /// How a value meets its neighbours'.
    combine: Combine,
    /// Applied with the opposite operation, it resets the cells outside the mask.
    gate: Node,
    range: Range,
    diagonal: bool,
}

impl Geometry {
    pub fn grow(&self, nests: &mut Nests, grid: Grid, seed: Node, allowed: Node, diagonal: bool) -> Node {
        let inside = self.inside(nests, grid);
        let gate = nests.and(allowed, inside);
        let gate = nests.store(grid, gate);
        let start = nests.and(seed, gate);
        let range = if grid.is_packed() { Range::new(0, grid.all_lanes()) } else { Range::BOOL };
        nests.note("a region grows by sweeps in four directions");
        Flood { grid, combine: Combine::Max, gate, range, diagonal }.run(nests, start)
    }

    /// One flood finds each region's first pixel. Those are counted in reading order, and a second flood
    /// hands each one's number to its region.
    pub fn label(&self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node {
        let (grid, outside) = (self.pixels(), self.size.area() + 1);
        let range = Range::new(0, outside);
        let inside = self.inside(nests, grid);
        let open = nests.and(mask, inside);
        let open = nests.store(grid, open);
        let gate = nests.select(open, 0, outside);
        let flood = Flood { grid, combine: Combine::Min, gate: nests.store(grid, gate), range, diagonal };

        let [x, y] = Axis::BOTH.map(|axis| self.coordinate(nests, grid, axis));
        let row_start = nests.mul(y, i64::from(self.size.x));
        let place = nests.add(row_start, x);
        let start = nests.select(open, place, outside);
        let first_place = flood.run(nests, start);
        let is_own = nests.eq(first_place, place);
        let is_first = nests.and(is_own, open);
        let is_first = nests.store(grid, is_first);
        let number = self.count_in_reading_order(nests, is_first);
        let start = nests.select(is_first, number, outside);
        let numbers = flood.run(nests, start);
        nests.note("two floods: the first pixel of each region, and then its number");
        nests.select(open, numbers, 0)
    }

    /// How many pixels of a bool image are set, up to and including each one.
    fn count_in_reading_order(&self, nests: &mut Nests, marks: Node) -> Node {
        let sum = |axis, backward| Scan { combine: Combine::Sum, axis, backward };
        let marks = nests.elem(Elem::BoolToInt, &[marks]);
        let [so_far, to_come] = [false, true].map(|backward| self.scan(nests, sum(Axis::X, backward), marks));
        let later = nests.sub(to_come, marks);
        let row = nests.add(so_far, later);
        let row = nests.crop(row, Range::new(0, self.size.x.into()));
        let rows = self.scan(nests, sum(Axis::Y, false), row);
        let count = nests.sub(rows, later);
        nests.crop(count, Range::new(0, self.size.area()))
    }
}

impl Flood {
    fn run(self, nests: &mut Nests, start: Node) -> Node {
        let grid = self.grid;
        let variable = nests.variable(grid, nests.graph[start].kind, self.range);
        nests.set(&[(&variable, start)]);
        let scope = nests.enter_scope();
        nests.lir.begin_loop();
        let mut before = nests.get(&variable);
        if grid.fits_registers() && nests.passes.enabled(Pass::SparseTests) && !nests.style.compact {
            before = (1..SHORT_ROUNDS_PER_TEST).fold(before, |values, _| self.round(nests, values));
        }
        let after = self.round(nests, before);
        let difference = nests.xor(before, after);
        let changed = match variable.plane() {
            Some(plane) => {
                let sinks =
                    vec![Sink::Fold { combine: Combine::Max, value: difference }, Sink::store(plane, after)];
                nests.run(Nest { grid, domain: Region::of(grid.extent), sinks }).expect("a fold has a result")
            }
            None => {
                let changed = nests.fold(grid, Combine::Max, difference);
                nests.set(&[(&variable, after)]);
                changed
            }
        };
        let changed = nests.lir.any_lane(changed, None);
        let settled = nests.lir.eq(changed, 0);
        nests.lir.break_if(settled);
        nests.leave_scope(scope);
        nests.lir.end();
        nests.get(&variable)
    }

    fn round(self, nests: &mut Nests, mut values: Node) -> Node {
        let (grid, combine) = (self.grid, self.combine);
        let neutral = nests.lir.constant(identity(combine, nests.graph[values].kind, self.range));
        if self.diagonal {
            let padded =
                nests.pad(grid, values, Border::Fill(neutral), Reach::around([-Point::ONE, Point::ONE]));
            let pick = Pick::Rank(if combine == Combine::Min { 0 } else { 2 });
            let corner = Read { node: padded, offset: -Point::ONE };
            let square = Axis::BOTH
                .into_iter()
                .fold(corner, |read, axis| nests.window(Window { pick, axis, length: 3 }, read));
            let spread = nests.crop(square, self.range);
            values = nests.elem(nests.combiner(combine.opposite(), spread), &[spread, self.gate]);
            values = nests.store(grid, values);
        }
        DIRECTIONS.into_iter().fold(values, |values, (axis, backward)| {
            let sweep = Sweep { combine, axis, backward, gate: Some(self.gate), inflow: Some(neutral) };
            nests.sweep(sweep, grid, values, self.range)
        })
    }
}
