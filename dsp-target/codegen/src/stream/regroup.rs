//! Stream compaction for a branch: the operands of the pixels that take it are compressed into queues, so that it runs
//! on full vectors. The results are expanded to their places again.
//!
//! ```text
//! r = select(c, f(a), b)    =>    q = compress(a, c); r = select(c, expand(f(q), c), b)
//! ```

use ir::{Kind, Range};
use kernel::graph::{Action, Kernel, OFFSETS, Region, View};
use lir::{Unit, Val};
use plan::Point;

use super::branch::Branch;
use super::{Tile, TilePass, vectors};

/// Where the values of one node lie: pixel by pixel, and queued.
#[derive(Clone, Copy)]
pub(super) struct QueuedLayout {
    pub spread: View,
    pub queue: View,
}

impl TilePass<'_, '_, '_> {
    pub(super) fn regroup(
        &mut self,
        tile: Tile,
        branch: &Branch,
        flags: View,
        operands: &[QueuedLayout],
        results: &[QueuedLayout],
    ) {
        let bytes = operands
            .iter()
            .chain(results)
            .map(|places| self.builder.views[places.queue].storage.bytes().min(4));
        let outer_lanes = self.builder.lir.set_lanes(self.builder.costs.lanes() / bytes.max().unwrap_or(1));
        let count = self.move_lanes(tile, branch, flags, operands, true);
        self.compute_queued(branch, count, operands, results);
        self.move_lanes(tile, branch, flags, results, false);
        self.builder.lir.set_lanes(outer_lanes);
    }

    /// Moves the lanes that take the branch into their queues or out of them, and returns their number.
    fn move_lanes(
        &mut self,
        tile: Tile,
        branch: &Branch,
        flags: View,
        moved: &[QueuedLayout],
        inward: bool,
    ) -> Val {
        // Joined rows are walked as one. Otherwise a vector that passes a row's end would queue pixels twice.
        let Point { x: width, y: height } = self.shape.joined(Point::new(tile.band.width, self.shape.tile.y));
        let builder = &mut *self.builder;
        let (lanes, zero) = (builder.lir.lanes(), builder.lir.int(0));
        let columns = (width as u32).div_ceil(lanes);
        let queued = builder.lir.variable(
            Kind::Int,
            Unit::Scalar,
            Range::new(0, i64::from(columns * lanes) * i64::from(height)),
        );
        builder.lir.set(queued, zero);
        let views: Vec<View> = moved.iter().map(|places| places.spread).chain([flags]).collect();
        let mut pointers: Vec<Val> =
            views.iter().map(|&view| builder.views[view].base.unwrap_or(zero)).collect();
        for (count, step) in [(columns as i32, Point::new(lanes as i32, 0)), (height, Point::new(0, 1))] {
            let count = builder.lir.int(count.into());
            builder.lir.begin_repeat(count, !inward);
            for (pointer, &view) in pointers.iter_mut().zip(&views) {
                let strides = builder.layout(view).strides;
                *pointer = builder.lir.induction(*pointer, step.x * strides.x + step.y * strides.y, OFFSETS);
            }
        }
        let holds = builder.read_cell(flags, Point::ZERO, pointers.last().copied());
        let (taken, before) =
            (if branch.is_taken_if { holds } else { builder.lir.not(holds) }, builder.lir.get(queued));
        for (&QueuedLayout { spread, queue }, &pointer) in moved.iter().zip(&pointers) {
            let place = builder.lir.mul(before, i64::from(builder.views[queue].storage.bytes()));
            let [from, to] = if inward {
                [(spread, pointer), (queue, place)]
            } else {
                [(queue, place), (spread, pointer)]
            };
            let value = builder.read_cell(from.0, Point::ZERO, Some(from.1));
            let value =
                if inward { builder.lir.compress(value, taken) } else { builder.lir.expand(value, taken) };
            builder.write_cell(to.0, Point::ZERO, Some(to.1), value, None);
        }
        let lir = &mut builder.lir;
        let added = lir.count_lanes(taken);
        let after = lir.add(before, added);
        lir.set(queued, after);
        lir.end();
        lir.end();
        lir.get(queued)
    }

    fn compute_queued(
        &mut self,
        branch: &Branch,
        count: Val,
        operands: &[QueuedLayout],
        results: &[QueuedLayout],
    ) {
        let scope = self.builder.enter_scope();
        let kernel = |actions| Kernel {
            grid: self.shape.grid(),
            domain: Region::of(Point::new(self.shape.tile.area() as i32, 1)),
            actions,
        };
        let kernel = kernel(
            branch
                .results
                .iter()
                .zip(results)
                .map(|(&node, places)| Action::store(places.queue, node))
                .collect(),
        );
        for (&node, places) in branch.operands.iter().zip(operands) {
            self.stand_for(self.builder.resolve(node), places.queue);
        }
        let (lanes, lir) = (vectors::choose_lanes(self.builder, &kernel, None), &mut self.builder.lir);
        let (rounded_up, zero) = (lir.add(count, i64::from(lanes.count) - 1), lir.int(0));
        let vectors = lir.div(rounded_up, i64::from(lanes.count));
        lir.begin_repeat(vectors, true);
        let queues = || operands.iter().chain(results).map(|places| places.queue);
        for queue in queues() {
            let step = lanes.count * self.builder.views[queue].storage.bytes();
            self.builder.views[queue].base = Some(self.builder.lir.induction(zero, step as i32, OFFSETS));
        }
        vectors::run_in_vectors(self.builder, &kernel, lanes, 0..1, None);
        self.builder.lir.end();
        queues().for_each(|queue| self.builder.views[queue].base = None);
        self.builder.leave_scope(scope);
    }
}
