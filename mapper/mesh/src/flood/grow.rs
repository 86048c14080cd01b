//! `grow`: rounds of fills, and a flood through the cores whenever the region has touched a new one.

use ir::{Combine, Elem, Kind, Range};
use kernel::graph::{Grid, KernelBuilder, Node, Variable};
use kernel::lower::with_neighbours;
use lir::{Unit, Val, Var};
use plan::Point;

use super::cores::Cores;
use super::fill::Mask;
use super::network::{Meet, Network};
use super::{Heading, is_any, single_pixels, update};
use crate::geometry::Geometry;

/// Only dilations follow a thin diagonal line. This many take about as long as a round of fills.
const DILATIONS: u32 = 4;

impl Geometry {
    pub fn grow(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        seed: Node,
        allowed: Node,
        diagonal: bool,
    ) -> Node {
        let inside = self.inside(builder, grid);
        let allowed = builder.and(allowed, inside);
        if grid.is_packed() {
            return self.grow_in_blocks(builder, grid, seed, allowed, diagonal);
        }
        let region = if self.block == Point::ONE {
            self.grow_in_pixels(builder, seed, allowed, diagonal)
        } else {
            let [seed, allowed] = [seed, allowed].map(|bools| builder.elem(Elem::BoolToInt, &[bools]));
            self.grow_in_blocks(builder, grid, seed, allowed, diagonal)
        };
        builder.ne(region, 0)
    }

    fn grow_in_pixels(&self, builder: &mut KernelBuilder, seed: Node, allowed: Node, diagonal: bool) -> Node {
        let grid = self.pixels();
        let [is_open, is_seed] = [allowed, seed].map(|bools| builder.fold(grid, Combine::Max, bools));
        let start = builder.lir.and(is_seed, is_open);
        let start = builder.lir.elem(Elem::BoolToInt, &[start]);
        let network = Network::of_pixels(self, is_open, diagonal);
        let start = network.cross_open_lines(builder, self, is_open, start);
        let region = network.settle(builder, Meet::FLAGS, start);
        builder.note("a region grows by a hop a cycle");
        single_pixels(builder, grid, region)
    }

    fn grow_in_blocks(
        &self,
        builder: &mut KernelBuilder,
        grid: Grid,
        seed: Node,
        allowed: Node,
        diagonal: bool,
    ) -> Node {
        let mask = Mask::new(builder, grid, allowed);
        let allowed = mask.load(builder, mask.allowed);
        let (region, start) = (builder.variable(grid, Kind::Int, mask.range()), builder.and(seed, allowed));
        builder.set(&[(&region, start)]);
        let shortcut = Cores::are_worthwhile(self, builder).then(|| {
            let cores = Cores::find(self, builder, mask);
            Shortcut::new(builder, cores, &region)
        });
        builder.note(match shortcut {
            Some(_) => "a region grows within each block, and by floods through the blocks' connected cores",
            None => "a region grows by fills across each block",
        });

        let scope = builder.enter_scope();
        builder.lir.begin_loop();
        if let Some(shortcut) = &shortcut {
            shortcut.take(builder, &region);
        }
        let before = builder.get(&region);
        let mut after = before;
        if diagonal {
            for _ in 0..if builder.style.compact { 1 } else { DILATIONS } {
                let spread = with_neighbours(builder, grid, Combine::Max, after, mask.range());
                after = builder.and(spread, allowed);
            }
        }
        // Between the cores of small blocks, fills are no faster than dilations.
        if !(diagonal && shortcut.is_some() && grid.fits_registers()) {
            let filled = Mask::view(builder, grid, after);
            Heading::ROUND.into_iter().for_each(|direction| mask.fill(builder, filled, direction, true));
            after = mask.load(builder, filled);
        }
        let after = builder.store(grid, after);
        let changed = update(builder, &region, before, after);
        if let Some(shortcut) = &shortcut {
            shortcut.notice(builder, after);
        }
        let settled = builder.lir.not(changed);
        builder.lir.break_if(settled);
        builder.leave_scope(scope);
        builder.lir.end();
        builder.get(&region)
    }
}

/// The state of the cores, carried from one round to the next.
struct Shortcut {
    grid: Grid,
    cores: Cores,
    /// 1 where the region has touched the core.
    touched: Var,
    /// Whether it has touched one since the last flood.
    is_due: Var,
}

impl Shortcut {
    fn new(builder: &mut KernelBuilder, cores: Cores, region: &Variable) -> Self {
        let touched = builder.lir.variable(Kind::Int, Unit::Vector, Range::BOOL);
        let is_due = builder.lir.variable(Kind::Bool, Unit::Scalar, Range::BOOL);
        let shortcut = Self { grid: region.grid, cores, touched, is_due };
        let seeds = builder.get(region);
        let (at_start, always) = (shortcut.touches(builder, seeds), builder.lir.bool(true));
        builder.lir.set(touched, at_start);
        builder.lir.set(is_due, always);
        shortcut
    }

    /// Adds to the region every core that is joined to one that it has touched.
    fn take(&self, builder: &mut KernelBuilder, region: &Variable) {
        let (is_due, scope) = (builder.lir.get(self.is_due), builder.enter_scope());
        builder.lir.begin_if(is_due);
        let touched = builder.lir.get(self.touched);
        let flooded = self.cores.network.settle(builder, Meet::FLAGS, touched);
        builder.lir.set(self.touched, flooded);
        let is_flooded = builder.lir.ne(flooded, 0);
        let (is_flooded, before) = (builder.uniform(is_flooded), builder.get(region));
        let gained = builder.select(is_flooded, self.cores.pixels, 0);
        let after = builder.or(before, gained);
        builder.set(&[(region, after)]);
        builder.leave_scope(scope);
        builder.lir.end();
    }

    fn notice(&self, builder: &mut KernelBuilder, region: Node) {
        let (now, lir) = (self.touches(builder, region), &mut builder.lir);
        let before = lir.get(self.touched);
        let new = lir.xor(now, before);
        let is_due = is_any(lir, new);
        lir.set(self.touched, now);
        lir.set(self.is_due, is_due);
    }

    fn touches(&self, builder: &mut KernelBuilder, region: Node) -> Val {
        let shared = builder.and(region, self.cores.pixels);
        let shared = builder.fold(self.grid, Combine::Max, shared);
        builder.lir.min(shared, 1)
    }
}
