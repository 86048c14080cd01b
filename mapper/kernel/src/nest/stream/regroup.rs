//! Computes a branch on full vectors: the operands of the pixels that take it are compressed into queues, and the
//! results are expanded to their places again.

use ir::{Kind, Range};

use super::branch::Branch;
use super::{Pass, Tile};
use crate::lir::Unit;
use crate::lir::Val;
use crate::nest::{Nest, OFFSETS, Plane, Point, Region, Sink};

/// Where the values of one node lie: pixel by pixel, and queued.
#[derive(Clone, Copy)]
pub(super) struct Places {
    pub spread: Plane,
    pub queue: Plane,
}

impl Pass<'_, '_, '_> {
    pub(super) fn regroup(
        &mut self,
        tile: Tile,
        branch: &Branch,
        flags: Plane,
        operands: &[Places],
        results: &[Places],
    ) {
        let bytes = operands
            .iter()
            .chain(results)
            .map(|places| self.nests.planes[places.queue].storage.bytes().min(4));
        let outer_lanes = self.nests.lir.set_lanes(self.nests.streaming().lanes / bytes.max().unwrap_or(1));
        let count = self.move_lanes(tile, branch, flags, operands, true);
        self.compute_queued(branch, count, operands, results);
        self.move_lanes(tile, branch, flags, results, false);
        self.nests.lir.set_lanes(outer_lanes);
    }

    /// Moves the lanes that take the branch into their queues or out of them, and gives their number.
    fn move_lanes(
        &mut self,
        tile: Tile,
        branch: &Branch,
        flags: Plane,
        moved: &[Places],
        inward: bool,
    ) -> Val {
        // Joined rows are walked as one, or a vector that passes a row's end would queue the next row twice.
        let Point { x: width, y: height } = self.shape.joined(Point::new(tile.band.width, self.shape.tile.y));
        let nests = &mut *self.nests;
        let (lanes, zero) = (nests.lir.lanes(), nests.lir.int(0));
        let columns = (width as u32).div_ceil(lanes);
        let queued = nests.lir.variable(
            Kind::Int,
            Unit::Scalar,
            Range::new(0, i64::from(columns * lanes) * i64::from(height)),
        );
        nests.lir.set(queued, zero);
        let planes: Vec<Plane> = moved.iter().map(|places| places.spread).chain([flags]).collect();
        let mut pointers: Vec<Val> =
            planes.iter().map(|&plane| nests.planes[plane].base.unwrap_or(zero)).collect();
        for (count, step) in [(columns as i32, Point::new(lanes as i32, 0)), (height, Point::new(0, 1))] {
            let count = nests.lir.int(count.into());
            nests.lir.begin_repeat(count, !inward);
            for (pointer, &plane) in pointers.iter_mut().zip(&planes) {
                let strides = nests.layout(plane).strides;
                *pointer = nests.lir.induction(*pointer, step.x * strides.x + step.y * strides.y, OFFSETS);
            }
        }
        let holds = nests.read_cell(flags, Point::ZERO, pointers.last().copied());
        let (taken, before) =
            (if branch.is_taken_if { holds } else { nests.lir.not(holds) }, nests.lir.get(queued));
        for (&Places { spread, queue }, &pointer) in moved.iter().zip(&pointers) {
            let place = nests.lir.mul(before, i64::from(nests.planes[queue].storage.bytes()));
            let [from, to] = if inward {
                [(spread, pointer), (queue, place)]
            } else {
                [(queue, place), (spread, pointer)]
            };
            let value = nests.read_cell(from.0, Point::ZERO, Some(from.1));
            let value =
                if inward { nests.lir.compress(value, taken) } else { nests.lir.expand(value, taken) };
            nests.write_cell(to.0, Point::ZERO, Some(to.1), value, None);
        }
        let lir = &mut nests.lir;
        let added = lir.count_lanes(taken);
        let after = lir.add(before, added);
        lir.set(queued, after);
        lir.end();
        lir.end();
        lir.get(queued)
    }

    fn compute_queued(&mut self, branch: &Branch, count: Val, operands: &[Places], results: &[Places]) {
        let scope = self.nests.enter_scope();
        let nest = |sinks| Nest {
            grid: self.shape.grid(),
            domain: Region::of(Point::new(self.shape.tile.area() as i32, 1)),
            sinks,
        };
        let nest = nest(
            branch
                .results
                .iter()
                .zip(results)
                .map(|(&node, places)| Sink::store(places.queue, node))
                .collect(),
        );
        for (&node, places) in branch.operands.iter().zip(operands) {
            self.stand_for(self.nests.resolve(node), places.queue);
        }
        let (lanes, lir) = (self.nests.choose_lanes(&nest, None), &mut self.nests.lir);
        let (rounded_up, zero) = (lir.add(count, i64::from(lanes.count) - 1), lir.int(0));
        let vectors = lir.div(rounded_up, i64::from(lanes.count));
        lir.begin_repeat(vectors, true);
        let queues = || operands.iter().chain(results).map(|places| places.queue);
        for queue in queues() {
            let step = lanes.count * self.nests.planes[queue].storage.bytes();
            self.nests.planes[queue].base = Some(self.nests.lir.induction(zero, step as i32, OFFSETS));
        }
        self.nests.run_in_vectors(&nest, lanes, 0..1, None);
        self.nests.lir.end();
        queues().for_each(|queue| self.nests.planes[queue].base = None);
        self.nests.leave_scope(scope);
    }
}
