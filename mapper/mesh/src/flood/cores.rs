//! A block's core is a connected set of its allowed pixels, found once. A region that has one pixel of a core
//! has all of it, and every core that touches it. So a core's size matters to speed, but not to the result.

use ir::Axis;
use kernel::nest::{Nests, Node, Point};

use super::Direction;
use super::fill::Mask;
use super::network::Network;
use crate::geometry::Geometry;

/// Finding the cores takes longer than filling across so many PEs, counted along both sides.
const FEWEST_PES: i32 = 8;

/// One round of fills goes out from the block's top left corner and back. A second gets behind obstacles.
const ROUNDS: i64 = 2;

pub(super) struct Cores {
    /// The cores' pixels, on the mask's grid.
    pub pixels: Node,
    /// Links the cores that touch.
    pub network: Network,
}

impl Cores {
    pub fn are_worthwhile(geometry: &Geometry, nests: &Nests) -> bool {
        !nests.style.compact && geometry.used(Axis::X) + geometry.used(Axis::Y) > FEWEST_PES
    }

    pub fn find(geometry: &Geometry, nests: &mut Nests, mask: Mask) -> Self {
        let (grid, none) = (mask.grid, nests.term(0));
        let core = Mask::plane(nests, grid, none);
        // The first allowed pixel whose neighbour in the next word is allowed too, and which is thus no speck.
        let next = grid.extent.points().nth(1).unwrap_or(Point::ZERO);
        let [own, neighbours] = [Point::ZERO, next].map(|cell| nests.read_cell(mask.allowed, cell, None));
        let candidates = nests.lir.and(own, neighbours);
        let candidates = nests.lir.assume(candidates, mask.range());
        let negated = nests.lir.sub(0, candidates);
        let first = nests.lir.and(candidates, negated);
        nests.write_cell(core, Point::ZERO, None, first, None);
        let fill = |nests: &mut Nests, directions: &[Direction]| {
            directions.iter().for_each(|&direction| mask.fill(nests, core, direction, false));
        };
        if mask.is_in_memory(nests) {
            let rounds = nests.lir.int(ROUNDS);
            nests.lir.begin_repeat(rounds, false);
            fill(nests, &Direction::ROUND);
            nests.lir.end();
        } else {
            // In a small block, the second round gains little on its way back.
            fill(nests, &Direction::ROUND);
            fill(nests, &Direction::ROUND[..2]);
        }
        let network = Network::new(geometry, |direction| mask.touches_upstream(nests, core, direction));
        Self { pixels: mask.load(nests, core), network }
    }
}
