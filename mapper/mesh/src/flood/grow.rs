//! `grow`: rounds of fills, and a flood through the cores whenever the region has touched a new one.

use ir::{Combine, Elem, Kind, Range};
use kernel::lir::Unit;
use kernel::lir::{Val, Var};
use kernel::nest::{Grid, Nests, Node, Point, Variable};

use super::cores::Cores;
use super::fill::Mask;
use super::network::{Meet, Network};
use super::{Direction, is_any, single_pixels, update, with_neighbours};
use crate::geometry::Geometry;

/// Only dilations follow a thin diagonal line. So many take about as long as a round of fills.
const DILATIONS: u32 = 4;

impl Geometry {
    pub fn grow(&self, nests: &mut Nests, grid: Grid, seed: Node, allowed: Node, diagonal: bool) -> Node {
        let inside = self.inside(nests, grid);
        let allowed = nests.and(allowed, inside);
        if grid.is_packed() {
            return self.grow_in_blocks(nests, grid, seed, allowed, diagonal);
        }
        let region = if self.block == Point::ONE {
            self.grow_in_pixels(nests, seed, allowed, diagonal)
        } else {
            let [seed, allowed] = [seed, allowed].map(|bools| nests.elem(Elem::BoolToInt, &[bools]));
            self.grow_in_blocks(nests, grid, seed, allowed, diagonal)
        };
        nests.ne(region, 0)
    }

    fn grow_in_pixels(&self, nests: &mut Nests, seed: Node, allowed: Node, diagonal: bool) -> Node {
        let grid = self.pixels();
        let [is_open, is_seed] = [allowed, seed].map(|bools| nests.fold(grid, Combine::Max, bools));
        let start = nests.lir.and(is_seed, is_open);
        let start = nests.lir.elem(Elem::BoolToInt, &[start]);
        let network = Network::of_pixels(self, is_open, diagonal);
        let start = network.cross_open_lines(nests, self, is_open, start);
        let region = network.settle(nests, Meet::FLAGS, start);
        nests.note("a region grows by a hop a cycle");
        single_pixels(nests, grid, region)
    }

    fn grow_in_blocks(
        &self,
        nests: &mut Nests,
        grid: Grid,
        seed: Node,
        allowed: Node,
        diagonal: bool,
    ) -> Node {
        let mask = Mask::new(nests, grid, allowed);
        let allowed = mask.load(nests, mask.allowed);
        let (region, start) = (nests.variable(grid, Kind::Int, mask.range()), nests.and(seed, allowed));
        nests.set(&[(&region, start)]);
        let shortcut = Cores::are_worthwhile(self, nests).then(|| {
            let cores = Cores::find(self, nests, mask);
            Shortcut::new(nests, cores, &region)
        });
        nests.note(match shortcut {
            Some(_) => "a region grows within each block, and by floods through the blocks' connected cores",
            None => "a region grows by fills across each block",
        });

        let scope = nests.enter_scope();
        nests.lir.begin_loop();
        if let Some(shortcut) = &shortcut {
            shortcut.take(nests, &region);
        }
        let before = nests.get(&region);
        let mut after = before;
        if diagonal {
            for _ in 0..if nests.style.compact { 1 } else { DILATIONS } {
                let spread = with_neighbours(nests, grid, Combine::Max, after, mask.range());
                after = nests.and(spread, allowed);
            }
        }
        // Between the cores of small blocks, there is nothing that fills cross sooner than dilations do.
        if !(diagonal && shortcut.is_some() && grid.fits_registers()) {
            let filled = Mask::plane(nests, grid, after);
            Direction::ROUND.into_iter().for_each(|direction| mask.fill(nests, filled, direction, true));
            after = mask.load(nests, filled);
        }
        let after = nests.store(grid, after);
        let changed = update(nests, &region, before, after);
        if let Some(shortcut) = &shortcut {
            shortcut.notice(nests, after);
        }
        let settled = nests.lir.not(changed);
        nests.lir.break_if(settled);
        nests.leave_scope(scope);
        nests.lir.end();
        nests.get(&region)
    }
}

/// What is known of the cores from one round to the next.
struct Shortcut {
    grid: Grid,
    cores: Cores,
    /// 1 where the region has touched the core.
    touched: Var,
    /// Whether it has touched one since the last flood.
    is_due: Var,
}

impl Shortcut {
    fn new(nests: &mut Nests, cores: Cores, region: &Variable) -> Self {
        let touched = nests.lir.variable(Kind::Int, Unit::Vector, Range::BOOL);
        let is_due = nests.lir.variable(Kind::Bool, Unit::Scalar, Range::BOOL);
        let shortcut = Self { grid: region.grid, cores, touched, is_due };
        let seeds = nests.get(region);
        let (at_start, always) = (shortcut.touches(nests, seeds), nests.lir.bool(true));
        nests.lir.set(touched, at_start);
        nests.lir.set(is_due, always);
        shortcut
    }

    /// Adds to the region every core that is joined to one that it has touched.
    fn take(&self, nests: &mut Nests, region: &Variable) {
        let (is_due, scope) = (nests.lir.get(self.is_due), nests.enter_scope());
        nests.lir.begin_if(is_due);
        let touched = nests.lir.get(self.touched);
        let flooded = self.cores.network.settle(nests, Meet::FLAGS, touched);
        nests.lir.set(self.touched, flooded);
        let is_flooded = nests.lir.ne(flooded, 0);
        let (is_flooded, before) = (nests.uniform(is_flooded), nests.get(region));
        let gained = nests.select(is_flooded, self.cores.pixels, 0);
        let after = nests.or(before, gained);
        nests.set(&[(region, after)]);
        nests.leave_scope(scope);
        nests.lir.end();
    }

    fn notice(&self, nests: &mut Nests, region: Node) {
        let (now, lir) = (self.touches(nests, region), &mut nests.lir);
        let before = lir.get(self.touched);
        let new = lir.xor(now, before);
        let is_due = is_any(lir, new);
        lir.set(self.touched, now);
        lir.set(self.is_due, is_due);
    }

    fn touches(&self, nests: &mut Nests, region: Node) -> Val {
        let shared = nests.and(region, self.cores.pixels);
        let shared = nests.fold(self.grid, Combine::Max, shared);
        nests.lir.min(shared, 1)
    }
}
