//! Finds each block's *core*: one connected set of its allowed pixels. A region that has one pixel of a core has all of
//! it, and every core that touches it. So a core's size affects the speed, but not the result.

use ir::Axis;
use kernel::graph::{KernelBuilder, Node};
use plan::Point;

use super::Heading;
use super::fill::Mask;
use super::network::Network;
use crate::geometry::Geometry;

/// If width plus height is fewer PEs than this, finding the cores takes longer than filling across the array.
const FEWEST_PES: i32 = 8;

/// One round of fills goes out from the block's top left corner and back. A second reaches behind obstacles.
const ROUNDS: i64 = 2;

pub(super) struct Cores {
    /// The cores' pixels, on the mask's grid.
    pub pixels: Node,
    /// Links the cores that touch.
    pub network: Network,
}

impl Cores {
    pub fn are_worthwhile(geometry: &Geometry, builder: &KernelBuilder) -> bool {
        !builder.style.compact && geometry.used(Axis::X) + geometry.used(Axis::Y) > FEWEST_PES
    }

    pub fn find(geometry: &Geometry, builder: &mut KernelBuilder, mask: Mask) -> Self {
        let (grid, none) = (mask.grid, builder.term(0));
        let core = Mask::view(builder, grid, none);
        // Start from the first allowed pixel whose neighbour in the next word is allowed too, to avoid isolated ones.
        let next = grid.extent.points().nth(1).unwrap_or(Point::ZERO);
        let [own, neighbours] = [Point::ZERO, next].map(|cell| builder.read_cell(mask.allowed, cell, None));
        let candidates = builder.lir.and(own, neighbours);
        let candidates = builder.lir.assume(candidates, mask.range());
        let negated = builder.lir.sub(0, candidates);
        let first = builder.lir.and(candidates, negated);
        builder.write_cell(core, Point::ZERO, None, first, None);
        let fill = |builder: &mut KernelBuilder, directions: &[Heading]| {
            directions.iter().for_each(|&direction| mask.fill(builder, core, direction, false));
        };
        if mask.is_in_memory(builder) {
            let rounds = builder.lir.int(ROUNDS);
            builder.lir.begin_repeat(rounds, false);
            fill(builder, &Heading::ROUND);
            builder.lir.end();
        } else {
            // In a small block, the second round gains little on its way back.
            fill(builder, &Heading::ROUND);
            fill(builder, &Heading::ROUND[..2]);
        }
        let network = Network::new(geometry, |direction| mask.touches_upstream(builder, core, direction));
        Self { pixels: mask.load(builder, core), network }
    }
}
