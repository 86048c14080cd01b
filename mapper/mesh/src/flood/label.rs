//! `label`: one flood of the least value finds each region's first pixel. Those are counted in reading order,
//! and a second flood hands each one's number to its region.

use ir::{Axis, Combine, Elem, Kind, Pass, Range};
use kernel::lower::{count_in_reading_order, pack, unpack};
use kernel::nest::{Grid, Nests, Node, Point, Sweep};

use super::cores::Cores;
use super::fill::Mask;
use super::network::{Meet, Network};
use super::{Direction, single_pixels, update, with_neighbours};
use crate::geometry::Geometry;
use crate::mapping::Mesh;

/// Gives each pixel of a mask the least value in its region.
struct Flood {
    grid: Grid,
    /// Its neutral value is the one outside the mask.
    meet: Meet,
    method: Method,
}

enum Method {
    Pixels(Network),
    Blocks(Blocks),
}

struct Blocks {
    /// 0 inside the mask, and the neutral value outside.
    gate: Node,
    diagonal: bool,
    /// With a bool for each pixel.
    cores: Option<Cores>,
}

impl Geometry {
    pub fn label(&self, nests: &mut Nests, mask: Node, diagonal: bool) -> Node {
        let (grid, outside) = (self.pixels(), self.size.area() + 1);
        let inside = self.inside(nests, grid);
        let open = nests.and(mask, inside);
        let open = nests.store(grid, open);
        let method = if self.block == Point::ONE {
            Method::Pixels(Network::of_pixels(self, nests.fold(grid, Combine::Max, open), diagonal))
        } else {
            let cores = Cores::are_worthwhile(self, nests).then(|| self.cores_of_pixels(nests, open));
            let gate = nests.select(open, 0, outside);
            Method::Blocks(Blocks { gate: nests.store(grid, gate), diagonal, cores })
        };
        let meet = Meet { elem: Elem::Min, neutral: outside, range: Range::new(0, outside) };
        let flood = Flood { grid, meet, method };

        let [x, y] = Axis::BOTH.map(|axis| self.coordinate(nests, grid, axis));
        let row_start = nests.mul(y, i64::from(self.size.x));
        let place = nests.add(row_start, x);
        let start = nests.select(open, place, outside);
        let first_place = flood.run(nests, start);
        let is_own = nests.eq(first_place, place);
        let is_first = nests.and(is_own, open);
        let is_first = nests.store(grid, is_first);
        let number = count_in_reading_order(nests, &Mesh(*self), self.size, is_first);
        let start = nests.select(is_first, number, outside);
        let numbers = flood.run(nests, start);
        nests.note("two floods: the first pixel of each region, and then its number");
        nests.select(open, numbers, 0)
    }

    fn cores_of_pixels(&self, nests: &mut Nests, open: Node) -> Cores {
        let (pixels, words) = (self.pixels(), self.words().filter(|_| nests.passes.enabled(Pass::BitPlanes)));
        let bits = match words {
            Some(words) => pack(nests, pixels, words, open),
            None => nests.elem(Elem::BoolToInt, &[open]),
        };
        let mask = Mask::new(nests, words.unwrap_or(pixels), bits);
        let cores = Cores::find(self, nests, mask);
        let bools = match words {
            Some(words) => unpack(nests, pixels, words, cores.pixels, None),
            None => nests.ne(cores.pixels, 0),
        };
        Cores { pixels: bools, ..cores }
    }
}

impl Flood {
    fn run(&self, nests: &mut Nests, start: Node) -> Node {
        match &self.method {
            Method::Pixels(network) => {
                let start = nests.fold(self.grid, Combine::Min, start);
                let least = network.settle(nests, self.meet, start);
                single_pixels(nests, self.grid, least)
            }
            Method::Blocks(blocks) => self.run_in_blocks(nests, blocks, start),
        }
    }

    fn run_in_blocks(&self, nests: &mut Nests, blocks: &Blocks, start: Node) -> Node {
        let (grid, range) = (self.grid, self.meet.range);
        let variable = nests.variable(grid, Kind::Int, range);
        nests.set(&[(&variable, start)]);
        let scope = nests.enter_scope();
        nests.lir.begin_loop();
        let before = nests.get(&variable);
        let mut values = before;
        if let Some(cores) = &blocks.cores {
            let in_core = nests.select(cores.pixels, values, self.meet.neutral);
            let least = nests.fold(grid, Combine::Min, in_core);
            let least = cores.network.settle(nests, self.meet, least);
            let least = nests.uniform(least);
            values = nests.select(cores.pixels, least, values);
        }
        if blocks.diagonal {
            let spread = with_neighbours(nests, grid, Combine::Min, values, range);
            values = nests.max(spread, blocks.gate);
            values = nests.store(grid, values);
        }
        let (gate, inflow) = (Some(blocks.gate), Some(nests.lir.int(self.meet.neutral)));
        for Direction { axis, backward } in Direction::ROUND {
            values = nests.sweep(
                Sweep { combine: Combine::Min, axis, backward, gate, inflow },
                grid,
                values,
                range,
            );
        }
        let changed = update(nests, &variable, before, values);
        let settled = nests.lir.not(changed);
        nests.lir.break_if(settled);
        nests.leave_scope(scope);
        nests.lir.end();
        nests.get(&variable)
    }
}
