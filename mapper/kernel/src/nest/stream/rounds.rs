//! Runs a loop on full vectors of the pixels that need it, whose state lies in queues.
//!
//! A per-pixel loop goes in rounds of one iteration. After each, the pixels that go on are compressed, and the
//! others' results are scattered to their places. Any other loop takes one round, for the pixels under its gate.

use ir::{Kind, Pass, Range, Storage};

use super::branch::ACCESSES;
use super::loops::{Patch, Stage};
use super::queues::Queues;
use super::{Pass as TilePass, Tile};
use crate::lir::Unit;
use crate::lir::Val;
use crate::nest::pointwise::Run;
use crate::nest::{Nests, Node, Plane, Point, storage_for};

/// How many times the cost of regrouping an iteration must take. Less is lost if all pixels leave together than is
/// gained if some stay twice as long as most.
const LEAST_RATIO: f64 = 3.0;
/// The cycles of a scatter, for each word of a result.
const SCATTER_CYCLES: f64 = 2.0;
/// Pixels from a tile's corner. Those of a halo come before it.
pub(super) const POSITIONS: Range = Range::new(-(1 << 27), 1 << 27);

/// What a queue holds of each pixel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Item {
    Position,
    Input(usize),
    Carried(usize),
}

/// What regrouping a loop would take.
pub(super) struct Rounds {
    pub items: Vec<(Item, Kind, Range)>,
    is_gated: bool,
    /// The cycles for a vector, of one round and of regrouping.
    cost: f64,
    overhead: f64,
}

impl Rounds {
    pub fn pays(&self) -> bool {
        self.cost >= LEAST_RATIO * self.overhead
    }

    pub fn describe(&self) -> String {
        let (round, verdict) = match (self.is_gated, self.pays()) {
            (false, true) => ("an iteration", "only the pixels that are still in the loop are computed"),
            (false, false) => ("an iteration", "pixels wait for their neighbours"),
            (true, true) => ("a loop under a mask", "only the pixels under it are computed"),
            (true, false) => ("a loop under a mask", "every pixel is computed"),
        };
        format!(
            "{round} takes {:.1} times as long as regrouping its lanes, so {verdict}",
            self.cost / self.overhead
        )
    }

    /// There are two queues for each item: one that a round reads, and one that it fills.
    pub fn queues(&self) -> impl Iterator<Item = Storage> {
        self.items.iter().flat_map(|&(_, kind, range)| [storage_for(kind, range); 2])
    }
}

impl Nests<'_> {
    /// `None` for a loop that needs every pixel to the end.
    pub(super) fn rounds(&self, node: Node) -> Option<Rounds> {
        let (looped, operands) = self.graph.looped(node);
        let (mask, is_gated) = (looped.mask(), looped.gate.is_some());
        if !self.passes.enabled(Pass::BranchRegroup) || mask.is_none() && !is_gated {
            return None;
        }
        let mut items = vec![(Item::Position, Kind::Int, POSITIONS)];
        for (place, &operand) in operands.iter().enumerate() {
            if self.as_uniform(operand).is_none() && looped.reads_again(looped.inputs[place]) {
                items.push((Item::Input(place), self.graph[operand].kind, self.graph[operand].range));
            }
        }
        for (place, carried) in
            looped.body.carried.iter().enumerate().filter(|&(place, _)| Some(place) != mask)
        {
            items.extend(looped.image(carried.current).map(|ty| (Item::Carried(place), ty.kind, ty.range)));
        }
        let lanes = self.streaming().indexed_lanes();
        let words = |&(_, kind, range): &(Item, Kind, Range)| self.costs.words(kind, range);
        let results = items.iter().filter(|item| matches!(item.0, Item::Carried(_)));
        let overhead = ACCESSES * items.iter().map(words).sum::<f64>() / self.costs.slots.memory
            + SCATTER_CYCLES * results.map(words).fold(0.0, f64::max);
        // A gated loop runs with as many lanes as its values allow.
        let work = match is_gated {
            true => {
                self.loop_work(&looped, self.streaming().lanes)
                    * (f64::from(lanes) / f64::from(self.streaming().lanes))
            }
            false => self.iteration_work(&looped, lanes),
        };
        Some(Rounds { items, is_gated, cost: self.costs.cycles(work), overhead })
    }
}

impl TilePass<'_, '_, '_> {
    pub(super) fn run_in_rounds(
        &mut self,
        tile: Tile,
        stage: &Stage,
        rounds: &Rounds,
        queues: &[Plane],
        patch: Patch,
    ) {
        let lanes = self.nests.streaming().indexed_lanes();
        let outer_lanes = self.nests.lir.set_lanes(lanes);
        let most = (self.shape.tile + stage.halo + stage.halo).area();
        let count = self.nests.lir.variable(Kind::Int, Unit::Scalar, Range::new(0, most));
        let queues = Queues { stage, rounds, planes: queues, count };
        queues.clear(self.nests);
        let pitch = self.shape.pitch;
        self.for_each_patch(tile, stage.halo, Patch { lanes, rows: 1 }, |nests, spot| {
            let inputs = nests.loop_inputs(&stage.operands, &spot.places);
            let (at, lir) = (spot.places[0], &mut nests.lir);
            let (lane, row) = (lir.each_lane(|lane| lane), lir.mul(at.y, i64::from(pitch)));
            let first = lir.add(row, at.x);
            let (position, is_new) = (lir.add(first, lane), lir.le(spot.repeated, lane));
            let is_new = spot.occupied.map_or(is_new, |occupied| lir.and(is_new, occupied));
            let run = Run::new(nests, &stage.looped, 1, inputs.clone(), None);
            let state: Vec<Val> =
                stage.looped.body.carried.iter().map(|carried| run.value(carried.init, 0)).collect();
            for &(result, plane) in &stage.results {
                let pointer = run.nests.pointer_to(plane, at);
                run.nests.write_cell(
                    plane,
                    Point::ZERO,
                    Some(pointer),
                    state[queues.place_of(result)],
                    spot.occupied,
                );
            }
            let wanted = stage.looped.gate.map_or_else(|| state[queues.mask()], |gate| run.value(gate, 0));
            let enters = nests.lir.and(wanted, is_new);
            queues.append(nests, position, &inputs, &state, enters);
        });

        if rounds.is_gated {
            let waiting = self.nests.lir.get(count);
            queues.whole_loop(self.nests, waiting, patch);
            queues.scatter(self.nests, waiting);
        } else {
            queues.rounds(self.nests);
        }
        self.nests.lir.set_lanes(outer_lanes);
    }
}
