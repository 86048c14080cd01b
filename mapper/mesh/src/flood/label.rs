//! `label`: one flood of the least value finds each region's first pixel. Those are counted in reading order,
//! and a second flood hands each one's number to its region.

use ir::{Axis, Combine, Elem, Kind, Pass, Range};
use kernel::graph::{Grid, KernelBuilder, Node, Sweep};
use kernel::lower::{count_in_reading_order, with_neighbours};
use plan::Point;

use super::cores::Cores;
use super::fill::Mask;
use super::network::{Meet, Network};
use super::{Heading, single_pixels, update};
use crate::bit_planes::{pack, unpack};
use crate::geometry::Geometry;

/// Gives each pixel of a mask the least value in its region.
struct Flood {
    grid: Grid,
    /// How values combine. Pixels outside the mask hold its neutral value.
    meet: Meet,
    method: FloodMethod,
}

enum FloodMethod {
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
    pub fn label(&self, builder: &mut KernelBuilder, mask: Node, diagonal: bool) -> Node {
        let (grid, outside) = (self.pixels(), self.size.area() + 1);
        let inside = self.inside(builder, grid);
        let open = builder.and(mask, inside);
        let open = builder.store(grid, open);
        let method = if self.block == Point::ONE {
            FloodMethod::Pixels(Network::of_pixels(self, builder.fold(grid, Combine::Max, open), diagonal))
        } else {
            let cores = Cores::are_worthwhile(self, builder).then(|| self.cores_of_pixels(builder, open));
            let gate = builder.select(open, 0, outside);
            FloodMethod::Blocks(Blocks { gate: builder.store(grid, gate), diagonal, cores })
        };
        let meet = Meet { elem: Elem::Min, neutral: outside, range: Range::new(0, outside) };
        let flood = Flood { grid, meet, method };

        let [x, y] = Axis::BOTH.map(|axis| self.coordinate(builder, grid, axis));
        let row_start = builder.mul(y, i64::from(self.size.x));
        let place = builder.add(row_start, x);
        let start = builder.select(open, place, outside);
        let first_place = flood.run(builder, start);
        let is_own = builder.eq(first_place, place);
        let is_first = builder.and(is_own, open);
        let is_first = builder.store(grid, is_first);
        let number = count_in_reading_order(builder, self.size, is_first, |builder, scan, source| {
            self.scan(builder, scan, source)
        });
        let start = builder.select(is_first, number, outside);
        let numbers = flood.run(builder, start);
        builder.note("two floods: the first pixel of each region, and then its number");
        builder.select(open, numbers, 0)
    }

    fn cores_of_pixels(&self, builder: &mut KernelBuilder, open: Node) -> Cores {
        let (pixels, words) =
            (self.pixels(), self.words().filter(|_| builder.passes.enabled(Pass::BitPlanes)));
        let bits = match words {
            Some(words) => pack(builder, pixels, words, open),
            None => builder.elem(Elem::BoolToInt, &[open]),
        };
        let mask = Mask::new(builder, words.unwrap_or(pixels), bits);
        let cores = Cores::find(self, builder, mask);
        let bools = match words {
            Some(words) => unpack(builder, pixels, words, cores.pixels, None),
            None => builder.ne(cores.pixels, 0),
        };
        Cores { pixels: bools, ..cores }
    }
}

impl Flood {
    fn run(&self, builder: &mut KernelBuilder, start: Node) -> Node {
        match &self.method {
            FloodMethod::Pixels(network) => {
                let start = builder.fold(self.grid, Combine::Min, start);
                let least = network.settle(builder, self.meet, start);
                single_pixels(builder, self.grid, least)
            }
            FloodMethod::Blocks(blocks) => self.run_in_blocks(builder, blocks, start),
        }
    }

    fn run_in_blocks(&self, builder: &mut KernelBuilder, blocks: &Blocks, start: Node) -> Node {
        let (grid, range) = (self.grid, self.meet.range);
        let variable = builder.variable(grid, Kind::Int, range);
        builder.set(&[(&variable, start)]);
        let scope = builder.enter_scope();
        builder.lir.begin_loop();
        let before = builder.get(&variable);
        let mut values = before;
        if let Some(cores) = &blocks.cores {
            let in_core = builder.select(cores.pixels, values, self.meet.neutral);
            let least = builder.fold(grid, Combine::Min, in_core);
            let least = cores.network.settle(builder, self.meet, least);
            let least = builder.uniform(least);
            values = builder.select(cores.pixels, least, values);
        }
        if blocks.diagonal {
            let spread = with_neighbours(builder, grid, Combine::Min, values, range);
            values = builder.max(spread, blocks.gate);
            values = builder.store(grid, values);
        }
        let (gate, inflow) = (Some(blocks.gate), Some(builder.lir.int(self.meet.neutral)));
        for Heading { axis, backward } in Heading::ROUND {
            values = builder.sweep(
                Sweep { combine: Combine::Min, axis, backward, gate, inflow },
                grid,
                values,
                range,
            );
        }
        let changed = update(builder, &variable, before, values);
        let settled = builder.lir.not(changed);
        builder.lir.break_if(settled);
        builder.leave_scope(scope);
        builder.lir.end();
        builder.get(&variable)
    }
}
